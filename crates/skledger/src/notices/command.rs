//! `notify.command`. One process or thread at a time runs it for each notice in the outbox, and nobody waits for that.

use std::collections::VecDeque;
use std::process::Command;
use std::time::Duration;

use ledger_core::Digest;
use ledger_fs::Store;
use ledger_fs::sys::bounded::Bounds;
use serde::{Deserialize, Serialize};

use super::notice::{Notice, quoted_sentence};
use crate::error::{Error, Result};
use crate::handle::{Process, Skledger};
use crate::hook_process::{HANDOVER, NOTIFYING, hand_over_work};
use crate::learning::timeout;
use crate::saved::Saved;

const SENDER_LOCK: &str = "sender";
const MOST_QUEUED: usize = 50;
const MOST_BYTES_OF_OUTPUT: u64 = 1 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Outbox {
    /// What the command is to get on its stdin, oldest first.
    lines: VecDeque<String>,
    failure: Option<CommandFailure>,
}

impl Saved for Outbox {
    const NAME: &str = "outbox";
}

/// Why the command has not got the latest notices.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommandFailure {
    /// The digest of the command, which may hold a key.
    command: Digest,
    /// How many notices in a row.
    pub(crate) missed: usize,
    /// The latest cause.
    pub(crate) why: String,
}

impl CommandFailure {
    /// `None` if the command that is set now worked the last time, or has not been run.
    pub(crate) fn of(store: &Store) -> Option<Self> {
        let command = Digest::of(store.config().text("notify.command")?);
        Outbox::load(store).failure.filter(|failure| failure.command == command)
    }

    /// For when a person has set the command again.
    pub(crate) fn forget(store: &Store) -> Result<()> {
        Ok(Outbox::edit(store, |outbox| outbox.failure = None)?)
    }
}

impl Skledger {
    /// Returns at once. Without a command it does nothing.
    pub(super) fn hand_to_the_command(&self, store: &Store, notice: Notice) -> Result<()> {
        if store.config().text("notify.command").is_none() {
            return Ok(());
        }
        let has_a_sender = Outbox::edit(store, |outbox| {
            if outbox.lines.len() >= MOST_QUEUED {
                outbox.lines.pop_front();
            }
            outbox.lines.push_back(notice.with_few_entries().as_json_line());
            store.is_locked(SENDER_LOCK)
        })?;
        // A watcher cannot start its own program once an upgrade has replaced that.
        if has_a_sender || (self.process == Process::Command && hand_over_work(self, NOTIFYING).is_ok()) {
            return Ok(());
        }
        let skledger = self.outside_any_task();
        let thread = std::thread::Builder::new().spawn(move || skledger.empty_the_outbox());
        thread.map(drop).map_err(|cause| Error::io("start a thread", cause))
    }

    /// Ends at once if another sender is at work. What goes wrong waits for the next `status`.
    pub(crate) fn empty_the_outbox(&self) {
        let sent = self.storage().and_then(|storage| send_all(&Store::open_on(storage)?));
        if let (Err(error), Ok(warnings)) = (sent, self.hook_warnings()) {
            warnings.leave_warning(&format!("a notice could not be given: {error}"));
        }
    }
}

/// A notice leaves the outbox before the command runs, so that none is given twice.
fn send_all(store: &Store) -> Result<()> {
    let Some(command) = store.config().text("notify.command") else { return Ok(()) };
    // Whoever adds a notice looks at the sender's lock under the outbox's, so it is taken and given up only under that.
    let take_lock = |_: &mut Outbox| store.clone().with_lock_timeout(Duration::ZERO).lock(SENDER_LOCK).ok();
    let mut sender_lock = Outbox::edit(store, take_lock)?;
    while sender_lock.is_some() {
        let next = Outbox::edit(store, |outbox| {
            if outbox.lines.is_empty() {
                sender_lock = None;
            }
            outbox.lines.pop_front()
        })?;
        let Some(line) = next else { break };
        let problem = run(store, &command, &line);
        Outbox::edit(store, |outbox| {
            let command = Digest::of(&command);
            let earlier = outbox.failure.take().filter(|failure| failure.command == command);
            let missed = earlier.map_or(0, |failure| failure.missed).saturating_add(1);
            outbox.failure = problem.map(|why| CommandFailure { command, missed, why });
        })?;
    }
    Ok(())
}

/// Returns what went wrong, if anything.
fn run(store: &Store, command: &str, line: &str) -> Option<String> {
    let timeout = timeout(store.config(), "notify.timeout");
    let bounds = Bounds { timeout, output_bytes: MOST_BYTES_OF_OUTPUT, ..Bounds::default() };
    let mut shell = Command::new("sh");
    // An agent's project may be someone else's, so no relative path may start there.
    shell.current_dir(store.path()).env_remove(HANDOVER);
    let mut stderr = Vec::new();
    match bounds.run_line(&mut shell, command, line.as_bytes(), [&mut std::io::sink(), &mut stderr]) {
        Err(cause) => Some(format!("it could not be started: {cause}")),
        Ok(ended) if ended.timed_out => Some(format!("it had not ended after {timeout:?}")),
        Ok(ended) if ended.too_much_output => Some("it wrote over 1 MiB".into()),
        Ok(ended) if ended.code == 0 => None,
        Ok(ended) if stderr.is_empty() => Some(format!("it ended with status {}", ended.code)),
        Ok(ended) => {
            let said = quoted_sentence(String::from_utf8_lossy(&stderr).trim());
            Some(format!("it ended with status {}, and said {said}", ended.code))
        }
    }
}
