//! Which tool calls are under way, and so who answers for what a scan finds.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_core::backend::Guard;
use ledger_core::{Error, Ledger, Origin, Record, Recorded, RelPath, Result, Timestamp};
use ledger_fs::Store;
use ledger_fs::sys::{self, input};
use serde::{Deserialize, Serialize};

use crate::call_lock;
use crate::discovery::Project;
use crate::event::{Call, HookEvent, Moment};

const FILE: &str = "calls.json";
/// A call whose end never came, because it was denied or its agent died, stops counting after this.
const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);

/// The tool calls that hooks have reported as begun and not as ended.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OpenCalls {
    /// Oldest first.
    open: Vec<Call>,
    /// When each agent's hook last ran.
    fired: BTreeMap<String, String>,
}

impl OpenCalls {
    /// The calls that are open at `now` in the store at `store`. If that cannot be read, none is.
    pub fn read(store: &Path, now: Timestamp) -> Self {
        let mut calls = Self::as_saved(store);
        calls.open.retain(|call| is_still_running(call, store, now));
        calls
    }

    fn as_saved(store: &Path) -> Self {
        let bytes = input::read_file(&store.join(FILE), input::SETTINGS_BYTES).unwrap_or_default();
        // The file is overwritten in place, so the end of a longer version may still follow the value.
        let first_value = serde_json::Deserializer::from_slice(&bytes).into_iter::<Self>().next();
        first_value.and_then(Result::ok).unwrap_or_default()
    }

    /// Whether no call is open.
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// When the hook of the agent with this name last ran.
    pub fn last_fired(&self, agent: &str) -> Option<&str> {
        self.fired.get(agent).map(String::as_str)
    }

    /// Who answers for changes that are found while no call is ending: the newest open call, marked as
    /// uncertain, or else nobody.
    pub fn likely_writer(&self) -> Origin {
        match self.open.last() {
            Some(call) => uncertain(&call.origin, "its tool call had not ended"),
            None => Origin::default(),
        }
    }

    /// The call that a command is run from, if all open calls have one owner and so leave no doubt.
    pub fn sole_caller(&self) -> Option<Origin> {
        let first = self.open.first()?;
        if self.open.iter().all(|call| call.owner == first.owner) { Some(first.origin.clone()) } else { None }
    }

    /// Closes what `event` ends, and returns who answers for the changes up to it.
    fn close_for(&mut self, event: &HookEvent) -> Origin {
        let call = &event.call;
        match event.moment {
            Moment::AfterTool => self.close(call, |open| is_same_call(open, call)),
            Moment::LateEnd => {
                let origin = self.close(call, |open| is_same_call(open, call));
                uncertain(&origin, "its call was dropped, and scanned only afterwards")
            }
            Moment::TurnEnd => self.close(call, |open| open.owner == call.owner),
            Moment::BeforeTool => {
                // An earlier call with this id was denied or interrupted, and did nothing.
                self.open.retain(|open| !is_same_call(open, call));
                self.likely_writer()
            }
            Moment::LateStart => uncertain(&self.likely_writer(), "a tool call had begun before this scan finished"),
            Moment::TurnStart | Moment::Other => self.likely_writer(),
        }
    }

    fn close(&mut self, reported: &Call, has_ended: impl Fn(&Call) -> bool) -> Origin {
        let newest_ended = self.open.extract_if(.., |open| has_ended(open)).last();
        // The start of any call of the same owner shows that all before it is recorded.
        let sibling = self.open.iter().find(|open| open.owner == reported.owner);
        let (origin, overlapped) = match (newest_ended, sibling) {
            (Some(ended), _) => (ended.origin, ended.overlapped),
            (None, Some(sibling)) => (reported.origin.clone(), sibling.overlapped),
            (None, None) => {
                return uncertain(&reported.origin, "no scan finished just before the change, so it may be older");
            }
        };
        if overlapped { uncertain(&origin, "a tool call of another session overlapped it") } else { origin }
    }

    fn begin(&mut self, mut call: Call, now: Timestamp) {
        for other in &mut self.open {
            if other.owner != call.owner {
                other.overlapped = true;
                call.overlapped = true;
            }
        }
        call.started = now.as_micros();
        self.open.push(call);
    }
}

fn is_same_call(a: &Call, b: &Call) -> bool {
    a.owner == b.owner && a.id == b.id
}

fn is_still_running(call: &Call, store: &Path, now: Timestamp) -> bool {
    if let Some(lock) = call.lock
        && let Some(is_held) = call_lock::is_held(store, lock)
    {
        return is_held;
    }
    match call.process {
        Some(process) => sys::process::is_running(process),
        None => call.started >= now.minus(LONGEST_CALL).as_micros(),
    }
}

