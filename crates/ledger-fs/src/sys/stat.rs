//! What the system says of a path.

use rustix::fs::{self, FileType};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Dir,
    Link,
    /// Continues "is …".
    Special(&'static str),
}

/// The facts about a file of which at least one changes whenever the file does. The caches store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stat {
    mode: u32,
    pub(crate) size: u64,
    #[serde(with = "postcard::fixint::le")]
    pub(crate) modified_nanos: i64,
    #[serde(with = "postcard::fixint::le")]
    pub(crate) changed_nanos: i64,
    pub(crate) inode: u64,
}

#[allow(clippy::unnecessary_cast, reason = "the fields' widths differ between platforms")]
impl From<fs::Stat> for Stat {
    fn from(stat: fs::Stat) -> Self {
        let nanos = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Self {
            mode: stat.st_mode as u32,
            size: stat.st_size as u64,
            modified_nanos: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed_nanos: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
        }
    }
}

impl Stat {
    pub(crate) fn kind(&self) -> FileKind {
        match FileType::from_raw_mode(self.mode as _) {
            FileType::RegularFile => FileKind::File,
            FileType::Directory => FileKind::Dir,
            FileType::Symlink => FileKind::Link,
            FileType::Fifo => FileKind::Special("a FIFO"),
            FileType::Socket => FileKind::Special("a socket"),
            _ => FileKind::Special("a device"),
        }
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}
