//! The roots on disk: `scan` reads one, and `apply` changes one.

pub(crate) mod apply;
mod displace;
mod folders;
mod found;
mod moved_databases;
pub(crate) mod scan;
mod selection;
mod stat_cache;
mod temporary_names;
mod unchanged_skills;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use ledger_core::backend::{BlobStore, ByteStream, Cache, GitChanges, Guard, Rescan, RootRules, Scan, Scope, WorkTree};
use ledger_core::{Change, Digest, Error, RelPath, Result};

use self::found::Found;
use self::scan::{ScanRules, Scanner};
use self::selection::Selection;
use self::stat_cache::Listing;
use crate::cache::FsCache;
use crate::git;
use crate::lock::{Patience, Sharing};
use crate::patterns::Patterns;
use crate::root::{self, Root};
use crate::sys::{FileKind, Handle, content, if_present, path_from_bytes, path_in, shown};

const JOURNAL: &str = "journal.json";

/// A [`WorkTree`] of real folders.
#[derive(Debug)]
pub struct FsTree {
    store: PathBuf,
    roots: Vec<Root>,
    patience: Patience,
    rules: ScanRules,
    cache: Option<FsCache>,
}

impl FsTree {
    /// Tracks `roots`. The lock and the journal are kept in `store`, which must be outside them all.
    pub fn new(store: &Path, roots: Vec<Root>, patience: Patience) -> Result<Self> {
        root::check_apart(store, &roots)?;
        let rules = ScanRules { patterns: Patterns::default(), max_file_bytes: 256 << 20 };
        Ok(Self { store: store.into(), roots, patience, rules, cache: None })
    }

    /// Ignores these patterns, in the syntax of `.gitignore`, besides the default ones.
    pub fn with_ignore(mut self, patterns: &[String]) -> Result<Self> {
        self.rules.patterns = Patterns::new(patterns)?;
        Ok(self)
    }

    /// Skips larger files, with a warning. The default is 256 MiB.
    pub fn with_max_file_bytes(mut self, max_file_bytes: u64) -> Self {
        self.rules.max_file_bytes = max_file_bytes;
        self
    }

