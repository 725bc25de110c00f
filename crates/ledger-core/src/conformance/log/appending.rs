//! What goes into a log comes back exactly.

use bytes::Bytes;
use futures::TryStreamExt;

use super::CheckedLog;
use crate::Error;
use crate::backend::{Appended, Line, Position};
use crate::conformance::{NOT_TEXT, Verdict, large_value, require};

pub(super) async fn a_seed_is_kept_or_refused(log: &mut CheckedLog<'_>) -> Verdict {
    let seed = Bytes::from([&large_value(), NOT_TEXT].concat());
    match log.writer.seed(seed.clone()).await {
        // Seeding is optional, and this is how a log declines.
        Err(Error::Invalid(_)) => return log.require_unchanged("a refused seed changes nothing").await,
        outcome => outcome?,
    }
    // That is how a ledger tells that a copy still needs its seed.
    require(log.head == Position::default(), "a log that takes a seed starts with the head `Position::default()`")?;
    log.checkpoint = Some(seed);
    log.serves_as_copy = true;
    log.require_unchanged("a seed adds no line").await?;

    // Every later check reads the checkpoint again, so a small one takes its place.
    log.append(&["the first line after the seed".into()]).await?;
    log.trim_everything().await
}

pub(super) async fn lines_come_back(log: &mut CheckedLog<'_>) -> Verdict {
    let odd_lines = [
        &br#"{"id":"a"}"#[..],
        br#"{ "z": 1.0, "id": "\u0061", "z": 2 }"#,
        b"not json",
        b"",
        b"007",
        b" padded\t ",
        b"\xff\0after a NUL",
        "\u{feff}x\u{2028}y\r".as_bytes(),
        b"twice",
        b"twice",
    ]
    .map(Bytes::from_static);
    let old_head = log.head;
    log.append(&odd_lines[..4]).await?;
    log.append(&[]).await?;
    log.append(&odd_lines[4..]).await?;
    log.append(&odd_lines[..1]).await?;

    let outcome = log.writer.append(old_head, &["stale".into()]).await?;
    require(outcome == Appended::LostRace, "an append that expects an old head loses")?;
    log.require_unchanged("an append that loses writes nothing").await?;

    for (index, line) in log.lines.iter().enumerate() {
        let rest: Vec<Line> = log.reader.oldest_first(line.position).try_collect().await?;
        require(rest == log.lines[index..], "reading from a line's position gives that line and all later ones")?;
    }
    Ok(())
}

pub(super) async fn large_values_come_back(log: &mut CheckedLog<'_>) -> Verdict {
    let large = large_value();
    log.append(&["to be trimmed".into(), large.clone(), "last".into()]).await?;
    let large_index = log.lines.len() - 2;
    log.rewrite(&[(large_index, Some(large.slice(1..)))]).await?;
    log.trim(large_index, large).await?;
    log.trim_everything().await
}
