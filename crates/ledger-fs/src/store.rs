//! A store on disk: its config, and the ledger that the config describes.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::{Environment, Guard};
use ledger_core::{Error, Gitignore, Ledger, Observer, RelPath, Result};

use crate::cache::FsCache;
use crate::config::{Config, found};
use crate::env::SystemEnv;
use crate::hermes::Hermes;
use crate::lock::{Patience, Sharing};
use crate::log::FsLog;
use crate::packer::Packer;
use crate::patterns::{LocalOnly, parse_gitignore, parse_local_only};
use crate::root::{Root, check_name, resolve};
use crate::storage::{Backends, CONFIG_FILE, CONFIG_FILE_WITH_OWN_BACKENDS, Storage};
use crate::sys::input::{self, SETTINGS_BYTES};
use crate::sys::{self, Handle, if_present, shown};
use crate::tree::FsTree;

const SYNC_FILE: &str = "sync.json";
const HOST_KEY_FILE: &str = "host_key";
/// Holds what this machine has seen of its buckets.
const FLEET_FOLDER: &str = "fleet";

/// The folder that holds a ledger's config, log and blobs.
#[derive(Clone)]
pub struct Store {
    storage: Storage,
    config: Config,
    /// The roots that are taken to be elsewhere than the config has them.
    moved: Vec<Root>,
    observer: Option<Observer>,
    env: Arc<dyn Environment>,
    longest_wait: Duration,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("storage", &self.storage).finish_non_exhaustive()
    }
}

