//! The stream that all hosts read and operators write: releases, redactions, accepted losses and retired hosts.
//!
//! Each entry is an object, so a reader keeps a copy and fetches only what a listing shows to be new. The bucket has such
//! a copy too, for a reader without one. Either counts only for objects that the listing shows unchanged.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::backend::{Appended, EntryLog, Line, LineStream, Lookup, Position};
use ledger_core::memory::MemoryBlobs;
use ledger_core::{Error, FaultKind, Ledger, Result, State};
use serde::{Deserialize, Serialize};

use crate::bucket::Bucket;
use crate::client::PAGE;
use crate::failure::is_the_writers_fault;
use crate::keys;
use crate::listing::{Listing, Stamp};
use crate::log::{checkpoint_key, join_lines, object_key, object_number, place_of_line, position_of};
use crate::reading::{Finding, Reading, Source, summary_of};
use crate::remembered::{self, Remembered};
use crate::view::{Contents, StreamView, read_only};

const COPY_KEY: &str = "shared-copy";
const MEMORY_KEY: &str = "shared.json";
/// Of the objects in a copy, this many of the newest are compared with the bucket. With the new ones, that is one page.
const OBJECTS_COMPARED: u64 = 900;
/// With more objects to fetch than this, the bucket's copy is worth its request.
const FEW_OBJECTS: usize = 3;
const LARGEST_COPY: u64 = 256 << 20;

/// The ref that accepts the finding called `name`.
pub(crate) fn acceptance_ref(name: &str) -> String {
    format!("accepted/{name}")
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CopiedObject {
    #[serde(flatten)]
    stamp: Stamp,
    /// `None` if it is no text, or could not be read.
    text: Option<String>,
}

/// The objects of the stream, by number.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct StreamCopy {
    objects: BTreeMap<u64, CopiedObject>,
    /// The number after the last object with entries.
    end: u64,
}

impl StreamCopy {
    fn of(view: &StreamView) -> Self {
        let end = view.end();
        let noted = view.noted();
        let mut objects = BTreeMap::new();
        for (number, stamp) in &view.listing.objects {
            let text = noted.contents.get(number).and_then(|content| str::from_utf8(content).ok()).map(String::from);
            objects.insert(*number, CopiedObject { stamp: stamp.clone(), text });
        }
        Self { objects, end }
    }

    fn text_of(&self, number: u64, stamp: &Stamp) -> Option<&String> {
        self.objects.get(&number).filter(|copied| copied.stamp.is_same_as(stamp))?.text.as_ref()
    }

    fn first_to_compare(&self) -> u64 {
        self.end.saturating_sub(OBJECTS_COMPARED)
    }
}

/// Whether copies may stand in for the stream's objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    Use,
    Check,
}

/// The shared stream as it was at one moment.
#[derive(Clone)]
pub struct Shared {
    bucket: Bucket,
    pub(crate) reading: Arc<Reading>,
    /// Accepted or not.
    pub(crate) findings: Vec<Finding>,
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("seq", &self.state().seq()).finish_non_exhaustive()
    }
}

impl Bucket {
    /// Reads the shared stream, passing over whatever in it is no entry.
    #[doc(hidden)]
    pub async fn shared(&self) -> Result<Shared> {
        self.read_shared(Copies::Use).await
    }

    pub(crate) async fn read_shared(&self, copies: Copies) -> Result<Shared> {
        self.reach().await?;
        let folder = keys::shared_log();
        let remembered: Remembered = remembered::load(&*self.memory, MEMORY_KEY);
        let kept: StreamCopy = remembered::load(&*self.cache, COPY_KEY);
        let no_blobs = Arc::new(MemoryBlobs::new(self.env.clone()));
        let view = match copies {
            Copies::Check => {
                Listing::of(&self.client, &folder).await.map(|listing| self.view_of(listing, BTreeMap::new()))
            }
            Copies::Use => self.view_through_copies(&kept).await,
        };
        let reading = match view {
            // This finds the same, and makes a finding of it.
            Err(error) if is_the_writers_fault(&error) => {
                self.read_stream(folder.clone(), no_blobs, Contents::Keep).await?
            }
            view => self.read_view(view?, no_blobs).await?,
        };
        let copy = StreamCopy::of(&reading.view);
        if copy != kept {
            remembered::save(&*self.cache, COPY_KEY, &copy);
        }

        let mut known = remembered.clone().restarted(&folder, reading.audit.state());
        let mut findings = reading.own_findings();
        findings
            .extend(known.anchors.iter().filter_map(|anchor| reading.check_anchor(*anchor, Source::EarlierReading)));
        if let Some(start) = reading.view.listing.checkpoint() {
            let problem = "the stream's first entries are gone, and no command trims it".into();
            let identity = format!("trimmed {:?}", reading.checkpoint);
            findings.push(reading.finding(&identity, FaultKind::BrokenChain, checkpoint_key(&folder, start), problem));
        }
        if copies == Copies::Check {
            findings.extend(self.check_buckets_copy(&copy, &reading).await?);
        }
        let shared = Shared { bucket: self.clone(), reading: reading.into(), findings };
        if !shared.may_have_lost_entries() {
            known.anchors = vec![shared.reading.tip()];
        }
        if known != remembered && known.has_history() {
            remembered::save(&*self.memory, MEMORY_KEY, &known);
        }
        Ok(shared)
    }

