//! One file of the log, read line by line from either end.

use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use ledger_core::backend::{Line, Position};
use ledger_core::limits::LINE_BYTES;

use super::ranges;
use crate::sys::{Handle, Outcome, Stat, if_present};

const OFFSET_BITS: u32 = 40;
const USUAL_LINE: usize = 2 << 10;
const FIRST_READ: usize = 16 << 10;
const LARGEST_READ: usize = 256 << 10;

pub(super) fn position(number: u32, offset: u64) -> Position {
    Position(u64::from(number) << OFFSET_BITS | offset)
}

/// The segment's number and the offset in it.
pub(super) fn split(position: Position) -> (u32, u64) {
    ((position.0 >> OFFSET_BITS) as u32, position.0 & ((1 << OFFSET_BITS) - 1))
}

pub(super) fn file_name(number: u32) -> String {
    format!("{number:08}.jsonl")
}

/// The segments in `folder`, oldest first.
pub(super) fn numbers(folder: &Path) -> Outcome<Vec<u32>> {
    let names = if_present(Handle::folder(folder).and_then(|folder| folder.list()))?.unwrap_or_default();
    let number = |name: &Vec<u8>| {
        let number = str::from_utf8(name.strip_suffix(b".jsonl")?).ok()?.parse().ok()?;
        (file_name(number).as_bytes() == name && number < 1 << (64 - OFFSET_BITS)).then_some(number)
    };
    Ok(names.iter().filter_map(number).collect())
}

pub(super) struct Segment {
    pub(super) number: u32,
    pub(super) file: Handle,
    pub(super) stat: Stat,
    /// Where its lines end. In the newest segment, bytes beyond were never acknowledged.
    pub(super) end: u64,
}

impl Segment {
    /// `None` if a trim has just removed it.
    pub(super) fn open(folder: &Path, number: u32, newest: bool) -> Outcome<Option<Self>> {
        let Some(file) = if_present(Handle::read_only(&folder.join(file_name(number))))? else { return Ok(None) };
        let stat = file.stat()?;
        let mut end = stat.size;
        if newest && end > 0 && file.read_at(end - 1, 1)? != b"\n" {
            end = ranges::last_newline(&file, 0..end)?.map_or(0, |newline| newline + 1);
        }
        Ok(Some(Self { number, file, stat, end }))
    }

    pub(super) fn reopen(&self) -> Outcome<Self> {
        Ok(Self { file: self.file.reopen()?, ..*self })
    }

    /// Where the line that holds `offset` ends, without its newline.
    pub(super) fn end_of_line(&self, offset: u64) -> Outcome<u64> {
        Ok(ranges::first_newline(&self.file, offset..self.end)?.unwrap_or(self.end))
    }

    /// The line in `range`. Of one that is over the limit, only enough is read for a parser to refuse it.
    pub(super) fn line(&self, range: Range<u64>) -> Outcome<Line> {
        let length = (range.end - range.start).min(LINE_BYTES as u64 + 1);
        let bytes = self.file.read_at(range.start, length as usize)?;
        Ok(Line { position: position(self.number, range.start), bytes: bytes.into() })
    }

    /// The lines that are over the limit, among those that start before `end`.
    pub(super) fn overlong_lines(&self, end: u64) -> Outcome<Vec<Range<u64>>> {
        let mut found = Vec::new();
        let mut start = 0;
        while start < end && start + (LINE_BYTES as u64) < self.end {
            match ranges::last_newline(&self.file, start..start + LINE_BYTES as u64 + 1)? {
                Some(newline) => start = newline + 1,
                None => {
                    let line_end = self.end_of_line(start)?;
                    found.push(start..line_end);
                    start = line_end + 1;
                }
            }
        }
        Ok(found)
    }

    pub(super) fn forward(self, offset: u64) -> Forward {
        Forward { segment: self, offset, buffer: Bytes::new(), step: FIRST_READ }
    }

