//! Damage that took entries from the log, as the refs of a repair record it.

use serde::{Deserialize, Serialize};

use crate::{Digest, FaultKind, Ref, State};

/// Under this prefix, a ref records each fault of the log that a repair has dealt with.
pub(crate) const DAMAGE: &str = "damage/";
/// `snapshot/<name>` has the `seq` of the last entry that it includes. This is all that the core knows of it.
const SNAPSHOTS: &str = "snapshot/";
const SNAPSHOT_SEQ: &str = "seq";

/// A place where entries were lost or changed. Nobody can know which blobs they named, so none is
/// collected until a person [accepts](crate::Ledger::accept_loss) that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// What to accept it by.
    pub name: String,
    /// Where it was found.
    pub place: String,
    /// What was wrong there.
    pub problem: String,
}

impl Loss {
    /// For a loss that only a comparison with another source shows.
    #[doc(hidden)]
    pub fn new(name: String, place: String, problem: String) -> Self {
        Self { name, place, problem }
    }
}

/// The value of a ref under [`DAMAGE`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DamageRecord {
    pub(crate) kind: String,
    pub(crate) place: String,
    pub(crate) problem: String,
    /// Where entries are missing: the `seq` before them, and the first whose state is whole again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lost_after: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) whole_from: Option<u64>,
    /// When a person accepted the loss.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) accepted: Option<String>,
}

impl DamageRecord {
    pub(crate) fn read(damage_ref: &Ref) -> Self {
        Self::deserialize(&damage_ref.value).unwrap_or_default()
    }

    /// A malformed line in an unbroken chain was never an entry of ours, so nothing went with it.
    pub(crate) fn awaits_acceptance(&self) -> bool {
        let is_malformed_line = serde_json::json!(FaultKind::MalformedLine) == self.kind;
        self.accepted.is_none() && !is_malformed_line
    }
}

impl State {
    /// The losses that a repair has recorded and no person has accepted.
    pub fn unaccepted_losses(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        for (key, damage_ref) in self.refs(DAMAGE) {
            let record = DamageRecord::read(damage_ref);
            if record.awaits_acceptance() {
                losses.push(Loss { name: loss_name(key), place: record.place, problem: record.problem });
            }
        }
        losses
    }

    /// The `seq` before the newest gap in the log that a repair has recorded.
    pub(crate) fn last_repaired_gap_after(&self) -> Option<u64> {
        self.refs(DAMAGE).filter_map(|(_, damage_ref)| DamageRecord::read(damage_ref).lost_after).max()
    }

    /// Whether a gap was repaired after the entry `seq`. Its lost entries may then have come after that one too.
    pub(crate) fn has_repaired_gap_since(&self, seq: u64) -> bool {
        self.refs(DAMAGE)
            .filter_map(|(_, damage_ref)| DamageRecord::read(damage_ref).whole_from)
            .any(|repair| repair > seq)
    }

    /// Once the end of the log is lost, new entries take its numbers again. A snapshot that was made in the
    /// lost part has to count as made before all of them.
    pub(crate) fn keep_snapshots_within_the_log(&mut self) {
        let mut corrected = Vec::new();
        for (name, snapshot) in self.refs(SNAPSHOTS) {
            if snapshot.value[SNAPSHOT_SEQ].as_u64().is_some_and(|seq| seq > self.seq) {
                let mut snapshot = snapshot.clone();
                snapshot.value[SNAPSHOT_SEQ] = self.seq.into();
                corrected.push((format!("{SNAPSHOTS}{name}"), snapshot.into()));
            }
        }
        self.refs.extend(corrected);
    }

    pub(crate) fn damage_record(&self, key: &Digest) -> Option<DamageRecord> {
        self.get_ref(&format!("{DAMAGE}{key}")).map(DamageRecord::read)
    }
}

/// As much of a ref's key as a person has to type.
pub(crate) fn loss_name(key: &str) -> String {
    key.chars().take(12).collect()
}
