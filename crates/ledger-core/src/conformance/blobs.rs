//! The rules of [`BlobStore`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future};

use super::{Spawn, Verdict, Violation, require, start};
use crate::backend::{Access, BlobStore, BlobStoreExt, byte_stream};
use crate::{Digest, Error};

type Open<'a> = &'a (dyn Fn() -> Arc<dyn BlobStore> + Sync);

/// Checks a [`BlobStore`]. Each call of `open` gives a handle on the same storage, which starts empty.
pub async fn check_blob_store(open: Open<'_>, spawn: Spawn<'_>) -> Result<(), Violation> {
    let store = open();
    require(listed(&*store).await?.is_empty(), "a new store lists nothing")?;
    contents_come_back(&*store, &*open()).await?;
    bad_content_is_refused(&*store).await?;
    writers_do_not_collide(open, spawn).await?;
    if !store.is_shared() {
        guards_exclude(open, spawn, Access::Capture, Access::Collect).await?;
        guards_exclude(open, spawn, Access::Collect, Access::Capture).await?;
    }
    Ok(())
}

async fn listed(store: &dyn BlobStore) -> Verdict<BTreeMap<Digest, u64>> {
    Ok(store.list().map_ok(|blob| (blob.digest, blob.size)).try_collect().await?)
}

async fn holds(store: &dyn BlobStore, content: &[u8]) -> bool {
    store.get_bytes(&Digest::of(content), "a test blob").await.is_ok()
}

async fn contents_come_back(store: &dyn BlobStore, other: &dyn BlobStore) -> Verdict {
    // Large enough for a store that uploads in parts to use more than one.
    let large: Bytes = (0..=250).collect::<Vec<u8>>().repeat(70_000).into();
    let contents = [Bytes::new(), Bytes::from_static(b"\0\xff\r\n"), large];
    for content in &contents {
        let pieces: Vec<_> = content.chunks(100_003).map(|piece| Ok(content.slice_ref(piece))).collect();
        store.put(&Digest::of(content), futures::stream::iter(pieces).boxed()).await?;
        require(holds(store, content).await, "a blob reads back exactly, even before a flush")?;
    }
    store.put_bytes(contents[1].clone()).await?;
    store.flush().await?;
    let expected: BTreeMap<_, _> = contents.iter().map(|content| (Digest::of(content), content.len() as u64)).collect();
    require(listed(other).await? == expected, "after a flush, every handle lists each blob with its size")?;

    let (doomed, absent) = (Digest::of(&contents[2]), Digest::of("absent"));
    require(store.get(&absent).await?.is_none(), "an absent blob is `None`")?;
    require(store.missing(&[doomed, absent]).await? == [absent], "only an absent blob is missing")?;
    other.delete(&[absent, doomed]).await?;
    require(store.get(&doomed).await?.is_none(), "a deleted blob is gone")?;
    require(listed(store).await?.len() == 2, "a delete removes only the given blobs")?;
    other.delete(&[Digest::of(&contents[1])]).await?;
    store.put_bytes(contents[1].clone()).await?;
    require(holds(store, &contents[1]).await, "a blob that was deleted elsewhere can be put again")
}

async fn bad_content_is_refused(store: &dyn BlobStore) -> Verdict {
    let promised = Digest::of("promised");
    let outcome = store.put(&promised, byte_stream("delivered")).await;
    require(matches!(outcome, Err(Error::WrongDigest(_))), "content with another digest fails with `WrongDigest`")?;
    let broken = futures::stream::iter([Ok(Bytes::from("prom")), Err(Error::Changed("the source".into()))]);
    require(store.put(&promised, broken.boxed()).await.is_err(), "an error in the content fails the put")?;
    store.flush().await?;
    require(store.get(&promised).await?.is_none(), "a failed put stores nothing")
}

async fn writers_do_not_collide(open: Open<'_>, spawn: Spawn<'_>) -> Verdict {
    let content = |number: usize| Bytes::from(format!("blob {number}\n").repeat(500));
    let writer = |own: usize| {
        let store = open();
        start(spawn, async move {
            for number in (0..5).chain([100 + own]) {
                store.put_bytes(content(number)).await?;
                require(
                    holds(&*store, &content(number)).await,
                    "a blob that others are also putting reads back whole",
                )?;
            }
            Ok::<_, Violation>(store.flush().await?)
        })
    };
    future::try_join_all((0..8).map(writer)).await?;
    for number in (0..5).chain(100..108) {
        require(holds(&*open(), &content(number)).await, "concurrent puts lose nothing")?;
    }
    Ok(())
}

async fn guards_exclude(open: Open<'_>, spawn: Spawn<'_>, first: Access, second: Access) -> Verdict {
    let (store, other, held) = (open(), open(), Arc::new(AtomicBool::new(true)));
    let guard = store.guard(first).await?;
    if first == Access::Capture {
        drop(other.guard(Access::Capture).await?);
    }
    let (asking, asked) = futures::channel::oneshot::channel();
    let still_held = held.clone();
    let overlap = start(spawn, async move {
        let _ = asking.send(());
        other.guard(second).await.map(|_guard| still_held.load(SeqCst))
    });
    let _ = asked.await;
    // Work that gives a guard which excludes nothing the time to show it.
    for _ in 0..200 {
        listed(&*store).await?;
    }
    held.store(false, SeqCst);
    drop(guard);
    require(!overlap.await?, "a guard to collect and a guard to capture exclude each other")
}
