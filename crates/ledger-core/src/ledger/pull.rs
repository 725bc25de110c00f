//! The other direction: rebuilding a store from its copy, and leaning on the copy for blobs.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::Ledger;
use super::record::CONCURRENCY;
use crate::backend::{Access, Appended, BlobInfo, BlobStore, BlobStoreExt, ByteStream, Guard, Position, Scope};
use crate::loss::loss_name;
use crate::{Change, Digest, Entry, Error, Event, Fault, FaultKind, Loss, Node, RelPath, Result, State, Tree};

const LINES_AT_ONCE: usize = 2000;

/// The blobs that a history names, and what may hide more of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NamedBlobs {
    /// What the readable entries, the state and the refs name.
    pub blobs: BTreeSet<Digest>,
    /// What cannot be read, until a repair.
    pub unreadable: Vec<Fault>,
    /// The gaps in the log that no person has accepted, repaired or not.
    pub losses: Vec<Loss>,
}

impl Ledger {
    /// Every blob that this ledger's history needs. It fails if a fault hides what some line names.
    pub async fn needed_blobs(&self) -> Result<BTreeSet<Digest>> {
        let named = self.named_blobs().await?;
        match (named.unreadable.first(), named.losses.first()) {
            (Some(fault), _) => Err(Error::Damaged(fault.to_string())),
            (_, Some(Loss { place, problem, .. })) => Err(Error::Damaged(format!("{place}: {problem}"))),
            _ => Ok(named.blobs),
        }
    }

    /// Like [`needed_blobs`](Self::needed_blobs), and leaves it to the caller what a fault means.
    pub async fn named_blobs(&self) -> Result<NamedBlobs> {
        let survey = self.survey().await?;
        let is_a_gap = |fault: &Fault| fault.kind == FaultKind::BrokenChain;
        let unrepaired_gaps = survey.damage.iter().filter(|damage| is_a_gap(&damage.fault));
        let mut losses = Vec::new();
        for damage in unrepaired_gaps.chain(&survey.unaccepted) {
            let Fault { place, problem, .. } = damage.fault.clone();
            losses.push(Loss { name: loss_name(&damage.key.to_string()), place, problem });
        }
        let unreadable = survey.blockers().filter(|fault| !is_a_gap(fault)).cloned().collect();
        Ok(NamedBlobs { blobs: survey.uses.into_keys().collect(), unreadable, losses })
    }

    /// Fetches what this ledger lacks from `copy`, which is asked only then. With `keep`, a fetched
    /// blob is stored here again. Redacted content is never fetched.
    pub fn with_fallback(self, copy: Arc<dyn BlobStore>, keep: bool) -> Self {
        Self { blobs: Arc::new(FetchThrough { own: self.clone(), copy, keep: keep && self.enabled }), ..self }
    }

    /// The blobs that only entries up to `synced` need, and that `copy` holds whole. It reads them all.
    pub async fn plan_offload(&self, copy: &dyn BlobStore, synced: u64) -> Result<Vec<BlobInfo>> {
        let survey = self.survey().await?;
        let is_synced = |blob: &BlobInfo| {
            futures::future::ready(survey.uses.get(&blob.digest).is_some_and(|used| used.seq <= synced))
        };
        let mut blobs: Vec<_> = self.blobs.list().try_filter(is_synced).try_collect().await?;
        let absent =
            BTreeSet::from_iter(copy.missing(&blobs.iter().map(|blob| blob.digest).collect::<Vec<_>>()).await?);
        blobs.retain(|blob| !absent.contains(&blob.digest));
        let check = |blob: BlobInfo| async move {
            match copy.read_into(&blob.digest, "an offloaded file", &mut |_| Ok(())).await {
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => Ok(None),
                read => read.map(|()| Some(blob)),
            }
        };
        futures::stream::iter(blobs)
            .map(check)
            .buffer_unordered(CONCURRENCY)
            .try_filter_map(futures::future::ok)
            .try_collect()
            .await
    }

    /// Deletes the planned blobs, except those that an entry after `synced` has come to need.
    pub async fn offload(&self, mut planned: Vec<BlobInfo>, synced: u64) -> Result<Vec<BlobInfo>> {
        let _held = self.lock_and_load(Access::Collect).await?;
        let survey = self.survey().await?;
        planned.retain(|blob| survey.uses.get(&blob.digest).is_some_and(|used| used.seq <= synced));
        self.blobs.delete(&planned.iter().map(|blob| blob.digest).collect::<Vec<_>>()).await?;
        Ok(planned)
    }

    /// Fetches every blob that history needs and only `copy` has, and returns how many that was.
    pub async fn fetch_offloaded(&self, copy: &dyn BlobStore) -> Result<usize> {
        let _guard = self.blobs.guard(Access::Capture).await?;
        let missing = self.blobs.missing(&Vec::from_iter(self.survey().await?.uses.into_keys())).await?;
        Ok(missing.len() - self.fetch(copy, missing).await?.len())
    }

    /// Copies blobs here, durably, and returns those that `source` does not have whole.
    async fn fetch(&self, source: &dyn BlobStore, wanted: Vec<Digest>) -> Result<BTreeSet<Digest>> {
        let fetch = |digest: Digest| async move {
            let Some(content) = source.get(&digest).await? else { return Ok(Some(digest)) };
            match self.blobs.put(&digest, content).await {
                Err(Error::WrongDigest(_)) => Ok(Some(digest)),
                stored => stored.map(|()| None),
            }
        };
        let (total, mut lost) = (wanted.len(), BTreeSet::new());
        let mut results = futures::stream::iter(wanted).map(fetch).buffer_unordered(CONCURRENCY).enumerate();
        while let Some((index, result)) = results.next().await {
            lost.extend(result?);
            self.notify(Event::Progress { task: "downloading", done: index + 1, total });
        }
        self.blobs.flush().await.map(|()| lost)
    }

