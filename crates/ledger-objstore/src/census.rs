//! A look at every host in a few requests: one listing of the heads, and part of a listing of the streams.
//!
//! The streams of a large fleet do not fit in that part, so each look goes on where the last one stopped.

use std::collections::BTreeMap;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::{Digest, Result, Timestamp};
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::client::{CONCURRENT_REQUESTS, PAGE, written_at};
use crate::failure::is_the_writers_fault;
use crate::head::{Head, HeadFile, LARGEST_HEAD};
use crate::keys;
use crate::listing::{EVERY_BLOCK, Listing, Stamp, key_before_block};
use crate::reader::Reader;
use crate::remembered;

const PAGES_OF_STREAMS: usize = 5;
const RESUME_KEY: &str = "census";

/// One host, as listings and its head show it.
#[derive(Debug)]
pub struct Sighting {
    /// Its id.
    pub host: String,
    /// When it last synced. A host cannot put that later than the bucket's clock had it.
    pub last_sync: Option<Timestamp>,
    /// Whether only a reading of its stream can tell how it is: it does not sign, or something looks wrong.
    pub needs_reading: bool,
    pub(crate) head: HeadFile,
    /// If all of its stream was listed.
    pub(crate) listing: Option<Listing>,
}

impl Sighting {
    /// Its head, if the signature on that is in order.
    pub fn head(&self) -> Option<&Head> {
        self.head.signed()
    }
}

#[derive(Serialize, Deserialize)]
struct CachedHead {
    stamp: Stamp,
    text: String,
}

/// A block of one host's stream.
#[derive(Clone, Serialize, Deserialize)]
struct Place {
    host: String,
    block: u64,
}

/// Hosts are listed in the order of their keys, in which `a-1/` comes before `a/`.
fn sort_key(host: &str) -> String {
    format!("{host}/")
}

/// What part of a listing of all hosts' folders has shown.
#[derive(Default)]
struct Streams {
    listings: BTreeMap<String, Listing>,
    seen: BTreeMap<String, Timestamp>,
    /// `None` at the start and at the end of the listing.
    from: Option<Place>,
    until: Option<Place>,
}

impl Streams {
    /// The blocks of the stream of `host` that were listed whole.
    fn blocks_covered(&self, host: &str) -> Range<u64> {
        let block_at = |bound: &Place| match sort_key(host).cmp(&sort_key(&bound.host)) {
            std::cmp::Ordering::Less => EVERY_BLOCK.end,
            std::cmp::Ordering::Equal => bound.block,
            std::cmp::Ordering::Greater => 0,
        };
        self.from.as_ref().map_or(0, block_at)..self.until.as_ref().map_or(EVERY_BLOCK.end, block_at)
    }
}

impl Reader {
    /// Every host, by name.
    pub async fn census(&self) -> Result<Vec<Sighting>> {
        let heads = self.bucket.list_heads().await?;
        let names = self.with_other_hosts(heads.keys().cloned().collect()).await?;
        let read = |host: String| async {
            let head = self.head_through_cache(&host, heads.get(&host)).await?;
            Ok::<_, ledger_core::Error>((host, head))
        };
        let hosts: Vec<_> = stream::iter(names).map(read).buffered(CONCURRENT_REQUESTS).try_collect().await?;

        // The streams come after the heads, so that no head is ahead of its stream.
        let streams = match self.list_streams().await {
            Err(error) if is_the_writers_fault(&error) => None,
            streams => Some(streams?),
        };
        let look = |(host, head): (String, HeadFile)| {
            let written = heads.get(&host).map(written_at);
            self.sighting(host, head, written, streams.as_ref())
        };
        stream::iter(hosts).map(look).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    async fn head_through_cache(&self, host: &str, object: Option<&ObjectMeta>) -> Result<HeadFile> {
        let Some(object) = object else { return Ok(HeadFile::Absent) };
        let cache = &*self.bucket.cache;
        // The name comes from the bucket, so it is not trusted as a file's.
        let key = format!("head-{}", Digest::of(host));
        let stamp = Stamp::of(object);
        if let Some(cached) =
            remembered::load::<Option<CachedHead>>(cache, &key).filter(|cached| cached.stamp.is_same_as(&stamp))
        {
            return Ok(HeadFile::parse(cached.text.as_bytes(), host, &self.bucket_id));
        }
        let bytes = match self.bucket.client.get_at_most(&object.location, LARGEST_HEAD).await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return Ok(HeadFile::Absent),
            Err(error) if is_the_writers_fault(&error) => return Ok(HeadFile::Broken(error.to_string())),
            Err(error) => return Err(error),
        };
        remembered::save(cache, &key, &CachedHead { stamp, text: String::from_utf8_lossy(&bytes).into() });
        Ok(HeadFile::parse(&bytes, host, &self.bucket_id))
    }

