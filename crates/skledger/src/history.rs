//! Reads what lies behind entries: their diffs, and the files that they name.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::{Content, Digest, Entry, FileDiff, Ledger, Timestamp};
use ledger_fs::Store;
use ledger_objstore::{Bucket, Reader, Sighting};

use crate::bucket::{Mirror, has_remote, mirrored_hosts};
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::wording::{short_name, shown_path};

/// Stands for every host where a request takes one.
pub(crate) const ALL_HOSTS: &str = "all";
/// Stands in a host's place for the stream that all hosts share. No host's id can have these brackets.
const SHARED_STREAM: &str = "(shared)";
pub(crate) const MIRRORS_AT_ONCE: usize = 8;

/// Reads the contents of one host's history. [`Skledger::log`] gives its entries.
///
/// It has the roots and the remote as they were when it was opened, so keep it for one task, such as
/// one page, and then open another. A bucket that it could not reach is tried again after 30 seconds. It is cheap to clone.
#[derive(Clone)]
pub struct History(Arc<Opened>);

struct Opened {
    ledger: Ledger,
    host: String,
    is_own: bool,
    /// What is wrong with the stream that it is read from.
    problem: Option<String>,
    roots: Vec<String>,
    /// The folder of each partial root, by its name.
    folders_of_files: BTreeMap<String, PathBuf>,
    skledger: Skledger,
}

impl History {
    /// The id of its host.
    pub fn host(&self) -> &str {
        &self.0.host
    }

    /// Where `entry` was found, for a table: the host, with a mark if its stream is damaged, or who wrote to the shared stream.
    #[doc(hidden)]
    pub fn source_of(&self, entry: &Entry) -> String {
        let source =
            if self.host() == SHARED_STREAM { format!("{} {SHARED_STREAM}", entry.host) } else { self.host().into() };
        if self.is_damaged() { format!("{source} (damaged)") } else { source }
    }

    /// Whether that host is this machine.
    pub fn is_own(&self) -> bool {
        self.0.is_own
    }

    /// The names of the tracked roots. Another host has none here.
    pub fn roots(&self) -> &[String] {
        &self.0.roots
    }

    /// A skill or a path as a call would take it. Its root is named only where there are several.
    #[doc(hidden)]
    pub fn short_name(&self, root: &str, skill: &str) -> String {
        match self.0.folders_of_files.get(root) {
            Some(folder) => shown_path(&folder.join(skill)),
            None => short_name(self.roots(), root, skill),
        }
    }

    /// What `entry` is about: its skill, else the path that it changes, else its root.
    #[doc(hidden)]
    pub fn subject_of(&self, entry: &Entry) -> String {
        match entry.subject() {
            Some(subject) => self.short_name(&entry.root, &subject),
            None => entry.root.clone(),
        }
    }

    /// The time by the ledger's clock.
    pub fn now(&self) -> Timestamp {
        self.0.ledger.now()
    }

    /// Both sides of each path that `entry` changes. It may be an entry that is not recorded yet.
    pub fn diffs(&self, entry: Entry) -> BoxStream<'static, Result<FileDiff>> {
        let this = self.clone();
        self.0.skledger.stream("diffs", |_, mut items| async move { items.send_all(this.ledger().diffs(&entry)).await })
    }

    /// The stored file with this digest.
    pub async fn file(&self, sha256: Digest) -> Result<Content> {
        let this = self.clone();
        self.0.skledger.run("file", |_| async move { Ok(this.ledger().file_content(sha256).await?) }).await
    }

    pub(crate) fn problem(&self) -> Option<&str> {
        self.0.problem.as_deref()
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.0.problem.is_some()
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").field("host", &self.0.host).finish_non_exhaustive()
    }
}

impl Skledger {
    /// This host's history. Contents that were offloaded are fetched back as they are needed.
    pub async fn history(&self) -> Result<History> {
        self.run("history", |this| async move { this.open_history(Offloaded::FetchBack) }).await
    }

    /// This host's history, which never asks the bucket. Contents that were offloaded are unavailable.
    #[doc(hidden)]
    pub async fn offline_history(&self) -> Result<History> {
        self.run("offline_history", |this| async move { this.open_history(Offloaded::Ignore) }).await
    }

