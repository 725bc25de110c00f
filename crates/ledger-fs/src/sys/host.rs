//! What the system tells of itself.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// Such as `Linux-6.1.0-x86_64`.
pub fn platform() -> String {
    let name = rustix::system::uname();
    [name.sysname(), name.release(), name.machine()].map(|part| part.to_string_lossy()).join("-")
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

#[allow(clippy::expect_used, reason = "ids must not repeat, and the standard library's hash maps panic here too")]
pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the operating system has a random source")
}

/// The process that holds the lock on `file`, where the system tells.
pub(crate) fn lock_holder(file: &File) -> Option<u32> {
    let inode_suffix = format!(":{}", file.metadata().ok()?.ino());
    let locks = std::fs::read_to_string("/proc/locks").ok()?;
    // A line reads `1: FLOCK ADVISORY WRITE <process> <major>:<minor>:<inode> 0 EOF`.
    locks.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, _, process, file_id, ..] if file_id.ends_with(&inode_suffix) => process.parse().ok(),
        _ => None,
    })
}
