//! What a skill's own `.gitignore` excludes, such as a folder of cookies, is recorded and stays on this machine.
//!
//! The rules are read from the recorded `.gitignore`, so that they hold for a skill that has since gone.

use std::collections::{BTreeMap, BTreeSet};

use super::Ledger;
use super::survey::Survey;
use crate::backend::{BlobStore, BlobStoreExt};
use crate::skill::is_manifest_name;
use crate::{Digest, Entry, Error, Event, Item, RelPath, State, Tree};

const FILE_NAME: &[u8] = b".gitignore";
const LARGEST_FILE: usize = 1 << 20;

/// Whether a `.gitignore` excludes the file at this path, which is relative to its folder.
pub type IgnoreRules = Box<dyn Fn(&RelPath) -> bool + Send + Sync>;

/// How a ledger treats the files that a skill's `.gitignore` excludes.
#[derive(Clone, Copy, Debug)]
pub struct Gitignore {
    /// Reads the bytes of such a file.
    pub parse: fn(&[u8]) -> IgnoreRules,
    /// Reads the patterns of another host's setting `local_only`, as that host does.
    pub parse_local_only: fn(Vec<String>) -> IgnoreRules,
    /// Without this they are uploaded, with a warning.
    pub keeps_local: bool,
}

/// The rules of some skills.
#[derive(Default)]
pub struct Exclusions {
    by_skill: BTreeMap<RelPath, Vec<IgnoreRules>>,
    /// Each skill whose rules cannot be read, with the cause.
    pub(super) unreadable: Vec<String>,
}

impl std::fmt::Debug for Exclusions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.by_skill.keys()).finish()
    }
}

impl Exclusions {
    /// No skill works without its `SKILL.md`, and whoever reads a copy needs the rules too.
    pub fn excludes(&self, path: &RelPath) -> bool {
        if self.by_skill.is_empty() || is_manifest_name(path.name()) {
            return false;
        }
        let is_excluded_by = |skill: RelPath| match (self.by_skill.get(&skill), path.relative_to(&skill)) {
            (Some(all), Some(inside)) => inside.as_bytes() != FILE_NAME && all.iter().any(|rules| rules(&inside)),
            _ => false,
        };
        let is_rules_of_an_inner_skill = path.name() == FILE_NAME && self.by_skill.contains_key(&path.parent());
        !is_rules_of_an_inner_skill && folders_above(path).any(is_excluded_by)
    }

    pub(super) fn excludes_item(&self, item: &Item) -> bool {
        !self.by_skill.is_empty() && RelPath::new(&item.path).is_ok_and(|path| self.excludes(&path))
    }
}

/// The root is one of them, since it may be a skill itself.
fn folders_above(path: &RelPath) -> impl Iterator<Item = RelPath> + '_ {
    std::iter::once(RelPath::root()).chain(path.ancestors().filter(|folder| !folder.is_root()))
}

/// The folder of each skill in `tree` that has a `.gitignore`, with that file's content.
pub fn gitignores_in(tree: &Tree) -> Vec<(RelPath, Digest)> {
    let mut files = all_gitignores_in(tree);
    files.retain(|(folder, _)| tree.manifest_in(folder).is_some());
    files
}

fn all_gitignores_in(tree: &Tree) -> Vec<(RelPath, Digest)> {
    tree.files().filter(|(path, _)| path.name() == FILE_NAME).map(|(path, digest)| (path.parent(), digest)).collect()
}

/// What a survey has to know to tell which blobs a `.gitignore` has kept from a copy.
#[derive(Default)]
pub(super) struct RulesSeen {
    /// Every version of every skill's own file, with the skill's folder.
    pub(super) files: BTreeSet<(RelPath, Digest)>,
    /// By the rules that held when they were recorded, the files that were not marked as local.
    pub(super) unmarked: BTreeMap<(RelPath, Digest), Vec<(RelPath, Digest)>>,
}

impl RulesSeen {
    pub(super) fn read_items(&mut self, items: &[Item]) {
        self.files.extend(gitignores_in(&tree_of(items.iter().filter(|item| decides_exclusion(item)))));
    }

