//! Sentences on what leaves skills unprotected, which several reports share.

use ledger_core::{Entry, Ledger, Loss, Recorded, Tree};
use ledger_fs::{Root, Store};

use crate::coverage::candidates::Consent;
use crate::coverage::links::untracked_targets;
use crate::error::{Error, ErrorKind};
use crate::handle::Skledger;
use crate::shell::folder_word;
use crate::wording::shown_path;

pub(crate) const RECORDING_IS_OFF: &str = "recording is turned off (enabled = false)";
pub(crate) const FORMAT_2_MEANS: &str = ledger_fs::Config::FORMAT_2_MEANS;

/// The format of a store that exists already.
pub(crate) fn format_if_made(store: &Store) -> Option<u64> {
    if store.config_file().exists() { Some(store.config().format()) } else { None }
}

impl Skledger {
    /// A root that vanished may only have moved, and then there is nothing to restore. One that is not on the branch
    /// which git has checked out is no loss. `newest` are the entries of a scan that has just been made.
    pub(crate) async fn missing_root_warnings(&self, store: &Store, ledger: &Ledger, newest: &[Entry]) -> Vec<String> {
        let mut warnings = Vec::new();
        let is_missing = |root: &&Root| !root.path.exists() && !root.is_still_awaited() && !root.has_vanished();
        for root in store.config().roots().iter().filter(is_missing) {
            let is_by_git = match newest.iter().rfind(|entry| entry.root == root.name) {
                Some(entry) => entry.is_by_git(),
                None => ledger.state().await.is_ok_and(|state| state.was_last_deletion_by_git(&root.name)),
            };
            if is_by_git {
                continue;
            }
            let restore = self.command_prefix.command("restore --all");
            let follow = self.command_prefix.command(&format!("root move {} DIR", root.name));
            let folder = shown_path(&root.path);
            warnings.push(format!("{folder} is gone. If it was deleted: {restore}. If it moved: {follow}"));
        }
        warnings
    }

    /// A warning for each link that `entries` have made, and whose target is not tracked.
    pub(crate) fn untracked_link_warnings(&self, store: &Store, entries: &[Entry]) -> Vec<String> {
        let mut warnings = Vec::new();
        for entry in entries {
            let Ok(root) = store.config().root(&entry.root) else { continue };
            let new_items = entry.after.iter().filter_map(|item| item.checked().ok());
            let links: Tree =
                new_items.filter(|(_, node)| node.is_link()).map(|(path, node)| (path, node.clone())).collect();
            for candidate in untracked_targets(store.config(), [(root, &links)]) {
                // Other links are among the gaps of `status`.
                if candidate.consent != Consent::ByName {
                    let target = candidate.root.subject();
                    let command = self.command_prefix.command(&format!("root add {}", folder_word(&target)));
                    let problem = format!("{}, {}, is not tracked", shown_path(&target), candidate.owner);
                    warnings.push(format!("{problem}; to track it: {command}"));
                }
            }
        }
        warnings
    }

    /// For a call that may have had to change the store's format, which was `before`.
    pub(crate) fn format_warning(&self, before: Option<u64>, store: &Store) -> Option<String> {
        if before? == store.config().format() {
            None
        } else {
            Some(format!("the store is now of format 2. {FORMAT_2_MEANS}"))
        }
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
