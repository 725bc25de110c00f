//! The local backends keep the traits' promises.

use std::sync::Arc;

use futures::executor::block_on;
use ledger_core::conformance::{check_blob_store, check_entry_log, on_a_thread};

use crate::{FsBlobs, FsLog, Patience};

#[test]
fn blobs_on_disk_conform() {
    let store = tempfile::tempdir().unwrap();
    block_on(check_blob_store(&|| Arc::new(FsBlobs::new(store.path(), Patience::default())), &on_a_thread)).unwrap();
}

#[test]
fn a_log_on_disk_conforms() {
    let store = tempfile::tempdir().unwrap();
    block_on(check_entry_log(&|| Arc::new(FsLog::new(store.path(), Patience::default())), &on_a_thread)).unwrap();
}
