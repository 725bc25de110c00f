//! One change as the planner takes it back. Whatever is peculiar to an entry, to its writer or to the
//! user's options is settled here, so that the planner need not know.

use std::collections::{BTreeMap, BTreeSet};

use super::leftovers::{database_group, database_of};
use crate::skill::{MANIFEST, last_segment, manifest_of};
use crate::{Change, Conflict, Digest, Entry, EntryId, Node, RelPath, Result, Tree};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) force: bool,
    pub(crate) exact: bool,
    pub(crate) skip_missing: bool,
    pub(crate) only_deletions: bool,
    /// Empty for all. Each is relative to the root or to the entry's skill.
    pub(crate) paths: Vec<RelPath>,
}

/// What must hold for a [`Reversal`] to go ahead without force.
#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// Files come back only if this skill's folder is there by then.
    NeedsSkill(RelPath, Conflict),
    /// Another skill is in this folder. Force clears it away.
    Occupied(RelPath),
    /// Another skill has just been taken out of this folder, and must have left no file behind.
    Vacated(RelPath),
    /// The folder may hold another skill by now. Only files that are still as the change left them show that it does not.
    NeedsProof,
    /// Every path has this conflict.
    Refused(Conflict),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reversal {
    /// The entry that this takes back, or an empty id.
    pub(crate) id: EntryId,
    pub(crate) root: String,
    /// The folders of the skill, where it is when this is taken back.
    pub(crate) skills: Vec<RelPath>,
    pub(crate) changes: Vec<Change>,
    /// Files to bring back too, where nothing is in their way.
    pub(crate) filled: Vec<(RelPath, Node)>,
    /// Files that the change found, whether or not it touched them. It has every part of a database that it touched.
    pub(crate) found: Tree,
    /// Skill folders that the change created.
    pub(crate) made: Vec<RelPath>,
    /// Folders that the change may have created, for a writer that lists none.
    pub(crate) implied_folders: BTreeSet<RelPath>,
    /// For a writer that keeps no modes: where else each old file may be now, with its mode.
    pub(crate) mode_sources: BTreeMap<RelPath, RelPath>,
    pub(crate) conditions: Vec<Condition>,
    /// Paths that are to be exactly as they were, with all below them, also where no change is listed.
    pub(crate) exact_paths: Vec<RelPath>,
    /// Which of the user's paths chose something here, and whether that included a filled file.
    pub(crate) matched_paths: BTreeSet<RelPath>,
    pub(crate) matched_filled: bool,
}

impl Reversal {
    /// `beside` has files that stood unchanged beside the entry's. `aliases` are earlier folders of its
    /// skill, by which the user may name its paths.
    pub(crate) fn of(entry: &Entry, beside: Tree, aliases: &[RelPath], options: &Options) -> Result<Self> {
        let mut reversal = Self { id: entry.id.clone(), root: entry.root.clone(), found: beside, ..Self::default() };
        for item in &entry.before {
            let (path, node) = item.checked()?;
            if !item.filled {
                reversal.found.set(&path, Some(node.clone()));
            }
        }
        reversal.filled = entry.fillable();
        // A database comes before its side files.
        reversal.filled.sort_by(|a, b| a.0.cmp(&b.0));
        for (path, node) in &reversal.filled {
            // The deletion took the database, and left this behind.
            if database_of(path).is_some_and(|database| reversal.found.get(&database).is_some()) && !options.exact {
                reversal.found.set(path, Some(node.clone()));
            }
        }
        reversal.changes = entry.changes();
        reversal.skills.extend(entry.skill_folder());
        reversal.skills.extend(entry.skill_names().skip(1).filter_map(|name| entry.skill_path(name)));
        if options.paths.is_empty() {
            reversal.note_skills_made(entry);
        } else {
            reversal.narrow(options, aliases);
        }
        if options.exact {
            reversal.filled.clear();
        }
        reversal.make_up_for_missing_modes();
        Ok(reversal)
    }

    /// Whether taking this back makes `skill` come or go, rather than only some of its files.
    pub(crate) fn reaches_manifest_of(&self, skill: &RelPath) -> bool {
        let manifest = manifest_of(skill);
        let is_marker =
            |change: &Change| change.path.as_bytes() == manifest || (change.path == *skill && !is_folder(change));
        self.changes.iter().any(is_marker)
    }