impl Store {
    /// Opens the store at `path`. If there is none, the error is [`Error::NotFound`] of the kind `store`.
    /// If its history is there and its config is not, the kind is `config file`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_on(&Storage::on_disk(path))
    }

    /// Like [`open`](Self::open), wherever the history is kept.
    #[doc(hidden)]
    pub fn open_on(storage: &Storage) -> Result<Self> {
        let storage = resolved(storage);
        if let Some(config) = read_config(&storage)? {
            return Ok(Self::with_config(storage, config));
        }
        refuse_other_kind_of_store(&storage)?;
        let file = storage.config_file();
        if file.exists() {
            return Err(Error::Invalid(format!(
                "{} is empty; put back a copy of it, or run `skledger init` to make a new one and keep the history",
                shown(&file)
            )));
        }
        if storage.has_history()? {
            return Err(Error::NotFound { kind: "config file", name: shown(&file), candidates: Vec::new() });
        }
        Err(Error::NotFound { kind: "store", name: shown(&storage.folder), candidates: Vec::new() })
    }

    fn with_config(storage: Storage, config: Config) -> Self {
        Self {
            storage,
            config,
            moved: Vec::new(),
            observer: None,
            env: Arc::new(SystemEnv),
            longest_wait: Duration::MAX,
        }
    }

    /// Opens the store at `path`, or prepares a new one. The first [`edit`](Self::edit) that succeeds
    /// creates it, so a refused root leaves nothing behind.
    ///
    /// A store whose config is missing or empty keeps its history, and gets a config with no roots that
    /// trims nothing. [`Config::warnings`] says so, and [`Config::lost_roots`] names the roots.
    pub fn open_or_new(path: &Path) -> Result<Self> {
        Self::open_or_new_on(&Storage::on_disk(path))
    }

    /// Like [`open_or_new`](Self::open_or_new), wherever the history is kept.
    #[doc(hidden)]
    pub fn open_or_new_on(storage: &Storage) -> Result<Self> {
        let storage = resolved(storage);
        if let Some(config) = read_config(&storage)? {
            return Ok(Self::with_config(storage, config));
        }
        refuse_other_kind_of_store(&storage)?;
        let config = if storage.has_history()? {
            Config::in_place_of_lost(&storage, &Self::new_host_id())?
        } else {
            refuse_foreign_files(&storage)?;
            Config::new(&storage, &Self::new_host_id())?
        };
        Ok(Self::with_config(storage, config))
    }

    /// If the store is yet to be made, and lies under `home`, has its roots follow that home when it moves.
    #[doc(hidden)]
    pub fn following_home_if_new(mut self, home: &Path) -> Result<Self> {
        if !self.config_file().exists() && !self.storage.has_history()? {
            self.config.follow_home(home)?;
        }
        Ok(self)
    }

    /// Tells `observer` of progress, waits and warnings.
    pub fn with_observer(self, observer: Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Takes time and ids from `env`.
    pub fn with_environment(self, env: Arc<dyn Environment>) -> Self {
        Self { env, ..self }
    }

    /// Waits for a lock no longer than this, even if the config allows more.
    pub fn with_lock_timeout(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// Takes a lock of the caller's own, shared between processes. Take it before any call to a ledger.
    /// The thread sleeps while it waits.
    pub fn lock(&self, name: &str) -> Result<Guard> {
        check_name(name)?;
        self.patience().lock_blocking(self.path(), &format!("{name}.lock"), Sharing::Exclusive)
    }

    /// Whether some process holds the [`lock`](Self::lock) of this name. Nothing is written.
    #[doc(hidden)]
    pub fn is_locked(&self, name: &str) -> bool {
        let file = Handle::read_only(&self.path().join("locks").join(format!("{name}.lock")));
        file.is_ok_and(|file| matches!(file.file().try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
    }

    /// Where the store is.
    pub fn path(&self) -> &Path {
        &self.storage.folder
    }

    /// Where its config is.
    #[doc(hidden)]
    pub fn config_file(&self) -> PathBuf {
        self.storage.config_file()
    }

    /// Both files that list roots.
    #[doc(hidden)]
    pub fn config_files(&self) -> [PathBuf; 2] {
        [self.config_file(), self.path().join(found::FILE)]
    }

    /// The config as it was last read.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes the config, atomically and with no other writer in between. Nothing is saved if
    /// `change` fails. It may be called twice. The thread sleeps while it waits for the roots' lock.
    pub fn edit<T>(&mut self, change: impl Fn(&mut Config) -> Result<T>) -> Result<T> {
        if !self.config_file().exists() {
            // The lock needs the store's folder, which a change that fails must not leave behind.
            change(&mut self.config.clone())?;
            Handle::ensure_folder(self.path(), 0o700)?.set_mode(0o700)?;
        }
        let _lock = self.patience().lock_blocking(self.path(), "roots", Sharing::Exclusive)?;
        self.edit_while_locked(change)
    }

    /// Like [`edit`](Self::edit), for a caller that holds the roots' lock.
    pub(crate) fn edit_while_locked<T>(&mut self, change: impl Fn(&mut Config) -> Result<T>) -> Result<T> {
        let saved = read_config(&self.storage)?;
        let mut config = saved.clone().unwrap_or_else(|| self.config.clone());
        let returned = change(&mut config)?;
        self.save(saved.as_ref(), &config)?;
        self.config = config;
        for moved in std::mem::take(&mut self.moved) {
            if let Ok(saved) = self.config.root(&moved.name) {
                self.assume_root(saved.relocated_like(&moved));
            }
        }
        Ok(returned)
    }

    /// Writes whichever of the two files differs. The one that gains a root goes first, so that a crash loses none.
    fn save(&self, old: Option<&Config>, new: &Config) -> Result<()> {
        let folder = Handle::folder(self.path())?;
        if old.is_some_and(|old| old.has_damaged_found_roots) {
            let damaged = self.path().join(found::FILE);
            std::fs::rename(&damaged, damaged.with_extension("damaged.json"))
                .map_err(|cause| Error::backend(format!("set aside {}", shown(&damaged)), cause))?;
        }
        let save_config = || -> Result<()> {
            if old.is_none_or(|old| old.to_text() != new.to_text()) {
                // It may be a link into a person's dotfiles.
                if self.config_file().is_symlink() {
                    return sys::replace_file(&self.config_file(), new.to_text().as_bytes());
                }
                folder.write_atomically(self.storage.config_name(), new.to_text().as_bytes())?;
            }
            Ok(())
        };
        let save_found_roots = || -> Result<()> {
            let Some(json) = new.found_roots_as_json()? else {
                if_present(folder.remove_file(found::FILE.as_bytes()))?;
                return Ok(());
            };
            if old.map(Config::found_roots_as_json).transpose()?.flatten().as_ref() != Some(&json) {
                folder.write_atomically(found::FILE, &json)?;
            }
            Ok(())
        };
        let count_found =
            |config: &Config| config.roots().iter().filter(|root| !root.terms.belong_in_the_config()).count();
        if old.is_some_and(|old| count_found(old) < count_found(new)) {
            save_found_roots()?;
            save_config()
        } else {
            save_config()?;
            save_found_roots()
        }
    }

    /// Takes the root of this name to be as given, without saving that. Returns whether it fits beside the others.
    #[doc(hidden)]
    pub fn assume_root(&mut self, root: Root) -> bool {
        let has_moved = self.config.root(&root.name).is_ok_and(|saved| saved.tops() != root.tops());
        let fits = self.config.assume(root.clone());
        self.moved.retain(|other| other.name != root.name);
        if fits && has_moved {
            self.moved.push(root);
        }
        fits
    }

    /// Saves where [`assume_root`](Self::assume_root) has put the roots, and where a home that has moved is now.
    /// Otherwise a copied home that later lost its roots would be taken for a store that was copied alone.
    #[doc(hidden)]
    pub fn save_moved_roots(&mut self) -> Result<()> {
        let moved = std::mem::take(&mut self.moved);
        if moved.is_empty() && !self.config.has_moved_home() {
            return Ok(());
        }
        self.edit(|config| {
            config.settle_home();
            for root in &moved {
                // Another process may have removed or adopted the root meanwhile.
                if let Ok(saved) = config.root(&root.name) {
                    config.track(saved.relocated_like(root))?;
                }
            }
            Ok(())
        })
    }

    /// The folders at and below `below` in `root` that a scan reads, leaving out those that it cannot.
    #[doc(hidden)]
    pub fn scanned_folders(&self, root: &str, below: &RelPath) -> Result<Vec<PathBuf>> {
        self.work_tree()?.scanned_folders(root, below)
    }

    fn work_tree(&self) -> Result<FsTree> {
        FsTree::new(self.path(), self.config.roots().to_vec(), self.patience())?
            .with_ignore(&self.config.list("ignore"))
    }

    /// The ledger on this store and its roots.
    pub fn ledger(&self) -> Result<Ledger> {
        let config = &self.config;
        let enabled = config.is_on("enabled");
        let cache = self.cache();
        let max_file_bytes = match config.size("max_file_bytes") {
            0 => u64::MAX,
            limit => limit,
        };
        let tree = self.work_tree()?.with_max_file_bytes(max_file_bytes).with_cache(cache.clone());
        let Backends { blobs, log } = self.storage.backends(self.patience(), cache.clone());
        // A ledger in somebody else's project could claim any change for any session.
        let with_hermes =
            config.roots().iter().filter(|root| !root.terms.is_partial() && !root.terms.is_of_an_unadopted_project());
        let local_only = LocalOnly::new(config.list("local_only"));
        let mut ledger = Ledger::new(blobs, log, Arc::new(tree), self.env.clone())
            .with_host(&config.host())
            .with_other_writer(Arc::new(
                Hermes::new(with_hermes.cloned().collect()).with_max_blob_bytes(max_file_bytes),
            ))
            .with_retention(config.retention())
            .with_trim_limit(self.trim_limit())
            .with_local_only(move |path| local_only.contains(path))
            .with_gitignore(Gitignore {
                parse: parse_gitignore,
                parse_local_only,
                keeps_local: config.is_on("gitignore"),
            })
            .with_recording(enabled)
            .with_cache(Arc::new(cache));
        if let Some(packer) = self.packer() {
            ledger = ledger.with_packing(Arc::new(packer));
        }
        if let Some(observer) = &self.observer {
            ledger = ledger.with_observer(observer.clone());
        }
        Ok(ledger)
    }

    /// `None` if the blobs are in a program's own backend.
    #[doc(hidden)]
    pub fn packer(&self) -> Option<Packer> {
        if !self.storage.is_on_disk() {
            return None;
        }
        Some(Packer::new(self.path(), self.patience(), self.cache(), self.config.is_on("pack")))
    }

    fn cache(&self) -> FsCache {
        let cache = FsCache::new(self.path());
        if self.config.is_on("enabled") { cache } else { cache.read_only() }
    }

    /// What the last sync to the present remote saved, if anything.
    pub fn sync_state(&self) -> Option<serde_json::Value> {
        let bytes = input::read_file(&self.path().join(SYNC_FILE), SETTINGS_BYTES).ok()?;
        let saved: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
        if saved["url"].as_str() != self.config.text("remote.url").as_deref() {
            return None;
        }
        Some(saved["state"].clone())
    }

    /// Saves a sync's progress, durably. Its key `seq` is the last entry that may be trimmed.
    pub fn save_sync_state(&self, state: &serde_json::Value) -> Result<()> {
        let saved = serde_json::json!({"url": self.config.text("remote.url"), "state": state});
        Ok(Handle::folder(self.path())?.write_atomically(SYNC_FILE, saved.to_string().as_bytes())?)
    }

    /// Where the key is with which this machine signs its head in a bucket.
    #[doc(hidden)]
    pub fn host_key_file(&self) -> PathBuf {
        self.path().join(HOST_KEY_FILE)
    }

    /// Where this machine keeps what it has seen of its buckets. Unlike `cache/`, it is not to be deleted.
    #[doc(hidden)]
    pub fn fleet_folder(&self) -> PathBuf {
        self.path().join(FLEET_FOLDER)
    }

    /// An id for this machine that no other is likely to have.
    pub fn new_host_id() -> String {
        let name = sys::host_name().to_lowercase();
        let name: String = name.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '-').take(32).collect();
        let name = match name.trim_matches('-') {
            "" => "host",
            name => name,
        };
        format!("{name}-{:04x}", sys::random() as u16)
    }

    /// The last entry that may be trimmed. With a remote, that is the last one that is safe there.
    fn trim_limit(&self) -> u64 {
        if self.config.text("remote.url").is_none() {
            return u64::MAX;
        }
        let state = self.sync_state().unwrap_or_default();
        // The repair of a damaged stream needs the lines that are here.
        let is_damaged = state["faults"].as_array().into_iter().flatten().any(|fault| fault["is_accepted"] == false);
        if is_damaged { 0 } else { state["seq"].as_u64().unwrap_or(0) }
    }

    fn patience(&self) -> Patience {
        let configured = self.config.span("lock_timeout").unwrap_or_default();
        Patience::new(configured.min(self.longest_wait), self.observer.clone())
    }
}

fn resolved(storage: &Storage) -> Storage {
    let mut storage = storage.clone();
    storage.folder = resolve(&storage.folder);
    storage
}

/// The journal and the caches in a folder describe one log, and would be taken for damage to any other.
fn refuse_other_kind_of_store(storage: &Storage) -> Result<()> {
    let folder = &storage.folder;
    if storage.is_on_disk() && folder.join(CONFIG_FILE_WITH_OWN_BACKENDS).exists() {
        return Err(Error::Invalid(format!(
            "{} keeps its history in the backends of the program that made it, and only that program can open it",
            shown(folder)
        )));
    }
    if !storage.is_on_disk() && (folder.join(CONFIG_FILE).exists() || FsLog::exists_in(folder)) {
        return Err(Error::Invalid(format!(
            "{} is a store with a log of its own; give other backends another folder",
            shown(folder)
        )));
    }
    Ok(())
}

/// A new store needs a folder that is empty, but for what an earlier attempt may have left.
fn refuse_foreign_files(storage: &Storage) -> Result<()> {
    const LEFTOVERS: [&str; 14] = [
        SYNC_FILE,
        HOST_KEY_FILE,
        FLEET_FOLDER,
        found::FILE,
        "calls.json",
        "hook-warning.txt",
        "blobs",
        "cache",
        "locks",
        "log",
        "packs",
        "set-aside",
        "tmp",
        "lost+found",
    ];
    let names = if_present(Handle::folder(&storage.folder).and_then(|folder| folder.list()))?.unwrap_or_default();
    for name in names {
        let is_leftover = LEFTOVERS.iter().any(|leftover| leftover.as_bytes() == name);
        let is_copy_of_config = memchr::memmem::find(&name, storage.config_name().as_bytes()).is_some();
        if !is_leftover && !is_copy_of_config {
            let folder = shown(&storage.folder);
            return Err(Error::Invalid(format!("{folder} is not a store and is not empty; choose another folder")));
        }
    }
    Ok(())
}

/// `None` if the file is missing or empty.
fn read_config(storage: &Storage) -> Result<Option<Config>> {
    let path = storage.config_file();
    match input::read_file(&path, SETTINGS_BYTES) {
        Ok(bytes) if bytes.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace()) => Ok(None),
        Ok(bytes) => Config::parse(storage, &bytes).map(Some),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::backend(format!("read {}", shown(&path)), cause)),
    }
}
