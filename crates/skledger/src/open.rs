//! Opens the store for one call, and joins it to the clock, the open tool calls and the bucket.

use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::Environment;
use ledger_core::{Ledger, Origin, Timestamp};
use ledger_fs::{Store, SystemEnv};
use ledger_review::locks::LockGate;

use crate::coverage::moving::follow_moving_roots;
use crate::error::Result;
use crate::handle::Skledger;
use crate::who::SavedCalls;

/// How long a call that must not hold up a change waits for a lock.
pub(crate) const BRIEF_WAIT: Duration = Duration::from_secs(5);

/// What a ledger does about a blob that is only in the bucket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offloaded {
    /// It counts as missing. For calls that must never wait for a network.
    Ignore,
    /// It is read where it is. For a dry run, which writes nothing, and for a check of the store.
    Read,
    /// It is fetched, and stored here again.
    FetchBack,
}

impl Skledger {
    /// Opens the user's store, exactly as the command does. It fails with
    /// [`ErrorKind::NoStore`](crate::ErrorKind::NoStore) if there is none; to make one, call
    /// [`init`](Self::init) on what the [`builder`](Self::builder) gives.
    pub async fn open() -> Result<Self> {
        let skledger = Self::builder().build();
        skledger.run("open", |this| async move { this.store().map(drop) }).await?;
        Ok(skledger)
    }

    /// The store and its ledger, with any interrupted change settled. Most calls start here.
    pub(crate) async fn open_ledger(&self, offloaded: Offloaded) -> Result<(Store, Ledger)> {
        let store = self.store()?;
        // Finishing an interrupted change must not wait for a network, so the bucket is added afterwards.
        let ledger = self.ledger(&store, Offloaded::Ignore)?;
        self.finish_interrupted_change(&ledger).await;
        let ledger = self.with_bucket_fallback(&store, ledger, offloaded);
        Ok((store, ledger))
    }

    /// The store, without a look at its history.
    pub(crate) fn store(&self) -> Result<Store> {
        self.set_up(Store::open_on(self.storage()?)?)
    }

    /// The store, or a new one that its first edit creates.
    pub(crate) fn store_or_new(&self) -> Result<Store> {
        let mut store = Store::open_or_new_on(self.storage()?)?;
        if let Some(home) = self.real_machine().home() {
            store = store.following_home_if_new(home)?;
        }
        self.set_up(store)
    }

    fn set_up(&self, mut store: Store) -> Result<Store> {
        for warning in store.config().warnings() {
            self.warn(warning);
        }
        store = store.with_observer(self.also_raising_alarms(self.observer()));
        follow_moving_roots(&mut store);
        Ok(store.with_environment(self.clock()?))
    }

    pub(crate) fn clock(&self) -> Result<Arc<dyn Environment>> {
        match self.machine.variable("SKLEDGER_TEST_TIME") {
            Some(time) => Ok(Arc::new(StoppedClock(time.parse()?))),
            None => Ok(Arc::new(SystemEnv)),
        }
    }

    /// Every ledger on the store is made here, so that every scan knows of the open tool calls, and no change
    /// passes a lock.
    pub(crate) fn ledger(&self, store: &Store, offloaded: Offloaded) -> Result<Ledger> {
        let calls = SavedCalls { store: store.path().into(), clock: self.clock()? };
        let skledger = self.outside_any_task();
        let gate = LockGate { is_inside_a_tool_call: move |origin: &Origin| skledger.is_inside_a_tool_call(origin) };
        let ledger =
            store.ledger()?.with_memo(self.memo.clone()).with_attribution(calls).with_gate(Some(Arc::new(gate)));
        Ok(self.with_bucket_fallback(store, ledger, offloaded))
    }

    fn with_bucket_fallback(&self, store: &Store, ledger: Ledger, offloaded: Offloaded) -> Ledger {
        if offloaded == Offloaded::Ignore {
            return ledger;
        }
        match self.bucket_if_set(store) {
            Some(bucket) => ledger.with_fallback(Arc::new(bucket.blobs()), offloaded == Offloaded::FetchBack),
            None => ledger,
        }
    }

    /// Finishes or reverses a change that a crash interrupted. History stays readable if this fails, so
    /// that is only a warning. A call that writes tries again, and stops.
    pub(crate) async fn finish_interrupted_change(&self, ledger: &Ledger) {
        // `Ledger::recover` deals with the journal. The `recover` command is `Ledger::recover_from`.
        if let Err(error) = ledger.recover().await {
            self.warn(format!("an interrupted change is still unsettled: {error}"));
        }
    }

    /// Does nothing if the config gives no ledger, as with nested roots, so that the calls which mend the config run.
    pub(crate) async fn finish_interrupted_change_if_possible(&self, store: &Store) {
        if let Ok(ledger) = self.ledger(store, Offloaded::Ignore) {
            self.finish_interrupted_change(&ledger).await;
        }
    }
}

/// Stands still, for tests. Ids stay random, or two commands at the same time would give the same ones.
struct StoppedClock(Timestamp);

impl Environment for StoppedClock {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn random(&self) -> u64 {
        SystemEnv.random()
    }
}
