//! Reads the content of a file, in pieces wherever it need not fit in memory.
//!
//! A reader is told the size, because a file that grows without end must not keep it for ever.

use std::borrow::Borrow;
use std::io::{self, ErrorKind};
use std::path::Path;

use bytes::Bytes;
use futures::StreamExt;
use ledger_core::backend::ByteStream;
use ledger_core::{Digest, Hasher};

use super::error::{SysResult, if_present};
use super::handle::Handle;
use super::input::over_the_limit;

const PIECE_BYTES: u64 = 256 << 10;

/// `size` bytes of `file`, from `start` on.
pub(crate) fn pieces(file: impl Borrow<Handle>, start: u64, size: u64) -> impl Iterator<Item = SysResult<Vec<u8>>> {
    (0..size).step_by(PIECE_BYTES as usize).map(move |offset| {
        let length = PIECE_BYTES.min(size - offset);
        file.borrow().read_at(start + offset, length as usize)
    })
}

/// The first `size` bytes of `file`.
pub(crate) fn stream(file: Handle, size: u64) -> ByteStream {
    stream_part(file, 0, size)
}

/// `size` bytes of `file`, from `start` on.
pub(crate) fn stream_part(file: Handle, start: u64, size: u64) -> ByteStream {
    futures::stream::iter(pieces(file, start, size).map(|piece| Ok(piece?.into()))).boxed()
}

/// The digest of the first `size` bytes of `file`.
pub(crate) fn hash(file: &Handle, size: u64) -> SysResult<Digest> {
    let mut hasher = Hasher::default();
    for piece in pieces(file, 0, size) {
        hasher.update(&piece?);
    }
    Ok(hasher.finish())
}

/// The whole of a checkpoint or a journal, if there is one. Each is one JSON object and has no largest
/// size, so a very large file is read only if it starts and ends like one.
pub(crate) fn read_json_object(path: &Path) -> SysResult<Option<Bytes>> {
    const UNCHECKED_BYTES: u64 = 256 << 20;
    let Some(file) = if_present(Handle::read_only(path))? else { return Ok(None) };
    let size = file.stat()?.size;
    if size > UNCHECKED_BYTES {
        let start = file.read_at(0, 2)?;
        let end = file.read_at(size - 2, 2)?;
        if start != b"{\"" || !end.trim_ascii_end().ends_with(b"}") {
            let problem = format!("{} for a file that is not whole JSON", over_the_limit(UNCHECKED_BYTES));
            return file.call("read", |_| Err(io::Error::new(ErrorKind::InvalidData, problem)));
        }
    }
    Ok(Some(file.read_at(0, size as usize)?.into()))
}
