//! A task that waits for a lock leaves its thread to the others.

use std::path::Path;
use std::time::Duration;

use futures::executor::block_on;
use futures::{FutureExt, poll};
use ledger_core::backend::{Access, BlobStore, EntryLog, Position, WorkTree};
use ledger_core::{Error, Record, Result};

use crate::lock::Sharing;
use crate::{FsBlobs, FsLog, FsTree, Patience, Store};

#[test]
fn eight_tasks_on_two_workers_share_a_ledger() {
    let scratch = tempfile::tempdir().unwrap();
    let skills = scratch.path().join("skills");
    std::fs::create_dir(&skills).unwrap();
    let mut store = Store::open_or_new(&scratch.path().join("store")).unwrap();
    store.edit(|config| config.add_root(&skills, "skills")).unwrap();
    let ledger = store.with_lock_timeout(Duration::from_secs(20)).ledger().unwrap();

    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let start_task = |number: usize| {
        let ledger = ledger.clone();
        let skill = skills.join(format!("skill-{number}"));
        runtime.spawn(async move {
            // The holder of the lock needs a worker again, as it does after a request to a bucket.
            let transaction = ledger.transaction().await?;
            tokio::time::sleep(Duration::from_millis(5)).await;
            std::fs::create_dir(&skill).unwrap();
            std::fs::write(skill.join("SKILL.md"), number.to_string()).unwrap();
            drop(transaction);
            ledger.record(&Record::default()).await
        })
    };
    let tasks: Vec<_> = (0..8).map(start_task).collect();
    for task in tasks {
        runtime.block_on(task).unwrap().unwrap();
    }
    assert_eq!(block_on(ledger.state()).unwrap().tree("skills").skills().len(), 8);
}

/// Checks that `work` yields while the lock `name` is held, and ends once it is free.
fn assert_yields_for<T>(store: &Path, name: &str, work: impl Future<Output = Result<T>>) {
    let held = Patience::default().lock_blocking(store, name, Sharing::Exclusive).unwrap();
    block_on(async {
        let mut work = std::pin::pin!(work);
        assert!(poll!(&mut work).is_pending(), "{name}");
        drop(held);
        work.await.unwrap();
    });
}

#[test]
fn every_backend_yields_while_its_lock_is_busy_and_needs_no_runtime() {
    let scratch = tempfile::tempdir().unwrap();
    let store = scratch.path();
    let tree = FsTree::new(store, Vec::new(), Patience::default()).unwrap();
    let blobs = FsBlobs::new(store, Patience::default());
    let log = FsLog::new(store, Patience::default());
    assert_yields_for(store, "roots", tree.lock());
    assert_yields_for(store, "blobs", blobs.guard(Access::Capture));
    assert_yields_for(store, "log", log.append(Position::default(), &["{}".into()]));
}

#[test]
fn a_free_lock_is_taken_at_the_first_poll_and_a_busy_one_times_out() {
    let scratch = tempfile::tempdir().unwrap();
    let tree = FsTree::new(scratch.path(), Vec::new(), Patience::new(Duration::from_millis(5), None)).unwrap();
    let _held = tree.lock().now_or_never().unwrap().unwrap();
    assert!(matches!(block_on(tree.lock()), Err(Error::Busy { .. })));
}