    /// Saves reading files that have not changed.
    pub fn with_cache(self, cache: FsCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    fn find_root(&self, name: &str) -> Result<&Root> {
        let unknown = || Error::NotFound { kind: "root", name: name.into(), candidates: self.roots() };
        self.roots.iter().find(|root| root.name == name).ok_or_else(unknown)
    }

    /// `None` if the folder does not exist.
    fn open_root(&self, name: &str) -> Result<Option<Handle>> {
        let root = self.find_root(name)?;
        let path = &root.path;
        // A checkout can put a link anywhere in a project, and none of those may lead a scan elsewhere.
        if is_behind_a_link_in_its_project(root) {
            return Ok(None);
        }
        // A link may be made where a folder was awaited. What it leads to is then a root of its own.
        if root.is_still_awaited() {
            return Ok(None);
        }
        let error = match if_present(Handle::real_folder(path)) {
            Ok(folder) => return Ok(folder),
            Err(error) => error,
        };
        let Ok(target) = std::fs::read_link(path) else { return Err(error.into()) };
        let why = format!(
            "the root is now a symbolic link to {}; to follow it, move the root there with `skledger root move {name} DIR`",
            shown(&target)
        );
        Err(Error::Outside { path: shown(path), why })
    }

    fn open_or_create_root(&self, name: &str) -> Result<Handle> {
        if let Some(folder) = self.open_root(name)? {
            return Ok(folder);
        }
        let root = self.find_root(name)?;
        if is_behind_a_link_in_its_project(root) || root.path.is_symlink() {
            return Err(Error::Outside {
                path: shown(&root.path),
                why: "it is, or lies behind, a symbolic link now".into(),
            });
        }
        let folder = Handle::ensure_folder(&root.path, root.mode.unwrap_or(0o777))?;
        if let Some(mode) = root.mode {
            // The umask may have taken bits away, and the owner has to be able to fill the folder.
            folder.set_mode(mode | 0o700)?;
        }
        Ok(folder)
    }

    fn scanner_for<'a>(&'a self, root: &'a Root) -> Scanner<'a> {
        Scanner::new(&self.rules, &self.patience).of_only(&root.terms.only)
    }

    pub(crate) fn scanned_folders(&self, name: &str, below: &RelPath) -> Result<Vec<PathBuf>> {
        let Some(folder) = self.open_root(name)? else { return Ok(Vec::new()) };
        let root = self.find_root(name)?;
        let scan = self.scanner_for(root).list(&folder, Selection::of_sorted(std::slice::from_ref(below)))?;
        let unreadable: BTreeSet<_> = scan.skipped.iter().map(|skipped| &skipped.path).collect();
        let mut folders = vec![root.path.clone()];
        for (path, node) in scan.tree.iter() {
            if node.is_dir() && !unreadable.contains(path) {
                folders.push(path_in(&root.path, path));
            }
        }
        Ok(folders)
    }

    /// Walks the root with its stat cache, and hands to `finish` what was found, the cache as it was saved, and its listing.
    fn walk_with_cache<T>(
        &self,
        root: &Root,
        folder: &Handle,
        finish: impl FnOnce(Found, &[u8], &Listing) -> T,
    ) -> Result<T> {
        let mut scanner = self.scanner_for(root);
        let key = cache_key(root);
        let saved = self.cache.as_ref().and_then(|cache| cache.get(&key)).unwrap_or_default();
        let mut listing = postcard::from_bytes(&saved).unwrap_or_default();
        scanner.prepare(folder, &mut listing);
        let found = scanner.walk(folder, Selection::Everything, &mut listing)?;
        if scanner.has_updated_cache()
            && let Some(cache) = &self.cache
            && let Ok(bytes) = postcard::to_allocvec(&listing)
        {
            cache.put(&key, &bytes);
        }
        Ok(finish(found, &saved, &listing))
    }
}

fn cache_key(root: &Root) -> String {
    format!("scan-{}", Digest::of(root.identity().as_os_str().as_encoded_bytes()).short())
}

fn is_behind_a_link_in_its_project(root: &Root) -> bool {
    root.terms.project.is_some() && (root.path.is_symlink() || root::resolve(&root.path) != root.path)
}

/// An entry or a snapshot may name any path, but only the config decides what is written.
fn refuse_what_is_not_tracked(root: &Root, changes: &[Change]) -> Result<()> {
    for change in changes {
        let why = if root.is_read_only() {
            "it is in a read-only package store, which is never written to"
        } else if !root.covers(&change.path) {
            "it is not among the files that its root tracks"
        } else {
            continue;
        };
        return Err(Error::Outside { path: shown(&path_in(&root.path, &change.path)), why: why.into() });
    }
    Ok(())
}

#[async_trait]
impl WorkTree for FsTree {
    fn roots(&self) -> Vec<String> {
        self.roots.iter().map(|root| root.name.clone()).collect()
    }

    fn rules(&self, root: &str) -> RootRules {
        let mut rules = RootRules::default();
        rules.ignores_clutter = !self.rules.patterns.asks_for_anything();
        let Some(root) = self.roots.iter().find(|other| other.name == root) else { return rules };
        let terms = &root.terms;
        rules.is_partial = terms.is_partial();
        rules.is_local = terms.is_local();
        rules.is_unadopted = terms.is_unadopted;
        rules.is_read_only = root.is_read_only();
        rules.is_secondary = terms.is_unadopted || terms.is_plugin || rules.is_read_only || root.is_still_awaited();
        rules
    }

    fn tracked_names(&self, root: &str) -> Vec<String> {
        self.find_root(root).map(|root| root.terms.only.clone()).unwrap_or_default()
    }