    /// While the first entries are there, a checkpoint could only hide them, and so counts as junk.
    fn view_of(&self, mut listing: Listing, contents: BTreeMap<u64, Bytes>) -> StreamView {
        let folder = keys::shared_log();
        if listing.objects.get(&0).is_some_and(|first| first.size > 0) {
            let checkpoints = std::mem::take(&mut listing.checkpoints);
            listing.strays.extend(checkpoints.into_keys().map(|start| checkpoint_key(&folder, Position(start))));
        }
        let view = StreamView::new(self.client.clone(), folder, listing, Contents::Keep);
        view.noted().contents = contents;
        view
    }

    async fn view_through_copies(&self, kept: &StreamCopy) -> Result<StreamView> {
        let (mut listing, has_more) = self.list_shared_after(kept, Some(PAGE)).await?;
        let is_unknown = |(number, stamp): &(&u64, &Stamp)| stamp.size > 0 && kept.text_of(**number, stamp).is_none();
        let mut buckets_copy = StreamCopy::default();
        if has_more || listing.objects.iter().filter(is_unknown).count() > FEW_OBJECTS {
            buckets_copy = self.read_buckets_copy().await?.unwrap_or_default();
        }
        if has_more {
            let longer = if buckets_copy.end > kept.end { &buckets_copy } else { kept };
            let first_page = listing.objects;
            (listing, _) = self.list_shared_after(longer, None).await?;
            listing.objects.extend(first_page);
        }
        let mut contents = BTreeMap::new();
        for (number, stamp) in &listing.objects {
            if let Some(text) = kept.text_of(*number, stamp).or(buckets_copy.text_of(*number, stamp)) {
                contents.insert(*number, Bytes::from(text.clone()));
            }
        }
        Ok(self.view_of(listing, contents))
    }

    /// Lists up to `most` objects, and takes the older ones from `copy`. Also returns whether there may be more.
    async fn list_shared_after(&self, copy: &StreamCopy, most: Option<usize>) -> Result<(Listing, bool)> {
        let folder = keys::shared_log();
        let first = copy.first_to_compare();
        let after = first.checked_sub(1).map(|number| object_key(&folder, number));
        let (objects, has_more) = self.client.list_up_to(&folder, after.as_ref(), most.unwrap_or(usize::MAX)).await?;
        let mut listing = Listing::default();
        for object in &objects {
            listing.add(&folder, object);
        }
        if first > 0 && !listing.objects.contains_key(&first) {
            // The copy is of a stream that was longer, or of another.
            return Ok((Listing::of(&self.client, &folder).await?, false));
        }
        listing.objects.extend(copy.objects.range(..first).map(|(number, copied)| (*number, copied.stamp.clone())));
        Ok((listing, has_more))
    }

    async fn read_buckets_copy(&self) -> Result<Option<StreamCopy>> {
        match self.client.get_at_most(&keys::shared_copy(), LARGEST_COPY).await {
            Err(error) if is_the_writers_fault(&error) => Ok(None),
            json => Ok(json?.and_then(|json| serde_json::from_slice(&json).ok())),
        }
    }

    /// A copy may be behind. It must not have other text for an object than the object has.
    async fn check_buckets_copy(&self, true_copy: &StreamCopy, reading: &Reading) -> Result<Option<Finding>> {
        let Some(copy) = self.read_buckets_copy().await? else { return Ok(None) };
        for (number, object) in &true_copy.objects {
            if copy.text_of(*number, &object.stamp).is_some_and(|text| Some(text) != object.text.as_ref()) {
                let problem = format!("it differs from {}", object_key(&reading.view.folder, *number));
                let identity = format!("copy {number} {}", true_copy.end);
                return Ok(Some(reading.finding(&identity, FaultKind::MalformedLine, keys::shared_copy(), problem)));
            }
        }
        Ok(None)
    }

