//! A store on disk: its config, and the ledger that the config describes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::{Environment, Guard};
use ledger_core::{Error, Ledger, Observer, Result};

use crate::config::{self, roots};
use crate::lock::Sharing;
use crate::sys::input::{self, SETTINGS_BYTES};
use crate::sys::{self, Handle, if_present, shown};
use crate::{Config, FsBlobs, FsCache, FsLog, FsTree, Hermes, Patience, SystemEnv};

const SYNC_FILE: &str = "sync.json";

/// The folder that holds a ledger's config, log and blobs.
#[derive(Clone)]
pub struct Store {
    path: PathBuf,
    config: Config,
    observer: Option<Observer>,
    env: Arc<dyn Environment>,
    longest_wait: Duration,
}

impl Store {
    /// Opens the store at `path`. If there is none, the error is [`Error::NotFound`] of the kind `store`.
    /// If its history is there and its config is not, the kind is `config file`.
    pub fn open(path: &Path) -> Result<Self> {
        let path = roots::resolve(path);
        match read_config(&path)? {
            Some(config) => Ok(Self::with_config(path, config)),
            None => Err(why_no_config(&path)),
        }
    }

    fn with_config(path: PathBuf, config: Config) -> Self {
        Self { path, config, observer: None, env: Arc::new(SystemEnv), longest_wait: Duration::MAX }
    }

    /// Opens the store at `path`, or prepares a new one. The first [`edit`](Self::edit) that succeeds
    /// creates it, so a refused root leaves nothing behind.
    ///
    /// A store whose config is missing or empty keeps its history, and gets a config with no roots that
    /// trims nothing. [`Config::warnings`] says so, and [`Config::lost_roots`] names the roots.
    pub fn open_or_new(path: &Path) -> Result<Self> {
        const OURS: [&str; 10] = [
            SYNC_FILE,
            "calls.json",
            "hook-warning.txt",
            "blobs",
            "cache",
            "locks",
            "log",
            "set-aside",
            "tmp",
            "lost+found",
        ];
        let path = roots::resolve(path);
        if let Some(config) = read_config(&path)? {
            return Ok(Self::with_config(path, config));
        }
        if FsLog::exists_in(&path) {
            let config = Config::in_place_of_lost(&path, &Self::new_host_id())?;
            return Ok(Self::with_config(path, config));
        }
        let names = if_present(Handle::folder(&path).and_then(|folder| folder.list()))?.unwrap_or_default();
        let is_ours = |name: &Vec<u8>| {
            OURS.iter().any(|own| own.as_bytes() == name)
                || memchr::memmem::find(name, config::FILE.as_bytes()).is_some()
        };
        if !names.iter().all(is_ours) {
            return Err(Error::Invalid(format!(
                "{} is not a store and is not empty; choose another folder",
                shown(&path)
            )));
        }
        let config = Config::new(&path, &Self::new_host_id())?;
        Ok(Self::with_config(path, config))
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
    pub fn lock(&self, name: &str) -> Result<Guard> {
        config::check_name(name)?;
        self.patience().lock(&self.path, &format!("{name}.lock"), Sharing::Exclusive)
    }

    /// Where the store is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The config as it was last read.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Changes the config, atomically and with no other writer in between. Nothing is saved if
    /// `change` fails. It may be called twice.
    pub fn edit<T>(&mut self, change: impl Fn(&mut Config) -> Result<T>) -> Result<T> {
        if !self.path.join(config::FILE).exists() {
            change(&mut self.config.clone())?;
            Handle::ensure_folder(&self.path, 0o700)?.set_mode(0o700)?;
        }
        let _lock = self.patience().lock(&self.path, "roots", Sharing::Exclusive)?;
        let saved = read_config(&self.path)?;
        let mut config = saved.clone().unwrap_or_else(|| self.config.clone());
        let outcome = change(&mut config)?;
        if saved.is_none_or(|saved| saved.to_text() != config.to_text()) {
            Handle::folder(&self.path)?.write_atomically(config::FILE, config.to_text().as_bytes())?;
        }
        self.config = config;
        Ok(outcome)
    }

    /// The ledger on this store and its roots.
    pub fn ledger(&self) -> Result<Ledger> {
        let (config, enabled) = (&self.config, self.config.is_on("enabled"));
        let cache = if enabled { FsCache::new(&self.path) } else { FsCache::new(&self.path).read_only() };
        let max_file_bytes = Some(config.size("max_file_bytes")).filter(|&limit| limit > 0).unwrap_or(u64::MAX);
        let tree = FsTree::new(&self.path, config.roots().to_vec(), self.patience())?
            .with_ignore(&config.list("ignore"))?
            .with_max_file_bytes(max_file_bytes)
            .with_cache(cache.clone());
        let (blobs, log) = (
            FsBlobs::new(&self.path, self.patience()),
            FsLog::new(&self.path, self.patience()).with_cache(cache.clone()),
        );
        let ledger = Ledger::new(Arc::new(blobs), Arc::new(log), Arc::new(tree), self.env.clone())
            .with_host(&config.host())
            .with_other_writer(Arc::new(Hermes::new(config.roots().to_vec()).with_max_blob_bytes(max_file_bytes)))
            .with_retention(config.retention())
            .with_trim_limit(self.trim_limit())
            .with_local_only(crate::tree::ignore::lazy_test(config.list("local_only")))
            .with_recording(enabled)
            .with_cache(Arc::new(cache));
        Ok(self.observer.iter().cloned().fold(ledger, Ledger::with_observer))
    }

    /// What the last sync to the present remote saved, if anything.
    pub fn sync_state(&self) -> Option<serde_json::Value> {
        let bytes = input::read_file(&self.path.join(SYNC_FILE), SETTINGS_BYTES).ok()?;
        let saved: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
        (saved["url"].as_str() == self.config.text("remote.url").as_deref()).then(|| saved["state"].clone())
    }

    /// Saves a sync's progress, durably. Its key `seq` is the last entry that may be trimmed.
    pub fn save_sync_state(&self, state: &serde_json::Value) -> Result<()> {
        let saved = serde_json::json!({"url": self.config.text("remote.url"), "state": state});
        Ok(Handle::folder(&self.path)?.write_atomically(SYNC_FILE, saved.to_string().as_bytes())?)
    }

    /// An id for this machine that no other is likely to have.
    pub fn new_host_id() -> String {
        let name = sys::host_name().to_lowercase();
        let name: String = name.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '-').take(32).collect();
        let name = Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("host");
        format!("{name}-{:04x}", SystemEnv.random() as u16)
    }

