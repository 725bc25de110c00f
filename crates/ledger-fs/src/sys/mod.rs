//! Every call that only Unix has, and every call that changes a disk. It is public only for this
//! workspace's other crates, and may change in any release.
//!
//! Work below a root goes through an open folder, one name at a time and never through a link, so
//! that a path swapped meanwhile cannot lead elsewhere.

pub mod bounded;
pub mod process;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use ledger_core::{Error, RelPath, printable};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};

/// The path that `bytes` spell.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where `path` of a root at `root` is on disk.
pub fn path_in(root: &Path, path: &RelPath) -> PathBuf {
    if path.is_root() { root.into() } else { root.join(path_from_bytes(path.as_bytes())) }
}

/// Writes a small private file in place, with no promise that it survives a crash.
pub fn overwrite(path: &Path, content: &[u8]) -> ledger_core::Result<()> {
    let file = Handle::writable(path)?;
    Ok(file.write(content).and_then(|()| file.truncate(content.len() as u64))?)
}

/// Replaces someone else's file, wholly or not at all. A link to it stays a link, and its mode stays.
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

/// A failed call, with what it was for.
#[derive(Debug)]
pub(crate) struct Failure {
    doing: String,
    pub(crate) cause: io::Error,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl Failure {
    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.cause.kind() == kind
    }

    /// Whether a file or a link stands where a folder was asked for.
    pub(crate) fn is_not_a_folder(&self) -> bool {
        self.is(ErrorKind::NotADirectory) || self.cause.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::backend(failure.doing, failure.cause)
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(failure) if failure.is(ErrorKind::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

fn call<T, E: Into<io::Error>>(
    verb: &str,
    path: impl FnOnce() -> PathBuf,
    act: impl FnOnce() -> Result<T, E>,
) -> Outcome<T> {
    let act = || act().map_err(Into::<io::Error>::into);
    #[cfg(test)]
    let act = || crate::tests::faults::step(verb).and_then(|()| act());
    act().map_err(|cause| Failure { doing: format!("{verb} {}", shown(&path())), cause })
}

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

/// An open file or folder that knows its path, for messages.
#[derive(Debug)]
pub(crate) struct Handle {
    file: File,
    path: PathBuf,
}

fn bits(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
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
        let above = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let above = Self::ensure_folder(above, 0o777)?;
        match call("create", || path.into(), || std::fs::DirBuilder::new().mode(mode).create(path)) {
            Err(failure) if !failure.is(ErrorKind::AlreadyExists) => return Err(failure),
            _ => above.sync()?,
        }
        Self::folder(path)
    }

    pub(crate) fn read_only(path: &Path) -> Outcome<Self> {
        Self::at(path, OFlags::RDONLY | OFlags::NONBLOCK)
    }

    pub(crate) fn writable(path: &Path) -> Outcome<Self> {
        Self::at(path, OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW)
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

    fn inside(&self, name: &[u8]) -> PathBuf {
        self.path.join(path_from_bytes(name))
    }

    fn on_self<T, E: Into<io::Error>>(&self, verb: &str, act: impl FnOnce(&File) -> Result<T, E>) -> Outcome<T> {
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
        self.child("create", name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)
    }

    pub(crate) fn create_folder(&self, name: &[u8]) -> Outcome<()> {
        self.on_child("create", name, |dir| fs::mkdirat(dir, name, bits(0o700)))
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

    pub(crate) fn set_mode(&self, mode: u32) -> Outcome<()> {
        self.on_self("set the mode of", |file| fs::fchmod(file, bits(mode)))
    }

    /// For a folder that cannot be opened as it is. Unlike all else here, this would follow a link.
    pub(crate) fn set_child_mode(&self, name: &[u8], mode: u32) -> Outcome<()> {
        self.on_child("set the mode of", name, |dir| fs::chmodat(dir, name, bits(mode), AtFlags::empty()))
    }

    /// When the superuser restores someone's files, they stay that someone's.
    pub(crate) fn hand_to_owner(&self, name: &[u8]) -> Outcome<()> {
        if !rustix::process::geteuid().is_root() {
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
        let mut bytes = Vec::with_capacity(length);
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

    pub(crate) fn read_all(&self) -> Outcome<Vec<u8>> {
        self.read_at(0, self.stat()?.size as usize)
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

    fn write_with_mode(&self, name: &[u8], content: &[u8], mode: Option<u32>) -> Outcome<()> {
        let staged = [b".", name, b".tmp"].concat();
        if_present(self.remove_file(&staged))?;
        let file = self.create_file(&staged)?;
        file.write(content)
            .and_then(|()| mode.map_or(Ok(()), |mode| file.set_mode(mode)))
            .and_then(|()| file.sync())
            .and_then(|()| self.replace(name, self, &staged))
            .inspect_err(|_| _ = self.remove_file(&staged))?;
        self.sync()
    }
}

/// Makes many files and folders durable at the cost of few.
#[derive(Default)]
pub(crate) struct Barrier {
    each: Vec<Handle>,
    /// Once there are too many to sync each: one open file for each file system.
    systems: std::collections::BTreeMap<u64, Handle>,
}

impl Barrier {
    /// Syncing a whole file system also waits for other programs' writes, so it must be worth it.
    const ONE_BY_ONE: usize = 24;

    pub(crate) fn add(&mut self, handle: Handle) -> Outcome<()> {
        self.each.retain(|other| other.path != handle.path);
        self.each.push(handle);
        if self.each.len() <= Self::ONE_BY_ONE && self.systems.is_empty() {
            return Ok(());
        }
        if !cfg!(target_os = "linux") {
            return self.wait();
        }
        for handle in std::mem::take(&mut self.each) {
            let device = handle.on_self("examine", File::metadata)?.dev();
            self.systems.entry(device).or_insert(handle);
        }
        Ok(())
    }

    pub(crate) fn wait(&mut self) -> Outcome<()> {
        self.each.iter().try_for_each(Handle::sync)?;
        #[cfg(target_os = "linux")]
        for handle in self.systems.values() {
            handle.on_self("sync the file system of", |file| {
                #[cfg(test)]
                if crate::tests::faults::synced(None) {
                    return Ok(());
                }
                fs::syncfs(file)
            })?;
        }
        *self = Self::default();
        Ok(())
    }
}
