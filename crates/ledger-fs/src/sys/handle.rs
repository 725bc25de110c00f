//! An open file or folder, and the system calls on it.
//!
//! Work below a root goes through an open folder, one name at a time and never through a link, so
//! that a path swapped meanwhile cannot lead elsewhere.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ledger_core::{RelPath, printable};
use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::error::{SysResult, if_present, system_call};
use super::path::{name_of, parent_of, path_from_bytes};
use super::stat::Stat;
use super::{durable, owner};

const OPEN_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);
/// Without `NONBLOCK`, opening a name that has become a FIFO would wait for a writer.
const OPEN_TO_READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK);
const PRIVATE_FILE: u32 = 0o600;
const PRIVATE_FOLDER: u32 = 0o700;

/// An open file or folder that knows its path, for messages.
#[derive(Debug)]
pub(crate) struct Handle {
    file: File,
    path: PathBuf,
}

fn to_mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as _)
}

/// Opening by path.
impl Handle {
    fn open(path: &Path, flags: OFlags) -> SysResult<Self> {
        let flags = flags | OFlags::CLOEXEC;
        let opened = system_call("open", || path.into(), || fs::open(path, flags, to_mode(PRIVATE_FILE)))?;
        Ok(Self { file: opened.into(), path: path.into() })
    }

    pub(crate) fn folder(path: &Path) -> SysResult<Self> {
        Self::open(path, OPEN_FOLDER)
    }

    /// Like [`Handle::folder`], but fails if the last segment is a link.
    pub(crate) fn real_folder(path: &Path) -> SysResult<Self> {
        Self::open(path, OPEN_FOLDER | OFlags::NOFOLLOW)
    }

    /// Opens a folder, first making it and those above it, durably, if need be.
    pub(crate) fn ensure_folder(path: &Path, mode: u32) -> SysResult<Self> {
        if let Some(folder) = if_present(Self::folder(path))? {
            return Ok(folder);
        }
        let above = Self::ensure_folder(parent_of(path), 0o777)?;
        if let Err(error) = above.create_folder_with_mode(name_of(path), mode)
            && !error.is(ErrorKind::AlreadyExists)
        {
            return Err(error);
        }
        above.sync()?;
        Self::folder(path)
    }

    pub(super) fn folder_above(path: &Path) -> SysResult<Self> {
        Self::folder(parent_of(path))
    }

    pub(super) fn of_open_file(file: &File, path: &Path) -> SysResult<Self> {
        let file = system_call("open", || path.into(), || file.try_clone())?;
        Ok(Self { file, path: path.into() })
    }

    pub(crate) fn read_only(path: &Path) -> SysResult<Self> {
        Self::open(path, OPEN_TO_READ)
    }

    /// Opens a file for writing, first making it if need be.
    pub(crate) fn writable(path: &Path) -> SysResult<Self> {
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        if let Some(file) = if_present(Self::open(path, flags))? {
            return Ok(file);
        }
        match Self::folder_above(path)?.create_file(name_of(path)) {
            // Another process has just made it.
            Err(error) if error.is(ErrorKind::AlreadyExists) => Self::open(path, flags),
            created => created,
        }
    }

    /// A file that has no name, and so cannot be left behind.
    pub(crate) fn temporary() -> SysResult<Self> {
        let file = system_call("create a file in", std::env::temp_dir, tempfile::tempfile)?;
        Ok(Self { file, path: std::env::temp_dir() })
    }
}

/// For files and folders alike.
impl Handle {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn into_file(self) -> File {
        self.file
    }

    /// Makes a system call whose error names this file or folder.
    pub(super) fn call<T, E: Into<io::Error>>(
        &self,
        verb: &str,
        call: impl FnOnce(&File) -> Result<T, E>,
    ) -> SysResult<T> {
        system_call(verb, || self.path.clone(), || call(&self.file))
    }

    /// A second handle on the same file or folder, even if its path now leads elsewhere.
    pub(crate) fn duplicate(&self) -> SysResult<Self> {
        Ok(Self { file: self.call("open", File::try_clone)?, path: self.path.clone() })
    }

