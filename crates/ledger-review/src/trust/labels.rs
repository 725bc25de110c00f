//! The words that describe a skill: its level, its source and its place.

use serde::{Deserialize, Serialize};

use crate::display::display_as_in_json;

/// Advice to loaders and CI, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Use it as it is.
    Trusted,
    /// Approved, but a loader may want to sanitise it.
    Verified,
    /// Nobody has approved this version.
    #[default]
    Quarantined,
    /// No version may be used or approved.
    Blocked,
}

/// Where a skill came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// Found in a root.
    #[default]
    Local,
    /// Shipped with an agent.
    Bundled,
    /// From elsewhere, as every draft is.
    Hub,
    /// From a file that someone passed on.
    File,
}

/// Where a skill's files are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// In its root, where agents load it.
    Live,
    /// Moved out of its root, into the store.
    Held,
    /// In the store, and never yet in a root.
    Draft,
}

display_as_in_json!(Level, Source, Place);