    /// Reads from the end down to `floor`, where a line starts.
    pub(super) fn backward(self, floor: u64) -> Backward {
        Backward { start: self.end, floor, segment: self, buffer: Bytes::new(), step: FIRST_READ }
    }
}

/// Reads grow, so that a short listing stays cheap and a long one takes few of them.
fn next_step(step: &mut usize) -> u64 {
    std::mem::replace(step, (*step * 2).min(LARGEST_READ)) as u64
}

pub(super) struct Forward {
    segment: Segment,
    /// Where `buffer` starts.
    offset: u64,
    buffer: Bytes,
    step: usize,
}

impl Forward {
    /// Reads the one line at `offset`.
    pub(super) fn read_at(&mut self, offset: u64) -> Outcome<Option<Line>> {
        (self.offset, self.buffer, self.step) = (offset, Bytes::new(), USUAL_LINE);
        self.read()
    }

    pub(super) fn read(&mut self) -> Outcome<Option<Line>> {
        let length = loop {
            if let Some(newline) = memchr::memchr(b'\n', &self.buffer) {
                break newline;
            }
            let at = self.offset + self.buffer.len() as u64;
            if self.buffer.len() >= LARGEST_READ {
                let end = self.segment.end_of_line(at)?;
                let line = self.segment.line(self.offset..end)?;
                self.offset = end + 1;
                self.buffer = Bytes::new();
                return Ok(Some(line));
            }
            let wanted = self.segment.end.saturating_sub(at).min(next_step(&mut self.step));
            match self.segment.file.read_at(at, wanted as usize)? {
                more if !more.is_empty() => self.buffer = [&self.buffer[..], &more].concat().into(),
                _ if self.buffer.is_empty() => return Ok(None),
                _ => break self.buffer.len(),
            }
        };
        let taken = self.buffer.split_to((length + 1).min(self.buffer.len()));
        let line = Line { position: position(self.segment.number, self.offset), bytes: taken.slice(..length) };
        self.offset += taken.len() as u64;
        Ok(Some(line))
    }
}

pub(super) struct Backward {
    segment: Segment,
    /// Where `buffer` starts.
    start: u64,
    floor: u64,
    buffer: Bytes,
    step: usize,
}

impl Backward {
    pub(super) fn read(&mut self) -> Outcome<Option<Line>> {
        loop {
            let length = self.buffer.strip_suffix(b"\n").unwrap_or(&self.buffer).len();
            let first = memchr::memrchr(b'\n', &self.buffer[..length]).map(|newline| newline + 1);
            if let Some(first) = first.or((self.start == self.floor && !self.buffer.is_empty()).then_some(0)) {
                let bytes = self.buffer.split_off(first).slice(..length - first);
                return Ok(Some(Line { position: position(self.segment.number, self.start + first as u64), bytes }));
            }
            if self.start == self.floor {
                return Ok(None);
            }
            if self.buffer.len() >= LARGEST_READ {
                let end = self.start + length as u64;
                let newline = ranges::last_newline(&self.segment.file, self.floor..self.start)?;
                self.start = newline.map_or(self.floor, |newline| newline + 1);
                self.buffer = Bytes::new();
                return self.segment.line(self.start..end).map(Some);
            }
            let from = self.start.saturating_sub(next_step(&mut self.step)).max(self.floor);
            let mut more = self.segment.file.read_at(from, (self.start - from) as usize)?;
            more.extend_from_slice(&self.buffer);
            (self.start, self.buffer) = (from, more.into());
        }
    }
}

/// Runs `read` until it ends or fails.
pub(super) fn lines(mut read: impl FnMut() -> Outcome<Option<Line>>) -> impl Iterator<Item = Outcome<Line>> {
    let mut failed = false;
    std::iter::from_fn(move || if failed { None } else { read().inspect_err(|_| failed = true).transpose() })
}
