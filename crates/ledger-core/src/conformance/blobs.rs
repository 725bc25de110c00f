//! The rules of [`BlobStore`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};

use super::tasks::{StartingLine, require_exclusion, start, take_free_lock};
use super::{NOT_TEXT, Spawn, Verdict, Violation, checking, large_value, require, require_bytes, require_count};
use crate::backend::{Access, BlobInfo, BlobStore, BlobStoreExt, ByteStream, byte_stream};
use crate::{Digest, Error};

/// More than two pages of a listing that gives 1,000 at a time.
const MANY_BLOBS: usize = 2100;

type Open<'a> = &'a (dyn Fn() -> Arc<dyn BlobStore> + Sync);

/// Checks a [`BlobStore`]. Each call of `open` gives a handle on the same storage, which starts empty.
pub async fn check_blob_store(open: Open<'_>, spawn: Spawn<'_>) -> Result<(), Violation> {
    let store = open();
    let other = open();
    require(sizes(&*store).await?.is_empty(), "a new store lists nothing")?;
    checking("put and get", contents_come_back(&*store, &*other)).await?;
    checking("wrong content", wrong_content_is_refused(&*store)).await?;
    checking("delete", deletes_remove_only_their_blobs(&*store, &*other)).await?;
    checking("large content", large_content_comes_back(&*store, &*other)).await?;
    checking("concurrent puts", writers_do_not_collide(open, spawn)).await?;
    if !store.is_shared() {
        checking("guards of two handles", guards_exclude(&store, &other, spawn)).await?;
        checking("guards of one handle", guards_exclude(&store, &store, spawn)).await?;
    }
    checking("many blobs", nothing_stops_at_a_page(&*store, &*other)).await
}

/// The size of each listed blob.
async fn sizes(store: &dyn BlobStore) -> Verdict<BTreeMap<Digest, u64>> {
    let listing: Vec<BlobInfo> = store.list().try_collect().await?;
    let sizes: BTreeMap<_, _> = listing.iter().map(|blob| (blob.digest, blob.size)).collect();
    require_count(listing.len(), sizes.len(), "a listing has each blob once")?;
    Ok(sizes)
}

async fn require_content(store: &dyn BlobStore, content: &[u8], rule: &str) -> Verdict {
    let Some(pieces) = store.get(&Digest::of(content)).await? else { return require_bytes(None, content, rule) };
    let pieces: Vec<Bytes> = pieces.try_collect().await?;
    require_bytes(Some(&pieces.concat()), content, rule)
}

fn in_pieces(content: &Bytes, piece_bytes: usize) -> ByteStream {
    // An empty piece is not the end.
    let mut pieces = vec![Ok(Bytes::new())];
    for piece in content.chunks(piece_bytes) {
        pieces.push(Ok(content.slice_ref(piece)));
    }
    stream::iter(pieces).boxed()
}

/// Content whose source fails after `start`.
fn breaking_off_after(start: &'static str) -> ByteStream {
    stream::iter([Ok(Bytes::from(start)), Err(Error::Changed("the source".into()))]).boxed()
}

/// A digest that differs from `digest` in its last bit alone.
fn almost(digest: Digest) -> Digest {
    let mut bytes = *digest.as_bytes();
    bytes[31] ^= 1;
    Digest::from_bytes(bytes)
}

