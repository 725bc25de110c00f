//! A ledger on backends that were written for 0.1.0.

use std::sync::Arc;

use bytes::Bytes;
use ledger_core::backend::BlobStoreExt;
use ledger_core::conformance::{check_blob_store, check_entry_log, on_a_thread};
use ledger_core::memory::MemoryTree;
use ledger_core::{Actor, Digest, Entry, Filter, Item, Ledger, Node, Origin, Record, Undo, action};

use super::{history, path, skill_text};
use crate::backends::{OwnBlobs, OwnCache, OwnEnvironment, OwnLog, OwnTree, OwnWriter};

pub async fn run() {
    the_backends_pass_the_conformance_suite().await;
    a_ledger_records_and_undoes_on_them().await;
    another_writers_row_is_imported_once().await;
}

fn ledger_on(tree: &Arc<OwnTree>) -> Ledger {
    let blobs = Arc::new(OwnBlobs::default());
    let log = Arc::new(OwnLog::default());
    let environment = Arc::new(OwnEnvironment::default());
    Ledger::new(blobs, log, tree.clone(), environment).with_cache(Arc::new(OwnCache::default()))
}

async fn the_backends_pass_the_conformance_suite() {
    let blobs = Arc::new(OwnBlobs::default());
    check_blob_store(&|| blobs.clone(), &on_a_thread).await.unwrap();
    let log = Arc::new(OwnLog::default());
    check_entry_log(&|| log.clone(), &on_a_thread).await.unwrap();
}

async fn a_ledger_records_and_undoes_on_them() {
    let tree = Arc::new(OwnTree { files: MemoryTree::new(&["main"]) });
    let ledger = ledger_on(&tree).with_host("own");
    tree.files.write("main", "greet/SKILL.md", "Say hello.").unwrap();
    let baseline = ledger.record(&Record::default()).await.unwrap().entries.remove(0);
    assert_eq!(baseline.action, action::BASELINE);
    assert_eq!(baseline.host, "own");
    assert_eq!(baseline.ts, OwnEnvironment::NOW);
    assert_eq!(baseline.seq, Some(1));

    tree.files.write("main", "greet/SKILL.md", "Say nothing.").unwrap();
    let edit = ledger.record(&Record::default()).await.unwrap().entries.remove(0);
    ledger.undo(&Undo::entries([edit.id])).await.unwrap();
    assert_eq!(tree.files.content("main", "greet/SKILL.md").unwrap(), "Say hello.");

    tree.files.remove("main", "greet").unwrap();
    ledger.undo(&Undo::deleted_skill("greet")).await.unwrap();
    assert_eq!(tree.files.content("main", "greet/SKILL.md").unwrap(), "Say hello.");
    assert!(ledger.verify().await.unwrap().faults.is_empty());

    // Other logs may need what this one does not name, so a shared store is never collected.
    assert!(ledger.gc().await.is_err());
}

async fn another_writers_row_is_imported_once() {
    let content = Bytes::from(skill_text("old"));
    let sha256 = Digest::of(&content);
    let mut row = Entry::new(action::DELETE, &Origin::new(Actor::Curator));
    row.id = "their-row".into();
    row.ts = "2026-11-01T10:00:00Z".into();
    row.skill = "old".into();
    row.before.push(Item::new(&path("old/SKILL.md"), Node::File { sha256, mode: None }));
    let tree = Arc::new(OwnTree { files: MemoryTree::new(&["main"]) });
    let ledger = ledger_on(&tree).with_other_writer(Arc::new(OwnWriter { row, content: content.clone() }));

    assert_eq!(ledger.record(&Record::default()).await.unwrap().imported, 1);
    assert_eq!(ledger.record(&Record::default()).await.unwrap().imported, 0);
    let mut by_curator = Filter::default();
    by_curator.actor = Some(Actor::Curator);
    let entries = history(&ledger, by_curator).await;
    assert_eq!(entries.len(), 1);
    assert!(entries[0].imported);
    assert_eq!(ledger.blobs().get_bytes(&sha256, "old/SKILL.md").await.unwrap(), content);

    ledger.undo(&Undo::entries(["their-row"])).await.unwrap();
    assert_eq!(tree.files.content("main", "old/SKILL.md").unwrap(), content);
}
