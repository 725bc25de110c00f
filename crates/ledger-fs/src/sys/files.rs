//! Whole jobs on files named by their paths, for the crates that have no `Handle`.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ledger_core::{Digest, Error, RelPath, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::error::system_call;
use super::handle::Handle;
use super::stat::FileKind;
use super::{content, owner};

/// Makes a folder and those above it, unless they are there.
pub fn create_folders(path: &Path) -> Result<()> {
    Handle::ensure_folder(path, 0o777)?;
    Ok(())
}

/// Opens a private file for reading and writing, first making it if need be.
pub fn open_or_create(path: &Path) -> Result<File> {
    Ok(Handle::writable(path)?.into_file())
}

/// Writes a small private file in place, with no promise that it survives a crash.
pub fn overwrite(path: &Path, content: &[u8]) -> Result<()> {
    let file = Handle::writable(path)?;
    file.write(content)?;
    Ok(file.truncate(content.len() as u64)?)
}

/// Writes a private file of our own, wholly or not at all, and durably.
pub fn replace_private_file(path: &Path, content: &[u8]) -> Result<()> {
    let folder = Handle::ensure_folder(&path.with_file_name(""), 0o700)?;
    Ok(folder.fill_atomically(path.file_name().unwrap_or_default().as_bytes(), None, |file| file.write(content))?)
}

/// Replaces someone else's file, wholly or not at all. A link to it stays a link, and its mode and
/// owner stay.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let real = if let Ok(real) = path.canonicalize() {
        real
    } else if let Ok(missing_target) = path.read_link() {
        path.with_file_name(missing_target)
    } else {
        path.into()
    };
    let folder = Handle::ensure_folder(&real.with_file_name(""), 0o777)?;
    let name = real.file_name().unwrap_or_default().as_bytes();
    Ok(folder.fill_atomically(name, mode_of(&real), |file| file.write(content))?)
}

/// Makes two folders of one file system change places, in one step.
pub fn exchange(a: &Path, b: &Path) -> Result<()> {
    Ok(system_call("replace", || b.into(), || renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE))?)
}

/// The digest of the regular file at `path` below `root`, reached through no link, and a
/// value that changes whenever the file is written.
pub fn examine(root: &Path, path: &RelPath, most_bytes: u64) -> Result<(Digest, i64)> {
    let file = Handle::folder(root)?.descend(&path.parent())?.child_file(path.name())?;
    let stat = file.stat()?;
    if stat.kind() != FileKind::File {
        return Err(Error::Invalid(format!("{path} is not a regular file")));
    }
    if stat.size > most_bytes {
        return Err(Error::Invalid(format!("{path} has over {most_bytes} bytes")));
    }
    Ok((content::hash(&file, stat.size)?, stat.changed_nanos))
}

/// For a file that was just made by other means, and is or will be at `path`: gives it the owner and
/// group of the file that it replaces, or else of the folder.
pub fn set_owner_of_new_file(file: &File, path: &Path) -> Result<()> {
    if !owner::is_superuser() {
        return Ok(());
    }
    let new = Handle::of_open_file(file, path)?;
    new.inherit_owner(&Handle::folder_above(path)?)?;
    // With `path` already taken by `file` itself, this changes nothing.
    Ok(new.take_owner_of(path)?)
}

/// For a folder that was just made by other means: gives it the owner and group of the one above it.
pub fn set_owner_of_new_folder(path: &Path) -> Result<()> {
    Ok(Handle::real_folder(path)?.inherit_owner(&Handle::folder_above(path)?)?)
}

/// Whether `path` is a file that somebody may run.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && mode_of(path).is_some_and(|mode| mode & 0o111 != 0)
}

pub(crate) fn mode_of(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.mode() & 0o7777)
}

/// Lets the owner remove what the folder at `path` holds. A link or a failure is passed over.
pub fn make_writable(path: &Path) {
    if let Ok(folder) = Handle::real_folder(path) {
        let _ = folder.set_mode(0o700);
    }
}
