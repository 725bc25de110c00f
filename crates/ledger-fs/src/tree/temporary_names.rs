//! The names that files have in a root while an undo is under way.
//!
//! A name is never `SKILL.md`, which agents would load. It depends only on the path that is being
//! changed, so that it can be found again after a crash.

use ledger_core::{Digest, RelPath};

/// The name under which the new file or link for `path` waits until it is complete and durable.
pub(super) fn staged_name(path: &RelPath) -> Vec<u8> {
    format!(".skledger-{}.tmp", Digest::of(path.as_bytes()).short()).into_bytes()
}

pub(super) fn is_staged_name(name: &[u8]) -> bool {
    name.starts_with(b".skledger-") && name.ends_with(b".tmp")
}

/// The name under which the old file at `path` is checked before it is removed. A scan records a file
/// of this name like any other, since it may be the only copy of someone's save.
pub(super) fn aside_name(path: &RelPath) -> Vec<u8> {
    format!(".skledger-{}.aside", Digest::of(path.as_bytes()).short()).into_bytes()
}