    /// Adds the lines of `source` from `from` on to this log, unchanged, and returns where to go on
    /// next time. An empty log takes its checkpoint too. Entries that are here already are skipped.
    pub async fn pull_log(&self, source: &Ledger, from: Position) -> Result<Position> {
        let (end, mut head, known) = (source.log.head().await?, self.log.head().await?, self.state().await?.seq);
        if head == Position::default()
            && let Some(checkpoint) = source.log.checkpoint().await?
        {
            self.log.seed(checkpoint).await?;
        }
        let is_new = |line: &crate::backend::Line| {
            futures::future::ready(
                line.position < end
                    && Entry::parse(&line.bytes).ok().and_then(|entry| entry.seq).is_none_or(|seq| seq > known),
            )
        };
        let mut batches =
            source.log.oldest_first(from).try_filter(is_new).map_ok(|line| line.bytes).try_chunks(LINES_AT_ONCE);
        while let Some(lines) = batches.try_next().await.map_err(|failed| failed.1)? {
            let Appended::Done(next) = self.log.append(head, &lines).await? else {
                return Err(Error::Changed("the log".into()));
            };
            head = next;
        }
        Ok(end)
    }

    /// Rebuilds a lost store from `source`: its blobs, its log, and then the files of each root that
    /// are not there. Returns the files whose contents `source` does not have. It can be run again.
    pub async fn recover_from(&self, source: &Ledger) -> Result<Vec<(String, RelPath)>> {
        let (loaded, _locks, _) = self.lock_and_settle_journal(Access::Capture).await?;
        if loaded.state.hash.is_some() && !source.has_line(loaded.state.seq, loaded.state.hash).await? {
            return Err(Error::Invalid("this store has a history of its own; recover into a new one".into()));
        }
        let wanted: Vec<_> = source.survey().await?.uses.into_keys().collect();
        self.fetch(&*source.blobs, wanted).await?;
        self.write_recovery_journal(source.state().await?.seq).await?;
        self.pull_log(source, Position::default()).await?;
        let absent = self.write_missing_files(&self.state().await?).await?;
        self.cancel_journal().await?;
        Ok(absent)
    }

    /// Writes what `state` has and the roots lack. Returns the files whose contents are not here.
    pub(super) async fn write_missing_files(&self, state: &State) -> Result<Vec<(String, RelPath)>> {
        let mut absent = Vec::new();
        for root in self.tree.roots() {
            let recorded = state.tree(&root);
            let digests: Vec<_> = recorded.iter().filter_map(|(_, node)| node.digest()).collect();
            let mut lost = BTreeSet::from_iter(self.blobs.missing(&digests).await?);
            lost.extend(state.redacted());
            let (have, lack): (Vec<_>, Vec<_>) =
                recorded.iter().partition(|(_, node)| node.digest().is_none_or(|digest| !lost.contains(&digest)));
            absent.extend(lack.into_iter().map(|(path, _)| (root.clone(), path.clone())));
            let wanted = Tree::from_iter(have).without_set_id();
            self.tree.discard_staged(&root, &Tree::new().diff(&wanted)).await?;
            let mut changes = self.tree.scan(&root, &Scope::Quick).await?.tree.diff(&wanted);
            // A folder that an interrupted run made does not have its mode yet.
            let is_unfinished = |change: &Change| {
                change.before == Some(Node::Dir { mode: Some(0o700) })
                    && change.after.as_ref().is_some_and(Node::is_dir)
            };
            changes.retain(|change| change.before.is_none() || is_unfinished(change));
            self.tree.apply(&root, &changes, &*self.blobs).await?;
        }
        Ok(absent)
    }

    async fn has_line(&self, seq: u64, hash: Option<Digest>) -> Result<bool> {
        let until = |entry: &Entry, _: &_| std::ops::ControlFlow::Continue(entry.seq <= Some(seq));
        Ok(self.replay(until).await?.state.hash == hash)
    }
}

struct FetchThrough {
    own: Ledger,
    copy: Arc<dyn BlobStore>,
    keep: bool,
}

#[async_trait]
impl BlobStore for FetchThrough {
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let local = &self.own.blobs;
        if let found @ Some(_) = local.get(digest).await? {
            return Ok(found);
        }
        if self.own.state().await?.is_redacted(digest) {
            return Ok(None);
        }
        let Some(content) = self.copy.get(digest).await? else { return Ok(None) };
        if !self.keep {
            return Ok(Some(content));
        }
        match local.put(digest, content).await {
            Ok(()) => local.get(digest).await,
            // The reader checks the digest, and so reports a corrupt copy as such.
            Err(_) => self.copy.get(digest).await,
        }
    }

    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        self.own.blobs.put(digest, content).await
    }

    async fn flush(&self) -> Result<()> {
        self.own.blobs.flush().await
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        self.own.blobs.list()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.own.blobs.delete(digests).await
    }

    fn is_shared(&self) -> bool {
        self.own.blobs.is_shared()
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        self.own.blobs.guard(access).await
    }
}
