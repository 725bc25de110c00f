//! Which folders the watcher has the operating system watch, and what an event in one means.
//!
//! Each folder that a scan reads gets a watch of its own. A recursive watch would also take in ignored trees, and fail
//! at a folder that cannot be read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_agents::Discovery;
use ledger_core::RelPath;
use ledger_fs::{Root, Store};
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};

/// macOS watches a whole tree for nothing, and is slow to take one folder at a time.
const WATCHES_WHOLE_TREES: bool = cfg!(target_os = "macos");

/// The paths that matter to a watcher.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Places {
    roots: Vec<Root>,
    /// Paths outside the roots at which a change may add or move a root: the config, links, and agents' folders.
    deciding_paths: BTreeSet<PathBuf>,
    /// Folders in which any new name may add one.
    listed: BTreeSet<PathBuf>,
}

pub(super) enum Meaning {
    /// Something in a root has changed.
    Change,
    /// The roots themselves may have.
    RootsMayDiffer,
}

impl Places {
    pub(super) fn of(store: &Store, discovery: &Discovery) -> Self {
        let roots = store.config().roots().to_vec();
        let mut deciding_paths = BTreeSet::from_iter(store.config_files());
        deciding_paths.extend(discovery.looked_at.iter().cloned());
        let mut listed = BTreeSet::from_iter(discovery.listed.iter().cloned());
        for root in &roots {
            deciding_paths.insert(root.path.clone());
            deciding_paths.extend(root.terms.via.clone());
            if let Some(versions) = &root.terms.versions {
                deciding_paths.extend(versions.list.clone());
                listed.insert(versions.folder.clone());
            }
        }
        deciding_paths.extend(listed.iter().cloned());
        Self { roots, deciding_paths, listed }
    }

    pub(super) fn meaning_of(&self, path: &Path) -> Option<Meaning> {
        // In order, the paths below `path` come straight after it.
        let is_deciding_or_above =
            self.deciding_paths.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path));
        let is_new_in_a_list = path.parent().is_some_and(|folder| self.listed.contains(folder)) && path.is_dir();
        if is_deciding_or_above || is_new_in_a_list {
            return Some(Meaning::RootsMayDiffer);
        }
        if self.place_of(path).is_some() { Some(Meaning::Change) } else { None }
    }

    fn place_of(&self, path: &Path) -> Option<(&Root, RelPath)> {
        let holds_it = |root: &&Root| root.tops().iter().any(|top| path.starts_with(top));
        let root = self.roots.iter().filter(|root| path.starts_with(&root.path)).find(holds_it)?;
        Some((root, RelPath::new(path.strip_prefix(&root.path).ok()?.as_os_str().as_encoded_bytes()).ok()?))
    }
}

/// The watches that are set.
pub(super) struct Watches {
    watcher: RecommendedWatcher,
    /// Why a watch could not be set, for the first one that could not.
    pub(super) failure: Option<(PathBuf, notify::Error)>,
}

impl Watches {
    pub(super) fn set(watcher: RecommendedWatcher, places: &Places, store: &Store) -> Self {
        let mut watches = Self { watcher, failure: None };
        // The folder above sees a root go and come back. It is watched first, so that no return is missed.
        let above =
            places.deciding_paths.iter().filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()));
        let listed = places.listed.iter().map(PathBuf::as_path).filter(|folder| folder.is_dir());
        for folder in above.chain(listed).collect::<BTreeSet<_>>() {
            watches.watch(folder, RecursiveMode::NonRecursive);
        }
        for root in &places.roots {
            if WATCHES_WHOLE_TREES && !root.terms.is_partial() {
                watches.watch(&root.path, RecursiveMode::Recursive);
            } else {
                watches.watch_scanned_folders(store, root, &RelPath::root());
            }
        }
        watches
    }

    /// For a folder that has just been made or moved into a root, or has become readable.
    pub(super) fn add_folder(&mut self, folder: &Path, places: &Places, store: &Store) {
        if let Some((root, path)) = places.place_of(folder)
            && (!WATCHES_WHOLE_TREES || root.terms.is_partial())
        {
            self.watch_scanned_folders(store, root, &path);
        }
    }

    /// A folder that is made in one before that is watched gives no event, so this goes on until none is new.
    fn watch_scanned_folders(&mut self, store: &Store, root: &Root, below: &RelPath) {
        const MOST_ROUNDS: usize = 8;
        let mut watched = BTreeSet::new();
        for _ in 0..MOST_ROUNDS {
            // The scan reports a root that cannot be read.
            let mut folders = store.scanned_folders(&root.name, below).unwrap_or_default();
            folders.retain(|folder| !watched.contains(folder));
            if folders.is_empty() {
                return;
            }
            for folder in folders {
                self.watch(&folder, RecursiveMode::NonRecursive);
                watched.insert(folder);
            }
        }
    }

    /// A folder that has gone or cannot be read is the scan's to report.
    fn watch(&mut self, folder: &Path, mode: RecursiveMode) {
        if let Err(cause) = self.watcher.watch(folder, mode)
            && self.failure.is_none()
            && std::fs::read_dir(folder).is_ok()
        {
            self.failure = Some((folder.into(), cause));
        }
    }
}
