//! Which tool calls are under way, and so who answers for what a scan finds.
//!
//! | File | Job |
//! |---|---|
//! | here | the open calls, as they are saved between events |
//! | `tracker` | opens and closes them for one event, around its scan |
//! | `suspects` | decides whose each change is |
//! | `named`, `words` | work out which skills and files a call's input names |
//! | `sessions` | remembers which sessions are under way, and which started which |

mod call;
mod lock;
mod named;
mod sessions;
mod suspects;
mod tracker;
mod words;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

pub(crate) use call::Call;
use ledger_core::{Actor, Entry, Origin, Timestamp};
use ledger_fs::sys::input;
pub use lock::CallLock;
use serde::{Deserialize, Serialize};
use sessions::Sessions;
pub use suspects::Suspects;
pub use tracker::{CallStart, CallTracker, Reach};

use crate::event::HookEvent;
use crate::event::tool::Writes;

const FILE: &str = "calls.json";

/// The tool calls that hooks have reported as begun and not as ended.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenCalls {
    /// Oldest first.
    open: Vec<Call>,
    /// When each agent's hook last ran.
    fired: BTreeMap<String, String>,
    #[serde(default)]
    sessions: Sessions,
}

impl OpenCalls {
    /// The calls that are open at `now` in the store at `store`. If that cannot be read, none is.
    pub fn read(store: &Path, now: Timestamp) -> Self {
        let mut calls = Self::as_saved(store);
        calls.open.retain(|call| call.is_still_running(store, now));
        calls
    }

    fn as_saved(store: &Path) -> Self {
        let bytes = input::read_file(&store.join(FILE), input::SETTINGS_BYTES).unwrap_or_default();
        // The file is overwritten in place, so the end of a longer version may still follow the value.
        let first_value = serde_json::Deserializer::from_slice(&bytes).into_iter::<Self>().next();
        first_value.and_then(Result::ok).unwrap_or_default()
    }

    /// When the hook of the agent with this name last ran.
    pub fn last_fired(&self, agent: &str) -> Option<&str> {
        self.fired.get(agent).map(String::as_str)
    }

    /// Who may have made the changes that are found at `now`, while no call is ending.
    pub fn suspects(&self, now: Timestamp) -> Suspects {
        Suspects {
            ending: None,
            open: self.open.clone(),
            sessions: self.sessions.clone(),
            under_way: self.sessions.under_way(now),
            otherwise: Origin::default(),
            now,
        }
    }

    /// The call that a `skledger` command is run from, if the calls that can run one are all of one family. It is
    /// uncertain unless that call is known to run the command.
    pub fn sole_caller(&self) -> Option<Origin> {
        let callers = self.sole_family()?;
        match callers.iter().rfind(|call| call.is_wrapped() || call.named.runs_skledger) {
            Some(call) => Some(call.origin.clone()),
            None => Some(callers.last()?.origin_with(Some("its tool call was open, and did not name skledger"))),
        }
    }

    /// Like [`sole_caller`](Self::sole_caller), but only a command under `wrap`, which claims all that changes.
    pub fn sole_wrapper(&self) -> Option<Origin> {
        let callers = self.sole_family()?;
        callers.first().filter(|call| call.is_wrapped()).map(|call| call.origin.clone())
    }

    /// Whether a `skledger` command may have been started by an open call that is not a person's. An agent's commands have
    /// no terminal, unless it gives them one. The call then has to name the program and to be new, since it may have been
    /// interrupted unreported by a person who wants to run the command themselves.
    pub fn may_have_started_a_command(&self, has_terminal: bool, now: Timestamp) -> bool {
        const NEW_FOR: Duration = Duration::from_secs(20);
        let can_run_commands = |call: &&Call| call.writes == Writes::Anywhere && *call.origin.actor() != Actor::User;
        let has_just_named_it = |call: &Call| call.named.runs_skledger && call.started > now.minus(NEW_FOR).as_micros();
        self.open.iter().filter(can_run_commands).any(|call| !has_terminal || has_just_named_it(call))
    }

    /// Whether `entry` was recorded in the middle of a call that is still open, and is put down to that.
    pub fn has_the_unfinished_call_of(&self, entry: &Entry) -> bool {
        let was_open_then = |call: &Call| entry.time().is_some_and(|time| call.started <= time.as_micros());
        let is_its_call =
            |call: &Call| was_open_then(call) && Entry::new("", &call.origin).session() == entry.session();
        entry.doubt() == Some(suspects::HAD_NOT_ENDED) && self.open.iter().any(is_its_call)
    }

    /// Whether the session of `event` has a command running, such as one whose end its agent will not report.
    pub fn has_a_command_beside(&self, event: &HookEvent) -> bool {
        self.open.iter().any(|call| call.owner == event.call.owner && call.writes == Writes::Anywhere)
    }

    /// The open calls that can run a command, unless they are of several families.
    fn sole_family(&self) -> Option<Vec<&Call>> {
        let callers: Vec<&Call> = self.open.iter().filter(|call| call.writes == Writes::Anywhere).collect();
        let family = callers.first()?.family();
        if callers.iter().all(|call| call.family() == family) { Some(callers) } else { None }
    }
}
