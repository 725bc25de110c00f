//! The in-memory backends conform, and broken ones are caught.

use std::sync::Arc;
use std::task::Poll;

use crate::backend::*;
use crate::conformance::{check_blob_store, check_entry_log, on_a_thread};
use crate::memory::{ManualClock, MemoryBlobs, MemoryLog};
use crate::{Digest, Result};
use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::block_on;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    None,
    SwallowsBadContent,
    NeverDeletes,
    GuardsNothing,
    IsShared,
    /// Also a pause at which a test can let another operation in.
    PausesBeforeFlush,
    IgnoresTheHead,
    ChecksThenWrites,
    /// Only another thread can come between the two steps, which are a few instructions apart.
    ChecksThenWritesAtOnce,
    MendsUtf8,
    ForgetsTheCheckpoint,
    IndexMisses,
}

pub(crate) struct Flawed<T> {
    pub(crate) flaw: Flaw,
    pub(crate) sound: Arc<T>,
}

async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

#[async_trait]
impl BlobStore for Flawed<MemoryBlobs> {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        self.sound
            .put(digest, content)
            .await
            .or_else(|error| if self.flaw == Flaw::SwallowsBadContent { Ok(()) } else { Err(error) })
    }
    async fn flush(&self) -> Result<()> {
        if self.flaw == Flaw::PausesBeforeFlush {
            pause().await;
        }
        Ok(())
    }
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        self.sound.get(digest).await
    }
    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        self.sound.list()
    }
    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.sound.delete(if self.flaw == Flaw::NeverDeletes { &[] } else { digests }).await
    }
    fn is_shared(&self) -> bool {
        self.flaw == Flaw::IsShared
    }
    async fn guard(&self, access: Access) -> Result<Guard> {
        if self.flaw == Flaw::GuardsNothing { Ok(Guard::new(())) } else { self.sound.guard(access).await }
    }
}

#[async_trait]
impl EntryLog for Flawed<MemoryLog> {
    async fn head(&self) -> Result<Position> {
        self.sound.head().await
    }
    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let mended: Vec<Bytes> = lines.iter().map(|line| String::from_utf8_lossy(line).into_owned().into()).collect();
        match self.flaw {
            Flaw::IgnoresTheHead => self.sound.append(self.head().await?, lines).await,
            Flaw::ChecksThenWrites if self.head().await? == expected => {
                pause().await;
                self.sound.append(self.head().await?, lines).await
            }
            Flaw::ChecksThenWritesAtOnce if self.head().await? == expected => loop {
                if let done @ Appended::Done(_) = self.sound.append(self.head().await?, lines).await? {
                    return Ok(done);
                }
            },
            Flaw::MendsUtf8 => self.sound.append(expected, &mended).await,
            _ => self.sound.append(expected, lines).await,
        }
    }
    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.sound.oldest_first(from)
    }
    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        let most = if self.flaw == Flaw::IndexMisses && lookup != Lookup::All { 100 } else { usize::MAX };
        self.sound.newest_first(lookup).into_stream().take(most).boxed()
    }
    async fn size(&self) -> Result<u64> {
        self.sound.size().await
    }
    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        if self.flaw == Flaw::ForgetsTheCheckpoint { Ok(None) } else { self.sound.checkpoint().await }
    }
    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        self.sound.trim(last, checkpoint).await
    }
    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        self.sound.rewrite(edits).await
    }
}

fn blob_verdict(flaw: Flaw) -> String {
    let blobs = Arc::new(MemoryBlobs::new(Arc::<ManualClock>::default()));
    // Running each task to its end at once makes the overlap certain.
    let at_once = |task| std::thread::spawn(|| block_on(task)).join().unwrap();
    let spawn: crate::conformance::Spawn = if flaw == Flaw::GuardsNothing { &at_once } else { &on_a_thread };
    block_on(check_blob_store(&|| Arc::new(Flawed { flaw, sound: blobs.clone() }), spawn))
        .err()
        .map(|broken| broken.to_string())
        .unwrap_or_default()
}

fn log_verdict(flaw: Flaw) -> String {
    let log = Arc::<MemoryLog>::default();
    block_on(check_entry_log(&|| Arc::new(Flawed { flaw, sound: log.clone() }), &on_a_thread))
        .err()
        .map(|broken| broken.to_string())
        .unwrap_or_default()
}

#[test]
fn the_memory_backends_conform() {
    assert_eq!([blob_verdict(Flaw::None), log_verdict(Flaw::None)], ["", ""]);
}

#[test]
fn each_broken_blob_store_fails_the_rule_that_it_breaks() {
    for (flaw, rule) in
        [(Flaw::SwallowsBadContent, "WrongDigest"), (Flaw::NeverDeletes, "is gone"), (Flaw::GuardsNothing, "exclude")]
    {
        assert!(blob_verdict(flaw).contains(rule), "{flaw:?}");
    }
}

#[test]
fn each_broken_log_fails_the_rule_that_it_breaks() {
    let rules = ["old head", "exactly one", "byte for byte", "checkpoint", "every match"];
    let flaws =
        [Flaw::IgnoresTheHead, Flaw::ChecksThenWrites, Flaw::MendsUtf8, Flaw::ForgetsTheCheckpoint, Flaw::IndexMisses];
    for (flaw, rule) in flaws.into_iter().zip(rules) {
        assert!(log_verdict(flaw).contains(rule), "{flaw:?}");
    }
}

#[test]
fn a_gap_of_a_few_instructions_between_comparing_and_writing_is_caught() {
    assert!(log_verdict(Flaw::ChecksThenWritesAtOnce).contains("exactly one"));
}
