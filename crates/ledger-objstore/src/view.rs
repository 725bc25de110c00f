//! A stream as one listing showed it, read without trusting whoever wrote it.
//!
//! What is no chained entry is left out and noted, and so is an object that cannot be read. The lines around it still count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use ledger_core::{Entry, Error, Result};
use object_store::path::Path;

use crate::client::Client;
use crate::failure::is_the_writers_fault;
use crate::listing::Listing;
use crate::log::{
    OBJECTS_AT_ONCE, Order, checkpoint_key, lines_of_object, object_key, object_number, place_of_line, position_of,
};

/// No sync writes a larger object or checkpoint, and one is not read.
const LARGEST_OBJECT: u64 = 256 << 20;
const BYTES_AT_ONCE: u64 = 64 << 20;
/// A listing made while others write may miss an object and show a later one. Up to this many are asked for anyway.
const MOST_MISSED: u64 = 32;
/// A higher number is no count of entries, and would leave the next writer none.
const HIGHEST_SEQ: u64 = 1 << 53;
/// Each jump costs memory and a line of a report, so a stream with more is not read on.
const MOST_JUMPS: usize = 1000;

/// Whether a view holds on to what it has read, so that every pass over it sees the same bytes and costs no request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Keep,
    Drop,
}

/// What reading has shown so far.
#[derive(Default)]
pub(crate) struct Noted {
    /// By number.
    pub(crate) contents: BTreeMap<u64, Bytes>,
    pub(crate) checkpoint: Option<Bytes>,
    /// The objects that hold entries.
    pub(crate) with_entries: BTreeSet<u64>,
    /// What is wrong with each object that holds anything else.
    pub(crate) junk: BTreeMap<u64, String>,
}

pub(crate) struct StreamView {
    client: Arc<Client>,
    pub(crate) folder: Path,
    pub(crate) listing: Listing,
    contents: Contents,
    noted: Mutex<Noted>,
}

impl StreamView {
    pub(crate) fn new(client: Arc<Client>, folder: Path, listing: Listing, contents: Contents) -> Self {
        Self { client, folder, listing, contents, noted: Mutex::default() }
    }

    pub(crate) fn noted(&self) -> MutexGuard<'_, Noted> {
        self.noted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number after the last object that is known to hold entries.
    pub(crate) fn end(&self) -> u64 {
        self.noted().with_entries.last().map_or(self.listing.first_object(), |last| last + 1)
    }

    /// The first and the last number of each run of objects that are missing before the last one with entries.
    pub(crate) fn holes(&self) -> Vec<(u64, u64)> {
        let mut expected = self.listing.first_object();
        let mut present = self.noted().with_entries.clone();
        present.extend(self.listing.objects.range(expected..self.end().max(expected)).map(|(number, _)| number));
        let mut holes = Vec::new();
        for number in present {
            if number > expected {
                holes.push((expected, number - 1));
            }
            expected = number + 1;
        }
        holes
    }

    fn numbers_to_read(&self, first: u64) -> Vec<u64> {
        let mut numbers = Vec::new();
        let mut expected = first;
        let mut missed = 0u64;
        for (&number, stamp) in self.listing.objects.range(first..) {
            missed = missed.saturating_add(number - expected);
            if missed <= MOST_MISSED {
                numbers.extend(expected..number);
            }
            if stamp.size > 0 {
                numbers.push(number);
            }
            expected = number + 1;
        }
        numbers
    }

    async fn content_of(&self, number: u64) -> Result<Bytes> {
        if let Some(kept) = self.noted().contents.get(&number) {
            return Ok(kept.clone());
        }
        let Some(content) = self.client.get_at_most(&object_key(&self.folder, number), LARGEST_OBJECT).await? else {
            return Ok(Bytes::new());
        };
        if self.contents == Contents::Keep {
            self.noted().contents.insert(number, content.clone());
        }
        Ok(content)
    }

