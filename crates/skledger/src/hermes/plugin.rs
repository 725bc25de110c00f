//! The plugin for Hermes that the wheel has. It sends the events that the shell hook gets, and sends them first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_agents::{Agent, HookEvent, HookSettings};
use ledger_core::Timestamp;
use ledger_fs::{Store, sys};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::handle::{Process, Skledger, users_store};
use crate::saved::Saved;
use crate::shell::shell_word;

/// Hermes runs the shell hook just after the plugin, but other hooks may come between.
const LONGEST_REMEMBERED: Duration = Duration::from_secs(60);
const MOST_REMEMBERED: usize = 32;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Heard {
    /// The one that the plugin ran last. It lies in Hermes' environment, and goes with the plugin.
    program: Option<PathBuf>,
    /// The latest events, each with its time in microseconds since 1970.
    events: Vec<(i64, String)>,
}

impl Saved for Heard {
    const NAME: &str = "hermes-plugin";
}

/// Whether `event` is the shell hook's report of one that the plugin has reported. It remembers those of the plugin.
pub(crate) fn is_a_repeat(store: &Store, event: &HookEvent, now: Timestamp) -> Result<bool> {
    if event.agent() != Some("hermes") || !(event.is_from_the_plugin() || Heard::path(store).exists()) {
        return Ok(false);
    }
    let identity = event.identity();
    Ok(Heard::edit(store, |heard| {
        heard.events.retain(|(time, _)| *time > now.minus(LONGEST_REMEMBERED).as_micros());
        if !event.is_from_the_plugin() {
            return heard.events.iter().any(|(_, other)| *other == identity);
        }
        // JSON cannot hold a path that is not UTF-8.
        heard.program = std::env::current_exe().ok().filter(|program| program.to_str().is_some());
        heard.events.push((now.as_micros(), identity));
        heard.events.drain(..heard.events.len().saturating_sub(MOST_REMEMBERED));
        false
    })?)
}

/// How the plugin stands in one profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PluginState {
    Off,
    /// It is enabled, but has never reported to this store, or has been removed since.
    Silent,
    Works,
}

impl PluginState {
    /// `None` for an agent that has no plugin. `file` has the agent's settings.
    pub(crate) fn of(store: &Store, agent: Agent, file: &Path) -> Option<Self> {
        if agent.name() != "hermes" {
            return None;
        }
        if !HookSettings::read(agent, file).is_ok_and(|settings| settings.enables_our_plugin()) {
            return Some(Self::Off);
        }
        let is_installed = Heard::load(store).program.is_some_and(|program| sys::is_executable(&program));
        Some(if is_installed { Self::Works } else { Self::Silent })
    }
}

impl Skledger {
    /// What `doctor` says of a plugin in this `state`.
    pub(crate) fn note_on_plugin(&self, store: &Store, state: PluginState) -> Option<String> {
        let mut note = match state {
            PluginState::Works => return None,
            PluginState::Off => "A plugin tells Hermes' curator from its agent, and needs no approval for each event. \
                 Install skledger's wheel with the pip of Hermes' Python environment, then run `hermes plugins enable skledger`."
                .to_owned(),
            PluginState::Silent => "The plugin for Hermes is enabled, but has not reported here. It needs \
                 skledger's wheel in Hermes' Python environment, and then a new session."
                .to_owned(),
        };
        let usual =
            users_store(&self.machine, self.process == Process::Command).and_then(|usual| usual.canonicalize().ok());
        if usual.as_deref() != Some(store.path()) {
            note += &format!(" For this store, put SKLEDGER_HOME={} into Hermes' .env.", shell_word(store.path()));
        }
        Some(note)
    }
}
