//! `log/*.jsonl`: the truth, in numbered files, oldest first.

mod index;
mod ranges;
mod segment;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use index::UNINDEXED_BYTES;
use ledger_core::backend::{Appended, EntryLog, Environment, Guard, Line, LineStream, Lookup, Position};
use ledger_core::limits::LINE_BYTES;
use ledger_core::{Digest, Error, Event, Result};
use segment::{Segment, file_name, position, split};

use crate::lock::Sharing;
use crate::sys::{Handle, Outcome, if_present, shown};
use crate::{FsCache, Patience, SystemEnv};

/// A segment this large is closed. It bounds what a trim or a rewrite has to copy.
const SEGMENT_BYTES: u64 = if cfg!(test) { 2 << 10 } else { 4 << 20 };
const CHECKPOINT: &str = "checkpoint.json";

type Lines = Box<dyn Iterator<Item = Outcome<Line>> + Send>;

/// An [`EntryLog`] in a store's `log/` folder. Readers take no lock.
pub struct FsLog {
    store: PathBuf,
    folder: PathBuf,
    patience: Patience,
    cache: Option<FsCache>,
}

impl FsLog {
    /// The log of the store at `store`. Nothing is touched until it is used.
    pub fn new(store: &Path, patience: Patience) -> Self {
        Self { store: store.into(), folder: store.join("log"), patience, cache: None }
    }

    /// Keeps an index there, so that finding an entry takes no longer as the log grows.
    pub fn with_cache(self, cache: FsCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Whether the store at `store` has a segment or a checkpoint.
    pub(crate) fn exists_in(store: &Path) -> bool {
        let folder = store.join("log");
        folder.join(CHECKPOINT).exists() || segment::numbers(&folder).is_ok_and(|numbers| !numbers.is_empty())
    }

    /// The lines of `segment` that may be filed under one of `hashes`, newest first.
    fn matching(&self, segment: Segment, hashes: Option<&[u32]>) -> Outcome<Lines> {
        let found = self.cache.as_ref().zip(hashes).map(|(cache, hashes)| index::find(cache, &segment, hashes));
        let (covered, mut offsets) = found.transpose()?.unwrap_or_default();
        let mut indexed = (!offsets.is_empty()).then(|| segment.reopen()).transpose()?.map(|same| same.forward(0));
        let mut rest = segment.backward(covered);
        Ok(Box::new(segment::lines(move || match (rest.read()?, &mut indexed) {
            (None, Some(indexed)) => offsets.pop().map_or(Ok(None), |offset| indexed.read_at(offset.into())),
            (line, _) => Ok(line),
        })))
    }

    fn lock(&self) -> Result<Guard> {
        self.patience.lock(&self.store, "log", Sharing::Exclusive)
    }

    fn newest(&self) -> Outcome<Option<Segment>> {
        let number = segment::numbers(&self.folder)?.pop();
        Ok(number.map(|number| Segment::open(&self.folder, number, true)).transpose()?.flatten())
    }

    /// The lines that `read` takes from each segment that `order` picks, opened as they are reached.
    fn stream<'a>(
        &'a self,
        order: impl FnOnce(Vec<u32>) -> Vec<u32>,
        read: impl Fn(Segment) -> Lines + Send + 'a,
    ) -> LineStream<'a> {
        let numbers = match segment::numbers(&self.folder) {
            Ok(numbers) => numbers,
            Err(failure) => return futures::stream::iter([Err(failure.into())]).boxed(),
        };
        let newest = numbers.last().copied();
        let lines = order(numbers).into_iter().flat_map(move |number| -> Lines {
            match Segment::open(&self.folder, number, Some(number) == newest) {
                Ok(Some(segment)) => read(segment),
                Ok(None) => Box::new(std::iter::empty()),
                Err(failure) => Box::new(std::iter::once(Err(failure))),
            }
        });
        futures::stream::iter(lines.map(|line| Ok(line?))).boxed()
    }

    /// Opens the newest segment for writing, without the stub of a write that never finished.
    fn open_end(&self, newest: &Segment) -> Result<Handle> {
        let file = Handle::writable(newest.file.path())?;
        if newest.end < newest.stat.size {
            let stub = newest.end..newest.stat.size;
            let place = self.set_aside(newest, stub.clone())?;
            file.truncate(newest.end)?;
            let news = format!("set aside the log's unfinished last line{} as {place}", size_remark(&stub));
            self.patience.tell(Event::Recovered(news));
        }
        Ok(file)
    }

    /// Copies a line that is no entry into `set-aside/`, durably, and says where it is now.
    fn set_aside(&self, segment: &Segment, line: Range<u64>) -> Result<String> {
        let name = if is_overlong(&line) {
            format!("long-{:016x}.txt", SystemEnv.random())
        } else {
            format!("torn-{}.txt", Digest::of(ranges::read(&segment.file, &line)?).short())
        };
        let folder = Handle::ensure_folder(&self.store.join("set-aside"), 0o700)?;
        folder.fill_atomically(name.as_bytes(), None, |copy| ranges::append(&segment.file, line, copy))?;
        Ok(shown(&folder.path().join(name)))
    }

    /// Readers get only the start of an overlong line, so they cannot keep it before they have it dropped.
    fn set_aside_overlong(&self, segment: &Segment, line: Range<u64>) -> Result<()> {
        let place = self.set_aside(segment, line.clone())?;
        self.patience.tell(Event::Recovered(format!("set aside a line of the log{} as {place}", size_remark(&line))));
        Ok(())
    }

    /// Closes the newest segment, if there is one, and starts the next.
    fn start_segment(&self, newest: Option<&Segment>) -> Result<(u32, Handle)> {
        if let Some(newest) = newest {
            // Its last writer may have died before syncing, and a later line must not outlive it.
            self.open_end(newest)?.sync()?;
        }
        let (folder, number) =
            (Handle::ensure_folder(&self.folder, 0o700)?, newest.map_or(1, |newest| newest.number + 1));
        Ok((number, folder.create_file(file_name(number).as_bytes())?))
    }

    /// Opens a segment that is about to be shortened or rewritten.
    fn open_for_change(&self, number: u32) -> Result<Segment> {
        if let Some(newest) = self.newest()?.filter(|newest| newest.number == number) {
            // Shortening the newest segment would let an old head come back.
            self.start_segment(Some(&newest))?;
            Handle::folder(&self.folder)?.sync()?;
        }
        Segment::open(&self.folder, number, false)?.ok_or_else(log_changed)
    }
}

