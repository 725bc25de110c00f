//! What a host remembers between syncs.

use std::collections::BTreeSet;
use std::time::Duration;

use ledger_core::{Digest, Mark, Timestamp};
use serde::{Deserialize, Serialize};

use crate::listing::Fingerprint;
use crate::reading::Finding;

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
    /// Those of them that were in this host's own log at the last sync. It may have heard of one before it made it.
    pub(crate) own_redactions: BTreeSet<Digest>,
    /// This host's redactions whose blobs are still in the bucket, since its credentials cannot erase them.
    #[doc(hidden)]
    pub waiting_redactions: BTreeSet<Digest>,
    /// The digest of the checkpoint that this host has put at the start of its stream.
    pub(crate) checkpoint: Option<Digest>,
    /// The stream as this host left it. Without it, the next sync reads the stream and takes its checkpoint as it is.
    pub(crate) listing: Option<Fingerprint>,
    /// The fingerprint of the key with which this host last signed a head for the stream.
    pub(crate) signed_with: Option<String>,
    /// Set if a repair could not find all entries through this `seq` again.
    pub(crate) lost_through: Option<u64>,
    /// Where the next check of an older part of the stream starts.
    pub(crate) next_block: u64,
    /// What was wrong with the stream when it was last read.
    pub(crate) faults: Vec<OwnFault>,
    #[serde(rename = "bucket")]
    pub(crate) bucket_id: String,
    /// Where release 0.1.0 goes on reading the shared stream.
    #[serde(rename = "shared")]
    pub(crate) shared_position: u64,
    #[serde(rename = "routine_at")]
    pub(crate) upkeep: Upkeep,
}

impl SyncState {
    /// The id of the bucket that it is about, which may be empty.
    #[doc(hidden)]
    pub fn bucket_id(&self) -> &str {
        &self.bucket_id
    }

    /// What the last sync found wrong with this host's stream.
    #[doc(hidden)]
    pub fn problem(&self) -> Option<&str> {
        self.faults.iter().find(|fault| !fault.is_accepted).map(|fault| fault.text.as_str())
    }

    /// What is wrong with this host's stream and was accepted. The store may still have what the bucket lacks.
    #[doc(hidden)]
    pub fn accepted_problem(&self) -> Option<&str> {
        self.faults.iter().find(|fault| fault.is_accepted).map(|fault| fault.text.as_str())
    }

    /// Forgets all about the stream. The redactions that this host has seen stay.
    pub(crate) fn start_over(&mut self, mark: Mark) {
        self.forget_what_the_stream_holds();
        self.mark = mark;
        self.signed_with = None;
    }

    /// For a stream that is to be filled again, and stays this host's.
    pub(crate) fn forget_what_the_stream_holds(&mut self) {
        self.mark = Mark::default();
        self.checkpoint = None;
        self.listing = None;
        self.lost_through = None;
        self.next_block = 0;
        self.faults.clear();
    }

    /// To be saved before this host trims its stream, so that it takes the new checkpoint for its own.
    #[doc(hidden)]
    pub fn expect_a_trim(&mut self) {
        self.listing = None;
    }
}

/// Something wrong with a host's own stream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OwnFault {
    /// What it is accepted by.
    pub(crate) name: String,
    pub(crate) text: String,
    /// `Store::trim_limit` reads this key, as it does the mark's `seq`.
    pub(crate) is_accepted: bool,
}

impl OwnFault {
    /// Every command reads the saved state, so that has to stay small.
    pub(crate) const MOST_KEPT: usize = 20;

    pub(crate) fn of(finding: &Finding) -> Self {
        Self { name: finding.name.clone(), text: finding.fault.to_string(), is_accepted: false }
    }
}

/// What a sync does daily even if nothing is new: it fills its stream again if that is wholly gone, erases redacted
/// blobs that have come back, and tells hosts on release 0.1.0 that it is alive.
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
