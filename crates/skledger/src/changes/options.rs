//! The choices that an undo and a restore share.

use std::path::{Component, Path, PathBuf};

use ledger_core::{Digest, RelPath, Undo};
use ledger_fs::Store;

use crate::error::Result;
use crate::handle::Skledger;
use crate::roots::locate;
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
    /// Refuse unless the plan still has this [fingerprint](ledger_core::Plan::fingerprint). It is for a
    /// front end that shows a plan in one request and acts in another.
    pub expected_plan: Option<Digest>,
    /// Who is taking it back.
    pub who: Who,
}

impl UndoOptions {
    pub(super) fn apply_to(&self, undo: Undo, skledger: &Skledger, store: &Store) -> Result<Undo> {
        let mut undo = undo.force(self.force).exact(self.exact).skip_missing(self.skip_missing);
        for path in &self.paths {
            undo = undo.path(path_in_root(store, path)?);
        }
        if let Some(fingerprint) = self.expected_plan {
            undo = undo.expecting(fingerprint);
        }
        Ok(undo.by(skledger.origin_of_change(&self.who)?))
    }
}

/// A path that leads into a root from the working folder means that place. Any other is taken as it is.
fn path_in_root(store: &Store, given: &Path) -> Result<RelPath> {
    let without_dots: PathBuf = given.components().filter(|part| *part != Component::CurDir).collect();
    let as_given = RelPath::new(without_dots.as_os_str().as_encoded_bytes());
    let may_be_on_disk = as_given.is_err() || given.symlink_metadata().is_ok();
    if may_be_on_disk && let Some((_, place)) = locate(store, given) {
        return Ok(place);
    }
    Ok(as_given?)
}
