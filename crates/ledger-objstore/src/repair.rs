//! Makes a damaged stream sound again.
//!
//! The owner writes its history anew after the stream's last object, and then a checkpoint that makes the lines start
//! there. Only then are the older objects emptied, so an interrupted repair has lost nothing and can be run again.
//! Whatever was not the owner's is first copied to `set-aside/`.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{EntryLog, Position};
use ledger_core::{Digest, Entry, Error, Mark, Result, State};
use object_store::path::Path;

use crate::bucket::Bucket;
use crate::failure::{is_denied, is_the_writers_fault};
use crate::keys;
use crate::listing::Listing;
use crate::log::{OBJECTS_AT_ONCE, checkpoint_key, join_lines, object_key, object_number, position_of};
use crate::own_stream::OwnStream;
use crate::reading::Reading;
use crate::sync::Save;
use crate::view::{Contents, StreamView};

const BATCH_BYTES: usize = 4 << 20;
/// An object this far beyond the last that the owner wrote is none that the new ones have to come after.
const NEARBY_OBJECTS: u64 = 1000;
const LARGEST_CHECKPOINT: u64 = 256 << 20;

struct ChainedLine {
    seq: u64,
    prev: Option<Digest>,
    bytes: Bytes,
}

impl ChainedLine {
    fn parse(bytes: Bytes) -> Option<Self> {
        let entry = Entry::parse(&bytes).ok()?;
        Some(Self { seq: entry.seq?, prev: entry.prev.and_then(|prev| prev.parse().ok()), bytes })
    }
}

/// What a history starts from.
struct Base {
    checkpoint: Bytes,
    seq: u64,
    hash: Option<Digest>,
}

impl Base {
    fn of(checkpoint: Bytes) -> Result<Self> {
        let state = State::from_checkpoint(&checkpoint)?;
        Ok(Self { checkpoint, seq: state.seq(), hash: state.last_line() })
    }
}

