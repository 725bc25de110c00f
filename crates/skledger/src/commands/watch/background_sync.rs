//! The watcher's syncing, on a thread of its own so that recording never waits for a network.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::bucket::has_remote;
use crate::error::Result;
use crate::handle::Skledger;

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// Also how often an idle host hears of redactions.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// The thread ends once this is dropped.
pub(super) struct BackgroundSync(Sender<()>);

impl BackgroundSync {
    pub(super) fn start(skledger: &Skledger) -> Result<Self> {
        let (sender, requests) = mpsc::channel();
        let for_thread = skledger.clone();
        skledger.worker.spawn(move || keep_syncing(&for_thread, &requests))?;
        Ok(Self(sender))
    }

    /// Call this whenever there may be something new.
    pub(super) fn request(&self) {
        let _ = self.0.send(());
    }
}

fn keep_syncing(skledger: &Skledger, requests: &Receiver<()>) {
    while requests.recv_timeout(LONGEST_PAUSE) != Err(RecvTimeoutError::Disconnected) {
        let mut pause = FIRST_RETRY;
        while let Err(error) = pollster::block_on(sync_once(skledger)) {
            skledger.warn(format!("not synced, and trying again: {error}"));
            if ignore_requests_for(pause, requests) == PauseEnd::WatcherStopped {
                return;
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

#[derive(PartialEq)]
enum PauseEnd {
    TimeIsUp,
    WatcherStopped,
}

fn ignore_requests_for(pause: Duration, requests: &Receiver<()>) -> PauseEnd {
    let end = Instant::now() + pause;
    loop {
        match requests.recv_timeout(end.saturating_duration_since(Instant::now())) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => return PauseEnd::TimeIsUp,
            Err(RecvTimeoutError::Disconnected) => return PauseEnd::WatcherStopped,
        }
    }
}

async fn sync_once(skledger: &Skledger) -> Result<()> {
    let mut store = skledger.store()?;
    if has_remote(&store) {
        for path in skledger.sync_store(&mut store).await?.pushed.kept_local {
            skledger.warn(format!("kept local, since it is named like a secret: {path}"));
        }
    }
    Ok(())
}
