//! Work below a root goes through an open folder, one name at a time and never through a link, so
//! that a path swapped meanwhile cannot lead elsewhere.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};

use super::input::over_the_limit;
use super::{Outcome, Stat, call, if_present, owner, path_from_bytes};

/// An open file or folder that knows its path, for messages.
#[derive(Debug)]
pub(crate) struct Handle {
    file: File,
    path: PathBuf,
}

fn bits(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
}

fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

fn name_of(path: &Path) -> &[u8] {
    path.components().next_back().map_or(b"", |last| last.as_os_str().as_bytes())
}

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);

impl Handle {
    fn at(path: &Path, flags: OFlags) -> Outcome<Self> {
        let opened = call("open", || path.into(), || fs::open(path, flags | OFlags::CLOEXEC, bits(0o600)))?;
        Ok(Self { file: opened.into(), path: path.into() })
    }

    pub(crate) fn folder(path: &Path) -> Outcome<Self> {
        Self::at(path, FOLDER)
    }

    /// Like [`Handle::folder`], unless the last segment is a link.
    pub(crate) fn real_folder(path: &Path) -> Outcome<Self> {
        Self::at(path, FOLDER | OFlags::NOFOLLOW)
    }

    /// Opens a folder, first making it and those above it, durably, if need be.
    pub(crate) fn ensure_folder(path: &Path, mode: u32) -> Outcome<Self> {
        if let Some(folder) = if_present(Self::folder(path))? {
            return Ok(folder);
        }
        let above = Self::ensure_folder(parent_of(path), 0o777)?;
        match above.create_folder_with_mode(name_of(path), mode) {
            Err(failure) if !failure.is(ErrorKind::AlreadyExists) => return Err(failure),
            _ => above.sync()?,
        }
        Self::folder(path)
    }

    pub(super) fn folder_above(path: &Path) -> Outcome<Self> {
        Self::folder(parent_of(path))
    }

    pub(super) fn of_open_file(file: &File, path: &Path) -> Outcome<Self> {
        Ok(Self { file: call("open", || path.into(), || file.try_clone())?, path: path.into() })
    }

