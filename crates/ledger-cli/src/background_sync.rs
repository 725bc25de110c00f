//! The watcher's syncing, on a thread of its own so that recording never waits for a network.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use ledger_fs::Store;

use crate::failure::Failure;
use crate::remote;
use crate::ui::Notices;

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// Also how often an idle host hears of redactions.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// Send to the result whenever there may be something new.
pub(crate) fn start(store: PathBuf, notices: Arc<Notices>) -> Sender<()> {
    let (nudge, nudges) = mpsc::channel();
    std::thread::spawn(move || {
        let mut retry = FIRST_RETRY;
        while nudges.recv_timeout(LONGEST_PAUSE) != Err(RecvTimeoutError::Disconnected) {
            while let Err(problem) = futures::executor::block_on(attempt(&store, &notices)) {
                notices.warn(&format!("not synced, and trying again: {problem}"));
                std::thread::sleep(retry);
                retry = (retry * 2).min(LONGEST_PAUSE);
                nudges.try_iter().for_each(drop);
            }
            retry = FIRST_RETRY;
        }
    });
    nudge
}

async fn attempt(store: &std::path::Path, notices: &Arc<Notices>) -> Result<(), String> {
    let own = notices.clone();
    let mut store = Store::open(store)
        .map_err(|error| Failure::from(error).message)?
        .with_observer(Arc::new(move |event| own.observe(event)));
    if remote::connection(store.config()).is_some() {
        let synced = remote::sync(&mut store, notices).await.map_err(|failure| failure.message)?;
        synced
            .pushed
            .kept_local
            .iter()
            .for_each(|path| notices.warn(&format!("kept local, since it is named like a secret: {path}")));
    }
    Ok(())
}
