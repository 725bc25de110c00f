//! A ledger in memory with one root, `r`.

use std::sync::Arc;

use crate::backend::{BlobStore, EntryLog, Position};
use crate::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use crate::{Digest, Entry, Ledger, Record, Retention};
use bytes::Bytes;
use futures::TryStreamExt;
use futures::executor::block_on;

pub(crate) struct Bench {
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) blobs: Arc<MemoryBlobs>,
    pub(crate) log: Arc<MemoryLog>,
    pub(crate) tree: Arc<MemoryTree>,
    pub(crate) ledger: Ledger,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let clock = Arc::new(ManualClock::new("2026-12-01T00:00:00Z".parse().unwrap()));
        let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
        let log = Arc::<MemoryLog>::default();
        let tree = Arc::new(MemoryTree::new(&["r"]));
        let ledger = Ledger::new(blobs.clone(), log.clone(), tree.clone(), clock.clone());
        block_on(ledger.record(&Record::default())).unwrap();
        Self { clock, blobs, log, tree, ledger }
    }

    pub(crate) fn retain(&mut self, change: impl FnOnce(&mut Retention)) {
        let mut retention = self.ledger.retention().clone();
        change(&mut retention);
        self.ledger = self.ledger.clone().with_retention(retention);
    }

    pub(crate) fn edit(&self, path: &str, text: impl ToString) -> Entry {
        self.tree.write("r", path, text.to_string()).unwrap();
        self.record()
    }

    pub(crate) fn record(&self) -> Entry {
        block_on(self.ledger.record(&Record::default())).unwrap().entries.pop().unwrap()
    }

    pub(crate) fn lines(&self) -> Vec<Bytes> {
        block_on(self.log.oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect()).unwrap()
    }

    pub(crate) fn size(&self) -> u64 {
        block_on(self.log.size()).unwrap()
    }

    pub(crate) fn append_raw(&self, line: impl Into<Bytes>) {
        let _ = block_on(async { self.log.append(self.log.head().await?, &[line.into()]).await }).unwrap();
    }

    pub(crate) fn has_blob(&self, content: &str) -> bool {
        block_on(self.blobs.get(&Digest::of(content))).unwrap().is_some()
    }

    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        assert_eq!(block_on(self.ledger.verify()).unwrap().faults, []);
    }
}
