//! Reads other hosts' streams, and holds each against its signed head and against what was seen before.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::TryStreamExt;
use ledger_core::Result;
use ledger_core::backend::BlobStore;
use object_store::ObjectMeta;

use crate::bucket::Bucket;
use crate::head::{Head, HeadFile};
use crate::keys;
use crate::listing::Listing;
use crate::reading::{Finding, Reading, summary_of};
use crate::remembered::{self, Remembered};
use crate::shared::{Copies, Shared};
use crate::view::Contents;

const MEMORY_KEY: &str = "hosts.json";
/// A stream that its owner is syncing or trimming looks damaged for a moment.
const READINGS_OF_A_CHANGING_STREAM: usize = 3;

type Hosts = BTreeMap<String, Remembered>;

/// One visit to a bucket. What it has learnt is saved when it is dropped.
pub struct Reader {
    pub(crate) bucket: Bucket,
    pub(crate) bucket_id: String,
    /// The stream that all hosts share.
    pub shared: Shared,
    /// As it was before anything was read, so that nothing in it is newer than what is read.
    before: Hosts,
    learnt: Mutex<Hosts>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

/// A host's stream, read whole.
pub(crate) struct Examined {
    pub(crate) head: HeadFile,
    pub(crate) reading: Reading,
    /// Accepted or not.
    pub(crate) findings: Vec<Finding>,
}

impl Bucket {
    /// Starts a visit.
    #[doc(hidden)]
    pub async fn reader(&self) -> Result<Reader> {
        self.reader_with(Copies::Use).await
    }

    pub(crate) async fn reader_with(&self, copies: Copies) -> Result<Reader> {
        let before = remembered::load(&*self.memory, MEMORY_KEY);
        let bucket_id = self.id().await?;
        let shared = self.read_shared(copies).await?;
        Ok(Reader { bucket: self.clone(), bucket_id, shared, before, learnt: Mutex::default() })
    }

    /// By host.
    pub(crate) async fn list_heads(&self) -> Result<BTreeMap<String, ObjectMeta>> {
        let mut heads = BTreeMap::new();
        let mut objects = self.client.list(&keys::HEADS.into(), None);
        while let Some(object) = objects.try_next().await? {
            if let Some(host) = object.location.filename().and_then(|name| name.strip_suffix(".json"))
                && object.location == keys::head(host)
            {
                heads.insert(host.into(), object);
            }
        }
        Ok(heads)
    }
}

impl Reader {
    fn learnt(&self) -> MutexGuard<'_, Hosts> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn remembered(&self, host: &str) -> Remembered {
        let known = self.learnt().get(host).or(self.before.get(host)).cloned();
        known.unwrap_or_default().restarted(&keys::host_log(host), self.shared.state())
    }

    pub(crate) fn remember(&self, host: &str, now: Remembered) {
        if self.remembered(host) != now {
            self.learnt().insert(host.into(), now);
        }
    }

    /// What was wrong with the stream of `host` when it was last read, and has not been accepted.
    pub fn problem_of(&self, host: &str) -> Option<String> {
        self.remembered(host).problem
    }

    /// Every host that has a head or a stream, or had one when this machine last looked.
    pub async fn host_names(&self) -> Result<BTreeSet<String>> {
        self.with_other_hosts(self.bucket.list_heads().await?.into_keys().collect()).await
    }

    pub(crate) async fn with_other_hosts(&self, mut names: BTreeSet<String>) -> Result<BTreeSet<String>> {
        names.extend(self.bucket.client.folders(keys::HOSTS).await?);
        names.extend(self.before.keys().filter(|host| self.remembered(host).has_history()).cloned());
        Ok(names)
    }

    /// Reads all of a host's stream, and of `blobs` the lists that its refs keep.
    pub(crate) async fn examine(&self, host: &str, blobs: Arc<dyn BlobStore>, contents: Contents) -> Result<Examined> {
        let mut known = self.remembered(host);
        // The head comes first, since a sync writes it last.
        let mut head = self.bucket.read_head(host, &self.bucket_id).await?;
        let mut readings = 0;
        let examined = loop {
            readings += 1;
            let mut reading = self.bucket.read_stream(keys::host_log(host), blobs.clone(), contents).await?;
            if let Some(signed) = head.signed() {
                if signed.status.gitignore {
                    reading.audit.expect_no_gitignored_files();
                }
                reading.audit.expect_no_files_matching(&signed.status.local_only);
            }
            let mut findings = known.check_head(host, &head, &reading);
            findings.extend(reading.own_findings());
            for finding in known.check_stream(&reading) {
                // The head may promise the very entry that was seen before.
                if findings.iter().all(|other| other.name != finding.name) {
                    findings.push(finding);
                }
            }
            let examined = Examined { head, reading, findings };
            if readings == READINGS_OF_A_CHANGING_STREAM || self.problem_in(&examined).is_none() {
                break examined;
            }
            head = self.bucket.read_head(host, &self.bucket_id).await?;
            if !self.has_moved_on(&examined, &head).await? {
                break examined;
            }
        };

        known.problem = self.problem_in(&examined);
        let view = &examined.reading.view;
        if known.problem.is_none() {
            known.breaks = examined.reading.breaks().into_iter().map(|(name, _)| name).collect();
            known.note_stream(
                &examined.head,
                examined.reading.tip(),
                view.end(),
                view.listing.fingerprint_below(view.end()),
            );
        } else if let Some(head) = examined.head.signed().filter(|head| known.admits(head)) {
            // What a host signs while its stream is damaged binds it too.
            known.note_head(head);
        }
        self.remember(host, known);
        Ok(examined)
    }

    pub(crate) fn problem_in(&self, examined: &Examined) -> Option<String> {
        summary_of(&self.shared.unaccepted(&examined.findings))
    }

    async fn has_moved_on(&self, examined: &Examined, head_now: &HeadFile) -> Result<bool> {
        let promise = |head: &Head| (head.anchor(), head.checkpoint);
        if examined.head.signed().map(promise) != head_now.signed().map(promise) {
            return Ok(true);
        }
        let view = &examined.reading.view;
        Ok(examined.reading.is_readable() && Listing::of(&self.bucket.client, &view.folder).await? != view.listing)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let learnt = std::mem::take(&mut *self.learnt());
        if !learnt.is_empty() {
            // Another process may have learnt of other hosts meanwhile.
            let mut hosts: Hosts = remembered::load(&*self.bucket.memory, MEMORY_KEY);
            hosts.extend(learnt);
            remembered::save(&*self.bucket.memory, MEMORY_KEY, &hosts);
        }
    }
}
