//! One call of a tool, or one command under `wrap`.

use std::path::Path;
use std::time::Duration;

use ledger_core::{Entry, Origin, Timestamp};
use ledger_fs::sys;
use serde::{Deserialize, Serialize};

use super::lock;
use super::named::Named;
use super::tracker::CallStart;
use crate::event::tool::Writes;

/// A call whose end never came, because it was denied or its agent died, stops counting after this.
const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);
/// A file tool that has been open for longer is waiting for a person, or was denied.
const LONGEST_FILE_TOOL: Duration = Duration::from_secs(60);

/// It is saved in `calls.json`, which release 0.1.0 reads and writes too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Call {
    /// The agent whose hook reported it.
    pub(crate) agent: Option<String>,
    pub(crate) origin: Origin,
    /// Its agent and session, or the process that wraps it.
    pub(crate) owner: String,
    /// The owner of the parent session, if the call is a child session's.
    pub(crate) parent: Option<String>,
    /// A subagent that shares its parent's session has turns of its own.
    pub(crate) subagent: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) writes: Writes,
    pub(crate) named: Named,
    /// In microseconds since 1970, once the call is open.
    pub(crate) started: i64,
    /// The process that runs the command. Where the lock tells nothing, its death ends the call.
    pub(crate) process: Option<u32>,
    /// The id of the [`CallLock`](super::CallLock) that this process holds for as long as the call lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lock: Option<u64>,
    pub(crate) start: CallStart,
    /// Whether a call of another family that could write anywhere was open at the same time.
    pub(crate) overlapped: bool,
}

impl Call {
    /// Calls of one family cannot be blamed for each other's changes.
    pub(super) fn family(&self) -> &str {
        self.parent.as_deref().unwrap_or(&self.owner)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.owner == other.owner && self.id == other.id
    }

    /// Whether it is a command under `wrap`, or a program's call. Its caller claims all that changes meanwhile.
    pub(super) fn is_wrapped(&self) -> bool {
        self.agent.is_none()
    }

    pub(super) fn is_still_running(&self, store: &Path, now: Timestamp) -> bool {
        if let Some(is_held) = self.lock.and_then(|id| lock::is_held(store, id)) {
            return is_held;
        }
        match self.process {
            Some(process) => sys::process::is_running(process),
            None => self.started >= now.minus(LONGEST_CALL).as_micros(),
        }
    }

    /// Whether it has been open for too long to be at work.
    pub(super) fn is_stale(&self, now: Timestamp) -> bool {
        self.writes == Writes::OnlyWhatItNames && self.started < now.minus(LONGEST_FILE_TOOL).as_micros()
    }

    /// Whether its input names what `entry` changes.
    pub(super) fn names(&self, entry: &Entry) -> bool {
        match self.writes {
            Writes::Nothing => false,
            Writes::OnlyWhatItNames => self.named.has_a_file_of(entry) || self.named.has_the_name_of(entry),
            Writes::Anywhere => self.named.has_the_skill_of(entry),
        }
    }

    pub(super) fn may_have_made(&self, entry: &Entry) -> bool {
        self.writes == Writes::Anywhere || self.names(entry) || self.named.may_have_a_file_of(entry)
    }

    pub(super) fn origin_with(&self, doubt: Option<&str>) -> Origin {
        match doubt {
            Some(why) => self.origin.clone().uncertain(why),
            None => self.origin.clone(),
        }
    }
}
