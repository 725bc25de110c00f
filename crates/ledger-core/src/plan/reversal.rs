//! One change as the planner takes it back. Whatever is peculiar to an entry, to its writer or to the
//! user's options is settled here, so that the planner need not know.

use std::collections::{BTreeMap, BTreeSet};

use super::leftovers::{database_group, database_of};
use crate::skill::{is_manifest_name, is_manifest_of, last_segment};
use crate::{Change, Conflict, Digest, Entry, EntryId, Node, RelPath, Result, Tree};

/// How the user wants an undo done. The methods of [`Undo`](crate::Undo) with these names say what each means.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) force: bool,
    pub(crate) exact: bool,
    pub(crate) skip_missing: bool,
    pub(crate) only_deletions: bool,
    pub(crate) only_certain: bool,
    pub(crate) with_git: bool,
    /// Empty for all. Each is relative to the root or to the entry's skill.
    pub(crate) paths: Vec<RelPath>,
    /// For those of the `paths` that are meant only in some roots, these roots.
    pub(crate) roots_of_paths: BTreeMap<RelPath, Vec<String>>,
    /// Pairs among the `paths` for which the user gave one name: a link, and what it leads to.
    pub(crate) links_and_targets: Vec<[RelPath; 2]>,
}

impl Options {
    /// The paths that may choose something in `root`.
    pub(crate) fn paths_in<'a>(&'a self, root: &'a str) -> impl Iterator<Item = &'a RelPath> {
        let is_meant = move |path: &&RelPath| {
            self.roots_of_paths.get(*path).is_none_or(|roots| roots.iter().any(|own| own == root))
        };
        self.paths.iter().filter(is_meant)
    }
}

/// What may stand in the way of a [`Reversal`].
#[derive(Clone, Debug)]
pub(crate) enum Obstacle {
    /// Files come back only if this skill's folder is there by then, and holds a file or a link.
    NeedsSkill(RelPath, Conflict),
    /// Another skill is in this folder. Force clears it away.
    Occupied(RelPath),
    /// Another skill has just been taken out of this folder, and must have left no file behind.
    Vacated(RelPath),
    /// The folder may hold another skill by now. A file of the change, with its old or its new content, shows
    /// that it does not.
    NeedsAFileOfTheChange,
    /// Every path has this conflict.
    Refused(Conflict),
}

/// One change to take back, at the paths where its files are by then.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reversal {
    /// The entry that this takes back. It is empty for a rewind or an amendment, which take back no entry of the log.
    pub(crate) id: EntryId,
    pub(crate) root: String,
    /// The skill's folder at the time of this reversal. A move has two.
    pub(crate) skills: Vec<RelPath>,
    /// The change as it was made: taking it back leads from `after` to `before`.
    pub(crate) changes: Vec<Change>,
    /// Files to bring back too, where nothing is in their way.
    pub(crate) filled: Vec<(RelPath, Node)>,
    /// Files that the change found, whether or not it touched them. It has every part of a database that it touched.
    pub(crate) files_before: Tree,
    /// Skill folders that the change created.
    pub(crate) created_skills: Vec<RelPath>,
    /// Folders that the change may have created, for a writer that lists none.
    pub(crate) implied_folders: BTreeSet<RelPath>,
    /// For a writer that keeps no modes: where else each old file may be now, with its mode.
    pub(crate) mode_sources: BTreeMap<RelPath, RelPath>,
    pub(crate) obstacles: Vec<Obstacle>,
    /// Paths that are to be exactly as they were, with all below them, also where no change is listed.
    pub(crate) rewound_paths: Vec<RelPath>,
    /// Which of the user's paths chose something here.
    pub(crate) matched_paths: BTreeSet<RelPath>,
    /// Whether they chose a filled file.
    pub(crate) matched_filled: bool,
}

impl Reversal {
    /// `unchanged_files` stood unchanged beside the entry's. `aliases` are earlier folders of its
    /// skill, by which the user may name its paths.
    pub(crate) fn of(entry: &Entry, unchanged_files: Tree, aliases: &[RelPath], options: &Options) -> Result<Self> {
        let mut reversal =
            Self { id: entry.id.clone(), root: entry.root.clone(), files_before: unchanged_files, ..Self::default() };
        for item in &entry.before {
            let (path, node) = item.checked()?;
            if !item.filled {
                reversal.files_before.set(&path, Some(node.clone()));
            }
        }
        reversal.take_filled_from(entry, options);
        reversal.changes = entry.changes();
        reversal.skills.extend(entry.skill_folder());
        let other_end_of_a_move = entry.skill_names().skip(1);
        reversal.skills.extend(other_end_of_a_move.filter_map(|name| entry.skill_path(name)));
        if options.paths.is_empty() {
            reversal.note_created_skills(entry);
        } else {
            reversal.narrow(options, aliases);
        }
        if options.exact {
            reversal.filled.clear();
        }
        reversal.make_up_for_missing_modes();
        Ok(reversal)
    }

