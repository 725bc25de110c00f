//! What a trim lets go of, also when a clock was wrong.

use std::time::Duration;

use super::*;
use crate::Retention;
use crate::plan::clock::{StampsUntil, count_until};
use crate::plan::retention::{LineInfo, compacted, lines_to_drop};

const DAY: Duration = Duration::from_secs(86_400);
const ALL_SYNCED: u64 = u64::MAX;

/// Entries of 100 bytes, one on each of these days of December 2026.
fn lines(days: impl IntoIterator<Item = u32>) -> Vec<LineInfo> {
    let line = |(seq, number)| LineInfo {
        bytes: 100,
        is_entry: true,
        seq: Some(seq),
        time: Some(day(&format!("2026-12-{number:02}"))),
        ..LineInfo::default()
    };
    (1..).zip(days).map(line).collect()
}

fn dropped_for_size(lines: &[LineInfo], max_log_bytes: u64, synced: u64) -> usize {
    lines_to_drop(lines, &Retention { max_log_bytes, ..Retention::default() }, day("2026-12-31"), synced, 90 * DAY)
}

fn dropped_after_a_week(lines: &[LineInfo], today: &str) -> usize {
    lines_to_drop(lines, &Retention { keep: Some(7 * DAY), ..Retention::default() }, day(today), ALL_SYNCED, 90 * DAY)
}

#[test]
fn a_log_over_its_cap_comes_down_to_four_fifths_of_it() {
    assert_eq!(dropped_for_size(&lines(1..=10), 1000, ALL_SYNCED), 0);
    assert_eq!(dropped_for_size(&lines(1..=11), 1000, ALL_SYNCED), 3);
}

#[test]
fn neither_the_newest_entry_nor_an_unsynced_one_is_dropped() {
    assert_eq!(dropped_for_size(&lines(1..=5), 1, ALL_SYNCED), 4);
    assert_eq!(dropped_for_size(&lines(1..=5), 1, 2), 2);
}

#[test]
fn nothing_is_dropped_where_compaction_is_enough() {
    let mut lines = lines(1..=11);
    lines[9].reclaimable_bytes = 50;
    lines[10].reclaimable_bytes = 50;
    assert_eq!(dropped_for_size(&lines, 1000, ALL_SYNCED), 0);
}

#[test]
fn a_clock_that_jumps_ten_years_expires_only_what_was_old_before_the_jump() {
    let lines = lines([1, 2, 15, 19, 20]);
    assert_eq!(dropped_after_a_week(&lines, "2026-12-20"), 2);
    assert_eq!(dropped_after_a_week(&lines, "2036-12-20"), 2);
    assert_eq!(dropped_after_a_week(&lines, "2026-12-25"), 3);
}

#[test]
fn one_stamp_from_the_far_future_makes_a_point_in_time_a_guess_and_does_not_move_it() {
    let in_order = ["2026-12-01", "2026-12-02", "2026-12-03", "2026-12-09"].map(day);
    assert_eq!(count_until(&in_order, day("2026-12-04")), StampsUntil { count: 3, is_a_guess: false });
    let one_wrong = ["2026-12-01", "2036-01-01", "2026-12-03", "2026-12-09"].map(day);
    assert_eq!(count_until(&one_wrong, day("2026-12-04")), StampsUntil { count: 3, is_a_guess: true });
}

#[test]
fn compaction_drops_the_unchanged_paths_of_a_row_and_leaves_a_chained_line_alone() {
    let row = br#"{"theirs":1,"before":[{"path":"same"},{"path":"gone"}],"after":[{"path":"same"}]}"#;
    let entry = Entry::parse(row).unwrap();
    assert_eq!(compacted(&entry, row).unwrap(), br#"{"theirs":1,"before":[{"path":"gone"}],"after":[]}"#);
    assert_eq!(compacted(&Entry { seq: Some(1), ..entry }, row), None);
}
