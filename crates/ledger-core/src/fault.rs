//! What a check can find wrong in a store.

use std::fmt;

use crate::Digest;

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A line that is not an entry.
    MalformedLine,
    /// Entries were edited, dropped or reordered.
    BrokenChain,
    /// The checkpoint cannot be read.
    DamagedCheckpoint,
    /// A blob that history names is not in the store.
    MissingBlob,
    /// A blob has other bytes than its name says, or cannot be read.
    CorruptBlob,
    /// A redacted blob is still in the store.
    UnfinishedRedaction,
    /// In a bucket, a host's signed head is missing or wrong, or does not cover all of its stream.
    BadHead,
    /// Some bytes of a pack are not as they were written. The versions that this costs have faults of their own.
    DamagedPack,
}

/// Something wrong in a store.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What sort of fault.
    pub kind: FaultKind,
    /// Where it is.
    pub place: String,
    /// What is wrong there.
    pub problem: String,
    /// The blob that it is about, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<Digest>,
}

impl Fault {
    /// A fault that is about no blob.
    pub fn new(kind: FaultKind, place: &str, problem: String) -> Self {
        Self { kind, place: place.into(), problem, blob: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}