async fn contents_come_back(store: &dyn BlobStore, other: &dyn BlobStore) -> Verdict {
    let contents = [&b""[..], NOT_TEXT, b"007", "\u{feff}caf\u{e9}\r\n".as_bytes()].map(Bytes::from_static);
    for content in &contents {
        let digest = Digest::of(content);
        require(other.get(&digest).await?.is_none(), "an absent blob is `None`")?;
        store.put(&digest, in_pieces(content, 2)).await?;
        require_content(store, content, "a blob reads back exactly, even before a flush").await?;
    }
    store.put_bytes(contents[1].clone()).await?;
    store.flush().await?;

    for content in &contents {
        require_content(other, content, "after a flush, every handle reads the blob").await?;
    }
    let listed = sizes(other).await?;
    require_count(listed.len(), contents.len(), "after a flush, every handle lists each blob")?;
    let expected: BTreeMap<_, _> = contents.iter().map(|content| (Digest::of(content), content.len() as u64)).collect();
    require(listed == expected, "a listing gives each blob's digest and its size in bytes")?;

    let absent = almost(Digest::of(NOT_TEXT));
    require(store.get(&absent).await?.is_none(), "a blob is found only by its whole digest")?;
    let asked: Vec<Digest> = expected.into_keys().chain([absent]).collect();
    require(store.missing(&asked).await? == [absent], "`missing` gives the absent blobs and no others")?;
    require(store.missing(&[]).await?.is_empty(), "of no blobs, none is missing")
}

async fn wrong_content_is_refused(store: &dyn BlobStore) -> Verdict {
    let before = sizes(store).await?;
    let promised = Digest::of("promised");
    for delivered in ["delivered", "promise", ""] {
        let outcome = store.put(&promised, byte_stream(delivered)).await;
        require(matches!(outcome, Err(Error::WrongDigest(_))), "content with another digest fails with `WrongDigest`")?;
    }
    for digest in [promised, Digest::of("prom")] {
        let outcome = store.put(&digest, breaking_off_after("prom")).await;
        require(outcome.is_err(), "an error in the content fails the put")?;
    }
    store.flush().await?;
    require(store.get(&promised).await?.is_none() && sizes(store).await? == before, "a failed put stores nothing")?;

    store.put_bytes("promised".into()).await?;
    require_content(store, b"promised", "a put that failed can be made again").await?;
    for wrong in [byte_stream("delivered"), breaking_off_after("prom")] {
        // A store that has the blob need not read the content, so this may succeed.
        let _ = store.put(&promised, wrong).await;
        store.flush().await?;
        require_content(store, b"promised", "a put of wrong content leaves the right blob alone").await?;
    }
    Ok(())
}

async fn deletes_remove_only_their_blobs(store: &dyn BlobStore, other: &dyn BlobStore) -> Verdict {
    let kept = sizes(store).await?;
    let doomed = store.put_bytes("doomed".into()).await?;
    store.flush().await?;
    require_content(store, b"doomed", "a blob reads back exactly").await?;

    other.delete(&[]).await?;
    other.delete(&[almost(Digest::of(NOT_TEXT)), doomed]).await?;
    require(store.get(&doomed).await?.is_none(), "a deleted blob is gone")?;
    require(store.missing(&[doomed]).await? == [doomed], "a deleted blob is missing")?;
    require(sizes(store).await? == kept, "a delete removes the given blobs from the listing, and no others")?;

    store.put_bytes("doomed".into()).await?;
    require_content(store, b"doomed", "a blob that was deleted elsewhere can be put again").await?;
    store.delete(&[doomed]).await?;
    store.flush().await?;
    require(other.get(&doomed).await?.is_none(), "a blob that is deleted before its flush is gone after it")
}

async fn large_content_comes_back(store: &dyn BlobStore, other: &dyn BlobStore) -> Verdict {
    const PIECE_BYTES: usize = 100_003;
    let content = large_value();
    let digest = Digest::of(&content);

    let outcome = store.put(&digest, in_pieces(&content.slice(..content.len() - 1), PIECE_BYTES)).await;
    require(
        matches!(outcome, Err(Error::WrongDigest(_))),
        "large content with another digest fails with `WrongDigest`",
    )?;
    require(store.get(&digest).await?.is_none(), "a failed put stores nothing")?;

    store.put(&digest, in_pieces(&content, PIECE_BYTES)).await?;
    store.flush().await?;
    require_content(other, &content, "a large blob reads back exactly").await?;
    require(sizes(other).await?.get(&digest) == Some(&(content.len() as u64)), "a large blob is listed with its size")?;
    other.delete(&[digest]).await?;
    require(store.get(&digest).await?.is_none(), "a deleted blob is gone")
}

