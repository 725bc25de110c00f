//! The few fields of a hook's event that matter. Prompts, commands and results are never kept.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::UTF_8;
use ledger_core::{Actor, Origin};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call_lock::CallLock;
use crate::calls::CallStart;

const LONGEST_FIELD: usize = 200;
const LONGEST_PATH: usize = 4096;
const MOST_MEBIBYTES: usize = 64;

/// Where in an agent's work an event stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Moment {
    TurnStart,
    BeforeTool,
    AfterTool,
    TurnEnd,
    /// The start of a call that is already running, so the scan may see its changes too.
    LateStart,
    /// The end of a call that is over already, so the scan may see later changes too.
    LateEnd,
    Other,
}

/// One call of a tool, or one command under `wrap`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    /// The agent whose hook reported it.
    pub(crate) agent: Option<String>,
    pub(crate) origin: Origin,
    /// Calls with the same owner cannot be blamed for each other's changes.
    pub(crate) owner: String,
    pub(crate) id: Option<String>,
    /// In microseconds since 1970, once the call is open.
    pub(crate) started: i64,
    /// The process that runs the command. Where the lock tells nothing, its death ends the call.
    pub(crate) process: Option<u32>,
    /// The id of the [`CallLock`] that this process holds for as long as the call lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lock: Option<u64>,
    #[serde(default)]
    pub(crate) start: CallStart,
    /// Whether a call of another owner was open at the same time.
    pub(crate) overlapped: bool,
}

/// News that a tool call or a turn begins or ends. Its serialized form is only for a process of the same release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookEvent {
    pub(crate) moment: Moment,
    pub(crate) call: Call,
    is_too_large: bool,
    /// Where the agent says that it works.
    working_folder: Option<PathBuf>,
}

impl HookEvent {
    /// Reads what `agent` sends to its hook. It does not wait for the end of `input` once the event is
    /// whole. An event that cannot be read is one that names no session and no tool.
    pub fn read(agent: &str, input: impl Read) -> Self {
        match Fields::read(input) {
            Some(fields) => fields.interpret(agent),
            None => Self { is_too_large: true, ..Self::unread(agent) },
        }
    }

    /// Stands for an event of `agent` that has not arrived.
    #[doc(hidden)]
    pub fn unread(agent: &str) -> Self {
        Fields::default().interpret(agent)
    }

    /// The start and the end of a command that this process runs on behalf of `origin`. Commands of one `caller`
    /// may overlap without casting doubt on each other.
    #[doc(hidden)]
    pub fn around_command(origin: Origin, caller: Option<&str>, lock: Option<&CallLock>) -> (Self, Self) {
        static CALLS_SO_FAR: AtomicU64 = AtomicU64::new(0);
        let process = std::process::id();
        // Two containers may have the same process id and count. The id of a lock is random.
        let number = match lock {
            Some(lock) => lock.id,
            None => CALLS_SO_FAR.fetch_add(1, Ordering::Relaxed),
        };
        let owner = match caller {
            Some(caller) => format!("wrap {process} for {caller}"),
            None => format!("wrap {process} {number}"),
        };
        let call = Call {
            agent: None,
            origin,
            owner,
            id: Some(number.to_string()),
            started: 0,
            process: Some(process),
            lock: lock.map(|lock| lock.id),
            start: CallStart::default(),
            overlapped: false,
        };
        let start = Self { moment: Moment::BeforeTool, call: call.clone(), is_too_large: false, working_folder: None };
        let end = Self { moment: Moment::AfterTool, call, is_too_large: false, working_folder: None };
        (start, end)
    }

    /// The same event, for a scan that happens after the agent has gone on.
    #[doc(hidden)]
    pub fn handled_late(self) -> Self {
        let moment = match self.moment {
            Moment::AfterTool | Moment::TurnEnd => self.moment,
            _ => Moment::LateStart,
        };
        Self { moment, ..self }
    }

    /// The end of a command, for a scan that happens after its caller has gone on.
    #[doc(hidden)]
    pub fn ended_late(self) -> Self {
        Self { moment: Moment::LateEnd, ..self }
    }

