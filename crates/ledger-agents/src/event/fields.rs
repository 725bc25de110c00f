//! An event as agents write it, and what its fields mean.

use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use encoding_rs::UTF_8;
use ledger_core::{Actor, Origin};
use serde::Deserialize;
use serde_json::Value;

use super::tool::{ToolUse, Writes};
use super::{HookEvent, Kinship, Moment};
use crate::calls::Call;

const LONGEST_FIELD: usize = 200;
const LONGEST_PATH: usize = 4096;
pub(super) const MOST_MEBIBYTES: usize = 64;

/// Any field may be absent, null or of a surprising type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    hook_event_name: Value,
    session_id: Value,
    conversation_id: Value,
    parent_session_id: Value,
    /// A subagent of Claude Code or Codex has this, beside the id of its parent's session.
    agent_id: Value,
    tool_name: Value,
    tool_input: Value,
    tool_use_id: Value,
    is_interrupt: Value,
    duration_ms: Value,
    /// At the end of Claude Code's turn: the commands and the subagents that still run.
    background_tasks: Value,
    cursor_version: Value,
    cwd: Value,
    transcript_path: Value,
    /// Cursor has these in place of `cwd`.
    workspace_roots: Value,
    /// Hermes has the fields here that only some of its events have.
    extra: Value,
    /// Only our plugin for Hermes sends this.
    skledger_plugin: Value,
}

impl Fields {
    /// `None` if the event is over the limit.
    pub(super) fn read(mut input: impl Read) -> Option<Self> {
        let mut bytes = Vec::new();
        let mut piece = vec![0; 64 << 10];
        let mut length_last_parsed = 0;
        while let Ok(length @ 1..) = input.read(&mut piece) {
            if bytes.len() + length > MOST_MEBIBYTES << 20 {
                return None;
            }
            bytes.extend_from_slice(&piece[..length]);
            // Parsing again only once the input has doubled keeps the cost linear.
            if bytes.trim_ascii_end().ends_with(b"}") && bytes.len() >= 2 * length_last_parsed {
                length_last_parsed = bytes.len();
                if let Ok(fields) = serde_json::from_str(&decode(&bytes)) {
                    return Some(fields);
                }
            }
        }
        let text = decode(&bytes);
        if let Ok(fields) = serde_json::from_str(&text) {
            return Some(fields);
        }
        // Python writes NaN and Infinity, which JSON does not have.
        let mended = text.replace("NaN", "0").replace("Infinity", "0");
        Some(serde_json::from_str(&mended).unwrap_or_default())
    }

    pub(super) fn interpret(&self, agent: &str) -> HookEvent {
        let name = text(&self.hook_event_name).unwrap_or_default();
        let event_name = name.to_lowercase().replace('_', "");
        let subagent = text(&self.agent_id);
        let (moment, implied_tool) = moment_of(&event_name, subagent.is_some());
        // Cursor also runs the hooks in Claude Code's settings.
        let agent = if self.cursor_version.is_null() { agent } else { "cursor" };
        let session = text(&self.conversation_id).or(text(&self.session_id));
        let tool_name = text(&self.tool_name).or(implied_tool.map(String::from));
        let tool = ToolUse::new(tool_name.as_deref().unwrap_or_default(), &self.tool_input);

        let actor = if self.skledger_plugin["is_curator"] == true { Actor::Curator } else { Actor::Agent };
        let mut origin = Origin::new(actor).with("agent", agent);
        if let Some(session) = &session {
            origin = origin.session(session);
        }
        if let Some(tool_name) = &tool_name {
            origin = origin.with("tool", tool_name.as_str());
        }
        let call = Call {
            agent: Some(agent.into()),
            origin,
            owner: format!("{agent} {}", session.as_deref().unwrap_or_default()),
            subagent,
            id: text(&self.tool_use_id).or(text(&self.extra["tool_call_id"])).or(tool_name),
            writes: tool.writes,
            ..Call::default()
        };
        let working_folder = self.cwd.as_str().filter(|cwd| !cwd.is_empty()).or(self.workspace_roots[0].as_str());
        HookEvent {
            name,
            is_from_the_plugin: self.skledger_plugin.is_object(),
            doubt: self.why_it_may_have_done_nothing(&event_name, tool.writes).map(String::from),
            ran_for: self.duration_ms.as_u64().map(Duration::from_millis),
            tool,
            session,
            kinship: self.kinship(),
            running_subagents: self.running_subagents(),
            working_folder: working_folder.filter(|folder| folder.len() <= LONGEST_PATH).map(PathBuf::from),
            transcript: self
                .transcript_path
                .as_str()
                .filter(|path| (1..=LONGEST_PATH).contains(&path.len()) && moment == Moment::SessionEnd)
                .map(PathBuf::from),
            ..HookEvent::new(moment, call)
        }
    }

