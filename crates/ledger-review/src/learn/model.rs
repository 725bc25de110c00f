//! What a model is to us, and a model behind a command.

use std::fmt;
use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use ledger_core::{Error, Result, printable};
use ledger_fs::sys::bounded::{Bounds, Ended};

pub(super) const MOST_REPLY_BYTES: usize = 4 << 20;

/// Something that answers a prompt.
pub trait Model: Send + Sync {
    /// The reply to `input`, under `instructions`.
    fn complete(&self, instructions: &str, input: &str) -> Result<String>;
}

/// Something that places texts by their meaning.
pub trait Embedder: Send + Sync {
    /// One vector for each text, in order.
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>>;
}

/// The start of what a model's server or command said, fit for an error.
pub(super) fn quote_start_of(bytes: &[u8]) -> String {
    printable(bytes[..bytes.len().min(300)].trim_ascii()).into()
}

/// A shell command that reads the prompt on stdin and writes the reply on stdout.
pub struct CommandModel {
    line: String,
    timeout: Duration,
}

/// The command is left out, since it may hold a key.
impl fmt::Debug for CommandModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandModel").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

impl CommandModel {
    /// `line` is run by `sh -c`.
    pub fn new(line: &str, timeout: Duration) -> Self {
        Self { line: line.into(), timeout }
    }

    fn run(&self, prompt: &str, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> io::Result<Ended> {
        let bounds = Bounds { timeout: self.timeout, output_bytes: MOST_REPLY_BYTES as u64, ..Bounds::default() };
        bounds.run_line(&mut Command::new("sh"), &self.line, prompt.as_bytes(), [stdout, stderr])
    }
}

impl Model for CommandModel {
    fn complete(&self, instructions: &str, input: &str) -> Result<String> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        tracing::debug!(input_bytes = input.len(), "asking a model's command");
        let start = Instant::now();
        let ended = self.run(&format!("{instructions}\n\n{input}"), &mut stdout, &mut stderr);
        tracing::debug!(took = ?start.elapsed(), reply_bytes = stdout.len(), "a model's command ended");
        let problem = match ended {
            Err(cause) => cause.to_string(),
            Ok(ended) if ended.timed_out => format!("its command gave no answer within {:?}", self.timeout),
            Ok(ended) if ended.too_much_output => "its command wrote over 4 MiB".into(),
            Ok(ended) if ended.code != 0 => {
                format!("its command ended with status {}: {}", ended.code, quote_start_of(&stderr))
            }
            Ok(_) => return Ok(String::from_utf8_lossy(&stdout).into()),
        };
        Err(Error::backend("ask the model", problem))
    }
}
