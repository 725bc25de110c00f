//! Marks a good state, moves it, and rolls it out.
//!
//! A [`Snapshot`] gives the state of all roots a name, and can be saved as a file. A [`Bundle`] is a skill, some
//! skills or an agent, checked and packed. Publishing one makes it a numbered [`Release`], which other
//! ledgers can pull. A pull is a change like any other, so it keeps local edits and can be undone:
//!
//! ```
//! use ledger_bundle::{Bundle, Releases};
//! use ledger_core::Origin;
//! use ledger_fs::Store;
//!
//! # futures::executor::block_on(async {
//! # let home = tempfile::tempdir()?;
//! # let [work, skills] = ["work", "skills"].map(|name| home.path().join(name));
//! # std::fs::create_dir(&work)?;
//! # std::fs::create_dir(&skills)?;
//! let mut store = Store::open_or_new(&home.path().join("store"))?;
//! store.edit(|config| config.add_root(&skills, "skills"))?;
//! let ledger = store.ledger()?;
//!
//! std::fs::write(work.join("SKILL.md"), "---\nname: deploy\ndescription: Ships a release.\n---\nRun the tests.")?;
//! // For a fleet, the releases are kept in a ledger on a bucket's shared stream.
//! let releases = Releases::new(ledger.clone());
//! let (release, _is_new) = releases.publish("ops", &Bundle::open(&work)?, &Origin::default()).await?;
//! assert_eq!(release.to_string(), "ops@1");
//!
//! let install = releases.pull(&release, &ledger, "skills").await?;
//! ledger.undo(&install).await?;
//! assert!(skills.join("deploy/SKILL.md").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```
//!
//! | To | Use |
//! |---|---|
//! | name the state of all roots | [`Snapshot::create`], [`Snapshot::load`], [`SnapshotInfo`] |
//! | move it as a file | [`Snapshot::export`], [`Snapshot::export_mirage`], [`Snapshot::import`] |
//! | convert the state of Mirage, a virtual file system for agents | [`Snapshot::from_mirage`], [`Snapshot::to_mirage`] |
//! | check and pack skills or an agent | [`Bundle`], [`Spec`] |
//! | publish, revert and install | [`Releases`], [`Release`] |
//! | serve agents from a store | [`BundleCache`], [`Location`] |

mod bundle;
mod cache;
mod hashing;
mod name;
mod packed;
mod release;
mod snapshot;
mod spec;
mod tarball;

pub use bundle::Bundle;
pub use cache::{BundleCache, LoadOptions, Loaded, Location};
#[doc(hidden)]
pub use release::{Incoming, SeenReleases, Subscription, Vetting, Wanted};
pub use release::{Release, Releases, Signer};
pub use snapshot::{Snapshot, SnapshotInfo};
pub use spec::{BundleKind, McpServer, SkillSpec, Spec};
