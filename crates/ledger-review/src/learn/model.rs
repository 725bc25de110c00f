//! What a model is to us, and a model behind a command.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use ledger_core::{Error, Result, printable};
use ledger_fs::sys::bounded::{Bounds, Ended};

use super::reply::without_reasoning;

pub(super) const MOST_REPLY_BYTES: usize = 4 << 20;
/// A [`CommandModel`] runs with this variable set. It may well be an agent, whose session must not be learned from in turn.
#[doc(hidden)]
pub const ASKED_BY_SKLEDGER: &str = "SKLEDGER_LEARNING";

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

/// An empty reply is a failure, whatever was asked.
pub(super) fn ask(model: &dyn Model, instructions: &str, input: &str) -> Result<String> {
    let reply = model.complete(instructions, input)?;
    if without_reasoning(&reply).trim().is_empty() {
        return Err(Error::backend("use the model's reply", "it is empty"));
    }
    Ok(reply)
}

/// The start of what a model's server or command said, fit for an error.
pub(crate) fn quote_start_of(bytes: &[u8]) -> String {
    printable(bytes[..bytes.len().min(300)].trim_ascii()).into()
}

/// A shell command that reads the prompt on stdin and writes the reply on stdout.
pub struct CommandModel {
    line: String,
    /// Its working folder, and a variable that it does not get.
    surroundings: Option<(PathBuf, &'static str)>,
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
        Self { line: line.into(), surroundings: None, timeout }
    }

    /// Runs it in `folder`, and without the variable `hidden`.
    #[doc(hidden)]
    pub fn in_folder(self, folder: &Path, hidden: &'static str) -> Self {
        Self { surroundings: Some((folder.into(), hidden)), ..self }
    }

    fn run(&self, prompt: &str, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> io::Result<Ended> {
        let bounds = Bounds { timeout: self.timeout, output_bytes: MOST_REPLY_BYTES as u64, ..Bounds::default() };
        let mut shell = Command::new("sh");
        shell.env(ASKED_BY_SKLEDGER, "1");
        if let Some((folder, hidden)) = &self.surroundings {
            shell.current_dir(folder).env_remove(hidden);
        }
        bounds.run_line(&mut shell, &self.line, prompt.as_bytes(), [stdout, stderr])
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
