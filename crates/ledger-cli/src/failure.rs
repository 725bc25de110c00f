//! How a command ends if it does not succeed.

use skledger::{Error, ErrorKind};

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// It is still to be shown.
    Error { error: Error, exit_code: u8 },
    /// A check found something, or part of the work failed, and the command has printed that.
    AlreadyShown,
}

impl Failure {
    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Error { exit_code, .. } => *exit_code,
            Self::AlreadyShown => 1,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit_code = match error.kind() {
            ErrorKind::Usage => 2,
            ErrorKind::Conflict | ErrorKind::StalePlan => 3,
            _ => 1,
        };
        Self::Error { error, exit_code }
    }
}

/// For a report whose command did its work, and may have left something undone.
pub(crate) fn fail_with(failure: Option<Error>) -> Outcome {
    match failure {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}
