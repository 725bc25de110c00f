use std::fs;
use std::sync::Arc;

use bytes::Bytes;
use futures::executor::block_on;
use ledger_bundle::{BundleCache, LoadOptions, Location};
use ledger_core::{Digest, Error};
use ledger_objstore::object_store::ObjectStoreExt;
use ledger_objstore::object_store::memory::InMemory;

use crate::open;

fn packed(name: &str) -> Bytes {
    let config = format!("spec_version: 1\nname: {name}\nllm: {{model: m, connection: {{key: '${{KEY}}'}}}}");
    let (mut bytes, (bundle, _folder)) = (Vec::new(), open(&[("config.yaml", config), (name, "x".repeat(1000))]));
    block_on(bundle.unwrap().pack(&mut bytes)).unwrap();
    bytes.into()
}

struct Bench {
    folder: tempfile::TempDir,
    store: Arc<InMemory>,
}

impl Bench {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), store: Arc::default() }
    }

    fn cache(&self) -> BundleCache {
        BundleCache::new(self.folder.path(), self.store.clone())
    }

    /// After a restart, with nothing to fetch.
    fn offline(&self) -> BundleCache {
        BundleCache::new(self.folder.path(), Arc::new(InMemory::new()))
    }

    fn put(&self, key: &str, bytes: Bytes) -> Location {
        block_on(self.store.put(&key.into(), bytes.into())).unwrap();
        Location::Key(key.into())
    }

    fn blob(&self, name: &str) -> Location {
        let digest = Digest::of(packed(name));
        self.put(&format!("blobs/{digest}"), packed(name));
        Location::Digest(digest)
    }
}

fn name(cache: &BundleCache, id: &str, location: &Location) -> Option<String> {
    match block_on(cache.load(id, location)) {
        Err(Error::NotFound { .. }) => None,
        loaded => loaded.unwrap().spec.name.clone(),
    }
}

#[test]
fn a_load_goes_to_memory_then_disk_then_the_store_and_is_never_stale() {
    let bench = Bench::new();
    let (cache, one, two) = (bench.cache(), bench.blob("one"), bench.put("any/key.tgz", packed("two")));
    let loads: Vec<_> = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| block_on(cache.load("a", &one)).unwrap()))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert!(loads.iter().all(|loaded| Arc::ptr_eq(loaded, &loads[0])), "each fetch would give its own");
    fs::write(loads[0].folder.join("scratch"), "the agent's own").unwrap();
    assert_eq!([&one, &two].map(|location| name(&bench.offline(), "a", location)), [Some("one".into()), None]);

    assert_eq!(name(&bench.cache(), "a", &two).unwrap(), "two");
    assert!(!loads[0].folder.join("one").exists());
    assert_eq!(name(&cache, "a", &one).unwrap(), "one");
    assert!(bench.folder.path().join("a/one").exists(), "another process had replaced the folder");

    ["a", "a", "never"].iter().for_each(|id| block_on(cache.evict(id)).unwrap());
    assert!(!loads[0].folder.exists() && name(&bench.offline(), "a", &one).is_none());
    assert!(["..", "a/b", "", ".records"].iter().all(|id| block_on(cache.evict(id)).is_err()));
}

#[test]
fn a_damaged_folder_or_blob_is_never_served() {
    let bench = Bench::new();
    let one = bench.blob("one");
    for damage in [|path| fs::remove_file(path), |path| fs::write(path, "other")] {
        damage(block_on(bench.cache().load("a", &one)).unwrap().folder.join("one")).unwrap();
        assert_eq!(name(&bench.offline(), "a", &one), None);
    }
    let key = bench.put(&format!("a/{}", Digest::of("other")), packed("one"));
    assert!(matches!(block_on(bench.cache().load("a", &key)), Err(Error::CorruptBlob { .. })));
}

#[test]
fn replace_keeps_the_path_has_no_gap_and_a_bad_bundle_leaves_the_old_one() {
    let bench = Bench::new();
    let (cache, one, key) = (bench.cache(), bench.blob("one"), Location::Key("new".into()));
    let old = block_on(cache.load("a", &one)).unwrap();
    assert!(block_on(cache.replace("a", &key, "junk".into())).is_err());
    assert!(block_on(cache.replace_with("a", &key, packed("two"), &LoadOptions::expand([].into()))).is_err());
    assert!(Arc::ptr_eq(&old, &block_on(cache.load("a", &one)).unwrap()));

    fs::create_dir_all(bench.folder.path().join(".staging/left-over")).unwrap();
    std::thread::scope(|scope| {
        let swaps = scope
            .spawn(|| (0..20).all(|_| block_on(cache.replace("a", &key, packed("two"))).unwrap().folder == old.folder));
        while !swaps.is_finished() {
            assert!(old.folder.is_dir() && !old.folder.join("left-over").exists());
        }
        assert!(swaps.join().unwrap());
    });
    assert_eq!(name(&bench.offline(), "a", &key).unwrap(), "two");
    block_on(bench.offline().replace("a", &key, packed("three"))).unwrap();
    assert_eq!(name(&cache, "a", &key).unwrap(), "three");
}

#[test]
fn expanded_values_reach_neither_the_disk_nor_another_caller() {
    let bench = Bench::new();
    let (cache, one, options) =
        (bench.cache(), bench.blob("one"), LoadOptions::expand([("KEY".into(), "hunter2".into())].into()));
    let loads = [
        block_on(cache.load_with("a", &one, &options)),
        block_on(cache.load("a", &one)),
        block_on(cache.replace_with("a", &one, packed("one"), &options)),
        block_on(cache.load("a", &one)),
    ];
    assert_eq!(
        loads.map(|loaded| loaded.unwrap().spec.config["llm"]["connection"]["key"].clone()),
        ["hunter2", "${KEY}", "hunter2", "${KEY}"]
    );
    assert_eq!(
        std::process::Command::new("grep").args(["-r", "hunter2"]).arg(bench.folder.path()).status().unwrap().code(),
        Some(1)
    );
}

#[test]
fn the_least_recently_loaded_bundle_makes_room() {
    let bench = Bench::new();
    let (cache, one) = (bench.cache().with_max_bytes(2500), bench.blob("one"));
    for id in ["a", "b", "a", "c"] {
        name(&cache, id, &one);
        // File times move in ticks.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(["a", "b", "c"].map(|id| bench.folder.path().join(id).exists()), [true, false, true]);
    assert!(block_on(bench.cache().with_max_bytes(10).load("d", &one)).is_err());
}

#[test]
fn an_invalid_sub_agent_is_dropped_with_a_warning() {
    let (bench, mut tar) = (Bench::new(), tar::Builder::new(Vec::new()));
    let (bundle, folder) =
        open(&[("config.yaml", "spec_version: 1\ntools: {agents: [bad]}"), ("agents/x/config.yaml", "name: bad")]);
    tar.append_dir_all(".", folder.path()).unwrap();
    let loaded = block_on(bench.cache().load("a", &bench.put("k", tar.into_inner().unwrap().into()))).unwrap();
    assert!(
        bundle.is_err()
            && loaded.spec.sub_agents.is_empty()
            && loaded.spec.warnings[0].contains("sub_agents['bad'].spec_version")
    );
    assert_eq!(loaded.spec.config["tools"]["agents"], serde_json::json!([]));
}
