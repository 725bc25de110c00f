//! How a command fails: an exit code, the cause, and the next step.

use ledger_core::Error;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) code: u8,
    /// Empty if the command has said all there is to say.
    pub(crate) message: String,
    /// Whether what was asked for does not exist.
    pub(crate) is_absence: bool,
    pub(crate) candidates: Vec<String>,
    pub(crate) hint: Option<String>,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { code: 1, message: message.into(), is_absence: false, candidates: Vec::new(), hint: None }
    }

    pub(crate) fn usage(message: impl ToString) -> Self {
        Self { code: 2, ..Self::new(message.to_string()) }
    }

    pub(crate) fn which_root(candidates: Vec<String>) -> Self {
        Self { candidates, ..Self::usage("say which root it goes into").hint("add --root NAME") }
    }

    /// A check found something, and has printed it.
    pub(crate) fn found() -> Self {
        Self::new("")
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = if matches!(error, Error::Conflict(_) | Error::StalePlan) { 3 } else { 1 };
        let (message, hint) = (error.to_string(), hint_for(&error).map(String::from));
        let is_absence = matches!(error, Error::NotFound { .. });
        match error {
            Error::NotFound { kind: "store", name, .. } => {
                Self::new(format!("there is no store at {name}")).hint("`skledger init` starts tracking your skills")
            }
            Error::NotFound { kind: "config file", name, .. } => Self::new(format!(
                "{name} is missing; put back a copy of it, or run `skledger init` to make a new one and keep the history"
            ))
            .hint("`skledger root add DIR --name NAME` puts one root's history back on its folder"),
            Error::NotFound { candidates, .. } | Error::Ambiguous { candidates, .. } => {
                Self { code, message, is_absence, candidates, hint }
            }
            _ => Self { code, message, is_absence, candidates: Vec::new(), hint },
        }
    }
}

fn hint_for(error: &Error) -> Option<&'static str> {
    use std::io::ErrorKind;
    Some(match error {
        Error::SafetyCapture(cause) | Error::Reversed(cause) | Error::Unfinished(cause) => return hint_for(cause),
        Error::Backend { cause, .. } => match cause.downcast_ref::<std::io::Error>()?.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                "free some space and run the command again"
            }
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                "check the owner and mode of that path, and that its disk is writable"
            }
            _ => return None,
        },
        Error::Outside { .. } => {
            "nothing is ever written outside a root or through a link; `skledger log` shows when a link appeared"
        }
        Error::MissingBlob { .. } | Error::CorruptBlob { .. } => {
            "`skledger verify --repair` refills it if any root still has that content; --skip-missing undoes the rest"
        }
        Error::Redacted { .. } => "--skip-missing undoes the rest; if a root still has that file, move it away first",
        Error::Disabled => "`skledger config set enabled true` turns it on",
        Error::Conflict(_) => {
            "--force takes the old version and keeps the present one in the log; --path undoes only some files"
        }
        Error::StalePlan | Error::Changed(_) => "run the command again",
        Error::NotFound { kind: "batch" | "session", .. } => "`skledger show ID` gives an entry's batch and session",
        Error::NotFound { kind: "entry", .. } => {
            "`skledger log` lists the entries, and `skledger log --skill NAME` those of one skill"
        }
        Error::NotFound { kind: "skill", .. } => "`skledger list` shows the skills",
        Error::NotFound { kind: "deleted skill", .. } => "`skledger list --deleted` shows what can be restored",
        Error::Ambiguous { .. } => "give one of these in full",
        Error::Busy { .. } => "wait for that process, or raise the `lock_timeout` setting",
        Error::NewerFormat { .. } => "upgrade skledger; nothing was touched",
        Error::Damaged(_) => "`skledger verify` shows each fault",
        _ => return None,
    })
}
