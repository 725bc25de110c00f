//! Tells that a root is as recorded, without building the tree of either side.
//!
//! When a scan agrees with the recorded tree, the cache notes the fingerprints of both. While the two stay the same, they
//! still agree. Every path is looked at all the same.

use tracing::debug;

use super::Ledger;
use crate::backend::{Rescan, SkipReason, Skipped};
use crate::plan::disk::RootOnDisk;
use crate::{Digest, Result, State};

/// What a scan of one root has found.
pub(super) enum Comparison {
    AsRecorded {
        /// Where the reflog of the repository around the root stood just before the scan.
        git_position: Option<Vec<u8>>,
        /// The paths that could not be read.
        problems: Vec<Skipped>,
    },
    Differs(RootOnDisk),
}

impl Ledger {
    /// Scans a whole root, and reports each path that it could not read.
    pub(super) async fn compare_root(&self, state: &State, root: &str) -> Result<Comparison> {
        let recorded = state.trees.get(root).and_then(|tree| tree.fingerprint());
        let git_position = self.tree.git_position(root);
        let seen = recorded.and_then(|recorded| self.scan_that_agreed_with(root, recorded));
        let (scan, fingerprint) = match self.tree.scan_unless_seen(root, seen).await? {
            Rescan::New(scan, fingerprint) => (scan, fingerprint),
            Rescan::AsSeen(mut skipped) => {
                debug!(root, "scanned a root, which is as it was");
                self.report_skipped(root, &skipped);
                skipped.retain(|skipped| skipped.reason != SkipReason::Ignored);
                return Ok(Comparison::AsRecorded { git_position, problems: skipped });
            }
        };
        let disk = self.root_on_disk(state, root, scan, git_position);
        if !state.has_root(root) || disk.tree != *state.tree(root) {
            return Ok(Comparison::Differs(disk));
        }
        if let (Some(cache), Some(recorded), Some(scanned)) = (&self.cache, recorded, fingerprint) {
            cache.put(&cache_key(root), &[*recorded.as_bytes(), *scanned.as_bytes()].concat());
        }
        Ok(Comparison::AsRecorded { git_position: disk.git_position, problems: disk.problems })
    }

    fn scan_that_agreed_with(&self, root: &str, recorded: Digest) -> Option<Digest> {
        let note = self.cache.as_ref()?.get(&cache_key(root))?;
        Some(Digest::from_bytes(note.strip_prefix(recorded.as_bytes())?.try_into().ok()?))
    }
}

fn cache_key(root: &str) -> String {
    format!("agreed-{}", Digest::of(root).short())
}
