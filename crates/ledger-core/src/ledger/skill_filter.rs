//! Which entries are about one skill, under whatever names it has had.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::Ledger;
use crate::backend::Lookup;
use crate::identity::{Lineage, Place, PlaceChange, SkillId};
use crate::skill::last_segment;
use crate::{Entry, Error, Event, RelPath, Result, State};

pub(super) struct SkillFilter {
    /// Every place that the skill has had.
    places: BTreeSet<Place>,
    /// Where it is, or last was.
    last_place: Option<Place>,
    lineage: Lineage,
    /// `None` if no entry tells of its coming or going, so that all about its place is about it.
    skill: Option<SkillId>,
    /// For an inner skill: all of the above is about the outer one, and this is its path in that.
    inner: Option<RelPath>,
    /// The filters for the links that are other names of the skill.
    links: Vec<SkillFilter>,
    /// The file that the skill's `SKILL.md` is a link to.
    linked_manifest: Option<Place>,
}

impl SkillFilter {
    /// The keys under which the log's index has the skill's entries. `None` if it has none for some of them.
    pub(super) fn keys(&self) -> Option<Vec<String>> {
        if self.linked_manifest.is_some() {
            return None;
        }
        let places = self.places.iter().chain(self.links.iter().flat_map(|link| &link.places));
        let keys: BTreeSet<_> = places.map(|place| Lookup::skill_key(&place.path.to_lossy())).collect();
        Some(keys.into_iter().collect())
    }

    pub(super) fn admits(&self, entry: &Entry) -> bool {
        let changes_file =
            |file: &Place| entry.root == file.root && entry.items().any(|item| item.is_within(&file.path));
        self.is_about_the_skill(entry)
            || self.links.iter().any(|link| link.is_about_the_skill(entry))
            || self.linked_manifest.as_ref().is_some_and(changes_file)
    }

    /// The skill's own folder when it, or the skill that it lies in, is at `place`.
    pub(super) fn folder_at(&self, place: &Place) -> Place {
        match &self.inner {
            Some(inner) => Place::new(&place.root, &place.path.append(inner)),
            None => place.clone(),
        }
    }

    /// Where the skill is, or last was, and whether it is still there as far as history tells.
    pub(super) fn last_folder(&self) -> Option<(Place, bool)> {
        let is_present = self.skill.is_none_or(|skill| self.lineage.now(skill).is_present);
        Some((self.folder_at(self.last_place.as_ref()?), is_present))
    }

    /// Like [`admits`](Self::admits), without the entries of links to the skill, or of what its `SKILL.md` leads to.
    pub(super) fn is_about_the_skill(&self, entry: &Entry) -> bool {
        let place_change = PlaceChange::of(entry);
        if let Some(inner) = &self.inner {
            let folders: Vec<_> = place_change.places().iter().map(|place| place.path.append(inner)).collect();
            if !entry.items().any(|item| folders.iter().any(|folder| item.is_within(folder))) {
                return false;
            }
        }
        if let (Some(skill), Some(seq)) = (self.skill, entry.folded_seq()) {
            return self.lineage.skill_of_entry(&place_change, seq) == Some(skill);
        }
        // Another writer's row may name no root, and if it has no paths, only the last segment of its skill.
        let is_named = |own: &Place| {
            let by_segment =
                !entry.is_folded() && entry.skill == last_segment(&own.path.to_lossy()) && entry.changes().is_empty();
            (entry.root.is_empty() || entry.root == own.root)
                && (by_segment || place_change.places().iter().any(|place| place.path == own.path))
        };
        self.places.iter().any(is_named)
    }
}

impl Ledger {
    /// For the skill that has `name`, or the last one that had it.
    pub(super) async fn skill_filter(&self, name: &str) -> Result<SkillFilter> {
        self.skill_filter_with(&self.state().await?, &BTreeMap::new(), name).await
    }

