//! The agents that take hooks, and what differs between them.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::Machine;

/// An agent that can run a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Agent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// Cursor.
    Cursor,
    /// Hermes Agent.
    Hermes,
}

impl Agent {
    /// Every one of them.
    pub const ALL: &[Self] = &[Self::Claude, Self::Codex, Self::Gemini, Self::Cursor, Self::Hermes];

    /// Its name on the command line and in entries.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Hermes => "hermes",
        }
    }

    /// The agent with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.name() == name)
    }

    /// The files that take its hooks, whether or not they exist. Hermes has one for each profile, and a
    /// machine without a home may have none.
    pub fn settings_files(self, machine: &Machine) -> Vec<PathBuf> {
        let file_in = |folder: Option<PathBuf>, name: &str| match folder {
            Some(folder) => vec![folder.join(name)],
            None => Vec::new(),
        };
        match self {
            Self::Claude => file_in(machine.folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
            Self::Codex => file_in(machine.folder("CODEX_HOME", ".codex"), "hooks.json"),
            Self::Gemini => file_in(machine.in_home(".gemini"), "settings.json"),
            Self::Cursor => file_in(machine.in_home(".cursor"), "hooks.json"),
            Self::Hermes => {
                let mut files = Vec::new();
                for (_, home) in machine.hermes_homes() {
                    let is_main_home = files.is_empty();
                    if is_main_home || home.is_dir() {
                        files.push(home.join("config.yaml"));
                    }
                }
                files
            }
        }
    }

    /// Whether it has a folder of its own on `machine`.
    pub fn is_present(self, machine: &Machine) -> bool {
        self.settings_files(machine).iter().any(|file| file.with_file_name("").is_dir())
    }

    /// What it needs to read on its hook's stdout.
    pub fn hook_reply(self) -> &'static str {
        match self {
            Self::Gemini | Self::Cursor => "{}\n",
            Self::Claude | Self::Codex | Self::Hermes => "",
        }
    }

    /// What is left for the user to do once the hook is installed.
    pub fn step_after_install(self) -> &'static str {
        match self {
            Self::Codex => "Codex skips the hook until you approve it: run /hooks in Codex and trust it.",
            Self::Hermes => {
                "Hermes asks you to approve the hook on first use. Gateway and cron runs skip it until then; \
                 check with `hermes hooks list`."
            }
            Self::Claude | Self::Gemini | Self::Cursor => "Sessions that are already open may need a restart.",
        }
    }

    /// Its names for a turn's start, a tool's start, a tool's end, and a turn's end.
    pub(crate) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"],
            Self::Codex => &["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"],
            Self::Gemini => &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
            Self::Cursor => &["beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop"],
            Self::Hermes => &["pre_llm_call", "pre_tool_call", "post_tool_call", "on_session_end"],
        }
    }

    /// The item in an event's list that runs `command`. It has no matcher, so it sees every tool.
    pub(crate) fn hook_item(self, command: &str) -> Value {
        let group = |timeout: u32| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
        match self {
            Self::Claude | Self::Codex => group(10),
            // Gemini CLI counts in milliseconds.
            Self::Gemini => group(10_000),
            Self::Cursor => json!({"command": command}),
            Self::Hermes => json!({"command": command, "timeout": 10}),
        }
    }
}

impl Serialize for Agent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
