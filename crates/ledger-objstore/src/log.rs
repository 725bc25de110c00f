//! A *stream*, which is a log in a bucket: `<20 digits>.jsonl` objects, each written once with put-if-absent.
//!
//! A key is never freed, or a stalled writer could take it again. So a trim writes a checkpoint
//! whose name says where the lines now start, and then empties the older objects. The newest
//! checkpoint wins, so a stalled trim cannot undo a later one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use ledger_core::{Digest, Error, Result};
use object_store::path::Path;
use object_store::{Attribute, Attributes, PutMode, PutOptions};

use crate::bucket::Bucket;
use crate::failure::request_error;
use crate::keys;
use crate::listing::Stamp;

/// The high bits of a [`Position`] are an object's number, and these low bits a line's index in that object.
const INDEX_BITS: u32 = 24;
/// An object with a higher number is none of ours. The limit leaves room in a position for the next object.
const OBJECT_NUMBER_LIMIT: u64 = 1 << (63 - INDEX_BITS);
pub(crate) const OBJECTS_AT_ONCE: usize = 16;
const APPEND_ATTEMPTS: usize = 8;
/// A random id in an object's metadata, by which its writer knows it again.
const WRITE_ID: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("write-id"));
/// Stands for the size of an object that a listing missed. It is not 0, so the object is not taken for emptied.
const UNKNOWN_SIZE: u64 = 1;

pub(crate) fn object_number(position: Position) -> u64 {
    position.0 >> INDEX_BITS
}

fn line_index(position: Position) -> u64 {
    position.0 & ((1 << INDEX_BITS) - 1)
}

pub(crate) fn position_of(object_number: u64, line_index: u64) -> Position {
    Position((object_number << INDEX_BITS) + line_index)
}

/// Where the object after that of `position` starts.
pub(crate) fn start_of_next_object(position: Position) -> Position {
    position_of(object_number(position) + 1, 0)
}

pub(crate) fn object_key(folder: &Path, number: u64) -> Path {
    folder.clone().join(format!("{number:020}.jsonl"))
}

/// A checkpoint's key sorts after every object's, so a listing shows it wherever that listing starts.
pub(crate) fn checkpoint_key(folder: &Path, start: Position) -> Path {
    folder.clone().join(format!("checkpoint-{:020}.json", start.0))
}

/// Where a line is, for a person who wants to look.
pub(crate) fn place_of_line(folder: &Path, position: Position) -> String {
    format!("{}:{}", object_key(folder, object_number(position)), line_index(position) + 1)
}

pub(crate) fn lines_of_object(number: u64, content: &Bytes) -> impl Iterator<Item = Line> {
    let lines = content.split_inclusive(|&byte| byte == b'\n').zip(0..);
    lines.map(move |(line, index)| Line {
        position: position_of(number, index),
        bytes: content.slice_ref(line.strip_suffix(b"\n").unwrap_or(line)),
    })
}

/// What the name of an object in a stream's folder stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    Object(u64),
    /// With the position at which the lines start.
    Checkpoint(Position),
}

impl Name {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        match number_in_name(name, "", ".jsonl") {
            Some(number) if number < OBJECT_NUMBER_LIMIT => Some(Self::Object(number)),
            _ => number_in_name(name, "checkpoint-", ".json").map(|start| Self::Checkpoint(Position(start))),
        }
    }
}

/// An object that a [`BucketLog`] has added.
#[derive(Debug)]
pub(crate) struct Written {
    pub(crate) name: Name,
    pub(crate) stamp: Stamp,
    pub(crate) digest: Digest,
}

/// The number in a name that is `prefix`, 20 digits and `suffix`.
fn number_in_name(name: &str, prefix: &str, suffix: &str) -> Option<u64> {
    let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
    if digits.len() == 20 { digits.parse().ok() } else { None }
}

pub(crate) fn join_lines(lines: &[Bytes]) -> Bytes {
    lines.iter().flat_map(|line| [&line[..], b"\n"]).collect::<Vec<_>>().concat().into()
}

