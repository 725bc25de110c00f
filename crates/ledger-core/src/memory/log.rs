//! An [`EntryLog`] in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;

use super::lock_mutex;
use crate::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use crate::{Error, Result};

/// Lines in a map.
#[derive(Default)]
pub struct MemoryLog(Mutex<Lines>);

impl fmt::Debug for MemoryLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryLog").finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Lines {
    lines: BTreeMap<Position, Bytes>,
    head: Position,
    checkpoint: Option<Bytes>,
}

impl Lines {
    fn starting_at(&self, first: Position) -> Vec<Result<Line>> {
        self.lines.range(first..).map(|(&position, bytes)| Ok(Line { position, bytes: bytes.clone() })).collect()
    }

    fn check_unmoved(&self, line: &Line) -> Result<()> {
        if self.lines.get(&line.position) != Some(&line.bytes) {
            return Err(Error::Changed("the log".into()));
        }
        Ok(())
    }
}

#[async_trait]
impl EntryLog for MemoryLog {
    async fn head(&self) -> Result<Position> {
        Ok(lock_mutex(&self.0).head)
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        let log = &mut *lock_mutex(&self.0);
        if log.head != expected {
            return Ok(Appended::LostRace);
        }
        for line in lines {
            log.lines.insert(log.head, line.clone());
            log.head.0 += 1;
        }
        Ok(Appended::Done(log.head))
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        futures::stream::iter(lock_mutex(&self.0).starting_at(from)).boxed()
    }

    fn newest_first(&self, _: Lookup) -> LineStream<'_> {
        futures::stream::iter(lock_mutex(&self.0).starting_at(Position(0)).into_iter().rev()).boxed()
    }

    async fn size(&self) -> Result<u64> {
        Ok(lock_mutex(&self.0).lines.values().map(|line| line.len() as u64 + 1).sum())
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        Ok(lock_mutex(&self.0).checkpoint.clone())
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        lock_mutex(&self.0).checkpoint = Some(checkpoint);
        Ok(())
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        let mut log = lock_mutex(&self.0);
        log.check_unmoved(last)?;
        log.checkpoint = Some(checkpoint);
        log.lines.retain(|position, _| *position > last.position);
        Ok(())
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let mut log = lock_mutex(&self.0);
        for (line, replacement) in edits {
            log.check_unmoved(line)?;
            match replacement {
                Some(bytes) => log.lines.insert(line.position, bytes.clone()),
                None => log.lines.remove(&line.position),
            };
        }
        Ok(())
    }
}
