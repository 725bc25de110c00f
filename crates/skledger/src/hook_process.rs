//! The process that an agent starts for its hook. It must end quickly, however long the scan takes.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ledger_agents::HookEvent;
use ledger_fs::sys::process::start_detached;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::wording::shown_path;

/// How long the agent is kept waiting. After that, a detached process does the work.
const BUDGET: Duration = Duration::from_millis(700);
/// How much longer it waits for the first record of a project, without which a skill that the tool removes is lost.
/// The hook is installed with a timeout of ten seconds.
const GRACE_FOR_A_NEW_PROJECT: Duration = Duration::from_secs(6);
/// The variable that carries the event to that process.
const HANDOVER: &str = "SKLEDGER_HOOK_HANDOVER";
/// In that variable, in place of an event: the process is to pack old versions.
const PACKING: &str = "pack";

/// Handles the event of `agent` on stdin, or the one that was handed over. The process must exit afterwards.
pub fn run_hook_process(skledger: &Skledger, agent: &str) {
    if std::env::var(HANDOVER).is_ok_and(|work| work == PACKING) {
        return pollster::block_on(skledger.pack_while_due());
    }
    match event_handed_over() {
        Some(event) => pollster::block_on(skledger.run_hook(event)),
        None => handle_within_budget(skledger, agent),
    }
}

fn event_handed_over() -> Option<HookEvent> {
    serde_json::from_str(&std::env::var(HANDOVER).ok()?).ok()
}

/// Reading the event may hang too, so that is also done on the thread that can be left behind.
fn handle_within_budget(skledger: &Skledger, agent: &str) {
    let event_so_far = Arc::new(OnceLock::new());
    let (done_sender, done) = mpsc::channel();
    std::thread::spawn({
        let skledger = skledger.clone();
        let agent = agent.to_owned();
        let event_so_far = event_so_far.clone();
        move || {
            let event = event_so_far.get_or_init(|| HookEvent::read(&agent, std::io::stdin().lock()));
            pollster::block_on(skledger.run_hook(event.clone()));
            let _ = done_sender.send(());
        }
    });
    let is_still_busy_after = |time: Duration| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !is_still_busy_after(BUDGET) {
        return;
    }
    let event = event_so_far.get().cloned().unwrap_or_else(|| HookEvent::unread(agent));
    if event.is_before_a_tool() && event.needs_a_scan() && has_unrecorded_project(skledger, &event) {
        if !is_still_busy_after(GRACE_FOR_A_NEW_PROJECT) {
            return;
        }
        if let (Ok(warnings), Some(folder)) = (skledger.hook_warnings(), event.working_folder()) {
            warnings.leave_fault(&format!(
                "the first record of the project at {} came after an agent had gone on, and may lack what that changed",
                shown_path(folder)
            ));
        }
    }
    // Exiting stops the thread as a kill would, which the store is built to survive.
    if let Ok(clock) = skledger.clock() {
        hand_over(skledger, &event.handled_late(clock.now()));
    }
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

pub(crate) fn hand_over_packing(skledger: &Skledger) -> Result<()> {
    start_with_work(skledger.store_path()?, PACKING).map_err(|cause| Error::io("start a process", cause))
}

fn start_with_work(store: &Path, work: &str) -> std::io::Result<()> {
    start_detached(&["hook".as_ref(), "run".as_ref(), "--store".as_ref(), store.as_os_str()], (HANDOVER, work))
}
