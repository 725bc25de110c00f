//! The rules of [`EntryLog`].

use std::sync::Arc;

use bytes::Bytes;
use futures::{TryStreamExt, future};

use super::{Spawn, Verdict, Violation, require, start};
use crate::backend::{Appended, EntryLog, Line, Lookup, Position};

type Open<'a> = &'a (dyn Fn() -> Arc<dyn EntryLog> + Sync);

/// Checks an [`EntryLog`]. Each call of `open` gives a handle on the same storage, which starts empty.
pub async fn check_entry_log(open: Open<'_>, spawn: Spawn<'_>) -> Result<(), Violation> {
    let (log, other) = (open(), open());
    require(
        read(&*log).await?.is_empty() && log.checkpoint().await?.is_none(),
        "a new log has no line and no checkpoint",
    )?;
    lines_come_back(&*log, &*other).await?;
    one_of_many_appends_wins(open).await?;
    writers_lose_nothing(open, spawn).await?;
    lookups_miss_nothing(&*log).await?;
    rewrites_touch_only_their_lines(&*log, &*other).await?;
    trims_drop_only_the_front(&*log, &*other).await
}

/// The lines, once both directions and the size agree on them.
async fn read(log: &dyn EntryLog) -> Verdict<Vec<Line>> {
    let lines: Vec<_> = log.oldest_first(Position::default()).try_collect().await?;
    let backwards: Vec<_> = log.newest_first(Lookup::All).try_collect().await?;
    require(lines.iter().eq(backwards.iter().rev()), "newest first is the reverse of oldest first")?;
    require(lines.is_sorted_by(|a, b| a.position < b.position), "later lines have greater positions")?;
    require(
        log.size().await? == lines.iter().map(|line| line.bytes.len() as u64 + 1).sum::<u64>(),
        "the size is that of the lines",
    )?;
    Ok(lines)
}

fn contents(lines: &[Line]) -> Vec<Bytes> {
    lines.iter().map(|line| line.bytes.clone()).collect()
}

async fn append(log: &dyn EntryLog, lines: &[Bytes]) -> Verdict<Position> {
    for _ in 0..10_000 {
        if let Appended::Done(head) = log.append(log.head().await?, lines).await? {
            return Ok(head);
        }
    }
    Err(Violation("an append that expects the present head succeeds in the end".into()))
}

async fn lines_come_back(log: &dyn EntryLog, other: &dyn EntryLog) -> Verdict {
    let odd = [&b"{\"id\":\"a\"}"[..], b"not json", b"", b"\xff\0", "x\u{2028}y\r".as_bytes()].map(Bytes::from);
    let lines = [&odd[..], &[vec![b'x'; 700_000].into(), "last".into()]].concat();
    let empty = log.head().await?;
    let head = append(log, &lines[..3]).await?;
    require(head != empty && other.head().await? == head, "an append returns the new head, and every handle sees it")?;
    require(
        other.append(empty, &["stale".into()]).await? == Appended::LostRace,
        "an append that expects an old head loses",
    )?;
    require(append(log, &[]).await? == head, "appending no lines changes nothing")?;
    append(other, &lines[3..]).await?;
    let found = read(log).await?;
    require(contents(&found) == lines, "lines come back byte for byte and in order")?;
    for (index, line) in found.iter().enumerate() {
        let rest: Vec<_> = log.oldest_first(line.position).try_collect().await?;
        require(rest == found[index..], "reading from a line's position starts with that line")?;
    }
    Ok(())
}

async fn one_of_many_appends_wins(open: Open<'_>) -> Verdict {
    let (head, before) = (open().head().await?, read(&*open()).await?.len());
    // The same bytes from each: a writer must not take another's line for its own.
    let racers = (0..8).map(|_| async move { open().append(head, &["racer".into()]).await });
    let winners =
        future::try_join_all(racers).await?.into_iter().filter(|outcome| *outcome != Appended::LostRace).count();
    require(
        winners == 1 && read(&*open()).await?.len() == before + 1,
        "of appends that expect one head, exactly one wins",
    )
}

async fn writers_lose_nothing(open: Open<'_>, spawn: Spawn<'_>) -> Verdict {
    let before = read(&*open()).await?.len();
    let pair = |writer: usize, round: usize| ["a", "b"].map(|half| Bytes::from(format!("{writer} {round} {half}")));
    let writer = |own: usize| {
        let log = open();
        start(spawn, async move {
            for round in 0..5 {
                append(&*log, &pair(own, round)).await?;
            }
            Ok::<_, Violation>(())
        })
    };
    future::try_join_all((0..8).map(writer)).await?;
    let mut pairs: Vec<_> = read(&*open()).await?.get(before..).unwrap_or_default().chunks(2).map(contents).collect();
    pairs.sort_by_key(|pair| pair[0].first().copied());
    let expected = (0..8).flat_map(|own| (0..5).map(move |round| pair(own, round).to_vec()));
    require(pairs.into_iter().eq(expected), "concurrent appends are neither lost, doubled nor interleaved")
}

async fn lookups_miss_nothing(log: &dyn EntryLog) -> Verdict {
    let row = |number: usize| {
        Bytes::from(format!(r#"{{"id":"id{number:03}","skill":"dev/s{}","batch":"b{number}"}}"#, number % 2))
    };
    append(log, &(0..300).map(row).collect::<Vec<_>>()).await?;
    let lookups = [
        (Lookup::Id("id00".into()), vec![9, 0]),
        (Lookup::Keys(vec![Lookup::skill_key("s1"), Lookup::batch_key("b4")]), vec![299, 4, 1]),
    ];
    // Twice, since the first may build an index that the second uses.
    for (lookup, wanted) in lookups.iter().chain(&lookups) {
        let mut found = contents(&log.newest_first(lookup.clone()).try_collect::<Vec<_>>().await?).into_iter();
        require(
            wanted.iter().all(|&number| found.any(|line| line == row(number))),
            "a lookup gives every match, newest first",
        )?;
    }
    Ok(())
}

async fn rewrites_touch_only_their_lines(log: &dyn EntryLog, other: &dyn EntryLog) -> Verdict {
    let lines = read(log).await?;
    let mut expected = contents(&lines);
    let edits = [(lines[1].clone(), Some(Bytes::from("a longer line than before"))), (lines[3].clone(), None)];
    log.rewrite(&edits).await?;
    expected[1] = "a longer line than before".into();
    expected.remove(3);
    require(contents(&read(other).await?) == expected, "a rewrite replaces or removes its lines and keeps all others")?;
    require(other.rewrite(&edits[..1]).await.is_err(), "a rewrite of a line that is no longer there fails")
}

async fn trims_drop_only_the_front(log: &dyn EntryLog, other: &dyn EntryLog) -> Verdict {
    let old_head = log.head().await?;
    for (checkpoint, count) in [("first", 2), ("second", 100)] {
        let lines = read(log).await?;
        log.trim(&lines[count - 1], checkpoint.into()).await?;
        require(other.checkpoint().await? == Some(checkpoint.into()), "a trim leaves its checkpoint")?;
        require(
            contents(&read(other).await?) == contents(&lines[count..]),
            "a trim drops its lines and keeps all later ones",
        )?;
    }
    append(other, &["after the trim".into()]).await?;
    require(read(log).await?.last().is_some_and(|line| line.bytes == "after the trim"), "a trimmed log takes appends")?;
    require(
        log.append(old_head, &["stale".into()]).await? == Appended::LostRace,
        "a trim does not bring an old head back",
    )
}
