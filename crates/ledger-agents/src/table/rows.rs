//! The rows. To add an agent, add one, and a line to `docs/agents.md`.

use super::{Dialect, Hooks, OffSwitch, Plugins, Row, Settings, Shape};

/// An agent that loads `skills` in its home and these folders of a project, and takes no hook.
const fn agent(
    name: &'static str,
    title: &'static str,
    home: &'static [&'static str],
    in_project: &'static [&'static str],
) -> Row {
    Row {
        name,
        title,
        home,
        more_homes: &[],
        main_folders: &[("@", "skills")],
        more_folders: &[],
        settings: None,
        in_project,
        plugins: &[],
        instructions: &[],
        instructions_in_project: &[],
        hooks: None,
        is_shared: false,
    }
}

/// Claude Code's hooks, which most others copy.
const LIKE_CLAUDE: Hooks = Hooks {
    file: "settings.json",
    shape: Shape::Group(10),
    events: &["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"],
    short_timeouts: &[],
    reply: "",
    dialect: Dialect::Claude,
    tells_the_model_on: &["UserPromptSubmit", "PostToolUse", "PostToolUseFailure"],
    tells_the_user_on: &["Stop"],
    fails_closed: false,
    has_shell: true,
    off_switches: &[],
    approval: None,
};

const CLAUDE_MANAGED: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];

