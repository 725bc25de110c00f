//! An audit ledger with exact undo for agent skills.
//!
//! A [`Ledger`] watches *roots*, the folders in which agents keep skills. [`Ledger::record`] compares them with what
//! it knew, stores each new content as a *blob* named by its SHA-256, and appends an [`Entry`] to the log for each
//! skill that changed. [`Ledger::undo`] takes entries back, wholly or not at all, and records that too.
//!
//! This crate touches no file, socket, clock or random source and needs no runtime. It reaches the world through the
//! traits in [`backend`]: `ledger-fs` implements them on disk, and [`memory`] does so for tests and for this example.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
//! use ledger_core::{Actor, Ledger, Origin, Record, Undo};
//!
//! # futures::executor::block_on(async {
//! let clock = Arc::new(ManualClock::default());
//! let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
//! let roots = Arc::new(MemoryTree::new(&["skills"]));
//! let ledger = Ledger::new(blobs, Arc::new(MemoryLog::default()), roots.clone(), clock);
//!
//! // The first record of a root is its baseline.
//! roots.write("skills", "greet/SKILL.md", "Say hello.")?;
//! ledger.record(&Record::default()).await?;
//!
//! // An agent edits the skill, and the edit is recorded on its account.
//! roots.write("skills", "greet/SKILL.md", "Say nothing.")?;
//! let recorded = ledger.record(&Record::new(Origin::new(Actor::Agent))).await?;
//! let edit = &recorded.entries[0];
//! assert_eq!(edit.action, "edit");
//!
//! // A plan shows what an undo would do, and writes nothing.
//! let undo = Undo::entries([&edit.id]);
//! let plan = ledger.plan(&undo).await?;
//! assert_eq!(plan.steps[0].change.path.to_string(), "greet/SKILL.md");
//!
//! ledger.undo(&undo.expecting(plan.fingerprint())).await?;
//! assert_eq!(roots.content("skills", "greet/SKILL.md").unwrap(), "Say hello.");
//! # Ok::<(), ledger_core::Error>(())
//! # }).unwrap();
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | record, read history, undo | [`Ledger`], with [`Record`], [`Filter`] and [`Undo`] |
//! | change a skill and record that | [`Ledger::edit_skill`], [`SkillEdit`], [`Manifest`] |
//! | say who made a change | [`Origin`], [`Actor`] |
//! | read one change | [`Entry`], [`Item`], [`FileDiff`] |
//! | look at recorded folders | [`State`], [`Tree`], [`Node`], [`RelPath`], [`Digest`] |
//! | see what an undo would do | [`Plan`], [`Omission`] |
//! | build on it | [`Ref`], [`Transaction`], [`Amendment`] |
//! | keep the store bounded and sound | [`Retention`], [`GcPlan`], [`Redaction`], [`Report`], [`Loss`] |
//! | copy history elsewhere and back | [`Ledger::push`], [`Mark`], [`Ledger::recover_from`] |
//! | bring your own storage | the traits in [`backend`], and the `conformance` feature to check it |
//! | test without a disk | the backends in [`memory`] |
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | skill | A folder with a `SKILL.md`, or a link. The folders above it are *categories*, and its other files *support files*. |
//! | inner skill | A skill inside another. It has a name, but its changes are in the entries of the outermost. |
//! | place | A root's name and a path in it. A skill stays the same skill when its place changes. |
//! | batch | The entries of one scan or command. |
//! | chain | Each entry of ours has a number, `seq`, and the digest of the line before it, so a lost or edited line shows. |
//! | state | What the log says is in the roots now. Applying an entry to it is called *folding* the entry. |
//! | checkpoint | The state as of the entries that a *trim* has dropped from the front of the log. |
//! | ref | A named value in the state, such as a snapshot or a trust level, which can keep blobs alive. |
//! | filled | A file that left its skill just before the skill was deleted, and that the deletion lists so that it comes back too. |
//! | clutter | What operating systems and editors drop into a folder, such as `.DS_Store`. Scans ignore it. |
//! | hold | A block or a quarantine: a person took the skill out of its root. |
//! | other writer | A program with its own history of a root, such as Hermes Agent. The lines of that history are *rows*. |
//!
//! The steps of an operation are [`tracing`] events at the level `debug`. They never hold a content or a message.

pub mod action;
mod attribution;
pub mod backend;
mod cached_state;
mod cached_tree;
mod checkpoint;
mod clutter;
#[cfg(feature = "conformance")]
pub mod conformance;
mod copy_on_write;
mod deleted;
mod derived;
mod diff;
mod difference;
mod digest;
mod entry;
mod error;
mod event;
mod fault;
mod identity;
mod item;
mod lazy;
mod ledger;
pub mod limits;
mod loss;
mod manifest;
pub mod memory;
mod origin;
mod path;
mod plan;
mod secrets;
mod skill;
mod state;
#[cfg(test)]
mod tests;
mod time;
mod tree;

#[doc(hidden)]
pub use attribution::Attribution;
#[doc(hidden)]
pub use clutter::is_clutter;
pub use diff::{Content, DiffLine, FileDiff, Hunk};
pub use digest::{Digest, Hasher};
pub use entry::{Entry, EntryId, Ref};
pub use error::{Error, Result};
pub use event::{Event, Observer};
pub use fault::{Fault, FaultKind};
pub use item::Item;
pub use ledger::*;
pub use loss::Loss;
#[doc(hidden)]
pub use manifest::LooseManifest;
pub use manifest::Manifest;
pub use origin::{Actor, Origin};
pub use path::{RelPath, printable};
pub use plan::deletions::MassDeletion;
pub use plan::edit::SkillEdit;
#[doc(hidden)]
pub use plan::effects::{Effect, Fate};
#[doc(hidden)]
pub use plan::leftovers::{database_of, is_named_like_a_database};
pub use plan::omission::{NoMatch, Omission, OmissionReason};
pub use plan::retention::Retention;
pub use plan::steps::{Conflict, Decision, Plan, Step};
pub use secrets::{Token, find_tokens};
pub use skill::Skill;
#[doc(hidden)]
pub use skill::{is_archived, is_manifest_name};
pub use state::State;
pub use time::Timestamp;
pub use tree::{Change, Node, Tree};