    /// `tree` is the entry's root once the entry is folded in. It `is_own` if this very store has recorded it.
    pub(super) fn read_entry(&mut self, entry: &Entry, tree: &Tree, is_own: bool) {
        let rules_of = |folder: RelPath| {
            let digest = tree.digest_at(&folder.join(FILE_NAME).ok()?)?;
            tree.manifest_in(&folder)?;
            Some((folder, digest))
        };
        let deciding = entry.after.iter().filter(|item| decides_exclusion(item));
        self.files.extend(deciding.filter_map(|item| rules_of(RelPath::new(&item.path).ok()?.parent())));
        if self.files.is_empty() {
            return;
        }
        // An unmarked `before` shows that the recording store had that version, and not that it was uploaded. After a
        // trim, nothing else may show it. Its rules are known only if this entry leaves them as they were.
        let changes_rules = entry.items().any(|item| item.path.ends_with(FILE_NAME));
        let earlier: &[Item] = if is_own && !changes_rules { &entry.before } else { &[] };
        for item in earlier.iter().chain(&entry.after).filter(|item| !item.local) {
            let (Ok(path), Some(digest)) = (RelPath::new(&item.path), item.digest()) else { continue };
            for rules in folders_above(&path).filter_map(rules_of) {
                self.unmarked.entry(rules).or_default().push((path.clone(), digest));
            }
        }
    }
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

    /// The rules of these `.gitignore` files, whose contents are in `blobs`. An upload cannot be taken back, so one that
    /// cannot be read excludes everything.
    #[doc(hidden)]
    pub async fn exclusions(&self, files: Vec<(RelPath, Digest)>, blobs: &dyn BlobStore) -> Exclusions {
        let mut exclusions = Exclusions::default();
        let Some(gitignore) = self.gitignore else { return exclusions };
        for (skill, digest) in files {
            let mut text = Vec::new();
            let mut keep = |piece: &[u8]| {
                text.extend_from_slice(piece);
                if text.len() > LARGEST_FILE {
                    Err(Error::Invalid("it is over the limit of 1 MiB".into()))
                } else {
                    Ok(())
                }
            };
            let rules: IgnoreRules = match blobs.read_into(&digest, ".gitignore", &mut keep).await {
                Ok(()) => (gitignore.parse)(&text),
                Err(cause) => {
                    exclusions.unreadable.push(format!("{skill}: {cause}"));
                    Box::new(|_| true)
                }
            };
            exclusions.by_skill.entry(skill).or_default().push(rules);
        }
        exclusions
    }

    pub(super) async fn exclusions_in(&self, tree: &Tree) -> Exclusions {
        self.exclusions(gitignores_in(tree), &*self.blobs).await
    }

    /// The rules that hold in `root` now. A folder that has lost its `SKILL.md` keeps them.
    pub(super) async fn present_exclusions(&self, state: &State, root: &str) -> Exclusions {
        let tree = state.tree(root);
        let mut files = all_gitignores_in(tree);
        files.retain(|(folder, _)| tree.manifest_in(folder).is_some() || state.deleted.get(root, folder).is_some());
        self.store_again_if_offloaded(&files, state).await;
        self.exclusions(files, &*self.blobs).await
    }

