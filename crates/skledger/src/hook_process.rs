//! The process that an agent starts for its hook. It must end quickly, however long the scan takes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ledger_agents::HookEvent;
use ledger_fs::sys::process::start_detached;

use crate::commands::ReplySoFar;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::locks::memory::EnforcementMemory;
use crate::wording::shown_path;

/// How long the agent is kept waiting. After that, a detached process does the work.
const BUDGET: Duration = Duration::from_millis(700);
/// How much longer it waits for what must be done before the agent goes on: the first record of a project, without which a
/// skill that the tool removes is lost, or the enforcement of locks. The hook is installed with a timeout of ten seconds.
const GRACE: Duration = Duration::from_secs(6);
/// The variable that carries the event to that process.
pub(crate) const HANDOVER: &str = "SKLEDGER_HOOK_HANDOVER";
/// In that variable, in place of an event: the process is to pack old versions.
pub(crate) const PACKING: &str = "pack";
/// Likewise: it is to run `notify.command`.
pub(crate) const NOTIFYING: &str = "notify";
/// Likewise: it is to learn from the sessions that have ended.
pub(crate) const LEARNING: &str = "learn";

/// Handles the event of `agent` on stdin, or the work that was handed over. It returns the line to print, if there is anything
/// to say, and the process must exit then. If the agent has waited long enough, another thread calls `end_process`
/// with that line instead.
pub fn run_hook_process(
    skledger: &Skledger,
    agent: &str,
    end_process: impl FnOnce(Option<String>) + Send + 'static,
) -> Option<String> {
    match std::env::var(HANDOVER).as_deref() {
        Ok(PACKING) => pollster::block_on(skledger.pack_while_due()),
        Ok(NOTIFYING) => skledger.empty_the_outbox(),
        Ok(LEARNING) => skledger.learn_from_ended_sessions(),
        work => match work.ok().and_then(|event| serde_json::from_str(event).ok()) {
            Some(event) => drop(pollster::block_on(skledger.run_hook(event))),
            None => return handle_within_budget(skledger, agent, end_process),
        },
    }
    None
}

/// The work is done on this thread, whose memory is the cheapest. Reading the event may hang too, so the clock starts first.
fn handle_within_budget(
    skledger: &Skledger,
    agent: &str,
    end_process: impl FnOnce(Option<String>) + Send + 'static,
) -> Option<String> {
    let event_so_far = Arc::new(OnceLock::<HookEvent>::new());
    let reply = ReplySoFar::default();
    let (is_busy, done) = mpsc::channel();
    std::thread::spawn({
        let skledger = skledger.clone();
        let agent = agent.to_owned();
        let event_so_far = event_so_far.clone();
        let reply = reply.clone();
        move || {
            // The agent has to get its reply even after a panic here.
            let watch = AssertUnwindSafe(|| hand_over_if_late(&skledger, &agent, &event_so_far, &done));
            match (catch_unwind(watch), skledger.hook_warnings()) {
                (Ok(false), _) => return,
                (Err(_), Ok(warnings)) => {
                    warnings.leave_fault("a hook ran out of time, and failed while it handed over its work");
                }
                _ => {}
            }
            // While this is held, the work can take no more notices out of their queue.
            let reply = reply.get();
            end_process(event_so_far.get().and_then(|event| event.reply_line(&reply)));
        }
    });
    let event = event_so_far.get_or_init(|| HookEvent::read(agent, std::io::stdin().lock()));
    pollster::block_on(skledger.run_hook_with(event.clone(), reply.clone()));
    drop(is_busy);
    event.reply_line(&reply.get())
}

/// Waits until the work is `done`, or has taken too long. Returns whether it was handed over.
fn hand_over_if_late(
    skledger: &Skledger,
    agent: &str,
    event_so_far: &OnceLock<HookEvent>,
    done: &Receiver<()>,
) -> bool {
    let is_still_busy_after = |time: Duration| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !is_still_busy_after(BUDGET) {
        return false;
    }
    let event = event_so_far.get().cloned().unwrap_or_else(|| HookEvent::unread(agent));
    let is_first_record = event.is_before_a_tool() && event.needs_a_scan() && has_unrecorded_project(skledger, &event);
    let has_locks = || skledger.store_path().is_ok_and(EnforcementMemory::tells_of_locks);
    if (is_first_record || (event.is_of_a_tool() && has_locks())) && !is_still_busy_after(GRACE) {
        return false;
    }
    if let (true, Ok(warnings), Some(folder)) = (is_first_record, skledger.hook_warnings(), event.working_folder()) {
        warnings.leave_fault(&format!(
            "the first record of the project at {} came after an agent had gone on, and may lack what that changed",
            shown_path(folder)
        ));
    }
    // Exiting stops the work as a kill would, which the store is built to survive.
    if let Ok(clock) = skledger.clock() {
        hand_over(skledger, &event.handled_late(clock.now()));
    }
    true
}

/// A disk that hangs would hold up this question too, so it gets a thread and a budget of its own.
fn has_unrecorded_project(skledger: &Skledger, event: &HookEvent) -> bool {
    let (answer_sender, answer) = mpsc::channel();
    let skledger = skledger.clone();
    let event = event.clone();
    std::thread::spawn(move || answer_sender.send(pollster::block_on(skledger.has_unrecorded_project(&event))));
    matches!(answer.recv_timeout(BUDGET), Ok(Ok(true)))
}

fn hand_over(skledger: &Skledger, event: &HookEvent) {
    let Ok(store) = skledger.store_path() else { return };
    if let Err(cause) = start_with_work(store, &serde_json::to_string(event).unwrap_or_default())
        && let Ok(warnings) = skledger.hook_warnings()
    {
        warnings.leave_fault(&format!("a hook ran out of time and could not go on: {cause}"));
    }
}

/// `work` is [`PACKING`], [`NOTIFYING`] or [`LEARNING`].
pub(crate) fn hand_over_work(skledger: &Skledger, work: &'static str) -> Result<()> {
    start_with_work(skledger.store_path()?, work).map_err(|cause| Error::io("start a process", cause))
}

fn start_with_work(store: &Path, work: &str) -> std::io::Result<()> {
    start_detached(&["hook".as_ref(), "run".as_ref(), "--store".as_ref(), store.as_os_str()], (HANDOVER, work))
}
