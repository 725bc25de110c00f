//! The ledger in an object store: S3, MinIO, R2, or a folder.
//!
//! | To | Use |
//! |---|---|
//! | reach a bucket | [`Bucket::new`] on any `ObjectStore`, or [`Bucket::connect`] with [`Connection`] |
//! | build a `Ledger` straight on it | [`Bucket::blobs`] and [`Bucket::host_log`] |
//! | keep a local ledger's copy there | [`Bucket::sync`] with [`SyncState`] |
//! | rebuild a lost host | [`Bucket::recover`] |
//! | compare hosts | [`Bucket::hosts`], [`HostReport`] |
//! | free what no host needs | [`Bucket::gc`] |
//!
//! [`Bucket::connect`] gives a client that needs a tokio runtime. Nothing else here does.

mod blobs;
mod bucket;
mod connect;
mod failure;
mod fleet;
mod gc;
mod log;
mod profiles;
mod sync;
mod verify;

pub use blobs::BucketBlobs;
pub use bucket::{Bucket, Host};
pub use connect::Connection;
pub use failure::{BucketFailure, BucketFailureKind};
pub use fleet::{Difference, HostReport};
pub use gc::BucketGc;
pub use log::BucketLog;
pub use object_store;
pub use sync::{SyncState, Synced};
