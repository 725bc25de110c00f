//! Every call that only Unix has, and every call that changes a disk. It is public only for this
//! workspace's other crates, and may change in any release.

mod barrier;
pub mod bounded;
mod failure;
mod handle;
pub mod input;
mod owner;
pub mod process;
mod stat;

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) use barrier::Barrier;
use failure::call;
pub(crate) use failure::{Failure, Outcome, if_present};
pub(crate) use handle::Handle;
use ledger_core::{Error, RelPath, printable};
pub use owner::{set_owner_of_new_file, set_owner_of_new_folder};
use rustix::fs;
pub(crate) use stat::{Kind, Stat};

/// The path that `bytes` spell.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where `path` of a root at `root` is on disk.
pub fn path_in(root: &Path, path: &RelPath) -> PathBuf {
    if path.is_root() { root.into() } else { root.join(path_from_bytes(path.as_bytes())) }
}

/// Makes a folder and those above it, unless they are there.
pub fn create_folders(path: &Path) -> ledger_core::Result<()> {
    Handle::ensure_folder(path, 0o777)?;
    Ok(())
}

/// Opens a private file for reading and writing, first making it if need be.
pub fn open_or_create(path: &Path) -> ledger_core::Result<File> {
    Ok(Handle::writable(path)?.into_file())
}

/// Writes a small private file in place, with no promise that it survives a crash.
pub fn overwrite(path: &Path, content: &[u8]) -> ledger_core::Result<()> {
    let file = Handle::writable(path)?;
    Ok(file.write(content).and_then(|()| file.truncate(content.len() as u64))?)
}

/// Replaces someone else's file, wholly or not at all. A link to it stays a link, and its mode and
/// owner stay.
pub fn replace_file(path: &Path, content: &[u8]) -> ledger_core::Result<()> {
    let linked = path.canonicalize().or_else(|_| path.read_link().map(|target| path.with_file_name(target)));
    let path = linked.unwrap_or_else(|_| path.into());
    let folder = Handle::ensure_folder(&path.with_file_name(""), 0o777)?;
    let name = path.file_name().unwrap_or_default().as_bytes();
    Ok(folder.write_with_mode(name, content, mode_of(&path))?)
}

/// Makes two folders of one file system change places, in one step.
pub fn exchange(a: &Path, b: &Path) -> ledger_core::Result<()> {
    Ok(call("replace", || b.into(), || fs::renameat_with(fs::CWD, a, fs::CWD, b, fs::RenameFlags::EXCHANGE))?)
}

pub(crate) fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes()).into()
}

/// Such as `Linux-6.1.0-x86_64`.
pub fn platform() -> String {
    let name = rustix::system::uname();
    [name.sysname(), name.release(), name.machine()].map(|part| part.to_string_lossy()).join("-")
}

/// The digest of the regular file at `path` below `root`, reached through no link, and a
/// value that changes whenever the file is written.
pub fn examine(root: &Path, path: &RelPath, most_bytes: u64) -> ledger_core::Result<(ledger_core::Digest, i64)> {
    let file = crate::tree::apply::descend(&Handle::folder(root)?, &path.parent())?.child_file(path.name())?;
    match file.stat()? {
        stat if stat.kind() != Kind::File => Err(Error::Invalid(format!("{path} is not a regular file"))),
        stat if stat.size > most_bytes => Err(Error::Invalid(format!("{path} has over {most_bytes} bytes"))),
        stat => Ok((crate::content::hash(&file, stat.size)?, stat.changed_nanos)),
    }
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub(crate) fn mode_of(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.mode() & 0o7777)
}

/// The process that holds the lock on `file`, where the system tells.
pub(crate) fn lock_holder(file: &File) -> Option<u32> {
    let inode = format!(":{}", file.metadata().ok()?.ino());
    std::fs::read_to_string("/proc/locks").ok()?.lines().find_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, _, process, id, ..] if id.ends_with(&inode) => process.parse().ok(),
            _ => None,
        }
    })
}
