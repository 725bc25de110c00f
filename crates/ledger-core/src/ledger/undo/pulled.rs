//! Keeps a pull, which installs a bundle's release, out of a skill that has only taken the name of a pulled one.

use std::collections::BTreeMap;

use futures::TryStreamExt;

use super::request::Request;
use super::scanned_roots::ScannedRoots;
use crate::identity::{Place, PlaceChange};
use crate::ledger::lineage::lookup_for;
use crate::plan::reversal::Obstacle;
use crate::{Conflict, Event, Ledger, Result, Tree, action};

impl Ledger {
    /// Compares each skill that `request` changes with the one that the last pull left at its place.
    /// `pulled_before` are the files that the root has had from the bundle.
    pub(super) async fn check_pulled_skills(
        &self,
        scanned: &ScannedRoots<'_>,
        request: &mut Request,
        pulled_before: &Tree,
    ) -> Result<()> {
        let mut places = Vec::new();
        for reversal in &request.reversals {
            places.extend(reversal.skills.iter().map(|skill| Place::new(&reversal.root, skill)));
        }
        let pulled_at = self.last_pulls(&places).await?;
        let Some(&oldest) = pulled_at.values().min() else { return Ok(()) };
        let lineage = self.lineage(&places, oldest, scanned.unrecorded_by_seq()).await?;
        for reversal in &mut request.reversals {
            let Some(place) = reversal.skills.first().map(|skill| Place::new(&reversal.root, skill)) else { continue };
            let Some(pulled) = pulled_at.get(&place).and_then(|seq| lineage.occupant(&place, *seq)) else { continue };
            let now = lineage.now(pulled);
            if now.is_present && now.place != place && !now.place.is_archived() {
                let message = format!("{} has moved to {}, and is not updated there", place.path, now.place.name());
                self.notify(Event::Warning(message));
            }
            let is_another = lineage.occupant_now(&place).is_some_and(|other| other != pulled);
            let release = request.wanted.get(&place.root);
            if is_another
                && scanned.has_skill(&place)
                && !self.is_a_release(&place, scanned, pulled_before, release).await
            {
                reversal.obstacles.push(Obstacle::Refused(Conflict::OtherSkill));
            }
        }
        Ok(())
    }

    /// Whether the skill at `place` is the bundle's all the same, as after an installation by hand.
    async fn is_a_release(
        &self,
        place: &Place,
        scanned: &ScannedRoots<'_>,
        earlier: &Tree,
        release: Option<&Tree>,
    ) -> bool {
        let Some(path) = scanned.tree(&place.root).manifest_in(&place.path) else { return false };
        let manifest_in = |tree: &Tree| tree.manifest_digest(&place.path);
        let Some(present) = manifest_in(scanned.tree(&place.root)) else { return false };
        if release.and_then(manifest_in) == Some(present) {
            return true;
        }
        let Some(pulled) = manifest_in(earlier) else { return false };
        let Some(old) = self.wording(&pulled, None).await else { return false };
        let Some(new) = self.wording(&present, Some((&place.root, path))).await else { return false };
        old.lives_on_in(&new)
    }

    /// The `seq` of the newest pull at each of `places` that history still has.
    async fn last_pulls(&self, places: &[Place]) -> Result<BTreeMap<Place, u64>> {
        let mut pulls = BTreeMap::new();
        if places.is_empty() {
            return Ok(pulls);
        }
        let mut entries = self.entries(lookup_for(places));
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.action == action::PULL
                && let Some(seq) = entry.seq
            {
                for place in PlaceChange::of(&entry).places() {
                    pulls.entry(place.clone()).or_insert(seq);
                }
            }
        }
        Ok(pulls)
    }
}
