//! A [`State`] as bytes: JSON for the durable checkpoint, and a faster form for the cache.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::backend::Position;
use crate::{Digest, Entry, Error, Item, Node, Ref, RelPath, Result, State, Tree};

const FORMAT: u64 = 1;

#[derive(Deserialize)]
struct Version {
    format: u64,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    format: u64,
    seq: u64,
    hash: Option<Digest>,
    ts: String,
    /// The stream that has the entries up to here, where a clone had to start its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forked_from: Option<String>,
    roots: BTreeMap<String, Vec<Item>>,
    deleted: Vec<Entry>,
    refs: BTreeMap<String, Ref>,
    #[serde(default)]
    first_seen: BTreeMap<String, Digest>,
}

impl State {
    pub(crate) fn to_checkpoint(&self, forked_from: Option<&str>) -> Result<Vec<u8>> {
        let roots = self.trees.iter().map(|(root, tree)| (root.clone(), tree.to_items())).collect();
        self.to_json(roots, self.first_seen.clone(), forked_from)
    }

    fn to_json(
        &self,
        roots: BTreeMap<String, Vec<Item>>,
        first_seen: BTreeMap<String, Digest>,
        forked_from: Option<&str>,
    ) -> Result<Vec<u8>> {
        let (deleted, refs) = (self.deleted.values().cloned().collect(), self.refs.clone());
        let checkpoint = Checkpoint {
            format: FORMAT,
            seq: self.seq,
            hash: self.hash,
            ts: self.ts.clone(),
            forked_from: forked_from.map(String::from),
            roots,
            deleted,
            refs,
            first_seen,
        };
        serde_json::to_vec(&checkpoint).map_err(|cause| Error::Invalid(cause.to_string()))
    }

    pub(crate) fn from_checkpoint(bytes: &[u8]) -> Result<Self> {
        let checkpoint = match serde_json::from_slice::<Checkpoint>(bytes) {
            Ok(checkpoint) if checkpoint.format <= FORMAT => checkpoint,
            other => {
                return Err(match serde_json::from_slice(bytes) {
                    Ok(Version { format }) if format > FORMAT => {
                        Error::NewerFormat { what: "the checkpoint".into(), found: format, known: FORMAT }
                    }
                    _ => damaged(other.err().map(|cause| cause.to_string()).unwrap_or_default()),
                });
            }
        };
        let trees = checkpoint.roots.into_iter().map(|(root, items)| Ok((root, Tree::from_items(&items)?)));
        let keyed = |entry: Entry| Some(((entry.root.clone(), entry.skill_path(&entry.skill)?), entry));
        Ok(Self {
            trees: trees.collect::<Result<_>>().map_err(damaged)?,
            deleted: checkpoint.deleted.into_iter().filter_map(keyed).collect(),
            refs: checkpoint.refs,
            first_seen: checkpoint.first_seen,
            seq: checkpoint.seq,
            hash: checkpoint.hash,
            ts: checkpoint.ts,
        })
    }

    /// `last` is where the line with this state's hash stands.
    pub(crate) fn to_cache(&self, last: Position) -> Option<Vec<u8>> {
        let json = self.to_json(BTreeMap::new(), BTreeMap::new(), None).ok()?;
        let trees = self.trees.iter().map(|(root, tree)| {
            (root.as_str(), tree.iter().map(|(path, node)| (Raw(path.as_bytes()), CachedNode::from(node))).collect())
        });
        let first_seen = self.first_seen.iter().map(|(name, digest)| (name.as_str(), Raw(digest.as_bytes()))).collect();
        postcard::to_allocvec(&Cached { last: last.0, json: Raw(&json), trees: trees.collect(), first_seen }).ok()
    }

    pub(crate) fn from_cache(bytes: &[u8]) -> Option<(Self, Position)> {
        let cached: Cached = postcard::from_bytes(bytes).ok()?;
        let mut state = Self::from_checkpoint(cached.json.0).ok()?;
        for (root, nodes) in cached.trees {
            let nodes = nodes.into_iter().map(|(path, node)| Some((RelPath::new(path.0).ok()?, node.into_node()?)));
            state.trees.insert(root.into(), nodes.collect::<Option<_>>()?);
        }
        let seen = |(name, digest): (&str, Raw)| Some((name.into(), Digest::from_bytes(digest.0.try_into().ok()?)));
        state.first_seen = cached.first_seen.into_iter().map(seen).collect::<Option<_>>()?;
        Some((state, Position(cached.last)))
    }
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(format!("the log's checkpoint cannot be read: {}", cause.to_string()))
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
struct Cached<'a> {
    last: u64,
    #[serde(borrow)]
    json: Raw<'a>,
    trees: Vec<(&'a str, Vec<(Raw<'a>, CachedNode<'a>)>)>,
    first_seen: Vec<(&'a str, Raw<'a>)>,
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
