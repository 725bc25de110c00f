//! Trims and rewrites change what they are told to, and only if that is still there.

use bytes::Bytes;

use super::CheckedLog;
use crate::backend::{Appended, Line};
use crate::conformance::{NOT_TEXT, Verdict, require};

fn lines(texts: &[&'static str]) -> Vec<Bytes> {
    texts.iter().copied().map(Bytes::from).collect()
}

/// What a reader would hold who read `line` before a rewrite gave it its present bytes, which are as many.
fn as_read_earlier(line: &Line) -> Line {
    Line { position: line.position, bytes: vec![b'?'; line.bytes.len()].into() }
}

pub(super) async fn rewrites_touch_only_their_lines(log: &mut CheckedLog<'_>) -> Verdict {
    let first = log.lines.len();
    log.append(&lines(&["twin", "twin", "twin", "short", "to be emptied", "last"])).await?;
    log.rewrite(&[]).await?;
    // The edits need not be in order.
    log.rewrite(&[
        (first + 4, Some(Bytes::new())),
        (first, None),
        (first + 3, Some(Bytes::from_static(b"a longer line than before \xff\0!"))),
        (first + 1, Some("no longer a twin".into())),
    ])
    .await?;

    let rule = "a rewrite checks its lines, and fails if one has moved or changed";
    let stale = as_read_earlier(&log.lines[first + 1]);
    for replacement in [Some("overwritten".into()), None] {
        require(log.writer.rewrite(&[(stale.clone(), replacement)]).await.is_err(), rule)?;
        log.require_unchanged("a rewrite leaves alone a line that has changed").await?;
    }

    // The sound edit changes nothing, so it does not matter whether the log makes it before it fails.
    let sound = log.lines[first].clone();
    let edits = [(sound.clone(), Some(sound.bytes)), (as_read_earlier(&log.lines[first + 1]), None)];
    require(log.writer.rewrite(&edits).await.is_err(), rule)?;
    log.require_unchanged("a rewrite leaves alone a line that has changed").await?;

    let removed = log.lines[first].clone();
    log.rewrite(&[(first, None)]).await?;
    require(log.writer.rewrite(&[(removed, Some("brought back".into()))]).await.is_err(), rule)?;
    log.require_unchanged("a rewrite does not bring back a line that was removed").await
}

pub(super) async fn trims_drop_only_the_front(log: &mut CheckedLog<'_>) -> Verdict {
    log.trim(2, Bytes::from_static(NOT_TEXT)).await?;
    let first_twin = log.lines.len();
    log.append(&lines(&["twin", "twin", "trimmed once", "trimmed later", "to be removed", "kept"])).await?;
    log.trim(first_twin + 1, "a longer checkpoint than the first\n".into()).await?;

    let rule = "a trim checks its line, and fails if that has moved or changed";
    let changed = as_read_earlier(&log.lines[1]);
    require(log.writer.trim(&changed, "stale".into()).await.is_err(), rule)?;
    log.require_unchanged("a trim that fails drops nothing").await?;

    let removed = log.lines[3].clone();
    log.rewrite(&[(3, None)]).await?;
    require(log.writer.trim(&removed, "stale".into()).await.is_err(), rule)?;
    log.require_unchanged("a trim that fails drops nothing").await?;

    // A trim that a later one has overtaken may fail or do nothing, but its checkpoint must not win.
    let overtaken = log.lines[1].clone();
    log.trim(3, "short".into()).await?;
    let _ = log.writer.trim(&overtaken, "overtaken".into()).await;
    log.require_unchanged("a trim that was overtaken drops nothing").await?;

    log.append(&lines(&["after the trim"])).await
}

/// A head that is worked out from the lines falls back when the last of them goes.
pub(super) async fn no_head_comes_back(log: &mut CheckedLog<'_>) -> Verdict {
    // Each round is alike, so a head that starts again after a trim repeats itself.
    for _ in 0..2 {
        log.trim_everything().await?;
        old_heads_lose(log).await?;
        for line in ["one", "two", "six"] {
            log.append(&lines(&[line])).await?;
        }
        log.rewrite(&[(log.lines.len() - 1, None)]).await?;
        old_heads_lose(log).await?;
        log.append(&lines(&["ten"])).await?;
    }
    Ok(())
}

async fn old_heads_lose(log: &mut CheckedLog<'_>) -> Verdict {
    for old_head in &log.old_heads {
        let outcome = log.writer.append(*old_head, &["stale".into()]).await?;
        require(
            outcome == Appended::LostRace,
            "an append that expects an old head loses, also after a trim or rewrite",
        )?;
    }
    log.require_unchanged("an append that loses writes nothing").await
}
