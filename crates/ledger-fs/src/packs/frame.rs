//! Turns content into a zstd frame, and back. A delta is a frame as `zstd --patch-from` makes it.

use std::io::{self, Read};

use ledger_core::{Error, Result};
use zstd::stream::raw::CParameter;
use zstd::zstd_safe::{self, CCtx, DCtx};

/// Up to this size, content is handled in memory and can be a delta or a base. Larger content is compressed whole, in pieces.
pub(super) const LARGEST_DELTA: u64 = 16 << 20;
/// Reaches from the end of the largest content to the start of the largest base.
const WINDOW_LOG_FOR_DELTAS: u32 = 25;
/// Above this size of a base, zstd's usual tables no longer cover all of it.
const LARGE_BASE: usize = 1 << 20;
const THOROUGH_LEVEL: i32 = 9;
const QUICK_LEVEL: i32 = 3;
const PIECE_BYTES: u64 = 256 << 10;

/// With an empty `base`, the frame is whole.
pub(super) fn encode(content: &[u8], base: &[u8]) -> Result<Vec<u8>> {
    let failure = |code| Error::backend("compress a blob", io::Error::other(zstd_safe::get_error_name(code)));
    let mut parameters = vec![CParameter::CompressionLevel(THOROUGH_LEVEL)];
    if base.len() > LARGE_BASE {
        parameters = vec![CParameter::CompressionLevel(QUICK_LEVEL), CParameter::EnableLongDistanceMatching(true)];
    }
    if base.is_empty() {
        // By this a whole frame can vouch for itself when its label is lost.
        parameters.push(CParameter::ChecksumFlag(true));
    } else {
        parameters.push(CParameter::WindowLog(WINDOW_LOG_FOR_DELTAS));
    }
    let mut context = CCtx::try_create().ok_or_else(out_of_memory)?;
    for parameter in parameters {
        context.set_parameter(parameter).map_err(failure)?;
    }
    context.ref_prefix(base).map_err(failure)?;
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(content.len()));
    context.compress2(&mut frame, content).map_err(failure)?;
    Ok(frame)
}

/// `None` unless `frame` gives `size` bytes, which must be at most [`LARGEST_DELTA`].
pub(super) fn decode(frame: &[u8], base: &[u8], size: u64) -> Result<Option<Vec<u8>>> {
    let mut context = DCtx::try_create().ok_or_else(out_of_memory)?;
    let mut content = Vec::with_capacity(size as usize);
    let is_decoded = context.ref_prefix(base).is_ok() && context.decompress(&mut content, frame) == Ok(size as usize);
    Ok(if is_decoded { Some(content) } else { None })
}

/// The content of `frame`, if that needs no base, fits in memory, and has a checksum that bears it out.
pub(super) fn decode_if_whole(frame: &[u8]) -> Option<Vec<u8>> {
    // This bit follows the magic number, in the frame's first byte of flags.
    const HAS_CHECKSUM: u8 = 0b100;
    if frame.get(4)? & HAS_CHECKSUM == 0 {
        return None;
    }
    let size = zstd_safe::get_frame_content_size(frame).ok()??;
    if (1..=LARGEST_DELTA).contains(&size) { decode(frame, &[], size).ok()? } else { None }
}

fn out_of_memory() -> Error {
    Error::backend("start zstd", io::Error::from(io::ErrorKind::OutOfMemory))
}

/// Compresses content of any size, piece by piece.
pub(super) struct PieceEncoder(zstd::Encoder<'static, Vec<u8>>);

impl PieceEncoder {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(zstd::Encoder::new(Vec::new(), QUICK_LEVEL).map_err(cannot_compress)?))
    }

    /// Returns the next bytes of the frame.
    pub(super) fn push(&mut self, piece: &[u8]) -> Result<Vec<u8>> {
        io::Write::write_all(&mut self.0, piece).map_err(cannot_compress)?;
        Ok(std::mem::take(self.0.get_mut()))
    }

    /// Returns the last bytes of the frame.
    pub(super) fn finish(self) -> Result<Vec<u8>> {
        self.0.finish().map_err(cannot_compress)
    }
}

fn cannot_compress(cause: io::Error) -> Error {
    Error::backend("compress a blob", cause)
}

/// The first `size` bytes of the content of a whole `frame`.
pub(super) fn decode_in_pieces(frame: impl Read, size: u64) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    let mut decoder = zstd::Decoder::new(frame)?;
    Ok((0..size).step_by(PIECE_BYTES as usize).map(move |start| {
        let mut piece = vec![0; PIECE_BYTES.min(size - start) as usize];
        decoder.read_exact(&mut piece)?;
        Ok(piece)
    }))
}
