//! `cache/index-<segment>`: which lines of a segment may hold an id, a skill, a session or a batch.
//!
//! The file is a header and some shelves of `(hash of a key, offset of a line)`, each with its own
//! checksum, so a lookup reads two small pieces however large the segment is. Whatever does not
//! check out is built again from the segment.

use ledger_core::Entry;
use ledger_core::backend::{Cache, Lookup};
use serde::{Deserialize, Serialize};

use super::segment::{self, Segment, split};
use crate::FsCache;
use crate::cache::checksum;
use crate::sys::{Handle, Outcome, Stat};

/// Reading this much of a segment's end costs less than indexing it.
pub(super) const UNINDEXED_BYTES: u64 = if cfg!(test) { 512 } else { 32 << 10 };
const SHELVES: usize = 64;
/// After the others comes a shelf for lines that are no entries. Every reader gets to report them.
const MALFORMED: usize = SHELVES;
const HEADER_BYTES: usize = 1024;
/// Ids are filed under this many of their first bytes.
const ID_BYTES: usize = 4;
const FINGERPRINT_BYTES: u64 = 512;

type Shelf = Vec<(u32, u32)>;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The segment when it was indexed.
    stat: Stat,
    /// Where the indexed lines end.
    covered: u64,
    /// Of the bytes just before that, which hold the chain's hash of all that came earlier.
    fingerprint: [u8; 4],
    /// Each shelf's length and checksum.
    shelves: Vec<(u32, [u8; 4])>,
}

struct Index {
    file: Handle,
    header: Header,
}

pub(super) fn key_of(number: u32) -> String {
    format!("index-{number}")
}

/// The hashes to look for, or `None` if every line has to be read.
pub(super) fn hashes(lookup: &Lookup) -> Option<Vec<u32>> {
    match lookup {
        Lookup::Id(start) => Some(vec![crc32fast::hash(start.as_bytes().get(..ID_BYTES)?)]),
        Lookup::Keys(keys) => Some(keys.iter().map(|key| crc32fast::hash(key.as_bytes())).collect()),
        _ => None,
    }
}

fn fingerprint(segment: &Segment, end: u64) -> Outcome<[u8; 4]> {
    let start = end.saturating_sub(FINGERPRINT_BYTES);
    Ok(checksum(&segment.file.read_at(start, (end - start) as usize)?))
}

impl Index {
    /// The index of `segment`, if that has at most grown since.
    fn open(cache: &FsCache, segment: &Segment) -> Option<Self> {
        let file = cache.open(&key_of(segment.number))?;
        let bytes = file.read_at(0, HEADER_BYTES).ok()?;
        let (_, rest) = bytes.split_first_chunk::<4>().filter(|(stored, rest)| **stored == checksum(rest))?;
        let header: Header = postcard::from_bytes(rest).ok()?;
        let has_grown = || {
            header.stat.inode == segment.stat.inode
                && header.stat.size < segment.stat.size
                && fingerprint(segment, header.covered).is_ok_and(|now| now == header.fingerprint)
        };
        (header.covered <= segment.end && (header.stat == segment.stat || has_grown())).then_some(Self { file, header })
    }

    fn shelf(&self, number: usize) -> Option<Shelf> {
        let (length, stored) = *self.header.shelves.get(number)?;
        let start = self.header.shelves[..number].iter().map(|(length, _)| u64::from(*length)).sum::<u64>();
        let bytes = self.file.read_at(HEADER_BYTES as u64 + start, length as usize).ok()?;
        let words = bytes.as_chunks().0.as_chunks().0.iter();
        let pairs = words.map(|[hash, offset]| (u32::from_le_bytes(*hash), u32::from_le_bytes(*offset)));
        (checksum(&bytes) == stored).then(|| pairs.collect())
    }
}

/// Brings the index up to the end of `segment`, and returns its shelves.
pub(super) fn refresh(cache: &FsCache, segment: &Segment) -> Outcome<Vec<Shelf>> {
    let known = Index::open(cache, segment).and_then(|index| {
        Some((index.header.covered, (0..=MALFORMED).map(|number| index.shelf(number)).collect::<Option<_>>()?))
    });
    let (covered, mut shelves): (_, Vec<Shelf>) = known.unwrap_or_else(|| (0, vec![Vec::new(); MALFORMED + 1]));
    let mut reader = segment.reopen()?.forward(covered);
    for line in segment::lines(|| reader.read()) {
        let line = line?;
        let offset = split(line.position).1 as u32;
        let Ok(entry) = Entry::parse(&line.bytes) else {
            shelves[MALFORMED].push((0, offset));
            continue;
        };
        let lookups = [Lookup::Id(entry.id.to_string()), Lookup::Keys(Lookup::keys_of(&entry))];
        for hash in lookups.iter().filter_map(hashes).flatten() {
            shelves[hash as usize % SHELVES].push((hash, offset));
        }
    }

    let encode = |shelf: &Shelf| shelf.iter().flat_map(|&(hash, at)| [hash, at]).flat_map(u32::to_le_bytes).collect();
    let encoded: Vec<Vec<u8>> = shelves.iter().map(encode).collect();
    let header = Header {
        stat: segment.stat,
        covered: segment.end,
        fingerprint: fingerprint(segment, segment.end)?,
        shelves: encoded.iter().map(|shelf| (shelf.len() as u32, checksum(shelf))).collect(),
    };
    if let Ok(mut header) = postcard::to_allocvec(&header) {
        header.resize(HEADER_BYTES - 4, 0);
        cache.put(&key_of(segment.number), &[&checksum(&header)[..], &header, &encoded.concat()].concat());
    }
    Ok(shelves)
}

/// Where the indexed lines end, and the offsets of those among them that may match, in order.
pub(super) fn find(cache: &FsCache, segment: &Segment, hashes: &[u32]) -> Outcome<(u64, Vec<u32>)> {
    if segment.end <= UNINDEXED_BYTES || u32::try_from(segment.end).is_err() {
        return Ok((0, Vec::new()));
    }
    let mut wanted: Vec<_> = hashes.iter().map(|hash| *hash as usize % SHELVES).chain([MALFORMED]).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let current = Index::open(cache, segment).filter(|index| segment.end - index.header.covered <= UNINDEXED_BYTES);
    let read = current.and_then(|index| {
        Some((index.header.covered, wanted.iter().map(|&number| index.shelf(number)).collect::<Option<Vec<_>>>()?))
    });
    let (covered, mut shelves) = match read {
        Some(read) => read,
        None => (segment.end, refresh(cache, segment)?),
    };
    let malformed = shelves.pop().unwrap_or_default();
    let matching = shelves.into_iter().flatten().filter(|(hash, _)| hashes.contains(hash));
    let mut offsets: Vec<_> = matching.chain(malformed).map(|(_, offset)| offset).collect();
    offsets.sort_unstable();
    offsets.dedup();
    Ok((covered, offsets))
}
