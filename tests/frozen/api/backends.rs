//! An implementation of each public trait. Each has only the methods that 0.1.0 requires, so a new
//! method without a default body fails to compile, and the flows run on the default bodies.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{
    Access, Appended, Backup, BlobInfo, BlobStore, ByteStream, Cache, EntryLog, Environment, Guard, Line, LineStream,
    Lookup, OtherWriter, Position, Rows, Scan, Scope, WorkTree, byte_stream,
};
use ledger_core::memory::MemoryTree;
use ledger_core::{Change, Digest, Entry, Error, RelPath, Result, Timestamp};
use ledger_review::{Embedder, Model};
use serde_json::{Value, json};

/// Blobs in a map. It calls itself shared, so it needs no guard.
#[derive(Default)]
pub struct OwnBlobs {
    contents: Mutex<BTreeMap<Digest, Bytes>>,
}

#[async_trait]
impl BlobStore for OwnBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let pieces: Vec<Bytes> = content.try_collect().await?;
        let whole = Bytes::from(pieces.concat());
        if Digest::of(&whole) != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        self.contents.lock().unwrap().insert(*digest, whole);
        Ok(())
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let content = self.contents.lock().unwrap().get(digest).cloned();
        Ok(content.map(byte_stream))
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let mut all = Vec::new();
        for (digest, content) in self.contents.lock().unwrap().iter() {
            all.push(Ok(BlobInfo::new(*digest, content.len() as u64, Timestamp::default())));
        }
        stream::iter(all).boxed()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        for digest in digests {
            self.contents.lock().unwrap().remove(digest);
        }
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _access: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}

/// Lines in a map, by their position.
#[derive(Default)]
pub struct OwnLog {
    table: Mutex<LogTable>,
}

#[derive(Default)]
struct LogTable {
    lines: BTreeMap<u64, Bytes>,
    head: u64,
    checkpoint: Option<Bytes>,
}

impl LogTable {
    fn check_unmoved(&self, line: &Line) -> Result<()> {
        if self.lines.get(&line.position.0) != Some(&line.bytes) {
            return Err(Error::Changed(format!("line {}", line.position.0)));
        }
        Ok(())
    }

    fn lines_from(&self, from: Position) -> Vec<Result<Line>> {
        let mut lines = Vec::new();
        for (position, bytes) in self.lines.range(from.0..) {
            lines.push(Ok(Line { position: Position(*position), bytes: bytes.clone() }));
        }
        lines
    }
}

#[async_trait]
impl EntryLog for OwnLog {
    async fn head(&self) -> Result<Position> {
        Ok(Position(self.table.lock().unwrap().head))
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let mut table = self.table.lock().unwrap();
        if table.head != expected.0 {
            return Ok(Appended::LostRace);
        }
        for line in lines {
            let position = table.head;
            table.lines.insert(position, line.clone());
            table.head += 1;
        }
        Ok(Appended::Done(Position(table.head)))
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        let lines = self.table.lock().unwrap().lines_from(from);
        stream::iter(lines).boxed()
    }

    fn newest_first(&self, _lookup: Lookup) -> LineStream<'_> {
        let mut lines = self.table.lock().unwrap().lines_from(Position(0));
        lines.reverse();
        stream::iter(lines).boxed()
    }

    async fn size(&self) -> Result<u64> {
        let table = self.table.lock().unwrap();
        Ok(table.lines.values().map(|line| line.len() as u64 + 1).sum())
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        Ok(self.table.lock().unwrap().checkpoint.clone())
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let mut table = self.table.lock().unwrap();
        table.check_unmoved(last)?;
        table.checkpoint = Some(checkpoint);
        table.lines.retain(|position, _| *position > last.position.0);
        Ok(())
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let mut table = self.table.lock().unwrap();
        for (line, _) in edits {
            table.check_unmoved(line)?;
        }
        for (line, replacement) in edits {
            match replacement {
                Some(bytes) => table.lines.insert(line.position.0, bytes.clone()),
                None => table.lines.remove(&line.position.0),
            };
        }
        Ok(())
    }
}

/// Passes the required methods on to a `MemoryTree`, and no others.
pub struct OwnTree {
    pub files: MemoryTree,
}

#[async_trait]
impl WorkTree for OwnTree {
    fn roots(&self) -> Vec<String> {
        self.files.roots()
    }

    async fn lock(&self) -> Result<Guard> {
        self.files.lock().await
    }

    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan> {
        let scan = self.files.scan(root, scope).await?;
        Ok(Scan::new(scan.tree, scan.skipped))
    }

    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream> {
        self.files.read(root, path).await
    }

    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
        self.files.apply(root, changes, blobs).await
    }

    async fn journal(&self) -> Result<Option<Bytes>> {
        self.files.journal().await
    }

    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()> {
        self.files.set_journal(journal).await
    }
}

/// A clock that stands still, with ids from a counter.
#[derive(Default)]
pub struct OwnEnvironment {
    draws: AtomicU64,
}

impl OwnEnvironment {
    pub const NOW: &str = "2026-12-01T10:00:00.123456Z";
}

impl Environment for OwnEnvironment {
    fn now(&self) -> Timestamp {
        Self::NOW.parse().unwrap()
    }

    fn random(&self) -> u64 {
        self.draws.fetch_add(1, Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct OwnCache {
    values: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Cache for OwnCache {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.values.lock().unwrap().get(key).cloned()
    }

    fn put(&self, key: &str, value: &[u8]) {
        self.values.lock().unwrap().insert(key.into(), value.into());
    }
}

/// Another writer, whose whole history is one row that names one content.
pub struct OwnWriter {
    pub row: Entry,
    pub content: Bytes,
}

#[async_trait]
impl OtherWriter for OwnWriter {
    async fn rows(&self, _root: &str, cursor: Option<&Value>) -> Result<Rows> {
        let mut rows = Rows::default();
        if cursor.is_none() {
            rows.entries.push((self.row.clone(), json!("after the row")));
        }
        Ok(rows)
    }

    async fn blob(&self, _root: &str, digest: &Digest) -> Result<Option<ByteStream>> {
        if *digest != Digest::of(&self.content) {
            return Ok(None);
        }
        Ok(Some(byte_stream(self.content.clone())))
    }

    async fn backup(&self, _root: &str, _names: &[String], _time: Timestamp) -> Result<Backup> {
        Ok(Backup::default())
    }
}

/// A model that gives one reply, whatever it is asked.
pub struct OwnModel {
    pub reply: String,
}

impl Model for OwnModel {
    fn complete(&self, _instructions: &str, _input: &str) -> Result<String> {
        Ok(self.reply.clone())
    }
}

/// Finds all texts about tea alike, and unlike any other.
pub struct OwnEmbedder;

impl Embedder for OwnEmbedder {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>> {
        let mut vectors = Vec::new();
        for text in texts {
            vectors.push(if text.contains("tea") { vec![1.0, 0.0] } else { vec![0.0, 1.0] });
        }
        Ok(vectors)
    }
}
