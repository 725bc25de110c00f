//! SQLite logs with one flaw each.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, future, stream};
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use ledger_core::conformance::{Violation, check_entry_log, check_first_trim, on_a_thread};
use ledger_core::{Error, Result};
use rusqlite::Connection;

use super::connect;
use super::sqlite::Sqlite;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    /// Not a flaw: `seed` is optional, and so is the use of a lookup.
    HasNoSeedAndNoIndex,
    IgnoresTheHead,
    ComparesTheHeadBeforeTheTransaction,
    /// The same, but of the appends that another overtakes in the gap, only the 25th of a handle wins.
    RarelyComparesTheHeadTooEarly,
    FailsInsteadOfLosing,
    HeadIsAfterTheLastRow,
    HeadIsTheLastRow,
    CutsLinesAt(usize),
    CutsCheckpointsAt(usize),
    StoresLinesAsText,
    SkipsEmptyLines,
    OldestFirstStopsAt(usize),
    NewestFirstStopsAt(usize),
    LookupsStopAt(usize),
    OldestFirstSkipsItsStart,
    OldestFirstNeedsALineAtItsStart,
    IndexDropsLongKeys,
    IndexKeepsThreeKeys,
    BeforeMissesALine,
    BeforeIncludesItsLine,
    IdMustBeWhole,
    UsesOnlyTheFirstKey,
    GivesALineForEachKey,
    SizeHasNoLineEnds,
    SeedDoesNothing,
    TrimChecksNothing,
    TrimChecksOnlyThePosition,
    TrimKeepsItsLine,
    TrimKeepsTheOldCheckpoint,
    TrimOnlyUpdatesACheckpoint,
    RewriteChecksNothing,
    RewriteChecksOnlyItsFirstLine,
    RewriteDropsTheIndex,
    RewriteDropsTheKeysOfItsLines,
    RewriteTakesEmptyForRemoved,
    RewriteStopsAt(usize),
}

struct FlawedLog {
    flaw: Flaw,
    sound: Sqlite,
    sql: Mutex<Connection>,
    /// Appends that found the head changed after they had compared it.
    overtaken_appends: Mutex<usize>,
}

impl FlawedLog {
    fn open(path: &Path, flaw: Flaw) -> Self {
        Self { flaw, sound: Sqlite::open(path).unwrap(), sql: connect(path), overtaken_appends: Mutex::new(0) }
    }

    fn execute(&self, sql: &str) {
        self.sql.lock().unwrap().execute_batch(sql).unwrap();
    }

    /// An append whose transaction does not look at the head.
    async fn append_at_any_head(&self, lines: &[Bytes]) -> Result<Appended> {
        loop {
            if let done @ Appended::Done(_) = self.sound.append(self.sound.head().await?, lines).await? {
                return Ok(done);
            }
        }
    }

    async fn append_comparing_too_early_now_and_then(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        if self.sound.head().await? != expected {
            return Ok(Appended::LostRace);
        }
        let outcome = self.sound.append(expected, lines).await?;
        if outcome == Appended::LostRace && self.count_overtaken_append() == 25 {
            return self.append_at_any_head(lines).await;
        }
        Ok(outcome)
    }

    fn count_overtaken_append(&self) -> usize {
        let mut count = self.overtaken_appends.lock().unwrap();
        *count += 1;
        *count
    }

    /// What stands now where `line` was read.
    async fn as_it_is_now(&self, line: &Line) -> Result<Option<Line>> {
        let next = self.sound.oldest_first(line.position).try_next().await?;
        Ok(next.filter(|next| next.position == line.position))
    }

    fn stored_line(&self, line: &Bytes) -> Option<Bytes> {
        match self.flaw {
            Flaw::CutsLinesAt(most) => Some(line.slice(..line.len().min(most))),
            Flaw::StoresLinesAsText => Some(String::from_utf8_lossy(line).into_owned().into()),
            Flaw::SkipsEmptyLines if line.is_empty() => None,
            _ => Some(line.clone()),
        }
    }

    /// As SQLite's row ids do, positions start at 1 in the log whose head is its last row.
    fn shown(&self, line: Line) -> Line {
        Line { position: Position(line.position.0 + self.first_position()), ..line }
    }

    fn first_position(&self) -> u64 {
        u64::from(self.flaw == Flaw::HeadIsTheLastRow)
    }
}

