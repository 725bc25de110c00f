//! How much an archive may hold, and the errors with which one is refused.

use std::io;

use ledger_core::{Error, printable};

/// How much an [`Archive`](crate::Archive) may hold.
#[derive(Clone, Copy, Debug)]
pub struct ArchiveLimits {
    members: u64,
    bytes: u64,
}

impl ArchiveLimits {
    /// At most this many members, folders included, with this many bytes once unpacked.
    pub const fn new(members: u64, bytes: u64) -> Self {
        Self { members, bytes }
    }

    pub(super) fn check(self, members: u64, bytes: u64) -> io::Result<()> {
        let limit = if members > self.members {
            format!("{} members", self.members)
        } else if bytes <= self.bytes {
            return Ok(());
        } else if self.bytes >= 1 << 20 {
            format!("{} MiB", self.bytes >> 20)
        } else {
            format!("{} bytes", self.bytes)
        };
        Err(io::Error::other(LimitPassed { limit }))
    }
}

/// Travels inside an [`io::Error`] through the readers of tar and zip.
#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {limit}")]
struct LimitPassed {
    limit: String,
}

/// Why an archive could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum ArchiveError {
    /// It holds more than the given [`ArchiveLimits`] allow, so higher limits may help.
    #[error(transparent)]
    OverLimit(Error),
    /// Anything else.
    #[error(transparent)]
    Other(#[from] Error),
}

impl ArchiveError {
    pub(super) fn refusing(name: &str, cause: io::Error) -> Self {
        let is_over_limit = cause.get_ref().is_some_and(|inner| inner.is::<LimitPassed>());
        let error = refusal(name, cause);
        if is_over_limit { Self::OverLimit(error) } else { Self::Other(error) }
    }
}

impl From<ArchiveError> for Error {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::OverLimit(error) | ArchiveError::Other(error) => error,
        }
    }
}

/// The error for the archive `name`. Its `cause` may quote the archive, so it is escaped.
pub(super) fn refusal(name: &str, cause: impl ToString) -> Error {
    Error::Invalid(format!("{name} is refused: {}", printable(&cause.to_string())))
}
