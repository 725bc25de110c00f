//! Points each entry that is to be undone at its own skill, wherever that is by then.
//!
//! An edit of `a` that is undone after `a` was renamed to `b` has to change `b`, and must leave alone a new skill that
//! has taken the name `a`. Undoing one entry may move skills too, so this keeps track of where each will be as the
//! entries are taken back, newest first.

use std::collections::{BTreeMap, BTreeSet};

use super::omission::{Omission, OmissionReason};
use super::reversal::{Obstacle, Options, Reversal};
use crate::action::Meaning;
use crate::identity::{Lineage, Moves, Place, PlaceChange, SkillId, Whereabouts};
use crate::{Conflict, Entry, Item, RelPath, Result, Tree};

/// An entry to take back.
pub(crate) struct Target {
    pub(crate) entry: Entry,
    /// The `seq` from which its skill is followed, or `None` if it is to be undone at the paths that it names.
    pub(crate) seq: Option<u64>,
    /// Files of a database that stood unchanged beside those that it changed.
    pub(crate) unchanged_database_files: Tree,
}

/// How to treat a skill that cannot simply come back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfCannotReturn {
    /// It is a conflict.
    Conflict,
    /// It is left out, so that one such skill does not hold up the return of all the others.
    LeaveOut,
}

#[derive(Default)]
pub(crate) struct Followed {
    /// Newest first.
    pub(crate) reversals: Vec<Reversal>,
    pub(crate) omissions: Vec<Omission>,
    /// Which skill is which before and after all the reversals.
    pub(crate) moves: Moves,
    /// The `seq` of each target that was left out.
    pub(crate) left_out: BTreeSet<u64>,
}

/// `targets` are newest first. `is_skill` says whether there is a skill at a place now.
pub(crate) fn follow(
    targets: &[Target],
    lineage: &Lineage,
    is_skill: &dyn Fn(&Place) -> bool,
    options: &Options,
    if_cannot_return: IfCannotReturn,
) -> Result<Followed> {
    let start = Whereabouts::now(lineage, is_skill);
    let mut follower = Follower {
        lineage,
        is_skill,
        options,
        if_cannot_return,
        target_seqs: targets.iter().filter_map(|target| target.seq).collect(),
        start: &start,
        planned: start.clone(),
        affected: BTreeSet::new(),
        skills_left_out: BTreeSet::new(),
        vacated: BTreeMap::new(),
        displaced: BTreeMap::new(),
        followed: Followed::default(),
    };
    for target in targets {
        follower.take_back(target)?;
    }
    follower.report_the_displaced();
    let moves = Moves::between(lineage, &start, &follower.planned, follower.affected);
    Ok(Followed { moves, ..follower.followed })
}

struct Follower<'a> {
    lineage: &'a Lineage,
    is_skill: &'a dyn Fn(&Place) -> bool,
    options: &'a Options,
    if_cannot_return: IfCannotReturn,
    /// The `seq` of every target.
    target_seqs: BTreeSet<u64>,
    /// Where the skills are now.
    start: &'a Whereabouts,
    /// Where the skills are once the reversals so far are carried out.
    planned: Whereabouts,
    /// The skills that the reversals so far change, move or remove.
    affected: BTreeSet<SkillId>,
    skills_left_out: BTreeSet<SkillId>,
    /// The skill that the reversals so far have taken out of each place.
    vacated: BTreeMap<Place, SkillId>,
    /// The skills that a target is about and that had to give their place to an earlier one, each with that place.
    displaced: BTreeMap<SkillId, Place>,
    followed: Followed,
}

/// A target, or one half of a move, with the skill that it is about and where that was then.
struct SkillChange<'a> {
    entry: &'a Entry,
    unchanged_database_files: &'a Tree,
    skill: SkillId,
    seq: u64,
    place: &'a Place,
    /// Every folder by which the user may know the skill.
    aliases: &'a [RelPath],
}

