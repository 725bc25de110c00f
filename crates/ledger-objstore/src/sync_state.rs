//! What a host remembers between syncs.

use std::collections::BTreeSet;
use std::time::Duration;

use ledger_core::{Digest, Mark, Timestamp};
use serde::{Deserialize, Serialize};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// What a host remembers between syncs. Losing it costs requests, and no history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SyncState {
    /// The stream that this host writes.
    pub host: String,
    /// How far that stream has come.
    #[serde(flatten)]
    pub mark: Mark,
    /// When the last sync ended.
    pub synced_at: Option<String>,
    /// What any host has redacted.
    pub redacted: BTreeSet<Digest>,
    #[serde(rename = "bucket")]
    pub(crate) bucket_id: String,
    /// Where to go on reading the shared stream.
    #[serde(rename = "shared")]
    pub(crate) shared_position: u64,
    #[serde(rename = "routine_at")]
    pub(crate) upkeep: Upkeep,
}

/// What a sync does daily even if nothing is new: it checks that its stream is still there, erases redacted
/// blobs from the trash, and says that the host is alive.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub(crate) enum Upkeep {
    #[default]
    NeverDone,
    /// A new redaction makes it due at once.
    Requested,
    DoneAt(Timestamp),
}

impl Upkeep {
    pub(crate) fn is_due(self, now: Timestamp) -> bool {
        match self {
            Self::NeverDone | Self::Requested => true,
            Self::DoneAt(then) => then <= now.minus(UPKEEP_INTERVAL),
        }
    }
}

/// It is stored as a time in microseconds, with two special values.
impl From<i64> for Upkeep {
    fn from(stored: i64) -> Self {
        match stored {
            0 => Self::NeverDone,
            i64::MIN => Self::Requested,
            micros => Self::DoneAt(Timestamp::from_micros(micros)),
        }
    }
}

impl From<Upkeep> for i64 {
    fn from(upkeep: Upkeep) -> Self {
        match upkeep {
            Upkeep::NeverDone => 0,
            Upkeep::Requested => i64::MIN,
            Upkeep::DoneAt(time) => time.as_micros(),
        }
    }
}
