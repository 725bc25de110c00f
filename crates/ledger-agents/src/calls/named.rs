//! Which skills and files a tool's input names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::{Digest, Entry, RelPath, Tree, action};
use ledger_fs::{Root, places_of};
use serde::{Deserialize, Serialize};

use super::words::Words;
use crate::Machine;
use crate::event::tool::ToolUse;

// Each word costs a few looks at the disk. What lies beyond these limits is not named, and so is uncertain.
const MOST_ARGUMENTS: usize = 2000;
const MOST_PATHS: usize = 200;
const MOST_FOLDERS_ENTERED: usize = 4;

/// From a segment with one of these on, only the shell knows what a path stands for.
const PATTERN_CHARACTERS: &[char] = &['*', '?', '[', '{', '$'];

/// What the paths in an input are resolved by.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub(super) machine: &'a Machine,
    pub(super) roots: &'a [Root],
    pub(super) working_folder: Option<&'a Path>,
}

/// What a call names. It is saved while the call is open, so besides the names of roots it has only digests, of
/// places in roots and of skills' names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    /// Each `root:path` that is named.
    places: BTreeSet<String>,
    /// The folders above those.
    folders_above: BTreeSet<String>,
    skills: BTreeSet<String>,
    /// The roots that the places are in.
    pub(super) roots: BTreeSet<String>,
    /// Whether the command runs `skledger`.
    pub(super) runs_skledger: bool,
    /// Words that may be skills' names.
    #[serde(skip)]
    words: BTreeSet<String>,
    /// The relative paths of a file tool. Hermes does not report the folder that they start from.
    #[serde(skip)]
    relative_paths: Vec<PathBuf>,
}

impl Named {
    /// Adds what `tool` names as the disk is now. A path may exist only before the call, or only after it.
    pub(super) fn add(&mut self, tool: &ToolUse, surroundings: Surroundings) {
        for skill in &tool.skills {
            self.skills.insert(Digest::of(skill.rsplit('/').next().unwrap_or_default()).short());
        }
        for path in tool.expanded_paths(surroundings.machine) {
            self.add_file(&path, surroundings);
        }
        self.add_words(&Words::of(&tool.texts), surroundings);
    }

    fn add_file(&mut self, path: &Path, surroundings: Surroundings) {
        if path.is_absolute() {
            return self.add_path(path, surroundings);
        }
        if let Some(folder) = surroundings.working_folder {
            self.add_path(&folder.join(path), surroundings);
        }
        self.relative_paths.push(path.strip_prefix(".").unwrap_or(path).into());
    }

    fn add_words(&mut self, words: &Words, surroundings: Surroundings) {
        let is_skledger = |word: &String| word.rsplit('/').next() == Some("skledger");
        self.runs_skledger |= words.programs.iter().chain(&words.arguments).any(is_skledger);

        let mut folders = Vec::from_iter(surroundings.working_folder.map(PathBuf::from));
        for entered in words.folders_entered.iter().take(MOST_FOLDERS_ENTERED) {
            if let Some(path) = surroundings.machine.expand(entered) {
                folders.push(folders.last().map_or(path.clone(), |last| last.join(path)));
            }
        }
        let mut paths = BTreeSet::new();
        for word in words.arguments.iter().take(MOST_ARGUMENTS) {
            let Some(path) = fixed_start_of(word, surroundings.machine) else { continue };
            if path.is_absolute() {
                paths.insert(path);
                continue;
            }
            // In a skill's folder, every word of a command would pass for a path in that skill.
            let existing = folders.iter().map(|folder| folder.join(&path)).filter(|path| exists(path));
            paths.extend(existing);
            if words.names.contains(word) && !folders.iter().any(|folder| exists(&folder.join(word))) {
                self.words.insert(word.clone());
            }
        }
        for path in paths.iter().take(MOST_PATHS) {
            self.add_path(path, surroundings);
        }
    }

    fn add_path(&mut self, path: &Path, surroundings: Surroundings) {
        for (root, place) in places_of(surroundings.roots, path) {
            self.places.insert(digest_of(&root, &place));
            self.folders_above.extend(place.ancestors().map(|folder| digest_of(&root, &folder)));
            self.roots.insert(root);
        }
    }

