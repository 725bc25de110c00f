//! `cache/index-summary-<number>`: which of eight closed segments may hold a key. It saves opening their indexes.
//!
//! The file is a header, and then a Bloom filter in blocks that each have a checksum. Each byte of the filter has one bit for
//! each segment. Whatever does not check out is built again from the indexes.

use std::path::Path;

use ledger_core::backend::Cache;
use serde::{Deserialize, Serialize};

use super::index::{self, KEYS_VERSION};
use super::segment::{Segment, file_name};
use crate::cache::{Checksum, FsCache, checksum};
use crate::sys::{Handle, Stat, if_present};

const SEGMENTS: u32 = u8::BITS;
const BLOCKS: usize = 256;
const BLOCK_BYTES: usize = 512;
/// The header's checksum, the header, and padding.
const HEADER_BYTES: usize = 512;
const EVERY_SEGMENT: u8 = u8::MAX;

/// It is stored with `postcard`, which goes by the order of fields.
#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    keys_version: u8,
    /// Each segment as it was when this was built, or `None` if it was not there.
    stats: Vec<Option<Stat>>,
    /// The segments that every lookup has to read, such as one with a malformed line.
    always_read: u8,
}

pub(super) fn cache_key(segment_number: u32) -> String {
    format!("index-summary-{}", segment_number / SEGMENTS)
}

/// The block of a key, and the two bytes in it that have its bits.
fn place_of(hash: u32) -> (usize, [usize; 2]) {
    let hash = hash as usize;
    let rest = hash / BLOCKS;
    (hash % BLOCKS, [rest % BLOCK_BYTES, rest / BLOCK_BYTES % BLOCK_BYTES])
}

fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [&checksum(bytes)[..], bytes].concat()
}

/// `None` unless the `length` bytes at `offset` start with the checksum of the rest.
fn read_checked(file: &Handle, offset: usize, length: usize) -> Option<Vec<u8>> {
    let bytes = file.read_at(offset as u64, length).ok()?;
    let (stored_checksum, rest) = bytes.split_first_chunk()?;
    if bytes.len() == length && *stored_checksum == checksum(rest) { Some(rest.into()) } else { None }
}

/// Tells, for one lookup, which segments can be passed over.
pub(super) struct SegmentFilter<'a> {
    cache: &'a FsCache,
    folder: &'a Path,
    hashes: Vec<u32>,
    /// The first of the eight segments that were asked about last, and those of them that may match.
    last_answer: Option<(u32, u8)>,
}

impl<'a> SegmentFilter<'a> {
    pub(super) fn new(cache: &'a FsCache, folder: &'a Path, hashes: Vec<u32>) -> Self {
        Self { cache, folder, hashes, last_answer: None }
    }

    /// `newest` is the segment that is appended to.
    pub(super) fn may_match(&mut self, number: u32, newest: u32) -> bool {
        let first = number - number % SEGMENTS;
        if first + SEGMENTS > newest {
            return true;
        }
        let matching = match self.last_answer {
            Some((asked, matching)) if asked == first => matching,
            _ => self.matching_from(first).unwrap_or(EVERY_SEGMENT),
        };
        self.last_answer = Some((first, matching));
        matching & (1 << (number - first)) != 0
    }

    fn matching_from(&self, first: u32) -> Option<u8> {
        let folder = Handle::folder(self.folder).ok()?;
        let stat_of = |number| if_present(folder.stat_child(file_name(number).as_bytes())).ok();
        let stats: Vec<_> = (first..first + SEGMENTS).map(stat_of).collect::<Option<_>>()?;
        if let Some(matching) = self.read(first, &stats) {
            return Some(matching);
        }
        if self.cache.is_writable() {
            self.cache.put(&cache_key(first), &self.build(first)?);
        }
        // The lookup that builds a summary does without it.
        None
    }

    /// `None` if there is no sound summary of segments with these `stats`.
    fn read(&self, first: u32, stats: &[Option<Stat>]) -> Option<u8> {
        const STORED_BLOCK_BYTES: usize = size_of::<Checksum>() + BLOCK_BYTES;
        let file = self.cache.open(&cache_key(first))?;
        let header: Header = postcard::from_bytes(&read_checked(&file, 0, HEADER_BYTES)?).ok()?;
        if header.keys_version != KEYS_VERSION || header.stats != stats {
            return None;
        }
        let mut matching = header.always_read;
        for hash in &self.hashes {
            let (number, [one, other]) = place_of(*hash);
            let block = read_checked(&file, HEADER_BYTES + number * STORED_BLOCK_BYTES, STORED_BLOCK_BYTES)?;
            matching |= block[one] & block[other];
        }
        Some(matching)
    }

    fn build(&self, first: u32) -> Option<Vec<u8>> {
        let mut header = Header { keys_version: KEYS_VERSION, stats: Vec::new(), always_read: 0 };
        let mut blocks = vec![[0; BLOCK_BYTES]; BLOCKS];
        for index_of_bit in 0..SEGMENTS {
            let bit = 1 << index_of_bit;
            let segment = Segment::open_closed(self.folder, first + index_of_bit).ok()?;
            header.stats.push(segment.as_ref().map(|segment| segment.stat));
            let Some(segment) = segment else { continue };
            let Some(hashes) = index::all_hashes(self.cache, &segment).ok()? else {
                header.always_read |= bit;
                continue;
            };
            for hash in hashes {
                let (number, [one, other]) = place_of(hash);
                blocks[number][one] |= bit;
                blocks[number][other] |= bit;
            }
        }
        let mut encoded = postcard::to_allocvec(&header).ok()?;
        encoded.resize(HEADER_BYTES - size_of::<Checksum>(), 0);
        let mut file = with_checksum(&encoded);
        file.extend(blocks.iter().flat_map(|block| with_checksum(block)));
        Some(file)
    }
}
