//! Completes deletions from the history of their skills.

use std::collections::BTreeMap;

use futures::TryStreamExt;

use super::Ledger;
use super::lineage::lookup_for;
use crate::action::Meaning;
use crate::identity::{Place, PlaceChange};
use crate::plan::fill::FillSearch;
use crate::{Entry, Result};

impl Ledger {
    /// Adds to each deletion among `entries`, which are not recorded yet, the files that left its skill shortly before.
    pub(super) async fn fill_deletions(&self, entries: &mut [Entry]) -> Result<()> {
        let mut deletions = Vec::new();
        for entry in entries.iter_mut().filter(|entry| !entry.imported && entry.meaning() == Meaning::Deletion) {
            if let Some(skill) = entry.skill_path(&entry.skill) {
                deletions.push((Place::new(&entry.root, &skill), entry));
            }
        }
        if deletions.is_empty() {
            return Ok(());
        }
        let places: Vec<Place> = deletions.iter().map(|(place, _)| place.clone()).collect();
        let now = self.now();
        let mut fills: Vec<_> =
            deletions.iter().map(|(place, entry)| FillSearch::new(entry, &place.path, now)).collect();
        let since = self.newest_too_old(&places, &fills).await?;
        let lineage = self.lineage(&places, since, BTreeMap::new()).await?;

        let mut fill_of_skill = BTreeMap::new();
        let mut fill_of_place = BTreeMap::new();
        let mut all_places: Vec<&Place> = places.iter().collect();
        for (index, place) in places.iter().enumerate() {
            if let Some(skill) = lineage.occupant_now(place) {
                fill_of_skill.insert(skill, index);
                all_places.extend(lineage.stages(skill).iter().map(|stage| &stage.place));
            } else if !lineage.knows(place) {
                fill_of_place.insert(place, index);
            }
        }
        let mut older = self.entries(lookup_for(all_places));
        while let Some((_, entry)) = older.try_next().await? {
            let (Some(seq), true) = (entry.seq, entry.is_folded()) else { continue };
            if seq <= since {
                break;
            }
            let place_change = PlaceChange::of(&entry);
            let index = match lineage.skill_of_entry(&place_change, seq) {
                Some(skill) => fill_of_skill.get(&skill),
                None => place_change.places().first().and_then(|place| fill_of_place.get(place)),
            };
            if let Some(&index) = index {
                // For a move, the new place comes first: a file that is there did not leave the skill.
                for place in place_change.places().into_iter().rev() {
                    fills[index].read(&entry, &place.path);
                }
            }
        }
        for (fill, (_, deletion)) in fills.into_iter().zip(deletions) {
            fill.finish(deletion);
        }
        Ok(())
    }

    /// The `seq` of the newest entry about `places` that is too old for `fills`, or 0. No older one matters.
    async fn newest_too_old(&self, places: &[Place], fills: &[FillSearch]) -> Result<u64> {
        if fills.iter().any(FillSearch::follows_a_session) {
            return Ok(0);
        }
        let mut entries = self.entries(lookup_for(places));
        while let Some((_, entry)) = entries.try_next().await? {
            if let Some(seq) = entry.seq
                && entry.is_folded()
                && fills[0].is_too_old(&entry)
            {
                return Ok(seq);
            }
        }
        Ok(0)
    }
}
