//! Answers where a skill is now and where it was then, from the entries that moved skills about.

use std::collections::{BTreeMap, BTreeSet};

use super::{Place, PlaceChange, Resemblance};
use crate::action::Meaning;
use crate::{Entry, EntryId, RelPath, action};

/// A `seq` that stands for the present.
pub(super) const AFTER_EVERY_ENTRY: u64 = u64::MAX;

/// An arrival is compared with this many of the skills that came to its place last.
const MAX_CANDIDATES: usize = 8;

/// Tells skills apart within one [`Lineage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SkillId(usize);

/// A skill's whereabouts from one entry on.
#[derive(Debug)]
pub(crate) struct Stage {
    /// The `seq` of that entry, or 0 for "since before anything that was read".
    pub(crate) since: u64,
    /// Where the skill is or, if it is gone, where it last was.
    pub(crate) place: Place,
    pub(crate) is_present: bool,
    /// The entry by which it went, if it is gone and that is known.
    pub(crate) departure: Option<Entry>,
    /// Whether it is a guess that this stage follows from the one before.
    is_unsure: bool,
}

/// A skill that an arrival brings back.
#[derive(Clone, Copy)]
struct Returning {
    skill: SkillId,
    is_a_guess: bool,
}

/// Where some skills have been, entry by entry. It knows only the places that its entries name.
#[derive(Debug, Default)]
pub(crate) struct Lineage {
    /// Each skill's stages, oldest first. Every skill has at least one.
    skills: Vec<Vec<Stage>>,
    /// Who came to each place and when, oldest first.
    skills_by_place: BTreeMap<Place, Vec<(u64, SkillId)>>,
    /// Who last left each `root:path`.
    last_to_leave: BTreeMap<String, SkillId>,
    /// Who left by each entry, by the entry's id.
    left_by_entry: BTreeMap<String, SkillId>,
    /// Edits after which the place may have held another skill, each with its id and its `seq`.
    rewrites: BTreeMap<SkillId, BTreeMap<String, u64>>,
    /// Skills of which only another writer's row has told so far.
    known_from_a_row: BTreeSet<SkillId>,
    /// If the log has lost entries, the `seq` before the newest gap.
    last_gap_after: Option<u64>,
    /// If there is a gap: the deletions that the state knows to have been the last word on their skills.
    still_deleted: BTreeSet<EntryId>,
}

impl Lineage {
    /// Whether `entry` can tell a lineage anything that it would not assume.
    pub(crate) fn cares_about(entry: &Entry) -> bool {
        !entry.is_continuation() && (entry.is_unsure() || entry.moves_a_skill() || entry.meaning() == Meaning::Undo)
    }

    /// `entries` are keyed by their `seq`.
    pub(crate) fn new(entries: BTreeMap<u64, Entry>) -> Self {
        let mut lineage = Self::default();
        for (seq, entry) in entries {
            lineage.read(seq, entry);
        }
        lineage
    }

