//! `hook run`: the scan for one event of an agent, the locks, and the reply.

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
use crate::hermes::plugin::is_a_repeat;
use crate::hook_warnings::HookWarnings;
use crate::locks::memory::EnforcementMemory;
use crate::notices::NoticeLevel;
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::wording::token_warning;

/// The reply as far as the work has come. The thread that keeps the hook's time gives it if the work is late.
#[derive(Clone, Default)]
pub(crate) struct ReplySoFar(Arc<Mutex<HookReply>>);

impl ReplySoFar {
    /// Its fields are only ever replaced whole, so a panic elsewhere cannot have spoilt them.
    pub(crate) fn get(&self) -> MutexGuard<'_, HookReply> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Skledger {
    /// Does what an agent's hook does for one event. [`HookEvent::reply_line`] puts the reply into the agent's words.
    /// Whatever goes wrong lets the tool run, and waits for [`take_hook_warnings`](Self::take_hook_warnings). It waits at
    /// most five seconds for another process.
    pub async fn run_hook(&self, event: HookEvent) -> HookReply {
        let reply = ReplySoFar::default();
        self.run_hook_with(event, reply.clone()).await;
        reply.get().clone()
    }

    pub(crate) async fn run_hook_with(&self, event: HookEvent, reply: ReplySoFar) {
        // The work reports its own failures, and without a thread for it there is no way to.
        let _ = self.run("run_hook", |this| run_hook(this, event, reply)).await;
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

    /// For a hook and for the work that it starts, which have no stderr that anyone reads.
    pub(crate) fn keeping_warnings(&self) -> Self {
        let skledger = self.clone();
        self.with_observer(move |event| {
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
}

async fn run_hook(this: Skledger, event: HookEvent, reply: ReplySoFar) -> Result<()> {
    if let Some(problem) = event.problem() {
        this.hook_warnings()?.leave_fault(&problem);
    }
    let hook = Hook { this: this.keeping_warnings(), event, reply };
    let problem = match AssertUnwindSafe(hook.handle()).catch_unwind().await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked, which is a bug in skledger".into(),
    };
    let agent = hook.event.agent().unwrap_or_default();
    let now = Timestamp::from(SystemTime::now());
    let has_locks = EnforcementMemory::tells_of_locks(this.store_path()?);
    let what = if has_locks { "record, or enforce the locks," } else { "record" };
    this.hook_warnings()?.leave_fault(&format!("the {agent} hook could not {what} at {now}: {problem}"));
    Ok(())
}

struct Hook {
    this: Skledger,
    event: HookEvent,
    reply: ReplySoFar,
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
        if is_a_repeat(&store, event, this.clock()?.now())? {
            return Ok(());
        }
        // It comes first, since an agent that is about to exit gives its hook little time.
        if let Err(error) = this.start_learning_if_due(&store, event) {
            this.hook_warnings()?.leave_fault(&format!("learn.auto could not start: {error}"));
        }
        let mut to_scan = event.clone();
        if !event.needs_a_scan() {
            let now = this.clock()?.now();
            let tracker = CallTracker::lock(&store, now)?;
            let is_beside_a_command = tracker.calls().has_a_command_beside(event);
            tracker.note(event.clone(), now);
            // That command may have changed the very skill that this tool is about to read.
            if !is_beside_a_command || !EnforcementMemory::tells_of_locks(store.path()) {
                self.deliver_messages(&store);
                return Ok(());
            }
            to_scan = to_scan.without_its_call();
        }
        follow_moving_roots(&mut store);
        if let Some(why) = self.denial(&store).await {
            self.reply.get().denial = Some(why);
            to_scan = to_scan.without_its_call();
        }
        let mut scan = match this.record_event(store, to_scan, Caller::Hook, &|store| self.ledger(store)).await {
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Ok(()),
            Err(error) => {
                // With a broken store nobody could lift a lock, so the tool runs. One that is only busy is not broken.
                if error.kind() != ErrorKind::Locked {
                    self.reply.get().denial = None;
                }
                return Err(error);
            }
            Ok(scan) => scan,
        };
        if let Err(error) = this.enforce_if_due(&scan.store, &scan.ledger, event.session()).await {
            this.hook_warnings()?.leave_fault(&format!("a hook could not enforce the locks: {error}"));
        }
        self.deliver_messages(&scan.store);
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

    /// It comes before the scan and waits for no other process, so that the answer is there however long that takes.
    /// What fails here fails in the scan too, which reports it.
    async fn denial(&self, store: &Store) -> Option<String> {
        if !self.event.can_be_denied() {
            return None;
        }
        self.this.denial_of(store, &self.event).await.ok()?
    }

    fn deliver_messages(&self, store: &Store) {
        if let Some(session) = self.event.session().filter(|_| self.event.can_tell_the_model()) {
            let tell = |text: String| self.reply.get().for_the_model = Some(text);
            self.this.warn_if_not_told(self.this.deliver_messages(store, session, tell));
        }
    }

    fn ledger(&self, store: &Store) -> Result<Ledger> {
        let ledger = self.this.ledger(store, Offloaded::Ignore)?;
        // A trim or a packing takes long, and the agent is waiting.
        let mut retention = ledger.retention().clone();
        retention.automatic = false;
        Ok(ledger.with_retention(retention).with_observer(self.this.also_raising_alarms(self.this.observer())))
    }

    async fn give_notices(&self, scan: &EventScan) {
        let Self { this, event, reply } = self;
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
            let show = |text: String| reply.get().for_the_user = Some(text);
            this.warn_if_not_told(this.show_waiting_notices(store, &state, show));
        }
    }
}
