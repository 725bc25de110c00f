//! Reviews what agents learn: a draft waits in quarantine, passes a check, and is approved.
//!
//! [`Trust`] gives each skill a [`Level`], which holds for exactly one version. Skills that were there when
//! tracking began are trusted, and any change puts one in quarantine until somebody approves it. A decision
//! comes back as an `Undo`, which the ledger carries out like any other change:
//!
//! ```
//! use std::sync::Arc;
//!
//! use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
//! use ledger_core::{Ledger, Record};
//! use ledger_review::{Approval, Level, Trust};
//!
//! # pollster::block_on(async {
//! # let clock = Arc::new(ManualClock::default());
//! # let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
//! let files = Arc::new(MemoryTree::new(&["skills"]));
//! let ledger = Ledger::new(blobs, Arc::new(MemoryLog::default()), files.clone(), clock);
//! files.write("skills", "deploy/SKILL.md", "Run the tests.")?;
//! ledger.record(&Record::default()).await?;
//!
//! files.write("skills", "deploy/SKILL.md", "Run the tests, then tag the release.")?;
//! let trust = Trust::load(&ledger).await?;
//! let skill = trust.find("deploy")?;
//! assert_eq!(skill.level, Level::Quarantined);
//! assert!(trust.scan(skill).await?.is_empty());
//!
//! ledger.undo(&trust.approve(skill, &Approval::default()).await?).await?;
//! assert_eq!(Trust::load(&ledger).await?.find("deploy")?.level, Level::Trusted);
//! # Ok::<(), ledger_core::Error>(())
//! # }).unwrap();
//! ```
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
//! Running a check and asking a model block the thread. Both are reported as `tracing` events, which never hold
//! a prompt, a reply, a key or a command's arguments.

mod byte_regex;
mod check;
mod display;
mod learn;
mod lock;
mod scan;
mod skill_check;
mod trust;

pub use check::manifest::manifest_template;
pub use check::record::{CheckRecord, require_check};
pub use check::request::Check;
pub use check::run::Run;
pub use check::status::Status;
pub use check::validate::{Validation, validate_manifest};
pub use learn::candidate::{Candidate, Verdict};
pub use learn::endpoint::Endpoint;
pub use learn::model::{CommandModel, Embedder, Model};
pub use learn::transcript::Transcript;
pub use learn::{Learned, Learner};
#[doc(hidden)]
pub use learn::{is_processed, model::ASKED_BY_SKLEDGER};
pub use lock::table::Lock;
#[doc(hidden)]
pub use scan::incoming::new_findings;
#[doc(hidden)]
pub use scan::outside::OutsideScanner;
pub use scan::{Finding, scan_text};
pub use trust::Trust;
pub use trust::approve::{Approval, ApprovalError};
pub use trust::labels::{Level, Place, Source};
pub use trust::proposal::{Proposal, ProposedChange};
pub use trust::standing::Standing;

/// Locks, for the crate `skledger` alone. This may change in any release.
#[doc(hidden)]
pub mod locks {
    pub use crate::lock::approving::approve_pulled;
    pub use crate::lock::deviation::{Condition, Deviation, Rule};
    pub use crate::lock::gate::{LockGate, lock_against_writing, refusal_inside_a_tool_call};
    pub use crate::lock::locking::{LockTarget, LocksChanged, lock, unlock};
    pub use crate::lock::survey::{may_matter, survey};
    pub use crate::lock::table::LockTable;
    pub use crate::lock::take_back::{TakeBack, take_back};
    pub use crate::trust::proposal::{count_proposals, files_left_by_moves, has_draft};
}