pub(crate) static ROWS: &[Row] = &[
    Row {
        more_homes: &[("hermes-*", "profiles/*"), ("hermes", "~/.hermes"), ("hermes-*", "~/.hermes/profiles/*")],
        settings: Some(Settings {
            file: "config.yaml",
            keys: &[("@-extra", "/skills/external_dirs", ""), ("@-extra", "/skills/create_dir", "")],
        }),
        plugins: &[Plugins::InPlace("plugins/*")],
        instructions: &["SOUL.md", "memories"],
        instructions_in_project: &[".hermes.md", "HERMES.md"],
        hooks: Some(Hooks {
            file: "config.yaml",
            shape: Shape::Yaml(10),
            events: &[
                "pre_llm_call",
                "pre_tool_call",
                "post_tool_call",
                "subagent_start",
                "on_session_end",
                "on_session_finalize",
            ],
            dialect: Dialect::Hermes,
            tells_the_model_on: &["pre_llm_call"],
            tells_the_user_on: &[],
            has_shell: false,
            approval: Some(
                "Hermes asks you to approve the hook on first use. Gateway and cron runs skip it until then; \
                 check with `hermes hooks list`.",
            ),
            ..LIKE_CLAUDE
        }),
        ..agent("hermes", "Hermes", &["$HERMES_HOME", "~/.hermes"], &[".hermes/skills"])
    },
    Row {
        more_folders: &[("claude-admin", "/etc/claude-code/.claude/skills")],
        plugins: &[Plugins::ByVersion {
            homes: &["$CLAUDE_CODE_PLUGIN_CACHE_DIR", "plugins"],
            list: Some("installed_plugins.json"),
        }],
        instructions: &["CLAUDE.md", "agents", "commands", "rules"],
        instructions_in_project: &[
            "CLAUDE.md",
            "CLAUDE.local.md",
            ".claude/CLAUDE.md",
            ".claude/agents",
            ".claude/commands",
            ".claude/rules",
        ],
        hooks: Some(Hooks {
            off_switches: &[
                OffSwitch {
                    files: &[
                        "settings.json",
                        "./.claude/settings.json",
                        "./.claude/settings.local.json",
                        CLAUDE_MANAGED[0],
                        CLAUDE_MANAGED[1],
                    ],
                    pointer: "/disableAllHooks",
                    off: true,
                },
                OffSwitch { files: &CLAUDE_MANAGED, pointer: "/allowManagedHooksOnly", off: true },
            ],
            ..LIKE_CLAUDE
        }),
        ..agent("claude", "Claude Code", &["$CLAUDE_CONFIG_DIR", "~/.claude"], &[".claude/skills"])
    },
    Row {
        more_folders: &[
            ("config-agents", "$XDG_CONFIG_HOME/agents/skills"),
            ("config-agents", "~/.config/agents/skills"),
        ],
        instructions_in_project: &["AGENTS.md", "AGENTS.override.md"],
        is_shared: true,
        ..agent("agents", "shared by agents", &["~/.agents"], &[".agents/skills"])
    },
    Row {
        main_folders: &[("codex", "skills"), ("agents", "~/.agents/skills")],
        more_folders: &[("codex-admin", "/etc/codex/skills")],
        plugins: &[Plugins::ByVersion { homes: &["plugins"], list: None }, Plugins::InPlace("plugins/*")],
        instructions: &["AGENTS.md", "AGENTS.override.md", "prompts", "rules"],
        hooks: Some(Hooks {
            file: "hooks.json",
            events: &[
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "Stop",
                "SubagentStop",
                "Interrupt",
                "SessionEnd",
            ],
            // Codex warns at every start of a longer one.
            short_timeouts: &[("Interrupt", 3), ("SessionEnd", 3)],
            off_switches: &[
                OffSwitch { files: &["config.toml", "./.codex/config.toml"], pointer: "/features/hooks", off: false },
                OffSwitch {
                    files: &["config.toml", "./.codex/config.toml"],
                    pointer: "/features/codex_hooks",
                    off: false,
                },
            ],
            approval: Some("Codex skips the hook until you approve it: run /hooks in Codex and trust it."),
            ..LIKE_CLAUDE
        }),
        ..agent("codex", "Codex", &["$CODEX_HOME", "~/.codex"], &[".codex/skills"])
    },
    Row {
        more_folders: &[
            ("openclaw-workspace", "workspace/skills"),
            ("openclaw-workspace-agents", "workspace/.agents/skills"),
            ("openclaw-*", "agents/*/agent/workshop-skills"),
        ],
        settings: Some(Settings {
            file: "openclaw.json",
            keys: &[
                ("openclaw-extra", "/skills/load/extraDirs", ""),
                ("openclaw-workspace", "/agents/defaults/workspace", "skills"),
                ("openclaw-workspace-agents", "/agents/defaults/workspace", ".agents/skills"),
            ],
        }),
        plugins: &[Plugins::InPlace("extensions/*")],
        instructions: &["workspace/AGENTS.md", "workspace/SOUL.md", "workspace/TOOLS.md"],
        ..agent("openclaw", "OpenClaw", &["$OPENCLAW_STATE_DIR", "~/.openclaw"], &[])
    },
    Row {
        more_folders: &[("gemini", "$GEMINI_CLI_HOME/skills")],
        plugins: &[Plugins::InPlace("extensions/*")],
        instructions: &["GEMINI.md", "agents", "commands"],
        instructions_in_project: &["GEMINI.md", ".gemini/agents", ".gemini/commands"],
        hooks: Some(Hooks {
            shape: Shape::Group(10_000),
            events: &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"],
            reply: "{}\n",
            dialect: Dialect::Gemini,
            tells_the_model_on: &["BeforeAgent", "AfterTool"],
            tells_the_user_on: &["AfterAgent"],
            off_switches: &[OffSwitch {
                files: &["settings.json", "./.gemini/settings.json", "/etc/gemini-cli/settings.json"],
                pointer: "/hooksConfig/enabled",
                off: false,
            }],
            ..LIKE_CLAUDE
        }),
        ..agent("gemini", "Gemini CLI", &["$GEMINI_CLI_HOME/.gemini", "~/.gemini"], &[".gemini/skills"])
    },
    Row {
        plugins: &[Plugins::ByVersion { homes: &["plugins"], list: None }, Plugins::InPlace("plugins/local/*")],
        instructions: &["agents", "commands", "rules"],
        instructions_in_project: &[".cursorrules", ".cursor/agents", ".cursor/commands", ".cursor/rules"],
        hooks: Some(Hooks {
            file: "hooks.json",
            shape: Shape::Bare,
            events: &["beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop", "sessionEnd"],
            reply: "{}\n",
            dialect: Dialect::Cursor,
            tells_the_model_on: &["postToolUse"],
            tells_the_user_on: &[],
            ..LIKE_CLAUDE
        }),
        ..agent("cursor", "Cursor", &["~/.cursor"], &[".cursor/skills"])
    },
    Row {
        settings: Some(Settings { file: "config.toml", keys: &[("zeph-extra", "/skills/paths", "")] }),
        ..agent("zeph", "Zeph", &["$XDG_CONFIG_HOME/zeph", "~/.config/zeph"], &[".zeph/skills"])
    },
    Row {
        plugins: &[Plugins::InPlace("installed-plugins/*/*")],
        instructions: &["agents", "copilot-instructions.md"],
        instructions_in_project: &[".github/agents", ".github/copilot-instructions.md", ".github/instructions"],
        hooks: Some(Hooks {
            file: "hooks/skledger.json",
            shape: Shape::Bash(10),
            dialect: Dialect::Copilot,
            tells_the_model_on: &[],
            tells_the_user_on: &[],
            fails_closed: true,
            off_switches: &[OffSwitch {
                files: &["config.json", "settings.json", "hooks/skledger.json"],
                pointer: "/disableAllHooks",
                off: true,
            }],
            ..LIKE_CLAUDE
        }),
        ..agent("copilot", "GitHub Copilot", &["$COPILOT_HOME", "~/.copilot"], &[".github/skills"])
    },
    Row {
        plugins: &[Plugins::InPlace("extensions/*")],
        instructions: &["QWEN.md", "agents", "commands"],
        instructions_in_project: &["QWEN.md", ".qwen/agents", ".qwen/commands"],
        hooks: Some(Hooks {
            shape: Shape::Group(10_000),
            off_switches: &[OffSwitch {
                files: &["settings.json", "./.qwen/settings.json"],
                pointer: "/disableAllHooks",
                off: true,
            }],
            ..LIKE_CLAUDE
        }),
        ..agent("qwen", "Qwen Code", &["$QWEN_HOME", "~/.qwen"], &[".qwen/skills"])
    },
    Row {
        instructions: &["AGENTS.md", "agents", "commands"],
        ..agent("opencode", "OpenCode", &["$XDG_CONFIG_HOME/opencode", "~/.config/opencode"], &[".opencode/skills"])
    },
    Row {
        instructions_in_project: &[".windsurfrules", ".windsurf/rules"],
        ..agent("windsurf", "Windsurf", &["~/.codeium/windsurf"], &[".windsurf/skills"])
    },
    agent("amp", "Amp", &["$XDG_CONFIG_HOME/amp", "~/.config/amp"], &[]),
    agent("goose", "Goose", &["$XDG_CONFIG_HOME/goose", "~/.config/goose"], &[".goose/skills"]),
    agent("cline", "Cline", &["~/.cline"], &[".cline/skills", ".clinerules/skills"]),
    agent("kiro", "Kiro", &["~/.kiro"], &[".kiro/skills"]),
    agent("antigravity", "Antigravity", &["~/.gemini/antigravity"], &[".agent/skills"]),
    agent("antigravity-cli", "Antigravity CLI", &["~/.gemini/antigravity-cli"], &[]),
    agent("factory", "Factory Droid", &["~/.factory"], &[".factory/skills"]),
    agent("roo", "Roo Code", &["~/.roo"], &[".roo/skills"]),
    agent("kilo", "Kilo Code", &["~/.kilo"], &[".kilo/skills"]),
    agent("junie", "Junie", &["~/.junie"], &[".junie/skills"]),
    agent("continue", "Continue", &["~/.continue"], &[".continue/skills"]),
    agent("augment", "Augment", &["~/.augment"], &[".augment/skills"]),
    agent("openhands", "OpenHands", &["~/.openhands"], &[".openhands/skills"]),
    agent("trae", "Trae", &["~/.trae"], &[".trae/skills"]),
    agent("vibe", "Mistral Vibe", &["$VIBE_HOME", "~/.vibe"], &[".vibe/skills"]),
    agent("pi", "Pi", &["~/.pi/agent"], &[".pi/skills"]),
    agent("crush", "Crush", &["$XDG_CONFIG_HOME/crush", "~/.config/crush"], &[".crush/skills"]),
    agent("devin", "Devin", &["$XDG_CONFIG_HOME/devin", "~/.config/devin"], &[".devin/skills"]),
];
