//! Takes one change out of a text that has changed again since.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use similar::TextMerge;

use crate::{Digest, Node, RelPath};

/// The contents that a plan may merge. A planner cannot read, so it notes what it lacked, and the
/// ledger fetches that and plans again.
#[derive(Default)]
pub(crate) struct MergeTexts {
    /// `None` for content that is not text.
    known: BTreeMap<Digest, Option<Bytes>>,
    /// What the planner needed and did not have, each with a path that holds or held it.
    pub(crate) to_fetch: BTreeMap<Digest, RelPath>,
    /// Results of merges and files from backups, which no store holds yet.
    pub(crate) unstored: BTreeSet<Digest>,
    /// Contents that are lost or redacted, where the undo may go on without them.
    lost: BTreeSet<Digest>,
}

impl MergeTexts {
    pub(crate) fn add_unstored(&mut self, digest: Digest, content: Bytes) {
        self.known.insert(digest, Some(content));
        self.unstored.insert(digest);
    }

    /// `text` is `None` for content that is not text.
    pub(crate) fn add_fetched(&mut self, digest: Digest, text: Option<Bytes>) {
        self.known.insert(digest, text);
    }

    pub(crate) fn unstored_contents(&self) -> impl Iterator<Item = &Bytes> {
        self.unstored.iter().filter_map(|digest| self.known.get(digest)?.as_ref())
    }

    pub(crate) fn add_lost(&mut self, digest: Digest) {
        self.known.insert(digest, None);
        self.lost.insert(digest);
    }

    pub(super) fn is_any_lost(&self, versions: [&Node; 3]) -> bool {
        versions.into_iter().filter_map(Node::digest).any(|digest| self.lost.contains(&digest))
    }

    /// `now` without the change from `before` to `after`, or `None` if later edits overlap it.
    pub(super) fn revert(&mut self, path: &RelPath, before: Digest, after: Digest, now: Digest) -> Option<Digest> {
        // All three are asked for before any is found lacking, so that one round of fetching is enough.
        let before = self.text_or_ask(before, path);
        let after = self.text_or_ask(after, path);
        let now = self.text_or_ask(now, path);

        // A three-way merge with `after` as the base: one side is the later edits, and the other goes back to `before`.
        let (Some(before), Some(after), Some(now)) = (before, after, now) else { return None };
        let merge = TextMerge::from_lines(&after[..], &now[..], &before[..]);
        let mut text = Vec::new();
        if merge.is_conflicted() || merge.to_writer(&mut text).is_err() {
            return None;
        }
        let digest = Digest::of(&text);
        self.add_unstored(digest, text.into());
        Some(digest)
    }

    fn text_or_ask(&mut self, digest: Digest, path: &RelPath) -> Option<Bytes> {
        match self.known.get(&digest) {
            Some(text) => text.clone(),
            None => {
                self.to_fetch.insert(digest, path.clone());
                None
            }
        }
    }
}
