//! The versions that one skill has had, under whatever names.
//!
//! They are worked out backwards from the files as they are now, so they need no checkpoint, and the version before the
//! oldest entry is known even after a trim.

use std::collections::BTreeMap;

use futures::TryStreamExt;

use super::Ledger;
use super::skill_filter::SkillFilter;
use crate::backend::Lookup;
use crate::identity::{Place, PlaceChange};
use crate::{Change, Entry, Error, Event, Filter, Node, RelPath, Result, State, Tree};

/// A skill's present files, and the steps that led to them. All paths are relative to the skill's folder.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Versions {
    pub root: String,
    /// Where the skill is, or last was.
    pub folder: RelPath,
    pub present: Tree,
    /// Newest first.
    pub steps: Vec<VersionStep>,
}

/// What one entry did to a skill's files. A move that changed none has no step.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct VersionStep {
    /// It has no `seq` if it is not recorded yet.
    pub entry: Entry,
    pub changes: Vec<Change>,
}

impl VersionStep {
    /// Turns the skill's files after this step into those before it.
    pub fn take_back(&self, files: &mut Tree) {
        for change in &self.changes {
            files.set(&change.path, change.before.clone());
        }
    }

    /// `before` and `after` are the skill's folder on the two sides of `entry`.
    fn of(entry: Entry, before: &RelPath, after: &RelPath) -> Option<Self> {
        let mut old = Tree::new();
        let mut new = Tree::new();
        for change in entry.changes() {
            for (tree, folder, node) in [(&mut old, before, change.before), (&mut new, after, change.after)] {
                if let Some(path) = change.path.relative_to(folder).filter(|path| !path.is_root()) {
                    tree.set(&path, node);
                }
            }
        }
        let changes = old.diff(&new);
        if changes.is_empty() { None } else { Some(Self { entry, changes }) }
    }
}

impl Ledger {
    /// The versions of the skill that has `name`, or of the last one that had it. Unrecorded changes count.
    #[doc(hidden)]
    pub async fn versions_of_skill(&self, name: &str) -> Result<Versions> {
        let (state, unrecorded) = self.state_and_unrecorded().await?;
        let filter = self.skill_filter_with(&state, &unrecorded, name).await?;
        let not_found = || Error::NotFound { kind: "skill", name: name.into(), candidates: Vec::new() };
        let (place, is_present) = filter.last_folder().ok_or_else(not_found)?;
        let tree = state.tree(&place.root);
        if let Some(Node::Link { .. }) = tree.get(&place.path).filter(|_| is_present) {
            return Err(Error::Invalid(format!("{name} is a link, and what it leads to is not tracked")));
        }
        // What a deleted skill has left behind is still its own, unless another has its place now.
        let is_anothers = !is_present && tree.could_be_skill(&place.path);
        let present = if is_anothers { Tree::new() } else { tree.subtree(&place.path) };

        let mut steps = Vec::new();
        for (seq, entry) in unrecorded.into_iter().rev() {
            if filter.is_about_the_skill(&Entry { seq: Some(seq), ..entry.clone() }) {
                steps.extend(step_of_skill(entry, &filter));
            }
        }
        let mut entries = self.entries_as_claimed(filter.keys().map_or(Lookup::All, Lookup::Keys));
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.is_folded() && filter.is_about_the_skill(&entry) {
                steps.extend(step_of_skill(entry, &filter));
            }
        }
        Ok(Versions { root: place.root, folder: place.path, present, steps })
    }

    /// Like [`versions_of_skill`](Self::versions_of_skill), for one file at a fixed path of `root`. Paths are then
    /// relative to the root.
    #[doc(hidden)]
    pub async fn versions_of_file(&self, root: &str, path: &RelPath) -> Result<Versions> {
        let (state, unrecorded) = self.state_and_unrecorded().await?;
        let filter = Filter { root: Some(root.into()), path: Some(path.clone()), ..Filter::default() };
        let mut entries: Vec<Entry> = unrecorded.into_values().rev().filter(|entry| entry.root == root).collect();
        let recorded: Vec<Entry> = self.history(filter).await?.try_collect().await?;
        entries.extend(recorded.into_iter().filter(Entry::is_folded));
        let whole = RelPath::root();
        Ok(Versions {
            root: root.into(),
            present: state.tree(root).restrict(std::slice::from_ref(path)),
            steps: entries.into_iter().filter_map(|entry| VersionStep::of(entry, &whole, &whole)).collect(),
            folder: whole,
        })
    }

    /// The state as it would be after a record, and the entries of that record by the `seq` that each would get.
    async fn state_and_unrecorded(&self) -> Result<(State, BTreeMap<u64, Entry>)> {
        let mut state = self.state().await?;
        let found = self.status().await?;
        for (root, error) in found.failures {
            self.notify(Event::Warning(format!("root {root} is taken as it was last recorded: {error}")));
        }
        let first = state.seq().saturating_add(1);
        for entry in &found.entries {
            state.apply(entry);
        }
        Ok((state, (first..=u64::MAX).zip(found.entries).collect()))
    }
}

fn step_of_skill(entry: Entry, filter: &SkillFilter) -> Option<VersionStep> {
    let place_change = PlaceChange::of(&entry);
    let places: Vec<Place> = place_change.places().into_iter().map(|place| filter.folder_at(place)).collect();
    VersionStep::of(entry, &places.first()?.path, &places.last()?.path)
}