fn uncertain(origin: &Origin, why: &str) -> Origin {
    origin.clone().with("uncertain", true).with("uncertain_because", why)
}

/// What was known when a call began.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallStart {
    /// The project whose roots were recorded then.
    pub project: Option<Project>,
    /// Whether every folder that could be found then was tracked.
    pub has_found_all: bool,
}

/// The roots that one event looks at.
#[derive(Debug, Default)]
pub struct Reach {
    /// `None` for all.
    pub roots: Option<Vec<String>>,
    /// New roots that did not exist when the call began.
    pub made_by_the_call: Vec<String>,
    /// Roots of a project that the agent went to during the call, which no scan saw before it.
    pub entered_during_the_call: Vec<String>,
    /// What to remember, if the event begins a call.
    pub start: CallStart,
}

async fn record_within(ledger: &Ledger, origin: Origin, reach: &Reach) -> Result<Recorded> {
    let of_roots = |origin: Origin, roots: &[String]| {
        roots.iter().fold(Record::new(origin), |request, root| request.path(root, RelPath::root()))
    };
    let mut request = of_roots(origin.clone(), reach.roots.as_deref().unwrap_or_default());
    for root in &reach.made_by_the_call {
        request = request.once_empty(root);
    }
    // A request that names no root takes them all.
    let has_no_root = reach.roots.as_ref().is_some_and(Vec::is_empty);
    let mut recorded = if has_no_root { Recorded::default() } else { ledger.record(&request).await? };
    if !reach.entered_during_the_call.is_empty() {
        let origin = uncertain(&origin, "the agent came to this project during the call, so the change may be older");
        let more = ledger.record(&of_roots(origin, &reach.entered_during_the_call)).await?;
        recorded.entries.extend(more.entries);
        recorded.failures.extend(more.failures);
    }
    Ok(recorded)
}

/// The open calls under a lock, so that no hook opens or closes one between a look at them and a scan.
pub struct CallTracker {
    file: PathBuf,
    calls: OpenCalls,
    _lock: Guard,
}

impl CallTracker {
    /// Waits for the lock, and reads the calls that are open at `now`.
    pub fn lock(store: &Store, now: Timestamp) -> Result<Self> {
        let lock = store.lock("calls")?;
        let mut calls = OpenCalls::as_saved(store.path());
        for ended in calls.open.extract_if(.., |call| !is_still_running(call, store.path(), now)) {
            // A process that was killed has left its lock's file behind.
            if let Some(id) = ended.lock {
                call_lock::remove(store.path(), id);
            }
        }
        Ok(Self { file: store.path().join(FILE), calls, _lock: lock })
    }

    /// The calls that are open.
    pub fn calls(&self) -> &OpenCalls {
        &self.calls
    }

    /// How the call began that `event` ends, if it ends one.
    pub fn start_of(&self, event: &HookEvent) -> Option<CallStart> {
        let call = self.calls.open.iter().rfind(|open| is_same_call(open, &event.call))?;
        if event.moment == Moment::AfterTool { Some(call.start.clone()) } else { None }
    }

    /// Records what has changed up to `event`, and opens or closes its call.
    pub async fn record(mut self, ledger: &Ledger, mut event: HookEvent, reach: Reach) -> Result<Recorded> {
        let now = ledger.now();
        tracing::debug!(agent = event.agent(), moment = ?event.moment, open = self.calls.open.len(), "hook event");
        if let Some(agent) = event.agent() {
            self.calls.fired.insert(agent.into(), now.to_string());
        }
        let origin = self.calls.close_for(&event);
        // The file still lists the calls that have just been closed, so the ledger must not consult it.
        let ledger = ledger.clone().with_likely_writer(Origin::default);
        let recorded = record_within(&ledger, origin, &reach).await;
        event.call.start = reach.start;
        // JSON cannot hold a path that is not UTF-8.
        event.call.start.project.take_if(|project| project.working_folder.to_str().is_none());
        match event.moment {
            Moment::TurnStart => self.calls.open.retain(|open| open.owner != event.call.owner),
            // An open call vouches that everything before it is recorded, so a failed scan opens none.
            Moment::BeforeTool if recorded.is_ok() => self.calls.begin(event.call, now),
            _ => {}
        }
        if !matches!(recorded, Err(Error::Disabled)) {
            // Failing to save the calls only makes the next attribution uncertain.
            let _ = sys::overwrite(&self.file, &serde_json::to_vec(&self.calls).unwrap_or_default());
        }
        recorded
    }
}

impl fmt::Debug for CallTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallTracker").field("calls", &self.calls).finish_non_exhaustive()
    }
}
