//! A [`State`] in a form that is quick to read. Every command starts by reading it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backend::Position;
use crate::lazy::Lazy;
use crate::{Digest, Node, RelPath, State};

/// Change it with [`Cached`], so that no release reads another's.
const LAYOUT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Cached<'a> {
    layout: u32,
    last: u64,
    seq: u64,
    hash: Option<Digest>,
    ts: &'a str,
    trees: Vec<(&'a str, Vec<(Raw<'a>, CachedNode<'a>)>)>,
    deleted: Vec<(&'a str, Raw<'a>, Raw<'a>)>,
    refs: Vec<(&'a str, Raw<'a>)>,
    first_seen: Vec<(&'a str, Raw<'a>)>,
}

impl State {
    /// `last` is where the line with this state's hash stands.
    pub(crate) fn to_cache(&self, last: Position) -> Option<Vec<u8>> {
        let trees = self.trees.iter().map(|(root, tree)| {
            (root.as_str(), tree.iter().map(|(path, node)| (Raw(path.as_bytes()), CachedNode::from(node))).collect())
        });
        let deleted: Vec<_> = self.deleted.iter().map(|(key, entry)| (key, entry.to_json())).collect();
        let refs: Vec<_> = self.refs.iter().map(|(name, kept)| (name, kept.to_json())).collect();
        let cached = Cached {
            layout: LAYOUT,
            last: last.0,
            seq: self.seq,
            hash: self.hash,
            ts: &self.ts,
            trees: trees.collect(),
            deleted: deleted
                .iter()
                .map(|((root, path), json)| (root.as_str(), Raw(path.as_bytes()), Raw(json)))
                .collect(),
            refs: refs.iter().map(|(name, json)| (name.as_str(), Raw(json))).collect(),
            first_seen: self.first_seen.iter().map(|(name, digest)| (name.as_str(), Raw(digest.as_bytes()))).collect(),
        };
        postcard::to_allocvec(&cached).ok()
    }

    pub(crate) fn from_cache(bytes: Vec<u8>) -> Option<(Self, Position)> {
        let bytes = Bytes::from(bytes);
        let cached = postcard::from_bytes::<Cached>(&bytes).ok().filter(|cached| cached.layout == LAYOUT)?;
        let tree = |(root, nodes): (&str, Vec<(Raw, CachedNode)>)| {
            let nodes = nodes.into_iter().map(|(path, node)| Some((RelPath::new(path.0).ok()?, node.into_node()?)));
            Some((root.into(), nodes.collect::<Option<_>>()?))
        };
        let deletion = |(root, path, json): (&str, Raw, Raw)| {
            (
                (root.into(), RelPath::new(path.0).unwrap_or_else(|_| RelPath::root())),
                Lazy::from_json(bytes.slice_ref(json.0)),
            )
        };
        let seen = |(name, digest): (&str, Raw)| Some((name.into(), Digest::from_bytes(digest.0.try_into().ok()?)));
        let state = Self {
            trees: cached.trees.into_iter().map(tree).collect::<Option<_>>()?,
            deleted: cached.deleted.into_iter().map(deletion).collect(),
            refs: cached
                .refs
                .into_iter()
                .map(|(name, json)| (name.into(), Lazy::from_json(bytes.slice_ref(json.0))))
                .collect(),
            first_seen: cached.first_seen.into_iter().map(seen).collect::<Option<_>>()?,
            seq: cached.seq,
            hash: cached.hash,
            ts: cached.ts.into(),
        };
        Some((state, Position(cached.last)))
    }
}

/// Bytes that are written in one piece rather than as a sequence of numbers.
#[derive(Deserialize)]
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

#[derive(Serialize, Deserialize)]
enum CachedNode<'a> {
    File(#[serde(borrow)] Raw<'a>, Option<u32>),
    Dir(Option<u32>),
    Link(Raw<'a>),
}

impl<'a> From<&'a Node> for CachedNode<'a> {
    fn from(node: &'a Node) -> Self {
        match node {
            Node::File { sha256, mode } => Self::File(Raw(sha256.as_bytes()), *mode),
            Node::Dir { mode } => Self::Dir(*mode),
            Node::Link { target } => Self::Link(Raw(target)),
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
