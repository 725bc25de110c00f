//! Writers, trims and two collectors, interleaved by a seed over a faulty store.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use futures::executor::block_on;
use futures::future::LocalBoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use ledger_core::backend::*;
use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{Digest, Filter, Ledger, Mark, Record, Result, Retention};
use ledger_objstore::{Bucket, BucketBlobs};

use crate::faulty::Faulty;

/// The bucket's blobs, for a writer that believes whatever it has once seen or put there.
struct Trusting(BucketBlobs, std::sync::Mutex<Vec<Digest>>);

#[async_trait]
impl BlobStore for Trusting {
    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let second_check = std::mem::replace(&mut *self.1.lock().unwrap(), digests.into()) == digests;
        if second_check { Ok(Vec::new()) } else { self.0.missing(digests).await }
    }
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        self.0.put(digest, content).await
    }
    async fn flush(&self) -> Result<()> {
        Ok(())
    }
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        self.0.get(digest).await
    }
    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        self.0.list()
    }
    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.0.delete(digests).await
    }
    fn is_shared(&self) -> bool {
        true
    }
    async fn guard(&self, access: Access) -> Result<Guard> {
        self.0.guard(access).await
    }
}

struct Host {
    name: &'static str,
    tree: Arc<MemoryTree>,
    ledger: Ledger,
    /// As saved on its disk.
    mark: std::sync::Mutex<Mark>,
}

struct World {
    clock: Arc<ManualClock>,
    store: Faulty,
    hosts: [Host; 2],
    second_check: bool,
    synced: Cell<usize>,
}

impl World {
    fn bucket(&self) -> Bucket {
        Bucket::new(Arc::new(self.store.clone()), self.clock.clone())
    }

    /// Few contents, so that a writer often reuses a blob that a collector is after.
    async fn write(&self, host: &Host, content: u8, trim: bool) -> Result<()> {
        host.tree.write("r", "a/SKILL.md", vec![content])?;
        host.ledger.record(&Record::default()).await?;
        let bucket = self.bucket();
        let blobs: Arc<dyn BlobStore> = if self.second_check {
            Arc::new(bucket.blobs())
        } else {
            Arc::new(Trusting(bucket.blobs(), Default::default()))
        };
        let copy = Ledger::new(
            blobs,
            Arc::new(bucket.host_log(host.name)),
            Arc::new(MemoryTree::default()),
            self.clock.clone(),
        );
        let mut mark = host.mark.lock().unwrap().clone();
        let saved = &host.mark;
        let mut save = |mark: &Mark| {
            saved.lock().unwrap().clone_from(mark);
            Ok(())
        };
        let pushed = host.ledger.push(&copy, &mut mark, &Default::default(), &mut save).await?;
        assert!(!pushed.diverged);
        self.synced.set(self.synced.get() + pushed.entries);
        if trim {
            let mut retention = Retention::default();
            retention.max_log_bytes = 1;
            copy.with_retention(retention).trim().await?;
        }
        Ok(())
    }

    fn task(&self, index: usize, rng: &mut Rng) -> LocalBoxFuture<'_, ()> {
        match self.hosts.get(index) {
            Some(host) => self.write(host, rng.u8(0..6), rng.bool()).map(drop).boxed_local(),
            None => async { drop(self.bucket().gc(Duration::from_secs(3600)).await) }.boxed_local(),
        }
    }

    /// Whether every synced entry that a stream still holds has readable blobs.
    fn is_whole(&self) -> bool {
        let bucket = Bucket::new(self.store.inner.clone(), self.clock.clone());
        self.hosts.iter().all(|host| {
            let (stream, synced) = (bucket.ledger(bucket.host_log(host.name)), host.mark.lock().unwrap().seq);
            let entries: Vec<_> =
                block_on(async { stream.history(Filter::default()).await?.try_collect().await }).unwrap();
            assert!(block_on(stream.state()).unwrap().seq() >= synced);
            let items = entries.iter().filter(|entry| entry.seq <= Some(synced)).flat_map(|entry| entry.items());
            items
                .filter_map(|item| item.node.as_ref()?.digest())
                .all(|digest| block_on(bucket.blobs().get_bytes(&digest, "")).is_ok())
        })
    }
}

/// Returns whether nothing was ever lost, and how many entries were synced.
fn simulate(seed: u64, second_check: bool) -> (bool, usize) {
    let (rng, clock) = (&mut Rng::with_seed(seed), Arc::<ManualClock>::default());
    let host = |name| {
        let tree = Arc::new(MemoryTree::new(&["r"]));
        let ledger = Ledger::new(
            Arc::new(MemoryBlobs::new(clock.clone())),
            Arc::<MemoryLog>::default(),
            tree.clone(),
            clock.clone(),
        );
        Host { name, tree, ledger, mark: Default::default() }
    };
    let world = World {
        store: Faulty::new(clock.clone(), seed, 150),
        hosts: [host("a"), host("b")],
        clock: clock.clone(),
        second_check,
        synced: 0.into(),
    };
    let mut tasks: Vec<_> = (0..4).map(|index| (world.task(index, rng), 0)).collect();
    for step in 0..3000 {
        let index = rng.usize(0..4);
        let (task, stalled_until) = &mut tasks[index];
        match rng.u32(0..300) {
            _ if step < *stalled_until => {}
            0 => *task = world.task(index, rng),
            1..=3 => *stalled_until = step + rng.usize(0..if index < 2 { 1200 } else { 200 }),
            4..=9 => clock.advance(Duration::from_secs(13 * 3600)),
            _ if task.now_or_never().is_none() => {}
            _ if !world.is_whole() => return (false, world.synced.get()),
            _ => *task = world.task(index, rng),
        }
    }
    (world.is_whole(), world.synced.get())
}

#[test]
fn every_synced_entrys_blobs_stay_readable() {
    let seeds = std::env::var("SKLEDGER_TEST_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let synced = (0..seeds).map(|seed| match simulate(seed, true) {
        (true, synced) => synced,
        _ => panic!("seed {seed} lost a blob"),
    });
    assert!(synced.sum::<usize>() as u64 > 5 * seeds);
}

#[test]
fn without_the_writers_second_check_the_simulation_finds_the_loss() {
    assert!((0..1000).any(|seed| !simulate(seed, false).0));
}
