//! What a pack holds, as a pass over its labels finds it.

use std::collections::BTreeMap;
use std::ops::Range;

use ledger_core::Digest;

use super::frame::{self, LARGEST_DELTA};
use super::index;
use super::member::{LABEL_BYTES, LABEL_START, Member};
use super::pack::Pack;
use crate::sys::SysResult;

/// How much is read at a time in the search for the next label after a damaged one.
const SEARCH_BYTES: u64 = 256 << 10;

#[derive(Debug, Default)]
pub(crate) struct Table {
    /// That of the pack's file.
    pub(crate) size: u64,
    /// In the order of the pack.
    pub(crate) members: Vec<Member>,
    by_digest: BTreeMap<Digest, usize>,
    /// Where labels stand that are damaged, and whose members are known all the same.
    pub(crate) damaged_labels: Vec<u64>,
    /// The bytes of which neither a label nor the index tells.
    pub(crate) unknown: Vec<Range<u64>>,
}

impl Table {
    pub(super) fn of(pack: &Pack) -> SysResult<Self> {
        let mut table = Self { size: pack.size(), ..Self::default() };
        let mut indexed: Option<BTreeMap<u64, Member>> = None;
        let mut place = 0;
        while place < pack.size() {
            let offset = place + LABEL_BYTES;
            if let Some(member) = pack.labelled_member(offset)? {
                place = table.add(member);
                continue;
            }
            let indexed = indexed.get_or_insert_with(|| {
                index::parse(&index::read(&pack.index_path())).map(|member| (member.offset, member)).collect()
            });
            let next_indexed = indexed.range(offset + 1..).next().map(|(offset, _)| offset - LABEL_BYTES);
            let next = next_label(pack, place + 1..next_indexed.unwrap_or(u64::MAX).min(pack.size()))?;
            match indexed.get(&offset) {
                // A wrong length in the index must not hide the members that follow.
                Some(member) if member.end() <= next || next == pack.size() => {
                    table.damaged_labels.push(place);
                    place = table.add(*member);
                }
                _ => {
                    table.add_unlabelled(pack, place..next)?;
                    place = next;
                }
            }
        }
        Ok(table)
    }

    /// A whole frame can tell of itself what its label did.
    fn add_unlabelled(&mut self, pack: &Pack, bytes: Range<u64>) -> SysResult<()> {
        let offset = bytes.start + LABEL_BYTES;
        let length = bytes.end.saturating_sub(offset);
        let frame =
            if length <= 2 * LARGEST_DELTA { pack.file().read_at(offset, length as usize)? } else { Vec::new() };
        let Some(content) = frame::decode_if_whole(&frame) else {
            self.unknown.push(bytes);
            return Ok(());
        };
        self.damaged_labels.push(bytes.start);
        let size = content.len() as u64;
        let crc32 = crc32fast::hash(&frame);
        self.add(Member { sha256: Digest::of(content), size, offset, length, base: None, crc32, stored: 0 });
        Ok(())
    }

    /// Returns where the next label starts.
    fn add(&mut self, member: Member) -> u64 {
        self.by_digest.insert(member.sha256, self.members.len());
        self.members.push(member);
        member.end()
    }

    pub(crate) fn get(&self, digest: &Digest) -> Option<&Member> {
        self.members.get(*self.by_digest.get(digest)?)
    }

    pub(super) fn at(&self, offset: u64) -> Option<&Member> {
        self.members.get(self.members.binary_search_by_key(&offset, |member| member.offset).ok()?)
    }

    /// Each whole member, followed by the deltas that build on it. A delta whose base is unknown starts a group too.
    pub(super) fn groups(&self) -> Vec<Vec<Member>> {
        let mut groups: Vec<Vec<Member>> = Vec::new();
        let mut group_at = BTreeMap::new();
        for member in &self.members {
            let number = match member.base.and_then(|base| group_at.get(&base)) {
                Some(number) => *number,
                None => {
                    groups.push(Vec::new());
                    groups.len() - 1
                }
            };
            groups[number].push(*member);
            group_at.insert(member.offset, number);
        }
        groups
    }
}

/// Where the first whole label starts `within` these bytes, or else their end.
fn next_label(pack: &Pack, within: Range<u64>) -> SysResult<u64> {
    for start in within.clone().step_by(SEARCH_BYTES as usize) {
        let length = SEARCH_BYTES.min(within.end - start) as usize + LABEL_START.len() - 1;
        for found in memchr::memmem::find_iter(&pack.file().read_at(start, length)?, &LABEL_START) {
            let place = start + found as u64;
            if pack.labelled_member(place + LABEL_BYTES)?.is_some() {
                return Ok(place);
            }
        }
    }
    Ok(within.end)
}
