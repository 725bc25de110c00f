//! What is known of the skills' identities across one change of the roots.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::lineage::AFTER_EVERY_ENTRY;
use super::{Lineage, Place, PlaceChange, SkillId};
use crate::action::Meaning;
use crate::{Entry, EntryId, action};

/// One skill's way from one place to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub(crate) from: Place,
    pub(crate) to: Place,
}

/// A deleted skill that comes back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Return {
    pub(crate) to: Place,
    /// Where it last was, and the entry by which it went.
    pub(crate) from: Place,
    pub(crate) departure: EntryId,
}

/// A skill that was blocked or quarantined at one place, and comes to another.
#[derive(Clone, Debug)]
pub(crate) struct HeldElsewhere {
    pub(crate) from: Place,
    pub(crate) to: Place,
    /// The entry by which it was held, if that is known.
    pub(crate) hold: Option<Entry>,
    /// Whether it has not been back in a root since that entry.
    pub(crate) is_still_out: bool,
    /// The `seq` at which another skill came to `from` after it. Later decisions there may be about that one.
    pub(crate) succeeded_at: Option<u64>,
}

impl HeldElsewhere {
    /// One for each place other than `to` where `skill` has been held.
    fn all_of(lineage: &Lineage, skill: SkillId, to: &Place) -> Vec<Self> {
        let mut last_holds = BTreeMap::new();
        for stage in lineage.stages(skill).iter().filter(|stage| stage.place != *to) {
            if let Some(hold) = stage.departure.as_ref().filter(|entry| entry.meaning() == Meaning::Hold) {
                last_holds.insert(&stage.place, (hold, stage.since));
            }
        }
        let mut all = Vec::new();
        for (from, (hold, since)) in last_holds {
            all.push(Self {
                from: from.clone(),
                to: to.clone(),
                hold: Some(hold.clone()),
                is_still_out: since == lineage.now(skill).since,
                succeeded_at: lineage.succeeded_at(skill, from),
            });
        }
        all
    }
}

/// Which skill is which across one change of the roots. Whatever this does not mention kept its place, or is plainly
/// new or gone. The journal holds it, so its field names are part of the format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    /// The skills that change their place.
    pub(crate) pairs: Vec<Move>,
    pub(crate) returns: Vec<Return>,
    /// Places that hold one skill before the change and another after it.
    pub(crate) replaced: BTreeSet<Place>,
    /// Places whose earlier skill may have gone somewhere other than is said here.
    pub(crate) unsure: BTreeSet<Place>,
    /// The held skills that come to another place, whose trust level has to go with them.
    #[serde(skip)]
    pub(crate) held: Vec<HeldElsewhere>,
    /// The places that history has spoken for. Their contents need not be compared.
    #[serde(skip)]
    pub(crate) settled: Settled,
}

/// The places for which history tells which skill is which.
#[derive(Clone, Debug)]
pub(crate) enum Settled {
    Places(BTreeSet<Place>),
    All,
}

impl Default for Settled {
    fn default() -> Self {
        Self::Places(BTreeSet::new())
    }
}

impl Settled {
    pub(crate) fn contains(&self, place: &Place) -> bool {
        match self {
            Self::Places(places) => places.contains(place),
            Self::All => true,
        }
    }
}

/// Which skills of a [`Lineage`] are where, at one moment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Whereabouts {
    places: BTreeMap<SkillId, Place>,
    occupants: BTreeMap<Place, SkillId>,
}

impl Whereabouts {
    /// `is_skill` has the last word, since a skill within another comes and goes with no entry of its own.
    pub(crate) fn now(lineage: &Lineage, is_skill: &dyn Fn(&Place) -> bool) -> Self {
        Self::at(lineage, AFTER_EVERY_ENTRY, is_skill)
    }

    /// Just after the entry `seq`.
    pub(crate) fn at(lineage: &Lineage, seq: u64, is_skill: &dyn Fn(&Place) -> bool) -> Self {
        let mut whereabouts = Self::default();
        for skill in lineage.skills() {
            if let Some(stage) = lineage.stage(skill, seq).filter(|stage| stage.is_present && is_skill(&stage.place)) {
                whereabouts.set(skill, Some(stage.place.clone()));
            }
        }
        whereabouts
    }

