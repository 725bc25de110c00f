//! Of writers that expect one head, one wins, and no line is lost.
//!
//! A log that compares the head and then writes, in two steps, is wrong only when another writer comes between
//! them. That can be rare, so these checks aim at the gap in three ways: at every `await`, with appends that
//! start at the same instant, and with writers that never pause.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{TryStreamExt, future};

use super::CheckedLog;
use super::checked_log::{append_until_it_wins, contents_of};
use crate::backend::{Appended, EntryLog, Line, Position};
use crate::conformance::tasks::{Deadline, StartingLine, start};
use crate::conformance::{Spawn, Verdict, Violation, require, require_count};

const ONE_WINNER: &str = "of appends that expect one head exactly one wins, \
    so the head must be compared in the same transaction that writes";

/// Races of each of the two kinds, if there is time for them.
const RACES: usize = 6000;
/// Races of each kind that even the slowest log gets.
const FEWEST_RACES: usize = 100;
const TIME_FOR_EACH_KIND: Duration = Duration::from_secs(5);

fn require_one_winner(outcomes: &[Appended]) -> Verdict {
    let winners = outcomes.iter().filter(|outcome| **outcome != Appended::LostRace).count();
    if winners == 1 { Ok(()) } else { Err(Violation::new(ONE_WINNER, format!("{winners} won"))) }
}

fn open_handles(log: &CheckedLog<'_>, count: usize) -> Vec<Arc<dyn EntryLog>> {
    (0..count).map(|_| (log.open)()).collect()
}

/// One task polls all the appends, so each runs as far as it can while the others wait at an `await`.
pub(super) async fn one_of_interleaved_appends_wins(log: &mut CheckedLog<'_>) -> Verdict {
    // The same bytes from each: a writer must not take another's line for its own.
    let line = [Bytes::from("racer")];
    let handles = open_handles(log, 8);
    let outcomes = future::try_join_all(handles.iter().map(|handle| handle.append(log.head, &line))).await?;
    require_one_winner(&outcomes)?;
    log.require_lines(&[&log.contents(), &line[..]].concat(), "only the append that wins adds its line").await
}

pub(super) async fn writers_lose_nothing(log: &mut CheckedLog<'_>, spawn: Spawn<'_>) -> Verdict {
    const WRITERS: usize = 8;
    fn batches_of(writer: usize) -> impl Iterator<Item = Vec<Bytes>> {
        (0..5).map(move |round| vec![format!("{writer} {round} a").into(), format!("{writer} {round} b").into()])
    }

    let mut writers = Vec::new();
    for (writer, handle) in open_handles(log, WRITERS).into_iter().enumerate() {
        writers.push(start(spawn, async move {
            let mut heads_won = Vec::new();
            for batch in batches_of(writer) {
                heads_won.push(append_until_it_wins(&*handle, &batch).await?);
            }
            Verdict::Ok(heads_won)
        }));
    }
    require_no_head_won_twice(&future::try_join_all(writers).await?.concat())?;

    let rule = "concurrent appends are neither lost, doubled nor interleaved";
    let lines: Vec<Line> = log.reader.oldest_first(Position::default()).try_collect().await?;
    let mut batches: Vec<Vec<Bytes>> = lines.chunks(2).map(contents_of).collect();
    // A stable sort by the writer's digit, which keeps each writer's own order.
    batches.sort_by_key(|batch| batch[0].first().copied());
    require(batches.into_iter().eq((0..WRITERS).flat_map(batches_of)), rule)?;
    log.require_lines(&contents_of(&lines), rule).await
}

