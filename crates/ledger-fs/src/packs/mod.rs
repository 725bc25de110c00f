//! `packs/`: old versions of files, compressed together.
//!
//! A *pack* is a file of zstd frames, and never changes. Each of its *members* is a blob: a label, and a frame that is whole
//! or a delta against an earlier member. A whole frame and the deltas that build on it are a *group*.

mod damage;
mod frame;
mod index;
mod member;
mod pack;
mod rewrite;
mod table;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ledger_core::backend::Guard;
use ledger_core::{Digest, Result};

pub(crate) use self::pack::{Pack, Pieces};
pub(crate) use self::rewrite::{Changes, NewVersions};
pub(crate) use self::table::Table;
pub(crate) use self::writer::Version;
use crate::lock::{Patience, Sharing};
use crate::sys::{Handle, SysResult, if_present};

const FOLDER: &str = "packs";
const PACK_EXTENSION: &str = "pack";
const INDEX_EXTENSION: &str = "jsonl";
/// A caller that has searched this often is likely to go on, and the packs' tables serve that better than their indexes.
const SEARCHES_BY_INDEX: usize = 256;

/// By the name of its pack.
pub(crate) type Tables = BTreeMap<String, Arc<Table>>;

pub(crate) fn is_in_any(tables: &Tables, digest: &Digest) -> bool {
    tables.values().any(|table| table.get(digest).is_some())
}

/// What the packs have of a blob.
pub(crate) enum Found {
    Content(Pieces),
    Damaged,
    Nothing,
}

/// The packs of one store.
#[derive(Debug)]
pub(crate) struct Packs {
    store: PathBuf,
    patience: Patience,
    tables: Mutex<Tables>,
    searches: AtomicUsize,
}

impl Packs {
    pub(crate) fn new(store: &Path, patience: Patience) -> Self {
        Self { store: store.into(), patience, tables: Mutex::default(), searches: AtomicUsize::new(0) }
    }

    /// Keeps others from changing the packs. It is taken after the roots' lock and the blobs' guard. Readers need none.
    pub(crate) async fn lock(&self) -> Result<Guard> {
        self.patience.lock(&self.store, "packs", Sharing::Exclusive).await
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.store.join(FOLDER).join(format!("{name}.{PACK_EXTENSION}"))
    }

    fn index_path_of(&self, name: &str) -> PathBuf {
        self.store.join(FOLDER).join(format!("{name}.{INDEX_EXTENSION}"))
    }

    /// The name of each pack, without its extension.
    pub(crate) fn names(&self) -> SysResult<BTreeSet<String>> {
        self.names_with(PACK_EXTENSION)
    }

    pub(crate) fn names_with_only_an_index(&self) -> SysResult<BTreeSet<String>> {
        Ok(&self.names_with(INDEX_EXTENSION)? - &self.names()?)
    }

    fn names_with(&self, extension: &str) -> SysResult<BTreeSet<String>> {
        let Some(folder) = if_present(Handle::folder(&self.store.join(FOLDER)))? else { return Ok(BTreeSet::new()) };
        Ok(folder.list()?.iter().filter_map(|file_name| stem(file_name, extension)).collect())
    }

    /// `None` if it has been removed.
    pub(crate) fn open(&self, name: &str) -> SysResult<Option<Pack>> {
        Pack::open(&self.path_of(name), &self.store)
    }

    /// What every pack holds, at one moment. One that cannot be read is left out, so that it holds up nothing else.
    pub(crate) fn tables(&self) -> SysResult<Tables> {
        loop {
            let names = self.names()?;
            let mut tables = Tables::new();
            for name in &names {
                tables.extend(self.table(name).ok().flatten().map(|table| (name.clone(), table)));
            }
            if self.names()? == names {
                self.known_tables().retain(|name, _| names.contains(name));
                return Ok(tables);
            }
        }
    }

    fn known_tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn table(&self, name: &str) -> SysResult<Option<Arc<Table>>> {
        if let Some(table) = self.known_tables().get(name) {
            return Ok(Some(table.clone()));
        }
        let Some(pack) = self.open(name)? else { return Ok(None) };
        let table = pack.table()?;
        self.known_tables().insert(name.into(), table.clone());
        Ok(Some(table.clone()))
    }

    /// Quick, and wrong only where a pack or an index is damaged.
    pub(crate) fn seem_to_have(&self, digest: &Digest) -> bool {
        let has_it = |name: &String| {
            if self.should_use_indexes() {
                index::search(&self.index_path_of(name), digest).is_some()
            } else {
                self.table(name).ok().flatten().is_some_and(|table| table.get(digest).is_some())
            }
        };
        self.names().unwrap_or_default().iter().any(has_it)
    }

    fn should_use_indexes(&self) -> bool {
        self.searches.fetch_add(1, Ordering::Relaxed) < SEARCHES_BY_INDEX
    }

