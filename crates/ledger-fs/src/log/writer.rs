//! Every change to the log's folder, made under the log's lock.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use ledger_core::backend::{Appended, Guard, Line, Position};
use ledger_core::limits::LINE_BYTES;
use ledger_core::{Digest, Error, Event, Result};

use super::index::{self, UNINDEXED_BYTES};
use super::segment::{self, Address, CHECKPOINT, Segment, file_name, is_overlong};
use super::{ranges, summary};
use crate::cache::FsCache;
use crate::lock::{Patience, Sharing};
use crate::sys::{self, Handle, SysResult, shown};

/// A segment this large is closed. It bounds what a trim or a rewrite has to copy.
const SEGMENT_BYTES: u64 = if cfg!(test) { 2 << 10 } else { 4 << 20 };

/// A line, and the bytes that take its place, or `None` if it is dropped.
type LineEdit = (Line, Option<Bytes>);

/// The position after the last line of `newest`.
pub(super) fn head(newest: Option<&Segment>) -> Position {
    newest.map_or_else(Position::default, |newest| newest.position_at(newest.end))
}

/// For a message that names the line in this range of bytes.
pub(super) fn size_remark(line: &Range<u64>) -> String {
    if is_overlong(line) { format!(" (over the limit of {} MiB)", LINE_BYTES >> 20) } else { String::new() }
}

fn log_changed() -> Error {
    Error::Changed("the log".into())
}

/// Holds the lock for as long as it lives.
pub(super) struct LogWriter<'a> {
    store: &'a Path,
    folder: &'a Path,
    patience: &'a Patience,
    cache: Option<&'a FsCache>,
    _lock: Guard,
}

/// Where the next line goes.
struct EndOfLog {
    file: Handle,
    address: Address,
}

impl<'a> LogWriter<'a> {
    pub(super) async fn lock(
        store: &'a Path,
        folder: &'a Path,
        patience: &'a Patience,
        cache: Option<&'a FsCache>,
    ) -> Result<Self> {
        let lock = patience.lock(store, "log", Sharing::Exclusive).await?;
        Ok(Self { store, folder, patience, cache, _lock: lock })
    }

    pub(super) fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let newest = Segment::open_newest(self.folder)?;
        if head(newest.as_ref()) != expected {
            return Ok(Appended::LostRace);
        }
        if lines.is_empty() {
            // An empty append asks whether a real one could be made.
            if let Some(newest) = newest {
                Handle::writable(newest.file.path())?;
            }
            return Ok(Appended::Done(expected));
        }

