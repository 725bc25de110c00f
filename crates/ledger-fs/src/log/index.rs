//! `cache/index-<segment>`: which lines of a segment may hold an id, a skill, a session or a batch.
//!
//! The file is a hash table: a header, and then buckets of `(hash of a key, offset of a line)`. Each part
//! has its own checksum, so a lookup reads a few small pieces however large the segment is. Whatever does
//! not check out is built again from the segment.

use ledger_core::Entry;
use ledger_core::backend::{Cache, Lookup};
use serde::{Deserialize, Serialize};

use super::reader::ForwardReader;
use super::segment::{Address, Segment};
use crate::cache::{Checksum, FsCache, checksum};
use crate::sys::{Handle, Stat, SysResult};

/// Reading this much of a segment's end costs less than indexing it.
pub(super) const UNINDEXED_BYTES: u64 = if cfg!(test) { 512 } else { 32 << 10 };
const HASH_BUCKETS: usize = 64;
/// After the others comes a bucket for lines that are no entries. Every reader gets to report them.
const MALFORMED_BUCKET: usize = HASH_BUCKETS;
/// The header's checksum, the header, and padding.
const HEADER_BYTES: usize = 1024;
/// Ids are filed under this many of their first bytes.
const ID_BYTES: usize = 4;
const FINGERPRINT_BYTES: u64 = 512;
/// Raise it when [`Lookup::keys_of`] gains a key, since an index that another release wrote would lack that.
pub(super) const KEYS_VERSION: u8 = 2;

/// Says that the line at `offset` has a key with this `hash`.
#[derive(Clone, Copy)]
struct IndexedKey {
    hash: u32,
    offset: u32,
}

type IndexBucket = Vec<IndexedKey>;

fn bucket_number(hash: u32) -> usize {
    hash as usize % HASH_BUCKETS
}

fn encode(bucket: &IndexBucket) -> Vec<u8> {
    bucket.iter().flat_map(|key| [key.hash, key.offset]).flat_map(u32::to_le_bytes).collect()
}

fn decode(bytes: &[u8]) -> IndexBucket {
    let (numbers, _) = bytes.as_chunks::<4>();
    let (pairs, _) = numbers.as_chunks::<2>();
    let key = |&[hash, offset]: &[[u8; 4]; 2]| IndexedKey {
        hash: u32::from_le_bytes(hash),
        offset: u32::from_le_bytes(offset),
    };
    pairs.iter().map(key).collect()
}

/// It is stored with `postcard`, which goes by the order of fields.
#[derive(Serialize, Deserialize)]
struct Header {
    /// The segment when it was indexed.
    stat: Stat,
    indexed_end: u64,
    /// The checksum of the bytes just before `indexed_end`, which hold the chain's hash of all that came earlier.
    fingerprint: Checksum,
    buckets: Vec<StoredBucket>,
    /// Release 0.1.0 writes no such field, and the padding reads as 0.
    keys_version: u8,
}

#[derive(Serialize, Deserialize)]
struct StoredBucket {
    length: u32,
    checksum: Checksum,
}

/// Some buckets of an index, in the order in which they were asked for.
struct Buckets {
    indexed_end: u64,
    buckets: Vec<IndexBucket>,
}

/// The lines that a lookup has to read. The default is all of them.
#[derive(Default)]
pub(super) struct Candidates {
    /// The index knows nothing of the lines from here on.
    pub(super) indexed_end: u64,
    /// The earlier lines that may match, oldest first.
    pub(super) offsets: Vec<u32>,
}

pub(super) fn cache_key(segment_number: u32) -> String {
    format!("index-{segment_number}")
}

/// The hashes to look for, or `None` if every line has to be read.
pub(super) fn hashes(lookup: &Lookup) -> Option<Vec<u32>> {
    match lookup {
        Lookup::Id(start) => Some(vec![crc32fast::hash(start.as_bytes().get(..ID_BYTES)?)]),
        Lookup::Keys(keys) => Some(keys.iter().map(|key| crc32fast::hash(key.as_bytes())).collect()),
        _ => None,
    }
}

fn fingerprint(segment: &Segment, end: u64) -> SysResult<Checksum> {
    let start = end.saturating_sub(FINGERPRINT_BYTES);
    Ok(checksum(&segment.file.read_at(start, (end - start) as usize)?))
}

struct IndexFile {
    file: Handle,
    header: Header,
}

impl IndexFile {
    /// The index of `segment`, if the segment is unchanged or has only grown since.
    fn open(cache: &FsCache, segment: &Segment) -> Option<Self> {
        let file = cache.open(&cache_key(segment.number))?;
        let bytes = file.read_at(0, HEADER_BYTES).ok()?;
        let (stored_checksum, encoded) = bytes.split_first_chunk()?;
        if *stored_checksum != checksum(encoded) {
            return None;
        }
        let header: Header = postcard::from_bytes(encoded).ok()?;
        let has_only_grown = || {
            header.stat.inode == segment.stat.inode
                && header.stat.size < segment.stat.size
                && fingerprint(segment, header.indexed_end).is_ok_and(|now| now == header.fingerprint)
        };
        let fits = header.indexed_end <= segment.end && (header.stat == segment.stat || has_only_grown());
        if fits && header.keys_version == KEYS_VERSION { Some(Self { file, header }) } else { None }
    }

