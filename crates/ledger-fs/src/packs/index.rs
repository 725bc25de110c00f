//! A pack's index: one line of JSON for each member, in the order of their digests.
//!
//! It makes a lookup quick, serves people who have only `jq`, and stands in for a damaged label. The labels can rebuild it.

use std::path::Path;

use ledger_core::Digest;

use super::member::Member;
use crate::sys::{Handle, input};

/// A search stops halving at this many bytes, and reads them.
const SEARCHED_AT_ONCE: u64 = 2048;
const LONGEST_LINE: u64 = 256;
/// A larger index counts as damaged. That of the fullest pack takes a tenth of this.
const LARGEST_FILE: u64 = 1 << 30;

pub(super) fn to_lines(members: &[Member]) -> Vec<u8> {
    let mut sorted = members.to_vec();
    sorted.sort_by_key(|member| member.sha256);
    let mut lines = Vec::new();
    for member in sorted {
        lines.extend(serde_json::to_vec(&member).unwrap_or_default());
        lines.push(b'\n');
    }
    lines
}

/// The bytes of the index at `path`, or none if it cannot be read.
pub(super) fn read(path: &Path) -> Vec<u8> {
    input::read_file(path, LARGEST_FILE).unwrap_or_default()
}

/// The members of those `lines` that are whole.
pub(super) fn parse(lines: &[u8]) -> impl Iterator<Item = Member> {
    lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

/// Looks for `digest` by halving, without reading all of the index. `None` proves nothing, since the index may be damaged.
pub(super) fn search(path: &Path, digest: &Digest) -> Option<Member> {
    let file = Handle::read_only(path).ok()?;
    // The wanted line starts between these two.
    let mut low = 0;
    let mut high = file.stat().ok()?.size;
    while high - low > SEARCHED_AT_ONCE {
        let middle = low + (high - low) / 2;
        let next = parse(&file.read_at(middle, 2 * LONGEST_LINE as usize).ok()?).next()?;
        if next.sha256 <= *digest {
            low = middle;
        } else {
            high = middle;
        }
    }
    let lines = file.read_at(low, (high - low + LONGEST_LINE) as usize).ok()?;
    parse(&lines).find(|member| member.sha256 == *digest)
}
