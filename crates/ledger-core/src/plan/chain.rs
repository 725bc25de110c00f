//! Checks that each chained line follows from the one before.

use crate::{Digest, Entry, State};

/// A line at which the chain does not hold.
#[derive(Clone)]
pub(crate) struct Break {
    /// Names this break and no other, so that a repair can record it.
    pub(crate) key: Digest,
    pub(crate) problem: String,
    /// If entries are missing here, the `seq` before them.
    pub(crate) lost_after: Option<u64>,
}

/// The last line that was followed.
pub(crate) struct Chain {
    seq: u64,
    hash: Option<Digest>,
}

impl Chain {
    pub(crate) fn after(state: &State) -> Self {
        Self { seq: state.seq, hash: state.hash }
    }

    /// Takes the next entry, with the digest of its line. One without a `seq` is not part of the chain.
    pub(crate) fn follow(&mut self, entry: &Entry, hash: Option<Digest>) -> Option<Break> {
        let seq = entry.seq?;
        let hash = hash?;
        let Self { seq: last, hash: last_hash } = std::mem::replace(self, Self { seq, hash: Some(hash) });
        let expected = last_hash.map(|hash| hash.to_string());
        let problem = match seq.checked_sub(last) {
            Some(1) if entry.prev == expected => return None,
            Some(1) => format!("seq {seq} does not name the line before it as prev: one of the two was edited"),
            Some(2..) => format!("seq jumps from {last} to {seq}: entries were dropped or reordered"),
            _ => format!("seq {seq} comes after {last}: entries were reordered or repeated"),
        };
        let key = Digest::of(format!("{}{hash}", expected.unwrap_or_default()));
        let has_gap = seq.saturating_sub(last) > 1;
        Some(Break { key, problem, lost_after: if has_gap { Some(last) } else { None } })
    }
}