#[async_trait]
impl EntryLog for FlawedLog {
    async fn head(&self) -> Result<Position> {
        self.sound.head().await
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let lines: Vec<Bytes> = lines.iter().filter_map(|line| self.stored_line(line)).collect();
        match self.flaw {
            Flaw::IgnoresTheHead => self.append_at_any_head(&lines).await,
            Flaw::ComparesTheHeadBeforeTheTransaction if self.head().await? == expected => {
                self.append_at_any_head(&lines).await
            }
            Flaw::RarelyComparesTheHeadTooEarly => self.append_comparing_too_early_now_and_then(expected, &lines).await,
            Flaw::FailsInsteadOfLosing if self.head().await? == expected => {
                match self.sound.append(expected, &lines).await? {
                    Appended::LostRace => Err(Error::backend("append", "database is locked")),
                    done => Ok(done),
                }
            }
            Flaw::IndexDropsLongKeys => {
                let outcome = self.sound.append(expected, &lines).await;
                self.execute("DELETE FROM line_keys WHERE length(key) > 64");
                outcome
            }
            _ => self.sound.append(expected, &lines).await,
        }
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        let lines = self.sound.oldest_first(Position(from.0.saturating_sub(self.first_position())));
        match self.flaw {
            Flaw::OldestFirstStopsAt(most) => lines.take(most).boxed(),
            Flaw::OldestFirstSkipsItsStart if from.0 > 1 => lines.skip(1).boxed(),
            Flaw::OldestFirstNeedsALineAtItsStart if from.0 > 0 => {
                let is_in_place = move |(index, line): &(usize, Result<Line>)| {
                    future::ready(*index > 0 || line.as_ref().is_ok_and(|line| line.position == from))
                };
                lines.enumerate().take_while(is_in_place).map(|(_, line)| line).boxed()
            }
            _ => lines.map_ok(|line| self.shown(line)).boxed(),
        }
    }

    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        let look_up = |lookup| self.sound.newest_first(lookup);
        match (self.flaw, lookup) {
            (Flaw::HasNoSeedAndNoIndex, _) => look_up(Lookup::All),
            (Flaw::NewestFirstStopsAt(most), lookup) => look_up(lookup).take(most).boxed(),
            (Flaw::LookupsStopAt(most), lookup) if lookup != Lookup::All => look_up(lookup).take(most).boxed(),
            (Flaw::BeforeMissesALine, Lookup::Before(end)) => look_up(Lookup::Before(Position(end.0 - 1))),
            (Flaw::BeforeIncludesItsLine, Lookup::Before(end)) => look_up(Lookup::Before(Position(end.0 + 1))),
            (Flaw::IdMustBeWhole, Lookup::Id(id)) => {
                let quoted = serde_json::to_string(&id).unwrap();
                let has_the_id =
                    move |line: &Line| future::ready(String::from_utf8_lossy(&line.bytes).contains(&quoted));
                look_up(Lookup::Id(id)).try_filter(has_the_id).boxed()
            }
            (Flaw::IndexKeepsThreeKeys, Lookup::Keys(keys)) => {
                let lines = look_up(Lookup::Keys(keys.clone()));
                let is_indexed = move |line: &Line| {
                    let own_keys = Lookup::keys_of(&serde_json::from_slice(&line.bytes).unwrap());
                    future::ready(own_keys.iter().take(3).any(|key| keys.contains(key)))
                };
                lines.try_filter(is_indexed).boxed()
            }
            (Flaw::UsesOnlyTheFirstKey, Lookup::Keys(keys)) => {
                look_up(Lookup::Keys(keys.into_iter().take(1).collect()))
            }
            (Flaw::GivesALineForEachKey, Lookup::Keys(keys)) => {
                stream::iter(keys).flat_map(move |key| look_up(Lookup::Keys(vec![key]))).boxed()
            }
            (_, lookup) => look_up(lookup).map_ok(|line| self.shown(line)).boxed(),
        }
    }

    async fn size(&self) -> Result<u64> {
        let size = self.sound.size().await?;
        if self.flaw == Flaw::SizeHasNoLineEnds {
            return Ok(size - self.oldest_first(Position(0)).count().await as u64);
        }
        Ok(size)
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        let mut checkpoint = self.sound.checkpoint().await?;
        if let (Flaw::CutsCheckpointsAt(most), Some(bytes)) = (self.flaw, &mut checkpoint) {
            bytes.truncate(most);
        }
        Ok(checkpoint)
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        match self.flaw {
            Flaw::SeedDoesNothing => Ok(()),
            // Without a seed, these flaws have to be caught by the checks that every log gets.
            Flaw::HasNoSeedAndNoIndex
            | Flaw::CutsCheckpointsAt(_)
            | Flaw::HeadIsAfterTheLastRow
            | Flaw::OldestFirstSkipsItsStart => Err(Error::Invalid("this log cannot start from a checkpoint".into())),
            _ => self.sound.seed(checkpoint).await,
        }
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let old_checkpoint = self.sound.checkpoint().await?;
        match self.flaw {
            Flaw::TrimChecksNothing => {
                self.execute(&format!("DELETE FROM lines WHERE position <= {}", last.position.0));
                return self.sound.seed(checkpoint).await;
            }
            Flaw::TrimKeepsItsLine => {
                self.execute(&format!("DELETE FROM lines WHERE position < {}", last.position.0));
                return self.sound.seed(checkpoint).await;
            }
            Flaw::TrimChecksOnlyThePosition => {
                let last = self.as_it_is_now(last).await?.unwrap_or(last.clone());
                return self.sound.trim(&last, checkpoint).await;
            }
            _ => self.sound.trim(last, checkpoint).await?,
        }
        match (self.flaw, old_checkpoint) {
            (Flaw::HeadIsAfterTheLastRow, _) => self.execute(HEAD_FROM_THE_LAST_ROW),
            (Flaw::TrimKeepsTheOldCheckpoint, Some(old)) => self.sound.seed(old).await?,
            (Flaw::TrimOnlyUpdatesACheckpoint, None) => self.execute("DELETE FROM checkpoint"),
            _ => {}
        }
        Ok(())
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let mut edits = edits.to_vec();
        for (index, (line, replacement)) in edits.iter_mut().enumerate() {
            let is_unchecked = self.flaw == Flaw::RewriteChecksNothing
                || (self.flaw == Flaw::RewriteChecksOnlyItsFirstLine && index > 0);
            if is_unchecked && let Some(present) = self.as_it_is_now(line).await? {
                *line = present;
            }
            if self.flaw == Flaw::RewriteTakesEmptyForRemoved {
                replacement.take_if(|bytes| bytes.is_empty());
            }
        }
        if let Flaw::RewriteStopsAt(most) = self.flaw {
            edits.truncate(most);
        }
        self.sound.rewrite(&edits).await?;

        if self.flaw == Flaw::RewriteDropsTheIndex {
            self.execute("DELETE FROM line_keys");
        }
        if self.flaw == Flaw::RewriteDropsTheKeysOfItsLines {
            for (line, _) in edits {
                self.execute(&format!("DELETE FROM line_keys WHERE position = {}", line.position.0));
            }
        }
        Ok(())
    }
}

