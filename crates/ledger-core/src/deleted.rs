//! The deleted skills of a state, each with the entry by which it went.

use std::collections::BTreeMap;

use crate::lazy::Lazy;
use crate::{Entry, RelPath};

/// A root's name and a skill's path in it.
type SkillKey = (String, RelPath);

/// By root and path of an archived copy, the skills that were archived as that copy.
type ByArchivedCopy = BTreeMap<(String, String), Vec<SkillKey>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Deleted {
    entries: BTreeMap<SkillKey, Lazy<Entry>>,
    /// Building this index parses every entry, so that waits until a skill leaves an archive. The index
    /// may name entries that have been replaced since.
    archivings: Option<ByArchivedCopy>,
}

impl Deleted {
    pub(crate) fn get(&self, root: &str, skill: &RelPath) -> Option<&Entry> {
        self.entries.get(&(root.into(), skill.clone())).map(|entry| &**entry)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&SkillKey, &Lazy<Entry>)> + Clone {
        self.entries.iter()
    }

    /// The deletions of what lay below `folder`.
    pub(crate) fn below(&self, root: &str, folder: &RelPath) -> Vec<(RelPath, Entry)> {
        let onwards = self.entries.range((root.to_owned(), folder.clone())..);
        let near = onwards.take_while(|((own, path), _)| own == root && path.as_bytes().starts_with(folder.as_bytes()));
        let below = near.filter(|((_, path), _)| path != folder && path.is_within(folder));
        below.map(|((_, path), entry)| (path.clone(), (**entry).clone())).collect()
    }

    pub(crate) fn insert(&mut self, skill: RelPath, entry: Entry) {
        let key = (entry.root.clone(), skill);
        if let (Some(archivings), Some(copy)) = (&mut self.archivings, &entry.moved_to) {
            archivings.entry((entry.root.clone(), copy.clone())).or_default().push(key.clone());
        }
        self.entries.insert(key, entry.into());
    }

    pub(crate) fn remove(&mut self, root: &str, skill: &RelPath) {
        self.entries.remove(&(root.into(), skill.clone()));
    }

    /// Forgets the skills that were archived as `copy`.
    pub(crate) fn remove_archived_as(&mut self, root: &str, copy: &str) {
        let archivings = self.archivings.get_or_insert_with(|| index_archivings(&self.entries));
        for key in archivings.remove(&(root.into(), copy.into())).unwrap_or_default() {
            if self.entries.get(&key).is_some_and(|entry| entry.moved_to.as_deref() == Some(copy)) {
                self.entries.remove(&key);
            }
        }
    }
}

fn index_archivings(entries: &BTreeMap<SkillKey, Lazy<Entry>>) -> ByArchivedCopy {
    let mut archivings = ByArchivedCopy::new();
    for (key, entry) in entries {
        if let Some(copy) = &entry.moved_to {
            archivings.entry((entry.root.clone(), copy.clone())).or_default().push(key.clone());
        }
    }
    archivings
}

impl FromIterator<(SkillKey, Lazy<Entry>)> for Deleted {
    fn from_iter<I: IntoIterator<Item = (SkillKey, Lazy<Entry>)>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), archivings: None }
    }
}

impl PartialEq for Deleted {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}
