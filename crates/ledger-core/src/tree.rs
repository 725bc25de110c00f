//! The contents of a root at one moment, and the difference between two such moments.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;

use crate::{Digest, Error, RelPath, Result};

/// What stands at a path. An absent `mode` comes from writers that keep none, and matches any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// A regular file.
    File {
        /// Names the blob with its bytes.
        sha256: Digest,
        /// Permission bits.
        mode: Option<u32>,
    },
    /// A folder.
    Dir {
        /// Permission bits.
        mode: Option<u32>,
    },
    /// A symbolic link. It is never followed.
    Link {
        /// The link's text.
        target: Vec<u8>,
    },
}

/// The modes of what is created without a recorded one.
pub(crate) const FOLDER_MODE: u32 = 0o755;
pub(crate) const FILE_MODE: u32 = 0o644;
const SCRIPT_MODE: u32 = 0o755;
/// The bits that let the owner list, enter and change a folder.
pub(crate) const OWNER_BITS: u32 = 0o700;

/// The mode for a file that has none, going by how its content starts.
pub(crate) fn mode_for_content(start: &[u8]) -> u32 {
    if start.starts_with(b"#!") { SCRIPT_MODE } else { FILE_MODE }
}

impl Node {
    /// A folder that has to exist and of which nothing else is known.
    pub(crate) const NEW_FOLDER: Self = Self::Dir { mode: Some(FOLDER_MODE) };

    /// The digest, if this is a file.
    pub fn digest(&self) -> Option<Digest> {
        if let Self::File { sha256, .. } = self { Some(*sha256) } else { None }
    }

    /// The permission bits, if known.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Dir { mode } => *mode,
            Self::Link { .. } => None,
        }
    }

    /// Whether this is a folder.
    pub fn is_dir(&self) -> bool {
        matches!(self, Self::Dir { .. })
    }

    /// Whether this is a link.
    pub fn is_link(&self) -> bool {
        matches!(self, Self::Link { .. })
    }

    pub(crate) fn with_mode(&self, mode: Option<u32>) -> Self {
        match self {
            Self::File { sha256, .. } => Self::File { sha256: *sha256, mode },
            Self::Dir { .. } => Self::Dir { mode },
            Self::Link { .. } => self.clone(),
        }
    }

    /// Equality in which an absent mode matches any.
    pub fn matches(a: Option<&Self>, b: Option<&Self>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) if a.mode().is_none() || b.mode().is_none() => a.with_mode(None) == b.with_mode(None),
            _ => a == b,
        }
    }
}

/// What stood at one path before and after. `None` is absence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Where.
    pub path: RelPath,
    /// What stood there.
    pub before: Option<Node>,
    /// What stands there afterwards.
    pub after: Option<Node>,
}

impl Change {
    /// The content of the file that stood there, if a file did.
    pub(crate) fn old_digest(&self) -> Option<Digest> {
        self.before.as_ref()?.digest()
    }

    /// The content of the file that stands there afterwards, if a file does.
    pub(crate) fn new_digest(&self) -> Option<Digest> {
        self.after.as_ref()?.digest()
    }

    /// Whether nothing but a folder stands on either side.
    pub(crate) fn is_of_a_folder(&self) -> bool {
        self.before.iter().chain(&self.after).all(Node::is_dir)
    }

    /// Whether a folder goes, or gives way to a file or a link.
    pub(crate) fn removes_a_folder(&self) -> bool {
        self.before.as_ref().is_some_and(Node::is_dir) && !self.after.as_ref().is_some_and(Node::is_dir)
    }
}

/// Every file, folder and link below a root, in byte order of their paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<RelPath, Node>);

impl Tree {
    /// A tree with nothing in it.
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// What stands at `path`.
    pub fn get(&self, path: &RelPath) -> Option<&Node> {
        self.0.get(path)
    }

    /// The content of the file at `path`, if a file is there.
    pub(crate) fn digest_at(&self, path: &RelPath) -> Option<Digest> {
        self.get(path)?.digest()
    }

    pub(crate) fn has_folder(&self, path: &RelPath) -> bool {
        self.get(path).is_some_and(Node::is_dir)
    }