    pub(crate) fn read_only(path: &Path) -> Outcome<Self> {
        Self::at(path, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    /// Opens a file for writing, first making it if need be.
    pub(crate) fn writable(path: &Path) -> Outcome<Self> {
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        if let Some(file) = if_present(Self::at(path, flags))? {
            return Ok(file);
        }
        match Self::folder_above(path)?.create_file(name_of(path)) {
            Err(failure) if failure.is(ErrorKind::AlreadyExists) => Self::at(path, flags),
            created => created,
        }
    }

    /// A file that has no name, and so cannot be left behind.
    pub(crate) fn temporary() -> Outcome<Self> {
        Ok(Self { file: call("create a file in", std::env::temp_dir, tempfile::tempfile)?, path: std::env::temp_dir() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn into_file(self) -> File {
        self.file
    }

    fn inside(&self, name: &[u8]) -> PathBuf {
        self.path.join(path_from_bytes(name))
    }

    pub(super) fn on_self<T, E: Into<io::Error>>(
        &self,
        verb: &str,
        act: impl FnOnce(&File) -> Result<T, E>,
    ) -> Outcome<T> {
        call(verb, || self.path.clone(), || act(&self.file))
    }

    fn on_child<T>(&self, verb: &str, name: &[u8], act: impl FnOnce(&File) -> rustix::io::Result<T>) -> Outcome<T> {
        call(verb, || self.inside(name), || act(&self.file))
    }

    fn child(&self, verb: &str, name: &[u8], flags: OFlags) -> Outcome<Self> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = self.on_child(verb, name, |dir| fs::openat(dir, name, flags, bits(0o600)))?;
        Ok(Self { file: opened.into(), path: self.inside(name) })
    }

    pub(crate) fn reopen(&self) -> Outcome<Self> {
        Ok(Self { file: self.on_self("open", File::try_clone)?, path: self.path.clone() })
    }

    pub(crate) fn child_folder(&self, name: &[u8]) -> Outcome<Self> {
        self.child("open", name, FOLDER)
    }

    /// Does not wait if the name has become a FIFO.
    pub(crate) fn child_file(&self, name: &[u8]) -> Outcome<Self> {
        self.child("open", name, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    pub(crate) fn create_file(&self, name: &[u8]) -> Outcome<Self> {
        let file = self.child("create", name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?;
        owner::inherit(&file, self)?;
        Ok(file)
    }

    pub(crate) fn create_folder(&self, name: &[u8]) -> Outcome<()> {
        self.create_folder_with_mode(name, 0o700)
    }

    fn create_folder_with_mode(&self, name: &[u8], mode: u32) -> Outcome<()> {
        self.on_child("create", name, |dir| fs::mkdirat(dir, name, bits(mode)))?;
        if owner::is_superuser() {
            owner::inherit(&self.child_folder(name)?, self)?;
        }
        Ok(())
    }

    pub(crate) fn create_link(&self, name: &[u8], target: &[u8]) -> Outcome<()> {
        self.on_child("create", name, |dir| fs::symlinkat(target, dir, name))
    }

    pub(crate) fn stat(&self) -> Outcome<Stat> {
        self.on_self("examine", |file| fs::fstat(file)).map(Stat::from)
    }

    pub(crate) fn stat_child(&self, name: &[u8]) -> Outcome<Stat> {
        self.on_child("examine", name, |dir| fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)).map(Stat::from)
    }

    /// Whether something is mounted on `name`. A folder that is bound there from the same disk has the same device.
    pub(crate) fn has_mount_point(&self, name: &[u8]) -> bool {
        #[cfg(target_os = "linux")]
        if let Ok(stat) = fs::statx(&self.file, name, AtFlags::SYMLINK_NOFOLLOW, fs::StatxFlags::empty())
            && stat.stx_attributes_mask.contains(fs::StatxAttributes::MOUNT_ROOT)
        {
            return stat.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT);
        }
        match (fs::fstat(&self.file), fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW)) {
            (Ok(own), Ok(child)) => own.st_dev != child.st_dev,
            _ => false,
        }
    }

    pub(crate) fn read_link(&self, name: &[u8]) -> Outcome<Vec<u8>> {
        Ok(self.on_child("read", name, |dir| fs::readlinkat(dir, name, Vec::new()))?.into_bytes())
    }

    /// The names in this folder, sorted.
    pub(crate) fn list(&self) -> Outcome<Vec<Vec<u8>>> {
        let names =
            |dir: &File| fs::Dir::read_from(dir)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec())).collect();
        let mut names: Vec<_> = self.on_self::<_, rustix::io::Errno>("list", names)?;
        names.retain(|name| name != b"." && name != b"..");
        names.sort_unstable();
        Ok(names)
    }

    pub(crate) fn remove_file(&self, name: &[u8]) -> Outcome<()> {
        self.on_child("remove", name, |dir| fs::unlinkat(dir, name, AtFlags::empty()))
    }

    pub(crate) fn remove_folder(&self, name: &[u8]) -> Outcome<()> {
        self.on_child("remove", name, |dir| fs::unlinkat(dir, name, AtFlags::REMOVEDIR))
    }

    /// Moves `from` of another folder here, over whatever has the name.
    pub(crate) fn replace(&self, name: &[u8], source: &Self, from: &[u8]) -> Outcome<()> {
        self.on_child("write", name, |dir| fs::renameat(&source.file, from, dir, name))
    }

    /// Like [`Handle::replace`], but fails if the name is taken.
    pub(crate) fn add(&self, name: &[u8], source: &Self, from: &[u8]) -> Outcome<()> {
        use rustix::io::Errno;
        self.on_child("write", name, |dir| {
            match fs::renameat_with(&source.file, from, dir, name, fs::RenameFlags::NOREPLACE) {
                // Network file systems lack the flag.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    match fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
                        Ok(_) => Err(Errno::EXIST),
                        Err(_) => fs::renameat(&source.file, from, dir, name),
                    }
                }
                other => other,
            }
        })
    }

