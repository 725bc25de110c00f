//! Standard error: warnings, alarms, progress and failures.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use skledger::front_end::{CommandPrefix, count, shell_word, token_warning};
use skledger::{Error, ErrorKind, Event, MassDeletion, printable};

use super::style::{CYAN, RED, YELLOW, paint, wants_colour};

/// Work that is over sooner shows no bar.
const LONG_WORK: Duration = Duration::from_millis(200);
const LISTED_SKILLS: usize = 12;
const LISTED_CANDIDATES: usize = 50;

pub(crate) struct Notices {
    command_prefix: CommandPrefix,
    is_terminal: bool,
    started: Instant,
    bar: Mutex<Option<ProgressBar>>,
    warnings_given: Mutex<BTreeSet<String>>,
    /// While a pager has the terminal, what is to be written afterwards.
    held_back: Mutex<Option<String>>,
}

/// A thread that panicked cannot have left a bar or a set of texts unusable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Notices {
    /// `store` is what `--store` was given, if anything.
    pub(crate) fn new(store: Option<&Path>) -> Self {
        Self {
            command_prefix: CommandPrefix::new(store),
            is_terminal: std::io::stderr().is_terminal(),
            started: Instant::now(),
            bar: Mutex::default(),
            warnings_given: Mutex::default(),
            held_back: Mutex::default(),
        }
    }

    /// A command line to suggest. Each argument that is not fixed text goes through [`shell_word`].
    pub(crate) fn command(&self, arguments: &str) -> String {
        self.command_prefix.command(arguments)
    }

    /// `text` with the store added to each `skledger …` in backticks. Hints, errors, warnings and notes
    /// get this by themselves.
    pub(crate) fn add_store_flag(&self, text: &str) -> String {
        self.command_prefix.add_store_flag(text)
    }

    pub(crate) fn write(&self, text: &str) {
        self.clear_progress();
        match &mut *lock(&self.held_back) {
            Some(held_back) => held_back.push_str(text),
            None => drop(std::io::stderr().write_all(text.as_bytes())),
        }
    }

    /// Writes nothing to the terminal until [`release`](Self::release).
    pub(super) fn hold_back(&self) {
        self.clear_progress();
        if self.is_terminal {
            *lock(&self.held_back) = Some(String::new());
        }
    }

    pub(super) fn release(&self) {
        let held_back = lock(&self.held_back).take();
        self.write(&held_back.unwrap_or_default());
    }

    /// One line, whatever `text` holds, unless a terminal is too narrow for that.
    fn labelled(&self, style: Style, label: &str, text: &str) {
        let lines = self.fitted(&printable(&self.add_store_flag(text)), label.len() + 1);
        self.write(&format!("{} {}\n", self.bold(style, label), lines.join("\n  ")));
    }

    /// Breaks `text` between words, leaving `margin` columns free. A command in backticks stays on one line, so
    /// that it can be copied.
    fn fitted(&self, text: &str, margin: usize) -> Vec<String> {
        const UNBREAKABLE_SPACE: &str = "\u{a0}";
        let size = if self.is_terminal { console::Term::stderr().size_checked() } else { None };
        let Some((_, width)) = size else { return vec![text.into()] };
        let mut pieces: Vec<String> = text.split('`').map(String::from).collect();
        for command in pieces.iter_mut().skip(1).step_by(2) {
            *command = command.replace(' ', UNBREAKABLE_SPACE);
        }
        let options = textwrap::Options::new(usize::from(width).saturating_sub(margin))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(&pieces.join("`"), options).iter().map(|line| line.replace(UNBREAKABLE_SPACE, " ")).collect()
    }

    fn bold(&self, style: Style, text: &str) -> String {
        paint(wants_colour(self.is_terminal), style.bold(), text)
    }

    /// Says each thing once, however often a command comes across it.
    pub(crate) fn warn(&self, text: &str) {
        let is_new = lock(&self.warnings_given).insert(text.into());
        if is_new {
            self.labelled(YELLOW, "warning:", text);
        }
    }

    pub(crate) fn note(&self, text: &str) {
        self.labelled(CYAN, "note:", text);
    }

    pub(crate) fn hint(&self, text: &str) {
        self.labelled(CYAN, "hint:", text);
    }

    /// For a person who is watching. Another command's stderr stays its own otherwise.
    pub(crate) fn tell_if_terminal(&self, text: &str) {
        if self.is_terminal {
            self.labelled(CYAN, "skledger:", text);
        }
    }

    pub(crate) fn fail(&self, error: &Error) {
        // A person who has said no has done nothing wrong.
        if error.kind() == ErrorKind::Cancelled {
            return self.write(&format!("{}\n", printable(&error.to_string())));
        }
        self.labelled(RED, "error:", &error.to_string());
        if !error.candidates().is_empty() {
            let names = first_few(error.candidates(), LISTED_CANDIDATES).join("\n  ");
            self.write(&format!("{}\n  {names}\n", self.bold(CYAN, "candidates:")));
        }
        if let Some(hint) = error.hint() {
            self.hint(hint);
        }
    }

    pub(crate) fn observe(&self, event: Event) {
        match event {
            Event::Progress { task, done, total } => self.progress(task, done, total),
            Event::Note(text) | Event::Recovered(text) => self.note(&text),
            Event::Skipped(root, skipped) => self.warn(&format!("not recorded: {root}:{skipped}")),
            Event::MassDeletion(deletion) => self.alarm(&deletion),
            Event::Token(token) => self.warn(&token_warning(&token)),
            Event::Warning(text) => self.warn(&text),
            _ => {}
        }
    }

    pub(crate) fn alarm(&self, deletion: &MassDeletion) {
        let mut headline = format!("WARNING: {} deleted at once", count(deletion.skills.len(), "skill"));
        if !deletion.emptied_roots.is_empty() {
            headline += &format!("; no skill is left in {}", deletion.emptied_roots.join(" or "));
        }
        let mut names = Vec::new();
        for (root, skill) in &deletion.skills {
            // A root that is itself a skill has no other name.
            names.push(if skill == "." { root.clone() } else { skill.clone() });
        }
        let undo = self.command(&format!("rollback --batch {} --only-deletions", shell_word(&deletion.batch)));
        let mut text = String::new();
        let names = self.fitted(&first_few(&names, LISTED_SKILLS).join(", "), "!!! ".len());
        for line in [vec![headline], names, vec![format!("To bring them back: {undo}")]].concat() {
            text += &self.bold(RED, &format!("!!! {line}"));
            text.push('\n');
        }
        self.write(&text);
    }

    fn progress(&self, task: &'static str, done: usize, total: usize) {
        if !self.is_terminal || self.started.elapsed() < LONG_WORK || lock(&self.held_back).is_some() {
            return;
        }
        if done == total {
            return self.clear_progress();
        }
        let mut bar = lock(&self.bar);
        let bar = bar.get_or_insert_with(ProgressBar::no_length);
        if bar.message() != task {
            let template = if total == 0 { "{msg} {pos} files" } else { "{msg} [{bar:30}] {pos}/{len} files" };
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            bar.set_style(style.progress_chars("=> "));
            bar.set_length(total as u64);
            bar.set_message(task);
        }
        bar.set_position(done as u64);
    }

    pub(crate) fn clear_progress(&self) {
        if self.is_terminal
            && let Some(bar) = lock(&self.bar).take()
        {
            bar.finish_and_clear();
        }
    }
}

/// At most `most` of `names`, made safe, and then how many more there are.
fn first_few(names: &[String], most: usize) -> Vec<String> {
    let mut shown: Vec<String> = names.iter().take(most).map(|name| printable(name).into()).collect();
    if names.len() > most {
        shown.push(format!("and {} more", names.len() - most));
    }
    shown
}
