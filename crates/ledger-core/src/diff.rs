//! How the content of one path differs, line by line.

use bytes::Bytes;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::{Node, RelPath, limits};

/// One side of a [`FileDiff`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Text in any encoding without NUL bytes. A link's text counts; absence and folders are empty.
    Text(Bytes),
    /// Anything else.
    Binary(Bytes),
    /// Over [`limits::TEXT_BYTES`], and not loaded.
    TooLarge,
    /// The bytes cannot be had; the text says why.
    Unavailable(&'static str),
}

impl Content {
    pub(crate) const EMPTY: Self = Self::Text(Bytes::new());

    pub(crate) fn of(bytes: Bytes) -> Self {
        if bytes.len() > limits::TEXT_BYTES {
            Self::TooLarge
        } else if memchr::memchr(0, &bytes).is_some() {
            Self::Binary(bytes)
        } else {
            Self::Text(bytes)
        }
    }

    /// The bytes, if they are text.
    pub fn text(&self) -> Option<&Bytes> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A changed path with the content of both sides.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileDiff {
    /// Where it changed.
    pub path: RelPath,
    /// Where the same file stood before, if it only moved.
    pub moved_from: Option<RelPath>,
    /// What stood there.
    pub before: Option<Node>,
    /// What stands there afterwards.
    pub after: Option<Node>,
    /// The content before. Both sides are empty when the content did not change.
    pub old: Content,
    /// The content afterwards.
    pub new: Content,
}

/// A run of changed lines with the unchanged lines around it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hunk<'a> {
    /// The lines covered before, counted from 0.
    pub old: std::ops::Range<usize>,
    /// The lines covered afterwards.
    pub new: std::ops::Range<usize>,
    /// The lines, in the order of a unified diff.
    pub lines: Vec<DiffLine<'a>>,
}

/// A line of a [`Hunk`], with its line ending if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffLine<'a> {
    /// On both sides.
    Same(&'a [u8]),
    /// Only before.
    Removed(&'a [u8]),
    /// Only afterwards.
    Added(&'a [u8]),
}

impl FileDiff {
    /// The changed lines with `context` lines around them. Empty unless both sides are text.
    pub fn hunks(&self, context: usize) -> Vec<Hunk<'_>> {
        let (Some(old), Some(new)) = (self.old.text(), self.new.text()) else { return Vec::new() };
        let old = lines(old);
        let new = lines(new);
        let ops = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
        similar::group_diff_ops(ops, context).iter().map(|group| hunk(group, &old, &new)).collect()
    }

    /// How many lines were added and removed.
    pub fn line_counts(&self) -> (usize, usize) {
        let mut added = 0;
        let mut removed = 0;
        for line in self.hunks(0).iter().flat_map(|hunk| &hunk.lines) {
            match line {
                DiffLine::Added(_) => added += 1,
                DiffLine::Removed(_) => removed += 1,
                DiffLine::Same(_) => {}
            }
        }
        (added, removed)
    }

    /// Whether the two sides differ in CRLF against LF and in nothing else.
    pub fn only_line_endings(&self) -> bool {
        /// The line without its ending, and whether it had one.
        fn split_off_ending(line: &[u8]) -> (&[u8], bool) {
            let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n"));
            (text.unwrap_or(line), text.is_some())
        }
        let (Some(old), Some(new)) = (self.old.text(), self.new.text()) else { return false };
        old != new && lines(old).into_iter().map(split_off_ending).eq(lines(new).into_iter().map(split_off_ending))
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn hunk<'a>(ops: &[DiffOp], old: &[&'a [u8]], new: &[&'a [u8]]) -> Hunk<'a> {
    let mut lines = Vec::new();
    for (tag, old_range, new_range) in ops.iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            lines.extend(old[old_range].iter().map(|line| DiffLine::Same(line)));
        } else {
            lines.extend(old[old_range].iter().map(|line| DiffLine::Removed(line)));
            lines.extend(new[new_range].iter().map(|line| DiffLine::Added(line)));
        }
    }
    let span = |side: fn(&DiffOp) -> std::ops::Range<usize>| {
        let start = ops.iter().map(|op| side(op).start).min().unwrap_or(0);
        start..start + ops.iter().map(|op| side(op).len()).sum::<usize>()
    };
    Hunk { old: span(DiffOp::old_range), new: span(DiffOp::new_range), lines }
}
