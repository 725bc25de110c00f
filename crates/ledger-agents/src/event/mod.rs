//! The few fields of a hook's event that matter. Prompts, commands and results are never stored.

mod fields;
mod reply;
pub(crate) mod tool;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fields::{Fields, MOST_MEBIBYTES};
use ledger_core::{Origin, RelPath, Timestamp};
use ledger_fs::{Root, places_of};
pub use reply::HookReply;
use serde::{Deserialize, Serialize};
use tool::{ToolUse, Writes};

use crate::Machine;
use crate::calls::{Call, CallLock};

/// Where in an agent's work an event stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Moment {
    TurnStart,
    BeforeTool,
    AfterTool,
    TurnEnd,
    SessionEnd,
    /// The start of a call that is already running, so the scan may see its changes too.
    LateStart,
    Other,
}

/// What an event says of the sessions that its own has started, or was started by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Kinship {
    NotSaid,
    NoChild,
    ChildOf(String),
    ChildOfSomeSession,
    ParentOf(String),
}

/// News that a tool call or a turn begins or ends. Its serialized form is only for a process of the same release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookEvent {
    pub(crate) moment: Moment,
    /// The agent's own name for it.
    name: String,
    pub(crate) call: Call,
    pub(crate) tool: ToolUse,
    pub(crate) session: Option<String>,
    pub(crate) kinship: Kinship,
    /// For the end of a call: why even a change that the call names may be someone else's.
    pub(crate) doubt: Option<String>,
    /// For the end of a call: how long its tool ran, without the wait for approval, if the agent says.
    pub(crate) ran_for: Option<Duration>,
    /// For the end of a turn: the subagents that outlive it, if the agent says.
    pub(crate) running_subagents: Option<Vec<String>>,
    /// When the agent was let go on without the scan, in microseconds since 1970.
    pub(crate) late_since: Option<i64>,
    is_too_large: bool,
    is_from_the_plugin: bool,
    /// Where the agent says that it works.
    working_folder: Option<PathBuf>,
    /// For the end of a session: where the agent says that its transcript is.
    transcript: Option<PathBuf>,
}

impl HookEvent {
    fn new(moment: Moment, call: Call) -> Self {
        Self {
            moment,
            name: String::new(),
            call,
            tool: ToolUse::default(),
            session: None,
            kinship: Kinship::NotSaid,
            doubt: None,
            ran_for: None,
            running_subagents: None,
            late_since: None,
            is_too_large: false,
            is_from_the_plugin: false,
            working_folder: None,
            transcript: None,
        }
    }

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
            origin,
            owner,
            id: Some(number.to_string()),
            process: Some(process),
            lock: lock.map(|lock| lock.id),
            ..Call::default()
        };
        (Self::new(Moment::BeforeTool, call.clone()), Self::new(Moment::AfterTool, call))
    }

    /// The same event, for a scan that the agent has stopped waiting for at the time `now`.
    #[doc(hidden)]
    pub fn handled_late(self, now: Timestamp) -> Self {
        let moment = match self.moment {
            Moment::BeforeTool => Moment::LateStart,
            // The calls that are open by the time of the scan may be those of this very turn.
            Moment::TurnStart => Moment::Other,
            other => other,
        };
        Self { moment, late_since: Some(now.as_micros()), ..self }
    }

    /// The end of a command, for a scan that happens after its caller has gone on.
    #[doc(hidden)]
    pub fn ended_late(self) -> Self {
        Self { doubt: Some("its call was dropped, and scanned only afterwards".into()), ..self }
    }

    /// False for the start or the end of a call that changes no file.
    #[doc(hidden)]
    pub fn needs_a_scan(&self) -> bool {
        self.tool.writes != Writes::Nothing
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

    /// The transcript of the session that ends with it, if it ends one.
    #[doc(hidden)]
    pub fn transcript_of_ended_session(&self) -> Option<&Path> {
        self.transcript.as_deref().filter(|_| self.call.subagent.is_none())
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

    /// The root and the path of each tracked file that a file tool is given to write.
    #[doc(hidden)]
    pub fn places_to_be_written(&self, machine: &Machine, roots: &[Root]) -> Vec<(String, RelPath)> {
        let start = self.working_folder().unwrap_or(Path::new(""));
        let paths = self.tool.expanded_paths(machine).into_iter().map(|path| start.join(path));
        paths.filter(|path| path.is_absolute()).flat_map(|path| places_of(roots, &path)).collect()
    }

    /// The name of the existing skill that a skill tool is given to change, and the file in it.
    #[doc(hidden)]
    pub fn skill_to_be_written(&self) -> Option<(&str, &str)> {
        Some((self.tool.skills.first()?, self.tool.file_in_skill.as_deref()?))
    }

    /// The same event as a mere occasion for a scan, which opens and closes no call.
    #[doc(hidden)]
    pub fn without_its_call(self) -> Self {
        Self { moment: Moment::Other, tool: ToolUse::default(), ..self }
    }

    /// Whether the agent gives the word back to its user. The end of a subagent's turn does not count.
    #[doc(hidden)]
    pub fn ends_a_turn(&self) -> bool {
        self.moment == Moment::TurnEnd && self.call.subagent.is_none()
    }

    /// The id of its session.
    #[doc(hidden)]
    pub fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    /// Whether our plugin for Hermes has sent it, rather than a shell hook.
    #[doc(hidden)]
    pub fn is_from_the_plugin(&self) -> bool {
        self.is_from_the_plugin
    }

    /// What two reports of one event have in common.
    #[doc(hidden)]
    pub fn identity(&self) -> String {
        format!("{} {} {}", self.name, self.call.owner, self.call.id.as_deref().unwrap_or_default())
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
