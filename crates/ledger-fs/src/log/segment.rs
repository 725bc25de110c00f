//! One numbered file of the log.

use std::ops::Range;
use std::path::Path;

use ledger_core::backend::{Line, Position};
use ledger_core::limits::LINE_BYTES;

use super::ranges;
use crate::sys::{Handle, Stat, SysResult, if_present};

/// The low bits of a [`Position`] are the offset, and the high bits the segment's number.
const OFFSET_BITS: u32 = 40;
const LARGEST_NUMBER: u32 = (1 << (64 - OFFSET_BITS)) - 1;

/// The file beside the segments that stands for everything that was trimmed.
pub(super) const CHECKPOINT: &str = "checkpoint.json";

/// What a [`Position`] means in this log.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) segment: u32,
    pub(super) offset: u64,
}

impl Address {
    pub(super) fn of(position: Position) -> Self {
        Self { segment: (position.0 >> OFFSET_BITS) as u32, offset: position.0 & ((1 << OFFSET_BITS) - 1) }
    }

    pub(super) fn position(self) -> Position {
        Position((u64::from(self.segment) << OFFSET_BITS) | self.offset)
    }
}

pub(super) fn file_name(number: u32) -> String {
    format!("{number:08}.jsonl")
}

/// The number of the segment that has exactly this file name.
fn number_in(name: &[u8]) -> Option<u32> {
    let digits: &[u8; 8] = name.strip_suffix(b".jsonl")?.try_into().ok()?;
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    if digits.iter().all(u8::is_ascii_digit) && number <= LARGEST_NUMBER { Some(number) } else { None }
}

/// The numbers of the segments in `folder`, oldest first.
pub(super) fn numbers(folder: &Path) -> SysResult<Vec<u32>> {
    let names = if_present(Handle::folder(folder).and_then(|folder| folder.list()))?.unwrap_or_default();
    Ok(names.iter().filter_map(|name| number_in(name)).collect())
}

/// Whether the line in this range of bytes is over the limit for an entry.
pub(super) fn is_overlong(line: &Range<u64>) -> bool {
    line.end - line.start > LINE_BYTES as u64
}

/// A segment that is open for reading.
pub(super) struct Segment {
    pub(super) number: u32,
    pub(super) file: Handle,
    pub(super) stat: Stat,
    /// Where its lines end.
    pub(super) end: u64,
}

impl Segment {
    /// Opens a segment that is no longer appended to. `None` if a trim has just removed it.
    pub(super) fn open_closed(folder: &Path, number: u32) -> SysResult<Option<Self>> {
        let Some(file) = if_present(Handle::read_only(&folder.join(file_name(number))))? else { return Ok(None) };
        let stat = file.stat()?;
        Ok(Some(Self { number, file, stat, end: stat.size }))
    }

    /// Opens the segment that is appended to. Bytes after its last newline were never acknowledged, and are no line.
    pub(super) fn open_active(folder: &Path, number: u32) -> SysResult<Option<Self>> {
        let Some(mut segment) = Self::open_closed(folder, number)? else { return Ok(None) };
        if segment.end > 0 && !segment.has_newline_at(segment.end - 1)? {
            segment.end = ranges::last_newline(&segment.file, 0..segment.end)?.map_or(0, |newline| newline + 1);
        }
        Ok(Some(segment))
    }

    /// Finds and opens the active segment. `None` if the log has no segment.
    pub(super) fn open_newest(folder: &Path) -> SysResult<Option<Self>> {
        match numbers(folder)?.last() {
            Some(&number) => Self::open_active(folder, number),
            None => Ok(None),
        }
    }

    pub(super) fn duplicate(&self) -> SysResult<Self> {
        Ok(Self { file: self.file.duplicate()?, ..*self })
    }

    pub(super) fn position_at(&self, offset: u64) -> Position {
        Address { segment: self.number, offset }.position()
    }

    /// The bytes of a write that never finished, if there are any.
    pub(super) fn torn_tail(&self) -> Option<Range<u64>> {
        if self.end < self.stat.size { Some(self.end..self.stat.size) } else { None }
    }

    fn has_newline_at(&self, offset: u64) -> SysResult<bool> {
        Ok(self.file.read_at(offset, 1)? == b"\n")
    }

    /// Where the line that holds `offset` ends, without its newline.
    pub(super) fn end_of_line(&self, offset: u64) -> SysResult<u64> {
        Ok(ranges::first_newline(&self.file, offset..self.end)?.unwrap_or(self.end))
    }

    /// Where the line after the one in `line` starts. The last line of a closed segment may lack its newline.
    pub(super) fn start_of_next_line(&self, line: &Range<u64>) -> u64 {
        self.end.min(line.end + 1)
    }

    /// The line in `range`. Of one that is over the limit, only enough is read for a parser to refuse it.
    pub(super) fn read_line(&self, range: Range<u64>) -> SysResult<Line> {
        let length = (range.end - range.start).min(LINE_BYTES as u64 + 1);
        let bytes = self.file.read_at(range.start, length as usize)?;
        Ok(Line { position: self.position_at(range.start), bytes: bytes.into() })
    }

    /// Where `line` is, without its newline. `None` unless the line stands where it says.
    pub(super) fn find_line(&self, line: &Line) -> SysResult<Option<Range<u64>>> {
        let start = Address::of(line.position).offset;
        if start > self.end || (start > 0 && !self.has_newline_at(start - 1)?) {
            return Ok(None);
        }
        // A line that fits its limit ends just after its bytes, so the search for its end is kept short.
        let expected_end = start + line.bytes.len() as u64;
        let ends_there = expected_end == self.end || self.has_newline_at(expected_end)?;
        let end = if ends_there { expected_end } else { self.end_of_line(start)? };
        if self.read_line(start..end)?.bytes != line.bytes {
            return Ok(None);
        }
        Ok(Some(start..end))
    }

    /// The lines that are over the limit, among those that start before `end`.
    pub(super) fn overlong_lines(&self, end: u64) -> SysResult<Vec<Range<u64>>> {
        let mut found = Vec::new();
        let mut start = 0;
        // Each step passes over all the lines that end within the length of the longest allowed one.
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
}
