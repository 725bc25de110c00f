//! `watch`: when to record, and on whose account.

mod background_sync;
pub(crate) mod service;
mod signals;
mod unit;
mod watches;

use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use background_sync::BackgroundSync;
use futures::future::{Either, select};
use ledger_agents::{CallTracker, Discovery, Suspects};
use ledger_core::backend::Guard;
use ledger_core::{Entry, Error as CoreError, Ledger, Origin, Record};
use ledger_fs::Store;
use serde::Serialize;
use signals::Signals;
use watches::Places;

use crate::background_packing::Background;
use crate::bucket::has_remote;
use crate::coverage::keep_up::track_link_targets;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::{Audience, Skledger};
use crate::locks::memory::EnforcementMemory;
use crate::open::Offloaded;
use crate::saved::Saved;
use crate::warnings::RECORDING_IS_OFF;
use crate::who::Who;
use crate::wording::count;

/// A watcher holds the store's lock of this name, so that `status` can tell that it runs.
pub(crate) const WATCHER_LOCK: &str = "watcher";

/// An updater may remove a folder and put it back, so a deletion has to last this long to count.
const DELETION_PATIENCE: Duration = Duration::from_secs(2);
/// The hook at a tool call's end knows best whose a change is. That end may never come, so the watcher waits only
/// this long for it.
const CALL_PATIENCE: Duration = Duration::from_secs(2);
/// How often the watcher looks whether that call has ended.
const CALL_POLL: Duration = Duration::from_millis(500);

/// A take-back that is overdue, because every scan fails, must not make the watcher spin.
const SHORTEST_WAIT_FOR_A_TAKE_BACK: Duration = Duration::from_secs(5);

/// How to watch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WatchRequest {
    /// How long the roots must be quiet before a change is recorded. The default is half a second.
    pub debounce: Duration,
    /// How often to scan even though nothing was noticed. The default is five minutes.
    pub interval: Duration,
    /// Whose the changes are that no open tool call can have made.
    pub who: Who,
}

impl Default for WatchRequest {
    fn default() -> Self {
        Self { debounce: Duration::from_millis(500), interval: Duration::from_secs(300), who: Who::default() }
    }
}

/// What a watcher did before it stopped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WatchReport {
    /// How many entries it appended.
    pub recorded: usize,
}

/// The file that has a service manager run the watcher.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WatchUnit {
    /// A systemd unit, or on macOS a launchd job.
    pub unit: String,
}