    /// A ledger on the shared stream as it was last read, which needs no request.
    #[doc(hidden)]
    pub fn shared_as_last_read(&self) -> Ledger {
        let kept: StreamCopy = remembered::load(&*self.cache, COPY_KEY);
        let mut listing = Listing::default();
        let mut contents = BTreeMap::new();
        for (number, CopiedObject { stamp, text }) in kept.objects {
            listing.objects.insert(number, stamp);
            contents.insert(number, Bytes::from(text.unwrap_or_default()));
        }
        self.ledger_on(Arc::new(self.view_of(listing, contents)))
    }
}

impl Shared {
    /// With every entry that can be read.
    pub fn state(&self) -> &State {
        self.reading.audit.state()
    }

    pub(crate) fn has_accepted(&self, name: &str) -> bool {
        self.state().get_ref(&acceptance_ref(name)).is_some()
    }

    pub(crate) fn unaccepted(&self, findings: &[Finding]) -> Vec<Finding> {
        findings.iter().filter(|finding| !self.has_accepted(&finding.name)).cloned().collect()
    }

    /// What is wrong with it that nobody has accepted.
    pub fn problem(&self) -> Option<String> {
        summary_of(&self.unaccepted(&self.findings))
    }

    /// Whether the problem is more than something that was put among its entries.
    pub fn may_have_lost_entries(&self) -> bool {
        self.unaccepted(&self.findings).iter().any(|finding| finding.fault.kind != FaultKind::MalformedLine)
    }

    /// A ledger that reads the stream as it was, until it appends or tries to.
    pub fn ledger(&self) -> Ledger {
        let log = SharedLog { bucket: self.bucket.clone(), view: self.reading.view.clone().into() };
        self.bucket.ledger_on(Arc::new(log))
    }
}

struct SharedLog {
    bucket: Bucket,
    view: futures::lock::Mutex<Arc<StreamView>>,
}

impl SharedLog {
    async fn view(&self) -> Arc<StreamView> {
        self.view.lock().await.clone()
    }

    /// The stream is small and in memory, so all its lines are gathered at once.
    fn lines(&self, read: impl FnOnce(&StreamView) -> LineStream<'_> + Send + 'static) -> LineStream<'_> {
        let gather = async move {
            let lines: Vec<_> = read(&*self.view().await).try_collect().await?;
            Ok::<_, Error>(stream::iter(lines).map(Ok))
        };
        stream::once(gather).try_flatten().boxed()
    }
}

#[async_trait]
impl EntryLog for SharedLog {
    /// Junk far beyond the entries must not make the stream jump there.
    async fn head(&self) -> Result<Position> {
        let view = self.view().await;
        Ok(position_of(view.listing.first_free(view.end()), 0))
    }

    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        if lines.is_empty() {
            return Ok(if self.head().await? == expected { Appended::Done(expected) } else { Appended::LostRace });
        }
        let (on_written, written) = mpsc::channel();
        let appended = self.bucket.shared_log().telling(on_written).append(expected, lines).await?;
        let written = written.try_recv().ok();
        if let Some(written) = &written {
            let mut copy = StreamCopy::of(&*self.view().await);
            let text = String::from_utf8(join_lines(lines).into()).ok();
            copy.objects.insert(object_number(expected), CopiedObject { stamp: written.stamp.clone(), text });
            copy.end = object_number(expected) + 1;
            remembered::save(&*self.bucket.cache, COPY_KEY, &copy);
            // The entry stands without it, and readers then only need more requests.
            let _ = self
                .bucket
                .client
                .put(&keys::shared_copy(), serde_json::to_vec(&copy).unwrap_or_default().into())
                .await;
        }
        match self.bucket.shared().await {
            Ok(now) => *self.view.lock().await = now.reading.view.clone(),
            // What was appended must not look as if it had failed.
            Err(_) if written.is_some() => {}
            Err(error) => return Err(error),
        }
        Ok(appended)
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.lines(move |view| view.oldest_first(from))
    }

    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        self.lines(move |view| view.newest_first(lookup))
    }

    async fn size(&self) -> Result<u64> {
        self.view().await.size().await
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        self.view().await.checkpoint().await
    }

    async fn trim(&self, _: &Line, _: Bytes) -> Result<()> {
        Err(read_only())
    }

    async fn rewrite(&self, _: &[(Line, Option<Bytes>)]) -> Result<()> {
        Err(read_only())
    }

    fn locate(&self, position: Position) -> String {
        place_of_line(&keys::shared_log(), position)
    }
}
