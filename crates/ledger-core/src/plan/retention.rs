//! Decides what a bounded store lets go of.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::clock::believable;
use crate::{Entry, Timestamp, limits};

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

impl LineInfo {
    pub(crate) fn of_entry(entry: &Entry, line: &[u8]) -> Self {
        let reclaimable_bytes = compacted(entry, line).map_or(0, |shorter| line.len() - shorter.len()) as u64;
        Self { reclaimable_bytes, is_entry: true, seq: entry.seq, time: entry.time(), ..Self::of_other_line(line) }
    }

    /// For a blank or malformed line.
    pub(crate) fn of_other_line(line: &[u8]) -> Self {
        // A line over the limit is no entry, and must not push real ones out of the log.
        let bytes = if line.len() > limits::LINE_BYTES { 0 } else { line.len() as u64 + 1 };
        Self { bytes, ..Self::default() }
    }

    fn compacted_bytes(&self) -> u64 {
        self.bytes - self.reclaimable_bytes
    }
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
    let newest_entry = lines.iter().rposition(|line| line.is_entry).unwrap_or(0);
    let older = &lines[..newest_entry];
    let may_go = older.iter().take_while(|line| line.seq.is_none_or(|seq| seq <= through_seq)).count();

    let for_size = count_over_the_cap(lines, retention.max_log_bytes).min(may_go);
    let for_age = match retention.keep {
        Some(keep) => {
            let stamps: Vec<_> = lines.iter().map(|line| line.time).collect();
            count_expired(&believable(&stamps, now, longest_gap)[..may_go], now.minus(keep))
        }
        None => 0,
    };
    let in_the_checkpoint = older.iter().rposition(|line| line.is_covered).map_or(0, |index| index + 1);
    for_size.max(for_age).max(in_the_checkpoint)
}

/// How many lines have to go for a log that is over `max_bytes` to come down to 80% of that.
fn count_over_the_cap(lines: &[LineInfo], max_bytes: u64) -> usize {
    let mut size: u64 = lines.iter().map(LineInfo::compacted_bytes).sum();
    if max_bytes == 0 || size <= max_bytes {
        return 0;
    }
    let target = u128::from(max_bytes) * 4 / 5;
    let mut count = 0;
    while u128::from(size) > target {
        size -= lines[count].compacted_bytes();
        count += 1;
    }
    count
}

/// How many of the first lines are from before `cutoff`. A line without a time goes only with an expired one after it.
fn count_expired(times: &[Option<Timestamp>], cutoff: Timestamp) -> usize {
    let mut count = 0;
    for (index, time) in times.iter().enumerate() {
        match time {
            Some(time) if *time < cutoff => count = index + 1,
            Some(_) => break,
            None => {}
        }
    }
    count
}

/// An unchained row without the paths that are equal on both sides, or `None` if it has none.
/// A chained line is never rewritten.
pub(crate) fn compacted(entry: &Entry, line: &[u8]) -> Option<Vec<u8>> {
    let unchanged = unchanged_paths(entry);
    if entry.seq.is_some() || unchanged.is_empty() {
        return None;
    }
    // The row is edited as JSON, so that all else in it stays as its writer put it.
    let mut row: Value = serde_json::from_slice(line).ok()?;
    for (key, items) in [("before", &entry.before), ("after", &entry.after)] {
        let json_items = row.get_mut(key)?.as_array_mut()?;
        let changed =
            std::mem::take(json_items).into_iter().zip(items).filter(|(_, item)| !unchanged.contains(&item.path));
        *json_items = changed.map(|(json, _)| json).collect();
    }
    serde_json::to_vec(&row).ok().filter(|shorter| shorter.len() < line.len())
}

fn unchanged_paths(entry: &Entry) -> BTreeSet<Vec<u8>> {
    let after: BTreeMap<_, _> = entry.after.iter().map(|item| (&item.path, item)).collect();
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