    /// Release 0.1.0 offloads a `.gitignore` like any file, and the root may still have it.
    async fn store_again_if_offloaded(&self, files: &[(RelPath, Digest)], state: &State) {
        let digests: Vec<_> =
            files.iter().map(|(_, digest)| *digest).filter(|digest| !state.is_redacted(digest)).collect();
        if self.keeps_gitignored_local()
            && let Ok(missing) = self.blobs.missing(&digests).await
        {
            // Rules that stay unreadable are warned of.
            let _ = self.refill(missing.into_iter().collect()).await;
        }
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
                    let has_manifest = newest.manifest_in(folder).or(recorded.manifest_in(folder)).is_some();
                    if has_manifest || state.deleted.get(&root, folder).is_some() {
                        Some((folder.clone(), digest))
                    } else {
                        None
                    }
                };
                folders.iter().filter_map(in_folder).collect()
            };
            self.store_again_if_offloaded(&rules_by(&changed), state).await;
            let proposed = self.proposed_gitignores(state, &root, &folders).await;
            let before = self.exclusions([rules_by(&replaced), proposed.clone()].concat(), &*self.blobs).await;
            let after = self.exclusions([rules_by(&changed), proposed].concat(), &*self.blobs).await;
            for why in &after.unreadable {
                self.notify(Event::Warning(format!(
                    "no changed file of a skill is uploaded while its .gitignore cannot be read: {why}"
                )));
            }
            for entry in entries.iter_mut().filter(|entry| entry.root == root) {
                for (items, rules) in [(&mut entry.before, &before), (&mut entry.after, &after)] {
                    for item in items.iter_mut().filter(|item| item.digest().is_some()) {
                        item.local |= rules.excludes_item(item);
                    }
                }
            }
        }
    }

    /// A lock may have taken a `.gitignore` out of one of these `folders` and into a draft, while its writer still relies on it.
    async fn proposed_gitignores(
        &self,
        state: &State,
        root: &str,
        folders: &BTreeSet<RelPath>,
    ) -> Vec<(RelPath, Digest)> {
        let mut files = Vec::new();
        let skills: BTreeSet<String> = folders.iter().map(RelPath::to_string).collect();
        for (_, draft) in state.refs("trust/drafts:").filter(|(_, draft)| draft.value["proposal"]["root"] == root) {
            if draft.value["proposal"]["skill"].as_str().is_some_and(|skill| skills.contains(skill))
                && let Some(held) = self.files_taken_by(draft).await
            {
                files.extend(gitignores_in(&held).into_iter().filter(|(_, digest)| !state.is_redacted(digest)));
            }
        }
        files
    }

    /// The blobs that never came here, or may not have: those marked so, and those that some `.gitignore` in this history
    /// or its host's `local_only` excludes. A checkpoint's trees and a snapshot's lists bear no marks.
    pub(super) async fn blobs_left_elsewhere(&self, survey: &Survey) -> BTreeSet<Digest> {
        let mut blobs = survey.elsewhere.clone();
        if !survey.has_history_from_elsewhere {
            return blobs;
        }
        // A host that does not mark what its rules exclude uploads that.
        let mut uploaded = BTreeSet::new();
        for (file, unmarked) in &survey.rules.unmarked {
            let rules = self.exclusions(vec![file.clone()], &*self.blobs).await;
            uploaded.extend(unmarked.iter().filter(|(path, _)| rules.excludes(path)).map(|(_, digest)| *digest));
        }
        let rules = self.exclusions(survey.rules.files.iter().cloned().collect(), &*self.blobs).await;
        let is_on_the_hosts_list = self.rules_of_another_host(&survey.hosts_patterns);
        for (digest, used) in survey.uses.iter().filter(|(_, used)| used.is_a_file) {
            let Ok(path) = RelPath::new(&*used.holds) else { continue };
            if (rules.excludes(&path) && !uploaded.contains(digest)) || is_on_the_hosts_list(&path) {
                blobs.insert(*digest);
            }
        }
        // After a loss of entries, a sync withholds a marked content under every name.
        if self.last_gap_after(&survey.state).is_some() {
            return blobs;
        }
        // Without such a loss, a content was uploaded if any file has it that does not stay local.
        for (digest, root, path) in survey.files_without_a_mark.iter() {
            let stays_local = || {
                let is_a_secret = if survey.hosts_patterns.is_empty() {
                    self.is_local_only(path)
                } else {
                    is_on_the_hosts_list(path)
                };
                is_a_secret || survey.state.is_local_root(root) || rules.excludes(path)
            };
            if blobs.contains(digest) && !stays_local() {
                blobs.remove(digest);
            }
        }
        blobs
    }

    /// Whether these `patterns` of `local_only` match a path. A list of over 1 MiB matches none, and one that does
    /// not compile matches all, since its host then uploads nothing.
    fn rules_of_another_host(&self, patterns: &[String]) -> IgnoreRules {
        let size: usize = patterns.iter().map(String::len).sum();
        match self.gitignore {
            Some(gitignore) if size <= LARGEST_FILE => (gitignore.parse_local_only)(patterns.to_vec()),
            _ => Box::new(|_| false),
        }
    }
}

fn decides_exclusion(item: &Item) -> bool {
    let name = item.path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    name == FILE_NAME || is_manifest_name(name)
}
