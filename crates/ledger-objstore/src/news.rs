//! What a host's stream has gained since a reader last copied it.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use ledger_core::backend::EntryLog;
use ledger_core::memory::MemoryBlobs;
use ledger_core::{Digest, Entry, Result};
use serde::{Deserialize, Serialize};

use crate::census::Sighting;
use crate::failure::is_the_writers_fault;
use crate::head::{Anchor, HeadFile};
use crate::keys;
use crate::listing::{Fingerprint, Listing};
use crate::log::position_of;
use crate::reader::Reader;
use crate::view::{Contents, StreamView};

/// A copy is made in memory, so a longer stream is only checked.
const LONGEST_COPY: u64 = 2 << 30;

/// How far a copy of a stream has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    /// A digest of all that a reading depends on.
    inputs: Digest,
    tip: Anchor,
    checkpoint: Option<Digest>,
    /// The stream had the objects below this number.
    objects: u64,
    listing: Fingerprint,
    /// What was wrong with the stream.
    pub problem: Option<String>,
}

/// What to do to a copy of a stream.
#[derive(Debug)]
pub enum News {
    /// Nothing.
    None,
    /// Add these lines.
    More(Vec<Bytes>),
    /// The stream is now this. If the bookmark names a problem, a copy may have what the stream has lost.
    Whole {
        /// What its lines start from.
        checkpoint: Option<Bytes>,
        /// Its entries.
        lines: Vec<Bytes>,
        /// If the stream starts where it does because of a loss, the digest of the line just before. A copy that has
        /// that line should keep what it has up to there.
        lost_through: Option<Digest>,
    },
}

impl Reader {
    /// Reads as little of the stream of `host` as it can. A `sighting` of the host saves requests.
    pub async fn news(
        &self,
        host: &str,
        sighting: Option<&Sighting>,
        since: Option<&Bookmark>,
    ) -> Result<(News, Bookmark)> {
        let head = match sighting {
            Some(sighting) => sighting.head.clone(),
            None => self.bucket.read_head(host, &self.bucket_id).await?,
        };
        let listing = match sighting.and_then(|sighting| sighting.listing.clone()) {
            Some(listing) => listing,
            None => match Listing::of(&self.bucket.client, &keys::host_log(host)).await {
                Err(error) if is_the_writers_fault(&error) => return self.whole_stream(host, Contents::Drop).await,
                listing => listing?,
            },
        };
        let bytes: u64 = listing.objects.range(listing.first_object()..).map(|(_, stamp)| stamp.size).sum();
        if let Some(since) = since {
            if since.inputs == self.inputs_of_a_reading(host, &head, &listing) {
                return Ok((News::None, since.clone()));
            }
            if bytes <= LONGEST_COPY
                && let Some(more) = self.plain_growth(host, &head, listing, since).await?
            {
                return Ok(more);
            }
        }
        self.whole_stream(host, if bytes <= LONGEST_COPY { Contents::Keep } else { Contents::Drop }).await
    }

    fn inputs_of_a_reading(&self, host: &str, head: &HeadFile, listing: &Listing) -> Digest {
        let known = self.remembered(host);
        let head = match head {
            HeadFile::Signed(head) => serde_json::json!([head.anchor(), head.checkpoint, head.key]),
            HeadFile::Broken(problem) => problem.as_str().into(),
            HeadFile::Absent => serde_json::Value::Null,
        };
        let all =
            serde_json::json!([head, listing.fingerprint(), known.key, known.anchors, known.problem, known.since_loss]);
        Digest::of(all.to_string())
    }

    /// The new lines, if they are all that has happened and nothing about them is unusual.
    async fn plain_growth(
        &self,
        host: &str,
        head: &HeadFile,
        listing: Listing,
        since: &Bookmark,
    ) -> Result<Option<(News, Bookmark)>> {
        let mut known = self.remembered(host);
        let had_no_problem = since.problem.is_none() && known.problem.is_none();
        if !had_no_problem || listing.fingerprint_below(since.objects) != since.listing {
            return Ok(None);
        }
        let view = StreamView::new(self.bucket.client.clone(), keys::host_log(host), listing, Contents::Drop);
        let lines: Vec<Bytes> =
            match view.oldest_first(position_of(since.objects, 0)).map_ok(|line| line.bytes).try_collect().await {
                Err(error) if is_the_writers_fault(&error) => return Ok(None),
                lines => lines?,
            };
        let new_objects: Vec<u64> = view.listing.objects.range(since.objects..).map(|(number, _)| *number).collect();
        let objects = since.objects + new_objects.len() as u64;
        let has_only_entries = {
            let noted = view.noted();
            noted.junk.is_empty() && noted.with_entries.iter().copied().eq(since.objects..objects)
        };
        let Some(chain) = chain_from(since.tip, &lines).filter(|_| has_only_entries) else { return Ok(None) };
        let tip = chain.last().copied().unwrap_or(since.tip);
        let is_as_signed = match head {
            HeadFile::Signed(head) => known.admits(head) && head.anchor() == tip && head.checkpoint == since.checkpoint,
            HeadFile::Absent => known.key.is_none(),
            HeadFile::Broken(_) => false,
        };
        if !is_as_signed || !known.anchors.iter().all(|anchor| chain.contains(anchor)) {
            return Ok(None);
        }
        let fingerprint = view.listing.fingerprint();
        known.note_stream(head, tip, objects, fingerprint.clone());
        self.remember(host, known);
        let inputs = self.inputs_of_a_reading(host, head, &view.listing);
        Ok(Some((News::More(lines), Bookmark { inputs, tip, objects, listing: fingerprint, ..since.clone() })))
    }

    /// With [`Contents::Drop`] the stream is checked, and gives no lines.
    async fn whole_stream(&self, host: &str, contents: Contents) -> Result<(News, Bookmark)> {
        let examined = self.examine(host, Arc::new(MemoryBlobs::new(self.bucket.env.clone())), contents).await?;
        let view = &examined.reading.view;
        let mut bookmark = Bookmark {
            inputs: self.inputs_of_a_reading(host, &examined.head, &view.listing),
            tip: examined.reading.tip(),
            checkpoint: examined.reading.checkpoint,
            objects: view.end(),
            listing: view.listing.fingerprint_below(view.end()),
            problem: self.problem_in(&examined),
        };
        if !examined.reading.is_readable() {
            return Ok((News::None, bookmark));
        }
        if contents == Contents::Drop {
            bookmark
                .problem
                .get_or_insert(format!("its stream is over the limit of {} GiB for a copy", LONGEST_COPY >> 30));
            return Ok((News::None, bookmark));
        }
        let lines = view.oldest_first(Default::default()).map_ok(|line| line.bytes).try_collect().await?;
        let (start, line_before) = examined.reading.audit.start();
        let starts_after_a_loss = examined.head.signed().is_some_and(|head| head.lost_through == Some(start));
        let lost_through = if starts_after_a_loss { line_before } else { None };
        Ok((News::Whole { checkpoint: view.checkpoint().await?, lines, lost_through }, bookmark))
    }
}

/// `start` and each of `lines`, if each follows from the one before.
fn chain_from(start: Anchor, lines: &[Bytes]) -> Option<Vec<Anchor>> {
    let mut chain = vec![start];
    let mut last = start;
    for line in lines {
        let entry = Entry::parse(line).ok()?;
        if entry.seq != last.seq.checked_add(1) || entry.prev != last.hash.map(|hash| hash.to_string()) {
            return None;
        }
        last = Anchor { seq: entry.seq?, hash: Some(Digest::of(line)) };
        chain.push(last);
    }
    Some(chain)
}