    /// `None` if any of these buckets is damaged.
    fn read(&self, numbers: impl IntoIterator<Item = usize>) -> Option<Buckets> {
        let mut buckets = Vec::new();
        for number in numbers {
            let stored = self.header.buckets.get(number)?;
            let earlier_bytes: u64 = self.header.buckets[..number].iter().map(|other| u64::from(other.length)).sum();
            let bytes = self.file.read_at(HEADER_BYTES as u64 + earlier_bytes, stored.length as usize).ok()?;
            if checksum(&bytes) != stored.checksum {
                return None;
            }
            buckets.push(decode(&bytes));
        }
        Some(Buckets { indexed_end: self.header.indexed_end, buckets })
    }
}

/// Brings the index up to the end of `segment`.
pub(super) fn update(cache: &FsCache, segment: &Segment) -> SysResult<()> {
    update_and_read_all(cache, segment)?;
    Ok(())
}

/// The hash of every key in `segment`. `None` if a lookup has to read it whatever it looks for.
pub(super) fn all_hashes(cache: &FsCache, segment: &Segment) -> SysResult<Option<Vec<u32>>> {
    if u32::try_from(segment.end).is_err() {
        return Ok(None);
    }
    let Buckets { buckets, .. } = update_and_read_all(cache, segment)?;
    let has_malformed_lines = !buckets[MALFORMED_BUCKET].is_empty();
    Ok(if has_malformed_lines { None } else { Some(buckets.iter().flatten().map(|key| key.hash).collect()) })
}

fn update_and_read_all(cache: &FsCache, segment: &Segment) -> SysResult<Buckets> {
    let saved = IndexFile::open(cache, segment).and_then(|index| index.read(0..=MALFORMED_BUCKET));
    let Buckets { indexed_end, mut buckets } =
        saved.unwrap_or_else(|| Buckets { indexed_end: 0, buckets: vec![Vec::new(); MALFORMED_BUCKET + 1] });
    if indexed_end == segment.end {
        return Ok(Buckets { indexed_end, buckets });
    }
    tracing::debug!(segment = segment.number, from = indexed_end, to = segment.end, "indexing the log");
    let mut reader = ForwardReader::new(segment.duplicate()?, indexed_end);
    while let Some(line) = reader.next_line()? {
        let offset = Address::of(line.position).offset as u32;
        let Ok(entry) = Entry::parse(&line.bytes) else {
            buckets[MALFORMED_BUCKET].push(IndexedKey { hash: 0, offset });
            continue;
        };
        for lookup in [Lookup::Id(entry.id.to_string()), Lookup::Keys(Lookup::keys_of(&entry))] {
            for hash in hashes(&lookup).unwrap_or_default() {
                buckets[bucket_number(hash)].push(IndexedKey { hash, offset });
            }
        }
    }
    save(cache, segment, &buckets)?;
    Ok(Buckets { indexed_end: segment.end, buckets })
}

fn save(cache: &FsCache, segment: &Segment, buckets: &[IndexBucket]) -> SysResult<()> {
    let encoded: Vec<_> = buckets.iter().map(encode).collect();
    let header = Header {
        stat: segment.stat,
        indexed_end: segment.end,
        fingerprint: fingerprint(segment, segment.end)?,
        buckets: encoded
            .iter()
            .map(|bytes| StoredBucket { length: bytes.len() as u32, checksum: checksum(bytes) })
            .collect(),
        keys_version: KEYS_VERSION,
    };
    if let Ok(mut header) = postcard::to_allocvec(&header) {
        header.resize(HEADER_BYTES - size_of::<Checksum>(), 0);
        cache.put(&cache_key(segment.number), &[&checksum(&header)[..], &header, &encoded.concat()].concat());
    }
    Ok(())
}

/// The lines of `segment` that may have a key with one of `hashes`.
pub(super) fn find(cache: &FsCache, segment: &Segment, hashes: &[u32]) -> SysResult<Candidates> {
    let offsets_fit = u32::try_from(segment.end).is_ok();
    if segment.end <= UNINDEXED_BYTES || !offsets_fit {
        return Ok(Candidates::default());
    }
    let mut wanted: Vec<_> = hashes.iter().map(|&hash| bucket_number(hash)).collect();
    wanted.push(MALFORMED_BUCKET);
    wanted.sort_unstable();
    wanted.dedup();
    let recent =
        IndexFile::open(cache, segment).filter(|index| segment.end - index.header.indexed_end <= UNINDEXED_BYTES);
    let Buckets { indexed_end, mut buckets } = match recent.and_then(|index| index.read(wanted)) {
        Some(buckets) => buckets,
        None => update_and_read_all(cache, segment)?,
    };
    // Either way, the bucket of malformed lines comes last.
    let malformed = buckets.pop().unwrap_or_default();
    let matching = buckets.into_iter().flatten().filter(|key| hashes.contains(&key.hash));
    let mut offsets: Vec<_> = matching.chain(malformed).map(|key| key.offset).collect();
    offsets.sort_unstable();
    offsets.dedup();
    Ok(Candidates { indexed_end, offsets })
}