    /// Whether the change did nothing but add files.
    pub(crate) fn only_adds(&self) -> bool {
        self.changes.iter().all(|change| change.before.is_none())
    }

    /// Every path that must be known as it is now.
    pub(crate) fn scope(&self) -> Vec<RelPath> {
        let mut paths = self.skills.clone();
        paths.extend(self.exact_paths.iter().cloned());
        paths.extend(self.implied_folders.iter().cloned());
        let own = self.changes.iter().map(|change| &change.path).chain(self.filled.iter().map(|(path, _)| path));
        for path in own {
            if !self.skills.iter().chain(&self.exact_paths).any(|folder| path.is_within(folder)) {
                paths.extend(database_group(path));
            }
        }
        paths
    }

    fn narrow(&mut self, options: &Options, aliases: &[RelPath]) {
        let changed = self.changes.iter().map(|change| (&change.path, false));
        let all: Vec<_> = changed.chain(self.filled.iter().map(|(path, _)| (path, true))).collect();
        let mut chosen = BTreeSet::new();
        for given in &options.paths {
            let meanings = self.paths_meant_by(given, aliases);
            for &(path, is_filled) in
                all.iter().filter(|(path, _)| meanings.iter().any(|meaning| path.is_within(meaning)))
            {
                self.matched_paths.insert(given.clone());
                self.matched_filled |= is_filled;
                if !(is_filled && options.exact) {
                    chosen.extend(path.ancestors());
                    chosen.extend(database_group(path));
                }
            }
        }
        self.changes.retain(|change| chosen.contains(&change.path));
        self.filled.retain(|(path, _)| chosen.contains(path));
    }

    /// The paths of the root that the user may mean by `given`.
    pub(crate) fn paths_meant_by(&self, given: &RelPath, aliases: &[RelPath]) -> Vec<RelPath> {
        let mut meanings = vec![given.clone()];
        for skill in &self.skills {
            meanings.push(skill.append(given));
            for alias in aliases.iter().filter(|alias| *alias != skill) {
                meanings.extend(given.relative_to(alias).map(|rest| skill.append(&rest)));
            }
        }
        meanings
    }

    fn note_skills_made(&mut self, entry: &Entry) {
        let added = |change: &&Change| change.before.is_none();
        for manifest in self.changes.iter().filter(added).filter(|change| change.path.name() == MANIFEST.as_bytes()) {
            let folder = manifest.path.parent();
            let is_its_skill =
                self.skills.contains(&folder) || (entry.imported && entry.skill == last_segment(&folder.to_lossy()));
            let is_new_folder = || {
                let listed = self.changes.binary_search_by(|change| change.path.cmp(&folder));
                has_no_mode(manifest.after.as_ref()) || listed.is_ok_and(|index| self.changes[index].before.is_none())
            };
            if is_its_skill && !is_folder(manifest) && is_new_folder() {
                self.made.push(folder);
            }
        }
    }

    /// A writer that keeps no modes, as Hermes does not, lists no folders either.
    fn make_up_for_missing_modes(&mut self) {
        let mut written = BTreeMap::<(Digest, &[u8]), &RelPath>::new();
        for change in self.changes.iter().filter(|change| has_no_mode(change.after.as_ref())) {
            if change.before.is_none() {
                self.implied_folders.extend(change.path.ancestors());
            }
            if let Some(digest) = change.after.as_ref().and_then(Node::digest) {
                written.entry((digest, change.path.name())).or_insert(&change.path);
            }
        }
        for change in self.changes.iter().filter(|change| has_no_mode(change.before.as_ref())) {
            let Some(digest) = change.before.as_ref().and_then(Node::digest) else { continue };
            if let Some(&copy) = written.get(&(digest, change.path.name())) {
                self.mode_sources.insert(change.path.clone(), copy.clone());
            }
        }
    }
}

pub(crate) fn is_folder(change: &Change) -> bool {
    [&change.before, &change.after].into_iter().flatten().all(Node::is_dir)
}

fn has_no_mode(node: Option<&Node>) -> bool {
    matches!(node, Some(Node::File { mode: None, .. }))
}
