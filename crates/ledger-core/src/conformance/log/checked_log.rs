//! The log under test, beside a record of what it should hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;

use super::Open;
use crate::backend::{Appended, EntryLog, Line, Lookup, Position};
use crate::conformance::{Verdict, Violation, require, require_bytes, require_count};

/// Makes each change through one handle, and checks through another that exactly that change was made.
pub(super) struct CheckedLog<'a> {
    pub(super) open: Open<'a>,
    /// The handle for the next change. The two swap after each, so that neither can rely on what it remembers.
    pub(super) writer: Arc<dyn EntryLog>,
    pub(super) reader: Arc<dyn EntryLog>,
    /// The lines as they were last read and found right.
    pub(super) lines: Vec<Line>,
    /// The checkpoint that the log should have.
    pub(super) checkpoint: Option<Bytes>,
    pub(super) head: Position,
    /// Every head that the log had before `head`.
    pub(super) old_heads: BTreeSet<Position>,
    /// Whether the log accepted a seed, and so claims that it can serve as a copy.
    pub(super) serves_as_copy: bool,
}

impl<'a> CheckedLog<'a> {
    pub(super) async fn new(open: Open<'a>) -> Verdict<Self> {
        let writer = open();
        let mut log = Self {
            open,
            head: writer.head().await?,
            writer,
            reader: open(),
            lines: Vec::new(),
            checkpoint: None,
            old_heads: BTreeSet::new(),
            serves_as_copy: false,
        };
        log.require_unchanged("a new log has no lines").await?;
        Ok(log)
    }

    /// The bytes of each line.
    pub(super) fn contents(&self) -> Vec<Bytes> {
        contents_of(&self.lines)
    }

    pub(super) async fn append(&mut self, new_lines: &[Bytes]) -> Verdict {
        let head_before = self.head;
        let Appended::Done(returned_head) = self.writer.append(head_before, new_lines).await? else {
            return Err(Violation::new("an append that expects the present head succeeds", "it lost a race to nobody"));
        };
        let count_before = self.lines.len();
        let expected = [&self.contents(), new_lines].concat();
        self.require_lines(&expected, "appended lines come back byte for byte and in order").await?;
        require(returned_head == self.head, "an append returns the new head, and every handle sees it")?;
        if new_lines.is_empty() {
            return require(self.head == head_before, "appending no lines leaves the head as it is");
        }
        require(self.head != head_before, "every append changes the head")?;

        if self.serves_as_copy {
            let rule = "in a log that takes a seed, the head is a position: above every line, and not above the next";
            let since_head: Vec<Line> = self.reader.oldest_first(head_before).try_collect().await?;
            require(since_head == self.lines[count_before..], rule)?;
            require(self.lines.iter().all(|line| line.position < self.head), rule)?;
        }
        Ok(())
    }

    /// Replaces or removes the lines with these indexes.
    pub(super) async fn rewrite(&mut self, edits: &[(usize, Option<Bytes>)]) -> Verdict {
        let mut expected: Vec<Option<Bytes>> = self.contents().into_iter().map(Some).collect();
        let mut line_edits = Vec::new();
        for (index, replacement) in edits {
            expected[*index] = replacement.clone();
            line_edits.push((self.lines[*index].clone(), replacement.clone()));
        }
        self.writer.rewrite(&line_edits).await?;
        let expected: Vec<Bytes> = expected.into_iter().flatten().collect();
        self.require_lines(&expected, "a rewrite replaces or removes its lines and keeps all others").await
    }

    /// Drops the first `count` lines.
    pub(super) async fn trim(&mut self, count: usize, checkpoint: Bytes) -> Verdict {
        self.writer.trim(&self.lines[count - 1], checkpoint.clone()).await?;
        self.checkpoint = Some(checkpoint);
        let expected = contents_of(&self.lines[count..]);
        self.require_lines(&expected, "a trim drops its line and all before it, and keeps all later ones").await
    }

    pub(super) async fn trim_everything(&mut self) -> Verdict {
        self.trim(self.lines.len(), "everything is trimmed".into()).await
    }

    pub(super) async fn require_unchanged(&mut self, rule: &str) -> Verdict {
        self.require_lines(&self.contents(), rule).await
    }

    /// Checks that the log holds `expected`, as `rule` says, and that its other answers agree with that.
    pub(super) async fn require_lines(&mut self, expected: &[Bytes], rule: &str) -> Verdict {
        let lines: Vec<Line> = self.reader.oldest_first(Position::default()).try_collect().await?;
        require_count(lines.len(), expected.len(), rule)?;
        for (line, expected) in lines.iter().zip(expected) {
            require_bytes(Some(&line.bytes), expected, rule)?;
        }
        require(lines.is_sorted_by(|a, b| a.position < b.position), "later lines have greater positions")?;

        let backwards: Vec<Line> = self.reader.newest_first(Lookup::All).try_collect().await?;
        require_count(backwards.len(), lines.len(), "`newest_first` gives every line")?;
        require(lines.iter().eq(backwards.iter().rev()), "`newest_first` is the reverse of `oldest_first`")?;

        let size: u64 = lines.iter().map(|line| line.bytes.len() as u64 + 1).sum();
        let rule = "the size is the bytes of the lines, with one for each line's end and without the checkpoint";
        require(self.reader.size().await? == size, rule)?;
        require(self.reader.torn_tail().await?.is_none(), "a log whose appends all finished has no torn tail")?;

        self.lines = lines;
        self.require_checkpoint().await?;
        self.require_no_old_head().await?;
        std::mem::swap(&mut self.writer, &mut self.reader);
        Ok(())
    }

    async fn require_checkpoint(&self) -> Verdict {
        let found = self.reader.checkpoint().await?;
        let Some(expected) = &self.checkpoint else {
            return require(found.is_none(), "a log that was never trimmed or seeded has no checkpoint");
        };
        require_bytes(found.as_deref(), expected, "the checkpoint is that of the last successful trim or seed")
    }

    async fn require_no_old_head(&mut self) -> Verdict {
        let head = self.reader.head().await?;
        require(!self.old_heads.contains(&head), "a head never comes back, even when a trim or rewrite removes lines")?;
        for handle in [self.writer.clone(), (self.open)()] {
            require(handle.head().await? == head, "every handle sees the same head, also a new one")?;
        }
        if head != self.head {
            self.old_heads.insert(self.head);
            self.head = head;
        }
        Ok(())
    }
}

pub(super) fn contents_of(lines: &[Line]) -> Vec<Bytes> {
    lines.iter().map(|line| line.bytes.clone()).collect()
}

/// Appends as a ledger does, trying again after each lost race. Returns the head that it won.
pub(super) async fn append_until_it_wins(log: &dyn EntryLog, lines: &[Bytes]) -> Verdict<Position> {
    const ATTEMPTS: usize = 100_000;
    for _ in 0..ATTEMPTS {
        let head = log.head().await?;
        if log.append(head, lines).await? != Appended::LostRace {
            return Ok(head);
        }
    }
    Err(Violation::new(
        "an append that expects the present head succeeds in the end",
        format!("it lost {ATTEMPTS} times"),
    ))
}
