//! Tells skledger's hooks from the others in a settings file.

use serde_json::{Value, json};

use crate::table::{Hooks, Shape};

/// What to do to our hooks in a settings file.
pub(super) struct Edit<'a> {
    /// Whether those that are there go first.
    pub(super) takes_out_ours: bool,
    /// The command that every event is to have afterwards, if any.
    pub(super) command: Option<&'a str>,
    /// The events that get it.
    pub(super) events: &'a [&'static str],
}

/// Whether a hook's command is ours, from whichever release, path or store.
pub(super) fn is_our_command(command: &str) -> bool {
    command.contains(" hook run ") && (command.contains("skledger") || command.contains(" --store "))
}

/// The command of `hook`, if it is ours. GitHub Copilot has it under the key `bash`.
pub(super) fn our_command_of(hook: &Value) -> Option<&str> {
    hook["command"].as_str().or(hook["bash"].as_str()).filter(|command| is_our_command(command))
}

/// The item in the list of `event` that runs `command`. It has no matcher, so it sees every tool.
pub(super) fn hook_item(spec: &Hooks, event: &str, command: &str) -> Value {
    let short = spec.short_timeouts.iter().find(|(own, _)| *own == event).map(|(_, timeout)| *timeout);
    match spec.shape {
        Shape::Group(timeout) => {
            json!({"hooks": [{"type": "command", "command": command, "timeout": short.unwrap_or(timeout)}]})
        }
        Shape::Bare => json!({"command": command}),
        Shape::Bash(timeout) => json!({"type": "command", "bash": command, "timeoutSec": short.unwrap_or(timeout)}),
        Shape::Yaml(timeout) => json!({"command": command, "timeout": short.unwrap_or(timeout)}),
    }
}

/// Our commands anywhere in `value`.
pub(super) fn our_commands_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(our_commands_in).collect(),
        Value::Object(fields) => {
            let mut commands = Vec::from_iter(our_command_of(value));
            commands.extend(fields.values().flat_map(our_commands_in));
            commands
        }
        _ => Vec::new(),
    }
}
