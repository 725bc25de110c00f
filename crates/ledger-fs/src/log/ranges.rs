//! Searches and copies parts of a file in pieces, so that a line of any length takes little memory.

use std::ops::Range;

use crate::sys::{Handle, SysResult};

const PIECE_BYTES: u64 = 256 << 10;

/// The pieces of `range`, without those that are holes. A sparse file is thus passed over quickly.
fn written_pieces(file: &Handle, range: Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
    let count = range.end.saturating_sub(range.start).div_ceil(PIECE_BYTES);
    let piece = move |number: u64| {
        let start = range.start + number * PIECE_BYTES;
        start..range.end.min(start + PIECE_BYTES)
    };
    (0..count).map(piece).filter(|piece| !file.is_hole(piece))
}

pub(super) fn read(file: &Handle, range: &Range<u64>) -> SysResult<Vec<u8>> {
    file.read_at(range.start, (range.end - range.start) as usize)
}

pub(super) fn first_newline(file: &Handle, range: Range<u64>) -> SysResult<Option<u64>> {
    for piece in written_pieces(file, range) {
        if let Some(index) = memchr::memchr(b'\n', &read(file, &piece)?) {
            return Ok(Some(piece.start + index as u64));
        }
    }
    Ok(None)
}

pub(super) fn last_newline(file: &Handle, range: Range<u64>) -> SysResult<Option<u64>> {
    for piece in written_pieces(file, range).rev() {
        if let Some(index) = memchr::memrchr(b'\n', &read(file, &piece)?) {
            return Ok(Some(piece.start + index as u64));
        }
    }
    Ok(None)
}

pub(super) fn count_newlines(file: &Handle, range: Range<u64>) -> SysResult<usize> {
    let mut count = 0;
    for piece in written_pieces(file, range) {
        count += memchr::memchr_iter(b'\n', &read(file, &piece)?).count();
    }
    Ok(count)
}

/// Adds `range` of `source` to the end of `target`. Holes stay holes.
pub(super) fn append(source: &Handle, range: Range<u64>, target: &Handle) -> SysResult<()> {
    let base = target.stat()?.size;
    for piece in written_pieces(source, range.clone()) {
        target.write_at(base + (piece.start - range.start), &read(source, &piece)?)?;
    }
    target.truncate(base + (range.end - range.start))
}
