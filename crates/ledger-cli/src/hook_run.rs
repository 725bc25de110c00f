//! `hook run`. It bypasses the usual argument parser and output: whatever happens it exits 0, says
//! nothing, and is quick, because anything else would block or confuse the agent.

use std::ffi::OsString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skledger::front_end::{leave_hook_warning, start_detached};
use skledger::{Agent, HookEvent, Skledger};

use crate::context::library;

/// How long the agent is kept waiting. After that, a detached process does the work.
const BUDGET: Duration = Duration::from_millis(700);
/// The variable that carries the event to that process.
const HANDOVER: &str = "SKLEDGER_HOOK_HANDOVER";

pub(crate) struct HookRun {
    agent: String,
    store: Option<PathBuf>,
}

impl HookRun {
    /// `Some` if these arguments are a `hook run`, whatever else is among them.
    pub(crate) fn recognise(arguments: &[OsString], is_command: fn(&str) -> bool) -> Option<Self> {
        let mut words = Vec::new();
        let mut store = None;
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            let text = argument.to_str().unwrap_or_default();
            if matches!(text, "-h" | "--help" | "--") {
                return None;
            } else if text == "--store" {
                store = rest.next().map(PathBuf::from);
            } else if let Some(folder) = text.strip_prefix("--store=") {
                store = Some(folder.into());
            } else if !text.starts_with('-') {
                words.push(text);
            }
        }
        let start = words.windows(2).position(|pair| pair == ["hook", "run"])?;
        // Words before `hook` are the values of unknown flags, unless they start another command.
        if start > 0 && is_command(words[0]) {
            return None;
        }
        let after_run = &words[start + 2..];
        let agent = after_run.iter().find(|word| Agent::named(word).is_some()).or(after_run.first());
        Some(Self { agent: agent.unwrap_or(&"unknown").to_string(), store })
    }

    pub(crate) fn run(self) {
        std::panic::set_hook(Box::new(|_| {}));
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let skledger = library(self.store);
            match event_handed_over() {
                Some(event) => pollster::block_on(skledger.run_hook(event)),
                None => handle_within_budget(&skledger, &self.agent),
            }
        }));
        if let Some(agent) = Agent::named(&self.agent) {
            let _ = std::io::stdout().write_all(agent.hook_reply().as_bytes());
        }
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
    // Exiting stops the thread as a kill would, which the store is built to survive.
    if done.recv_timeout(BUDGET) == Err(RecvTimeoutError::Timeout) {
        let event = event_so_far.get().cloned().unwrap_or_else(|| HookEvent::unread(agent));
        hand_over(skledger, &event.handled_late());
    }
}

fn hand_over(skledger: &Skledger, event: &HookEvent) {
    let Ok(store) = skledger.store_path() else { return };
    let arguments = ["hook".as_ref(), "run".as_ref(), "--store".as_ref(), store.as_os_str()];
    let event = serde_json::to_string(event).unwrap_or_default();
    if let Err(cause) = start_detached(&arguments, (HANDOVER, &event)) {
        leave_hook_warning(skledger, &format!("a hook ran out of time and could not go on: {cause}"));
    }
}
