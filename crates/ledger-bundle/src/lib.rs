//! Marks a good state, moves it, and rolls it out.
//!
//! | To | Use |
//! |---|---|
//! | name the state of all roots | [`Snapshot::create`], [`Snapshot::load`], [`SnapshotInfo`] |
//! | move it as a file | [`Snapshot::export`], [`Snapshot::export_mirage`], [`Snapshot::import`] |
//! | convert Mirage's state | [`Snapshot::from_mirage`], [`Snapshot::to_mirage`] |
//! | check and pack skills or an agent | [`Bundle`], [`Spec`] |
//! | publish, revert and install | [`Releases`], [`Release`] |
//! | serve agents from a store | [`BundleCache`], [`Location`] |

mod bundle;
mod cache;
mod release;
mod snapshot;
mod spec;
mod tarball;

pub use bundle::Bundle;
pub use cache::{BundleCache, LoadOptions, Loaded, Location};
pub use release::{Release, Releases};
pub use snapshot::{Snapshot, SnapshotInfo};
pub use spec::{BundleKind, McpServer, SkillSpec, Spec};

use ledger_core::{Error, Result};

/// Names become refs, folders and parts of `name@version`.
fn check_name(what: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if plain && (1..=128).contains(&name.len()) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{name:?} is not a name for {what}: use up to 128 letters, digits, `.`, `_` and `-`")))
}
