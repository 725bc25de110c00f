//! Reads a file in pieces, so that none has to fit in memory.

use futures::StreamExt;
use ledger_core::backend::ByteStream;
use ledger_core::{Digest, Hasher};

use crate::sys::{Handle, Outcome};

const PIECE: u64 = 256 << 10;

/// `size` bytes from `start` on. A file that grows without end must not keep a reader for ever.
fn pieces(file: impl std::borrow::Borrow<Handle>, start: u64, size: u64) -> impl Iterator<Item = Outcome<Vec<u8>>> {
    (0..size)
        .step_by(PIECE as usize)
        .map(move |offset| file.borrow().read_at(start + offset, PIECE.min(size - offset) as usize))
}

pub(crate) fn stream(file: Handle, size: u64) -> ByteStream {
    stream_part(file, 0, size)
}

pub(crate) fn stream_part(file: Handle, start: u64, size: u64) -> ByteStream {
    futures::stream::iter(pieces(file, start, size).map(|piece| Ok(piece?.into()))).boxed()
}

pub(crate) fn hash(file: &Handle, size: u64) -> Outcome<Digest> {
    let mut hasher = Hasher::default();
    pieces(file, 0, size).try_for_each(|piece| piece.map(|piece| hasher.update(&piece)))?;
    Ok(hasher.finish())
}