    pub(crate) fn stat(&self) -> SysResult<Stat> {
        self.call("examine", |file| fs::fstat(file)).map(Stat::from)
    }

    pub(crate) fn set_mode(&self, mode: u32) -> SysResult<()> {
        self.call("set the mode of", |file| fs::fchmod(file, to_mode(mode)))
    }

    /// As the superuser, gives this new file or folder the owner and group of the `folder` that it was made in.
    pub(super) fn inherit_owner(&self, folder: &Self) -> SysResult<()> {
        if !owner::is_superuser() {
            return Ok(());
        }
        let model = folder.call("examine", File::metadata)?;
        if !owner::is_inherited_from(&model) {
            return Ok(());
        }
        self.call("set the owner of", |file| owner::copy_to_file(&model, file))
    }

    /// As the superuser, gives this new file the owner and group of the one at `replaced`, if there is one.
    pub(crate) fn take_owner_of(&self, replaced: &Path) -> SysResult<()> {
        if !owner::is_superuser() {
            return Ok(());
        }
        match if_present(system_call("examine", || replaced.into(), || replaced.symlink_metadata()))? {
            Some(model) => self.call("set the owner of", |file| owner::copy_to_file(&model, file)),
            None => Ok(()),
        }
    }

    /// Makes the content of a file, or the names in a folder, durable.
    pub(crate) fn sync(&self) -> SysResult<()> {
        self.call("sync", |file| {
            #[cfg(test)]
            if crate::tests::faults::simulate_sync(Some(file)) {
                return Ok(());
            }
            durable::sync_file(file)
        })
    }

    /// What was written is durable after the next [`sync`](Self::sync) of anything on the same drive.
    #[cfg(not(target_os = "linux"))]
    pub(super) fn hand_to_the_drive(&self) -> SysResult<()> {
        self.call("sync", |file| {
            #[cfg(test)]
            if crate::tests::faults::simulate_sync(Some(file)) {
                return Ok(());
            }
            durable::hand_to_the_drive(file)
        })
    }

    /// Makes everything on the same file system durable.
    #[cfg(target_os = "linux")]
    pub(super) fn sync_file_system(&self) -> SysResult<()> {
        self.call("sync the file system of", |file| {
            #[cfg(test)]
            if crate::tests::faults::simulate_sync(None) {
                return Ok(());
            }
            fs::syncfs(file)
        })
    }
}

/// For folders. A child is whatever has a name in the folder.
impl Handle {
    pub(super) fn child_path(&self, name: &[u8]) -> PathBuf {
        self.path.join(path_from_bytes(name))
    }

    /// Makes a system call on this folder, whose error names the child.
    fn call_for_child<T, E: Into<io::Error>>(
        &self,
        verb: &str,
        name: &[u8],
        call: impl FnOnce(&File) -> Result<T, E>,
    ) -> SysResult<T> {
        let call_and_explain = || call(&self.file).map_err(|cause| self.with_name_in_other_case(name, cause.into()));
        system_call(verb, || self.child_path(name), call_and_explain)
    }

    /// On a disk that ignores case, "File exists" alone would be said of a name that no listing shows.
    fn with_name_in_other_case(&self, name: &[u8], cause: io::Error) -> io::Error {
        if cause.kind() != ErrorKind::AlreadyExists {
            return cause;
        }
        let names = self.list().unwrap_or_default();
        let folded = |name: &[u8]| String::from_utf8_lossy(name).to_lowercase();
        match names.iter().find(|other| folded(other) == folded(name)) {
            Some(other) if !names.iter().any(|other| other == name) => {
                let problem =
                    format!("this disk takes {} for the same name, so move that away first", printable(other));
                io::Error::new(ErrorKind::AlreadyExists, problem)
            }
            _ => cause,
        }
    }

