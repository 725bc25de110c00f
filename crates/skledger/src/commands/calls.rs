//! `hook run` and `wrap`: the scans at the start and the end of a tool call.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use ledger_agents::{CallTracker, HookEvent};
use ledger_core::{Entry, Error as CoreError, Event, Recorded, Timestamp};
use ledger_fs::Store;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::hook_warnings::HookWarnings;
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::who::Who;
use crate::wording::token_warning;

/// Work whose changes are to be put down to someone. While it is open, every scan takes it for the likely
/// writer of what it finds. Dropping it ends it too, in the background.
#[derive(Debug)]
#[must_use]
pub struct OpenCall {
    /// `None` once it has been handed on.
    end: Option<HookEvent>,
    skledger: Skledger,
}

impl OpenCall {
    /// Records what has changed since the call began, as its work. A failure to record is only a warning.
    pub async fn end(mut self) -> Result<Vec<Entry>> {
        let Some(end) = self.end.take() else { return Ok(Vec::new()) };
        self.skledger.run("end_call", |this| async move { Ok(record_or_warn(&this, end).await) }).await
    }
}

/// A call counts as open for as long as its process lives, so a cancelled task would be blamed for ever.
impl Drop for OpenCall {
    fn drop(&mut self) {
        let Some(end) = self.end.take() else { return };
        let skledger = self.skledger.clone();
        let started = self.skledger.worker.with_own_thread().spawn(move || {
            pollster::block_on(record_or_warn(&skledger, end));
        });
        if let Err(error) = started {
            self.skledger.warn(format!("a call that was dropped stays open: {error}"));
        }
    }
}

/// # Tool calls
///
/// Recording never blocks a change, so these do not fail just because they cannot record.
impl Skledger {
    /// Records what has changed so far, so that `who` is not blamed for it, and opens a call.
    pub async fn begin_call(&self, who: Who) -> Result<OpenCall> {
        self.run("begin_call", |this| async move {
            let (start, end) = HookEvent::around_command(this.origin_of_change(&who)?);
            record_or_warn(&this, start).await;
            Ok(OpenCall { end: Some(end), skledger: this })
        })
        .await
    }

    /// Does what an agent's hook does for one event. Whatever goes wrong waits for
    /// [`take_hook_warnings`](Self::take_hook_warnings), since a hook has nobody to tell.
    pub async fn run_hook(&self, event: HookEvent) {
        // The work reports its own failures, and without a thread for it there is no way to.
        let _ = self.run("run_hook", |this| run_hook(this, event)).await;
    }

    /// What hooks had to say since this was last called.
    pub async fn take_hook_warnings(&self) -> Result<Vec<String>> {
        self.run("take_hook_warnings", |this| async move {
            Ok(this.hook_warnings()?.take().iter().map(|warning| this.program.complete(warning)).collect())
        })
        .await
    }

    pub(crate) fn hook_warnings(&self) -> Result<HookWarnings> {
        Ok(HookWarnings::new(self.store_path()?, self.spare_folder.as_deref()))
    }
}

async fn record_or_warn(this: &Skledger, event: HookEvent) -> Vec<Entry> {
    let attempt = async {
        let store = this.store()?.with_lock_timeout(BRIEF_WAIT);
        let ledger = this.ledger(&store, Offloaded::Ignore)?;
        Ok::<Recorded, Error>(CallTracker::lock(&store, ledger.now())?.record(&ledger, event).await?)
    };
    match attempt.await {
        Ok(recorded) => {
            for (_, cause) in &recorded.failures {
                this.warn(format!("not recorded: {cause}"));
            }
            recorded.entries
        }
        Err(error) => {
            this.warn(format!("not recorded: {error}"));
            Vec::new()
        }
    }
}

async fn run_hook(this: Skledger, event: HookEvent) -> Result<()> {
    if let Some(problem) = event.problem() {
        this.hook_warnings()?.leave_fault(&problem);
    }
    let agent = event.agent().unwrap_or_default().to_owned();
    let problem = match AssertUnwindSafe(record_for_hook(&this, event)).catch_unwind().await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked, which is a bug in skledger".into(),
    };
    let now = Timestamp::from(SystemTime::now());
    this.hook_warnings()?.leave_fault(&format!("the {agent} hook could not record at {now}: {problem}"));
    Ok(())
}

async fn record_for_hook(this: &Skledger, event: HookEvent) -> Result<()> {
    let store = match Store::open_on(this.storage()?) {
        Ok(store) => store.with_environment(this.clock()?),
        // A hook makes no store, and leaves that of a later release untouched, even by a warning.
        Err(CoreError::NotFound { kind: "store", .. } | CoreError::NewerFormat { .. }) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    if !store.config().is_on("enabled") {
        return Ok(());
    }
    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    // A trim takes long, and the agent is waiting.
    let mut retention = ledger.retention().clone();
    retention.automatic = false;
    let skledger = this.clone();
    let keep_token_warnings = move |event: Event| {
        if let Event::Token(token) = event
            && let Ok(warnings) = skledger.hook_warnings()
        {
            warnings.leave_token_warning(&token_warning(&token));
        }
    };
    let ledger = ledger.with_retention(retention).with_observer(Arc::new(keep_token_warnings));
    match CallTracker::lock(&store, ledger.now())?.record(&ledger, event).await {
        Ok(mut recorded) => match recorded.failures.pop() {
            Some((_, cause)) => Err(cause.into()),
            None => Ok(()),
        },
        Err(CoreError::NewerFormat { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
