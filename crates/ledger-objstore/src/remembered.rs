//! What a reader remembers of each stream, and what it holds a stream against.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use ledger_core::backend::{Cache, EntryLog};
use ledger_core::{Digest, FaultKind, State};
use object_store::path::Path;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::head::{Anchor, Head, HeadFile};
use crate::keys;
use crate::listing::Fingerprint;
use crate::reading::{Finding, Reading, Source};

/// Between two readings, a reader keeps the oldest head that it saw and the newest few.
const MOST_ANCHORS: usize = 8;

/// For a bucket that is given nowhere to keep things.
#[derive(Default)]
pub(crate) struct MemoryCache(Mutex<BTreeMap<String, Vec<u8>>>);

impl Cache for MemoryCache {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    fn put(&self, key: &str, value: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into(), value.into());
    }
}

pub(crate) fn load<T: DeserializeOwned + Default>(from: &dyn Cache, key: &str) -> T {
    from.get(key).and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

pub(crate) fn save(to: &dyn Cache, key: &str, value: &impl Serialize) {
    to.put(key, &serde_json::to_vec(value).unwrap_or_default());
}

/// A stream as this machine last found it in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remembered {
    /// The key of the first signed head.
    pub(crate) key: Option<String>,
    /// Entries that it had or was said to have, oldest first.
    pub(crate) anchors: Vec<Anchor>,
    /// The `seq` of the newest signed head.
    signed_through: u64,
    /// It had the objects below this number.
    pub(crate) objects: u64,
    /// Their fingerprint.
    pub(crate) listing: Option<Fingerprint>,
    /// The gaps that its chain had when it was last read whole.
    pub(crate) breaks: BTreeSet<Digest>,
    /// What has been wrong with it since.
    pub(crate) problem: Option<String>,
    /// The accepted loss from which on all this counts.
    pub(crate) since_loss: Option<String>,
}

/// With the acceptance of a loss, every reader forgets what it saw before and goes on from here.
#[derive(Serialize, Deserialize)]
pub(crate) struct Restart {
    pub(crate) loss: String,
    pub(crate) key: Option<String>,
    pub(crate) anchor: Anchor,
}

impl Restart {
    /// The ref in the shared stream for the stream in `folder`.
    pub(crate) fn ref_name(folder: &Path) -> String {
        format!("restart/{folder}")
    }
}

impl Remembered {
    /// Whether the stream is missed if it is gone.
    pub(crate) fn has_history(&self) -> bool {
        self.key.is_some() || self.anchors.iter().any(|anchor| anchor.seq > 0)
    }

    /// Takes in a loss that has been accepted in the `shared` stream since.
    pub(crate) fn restarted(self, folder: &Path, shared: &State) -> Self {
        let restart =
            shared.get_ref(&Restart::ref_name(folder)).and_then(|saved| Restart::deserialize(&saved.value).ok());
        match restart {
            Some(Restart { loss, key, anchor }) if self.since_loss.as_ref() != Some(&loss) => {
                Self { key, anchors: vec![anchor], since_loss: Some(loss), ..Self::default() }
            }
            _ => self,
        }
    }

    /// Whether `head` could be the next after those that were seen, as far as heads alone tell.
    pub(crate) fn admits(&self, head: &Head) -> bool {
        self.key.as_ref().is_none_or(|key| *key == head.key)
            && self.anchors.iter().all(|anchor| anchor.seq < head.seq || *anchor == head.anchor())
    }

    /// For a head that it [admits](Self::admits), when the stream itself is not read.
    pub(crate) fn note_head(&mut self, head: &Head) {
        self.key = Some(head.key.clone());
        self.signed_through = head.seq;
        if self.anchors.last() != Some(&head.anchor()) {
            self.anchors.push(head.anchor());
        }
        if self.anchors.len() > MOST_ANCHORS {
            self.anchors.remove(1);
        }
    }

    /// For a stream that was read through `tip` and is in order. It has the objects below `objects`.
    pub(crate) fn note_stream(&mut self, head: &HeadFile, tip: Anchor, objects: u64, listing: Fingerprint) {
        if let Some(head) = head.signed() {
            self.note_head(head);
        }
        self.anchors = vec![tip];
        self.objects = objects;
        self.listing = Some(listing);
        self.problem = None;
    }

    /// How `reading` differs from what was seen before.
    pub(crate) fn check_stream(&self, reading: &Reading) -> Vec<Finding> {
        if let Some(lost) =
            self.anchors.iter().rev().find_map(|anchor| reading.check_anchor(*anchor, Source::EarlierReading))
        {
            return vec![lost];
        }
        // A host can take entries out of the middle, and then call that a gap of its own which it has repaired.
        let has_changed =
            self.listing.as_ref().is_some_and(|seen| *seen != reading.view.listing.fingerprint_below(self.objects));
        let seen_through = self.anchors.last().map_or(0, |anchor| anchor.seq);
        if has_changed
            && reading.audit.faults().is_empty()
            && let Some((_, link)) = reading
                .breaks()
                .into_iter()
                .find(|(name, link)| link.seq <= seen_through && !self.breaks.contains(name))
        {
            let problem =
                format!("history before seq {} has a gap, and has changed since this machine saw it", link.seq);
            let place = reading.view.locate(link.position);
            // Accepting this restarts every reader. It must not also excuse a later change before the same gap.
            let identity = format!("gap {} {:?}", link.hash, self.since_loss);
            return vec![reading.finding(&identity, FaultKind::BrokenChain, place, problem)];
        }
        Vec::new()
    }

    /// What is wrong with the head of `host`, and how `reading` differs from what it promises.
    pub(crate) fn check_head(&self, host: &str, head: &HeadFile, reading: &Reading) -> Vec<Finding> {
        let of_the_head =
            |identity: &str, problem: String| reading.finding(identity, FaultKind::BadHead, keys::head(host), problem);
        let head = match head {
            HeadFile::Signed(head) => head,
            HeadFile::Broken(problem) => return vec![of_the_head(problem, problem.clone())],
            HeadFile::Absent if self.key.is_some() => {
                return vec![of_the_head(
                    &format!("gone {}", self.signed_through),
                    "the host's signed head is gone".into(),
                )];
            }
            HeadFile::Absent => {
                let Some(key) = reading.first_empty_object_at_the_end() else { return Vec::new() };
                let problem = "the stream has lost entries: this object was emptied".into();
                return vec![reading.finding(&format!("emptied {key}"), FaultKind::BrokenChain, key, problem)];
            }
        };
        let mut findings = Vec::new();
        findings.extend(reading.check_anchor(head.anchor(), Source::Head));
        findings.extend(reading.check_checkpoint(head.checkpoint));
        if self.key.as_ref().is_some_and(|key| *key != head.key) {
            findings.push(of_the_head(&head.key, "the host's key has changed since this machine first saw it".into()));
        }
        if head.seq < self.signed_through {
            let problem =
                format!("the head was rewound: it has gone back from seq {} to {}", self.signed_through, head.seq);
            findings.push(of_the_head(&problem, problem.clone()));
        }
        if let Some(link) = reading.audit.links().iter().find(|link| link.seq > head.seq) {
            let problem = format!(
                "the entries from seq {} on are not signed: a sync is under way or broke off, or someone else added them",
                link.seq
            );
            findings.push(reading.unsigned_end(link, problem));
        }
        findings
    }
}