    pub(super) fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    /// Keeps the words that are names of skills in `tree`. This is done when a call begins, since by its end a word
    /// for a path that it has removed would pass for a name.
    pub(super) fn keep_names_of_skills_in(&mut self, tree: &Tree) {
        for (path, _) in tree.iter() {
            if self.has_word(path.name()) && tree.could_be_skill(path) {
                self.skills.insert(Digest::of(path.name()).short());
            }
        }
    }

    pub(super) fn has_word(&self, name: &[u8]) -> bool {
        self.words.contains(&*String::from_utf8_lossy(name))
    }

    /// Whether `path` is named, or lies in a folder that is.
    pub(super) fn covers(&self, root: &str, path: &RelPath) -> bool {
        let mut with_folders = path.ancestors().chain([RelPath::root(), path.clone()]);
        !self.places.is_empty() && with_folders.any(|place| self.places.contains(&digest_of(root, &place)))
    }

    /// Whether something below `folder` is named.
    pub(super) fn leads_through(&self, root: &str, folder: &RelPath) -> bool {
        self.folders_above.contains(&digest_of(root, folder))
    }

    pub(super) fn has_a_file_of(&self, entry: &Entry) -> bool {
        paths_of(entry).any(|path| self.covers(&entry.root, &path))
    }

    /// Whether a skill tool was given the name of the entry's skill, or of a skill inside that.
    pub(super) fn has_the_name_of(&self, entry: &Entry) -> bool {
        let is_given = |name: &[u8]| self.skills.contains(&Digest::of(name).short());
        if self.skills.is_empty() {
            return false;
        }
        let outer = RelPath::new(&entry.skill).unwrap_or_else(|_| RelPath::root());
        let is_an_inner_skill = |folder: RelPath| folder.parent().is_within(&outer) && is_given(folder.name());
        skills_of(entry).iter().any(|(_, skill)| is_given(skill.name()))
            || paths_of(entry).any(|path| path.ancestors().any(is_an_inner_skill))
    }

    /// Whether a command names the entry's skill: by a path in it, by a folder that it lies in, or by its name.
    pub(super) fn has_the_skill_of(&self, entry: &Entry) -> bool {
        let is_named = |(root, skill): &(&str, RelPath)| {
            self.covers(root, skill)
                || self.leads_through(root, skill)
                || self.skills.contains(&Digest::of(skill.name()).short())
                || (entry.action == action::CREATE && self.words.contains(&*String::from_utf8_lossy(skill.name())))
        };
        skills_of(entry).iter().any(is_named) || self.has_a_file_of(entry)
    }

    /// Whether a relative path would be that of a changed file, if it started from another folder.
    pub(super) fn may_have_a_file_of(&self, entry: &Entry) -> bool {
        let is_alike = |changed: &Path, given: &Path| changed.ends_with(given) || given.ends_with(changed);
        paths_of(entry)
            .any(|changed| self.relative_paths.iter().any(|given| is_alike(Path::new(&*changed.to_lossy()), given)))
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn digest_of(root: &str, place: &RelPath) -> String {
    Digest::of([root.as_bytes(), b":", place.as_bytes()].concat()).short()
}

/// The path that `word` stands for, up to its first segment that is a pattern. `None` if it starts with an unknown variable.
fn fixed_start_of(word: &str, machine: &Machine) -> Option<PathBuf> {
    let mut segments = word.split('/');
    let first = segments.next()?;
    let mut path = match first {
        "" => PathBuf::from("/"),
        _ if first.starts_with(['~', '$']) => machine.expand(first)?,
        _ if first.contains('*') => return Some(".".into()),
        _ => first.into(),
    };
    path.extend(segments.take_while(|segment| !segment.contains(PATTERN_CHARACTERS)));
    Some(path)
}

fn paths_of(entry: &Entry) -> impl Iterator<Item = RelPath> {
    entry.items().filter_map(|item| RelPath::new(&item.path).ok())
}

/// Each place that the entry's skill has, with its root. Both halves of a move between roots have the same two.
fn skills_of(entry: &Entry) -> Vec<(&str, RelPath)> {
    let in_its_root = entry.skill_names().map(|name| (entry.root.as_str(), name));
    let elsewhere = entry.left_for().into_iter().chain(entry.came_from()).filter_map(|name| name.split_once(':'));
    in_its_root.chain(elsewhere).filter_map(|(root, name)| Some((root, RelPath::new(name).ok()?))).collect()
}
