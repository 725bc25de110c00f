//! Sends long output to a pager, by git's conventions.

use std::io;
use std::process::{Child, ChildStdin, Command, Stdio};

use skledger::front_end::outlive_interrupts;

const DEFAULT: &str = "less";
/// Quit if all fits on the screen, show colours, and leave the text there afterwards.
const DEFAULT_OPTIONS: [(&str, &str); 2] = [("LESS", "FRX"), ("LV", "-c")];

pub(super) struct Pager {
    process: Child,
    pub(super) input: ChildStdin,
}

impl Pager {
    /// `None` if the user wants no pager, or has named none and has no `less`.
    pub(super) fn start() -> io::Result<Option<Self>> {
        let named = ["SKLEDGER_PAGER", "PAGER"].into_iter().find_map(|name| std::env::var(name).ok());
        let line = named.as_deref().unwrap_or(DEFAULT).trim();
        if line.is_empty() || line == "cat" {
            return Ok(None);
        }
        let mut command = command_for(line);
        for (name, value) in DEFAULT_OPTIONS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
            command.env(name, value);
        }
        let mut process = match command.stdin(Stdio::piped()).spawn() {
            Ok(process) => process,
            Err(_) if named.is_none() => return Ok(None),
            Err(cause) => return Err(io::Error::other(format!("cannot run the pager {line}: {cause}"))),
        };
        // Ctrl-C is a key of the pager's, and a shell prompt must not come while that has the terminal.
        outlive_interrupts()?;
        Ok(process.stdin.take().map(|input| Self { process, input }))
    }

    /// Waits until the reader has quit it.
    pub(super) fn finish(self) {
        let Self { mut process, input } = self;
        drop(input);
        let _ = process.wait();
    }
}

/// Plain words need no shell, and without one a program that is missing shows at once.
fn command_for(line: &str) -> Command {
    let is_plain = line.chars().all(|c| c.is_alphanumeric() || " -_./+".contains(c));
    let words = if is_plain { line.split_whitespace().collect() } else { vec!["sh", "-c", line] };
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    command
}