    pub(crate) fn read(&self, digest: &Digest) -> Result<Found> {
        let mut names = self.names()?;
        if self.should_use_indexes()
            && let Some(content) = names.iter().find_map(|name| self.read_by_index(name, digest))
        {
            return Ok(Found::Content(content));
        }
        loop {
            let found = self.read_by_tables(&names, digest)?;
            if matches!(found, Found::Content(_)) {
                return Ok(found);
            }
            // The blob may have moved to a pack that was not there yet.
            let names_now = self.names()?;
            if names_now == names {
                return Ok(found);
            }
            names = names_now;
        }
    }

    /// `None` for any obstacle, which the search by the tables then meets and reports.
    fn read_by_index(&self, name: &str, digest: &Digest) -> Option<Pieces> {
        let indexed = index::search(&self.index_path_of(name), digest)?;
        let pack = self.open(name).ok()??;
        let member = pack.labelled_member(indexed.offset).ok()??;
        if member.sha256 == *digest { pack.read(&member).ok()? } else { None }
    }

    /// A pack that cannot be read matters only if no other has the blob.
    fn read_by_tables(&self, names: &BTreeSet<String>, digest: &Digest) -> Result<Found> {
        let mut outcome = Ok(Found::Nothing);
        for name in names {
            match self.read_from(name, digest) {
                Ok(Found::Content(content)) => return Ok(Found::Content(content)),
                Ok(Found::Nothing) => {}
                damaged_or_failed => outcome = damaged_or_failed,
            }
        }
        outcome
    }

    fn read_from(&self, name: &str, digest: &Digest) -> Result<Found> {
        let Some(member) = self.table(name)?.and_then(|table| table.get(digest).copied()) else {
            return Ok(Found::Nothing);
        };
        let Some(pack) = self.open(name)? else { return Ok(Found::Nothing) };
        Ok(pack.read(&member)?.map_or(Found::Damaged, Found::Content))
    }

    /// Erases `digests` from every pack.
    pub(crate) async fn erase(&self, digests: &[Digest]) -> Result<()> {
        let _lock = self.lock().await?;
        let changes = Changes { dropped: digests.iter().copied().collect(), ..Changes::default() };
        let is_dropped = |member: &member::Member| changes.dropped.contains(&member.sha256);
        let mut to_rewrite = Vec::new();
        for (name, table) in self.tables()? {
            if table.members.iter().all(is_dropped) && table.unknown.is_empty() {
                // These go first, and need no room on a full disk.
                self.remove(&BTreeSet::from([name]))?;
            } else if table.members.iter().any(is_dropped) {
                to_rewrite.push(name);
            }
        }
        for name in to_rewrite {
            self.rewrite(&BTreeSet::from([name]), &changes)?;
        }
        Ok(())
    }

    /// Removes packs durably, and then every index that has no pack. The caller holds the lock.
    fn remove(&self, names: &BTreeSet<String>) -> Result<()> {
        let Some(folder) = if_present(Handle::folder(&self.store.join(FOLDER)))? else { return Ok(()) };
        for name in names {
            if_present(folder.remove_file(format!("{name}.{PACK_EXTENSION}").as_bytes()))?;
        }
        folder.sync()?;
        for name in self.names_with_only_an_index()? {
            folder.remove_file(format!("{name}.{INDEX_EXTENSION}").as_bytes())?;
        }
        Ok(())
    }

    /// If it is empty.
    pub(crate) fn remove_folder(&self) {
        let _ = Handle::folder(&self.store).and_then(|store| store.remove_folder(FOLDER.as_bytes()));
    }

    /// Whether the index of the pack `name` says what its `table` does.
    pub(crate) fn has_right_index(&self, name: &str, table: &Table) -> bool {
        index::read(&self.index_path_of(name)) == index::to_lines(&table.members)
    }

    /// Whether the index has a member that would start just where the pack ends.
    pub(crate) fn is_cut_between_members(&self, name: &str, table: &Table) -> bool {
        let lines = index::read(&self.index_path_of(name));
        index::parse(&lines).any(|member| member.offset == table.size + member::LABEL_BYTES)
    }

    /// The caller holds the lock.
    pub(crate) fn rebuild_index(&self, name: &str, table: &Table) -> Result<()> {
        let folder = Handle::folder(&self.store.join(FOLDER))?;
        Ok(folder.write_atomically(&format!("{name}.{INDEX_EXTENSION}"), &index::to_lines(&table.members))?)
    }
}

/// The name of the pack that a file with this `extension` belongs to. Files that people leave in the folder have none.
fn stem(file_name: &[u8], extension: &str) -> Option<String> {
    let name = str::from_utf8(file_name).ok()?.strip_suffix(extension)?.strip_suffix('.')?;
    if name.len() == 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) { Some(name.into()) } else { None }
}