    /// The agent that sent it.
    pub fn agent(&self) -> Option<&str> {
        self.call.agent.as_deref()
    }

    /// Where the agent says that it works. That is outside data, and need not be a folder at all.
    #[doc(hidden)]
    pub fn working_folder(&self) -> Option<&Path> {
        self.working_folder.as_deref()
    }

    /// Whether it is the start or the end of a tool call, of which a turn may have hundreds.
    #[doc(hidden)]
    pub fn is_of_a_tool(&self) -> bool {
        matches!(self.moment, Moment::BeforeTool | Moment::AfterTool)
    }

    /// Whether a tool is about to run.
    #[doc(hidden)]
    pub fn is_before_a_tool(&self) -> bool {
        self.moment == Moment::BeforeTool
    }

    /// What the user should hear about this event, if anything.
    #[doc(hidden)]
    pub fn problem(&self) -> Option<String> {
        if !self.is_too_large {
            return None;
        }
        let agent = self.agent().unwrap_or_default();
        Some(format!("an event of {agent} was over the limit of {MOST_MEBIBYTES} MiB, so its session is unknown"))
    }
}

/// An event as agents write it. Any field may be absent, null or of a surprising type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    hook_event_name: Value,
    session_id: Value,
    conversation_id: Value,
    tool_name: Value,
    tool_use_id: Value,
    cursor_version: Value,
    cwd: Value,
    /// Cursor has these in place of `cwd`.
    workspace_roots: Value,
    extra: Option<HermesFields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HermesFields {
    tool_call_id: Value,
}

impl Fields {
    /// `None` if the event is over the limit.
    fn read(mut input: impl Read) -> Option<Self> {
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

    fn interpret(&self, agent: &str) -> HookEvent {
        let (moment, implied_tool) = moment_of(&text(&self.hook_event_name).unwrap_or_default());
        // Cursor also runs the hooks in Claude Code's settings.
        let agent = if self.cursor_version.is_null() { agent } else { "cursor" };
        let session = text(&self.conversation_id).or(text(&self.session_id));
        let tool = text(&self.tool_name).or(implied_tool.map(String::from));
        let id_from_hermes = self.extra.as_ref().and_then(|extra| text(&extra.tool_call_id));

        let mut origin = Origin::new(Actor::Agent).with("agent", agent);
        if let Some(session) = &session {
            origin = origin.session(session);
        }
        if let Some(tool) = &tool {
            origin = origin.with("tool", tool.as_str());
        }
        let call = Call {
            agent: Some(agent.into()),
            origin,
            owner: format!("{agent} {}", session.unwrap_or_default()),
            id: text(&self.tool_use_id).or(id_from_hermes).or(tool),
            started: 0,
            process: None,
            lock: None,
            start: CallStart::default(),
            overlapped: false,
        };
        let working_folder = self.cwd.as_str().filter(|cwd| !cwd.is_empty()).or(self.workspace_roots[0].as_str());
        let working_folder = working_folder.filter(|folder| folder.len() <= LONGEST_PATH).map(PathBuf::from);
        HookEvent { moment, call, is_too_large: false, working_folder }
    }
}

/// A tool's output may be any bytes, and must not hide the fields beside it.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _encoding, _is_malformed) = UTF_8.decode(bytes);
    text
}

/// What an event of any agent means, and the tool that its name implies.
fn moment_of(event_name: &str) -> (Moment, Option<&'static str>) {
    match &*event_name.to_lowercase().replace('_', "") {
        "pretooluse" | "beforetool" | "pretoolcall" => (Moment::BeforeTool, None),
        "beforeshellexecution" => (Moment::BeforeTool, Some("Shell")),
        "posttooluse" | "posttoolusefailure" | "aftertool" | "posttoolcall" => (Moment::AfterTool, None),
        "aftershellexecution" => (Moment::AfterTool, Some("Shell")),
        "afterfileedit" => (Moment::AfterTool, Some("Write")),
        "subagentstop" | "posttoolbatch" => (Moment::AfterTool, None),
        "stop" | "afteragent" | "onsessionend" | "onsessionfinalize" | "postllmcall" | "sessionend" | "interrupt" => {
            (Moment::TurnEnd, None)
        }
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
