//! An audit ledger with exact undo for AI agents' skills: all that the `skledger` command does, as a library.
//!
//! A skill is a folder with a `SKILL.md`, and a *root* is a folder of skills that is tracked. The ledger
//! compares each root with what it last recorded, and appends an [`Entry`] for each skill that differs.
//! Any entry can be taken back.
//!
//! [`Skledger`] has a method for each command. [`Skledger::open`] opens the user's own store, and
//! [`Skledger::builder`] takes another folder, or backends of your own.
//!
//! ```
//! use skledger::{AddRootRequest, Skledger, UndoRequest, Who};
//!
//! # pollster::block_on(async {
//! let folder = tempfile::tempdir()?;
//! let skill = folder.path().join("skills/greet/SKILL.md");
//! std::fs::create_dir_all(folder.path().join("skills/greet"))?;
//! std::fs::write(&skill, "Say hello.\n")?;
//!
//! let ledger = Skledger::builder().store(folder.path().join("store")).build();
//! ledger.add_root(AddRootRequest::new(folder.path().join("skills"))).await?;
//!
//! let call = ledger.begin_call(Who::agent("turn-17")).await?;
//! std::fs::write(&skill, "Say nothing.\n")?;
//! call.end().await?;
//!
//! let plan = ledger.plan(UndoRequest::session("turn-17")).await?;
//! assert_eq!(plan.report.plan.steps.len(), 1);
//! plan.carry_out().await?;
//! assert_eq!(std::fs::read_to_string(&skill)?, "Say hello.\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! # What every method has in common
//!
//! - **It never blocks your runtime**, and needs no particular one. The work is done on a thread of its
//!   own, and runs to its end even if you drop the future.
//! - **Its result is the command's JSON** when it is serialized. It may have more fields than that. Look at
//!   `warnings`, `failure` and `failures`: the command exits with 1 for a failure, though the rest of its work is done.
//! - **It asks nothing.** Where the command would ask, a method whose name starts with `plan` gives a plan,
//!   and carrying that out is a second step.
//! - **An [`Error`] is data**: a [kind](Error::kind), a source, candidates and a [hint](Error::hint).
//! - **News on the way** goes to the [observer](Skledger::with_observer), and steps to `tracing`.
//!
//! | To | Use |
//! |---|---|
//! | track folders | [`init`](Skledger::init), [`add_root`](Skledger::add_root) |
//! | find and mend what is unprotected | [`doctor`](Skledger::doctor), [`plan_fixes`](Skledger::plan_fixes) |
//! | record changes | [`record`](Skledger::record), [`begin_call`](Skledger::begin_call), [`watch`](Skledger::watch), with [`Who`] |
//! | see what happened | [`status`](Skledger::status), [`log`](Skledger::log), [`diff`](Skledger::diff), [`History`] |
//! | ask who wrote what, and what broke it | [`sessions`](Skledger::sessions), [`cat`](Skledger::cat), [`blame`](Skledger::blame), [`bisect`](Skledger::bisect) |
//! | take it back | [`undo`](Skledger::undo), [`restore`](Skledger::restore), or [`plan`](Skledger::plan) first |
//! | keep a copy in a bucket | [`set_remote`](Skledger::set_remote), [`sync`](Skledger::sync), [`recover`](Skledger::recover) |
//! | run a fleet | [`fleet`](Skledger::fleet), [`remote_policy`](Skledger::remote_policy), [`promote`](Skledger::promote), [`log_since_cursor`](Skledger::log_since_cursor) |
//! | name a state, or ship skills | [`create_snapshot`](Skledger::create_snapshot), [`publish`](Skledger::publish), [`pull`](Skledger::pull) |
//! | keep agents from changing a skill | [`lock`](Skledger::lock), [`unlock`](Skledger::unlock), [`enforce`](Skledger::enforce), [`run_hook`](Skledger::run_hook) |
//! | review skills | [`review`](Skledger::review), [`approve`](Skledger::approve), [`run_check`](Skledger::run_check) |
//! | keep the store sound and small | [`verify`](Skledger::verify), [`gc`](Skledger::gc), [`plan_redact`](Skledger::plan_redact) |
//! | bring your own storage | [`Builder::backends`], the traits in [`backend`], and the feature `conformance` |

mod address;
mod background_packing;
mod bucket;
mod change_report;
mod changes;
mod commands;
mod copies;
mod coverage;
mod earlier_state;
mod error;
#[doc(hidden)]
pub mod front_end;
mod handle;
mod hermes;
mod history;
mod hook_process;
mod hook_warnings;
mod input;
mod learning;
mod local_files;
mod locks;
mod lost_roots;
mod moved_store;
mod notices;
mod open;
mod output_file;
mod patch;
mod review;
mod roots;
mod sarif;
mod saved;
mod shell;
mod size;
mod snapshot_roots;
mod unheard;
mod warnings;
mod when;
mod who;
mod wording;
mod worker;

pub use address::RemoteAddress;
pub use bucket::ReleaseKey;
pub use change_report::ChangeReport;
pub use changes::*;
pub use commands::*;
pub use coverage::{Gap, GapCode};
pub use error::{Error, ErrorKind, Result};
pub use handle::{Builder, Skledger};
pub use history::History;
pub use input::Input;
pub use ledger_agents::{Agent, HookEvent, HookReply};
pub use ledger_bundle::{BundleKind, McpServer, Release, Signer, SkillSpec, SnapshotInfo, Spec};
/// What a backend fails with, and the [source](std::error::Error::source) of most [`Error`]s.
pub use ledger_core::Error as CoreError;
#[cfg(feature = "conformance")]
pub use ledger_core::conformance;
pub use ledger_core::{
    Actor, Change, Conflict, Content, Decision, DiffLine, Digest, Entry, EntryId, Event, Fault, FaultKind, FileDiff,
    Hasher, Hunk, Item, Loss, MassDeletion, NoMatch, Node, Omission, OmissionReason, Plan, Pushed, Ref, RelPath,
    Report, Session, Skill, Step, Timestamp, Token, Tree, action, backend, printable,
};
pub use ledger_fs::parse_duration;
pub use ledger_objstore::{BucketGc, Difference, HostReport, Role, Synced};
pub use ledger_review::{
    Candidate, Check, CheckRecord, Finding, Learned, Level, Lock, Place, Proposal, ProposedChange, Source, Standing,
    Status, Verdict, manifest_template,
};
pub use locks::enforce::{EnforceReport, SparedFile, TakenBack};
pub use output_file::FilePlan;
pub use review::Review;
pub use roots::RootSummary;
pub use size::{LargeFile, StoreSize};
pub use who::Who;
