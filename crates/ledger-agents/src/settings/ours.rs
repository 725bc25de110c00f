//! Tells skledger's hooks from the others in a settings file.

use serde_json::{Value, json};

use crate::table::Shape;

/// Whether a hook's command is ours, from whichever release, path or store.
pub(super) fn is_our_command(command: &str) -> bool {
    command.contains(" hook run ") && (command.contains("skledger") || command.contains(" --store "))
}

/// The command of `hook`, if it is ours. GitHub Copilot has it under the key `bash`.
pub(super) fn our_command_of(hook: &Value) -> Option<&str> {
    hook["command"].as_str().or(hook["bash"].as_str()).filter(|command| is_our_command(command))
}

/// The item in an event's list that runs `command`. It has no matcher, so it sees every tool.
pub(super) fn hook_item(shape: Shape, command: &str) -> Value {
    match shape {
        Shape::Group(timeout) => json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
        Shape::Bare => json!({"command": command}),
        Shape::Bash(timeout) => json!({"type": "command", "bash": command, "timeoutSec": timeout}),
        Shape::Yaml(timeout) => json!({"command": command, "timeout": timeout}),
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
