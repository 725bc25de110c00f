//! Sentences on what leaves skills unprotected, which several reports share.

use ledger_core::{Loss, Recorded, Skill};
use ledger_fs::Store;

use crate::error::{Error, ErrorKind};
use crate::handle::Skledger;
use crate::links::{UntrackedLink, untracked_links};
use crate::shell::folder_word;
use crate::wording::shown_path;

pub(crate) const RECORDING_IS_OFF: &str = "recording is turned off (enabled = false)";

impl Skledger {
    /// A root that vanished may only have moved, and then there is nothing to restore.
    pub(crate) fn missing_root_warnings(&self, store: &Store) -> Vec<String> {
        let mut warnings = Vec::new();
        for root in store.config().roots().iter().filter(|root| !root.path.exists()) {
            let restore = self.command_prefix.command("restore --all");
            let follow = self.command_prefix.command(&format!("root move {} DIR", root.name));
            let folder = shown_path(&root.path);
            warnings.push(format!("{folder} is gone. If it was deleted: {restore}. If it moved: {follow}"));
        }
        warnings
    }

    pub(crate) fn untracked_link_warnings(&self, store: &Store, skills: &[Skill]) -> Vec<String> {
        let mut warnings = Vec::new();
        for UntrackedLink { skill, target } in untracked_links(store, skills) {
            let command = self.command_prefix.command(&format!("root add {}", folder_word(&target)));
            let target = shown_path(&target);
            warnings.push(format!("{skill} links to {target}, whose files are not tracked; to track them: {command}"));
        }
        warnings
    }

    pub(crate) fn loss_warnings(&self, losses: &[Loss]) -> Vec<String> {
        let warning = |loss: &Loss| {
            let accept = self.command_prefix.command(&format!("verify --accept {}", loss.name));
            format!(
                "the log has lost entries, so every blob is kept in case they named it; \
                 when nothing is missed, `{accept}` lets gc free blobs again"
            )
        };
        losses.iter().map(warning).collect()
    }

    /// An error for each root that a scan could not wholly record.
    pub(crate) fn scan_failures(&self, failures: Vec<(String, ledger_core::Error)>) -> Vec<Error> {
        let failure = |(root, cause): (String, ledger_core::Error)| {
            let error = Error::from(cause).prefixed_with(&format!("root {root} is not fully recorded"));
            error.without_hint().naming_store(&self.command_prefix)
        };
        failures.into_iter().map(failure).collect()
    }

    /// The error for a call that did its work, and left something undone.
    pub(crate) fn partial_failure(&self, kind: ErrorKind, message: String, hint: &str) -> Error {
        Error::new(kind, message).with_hint(hint).naming_store(&self.command_prefix)
    }
}

pub(crate) fn import_warnings(recorded: &Recorded) -> Vec<String> {
    recorded.import_problems.iter().map(|(problem, number)| format!("in Hermes' ledger, {problem}: {number}")).collect()
}
