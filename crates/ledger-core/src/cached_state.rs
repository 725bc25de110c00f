//! A [`State`] in a form that is quick to read. Every command starts by reading it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backend::Position;
use crate::cached_tree::{CachedTree, RawBytes};
use crate::lazy::Lazy;
use crate::{Digest, RelPath, State};

/// Change it with [`Cached`] and with the rules of the fold, so that no release reads another's.
const LAYOUT: u32 = 4;

#[derive(Serialize, Deserialize)]
struct Cached<'a> {
    layout: u32,
    /// The position in the log of the line that `hash` is of.
    last_line: u64,
    seq: u64,
    hash: Option<Digest>,
    ts: &'a str,
    /// Each root's name, and its tree.
    trees: Vec<(&'a str, RawBytes<'a>)>,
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
        let trees: Vec<_> =
            self.trees.iter().map(|(root, tree)| Some((root, tree.to_bytes()?))).collect::<Option<_>>()?;
        let deleted: Vec<_> = self.deleted.iter().map(|(key, entry)| (key, entry.to_json())).collect();
        let refs: Vec<_> = self.refs.iter().map(|(name, value)| (name, value.to_json())).collect();
        let cached = Cached {
            layout: LAYOUT,
            last_line: last.0,
            seq: self.seq,
            hash: self.hash,
            ts: &self.ts,
            trees: trees.iter().map(|(root, tree)| (root.as_str(), RawBytes(tree))).collect(),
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
        let shared_slice = |part: RawBytes| bytes.slice_ref(part.0);
        let tree = |(root, encoded): (&str, RawBytes)| (root.into(), CachedTree::from_bytes(shared_slice(encoded)));
        let deletion = |(root, path, json): (&str, RawBytes, RawBytes)| {
            // The empty path is that of a root which is itself a skill.
            let skill = RelPath::new(path.0).unwrap_or_else(|_| RelPath::root());
            ((root.into(), skill), Lazy::from_json(shared_slice(json)))
        };
        let seen =
            |(name, digest): (&str, RawBytes)| Some((name.into(), Digest::from_bytes(digest.0.try_into().ok()?)));
        let state = Self {
            trees: cached.trees.into_iter().map(tree).collect(),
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
