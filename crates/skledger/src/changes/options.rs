//! The choices that an undo and a restore share.

use std::path::PathBuf;

use ledger_core::{Digest, Undo};
use ledger_fs::Store;

use crate::error::Result;
use crate::handle::Skledger;
use crate::roots::{PathMeant, is_partial, locate, locate_linked_file, path_meant};
use crate::who::Who;

/// How to take something back. The default takes all of it, and refuses in a conflict.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoOptions {
    /// Only these files or folders: relative to the skill or the root, or paths on disk.
    pub paths: Vec<PathBuf>,
    /// Take the old version in a conflict. The present one stays in the log, unless it was redacted.
    pub force: bool,
    /// Leave out files that left a skill shortly before it was deleted.
    pub exact: bool,
    /// Leave a file as it is where its old content is lost or redacted.
    pub skip_missing: bool,
    /// Also take back what git did, where a session, a batch or the latest deletions have any of that.
    pub with_git: bool,
    /// Refuse unless the plan still has this [fingerprint](ledger_core::Plan::fingerprint). It is for a
    /// front end that shows a plan in one request and acts in another.
    pub expected_plan: Option<Digest>,
    /// Who is taking it back.
    pub who: Who,
}

impl UndoOptions {
    pub(super) fn apply_to(&self, undo: Undo, skledger: &Skledger, store: &Store) -> Result<Undo> {
        let mut undo = undo.force(self.force).exact(self.exact).skip_missing(self.skip_missing).with_git(self.with_git);
        for path in &self.paths {
            if let Some((root, file)) = locate_linked_file(store, path) {
                if let Some((root_of_link, link)) = locate(store, path) {
                    undo = undo.path_in(&root_of_link, link.clone()).pair_paths(link, file.clone());
                }
                undo = undo.path_in(&root, file);
                continue;
            }
            undo = match path_meant(store, path)? {
                // A skill may have been in another root before, but `CLAUDE.md` is a different file in each.
                PathMeant { root: Some(root), path } if is_partial(store, &root) => undo.path_in(&root, path),
                PathMeant { path, .. } => undo.path(path),
            };
        }
        if let Some(fingerprint) = self.expected_plan {
            undo = undo.expecting(fingerprint);
        }
        Ok(undo.by(skledger.origin_of_change(&self.who)?))
    }
}