    /// Like [`skill_filter`](Self::skill_filter), where `state` also has the `unrecorded` entries, which are given by
    /// the `seq` that each would get.
    pub(super) async fn skill_filter_with(
        &self,
        state: &State,
        unrecorded: &BTreeMap<u64, Entry>,
        name: &str,
    ) -> Result<SkillFilter> {
        let known = self.skills_in_history(state);
        let skill = match state.resolve_preferring_present(name, &known) {
            Ok(skill) => skill.followed(&known).clone(),
            Err(not_found @ Error::NotFound { .. }) => {
                let former = self.former_place(name).await?.ok_or(not_found)?;
                return self.skill_filter_at(vec![former], unrecorded).await;
            }
            Err(error) => return Err(error),
        };
        // A skill that was archived before tracking began was seen only in the archive.
        let paths = skill.archived_at.iter().chain([skill.inside.as_ref().unwrap_or(&skill.path)]);
        let mut filter =
            self.skill_filter_at(paths.map(|path| Place::new(&skill.root, path)).collect(), unrecorded).await?;
        filter.inner = skill.inside.as_ref().and_then(|outer| skill.path.relative_to(outer));
        for link in
            known.iter().filter(|other| other.leads_to.as_ref().is_some_and(|(root, path)| skill.is_at(root, path)))
        {
            filter.links.push(self.skill_filter_at(vec![Place::of(link)], unrecorded).await?);
        }
        let linked_manifest = self.linked_manifest(&skill, state.tree(&skill.root));
        filter.linked_manifest = linked_manifest.map(|(root, path)| Place { root, path });
        Ok(filter)
    }

    /// Takes the last of `candidates` that history knows, and the skill that came there last.
    async fn skill_filter_at(&self, candidates: Vec<Place>, unrecorded: &BTreeMap<u64, Entry>) -> Result<SkillFilter> {
        let lineage = self.lineage(&candidates, 0, unrecorded.clone()).await?;
        let known = candidates.iter().rfind(|place| lineage.knows(place));
        let skill = known.and_then(|place| lineage.last_to_come(place));
        if let Some(place) = known
            && let Some(other) = lineage.all_that_came(place).filter(|other| Some(*other) != skill).last()
        {
            let now = lineage.now(other);
            let fate = match &now.departure {
                Some(departure) => format!("which went by entry {}", departure.id),
                None => format!("which is now {}:{}", now.place.root, now.place.path),
            };
            self.notify(Event::Note(format!(
                "{} was also the name of another skill, {fate}; its entries are not listed",
                place.path
            )));
        }
        let last_place = skill.map(|skill| &lineage.now(skill).place).or(candidates.first()).cloned();
        let mut places = BTreeSet::from_iter(candidates);
        places.extend(skill.iter().flat_map(|skill| lineage.stages(*skill)).map(|stage| stage.place.clone()));
        Ok(SkillFilter { places, last_place, lineage, skill, inner: None, links: Vec::new(), linked_manifest: None })
    }

    /// Where the skill that once had `name` is now, or last was.
    pub(super) async fn last_place_of(&self, name: &str) -> Result<Option<Place>> {
        let Some(former) = self.former_place(name).await? else { return Ok(None) };
        let lineage = self.lineage([&former], 0, BTreeMap::new()).await?;
        Ok(lineage.last_to_come(&former).map(|skill| lineage.now(skill).place.clone()))
    }

    /// The newest place that `name` stands for in history.
    async fn former_place(&self, name: &str) -> Result<Option<Place>> {
        let without_root = name.split_once(':').map_or(name, |(_, path)| path);
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::skill_key(name), Lookup::skill_key(without_root)]));
        while let Some((_, entry)) = entries.try_next().await? {
            let wanted = name.strip_prefix(&entry.root).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name);
            for place in PlaceChange::of(&entry).places() {
                let path = place.path.to_lossy();
                if path == wanted || last_segment(&path) == wanted {
                    return Ok(Some(place.clone()));
                }
            }
        }
        Ok(None)
    }
}
