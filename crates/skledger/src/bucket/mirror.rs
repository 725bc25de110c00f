//! Local copies of other hosts' streams, in `cache/`. Each visit fetches only what is new.
//!
//! While a stream is damaged, its mirror only gains lines, so that it keeps what the bucket has lost.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use ledger_core::backend::{Appended, Cache, EntryLog, Position};
use ledger_core::memory::MemoryTree;
use ledger_core::{Digest, Error, Ledger, Result};
use ledger_fs::sys::{self, input};
use ledger_fs::{FsCache, FsLog, Patience, Store, SystemEnv};
use ledger_objstore::{Bookmark, Bucket, News, Reader, Sighting};
use serde::{Deserialize, Serialize};

const NAME_FILE: &str = "name";
const PROGRESS_KEY: &str = "progress";
const LINES_AT_ONCE: usize = 2000;

/// How far a mirror has come, and what must still be so for it to go on from there.
#[derive(Serialize, Deserialize)]
struct Progress {
    url: Option<String>,
    /// The size of the mirror's log. An interrupted fetch leaves another.
    mirror_bytes: u64,
    bookmark: Bookmark,
}

fn folder_of_mirrors(store: &Store) -> PathBuf {
    store.path().join("cache/hosts")
}

/// The hosts that have a mirror. `None` if none was ever fetched.
pub(crate) fn mirrored_hosts(store: &Store) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    for mirror in std::fs::read_dir(folder_of_mirrors(store)).ok()?.flatten() {
        if let Ok(name) = input::read_file(&mirror.path().join(NAME_FILE), input::SETTINGS_BYTES)
            && let Ok(name) = String::from_utf8(name)
        {
            hosts.push(name);
        }
    }
    Some(hosts)
}

/// The history of one host, with its blobs in the bucket.
pub(crate) struct Mirror {
    pub(crate) host: String,
    pub(crate) ledger: Ledger,
    /// What was wrong with the stream when it was last fetched.
    pub(crate) problem: Option<String>,
    folder: PathBuf,
    url: Option<String>,
}

impl Mirror {
    pub(crate) fn as_last_fetched(store: &Store, bucket: &Bucket, host: &str) -> Self {
        // The name comes from the bucket, so it is not trusted as a path.
        let folder = folder_of_mirrors(store).join(Digest::of(host).short());
        let log = Arc::new(FsLog::new(&folder, Patience::default()));
        let ledger = Ledger::new(Arc::new(bucket.blobs()), log, Arc::new(MemoryTree::default()), Arc::new(SystemEnv));
        let ledger = ledger.with_cache(Arc::new(FsCache::new(&folder)));
        let mut mirror =
            Self { host: host.into(), ledger, problem: None, folder, url: store.config().text("remote.url") };
        mirror.problem = mirror.progress().and_then(|progress| progress.bookmark.problem);
        mirror
    }

    fn progress(&self) -> Option<Progress> {
        let progress: Progress = serde_json::from_slice(&FsCache::new(&self.folder).get(PROGRESS_KEY)?).ok()?;
        if progress.url == self.url { Some(progress) } else { None }
    }

    /// Fetches what is new. The caller holds the store's lock `hosts`.
    pub(crate) async fn update(mut self, reader: &Reader, sighting: Option<&Sighting>) -> Result<Self> {
        let log = self.ledger.log().clone();
        let mirror_bytes = log.size().await.ok();
        let since =
            self.progress().filter(|saved| Some(saved.mirror_bytes) == mirror_bytes).map(|saved| saved.bookmark);
        let (news, bookmark) = reader.news(&self.host, sighting, since.as_ref()).await?;
        tracing::debug!(host = self.host, is_continued = since.is_some(), "fetched a host's stream");
        let has_lines = since.is_some() && mirror_bytes > Some(0);
        match news {
            News::None if since.is_some() => {}
            News::None => drop(std::fs::remove_dir_all(&self.folder)),
            News::More(lines) => append(&*log, &lines).await?,
            News::Whole { mut lines, .. } if bookmark.problem.is_some() && has_lines => {
                let known: BTreeSet<_> =
                    log.oldest_first(Position::default()).map_ok(|line| Digest::of(line.bytes)).try_collect().await?;
                lines.retain(|line| !known.contains(&Digest::of(line)));
                append(&*log, &lines).await?;
            }
            News::Whole { mut checkpoint, mut lines, lost_through } => {
                if has_lines && let Some(last_lost) = lost_through {
                    let mut own: Vec<_> =
                        log.oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect().await?;
                    if let Some(index) = own.iter().position(|line| Digest::of(line) == last_lost) {
                        own.truncate(index + 1);
                        lines = [own, lines].concat();
                        checkpoint = log.checkpoint().await?;
                    }
                }
                let _ = std::fs::remove_dir_all(&self.folder);
                if let Some(checkpoint) = checkpoint {
                    log.seed(checkpoint).await?;
                }
                append(&*log, &lines).await?;
            }
        }
        self.problem = bookmark.problem.clone();
        let progress = Progress { url: self.url.clone(), mirror_bytes: log.size().await?, bookmark };
        FsCache::new(&self.folder).put(PROGRESS_KEY, &serde_json::to_vec(&progress).unwrap_or_default());
        sys::overwrite(&self.folder.join(NAME_FILE), self.host.as_bytes())?;
        Ok(self)
    }
}

async fn append(log: &dyn EntryLog, lines: &[Bytes]) -> Result<()> {
    let mut head = log.head().await?;
    for batch in lines.chunks(LINES_AT_ONCE) {
        let Appended::Done(next) = log.append(head, batch).await? else { return Err(Error::Changed("the log".into())) };
        head = next;
    }
    Ok(())
}
