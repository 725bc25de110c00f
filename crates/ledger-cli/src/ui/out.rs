//! Standard output: text for people, or exactly one JSON value.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::Arc;

use anstyle::Style;
use serde::Serialize;
use skledger::{Error, printable};

use super::notices::Notices;
use super::pager::Pager;
use super::style::{PLAIN, paint, wants_colour};
use crate::failure::Outcome;

const BUFFER_FOR_PIPES: usize = 64 << 10;

/// How far the one JSON value has come.
#[derive(Clone, Copy, PartialEq)]
enum JsonState {
    NotBegun,
    InArray,
    Complete,
}

pub(crate) struct Out {
    writer: BufWriter<Stdout>,
    /// While there is one, it gets the output.
    pager: Option<Pager>,
    is_pager_due: bool,
    pub(crate) may_page: bool,
    notices: Arc<Notices>,
    /// A failed write does not stop a command halfway; it is dealt with at the end.
    error: Option<io::Error>,
    /// Whether the result is wanted as JSON. Text is then left out.
    pub(crate) json: bool,
    json_state: JsonState,
    /// While this is set, text is something that a person has to confirm, so under `--json` it goes to stderr.
    is_in_question: bool,
    pub(crate) is_terminal: bool,
    has_colour: bool,
}

impl Out {
    pub(crate) fn new(json: bool, notices: Arc<Notices>) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self {
            writer: BufWriter::with_capacity(if is_terminal { 0 } else { BUFFER_FOR_PIPES }, io::stdout()),
            pager: None,
            is_pager_due: false,
            may_page: true,
            notices,
            error: None,
            json,
            json_state: JsonState::NotBegun,
            is_in_question: false,
            is_terminal,
            has_colour: !json && wants_colour(is_terminal),
        }
    }

    /// How many columns the terminal has, if the text goes to one that tells.
    pub(crate) fn width(&self) -> Option<usize> {
        if !self.is_terminal {
            return None;
        }
        let from_variable = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok()).filter(|width| *width > 0);
        from_variable.or_else(|| Some(console::Term::stdout().size_checked()?.1.into()))
    }

    /// Whether tables should use their shortest words, ids and times.
    pub(crate) fn is_narrow(&self) -> bool {
        const WIDE: usize = 120;
        self.width().is_some_and(|width| width < WIDE)
    }

    /// Has a pager show the text from here on, if a person is reading it. It starts with the first text, so that
    /// until then progress is shown and Ctrl-C works. Notices wait while it runs.
    pub(crate) fn page_when_written(&mut self) {
        self.is_pager_due = self.is_terminal && !self.json && self.may_page;
    }

    fn start_pager(&mut self) {
        match Pager::start() {
            Ok(None) => {}
            Ok(pager) => {
                self.notices.hold_back();
                self.pager = pager;
            }
            Err(cause) => self.notices.warn(&cause.to_string()),
        }
    }

    pub(crate) fn end_paging(&mut self) {
        self.is_pager_due = false;
        let Some(pager) = self.pager.take() else { return };
        pager.finish();
        // The only way to fail a write to a pager is to quit it.
        self.error = None;
        self.notices.release();
    }

    /// Whether nobody is reading any more.
    pub(crate) fn is_closed(&self) -> bool {
        self.error.is_some()
    }

    /// Whether text would be seen, and so is worth working out.
    pub(crate) fn shows_text(&self) -> bool {
        !self.json || self.is_in_question
    }

    /// The text up to [`Out::end_question`] is what a person is about to be asked about.
    pub(crate) fn start_question(&mut self) {
        self.is_in_question = true;
    }

    pub(crate) fn end_question(&mut self) {
        self.is_in_question = false;
    }

    fn write(&mut self, bytes: &[u8]) {
        if std::mem::take(&mut self.is_pager_due) {
            self.start_pager();
        }
        self.notices.clear_progress();
        if self.error.is_none() {
            self.error = match &mut self.pager {
                Some(pager) => pager.input.write_all(bytes).err(),
                None => self.writer.write_all(bytes).err(),
            };
        }
    }

    /// Text that is already safe, or that goes to a pipe and must stay exact.
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        if !self.json {
            self.write(bytes);
        } else if self.is_in_question {
            self.notices.write(&String::from_utf8_lossy(bytes));
        }
    }

    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        paint(self.has_colour, style, text)
    }

    /// One line of styled pieces.
    pub(crate) fn styled(&mut self, pieces: &[(Style, &str)]) {
        let line: String = pieces.iter().map(|(style, text)| self.paint(*style, text)).collect();
        self.raw((line + "\n").as_bytes());
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.styled(&[(PLAIN, text.as_ref())]);
    }

    /// Tabs are the one control character that stays as it is.
    pub(crate) fn line_of_a_file(&mut self, style: Style, line: &[u8]) {
        let mut parts = Vec::new();
        for part in line.split(|&byte| byte == b'\t') {
            parts.push(self.paint(style, &printable(part).replace("\\x0d", "^M")));
        }
        self.raw((parts.join("\t") + "\n").as_bytes());
    }

    /// A line that has `skledger …` in backticks, to which the store is added.
    pub(crate) fn suggest(&mut self, text: &str) {
        self.line(self.notices.add_store_flag(text));
    }

    /// The command's result. Nothing without `--json`.
    pub(crate) fn json(&mut self, value: &impl Serialize) {
        if self.json {
            self.write_json(value);
            self.write(b"\n");
            self.json_state = JsonState::Complete;
        }
    }

    /// One more item of a result that is an array. [`Out::end_array`] must follow.
    pub(crate) fn json_item(&mut self, value: &impl Serialize) {
        if self.json {
            self.write(if self.json_state == JsonState::InArray { b",\n" } else { b"[\n" });
            self.write_json(value);
            self.json_state = JsonState::InArray;
        }
    }

    pub(crate) fn end_array(&mut self) {
        if self.json {
            self.write(if self.json_state == JsonState::InArray { b"\n]\n" } else { b"[]\n" });
            self.json_state = JsonState::Complete;
        }
    }

    /// A whole result that is an array, with an item to a line.
    pub(crate) fn json_array(&mut self, items: &[impl Serialize]) {
        for item in items {
            self.json_item(item);
        }
        self.end_array();
    }

    fn write_json(&mut self, value: &impl Serialize) {
        let text = serde_json::to_string(value).unwrap_or_else(|_| "null".into());
        // JSON allows DEL and the C1 controls raw, and terminals act on them. In UTF-8 they start with these bytes.
        if !text.bytes().any(|byte| byte == 0x7f || byte == 0xc2) {
            return self.write(text.as_bytes());
        }
        let escape = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        self.write(text.chars().map(escape).collect::<String>().as_bytes());
    }

    /// Makes `error` the result, unless a result has been begun. Then stderr alone has the error.
    pub(crate) fn json_error(&mut self, error: &Error) {
        match self.json_state {
            JsonState::NotBegun => self.json(error),
            JsonState::InArray => self.end_array(),
            JsonState::Complete => {}
        }
    }

    pub(crate) fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.writer.flush().err();
        }
    }

    /// A reader that has seen enough is no failure.
    pub(crate) fn close(&mut self) -> Outcome {
        self.end_paging();
        self.notices.clear_progress();
        self.flush();
        match self.error.take() {
            Some(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::io("write the output", cause).into())
            }
            _ => Ok(()),
        }
    }
}
