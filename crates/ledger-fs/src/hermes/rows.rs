//! Reads `.curator_ledger.jsonl` from where the last reading stopped.

use std::path::Path;

use ledger_core::backend::Rows;
use ledger_core::{Digest, Entry, Error, Result, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths::{self, Prefixes};
use super::{LEDGER, open_file};
use crate::sys::shown;

/// New rows are held in memory together. More of them would also push a store's own history past its usual cap.
const MOST_NEW_BYTES: u64 = 256 << 20;
const MOST_NEW_LINES: usize = 500_000;

/// The last row read. Hermes rewrites its ledger when it compacts or trims, so an offset alone will not do.
#[derive(Serialize, Deserialize)]
struct Cursor {
    start: u64,
    end: u64,
    sum: String,
    id: String,
    ts: String,
}

fn too_large(skills: &Path, limit: &str) -> Error {
    let problem =
        format!("its new rows are over the limit of {limit}; to import the newest, move the oldest out of it");
    let cause = std::io::Error::new(std::io::ErrorKind::InvalidData, problem);
    Error::backend(format!("import {}", shown(&skills.join(LEDGER))), cause)
}

pub(super) fn read(skills: &Path, cursor: Option<&Value>) -> Result<Rows> {
    let mut found = Rows::default();
    let Some((file, size)) = open_file(&skills.join(LEDGER))? else { return Ok(found) };
    let cursor = cursor.and_then(|cursor| Cursor::deserialize(cursor).ok());
    let still_there = |cursor: &&Cursor| {
        let line = (cursor.start <= cursor.end && cursor.end <= size && cursor.end - cursor.start <= MOST_NEW_BYTES)
            .then(|| file.read_at(cursor.start, (cursor.end - cursor.start) as usize));
        line.is_some_and(|line| line.is_ok_and(|line| Digest::of(line).short() == cursor.sum))
    };
    let resume = cursor.as_ref().filter(still_there).map(|cursor| cursor.end);
    let mut offset = resume.unwrap_or(0);
    if size - offset > MOST_NEW_BYTES {
        return Err(too_large(skills, &format!("{} MiB", MOST_NEW_BYTES >> 20)));
    }
    let mut bytes = file.read_at(offset, (size - offset) as usize)?;
    if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
        bytes = crate::decode_text(&bytes, LEDGER)?.into_bytes();
    }
    if memchr::memchr_iter(b'\n', &bytes).nth(MOST_NEW_LINES).is_some() {
        return Err(too_large(skills, &format!("{MOST_NEW_LINES} lines")));
    }

    // `None` is a malformed row. One that is not ended yet may still be being written.
    let mut rows = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let start = offset;
        offset += line.len() as u64;
        match Entry::parse(line).ok().filter(|row| !row.id.as_str().is_empty()) {
            Some(row) => {
                let (id, ts) = (row.id.to_string(), row.ts.clone());
                rows.push(Some((row, Cursor { start, end: offset, sum: Digest::of(line).short(), id, ts })));
            }
            None if line.trim_ascii().is_empty() => {}
            None => rows.push(None),
        }
    }
    drop(bytes);
    if let Some(last) = cursor.filter(|_| resume.is_none()) {
        let time = last.ts.parse::<Timestamp>().ok();
        let by_id = rows.iter().rposition(|row| row.as_ref().is_some_and(|(row, _)| row.id.as_str() == last.id));
        let by_time = || rows.iter().rposition(|row| row.as_ref().is_some_and(|(row, _)| row.time() <= time));
        rows.drain(..by_id.or_else(by_time).map_or(0, |index| index + 1));
    }

    let prefixes = Prefixes::infer(skills, rows.iter().flatten().map(|(row, _)| row));
    let mut count = |problem: &str, number: usize| {
        if number > 0 {
            *found.problems.entry(problem.into()).or_default() += number;
        }
    };
    count("malformed rows", rows.iter().filter(|row| row.is_none()).count());
    for (mut row, cursor) in rows.into_iter().flatten() {
        count("paths outside the skills folder", prefixes.strip(&mut row));
        count("doubled paths", paths::drop_doubled(&mut row));
        found.entries.push((row, serde_json::to_value(cursor).unwrap_or_default()));
    }
    Ok(found)
}
