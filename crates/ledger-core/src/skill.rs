//! Which folders are skills, and how people name them.

use std::collections::BTreeSet;

use crate::{Digest, Error, Hasher, Node, RelPath, Result, Tree, printable};

pub(crate) const MANIFEST: &str = "SKILL.md";
pub(crate) const ARCHIVE: &str = ".archive";

/// A skill that is, or was, in a root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Skill {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: RelPath,
    /// Whether it was deleted or archived.
    pub deleted: bool,
    /// Where it lies in `.archive/`, if it does.
    pub archived_at: Option<RelPath>,
}

impl Skill {
    /// The skill at `path` of `root`.
    pub fn live(root: &str, path: RelPath) -> Self {
        Self { root: root.into(), path, deleted: false, archived_at: None }
    }

    /// The skills in `roots`, archived ones too, each under the path that it has there.
    pub fn all_in(roots: &crate::Roots) -> impl Iterator<Item = Self> {
        roots.iter().flat_map(|(root, tree)| tree.skills().into_iter().map(|path| Self::live(root, path)))
    }

    /// `root:path`, which always names just this skill.
    pub fn full_name(&self) -> String {
        format!("{}:{}", self.root, self.path)
    }

    /// Picks the skill that `name` stands for: its path, `root:path`, or its exact last segment if
    /// no other skill has that. Never a prefix.
    pub fn resolve(name: &str, among: &[Self]) -> Result<Self> {
        let name = if name.len() > 1 { name.trim_end_matches('/') } else { name };
        let is = |bytes: &[u8], text: &str| printable(bytes) == text || String::from_utf8_lossy(bytes) == text;
        let is_path = |path: &RelPath, text: &str| is(path.as_bytes(), text) || (path.is_root() && text == ".");
        let in_root = |skill: &Self| name.strip_prefix(&skill.root)?.strip_prefix(':');
        let by_path = |path: &RelPath, skill: &Self| is_path(path, in_root(skill).unwrap_or(name));
        let by_name = |skill: &Self| {
            is(skill.path.name(), in_root(skill).unwrap_or(name)) || (skill.path.is_root() && skill.root == name)
        };
        let rules: [&dyn Fn(&Self) -> bool; 4] = [
            &|skill| by_path(&skill.path, skill),
            &|skill| by_name(skill) && !is_archived(&skill.path),
            &|skill| skill.archived_at.as_ref().is_some_and(|path| by_path(path, skill)),
            &by_name,
        ];
        for rule in rules {
            match among.iter().filter(|skill| rule(skill)).collect::<Vec<_>>()[..] {
                [] => {}
                [one] => return Ok(one.clone()),
                ref many => {
                    let candidates = many.iter().map(|skill| skill.full_name()).collect();
                    return Err(Error::Ambiguous { kind: "skill", name: name.into(), candidates });
                }
            }
        }
        let wanted = last_segment(name).to_lowercase();
        let near = among.iter().filter(|skill| {
            let own = String::from_utf8_lossy(skill.path.name()).to_lowercase();
            !own.is_empty() && (own.contains(&wanted) || wanted.contains(&own))
        });
        Err(Error::NotFound { kind: "skill", name: name.into(), candidates: near.map(Self::full_name).collect() })
    }
}

pub(crate) fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

pub(crate) fn is_archived(path: &RelPath) -> bool {
    path.as_bytes().strip_prefix(ARCHIVE.as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
}

/// An archived skill's name without the `-YYYYMMDD[-]HHMMSS` that avoids a clash.
pub(crate) fn name_before_archiving(path: &RelPath) -> &[u8] {
    let name = path.name();
    let without = |pattern: &[u8]| {
        let (stem, stamp) = name.split_at(name.len().checked_sub(pattern.len())?);
        let fits =
            stamp.iter().zip(pattern).all(|(byte, want)| byte == want || (*want == b'0' && byte.is_ascii_digit()));
        (fits && !stem.is_empty()).then_some(stem)
    };
    without(b"-00000000-000000").or_else(|| without(b"-00000000000000")).unwrap_or(name)
}

pub(crate) fn manifest_of(skill: &RelPath) -> Vec<u8> {
    if skill.is_root() { MANIFEST.into() } else { [skill.as_bytes(), b"/", MANIFEST.as_bytes()].concat() }
}

impl Tree {
    /// The paths of the skills, archived ones too.
    pub fn skills(&self) -> BTreeSet<RelPath> {
        if self.root_is_the_skill() {
            return BTreeSet::from([RelPath::root()]);
        }
        let marks = self.iter().filter(|(path, node)| node.is_link() || path.name() == MANIFEST.as_bytes());
        marks.filter_map(|(path, _)| self.outermost_skill(path)).collect()
    }

    /// Whether there is a skill outside the archive. It stops at the first.
    pub(crate) fn has_live_skill(&self) -> bool {
        let is_mark = |path: &RelPath, node: &Node| node.is_link() || path.name() == MANIFEST.as_bytes();
        let mut marks = self.iter().filter(|(path, node)| !is_archived(path) && is_mark(path, node));
        marks.any(|(path, _)| self.outermost_skill(path).is_some()) || self.root_is_the_skill()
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
    pub(crate) fn could_be_skill(&self, path: &RelPath) -> bool {
        self.holds_manifest(path) || self.get(path).is_some_and(Node::is_link)
    }

    pub(crate) fn holds_manifest(&self, folder: &RelPath) -> bool {
        self.get_raw(&manifest_of(folder)).is_some_and(|node| !node.is_dir())
    }

    /// Whether the root itself is the only skill.
    pub(crate) fn root_is_the_skill(&self) -> bool {
        let manifests = self.iter().filter(|(path, node)| path.name() == MANIFEST.as_bytes() && !node.is_dir());
        self.holds_manifest(&RelPath::root()) && manifests.take(2).count() == 1
    }

    /// The skill that `path` is or lies in, leaving aside a root that is itself a skill.
    pub(crate) fn outermost_skill(&self, path: &RelPath) -> Option<RelPath> {
        let mut candidates = path.ancestors().chain([path.clone()]).filter(|path| !path.is_root());
        candidates.find(|path| self.could_be_skill(path))
    }
}
