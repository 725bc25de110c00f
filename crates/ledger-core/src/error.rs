//! What can go wrong, with the object and the cause.

use std::time::Duration;

use crate::{Digest, Plan};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is complete, so walk its sources only to learn the type of a cause. The source of
/// `SafetyCapture`, `Reversed` and `Unfinished` is a `Box<Error>`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it and its fields")]
pub enum Error {
    /// Storage failed. Build it with [`Error::backend`].
    #[error("cannot {doing}: {cause}")]
    Backend {
        doing: String,
        #[source]
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("{path} is outside its root: {why}")]
    Outside { path: String, why: String },
    #[error("missing blob {digest}, which holds {path}")]
    MissingBlob { digest: Digest, path: String },
    #[error("corrupt blob {digest}, which should hold {path}: its bytes have another digest")]
    CorruptBlob { digest: Digest, path: String },
    #[error("{path} cannot be brought back: its content (blob {digest}) was redacted")]
    Redacted { digest: Digest, path: String },
    #[error("recording is turned off, so nothing was changed")]
    Disabled,
    /// The bytes given to [`BlobStore::put`](crate::backend::BlobStore::put) were not the promised ones.
    #[error("the content offered as {0} has another digest")]
    WrongDigest(Digest),
    #[error("safety capture failed, so nothing was changed: {0}")]
    SafetyCapture(#[source] Box<Error>),
    /// The plan holds the conflicts.
    #[error("refused: {} in conflict, so nothing was changed", paths_are(.0.conflicts().count()))]
    Conflict(Box<Plan>),
    #[error("the files changed after the plan was shown, so nothing was changed")]
    StalePlan,
    #[error("{0} changed while it was being used")]
    Changed(String),
    #[error("{0}; every file was put back as it was")]
    Reversed(#[source] Box<Error>),
    #[error("{0}; the change is half done, and the next command finishes or reverses it")]
    Unfinished(#[source] Box<Error>),
    #[error("no {kind} named {name}")]
    NotFound { kind: &'static str, name: String, candidates: Vec<String> },
    #[error("more than one {kind} matches {name}")]
    Ambiguous { kind: &'static str, name: String, candidates: Vec<String> },
    #[error("{what} is still busy after {waited:.0?}")]
    Busy { what: String, waited: Duration },
    #[error("{what} has format version {found}, and this release reads up to {known}")]
    NewerFormat { what: String, found: u64, known: u64 },
    /// A lock that a person has put on a skill forbids the change. `next_step` says what can be done instead.
    #[error("refused: {problem}")]
    Locked { problem: String, next_step: String },
    /// The log or its checkpoint is not whole.
    #[error("{0}")]
    Damaged(String),
    /// A request or an input that cannot be right.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// A storage failure. `doing` continues "cannot …" and names the object: `read blobs/ab/abcd`.
    pub fn backend(doing: impl Into<String>, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend { doing: doing.into(), cause: cause.into() }
    }

    pub(crate) fn is_full_disk(&self) -> bool {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let Self::Backend { cause, .. } = self else { return false };
        cause.downcast_ref::<std::io::Error>().is_some_and(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded))
    }

    /// Marks a failure as having come before any file was changed, unless its kind says so already.
    pub(crate) fn before_any_change(self) -> Self {
        match self {
            Self::SafetyCapture(_) | Self::Busy { .. } | Self::StalePlan | Self::Disabled => self,
            other => Self::SafetyCapture(Box::new(other)),
        }
    }
}

fn paths_are(count: usize) -> String {
    if count == 1 { "1 path is".into() } else { format!("{count} paths are") }
}