/// An [`EntryLog`] in a [`Bucket`]. Any number of writers may append; only one should trim or rewrite.
#[derive(Debug)]
pub struct BucketLog {
    bucket: Bucket,
    folder: Path,
    /// Objects below this number are known to exist, so a listing can start there.
    known_objects: AtomicU64,
    /// Hears of each append, and of the first checkpoint.
    on_written: Option<Sender<Written>>,
}

impl Bucket {
    /// The stream that one host writes.
    pub fn host_log(&self, host: &str) -> BucketLog {
        BucketLog::new(self.clone(), keys::host_log(host))
    }

    /// The stream that all hosts write.
    pub fn shared_log(&self) -> BucketLog {
        BucketLog::new(self.clone(), keys::shared_log())
    }
}

#[derive(Default)]
struct Sizes {
    /// The size of each object, by number. One that a trim has emptied has 0.
    sizes: BTreeMap<u64, u64>,
    /// Where the newest checkpoint says that the lines start.
    start: Option<Position>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    OldestFirst,
    NewestFirst,
}

/// Who has written the object that an append tried to write.
enum Author {
    ThisAppend(Stamp),
    AnotherWriter,
    Nobody,
}

impl BucketLog {
    fn new(bucket: Bucket, folder: Path) -> Self {
        Self { bucket, folder, known_objects: AtomicU64::new(0), on_written: None }
    }

    pub(crate) fn telling(self, on_written: Sender<Written>) -> Self {
        Self { on_written: Some(on_written), ..self }
    }

    fn tell_of(&self, name: Name, stamp: Stamp, content: &[u8]) {
        if let Some(on_written) = &self.on_written {
            // Nobody may be listening any more.
            let _ = on_written.send(Written { name, stamp, digest: Digest::of(content) });
        }
    }

    /// Where the lines start. It changes with each trim.
    pub async fn start(&self) -> Result<Position> {
        Ok(self.list_new().await?.start.unwrap_or_default())
    }

    fn object_key(&self, number: u64) -> Path {
        object_key(&self.folder, number)
    }

    fn checkpoint_key(&self, start: Position) -> Path {
        checkpoint_key(&self.folder, start)
    }

    /// Lists the checkpoints, and the objects that were not known yet.
    async fn list_new(&self) -> Result<Sizes> {
        self.list_from(self.known_objects.load(Relaxed)).await
    }

    /// Lists the checkpoints, and the objects from the number `first` on.
    async fn list_from(&self, first: u64) -> Result<Sizes> {
        self.bucket.reach().await?;
        let after = first.checked_sub(1).map(|number| self.object_key(number));
        let mut objects = self.bucket.client.list(&self.folder, after.as_ref());
        let mut listing = Sizes::default();
        while let Some(object) = objects.try_next().await? {
            match Name::parse(object.location.filename().unwrap_or_default()) {
                Some(Name::Object(number)) => {
                    listing.sizes.insert(number, object.size);
                }
                // A repair empties a checkpoint that it may not delete.
                Some(Name::Checkpoint(start)) if object.size > 0 => listing.start = listing.start.max(Some(start)),
                _ => {}
            }
        }
        let Some((&last, _)) = listing.sizes.last_key_value() else { return Ok(listing) };
        // A listing made while others write may miss an object and show a later one. Reading will find it.
        let most_that_could_be_missed = 2 * listing.sizes.len() as u64 + 1000;
        if last.saturating_sub(first) > most_that_could_be_missed {
            return Err(Error::Damaged(format!("most objects of {} are missing from the bucket", self.folder)));
        }
        for number in first..last {
            listing.sizes.entry(number).or_insert(UNKNOWN_SIZE);
        }
        self.known_objects.fetch_max(last + 1, Relaxed);
        Ok(listing)
    }

