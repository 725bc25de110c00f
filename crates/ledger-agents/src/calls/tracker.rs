//! The scan for one event, and the calls that the event opens and closes.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use ledger_core::backend::Guard;
use ledger_core::{Error, Ledger, Record, Recorded, RelPath, Result, Timestamp};
use ledger_fs::{Store, sys};
use serde::{Deserialize, Serialize};

use super::named::Surroundings;
use super::suspects::{Ending, Suspects};
use super::{Call, FILE, OpenCalls, lock};
use crate::Machine;
use crate::discovery::Project;
use crate::event::tool::Writes;
use crate::event::{HookEvent, Moment};

/// If the scan at a call's end starts later than this, a person has had time to edit the same skill.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// Likewise if a call waits longer than this for approval. No event tells when it is given.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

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

impl Reach {
    fn has(&self, root: &str) -> bool {
        self.roots.as_ref().is_none_or(|roots| roots.iter().any(|own| own == root))
    }

    /// A call may name a skill of a project that the agent is not in.
    fn add_named_root(&mut self, root: &str, is_named_from_the_start: bool) {
        if self.has(root) {
            return;
        }
        self.entered_during_the_call.retain(|own| own != root);
        match &mut self.roots {
            Some(roots) if is_named_from_the_start => roots.push(root.into()),
            _ => self.entered_during_the_call.push(root.into()),
        }
    }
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
        for ended in calls.open.extract_if(.., |call| !call.is_still_running(store.path(), now)) {
            // A process that was killed has left its lock's file behind.
            if let Some(id) = ended.lock {
                lock::remove(store.path(), id);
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
        let call = self.calls.open.iter().rfind(|open| open.is_same_as(&event.call))?;
        if event.moment == Moment::AfterTool { Some(call.start.clone()) } else { None }
    }

    /// For an event that [needs no scan](HookEvent::needs_a_scan). It only shows that its session is under way.
    pub fn note(mut self, mut event: HookEvent, now: Timestamp) {
        self.hear(&mut event, now);
        self.save();
    }

    /// Records what has changed up to `event`, and opens or closes its call.
    pub async fn record(
        mut self,
        store: &Store,
        machine: &Machine,
        ledger: &Ledger,
        mut event: HookEvent,
        mut reach: Reach,
    ) -> Result<Recorded> {
        let now = ledger.now();
        // What a session's first scan finds is older than the session.
        let under_way = self.calls.sessions.under_way(now);
        self.hear(&mut event, now);

        let is_after_a_tool = event.moment == Moment::AfterTool;
        let at_its_start = if event.is_of_a_tool() { self.close(&event.call) } else { None };
        let has_start = is_after_a_tool && at_its_start.is_some();
        let mut call = at_its_start.filter(|_| is_after_a_tool).unwrap_or(event.call.clone());
        let surroundings =
            Surroundings { machine, roots: store.config().roots(), working_folder: event.working_folder() };
        let roots_named_at_its_start = call.named.roots.clone();
        call.named.add(&event.tool, surroundings);
        for root in &call.named.roots {
            reach.add_named_root(root, !has_start || roots_named_at_its_start.contains(root));
        }

        let mut suspects = Suspects { under_way, ..self.calls.suspects(now) };
        match event.moment {
            Moment::AfterTool => {
                let doubt = doubt_at_end(&event, has_start.then_some(&call), now);
                suspects.ending = Some(Ending { call: call.clone(), doubt });
            }
            Moment::LateStart => suspects.open.push(call.clone()),
            _ => {}
        }
        let recorded = record_within(ledger, suspects, &reach).await;

        // An open call vouches that everything before it is recorded, so a failed scan opens none.
        if event.moment == Moment::BeforeTool && recorded.is_ok() {
            if call.named.has_words()
                && let Ok(state) = ledger.state().await
            {
                for tree in state.trees_with_a_name(|root| reach.has(root), |name| call.named.has_word(name)) {
                    call.named.keep_names_of_skills_in(tree);
                }
            }
            self.begin(call, reach.start, now);
        }
        self.calls.open.retain(|open| !is_ended_by(open, &event));
        if !matches!(recorded, Err(Error::Disabled)) {
            self.save();
        }
        recorded
    }

    /// Notes that the event's agent and session are at work, and adds the session's parent to its call.
    fn hear(&mut self, event: &mut HookEvent, now: Timestamp) {
        tracing::debug!(agent = event.agent(), moment = ?event.moment, open = self.calls.open.len(), "hook event");
        let Some(agent) = event.agent().map(String::from) else { return };
        self.calls.sessions.hear(event, now);
        if let Some(parent) = event.session.as_ref().and_then(|session| self.calls.sessions.parent_of(session)) {
            event.call.origin = event.call.origin.clone().child_of(parent);
            event.call.parent = Some(format!("{agent} {parent}"));
        }
        self.calls.fired.insert(agent, now.to_string());
    }

    /// Returns `call` as it was opened. If its id comes again at a start, the earlier call was denied or interrupted.
    fn close(&mut self, call: &Call) -> Option<Call> {
        self.calls.open.extract_if(.., |open| open.is_same_as(call)).last()
    }

    fn begin(&mut self, mut call: Call, start: CallStart, now: Timestamp) {
        for other in &mut self.calls.open {
            if other.family() != call.family() {
                other.overlapped |= call.writes == Writes::Anywhere;
                call.overlapped |= other.writes == Writes::Anywhere;
            }
        }
        call.start = start;
        // JSON cannot hold a path that is not UTF-8.
        call.start.project.take_if(|project| project.working_folder.to_str().is_none());
        call.started = now.as_micros();
        self.calls.open.push(call);
    }

    /// Failing to save the calls only makes the next attribution uncertain.
    fn save(&self) {
        let _ = sys::overwrite(&self.file, &serde_json::to_vec(&self.calls).unwrap_or_default());
    }
}

impl fmt::Debug for CallTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallTracker").field("calls", &self.calls).finish_non_exhaustive()
    }
}

