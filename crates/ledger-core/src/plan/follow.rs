//! Points each entry that is to be undone at its own skill, wherever that is by then.

use std::collections::{BTreeMap, BTreeSet};

use super::omission::{Omission, OmissionReason};
use super::reversal::{Condition, Options, Reversal};
use crate::action::Meaning;
use crate::identity::{Lineage, Moves, Place, PlaceChange, SkillId, Whereabouts};
use crate::{Conflict, Entry, Item, RelPath, Result, Tree};

/// An entry to take back.
pub(crate) struct Target {
    pub(crate) entry: Entry,
    /// Its place in the lineage, or `None` if it is to be undone at the paths that it names.
    pub(crate) seq: Option<u64>,
    /// Parts of a database that stood unchanged beside those that it changed.
    pub(crate) beside: Tree,
}

/// How to treat a skill that cannot simply come back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnObstacle {
    /// It is a conflict.
    Conflict,
    /// It is left out, so that one such skill does not hold up the return of all the others.
    LeaveOut,
}

pub(crate) struct Followed {
    /// Newest first.
    pub(crate) reversals: Vec<Reversal>,
    pub(crate) omissions: Vec<Omission>,
    /// Which skill is which before and after all the reversals.
    pub(crate) moves: Moves,
    /// The `seq` of each target that was left out.
    pub(crate) spared: BTreeSet<u64>,
}

/// `targets` are newest first. `is_skill` says whether there is a skill at a place now.
pub(crate) fn follow(
    targets: &[Target],
    lineage: &Lineage,
    is_skill: &dyn Fn(&Place) -> bool,
    options: &Options,
    on_obstacle: OnObstacle,
) -> Result<Followed> {
    let start = Whereabouts::now(lineage, is_skill);
    let mut follower = Follower {
        lineage,
        is_skill,
        options,
        on_obstacle,
        undone: targets.iter().filter_map(|target| target.seq).collect(),
        start: &start,
        planned: start.clone(),
        handled: BTreeSet::new(),
        spared_skills: BTreeSet::new(),
        vacated: BTreeMap::new(),
        displaced: BTreeMap::new(),
        followed: Followed {
            reversals: Vec::new(),
            omissions: Vec::new(),
            moves: Moves::default(),
            spared: BTreeSet::new(),
        },
    };
    for target in targets {
        follower.take_back(target)?;
    }
    follower.name_the_displaced();
    let moves = Moves::between(lineage, &start, &follower.planned, follower.handled);
    Ok(Followed { moves, ..follower.followed })
}

struct Follower<'a> {
    lineage: &'a Lineage,
    is_skill: &'a dyn Fn(&Place) -> bool,
    options: &'a Options,
    on_obstacle: OnObstacle,
    /// The `seq` of every target.
    undone: BTreeSet<u64>,
    start: &'a Whereabouts,
    /// Where the skills are once the reversals so far are carried out.
    planned: Whereabouts,
    handled: BTreeSet<SkillId>,
    spared_skills: BTreeSet<SkillId>,
    /// The skill that the reversals so far have taken out of each place.
    vacated: BTreeMap<Place, SkillId>,
    /// The skills that a target is about and that had to give their place to an earlier one, each with that place.
    displaced: BTreeMap<SkillId, Place>,
    followed: Followed,
}

/// A target, or one half of a move, with the skill that it is about and where that was then.
struct Part<'a> {
    entry: &'a Entry,
    beside: &'a Tree,
    skill: SkillId,
    seq: u64,
    place: &'a Place,
    /// Every folder by which the user may know the skill.
    aliases: &'a [RelPath],
}

