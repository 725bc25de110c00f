//! Takes one change out of a text that has changed again since.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use similar::TextMerge;

use crate::{Digest, Node};

/// The contents that a plan may merge. A planner cannot read, so it notes what it lacked, and the
/// ledger fetches that and plans again.
#[derive(Default)]
pub(crate) struct MergeTexts {
    /// `None` for content that is not text.
    pub(crate) known: BTreeMap<Digest, Option<Bytes>>,
    pub(crate) lacking: BTreeMap<Digest, crate::RelPath>,
    /// Results of merges and files from backups, which no store holds yet.
    pub(crate) unstored: BTreeSet<Digest>,
    /// Contents that are lost or redacted, where the undo may go on without them.
    missing: BTreeSet<Digest>,
}

impl MergeTexts {
    pub(crate) fn add_unstored(&mut self, digest: Digest, content: Bytes) {
        self.known.insert(digest, Some(content));
        self.unstored.insert(digest);
    }

    pub(crate) fn add_missing(&mut self, digest: Digest) {
        self.known.insert(digest, None);
        self.missing.insert(digest);
    }

    pub(super) fn lacks_any(&self, versions: [&Node; 3]) -> bool {
        versions.into_iter().filter_map(Node::digest).any(|digest| self.missing.contains(&digest))
    }

    /// `now` without the change from `before` to `after`, or `None` if later edits overlap it.
    pub(super) fn revert(
        &mut self,
        path: &crate::RelPath,
        before: Digest,
        after: Digest,
        now: Digest,
    ) -> Option<Digest> {
        let [before, after, now] = [before, after, now].map(|digest| {
            if !self.known.contains_key(&digest) {
                self.lacking.insert(digest, path.clone());
            }
            self.known.get(&digest).cloned().flatten()
        });
        let (before, after, now) = (before?, after?, now?);
        let merge = TextMerge::from_lines(&after[..], &now[..], &before[..]);
        let mut text = Vec::new();
        if merge.is_conflicted() || merge.to_writer(&mut text).is_err() {
            return None;
        }
        let digest = Digest::of(&text);
        self.add_unstored(digest, text.into());
        Some(digest)
    }
}