impl Follower<'_> {
    fn take_back(&mut self, target: &Target) -> Result<()> {
        let Target { entry, unchanged_database_files, .. } = target;
        let place_change = PlaceChange::of(entry);
        let Some(seq) = target.seq else { return self.take_back_in_place(target, &place_change) };
        let Some(skill) = self.lineage.skill_of_entry(&place_change, seq) else {
            return self.take_back_in_place(target, &place_change);
        };
        if let Some(omission) = self.reason_to_leave_out(skill, entry, &place_change) {
            // A skill is reported once, however many of its entries are left out.
            let is_first_of_its_skill = self.skills_left_out.insert(skill);
            if is_first_of_its_skill {
                self.followed.omissions.push(omission);
            }
            self.followed.left_out.insert(seq);
            return Ok(());
        }
        self.affected.insert(skill);
        let aliases: Vec<_> = place_change.places().into_iter().map(|place| place.path.clone()).collect();
        let change =
            |entry, place| SkillChange { entry, unchanged_database_files, skill, seq, place, aliases: &aliases };
        match &place_change {
            PlaceChange::NoSkill => Ok(()),
            PlaceChange::Stays(place) => self.take_back_edit(&change(entry, place)),
            PlaceChange::Arrives(place) => {
                let is_half_of_a_move = entry.came_from().is_some() && entry.returns().is_none();
                if !is_half_of_a_move && self.planned.place_of(skill).is_none() {
                    self.report_other_skill_at(place);
                }
                self.take_back_arrival(&change(entry, place))
            }
            PlaceChange::Leaves(place) => self.take_back_departure(&change(entry, place)),
            PlaceChange::Moves { from, to } => {
                let (departure, arrival) = halves(entry, from, to);
                self.take_back_arrival(&change(&arrival, to))?;
                self.take_back_departure(&change(&departure, from))
            }
        }
    }

    /// For files outside any skill, and for another writer's rows that add or remove a skill.
    fn take_back_in_place(&mut self, target: &Target, place_change: &PlaceChange) -> Result<()> {
        if let PlaceChange::Leaves(place) = place_change
            && self.if_cannot_return == IfCannotReturn::LeaveOut
            && !self.options.force
            && (self.is_skill)(place)
        {
            self.followed.omissions.push(Omission::at(place, OmissionReason::ExistsAgain));
            return Ok(());
        }
        let reversal = Reversal::of(&target.entry, target.unchanged_database_files.clone(), &[], self.options)?;
        self.followed.reversals.push(reversal);
        Ok(())
    }

    /// Why `entry` is left out, if its skill cannot simply come back and such skills are to be left out.
    fn reason_to_leave_out(&self, skill: SkillId, entry: &Entry, place_change: &PlaceChange) -> Option<Omission> {
        let old_place = *place_change.places().first()?;
        if self.if_cannot_return == IfCannotReturn::Conflict {
            return None;
        }
        if self.skills_left_out.contains(&skill) {
            return Some(Omission::at(old_place, OmissionReason::ExistsAgain));
        }
        if self.is_held(skill, entry) {
            return Some(Omission::at(&self.lineage.now(skill).place, OmissionReason::Held));
        }
        if self.options.force {
            return None;
        }

        let now = self.planned.place_of(skill);
        if let PlaceChange::Stays(_) = place_change {
            // Files that were deleted from a skill can come back only if the skill is there.
            return if now.is_some() { None } else { Some(Omission::at(old_place, OmissionReason::SkillDeleted)) };
        }
        let is_back = now.is_some_and(|now| !now.is_archived() || now == old_place);
        if is_back || self.planned.occupant(old_place).is_some() {
            return Some(Omission::at(old_place, OmissionReason::ExistsAgain));
        }
        if self.is_place_of_a_held_skill(old_place, entry) {
            return Some(Omission::at(old_place, OmissionReason::PlaceHeld));
        }
        None
    }

    /// Whether the skill is out of its root by a decision other than `entry`.
    fn is_held(&self, skill: SkillId, entry: &Entry) -> bool {
        let now = self.lineage.now(skill);
        let is_a_hold = |departure: &Entry| departure.meaning() == Meaning::Hold && departure.id != entry.id;
        self.planned.place_of(skill).is_none()
            && !self.target_seqs.contains(&now.since)
            && now.departure.as_ref().is_some_and(is_a_hold)
    }

    fn is_place_of_a_held_skill(&self, place: &Place, entry: &Entry) -> bool {
        let last = self.lineage.last_to_come(place);
        last.is_some_and(|skill| self.lineage.now(skill).place == *place && self.is_held(skill, entry))
    }

    /// Names the skill that has taken the `place` of a deleted one, since the user may take the two for one.
    fn report_other_skill_at(&mut self, place: &Place) {
        if self.planned.occupant(place).is_some_and(|other| !self.affected.contains(&other)) {
            self.followed.omissions.push(Omission::at(place, OmissionReason::NameReused));
        }
    }

    /// Reports each skill that lost its place to an earlier one, unless an older target has brought it elsewhere.
    fn report_the_displaced(&mut self) {
        for (skill, lost_place) in &self.displaced {
            if self.planned.place_of(*skill).is_none() {
                self.followed.omissions.push(match self.start.place_of(*skill) {
                    Some(place) => Omission::at(place, OmissionReason::Displaced),
                    None => Omission::at(lost_place, OmissionReason::StaysDeleted),
                });
            }
        }
    }

    fn take_back_edit(&mut self, change: &SkillChange) -> Result<()> {
        let Some(place) = self.planned.place_of(change.skill).cloned() else {
            return self.take_back_edit_of_gone_skill(change);
        };
        let mut reversal = self.reversal_at(change, &place)?;
        reversal.obstacles.push(Obstacle::NeedsSkill(place.path, Conflict::SkillGone));
        let may_be_another_skill =
            self.lineage.rewrites_after(change.skill, change.seq).any(|seq| !self.target_seqs.contains(&seq));
        if may_be_another_skill || self.lineage.has_gap_after(change.seq) {
            reversal.obstacles.push(Obstacle::NeedsAFileOfTheChange);
        }
        self.followed.reversals.push(reversal);
        Ok(())
    }

    fn take_back_edit_of_gone_skill(&mut self, change: &SkillChange) -> Result<()> {
        let last = self.lineage.now(change.skill);
        let is_held = self.is_held(change.skill, change.entry);
        let is_place_taken = self.planned.occupant(&last.place).is_some();
        if is_place_taken && self.start.place_of(change.skill).is_some() {
            // This very undo has put another skill in the place, and the files of the edit must not go into that.
            self.displaced.insert(change.skill, last.place.clone());
            return Ok(());
        }
        let mut reversal = self.reversal_at(change, &last.place)?;
        if reversal.only_adds() {
            self.take_back_additions_to_gone_skill(change, reversal);
            return Ok(());
        }

        if let Some(departure) = &last.departure
            && self.options.force
            && self.options.paths.is_empty()
        {
            // Forcing only this edit would leave a skill with a few of its files, so the whole skill comes back first.
            self.take_back_departure(&SkillChange {
                entry: departure,
                unchanged_database_files: &Tree::new(),
                seq: last.since,
                place: &last.place,
                ..*change
            })?;
            if self.planned.place_of(change.skill).is_some() {
                return self.take_back_edit(change);
            }
        }
        let obstacle = if is_place_taken {
            Obstacle::Refused(Conflict::OtherSkill)
        } else if is_held {
            Obstacle::NeedsSkill(last.place.path.clone(), Conflict::Held)
        } else {
            Obstacle::NeedsSkill(last.place.path.clone(), Conflict::SkillGone)
        };
        reversal.obstacles.push(obstacle);
        self.followed.reversals.push(reversal);
        Ok(())
    }

    /// The added files went with their skill, unless they were left in a folder that only lost its `SKILL.md`.
    fn take_back_additions_to_gone_skill(&mut self, change: &SkillChange, reversal: Reversal) {
        let last = self.lineage.now(change.skill);
        if self.planned.occupant(&last.place).is_some() {
            self.report_other_skill_at(&last.place);
            // The files there are another skill's. The reversal is kept only where it will be refused, to show why.
            if !self.options.force && !reversal.obstacles.is_empty() {
                self.followed.reversals.push(reversal);
            }
            return;
        }
        if still_has_files_of(last.departure.as_ref(), &reversal) {
            let is_held = self.is_held(change.skill, change.entry);
            let reason = if is_held { OmissionReason::Held } else { OmissionReason::SkillDeleted };
            self.followed.omissions.push(Omission::at(&last.place, reason));
        }
        self.followed.reversals.push(reversal);
    }

    /// Takes away what came to a place, from wherever the skill is by now.
    fn take_back_arrival(&mut self, change: &SkillChange) -> Result<()> {
        // A skill whose arrival is taken back has lost nothing by being displaced.
        self.displaced.remove(&change.skill);
        let place = match self.planned.place_of(change.skill) {
            Some(place) => place.clone(),
            // The skill is gone already, and what is at its place belongs to another.
            None if self.planned.occupant(change.place).is_some() => return Ok(()),
            None => change.place.clone(),
        };
        let reversal = self.reversal_at(change, &place)?;
        if reversal.reaches_manifest_of(&place.path) {
            self.planned.set(change.skill, None);
            self.vacated.insert(place, change.skill);
        }
        self.followed.reversals.push(reversal);
        Ok(())
    }

    /// Brings back what left a place.
    fn take_back_departure(&mut self, change: &SkillChange) -> Result<()> {
        // The skill is back already, so its old files go to where it is.
        if let Some(place) = self.planned.place_of(change.skill).cloned() {
            let reversal = self.reversal_at(change, &place)?;
            self.followed.reversals.push(reversal);
            return Ok(());
        }
        let mut reversal = self.reversal_at(change, change.place)?;
        if self.is_held(change.skill, change.entry) {
            reversal.obstacles.push(Obstacle::Refused(Conflict::Held));
        }
        if self.start.place_of(change.skill).is_none() && self.lineage.may_live_elsewhere(&change.entry.id, change.seq)
        {
            reversal.obstacles.push(Obstacle::Refused(Conflict::Unsure));
        }
        if reversal.reaches_manifest_of(&change.place.path) {
            self.bring_back(change, &mut reversal);
        } else if self.planned.occupant(change.place).is_some() {
            reversal.obstacles.push(Obstacle::Refused(Conflict::OtherSkill));
        }
        self.followed.reversals.push(reversal);
        Ok(())
    }

    /// Gives the skill of `change` its old place again, and notes in `reversal` whom it takes that from.
    fn bring_back(&mut self, change: &SkillChange, reversal: &mut Reversal) {
        let place = change.place;
        if let Some(other) = self.planned.occupant(place) {
            reversal.obstacles.push(Obstacle::Occupied(place.path.clone()));
            if self.options.force && self.affected.contains(&other) {
                self.displaced.insert(other, place.clone());
            }
            self.affected.insert(other);
            self.planned.set(other, None);
        }
        let last_taken_out = self.vacated.remove(place);
        if last_taken_out.is_some_and(|other| other != change.skill) {
            reversal.obstacles.push(Obstacle::Vacated(place.path.clone()));
        }
        self.planned.set(change.skill, Some(place.clone()));
    }

    /// The reversal of `change`, as if its skill had always been at `place`.
    fn reversal_at(&self, change: &SkillChange, place: &Place) -> Result<Reversal> {
        let mut reversal = if place == change.place {
            Reversal::of(change.entry, change.unchanged_database_files.clone(), change.aliases, self.options)?
        } else {
            let unchanged_database_files = change.unchanged_database_files.relocated(&change.place.path, &place.path);
            Reversal::of(
                &relocated(change.entry, &change.place.path, place),
                unchanged_database_files,
                change.aliases,
                self.options,
            )?
        };
        // A guess that is itself taken back no longer matters.
        if self.lineage.guesses_after(change.skill, change.seq).any(|guess| !self.target_seqs.contains(&guess)) {
            reversal.obstacles.push(Obstacle::Refused(Conflict::Unsure));
        }
        Ok(reversal)
    }
}

/// Whether the skill's last version, which `departure` lists, has any path of `reversal`.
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

    let mut departure = half(from);
    let mut arrival = half(to);
    for item in &entry.before {
        let half = if item.is_within(&to.path) { &mut arrival } else { &mut departure };
        half.before.push(item.clone());
    }
    for item in &entry.after {
        let half = if item.is_within(&from.path) { &mut departure } else { &mut arrival };
        half.after.push(item.clone());
    }
    (departure, arrival)
}

/// The part of `entry` that lies in `from`, as if that folder had been `to`.
pub(crate) fn relocated(entry: &Entry, from: &RelPath, to: &Place) -> Entry {
    let shift = |item: &Item| {
        let path = to.path.append(&RelPath::new(&item.path).ok()?.relative_to(from)?);
        if path.is_root() { None } else { Some(Item { path: path.as_bytes().into(), ..item.clone() }) }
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
