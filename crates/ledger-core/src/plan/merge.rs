//! Takes one change out of a text that has changed again since.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use similar::TextMerge;

use crate::Digest;

/// The contents that a plan may merge. A planner cannot read, so it notes what it lacked, and the
/// ledger fetches that and plans again.
#[derive(Default)]
pub(crate) struct Texts {
    /// `None` for content that is not text.
    pub(crate) known: BTreeMap<Digest, Option<Bytes>>,
    pub(crate) lacking: BTreeMap<Digest, crate::RelPath>,
    /// Results of merges and files from backups, which no store holds yet.
    pub(crate) merged: BTreeSet<Digest>,
}

impl Texts {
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
        self.known.insert(digest, Some(text.into()));
        self.merged.insert(digest);
        Some(digest)
    }
}