impl Skledger {
    /// Records changes as they happen, enforces the locks, and with a remote syncs them and pulls the bundles that are followed, until `stop` is ready or the
    /// future is dropped. It then scans and syncs once more. `on_recorded` gets each batch, on the watcher's thread.
    pub async fn watch(
        &self,
        request: WatchRequest,
        on_recorded: impl Fn(Vec<Entry>) + Send + Sync + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<WatchReport> {
        let (signals, stop_on_drop) = Signals::new();
        // The watcher blocks while it waits, and this task has `stop` to wait for.
        let mut on_own_thread = self.clone();
        on_own_thread.worker = self.worker.with_own_thread();
        let watching = pin!(on_own_thread.run("watch", |this| watch(this, request, signals, on_recorded)));
        match select(watching, pin!(stop)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(((), watching)) => {
                drop(stop_on_drop);
                watching.await
            }
        }
    }

    /// A unit that runs `program`, the `skledger` command, as the watcher of this store.
    pub fn watch_unit(&self, program: &Path) -> Result<WatchUnit> {
        if let Some(note) = self.note_on_keys_for_a_service() {
            self.note(note);
        }
        Ok(WatchUnit { unit: self.unit_text(None, program)? })
    }
}

async fn watch(
    mut this: Skledger,
    request: WatchRequest,
    signals: Signals,
    on_recorded: impl Fn(Vec<Entry>),
) -> Result<WatchReport> {
    this.audience = Audience::Nobody;
    let origin = this.origin_of_scan(&request.who)?;
    let (store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let sync = BackgroundSync::start(&this, request.who.clone())?;
    let skledger = this.telling_of_each_skipped_path_once();
    let mut watcher = Watcher { skledger, store, signals, origin, waiting_for_call_since: None, presence: None };
    watcher.show_presence();
    watcher.signals.set_places(Places::of(&watcher.store, &Discovery::default()));
    watcher.signals.set_watches(&watcher.store, &watcher.skledger);
    watcher.skledger.note(format!("watching {}", count(watcher.store.config().roots().len(), "root")));
    let mut recorded = 0;
    loop {
        match watcher.record_or_defer().await {
            Ok(entries) if entries.is_empty() => {}
            Ok(entries) => {
                recorded += entries.len();
                on_recorded(entries);
            }
            Err(error) => watcher.skledger.warn(error.to_string()),
        }
        if watcher.waiting_for_call_since.is_none() && has_remote(&watcher.store) {
            sync.request();
        }
        if watcher.signals.is_stopped() {
            if !sync.finish() {
                watcher
                    .skledger
                    .warn("the last sync did not end in time, so the newest entries may be only on this machine");
            }
            return Ok(WatchReport { recorded });
        }
        watcher.wait_for_next_scan(&request);
    }
}

struct Watcher {
    skledger: Skledger,
    /// As it was read for the last scan.
    store: Store,
    signals: Signals,
    origin: Origin,
    /// Since when changes have been left to the hook of an open tool call.
    waiting_for_call_since: Option<Instant>,
    /// `None` while another watcher holds the lock.
    presence: Option<Guard>,
}

impl Watcher {
    fn show_presence(&mut self) {
        /// Long enough for a `status` that is just looking at the lock.
        const PATIENCE: Duration = Duration::from_millis(50);
        if self.presence.is_none() {
            self.presence = self.store.clone().with_lock_timeout(PATIENCE).lock(WATCHER_LOCK).ok();
        }
    }

    fn wait_for_next_scan(&mut self, request: &WatchRequest) {
        let is_waiting_for_call = self.waiting_for_call_since.is_some();
        let mut longest = if is_waiting_for_call { CALL_POLL } else { request.interval.max(request.debounce) };
        if let Ok(clock) = self.skledger.clock()
            && let Some(pause) = EnforcementMemory::load(&self.store).time_until_next_check(clock.now())
        {
            longest = longest.min(pause.max(SHORTEST_WAIT_FOR_A_TAKE_BACK));
        }
        let has_heard_anything = self.signals.wait(longest);
        if has_heard_anything && is_waiting_for_call {
            // What is pending has waited for quiet once already.
            std::thread::sleep(CALL_POLL);
        } else if has_heard_anything {
            self.signals.wait_for_quiet(request.debounce, &self.store, &self.skledger);
        } else if !is_waiting_for_call {
            // A long silence may mean that the watches have stopped working.
            self.signals.drop_watches();
        }
    }

    /// Records what has changed, unless that is better left to a hook.
    async fn record_or_defer(&mut self) -> Result<Vec<Entry>> {
        self.store = self.skledger.store()?;
        self.show_presence();
        // Watches that were dropped come back before the search, so that no folder can appear unseen after it.
        self.signals.set_watches(&self.store, &self.skledger);
        let (discovery, first_records) = self.skledger.keep_up(&mut self.store).await.unwrap_or_else(|error| {
            self.skledger.warn(format!("new folders could not be tracked: {error}"));
            Default::default()
        });
        self.signals.set_places(Places::of(&self.store, &discovery));
        self.signals.set_watches(&self.store, &self.skledger);
        let ledger = self.skledger.ledger(&self.store, Offloaded::Ignore)?;
        let waiting_since = self.waiting_for_call_since.take();
        if waiting_since.is_none() && has_only_removals_pending(&ledger).await? {
            let has_heard_anything = self.signals.wait_for_quiet(DELETION_PATIENCE, &self.store, &self.skledger);
            // That may have been a new folder of an agent, and this round's search is over.
            if has_heard_anything {
                self.signals.ask_for_another_round();
            }
        }
        let tracker = CallTracker::lock(&self.store, ledger.now())?;
        let suspects = tracker.calls().suspects(ledger.now()).otherwise(self.origin.clone());
        let waiting_since = waiting_since.unwrap_or_else(Instant::now);
        if waiting_since.elapsed() < CALL_PATIENCE && has_a_calls_change_pending(&ledger, &suspects).await? {
            self.waiting_for_call_since = Some(waiting_since);
            return Ok(first_records.entries);
        }
        let recorded = match ledger
            .clone()
            .with_attribution(suspects)
            .without_automatic_packing()
            .record(&Record::default())
            .await
        {
            Err(CoreError::Disabled) => return Err(Error::new(ErrorKind::Disabled, RECORDING_IS_OFF)),
            other => other?,
        };
        if !recorded.entries.is_empty() && self.store.packer().is_some_and(|packer| packer.may_be_due()) {
            self.skledger.start_packing_if_due(Background::Thread).await;
        }
        // Saving a new root wakes the watcher, which then watches that root too.
        let make_ledger = |store: &Store| self.skledger.ledger(store, Offloaded::Ignore);
        let of_link_targets =
            track_link_targets(&mut self.store, &ledger, &make_ledger).await.unwrap_or_else(|error| {
                self.skledger.warn(format!("new folders could not be tracked: {error}"));
                Default::default()
            });
        let enforced = self.skledger.enforce_if_due(&self.store, &ledger, None).await.unwrap_or_else(|error| {
            self.skledger.warn(format!("the locks were not enforced: {error}"));
            Default::default()
        });
        self.skledger.warn_of_enforcement(&enforced);
        self.skledger.look_for_new_gaps(&self.store, &ledger, &recorded, "watch").await;
        for failure in self.skledger.scan_failures(recorded.failures) {
            self.skledger.warn(failure.to_string());
        }
        let entries = [first_records.entries, recorded.entries, of_link_targets.entries, enforced.entries].concat();
        self.skledger.warn_if_not_told(self.skledger.sum_up_watched_changes(&self.store, &entries));
        Ok(entries)
    }
}

/// A removed file counts as well as a deleted skill, so this goes by what is left and not by the action.
async fn has_only_removals_pending(ledger: &Ledger) -> Result<bool> {
    let pending = ledger.status().await?.entries;
    Ok(!pending.is_empty() && pending.iter().all(|entry| entry.after.is_empty()))
}

async fn has_a_calls_change_pending(ledger: &Ledger, suspects: &Suspects) -> Result<bool> {
    if !suspects.has_open_calls() {
        return Ok(false);
    }
    Ok(ledger.status().await?.entries.iter().any(|entry| suspects.has_open_call_for(entry)))
}