    async fn list_streams(&self) -> Result<Streams> {
        let cache = &*self.bucket.cache;
        let from: Option<Place> = remembered::load(cache, RESUME_KEY);
        let after = from.as_ref().map(|Place { host, block }| {
            let folder = keys::host_log(host);
            key_before_block(&folder, *block).unwrap_or(folder)
        });
        let listed = self.bucket.client.list_up_to(&keys::HOSTS.into(), after.as_ref(), PAGES_OF_STREAMS * PAGE).await;
        let (objects, has_more) = listed?;

        let mut streams = Streams { from, ..Streams::default() };
        let mut last_host = String::new();
        for object in &objects {
            let Some(host) = object.location.as_ref().split('/').nth(1) else { continue };
            if object.location == keys::host_seen(host) {
                streams.seen.insert(host.into(), written_at(object));
            }
            streams.listings.entry(host.into()).or_default().add(&keys::host_log(host), object);
            last_host = host.into();
        }
        let mut resume_at = None;
        if has_more {
            let block = streams.listings.get(&last_host).map_or(0, Listing::last_block);
            let until = Place { host: last_host, block };
            let is_stuck =
                streams.from.as_ref().is_some_and(|from| from.host == until.host && from.block >= until.block);
            // A folder that is full of other objects must not keep the hosts after it from their turn.
            // `NAME0/` is the first folder that can sort after `NAME/`.
            resume_at =
                Some(if is_stuck { Place { host: format!("{}0", until.host), block: 0 } } else { until.clone() });
            streams.until = Some(until);
        }
        if streams.from.is_some() || resume_at.is_some() {
            remembered::save(cache, RESUME_KEY, &resume_at);
        }
        Ok(streams)
    }

    /// `streams` is `None` if some host has made them impossible to list together.
    async fn sighting(
        &self,
        host: String,
        head: HeadFile,
        head_written: Option<Timestamp>,
        streams: Option<&Streams>,
    ) -> Result<Sighting> {
        let covered = streams.map_or(0..0, |streams| streams.blocks_covered(&host));
        let listing = streams.and_then(|streams| streams.listings.get(&host)).cloned().unwrap_or_default();
        let needs_reading =
            streams.is_none() || !head.signed().is_some_and(|head| self.accept_unread(head, &listing, &covered));
        let last_sync = match head.signed() {
            Some(head) => [head_written, head.ts.parse().ok()].into_iter().flatten().min(),
            None if covered == EVERY_BLOCK => streams.and_then(|streams| streams.seen.get(&host)).copied(),
            None => self.bucket.client.head(&keys::host_seen(&host)).await?.as_ref().map(written_at),
        };
        let listing = if covered == EVERY_BLOCK { Some(listing) } else { None };
        Ok(Sighting { host, last_sync, needs_reading, head, listing })
    }

    /// Remembers `head` if nothing speaks against it, and returns whether that is so.
    fn accept_unread(&self, head: &Head, listing: &Listing, covered: &Range<u64>) -> bool {
        let mut known = self.remembered(&head.host);
        let has_only_grown = known
            .listing
            .as_ref()
            .is_none_or(|seen| seen.is_borne_out_by(&listing.fingerprint_below(known.objects), covered));
        let is_as_signed = head.listing.is_borne_out_by(&listing.fingerprint(), covered);
        let has_no_known_problem = known.problem.is_none() && head.problem.is_none();
        if !(has_no_known_problem && known.admits(head) && (covered.is_empty() || has_only_grown && is_as_signed)) {
            return false;
        }
        known.note_head(head);
        if *covered == EVERY_BLOCK || known.listing.is_none() {
            known.objects = head.objects;
            known.listing = Some(head.listing.clone());
        }
        self.remember(&head.host, known);
        true
    }
}
