//! Rebuilds a store from its copy: the opposite of a push.

use std::collections::BTreeSet;

use futures::stream::TryChunksError;
use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use super::record::CONCURRENCY;
use super::replay::ReplayStep;
use crate::backend::{Access, Appended, BlobStore, Line, Position, Scope};
use crate::tree::OWNER_BITS;
use crate::{Change, Digest, Entry, Error, Event, Fault, Loss, Node, RelPath, Result, State, Tree};

const LINES_AT_ONCE: usize = 2000;

/// The blobs that a history names, and what may hide more of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(hidden)]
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
    #[doc(hidden)]
    pub async fn named_blobs(&self) -> Result<NamedBlobs> {
        Ok(self.survey().await?.named_blobs())
    }

    /// Copies blobs here, durably, and returns those that `source` does not have whole.
    pub(super) async fn fetch(&self, source: &dyn BlobStore, wanted: Vec<Digest>) -> Result<BTreeSet<Digest>> {
        let total = wanted.len();
        let fetch = |digest: Digest| async move { (digest, self.fetch_one(source, &digest).await) };
        let mut results = futures::stream::iter(wanted).map(fetch).buffer_unordered(CONCURRENCY).enumerate();
        let mut lost = BTreeSet::new();
        while let Some((index, (digest, is_fetched))) = results.next().await {
            if !is_fetched? {
                lost.insert(digest);
            }
            self.notify(Event::Progress { task: "downloading", done: index + 1, total });
        }
        self.blobs.flush().await?;
        Ok(lost)
    }

    /// Returns whether `source` had the blob whole.
    async fn fetch_one(&self, source: &dyn BlobStore, digest: &Digest) -> Result<bool> {
        let Some(content) = source.get(digest).await? else { return Ok(false) };
        match self.blobs.put(digest, content).await {
            Ok(()) => Ok(true),
            Err(Error::WrongDigest(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Adds the lines of `source` from `from` on to this log, unchanged, and returns where to go on
    /// next time. An empty log takes its checkpoint too. Entries that are here already are skipped.
    pub async fn pull_log(&self, source: &Ledger, from: Position) -> Result<Position> {
        let end = source.log.head().await?;
        let mut head = self.log.head().await?;
        let known_seq = self.state().await?.seq;
        if head == Position::default()
            && let Some(checkpoint) = source.log.checkpoint().await?
        {
            self.log.seed(checkpoint).await?;
        }
        let is_known =
            |line: &Line| Entry::parse(&line.bytes).is_ok_and(|entry| entry.seq.is_some_and(|seq| seq <= known_seq));
        let is_new = |line: &Line| future::ready(line.position < end && !is_known(line));
        let mut batches =
            source.log.oldest_first(from).try_filter(is_new).map_ok(|line| line.bytes).try_chunks(LINES_AT_ONCE);
        while let Some(lines) = batches.try_next().await.map_err(|TryChunksError(_, error)| error)? {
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
        self.write_rebuild_journal(source.state().await?.seq).await?;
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
            let digests: Vec<_> = recorded.files().map(|(_, digest)| digest).collect();
            let mut lost = BTreeSet::from_iter(self.blobs.missing(&digests).await?);
            lost.extend(state.redacted());
            let mut wanted = Tree::new();
            for (path, node) in recorded.iter() {
                if node.digest().is_some_and(|digest| lost.contains(&digest)) {
                    absent.push((root.clone(), path.clone()));
                } else {
                    wanted.set(path, Some(node.clone()));
                }
            }
            let wanted = wanted.without_set_id();
            self.tree.discard_staged(&root, &Tree::new().diff(&wanted)).await?;
            let mut changes = self.tree.scan(&root, &Scope::Quick).await?.tree.diff(&wanted);
            // A folder that an interrupted run made does not have its mode yet.
            let is_unfinished = |change: &Change| {
                change.before == Some(Node::Dir { mode: Some(OWNER_BITS) })
                    && change.after.as_ref().is_some_and(Node::is_dir)
            };
            changes.retain(|change| change.before.is_none() || is_unfinished(change));
            self.tree.apply(&root, &changes, &*self.blobs).await?;
        }
        Ok(absent)
    }

    /// Whether this log's line for `seq` has the digest `hash`.
    async fn has_line(&self, seq: u64, hash: Option<Digest>) -> Result<bool> {
        let until_seq =
            |entry: &Entry, _: &Line| if entry.seq <= Some(seq) { ReplayStep::Fold } else { ReplayStep::Skip };
        Ok(self.replay(until_seq).await?.state.hash == hash)
    }
}
