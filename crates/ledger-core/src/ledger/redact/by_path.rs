//! Finds every recorded version of a path, also from when its skill was elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use crate::identity::{Lineage, Place, PlaceChange, SkillId};
use crate::{Digest, Entry, RelPath};

/// Where an item was found.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Entry(&'a Entry),
    /// The recorded state of a root.
    Tree(&'a str),
    /// A list that a ref keeps. It names neither a root nor a moment.
    List,
}

pub(super) struct PathMatcher<'a> {
    root: Option<&'a str>,
    path: &'a RelPath,
    lineage: &'a Lineage,
    /// The `seq` of the state. The lineage also has what is not recorded yet.
    recorded_through: u64,
    /// The skills that the path means, each with the part of it that is meant.
    parts: BTreeMap<SkillId, BTreeSet<RelPath>>,
    /// Those parts at every place that their skills have had.
    anywhere: BTreeSet<RelPath>,
    /// The contents that are meant.
    own: BTreeSet<Digest>,
    /// Contents that lists have at one of the paths in `anywhere`.
    listed: BTreeSet<Digest>,
    /// Contents that other skills had at one of those paths.
    foreign: BTreeSet<Digest>,
}

impl<'a> PathMatcher<'a> {
    pub(super) fn new(root: Option<&'a str>, path: &'a RelPath, lineage: &'a Lineage, recorded_through: u64) -> Self {
        let mut parts = BTreeMap::<SkillId, BTreeSet<RelPath>>::new();
        for place in lineage.places().filter(|place| root.is_none_or(|root| root == place.root)) {
            let part = match path.relative_to(&place.path) {
                Some(part) => part,
                None if place.path.is_within(path) => RelPath::root(),
                None => continue,
            };
            // A skill that has moved on and left its name to another is meant only by its new name.
            let last = lineage.last_to_come(place);
            let is_meant = |skill: &SkillId| Some(*skill) == last || lineage.now(*skill).place == *place;
            for skill in lineage.all_that_came(place).filter(is_meant) {
                parts.entry(skill).or_default().insert(part.clone());
            }
        }
        let mut anywhere = BTreeSet::from([path.clone()]);
        for (skill, parts) in &parts {
            for stage in lineage.stages(*skill) {
                anywhere.extend(parts.iter().map(|part| stage.place.path.append(part)));
            }
        }
        Self {
            root,
            path,
            lineage,
            recorded_through,
            parts,
            anywhere,
            own: BTreeSet::new(),
            listed: BTreeSet::new(),
            foreign: BTreeSet::new(),
        }
    }

    /// Takes the files of one source.
    pub(super) fn read(&mut self, source: Source, files: &[(RelPath, Digest)]) {
        let is_near = |path: &RelPath| {
            self.anywhere.contains(path) || path.ancestors().any(|folder| self.anywhere.contains(&folder))
        };
        let near: Vec<_> = files.iter().filter(|(path, _)| is_near(path) || self.path.is_root()).collect();
        if near.is_empty() {
            return;
        }
        let place_change =
            if let Source::Entry(entry) = source { PlaceChange::of(entry) } else { PlaceChange::NoSkill };
        for (path, digest) in near {
            let (root, owner) = match source {
                Source::List => {
                    self.listed.insert(*digest);
                    continue;
                }
                Source::Entry(entry) => (entry.root.as_str(), self.owner_in_entry(&place_change, entry.seq, path)),
                Source::Tree(root) => (root, self.owner_in_state(root, path)),
            };
            let is_own = match owner {
                Some((skill, inside)) => {
                    self.parts.get(&skill).is_some_and(|parts| parts.iter().any(|part| inside.is_within(part)))
                }
                None => path.is_within(self.path) && self.root.is_none_or(|own| root.is_empty() || own == root),
            };
            if is_own {
                self.own.insert(*digest);
            } else {
                self.foreign.insert(*digest);
            }
        }
    }

    /// A list does not say whose file it has, so its content counts unless another skill is known to have had it.
    pub(super) fn finish(mut self) -> BTreeSet<Digest> {
        self.own.extend(self.listed.difference(&self.foreign));
        self.own
    }

    /// The skill that had `path` by that entry, and the path within it.
    fn owner_in_entry(
        &self,
        place_change: &PlaceChange,
        seq: Option<u64>,
        path: &RelPath,
    ) -> Option<(SkillId, RelPath)> {
        let skill = self.lineage.skill_of_entry(place_change, seq?)?;
        Some((skill, place_change.places().into_iter().find_map(|place| path.relative_to(&place.path))?))
    }

    fn owner_in_state(&self, root: &str, path: &RelPath) -> Option<(SkillId, RelPath)> {
        for folder in [RelPath::root()].into_iter().chain(path.ancestors()) {
            if let Some(skill) = self.lineage.occupant(&Place::new(root, &folder), self.recorded_through) {
                return Some((skill, path.relative_to(&folder)?));
            }
        }
        None
    }
}
