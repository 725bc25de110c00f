//! A [`State`] in a form that is quick to read. Every command starts by reading it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backend::Position;
use crate::lazy::Lazy;
use crate::{Digest, Node, RelPath, State};

/// Change it with [`Cached`] and with the rules of the fold, so that no release reads another's.
const LAYOUT: u32 = 3;

#[derive(Serialize, Deserialize)]
struct Cached<'a> {
    layout: u32,
    /// The position in the log of the line that `hash` is of.
    last_line: u64,
    seq: u64,
    hash: Option<Digest>,
    ts: &'a str,
    /// Each root's name, and its paths with their nodes.
    trees: Vec<(&'a str, Vec<(RawBytes<'a>, CachedNode<'a>)>)>,
    /// Each deleted skill's root, its path, and its entry as JSON.
    deleted: Vec<(&'a str, RawBytes<'a>, RawBytes<'a>)>,
    /// Each ref's name, and the ref as JSON.
    refs: Vec<(&'a str, RawBytes<'a>)>,
    /// Each skill's `root:path`, and its digest.
    first_seen: Vec<(&'a str, RawBytes<'a>)>,
}

impl State {
    /// `last` is where the line with this state's hash stands.
    pub(crate) fn to_cache(&self, last: Position) -> Option<Vec<u8>> {
        let trees = self.trees.iter().map(|(root, tree)| {
            (
                root.as_str(),
                tree.iter().map(|(path, node)| (RawBytes(path.as_bytes()), CachedNode::from(node))).collect(),
            )
        });
        let deleted: Vec<_> = self.deleted.iter().map(|(key, entry)| (key, entry.to_json())).collect();
        let refs: Vec<_> = self.refs.iter().map(|(name, value)| (name, value.to_json())).collect();
        let cached = Cached {
            layout: LAYOUT,
            last_line: last.0,
            seq: self.seq,
            hash: self.hash,
            ts: &self.ts,
            trees: trees.collect(),
            deleted: deleted
                .iter()
                .map(|((root, path), json)| (root.as_str(), RawBytes(path.as_bytes()), RawBytes(json)))
                .collect(),
            refs: refs.iter().map(|(name, json)| (name.as_str(), RawBytes(json))).collect(),
            first_seen: self
                .first_seen
                .iter()
                .map(|(name, digest)| (name.as_str(), RawBytes(digest.as_bytes())))
                .collect(),
        };
        postcard::to_allocvec(&cached).ok()
    }

    pub(crate) fn from_cache(bytes: Vec<u8>) -> Option<(Self, Position)> {
        let bytes = Bytes::from(bytes);
        let cached = postcard::from_bytes::<Cached>(&bytes).ok().filter(|cached| cached.layout == LAYOUT)?;
        let tree = |(root, nodes): (&str, Vec<(RawBytes, CachedNode)>)| {
            let nodes = nodes.into_iter().map(|(path, node)| Some((RelPath::new(path.0).ok()?, node.into_node()?)));
            Some((root.into(), nodes.collect::<Option<_>>()?))
        };
        let shared_slice = |json: RawBytes| bytes.slice_ref(json.0);
        let deletion = |(root, path, json): (&str, RawBytes, RawBytes)| {
            // The empty path is that of a root which is itself a skill.
            let skill = RelPath::new(path.0).unwrap_or_else(|_| RelPath::root());
            ((root.into(), skill), Lazy::from_json(shared_slice(json)))
        };
        let seen =
            |(name, digest): (&str, RawBytes)| Some((name.into(), Digest::from_bytes(digest.0.try_into().ok()?)));
        let state = Self {
            trees: cached.trees.into_iter().map(tree).collect::<Option<_>>()?,
            deleted: cached.deleted.into_iter().map(deletion).collect(),
            refs: cached
                .refs
                .into_iter()
                .map(|(name, json)| (name.into(), Lazy::from_json(shared_slice(json))))
                .collect(),
            first_seen: cached.first_seen.into_iter().map(seen).collect::<Option<_>>()?,
            seq: cached.seq,
            hash: cached.hash,
            ts: cached.ts.into(),
        };
        Some((state, Position(cached.last_line)))
    }
}

/// Bytes that are written in one piece rather than as a sequence of numbers.
#[derive(Deserialize)]
struct RawBytes<'a>(&'a [u8]);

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
