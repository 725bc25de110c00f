//! Puts our hook into an agent's settings file, or takes it out, and changes nothing else.

use std::path::{Path, PathBuf};

use ledger_fs::sys::input;
use serde_json::Value;

use super::agent::Agent;
use super::{json_settings, yaml_settings};
use crate::failure::{Failure, Outcome};
use crate::ui::shown_path;

const BOM: &str = "\u{feff}";

/// Whether a hook's command is ours, from whichever release, path or store.
pub(super) fn is_ours(command: &str) -> bool {
    command.contains(" hook run ") && (command.contains("skledger") || command.contains(" --store "))
}

/// Our commands anywhere in `value`.
pub(super) fn ours_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(ours_in).collect(),
        Value::Object(fields) => {
            let own = fields.get("command").and_then(Value::as_str).filter(|command| is_ours(command));
            own.into_iter().chain(fields.values().flat_map(ours_in)).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) struct Settings {
    pub(crate) agent: Agent,
    pub(crate) path: PathBuf,
    /// Empty if there is no file.
    pub(crate) text: String,
    bom: bool,
}

impl Settings {
    pub(crate) fn read(agent: Agent, path: &Path) -> Outcome<Self> {
        let text = match input::read_file(path, input::SETTINGS_BYTES) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => String::new(),
            Err(cause) => return Err(left_alone(path, &cause.to_string())),
            Ok(bytes) => String::from_utf8(bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
                .ok_or_else(|| left_alone(path, "it is not UTF-8"))?,
        };
        Ok(Self { agent, path: path.into(), bom: text.starts_with(BOM), text: text.trim_start_matches(BOM).into() })
    }

    fn value(&self) -> Outcome<Value> {
        let parse = if self.agent == Agent::Hermes { yaml_settings::parse } else { json_settings::parse };
        parse(&self.text).map_err(|why| left_alone(&self.path, &why))
    }

    pub(crate) fn is_installed(&self) -> Outcome<bool> {
        Ok(!ours_in(&self.value()?["hooks"]).is_empty())
    }

    /// The text with exactly this command on each event, or with `None` on none.
    pub(crate) fn with_hook(&self, command: Option<&str>) -> Outcome<String> {
        let hooks = self.value()?["hooks"].take();
        let done = match command {
            Some(command) => self.agent.events().iter().all(|event| ours_in(&hooks[event]) == [command]),
            None => ours_in(&hooks).is_empty(),
        };
        let edit = if self.agent == Agent::Hermes { yaml_settings::edit } else { json_settings::edit };
        if done {
            Ok(self.text.clone())
        } else {
            edit(&self.text, self.agent, command).map_err(|why| left_alone(&self.path, &why))
        }
    }

    /// Replaces the file that any link leads to, keeping its mode.
    pub(crate) fn save(&self, text: &str) -> Outcome {
        if Self::read(self.agent, &self.path)?.text != self.text {
            return Err(left_alone(&self.path, "it changed meanwhile"));
        }
        Ok(ledger_fs::sys::replace_file(&self.path, [if self.bom { BOM } else { "" }, text].concat().as_bytes())?)
    }
}

fn left_alone(path: &Path, why: &str) -> Failure {
    Failure::new(format!("{} is left alone: {}", shown_path(path), why.lines().next().unwrap_or_default()))
        .hint("mend that file and run the command again")
}
