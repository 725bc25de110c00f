//! The ledger in an object store: S3, MinIO, R2, or a folder.
//!
//! Several machines, or *hosts*, can share one [`Bucket`]. Each has a *stream* there, which is a copy of its
//! log, and all share the blobs that hold their files' contents. A sync uploads what is new, and a lost
//! host can be rebuilt from its stream:
//!
//! ```
//! use std::sync::Arc;
//!
//! use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
//! use ledger_core::{Ledger, Record};
//! use ledger_objstore::object_store::memory::InMemory;
//! use ledger_objstore::{Bucket, SyncState};
//!
//! # futures::executor::block_on(async {
//! let clock = Arc::new(ManualClock::default());
//! let bucket = Bucket::new(Arc::new(InMemory::new()), clock.clone());
//! let new_ledger = |files: Arc<MemoryTree>| {
//!     Ledger::new(Arc::new(MemoryBlobs::new(clock.clone())), Arc::new(MemoryLog::default()), files, clock.clone())
//! };
//!
//! let files = Arc::new(MemoryTree::new(&["skills"]));
//! files.write("skills", "deploy/SKILL.md", "Run the tests first.")?;
//! let laptop = new_ledger(files);
//! laptop.record(&Record::default()).await?;
//! // A real host saves its state in the last argument, to go on from there next time.
//! bucket.sync(&laptop, "laptop", &mut SyncState::default(), &|_state| Ok(())).await?;
//!
//! let new_files = Arc::new(MemoryTree::new(&["skills"]));
//! bucket.recover("laptop", &new_ledger(new_files.clone()), "desktop").await?;
//! assert_eq!(new_files.content("skills", "deploy/SKILL.md").unwrap(), "Run the tests first.");
//! # Ok::<(), ledger_core::Error>(())
//! # }).unwrap();
//! ```
//!
//! | To | Use |
//! |---|---|
//! | reach a bucket | [`Bucket::new`] on any `ObjectStore`, or [`Bucket::connect`] with [`Connection`] |
//! | build a `Ledger` straight on it | [`Bucket::blobs`] and [`Bucket::host_log`] |
//! | keep a local ledger's copy there | [`Bucket::sync`] with [`SyncState`] |
//! | rebuild a lost host | [`Bucket::recover`] |
//! | compare hosts | [`Bucket::hosts`], [`HostReport`] |
//! | free what no host needs | [`Bucket::gc`] |
//! | tell an unreachable bucket from wrong credentials | [`BucketFailure`] |
//!
//! [`Bucket::connect`] gives a client that needs a tokio runtime. Nothing else here does.
//! Requests, failures and syncs are reported as `tracing` events, which never hold credentials or contents.

mod aws_settings;
mod blobs;
mod bucket;
mod census;
mod client;
mod connect;
mod credential_process;
mod failure;
mod fleet;
mod gc;
mod head;
mod hosts;
mod keys;
mod listing;
mod log;
mod losses;
mod news;
mod own_stream;
mod policy;
mod profiles;
mod reader;
mod reading;
mod recover;
mod redactions;
mod remembered;
mod repair;
mod shared;
mod spool;
mod sync;
mod sync_state;
mod transport;
mod verify;
mod view;

pub use blobs::BucketBlobs;
pub use bucket::Bucket;
pub use connect::Connection;
pub use failure::{BucketFailure, BucketFailureKind};
pub use fleet::{Difference, HostReport};
pub use gc::BucketGc;
pub use hosts::Host;
pub use log::BucketLog;
pub use object_store;
pub use policy::Role;
pub use sync::Synced;
pub use sync_state::SyncState;
#[doc(hidden)]
pub use {
    census::Sighting,
    head::{Head, HostStatus},
    news::{Bookmark, News},
    reader::Reader,
    recover::FetchedStream,
    redactions::Erasure,
    shared::Shared,
    sync::SignedSync,
};
