//! The rules of [`EntryLog`].

mod appending;
mod checked_log;
mod contention;
mod lookups;
mod shortening;

use std::sync::Arc;

use checked_log::CheckedLog;
use futures::TryStreamExt;

use super::{Spawn, Violation, checking, require_bytes};
use crate::backend::{EntryLog, Position};

type Open<'a> = &'a (dyn Fn() -> Arc<dyn EntryLog> + Sync);

/// Checks an [`EntryLog`]. Each call of `open` gives a handle on the same storage, which starts empty.
///
/// It ends with thousands of races for the head. A slow log gets as many as fit in about ten seconds.
pub async fn check_entry_log(open: Open<'_>, spawn: Spawn<'_>) -> Result<(), Violation> {
    let log = &mut checking("a new log", CheckedLog::new(open)).await?;
    checking("seed", appending::a_seed_is_kept_or_refused(log)).await?;
    checking("append", appending::lines_come_back(log)).await?;
    checking("appends from one task", contention::one_of_interleaved_appends_wins(log)).await?;
    checking("rewrite", shortening::rewrites_touch_only_their_lines(log)).await?;
    checking("trim", shortening::trims_drop_only_the_front(log)).await?;
    checking("the head", shortening::no_head_comes_back(log)).await?;
    checking("lookups", lookups::lookups_follow_every_change(log)).await?;
    checking("large values", appending::large_values_come_back(log)).await?;
    checking("many lines", lookups::nothing_stops_at_a_page(log)).await?;
    checking("concurrent appends", contention::writers_lose_nothing(log, spawn)).await?;
    checking("appends during trims and rewrites", contention::shortening_loses_no_append(log, spawn)).await?;
    checking("races for the head", contention::no_head_is_won_twice(log, spawn)).await
}

/// Checks the trim of an empty `log` that never had a checkpoint.
///
/// A log has a first checkpoint only once, and [`check_entry_log`] spends that on [`EntryLog::seed`] if the
/// log implements it. Such a log needs this check too, on storage of its own.
pub async fn check_first_trim(log: &dyn EntryLog) -> Result<(), Violation> {
    checking("the first trim", async {
        checked_log::append_until_it_wins(log, &["only line".into()]).await?;
        let line = log.oldest_first(Position::default()).try_next().await?;
        let line = line.ok_or_else(|| Violation::new("an appended line comes back", "the log is empty"))?;
        log.trim(&line, "first".into()).await?;
        require_bytes(log.checkpoint().await?.as_deref(), b"first", "a trim leaves its checkpoint")
    })
    .await
}
