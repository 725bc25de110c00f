//! What a skill's own `.gitignore` excludes, such as a folder of cookies, is recorded and stays on this machine.
//!
//! The rules are read from the recorded `.gitignore`, so that they hold for a skill that has since gone.

use std::collections::{BTreeMap, BTreeSet};

use super::Ledger;
use super::survey::Survey;
use crate::backend::{BlobStore, BlobStoreExt};
use crate::skill::is_manifest_name;
use crate::{Digest, Entry, Error, Item, RelPath, State, Tree};

pub(super) const FILE_NAME: &[u8] = b".gitignore";
/// A larger file has no rules.
const LARGEST_FILE: usize = 1 << 20;

/// Whether a `.gitignore` excludes the file at this path, which is relative to its folder.
pub type IgnoreRules = Box<dyn Fn(&RelPath) -> bool + Send + Sync>;

/// How a ledger treats the files that a skill's `.gitignore` excludes.
#[derive(Clone, Copy, Debug)]
pub struct Gitignore {
    /// Reads the bytes of such a file.
    pub parse: fn(&[u8]) -> IgnoreRules,
    /// Without this they are uploaded, with a warning.
    pub keeps_local: bool,
}

/// The rules of some skills, by each skill's folder.
#[derive(Default)]
pub struct Exclusions(BTreeMap<RelPath, Vec<IgnoreRules>>);

impl std::fmt::Debug for Exclusions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Exclusions {
    /// No skill works without its `SKILL.md`, and whoever reads a copy needs the rules too.
    pub fn excludes(&self, path: &RelPath) -> bool {
        if self.0.is_empty() || is_manifest_name(path.name()) {
            return false;
        }
        let is_excluded_by = |skill: RelPath| match (self.0.get(&skill), path.relative_to(&skill)) {
            (Some(all), Some(inside)) => inside.as_bytes() != FILE_NAME && all.iter().any(|rules| rules(&inside)),
            _ => false,
        };
        let is_rules_of_an_inner_skill = path.name() == FILE_NAME && self.0.contains_key(&path.parent());
        !is_rules_of_an_inner_skill && folders_above(path).any(is_excluded_by)
    }

    pub(super) fn excludes_item(&self, item: &Item) -> bool {
        !self.0.is_empty() && RelPath::new(&item.path).is_ok_and(|path| self.excludes(&path))
    }
}

/// The root is one of them, since it may be a skill itself.
fn folders_above(path: &RelPath) -> impl Iterator<Item = RelPath> + '_ {
    std::iter::once(RelPath::root()).chain(path.ancestors().filter(|folder| !folder.is_root()))
}

/// The folder of each skill in `tree` that has a `.gitignore`, with that file's content.
pub fn gitignores_in(tree: &Tree) -> Vec<(RelPath, Digest)> {
    let all = tree.files().filter(|(path, _)| path.name() == FILE_NAME).map(|(path, digest)| (path.parent(), digest));
    all.filter(|(folder, _)| tree.manifest_in(folder).is_some()).collect()
}

fn tree_of<'a>(items: impl Iterator<Item = &'a Item>) -> Tree {
    items.filter_map(|item| item.checked().ok()).map(|(path, node)| (path, node.clone())).collect()
}

impl Ledger {
    /// Without this, a `.gitignore` is a file like any other.
    #[doc(hidden)]
    pub fn with_gitignore(self, gitignore: Gitignore) -> Self {
        Self { gitignore: Some(gitignore), ..self }
    }

    pub(super) fn keeps_gitignored_local(&self) -> bool {
        self.gitignore.is_some_and(|gitignore| gitignore.keeps_local)
    }

