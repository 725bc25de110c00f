//! Histories in a bucket, which is in memory or in a folder.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::BlobStore;
use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{Digest, Filter, Ledger, Mark, Record, Undo};
use ledger_fs::SystemEnv;
use ledger_objstore::object_store::memory::InMemory;
use ledger_objstore::{Bucket, Connection, HostReport, SyncState};

use super::{Machine, history, path, skill_text};

pub async fn run() {
    hosts_sync_are_compared_and_recovered().await;
    a_ledger_runs_straight_on_a_bucket().await;
    a_push_copies_history_to_any_ledger().await;
}

async fn hosts_sync_are_compared_and_recovered() {
    let first = Machine::tracking(&["greet", "tea"]).await;
    first.write("greet/.env", "KEY=value\n");
    first.record().await;
    fs::create_dir(first.outside("bucket")).unwrap();
    let mut connection = Connection::default();
    connection.url = format!("file://{}", first.outside("bucket").display());
    let bucket = Bucket::connect(&connection, Arc::new(SystemEnv)).unwrap();
    bucket.probe().await.unwrap();

    let mut state = SyncState::default();
    let synced = bucket.sync(&first.ledger, "first", &mut state, &|_| Ok(())).await.unwrap();
    assert_eq!(synced.pushed.entries, 3);
    assert_eq!(synced.pushed.kept_local.len(), 1);
    assert_eq!(state.mark.seq, 3);
    assert!(bucket.holds_synced(&state).await.unwrap());
    assert!(bucket.blobs().get(&Digest::of("KEY=value\n")).await.unwrap().is_none());
    let again = bucket.sync(&first.ledger, "first", &mut state, &|_| Ok(())).await.unwrap();
    assert_eq!(again.pushed.entries, 0);
    assert!(bucket.verify(&first.ledger, &state).await.unwrap().faults.is_empty());

    let second = Machine::tracking(&["tea"]).await;
    bucket.sync(&second.ledger, "second", &mut SyncState::default(), &|_| Ok(())).await.unwrap();
    let mut states = Vec::new();
    for host in bucket.hosts().await.unwrap() {
        let state = bucket.ledger(bucket.host_log(&host.name)).state().await.unwrap();
        states.push((host, state));
    }
    let reports = HostReport::compare(&states);
    assert_eq!(reports[1].host, "second");
    assert_eq!(reports[1].differs.len(), 1);
    assert_eq!(reports[1].differs[0].skill, "greet");
    assert_eq!(reports[1].differs[0].version, None);

    assert_eq!(bucket.gc(Duration::ZERO).await.unwrap().trashed, 0);
    let third = Machine::new();
    let (state, not_recovered) = bucket.recover("first", &third.ledger, "third").await.unwrap();
    assert_eq!(state.host, "third");
    assert_eq!(not_recovered, [("main".to_string(), path("greet/.env"))]);
    assert_eq!(third.read("greet/SKILL.md"), skill_text("greet"));
}

async fn a_ledger_runs_straight_on_a_bucket() {
    let bucket = Bucket::new(Arc::new(InMemory::new()), Arc::new(SystemEnv));
    let tree = Arc::new(MemoryTree::new(&["main"]));
    let log = Arc::new(bucket.host_log("server"));
    let ledger = Ledger::new(Arc::new(bucket.blobs()), log, tree.clone(), Arc::new(SystemEnv));
    tree.write("main", "greet/SKILL.md", "Say hello.").unwrap();
    ledger.record(&Record::default()).await.unwrap();
    tree.remove("main", "greet").unwrap();

    // A task of a runtime with several threads needs a future that is `Send`.
    let task = tokio::spawn(async move { ledger.undo(&Undo::deleted_skill("greet")).await });
    task.await.unwrap().unwrap();
    assert_eq!(tree.content("main", "greet/SKILL.md").unwrap(), "Say hello.");
}

async fn a_push_copies_history_to_any_ledger() {
    let machine = Machine::tracking(&["greet"]).await;
    let clock = Arc::new(ManualClock::default());
    let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
    let copy = Ledger::new(blobs, Arc::new(MemoryLog::default()), Arc::new(MemoryTree::default()), clock);

    let mut mark = Mark::default();
    let pushed = machine.ledger.push(&copy, &mut mark, &BTreeSet::new(), &mut |_| Ok(())).await.unwrap();
    assert_eq!(pushed.entries, 1);
    assert!(!pushed.diverged);
    assert_eq!(history(&copy, Filter::default()).await, history(&machine.ledger, Filter::default()).await);
    assert_eq!(copy.needed_blobs().await.unwrap(), BTreeSet::from([Digest::of(skill_text("greet"))]));
}
