//! Races, forced by polling one operation up to a pause and then running another.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Access, BlobStore, BlobStoreExt};
use crate::memory::MemoryTree;
use crate::{Ledger, Record, Undo};
use futures::FutureExt;
use futures::executor::block_on;

use super::bench::Bench;
use super::conformance::{Flaw, Flawed};

fn with_flaw(bench: &Bench, flaw: Flaw) -> Ledger {
    Ledger::new(
        Arc::new(Flawed { flaw, sound: bench.blobs.clone() }),
        bench.log.clone(),
        bench.tree.clone(),
        bench.clock.clone(),
    )
}

/// The same store without the roots, so that only the blob guard and the head stand between the two.
fn stranger(bench: &Bench, tree: MemoryTree) -> Ledger {
    let ledger = Ledger::new(bench.blobs.clone(), bench.log.clone(), Arc::new(tree), bench.clock.clone());
    ledger.with_retention(bench.ledger.retention().clone())
}

/// 1. A capture finds an old blob that nothing names. 2. The collector starts. 3. The capture appends.
#[test]
fn the_collector_waits_for_a_capture_that_reuses_an_old_blob() {
    let mut bench = Bench::new();
    bench.retain(|retention| retention.gc_grace = Duration::ZERO);
    block_on(bench.blobs.put_bytes("reused".into())).unwrap();
    bench.tree.write("r", "a/SKILL.md", "reused").unwrap();
    let recorder = with_flaw(&bench, Flaw::PausesBeforeFlush);
    let collector = stranger(&bench, MemoryTree::default());
    let request = Record::default();
    let mut record = recorder.record(&request).boxed();
    let mut gc = collector.gc().boxed();
    assert!((&mut record).now_or_never().is_none() && (&mut gc).now_or_never().is_none());
    block_on(record).unwrap();
    block_on(gc).unwrap();
    assert!(bench.has_blob("reused"));
}

/// 1. An undo of the oldest entry has read its blobs. 2. A trim starts. 3. The undo writes.
#[test]
fn the_oldest_entry_of_a_full_log_is_undone_while_the_collector_waits() {
    let mut bench = Bench::new();
    bench.edit("a/SKILL.md", "wanted");
    let oldest = bench.edit("a/SKILL.md", "unwanted");
    for version in 0..5 {
        bench.edit("b/SKILL.md", version);
    }
    bench.retain(|retention| {
        retention.max_log_bytes = 1000;
        retention.gc_grace = Duration::ZERO;
    });
    let undoer = with_flaw(&bench, Flaw::PausesBeforeFlush);
    let collector = stranger(&bench, MemoryTree::default());
    let request = Undo::entries([oldest.id]);
    let mut undo = undoer.undo(&request).boxed();
    let mut gc = collector.gc().boxed();
    assert!((&mut undo).now_or_never().is_none() && (&mut gc).now_or_never().is_none());
    block_on(undo).unwrap();
    assert!(block_on(gc).unwrap().dropped_entries > 2);
    assert_eq!(bench.tree.content("r", "a/SKILL.md").unwrap(), "wanted");
    bench.assert_sound();
}

/// 1. A reads the head. 2. B appends. 3. A appends, loses, and chains itself after B.
#[test]
fn a_writer_that_loses_the_race_for_the_head_chains_itself_behind_the_winner() {
    let bench = Bench::new();
    let request = Record::default();
    bench.tree.write("r", "a/SKILL.md", "one").unwrap();
    let slow = with_flaw(&bench, Flaw::PausesBeforeFlush);
    let mut record = slow.record(&request).boxed();
    assert!((&mut record).now_or_never().is_none());
    block_on(stranger(&bench, MemoryTree::new(&["other"])).record(&request)).unwrap();
    assert_eq!(block_on(record).unwrap().entries[0].seq, Some(3));
    bench.assert_sound();
}

#[test]
fn a_shared_blob_store_is_never_collected() {
    let error = block_on(with_flaw(&Bench::new(), Flaw::IsShared).gc()).unwrap_err();
    assert!(error.to_string().contains("shared"));
}

/// 1. A task holds a guard to capture. 2. The collector waits. 3. The task takes a second guard.
#[test]
fn a_waiting_collector_does_not_hold_up_a_second_capture() {
    let blobs = Bench::new().blobs;
    let first = block_on(blobs.guard(Access::Capture)).unwrap();
    let mut collector = blobs.guard(Access::Collect);
    assert!((&mut collector).now_or_never().is_none());
    let second = blobs.guard(Access::Capture).now_or_never().unwrap().unwrap();
    drop(first);
    assert!((&mut collector).now_or_never().is_none());
    drop(second);
    assert!(collector.now_or_never().is_some());
}