    /// The rules of these `.gitignore` files, whose contents are in `blobs`. One that cannot be read has none.
    #[doc(hidden)]
    pub async fn exclusions(&self, files: Vec<(RelPath, Digest)>, blobs: &dyn BlobStore) -> Exclusions {
        let mut exclusions = Exclusions::default();
        let Some(gitignore) = self.gitignore else { return exclusions };
        for (skill, digest) in files {
            let mut text = Vec::new();
            let mut keep = |piece: &[u8]| {
                text.extend_from_slice(piece);
                if text.len() > LARGEST_FILE { Err(Error::Invalid("it is too large".into())) } else { Ok(()) }
            };
            match blobs.read_into(&digest, ".gitignore", &mut keep).await {
                Ok(()) => exclusions.0.entry(skill).or_default().push((gitignore.parse)(&text)),
                Err(cause) => tracing::warn!(%skill, %cause, "a .gitignore cannot be read, so it excludes nothing"),
            }
        }
        exclusions
    }

    pub(super) async fn exclusions_in(&self, tree: &Tree) -> Exclusions {
        self.exclusions(gitignores_in(tree), &*self.blobs).await
    }

    pub(super) async fn exclusions_among(&self, items: &[Item]) -> Exclusions {
        self.exclusions_in(&tree_of(items.iter().filter(|item| decides_exclusion(item)))).await
    }

    /// Marks the files of `entries` that are excluded, before or after these entries.
    pub(super) async fn mark_gitignored(&self, state: &State, entries: &mut [Entry]) {
        if !self.keeps_gitignored_local() {
            return;
        }
        for root in BTreeSet::from_iter(entries.iter().map(|entry| entry.root.clone())) {
            let of_root = || entries.iter().filter(|entry| entry.root == root);
            let changed = tree_of(of_root().flat_map(|entry| &entry.after).filter(|item| decides_exclusion(item)));
            let replaced = tree_of(of_root().flat_map(|entry| &entry.before).filter(|item| decides_exclusion(item)));
            let paths = of_root().flat_map(Entry::items).filter_map(|item| RelPath::new(&item.path).ok());
            let folders: BTreeSet<_> = paths.map(|path| path.parent()).collect();
            let folders: BTreeSet<_> =
                folders.iter().flat_map(|folder| folders_above(folder).chain([folder.clone()])).collect();

            let recorded = state.tree(&root);
            let rules_by = |newest: &Tree| -> Vec<(RelPath, Digest)> {
                let in_folder = |folder: &RelPath| {
                    let file = folder.join(FILE_NAME).ok()?;
                    let digest = newest.digest_at(&file).or(recorded.digest_at(&file))?;
                    newest.manifest_in(folder).or(recorded.manifest_in(folder))?;
                    Some((folder.clone(), digest))
                };
                folders.iter().filter_map(in_folder).collect()
            };
            let before = self.exclusions(rules_by(&replaced), &*self.blobs).await;
            let after = self.exclusions(rules_by(&changed), &*self.blobs).await;
            for entry in entries.iter_mut().filter(|entry| entry.root == root) {
                for (items, rules) in [(&mut entry.before, &before), (&mut entry.after, &after)] {
                    for item in items.iter_mut().filter(|item| item.digest().is_some()) {
                        item.local |= rules.excludes_item(item);
                    }
                }
            }
        }
    }

    /// The blobs that never came here, or may not have: those marked so, and those that some `.gitignore` in this history
    /// excludes. A checkpoint's trees and a snapshot's lists bear no marks.
    pub(super) async fn blobs_left_elsewhere(&self, survey: &Survey) -> BTreeSet<Digest> {
        let mut blobs = survey.elsewhere.clone();
        if survey.has_history_from_elsewhere {
            let rules = self.exclusions(survey.gitignores.iter().cloned().collect(), &*self.blobs).await;
            let is_excluded = |holds: &str| RelPath::new(holds).is_ok_and(|path| rules.excludes(&path));
            blobs.extend(survey.uses.iter().filter(|(_, used)| is_excluded(&used.holds)).map(|(digest, _)| *digest));
        }
        blobs
    }
}

fn decides_exclusion(item: &Item) -> bool {
    let name = item.path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    name == FILE_NAME || is_manifest_name(name)
}
