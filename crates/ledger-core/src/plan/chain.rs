//! Checks that each chained line follows from the one before.

use crate::{Digest, Entry, State};

/// A place where the chain does not hold.
pub(crate) struct Break {
    /// Names this break and no other, so that a repair can accept it.
    pub(crate) key: Digest,
    pub(crate) problem: String,
}

pub(crate) struct Chain {
    seq: u64,
    hash: Option<Digest>,
}

impl Chain {
    pub(crate) fn after(state: &State) -> Self {
        Self { seq: state.seq, hash: state.hash }
    }

    /// Takes the next line. One without a `seq` is not part of the chain.
    pub(crate) fn follow(&mut self, entry: &Entry, line: &[u8]) -> Option<Break> {
        let seq = entry.seq?;
        let hash = Digest::of(line);
        let Self { seq: last, hash: last_hash } = std::mem::replace(self, Self { seq, hash: Some(hash) });
        let expected = last_hash.map(|hash| hash.to_string());
        let problem = match seq.checked_sub(last) {
            Some(1) if entry.prev == expected => return None,
            Some(1) => format!("seq {seq} does not name the line before it as prev: one of the two was edited"),
            Some(2..) => format!("seq jumps from {last} to {seq}: entries were dropped or reordered"),
            _ => format!("seq {seq} comes after {last}: entries were reordered or repeated"),
        };
        Some(Break { key: Digest::of(format!("{}{hash}", expected.unwrap_or_default())), problem })
    }
}
