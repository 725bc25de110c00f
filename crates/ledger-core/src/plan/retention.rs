//! Decides what a bounded store lets go of.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::clock::believable;
use crate::{Entry, Timestamp};

/// How much history to keep.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// Past this, the log is compacted and then trimmed to 80% of it. 0 means no cap.
    pub max_log_bytes: u64,
    /// Older entries are trimmed whatever the size.
    pub keep: Option<Duration>,
    /// A blob that nothing names is spared until it is this old.
    pub gc_grace: Duration,
    /// Whether an append that passes a limit sweeps by itself. Turn it off where time is short.
    pub automatic: bool,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_log_bytes: 256 << 20, keep: None, gc_grace: Duration::from_secs(3600), automatic: true }
    }
}

/// What trimming needs to know of a line.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineInfo {
    /// With its newline.
    pub(crate) bytes: u64,
    /// What compaction would take off.
    pub(crate) reclaimable_bytes: u64,
    pub(crate) is_entry: bool,
    /// Whether the checkpoint has it already, because a trim was interrupted.
    pub(crate) is_covered: bool,
    pub(crate) seq: Option<u64>,
    pub(crate) time: Option<Timestamp>,
}

/// How many of the oldest lines go, once compaction has done what it can. Lines go from the front
/// only, never the newest entry, and never one after `through_seq`. A step of the clock longer than
/// `longest_gap` makes no line older.
pub(crate) fn lines_to_drop(
    lines: &[LineInfo],
    retention: &Retention,
    now: Timestamp,
    through_seq: u64,
    longest_gap: Duration,
) -> usize {
    let newest = lines.iter().rposition(|line| line.is_entry).unwrap_or(0);
    let allowed = lines[..newest].iter().take_while(|line| line.seq.is_none_or(|seq| seq <= through_seq)).count();

    let mut size: u64 = lines.iter().map(|line| line.bytes - line.reclaimable_bytes).sum();
    let over = retention.max_log_bytes > 0 && size > retention.max_log_bytes;
    let mut for_size = 0;
    while over && for_size < allowed && u128::from(size) * 5 > u128::from(retention.max_log_bytes) * 4 {
        size -= lines[for_size].bytes - lines[for_size].reclaimable_bytes;
        for_size += 1;
    }

    // A line without a time goes only with an expired entry that follows it.
    let for_age = retention.keep.map_or(0, |keep| {
        let stamps: Vec<_> = lines.iter().map(|line| line.time).collect();
        let times = believable(&stamps, now, longest_gap);
        let expired = times[..allowed].iter().take_while(|time| time.is_none_or(|time| time < now.minus(keep)));
        expired.enumerate().filter(|(_, time)| time.is_some()).last().map_or(0, |(index, _)| index + 1)
    });
    let covered = lines[..newest].iter().rposition(|line| line.is_covered).map_or(0, |index| index + 1);
    for_size.max(for_age).max(covered)
}

/// An unchained row without the paths that are equal on both sides, or `None` if it has none.
/// A chained line is never rewritten.
pub(crate) fn compacted(entry: &Entry, line: &[u8]) -> Option<Vec<u8>> {
    let unchanged = unchanged_paths(entry);
    if entry.seq.is_some() || unchanged.is_empty() {
        return None;
    }
    let mut row: Value = serde_json::from_slice(line).ok()?;
    for (key, items) in [("before", &entry.before), ("after", &entry.after)] {
        let mut items = items.iter();
        row.get_mut(key)?.as_array_mut()?.retain(|_| items.next().is_some_and(|item| !unchanged.contains(&item.path)));
    }
    serde_json::to_vec(&row).ok().filter(|slim| slim.len() < line.len())
}

fn unchanged_paths(entry: &Entry) -> BTreeSet<Vec<u8>> {
    let after: std::collections::BTreeMap<_, _> = entry.after.iter().map(|item| (&item.path, item)).collect();
    let same = entry.before.iter().filter(|item| after.get(&item.path) == Some(item));
    same.map(|item| item.path.clone()).collect()
}

impl Entry {
    /// Drops the paths that are equal on both sides.
    pub fn compact(&mut self) {
        let unchanged = unchanged_paths(self);
        self.before.retain(|item| !unchanged.contains(&item.path));
        self.after.retain(|item| !unchanged.contains(&item.path));
    }
}
