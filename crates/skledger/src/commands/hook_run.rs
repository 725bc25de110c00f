//! `hook run`: the scan for one event of an agent.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use futures::FutureExt;
use ledger_agents::{CallTracker, HookEvent, HookReply, Project};
use ledger_core::{Error as CoreError, Event, Ledger, Timestamp};
use ledger_fs::Store;

use crate::background_packing::Background;
use crate::coverage::events::{Caller, EventScan};
use crate::coverage::moving::follow_moving_roots;
use crate::error::{ErrorKind, Result};
use crate::handle::{Process, Skledger};
use crate::hook_warnings::HookWarnings;
use crate::notices::NoticeLevel;
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::wording::token_warning;

/// How far the work for an event has come. The thread that keeps the hook's time replies with this if it has to.
#[derive(Clone, Default)]
pub(crate) struct SharedProgress(Arc<Mutex<Progress>>);

#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) reply: HookReply,
}

impl SharedProgress {
    /// Its fields are only ever replaced whole, so a panic elsewhere cannot have spoilt them.
    pub(crate) fn get(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Skledger {
    /// Does what an agent's hook does for one event. [`HookEvent::reply_line`] puts the reply into the agent's words.
    /// Whatever goes wrong lets the tool run, and waits for [`take_hook_warnings`](Self::take_hook_warnings). It waits at
    /// most five seconds for another process.
    pub async fn run_hook(&self, event: HookEvent) -> HookReply {
        let progress = SharedProgress::default();
        self.run_hook_with(event, progress.clone()).await;
        progress.get().reply.clone()
    }

    pub(crate) async fn run_hook_with(&self, event: HookEvent, progress: SharedProgress) {
        // The work reports its own failures, and without a thread for it there is no way to.
        let _ = self.run("run_hook", |this| run_hook(this, event, progress)).await;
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

async fn run_hook(this: Skledger, event: HookEvent, progress: SharedProgress) -> Result<()> {
    if let Some(problem) = event.problem() {
        this.hook_warnings()?.leave_fault(&problem);
    }
    let hook = Hook { this: keeping_warnings(&this), event, progress };
    let problem = match AssertUnwindSafe(hook.handle()).catch_unwind().await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked, which is a bug in skledger".into(),
    };
    let agent = hook.event.agent().unwrap_or_default();
    let now = Timestamp::from(SystemTime::now());
    this.hook_warnings()?.leave_fault(&format!("the {agent} hook could not record at {now}: {problem}"));
    Ok(())
}

/// A hook has no stderr that anyone reads.
fn keeping_warnings(this: &Skledger) -> Skledger {
    let skledger = this.clone();
    this.with_observer(move |event| {
        let warning = match event {
            Event::Token(token) => token_warning(&token),
            Event::Warning(text) => text,
            _ => return,
        };
        if let Ok(warnings) = skledger.hook_warnings() {
            warnings.leave_warning(&warning);
        }
    })
}

struct Hook {
    this: Skledger,
    event: HookEvent,
    progress: SharedProgress,
}

impl Hook {
    async fn handle(&self) -> Result<()> {
        let Self { this, event, .. } = self;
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
            CallTracker::lock(&store, now)?.note(event.clone(), now);
            return Ok(());
        }
        follow_moving_roots(&mut store);
        let mut scan = match this.record_event(store, event.clone(), Caller::Hook, &|store| self.ledger(store)).await {
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Ok(()),
            other => other?,
        };
        if event.ends_a_turn() {
            self.give_notices(&scan).await;
        }
        if !scan.recorded.entries.is_empty() && scan.store.packer().is_some_and(|packer| packer.may_be_due()) {
            let is_about_to_exit = this.process == Process::Command;
            this.start_packing_if_due(if is_about_to_exit { Background::Process } else { Background::Thread }).await;
        }
        let failure = scan.recorded.failures.pop().map(|(_, cause)| cause.into());
        failure.or(scan.tracking_failure).map_or(Ok(()), Err)
    }

    fn ledger(&self, store: &Store) -> Result<Ledger> {
        let ledger = self.this.ledger(store, Offloaded::Ignore)?;
        // A trim or a packing takes long, and the agent is waiting.
        let mut retention = ledger.retention().clone();
        retention.automatic = false;
        Ok(ledger.with_retention(retention).with_observer(self.this.also_raising_alarms(self.this.observer())))
    }

    async fn give_notices(&self, scan: &EventScan) {
        let Self { this, event, progress } = self;
        let EventScan { store, ledger, recorded, .. } = scan;
        if NoticeLevel::of(store) == NoticeLevel::Off {
            return;
        }
        this.warn_if_not_told(this.sum_up_turn(store, ledger, event).await);
        let project = event.working_folder().and_then(|folder| Project::around(folder, &this.real_machine()));
        let top = project.map(|project| project.top).unwrap_or_default();
        let viewpoint = format!("{} in {}", event.agent().unwrap_or_default(), top.display());
        this.look_for_new_gaps(store, ledger, recorded, &viewpoint).await;
        if event.can_tell_the_user()
            && let Ok(state) = ledger.state().await
        {
            let show = |text: String| progress.get().reply.for_the_user = Some(text);
            this.warn_if_not_told(this.show_waiting_notices(store, &state, show));
        }
    }
}