fn log_changed() -> Error {
    Error::Changed("the log".into())
}

fn is_overlong(line: &Range<u64>) -> bool {
    line.end - line.start > LINE_BYTES as u64
}

fn size_remark(line: &Range<u64>) -> String {
    if is_overlong(line) { format!(" (over the limit of {} MiB)", LINE_BYTES >> 20) } else { String::new() }
}

/// Where `line` is in `segment`, without its newline. It fails unless the line stands where it says.
fn find_line(segment: &Segment, line: &Line) -> Result<Range<u64>> {
    let start = split(line.position).1;
    if start > segment.end || (start > 0 && segment.file.read_at(start - 1, 1)? != b"\n") {
        return Err(log_changed());
    }
    // A line that fits its limit ends just after its bytes, so the search for its end is kept short.
    let expected_end = start + line.bytes.len() as u64;
    let is_ended = expected_end == segment.end || segment.file.read_at(expected_end, 1)? == b"\n";
    let end = if is_ended { expected_end } else { segment.end_of_line(start)? };
    if segment.line(start..end)?.bytes != line.bytes {
        return Err(log_changed());
    }
    Ok(start..end)
}

#[async_trait]
impl EntryLog for FsLog {
    async fn head(&self) -> Result<Position> {
        Ok(self.newest()?.map_or_else(Position::default, |newest| position(newest.number, newest.end)))
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let _lock = self.lock()?;
        let newest = self.newest()?;
        if expected != newest.as_ref().map_or_else(Position::default, |newest| position(newest.number, newest.end)) {
            return Ok(Appended::LostRace);
        }
        if lines.is_empty() {
            newest.map(|newest| Handle::writable(newest.file.path())).transpose()?;
            return Ok(Appended::Done(expected));
        }
        let (number, file, offset) = match &newest {
            Some(newest) if newest.end < SEGMENT_BYTES => (newest.number, self.open_end(newest)?, newest.end),
            _ => self.start_segment(newest.as_ref()).map(|(number, file)| (number, file, 0))?,
        };
        if offset == 0 {
            Handle::folder(&self.folder)?.sync()?;
        }
        let bytes = lines.iter().flat_map(|line| [&line[..], b"\n"]).collect::<Vec<_>>().concat();
        file.write_at(offset, &bytes)
            .and_then(|()| file.sync())
            .inspect_err(|_| _ = file.truncate(offset).and_then(|()| file.sync()))?;
        let end = offset + bytes.len() as u64;
        // A large batch is left to the first reader that needs it.
        if let Some(cache) = self.cache.as_ref().filter(|_| end / UNINDEXED_BYTES == offset / UNINDEXED_BYTES + 1)
            && let Ok(Some(segment)) = Segment::open(&self.folder, number, true)
        {
            let _ = index::refresh(cache, &segment);
        }
        Ok(Appended::Done(position(number, end)))
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        let (first, offset) = split(from);
        let onwards = |numbers: Vec<u32>| numbers.into_iter().filter(|&number| number >= first).collect();
        self.stream(onwards, move |segment| {
            let offset = if segment.number == first { offset } else { 0 };
            let mut reader = segment.forward(offset);
            Box::new(segment::lines(move || reader.read()))
        })
    }

    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        let hashes = index::hashes(&lookup);
        let (last, end) = split(if let Lookup::Before(end) = lookup { end } else { Position(u64::MAX) });
        self.stream(
            |numbers| numbers.into_iter().rev().filter(|&number| number <= last).collect(),
            move |mut segment| {
                if segment.number == last {
                    segment.end = segment.end.min(end);
                }
                self.matching(segment, hashes.as_deref()).unwrap_or_else(|failure| Box::new([Err(failure)].into_iter()))
            },
        )
    }

    async fn size(&self) -> Result<u64> {
        let Some(folder) = if_present(Handle::folder(&self.folder))? else { return Ok(0) };
        let size =
            |number| Ok(if_present(folder.stat_child(file_name(number).as_bytes()))?.map_or(0, |stat| stat.size));
        segment::numbers(&self.folder)?.into_iter().map(size).sum()
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        Ok(if_present(Handle::read_only(&self.folder.join(CHECKPOINT)).and_then(|file| file.read_json_object()))?
            .map(Bytes::from))
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        let _lock = self.lock()?;
        Ok(Handle::ensure_folder(&self.folder, 0o700)?.write_atomically(CHECKPOINT, &checkpoint)?)
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let (_lock, folder, number) = (self.lock()?, Handle::folder(&self.folder)?, split(last.position).0);
        let segment = self.open_for_change(number)?;
        let kept_from = segment.end.min(find_line(&segment, last)?.end + 1);
        for dropped in segment::numbers(&self.folder)?.into_iter().filter(|&dropped| dropped <= number) {
            let dropped = Segment::open(&self.folder, dropped, false)?.ok_or_else(log_changed)?;
            let end = if dropped.number == number { kept_from } else { dropped.end };
            for line in dropped.overlong_lines(end)? {
                self.set_aside_overlong(&dropped, line)?;
            }
        }
        match folder.write_atomically(CHECKPOINT, &checkpoint) {
            Err(failure) if failure.is(std::io::ErrorKind::StorageFull) => {
                self.cache.iter().for_each(FsCache::make_room);
                folder.write_atomically(CHECKPOINT, &checkpoint)?;
            }
            written => written?,
        }
        // Oldest first and one at a time, so that a crash never leaves a hole in the middle.
        for older in segment::numbers(&self.folder)?.into_iter().filter(|&older| older < number) {
            folder.remove_file(file_name(older).as_bytes())?;
            folder.sync()?;
            self.cache.iter().for_each(|cache| cache.forget(&index::key_of(older)));
        }
        let name = file_name(number);
        if kept_from == segment.end {
            folder.remove_file(name.as_bytes())?;
            return Ok(folder.sync()?);
        }
        let keep_the_rest = |new: &Handle| ranges::append(&segment.file, kept_from..segment.end, new);
        Ok(folder.fill_atomically(name.as_bytes(), None, keep_the_rest)?)
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let _lock = self.lock()?;
        // A repair ends here. A line that was edited in place may be filed under keys that it no longer has.
        for number in segment::numbers(&self.folder)? {
            self.cache.iter().for_each(|cache| cache.forget(&index::key_of(number)));
        }
        let mut by_segment: BTreeMap<u32, BTreeMap<Position, _>> = BTreeMap::new();
        for edit in edits {
            by_segment.entry(split(edit.0.position).0).or_default().insert(edit.0.position, edit);
        }
        for (number, edits) in by_segment {
            let segment = self.open_for_change(number)?;
            let mut places = Vec::new();
            for (line, replacement) in edits.into_values() {
                let place = find_line(&segment, line)?;
                if is_overlong(&place) {
                    self.set_aside_overlong(&segment, place.clone())?;
                }
                places.push((place, replacement));
            }
            let write_edited = |new: &Handle| {
                let mut copied = 0;
                for (place, replacement) in places {
                    ranges::append(&segment.file, copied..place.start, new)?;
                    if let Some(bytes) = replacement {
                        new.write_at(new.stat()?.size, &[&bytes[..], b"\n"].concat())?;
                    }
                    copied = segment.end.min(place.end + 1);
                }
                ranges::append(&segment.file, copied..segment.end, new)
            };
            Handle::folder(&self.folder)?.fill_atomically(file_name(number).as_bytes(), None, write_edited)?;
        }
        Ok(())
    }

    fn locate(&self, position: Position) -> String {
        let (number, offset) = split(position);
        let name = file_name(number);
        match Handle::read_only(&self.folder.join(&name)).and_then(|file| ranges::count_newlines(&file, 0..offset)) {
            Ok(before) => format!("log/{name}:{}", before + 1),
            Err(_) => format!("log/{name}, byte {offset}"),
        }
    }

    async fn torn_tail(&self) -> Result<Option<String>> {
        Ok(self.newest()?.filter(|newest| newest.end < newest.stat.size).map(|newest| {
            let place = self.locate(position(newest.number, newest.end));
            let remark = size_remark(&(newest.end..newest.stat.size));
            format!("{place} is an unfinished line{remark} that was never acknowledged; the next entry sets it aside")
        }))
    }
}
