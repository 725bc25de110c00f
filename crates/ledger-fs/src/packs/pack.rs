//! Reads one open pack. It needs no other, so a reader is safe when the pack is replaced meanwhile.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ledger_core::{Digest, Error, Hasher, Result};

use super::frame::{self, LARGEST_DELTA};
use super::member::{LABEL_BYTES, Member};
use super::table::Table;
use crate::blobs::open_plain;
use crate::sys::{Handle, SysResult, content, if_present, shown};

/// The writer stays far below this. It bounds the work that a damaged pack can cause.
const LONGEST_CHAIN_READ: usize = 32;

/// A blob's content.
pub(crate) type Pieces = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

#[derive(Debug)]
pub(crate) struct Pack {
    file: Handle,
    size: u64,
    /// The store whose plain blobs may stand in for a base that is damaged here.
    store: Option<PathBuf>,
    table: OnceLock<Arc<Table>>,
}

impl Pack {
    /// `None` if it has been removed.
    pub(super) fn open(path: &Path, store: &Path) -> SysResult<Option<Self>> {
        let Some(file) = if_present(Handle::read_only(path))? else { return Ok(None) };
        Ok(Some(Self { store: Some(store.into()), ..Self::on_its_own(file)? }))
    }

    /// For a pack that has to be readable with nothing else to help.
    pub(super) fn on_its_own(file: Handle) -> SysResult<Self> {
        Ok(Self { size: file.stat()?.size, file, store: None, table: OnceLock::new() })
    }

    pub(super) fn file(&self) -> &Handle {
        &self.file
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn index_path(&self) -> PathBuf {
        self.file.path().with_extension(super::INDEX_EXTENSION)
    }

    pub(crate) fn table(&self) -> SysResult<&Arc<Table>> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = Table::of(self)?;
        Ok(self.table.get_or_init(|| Arc::new(table)))
    }

    /// The member whose frame starts at `offset`, if its label is whole.
    pub(super) fn labelled_member(&self, offset: u64) -> SysResult<Option<Member>> {
        if offset < LABEL_BYTES || offset > self.size {
            return Ok(None);
        }
        Ok(Member::from_label(&self.file.read_at(offset - LABEL_BYTES, LABEL_BYTES as usize)?, offset))
    }

    /// As much of a member's frame as the pack has.
    pub(super) fn frame_in_pieces(&self, member: &Member) -> impl Iterator<Item = SysResult<Vec<u8>>> {
        content::pieces(&self.file, member.offset, member.end().min(self.size).saturating_sub(member.offset))
    }

    /// Whether the member's own frame is as it was written.
    pub(crate) fn has_intact_frame(&self, member: &Member) -> SysResult<bool> {
        let mut checksum = crc32fast::Hasher::new();
        for piece in self.frame_in_pieces(member) {
            checksum.update(&piece?);
        }
        Ok(member.end() <= self.size && checksum.finalize() == member.crc32)
    }

    /// A member's content, or `None` if damage hides it.
    pub(crate) fn read(&self, member: &Member) -> Result<Option<Pieces>> {
        if member.size <= LARGEST_DELTA {
            let Some(content) = self.decode(member)? else { return Ok(None) };
            return Ok(Some(Box::new(std::iter::once(Ok(content)))));
        }
        if !self.has_intact_frame(member)? {
            return Ok(None);
        }
        let doing = format!("read {}", shown(self.file.path()));
        let failure = move |cause| Error::backend(doing.clone(), cause);
        let frame = Frame { pack: self.file.duplicate()?, next: member.offset, end: member.end() };
        let pieces = frame::decode_in_pieces(frame, member.size).map_err(&failure)?;
        Ok(Some(Box::new(pieces.map(move |piece| piece.map_err(&failure)))))
    }

    /// Whether reading the member gives content with its digest.
    pub(crate) fn gives_right_content(&self, member: &Member) -> Result<bool> {
        let Some(pieces) = self.read(member)? else { return Ok(false) };
        let mut hasher = Hasher::default();
        for piece in pieces {
            hasher.update(&piece?);
        }
        Ok(hasher.finish() == member.sha256)
    }

    /// The content of a member that fits in memory, or `None` if damage hides it.
    pub(super) fn decode(&self, member: &Member) -> Result<Option<Vec<u8>>> {
        self.decode_chain(member, LONGEST_CHAIN_READ)
    }

    fn decode_chain(&self, member: &Member, links_left: usize) -> Result<Option<Vec<u8>>> {
        let is_plausible =
            member.size <= LARGEST_DELTA && member.length <= 2 * LARGEST_DELTA && member.end() <= self.size;
        if !is_plausible || links_left == 0 {
            return Ok(None);
        }
        let base = match member.base {
            Some(offset) => self.content_of_base(offset, links_left - 1)?,
            None => Some(Vec::new()),
        };
        let Some(base) = base else { return Ok(None) };
        let frame = self.file.read_at(member.offset, member.length as usize)?;
        if crc32fast::hash(&frame) != member.crc32 {
            return Ok(None);
        }
        frame::decode(&frame, &base, member.size)
    }

    fn content_of_base(&self, offset: u64, links_left: usize) -> Result<Option<Vec<u8>>> {
        let base = match self.labelled_member(offset)? {
            Some(base) => Some(base),
            None => self.table()?.at(offset).copied(),
        };
        let Some(base) = base else { return Ok(None) };
        match self.decode_chain(&base, links_left)? {
            Some(content) => Ok(Some(content)),
            None => self.plain_copy_of(&base.sha256),
        }
    }

    /// One version that comes back, as from a root or the bucket, brings back all that build on it.
    fn plain_copy_of(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        let Some(store) = &self.store else { return Ok(None) };
        let Some(file) = open_plain(store, digest)? else { return Ok(None) };
        let content = file.read_at(0, file.stat()?.size.min(LARGEST_DELTA) as usize)?;
        Ok(if Digest::of(&content) == *digest { Some(content) } else { None })
    }
}

/// The bytes of one frame, for a decoder.
struct Frame {
    pack: Handle,
    next: u64,
    end: u64,
}

impl Read for Frame {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = (self.end - self.next).min(buffer.len() as u64);
        let bytes = self.pack.read_at(self.next, length as usize).map_err(|error| error.cause)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.next += bytes.len() as u64;
        Ok(bytes.len())
    }
}
