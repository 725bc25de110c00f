//! Snapshots, releases and the bundle cache.

use std::collections::BTreeMap;
use std::fs::{self, File};

use bytes::Bytes;
use ledger_bundle::{Bundle, BundleCache, BundleKind, LoadOptions, Location, Releases, Snapshot, SnapshotInfo};
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Digest, Error, Undo};
use serde_json::json;

use super::{Machine, path, skill_text, user, write_file};

const AGENT_CONFIG: &str = "\
spec_version: 1
name: scribe
instructions: Be kind.
tools:
  search: {type: mcp, command: search, env: {KEY: '${API_KEY}'}}
";

pub async fn run() {
    a_snapshot_is_restored_moved_and_deleted().await;
    mirages_state_comes_back_as_it_was();
    a_release_is_published_pulled_and_reverted().await;
    the_cache_serves_an_agent().await;
}

async fn a_snapshot_is_restored_moved_and_deleted() {
    let machine = Machine::tracking(&["greet"]).await;
    let ledger = &machine.ledger;
    let attachments = BTreeMap::from([("note".to_string(), Bytes::from("attached"))]);
    Snapshot::create(ledger, "good", json!({"pins": 1}), attachments, &user()).await.unwrap();
    let info = SnapshotInfo::of(&ledger.state().await.unwrap(), "good").unwrap();
    assert_eq!(info.source, "ledger");
    assert_eq!(info.roots, ["main"]);
    assert_eq!(info.files, 1);
    let snapshot = Snapshot::load(ledger, "good").await.unwrap();
    assert_eq!(snapshot.metadata, json!({"pins": 1}));
    assert_eq!(snapshot.attachments["note"], Digest::of("attached"));

    machine.write("greet/SKILL.md", "Spoilt.\n");
    ledger.undo(&Undo::rewind(snapshot.roots.clone(), None)).await.unwrap();
    assert_eq!(machine.read("greet/SKILL.md"), skill_text("greet"));

    let file = machine.outside("good.tar.gz");
    snapshot.export("good", ledger.blobs().as_ref(), File::create(&file).unwrap()).await.unwrap();
    let other = Machine::tracking(&["tea"]).await;
    let limits = other.store.config().import_limits();
    let (name, _entry) = Snapshot::import(&other.ledger, &file, None, limits, &user()).await.unwrap();
    assert_eq!(name, "good");
    assert_eq!(Snapshot::load(&other.ledger, "good").await.unwrap(), snapshot);
    assert!(!other.has("greet"));
    snapshot.unpack(other.ledger.blobs().as_ref(), &other.outside("copy")).await.unwrap();
    assert_eq!(fs::read_to_string(other.outside("copy/main/greet/SKILL.md")).unwrap(), skill_text("greet"));

    Snapshot::delete(ledger, "good", &user()).await.unwrap();
    assert!(matches!(Snapshot::load(ledger, "good").await, Err(Error::NotFound { .. })));
}

fn mirages_state_comes_back_as_it_was() {
    let files = json!({"/a.txt": {"__file": Digest::of("a")}});
    let mount = json!({"prefix": "/data/", "resource_state": {"type": "ram", "files": files, "dirs": ["/"]}});
    let state = json!({"mounts": [mount], "pins": [1]});
    let snapshot = Snapshot::from_mirage(state.clone()).unwrap();
    assert_eq!(snapshot.roots["data"].get(&path("a.txt")).unwrap().digest(), Some(Digest::of("a")));
    assert_eq!(snapshot.to_mirage().unwrap(), state);
}

async fn a_release_is_published_pulled_and_reverted() {
    let machine = Machine::tracking(&["greet"]).await;
    let ledger = &machine.ledger;
    let releases = Releases::new(ledger.clone());
    let source = machine.outside("team");
    write_file(&source.join("tea/SKILL.md"), &skill_text("tea"));
    let bundle = Bundle::open(&source).unwrap();
    assert_eq!(bundle.spec().kind, BundleKind::Skills);
    let (first, is_new) = releases.publish("team", &bundle, &user()).await.unwrap();
    assert!(is_new);
    assert_eq!(first.to_string(), "team@1");
    assert_eq!(first.sha256, bundle.pack(Vec::new()).await.unwrap());
    let (_same, is_new) = releases.publish("team", &bundle, &user()).await.unwrap();
    assert!(!is_new);

    write_file(&source.join("tea/bad.md"), "Bad advice.\n");
    let (second, _is_new) = releases.publish("team", &Bundle::open(&source).unwrap(), &user()).await.unwrap();
    assert_eq!(second.previous, Some(1));
    ledger.undo(&releases.pull(&second, ledger, "main").await.unwrap()).await.unwrap();
    assert!(machine.has("tea/bad.md"));
    assert_eq!(second.installed_in(&ledger.state().await.unwrap()), ["main"]);

    assert_eq!(releases.revert(&second, &user()).await.unwrap().version, 1);
    let current = releases.get("team").await.unwrap();
    ledger.undo(&releases.pull(&current, ledger, "main").await.unwrap()).await.unwrap();
    assert!(!machine.has("tea/bad.md"));
    assert_eq!(releases.list().await.unwrap().len(), 2);
    machine.write("tea/SKILL.md", "Edited here.\n");
    assert_eq!(current.local_edits(ledger, "main").await.unwrap(), [path("tea/SKILL.md")]);
}

async fn the_cache_serves_an_agent() {
    let machine = Machine::tracking(&["greet"]).await;
    let source = machine.outside("agent");
    write_file(&source.join("config.yaml"), AGENT_CONFIG);
    write_file(&source.join("skills/tea/SKILL.md"), &skill_text("tea"));
    let mut packed = Vec::new();
    Bundle::open(&source).unwrap().pack(&mut packed).await.unwrap();
    let location = Location::Digest(machine.ledger.blobs().put_bytes(packed.into()).await.unwrap());
    let cache = BundleCache::on_blobs(&machine.outside("cache"), machine.ledger.blobs().clone());

    let loaded = cache.load("scribe", &location).await.unwrap();
    assert_eq!(loaded.spec.kind, BundleKind::Agent);
    assert_eq!(loaded.spec.name.as_deref(), Some("scribe"));
    assert_eq!(loaded.spec.skills[0].name, "tea");
    assert_eq!(loaded.spec.mcp_servers[0].settings["env"]["KEY"], "${API_KEY}");
    assert!(loaded.folder.join("skills/tea/SKILL.md").is_file());

    let options = LoadOptions::expand(BTreeMap::from([("API_KEY".to_string(), "own key".to_string())]));
    let expanded = cache.load_with("scribe", &location, &options).await.unwrap();
    assert_eq!(expanded.spec.mcp_servers[0].settings["env"]["KEY"], "own key");

    let absent = Location::Digest(Digest::of("never stored"));
    assert!(matches!(cache.load("other", &absent).await, Err(Error::NotFound { .. })));
    cache.evict("scribe").await.unwrap();
    assert!(!loaded.folder.exists());
}