    async fn read_object(&self, number: u64) -> Result<Vec<Line>> {
        let key = self.object_key(number);
        let Some(content) = self.bucket.client.get(&key).await? else {
            return Err(Error::Damaged(format!("{key} is missing from the bucket")));
        };
        Ok(lines_of_object(number, &content).collect())
    }

    /// The lines of an object. It fails unless the `expected` ones stand where they say.
    async fn read_object_to_edit(&self, number: u64, expected: &[&Line]) -> Result<Vec<Line>> {
        let lines = self.read_object(number).await?;
        for &line in expected {
            if lines.get(line_index(line.position) as usize) != Some(line) {
                return Err(Error::Changed(self.object_key(number).into()));
            }
        }
        Ok(lines)
    }

    /// The lines at and after `from` that are not trimmed.
    fn lines(&self, from: Position, order: Order) -> LineStream<'_> {
        let list_and_read = async move {
            let listing = self.list_from(object_number(from)).await?;
            let start = listing.start.unwrap_or_default().max(from);
            let not_emptied = listing.sizes.range(object_number(start)..).filter(|(_, size)| **size > 0);
            let mut numbers: Vec<_> = not_emptied.map(|(number, _)| *number).collect();
            if order == Order::NewestFirst {
                numbers.reverse();
            }
            let read = move |number| async move {
                let mut lines = self.read_object(number).await?;
                lines.retain(|line| line.position >= start);
                if order == Order::NewestFirst {
                    lines.reverse();
                }
                Ok::<_, Error>(stream::iter(lines).map(Ok))
            };
            Ok::<_, Error>(stream::iter(numbers).map(read).buffered(OBJECTS_AT_ONCE).try_flatten())
        };
        stream::once(list_and_read).try_flatten().boxed()
    }

    /// Writes the object at `key` unless another writer has, and returns its stamp if it is ours.
    ///
    /// "It exists" does not prove that another writer won: it may be a 409, or our own retry. And a
    /// failure does not prove that nothing was written. Only reading the object back tells.
    async fn create_object(&self, key: &Path, content: Bytes) -> Result<Option<Stamp>> {
        use object_store::Error::{AlreadyExists, NotImplemented, PermissionDenied};
        let write_id = self.bucket.random_id();
        let mut store_keeps_metadata = true;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut options = PutOptions::from(PutMode::Create);
            if store_keeps_metadata {
                options.attributes = Attributes::from_iter([(WRITE_ID, write_id.clone())]);
            }
            let store = self.bucket.client.store_for("create", key)?;
            let error = match store.put_opts(key, content.clone().into(), options).await {
                Ok(written) => return Ok(Some(Stamp::new(content.len() as u64, written.e_tag.as_deref()))),
                // A folder keeps no metadata, and needs none: nothing retries there.
                Err(NotImplemented { .. }) if store_keeps_metadata => {
                    store_keeps_metadata = false;
                    continue;
                }
                Err(AlreadyExists { .. }) if !store_keeps_metadata => return Ok(None),
                Err(error @ PermissionDenied { .. }) => return Err(request_error("write", key, &error)),
                Err(error) => error,
            };
            let may_retry = attempts < APPEND_ATTEMPTS && matches!(error, AlreadyExists { .. });
            match self.author_of(key, &write_id, &content).await? {
                Author::ThisAppend(stamp) => return Ok(Some(stamp)),
                Author::AnotherWriter => return Ok(None),
                Author::Nobody if may_retry => {}
                Author::Nobody => return Err(request_error("write", key, &error)),
            }
        }
    }

    /// Goes by the write id, or by the content of an object that has none.
    async fn author_of(&self, key: &Path, our_write_id: &str, our_content: &Bytes) -> Result<Author> {
        let Some(object) = self.bucket.client.open(key).await? else { return Ok(Author::Nobody) };
        let stamp = Stamp::of(&object.meta);
        let is_ours = match object.attributes.get(&WRITE_ID) {
            Some(write_id) => write_id.as_ref() == our_write_id,
            None => object.bytes().await.map_err(|error| request_error("read", key, &error))? == our_content,
        };
        Ok(if is_ours { Author::ThisAppend(stamp) } else { Author::AnotherWriter })
    }
}

