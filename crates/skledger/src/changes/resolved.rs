//! The one form that every change to the roots takes before it is planned.

use ledger_core::Undo;

use super::pull::PulledRelease;
use crate::review::Review;

/// A request whose names, paths and times have been looked up.
#[derive(Clone, Debug)]
pub(super) struct Resolved {
    /// What the core is asked to do.
    pub(super) undo: Undo,
    pub(super) heading: Option<String>,
    pub(super) review: Option<Review>,
    pub(super) pulled: Option<PulledRelease>,
    /// What to suggest in a conflict, if not what an undo would.
    pub(super) conflict_hint: Option<&'static str>,
}

impl From<Undo> for Resolved {
    fn from(undo: Undo) -> Self {
        Self { undo, heading: None, review: None, pulled: None, conflict_hint: None }
    }
}
