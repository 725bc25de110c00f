//! Standard output: text for people, or exactly one JSON value.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::Arc;

use anstyle::Style;
use serde::Serialize;
use serde_json::json;

use super::{Notices, PLAIN, paint, wants_colour};
use crate::failure::{Failure, Outcome};

pub(crate) struct Out {
    writer: BufWriter<Stdout>,
    notices: Arc<Notices>,
    /// A failed write does not stop a command halfway; it is dealt with at the end.
    error: Option<io::Error>,
    wrote: bool,
    in_array: bool,
    pub(crate) json: bool,
    /// Sends text to stderr under `--json`, for a plan that a person has to confirm.
    pub(crate) aside: bool,
    pub(crate) terminal: bool,
    colour: bool,
}

impl Out {
    pub(crate) fn new(json: bool, notices: Arc<Notices>) -> Self {
        let terminal = io::stdout().is_terminal();
        let writer = BufWriter::with_capacity(if terminal { 0 } else { 64 << 10 }, io::stdout());
        let colour = !json && wants_colour(terminal);
        Self { writer, notices, error: None, wrote: false, in_array: false, json, aside: false, terminal, colour }
    }

    /// Whether nobody is reading any more.
    pub(crate) fn is_closed(&self) -> bool {
        self.error.is_some()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.notices.clear_progress();
        self.wrote = true;
        if self.error.is_none() {
            self.error = self.writer.write_all(bytes).err();
        }
    }

    /// Bytes that are already safe, or that go to a pipe and must stay exact. Nothing under `--json`.
    pub(crate) fn raw(&mut self, bytes: &[u8]) {
        if !self.json {
            self.write(bytes);
        } else if self.aside {
            self.notices.write(&String::from_utf8_lossy(bytes));
        }
    }

    pub(crate) fn paint(&self, style: Style, text: &str) -> String {
        paint(self.colour, style, text)
    }

    /// One line of styled pieces.
    pub(crate) fn styled(&mut self, pieces: &[(Style, &str)]) {
        let line: String = pieces.iter().map(|(style, text)| self.paint(*style, text)).collect();
        self.raw((line + "\n").as_bytes());
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.styled(&[(PLAIN, text.as_ref())]);
    }

    /// A line that may have `skledger …` in backticks.
    pub(crate) fn suggest(&mut self, text: &str) {
        self.line(self.notices.complete(text));
    }

    /// The command's result. Nothing without `--json`.
    pub(crate) fn json(&mut self, value: &impl Serialize) {
        if self.json {
            self.write_json(value);
            self.write(b"\n");
        }
    }

    /// One more item of a result that is an array. [`Out::end_array`] must follow.
    pub(crate) fn json_item(&mut self, value: &impl Serialize) {
        if !self.json {
            return;
        }
        let first = !std::mem::replace(&mut self.in_array, true);
        self.write(if first { b"[\n" } else { b",\n" });
        self.write_json(value);
    }

    pub(crate) fn end_array(&mut self) {
        if self.json {
            let begun = std::mem::take(&mut self.in_array);
            self.write(if begun { b"\n]\n" } else { b"[]\n" });
        }
    }

    fn write_json(&mut self, value: &impl Serialize) {
        let text = serde_json::to_string(value).unwrap_or_else(|_| "null".into());
        // JSON allows DEL and the C1 controls raw, and terminals act on them.
        let escaped = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        let needs_care = text.bytes().any(|byte| byte == 0x7f || byte == 0xc2);
        self.write(if needs_care { text.chars().map(escaped).collect() } else { text }.as_bytes());
    }

    pub(crate) fn json_error(&mut self, failure: &Failure) {
        if self.in_array {
            self.end_array();
        } else if !self.wrote {
            let message = self.notices.complete(&failure.message);
            let hint = failure.hint.as_ref().map(|hint| self.notices.complete(hint));
            self.json(&json!({"error": message, "candidates": failure.candidates, "hint": hint}));
        }
    }

    pub(crate) fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.writer.flush().err();
        }
    }

    /// A reader that has seen enough is no failure.
    pub(crate) fn close(&mut self) -> Outcome {
        self.notices.clear_progress();
        self.flush();
        match self.error.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => Err(Failure::new(format!("cannot write the output: {error}"))),
            None => Ok(()),
        }
    }
}