    fn take_filled_from(&mut self, entry: &Entry, options: &Options) {
        self.filled = entry.fillable();
        // In path order, a database comes before its side files.
        self.filled.sort_by(|a, b| a.0.cmp(&b.0));
        if options.exact {
            return;
        }
        for (path, node) in &self.filled {
            // The deletion took the database and left this side file behind, so the two were there together.
            if database_of(path).is_some_and(|database| self.files_before.get(&database).is_some()) {
                self.files_before.set(path, Some(node.clone()));
            }
        }
    }

    /// Whether taking this back makes `skill` come or go, rather than only some of its files.
    pub(crate) fn reaches_manifest_of(&self, skill: &RelPath) -> bool {
        let is_marker = |change: &Change| {
            is_manifest_of(change.path.as_bytes(), skill) || (change.path == *skill && !change.is_of_a_folder())
        };
        self.changes.iter().any(is_marker)
    }

    /// Whether the change did nothing but add files.
    pub(crate) fn only_adds(&self) -> bool {
        self.changes.iter().all(|change| change.before.is_none())
    }

    /// Every path that must be known as it is now.
    pub(crate) fn scope(&self) -> Vec<RelPath> {
        let mut paths = self.skills.clone();
        paths.extend(self.rewound_paths.iter().cloned());
        paths.extend(self.implied_folders.iter().cloned());
        let own = self.changes.iter().map(|change| &change.path).chain(self.filled.iter().map(|(path, _)| path));
        for path in own {
            if !self.skills.iter().chain(&self.rewound_paths).any(|folder| path.is_within(folder)) {
                paths.extend(database_group(path));
            }
        }
        paths
    }

    /// Keeps only what the user's paths choose, with the folders above it and the other files of its database.
    fn narrow(&mut self, options: &Options, aliases: &[RelPath]) {
        let mut chosen = BTreeSet::new();
        let mut choose = |path: &RelPath| {
            chosen.extend(path.ancestors());
            chosen.extend(database_group(path));
        };
        let root = self.root.clone();
        for given in options.paths_in(&root) {
            let meant = self.paths_meant_by(given, aliases);
            let is_meant = |path: &RelPath| meant.iter().any(|folder| path.is_within(folder));
            for change in self.changes.iter().filter(|change| is_meant(&change.path)) {
                self.matched_paths.insert(given.clone());
                choose(&change.path);
            }
            for (path, _) in self.filled.iter().filter(|(path, _)| is_meant(path)) {
                self.matched_paths.insert(given.clone());
                self.matched_filled = true;
                if !options.exact {
                    choose(path);
                }
            }
        }
        self.changes.retain(|change| chosen.contains(&change.path));
        self.filled.retain(|(path, _)| chosen.contains(path));
    }

    /// The paths of the root that the user may mean by `given`.
    pub(crate) fn paths_meant_by(&self, given: &RelPath, aliases: &[RelPath]) -> Vec<RelPath> {
        let mut paths = vec![given.clone()];
        for skill in &self.skills {
            paths.push(skill.append(given));
            for alias in aliases.iter().filter(|alias| *alias != skill) {
                if let Some(within_skill) = given.relative_to(alias) {
                    paths.push(skill.append(&within_skill));
                }
            }
        }
        paths
    }

    fn note_created_skills(&mut self, entry: &Entry) {
        for change in &self.changes {
            let adds_a_manifest =
                change.before.is_none() && is_manifest_name(change.path.name()) && !change.is_of_a_folder();
            if !adds_a_manifest {
                continue;
            }
            let folder = change.path.parent();
            let is_its_skill =
                self.skills.contains(&folder) || (entry.imported && entry.skill == last_segment(&folder.to_lossy()));
            // A writer that keeps no modes lists no folders, so a new `SKILL.md` has to stand for its folder.
            let is_new_folder = has_no_mode(change.after.as_ref()) || self.adds(&folder);
            if is_its_skill && is_new_folder {
                self.created_skills.push(folder);
            }
        }
    }

    fn adds(&self, path: &RelPath) -> bool {
        let index = self.changes.binary_search_by(|change| change.path.cmp(path));
        index.is_ok_and(|index| self.changes[index].before.is_none())
    }

    /// A writer that keeps no modes, such as Hermes Agent, lists no folders either.
    fn make_up_for_missing_modes(&mut self) {
        // A file that was written with the content and the name of an old one has moved, and still has its mode.
        let mut written = BTreeMap::<(Digest, &[u8]), &RelPath>::new();
        for change in self.changes.iter().filter(|change| has_no_mode(change.after.as_ref())) {
            if change.before.is_none() {
                self.implied_folders.extend(change.path.ancestors());
            }
            if let Some(digest) = change.new_digest() {
                written.entry((digest, change.path.name())).or_insert(&change.path);
            }
        }
        for change in self.changes.iter().filter(|change| has_no_mode(change.before.as_ref())) {
            let Some(digest) = change.old_digest() else { continue };
            if let Some(&copy) = written.get(&(digest, change.path.name())) {
                self.mode_sources.insert(change.path.clone(), copy.clone());
            }
        }
    }
}

fn has_no_mode(node: Option<&Node>) -> bool {
    matches!(node, Some(Node::File { mode: None, .. }))
}
