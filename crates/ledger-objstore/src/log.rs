//! A stream: `<20 digits>.jsonl` objects, each written once with put-if-absent.
//!
//! A key is never freed, or a stalled writer could take it again. So a trim writes a checkpoint
//! whose name says where the lines now start, and then empties the older objects. The newest
//! checkpoint wins, so a stalled trim cannot undo a later one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use ledger_core::{Error, Result};
use object_store::path::Path;
use object_store::{Attribute, Attributes, ObjectStoreExt, PutMode, PutOptions};

use crate::Bucket;
use crate::failure::{is_absent, request_error};

/// A position is an object's number, then a line's index in it.
const INDEX_BITS: u32 = 24;
const READ_AHEAD: usize = 16;
const ATTEMPTS: usize = 8;
const WRITE_ID: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("write-id"));

/// An [`EntryLog`] in a [`Bucket`]. Any number of writers may append; only one should trim or rewrite.
pub struct BucketLog {
    bucket: Bucket,
    folder: Path,
    /// Objects below this number are known to exist, so a listing can start there.
    known: AtomicU64,
}

#[derive(Default)]
struct Listing {
    /// The size of each object, by number.
    objects: BTreeMap<u64, u64>,
    /// Where the newest checkpoint says that the lines start.
    start: Option<Position>,
}

fn joined(lines: impl IntoIterator<Item = Bytes>) -> Bytes {
    lines.into_iter().flat_map(|line| [line, "\n".into()]).collect::<Vec<_>>().concat().into()
}

impl BucketLog {
    pub(crate) fn new(bucket: Bucket, folder: Path) -> Self {
        Self { bucket, folder, known: 0.into() }
    }

    fn key(&self, number: u64) -> Path {
        self.folder.clone().join(format!("{number:020}.jsonl"))
    }

    /// It sorts after every object, so that one listing shows both.
    fn checkpoint_key(&self, start: Position) -> Path {
        self.folder.clone().join(format!("checkpoint-{:020}.json", start.0))
    }

    async fn listing(&self, first: u64) -> Result<Listing> {
        self.bucket.reach().await?;
        let (mut listing, after) = (Listing::default(), first.checked_sub(1).map(|number| self.key(number)));
        let mut objects = self.bucket.list(&self.folder, after.as_ref());
        while let Some(object) = objects.try_next().await? {
            let name = object.location.filename().unwrap_or_default();
            let number = |digits: Option<&str>| digits.filter(|digits| digits.len() == 20)?.parse::<u64>().ok();
            listing.objects.extend(
                number(name.strip_suffix(".jsonl"))
                    .filter(|number| *number < 1 << 39)
                    .map(|number| (number, object.size)),
            );
            let start = number(name.strip_prefix("checkpoint-").and_then(|rest| rest.strip_suffix(".json")));
            listing.start = listing.start.max(start.map(Position));
        }
        // A listing made while others write may miss an object and show a later one. Reading will find it.
        if let Some(&last) = listing.objects.keys().next_back() {
            if last - first.min(last) > 2 * listing.objects.len() as u64 + 1000 {
                return Err(Error::Damaged(format!("most objects of {} are missing from the bucket", self.folder)));
            }
            (first..last).for_each(|number| _ = listing.objects.entry(number).or_insert(1));
            self.known.fetch_max(last + 1, Relaxed);
        }
        Ok(listing)
    }

    async fn read(&self, number: u64) -> Result<Vec<Line>> {
        let key = self.key(number);
        let content =
            self.bucket.get(&key).await?.ok_or_else(|| Error::Damaged(format!("{key} is missing from the bucket")))?;
        let line = |(index, line): (usize, &[u8])| Line {
            position: Position((number << INDEX_BITS) + index as u64),
            bytes: content.slice_ref(line.strip_suffix(b"\n").unwrap_or(line)),
        };
        Ok(content.split_inclusive(|&byte| byte == b'\n').enumerate().map(line).collect())
    }

    fn lines(&self, from: Position, newest_first: bool) -> LineStream<'_> {
        let all = async move {
            let listing = self.listing(from.0 >> INDEX_BITS).await?;
            let start = listing.start.unwrap_or_default().max(from);
            let objects = listing.objects.range(start.0 >> INDEX_BITS..).filter(|(_, size)| **size > 0);
            let mut numbers: Vec<_> = objects.map(|(number, _)| *number).collect();
            if newest_first {
                numbers.reverse();
            }
            let read = move |number| async move {
                let mut lines = self.read(number).await?;
                lines.retain(|line| line.position >= start);
                if newest_first {
                    lines.reverse();
                }
                Ok::<_, Error>(stream::iter(lines).map(Ok))
            };
            Ok::<_, Error>(stream::iter(numbers).map(read).buffered(READ_AHEAD).try_flatten())
        };
        stream::once(all).try_flatten().boxed()
    }

    /// The lines of an object, once those given are known to stand where they say.
    async fn read_for_change(&self, number: u64, expected: &[&Line]) -> Result<Vec<Line>> {
        let lines = self.read(number).await?;
        let unchanged =
            expected.iter().all(|line| lines.get((line.position.0 - (number << INDEX_BITS)) as usize) == Some(line));
        unchanged.then_some(lines).ok_or_else(|| Error::Changed(self.key(number).into()))
    }

    /// Whether the object at `key` is the one that we wrote, or `None` if there is none.
    async fn is_ours(&self, key: &Path, id: &str, content: &Bytes) -> Result<Option<bool>> {
        let object = match self.bucket.store()?.get(key).await {
            Err(error) if is_absent(&error) => return Ok(None),
            found => found.map_err(|error| request_error("read", key, &error))?,
        };
        Ok(Some(match object.attributes.get(&WRITE_ID) {
            Some(own) => own.as_ref() == id,
            None => object.bytes().await.map_err(|error| request_error("read", key, &error))? == content,
        }))
    }

    /// Where the lines start. It changes with each trim.
    pub async fn start(&self) -> Result<Position> {
        Ok(self.listing(self.known.load(Relaxed)).await?.start.unwrap_or_default())
    }
}

