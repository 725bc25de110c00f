//! What the system says of a path.

use rustix::fs::{self, FileType};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Dir,
    Link,
    Special(&'static str),
}

/// What changes whenever a file does.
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
    pub(crate) fn kind(&self) -> Kind {
        match FileType::from_raw_mode(self.mode as _) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Dir,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Special("a FIFO"),
            FileType::Socket => Kind::Special("a socket"),
            _ => Kind::Special("a device"),
        }
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }
}