    async fn lock(&self) -> Result<Guard> {
        self.patience.lock(&self.store, "roots", Sharing::Exclusive).await
    }

    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan> {
        let Some(folder) = self.open_root(root)? else { return Ok(Scan::default()) };
        let root = self.find_root(root)?;
        let Scope::Fresh(paths) = scope else {
            return self.walk_with_cache(root, &folder, |found, _, listing| found.into_scan(listing));
        };
        let mut paths = paths.clone();
        paths.sort();
        self.scanner_for(root).scan_without_cache(&folder, Selection::of_sorted(&paths))
    }

    async fn scan_unless_seen(&self, root: &str, seen: Option<Digest>) -> Result<Rescan> {
        let Some(folder) = self.open_root(root)? else { return Ok(Rescan::New(Scan::default(), None)) };
        self.walk_with_cache(self.find_root(root)?, &folder, |found, saved, listing| {
            let fingerprint = Some(found.fingerprint(saved));
            if fingerprint == seen {
                Rescan::AsSeen(found.skipped)
            } else {
                Rescan::New(found.into_scan(listing), fingerprint)
            }
        })
    }

    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream> {
        let changed = || Error::Changed(path.to_string());
        if !self.find_root(root)?.covers(path) {
            return Err(changed());
        }
        let root = self.open_root(root)?.ok_or_else(changed)?;
        let file = root.descend(&path.parent())?.child_file(path.name())?;
        let stat = file.stat()?;
        if stat.kind() != FileKind::File {
            return Err(changed());
        }
        Ok(content::stream(file, stat.size))
    }

    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
        tracing::debug!(root, changes = changes.len(), "changing a root");
        let tracked = self.find_root(root)?;
        refuse_what_is_not_tracked(tracked, changes)?;
        if changes.is_empty() && tracked.is_read_only() {
            return Ok(());
        }
        let folder = self.open_or_create_root(root)?;
        let Err(error) = apply::apply(&folder, changes, blobs).await else { return Ok(()) };
        tracing::warn!(root, %error, "could not change a root");
        // A write through a memory map can leave a file's stat as it was, and the next scan must see it.
        if matches!(error, Error::Changed(_))
            && let Some(cache) = &self.cache
        {
            cache.forget(&cache_key(tracked));
        }
        Err(error)
    }

    async fn mount_points(&self, root: &str, folders: &[RelPath]) -> Result<Vec<RelPath>> {
        let Some(root) = self.open_root(root)? else { return Ok(Vec::new()) };
        let mut mount_points = Vec::new();
        for path in folders {
            if root.descend(&path.parent()).is_ok_and(|parent| parent.has_mount_point(path.name())) {
                mount_points.push(path.clone());
            }
        }
        Ok(mount_points)
    }

    fn link_target(&self, root: &str, link: &RelPath, text: &[u8]) -> Option<(String, RelPath)> {
        let folder = path_in(&self.find_root(root).ok()?.path, &link.parent());
        let target = root::resolve(&folder.join(path_from_bytes(text)));
        root::find_place(&self.roots, &target).map(|(root, place)| (root.name.clone(), place))
    }

    async fn has_vanished(&self, root: &str) -> bool {
        self.find_root(root).is_ok_and(Root::has_vanished)
    }

    fn git_position(&self, root: &str) -> Option<Vec<u8>> {
        git::position(&self.find_root(root).ok()?.path)
    }

    async fn changes_by_git(&self, root: &str, since: &[u8], changes: &[Change]) -> Option<GitChanges> {
        git::changes_by_git(&self.find_root(root).ok()?.path, since, changes)
    }

    async fn discard_staged(&self, root: &str, changes: &[Change]) -> Result<()> {
        let Some(folder) = self.open_root(root)? else { return Ok(()) };
        tracing::debug!(root, changes = changes.len(), "clearing up after an interrupted change");
        apply::clear_up(&folder, changes)
    }

    async fn journal(&self) -> Result<Option<Bytes>> {
        Ok(content::read_json_object(&self.store.join(JOURNAL))?)
    }

    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()> {
        let store = Handle::folder(&self.store)?;
        if let Some(journal) = journal {
            store.write_atomically(JOURNAL, &journal)?;
        } else {
            if_present(store.remove_file(JOURNAL.as_bytes()))?;
        }
        Ok(())
    }
}
