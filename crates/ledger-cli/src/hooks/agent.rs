//! What differs between the agents that have hooks.

use std::path::PathBuf;

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::discover::{agent_home, hermes_homes, home};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Agent {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Hermes,
}

impl Agent {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Hermes => "hermes",
        }
    }

    /// The files that take its hooks. Hermes has one for each profile.
    pub(crate) fn settings_files(self) -> Vec<PathBuf> {
        match self {
            Self::Claude => vec![agent_home("CLAUDE_CONFIG_DIR", ".claude").join("settings.json")],
            Self::Codex => vec![agent_home("CODEX_HOME", ".codex").join("hooks.json")],
            Self::Gemini => vec![home().join(".gemini/settings.json")],
            Self::Cursor => vec![home().join(".cursor/hooks.json")],
            Self::Hermes => {
                let homes =
                    hermes_homes().into_iter().enumerate().filter(|(index, (_, home))| *index == 0 || home.is_dir());
                homes.map(|(_, (_, home))| home.join("config.yaml")).collect()
            }
        }
    }

    pub(crate) fn is_present(self) -> bool {
        self.settings_files().iter().any(|file| file.with_file_name("").is_dir())
    }

    /// A turn's start, a tool's start, a tool's end, and a turn's end.
    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"],
            Self::Codex => &["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"],
            Self::Gemini => &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
            Self::Cursor => &["beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop"],
            Self::Hermes => &["pre_llm_call", "pre_tool_call", "post_tool_call", "on_session_end"],
        }
    }

    /// One item of an event's list. With no matcher it sees every tool.
    pub(super) fn hook(self, command: &str) -> Value {
        let nested = |timeout: u32| json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
        match self {
            Self::Claude | Self::Codex => nested(10),
            // Gemini CLI counts in milliseconds.
            Self::Gemini => nested(10_000),
            Self::Cursor => json!({"command": command}),
            Self::Hermes => json!({"command": command, "timeout": 10}),
        }
    }

    pub(super) fn needs_json_reply(self) -> bool {
        matches!(self, Self::Gemini | Self::Cursor)
    }

    /// What is left for the user to do.
    pub(crate) fn approval(self) -> &'static str {
        match self {
            Self::Codex => "Codex skips the hook until you approve it: run /hooks in Codex and trust it.",
            Self::Hermes => {
                "Hermes asks you to approve the hook on first use. Gateway and cron runs skip it until then; check with `hermes hooks list`."
            }
            _ => "Sessions that are already open may need a restart.",
        }
    }
}