    pub(crate) fn place_of(&self, skill: SkillId) -> Option<&Place> {
        self.places.get(&skill)
    }

    pub(crate) fn occupant(&self, place: &Place) -> Option<SkillId> {
        self.occupants.get(place).copied()
    }

    /// Puts `skill` at `place`, or with `None` takes it away. Whoever was there is then nowhere.
    pub(crate) fn set(&mut self, skill: SkillId, place: Option<Place>) {
        if let Some(old) = self.places.remove(&skill) {
            self.occupants.remove(&old);
        }
        let Some(place) = place else { return };
        if let Some(other) = self.occupants.insert(place.clone(), skill) {
            self.places.remove(&other);
        }
        self.places.insert(skill, place);
    }
}

impl Moves {
    /// How `skills` get from `start` to `end`.
    pub(crate) fn between(
        lineage: &Lineage,
        start: &Whereabouts,
        end: &Whereabouts,
        skills: impl IntoIterator<Item = SkillId>,
    ) -> Self {
        let mut moves = Self::default();
        let mut settled = BTreeSet::new();
        for skill in skills {
            settled.extend(start.place_of(skill).cloned());
            let Some(to) = end.place_of(skill).cloned() else { continue };
            settled.insert(to.clone());
            if start.occupant(&to).is_some_and(|other| other != skill) {
                moves.replaced.insert(to.clone());
            }
            if start.place_of(skill) != Some(&to) && !to.is_archived() {
                moves.held.extend(HeldElsewhere::all_of(lineage, skill, &to));
            }
            let last = lineage.now(skill);
            match (start.place_of(skill), &last.departure) {
                (Some(from), _) if *from != to => moves.pairs.push(Move { from: from.clone(), to }),
                (None, Some(departure)) => {
                    moves.returns.push(Return { to, from: last.place.clone(), departure: departure.id.clone() });
                }
                _ => {}
            }
        }
        Self { settled: Settled::Places(settled), ..moves }
    }

    /// For a history with holes: the contents decide on every place that no known move or return names.
    pub(crate) fn leave_the_rest_to_contents(&mut self) {
        let mut known: BTreeSet<_> = self.returns.iter().map(|back| back.to.clone()).collect();
        known.extend(self.pairs.iter().flat_map(|pair| [pair.from.clone(), pair.to.clone()]));
        self.settled = Settled::Places(known);
    }

    /// Writes into `entries` what their paths alone do not say, and puts each arrival from elsewhere
    /// after every departure.
    pub(crate) fn annotate(&self, entries: &mut [Entry]) {
        if self.pairs.is_empty() && self.returns.is_empty() && self.unsure.is_empty() {
            return;
        }
        let mut departures = BTreeMap::new();
        let mut arrivals = BTreeMap::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            let start = match PlaceChange::of(entry) {
                PlaceChange::NoSkill => continue,
                PlaceChange::Arrives(place) => {
                    arrivals.insert(place, index);
                    continue;
                }
                PlaceChange::Leaves(place) => {
                    departures.insert(place.clone(), index);
                    place
                }
                PlaceChange::Stays(place) | PlaceChange::Moves { from: place, .. } => place,
            };
            if self.unsure.contains(&start) {
                entry.set_unsure();
            }
        }
        for Move { from, to } in &self.pairs {
            if let (Some(&leaving), Some(&arriving)) = (departures.get(from), arrivals.get(to)) {
                entries[leaving].action = action::MOVE.into();
                entries[leaving].set_left_for(to);
                entries[arriving].action = action::MOVE.into();
                entries[arriving].set_came_from(from);
            }
        }
        for Return { to, from, departure } in &self.returns {
            if let Some(&arriving) = arrivals.get(to) {
                entries[arriving].set_returns(departure);
                if from != to {
                    entries[arriving].set_came_from(from);
                }
            }
        }
        entries.sort_by_key(|entry| entry.came_from().is_some());
    }
}
