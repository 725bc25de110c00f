//! Writes one new pack under a temporary name, and gives it its own once it is durable and has been read back.
//!
//! Within a group, the base of the member with number `n` is the one whose number is `n` without its lowest set bit.
//! A chain thus has few links, and half of all members are the base of no other.

use std::io;
use std::path::Path;

use ledger_core::{Digest, Error, Hasher, Result};

use super::frame::{self, LARGEST_DELTA, PieceEncoder};
use super::member::{LABEL_BYTES, Member};
use super::pack::{Pack, Pieces};
use super::{FOLDER, INDEX_EXTENSION, PACK_EXTENSION, index};
use crate::blobs::staging_folder;
use crate::sys::{self, Handle, shown};

/// No damaged frame costs more versions than this.
const LARGEST_GROUP: usize = 256;
/// The most deltas that lie between a member and a whole frame.
const LONGEST_CHAIN: usize = 8;
/// A group ends once its deltas take this many times the room of its whole frame. Another whole frame then costs
/// little, and the versions have drifted far from the first.
const DELTAS_PER_WHOLE: u64 = 2;

/// A blob to add.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Version {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
    /// In microseconds.
    pub(crate) stored: i64,
}

/// A member of the group that new versions join.
struct InGroup {
    member: Member,
    /// How many deltas have to be applied to read it.
    chain: usize,
}

pub(super) struct PackWriter {
    staging: Handle,
    name: String,
    file: Handle,
    members: Vec<Member>,
    group: Vec<InGroup>,
    /// The members that are copies of damaged ones, and so cannot be read back.
    damaged: Vec<u64>,
}

impl PackWriter {
    pub(super) fn new(store: &Path) -> Result<Self> {
        let staging = Handle::ensure_folder(&staging_folder(store), 0o700)?;
        let name = format!("{:016x}", sys::random());
        let file = staging.create_file(format!("{name}.{PACK_EXTENSION}").as_bytes())?;
        Ok(Self { staging, name, file, members: Vec::new(), group: Vec::new(), damaged: Vec::new() })
    }

    /// How long the pack is so far.
    pub(super) fn size(&self) -> u64 {
        self.members.last().map_or(0, Member::end)
    }

    /// The next version that is added is whole.
    pub(super) fn end_group(&mut self) {
        self.group.clear();
    }

    /// Copies the frame of `member` as it is. For a delta, `base` is where its base is in this pack. Returns its own offset.
    pub(super) fn copy(&mut self, from: &Pack, member: &Member, base: Option<u64>) -> Result<u64> {
        let mut copy = Member { offset: self.size() + LABEL_BYTES, length: 0, base, ..*member };
        for piece in from.frame_in_pieces(member) {
            self.extend_frame(&mut copy, &piece?)?;
        }
        self.finish_member(copy)
    }

    /// Like [`copy`](Self::copy), for a member that cannot be read. It may come back once its base does.
    pub(super) fn copy_damaged(&mut self, from: &Pack, member: &Member, base: Option<u64>) -> Result<u64> {
        let offset = self.copy(from, member, base)?;
        self.damaged.push(offset);
        self.end_group();
        Ok(offset)
    }

    /// Adds `version` to the present group, or starts one. Returns its offset, or `None` if `content` has another digest.
    pub(super) fn add(&mut self, version: Version, content: Pieces) -> Result<Option<u64>> {
        let Version { digest, size, stored } = version;
        let offset = self.size() + LABEL_BYTES;
        let member = Member { sha256: digest, size, offset, length: 0, base: None, crc32: 0, stored };
        let written =
            if size <= LARGEST_DELTA { self.write_small(member, content)? } else { self.write_large(member, content)? };
        written.map(|member| self.finish_member(member)).transpose()
    }

    fn write_small(&self, mut member: Member, pieces: Pieces) -> Result<Option<Member>> {
        let mut content = Vec::with_capacity(member.size as usize);
        for piece in pieces {
            content.extend(piece?);
        }
        if content.len() as u64 != member.size || Digest::of(&content) != member.sha256 {
            return Ok(None);
        }
        let (base, frame) = self.encode(&content)?;
        member.base = base;
        member.crc32 = crc32fast::hash(&frame);
        self.extend_frame(&mut member, &frame)?;
        Ok(Some(member))
    }

