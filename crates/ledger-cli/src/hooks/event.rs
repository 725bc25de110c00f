//! The few fields of a hook's event that matter. Prompts, commands and results are never kept.

use std::io::Read;

use serde::Deserialize;
use serde_json::Value;

use super::calls::{Call, Moment};

const LONGEST_FIELD: usize = 200;
pub(super) const MOST_BYTES: usize = 64 << 20;

/// Any field may be absent, null or of a surprising type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    hook_event_name: Value,
    session_id: Value,
    conversation_id: Value,
    tool_name: Value,
    tool_use_id: Value,
    cursor_version: Value,
    extra: Option<Extra>,
    /// Whether it passed [`MOST_BYTES`], and so was not read to its end.
    #[serde(skip)]
    pub(super) is_too_large: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    tool_call_id: Value,
}

fn text(field: &Value) -> Option<String> {
    let text =
        if field.is_number() { field.to_string() } else { field.as_str()?.chars().take(LONGEST_FIELD).collect() };
    (!text.is_empty()).then_some(text)
}

impl Event {
    /// Does not wait for the end of `input` once the event is whole. A bad event is an empty one.
    pub(super) fn read(mut input: impl Read) -> Self {
        let (mut bytes, mut piece, mut tried) = (Vec::new(), vec![0; 64 << 10], 0);
        let parse =
            |bytes: &[u8]| serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok();
        while let Ok(length @ 1..) = input.read(&mut piece) {
            if bytes.len() + length > MOST_BYTES {
                return Self { is_too_large: true, ..Self::default() };
            }
            bytes.extend_from_slice(&piece[..length]);
            if bytes.trim_ascii_end().ends_with(b"}") && bytes.len() >= 2 * tried {
                tried = bytes.len();
                if let Some(event) = parse(&bytes) {
                    return event;
                }
            }
        }
        // Python writes these, and JSON does not have them.
        let mended = || String::from_utf8_lossy(&bytes).replace("NaN", "0").replace("Infinity", "0");
        parse(&bytes).or_else(|| parse(mended().as_bytes())).unwrap_or_default()
    }

    pub(super) fn interpret(&self, agent: &str) -> (Moment, Call) {
        let name = text(&self.hook_event_name).unwrap_or_default().to_lowercase().replace('_', "");
        let (moment, implied_tool) = match &*name {
            "pretooluse" | "beforetool" | "pretoolcall" => (Moment::BeforeTool, None),
            "beforeshellexecution" => (Moment::BeforeTool, Some("Shell")),
            "posttooluse" | "posttoolusefailure" | "aftertool" | "posttoolcall" => (Moment::AfterTool, None),
            "aftershellexecution" => (Moment::AfterTool, Some("Shell")),
            "afterfileedit" => (Moment::AfterTool, Some("Write")),
            "subagentstop" | "posttoolbatch" => (Moment::AfterTool, None),
            "stop" | "afteragent" | "onsessionend" | "onsessionfinalize" | "postllmcall" | "sessionend"
            | "interrupt" => (Moment::TurnEnd, None),
            "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" | "prellmcall" | "sessionstart"
            | "onsessionstart" => (Moment::TurnStart, None),
            _ => (Moment::Other, None),
        };
        // Cursor also runs the hooks in Claude Code's settings.
        let agent = if self.cursor_version.is_null() { agent } else { "cursor" };
        let session = text(&self.conversation_id).or(text(&self.session_id));
        let tool = text(&self.tool_name).or(implied_tool.map(String::from));
        let id = text(&self.tool_use_id).or(self.extra.as_ref().and_then(|extra| text(&extra.tool_call_id)));
        (moment, Call::of_agent(agent, session, tool, id))
    }
}
