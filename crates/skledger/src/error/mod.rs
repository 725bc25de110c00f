//! How a command fails: a kind for programs, and a cause and a next step for people.

mod hints;
mod kind;

use std::fmt;
use std::sync::Arc;

pub use kind::ErrorKind;
use ledger_agents::SettingsError;
use ledger_core::Error as CoreError;
use serde::{Serialize, Serializer};

use crate::change_report::ChangeReport;
use crate::shell::CommandPrefix;
use crate::wording::shown_path;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Match on its [`kind`](Self::kind), never on its text, which may change.
///
/// The text is complete, so walk its sources only to learn the type of a cause. In JSON it is
/// `{"error", "code", "candidates", "hint"}`, beside the keys of its [`report`](Self::report).
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    candidates: Vec<String>,
    hint: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    report: Option<ChangeReport>,
}

impl Error {
    /// For a front end's own failures, such as a question that nobody can answer.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, candidates: Vec::new(), hint: None, source: None, report: None }))
    }

    /// A failure to read or write. `doing` continues "cannot …".
    #[doc(hidden)]
    pub fn io(doing: impl fmt::Display, cause: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::of_cause(&cause), format!("cannot {doing}: {cause}"));
        error.0.source = Some(Arc::new(cause));
        error
    }

    /// Sets the next step.
    #[doc(hidden)]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The next step, in the terms of the command line. A command in it stands in backticks, and names
    /// the store if that is not the user's own. The command refuses a store on a program's own backends.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Names that may have been meant.
    pub fn candidates(&self) -> &[String] {
        &self.0.candidates
    }

    /// The plan of a change that was refused for a conflict, or what an incomplete change did.
    pub fn report(&self) -> Option<&ChangeReport> {
        self.0.report.as_ref()
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// `what` is the sort of thing that was looked for, such as `host`.
    pub(crate) fn not_found(what: &'static str, name: &str, candidates: Vec<String>) -> Self {
        CoreError::NotFound { kind: what, name: name.into(), candidates }.into()
    }

    pub(crate) fn which_root(candidates: Vec<String>) -> Self {
        Self::usage("say which root it goes into").with_candidates(candidates).with_hint("add --root NAME")
    }

    /// Whether a person's lock on a skill is the cause, rather than another process.
    pub(crate) fn is_of_a_locked_skill(&self) -> bool {
        let cause = self.0.source.as_deref().and_then(|cause| cause.downcast_ref());
        matches!(cause, Some(CoreError::Locked { .. }))
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(crate) fn prefixed_with(self, consequence: &str) -> Self {
        let message = format!("{consequence}: {self}");
        self.with_message(message)
    }

    pub(crate) fn without_hint(mut self) -> Self {
        self.0.hint = None;
        self
    }

    pub(crate) fn with_candidates(mut self, candidates: Vec<String>) -> Self {
        self.0.candidates = candidates;
        self
    }

    pub(crate) fn with_report(mut self, report: ChangeReport) -> Self {
        self.0.report = Some(report);
        self
    }

    pub(crate) fn warnings_of_report(&mut self) -> Option<&mut Vec<String>> {
        Some(&mut self.0.report.as_mut()?.warnings)
    }

    /// Makes each command in the message and the hint one for the store of `command_prefix`.
    pub(crate) fn naming_store(mut self, command_prefix: &CommandPrefix) -> Self {
        self.0.message = command_prefix.add_store_flag(&self.0.message);
        self.0.hint = self.0.hint.map(|hint| command_prefix.add_store_flag(&hint));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            report: Option<&'a ChangeReport>,
            error: &'a str,
            code: &'static str,
            candidates: &'a [String],
            hint: Option<&'a str>,
        }
        let json = Json {
            report: self.report(),
            error: &self.0.message,
            code: self.kind().code(),
            candidates: self.candidates(),
            hint: self.hint(),
        };
        json.serialize(serializer)
    }
}

impl From<CoreError> for Error {
    fn from(cause: CoreError) -> Self {
        let message = match &cause {
            CoreError::NotFound { kind: "store", name, .. } => format!("there is no store at {name}"),
            CoreError::NotFound { kind: "config file", name, .. } => format!(
                "{name} is missing; put back a copy of it, or run `skledger init` to make a new one and keep the history"
            ),
            // What was looked for is a secret, so it has no name to repeat.
            CoreError::NotFound { kind: "stored version", .. } => "no stored version holds that text".into(),
            other => other.to_string(),
        };
        let mut error = Self::new(ErrorKind::of_core(&cause), message);
        if let CoreError::NotFound { candidates, .. } | CoreError::Ambiguous { candidates, .. } = &cause {
            error.0.candidates.clone_from(candidates);
        }
        error.0.hint = match &cause {
            CoreError::Locked { next_step, .. } => Some(next_step.clone()),
            other => hints::hint_for(other).map(String::from),
        };
        error.0.source = Some(Arc::new(cause));
        error
    }
}

impl From<SettingsError> for Error {
    fn from(cause: SettingsError) -> Self {
        let message = match cause {
            SettingsError::Write(cause) => return cause.into(),
            SettingsError::LeftAlone { ref path, ref why } => format!("{} is left alone: {why}", shown_path(path)),
            ref other => other.to_string(),
        };
        let mut error = Self::invalid(message).with_hint("mend that file and run the command again");
        error.0.source = Some(Arc::new(cause));
        error
    }
}
