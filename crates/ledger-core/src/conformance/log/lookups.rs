//! A lookup may give more lines than match, but never fewer.

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;
use futures::TryStreamExt;
use serde_json::json;

use super::CheckedLog;
use crate::Entry;
use crate::backend::{Line, Lookup, Position};
use crate::conformance::{Verdict, Violation, checking, excerpt, require, require_count};

/// More than a query that stops at 1,000 or 10,000 rows gives.
const MANY_LINES: usize = 10_100;

fn entry_line(id: &str, skill: &str, batch: &str) -> Bytes {
    json!({"id": id, "skill": skill, "batch": batch}).to_string().into()
}

/// Entries that take turns between two skills, each in a batch of its own.
fn numbered_entries(numbers: Range<usize>) -> Vec<Bytes> {
    numbers.map(|n| entry_line(&format!("id{n:05}"), &format!("dev/s{}", n % 2), &format!("b{n}"))).collect()
}

pub(super) async fn lookups_follow_every_change(log: &mut CheckedLog<'_>) -> Verdict {
    // Each character here means something to LIKE, GLOB, a regular expression or a list in a string.
    const ODD_NAME: &str = "A[b]*%_\\'\", \u{e9}";
    let session = "long".repeat(50);
    let evidence = json!({"session_id": session});
    let moved = json!({"id": "moved", "skill": "old", "moved_to": "dev/new", "batch": "move", "evidence": evidence});
    let special_entries = [
        moved.to_string().into(),
        entry_line(&format!("{ODD_NAME}\u{1f600}"), ODD_NAME, ODD_NAME),
        entry_line("id00003", "has the id of another", "b3"),
        "no entry".into(),
    ];
    let lookups = [
        Lookup::Id("id0000".into()),
        Lookup::Id("id00003".into()),
        Lookup::Id(ODD_NAME.into()),
        Lookup::Id("rewritten".into()),
        Lookup::Keys(vec![Lookup::skill_key("s1"), Lookup::batch_key("b4"), Lookup::batch_key("b5")]),
        Lookup::Keys(vec![Lookup::skill_key("old")]),
        Lookup::Keys(vec![Lookup::skill_key("new")]),
        Lookup::Keys(vec![Lookup::session_key(&session)]),
        Lookup::Keys(vec![Lookup::batch_key("move")]),
        Lookup::Keys(vec![Lookup::skill_key(ODD_NAME)]),
        Lookup::Keys(vec![Lookup::skill_key("renamed")]),
        Lookup::Keys(Vec::new()),
    ];

    log.trim_everything().await?;
    log.append(&numbered_entries(0..300)).await?;
    checking("after an append", require_matches(log, &lookups)).await?;
    before_ends_at_its_position(log).await?;

    log.append(&special_entries).await?;
    checking("after another append", require_matches(log, &lookups)).await?;

    let with_new_keys = entry_line("rewritten", "renamed", "b7");
    let with_the_same_keys = [b" ", &log.lines[9].bytes[..]].concat().into();
    log.rewrite(&[(5, None), (7, Some(with_new_keys)), (9, Some(with_the_same_keys))]).await?;
    checking("after a rewrite, which must keep the index right", require_matches(log, &lookups)).await?;

    let trimmed = log.lines[1].position;
    log.trim(2, "two entries".into()).await?;
    if log.lines[0].position > trimmed {
        let rest: Vec<Line> = log.reader.oldest_first(trimmed).try_collect().await?;
        require(rest == log.lines, "reading from a position whose line is gone gives the later lines")?;
    }
    checking("after a trim, which must keep the index right", require_matches(log, &lookups)).await?;
    before_ends_at_its_position(log).await
}

pub(super) async fn nothing_stops_at_a_page(log: &mut CheckedLog<'_>) -> Verdict {
    log.append(&numbered_entries(0..MANY_LINES)).await?;
    let from_the_second: Vec<Line> = log.reader.oldest_first(log.lines[1].position).try_collect().await?;
    require_count(from_the_second.len(), MANY_LINES - 1, "reading from a position gives every later line")?;

    let lookups = [
        Lookup::Id("id".into()),
        Lookup::Id("id00000".into()),
        Lookup::Keys(vec![Lookup::skill_key("s0"), Lookup::skill_key("s1")]),
        Lookup::Keys((0..1100).map(|n| Lookup::batch_key(&format!("b{n}"))).collect()),
        Lookup::Before(log.lines[MANY_LINES - 1].position),
    ];
    require_matches(log, &lookups).await?;

    // As many edits as a ledger makes in one call.
    let edits: Vec<_> = (0..2000).map(|index| (index * 2, Some(Bytes::from("edited")))).collect();
    log.rewrite(&edits).await?;
    log.trim_everything().await
}

