//! An audit ledger with exact undo for agent skills.
//!
//! This crate touches no file, socket, clock or random source and needs no runtime.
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

pub mod action;
pub mod backend;
mod cached_state;
mod checkpoint;
#[cfg(feature = "conformance")]
pub mod conformance;
mod copy_on_write;
mod deleted;
mod diff;
mod digest;
mod entry;
mod error;
mod event;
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
mod time;
mod tree;

pub use diff::{Content, DiffLine, FileDiff, Hunk};
pub use digest::{Digest, Hasher};
pub use entry::{Entry, EntryId, Ref};
pub use error::{Error, Result};
pub use event::{Event, Observer};
pub use item::Item;
pub use ledger::*;
pub use loss::Loss;
pub use manifest::Manifest;
pub use origin::{Actor, Origin};
pub use path::{RelPath, printable};
pub use plan::deletions::MassDeletion;
pub use plan::edit::SkillEdit;
pub use plan::omission::{NoMatch, Omission, OmissionReason};
pub use plan::retention::Retention;
pub use plan::steps::{Conflict, Decision, Plan, Step};
pub use secrets::{Token, find_tokens};
pub use skill::Skill;
pub use state::State;
pub use time::Timestamp;
pub use tree::{Change, Node, Tree};
