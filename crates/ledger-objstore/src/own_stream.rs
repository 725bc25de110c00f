//! A host's check of its own stream, before it adds to it.
//!
//! One page of a listing is compared with what the host has written. Only if they differ is the stream read.

use std::collections::BTreeMap;
use std::sync::Arc;

use ledger_core::backend::{EntryLog, Position};
use ledger_core::memory::{MemoryBlobs, MemoryLog};
use ledger_core::{Digest, FaultKind, Ledger, Link, Mark, Pushed, Result};

use crate::bucket::Bucket;
use crate::failure::is_the_writers_fault;
use crate::head::{Anchor, Head, HeadFile};
use crate::keys;
use crate::listing::{EVERY_BLOCK, Listing, block_of};
use crate::log::{object_number, position_of, start_of_next_object};
use crate::reading::{Finding, Reading, Source};
use crate::sync_state::{OwnFault, SyncState};
use crate::view::Contents;

/// Whose a stream turns out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    ThisHost,
    /// A clone has added to it, or this host has lost what it once synced.
    Another,
}

/// The digest of each line that a host's own log has.
struct OwnLines {
    by_seq: BTreeMap<u64, Option<Digest>>,
    trimmed_through: u64,
}

impl OwnLines {
    async fn of(ledger: &Ledger) -> Result<Self> {
        let audit = ledger.audit().await?;
        let mut by_seq = BTreeMap::from([audit.start(), (0, None)]);
        by_seq.extend(audit.links().iter().map(|link| (link.seq, Some(link.hash))));
        Ok(Self { by_seq, trimmed_through: audit.start().0 })
    }

    fn has(&self, anchor: Anchor) -> bool {
        self.by_seq.get(&anchor.seq) == Some(&anchor.hash)
    }

    /// Release 0.1.0 saved no digest with its mark.
    fn anchor_of(&self, mark: &Mark) -> Option<Anchor> {
        let hash = if mark.line().is_some() { mark.line() } else { *self.by_seq.get(&mark.seq)? };
        Some(Anchor { seq: mark.seq, hash })
    }

    /// How `reading` falls short of these lines, which were synced up to `mark`.
    fn check(&self, reading: &Reading, mark: &Mark) -> Vec<Finding> {
        let mut findings =
            Vec::from_iter(self.anchor_of(mark).and_then(|tip| reading.check_anchor(tip, Source::Owner)));
        // With its tip and an unbroken chain the stream is right, and any line that differs was changed in this log.
        if findings.is_empty() && reading.audit.faults().is_empty() {
            return findings;
        }
        let differs =
            |link: &&Link| link.seq < mark.seq && self.by_seq.get(&link.seq).is_some_and(|own| *own != Some(link.hash));
        if let Some(link) = reading.audit.links().iter().find(differs) {
            let problem =
                format!("history was rewritten: seq {} is the first line that differs from this host's own", link.seq);
            let place = reading.view.locate(link.position);
            findings
                .insert(0, reading.finding(&format!("differs {}", link.hash), FaultKind::BrokenChain, place, problem));
        }
        findings
    }
}

/// How `reading` falls short of what `ledger` has synced up to `mark`.
pub(crate) async fn check_against_own_lines(reading: &Reading, ledger: &Ledger, mark: &Mark) -> Result<Vec<Finding>> {
    Ok(OwnLines::of(ledger).await?.check(reading, mark))
}

pub(crate) struct OwnStream<'a> {
    pub(crate) bucket: &'a Bucket,
    pub(crate) ledger: &'a Ledger,
    /// This host's public key, if it signs.
    pub(crate) key: Option<String>,
    pub(crate) state: &'a mut SyncState,
    /// What was found in the bucket already, or uploaded on the way.
    pub(crate) pushed: Pushed,
}