    fn open_child(&self, verb: &str, name: &[u8], flags: OFlags) -> SysResult<Self> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened =
            self.call_for_child(verb, name, |folder| fs::openat(folder, name, flags, to_mode(PRIVATE_FILE)))?;
        Ok(Self { file: opened.into(), path: self.child_path(name) })
    }

    pub(crate) fn child_folder(&self, name: &[u8]) -> SysResult<Self> {
        self.open_child("open", name, OPEN_FOLDER)
    }

    pub(crate) fn child_file(&self, name: &[u8]) -> SysResult<Self> {
        self.open_child("open", name, OPEN_TO_READ)
    }

    /// Opens the folder at `path` below this one, a segment at a time, so that no link is followed.
    pub(crate) fn descend(&self, path: &RelPath) -> SysResult<Self> {
        let mut folder = self.duplicate()?;
        for name in path.segments() {
            folder = folder.child_folder(name)?;
        }
        Ok(folder)
    }

    /// Makes a private file. It fails if the name is taken.
    pub(crate) fn create_file(&self, name: &[u8]) -> SysResult<Self> {
        let file = self.open_child("create", name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?;
        file.inherit_owner(self)?;
        Ok(file)
    }

    /// Makes a private folder. It fails if the name is taken.
    pub(crate) fn create_folder(&self, name: &[u8]) -> SysResult<()> {
        self.create_folder_with_mode(name, PRIVATE_FOLDER)
    }

    fn create_folder_with_mode(&self, name: &[u8], mode: u32) -> SysResult<()> {
        self.call_for_child("create", name, |folder| fs::mkdirat(folder, name, to_mode(mode)))?;
        if owner::is_superuser() {
            self.child_folder(name)?.inherit_owner(self)?;
        }
        Ok(())
    }

    /// Makes a symbolic link. It fails if the name is taken.
    pub(crate) fn create_link(&self, name: &[u8], target: &[u8]) -> SysResult<()> {
        self.call_for_child("create", name, |folder| fs::symlinkat(target, folder, name))?;
        if owner::is_superuser() {
            self.call_for_child("set the owner of", name, |folder| owner::inherit_for_link(folder, name))?;
        }
        Ok(())
    }

    /// The stat of a link is its own, and not its target's.
    pub(crate) fn stat_child(&self, name: &[u8]) -> SysResult<Stat> {
        self.call_for_child("examine", name, |folder| fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))
            .map(Stat::from)
    }

    pub(crate) fn has_child(&self, name: &[u8]) -> SysResult<bool> {
        Ok(if_present(self.stat_child(name))?.is_some())
    }

    /// Whether something is mounted on `name`.
    pub(crate) fn has_mount_point(&self, name: &[u8]) -> bool {
        // A folder that is bound there from the same disk has the same device, so only the kernel can tell.
        #[cfg(target_os = "linux")]
        if let Ok(stat) = fs::statx(&self.file, name, AtFlags::SYMLINK_NOFOLLOW, fs::StatxFlags::empty())
            && stat.stx_attributes_mask.contains(fs::StatxAttributes::MOUNT_ROOT)
        {
            return stat.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT);
        }
        match (fs::fstat(&self.file), fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW)) {
            (Ok(folder), Ok(child)) => folder.st_dev != child.st_dev,
            _ => false,
        }
    }

    pub(crate) fn read_link(&self, name: &[u8]) -> SysResult<Vec<u8>> {
        Ok(self.call_for_child("read", name, |folder| fs::readlinkat(folder, name, Vec::new()))?.into_bytes())
    }

    /// The names in this folder, sorted.
    pub(crate) fn list(&self) -> SysResult<Vec<Vec<u8>>> {
        self.call("list", |folder| {
            let mut names = Vec::new();
            for entry in fs::Dir::read_from(folder)? {
                let name = entry?.file_name().to_bytes().to_vec();
                if name != b"." && name != b".." {
                    names.push(name);
                }
            }
            names.sort_unstable();
            Ok::<_, Errno>(names)
        })
    }

    /// Removes a file or a link.
    pub(crate) fn remove_file(&self, name: &[u8]) -> SysResult<()> {
        self.call_for_child("remove", name, |folder| fs::unlinkat(folder, name, AtFlags::empty()))
    }

    /// Removes a folder, if it is empty.
    pub(crate) fn remove_folder(&self, name: &[u8]) -> SysResult<()> {
        self.call_for_child("remove", name, |folder| fs::unlinkat(folder, name, AtFlags::REMOVEDIR))
    }

    /// Moves the child `name` to `new_name` in `new_folder`, over whatever has that name.
    pub(crate) fn rename(&self, name: &[u8], new_folder: &Self, new_name: &[u8]) -> SysResult<()> {
        new_folder.call_for_child("write", new_name, |new_folder| fs::renameat(&self.file, name, new_folder, new_name))
    }

    /// Gives the child `name` a second name in `new_folder`. It fails if that is taken.
    pub(crate) fn link(&self, name: &[u8], new_folder: &Self, new_name: &[u8]) -> SysResult<()> {
        new_folder.call_for_child("write", new_name, |new_folder| {
            fs::linkat(&self.file, name, new_folder, new_name, AtFlags::empty())
        })
    }

    /// Like [`Handle::rename`], but fails as `AlreadyExists` if the new name is taken.
    pub(crate) fn rename_if_vacant(&self, name: &[u8], new_folder: &Self, new_name: &[u8]) -> SysResult<()> {
        new_folder.call_for_child("write", new_name, |new_folder| {
            match fs::renameat_with(&self.file, name, new_folder, new_name, RenameFlags::NOREPLACE) {
                // Network file systems lack the flag, so there it takes two steps.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    if fs::statat(new_folder, new_name, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
                        return Err(Errno::EXIST);
                    }
                    fs::renameat(&self.file, name, new_folder, new_name)
                }
                renamed => renamed,
            }
        })
    }

    /// Makes two children change names in one step, or fails as `Unsupported`.
    pub(crate) fn exchange(&self, name: &[u8], other_name: &[u8]) -> SysResult<()> {
        self.call_for_child("write", name, |folder| {
            match fs::renameat_with(folder, other_name, folder, name, RenameFlags::EXCHANGE) {
                // File systems refuse in three ways. `NOSYS` is the one that reads as `Unsupported`.
                Err(Errno::INVAL | Errno::NOTSUP) => Err(Errno::NOSYS),
                exchanged => exchanged,
            }
        })
    }

    /// For a folder that cannot be opened with the mode that it has. Unlike all else here, this would follow a link.
    pub(crate) fn set_child_mode(&self, name: &[u8], mode: u32) -> SysResult<()> {
        self.call_for_child("set the mode of", name, |folder| {
            fs::chmodat(folder, name, to_mode(mode), AtFlags::empty())
        })
    }
}

