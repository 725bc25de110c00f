//! `hook run`. It bypasses the usual argument parser and output: whatever happens it exits 0, prints
//! nothing but its reply, and is quick, because anything else would block or confuse the agent.

use std::ffi::OsString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Once;

use skledger::Agent;
use skledger::front_end::{for_hook, run_hook_process};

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
        let agent = Agent::named(&self.agent);
        let end_early = move |line| {
            reply_once(agent, line);
            std::process::exit(0);
        };
        let work = || run_hook_process(&for_hook(self.store.as_deref()), &self.agent, end_early);
        reply_once(agent, catch_unwind(AssertUnwindSafe(work)).unwrap_or_default());
    }
}

/// The work may end just as its time does.
fn reply_once(agent: Option<Agent>, line: Option<String>) {
    static REPLY: Once = Once::new();
    REPLY.call_once(|| {
        if let Some(reply) = line.as_deref().or(agent.map(Agent::hook_reply)) {
            let mut out = std::io::stdout();
            let _ = out.write_all(reply.as_bytes()).and_then(|()| out.flush());
        }
    });
}