    /// The chained entries of an object, each with its `seq`.
    pub(crate) async fn entries_of(&self, number: u64) -> Result<Vec<(u64, Line)>> {
        let content = match self.content_of(number).await {
            Err(error) if is_the_writers_fault(&error) => {
                self.noted().junk.insert(number, error.to_string());
                return Ok(Vec::new());
            }
            content => content?,
        };
        let mut entries = Vec::new();
        let mut junk = None;
        for (index, line) in lines_of_object(number, &content).enumerate() {
            let has_a_position = line.position < position_of(number + 1, 0);
            match Entry::parse(&line.bytes).map(|entry| entry.seq) {
                Ok(Some(seq @ 1..HIGHEST_SEQ)) if has_a_position => entries.push((seq, line)),
                _ if junk.is_some() => {}
                Ok(_) => junk = Some(format!("line {} is no entry of a chain", index + 1)),
                Err(cause) => junk = Some(format!("line {} is malformed: {cause}", index + 1)),
            }
        }
        let mut noted = self.noted();
        noted.junk.extend(junk.map(|problem| (number, problem)));
        if !entries.is_empty() {
            noted.with_entries.insert(number);
        }
        Ok(entries)
    }

    /// Large objects are read one at a time.
    fn objects_at_once(&self) -> usize {
        let largest = self.listing.objects.values().map(|stamp| stamp.size).max().unwrap_or(0);
        (BYTES_AT_ONCE / largest.max(1)).clamp(1, OBJECTS_AT_ONCE as u64) as usize
    }

    fn lines(&self, from: Position, order: Order) -> LineStream<'_> {
        let start = self.listing.checkpoint().unwrap_or_default().max(from);
        let mut numbers = self.numbers_to_read(object_number(start));
        if order == Order::NewestFirst {
            numbers.reverse();
        }
        let read = move |number| async move {
            let mut entries = self.entries_of(number).await?;
            entries.retain(|(_, line)| line.position >= start);
            if order == Order::NewestFirst {
                entries.reverse();
            }
            Ok::<_, Error>(stream::iter(entries).map(Ok))
        };
        let mut last_seq = 0u64;
        let mut jumps = 0;
        let count_jumps = move |(seq, line): (u64, Line)| {
            let expected = if order == Order::OldestFirst { last_seq + 1 } else { last_seq.saturating_sub(1) };
            jumps += usize::from(seq != expected);
            last_seq = seq;
            let too_many = || Error::Damaged(format!("its entries are out of order in more than {MOST_JUMPS} places"));
            future::ready(if jumps > MOST_JUMPS { Err(too_many()) } else { Ok(line) })
        };
        stream::iter(numbers).map(read).buffered(self.objects_at_once()).try_flatten().and_then(count_jumps).boxed()
    }
}

pub(crate) fn read_only() -> Error {
    Error::Invalid("this view of a stream cannot change it".into())
}

#[async_trait]
impl EntryLog for StreamView {
    async fn head(&self) -> Result<Position> {
        Ok(position_of(self.listing.objects.last_key_value().map_or(0, |(last, _)| last + 1), 0))
    }

    async fn append(&self, _: Position, _: &[Bytes]) -> Result<Appended> {
        Err(read_only())
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.lines(from, Order::OldestFirst)
    }

    fn newest_first(&self, _: Lookup) -> LineStream<'_> {
        self.lines(Position::default(), Order::NewestFirst)
    }

    async fn size(&self) -> Result<u64> {
        Ok(self.listing.objects.range(self.listing.first_object()..).map(|(_, stamp)| stamp.size).sum())
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        let Some(start) = self.listing.checkpoint() else { return Ok(None) };
        if let Some(kept) = &self.noted().checkpoint {
            return Ok(Some(kept.clone()));
        }
        let checkpoint = self.client.get_at_most(&checkpoint_key(&self.folder, start), LARGEST_OBJECT).await?;
        Ok(Some(self.noted().checkpoint.insert(checkpoint.unwrap_or_default()).clone()))
    }

    async fn trim(&self, _: &Line, _: Bytes) -> Result<()> {
        Err(read_only())
    }

    async fn rewrite(&self, _: &[(Line, Option<Bytes>)]) -> Result<()> {
        Err(read_only())
    }

    fn locate(&self, position: Position) -> String {
        place_of_line(&self.folder, position)
    }
}
