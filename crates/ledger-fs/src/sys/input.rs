//! Reads whole files that come from outside, and refuses one that is too large before it fills memory.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

/// The most that a file of settings or notes may hold. Parsed, it can take forty times as much.
pub const SETTINGS_BYTES: u64 = 16 << 20;

const WAIT_FOR_WRITER: Duration = Duration::from_secs(3);

/// The cause of every refusal for size. Its kind is [`ErrorKind::InvalidData`].
pub fn over_the_limit(limit: u64) -> io::Error {
    let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
    io::Error::new(ErrorKind::InvalidData, format!("it is over the limit of {limit}"))
}

/// All that `source` gives, unless that is more than `limit` bytes.
pub fn read_stream(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    read_up_to(source, Vec::new(), limit)
}

/// Reads a file that skledger looks for by itself. A FIFO in its place is refused, since nobody may ever write to it.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.file_type().is_fifo() {
        return Err(io::Error::other("it is a FIFO, not a file"));
    }
    read_with_expected_size(file, metadata.len(), limit)
}

/// Reads a file that a person named, which may be a pipe.
pub fn read_named_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_named_file(path)?;
    let size = file.metadata()?.len();
    read_with_expected_size(file, size, limit)
}

/// Opening a FIFO waits for its writer, who gets a few seconds to turn up.
pub(crate) fn open_named_file(path: &Path) -> io::Result<File> {
    if !path.metadata()?.file_type().is_fifo() {
        return File::open(path);
    }
    let (sender, receiver) = mpsc::channel();
    let fifo = path.to_owned();
    std::thread::spawn(move || sender.send(File::open(fifo)));
    receiver.recv_timeout(WAIT_FOR_WRITER).unwrap_or_else(|_| {
        let problem = format!("it is a FIFO that got no writer within the limit of {WAIT_FOR_WRITER:?}");
        Err(io::Error::new(ErrorKind::TimedOut, problem))
    })
}

/// `size` is only a forecast: a file may grow, and a device gives 0.
fn read_with_expected_size(file: File, size: u64, limit: u64) -> io::Result<Vec<u8>> {
    if size > limit {
        return Err(over_the_limit(limit));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    read_up_to(file, bytes, limit)
}

fn read_up_to(source: impl Read, mut bytes: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
    source.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(over_the_limit(limit));
    }
    Ok(bytes)
}
