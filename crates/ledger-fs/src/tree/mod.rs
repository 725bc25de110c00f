//! The roots on disk.

pub(crate) mod apply;
mod displace;
pub(crate) mod ignore;
mod scan;
mod stat_cache;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use ledger_core::backend::{BlobStore, ByteStream, Cache, Guard, Scan, Scope, WorkTree};
use ledger_core::{Change, Digest, Error, RelPath, Result};

use self::ignore::Patterns;
use self::scan::Walk;
use self::stat_cache::Listing;
use crate::lock::Sharing;
use crate::sys::{Handle, Kind, if_present, shown};
use crate::{FsCache, Patience, Root, content};

const JOURNAL: &str = "journal.json";
/// The size of the stat cache, in bytes, of a root with about 400 paths.
const WORTH_SHARING: usize = 24 << 10;

/// A [`WorkTree`] of real folders.
pub struct FsTree {
    store: PathBuf,
    roots: Vec<Root>,
    patience: Patience,
    patterns: Patterns,
    max_file_bytes: u64,
    cache: Option<FsCache>,
}

impl FsTree {
    /// Tracks `roots`. The lock and the journal are kept in `store`, which must be outside them all.
    pub fn new(store: &Path, roots: Vec<Root>, patience: Patience) -> Result<Self> {
        crate::config::roots::check_apart(store, &roots)?;
        Ok(Self {
            store: store.into(),
            roots,
            patience,
            patterns: Patterns::default(),
            max_file_bytes: 256 << 20,
            cache: None,
        })
    }

    /// Ignores these patterns, in the syntax of `.gitignore`, besides the default ones.
    pub fn with_ignore(self, patterns: &[String]) -> Result<Self> {
        Ok(Self { patterns: Patterns::new(patterns)?, ..self })
    }

    /// Skips larger files, with a warning. The default is 256 MiB.
    pub fn with_max_file_bytes(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }

    /// Saves reading files that have not changed.
    pub fn with_cache(self, cache: FsCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Reads a folder that is no root, by the default rules.
    pub(crate) fn scan_loose(folder: &Handle) -> Result<Scan> {
        let rules = Self::new(Path::new(""), Vec::new(), Patience::default())?.with_max_file_bytes(u64::MAX);
        Walk::new(&rules).run(folder, None, &mut Listing::default())
    }

    fn root(&self, name: &str) -> Result<&Root> {
        let unknown = || Error::NotFound { kind: "root", name: name.into(), candidates: self.roots() };
        self.roots.iter().find(|root| root.name == name).ok_or_else(unknown)
    }

    /// `None` if the folder does not exist.
    fn open(&self, name: &str) -> Result<Option<Handle>> {
        let path = &self.root(name)?.path;
        if_present(Handle::real_folder(path)).map_err(|failure| match std::fs::read_link(path) {
            Ok(target) => {
                let why = format!(
                    "the root is now a symbolic link to {}; to follow it, move the root there with `skledger root move {name} DIR`",
                    shown(&target)
                );
                Error::Outside { path: shown(path), why }
            }
            Err(_) => failure.into(),
        })
    }

    fn open_or_create(&self, name: &str) -> Result<Handle> {
        if let Some(folder) = self.open(name)? {
            return Ok(folder);
        }
        let root = self.root(name)?;
        let folder = Handle::ensure_folder(&root.path, root.mode.unwrap_or(0o777))?;
        root.mode.map(|mode| folder.set_mode(mode | 0o700)).transpose()?;
        Ok(folder)
    }
}

fn cache_key(root: &Handle) -> String {
    format!("scan-{}", Digest::of(root.path().as_os_str().as_encoded_bytes()).short())
}

#[async_trait]
impl WorkTree for FsTree {
    fn roots(&self) -> Vec<String> {
        self.roots.iter().map(|root| root.name.clone()).collect()
    }

    async fn lock(&self) -> Result<Guard> {
        self.patience.lock(&self.store, "roots", Sharing::Exclusive)
    }

    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan> {
        let Some(folder) = self.open(root)? else { return Ok(Scan::default()) };
        let walk = Walk::new(self);
        if let Scope::Fresh(paths) = scope {
            let mut only = paths.clone();
            only.sort();
            return walk.run(
                &folder,
                (!only.iter().any(RelPath::is_root)).then_some(&only[..]),
                &mut Listing::default(),
            );
        }
        let key = cache_key(&folder);
        let saved = self.cache.as_ref().and_then(|cache| cache.get(&key)).unwrap_or_default();
        let mut listing = postcard::from_bytes(&saved).unwrap_or_default();
        let walk = walk.in_parallel(saved.is_empty() || saved.len() > WORTH_SHARING);
        let scan = walk.run(&folder, None, &mut listing)?;
        if let Some(cache) = self.cache.as_ref().filter(|_| walk.learned())
            && let Ok(bytes) = postcard::to_allocvec(&listing)
        {
            cache.put(&key, &bytes);
        }
        Ok(scan)
    }

    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream> {
        let changed = || Error::Changed(path.to_string());
        let file = apply::descend(&self.open(root)?.ok_or_else(changed)?, &path.parent())?.child_file(path.name())?;
        let stat = file.stat()?;
        if stat.kind() == Kind::File { Ok(content::stream(file, stat.size)) } else { Err(changed()) }
    }

    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
        let folder = self.open_or_create(root)?;
        let outcome = apply::Writer::new(&folder).apply(changes, blobs).await;
        // A write through a memory map can leave a file's stat as it was, and the next scan must see it.
        if let (Err(Error::Changed(_)), Some(cache)) = (&outcome, &self.cache) {
            cache.forget(&cache_key(&folder));
        }
        outcome
    }

    async fn mount_points(&self, root: &str, folders: &[RelPath]) -> Result<Vec<RelPath>> {
        let Some(top) = self.open(root)? else { return Ok(Vec::new()) };
        let is_mount_point = |path: &&RelPath| {
            apply::descend(&top, &path.parent()).is_ok_and(|above| above.has_mount_point(path.name()))
        };
        Ok(folders.iter().filter(is_mount_point).cloned().collect())
    }

    async fn discard_staged(&self, root: &str, changes: &[Change]) -> Result<()> {
        self.open(root)?.map_or(Ok(()), |folder| apply::discard_staged(&folder, changes))
    }

    async fn journal(&self) -> Result<Option<Bytes>> {
        Ok(if_present(Handle::read_only(&self.store.join(JOURNAL)).and_then(|file| file.read_json_object()))?
            .map(Bytes::from))
    }

    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()> {
        let store = Handle::folder(&self.store)?;
        match journal {
            Some(journal) => Ok(store.write_atomically(JOURNAL, &journal)?),
            None => Ok(if_present(store.remove_file(JOURNAL.as_bytes())).map(|_| ())?),
        }
    }
}