impl Follower<'_> {
    fn take_back(&mut self, target: &Target) -> Result<()> {
        let Target { entry, beside, .. } = target;
        let place_change = PlaceChange::of(entry);
        let known = target.seq.and_then(|seq| Some((self.lineage.skill_of_entry(&place_change, seq)?, seq)));
        let Some((skill, seq)) = known else { return self.take_back_in_place(target, &place_change) };
        if let Some(omission) = self.reason_to_spare(skill, entry, &place_change) {
            if self.spared_skills.insert(skill) {
                self.followed.omissions.push(omission);
            }
            self.followed.spared.insert(seq);
            return Ok(());
        }
        self.handled.insert(skill);
        let aliases: Vec<_> = place_change.places().into_iter().map(|place| place.path.clone()).collect();
        let part = |entry, place| Part { entry, beside, skill, seq, place, aliases: &aliases };
        match &place_change {
            PlaceChange::NoSkill => Ok(()),
            PlaceChange::Stays(place) => self.take_back_edit(&part(entry, place)),
            PlaceChange::Arrives(place) => {
                let is_half_of_a_move = entry.came_from().is_some() && entry.returns().is_none();
                if !is_half_of_a_move && self.planned.place_of(skill).is_none() {
                    self.note_newcomer(place);
                }
                self.take_back_arrival(&part(entry, place))
            }
            PlaceChange::Leaves(place) => self.take_back_departure(&part(entry, place)),
            PlaceChange::Moves { from, to } => {
                let (departure, arrival) = halves(entry, from, to);
                self.take_back_arrival(&part(&arrival, to))?;
                self.take_back_departure(&part(&departure, from))
            }
        }
    }

    /// For files outside any skill, and for another writer's rows that add or remove a skill.
    fn take_back_in_place(&mut self, target: &Target, place_change: &PlaceChange) -> Result<()> {
        if let PlaceChange::Leaves(place) = place_change
            && self.spares_what_exists()
            && (self.is_skill)(place)
        {
            self.followed.omissions.push(Omission::at(place, OmissionReason::ExistsAgain));
            return Ok(());
        }
        let reversal = Reversal::of(&target.entry, target.beside.clone(), &[], self.options)?;
        self.followed.reversals.push(reversal);
        Ok(())
    }

    fn spares_what_exists(&self) -> bool {
        self.on_obstacle == OnObstacle::LeaveOut && !self.options.force
    }

    fn reason_to_spare(&self, skill: SkillId, entry: &Entry, place_change: &PlaceChange) -> Option<Omission> {
        let origin = *place_change.places().first()?;
        if self.on_obstacle == OnObstacle::Conflict {
            return None;
        }
        if self.spared_skills.contains(&skill) {
            return Some(Omission::at(origin, OmissionReason::ExistsAgain));
        }
        if self.is_held(skill, entry) {
            return Some(Omission::at(&self.lineage.now(skill).place, OmissionReason::Held));
        }
        let now = self.planned.place_of(skill);
        let reason = match (place_change, now) {
            _ if self.options.force => return None,
            (PlaceChange::Stays(_), Some(_)) => return None,
            (PlaceChange::Stays(_), None) => OmissionReason::SkillDeleted,
            (_, Some(now)) if !now.is_archived() || now == origin => OmissionReason::ExistsAgain,
            _ if self.planned.occupant(origin).is_some() => OmissionReason::ExistsAgain,
            _ if self.is_place_of_a_held_skill(origin, entry) => OmissionReason::PlaceHeld,
            _ => return None,
        };
        Some(Omission::at(origin, reason))
    }

    /// Whether the skill is out of its root by a decision other than `entry`.
    fn is_held(&self, skill: SkillId, entry: &Entry) -> bool {
        let now = self.lineage.now(skill);
        let is_a_hold = |departure: &Entry| departure.meaning() == Meaning::Hold && departure.id != entry.id;
        self.planned.place_of(skill).is_none()
            && !self.undone.contains(&now.since)
            && now.departure.as_ref().is_some_and(is_a_hold)
    }

    fn is_place_of_a_held_skill(&self, place: &Place, entry: &Entry) -> bool {
        let last = self.lineage.last_holder(place);
        last.is_some_and(|skill| self.lineage.now(skill).place == *place && self.is_held(skill, entry))
    }

    /// Names the skill that has taken the `place` of a deleted one, since the user may take the two for one.
    fn note_newcomer(&mut self, place: &Place) {
        if self.planned.occupant(place).is_some_and(|other| !self.handled.contains(&other)) {
            self.followed.omissions.push(Omission::at(place, OmissionReason::NameReused));
        }
    }

    /// Leaves out those that an older target has brought to another place.
    fn name_the_displaced(&mut self) {
        for (skill, lost_place) in &self.displaced {
            if self.planned.place_of(*skill).is_none() {
                self.followed.omissions.push(match self.start.place_of(*skill) {
                    Some(place) => Omission::at(place, OmissionReason::Displaced),
                    None => Omission::at(lost_place, OmissionReason::StaysDeleted),
                });
            }
        }
    }

    fn take_back_edit(&mut self, part: &Part) -> Result<()> {
        if let Some(place) = self.planned.place_of(part.skill).cloned() {
            let mut reversal = self.reversal_at(part, &place)?;
            reversal.conditions.push(Condition::NeedsSkill(place.path, Conflict::SkillGone));
            let is_rewritten = self.lineage.rewrites_after(part.skill, part.seq).any(|at| !self.undone.contains(&at));
            if is_rewritten || self.lineage.has_gap_after(part.seq) {
                reversal.conditions.push(Condition::NeedsProof);
            }
            self.followed.reversals.push(reversal);
            return Ok(());
        }
        let last = self.lineage.now(part.skill);
        let is_held = self.is_held(part.skill, part.entry);
        let is_taken = self.planned.occupant(&last.place).is_some();
        if is_taken && self.start.place_of(part.skill).is_some() {
            // This very undo has put another skill in its place, and its files must not go into that.
            self.displaced.insert(part.skill, last.place.clone());
            return Ok(());
        }
        let mut reversal = self.reversal_at(part, &last.place)?;
        if reversal.only_adds() {
            // Nothing of the change is in a root, unless it is left in a folder that has lost its `SKILL.md`.
            if is_taken {
                self.note_newcomer(&last.place);
            } else if still_has_files_of(last.departure.as_ref(), &reversal) {
                let reason = if is_held { OmissionReason::Held } else { OmissionReason::SkillDeleted };
                self.followed.omissions.push(Omission::at(&last.place, reason));
            }
            let is_refused = !self.options.force && !reversal.conditions.is_empty();
            if is_refused || !is_taken {
                self.followed.reversals.push(reversal);
            }
            return Ok(());
        }
        if let Some(departure) = &last.departure
            && self.options.force
            && self.options.paths.is_empty()
        {
            // Forcing only this change would leave a skill with a few of its files.
            self.take_back_departure(&Part {
                entry: departure,
                beside: &Tree::new(),
                seq: last.since,
                place: &last.place,
                ..*part
            })?;
            if self.planned.place_of(part.skill).is_some() {
                return self.take_back_edit(part);
            }
        }
        let why = if is_held { Conflict::Held } else { Conflict::SkillGone };
        reversal.conditions.push(match is_taken {
            true => Condition::Refused(Conflict::OtherSkill),
            false => Condition::NeedsSkill(last.place.path.clone(), why),
        });
        self.followed.reversals.push(reversal);
        Ok(())
    }

    fn take_back_arrival(&mut self, part: &Part) -> Result<()> {
        // The skill is to leave that place anyway.
        self.displaced.remove(&part.skill);
        let place = match self.planned.place_of(part.skill) {
            Some(place) => place.clone(),
            // The skill is gone already, and what is at its place belongs to another.
            None if self.planned.occupant(part.place).is_some() => return Ok(()),
            None => part.place.clone(),
        };
        let reversal = self.reversal_at(part, &place)?;
        if reversal.reaches_manifest_of(&place.path) {
            self.planned.set(part.skill, None);
            self.vacated.insert(place, part.skill);
        }
        self.followed.reversals.push(reversal);
        Ok(())
    }

    fn take_back_departure(&mut self, part: &Part) -> Result<()> {
        if let Some(place) = self.planned.place_of(part.skill).cloned() {
            let reversal = self.reversal_at(part, &place)?;
            self.followed.reversals.push(reversal);
            return Ok(());
        }
        let mut reversal = self.reversal_at(part, part.place)?;
        if self.is_held(part.skill, part.entry) {
            reversal.conditions.push(Condition::Refused(Conflict::Held));
        }
        if self.start.place_of(part.skill).is_none() && self.lineage.may_live_elsewhere(&part.entry.id, part.seq) {
            reversal.conditions.push(Condition::Refused(Conflict::Unsure));
        }
        let other = self.planned.occupant(part.place);
        if reversal.reaches_manifest_of(&part.place.path) {
            if let Some(other) = other {
                reversal.conditions.push(Condition::Occupied(part.place.path.clone()));
                if self.options.force && self.handled.contains(&other) {
                    self.displaced.insert(other, part.place.clone());
                }
                self.handled.insert(other);
                self.planned.set(other, None);
            }
            if self.vacated.remove(part.place).is_some_and(|earlier| earlier != part.skill) {
                reversal.conditions.push(Condition::Vacated(part.place.path.clone()));
            }
            self.planned.set(part.skill, Some(part.place.clone()));
        } else if other.is_some() {
            reversal.conditions.push(Condition::Refused(Conflict::OtherSkill));
        }
        self.followed.reversals.push(reversal);
        Ok(())
    }

    /// The reversal of `part`, as if its skill had always been at `place`.
    fn reversal_at(&self, part: &Part, place: &Place) -> Result<Reversal> {
        let mut reversal = if place == part.place {
            Reversal::of(part.entry, part.beside.clone(), part.aliases, self.options)?
        } else {
            let beside = part.beside.relocated(&part.place.path, &place.path);
            Reversal::of(&relocated(part.entry, &part.place.path, place), beside, part.aliases, self.options)?
        };
        // A guess that is itself taken back no longer matters.
        if self.lineage.guesses_after(part.skill, part.seq).any(|guess| !self.undone.contains(&guess)) {
            reversal.conditions.push(Condition::Refused(Conflict::Unsure));
        }
        Ok(reversal)
    }
}