async fn writers_do_not_collide(open: Open<'_>, spawn: Spawn<'_>) -> Verdict {
    const WRITERS: usize = 8;
    /// Twenty contents that every writer puts, and one of its own.
    fn contents_of(writer: usize) -> impl Iterator<Item = Bytes> {
        (0..20).chain([100 + writer]).map(|number| format!("blob {number}\n").repeat(500).into())
    }

    let starting_line = StartingLine::new(WRITERS);
    let stores: Vec<_> = (0..WRITERS).map(|_| open()).collect();
    let mut writers = Vec::new();
    for (writer, store) in stores.into_iter().enumerate() {
        let starting_line = starting_line.clone();
        writers.push(start(spawn, async move {
            starting_line.wait_for_the_others().await;
            for content in contents_of(writer) {
                store.put_bytes(content.clone()).await?;
                require_content(&*store, &content, "a blob that others are also putting reads back whole").await?;
            }
            Verdict::Ok(store.flush().await?)
        }));
    }
    future::try_join_all(writers).await?;

    let store = open();
    for content in (0..WRITERS).flat_map(contents_of).collect::<BTreeSet<_>>() {
        require_content(&*store, &content, "concurrent puts lose nothing").await?;
    }
    require_content(&*store, NOT_TEXT, "a new handle reads what was put before it was opened").await
}

async fn guards_exclude(store: &Arc<dyn BlobStore>, other: &Arc<dyn BlobStore>, spawn: Spawn<'_>) -> Verdict {
    use Access::{Capture, Collect};
    const RELEASED: &str = "dropping a guard releases its lock";
    let guard = |store: &Arc<dyn BlobStore>, access| {
        let store = store.clone();
        async move { store.guard(access).await }
    };

    let exclusions = [
        (Capture, Collect, "a guard to capture excludes a guard to collect"),
        (Collect, Capture, "a guard to collect excludes a guard to capture"),
        (Collect, Collect, "a guard to collect excludes another guard to collect"),
    ];
    for (first, second, rule) in exclusions {
        let held = take_free_lock(spawn, guard(store, first), RELEASED).await?;
        require_exclusion(spawn, held, guard(other, second), rule).await?;
    }

    let held = take_free_lock(spawn, guard(store, Capture), RELEASED).await?;
    drop(take_free_lock(spawn, guard(other, Capture), "many may hold a guard to capture at once").await?);
    let rule = "a guard to capture still excludes a guard to collect when another capture has ended";
    require_exclusion(spawn, held, guard(other, Collect), rule).await
}

async fn nothing_stops_at_a_page(store: &dyn BlobStore, other: &dyn BlobStore) -> Verdict {
    const PUTS_AT_ONCE: usize = 16;
    let before = sizes(store).await?;
    let puts = stream::iter(0..MANY_BLOBS).map(|number| store.put_bytes(format!("one of many: {number}").into()));
    let digests: Vec<Digest> = puts.buffered(PUTS_AT_ONCE).try_collect().await?;
    store.flush().await?;

    let listed = sizes(other).await?;
    require_count(listed.len(), before.len() + MANY_BLOBS, "a listing has every blob, however many")?;
    let missing = other.missing(&digests).await?;
    require_count(missing.len(), 0, "`missing` gives no blob that is there, however many it is asked about")?;

    other.delete(&digests).await?;
    require_count(sizes(store).await?.len(), before.len(), "a delete leaves none of its blobs, however many")?;
    let missing = BTreeSet::from_iter(store.missing(&digests).await?);
    require_count(missing.len(), MANY_BLOBS, "`missing` gives every absent blob, however many")
}
