//! `log/*.jsonl`: the entries, one on each line, in numbered files called *segments*.
//!
//! This file finds and reads lines. `writer` makes every change.

mod index;
mod ranges;
mod reader;
mod segment;
mod summary;
mod writer;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use ledger_core::Result;
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};

use self::index::Candidates;
use self::reader::{BackwardReader, ForwardReader, lines_from};
use self::segment::{Address, CHECKPOINT, Segment, file_name};
use self::summary::SegmentFilter;
use self::writer::{LogWriter, size_remark};
use crate::cache::FsCache;
use crate::lock::Patience;
use crate::sys::{Handle, SysResult, content, if_present};

type Lines = Box<dyn Iterator<Item = SysResult<Line>> + Send>;

/// An [`EntryLog`] in a store's `log/` folder. Readers take no lock.
#[derive(Debug)]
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

    async fn writer(&self) -> Result<LogWriter<'_>> {
        LogWriter::lock(&self.store, &self.folder, &self.patience, self.cache.as_ref()).await
    }

    /// `pick` is given the numbers of all segments, oldest first, and returns those to read, in order.
    /// Each of those is opened once the stream reaches it, unless the `filter` rules it out, and `read` gives its lines.
    fn stream<'a>(
        &'a self,
        pick: impl FnOnce(Vec<u32>) -> Vec<u32>,
        mut filter: Option<SegmentFilter<'a>>,
        read: impl Fn(Segment) -> SysResult<Lines> + Send + 'a,
    ) -> LineStream<'a> {
        let numbers = match segment::numbers(&self.folder) {
            Ok(numbers) => numbers,
            Err(error) => return stream::iter([Err(error.into())]).boxed(),
        };
        let newest = numbers.last().copied();
        let open_and_read = move |number: u32| -> SysResult<Lines> {
            let open = if Some(number) == newest { Segment::open_active } else { Segment::open_closed };
            match open(&self.folder, number)? {
                Some(segment) => read(segment),
                None => Ok(Box::new(std::iter::empty())),
            }
        };
        let may_match = move |number: &u32| match (&mut filter, newest) {
            (Some(filter), Some(newest)) => filter.may_match(*number, newest),
            _ => true,
        };
        let lines = pick(numbers).into_iter().filter(may_match).flat_map(move |number| {
            open_and_read(number).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        stream::iter(lines.map(|line| Ok(line?))).boxed()
    }

    /// The lines of `segment` that may have a key with one of `hashes`, newest first: all that are too
    /// new for the index, and then those that the index names.
    fn candidate_lines(&self, segment: Segment, hashes: Option<&[u32]>) -> SysResult<Lines> {
        let Candidates { indexed_end, mut offsets } = match (&self.cache, hashes) {
            (Some(cache), Some(hashes)) => index::find(cache, &segment, hashes)?,
            _ => Candidates::default(),
        };
        let mut indexed = if offsets.is_empty() { None } else { Some(ForwardReader::new(segment.duplicate()?, 0)) };
        let mut unindexed = BackwardReader::new(segment, indexed_end);
        Ok(Box::new(lines_from(move || {
            if let Some(line) = unindexed.next_line()? {
                return Ok(Some(line));
            }
            match (&mut indexed, offsets.pop()) {
                (Some(reader), Some(offset)) => reader.line_at(offset.into()),
                _ => Ok(None),
            }
        })))
    }
}

#[async_trait]
impl EntryLog for FsLog {
    async fn head(&self) -> Result<Position> {
        Ok(writer::head(Segment::open_newest(&self.folder)?.as_ref()))
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        self.writer().await?.append(expected, lines)
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        let from = Address::of(from);
        let pick = |numbers: Vec<u32>| numbers.into_iter().filter(|&number| number >= from.segment).collect();
        self.stream(pick, None, move |segment| {
            let offset = if segment.number == from.segment { from.offset } else { 0 };
            let mut reader = ForwardReader::new(segment, offset);
            Ok(Box::new(lines_from(move || reader.next_line())))
        })
    }

    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        let hashes = index::hashes(&lookup);
        let end = match lookup {
            Lookup::Before(end) => Address::of(end),
            _ => Address::of(Position(u64::MAX)),
        };
        let pick = |numbers: Vec<u32>| numbers.into_iter().rev().filter(|&number| number <= end.segment).collect();
        let filter = self
            .cache
            .as_ref()
            .zip(hashes.clone())
            .map(|(cache, hashes)| SegmentFilter::new(cache, &self.folder, hashes));
        self.stream(pick, filter, move |mut segment| {
            if segment.number == end.segment {
                segment.end = segment.end.min(end.offset);
            }
            self.candidate_lines(segment, hashes.as_deref())
        })
    }

    async fn size(&self) -> Result<u64> {
        let Some(folder) = if_present(Handle::folder(&self.folder))? else { return Ok(0) };
        let mut total = 0;
        for number in segment::numbers(&self.folder)? {
            if let Some(stat) = if_present(folder.stat_child(file_name(number).as_bytes()))? {
                total += stat.size;
            }
        }
        Ok(total)
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        Ok(content::read_json_object(&self.folder.join(CHECKPOINT))?)
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        self.writer().await?.seed(&checkpoint)
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        self.writer().await?.trim(last, &checkpoint)
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        self.writer().await?.rewrite(edits)
    }

    fn locate(&self, position: Position) -> String {
        let Address { segment, offset } = Address::of(position);
        let name = file_name(segment);
        match Handle::read_only(&self.folder.join(&name)).and_then(|file| ranges::count_newlines(&file, 0..offset)) {
            Ok(earlier_lines) => format!("log/{name}:{}", earlier_lines + 1),
            Err(_) => format!("log/{name}, byte {offset}"),
        }
    }

    async fn torn_tail(&self) -> Result<Option<String>> {
        let Some(newest) = Segment::open_newest(&self.folder)? else { return Ok(None) };
        let Some(torn) = newest.torn_tail() else { return Ok(None) };
        let location = self.locate(newest.position_at(torn.start));
        let remark = size_remark(&torn);
        Ok(Some(format!(
            "{location} is an unfinished line{remark} that was never acknowledged; the next entry sets it aside"
        )))
    }
}
