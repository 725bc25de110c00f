//! Paths as bytes. Nothing here touches a disk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ledger_core::{RelPath, printable};

/// The path that `bytes` spell.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where `path` of a root at `root` is on disk.
pub fn path_in(root: &Path, path: &RelPath) -> PathBuf {
    if path.is_root() { root.into() } else { root.join(path_from_bytes(path.as_bytes())) }
}

/// `path` as a message shows it, with whatever a terminal could misread escaped.
pub(crate) fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes()).into()
}

/// The folder that holds `path`, which is `.` for a bare name.
pub(super) fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// The last segment of `path`, even if that is `..`.
pub(super) fn name_of(path: &Path) -> &[u8] {
    path.components().next_back().map_or(b"", |last| last.as_os_str().as_bytes())
}
