//! What is known of the skills' identities across one change of the roots.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Passage, Place};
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

/// Whatever this does not mention kept its place, or is plainly new or gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    pub(crate) pairs: Vec<Move>,
    pub(crate) returns: Vec<Return>,
    /// Places that hold one skill before the change and another after it.
    pub(crate) replaced: BTreeSet<Place>,
    /// Places whose earlier skill may have gone somewhere other than is said here.
    pub(crate) unsure: BTreeSet<Place>,
}

impl Moves {
    /// Writes into `entries` what their paths alone do not say, and puts each arrival from elsewhere
    /// after every departure.
    pub(crate) fn annotate(&self, entries: &mut [Entry]) {
        if self.pairs.is_empty() && self.returns.is_empty() && self.unsure.is_empty() {
            return;
        }
        let mut departures = BTreeMap::new();
        let mut arrivals = BTreeMap::new();
        for (index, entry) in entries.iter_mut().enumerate() {
            let start = match Passage::of(entry) {
                Passage::Outside => continue,
                Passage::Arrives(place) => {
                    arrivals.insert(place, index);
                    continue;
                }
                Passage::Leaves(place) => {
                    departures.insert(place.clone(), index);
                    place
                }
                Passage::Stays(place) | Passage::Moves { from: place, .. } => place,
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
