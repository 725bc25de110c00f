//! Conformance, a ledger with no local store, and connecting.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_core::backend::{Appended, EntryLog, Position};
use ledger_core::conformance::{check_blob_store, check_entry_log, on_a_thread};
use ledger_core::memory::{ManualClock, MemoryTree};
use ledger_core::{Ledger, Record, Undo};
use ledger_objstore::{Bucket, Connection};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;

use crate::faulty::Faulty;

#[test]
fn both_backends_conform_in_memory_and_in_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let stores: [Arc<dyn ObjectStore>; 2] =
        [Arc::new(InMemory::new()), Arc::new(LocalFileSystem::new_with_prefix(&folder).unwrap())];
    for store in stores {
        let bucket = Bucket::new(store, Arc::<ManualClock>::default());
        block_on(check_blob_store(&|| Arc::new(bucket.blobs()), &on_a_thread)).unwrap();
        block_on(check_entry_log(&|| Arc::new(bucket.host_log("h")), &on_a_thread)).unwrap();
    }
}

#[test]
fn a_ledger_straight_on_a_bucket_records_and_undoes() {
    let (clock, tree) = (Arc::<ManualClock>::default(), Arc::new(MemoryTree::new(&["r"])));
    let bucket = Bucket::new(Arc::new(InMemory::new()), clock.clone());
    let ledger = Ledger::new(Arc::new(bucket.blobs()), Arc::new(bucket.host_log("h")), tree.clone(), clock);
    let [_, edit] = ["one", "two"].map(|text| {
        tree.write("r", "a/SKILL.md", text).unwrap();
        block_on(ledger.record(&Record::default())).unwrap().entries.remove(0)
    });
    block_on(ledger.undo(&Undo::entries([edit.id]))).unwrap();
    assert_eq!(tree.content("r", "a/SKILL.md").unwrap(), "one");
    assert_eq!(block_on(ledger.verify()).unwrap().faults, []);
}

#[test]
fn a_lone_writer_never_takes_a_409_or_its_own_retry_for_a_lost_race() {
    let clock = Arc::<ManualClock>::default();
    let store = Faulty::new(clock.clone(), 1, 0);
    let (log, mut done) = (Bucket::new(Arc::new(store.clone()), clock).shared_log(), Vec::new());
    for number in 0..200 {
        store.odds.lock().unwrap().1 = 0;
        let head = block_on(log.head()).unwrap();
        store.odds.lock().unwrap().1 = 5;
        let outcome = block_on(log.append(head, &[number.to_string().into()]));
        assert!(!matches!(outcome, Ok(Appended::LostRace)));
        done.extend(outcome.is_ok().then(|| number.to_string()));
    }
    store.odds.lock().unwrap().1 = 0;
    let lines: Vec<_> =
        block_on(log.oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect()).unwrap();
    assert!(done.len() > 100 && done.iter().all(|text| lines.iter().filter(|line| *line == text).count() == 1));
}

/// Opening sends nothing, so these endpoints are never contacted.
#[test]
fn a_profile_is_read_and_unsafe_settings_are_refused_before_anything_is_sent() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(
        home.path().join(".aws/credentials"),
        "\u{feff}# mine\r\n[work]\r\naws_access_key_id = k\r\naws_secret_access_key=SECRET\r\n",
    )
    .unwrap();
    let open = |url: &str, profile: Option<&str>, endpoint: &str| {
        let mut connection = Connection::default();
        (connection.url, connection.profile, connection.endpoint) =
            (url.into(), profile.map(String::from), Some(endpoint.into()));
        connection.variables.insert("HOME".into(), home.path().to_str().unwrap().into());
        connection.open().err().map(|error| error.to_string()).unwrap_or_default()
    };
    let loopback = "http://127.0.0.1:1";
    assert_eq!(open("s3://b/p", Some("work"), loopback), "");
    assert!(open("s3://b/p", None, loopback).contains("no AWS credentials"));
    assert!(open("s3://b/p", Some("other"), loopback).contains("profile"));
    assert!(open("s3://b/p", Some("work"), "http://storage.invalid").contains("plain HTTP"));
    let refusal = open("s3://k:SECRET@b/p", Some("work"), loopback);
    assert!(refusal.contains("no credentials in it") && !refusal.contains("SECRET"));
}

#[test]
fn a_broken_aws_config_is_named_unless_the_keys_and_the_endpoint_come_from_elsewhere() {
    let home = tempfile::tempdir().unwrap();
    let config = home.path().join("config");
    std::fs::write(&config, "[default]\n[profile old\n").unwrap();
    let mut connection = Connection::default();
    connection.url = "s3://b/p".into();
    connection.endpoint = Some("http://127.0.0.1:1".into());
    connection.variables.insert("AWS_CONFIG_FILE".into(), config.to_str().unwrap().into());
    assert!(connection.open().unwrap_err().to_string().contains("line 2"));

    connection.variables.insert("AWS_ACCESS_KEY_ID".into(), "k".into());
    connection.variables.insert("AWS_SECRET_ACCESS_KEY".into(), "s".into());
    connection.open().unwrap();
}

#[test]
fn a_saved_sync_state_keeps_its_keys_and_values() {
    for routine_at in [0, i64::MIN, 1_700_000_000_000_000] {
        let saved = serde_json::json!({"bucket": "b", "shared": 7, "routine_at": routine_at});
        let state: ledger_objstore::SyncState = serde_json::from_value(saved.clone()).unwrap();
        let again = serde_json::to_value(state).unwrap();
        for key in ["bucket", "shared", "routine_at"] {
            assert_eq!(again[key], saved[key]);
        }
    }
}