    /// Every regular file, with its content.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = (&RelPath, Digest)> {
        self.iter().filter_map(|(path, node)| Some((path, node.digest()?)))
    }

    /// Gives each path what stands there after its change.
    pub(crate) fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            self.set(&change.path, change.after.clone());
        }
    }

    /// `path`, which has not been checked, if something other than a folder is there.
    pub(crate) fn file_or_link_at(&self, path: &[u8]) -> Option<&RelPath> {
        let (path, node) = self.0.get_key_value(path)?;
        if node.is_dir() { None } else { Some(path) }
    }

    pub(crate) fn has_path_starting_with(&self, start: &[u8]) -> bool {
        let mut onwards = self.0.range::<[u8], _>((Bound::Included(start), Bound::Unbounded));
        onwards.next().is_some_and(|(path, _)| path.as_bytes().starts_with(start))
    }

    /// Puts `node` at `path`, or takes away what is there. Paths above and below are left alone.
    pub fn set(&mut self, path: &RelPath, node: Option<Node>) {
        match node {
            Some(node) if !path.is_root() => self.0.insert(path.clone(), node),
            _ => self.0.remove(path),
        };
    }

    /// The number of paths.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no path at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every path, a folder before what it holds.
    pub fn iter(&self) -> impl Iterator<Item = (&RelPath, &Node)> {
        self.0.iter()
    }

    /// Every path below `folder`.
    pub fn below(&self, folder: &RelPath) -> impl Iterator<Item = (&RelPath, &Node)> + use<'_> {
        if folder.is_root() {
            return self.0.range::<[u8], _>(..);
        }
        // `0` is the byte after `/`.
        let first = [folder.as_bytes(), b"/"].concat();
        let end = [folder.as_bytes(), b"0"].concat();
        self.0.range::<[u8], _>((Bound::Included(&*first), Bound::Excluded(&*end)))
    }

    /// `path` itself and every path below it.
    pub fn within(&self, path: &RelPath) -> impl Iterator<Item = (&RelPath, &Node)> + use<'_> {
        self.0.get_key_value(path).into_iter().chain(self.below(path))
    }

    /// Whether any path is below `folder`.
    #[doc(hidden)]
    pub fn has_children(&self, folder: &RelPath) -> bool {
        self.below(folder).next().is_some()
    }

    /// Takes away `path` and every path below it.
    #[doc(hidden)]
    pub fn remove_within(&mut self, path: &RelPath) {
        for doomed in self.within(path).map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.0.remove(&doomed);
        }
    }

    /// The given paths with all that is below them and the folders above them.
    pub fn restrict(&self, paths: &[RelPath]) -> Self {
        let above = paths.iter().flat_map(RelPath::ancestors).filter_map(|path| self.0.get_key_value(&path));
        above.chain(paths.iter().flat_map(|path| self.within(path))).collect()
    }

    /// What is below `folder`, with paths relative to it.
    pub fn subtree(&self, folder: &RelPath) -> Self {
        self.below(folder).filter_map(|(path, node)| Some((path.relative_to(folder)?, node.clone()))).collect()
    }

    /// `from` and what is below it, as if that had the path `to`.
    #[doc(hidden)]
    pub fn relocated(&self, from: &RelPath, to: &RelPath) -> Self {
        self.within(from).filter_map(|(path, node)| Some((to.append(&path.relative_to(from)?), node.clone()))).collect()
    }

    /// Puts every node of `other` at its path.
    #[doc(hidden)]
    pub fn add_all(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// This tree as it would lie in `folder`, which gets mode 755 like any folder above it.
    pub fn placed_in(&self, folder: &RelPath) -> Self {
        let above = folder.ancestors_and_self().map(|path| (path, Node::NEW_FOLDER));
        above.chain(self.iter().map(|(path, node)| (folder.append(path), node.clone()))).collect()
    }

    /// With the folders that its paths imply, in mode 755. A path below a file or a link is refused.
    pub fn with_folders(mut self) -> Result<Self> {
        for path in self.0.keys().cloned().collect::<Vec<_>>() {
            for folder in path.ancestors() {
                let node = self.0.entry(folder.clone()).or_insert(Node::NEW_FOLDER);
                if !node.is_dir() {
                    return Err(Error::Outside { path: path.to_string(), why: format!("{folder} is not a folder") });
                }
            }
        }
        Ok(self)
    }

    /// Without the set-id bits of its files, which nobody may plant here through a bucket or an archive.
    pub fn without_set_id(mut self) -> Self {
        const STICKY_AND_PERMISSION_BITS: u32 = 0o1777;
        for node in self.0.values_mut() {
            if let Node::File { mode: Some(mode), .. } = node {
                *mode &= STICKY_AND_PERMISSION_BITS;
            }
        }
        self
    }

    /// The changes that turn this tree into `after`, in path order.
    pub fn diff(&self, after: &Self) -> Vec<Change> {
        let mut old_nodes = self.0.iter().peekable();
        let mut new_nodes = after.0.iter().peekable();
        let mut changes = Vec::new();
        loop {
            // Both trees are in path order. The smaller path is next, and a path that both have is taken from both.
            let order = match (old_nodes.peek(), new_nodes.peek()) {
                (Some((old_path, _)), Some((new_path, _))) => old_path.cmp(new_path),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let old = if order.is_le() { old_nodes.next() } else { None };
            let new = if order.is_ge() { new_nodes.next() } else { None };
            let Some((path, _)) = old.or(new) else { return changes };
            let before = old.map(|(_, node)| node);
            let after = new.map(|(_, node)| node);
            if !Node::matches(before, after) {
                changes.push(Change { path: path.clone(), before: before.cloned(), after: after.cloned() });
            }
        }
    }
}

impl FromIterator<(RelPath, Node)> for Tree {
    fn from_iter<I: IntoIterator<Item = (RelPath, Node)>>(nodes: I) -> Self {
        Self(nodes.into_iter().filter(|(path, _)| !path.is_root()).collect())
    }
}

impl<'a> FromIterator<(&'a RelPath, &'a Node)> for Tree {
    fn from_iter<I: IntoIterator<Item = (&'a RelPath, &'a Node)>>(nodes: I) -> Self {
        nodes.into_iter().map(|(path, node)| (path.clone(), node.clone())).collect()
    }
}