#[async_trait]
impl EntryLog for BucketLog {
    async fn head(&self) -> Result<Position> {
        self.list_new().await?;
        Ok(position_of(self.known_objects.load(Relaxed), 0))
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        if lines.is_empty() {
            return Ok(if self.head().await? == expected { Appended::Done(expected) } else { Appended::LostRace });
        }
        if lines.len() >= 1 << INDEX_BITS {
            return Err(Error::Invalid(format!("one append takes fewer than {} lines", 1 << INDEX_BITS)));
        }
        self.bucket.reach().await?;
        let key = self.object_key(object_number(expected));
        let content = join_lines(lines);
        let Some(stamp) = self.create_object(&key, content.clone()).await? else {
            tracing::debug!(object = %key, "another writer appended first");
            return Ok(Appended::LostRace);
        };
        self.tell_of(Name::Object(object_number(expected)), stamp, &content);
        Ok(Appended::Done(start_of_next_object(expected)))
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.lines(from, Order::OldestFirst)
    }

    fn newest_first(&self, _: Lookup) -> LineStream<'_> {
        self.lines(Position::default(), Order::NewestFirst)
    }

    async fn size(&self) -> Result<u64> {
        let listing = self.list_from(0).await?;
        let start = listing.start.unwrap_or_default();
        let stored_bytes: u64 = listing.sizes.range(object_number(start)..).map(|(_, size)| size).sum();
        // A trim that ends within an object leaves the earlier lines of that object in it.
        let mut trimmed_bytes = 0;
        if line_index(start) > 0 {
            for line in self.read_object(object_number(start)).await? {
                if line.position < start {
                    trimmed_bytes += line.bytes.len() as u64 + 1;
                }
            }
        }
        Ok(stored_bytes.saturating_sub(trimmed_bytes))
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        let Some(start) = self.list_new().await?.start else { return Ok(None) };
        let key = self.checkpoint_key(start);
        let checkpoint = self.bucket.client.get(&key).await?.ok_or_else(|| Error::Changed(key.into()))?;
        Ok(Some(checkpoint))
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        let start = Position::default();
        let stamp = self.bucket.client.put_stamped(&self.checkpoint_key(start), checkpoint.clone()).await?;
        self.tell_of(Name::Checkpoint(start), stamp, &checkpoint);
        Ok(())
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let client = &self.bucket.client;
        let last_object = object_number(last.position);
        self.read_object_to_edit(last_object, &[last]).await?;
        client.put(&self.checkpoint_key(Position(last.position.0 + 1)), checkpoint).await?;

        let mut to_empty = Vec::new();
        for (number, size) in self.list_from(0).await?.sizes {
            if number < last_object && size > 0 {
                to_empty.push(self.object_key(number));
            }
        }
        let empty = |key: Path| async move { client.put(&key, Bytes::new()).await };
        stream::iter(to_empty).map(empty).buffered(OBJECTS_AT_ONCE).try_collect().await
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let mut by_object = BTreeMap::<u64, BTreeMap<Position, _>>::new();
        for (line, replacement) in edits {
            by_object.entry(object_number(line.position)).or_default().insert(line.position, (line, replacement));
        }
        for (number, edits) in by_object {
            let expected: Vec<_> = edits.values().map(|(line, _)| *line).collect();
            let mut edited = Vec::new();
            for line in self.read_object_to_edit(number, &expected).await? {
                match edits.get(&line.position) {
                    None => edited.push(line.bytes),
                    Some((_, Some(replacement))) => edited.push(replacement.clone()),
                    // The line is dropped.
                    Some((_, None)) => {}
                }
            }
            self.bucket.client.put(&self.object_key(number), join_lines(&edited)).await?;
        }
        Ok(())
    }

    fn locate(&self, position: Position) -> String {
        place_of_line(&self.folder, position)
    }
}