#[async_trait]
impl EntryLog for BucketLog {
    async fn head(&self) -> Result<Position> {
        self.listing(self.known.load(Relaxed)).await?;
        Ok(Position(self.known.load(Relaxed) << INDEX_BITS))
    }

    /// "It exists" does not prove that another writer won: it may be a 409, or our own retry. And a
    /// failure does not prove that nothing was written. Only reading the object back tells.
    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        if lines.is_empty() {
            return Ok(if self.head().await? == expected { Appended::Done(expected) } else { Appended::LostRace });
        }
        if lines.len() >= 1 << INDEX_BITS {
            return Err(Error::Invalid(format!("one append takes fewer than {} lines", 1 << INDEX_BITS)));
        }
        self.bucket.reach().await?;
        let (number, id) = (expected.0 >> INDEX_BITS, format!("{:016x}", self.bucket.env.random()));
        let (key, content, done) =
            (self.key(number), joined(lines.iter().cloned()), Appended::Done(Position((number + 1) << INDEX_BITS)));
        let mut attributes = Attributes::from_iter([(WRITE_ID, id.clone())]);
        for attempt in 1.. {
            let options = PutOptions { mode: PutMode::Create, attributes: attributes.clone(), ..PutOptions::default() };
            let error = match self.bucket.store()?.put_opts(&key, content.clone().into(), options).await {
                Ok(_) => break,
                // A folder keeps no metadata, and needs none: nothing retries there.
                Err(object_store::Error::NotImplemented { .. }) if !attributes.is_empty() => {
                    attributes = Attributes::new();
                    continue;
                }
                Err(object_store::Error::AlreadyExists { .. }) if attributes.is_empty() => {
                    return Ok(Appended::LostRace);
                }
                Err(error) => error,
            };
            match self.is_ours(&key, &id, &content).await? {
                Some(true) => break,
                Some(false) => return Ok(Appended::LostRace),
                None if attempt < ATTEMPTS && matches!(error, object_store::Error::AlreadyExists { .. }) => {}
                None => return Err(request_error("write", &key, &error)),
            }
        }
        Ok(done)
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.lines(from, false)
    }

    fn newest_first(&self, _: Lookup) -> LineStream<'_> {
        self.lines(Position::default(), true)
    }

    async fn size(&self) -> Result<u64> {
        let listing = self.listing(0).await?;
        let start = listing.start.unwrap_or_default();
        let first = start.0 >> INDEX_BITS;
        let cut = if start.0 > first << INDEX_BITS { self.read(first).await? } else { Vec::new() };
        let hidden: u64 = cut.iter().filter(|line| line.position < start).map(|line| line.bytes.len() as u64 + 1).sum();
        Ok(listing.objects.range(first..).map(|(_, size)| size).sum::<u64>().saturating_sub(hidden))
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        let Some(start) = self.listing(self.known.load(Relaxed)).await?.start else { return Ok(None) };
        let key = self.checkpoint_key(start);
        self.bucket.get(&key).await?.ok_or_else(|| Error::Changed(key.into())).map(Some)
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        self.bucket.put(&self.checkpoint_key(Position::default()), checkpoint).await
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let number = last.position.0 >> INDEX_BITS;
        self.read_for_change(number, &[last]).await?;
        self.bucket.put(&self.checkpoint_key(Position(last.position.0 + 1)), checkpoint).await?;
        let older = self.listing(0).await?.objects.into_iter().filter(|&(older, size)| older < number && size > 0);
        let keys: Vec<_> = older.map(|(older, _)| self.key(older)).collect();
        let empty = |key: Path| async move { self.bucket.put(&key, Bytes::new()).await };
        stream::iter(keys).map(empty).buffered(READ_AHEAD).try_collect().await
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let mut by_object = BTreeMap::<u64, BTreeMap<Position, _>>::new();
        edits.iter().for_each(|edit| {
            _ = by_object.entry(edit.0.position.0 >> INDEX_BITS).or_default().insert(edit.0.position, edit)
        });
        for (number, edits) in by_object {
            let lines = self.read_for_change(number, &edits.values().map(|(line, _)| line).collect::<Vec<_>>()).await?;
            let edited = lines
                .into_iter()
                .filter_map(|line| edits.get(&line.position).map_or(Some(line.bytes), |(_, new)| new.clone()));
            self.bucket.put(&self.key(number), joined(edited)).await?;
        }
        Ok(())
    }

    fn locate(&self, position: Position) -> String {
        format!("{}:{}", self.key(position.0 >> INDEX_BITS), (position.0 & ((1 << INDEX_BITS) - 1)) + 1)
    }
}

/// Where the object after that of `position` starts.
pub(crate) fn next_object(position: Position) -> Position {
    Position(((position.0 >> INDEX_BITS) + 1) << INDEX_BITS)
}