    /// The frame for `content`, and the offset of its base if it is a delta.
    fn encode(&self, content: &[u8]) -> Result<(Option<u64>, Vec<u8>)> {
        let whole_frame = || frame::encode(content, &[]);
        let Some((base, base_content)) = self.next_base()? else { return Ok((None, whole_frame()?)) };
        let delta = frame::encode(content, &base_content)?;
        drop(base_content);
        let first_length = self.group[0].member.length;
        let all_deltas = delta.len() as u64 + self.group[1..].iter().map(|other| other.member.length).sum::<u64>();
        if all_deltas > DELTAS_PER_WHOLE * first_length {
            return Ok((None, whole_frame()?));
        }
        // After a rewriting of the file, each later version that builds on an early one would repeat all that is new.
        if delta.len() as u64 > first_length / 16 {
            let whole = whole_frame()?;
            if delta.len() > whole.len() / 2 {
                return Ok((None, whole));
            }
        }
        Ok((Some(base), delta))
    }

    /// The offset and the content of the base for the next member. `None` if the group has to end.
    fn next_base(&self) -> Result<Option<(u64, Vec<u8>)>> {
        let number = self.group.len();
        if number == 0 || number >= LARGEST_GROUP {
            return Ok(None);
        }
        let base = &self.group[number & (number - 1)];
        if base.chain >= LONGEST_CHAIN {
            return Ok(None);
        }
        let content = Pack::on_its_own(self.file.duplicate()?)?.decode(&base.member)?;
        Ok(content.map(|content| (base.member.offset, content)))
    }

    fn write_large(&self, mut member: Member, pieces: Pieces) -> Result<Option<Member>> {
        let mut encoder = PieceEncoder::new()?;
        let mut hasher = Hasher::default();
        let mut checksum = crc32fast::Hasher::new();
        for piece in pieces {
            let piece = piece?;
            hasher.update(&piece);
            let compressed = encoder.push(&piece)?;
            checksum.update(&compressed);
            self.extend_frame(&mut member, &compressed)?;
        }
        let compressed = encoder.finish()?;
        checksum.update(&compressed);
        self.extend_frame(&mut member, &compressed)?;
        member.crc32 = checksum.finalize();
        if hasher.finish() != member.sha256 {
            self.file.truncate(self.size())?;
            return Ok(None);
        }
        Ok(Some(member))
    }

    fn extend_frame(&self, member: &mut Member, bytes: &[u8]) -> Result<()> {
        self.file.write_at(member.end(), bytes)?;
        member.length += bytes.len() as u64;
        Ok(())
    }

    fn finish_member(&mut self, member: Member) -> Result<u64> {
        self.file.write_at(member.offset - LABEL_BYTES, &member.to_label())?;
        self.members.push(member);
        let base = self.group.iter().find(|other| Some(other.member.offset) == member.base);
        let chain = base.map_or(0, |base| base.chain + 1);
        if base.is_none() {
            self.group.clear();
        }
        self.group.push(InGroup { member, chain });
        Ok(member.offset)
    }

    /// Makes the pack durable under its own name. Each member for which `is_new` holds is first decoded and hashed, and
    /// the others are held against their checksums. Returns the name, or `None` if nothing was added.
    pub(super) fn publish(self, store: &Path, is_new: impl Fn(&Digest) -> bool) -> Result<Option<String>> {
        if self.members.is_empty() {
            return Ok(None);
        }
        self.file.sync()?;
        self.read_back(is_new)?;
        let folder = Handle::ensure_folder(&store.join(FOLDER), 0o700)?;
        // The index comes first, so that no crash leaves a pack without one.
        folder.write_atomically(&format!("{}.{INDEX_EXTENSION}", self.name), &index::to_lines(&self.members))?;
        let file_name = format!("{}.{PACK_EXTENSION}", self.name);
        self.staging.rename(file_name.as_bytes(), &folder, file_name.as_bytes())?;
        folder.sync()?;
        // A temporary name that came back after a power loss would keep what a redaction erases.
        self.staging.sync()?;
        Ok(Some(self.name.clone()))
    }

    fn read_back(&self, is_new: impl Fn(&Digest) -> bool) -> Result<()> {
        let pack = Pack::on_its_own(self.file.duplicate()?)?;
        let mut is_right = pack.table()?.members == self.members;
        for member in self.members.iter().filter(|member| self.damaged.binary_search(&member.offset).is_err()) {
            is_right &=
                if is_new(&member.sha256) { pack.gives_right_content(member)? } else { pack.has_intact_frame(member)? };
        }
        if is_right {
            return Ok(());
        }
        let cause = io::Error::new(io::ErrorKind::InvalidData, "it does not read back as it was written");
        Err(Error::backend(format!("write {}", shown(self.file.path())), cause))
    }
}

impl Drop for PackWriter {
    fn drop(&mut self) {
        // Once the pack is published, there is nothing under this name.
        let _ = self.staging.remove_file(format!("{}.{PACK_EXTENSION}", self.name).as_bytes());
    }
}
