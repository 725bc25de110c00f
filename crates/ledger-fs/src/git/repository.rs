//! Finds a repository and the end of its reflog, by looking at a few files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::program::ReflogEntry;
use crate::sys::{Handle, input, path_from_bytes};

/// More than the most entries that are ever looked at can take.
const MOST_NEW_BYTES: u64 = 16 << 20;
/// About one line of a reflog.
const REMEMBERED_BYTES: u64 = 200;

pub(super) struct Repository {
    /// The top of its work tree.
    pub(super) top: PathBuf,
    /// The folder with its `HEAD`.
    git_folder: PathBuf,
}

/// The end of a reflog at some moment.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// The length of `logs/HEAD`, and its last bytes. A repository that keeps its refs in tables has no such file.
    file: Option<(u64, Vec<u8>)>,
    /// When the reflog was last written, in nanoseconds since 1970.
    written: u128,
}

impl Repository {
    /// The innermost repository that `folder` lies in. The folder itself need not exist.
    pub(super) fn around(folder: &Path) -> Option<Self> {
        for top in folder.ancestors() {
            let marker = top.join(".git");
            let Ok(metadata) = marker.metadata() else { continue };
            if metadata.is_dir() {
                return Some(Self { top: top.into(), git_folder: marker });
            }
            // A linked work tree or a submodule has a file that names the folder.
            let text = input::read_file(&marker, input::SETTINGS_BYTES).ok()?;
            let named = text.strip_prefix(b"gitdir: ")?.trim_ascii_end();
            return Some(Self { top: top.into(), git_folder: top.join(path_from_bytes(named)) });
        }
        None
    }

    pub(super) fn position(&self) -> Position {
        let nanoseconds =
            |metadata: fs::Metadata| Some(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos());
        let written = ["logs/HEAD", "reftable/tables.list"]
            .iter()
            .find_map(|name| nanoseconds(self.git_folder.join(name).metadata().ok()?));
        Position { file: self.end_of_reflog(REMEMBERED_BYTES), written: written.unwrap_or(0) }
    }

    /// The length of the reflog's file, and up to `most` of its last bytes.
    fn end_of_reflog(&self, most: u64) -> Option<(u64, Vec<u8>)> {
        let file = Handle::read_only(&self.git_folder.join("logs/HEAD")).ok()?;
        let length = file.stat().ok()?.size;
        let wanted = length.min(most);
        Some((length, file.read_at(length - wanted, wanted as usize).ok()?))
    }

    /// How many of the entries of `reflog`, which is newest first, have come since `since`.
    pub(super) fn count_new_entries(&self, since: &Position, reflog: &[ReflogEntry]) -> usize {
        // An entry's time has only whole seconds, so it is used only where the file cannot tell.
        let by_time = || {
            let seconds = since.written / 1_000_000_000;
            reflog.iter().take_while(|entry| u128::from(entry.seconds) > seconds).count()
        };
        self.count_new_lines(since).unwrap_or_else(by_time)
    }

    /// `None` if the file no longer has the end that it had at `since`.
    fn count_new_lines(&self, since: &Position) -> Option<usize> {
        let (old_length, old_end) = since.file.as_ref()?;
        let (length, end) = self.end_of_reflog(MOST_NEW_BYTES)?;
        let appended = usize::try_from(length.saturating_sub(*old_length)).ok()?;
        let (older, newer) = end.split_at(end.len().saturating_sub(appended));
        // `git gc` drops old lines, and so moves the others.
        let new_lines = if older.ends_with(old_end) {
            newer
        } else {
            &end[memchr::memmem::rfind(&end, old_end)? + old_end.len()..]
        };
        Some(memchr::memchr_iter(b'\n', new_lines).count())
    }
}