    /// Unsynced entries are never trimmed.
    fn trim_limit(&self) -> u64 {
        self.config
            .text("remote.url")
            .map_or(u64::MAX, |_| self.sync_state().and_then(|state| state["seq"].as_u64()).unwrap_or(0))
    }

    fn patience(&self) -> Patience {
        Patience::new(
            self.config.span("lock_timeout").unwrap_or_default().min(self.longest_wait),
            self.observer.clone(),
        )
    }
}

fn why_no_config(store: &Path) -> Error {
    let file = store.join(config::FILE);
    if file.exists() {
        return Error::Invalid(format!(
            "{} is empty; put back a copy of it, or run `skledger init` to make a new one and keep the history",
            shown(&file)
        ));
    }
    if FsLog::exists_in(store) {
        return Error::NotFound { kind: "config file", name: shown(&file), candidates: Vec::new() };
    }
    Error::NotFound { kind: "store", name: shown(store), candidates: Vec::new() }
}

/// `None` if the file is missing or empty.
fn read_config(store: &Path) -> Result<Option<Config>> {
    let path = store.join(config::FILE);
    match input::read_file(&path, SETTINGS_BYTES) {
        Ok(bytes) if bytes.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace()) => Ok(None),
        Ok(bytes) => Config::parse(store, &bytes).map(Some),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::backend(format!("read {}", shown(&path)), cause)),
    }
}
