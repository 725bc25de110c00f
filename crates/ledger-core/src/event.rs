//! News that a long or surprising operation gives while it runs.

use std::sync::Arc;

use crate::backend::Skipped;
use crate::{MassDeletion, Token};

/// Receives [`Event`]s, possibly from several threads.
pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// Something that a person watching would want to know.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Work is under way. It is over when `done` reaches `total`.
    Progress {
        /// What is being done, such as `storing`.
        task: &'static str,
        /// Files finished.
        done: usize,
        /// Files in all, or 0 if that is not known yet.
        total: usize,
    },
    /// Something that is no fault: a wait for a lock, or a trim.
    Note(String),
    /// A path of the named root could not be recorded.
    Skipped(String, Skipped),
    /// Many skills were just recorded as deleted.
    MassDeletion(MassDeletion),
    /// A change that a crash interrupted has been settled; the text says how.
    Recovered(String),
    /// A fault that did not stop the operation.
    Warning(String),
    /// A file that was just recorded seems to hold a credential that its last version did not.
    Token(Token),
}
