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
        let mut searches: Vec<_> =
            deletions.iter().map(|(place, entry)| FillSearch::new(entry, &place.path, now)).collect();
        let since = self.newest_too_old(&places, &searches).await?;
        let lineage = self.lineage(&places, since, BTreeMap::new()).await?;

        // Both give an index into `searches`. A skill that the lineage does not know has always been at its place.
        let mut search_of_skill = BTreeMap::new();
        let mut search_of_place = BTreeMap::new();
        let mut all_places: Vec<&Place> = places.iter().collect();
        for (index, place) in places.iter().enumerate() {
            if let Some(skill) = lineage.occupant_now(place) {
                search_of_skill.insert(skill, index);
                all_places.extend(lineage.stages(skill).iter().map(|stage| &stage.place));
            } else if !lineage.knows(place) {
                search_of_place.insert(place, index);
            }
        }
        let mut older = self.entries(lookup_for(all_places));
        while let Some((_, entry)) = older.try_next().await? {
            let Some(seq) = entry.folded_seq() else { continue };
            if seq <= since {
                break;
            }
            let place_change = PlaceChange::of(&entry);
            let index = match lineage.skill_of_entry(&place_change, seq) {
                Some(skill) => search_of_skill.get(&skill),
                None => place_change.places().first().and_then(|place| search_of_place.get(place)),
            };
            if let Some(&index) = index {
                // For a move, the new place comes first: a file that is there did not leave the skill.
                for place in place_change.places().into_iter().rev() {
                    searches[index].read(&entry, &place.path);
                }
            }
        }
        for (search, (_, deletion)) in searches.into_iter().zip(deletions) {
            search.finish(deletion);
        }
        Ok(())
    }

    /// The `seq` of the newest entry about `places` that is too old for `searches`, or 0. No older one matters.
    async fn newest_too_old(&self, places: &[Place], searches: &[FillSearch]) -> Result<u64> {
        if searches.iter().any(FillSearch::follows_a_session) {
            return Ok(0);
        }
        let mut entries = self.entries(lookup_for(places));
        while let Some((_, entry)) = entries.try_next().await? {
            if let Some(seq) = entry.folded_seq()
                && searches[0].is_too_old(&entry)
            {
                return Ok(seq);
            }
        }
        Ok(0)
    }
}