/// For files.
impl Handle {
    /// Reads until `length` bytes are there or the file ends.
    pub(crate) fn read_at(&self, offset: u64, length: usize) -> SysResult<Vec<u8>> {
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(length).is_err() {
            let problem = format!("{length} bytes are over the limit of this process's memory");
            return self.call("read", |_| Err(io::Error::new(ErrorKind::OutOfMemory, problem)));
        }
        while bytes.len() < length {
            let next = offset + bytes.len() as u64;
            let bytes_read = self.call("read", |file| {
                rustix::io::retry_on_intr(|| rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), next))
            })?;
            if bytes_read == 0 {
                break;
            }
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Whether the file system says that these bytes were never written, and so are all zeros.
    pub(crate) fn is_hole(&self, range: &Range<u64>) -> bool {
        match fs::seek(&self.file, fs::SeekFrom::Data(range.start)) {
            Ok(next_data) => next_data >= range.end,
            // No data follows at all.
            Err(Errno::NXIO) => true,
            Err(_) => false,
        }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> SysResult<()> {
        self.call("write", |mut file| file.write_all(bytes))
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> SysResult<()> {
        self.call("write", |file| file.write_all_at(bytes, offset))
    }

    pub(crate) fn truncate(&self, length: u64) -> SysResult<()> {
        self.call("truncate", |file| file.set_len(length))
    }

    /// Sets the time of the last modification to now.
    pub(crate) fn touch(&self) -> SysResult<()> {
        self.call("touch", |file| file.set_modified(std::time::SystemTime::now()))
    }
}
