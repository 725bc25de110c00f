//! Syncs to a bucket, which has to hold the same history whatever has happened to the store or to the stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_core::Digest;
use ledger_core::backend::BlobStore;
use ledger_core::memory::ManualClock;
use ledger_objstore::object_store::memory::InMemory;
use ledger_objstore::object_store::{ObjectStore, ObjectStoreExt};
use ledger_objstore::{Bucket, HostStatus, SignedSync, SyncState};
use ledger_sign::SigningKey;

use super::run::Run;

pub(super) struct Remote {
    objects: Arc<InMemory>,
    /// It remembers what it has seen, as a reader does.
    bucket: Bucket,
    host: String,
    state: SyncState,
}

impl Remote {
    fn new() -> Self {
        let objects = Arc::new(InMemory::new());
        let bucket = Bucket::new(objects.clone(), Arc::<ManualClock>::default());
        Self { objects, bucket, host: "h".into(), state: SyncState::default() }
    }

    pub(super) fn synced_through(&self) -> u64 {
        self.state.mark.seq
    }
}

pub(super) fn sync(run: &mut Run) {
    run.trace.push("sync".into());
    sync_and_compare(run, false);
}

pub(super) fn vandalize_and_repair(run: &mut Run) {
    // A host whose log has lost what it synced leaves that stream for a new one, and so would not mend it.
    sync(run);
    let Some(remote) = &run.remote else { return };
    let folder = format!("hosts/{}/log", remote.host).into();
    let objects: Vec<_> = block_on(remote.objects.list(Some(&folder)).try_collect()).unwrap();
    let key = &run.rng.choice(&objects).unwrap().location;
    run.trace.push(format!("spoil {key}, and repair"));
    block_on(remote.objects.put(key, run.rng.choice(["", "junk"]).unwrap().into())).unwrap();
    sync_and_compare(run, true);
}

fn sync_and_compare(run: &mut Run, repair: bool) {
    let before = run.facts();
    let ledger = run.ledger();
    let mut remote = run.remote.take().unwrap_or_else(Remote::new);
    let signed = SignedSync { key: &SigningKey::from_seed(&[1; 32]), status: &HostStatus::default(), repair };
    let synced = loop {
        let synced =
            block_on(remote.bucket.sync_as(&ledger, &remote.host, &mut remote.state, &|_| Ok(()), Some(signed)))
                .unwrap();
        if !synced.pushed.diverged {
            break synced;
        }
        assert!(run.is_damaged && !repair && remote.host.len() < 20, "it left its stream for no reason");
        remote.host += "+";
    };
    assert_eq!(synced.problem, None);
    assert_eq!(run.facts(), before, "a sync changed the store");

    let stream = block_on(async { remote.bucket.reader().await?.fetch(&remote.host).await }).unwrap();
    // The spoilt object may have had the last copy of entries that the log has lost. That has to be reported, and it is.
    if repair && run.is_damaged && stream.damage.as_ref().is_some_and(|damage| damage.contains("has a gap")) {
        run.outcomes.push("repair of a stream: entries lost in both places".into());
        return;
    }
    assert_eq!([&stream.damage, &stream.unsigned_end], [&None; 2]);
    let state = run.state();
    assert!(stream.state().trees().eq(state.trees()), "untrue success: the bucket has other skills");

    let blobs: BTreeSet<Digest> =
        block_on(remote.bucket.blobs().list().map_ok(|blob| blob.digest).try_collect()).unwrap();
    assert!(blobs.is_disjoint(&run.redacted), "redacted content is in the bucket");
    for (root, tree) in state.trees() {
        for (path, digest) in tree.iter().filter_map(|(path, node)| Some((path, node.digest()?))) {
            if path.name() == b".env" {
                assert!(!blobs.contains(&digest), "the secret {root}:{path} was uploaded");
            } else if !state.is_local_root(root) && before.blobs.contains(&digest) {
                assert!(blobs.contains(&digest), "untrue success: the bucket lacks {root}:{path}");
            }
        }
    }
    run.outcomes.push(format!("{}: done", if repair { "repair of a stream" } else { "sync" }));
    run.remote = Some(remote);
}
