//! The next step after each failure of the lower crates.

use std::io;

use ledger_core::Error as CoreError;

use super::kind::ErrorKind;

pub(super) fn hint_for(error: &CoreError) -> Option<&'static str> {
    let hint = match error {
        CoreError::SafetyCapture(cause) | CoreError::Reversed(cause) | CoreError::Unfinished(cause) => {
            return hint_for(cause);
        }
        CoreError::Backend { cause, .. } => match ErrorKind::of_cause(cause.downcast_ref::<io::Error>()?) {
            ErrorKind::DiskFull => "free some space and run the command again",
            ErrorKind::Denied => "check the owner and mode of that path, and that its disk is writable",
            _ => return None,
        },
        CoreError::Outside { .. } => {
            "nothing is ever written outside a root or through a link; `skledger log` shows when a link appeared"
        }
        CoreError::MissingBlob { .. } | CoreError::CorruptBlob { .. } => {
            "`skledger verify --repair` refills it if a root or the bucket has that content; an undo or a restore does the rest with --skip-missing"
        }
        CoreError::Redacted { .. } => {
            "an undo or a restore does the rest with --skip-missing, and a draft cannot be applied; if a root still has that file, move it away first"
        }
        CoreError::Disabled => "`skledger config set enabled true` turns it on",
        CoreError::Conflict(_) => {
            "--force takes the old version and keeps the present one in the log; --path undoes only some files"
        }
        CoreError::StalePlan | CoreError::Changed(_) => "run the command again",
        CoreError::NotFound { kind, .. } => return hint_for_missing(kind),
        CoreError::Ambiguous { .. } => "give one of these in full",
        CoreError::Busy { .. } => "wait for that process, or raise the `lock_timeout` setting",
        CoreError::NewerFormat { .. } => "upgrade skledger; nothing was touched",
        CoreError::Damaged(problem) if problem.starts_with("the bucket's format.json") => {
            "put back its earlier version; or remove it and run `skledger remote set` on each host, an operator's first, and sign the releases again"
        }
        CoreError::Damaged(_) => "`skledger verify` shows each fault",
        _ => return None,
    };
    Some(hint)
}

/// `kind` is the field of [`CoreError::NotFound`] that says what was looked for.
fn hint_for_missing(kind: &str) -> Option<&'static str> {
    let hint = match kind {
        "store" => "`skledger init` starts tracking your skills",
        "config file" => "`skledger root add DIR --name NAME` puts one root's history back on its folder",
        "batch" => "`skledger show ID` gives an entry's batch",
        "session" => "`skledger sessions` lists the sessions that have changed something",
        "entry" => "`skledger log` lists the entries, and `skledger log --skill NAME` those of one skill",
        "skill" => "`skledger list` shows the skills",
        "locked skill" | "locked root" => "`skledger status` lists the locks",
        "deleted skill" => "`skledger list --deleted` shows what can be restored",
        "stored version" => "it must match byte for byte, but for one newline at its end",
        "recorded path" => "give the path in its root, such as deploy/.env; --containing finds a text wherever it is",
        _ => return None,
    };
    Some(hint)
}
