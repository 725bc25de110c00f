//! A call that failed, and the one place where tests make calls fail.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use ledger_core::Error;

use super::shown;

/// A failed call, with what it was for.
#[derive(Debug)]
pub(crate) struct Failure {
    doing: String,
    pub(crate) cause: io::Error,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl Failure {
    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.cause.kind() == kind
    }

    /// Whether a file or a link stands where a folder was asked for.
    pub(crate) fn is_not_a_folder(&self) -> bool {
        self.is(ErrorKind::NotADirectory) || self.cause.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::backend(failure.doing, failure.cause)
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(failure) if failure.is(ErrorKind::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn call<T, E: Into<io::Error>>(
    verb: &str,
    path: impl FnOnce() -> PathBuf,
    act: impl FnOnce() -> Result<T, E>,
) -> Outcome<T> {
    let act = || act().map_err(Into::<io::Error>::into);
    #[cfg(test)]
    let act = || crate::tests::faults::step(verb).and_then(|()| act());
    act().map_err(|cause| Failure { doing: format!("{verb} {}", shown(&path())), cause })
}