    /// A command that fails may have changed much before that. A file tool that fails has changed nothing.
    fn why_it_may_have_done_nothing(&self, event_name: &str, writes: Writes) -> Option<&'static str> {
        let status = self.extra["status"].as_str().unwrap_or_default();
        // Hermes reports a command that the user refused as an error, and has the cause in the tool's result.
        let is_refused_command = || {
            let result = serde_json::from_str::<Value>(self.extra["result"].as_str().unwrap_or_default());
            result.is_ok_and(|result| result["status"] == "blocked")
        };
        if event_name == "permissiondenied" || status == "blocked" || (status == "error" && is_refused_command()) {
            Some("its tool call was denied")
        } else if self.is_interrupt == true || matches!(status, "cancelled" | "timeout") {
            Some("its tool call was interrupted")
        } else if writes == Writes::OnlyWhatItNames && (event_name == "posttoolusefailure" || status == "error") {
            Some("its tool call failed")
        } else {
            None
        }
    }

    fn kinship(&self) -> Kinship {
        if let Some(child) = text(&self.extra["child_session_id"]) {
            return Kinship::ParentOf(child);
        }
        if let Some(parent) = text(&self.parent_session_id).or(text(&self.extra["parent_session_id"])) {
            return Kinship::ChildOf(parent);
        }
        match self.extra["platform"].as_str() {
            Some("subagent") => Kinship::ChildOfSomeSession,
            Some(_) => Kinship::NoChild,
            None => Kinship::NotSaid,
        }
    }

    fn running_subagents(&self) -> Option<Vec<String>> {
        let subagents = self.background_tasks.as_array()?.iter().filter(|task| task["type"] != "shell");
        Some(subagents.filter_map(|task| text(&task["id"])).collect())
    }
}

/// A tool's output may be any bytes, and must not hide the fields beside it.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _is_malformed) = UTF_8.decode(bytes);
    text
}

/// What an event of any agent means, and the tool that its name implies. The name is in lower case and has no `_`.
fn moment_of(event_name: &str, is_of_a_subagent: bool) -> (Moment, Option<&'static str>) {
    match event_name {
        "pretooluse" | "beforetool" | "pretoolcall" => (Moment::BeforeTool, None),
        "beforeshellexecution" => (Moment::BeforeTool, Some("Shell")),
        "posttooluse" | "posttoolusefailure" | "permissiondenied" | "aftertool" | "posttoolcall" => {
            (Moment::AfterTool, None)
        }
        "aftershellexecution" => (Moment::AfterTool, Some("Shell")),
        "afterfileedit" => (Moment::AfterTool, Some("Write")),
        "stop" | "stopfailure" | "posttoolbatch" | "afteragent" | "postllmcall" | "interrupt" => {
            (Moment::TurnEnd, None)
        }
        // Hermes sends this after every turn.
        "onsessionend" => (Moment::TurnEnd, None),
        "subagentstop" if is_of_a_subagent => (Moment::TurnEnd, None),
        "sessionend" | "onsessionfinalize" => (Moment::SessionEnd, None),
        "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" | "prellmcall" | "sessionstart"
        | "onsessionstart" => (Moment::TurnStart, None),
        _ => (Moment::Other, None),
    }
}

/// A field that is a number or a text that is not empty.
fn text(field: &Value) -> Option<String> {
    match field {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if !text.is_empty() => Some(text.chars().take(LONGEST_FIELD).collect()),
        _ => None,
    }
}
