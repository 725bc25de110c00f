//! `log/*.jsonl`: the truth, in numbered files, oldest first.

mod index;
mod segment;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use index::UNINDEXED_BYTES;
use ledger_core::backend::{Appended, EntryLog, Guard, Line, LineStream, Lookup, Position};
use ledger_core::{Digest, Error, Event, Result};
use segment::{Segment, file_name, position, split};

use crate::lock::Sharing;
use crate::sys::{Handle, Outcome, if_present, shown};
use crate::{FsCache, Patience};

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
            let stub = newest.file.read_at(newest.end, (newest.stat.size - newest.end) as usize)?;
            let (aside, name) = (self.store.join("set-aside"), format!("torn-{}.txt", Digest::of(&stub).short()));
            Handle::ensure_folder(&aside, 0o700)?.write_atomically(&name, &stub)?;
            file.truncate(newest.end)?;
            let place = shown(&aside.join(name));
            self.patience.tell(Event::Recovered(format!("set aside the log's unfinished last line as {place}")));
        }
        Ok(file)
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

    /// The whole of the segment that holds `lines`, once they are known to stand where they say.
    fn read_for_change(&self, number: u32, lines: &[&Line]) -> Result<Vec<u8>> {
        if let Some(newest) = self.newest()?.filter(|newest| newest.number == number) {
            // Shortening the newest segment would let an old head come back.
            self.start_segment(Some(&newest))?;
            Handle::folder(&self.folder)?.sync()?;
        }
        let content = Handle::read_only(&self.folder.join(file_name(number)))?.read_all()?;
        let stands = |line: &&Line| {
            let (before, rest) = content.split_at_checked(split(line.position).1 as usize)?;
            let after = rest.strip_prefix(&line.bytes[..])?;
            Some(matches!((before.last(), after.first()), (None | Some(b'\n'), None | Some(b'\n'))))
        };
        if lines.iter().all(|line| stands(line) == Some(true)) {
            Ok(content)
        } else {
            Err(Error::Changed("the log".into()))
        }
    }
}

/// Where `line` starts and where the next one does.
fn span(line: &Line, content: &[u8]) -> (usize, usize) {
    let start = split(line.position).1 as usize;
    (start, (start + line.bytes.len() + 1).min(content.len()))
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
        Ok(if_present(Handle::read_only(&self.folder.join(CHECKPOINT)).and_then(|file| file.read_all()))?
            .map(Bytes::from))
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        let _lock = self.lock()?;
        Ok(Handle::ensure_folder(&self.folder, 0o700)?.write_atomically(CHECKPOINT, &checkpoint)?)
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let (_lock, folder, number) = (self.lock()?, Handle::folder(&self.folder)?, split(last.position).0);
        let content = self.read_for_change(number, &[last])?;
        folder.write_atomically(CHECKPOINT, &checkpoint)?;
        // Oldest first and one at a time, so that a crash never leaves a hole in the middle.
        for older in segment::numbers(&self.folder)?.into_iter().filter(|&older| older < number) {
            folder.remove_file(file_name(older).as_bytes())?;
            folder.sync()?;
            self.cache.iter().for_each(|cache| cache.forget(&index::key_of(older)));
        }
        match &content[span(last, &content).1..] {
            [] => Ok(folder.remove_file(file_name(number).as_bytes()).and_then(|()| folder.sync())?),
            rest => Ok(folder.write_atomically(&file_name(number), rest)?),
        }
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
            let content = self.read_for_change(number, &edits.values().map(|(line, _)| line).collect::<Vec<_>>())?;
            let (mut changed, mut copied) = (Vec::with_capacity(content.len()), 0);
            for (line, replacement) in edits.into_values() {
                let (start, end) = span(line, &content);
                changed.extend_from_slice(&content[copied..start]);
                changed.extend(replacement.iter().flat_map(|bytes| bytes.iter().chain(b"\n")));
                copied = end;
            }
            changed.extend_from_slice(&content[copied..]);
            Handle::folder(&self.folder)?.write_atomically(&file_name(number), &changed)?;
        }
        Ok(())
    }

    fn locate(&self, position: Position) -> String {
        let (number, offset) = split(position);
        let name = file_name(number);
        match Handle::read_only(&self.folder.join(&name)).and_then(|file| file.read_at(0, offset as usize)) {
            Ok(before) => format!("log/{name}:{}", 1 + memchr::memchr_iter(b'\n', &before).count()),
            Err(_) => format!("log/{name}, byte {offset}"),
        }
    }

    async fn torn_tail(&self) -> Result<Option<String>> {
        Ok(self.newest()?.filter(|newest| newest.end < newest.stat.size).map(|newest| {
            let place = self.locate(position(newest.number, newest.end));
            format!("{place} is an unfinished line that was never acknowledged; the next entry sets it aside")
        }))
    }
}
