//! `hook run`: the scan for one event of an agent.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use ledger_agents::{CallTracker, HookEvent};
use ledger_core::{Error as CoreError, Event, Observer, Timestamp};
use ledger_fs::Store;

use crate::background_packing::Background;
use crate::coverage::events::{Caller, EventScan};
use crate::coverage::moving::follow_moving_roots;
use crate::error::{ErrorKind, Result};
use crate::handle::{Process, Skledger};
use crate::hook_warnings::HookWarnings;
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::wording::token_warning;

impl Skledger {
    /// Does what an agent's hook does for one event. Whatever goes wrong waits for
    /// [`take_hook_warnings`](Self::take_hook_warnings), since a hook has nobody to tell. It waits at most
    /// five seconds for a lock.
    pub async fn run_hook(&self, event: HookEvent) {
        // The work reports its own failures, and without a thread for it there is no way to.
        let _ = self.run("run_hook", |this| run_hook(this, event)).await;
    }

    /// What hooks had to say since this was last called.
    pub async fn take_hook_warnings(&self) -> Result<Vec<String>> {
        self.run("take_hook_warnings", |this| async move {
            Ok(this.hook_warnings()?.take().iter().map(|warning| this.command_prefix.add_store_flag(warning)).collect())
        })
        .await
    }

    pub(crate) fn hook_warnings(&self) -> Result<HookWarnings> {
        Ok(HookWarnings::new(self.store_path()?, self.spare_folder.as_deref()))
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
    let mut store = match Store::open_on(this.storage()?) {
        Ok(store) => store.with_environment(this.clock()?),
        // A hook makes no store, and leaves that of a later release untouched, even by a warning.
        Err(CoreError::NotFound { kind: "store", .. } | CoreError::NewerFormat { .. }) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    if !store.config().is_on("enabled") {
        return Ok(());
    }
    // The command lets the agent go on while it waits. A program that embeds the ledger is the agent.
    if this.process == Process::Embedding {
        store = store.with_lock_timeout(BRIEF_WAIT);
    }
    if !event.needs_a_scan() {
        let now = this.clock()?.now();
        CallTracker::lock(&store, now)?.note(event, now);
        return Ok(());
    }
    follow_moving_roots(&mut store);
    let skledger = this.clone();
    let keep_warnings: Observer = Arc::new(move |event: Event| {
        let Ok(warnings) = skledger.hook_warnings() else { return };
        match event {
            Event::Token(token) => warnings.leave_warning(&token_warning(&token)),
            Event::Warning(text) => warnings.leave_warning(&text),
            _ => {}
        }
    });
    let make_ledger = |store: &Store| {
        let ledger = this.ledger(store, Offloaded::Ignore)?;
        // A trim or a packing takes long, and the agent is waiting.
        let mut retention = ledger.retention().clone();
        retention.automatic = false;
        Ok(ledger.with_retention(retention).with_observer(keep_warnings.clone()))
    };
    let packer = store.packer();
    match this.record_event(store, event, Caller::Hook, &make_ledger).await {
        Ok(EventScan { mut recorded, tracking_failure }) => {
            if !recorded.entries.is_empty() && packer.is_some_and(|packer| packer.may_be_due()) {
                let is_about_to_exit = this.process == Process::Command;
                this.start_packing_if_due(if is_about_to_exit { Background::Process } else { Background::Thread })
                    .await;
            }
            let failure = recorded.failures.pop().map(|(_, cause)| cause.into());
            failure.or(tracking_failure).map_or(Ok(()), Err)
        }
        Err(error) if error.kind() == ErrorKind::NewerFormat => Ok(()),
        Err(error) => Err(error),
    }
}