const HEAD_FROM_THE_LAST_ROW: &str =
    "UPDATE head SET next_position = (SELECT coalesce(max(position) + 1, 0) FROM lines)";

fn check(flaw: Flaw) -> Result<(), Violation> {
    let folder = tempfile::tempdir().unwrap();
    if flaw == Flaw::TrimOnlyUpdatesACheckpoint {
        return block_on(check_first_trim(&FlawedLog::open(&folder.path().join("first-trim.db"), flaw)));
    }
    block_on(check_entry_log(&|| Arc::new(FlawedLog::open(&folder.path().join("log.db"), flaw)), &on_a_thread))
}

#[test]
fn a_log_with_no_seed_and_no_index_conforms() {
    check(Flaw::HasNoSeedAndNoIndex).unwrap();
}

caught! {
    an_append_that_ignores_the_head_is_caught: Flaw::IgnoresTheHead => "an append that expects an old head loses",
    a_head_compared_outside_the_transaction_is_caught: Flaw::ComparesTheHeadBeforeTheTransaction => "same transaction",
    a_race_that_is_rarely_won_wrongly_is_caught: Flaw::RarelyComparesTheHeadTooEarly => "same transaction",
    an_append_that_fails_instead_of_losing_is_caught: Flaw::FailsInsteadOfLosing => "database is locked",
    a_head_that_comes_back_after_a_trim_is_caught: Flaw::HeadIsAfterTheLastRow => "a head never comes back",
    a_copy_whose_head_is_its_last_line_is_caught: Flaw::HeadIsTheLastRow => "the head is a position",
    lines_cut_at_64_kib_are_caught: Flaw::CutsLinesAt(65_535) => "cut short, to 65535",
    lines_cut_at_16_mib_are_caught: Flaw::CutsLinesAt(16 << 20) => "cut short, to 16777216",
    checkpoints_cut_at_16_mib_are_caught: Flaw::CutsCheckpointsAt(16 << 20) => "trim or seed, but it is cut short",
    lines_stored_as_text_are_caught: Flaw::StoresLinesAsText => "byte for byte",
    skipping_empty_lines_is_caught: Flaw::SkipsEmptyLines => "byte for byte",
    reading_forwards_that_stops_at_1000_is_caught: Flaw::OldestFirstStopsAt(1000) => "there are 1000 instead of",
    reading_forwards_that_stops_at_10000_is_caught: Flaw::OldestFirstStopsAt(10_000) => "there are 10000 instead of",
    reading_backwards_that_stops_at_1000_is_caught: Flaw::NewestFirstStopsAt(1000) => "`newest_first` gives every line",
    lookups_that_stop_at_1000_are_caught: Flaw::LookupsStopAt(1000) => "gives every match, but it misses 9100",
    reading_that_skips_its_first_line_is_caught: Flaw::OldestFirstSkipsItsStart => "gives that line and all later ones",
    reading_from_a_line_that_is_gone_is_caught: Flaw::OldestFirstNeedsALineAtItsStart => "whose line is gone",
    an_index_without_long_keys_is_caught: Flaw::IndexDropsLongKeys => "`Lookup::Keys` gives every match",
    an_index_of_three_keys_a_line_is_caught: Flaw::IndexKeepsThreeKeys => "`Lookup::Keys` gives every match",
    a_lookup_before_that_misses_a_line_is_caught: Flaw::BeforeMissesALine => "`Lookup::Before` gives every match",
    a_lookup_before_that_includes_its_line_is_caught: Flaw::BeforeIncludesItsLine => "it starts with the line at it",
    a_lookup_that_needs_the_whole_id_is_caught: Flaw::IdMustBeWhole => "`Lookup::Id` gives every match",
    a_lookup_by_the_first_key_alone_is_caught: Flaw::UsesOnlyTheFirstKey => "`Lookup::Keys` gives every match",
    a_lookup_that_repeats_a_line_is_caught: Flaw::GivesALineForEachKey => "each line once, newest first",
    a_size_without_line_ends_is_caught: Flaw::SizeHasNoLineEnds => "the size is the bytes of the lines",
    a_seed_that_does_nothing_is_caught: Flaw::SeedDoesNothing => "seed: the checkpoint is that of",
    a_trim_that_checks_nothing_is_caught: Flaw::TrimChecksNothing => "a trim checks its line",
    a_trim_that_checks_only_the_position_is_caught: Flaw::TrimChecksOnlyThePosition => "a trim checks its line",
    a_trim_that_keeps_its_line_is_caught: Flaw::TrimKeepsItsLine => "a trim drops its line and all before it",
    a_trim_that_keeps_the_old_checkpoint_is_caught: Flaw::TrimKeepsTheOldCheckpoint => "last successful trim",
    a_trim_that_needs_an_earlier_checkpoint_is_caught: Flaw::TrimOnlyUpdatesACheckpoint => "a trim leaves its checkpoint",
    a_rewrite_that_checks_nothing_is_caught: Flaw::RewriteChecksNothing => "a rewrite checks its lines",
    a_rewrite_that_checks_one_line_is_caught: Flaw::RewriteChecksOnlyItsFirstLine => "a rewrite checks its lines",
    a_rewrite_that_drops_the_index_is_caught: Flaw::RewriteDropsTheIndex => "a rewrite, which must keep the index",
    a_rewrite_that_unfiles_its_lines_is_caught: Flaw::RewriteDropsTheKeysOfItsLines => "a rewrite, which must keep the index",
    a_rewrite_that_removes_an_emptied_line_is_caught: Flaw::RewriteTakesEmptyForRemoved => "replaces or removes its lines",
    a_rewrite_that_stops_at_1000_is_caught: Flaw::RewriteStopsAt(1000) => "many lines: a rewrite replaces",
}