fn still_has_files_of(departure: Option<&Entry>, reversal: &Reversal) -> bool {
    let last_version: BTreeSet<_> =
        departure.into_iter().flat_map(|entry| &entry.before).map(|item| &item.path[..]).collect();
    reversal.changes.iter().any(|change| last_version.contains(change.path.as_bytes()))
}

/// A move as the departure from one place and the arrival at the other. Each keeps the category folders
/// that went or came with it.
fn halves(entry: &Entry, from: &Place, to: &Place) -> (Entry, Entry) {
    let half = |place: &Place| Entry {
        id: entry.id.clone(),
        root: entry.root.clone(),
        action: entry.action.clone(),
        skill: place.path.to_lossy().into(),
        ..Entry::default()
    };
    let lies_in = |item: &Item, place: &Place| RelPath::new(&item.path).is_ok_and(|path| path.is_within(&place.path));
    let mut departure = half(from);
    let mut arrival = half(to);
    for item in &entry.before {
        let half = if lies_in(item, to) { &mut arrival } else { &mut departure };
        half.before.push(item.clone());
    }
    for item in &entry.after {
        let half = if lies_in(item, from) { &mut departure } else { &mut arrival };
        half.after.push(item.clone());
    }
    (departure, arrival)
}

/// The part of `entry` that lies in `from`, as if that folder had been `to`.
fn relocated(entry: &Entry, from: &RelPath, to: &Place) -> Entry {
    let shift = |item: &Item| {
        let path = to.path.append(&RelPath::new(&item.path).ok()?.relative_to(from)?);
        (!path.is_root()).then(|| Item { path: path.as_bytes().into(), ..item.clone() })
    };
    Entry {
        id: entry.id.clone(),
        root: to.root.clone(),
        skill: to.path.to_lossy().into(),
        before: entry.before.iter().filter_map(shift).collect(),
        after: entry.after.iter().filter_map(shift).collect(),
        ..Entry::default()
    }
}
