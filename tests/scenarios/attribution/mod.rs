//! The right name on every change, with events such as the agents send. `real_agents` runs the agents themselves.

mod calls;
mod git;
mod sessions;

use serde_json::{Value, json};

use crate::hooks::{fire, reply_to};
use crate::world::World;

/// One session of an agent, whose working folder is the home.
pub(crate) struct Session<'a> {
    world: &'a World,
    agent: &'a str,
    id: &'a str,
}

impl<'a> Session<'a> {
    pub(crate) fn of(world: &'a World, agent: &'a str, id: &'a str) -> Self {
        Self { world, agent, id }
    }

    pub(crate) fn send(&self, event_name: &str, fields: Value) {
        fire(self.world, self.agent, &self.event(event_name, fields));
    }

    /// Like `send`, for an event that the hook may answer.
    pub(crate) fn ask(&self, event_name: &str, fields: Value) -> Value {
        reply_to(self.world, self.agent, &self.event(event_name, fields))
    }

    /// Ends a turn, and returns what the user is shown.
    pub(crate) fn stop(&self) -> String {
        self.ask("Stop", json!({}))["systemMessage"].as_str().unwrap_or_default().into()
    }

    fn event(&self, event_name: &str, mut fields: Value) -> Value {
        fields["hook_event_name"] = event_name.into();
        fields["session_id"] = self.id.into();
        if fields["cwd"].is_null() {
            fields["cwd"] = self.world.home.to_str().into();
        }
        fields
    }

    /// Reports `call`, and runs `script` in the middle of it.
    pub(crate) fn around(&self, call: Value, script: &str) {
        self.send("PreToolUse", call.clone());
        self.world.shell(script).exits(0);
        self.send("PostToolUse", call);
    }

    /// Like `runs`, and returns what the model is told afterwards.
    pub(crate) fn tries(&self, command: &str) -> String {
        self.send("PreToolUse", shell(command));
        self.world.shell(command).exits(0);
        let reply = self.ask("PostToolUse", shell(command));
        reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }

    pub(crate) fn runs(&self, command: &str) {
        self.around(shell(command), command);
    }
}

pub(crate) fn tool(name: &str, input: Value) -> Value {
    let id = ledger_core::Digest::of(input.to_string()).short();
    json!({"tool_name": name, "tool_use_id": id, "tool_input": input})
}

pub(crate) fn shell(command: &str) -> Value {
    tool("Bash", json!({"command": command}))
}

pub(crate) fn edit(world: &World, path: &str) -> Value {
    tool("Edit", json!({"file_path": world.root.join(path), "old_string": "a", "new_string": "b"}))
}

/// Each entry but the baselines, oldest first, as `SKILL WRITER`. The writer is a session with `?` if that is
/// uncertain, or else the actor.
pub(crate) fn writers(world: &World) -> Vec<String> {
    let log = world.json("log -n 0");
    let describe = |entry: &Value| {
        let writer = entry["evidence"]["session_id"].as_str().or(entry["actor"].as_str()).unwrap();
        let doubt = if entry["evidence"]["uncertain"] == true { "?" } else { "" };
        format!("{} {writer}{doubt}", entry["skill"].as_str().unwrap())
    };
    log.as_array().unwrap().iter().rev().filter(|entry| entry["action"] != "baseline").map(describe).collect()
}