async fn require_matches(log: &CheckedLog<'_>, lookups: &[Lookup]) -> Verdict {
    let entries: Vec<Option<Entry>> = log.lines.iter().map(|line| Entry::parse(&line.bytes).ok()).collect();
    for lookup in lookups {
        let matches = matching_lines(lookup, &log.lines, &entries);
        // Through both handles, since the first lookup may build an index that the second uses.
        for handle in [&log.reader, &log.writer] {
            let found: Vec<Line> = handle.newest_first(lookup.clone()).try_collect().await?;
            require_answer(lookup, &found, &matches, &log.lines)?;
        }
    }
    Ok(())
}

/// The lines that `lookup` must give. `entries` has what each of `lines` reads as.
fn matching_lines<'a>(lookup: &Lookup, lines: &'a [Line], entries: &[Option<Entry>]) -> Vec<&'a Line> {
    let wanted_keys = match lookup {
        Lookup::Keys(keys) => keys.iter().collect(),
        _ => BTreeSet::new(),
    };
    let is_match = |line: &Line, entry: &Option<Entry>| match (lookup, entry) {
        (Lookup::All, _) => true,
        (Lookup::Before(end), _) => line.position < *end,
        (Lookup::Id(prefix), Some(entry)) => entry.id.as_str().starts_with(prefix),
        (Lookup::Keys(_), Some(entry)) => Lookup::keys_of(entry).iter().any(|key| wanted_keys.contains(key)),
        (Lookup::Id(_) | Lookup::Keys(_), None) => false,
    };
    lines.iter().zip(entries).filter(|(line, entry)| is_match(line, entry)).map(|(line, _)| line).collect()
}

fn require_answer(lookup: &Lookup, found: &[Line], matches: &[&Line], all_lines: &[Line]) -> Verdict {
    let name = match lookup {
        Lookup::All => "`Lookup::All`",
        Lookup::Id(_) => "`Lookup::Id`",
        Lookup::Keys(_) => "`Lookup::Keys`",
        Lookup::Before(_) => "`Lookup::Before`",
    };
    require(found.is_sorted_by(|a, b| a.position > b.position), &format!("{name} gives each line once, newest first"))?;

    let is_in_the_log = |line: &Line| {
        all_lines.binary_search_by_key(&line.position, |own| own.position).is_ok_and(|index| all_lines[index] == *line)
    };
    require(found.iter().all(is_in_the_log), &format!("{name} gives only lines that the log has, as it has them"))?;

    let found: BTreeSet<Position> = found.iter().map(|line| line.position).collect();
    let missed: Vec<_> = matches.iter().filter(|line| !found.contains(&line.position)).collect();
    let Some(example) = missed.last() else { return Ok(()) };
    let instead = format!("it misses {} of {}, such as {}", missed.len(), matches.len(), excerpt(&example.bytes));
    Err(Violation::new(&format!("{name} gives every match"), instead))
}

async fn before_ends_at_its_position(log: &CheckedLog<'_>) -> Verdict {
    let neighbours = &log.lines[100..104];
    let mut lookups: Vec<_> = neighbours.iter().map(|line| Lookup::Before(line.position)).collect();
    lookups.push(Lookup::Before(log.lines[0].position));
    lookups.push(Lookup::Before(log.lines[log.lines.len() - 1].position));
    require_matches(log, &lookups).await?;

    // A log may ignore the lookup or skip whole pages. One that always starts at the very line meant to be exact.
    for line in neighbours {
        let newest = log.reader.newest_first(Lookup::Before(line.position)).try_next().await?;
        if newest.as_ref() != Some(line) {
            return Ok(());
        }
    }
    Err(Violation::new("`Lookup::Before` gives the lines before its position", "it starts with the line at it"))
}