/// Why even what the call that `event` ends has named may be someone else's work.
fn doubt_at_end(event: &HookEvent, as_it_began: Option<&Call>, now: Timestamp) -> Option<String> {
    if event.doubt.is_some() {
        return event.doubt.clone();
    }
    let Some(call) = as_it_began else {
        return Some("no scan finished just before the change, so it may be older".into());
    };
    let has_waited = |ran_for: Duration| call.started < now.minus(ran_for).minus(LONGEST_WAIT).as_micros();
    // A file tool takes no time to speak of.
    let ran_for = if call.writes == Writes::OnlyWhatItNames { Some(Duration::ZERO) } else { event.ran_for };
    if event.late_since.is_some_and(|since| since < now.minus(LONGEST_DELAY).as_micros()) {
        Some("it was found long after its tool call had ended".into())
    } else if ran_for.is_some_and(has_waited) {
        Some("its tool call waited long for approval, and a person may have made an edit meanwhile".into())
    } else {
        None
    }
}

/// Whether `event` shows that `call`, whose own end never came, is over.
fn is_ended_by(call: &Call, event: &HookEvent) -> bool {
    let is_of_the_same_session = call.owner == event.call.owner;
    match event.moment {
        Moment::SessionEnd => is_of_the_same_session || call.family() == event.call.owner,
        Moment::TurnStart | Moment::TurnEnd if call.subagent == event.call.subagent => is_of_the_same_session,
        // A subagent may go on in the background after its parent's turn.
        Moment::TurnEnd => match (&call.subagent, &event.running_subagents) {
            (Some(subagent), Some(running)) => is_of_the_same_session && !running.contains(subagent),
            _ => false,
        },
        _ => false,
    }
}

async fn record_within(ledger: &Ledger, mut suspects: Suspects, reach: &Reach) -> Result<Recorded> {
    let of_roots =
        |roots: &[String]| roots.iter().fold(Record::default(), |request, root| request.path(root, RelPath::root()));
    let mut request = of_roots(reach.roots.as_deref().unwrap_or_default());
    for root in &reach.made_by_the_call {
        request = request.once_empty(root);
    }
    let mut recorded = Recorded::default();
    // A request that names no root takes them all.
    if !reach.roots.as_ref().is_some_and(Vec::is_empty) {
        recorded = ledger.clone().with_attribution(suspects.clone()).record(&request).await?;
    }
    if !reach.entered_during_the_call.is_empty() {
        if let Some(ending) = &mut suspects.ending {
            ending.doubt = Some("the agent came to this project during the call, so the change may be older".into());
        }
        let ledger = ledger.clone().with_attribution(suspects);
        let more = ledger.record(&of_roots(&reach.entered_during_the_call)).await?;
        recorded.entries.extend(more.entries);
        recorded.failures.extend(more.failures);
    }
    Ok(recorded)
}
