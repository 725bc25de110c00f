//! `ledger-fs`, without its hidden module `sys`.

use std::fmt::Debug;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ledger_core::backend::{BlobStore, Cache, EntryLog, Environment, Guard, OtherWriter, Skipped, WorkTree};
use ledger_core::{Ledger, Observer, RelPath, Result, Tree};
use ledger_fs::{
    Archive, ArchiveLimits, Config, FsBlobs, FsCache, FsLog, FsTree, Hermes, Patience, Root, Store, SystemEnv,
    decode_text, export_hermes, parse_duration, unpack,
};
use serde_json::Value;

use super::{any, item, output};

implement!(Archive, ArchiveLimits, Config, FsCache, Patience, Root, Store, SystemEnv => Clone + Send + Sync + 'static);
implement!(ArchiveLimits, Config, FsCache, Root, SystemEnv => Debug);
implement!(ArchiveLimits, SystemEnv => Copy);
implement!(Patience, SystemEnv => Default);
implement!(Root => Eq);
implement!(Archive, FsBlobs => BlobStore + 'static);
implement!(FsCache => Cache);
implement!(FsLog => EntryLog + 'static);
implement!(FsTree => WorkTree + 'static);
implement!(Hermes => OtherWriter + 'static);
implement!(SystemEnv => Environment);

const LIMITS: ArchiveLimits = ArchiveLimits::new(10_u64, 1000_u64);
const ENVIRONMENT: SystemEnv = SystemEnv;

fn stores(store: &mut Store, path: &Path) {
    let _: Result<Store> = Store::open(path);
    let _: Result<Store> = Store::open_or_new(path);
    let _: String = Store::new_host_id();
    let _: Store = any::<Store>()
        .with_observer(any::<Observer>())
        .with_environment(any::<Arc<dyn Environment>>())
        .with_lock_timeout(any::<Duration>());
    let _: Result<Guard> = store.lock(any::<&str>());
    let _: &Path = store.path();
    let _: &Config = store.config();
    let _: Result<u8> = store.edit(|_config: &mut Config| Ok(1));
    let _: Result<Ledger> = store.ledger();
    let _: Option<Value> = store.sync_state();
    let _: Result<()> = store.save_sync_state(any::<&Value>());
}

fn settings(config: &Config, key: &str) {
    let _: &'static str = item(Config::keys());
    let _: Result<Value> = config.get(key);
    let _: Result<()> = any::<&mut Config>().set(key, any::<&[&str]>());
    let _: &[String] = config.warnings();
    let _: String = config.host();
    let _: ArchiveLimits = config.import_limits();
    let _: bool = config.is_on(key);
    let _: Option<String> = config.text(key);
    let _: u64 = config.size(key);
    let _: Option<Duration> = config.span(key);
    let _: Result<Duration> = parse_duration(key);
    let _: Result<String> = decode_text(any::<&[u8]>(), key);
}

fn roots(config: &mut Config, root: Root, name: &str, path: &Path) {
    let _: &[Root] = any::<&Config>().roots();
    let _: Result<&Root> = any::<&Config>().root(name);
    let _: Result<Root> = config.add_root(path, name);
    let _: Result<Root> = config.move_root(name, path);
    let _: Result<Root> = config.remove_root(name);
    let _: Result<Root> = Root::new(name, path);
    let _: Result<()> = Root::check_name(name);
    let _: Option<RelPath> = root.locate(path);
    let _: String = root.name;
    let _: PathBuf = root.path;
}

fn backends(store: &Path) {
    let _: Patience = Patience::new(any::<Duration>(), any::<Option<Observer>>());
    let _: FsBlobs = FsBlobs::new(store, any::<Patience>());
    let _: FsLog = FsLog::new(store, any::<Patience>()).with_cache(FsCache::new(store));
    let _: Result<FsTree> = FsTree::new(store, any::<Vec<Root>>(), any::<Patience>());
    let _: Result<FsTree> = any::<FsTree>().with_ignore(any::<&[String]>());
    let _: FsTree = any::<FsTree>().with_max_file_bytes(any::<u64>()).with_cache(any::<FsCache>());
}

fn hermes(ledger: &Ledger, path: &Path) {
    let _: Hermes = Hermes::new(any::<Vec<Root>>());
    let _: bool = Hermes::has_ledger(path);
    let _: Result<(usize, usize)> = output(export_hermes(ledger, any::<&str>(), path));
}

fn archives(archive: &Archive, path: &Path) {
    let _: Result<Archive> = Archive::open(path, LIMITS);
    let _: Result<Archive> = Archive::read(any::<&File>(), any::<&str>(), LIMITS);
    let _: &Tree = archive.tree();
    let _: &[Skipped] = archive.skipped();
    let _: Result<Option<Bytes>> = archive.file(any::<&RelPath>(), any::<u64>());
    let _: Archive = any::<Archive>().unwrapped().tidied().without(|path, node| path.is_root() || node.is_link());
    let _: Result<Archive> = any::<Archive>().confined();
    let _: Result<()> = output(unpack(any::<&Tree>(), any::<&dyn BlobStore>(), path));
}
