//! Reads a segment line by line, from either end.

use bytes::Bytes;
use ledger_core::backend::Line;

use super::ranges;
use super::segment::Segment;
use crate::sys::SysResult;

const USUAL_LINE_BYTES: usize = 2 << 10;
const FIRST_READ_BYTES: usize = 16 << 10;
/// A line that is longer than this is not gathered in the buffer, but measured first and then read at once.
const LARGEST_READ_BYTES: usize = 256 << 10;

/// The size of the next read. Reads grow, so that a short listing stays cheap and a long one takes few of them.
struct ReadSize(usize);

impl ReadSize {
    fn take_and_grow(&mut self) -> u64 {
        let size = self.0;
        self.0 = (size * 2).min(LARGEST_READ_BYTES);
        size as u64
    }
}

pub(super) struct ForwardReader {
    segment: Segment,
    /// What has been read and not yet returned. The next line is at its start.
    buffer: Bytes,
    buffer_start: u64,
    read_size: ReadSize,
}

impl ForwardReader {
    /// Reads from `offset`, where a line starts, to the end.
    pub(super) fn new(segment: Segment, offset: u64) -> Self {
        Self { segment, buffer: Bytes::new(), buffer_start: offset, read_size: ReadSize(FIRST_READ_BYTES) }
    }

    /// Jumps to the line at `offset`, and reads little more than that line.
    pub(super) fn line_at(&mut self, offset: u64) -> SysResult<Option<Line>> {
        self.buffer = Bytes::new();
        self.buffer_start = offset;
        self.read_size = ReadSize(USUAL_LINE_BYTES);
        self.next_line()
    }

    pub(super) fn next_line(&mut self) -> SysResult<Option<Line>> {
        loop {
            if let Some(newline) = memchr::memchr(b'\n', &self.buffer) {
                return Ok(Some(self.take_line(newline)));
            }
            let buffer_end = self.buffer_start + self.buffer.len() as u64;
            if self.buffer.len() >= LARGEST_READ_BYTES {
                let line_end = self.segment.end_of_line(buffer_end)?;
                let line = self.segment.read_line(self.buffer_start..line_end)?;
                self.buffer = Bytes::new();
                self.buffer_start = line_end + 1;
                return Ok(Some(line));
            }
            let wanted = self.segment.end.saturating_sub(buffer_end).min(self.read_size.take_and_grow());
            let more = self.segment.file.read_at(buffer_end, wanted as usize)?;
            if more.is_empty() && self.buffer.is_empty() {
                return Ok(None);
            }
            if more.is_empty() {
                // The last line has no newline.
                return Ok(Some(self.take_line(self.buffer.len())));
            }
            self.buffer = [&self.buffer[..], &more].concat().into();
        }
    }

    /// Takes the first `length` bytes out of the buffer, and the newline after them if there is one.
    fn take_line(&mut self, length: usize) -> Line {
        let position = self.segment.position_at(self.buffer_start);
        let taken = self.buffer.split_to((length + 1).min(self.buffer.len()));
        self.buffer_start += taken.len() as u64;
        Line { position, bytes: taken.slice(..length) }
    }
}

pub(super) struct BackwardReader {
    segment: Segment,
    /// Where the oldest line to read starts.
    stop: u64,
    /// What has been read and not yet returned. The next line is at its end.
    buffer: Bytes,
    buffer_start: u64,
    read_size: ReadSize,
}

impl BackwardReader {
    /// Reads from the end back to `stop`, where a line starts.
    pub(super) fn new(segment: Segment, stop: u64) -> Self {
        Self { buffer_start: segment.end, segment, stop, buffer: Bytes::new(), read_size: ReadSize(FIRST_READ_BYTES) }
    }

    pub(super) fn next_line(&mut self) -> SysResult<Option<Line>> {
        loop {
            let line_end = self.buffer.strip_suffix(b"\n").unwrap_or(&self.buffer).len();
            if let Some(newline) = memchr::memrchr(b'\n', &self.buffer[..line_end]) {
                return Ok(Some(self.take_line(newline + 1, line_end)));
            }
            if self.buffer_start == self.stop {
                // Whatever is left is the oldest line.
                return Ok(if self.buffer.is_empty() { None } else { Some(self.take_line(0, line_end)) });
            }
            if self.buffer.len() >= LARGEST_READ_BYTES {
                let end = self.buffer_start + line_end as u64;
                let newline = ranges::last_newline(&self.segment.file, self.stop..self.buffer_start)?;
                let start = newline.map_or(self.stop, |newline| newline + 1);
                self.buffer = Bytes::new();
                self.buffer_start = start;
                return Ok(Some(self.segment.read_line(start..end)?));
            }
            let new_start = self.buffer_start.saturating_sub(self.read_size.take_and_grow()).max(self.stop);
            let mut bytes = ranges::read(&self.segment.file, &(new_start..self.buffer_start))?;
            bytes.extend_from_slice(&self.buffer);
            self.buffer = bytes.into();
            self.buffer_start = new_start;
        }
    }

    /// Takes the last line out of the buffer. `start` and `end` count from the buffer's start.
    fn take_line(&mut self, start: usize, end: usize) -> Line {
        let position = self.segment.position_at(self.buffer_start + start as u64);
        Line { position, bytes: self.buffer.split_off(start).slice(..end - start) }
    }
}

/// The lines that `next_line` gives, until it ends or has failed once.
pub(super) fn lines_from(
    mut next_line: impl FnMut() -> SysResult<Option<Line>>,
) -> impl Iterator<Item = SysResult<Line>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        if has_failed {
            return None;
        }
        let line = next_line();
        has_failed = line.is_err();
        line.transpose()
    })
}
