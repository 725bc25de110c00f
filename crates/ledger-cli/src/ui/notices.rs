//! Standard error: warnings, alarms, progress and failures.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use ledger_core::{Event, MassDeletion, printable};

use super::{CYAN, Program, RED, YELLOW, count, paint, shell_word, wants_colour};
use crate::failure::Failure;

/// Work that is over sooner shows no bar.
const LONG: Duration = Duration::from_millis(200);
const LISTED: usize = 12;

pub(crate) struct Notices {
    program: Program,
    terminal: bool,
    started: Instant,
    bar: Mutex<Option<ProgressBar>>,
    said: Mutex<BTreeSet<String>>,
    /// Set while all deletions are being taken back, when an alarm about them would be no news.
    pub(crate) is_restoring: AtomicBool,
}

fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Notices {
    pub(crate) fn new(store: Option<&Path>) -> Self {
        Self {
            program: Program::new(store),
            terminal: std::io::stderr().is_terminal(),
            started: Instant::now(),
            bar: Mutex::default(),
            said: Mutex::default(),
            is_restoring: false.into(),
        }
    }

    /// A command line to suggest. Each argument that is not fixed text goes through [`shell_word`].
    pub(crate) fn command(&self, arguments: &str) -> String {
        self.program.command(arguments)
    }

    /// `text` with the store added to each `skledger …` in backticks. Hints, errors, warnings and notes
    /// get this by themselves.
    pub(crate) fn complete(&self, text: &str) -> String {
        self.program.complete(text)
    }

    pub(crate) fn write(&self, text: &str) {
        self.clear_progress();
        let _ = std::io::stderr().write_all(text.as_bytes());
    }

    /// One line, whatever `text` holds.
    fn labelled(&self, style: Style, label: &str, text: &str) {
        self.write(&format!("{} {}\n", self.label(style, label), printable(&self.complete(text))));
    }

    fn label(&self, style: Style, label: &str) -> String {
        paint(wants_colour(self.terminal), style.bold(), label)
    }

    /// Says each thing once, however often a command comes across it.
    pub(crate) fn warn(&self, text: &str) {
        if hold(&self.said).insert(text.into()) {
            self.labelled(YELLOW, "warning:", text);
        }
    }

    pub(crate) fn note(&self, text: &str) {
        self.labelled(CYAN, "note:", text);
    }

    /// For a person who is watching. Another command's stderr stays its own otherwise.
    pub(crate) fn status(&self, text: &str) {
        if self.terminal {
            self.labelled(CYAN, "skledger:", text);
        }
    }

    pub(crate) fn fail(&self, failure: &Failure) {
        if !failure.message.is_empty() {
            self.labelled(RED, "error:", &failure.message);
        }
        if !failure.candidates.is_empty() {
            let names = some_of(&failure.candidates, 50).join("\n  ");
            self.write(&format!("{}\n  {names}\n", self.label(CYAN, "candidates:")));
        }
        if let Some(hint) = &failure.hint {
            self.labelled(CYAN, "hint:", hint);
        }
    }

    pub(crate) fn observe(&self, event: Event) {
        match event {
            Event::Progress { task, done, total } => self.progress(task, done, total),
            Event::Note(text) | Event::Recovered(text) => self.note(&text),
            Event::Skipped(root, skipped) => self.warn(&format!("not recorded: {root}:{skipped}")),
            Event::MassDeletion(deletion) if !self.is_restoring.load(Relaxed) => self.alarm(&deletion),
            Event::Token(token) => self.warn(&super::review::token_warning(&token)),
            Event::Warning(text) => self.warn(&text),
            _ => {}
        }
    }

    pub(crate) fn alarm(&self, deletion: &MassDeletion) {
        let mut headline = format!("{} deleted at once", count(deletion.skills.len(), "skill"));
        if !deletion.emptied_roots.is_empty() {
            headline += &format!("; no skill is left in {}", deletion.emptied_roots.join(" or "));
        }
        let names: Vec<_> =
            deletion.skills.iter().map(|(root, skill)| if skill == "." { root } else { skill }.clone()).collect();
        let undo = self.command(&format!("rollback --batch {} --only-deletions", shell_word(&deletion.batch)));
        let lines =
            [format!("WARNING: {headline}"), some_of(&names, LISTED).join(", "), format!("To bring them back: {undo}")];
        let loud = |line: &String| paint(wants_colour(self.terminal), RED.bold(), &format!("!!! {line}")) + "\n";
        self.write(&lines.iter().map(loud).collect::<String>());
    }

    fn progress(&self, task: &'static str, done: usize, total: usize) {
        if !self.terminal || self.started.elapsed() < LONG {
            return;
        }
        if done == total {
            return self.clear_progress();
        }
        let mut bar = hold(&self.bar);
        let bar = bar.get_or_insert_with(ProgressBar::no_length);
        if bar.message() != task {
            let template = if total == 0 { "{msg} {pos} files" } else { "{msg} [{bar:30}] {pos}/{len} files" };
            bar.set_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
                    .progress_chars("=> "),
            );
            bar.set_length(total as u64);
            bar.set_message(task);
        }
        bar.set_position(done as u64);
    }

    pub(crate) fn clear_progress(&self) {
        if self.terminal
            && let Some(bar) = hold(&self.bar).take()
        {
            bar.finish_and_clear();
        }
    }
}

fn some_of(names: &[String], most: usize) -> Vec<String> {
    let more = names.len().checked_sub(most).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    names.iter().take(most).map(|name| printable(name).into()).chain(more).collect()
}
