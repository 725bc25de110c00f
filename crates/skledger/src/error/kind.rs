//! The sorts of failure, and which of them each failure of the lower crates is.

use std::io;

use ledger_core::Error as CoreError;
use ledger_objstore::{BucketFailure, BucketFailureKind};

/// What sort of failure an [`Error`](crate::Error) is. Later releases may add sorts, and give a failure
/// that is [`Invalid`](Self::Invalid) or [`Storage`](Self::Storage) today a narrower one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no store, or its config is missing.
    NoStore,
    /// The command needs a remote, and none is set.
    NoRemote,
    /// Nothing has that name. The candidates are names that exist.
    NotFound,
    /// A name fits several things, which are the candidates.
    Ambiguous,
    /// The plan has a conflict, such as a later change. Nothing was changed.
    Conflict,
    /// Something changed after it was planned or shown. Nothing was changed.
    StalePlan,
    /// A file or the log changed while it was being used. Another try may work.
    Changed,
    /// Part of the work was done, and the rest is named.
    Incomplete,
    /// A front end had a question, and nobody to ask.
    NeedsConsent,
    /// A person said no.
    Cancelled,
    /// A lock is in the way: one that a person has put on a skill, or that of a process which held the store for longer
    /// than `lock_timeout`. The [source](std::error::Error::source) tells which.
    Locked,
    /// The bucket cannot be reached.
    Offline,
    /// The file system or the bucket refused access.
    Denied,
    /// The disk or a quota is full.
    DiskFull,
    /// Reading or writing failed for another reason.
    Storage,
    /// The log or a blob is not whole.
    Damaged,
    /// The content that is needed was erased on purpose.
    Redacted,
    /// Recording, or the feature that is needed, is turned off.
    Disabled,
    /// A later release wrote the store or the bucket.
    NewerFormat,
    /// The skill is blocked.
    Blocked,
    /// A skill is not approved as it is.
    Unapproved,
    /// This version of the skill has not passed a check.
    CheckNeeded,
    /// A release is withdrawn, has changed since it was seen, or lacks a signature that this host demands.
    Untrusted,
    /// The request is malformed or lacks something.
    Usage,
    /// An input or a setting cannot be right.
    Invalid,
}

impl ErrorKind {
    /// The `code` of an error in JSON, such as `no_store`.
    pub fn code(self) -> &'static str {
        match self {
            Self::NoStore => "no_store",
            Self::NoRemote => "no_remote",
            Self::NotFound => "not_found",
            Self::Ambiguous => "ambiguous",
            Self::Conflict => "conflict",
            Self::StalePlan => "stale_plan",
            Self::Changed => "changed",
            Self::Incomplete => "incomplete",
            Self::NeedsConsent => "needs_consent",
            Self::Cancelled => "cancelled",
            Self::Locked => "locked",
            Self::Offline => "offline",
            Self::Denied => "denied",
            Self::DiskFull => "disk_full",
            Self::Storage => "storage",
            Self::Damaged => "damaged",
            Self::Redacted => "redacted",
            Self::Disabled => "disabled",
            Self::NewerFormat => "newer_format",
            Self::Blocked => "blocked",
            Self::Unapproved => "unapproved",
            Self::CheckNeeded => "check_needed",
            Self::Untrusted => "untrusted",
            Self::Usage => "usage",
            Self::Invalid => "invalid",
        }
    }

    pub(crate) fn of_core(error: &CoreError) -> Self {
        match error {
            CoreError::SafetyCapture(cause) | CoreError::Reversed(cause) => Self::of_core(cause),
            CoreError::Unfinished(_) => Self::Incomplete,
            CoreError::Backend { cause, .. } => Self::of_cause(&**cause),
            CoreError::NotFound { kind: "store" | "config file", .. } => Self::NoStore,
            CoreError::NotFound { .. } => Self::NotFound,
            CoreError::Ambiguous { .. } => Self::Ambiguous,
            CoreError::Conflict(_) => Self::Conflict,
            CoreError::StalePlan => Self::StalePlan,
            CoreError::Changed(_) | CoreError::WrongDigest(_) => Self::Changed,
            CoreError::Busy { .. } | CoreError::Locked { .. } => Self::Locked,
            CoreError::MissingBlob { .. } | CoreError::CorruptBlob { .. } | CoreError::Damaged(_) => Self::Damaged,
            CoreError::Redacted { .. } => Self::Redacted,
            CoreError::Disabled => Self::Disabled,
            CoreError::NewerFormat { .. } => Self::NewerFormat,
            _ => Self::Invalid,
        }
    }

    /// For what made a backend fail.
    pub(crate) fn of_cause(cause: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(failure) = cause.downcast_ref::<BucketFailure>() {
            return match failure.kind() {
                BucketFailureKind::Unreachable => Self::Offline,
                BucketFailureKind::Denied => Self::Denied,
                _ => Self::Storage,
            };
        }
        if let Some(error) = cause.downcast_ref::<CoreError>() {
            return Self::of_core(error);
        }
        match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge) => {
                Self::DiskFull
            }
            Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) => Self::Denied,
            Some(io::ErrorKind::NotFound) => Self::NotFound,
            // That is how a reader refuses input that is over its limit.
            Some(io::ErrorKind::InvalidData) => Self::Invalid,
            _ => Self::Storage,
        }
    }
}
