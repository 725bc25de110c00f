//! No call blocks the runtime that it is awaited on.

use std::fs::File;
use std::sync::mpsc;

use futures::channel::oneshot;
use futures::{FutureExt, StreamExt, TryStreamExt};
use skledger::{Event, LogRequest, RecordRequest, SkillChange, SkillRequest, UndoRequest, WatchRequest, Who};
use tokio::runtime::Builder;

use super::{bucket, open};
use crate::world::World;

#[test]
fn eight_tasks_on_two_workers_all_record_and_undo() {
    let skills = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let world = World::with(&skills);
    let before = world.files();
    let ledger = open(&world);
    let runtime = Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let tasks = skills.map(|skill| {
        let ledger = ledger.clone();
        let root = world.root.clone();
        runtime.spawn(async move {
            for file in 0..40 {
                std::fs::write(root.join(format!("{skill}/{file}.md")), format!("{skill} {file}")).unwrap();
            }
            let mut request = RecordRequest::by(Who::agent(skill));
            request.paths = vec![root.join(skill)];
            ledger.record(request).await.unwrap();
            ledger.log(LogRequest::default()).try_collect::<Vec<_>>().await.unwrap().len()
        })
    });
    for task in tasks {
        assert!(runtime.block_on(task).unwrap() > skills.len());
    }
    let undos = skills.map(|skill| {
        let ledger = ledger.clone();
        runtime.spawn(async move { ledger.undo(UndoRequest::session(skill)).await })
    });
    for undo in undos {
        runtime.block_on(undo).unwrap().unwrap();
    }
    assert_eq!(world.files(), before);
    world.assert_settled();
}

/// The lock is released by a task on the runtime's only thread, so a call that blocked it would never end.
#[test]
fn a_call_that_waits_for_a_lock_lets_other_tasks_run() {
    let world = World::with(&["foo"]);
    let lock = File::open(world.store.join("locks/roots")).unwrap();
    lock.lock().unwrap();
    let (waiting, mut is_waiting) = futures::channel::mpsc::unbounded();
    let ledger = open(&world).with_observer(move |event| {
        if matches!(event, Event::Note(_)) {
            waiting.unbounded_send(()).unwrap();
        }
    });
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.spawn(async move {
        is_waiting.next().await;
        drop(lock);
    });
    assert_eq!(runtime.block_on(ledger.set_setting("keep", &["1y"])).unwrap()["keep"], "1y");
}

#[test]
fn the_bucket_works_on_a_runtime_without_timers_or_sockets() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    Builder::new_current_thread().build().unwrap().block_on(async {
        ledger.set_remote(bucket(&world)).await.unwrap();
        assert!(ledger.sync().await.unwrap().synced.pushed.blobs > 0);
    });
}

#[test]
fn a_change_whose_future_is_dropped_is_still_made_whole() {
    let world = World::with(&["foo"]);
    let delete = SkillRequest::new("foo", SkillChange::Delete { absorbed_into: None, archive: false });
    let _ = open(&world).change_skill(delete).now_or_never();
    world.eventually("log --action delete", |entries| entries[0]["skill"] == "foo");
    assert!(!world.has("foo"));
    world.assert_settled();
}

#[test]
fn a_watcher_records_until_it_is_told_to_stop() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    let (stop, stopped) = oneshot::channel::<()>();
    let (sender, batches) = mpsc::channel();
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let watcher = runtime.spawn(async move {
        let on_recorded = move |entries| sender.send(entries).unwrap();
        ledger.watch(WatchRequest::default(), on_recorded, stopped.map(drop)).await
    });
    world.write("foo/notes.md", "new");
    assert_eq!(batches.recv().unwrap()[0].skill, "foo");
    stop.send(()).unwrap();
    assert_eq!(runtime.block_on(watcher).unwrap().unwrap().recorded, 1);
}
