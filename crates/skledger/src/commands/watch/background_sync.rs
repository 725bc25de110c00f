//! The watcher's syncing and following, on a thread of its own so that recording never waits for a network.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use ledger_fs::Store;

use crate::bucket::{Catalogue, PullNotes, has_remote};
use crate::changes::PullRequest;
use crate::commands::sync::Repair;
use crate::error::{ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::{count, first_few};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// Also how often an idle host hears of redactions and releases.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
/// A container's manager kills it ten seconds after asking it to end.
const LAST_SYNC_PATIENCE: Duration = Duration::from_secs(8);

/// The thread ends, after one last sync, once this is dropped.
pub(super) struct BackgroundSync {
    requests: Sender<()>,
    /// Nothing is sent. It is disconnected when the thread ends.
    ended: Receiver<()>,
}

impl BackgroundSync {
    pub(super) fn start(skledger: &Skledger, who: Who) -> Result<Self> {
        let (requests, incoming) = mpsc::channel();
        let (on_end, ended) = mpsc::channel();
        let mut syncer =
            Syncer { skledger: skledger.outside_any_task(), who, requests: incoming, warned_of: BTreeSet::new() };
        skledger.worker.spawn(move || {
            syncer.keep_syncing();
            drop(on_end);
        })?;
        Ok(Self { requests, ended })
    }

    /// Call this whenever there may be something new.
    pub(super) fn request(&self) {
        let _ = self.requests.send(());
    }

    /// Waits, for a bounded time, until what is recorded has been synced. Returns whether the thread has ended.
    pub(super) fn finish(self) -> bool {
        drop(self.requests);
        self.ended.recv_timeout(LAST_SYNC_PATIENCE) == Err(RecvTimeoutError::Disconnected)
    }
}

struct Syncer {
    skledger: Skledger,
    /// Whose the pulls are.
    who: Who,
    requests: Receiver<()>,
    /// The warnings of the last round, which are not repeated while they hold.
    warned_of: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Watcher {
    Runs,
    HasStopped,
}

impl Syncer {
    fn keep_syncing(&mut self) {
        let mut retry_pause = None;
        loop {
            let watcher = match retry_pause {
                Some(pause) => self.ignore_requests_for(pause),
                None => self.wait_for_requests(),
            };
            let outcome = pollster::block_on(self.round(watcher));
            retry_pause = match (outcome, watcher) {
                (Ok(()), Watcher::HasStopped) => return,
                (Err(error), Watcher::HasStopped) => return self.skledger.warn(format!("not synced: {error}")),
                (Ok(()), Watcher::Runs) => None,
                (Err(error), Watcher::Runs) => {
                    self.skledger.warn(format!("not synced, and trying again: {error}"));
                    Some(retry_pause.map_or(FIRST_RETRY, |pause| LONGEST_PAUSE.min(pause * 2)))
                }
            };
        }
    }

    /// One sync answers all the requests that have come.
    fn wait_for_requests(&self) -> Watcher {
        let _ = self.requests.recv_timeout(LONGEST_PAUSE);
        self.ignore_requests_for(Duration::ZERO)
    }

    fn ignore_requests_for(&self, pause: Duration) -> Watcher {
        let end = Instant::now() + pause;
        loop {
            match self.requests.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Watcher::Runs,
                Err(RecvTimeoutError::Disconnected) => return Watcher::HasStopped,
            }
        }
    }

    async fn round(&mut self, watcher: Watcher) -> Result<()> {
        let this = self.skledger.for_one_task();
        let mut store = this.store()?;
        if !has_remote(&store) {
            return Ok(());
        }
        let mut warnings = BTreeSet::new();
        // Pulls come first, so that the head tells of them.
        if watcher == Watcher::Runs {
            for bundle in store.config().list("follow") {
                match self.pull_if_moved(&this, &store, &bundle).await {
                    Ok(of_the_pull) => warnings.extend(of_the_pull),
                    // The sync says so.
                    Err(error) if error.kind() == ErrorKind::Offline => break,
                    Err(error) => warnings.extend([format!("{bundle} was not pulled: {error}")]),
                }
            }
        }
        let report = this.sync_and_report(&mut store, Repair::No).await?;
        warnings.extend(
            report
                .synced
                .pushed
                .kept_local
                .iter()
                .map(|path| format!("kept local, since it is named like a secret: {path}")),
        );
        if !report.synced.pushed.gitignored.is_empty() {
            let paths = first_few(report.synced.pushed.gitignored.into_iter().collect());
            warnings.insert(format!("kept local, since a skill's .gitignore excludes it: {paths}"));
        }
        warnings.extend(report.warnings);
        warnings.extend(report.failure.map(|failure| format!("{failure}; {}", failure.hint().unwrap_or_default())));
        for warning in warnings.difference(&self.warned_of) {
            self.skledger.warn(warning);
        }
        self.warned_of = warnings;
        Ok(())
    }

    /// A channel that has not moved is left alone, so that a person's undo of a pull stands. Returns warnings.
    async fn pull_if_moved(&self, this: &Skledger, store: &Store, bundle: &str) -> Result<Vec<String>> {
        let ledger = this.ledger(store, Offloaded::Ignore)?;
        // The sync and the pull tell of a damaged stream.
        let catalogue = Catalogue::open(&this.with_observer(drop), store.clone(), ledger).await?;
        let release = catalogue.releases_for_this_host(bundle, None).await?.get(bundle).await?;
        if PullNotes::load(this, store).followed.get(bundle) == Some(&release.version) {
            return Ok(Vec::new());
        }
        let mut request = PullRequest::new(bundle);
        request.who = self.who.clone();
        request.is_unattended = true;
        let report = this.pull(request).await?;
        let mut warnings = report.warnings;
        if let Some(pulled) = report.pulled {
            PullNotes::edit(this, store, |notes| {
                notes.followed.insert(bundle.into(), pulled.release.version);
            });
            if !report.entries.is_empty() {
                let signer = pulled.signer.map(|signer| format!(", signed by {}", signer.name.unwrap_or(signer.key)));
                this.note(format!("pulled {}{}", pulled.release, signer.unwrap_or_default()));
            }
            if !pulled.findings.is_empty() {
                warnings.push(format!(
                    "the scan has {} in {}; `skledger trust scan` shows them",
                    count(pulled.findings.len(), "new finding"),
                    pulled.release
                ));
            }
        }
        Ok(warnings)
    }
}
