//! What a disk still holds when the power goes: only what was synced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

#[derive(Clone)]
enum Name {
    Link(PathBuf),
    Inode { number: u64, is_dir: bool },
}

#[derive(Default)]
struct Inode {
    mode: u32,
    bytes: Vec<u8>,
    names: BTreeMap<OsString, Name>,
}

pub(super) struct SimulatedDisk {
    top: PathBuf,
    inodes: BTreeMap<u64, Inode>,
    /// Kept open, so that no inode's number is used twice.
    pinned: BTreeMap<u64, File>,
}

impl SimulatedDisk {
    /// Everything below `top` starts out durable.
    pub(super) fn new(top: &Path) -> Self {
        let mut disk = Self { top: top.into(), inodes: BTreeMap::new(), pinned: BTreeMap::new() };
        disk.sync(None);
        disk
    }

    pub(super) fn sync(&mut self, file: Option<&File>) {
        match file {
            Some(file) => self.keep(&path_of(file), false, true),
            None => self.keep(&self.top.clone(), true, true),
        }
    }

    /// As on a file system that journals names but not contents.
    pub(super) fn keep_all_names(&mut self) {
        self.keep(&self.top.clone(), true, false);
    }

    fn pin(&mut self, path: &Path) -> fs::Metadata {
        let meta = path.metadata().unwrap();
        self.pinned.entry(meta.ino()).or_insert_with(|| File::open(path).unwrap());
        meta
    }

    fn keep(&mut self, path: &Path, below: bool, contents: bool) {
        let meta = self.pin(path);
        let mut inode = Inode { mode: meta.mode(), ..Inode::default() };
        if meta.is_file() && !contents {
            return;
        } else if meta.is_file() {
            inode.bytes = fs::read(path).unwrap();
        }
        for child in fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let name = child.read_link().map(Name::Link).unwrap_or_else(|_| {
                if below {
                    self.keep(&child, true, contents);
                }
                Name::Inode { number: self.pin(&child).ino(), is_dir: child.is_dir() }
            });
            inode.names.insert(child.file_name().unwrap().into(), name);
        }
        self.inodes.insert(meta.ino(), inode);
    }

    /// Replaces the real files with the durable ones.
    pub(super) fn cut_power(self) {
        let top = Name::Inode { number: self.top.metadata().unwrap().ino(), is_dir: true };
        super::crashes::wipe(&self.top);
        self.restore(&self.top, &top);
    }

    fn restore(&self, path: &Path, name: &Name) {
        let (number, is_dir) = match name {
            Name::Link(target) => return std::os::unix::fs::symlink(target, path).unwrap(),
            Name::Inode { number, is_dir } => (number, *is_dir),
        };
        let never_synced = Inode { mode: if is_dir { 0o700 } else { 0o600 }, ..Inode::default() };
        let inode = self.inodes.get(number).unwrap_or(&never_synced);
        if is_dir { fs::create_dir(path) } else { fs::write(path, &inode.bytes) }.unwrap();
        inode.names.iter().for_each(|(child, name)| self.restore(&path.join(child), name));
        fs::set_permissions(path, fs::Permissions::from_mode(inode.mode)).unwrap();
    }
}

#[cfg(target_os = "linux")]
fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

#[cfg(target_os = "macos")]
fn path_of(file: &File) -> PathBuf {
    rustix::fs::getpath(file).unwrap().into_string().unwrap().into()
}