impl OwnStream<'_> {
    /// Returns sentences on what was done. The stream must be this host's.
    pub(crate) async fn rewrite(&mut self, save: Save<'_>) -> Result<Vec<String>> {
        if let Some((_, fault)) = self.ledger.audit().await?.faults().first() {
            return Err(Error::Damaged(format!("this store's own log has to be repaired first: {fault}")));
        }
        let client = &self.bucket.client;
        let folder = keys::host_log(&self.state.host);
        let listing = Listing::of(client, &folder).await?;
        let in_bucket = self.entries_by_object(&folder, &listing).await?;
        let local_log = self.push_into_memory(Mark::default()).await?;
        let local_lines: Vec<Bytes> =
            local_log.oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect().await?;

        let empty = || State::default().to_checkpoint(None).map(Bytes::from);
        let local_base = Base::of(local_log.checkpoint().await?.map_or_else(empty, Ok)?)?;
        let mut bases = vec![Base::of(empty()?)?];
        bases.extend(self.own_checkpoint_in_bucket(&folder, &listing).await?);
        let bucket_lines = in_bucket.values().flat_map(|object| &object.lines).cloned();
        let (base, lines) = longest_history(local_lines, local_base, bucket_lines.collect(), bases);

        let has_lost_history = base.seq > 0 && self.state.checkpoint != Some(Digest::of(&base.checkpoint));
        if has_lost_history {
            // The new checkpoint will look like a trim, so this must not be forgotten in a crash.
            self.state.lost_through = Some(base.seq);
            save(self.state)?;
        }

        let kept: BTreeSet<_> = lines.iter().map(Digest::of).collect();
        let own_end = object_number(self.state.mark.head());
        let last_nearby = listing.objects.range(..own_end.saturating_add(NEARBY_OBJECTS)).next_back();
        let first = last_nearby.map_or(0, |(number, _)| number + 1).max(own_end);
        let start = position_of(first, 0);
        // A checkpoint that says the lines start even later would win over the new one.
        let mut to_remove = listing.strays.clone();
        to_remove
            .extend(listing.checkpoints.range(start.0..).map(|(start, _)| checkpoint_key(&folder, Position(*start))));
        to_remove.extend(in_bucket.range(first..).map(|(number, _)| object_key(&folder, *number)));
        let is_foreign =
            |object: &ObjectLines| object.has_junk || !object.lines.iter().all(|line| kept.contains(&Digest::of(line)));
        let foreign = in_bucket.range(..first).filter(|(_, object)| is_foreign(object));
        let to_set_aside: Vec<_> =
            foreign.map(|(number, _)| object_key(&folder, *number)).chain(to_remove.clone()).collect();
        let set_aside = self.bucket.set_aside(&folder, &to_set_aside).await?;
        self.bucket.remove(to_remove).await?;

        let mut next = first;
        for batch in batches(&lines) {
            // Any object from here on is junk that has just been removed, or was emptied in place of that.
            self.bucket.client.put(&object_key(&folder, next), join_lines(batch)).await?;
            next += 1;
        }
        self.bucket.client.put(&checkpoint_key(&folder, start), base.checkpoint.clone()).await?;
        // Release 0.1.0 takes a stream with many missing objects for damaged, even if they are trimmed.
        let to_empty = (0..first).filter(|number| listing.objects.get(number).is_none_or(|stamp| stamp.size > 0));
        let to_empty = to_empty.map(|number| object_key(&folder, number));
        self.bucket.empty(to_empty.filter(|key| !set_aside.not_copied.contains(key)).collect()).await?;

        let tip = lines.last().cloned().and_then(ChainedLine::parse);
        let (seq, hash) = tip.map_or((base.seq, base.hash), |line| (line.seq, Some(Digest::of(line.bytes))));
        self.state.mark = Mark::at(seq, hash, position_of(next, 0));
        self.state.checkpoint = Some(Digest::of(&base.checkpoint));
        save(self.state)?;

        let mut done = vec![format!("wrote the stream of {} anew, through seq {seq}", self.state.host)];
        if to_set_aside.len() > set_aside.not_copied.len() {
            done.push(format!("kept the objects that it could not use in {}", set_aside.place));
        }
        if let Some(first) = set_aside.not_copied.first() {
            done.push(format!("left the old objects that it could not read as they are, such as {first}"));
        }
        if has_lost_history {
            done.push(format!(
                "its entries through seq {} could not all be found again, so it now starts after them; their blobs are kept until that loss is accepted",
                base.seq
            ));
        }
        Ok(done)
    }

    /// Every object that is not empty, whatever a checkpoint says of it.
    async fn entries_by_object(&self, folder: &Path, listing: &Listing) -> Result<BTreeMap<u64, ObjectLines>> {
        let view = &StreamView::new(self.bucket.client.clone(), folder.clone(), listing.clone(), Contents::Drop);
        let numbers: Vec<u64> =
            listing.objects.iter().filter(|(_, stamp)| stamp.size > 0).map(|(number, _)| *number).collect();
        let read = |number: u64| async move {
            let lines = view.entries_of(number).await?.into_iter().map(|(_, line)| line.bytes).collect();
            Ok((number, ObjectLines { lines, has_junk: view.noted().junk.contains_key(&number) }))
        };
        stream::iter(numbers).map(read).buffered(OBJECTS_AT_ONCE).try_collect().await
    }

    async fn own_checkpoint_in_bucket(&self, folder: &Path, listing: &Listing) -> Result<Option<Base>> {
        let Some(digest) = self.state.checkpoint else { return Ok(None) };
        for start in listing.checkpoints.keys().rev() {
            match self.bucket.client.get_at_most(&checkpoint_key(folder, Position(*start)), LARGEST_CHECKPOINT).await {
                Ok(Some(checkpoint)) if Digest::of(&checkpoint) == digest => return Ok(Base::of(checkpoint).ok()),
                Err(error) if !is_the_writers_fault(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}

struct SetAside {
    place: Path,
    /// These may be archived or encrypted, and whole. Unless they are in the way, they stay as they are.
    not_copied: BTreeSet<Path>,
}

struct ObjectLines {
    lines: Vec<Bytes>,
    has_junk: bool,
}

/// Follows the chain back from the last of the owner's lines, through the bucket's lines as well, since the owner may have
/// trimmed or lost some. Where that reaches none of `bases`, history starts where the owner's log does.
///
/// If the owner has 1, 2 and 4, then 3 is taken from the bucket if that has it, and else the gap stays as the owner has it.
fn longest_history(local: Vec<Bytes>, local_base: Base, in_bucket: Vec<Bytes>, bases: Vec<Base>) -> (Base, Vec<Bytes>) {
    let mut local_by_seq = BTreeMap::new();
    let mut by_digest = BTreeMap::new();
    for line in local.into_iter().filter_map(ChainedLine::parse) {
        local_by_seq.insert(line.seq, Digest::of(&line.bytes));
        by_digest.insert(Digest::of(&line.bytes), line);
    }
    by_digest.extend(in_bucket.into_iter().filter_map(ChainedLine::parse).map(|line| (Digest::of(&line.bytes), line)));

    let mut newest_first: Vec<ChainedLine> = Vec::new();
    let mut next = local_by_seq.values().next_back().copied().or(local_base.hash);
    while let Some(line) = next.and_then(|digest| by_digest.remove(&digest)) {
        // Across a gap that the owner's log has too, its own earlier lines go on.
        let before_the_gap = local_by_seq.range(..line.seq).next_back().map(|(_, digest)| *digest);
        let across_the_gap = before_the_gap.or(local_base.hash.filter(|_| line.seq > local_base.seq));
        next = line.prev.filter(|prev| by_digest.contains_key(prev)).or(across_the_gap);
        newest_first.push(line);
    }

    let is_reached = |base: &Base| newest_first.iter().any(|line| line.seq == base.seq + 1 && line.prev == base.hash);
    let base = bases
        .into_iter()
        .rev()
        .find(|base| base.seq <= local_base.seq && (base.seq == local_base.seq || is_reached(base)))
        .unwrap_or(local_base);
    let after_the_base = newest_first.into_iter().rev().filter(|line| line.seq > base.seq);
    let lines = after_the_base.map(|line| line.bytes).collect();
    (base, lines)
}

fn batches(lines: &[Bytes]) -> Vec<&[Bytes]> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (index, line) in lines.iter().enumerate() {
        bytes += line.len();
        if bytes >= BATCH_BYTES || index + 1 == lines.len() {
            batches.push(&lines[start..=index]);
            start = index + 1;
            bytes = 0;
        }
    }
    batches
}

impl Bucket {
    /// Takes whatever is no entry out of a stream, in place, and fills its holes. For the shared stream, which has no owner.
    pub(crate) async fn clear_junk(&self, reading: &Reading) -> Result<()> {
        let view = &reading.view;
        let junk: Vec<u64> = view.noted().junk.keys().copied().collect();
        let key_of = |number: u64| object_key(&view.folder, number);
        let mut to_remove = view.listing.strays.clone();
        if let Some(start) = view.listing.checkpoint()
            && view.noted().checkpoint.as_ref().is_none_or(|checkpoint| State::from_checkpoint(checkpoint).is_err())
        {
            to_remove.push(checkpoint_key(&view.folder, start));
        }
        let to_set_aside: Vec<_> = junk.iter().copied().map(key_of).chain(to_remove.clone()).collect();
        let not_copied = self.set_aside(&view.folder, &to_set_aside).await?.not_copied;

        let first_free = view.listing.first_free(view.end());
        for number in junk.into_iter().filter(|number| *number < first_free && !not_copied.contains(&key_of(*number))) {
            let entries: Vec<_> = view.entries_of(number).await?.into_iter().map(|(_, line)| line.bytes).collect();
            self.client.put(&key_of(number), join_lines(&entries)).await?;
        }
        to_remove.extend(view.listing.objects.range(first_free..).map(|(number, _)| key_of(*number)));
        // The next append writes it anew.
        to_remove.push(keys::shared_copy());
        self.remove(to_remove).await?;
        let holes = view.holes().into_iter().flat_map(|(first, last)| first..=last);
        self.empty(holes.take(NEARBY_OBJECTS as usize).map(key_of).collect()).await
    }

    /// Copies `objects` of the stream in `folder`.
    async fn set_aside(&self, folder: &Path, objects: &[Path]) -> Result<SetAside> {
        let run = self.random_id();
        let mut not_copied = BTreeSet::new();
        for object in objects {
            match self.client.copy(object, &keys::set_aside(folder, &run, object)).await {
                Ok(_) => {}
                Err(error) if is_the_writers_fault(&error) => {
                    not_copied.insert(object.clone());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(SetAside { place: keys::set_aside(folder, &run, folder), not_copied })
    }

    /// Deletes `objects`, or empties them if these credentials may not delete.
    async fn remove(&self, objects: Vec<Path>) -> Result<()> {
        match self.client.delete(objects.clone()).await {
            Err(error) if is_denied(&error) => self.empty(objects).await,
            deleted => deleted,
        }
    }

    async fn empty(&self, objects: Vec<Path>) -> Result<()> {
        let empty = |key: Path| async move { self.client.put(&key, Bytes::new()).await };
        stream::iter(objects).map(empty).buffered(OBJECTS_AT_ONCE).try_collect().await
    }
}