        let EndOfLog { file, address: start } = match &newest {
            Some(newest) if newest.end < SEGMENT_BYTES => self.open_end_of(newest)?,
            full_or_none => self.start_next_segment(full_or_none.as_ref())?,
        };
        if start.offset == 0 {
            // The segment's name has to be durable before a line in it is acknowledged.
            Handle::folder(self.folder)?.sync()?;
        }
        let bytes = lines.iter().flat_map(|line| [&line[..], b"\n"]).collect::<Vec<_>>().concat();
        append_durably(&file, start.offset, &bytes)?;
        let end = Address { offset: start.offset + bytes.len() as u64, ..start };
        tracing::debug!(segment = end.segment, lines = lines.len(), bytes = bytes.len(), "appended to the log");
        self.keep_index_recent(start, end);
        Ok(Appended::Done(end.position()))
    }

    /// Updates the index each time the segment passes another multiple of [`UNINDEXED_BYTES`]. An append
    /// that passes several is left to the first reader that needs the index.
    fn keep_index_recent(&self, start: Address, end: Address) {
        let multiples_passed = end.offset / UNINDEXED_BYTES - start.offset / UNINDEXED_BYTES;
        if multiples_passed == 1
            && let Some(cache) = self.cache
            && let Ok(Some(segment)) = Segment::open_active(self.folder, end.segment)
        {
            let _ = index::update(cache, &segment);
        }
    }

    pub(super) fn seed(&self, checkpoint: &[u8]) -> Result<()> {
        Ok(Handle::ensure_folder(self.folder, 0o700)?.write_atomically(CHECKPOINT, checkpoint)?)
    }

    /// Saves `checkpoint`, and then drops the lines up to and including `last`.
    pub(super) fn trim(&self, last: &Line, checkpoint: &[u8]) -> Result<()> {
        let folder = Handle::folder(self.folder)?;
        let segment = self.open_to_edit(Address::of(last.position).segment)?;
        let last_range = segment.find_line(last)?.ok_or_else(log_changed)?;
        let kept = segment.start_of_next_line(&last_range)..segment.end;
        tracing::debug!(segment = segment.number, offset = kept.start, "trimming the log");

        self.set_aside_overlong_lines_before(Address { segment: segment.number, offset: kept.start })?;
        self.write_checkpoint_even_if_full(&folder, checkpoint)?;
        // Oldest first and one at a time, so that a crash never leaves a hole in the middle.
        for older in segment::numbers(self.folder)?.into_iter().filter(|&number| number < segment.number) {
            folder.remove_file(file_name(older).as_bytes())?;
            folder.sync()?;
            self.forget_index(older);
        }
        let name = file_name(segment.number);
        if kept.is_empty() {
            folder.remove_file(name.as_bytes())?;
            folder.sync()?;
        } else {
            folder.fill_atomically(name.as_bytes(), None, |new| ranges::append(&segment.file, kept, new))?;
        }
        Ok(())
    }

    /// A trim is how a full disk gets room again, so the caches make way for it.
    fn write_checkpoint_even_if_full(&self, folder: &Handle, checkpoint: &[u8]) -> SysResult<()> {
        match folder.write_atomically(CHECKPOINT, checkpoint) {
            Err(error) if error.is(ErrorKind::StorageFull) => {
                if let Some(cache) = self.cache {
                    cache.make_room();
                }
                folder.write_atomically(CHECKPOINT, checkpoint)
            }
            written => written,
        }
    }

    pub(super) fn rewrite(&self, edits: &[LineEdit]) -> Result<()> {
        // Every repair ends with a rewrite, even an empty one. Someone may have edited a line in place,
        // which is then filed under keys that it no longer has.
        for number in segment::numbers(self.folder)? {
            self.forget_index(number);
        }
        let mut by_segment: BTreeMap<u32, BTreeMap<Position, &LineEdit>> = BTreeMap::new();
        for edit in edits {
            let (line, _) = edit;
            by_segment.entry(Address::of(line.position).segment).or_default().insert(line.position, edit);
        }
        for (number, edits) in by_segment {
            tracing::debug!(segment = number, lines = edits.len(), "rewriting lines of the log");
            self.rewrite_segment(number, edits.into_values())?;
        }
        Ok(())
    }

    /// `edits` are in the order of their lines.
    fn rewrite_segment<'e>(&self, number: u32, edits: impl Iterator<Item = &'e LineEdit>) -> Result<()> {
        let segment = self.open_to_edit(number)?;
        let mut replacements = Vec::new();
        for (line, replacement) in edits {
            let range = segment.find_line(line)?.ok_or_else(log_changed)?;
            if is_overlong(&range) {
                self.set_aside_overlong(&segment, &range)?;
            }
            replacements.push((range, replacement));
        }
        let copy_with_edits = |new: &Handle| {
            let mut copied_to = 0;
            for (range, replacement) in replacements {
                ranges::append(&segment.file, copied_to..range.start, new)?;
                if let Some(bytes) = replacement {
                    new.write_at(new.stat()?.size, &[&bytes[..], b"\n"].concat())?;
                }
                copied_to = segment.start_of_next_line(&range);
            }
            ranges::append(&segment.file, copied_to..segment.end, new)
        };
        Ok(Handle::folder(self.folder)?.fill_atomically(file_name(number).as_bytes(), None, copy_with_edits)?)
    }

    fn forget_index(&self, segment_number: u32) {
        if let Some(cache) = self.cache {
            cache.forget(&index::cache_key(segment_number));
            cache.forget(&summary::cache_key(segment_number));
        }
    }

    /// Opens the newest segment for writing, without the remains of a write that never finished.
    fn open_end_of(&self, newest: &Segment) -> Result<EndOfLog> {
        let file = Handle::writable(newest.file.path())?;
        if let Some(torn) = newest.torn_tail() {
            let copy = self.set_aside(newest, &torn)?;
            file.truncate(newest.end)?;
            let message = format!("set aside the log's unfinished last line{} as {copy}", size_remark(&torn));
            self.patience.tell(Event::Recovered(message));
        }
        Ok(EndOfLog { file, address: Address { segment: newest.number, offset: newest.end } })
    }

    /// Closes the newest segment, if there is one, and makes the next. Its name is not yet durable.
    fn start_next_segment(&self, newest: Option<&Segment>) -> Result<EndOfLog> {
        let mut number = 1;
        if let Some(newest) = newest {
            // Its last writer may have died before syncing, and a later line must not outlive an earlier one.
            self.open_end_of(newest)?.file.sync()?;
            number = newest.number + 1;
        }
        let file = Handle::ensure_folder(self.folder, 0o700)?.create_file(file_name(number).as_bytes())?;
        Ok(EndOfLog { file, address: Address { segment: number, offset: 0 } })
    }

    /// Opens a segment that is about to be shortened or rewritten.
    fn open_to_edit(&self, number: u32) -> Result<Segment> {
        // Shortening the newest segment would let an old head come back, so it is closed first.
        if let Some(newest) = Segment::open_newest(self.folder)?
            && newest.number == number
        {
            self.start_next_segment(Some(&newest))?;
            Handle::folder(self.folder)?.sync()?;
        }
        Segment::open_closed(self.folder, number)?.ok_or_else(log_changed)
    }

    fn set_aside_overlong_lines_before(&self, end: Address) -> Result<()> {
        for number in segment::numbers(self.folder)?.into_iter().filter(|&number| number <= end.segment) {
            let segment = Segment::open_closed(self.folder, number)?.ok_or_else(log_changed)?;
            let end_offset = if number == end.segment { end.offset } else { segment.end };
            for line in segment.overlong_lines(end_offset)? {
                self.set_aside_overlong(&segment, &line)?;
            }
        }
        Ok(())
    }

    /// A caller only ever reads the start of an overlong line, so it cannot keep a copy before it has the line dropped.
    fn set_aside_overlong(&self, segment: &Segment, line: &Range<u64>) -> Result<()> {
        let copy = self.set_aside(segment, line)?;
        self.patience.tell(Event::Recovered(format!("set aside a line of the log{} as {copy}", size_remark(line))));
        Ok(())
    }

    /// Copies a line that is no entry into `set-aside/`, durably. Returns the copy's path, for a message.
    fn set_aside(&self, segment: &Segment, line: &Range<u64>) -> Result<String> {
        let name = if is_overlong(line) {
            format!("long-{:016x}.txt", sys::random())
        } else {
            format!("torn-{}.txt", Digest::of(ranges::read(&segment.file, line)?).short())
        };
        let folder = Handle::ensure_folder(&self.store.join("set-aside"), 0o700)?;
        folder.fill_atomically(name.as_bytes(), None, |copy| ranges::append(&segment.file, line.clone(), copy))?;
        Ok(shown(&folder.path().join(name)))
    }
}

/// After a failure, the bytes are taken away again if that is possible, so that no reader takes them for acknowledged.
fn append_durably(file: &Handle, offset: u64, bytes: &[u8]) -> SysResult<()> {
    let written = file.write_at(offset, bytes).and_then(|()| file.sync());
    if written.is_err() {
        let _ = file.truncate(offset).and_then(|()| file.sync());
    }
    written
}