    /// Notes that the log of `state` has lost entries after some `seq`, if it has.
    pub(crate) fn with_gap<'a>(self, lost_after: Option<u64>, deletions: impl Iterator<Item = &'a Entry>) -> Self {
        let Some(seq) = lost_after else { return self };
        let deletions = deletions.filter(|entry| entry.left_for().is_none());
        Self { last_gap_after: Some(seq), still_deleted: deletions.map(|entry| entry.id.clone()).collect(), ..self }
    }

    /// Whether a lost entry may have brought a skill elsewhere after it left by `departure`, the entry `seq`.
    pub(crate) fn may_live_elsewhere(&self, departure: &EntryId, seq: u64) -> bool {
        self.has_gap_after(seq) && !self.still_deleted.contains(departure)
    }

    /// Whether a skill may have moved since `seq` by an entry that is lost.
    pub(crate) fn has_gap_after(&self, seq: u64) -> bool {
        self.last_gap_after.is_some_and(|gap| gap >= seq)
    }

    /// The skill that had last come to `place` by the entry `seq`, even if it had left again. After `rm -r a`
    /// the deleted skill is still the last to have come to `a`, and `a` has no [`occupant`](Self::occupant).
    pub(crate) fn last_to_come_by(&self, place: &Place, seq: u64) -> Option<SkillId> {
        let skills = self.skills_by_place.get(place)?;
        let count = skills.partition_point(|(since, _)| *since <= seq);
        Some(skills[..count].last()?.1)
    }

    /// The skill that was at `place` just after the entry `seq`.
    pub(crate) fn occupant(&self, place: &Place, seq: u64) -> Option<SkillId> {
        let skill = self.last_to_come_by(place, seq)?;
        let stage = self.stage(skill, seq)?;
        if stage.is_present && stage.place == *place { Some(skill) } else { None }
    }

    /// The skill that is at `place` after all the entries that were read.
    pub(crate) fn occupant_now(&self, place: &Place) -> Option<SkillId> {
        self.occupant(place, AFTER_EVERY_ENTRY)
    }

    /// The skill that came to `place` last, even if it has left again.
    pub(crate) fn last_to_come(&self, place: &Place) -> Option<SkillId> {
        self.last_to_come_by(place, AFTER_EVERY_ENTRY)
    }

    /// Every skill that was ever at `place`, oldest first.
    pub(crate) fn all_that_came(&self, place: &Place) -> impl Iterator<Item = SkillId> {
        self.skills_by_place.get(place).into_iter().flatten().map(|(_, skill)| *skill)
    }

    /// The entry by which another skill came to `place` after `skill` was last there.
    pub(crate) fn succeeded_at(&self, skill: SkillId, place: &Place) -> Option<u64> {
        let skills = self.skills_by_place.get(place)?;
        let own = skills.iter().rposition(|(_, other)| *other == skill)?;
        skills.get(own + 1).map(|(since, _)| *since)
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = &Place> {
        self.skills_by_place.keys()
    }

    /// Whether any entry named `place`. One that none did has kept its skill throughout.
    pub(crate) fn knows(&self, place: &Place) -> bool {
        self.skills_by_place.contains_key(place)
    }

    /// The skill that the entry `seq` is about.
    pub(crate) fn skill_of_entry(&self, place_change: &PlaceChange, seq: u64) -> Option<SkillId> {
        self.last_to_come_by(place_change.places().last()?, seq)
    }

    pub(crate) fn skills(&self) -> impl Iterator<Item = SkillId> + use<> {
        (0..self.skills.len()).map(SkillId)
    }

    pub(crate) fn stages(&self, skill: SkillId) -> &[Stage] {
        &self.skills[skill.0]
    }

    /// Where `skill` was just after the entry `seq`, or `None` if it did not exist yet.
    pub(crate) fn stage(&self, skill: SkillId, seq: u64) -> Option<&Stage> {
        let stages = self.stages(skill);
        stages[..stages.partition_point(|stage| stage.since <= seq)].last()
    }

    pub(crate) fn now(&self, skill: SkillId) -> &Stage {
        let stages = self.stages(skill);
        &stages[stages.len() - 1]
    }

    /// The entries after `seq` at which the way of `skill` is a guess.
    pub(crate) fn guesses_after(&self, skill: SkillId, seq: u64) -> impl Iterator<Item = u64> {
        let stages = self.stages(skill);
        let later = &stages[stages.partition_point(|stage| stage.since <= seq)..];
        // An unsure deletion may have been a move. Once the skill has come back from it, that no longer matters.
        let is_outdated = move |stage: &Stage| {
            self.now(skill).is_present && stage.departure.as_ref().is_some_and(|entry| entry.left_for().is_none())
        };
        later.iter().filter(move |stage| stage.is_unsure && !is_outdated(stage)).map(|stage| stage.since)
    }

    /// The entries after `seq` by which another skill may have taken the place of `skill`.
    pub(crate) fn rewrites_after(&self, skill: SkillId, seq: u64) -> impl Iterator<Item = u64> {
        self.rewrites.get(&skill).into_iter().flat_map(BTreeMap::values).copied().filter(move |at| *at > seq)
    }

    fn read(&mut self, seq: u64, entry: Entry) {
        // A repair knows how lost entries ended, and not what they were.
        let is_unsure = entry.is_unsure() || entry.meaning() == Meaning::Repair;
        match PlaceChange::of(&entry) {
            PlaceChange::NoSkill => {}
            // Another writer's row is read before the scan that first finds its skill.
            PlaceChange::Stays(place) if entry.imported && self.occupant(&place, seq).is_none() => {
                let skill = self.occupant_or_new(&place, seq);
                self.known_from_a_row.insert(skill);
            }
            PlaceChange::Stays(place) => {
                let skill = self.last_to_come_by(&place, seq).unwrap_or_else(|| self.add_skill_there_all_along(&place));
                if entry.is_unsure() {
                    self.rewrites.entry(skill).or_default().insert(entry.id.to_string(), seq);
                }
                // A rewrite that has been taken back leaves no doubt.
                if let Some(rewrites) = self.rewrites.get_mut(&skill) {
                    for id in entry.rollback_targets() {
                        rewrites.remove(id);
                    }
                }
            }
            PlaceChange::Leaves(place) => {
                let skill = self.occupant_or_new(&place, seq);
                self.last_to_leave.insert(place.name(), skill);
                self.left_by_entry.insert(entry.id.to_string(), skill);
                let gone = Stage { since: seq, place, is_present: false, departure: Some(entry), is_unsure };
                self.skills[skill.0].push(gone);
            }
            // A repair repeats a move whose own entry the state still has.
            PlaceChange::Moves { from, to }
                if entry.meaning() == Meaning::Repair
                    && self.occupant(&from, seq).is_none()
                    && self.occupant(&to, seq).is_some() => {}
            PlaceChange::Moves { from, to } => {
                let skill = self.occupant_or_new(&from, seq);
                self.begin_stage(skill, seq, to, is_unsure);
            }
            PlaceChange::Arrives(place) => self.read_arrival(seq, &entry, place),
        }
    }

    fn read_arrival(&mut self, seq: u64, entry: &Entry, place: Place) {
        if matches!(entry.meaning(), Meaning::Baseline | Meaning::Repair) {
            if !self.knows(&place) {
                self.add_skill_there_all_along(&place);
            }
            if self.occupant(&place, seq).is_some() {
                return;
            }
        }
        if let Some(skill) = self.occupant(&place, seq)
            && self.known_from_a_row.remove(&skill)
            && entry.came_from().is_none()
        {
            // The arrival may also be a new skill under that name, as after a rewrite.
            self.rewrites.entry(skill).or_default().insert(entry.id.to_string(), seq);
            return;
        }
        match self.who_returns(entry, &place) {
            Some(Returning { skill, is_a_guess }) => self.begin_stage(skill, seq, place, is_a_guess),
            None => {
                self.add_new_skill(seq, place);
            }
        }
    }

    /// The skill that `arrival` brings back, if it is no new one.
    fn who_returns(&mut self, arrival: &Entry, place: &Place) -> Option<Returning> {
        let named = match (arrival.returns(), arrival.came_from()) {
            (Some(departure), _) => self.left_by_entry.get(departure).copied(),
            (None, Some(name)) => self.last_to_leave.get(name).copied(),
            (None, None) => {
                return self.who_is_released(arrival, place).or_else(|| self.guess_who_returns(arrival, place));
            }
        };
        if let Some(skill) = named.filter(|skill| !self.now(*skill).is_present) {
            return Some(Returning { skill, is_a_guess: false });
        }
        // The entry by which the skill went is lost, so the lineage still has it where it was.
        if let (None, Some(skill)) = (arrival.came_from(), self.occupant_now(place)) {
            return Some(Returning { skill, is_a_guess: true });
        }
        // The skill left before the oldest entry that was read.
        let (root, path) = arrival.came_from()?.split_once(':')?;
        let earlier = Place::new(root, &RelPath::new(path).ok()?);
        let is_present = arrival.returns().is_none();
        let skill =
            self.add_skill(vec![Stage { since: 0, place: earlier, is_present, departure: None, is_unsure: false }]);
        Some(Returning { skill, is_a_guess: false })
    }

    /// An approval brings back the skill that was held at `place`, even if that has been elsewhere in between.
    fn who_is_released(&self, arrival: &Entry, place: &Place) -> Option<Returning> {
        if arrival.action != action::APPROVE {
            return None;
        }
        for (_, skill) in self.skills_by_place.get(place)?.iter().rev().take(MAX_CANDIDATES) {
            let stages_here = self.stages(*skill).iter().filter(|stage| stage.place == *place);
            let mut departures = stages_here.filter_map(|stage| stage.departure.as_ref());
            let was_held_like_this = departures.any(|left| {
                left.meaning() == Meaning::Hold && Resemblance::of(left, arrival, place) == Resemblance::Same
            });
            let now = self.now(*skill);
            let is_held_now = now.departure.as_ref().is_some_and(|left| left.meaning() == Meaning::Hold);
            // A later hold at another place has the better claim, so what this approval brings is a copy.
            let is_held_elsewhere = is_held_now && now.place != *place;
            if was_held_like_this && !now.is_present && !is_held_elsewhere {
                return Some(Returning { skill: *skill, is_a_guess: false });
            }
        }
        None
    }

    /// For a skill that someone else put back, or an undo that did not say whom it brought.
    fn guess_who_returns(&self, arrival: &Entry, place: &Place) -> Option<Returning> {
        let mut gone = Vec::new();
        for (_, skill) in self.skills_by_place.get(place)?.iter().rev().take(MAX_CANDIDATES) {
            let stage = self.now(*skill);
            if let Some(departure) = &stage.departure
                && stage.place == *place
            {
                gone.push((*skill, departure));
            }
        }
        let mut guess = None;
        for (index, (skill, departure)) in gone.into_iter().enumerate() {
            let is_last_to_come = index == 0;
            match Resemblance::of(departure, arrival, place) {
                Resemblance::Same => return Some(Returning { skill, is_a_guess: false }),
                Resemblance::SameFolder if is_last_to_come => guess = Some(Returning { skill, is_a_guess: false }),
                Resemblance::Likely if is_last_to_come => guess = Some(Returning { skill, is_a_guess: true }),
                _ => {}
            }
        }
        guess
    }

    fn occupant_or_new(&mut self, place: &Place, seq: u64) -> SkillId {
        if let Some(skill) = self.occupant(place, seq) {
            return skill;
        }
        if !self.knows(place) {
            return self.add_skill_there_all_along(place);
        }
        // The skill came unrecorded, as a skill within another does when that one's `SKILL.md` goes.
        self.add_new_skill(seq, place.clone())
    }

    fn add_skill(&mut self, stages: Vec<Stage>) -> SkillId {
        self.skills.push(stages);
        SkillId(self.skills.len() - 1)
    }

    /// Adds a skill that comes into being at `place` by the entry `seq`.
    fn add_new_skill(&mut self, seq: u64, place: Place) -> SkillId {
        let skill = self.add_skill(Vec::new());
        self.begin_stage(skill, seq, place, false);
        skill
    }

    /// Adds a skill that was at `place` before any entry that was read.
    fn add_skill_there_all_along(&mut self, place: &Place) -> SkillId {
        let stage = Stage { since: 0, place: place.clone(), is_present: true, departure: None, is_unsure: false };
        let skill = self.add_skill(vec![stage]);
        self.skills_by_place.entry(place.clone()).or_default().insert(0, (0, skill));
        skill
    }

    /// Has `skill` at `place` from `seq` on. Whoever else was there is gone, by no known entry.
    fn begin_stage(&mut self, skill: SkillId, seq: u64, place: Place, is_unsure: bool) {
        if let Some(other) = self.occupant(&place, seq).filter(|other| *other != skill) {
            let gone = Stage { since: seq, place: place.clone(), is_present: false, departure: None, is_unsure: true };
            self.skills[other.0].push(gone);
        }
        self.skills_by_place.entry(place.clone()).or_default().push((seq, skill));
        self.skills[skill.0].push(Stage { since: seq, place, is_present: true, departure: None, is_unsure });
    }
}