impl OwnStream<'_> {
    /// Whether one page of a listing shows the stream as this host left it.
    ///
    /// An idle sync looks at the end, where a clone would write. Any other finds a clone by appending, and takes the
    /// pages of a long stream in turn.
    pub(crate) async fn looks_untouched(&mut self, is_idle: bool) -> Result<bool> {
        let state = &mut *self.state;
        let Some(expected) = &state.listing else { return Ok(false) };
        let last_page = block_of(object_number(state.mark.head())).saturating_sub(1);
        let first = if is_idle { last_page } else { state.next_block.min(last_page) };
        let (listing, covered) =
            match Listing::of_one_page(&self.bucket.client, &keys::host_log(&state.host), first).await {
                Err(error) if is_the_writers_fault(&error) => return Ok(false),
                listed => listed?,
            };
        if !is_idle {
            state.next_block = if covered.end == EVERY_BLOCK.end { 0 } else { covered.end };
        }
        Ok(expected.is_borne_out_by(&listing.fingerprint(), &covered))
    }

    /// Reads the whole stream. If it is this host's, the state then says what is wrong with it and where to go on.
    pub(crate) async fn read(&mut self) -> Result<(Owner, Reading)> {
        let head = self.bucket.read_head(&self.state.host, &self.state.bucket_id).await?;
        let no_blobs = Arc::new(MemoryBlobs::new(self.bucket.env.clone()));
        let reading = self.bucket.read_stream(keys::host_log(&self.state.host), no_blobs, Contents::Drop).await?;
        let is_untouched = reading.is_readable() && reading.view.listing.is_empty();
        if is_untouched && !self.state.mark.has_begun() && head.signed().is_none_or(|head| head.seq == 0) {
            return Ok((Owner::ThisHost, reading));
        }
        let own = OwnLines::of(self.ledger).await?;
        let own_head = head.signed().filter(|head| Some(&head.key) == self.key.as_ref());
        // A clone that was made before the host had a key makes one of its own. The first to sign keeps the stream.
        let is_signed_by_another = self.key.is_some() && head.signed().is_some() && own_head.is_none();
        if is_signed_by_another && self.state.signed_with.is_none() {
            return Ok((Owner::Another, reading));
        }
        if own_head.is_some_and(|head| is_a_clones(head, &own, &self.state.mark, &reading)) {
            return Ok((Owner::Another, reading));
        }
        let known = self.catch_up_with(own_head.filter(|head| own.has(head.anchor())), &reading).await?;
        // Anyone who can write the bucket can continue a chain. A clone of a host that signs shows itself by its head.
        let signs = self.state.signed_with.is_some() || own_head.is_some();
        let mark = if known.has_begun() {
            follow_own_lines(&own, &known, signs, &reading)
        } else if self.state.signed_with.is_some() {
            follow_own_lines(&own, &start_of_stream(&own, &reading), signs, &reading)
        } else {
            join(&own, &head, &reading)
        };
        let Some(mark) = mark else { return Ok((Owner::Another, reading)) };
        if mark.seq > known.seq || !known.has_begun() {
            // These lines were appended by a sync that did not live to check their blobs again.
            let from = if known.has_begun() {
                Mark::at(known.seq, known.line(), Position::default())
            } else {
                Mark::default()
            };
            self.push_into_memory(from).await?;
            self.pushed.entries += own.by_seq.keys().filter(|seq| known.seq < **seq && **seq <= mark.seq).count();
        }

        let state = &mut *self.state;
        let free = reading.view.listing.first_free(object_number(mark.head()));
        state.mark = Mark::at(mark.seq, own.anchor_of(&mark).and_then(|tip| tip.hash), position_of(free, 0));
        let mut findings = own.check(&reading, &state.mark);
        findings.extend(reading.check_checkpoint(state.checkpoint));
        findings.extend(reading.own_findings());
        if let Some(link) = reading.audit.links().iter().find(|link| link.seq > mark.seq) {
            let problem = format!("this host has not written the entry with seq {} there", link.seq);
            findings.push(reading.unsigned_end(link, problem));
        }
        state.faults = findings.iter().take(OwnFault::MOST_KEPT).map(OwnFault::of).collect();
        state.listing = Some(reading.view.listing.fingerprint());
        Ok((Owner::ThisHost, reading))
    }

    /// How far this host is known to have come: by its saved state, or by its own `head` if that is ahead, as after the state
    /// was lost. It also settles which checkpoint is this host's.
    async fn catch_up_with(&mut self, head: Option<&Head>, reading: &Reading) -> Result<Mark> {
        let state = &mut *self.state;
        let mut mark = state.mark.clone();
        if let Some(head) = head.filter(|head| is_ahead(head, &mark)) {
            mark = Mark::at(head.seq, head.hash, position_of(head.objects, 0));
            state.checkpoint = head.checkpoint;
            state.lost_through = head.lost_through;
        } else if state.listing.is_none() {
            // This host has just trimmed, or ran release 0.1.0 so far.
            state.checkpoint = reading.checkpoint;
        }
        let of_own_log = self.ledger.log().checkpoint().await?.map(Digest::of);
        if of_own_log.is_some() && reading.checkpoint == of_own_log {
            state.checkpoint = of_own_log;
        }
        Ok(mark)
    }

    /// A push whose blobs go to the bucket, and whose lines go to the log that it returns.
    pub(crate) async fn push_into_memory(&mut self, mut from: Mark) -> Result<Arc<MemoryLog>> {
        let lines = Arc::new(MemoryLog::default());
        let mut pushed = self
            .ledger
            .push(&self.bucket.ledger_on(lines.clone()), &mut from, &self.state.redacted, &mut |_| Ok(()))
            .await?;
        // The entries have gone nowhere.
        pushed.entries = 0;
        self.pushed.add(pushed);
        Ok(lines)
    }
}

