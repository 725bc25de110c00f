//! Keeps the blobs that one task has fetched, so that it fetches none of them again.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::ByteStream;
use ledger_core::{Digest, Error, Result};
use tempfile::SpooledTempFile;

/// Beyond this, blobs go to a temporary file that has no name.
const BYTES_IN_MEMORY: usize = 16 << 20;
/// Beyond this, they are not kept.
const MOST_BYTES: u64 = 512 << 20;
const PIECE_BYTES: u64 = 1 << 20;

/// Where one blob is in the spool, once it is there. Whoever fetches it holds the lock meanwhile.
pub(crate) type Slot = Arc<futures::lock::Mutex<Option<Range<u64>>>>;

pub(crate) struct Spool(Mutex<Inner>);

struct Inner {
    file: SpooledTempFile,
    /// How much of the file is given out.
    used: u64,
    slots: BTreeMap<Digest, Slot>,
}

impl Default for Spool {
    fn default() -> Self {
        Self(Mutex::new(Inner { file: SpooledTempFile::new(BYTES_IN_MEMORY), used: 0, slots: BTreeMap::new() }))
    }
}

impl Spool {
    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn slot(&self, digest: &Digest) -> Slot {
        self.inner().slots.entry(*digest).or_default().clone()
    }

    /// For a blob that has been written or deleted since.
    pub(crate) fn forget(&self, digest: &Digest) {
        self.inner().slots.remove(digest);
    }

    /// Room for a blob of this size, if there is any.
    pub(crate) fn reserve(&self, size: u64) -> Option<Range<u64>> {
        let mut inner = self.inner();
        let room = inner.used..inner.used.checked_add(size).filter(|end| *end <= MOST_BYTES)?;
        inner.used = room.end;
        Some(room)
    }

    /// Returns whether `content` is now in `room`. If it is not, as on a full disk, nothing more is kept.
    pub(crate) async fn fill(&self, room: &Range<u64>, mut content: ByteStream) -> Result<bool> {
        let mut at = room.start;
        while let Some(piece) = content.try_next().await? {
            let mut inner = self.inner();
            let fits = at + piece.len() as u64 <= room.end;
            if !fits || inner.file.seek(SeekFrom::Start(at)).and_then(|_| inner.file.write_all(&piece)).is_err() {
                inner.used = MOST_BYTES;
                return Ok(false);
            }
            at += piece.len() as u64;
        }
        Ok(at == room.end)
    }

    pub(crate) fn read(self: Arc<Self>, room: Range<u64>) -> ByteStream {
        let starts = room.clone().step_by(PIECE_BYTES as usize);
        let read_piece = move |start: u64| {
            let mut piece = vec![0; PIECE_BYTES.min(room.end - start) as usize];
            let file = &mut self.inner().file;
            let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut piece));
            read.map(|()| Bytes::from(piece)).map_err(|cause| Error::backend("read a temporary file", cause))
        };
        stream::iter(starts).map(read_piece).boxed()
    }
}
