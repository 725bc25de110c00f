//! Tells skledger's hooks from the others in a settings file.

use serde_json::Value;

/// Whether a hook's command is ours, from whichever release, path or store.
pub(super) fn is_our_command(command: &str) -> bool {
    command.contains(" hook run ") && (command.contains("skledger") || command.contains(" --store "))
}

/// Our commands anywhere in `value`.
pub(super) fn our_commands_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(our_commands_in).collect(),
        Value::Object(fields) => {
            let mut commands = Vec::new();
            if let Some(Value::String(command)) = fields.get("command")
                && is_our_command(command)
            {
                commands.push(command.as_str());
            }
            commands.extend(fields.values().flat_map(our_commands_in));
            commands
        }
        _ => Vec::new(),
    }
}