/// Whether `head`, which has this host's key, ends a history that the stream has and this host has not.
fn is_a_clones(head: &Head, own: &OwnLines, mark: &Mark, reading: &Reading) -> bool {
    let has_another_line_there = own.by_seq.contains_key(&head.seq) && head.seq <= mark.seq;
    let is_beyond = head.seq > mark.seq && head.seq >= own.trimmed_through;
    !own.has(head.anchor()) && (is_beyond || has_another_line_there) && reading.has(head.anchor())
}

fn is_ahead(head: &Head, mark: &Mark) -> bool {
    !mark.has_begun() || (head.seq >= mark.seq && head.objects > object_number(mark.head()))
}

/// Where the lines begin, if the stream has a checkpoint that stands for lines of this host.
fn start_of_stream(own: &OwnLines, reading: &Reading) -> Mark {
    let (seq, hash) = reading.audit.start();
    if own.has(Anchor { seq, hash }) { Mark::at(seq, hash, Position::default()) } else { Mark::default() }
}

/// For a host that remembers nothing of the stream: it is its own if it ends with a line that the host has.
fn join(own: &OwnLines, head: &HeadFile, reading: &Reading) -> Option<Mark> {
    let tip = reading.tip();
    let has_anything = !reading.audit.links().is_empty() || reading.checkpoint.is_some();
    let is_promised_to_another = head.signed().is_some_and(|head| head.seq > tip.seq && !own.has(head.anchor()));
    if !has_anything || is_promised_to_another || !own.has(tip) {
        return None;
    }
    Some(Mark::at(tip.seq, tip.hash, position_of(reading.view.end(), 0)))
}

/// Moves `mark` past this host's lines that stand beyond it. Unless the host `signs`, it is `None` if another's line
/// follows on from them.
fn follow_own_lines(own: &OwnLines, mark: &Mark, signs: bool, reading: &Reading) -> Option<Mark> {
    let mut tip = own.anchor_of(mark).unwrap_or(Anchor { seq: mark.seq, hash: None });
    let mut next = mark.head();
    for link in reading.audit.links().iter().filter(|link| link.position >= mark.head()) {
        let line = Anchor { seq: link.seq, hash: Some(link.hash) };
        if line.seq > tip.seq && own.has(line) {
            tip = line;
            next = start_of_next_object(link.position);
        } else if !signs && line.seq == tip.seq + 1 && link.prev == tip.hash {
            return None;
        }
    }
    // A clone that does not sign may have trimmed the place where the two parted.
    let is_sound_and_unsigned = !signs && reading.own_findings().is_empty();
    if is_sound_and_unsigned && reading.audit.start().0 > tip.seq && !own.has(reading.tip()) {
        return None;
    }
    Some(Mark::at(tip.seq, tip.hash, next))
}
