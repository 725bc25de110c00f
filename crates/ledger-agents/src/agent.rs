//! One agent of the table.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use crate::Machine;
use crate::pattern::{Matcher, name_from};
use crate::table::{Hooks, Plugins, ROWS, Row};

/// An agent whose folders skledger knows. Some of them [take a hook](Self::takes_hooks).
#[derive(Clone, Copy)]
pub struct Agent(pub(crate) &'static Row);

/// A folder in which an agent keeps its files. It need not exist.
pub(crate) struct AgentHome {
    /// What its roots are named after.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

impl Agent {
    /// Every one of them.
    pub fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().filter(|row| !row.is_shared).map(Self)
    }

    /// Those that take a hook.
    pub fn all_with_hooks() -> impl Iterator<Item = Self> {
        Self::all().filter(|agent| agent.takes_hooks())
    }

    /// The agent with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|agent| agent.name() == name)
    }

    /// Its name on the command line and in entries, such as `claude`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Its name in a sentence, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.0.title
    }

    /// Whether it can run a command around each tool call. The others need the watcher.
    pub fn takes_hooks(self) -> bool {
        self.0.hooks.is_some()
    }

    /// The files that take its hooks, whether or not they exist. Hermes has one for each profile. There is none
    /// for an agent without hooks, or on a machine without a home.
    pub fn settings_files(self, machine: &Machine) -> Vec<PathBuf> {
        let Some(hooks) = self.hooks() else { return Vec::new() };
        self.homes(&mut Matcher::new(machine)).iter().map(|home| home.path.join(hooks.file)).collect()
    }

    /// The folder in which it keeps its files, whether or not that exists.
    pub fn home(self, machine: &Machine) -> Option<PathBuf> {
        Matcher::new(machine).first_that_applies(self.0.home, None)
    }

    /// Whether it has a folder of its own on `machine`.
    pub fn is_present(self, machine: &Machine) -> bool {
        self.homes(&mut Matcher::new(machine)).iter().any(|home| home.path.is_dir())
    }

    /// What it needs to read on the stdout of a hook that has nothing to say.
    #[doc(hidden)]
    pub fn hook_reply(self) -> &'static str {
        self.hooks().map_or("", |hooks| hooks.reply)
    }

    /// What is left for the user to do once the hook is installed.
    #[doc(hidden)]
    pub fn step_after_install(self) -> &'static str {
        self.approval_step().unwrap_or("Sessions that are already open may need a restart.")
    }

    /// What the user has to do before it runs the hook at all, if anything.
    #[doc(hidden)]
    pub fn approval_step(self) -> Option<&'static str> {
        self.hooks()?.approval
    }

    pub(crate) fn hooks(self) -> Option<&'static Hooks> {
        self.0.hooks.as_ref()
    }

    /// Its main home, and then those of its other homes that exist.
    pub(crate) fn homes(self, matcher: &mut Matcher) -> Vec<AgentHome> {
        let Some(main) = matcher.first_that_applies(self.0.home, None) else { return Vec::new() };
        let mut homes = vec![AgentHome { name: self.0.name.into(), path: main.clone() }];
        for (name, pattern) in self.0.more_homes {
            for found in matcher.paths(pattern, Some(&main)) {
                if found.path.is_dir() && homes.iter().all(|home| home.path != found.path) {
                    homes.push(AgentHome { name: name_from(name, self.0.name, &found), path: found.path });
                }
            }
        }
        homes
    }
}

/// The variables that move some agent's folders, such as `CLAUDE_CONFIG_DIR`.
#[doc(hidden)]
pub fn variables_of_agents() -> Vec<&'static str> {
    let mut patterns: Vec<&str> = Vec::new();
    for row in ROWS {
        patterns.extend(row.home);
        for plugins in row.plugins {
            if let Plugins::ByVersion { homes, .. } = plugins {
                patterns.extend(*homes);
            }
        }
    }
    let mut variables: Vec<_> =
        patterns.iter().filter_map(|pattern| pattern.strip_prefix('$')?.split('/').next()).collect();
    variables.sort_unstable();
    variables.dedup();
    variables
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.name()).finish()
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