/// A log that trims or rewrites by copying its lines can drop one that is appended meanwhile.
pub(super) async fn shortening_loses_no_append(log: &mut CheckedLog<'_>, spawn: Spawn<'_>) -> Verdict {
    let new_lines: Vec<Bytes> = (0..100).map(|number| format!("appended meanwhile {number}").into()).collect();
    let handle = (log.open)();
    let to_append = new_lines.clone();
    let appender = start(spawn, async move {
        for line in to_append {
            append_until_it_wins(&*handle, &[line]).await?;
        }
        Verdict::Ok(())
    });

    // Rewrites and trims take turns to remove the oldest line.
    let removals = log.lines.len() / 2;
    for removal in 0..removals {
        let oldest = log.writer.oldest_first(Position::default()).try_next().await?;
        let oldest =
            oldest.ok_or_else(|| Violation::new("a log keeps the lines that nobody removed", "it is empty"))?;
        if removal % 2 == 0 {
            log.writer.rewrite(&[(oldest, None)]).await?;
        } else {
            let checkpoint = Bytes::from(format!("removal {removal}"));
            log.writer.trim(&oldest, checkpoint.clone()).await?;
            log.checkpoint = Some(checkpoint);
        }
    }
    appender.await?;

    let expected = [contents_of(&log.lines[removals..]), new_lines].concat();
    log.require_lines(&expected, "a trim or a rewrite keeps the lines that are appended meanwhile").await
}

pub(super) async fn no_head_is_won_twice(log: &mut CheckedLog<'_>, spawn: Spawn<'_>) -> Verdict {
    let lines_won = race_from_a_starting_line(log, spawn).await? + race_without_pause(log, spawn).await?;
    let lines: Vec<Line> = log.reader.oldest_first(Position::default()).try_collect().await?;
    require_count(lines.len(), log.lines.len() + lines_won, "the log has the lines of every winner and of no loser")
}

/// Returns how many lines the winners appended.
async fn race_from_a_starting_line(log: &CheckedLog<'_>, spawn: Spawn<'_>) -> Verdict<usize> {
    let handles = open_handles(log, 2);
    let deadline = Deadline::after(TIME_FOR_EACH_KIND);
    let mut lines_won = 0;
    for race in 0..RACES {
        if race >= FEWEST_RACES && deadline.has_passed() {
            break;
        }
        // A long append keeps the other waiting for the write lock, with the head that it read before.
        let line_count = if race % 100 == 0 { 200 } else { 1 };
        // Threads also share a handle.
        let rivals = if race % 3 == 2 { [&handles[0], &handles[0]] } else { [&handles[0], &handles[1]] };

        let head = handles[0].head().await?;
        let starting_line = StartingLine::new(rivals.len());
        let appends = rivals.map(|handle| {
            let handle = handle.clone();
            let starting_line = starting_line.clone();
            let lines = vec![Bytes::from("racer"); line_count];
            start(spawn, async move {
                starting_line.wait_for_the_others().await;
                handle.append(head, &lines).await
            })
        });
        require_one_winner(&future::try_join_all(appends).await.map_err(failed_under_contention)?)?;
        lines_won += line_count;
    }
    Ok(lines_won)
}

/// With more writers than cores, the scheduler stops some of them between their two steps.
/// Returns how many lines the winners appended.
async fn race_without_pause(log: &CheckedLog<'_>, spawn: Spawn<'_>) -> Verdict<usize> {
    const WRITERS: usize = 4;
    let handles = open_handles(log, WRITERS);
    let deadline = Deadline::after(TIME_FOR_EACH_KIND);
    let mut writers = Vec::new();
    for handle in handles {
        writers.push(start(spawn, async move {
            let mut heads_won = Vec::new();
            while heads_won.len() < RACES / WRITERS {
                if heads_won.len() >= FEWEST_RACES / WRITERS && deadline.has_passed() {
                    break;
                }
                heads_won.push(append_until_it_wins(&*handle, &["racer".into()]).await?);
            }
            Verdict::Ok(heads_won)
        }));
    }
    let heads_won = future::try_join_all(writers).await?.concat();
    require_no_head_won_twice(&heads_won)?;
    Ok(heads_won.len())
}

fn require_no_head_won_twice(heads_won: &[Position]) -> Verdict {
    let repeats = heads_won.len() - BTreeSet::from_iter(heads_won).len();
    if repeats == 0 {
        return Ok(());
    }
    Err(Violation::new(ONE_WINNER, format!("{repeats} of {} winners shared their head with another", heads_won.len())))
}

fn failed_under_contention(error: crate::Error) -> Violation {
    Violation::new(
        "an append that meets another waits, and then wins or returns `LostRace`",
        format!("it failed: {error}"),
    )
}
