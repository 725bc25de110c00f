//! A complete backend of your own, checked by the conformance suite and then used by a ledger.
//!
//! It is written as for a database with transactions: here two tables behind one mutex, where yours
//! would have a connection. Run it with `cargo run --example custom_backend`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::*;
use ledger_core::conformance::{check_blob_store, check_entry_log, on_a_thread};
use ledger_core::memory::MemoryTree;
use ledger_core::{Digest, Error, Ledger, Record, Result, Timestamp, Undo};
use ledger_fs::SystemEnv;

#[derive(Default)]
struct Tables {
    blobs: BTreeMap<Digest, (Bytes, Timestamp)>,
    lines: BTreeMap<u64, Bytes>,
    /// Never goes down, so that no head comes back after a trim.
    next_row: u64,
    checkpoint: Option<Bytes>,
}

#[derive(Default)]
struct Database(Mutex<Tables>);

impl Database {
    fn transaction<T>(&self, work: impl FnOnce(&mut Tables) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A cursor: each step fetches the one row that `next` picks, given the row before.
    fn cursor(&self, next: impl Fn(&Tables, Option<u64>) -> Option<u64> + Send + 'static) -> LineStream<'_> {
        let mut last = None;
        let fetch = move || {
            self.transaction(|tables| {
                let row = *last.insert(next(tables, last)?);
                Some(Ok(Line { position: Position(row), bytes: tables.lines.get(&row)?.clone() }))
            })
        };
        stream::iter(std::iter::from_fn(fetch)).boxed()
    }
}

impl Tables {
    fn check(&self, line: &Line) -> Result<()> {
        let unchanged = self.lines.get(&line.position.0) == Some(&line.bytes);
        unchanged.then_some(()).ok_or_else(|| Error::Changed(format!("row {}", line.position.0)))
    }
}

#[async_trait]
impl BlobStore for Database {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let content = Bytes::from(content.try_collect::<Vec<_>>().await?.concat());
        if Digest::of(&content) != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        self.transaction(|tables| tables.blobs.insert(*digest, (content, SystemEnv.now())));
        Ok(())
    }

    /// Each put is a committed transaction, so there is nothing left to do.
    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        Ok(self.transaction(|tables| Some(byte_stream(tables.blobs.get(digest)?.0.clone()))))
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let rows = self.transaction(|tables| tables.blobs.clone()).into_iter();
        stream::iter(rows.map(|(digest, (content, stored))| Ok(BlobInfo::new(digest, content.len() as u64, stored))))
            .boxed()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.transaction(|tables| tables.blobs.retain(|digest, _| !digests.contains(digest)));
        Ok(())
    }

    /// Other agents' ledgers use the same table. No ledger then collects, and no guard is needed.
    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}

#[async_trait]
impl EntryLog for Database {
    async fn head(&self) -> Result<Position> {
        Ok(Position(self.transaction(|tables| tables.next_row)))
    }

    /// The comparison and the insert must be one transaction.
    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        Ok(self.transaction(|tables| {
            if tables.next_row != expected.0 {
                return Appended::LostRace;
            }
            tables.lines.extend((expected.0..).zip(lines.iter().cloned()));
            tables.next_row += lines.len() as u64;
            Appended::Done(Position(tables.next_row))
        }))
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.cursor(move |tables, last| Some(*tables.lines.range(last.map_or(from.0, |row| row + 1)..).next()?.0))
    }

    /// With an index on `Lookup::keys_of`, this could skip the rows that cannot match.
    fn newest_first(&self, _: Lookup) -> LineStream<'_> {
        self.cursor(|tables, last| Some(*tables.lines.range(..last.unwrap_or(u64::MAX)).next_back()?.0))
    }

    async fn size(&self) -> Result<u64> {
        Ok(self.transaction(|tables| tables.lines.values().map(|line| line.len() as u64 + 1).sum()))
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        Ok(self.transaction(|tables| tables.checkpoint.clone()))
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        self.transaction(|tables| {
            tables.check(last)?;
            (tables.lines, tables.checkpoint) = (tables.lines.split_off(&(last.position.0 + 1)), Some(checkpoint));
            Ok(())
        })
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        self.transaction(|tables| {
            edits.iter().try_for_each(|(line, _)| tables.check(line))?;
            edits.iter().for_each(|(line, _)| _ = tables.lines.remove(&line.position.0));
            tables.lines.extend(edits.iter().filter_map(|(line, new)| Some((line.position.0, new.clone()?))));
            Ok(())
        })
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    futures::executor::block_on(async {
        let scratch = Arc::new(Database::default());
        check_blob_store(&|| scratch.clone(), &on_a_thread).await?;
        check_entry_log(&|| scratch.clone(), &on_a_thread).await?;
        println!("The backend conforms.");

        let (database, tree) = (Arc::new(Database::default()), Arc::new(MemoryTree::new(&["skills"])));
        let ledger = Ledger::new(database.clone(), database, tree.clone(), Arc::new(SystemEnv));
        tree.write("skills", "greet/SKILL.md", "Say hello.")?;
        ledger.record(&Record::default()).await?;
        tree.remove("skills", "greet")?;
        ledger.undo(&Undo::deleted_skill("greet")).await?;
        println!("The skill is back: {:?}", tree.content("skills", "greet/SKILL.md").unwrap_or_default());
        Ok(())
    })
}