    fn open_history(&self, offloaded: Offloaded) -> Result<History> {
        let store = self.store()?;
        Ok(self.own_history(&store, self.ledger(&store, offloaded)?))
    }

    pub(crate) fn own_history(&self, store: &Store, ledger: Ledger) -> History {
        let roots = ledger.work_tree().roots();
        let partial_roots = store.config().roots().iter().filter(|root| root.terms.is_partial());
        let folders_of_files = partial_roots.map(|root| (root.name.clone(), root.path.clone())).collect();
        History(Arc::new(Opened {
            ledger,
            host: store.config().host(),
            is_own: true,
            problem: None,
            roots,
            folders_of_files,
            skledger: self.clone(),
        }))
    }

    /// The history of the host `wanted`, or of `all` with the shared stream. This host's comes last, and from its own store.
    pub(crate) async fn histories(&self, store: &Store, wanted: &str) -> Result<Vec<History>> {
        let own = self.own_history(store, self.ledger(store, Offloaded::FetchBack)?);
        if wanted == own.host() || (wanted == ALL_HOSTS && !has_remote(store)) {
            return Ok(vec![own]);
        }
        let mut histories = self.histories_in_bucket(store, wanted).await?;
        if wanted == ALL_HOSTS {
            histories.push(own);
        }
        Ok(histories)
    }

    /// With `all`, this host's own stream is left out. If the bucket cannot be reached, they are as last fetched.
    pub(crate) async fn histories_in_bucket(&self, store: &Store, wanted: &str) -> Result<Vec<History>> {
        let bucket = self.bucket(store)?;
        let own_host = store.config().host();
        let (mirrors, shared) = match bucket.reader().await {
            Ok(reader) => {
                let shared = self.of_another(SHARED_STREAM, reader.shared.ledger(), reader.shared.problem());
                (fetch_mirrors(store, &bucket, &reader, wanted).await?, shared)
            }
            Err(cause) => {
                let Some(mut hosts) = mirrored_hosts(store) else { return Err(cause.into()) };
                self.warn(format!("other hosts' history is as it was last fetched: {cause}"));
                if wanted != ALL_HOSTS && !hosts.iter().any(|host| host == wanted) {
                    return Err(Error::not_found("host", wanted, hosts));
                }
                hosts.retain(|host| host == wanted || (wanted == ALL_HOSTS && *host != own_host));
                let mirrors = hosts.iter().map(|host| Mirror::as_last_fetched(store, &bucket, host)).collect();
                (mirrors, self.of_another(SHARED_STREAM, bucket.shared_as_last_read(), None))
            }
        };
        let mut histories: Vec<_> = mirrors
            .into_iter()
            .map(|mirror: Mirror| self.of_another(&mirror.host, mirror.ledger, mirror.problem))
            .collect();
        if wanted == ALL_HOSTS {
            histories.push(shared);
        }
        for history in &histories {
            if let Some(problem) = &history.0.problem {
                self.warn(format!(
                    "the history of {} is damaged, and is shown as far as it is known: {problem}",
                    history.host()
                ));
            }
        }
        Ok(histories)
    }

    fn of_another(&self, host: &str, ledger: Ledger, problem: Option<String>) -> History {
        History(Arc::new(Opened {
            ledger,
            host: host.into(),
            is_own: false,
            problem,
            roots: Vec::new(),
            folders_of_files: BTreeMap::new(),
            skledger: self.clone(),
        }))
    }
}

async fn fetch_mirrors(store: &Store, bucket: &Bucket, reader: &Reader, wanted: &str) -> Result<Vec<Mirror>> {
    let _lock = store.lock("hosts")?;
    if wanted != ALL_HOSTS {
        let hosts = reader.host_names().await?;
        if !hosts.contains(wanted) {
            return Err(Error::not_found("host", wanted, hosts.into_iter().collect()));
        }
        return Ok(vec![Mirror::as_last_fetched(store, bucket, wanted).update(reader, None).await?]);
    }
    let own_host = store.config().host();
    let mut others = reader.census().await?;
    others.retain(|sighting| sighting.host != own_host);
    let fetch = |sighting: Sighting| async move {
        Mirror::as_last_fetched(store, bucket, &sighting.host).update(reader, Some(&sighting)).await
    };
    Ok(stream::iter(others).map(fetch).buffered(MIRRORS_AT_ONCE).try_collect().await?)
}
