//! A system call that failed, and the one place where tests make calls fail.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use ledger_core::Error;

use super::path::shown;

/// A failed system call, with what it was for.
#[derive(Debug)]
pub(crate) struct SysError {
    /// Continues "cannot …".
    doing: String,
    pub(crate) cause: io::Error,
}

pub(crate) type SysResult<T> = Result<T, SysError>;

impl SysError {
    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.cause.kind() == kind
    }

    /// Whether a file or a link stands where a folder was asked for.
    pub(crate) fn is_not_a_folder(&self) -> bool {
        self.is(ErrorKind::NotADirectory) || self.cause.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
    }
}

impl From<SysError> for Error {
    fn from(error: SysError) -> Self {
        Self::backend(error.doing, error.cause)
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: SysResult<T>) -> SysResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Makes one system call. Its error reads "cannot `verb` `path`", and `path` is worked out only then.
pub(super) fn system_call<T, E: Into<io::Error>>(
    verb: &str,
    path: impl FnOnce() -> PathBuf,
    call: impl FnOnce() -> Result<T, E>,
) -> SysResult<T> {
    let describe = |cause: io::Error| SysError { doing: format!("{verb} {}", shown(&path())), cause };
    #[cfg(test)]
    if let Err(injected) = crate::tests::faults::before_call(verb) {
        return Err(describe(injected));
    }
    call().map_err(|cause| describe(cause.into()))
}
