//! Reviews what agents learn: a draft waits in quarantine, passes a check, and is approved.
//!
//! | To | Use |
//! |---|---|
//! | see and change how far each skill is trusted | [`Trust`], [`Standing`], [`Level`], [`Approval`] |
//! | look for injection, exfiltration and hidden text | [`Trust::scan`], [`scan_text`], [`Finding`] |
//! | run a command within limits, with evidence | [`Check`], [`Status`] |
//! | tie that evidence to a skill | [`Check::run_on`], [`CheckRecord`], [`require_check`] |
//! | check such evidence | [`validate_manifest`], [`manifest_template`] |
//! | turn a transcript into drafts | [`Transcript`], [`Learner`], [`Model`], [`Embedder`] |
//!
//! Running a check and asking a model block the thread.

mod check;
mod learn;
mod scan;
mod trust;

pub use check::manifest::manifest_template;
pub use check::record::{CheckRecord, require_check};
pub use check::validate::{Validation, validate_manifest};
pub use check::{Check, Run, Status};
pub use learn::model::{CommandModel, Embedder, Endpoint, Model};
pub use learn::transcript::Transcript;
pub use learn::{Candidate, Learned, Learner, Verdict};
pub use scan::{Finding, scan_text};
pub use trust::{Approval, ApprovalError, Level, Place, Source, Standing, Trust};
