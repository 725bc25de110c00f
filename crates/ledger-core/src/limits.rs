//! Bounds that keep runaway input from exhausting memory or the stack.

/// Bytes in one line of the log: 64 MiB, which is about 400,000 changed paths in one skill.
// This crate's own tests have a smaller limit, so that they can pass it cheaply.
pub const LINE_BYTES: usize = if cfg!(test) { 1 << 20 } else { 64 << 20 };
/// Folders within folders below a root.
pub const FOLDER_DEPTH: usize = 100;
/// Files, folders and links in one root, not counting ignored ones.
pub const PATHS_PER_ROOT: usize = 500_000;
/// Bytes up to which a file can count as text, for diffs and merges.
pub const TEXT_BYTES: usize = 4 << 20;
