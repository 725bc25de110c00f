//! Reads `.curator_ledger.jsonl` from where the last reading stopped.

use std::path::Path;

use ledger_core::backend::Rows;
use ledger_core::{Digest, Entry, Error, Result, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::{LEDGER, open_regular_file};
use super::paths::{self, Prefixes};
use crate::sys::{Handle, shown};
use crate::text::{decode_text, is_marked_as_utf16};

/// New rows are held in memory together. More of them would also push a store's own history past its usual cap.
const MOST_NEW_BYTES: u64 = 256 << 20;
const MOST_NEW_LINES: usize = 500_000;

/// The last row read. Hermes rewrites its ledger when it compacts or trims, so an offset alone will not do.
#[derive(Serialize, Deserialize)]
struct Cursor {
    /// Where the row's line was.
    start: u64,
    end: u64,
    /// The short digest of that line.
    sum: String,
    /// The row's own id and time.
    id: String,
    ts: String,
}

impl Cursor {
    /// Whether the row is still where it was in `file`, which has `size` bytes.
    fn is_in_place(&self, file: &Handle, size: u64) -> bool {
        if self.start > self.end || self.end > size || self.end - self.start > MOST_NEW_BYTES {
            return false;
        }
        file.read_at(self.start, (self.end - self.start) as usize)
            .is_ok_and(|line| Digest::of(line).short() == self.sum)
    }

    /// How many of the `lines` of a rewritten ledger were read before: those up to this row, or, if it
    /// is gone, up to the last that is no newer.
    fn count_already_read(&self, lines: &[ParsedLine]) -> usize {
        let time = self.ts.parse::<Timestamp>().ok();
        let by_id = lines.iter().rposition(|line| line.row().is_some_and(|row| row.id.as_str() == self.id));
        let by_time = || lines.iter().rposition(|line| line.row().is_some_and(|row| row.time() <= time));
        by_id.or_else(by_time).map_or(0, |index| index + 1)
    }
}

#[allow(clippy::large_enum_variant, reason = "nearly every line is a row")]
enum ParsedLine {
    Row(Entry, Cursor),
    /// If it is the last line, it may still be being written. No cursor gets past it until a row follows.
    Malformed,
}

impl ParsedLine {
    fn row(&self) -> Option<&Entry> {
        match self {
            Self::Row(row, _) => Some(row),
            Self::Malformed => None,
        }
    }
}

/// The rows after `cursor` in the ledger of the folder `skills`.
pub(super) fn read(skills: &Path, cursor: Option<&Value>) -> Result<Rows> {
    let Some((file, size)) = open_regular_file(&skills.join(LEDGER))? else { return Ok(Rows::default()) };
    let mut warning = None;
    let lines = match cursor.and_then(|cursor| Cursor::deserialize(cursor).ok()) {
        None => read_lines(&file, 0, size)?,
        Some(cursor) if cursor.is_in_place(&file, size) => read_lines(&file, cursor.end, size)?,
        Some(cursor) => {
            let mut lines = read_lines(&file, 0, size)?;
            let already_read = cursor.count_already_read(&lines);
            // Hermes drops its oldest rows first. If no row is left that was read, the cut may lie among unread ones.
            if already_read == 0
                && let Some(oldest) = lines.iter().find_map(ParsedLine::row)
            {
                warning = Some(format!(
                    "Hermes has trimmed {}: any rows between {} and {} were dropped before they could be read. \
                     What they changed is still recorded, but not who did it, nor the versions in between",
                    shown(file.path()),
                    cursor.ts,
                    oldest.ts
                ));
            }
            lines.drain(..already_read);
            lines
        }
    };
    let mut rows = with_relative_paths(skills, lines);
    rows.warning = warning;
    Ok(rows)
}

/// The lines from `start` to `end`, without the blank ones.
fn read_lines(file: &Handle, start: u64, end: u64) -> Result<Vec<ParsedLine>> {
    if end - start > MOST_NEW_BYTES {
        return Err(too_large(file.path(), &format!("{} MiB", MOST_NEW_BYTES >> 20)));
    }
    let mut bytes = file.read_at(start, (end - start) as usize)?;
    // UTF-8 is not decoded as a whole, so that a bad byte spoils only its own line.
    if is_marked_as_utf16(&bytes) {
        bytes = decode_text(&bytes, LEDGER)?.into_bytes();
    }
    if memchr::memchr_iter(b'\n', &bytes).count() > MOST_NEW_LINES {
        return Err(too_large(file.path(), &format!("{MOST_NEW_LINES} lines")));
    }

    let mut lines = Vec::new();
    let mut line_start = start;
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let line_end = line_start + line.len() as u64;
        if let Ok(row) = Entry::parse(line)
            && !row.id.as_str().is_empty()
        {
            let sum = Digest::of(line).short();
            let cursor = Cursor { start: line_start, end: line_end, sum, id: row.id.to_string(), ts: row.ts.clone() };
            lines.push(ParsedLine::Row(row, cursor));
        } else if !line.trim_ascii().is_empty() {
            lines.push(ParsedLine::Malformed);
        }
        line_start = line_end;
    }
    Ok(lines)
}

fn too_large(ledger: &Path, limit: &str) -> Error {
    let problem =
        format!("its new rows are over the limit of {limit}; to import the newest, move the oldest out of it");
    let cause = std::io::Error::new(std::io::ErrorKind::InvalidData, problem);
    Error::backend(format!("import {}", shown(ledger)), cause)
}

/// Turns the lines into entries of the root `skills`, and counts what was wrong with them.
fn with_relative_paths(skills: &Path, lines: Vec<ParsedLine>) -> Rows {
    let prefixes = Prefixes::infer(skills, lines.iter().filter_map(ParsedLine::row));
    let mut rows = Rows::default();
    let mut count = |problem: &str, number: usize| {
        if number > 0 {
            *rows.problems.entry(problem.into()).or_default() += number;
        }
    };
    for line in lines {
        let ParsedLine::Row(mut row, cursor) = line else {
            count("malformed rows", 1);
            continue;
        };
        row.set_writer("hermes");
        let outside = prefixes.strip_from(&mut row);
        count("paths outside the skills folder", outside);
        let doubled = paths::drop_doubled(&mut row);
        count("doubled paths", doubled);
        rows.entries.push((row, serde_json::to_value(cursor).unwrap_or_default()));
    }
    rows
}
