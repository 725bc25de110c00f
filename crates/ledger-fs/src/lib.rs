//! The ledger on local disk.
//!
//! | To | Use |
//! |---|---|
//! | open the same store as the `skledger` command | [`Store`], then [`Store::ledger`] |
//! | read or change its settings and roots | [`Config`], [`Root`] |
//! | give such a store a log and blobs of your own | [`Storage`], [`Store::open_on`] |
//! | combine local parts with backends of your own | [`FsBlobs`], [`FsLog`], [`FsTree`], [`FsCache`], [`SystemEnv`] |
//! | read or write Hermes Agent's history | [`Hermes`], [`export_hermes`] |
//! | read a tar, a zip or a loose folder; write a tree out | [`Archive`], [`unpack`] |
//! | read what people write | [`decode_text`], [`parse_duration`] |
//!
//! The methods are `async` to fit the traits, but block while they work. Any executor can run them;
//! on a shared runtime, give them a blocking thread.

mod archive;
mod blobs;
mod cache;
mod config;
mod content;
mod env;
mod hermes;
mod lock;
mod log;
mod storage;
mod store;
#[doc(hidden)]
pub mod sys;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use archive::{Archive, ArchiveError, ArchiveLimits, unpack};
pub use blobs::FsBlobs;
pub use cache::FsCache;
pub use config::units::parse_duration;
pub use config::{Config, Root};
pub use env::SystemEnv;
pub use hermes::{Hermes, export_hermes};
pub use lock::Patience;
pub use log::FsLog;
pub use storage::Storage;
pub use store::Store;
pub use text::decode_text;
pub use tree::FsTree;
