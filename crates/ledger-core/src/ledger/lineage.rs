//! Reads from the log what a [`Lineage`] needs.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::Ledger;
use crate::backend::Lookup;
use crate::identity::{Lineage, Place};
use crate::{Entry, Result};

/// With more keys than this, or more rounds of following moves, reading every line is quicker.
const MAX_KEYS: usize = 64;
const MAX_ROUNDS: usize = 6;

impl Ledger {
    /// Where each skill has been since the entry `since`, for every skill that was at one of `places`. `known` are
    /// entries by `seq` that the log may lack: trimmed ones, and those that are not recorded yet.
    pub(super) async fn lineage(
        &self,
        places: impl IntoIterator<Item = &Place>,
        since: u64,
        known: BTreeMap<u64, Entry>,
    ) -> Result<Lineage> {
        let mut entries = known;
        let mut asked = BTreeSet::new();
        let mut wanted: BTreeSet<String> = places.into_iter().map(key_of).collect();
        for round in 0.. {
            // A move leads to a name whose entries were not asked for.
            for entry in entries.values() {
                let keys: Vec<_> = Lookup::skill_keys_of(entry).collect();
                if keys.iter().any(|key| wanted.contains(key)) {
                    wanted.extend(keys);
                }
            }
            let new: Vec<_> = wanted.difference(&asked).cloned().collect();
            if new.is_empty() {
                break;
            }
            if new.len() > MAX_KEYS || round >= MAX_ROUNDS {
                return self.whole_lineage(since, entries).await;
            }
            asked.extend(new.iter().cloned());
            self.read_place_changes(Lookup::Keys(new), since, &mut entries).await?;
        }
        Ok(Lineage::new(entries))
    }

    /// Like [`lineage`](Self::lineage), for every skill.
    pub(super) async fn whole_lineage(&self, since: u64, known: BTreeMap<u64, Entry>) -> Result<Lineage> {
        let mut entries = known;
        self.read_place_changes(Lookup::All, since, &mut entries).await?;
        Ok(Lineage::new(entries))
    }

    async fn read_place_changes(&self, lookup: Lookup, since: u64, found: &mut BTreeMap<u64, Entry>) -> Result<()> {
        let mut entries = self.entries(lookup);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.seq else { continue };
            if seq <= since {
                break;
            }
            if entry.is_folded() && Lineage::cares_about(&entry) {
                found.entry(seq).or_insert(entry);
            }
        }
        Ok(())
    }
}

/// The lookup for all that may be about one of `places`.
pub(super) fn lookup_for<'a>(places: impl IntoIterator<Item = &'a Place>) -> Lookup {
    let keys: BTreeSet<_> = places.into_iter().map(key_of).collect();
    if keys.len() > MAX_KEYS { Lookup::All } else { Lookup::Keys(keys.into_iter().collect()) }
}

fn key_of(place: &Place) -> String {
    Lookup::skill_key(&place.path.to_lossy())
}
