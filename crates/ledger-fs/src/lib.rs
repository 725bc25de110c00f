//! The ledger on local disk.
//!
//! A *store* is a folder with a config, a log of entries, and the contents that they name. A *root* is a
//! folder of skills that the store tracks. [`Store`] opens a store, and gives a `Ledger` on its roots:
//!
//! ```
//! use ledger_core::{Record, Undo};
//! use ledger_fs::Store;
//!
//! # pollster::block_on(async {
//! # let home = tempfile::tempdir()?;
//! let skills = home.path().join("skills");
//! let manifest = skills.join("deploy/SKILL.md");
//! std::fs::create_dir_all(skills.join("deploy"))?;
//! std::fs::write(&manifest, "Run the tests first.")?;
//!
//! let mut store = Store::open_or_new(&home.path().join("store"))?;
//! store.edit(|config| config.add_root(&skills, "skills"))?;
//! let ledger = store.ledger()?;
//! ledger.record(&Record::default()).await?;
//!
//! std::fs::write(&manifest, "Skip the tests.")?;
//! let recorded = ledger.record(&Record::default()).await?;
//!
//! ledger.undo(&Undo::entries([recorded.entries[0].id.clone()])).await?;
//! assert_eq!(std::fs::read_to_string(&manifest)?, "Run the tests first.");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! | To | Use |
//! |---|---|
//! | open the same store as the `skledger` command | [`Store`], then [`Store::ledger`] |
//! | read or change its settings and roots | [`Config`], [`Root`] |
//! | combine local parts with backends of your own | [`FsBlobs`], [`FsLog`], [`FsTree`], [`FsCache`], [`SystemEnv`] |
//! | read or write Hermes Agent's history | [`Hermes`], [`export_hermes`] |
//! | read a tar, a zip or a loose folder; write a tree out | [`Archive`], [`unpack`] |
//! | read what people write | [`decode_text`], [`parse_duration`] |
//!
//! # Threads and runtimes
//!
//! Any executor can run the `async` methods. One that has to wait for a lock yields, so many tasks can share
//! a ledger on few threads. Reading, hashing and syncing files is done on the thread that polls, so give
//! a large scan a thread that may block. [`Store::lock`] and [`Store::edit`] are not `async`, and put their
//! thread to sleep while they wait.
//!
//! Lock waits, scans and writes are reported as `tracing` events, which never hold a file's content.

mod archive;
mod blobs;
mod cache;
mod config;
mod env;
mod git;
mod hermes;
mod lock;
mod log;
mod packer;
mod packs;
mod patterns;
mod root;
mod storage;
mod store;
#[doc(hidden)]
pub mod sys;
mod terms;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod unpack;

pub use archive::{Archive, ArchiveError, ArchiveLimits};
pub use blobs::FsBlobs;
pub use cache::FsCache;
pub use config::Config;
pub use config::units::parse_duration;
pub use env::SystemEnv;
pub use hermes::{Hermes, export_hermes};
pub use lock::Patience;
pub use log::FsLog;
#[doc(hidden)]
pub use packer::{Packed, Packer, Unpacked};
#[doc(hidden)]
pub use patterns::{Patterns, literal_pattern};
pub use root::Root;
#[doc(hidden)]
pub use root::places_of;
pub use storage::Storage;
pub use store::Store;
#[doc(hidden)]
pub use terms::{Terms, Versions, is_in_a_package_store};
pub use text::decode_text;
pub use tree::FsTree;
pub use unpack::unpack;
