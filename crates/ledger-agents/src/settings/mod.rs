//! Puts our hook into an agent's settings file, or takes it out, and changes nothing else.

mod json;
mod line;
mod ours;
mod switches;
mod yaml;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use ledger_fs::sys::{self, input};
pub use line::{HookLine, stored_word};
use ours::{Edit, our_commands_in};
use serde_json::Value;

use crate::Agent;
use crate::table::{Hooks, Shape};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Why a settings file was not changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// The file cannot be read, or cannot be edited safely.
    #[error("{} is left alone: {why}", path.display())]
    LeftAlone {
        /// The file.
        path: PathBuf,
        /// One line.
        why: String,
    },
    /// The new text could not be written.
    #[error(transparent)]
    Write(#[from] ledger_core::Error),
}

/// One of an agent's [settings files](Agent::settings_files), as it was read.
#[derive(Clone)]
pub struct HookSettings {
    agent: Agent,
    spec: &'static Hooks,
    path: PathBuf,
    text: String,
    has_byte_order_mark: bool,
}

impl HookSettings {
    /// A file that does not exist is empty. Only UTF-8 is taken, since the file is to be written back as it was.
    pub fn read(agent: Agent, path: &Path) -> Result<Self, SettingsError> {
        let spec = agent.hooks().ok_or_else(|| left_alone(path, &format!("{} takes no hooks", agent.title())))?;
        let bytes = match input::read_file(path, input::SETTINGS_BYTES) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(cause) => return Err(left_alone(path, &cause.to_string())),
        };
        let text = match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => text,
            _ => return Err(left_alone(path, "it is not UTF-8")),
        };
        Ok(Self {
            agent,
            spec,
            path: path.into(),
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            text: text.trim_start_matches(BYTE_ORDER_MARK).into(),
        })
    }

    /// What the file held.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether any of its hooks runs skledger.
    pub fn has_hook(&self) -> Result<bool, SettingsError> {
        Ok(!our_commands_in(&self.hooks()?).is_empty())
    }

    /// Our commands, each once.
    #[doc(hidden)]
    pub fn our_commands(&self) -> Result<Vec<String>, SettingsError> {
        let hooks = self.hooks()?;
        let commands: BTreeSet<_> = our_commands_in(&hooks).into_iter().collect();
        Ok(commands.into_iter().map(String::from).collect())
    }

    /// The events on which none of our commands runs for every tool.
    #[doc(hidden)]
    pub fn events_without_hook(&self) -> Result<Vec<&'static str>, SettingsError> {
        let hooks = self.hooks()?;
        let runs_for_every_tool = |item: &Value| {
            matches!(item["matcher"].as_str(), None | Some("" | "*" | ".*")) && !our_commands_in(item).is_empty()
        };
        let has_hook = |event: &str| hooks[event].as_array().is_some_and(|items| items.iter().any(runs_for_every_tool));
        Ok(self.spec.events.iter().copied().filter(|event| !has_hook(event)).collect())
    }

    /// Whether these are settings of Hermes that enable our plugin. That does not mean that it is installed.
    #[doc(hidden)]
    pub fn enables_our_plugin(&self) -> bool {
        let Ok(settings) = yaml::parse(&self.text) else { return false };
        let is_on_list =
            |list: &str| settings["plugins"][list].as_array().is_some_and(|names| names.contains(&"skledger".into()));
        self.is_yaml() && is_on_list("enabled") && !is_on_list("disabled")
    }

    /// Whether the agent refuses its tool when the hook fails.
    #[doc(hidden)]
    pub fn fails_closed(&self) -> bool {
        self.spec.fails_closed
    }

    /// The text with exactly this command of ours on each event. If it has that already, it is unchanged.
    pub fn with_hook(&self, command: &str) -> Result<String, SettingsError> {
        let hooks = self.hooks()?;
        let lacking = self.events_without_hook()?;
        let is_right_or_empty = |event: &&str| {
            let commands = our_commands_in(&hooks[event]);
            if lacking.contains(event) { commands.is_empty() } else { commands == [command] }
        };
        if !self.spec.events.iter().all(is_right_or_empty) {
            self.edited(&Edit { takes_out_ours: true, command: Some(command), events: self.spec.events })
        } else if lacking.is_empty() {
            Ok(self.text.clone())
        } else {
            // Codex approves a hook by its text and its place in the list, so those that are there must not move.
            self.edited(&Edit { takes_out_ours: false, command: Some(command), events: &lacking })
        }
    }

    /// The text with no command of ours.
    pub fn without_hook(&self) -> Result<String, SettingsError> {
        if !self.has_hook()? {
            return Ok(self.text.clone());
        }
        self.edited(&Edit { takes_out_ours: true, command: None, events: &[] })
    }

    /// Replaces the file that any link leads to, keeping its mode. It refuses if the file has changed since it was read.
    pub fn save(&self, text: &str) -> Result<(), SettingsError> {
        if Self::read(self.agent, &self.path)?.text != self.text {
            return Err(left_alone(&self.path, "it changed meanwhile"));
        }
        let start = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        Ok(sys::replace_file(&self.path, format!("{start}{text}").as_bytes())?)
    }

    fn is_yaml(&self) -> bool {
        matches!(self.spec.shape, Shape::Yaml(_))
    }

    /// The value of the key `hooks`, or null.
    fn hooks(&self) -> Result<Value, SettingsError> {
        let parsed = if self.is_yaml() { yaml::parse(&self.text) } else { json::parse(&self.text) };
        let mut settings = parsed.map_err(|why| left_alone(&self.path, &why))?;
        Ok(settings["hooks"].take())
    }

    fn edited(&self, edit: &Edit) -> Result<String, SettingsError> {
        let apply = if self.is_yaml() { yaml::edit } else { json::edit };
        apply(&self.text, self.spec, edit).map_err(|why| left_alone(&self.path, &why))
    }
}

/// The text is left out, because settings hold keys and tokens.
impl fmt::Debug for HookSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookSettings").field("agent", &self.agent).field("path", &self.path).finish_non_exhaustive()
    }
}

/// A parser's later lines quote the file, so only the first is kept.
fn left_alone(path: &Path, why: &str) -> SettingsError {
    SettingsError::LeftAlone { path: path.into(), why: why.lines().next().unwrap_or_default().into() }
}