    /// Makes two names of this folder change places in one step, or fails as `Unsupported`.
    pub(crate) fn exchange(&self, name: &[u8], other: &[u8]) -> Outcome<()> {
        use rustix::io::Errno;
        self.on_child("write", name, |dir| match fs::renameat_with(dir, other, dir, name, fs::RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOTSUP) => Err(Errno::NOSYS),
            outcome => outcome,
        })
    }

    pub(crate) fn set_mode(&self, mode: u32) -> Outcome<()> {
        self.on_self("set the mode of", |file| fs::fchmod(file, bits(mode)))
    }

    /// For a folder that cannot be opened as it is. Unlike all else here, this would follow a link.
    pub(crate) fn set_child_mode(&self, name: &[u8], mode: u32) -> Outcome<()> {
        self.on_child("set the mode of", name, |dir| fs::chmodat(dir, name, bits(mode), AtFlags::empty()))
    }

    /// For a new file that the superuser is about to put in the place of `replaced`.
    pub(crate) fn take_owner_of(&self, replaced: &Path) -> Outcome<()> {
        owner::keep(self, replaced)
    }

    /// A link that the superuser has made in someone's folder belongs to that someone, as a new file does.
    pub(crate) fn hand_link_to_owner(&self, name: &[u8]) -> Outcome<()> {
        if !owner::is_superuser() {
            return Ok(());
        }
        self.on_child("set the owner of", name, |dir| match fs::fstat(dir)? {
            stat if stat.st_uid == 0 => Ok(()),
            stat => {
                let (user, group) = (fs::Uid::from_raw(stat.st_uid), fs::Gid::from_raw(stat.st_gid));
                fs::chownat(dir, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW)
            }
        })
    }

    /// Reads until `length` bytes are there or the file ends.
    pub(crate) fn read_at(&self, offset: u64, length: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(length).is_err() {
            let problem = format!("{length} bytes are over the limit of this process's memory");
            return self.on_self("read", |_| Err(io::Error::new(ErrorKind::OutOfMemory, problem)));
        }
        while bytes.len() < length {
            let at = offset + bytes.len() as u64;
            let more = |file: &File| {
                rustix::io::retry_on_intr(|| rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), at))
            };
            if self.on_self("read", more)? == 0 {
                break;
            }
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    /// The whole of a checkpoint or a journal. Each is one JSON object and has no largest size, so a
    /// very large file is read only if it starts and ends like one.
    pub(crate) fn read_json_object(&self) -> Outcome<Vec<u8>> {
        const UNCHECKED_BYTES: u64 = 256 << 20;
        let size = self.stat()?.size;
        if size > UNCHECKED_BYTES {
            let start = self.read_at(0, 2)?;
            let end = self.read_at(size - 2, 2)?;
            if start != b"{\"" || !end.trim_ascii_end().ends_with(b"}") {
                let problem = format!("{} for a file that is not whole JSON", over_the_limit(UNCHECKED_BYTES));
                return self.on_self("read", |_| Err(io::Error::new(ErrorKind::InvalidData, problem)));
            }
        }
        self.read_at(0, size as usize)
    }

    /// Whether the file system says that these bytes were never written, and so are all zeros.
    pub(crate) fn is_hole(&self, range: &Range<u64>) -> bool {
        match fs::seek(&self.file, fs::SeekFrom::Data(range.start)) {
            Ok(data) => data >= range.end,
            Err(cause) => cause == rustix::io::Errno::NXIO,
        }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Outcome<()> {
        self.on_self("write", |mut file| file.write_all(bytes))
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> Outcome<()> {
        self.on_self("write", |file| file.write_all_at(bytes, offset))
    }

    pub(crate) fn truncate(&self, length: u64) -> Outcome<()> {
        self.on_self("truncate", |file| file.set_len(length))
    }

    pub(crate) fn touch(&self) -> Outcome<()> {
        self.on_self("touch", |file| file.set_modified(std::time::SystemTime::now()))
    }

    pub(crate) fn sync(&self) -> Outcome<()> {
        self.on_self("sync", |file| {
            #[cfg(test)]
            if crate::tests::faults::synced(Some(file)) {
                return Ok(());
            }
            file.sync_all()
        })
    }

    /// Gives `name` this content, wholly or not at all, and durably. The caller holds a lock.
    pub(crate) fn write_atomically(&self, name: &str, content: &[u8]) -> Outcome<()> {
        self.write_with_mode(name.as_bytes(), content, None)
    }

    pub(super) fn write_with_mode(&self, name: &[u8], content: &[u8], mode: Option<u32>) -> Outcome<()> {
        self.fill_atomically(name, mode, |file| file.write(content))
    }

    /// Like [`Handle::write_atomically`], with whatever `fill` writes.
    pub(crate) fn fill_atomically(
        &self,
        name: &[u8],
        mode: Option<u32>,
        fill: impl FnOnce(&Self) -> Outcome<()>,
    ) -> Outcome<()> {
        let staged = [b".", name, b".tmp"].concat();
        if_present(self.remove_file(&staged))?;
        let file = self.create_file(&staged)?;
        fill(&file)
            .and_then(|()| owner::keep(&file, &self.inside(name)))
            .and_then(|()| mode.map_or(Ok(()), |mode| file.set_mode(mode)))
            .and_then(|()| file.sync())
            .and_then(|()| self.replace(name, self, &staged))
            .inspect_err(|_| _ = self.remove_file(&staged))?;
        self.sync()
    }
}
