//! Which folders of a tree are skills, as agents see it.

use std::collections::{BTreeMap, BTreeSet};

use super::is_archived;
use crate::{Digest, Hasher, Node, RelPath, Tree};

/// The usual spelling. Agents take it in any case.
pub(crate) const MANIFEST: &str = "SKILL.md";
/// A `SKILL.md` below one of these folders of a skill is an example or a template, and no skill.
const DATA_FOLDERS: [&str; 4] = ["references", "templates", "assets", "scripts"];

/// Whether a file of this name makes its folder a skill.
pub fn is_manifest_name(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(MANIFEST.as_bytes())
}

/// Whether `path` is the `SKILL.md` of the folder `skill`.
pub(crate) fn is_manifest_of(path: &[u8], skill: &RelPath) -> bool {
    if skill.is_root() {
        return is_manifest_name(path);
    }
    path.strip_prefix(skill.as_bytes()).and_then(|rest| rest.strip_prefix(b"/")).is_some_and(is_manifest_name)
}

/// Whether `within_skill`, a path relative to a skill, lies in a folder that holds the skill's data.
fn is_data(within_skill: &RelPath) -> bool {
    within_skill.segments().any(|segment| DATA_FOLDERS.iter().any(|folder| folder.as_bytes() == segment))
}

/// Whether `folder`, which has a `SKILL.md`, is a skill inside the skill `outer`.
pub(crate) fn is_inner_skill(folder: &RelPath, outer: &RelPath) -> bool {
    folder.relative_to(outer).is_some_and(|within| !within.is_root() && !is_data(&within)) && !is_archived(folder)
}

/// Whether this node makes a skill of itself or of its folder, if nothing above it is one.
fn marks_a_skill(path: &RelPath, node: &Node) -> bool {
    node.is_link() || is_manifest_name(path.name())
}

impl Tree {
    /// The paths of the skills, archived ones too. A skill inside another is left out.
    pub fn skills(&self) -> BTreeSet<RelPath> {
        if self.root_is_the_skill() {
            return BTreeSet::from([RelPath::root()]);
        }
        let marks = self.iter().filter(|(path, node)| marks_a_skill(path, node));
        marks.filter_map(|(path, _)| self.outermost_skill(path)).collect()
    }

    /// The path of each skill that lies inside another, with that of the outermost.
    pub(crate) fn inner_skills(&self) -> BTreeMap<RelPath, RelPath> {
        let mut inner = BTreeMap::new();
        for (manifest, _) in self.iter().filter(|(path, node)| is_manifest_name(path.name()) && !node.is_dir()) {
            let folder = manifest.parent();
            if let Some(outer) = self.outermost_skill(&folder)
                && is_inner_skill(&folder, &outer)
            {
                inner.insert(folder, outer);
            }
        }
        inner
    }

    /// Whether there is a skill outside the archive. It stops at the first.
    pub(crate) fn has_live_skill(&self) -> bool {
        let marks = self.iter().filter(|(path, node)| marks_a_skill(path, node));
        let mut skills = marks.filter_map(|(path, _)| self.outermost_skill(path));
        skills.any(|skill| !is_archived(&skill)) || self.root_is_the_skill()
    }

    /// A digest of a whole skill, wherever it lies: every name, content, mode and link in it.
    /// The mode of its own folder does not count.
    pub fn skill_digest(&self, skill: &RelPath) -> Digest {
        let mut hasher = Hasher::default();
        for (path, node) in self.within(skill).filter(|(path, node)| *path != skill || !node.is_dir()) {
            let Some(path) = path.relative_to(skill) else { continue };
            let (kind, content) = match node {
                Node::File { sha256, .. } => ("file", sha256.to_string().into_bytes()),
                Node::Dir { .. } => ("dir", Vec::new()),
                Node::Link { target } => ("link", target.clone()),
            };
            let mode = node.mode().map(|mode| format!("{mode:03o}")).unwrap_or_default();
            for field in [path.as_bytes(), kind.as_bytes(), mode.as_bytes(), &content] {
                hasher.update(field);
                hasher.update(b"\0");
            }
        }
        hasher.finish()
    }

    /// Whether `path` is a skill: it could be one, and no folder above it is.
    pub fn is_skill(&self, path: &RelPath) -> bool {
        if self.root_is_the_skill() { path.is_root() } else { self.outermost_skill(path).as_ref() == Some(path) }
    }

    /// Whether `path` would be a skill if no folder above it were one.
    #[doc(hidden)]
    pub fn could_be_skill(&self, path: &RelPath) -> bool {
        self.get(path).is_some_and(Node::is_link) || self.holds_manifest(path)
    }

    pub(crate) fn holds_manifest(&self, folder: &RelPath) -> bool {
        self.manifest_in(folder).is_some()
    }

    /// The path of the `SKILL.md` in `folder`, however it is spelt. Of several, the usual spelling wins.
    pub fn manifest_in(&self, folder: &RelPath) -> Option<&RelPath> {
        let start = if folder.is_root() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
        if let Some(usual) = self.file_or_link_at(&[&start, MANIFEST.as_bytes()].concat()) {
            return Some(usual);
        }
        // The name is spelt out letter by letter, in whichever cases some path has, so a large folder costs no more.
        let mut spellings = vec![start];
        for letter in MANIFEST.bytes() {
            let mut longer = Vec::new();
            for spelling in &spellings {
                longer.push([spelling, &[letter.to_ascii_uppercase()][..]].concat());
                longer.push([spelling, &[letter.to_ascii_lowercase()][..]].concat());
            }
            longer.dedup();
            longer.retain(|spelling| self.has_path_starting_with(spelling));
            spellings = longer;
        }
        spellings.iter().find_map(|spelling| self.file_or_link_at(spelling))
    }

    /// The content of the `SKILL.md` in `folder`, if that is a file.
    pub(crate) fn manifest_digest(&self, folder: &RelPath) -> Option<Digest> {
        self.digest_at(self.manifest_in(folder)?)
    }

    /// Whether the root itself is the only skill.
    pub(crate) fn root_is_the_skill(&self) -> bool {
        // Release 0.1.0 took such a root for a skill despite a `references/skill.md`, but not despite a `SKILL.md`.
        let marks_another_skill = |(path, node): (&RelPath, &Node)| {
            let is_manifest = is_manifest_name(path.name()) && !node.is_dir();
            is_manifest && !path.parent().is_root() && (path.name() == MANIFEST.as_bytes() || !is_data(path))
        };
        self.holds_manifest(&RelPath::root()) && !self.iter().any(marks_another_skill)
    }

    /// The skill that `path` is or lies in, leaving aside a root that is itself a skill.
    pub(crate) fn outermost_skill(&self, path: &RelPath) -> Option<RelPath> {
        let mut candidates = path.ancestors_and_self().filter(|path| !path.is_root());
        candidates.find(|path| self.could_be_skill(path))
    }
}
