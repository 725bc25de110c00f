//! A root's tree in the cache. It is decoded when it is first looked at, since a hook looks at few of the known projects.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Digest, Node, RelPath, Tree};

#[derive(Clone, Debug)]
pub(crate) struct CachedTree {
    /// `None` if the tree did not come from the cache, or has changed since.
    encoded: Option<Bytes>,
    tree: OnceLock<Tree>,
}

impl CachedTree {
    /// `encoded` is what [`CachedTree::to_bytes`] gave, and the cache has checked it.
    pub(crate) fn from_bytes(encoded: Bytes) -> Self {
        Self { encoded: Some(encoded), tree: OnceLock::new() }
    }

    pub(crate) fn to_bytes(&self) -> Option<Bytes> {
        if self.encoded.is_some() {
            return self.encoded.clone();
        }
        let nodes: Vec<_> =
            self.iter().map(|(path, node)| (RawBytes(path.as_bytes()), CachedNode::from(node))).collect();
        Some(postcard::to_allocvec(&nodes).ok()?.into())
    }

    /// Trees with the same fingerprint are equal. One that has changed since it was cached has none.
    pub(crate) fn fingerprint(&self) -> Option<Digest> {
        self.encoded.as_ref().map(Digest::of)
    }

    /// The paths that `is_wanted` picks by their bytes and by whether they are links. The rest is not built for that.
    pub(crate) fn part(&self, is_wanted: impl Fn(&[u8], bool) -> bool) -> Tree {
        if let (Some(encoded), None) = (&self.encoded, self.tree.get()) {
            return decode(encoded, is_wanted).unwrap_or_default();
        }
        let wanted = self.iter().filter(|(path, node)| is_wanted(path.as_bytes(), node.is_link()));
        wanted.map(|(path, node)| (path.clone(), node.clone())).collect()
    }

    pub(crate) fn into_tree(mut self) -> Tree {
        std::mem::take(&mut *self)
    }
}

fn decode(encoded: &[u8], is_wanted: impl Fn(&[u8], bool) -> bool) -> Option<Tree> {
    let (count, mut rest) = postcard::take_from_bytes::<usize>(encoded).ok()?;
    let mut nodes = Vec::new();
    for _ in 0..count {
        let ((path, node), after) = postcard::take_from_bytes::<(RawBytes, CachedNode)>(rest).ok()?;
        rest = after;
        if is_wanted(path.0, matches!(node, CachedNode::Link(_))) {
            nodes.push((RelPath::new(path.0).ok()?, node.into_node()?));
        }
    }
    Some(nodes.into_iter().collect())
}

fn decode_whole(encoded: Option<&[u8]>) -> Tree {
    encoded.and_then(|encoded| decode(encoded, |_, _| true)).unwrap_or_default()
}

impl From<Tree> for CachedTree {
    fn from(tree: Tree) -> Self {
        Self { encoded: None, tree: tree.into() }
    }
}

impl Default for CachedTree {
    fn default() -> Self {
        Tree::new().into()
    }
}

impl Deref for CachedTree {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        self.tree.get_or_init(|| decode_whole(self.encoded.as_deref()))
    }
}

impl DerefMut for CachedTree {
    fn deref_mut(&mut self) -> &mut Tree {
        let encoded = self.encoded.take();
        self.tree.get_or_init(|| decode_whole(encoded.as_deref()));
        self.tree.get_mut().unwrap_or_else(|| unreachable!("the tree was set just above"))
    }
}

impl PartialEq for CachedTree {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

/// Bytes that are written in one piece rather than as a sequence of numbers.
#[derive(Deserialize)]
pub(crate) struct RawBytes<'a>(pub(crate) &'a [u8]);

impl Serialize for RawBytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

#[derive(Serialize, Deserialize)]
enum CachedNode<'a> {
    File(#[serde(borrow)] RawBytes<'a>, Option<u32>),
    Dir(Option<u32>),
    Link(RawBytes<'a>),
}

impl<'a> From<&'a Node> for CachedNode<'a> {
    fn from(node: &'a Node) -> Self {
        match node {
            Node::File { sha256, mode } => Self::File(RawBytes(sha256.as_bytes()), *mode),
            Node::Dir { mode } => Self::Dir(*mode),
            Node::Link { target } => Self::Link(RawBytes(target)),
        }
    }
}

impl CachedNode<'_> {
    fn into_node(self) -> Option<Node> {
        Some(match self {
            Self::File(hash, mode) => Node::File { sha256: Digest::from_bytes(hash.0.try_into().ok()?), mode },
            Self::Dir(mode) => Node::Dir { mode },
            Self::Link(target) => Node::Link { target: target.0.into() },
        })
    }
}
