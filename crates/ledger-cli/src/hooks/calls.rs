//! Which tool calls are under way, and so who is answerable for what a scan finds.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ledger_core::backend::Guard;
use ledger_core::{Actor, Ledger, Origin, Record, Recorded, Result, Timestamp};
use ledger_fs::Store;
use ledger_fs::sys::input;
use serde::{Deserialize, Serialize};

use crate::context::with_evidence;

/// A call whose end never came, because it was denied or its agent died, stops counting after this.
const LONGEST_CALL: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Moment {
    TurnStart,
    BeforeTool,
    AfterTool,
    TurnEnd,
    /// The start of a call that is already running, so the scan may see its changes too.
    LateStart,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    /// The agent whose hook reported it.
    pub(super) agent: Option<String>,
    origin: Origin,
    /// Calls with the same owner cannot be blamed for each other's changes.
    owner: String,
    id: Option<String>,
    started: i64,
    /// The `wrap` process, whose death ends the call.
    process: Option<u32>,
    overlapped: bool,
}

impl Call {
    pub(super) fn of_agent(agent: &str, session: Option<String>, tool: Option<String>, id: Option<String>) -> Self {
        let origin = with_evidence(
            with_evidence(Origin::new(Actor::Agent).with("agent", agent), "session_id", &session),
            "tool",
            &tool,
        );
        let owner = format!("{agent} {}", session.unwrap_or_default());
        Self { agent: Some(agent.into()), origin, owner, id: id.or(tool), started: 0, process: None, overlapped: false }
    }

    pub(crate) fn of_this_process(origin: Origin) -> Self {
        let process = std::process::id();
        Self {
            agent: None,
            origin,
            owner: format!("wrap {process}"),
            id: None,
            started: 0,
            process: Some(process),
            overlapped: false,
        }
    }

    fn is_live(&self, now: Timestamp) -> bool {
        self.process.map_or(self.started >= now.minus(LONGEST_CALL).as_micros(), ledger_fs::sys::process::is_running)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    open: Vec<Call>,
    /// When each agent's hook last ran.
    fired: BTreeMap<String, String>,
}

/// Holds a lock, so that nobody scans between our look at the calls and our record.
pub(crate) struct Calls {
    file: PathBuf,
    saved: Saved,
    _lock: Guard,
}

fn load(store: &Store) -> (PathBuf, Saved) {
    let file = store.path().join("calls.json");
    let saved = input::read_file(&file, input::SETTINGS_BYTES)
        .ok()
        .and_then(|bytes| serde_json::Deserializer::from_slice(&bytes).into_iter().next()?.ok());
    (file, saved.unwrap_or_default())
}

pub(crate) fn last_fired(store: &Store) -> BTreeMap<String, String> {
    load(store).1.fired
}

/// A command run from inside the only open call is that call's work.
pub(crate) fn enclosing(store: &Store, now: Timestamp) -> Option<Origin> {
    let mut open = load(store).1.open.into_iter().filter(|call| call.is_live(now));
    let first = open.next().filter(|_| !std::io::IsTerminal::is_terminal(&std::io::stdin()))?;
    open.all(|other| other.owner == first.owner).then_some(first.origin)
}

fn uncertain(origin: &Origin, why: &str) -> Origin {
    origin.clone().with("uncertain", true).with("uncertain_because", why)
}

impl Calls {
    pub(crate) fn lock(store: &Store, now: Timestamp) -> Result<Self> {
        let lock = store.lock("calls")?;
        let (file, mut saved) = load(store);
        saved.open.retain(|call| call.is_live(now));
        Ok(Self { file, saved, _lock: lock })
    }

    pub(crate) fn any_open(&self) -> bool {
        !self.saved.open.is_empty()
    }

    /// Who answers for changes found while no call is ending.
    pub(crate) fn bystander(&self) -> Origin {
        self.saved.open.last().map(|call| uncertain(&call.origin, "its tool call had not ended")).unwrap_or_default()
    }

    /// Records what has changed by `moment`, and opens or closes `call`.
    pub(crate) async fn record(mut self, ledger: &Ledger, moment: Moment, mut call: Call) -> Result<Recorded> {
        let now = ledger.now();
        self.saved.fired.extend(call.agent.clone().map(|agent| (agent, now.to_string())));
        let is_same = |open: &Call| open.owner == call.owner && open.id == call.id;
        let origin = match moment {
            Moment::AfterTool | Moment::TurnEnd => {
                let ends = |open: &mut Call| is_same(open) || (moment == Moment::TurnEnd && open.owner == call.owner);
                let mut ended: Vec<_> = self.saved.open.extract_if(.., ends).collect();
                let sibling = self.saved.open.iter().find(|open| open.owner == call.owner);
                match ended.pop().or(sibling.map(|open| Call { overlapped: open.overlapped, ..call.clone() })) {
                    Some(own) if own.overlapped => {
                        uncertain(&own.origin, "a tool call of another session overlapped it")
                    }
                    Some(own) => own.origin,
                    None => uncertain(&call.origin, "no scan finished just before the change, so it may be older"),
                }
            }
            Moment::LateStart => uncertain(&self.bystander(), "a tool call had begun before this scan finished"),
            _ => {
                self.saved.open.retain(|open| moment != Moment::BeforeTool || !is_same(open));
                self.bystander()
            }
        };
        let recorded = ledger.record(&Record::new(origin)).await;
        if moment == Moment::TurnStart {
            self.saved.open.retain(|open| open.owner != call.owner);
        }
        // An open call vouches that everything before it is recorded.
        if moment == Moment::BeforeTool && recorded.is_ok() {
            for other in self.saved.open.iter_mut().filter(|other| other.owner != call.owner) {
                (other.overlapped, call.overlapped) = (true, true);
            }
            self.saved.open.push(Call { started: now.as_micros(), ..call });
        }
        if !matches!(recorded, Err(ledger_core::Error::Disabled)) {
            // Losing this only makes the next attribution uncertain.
            let _ = ledger_fs::sys::overwrite(&self.file, &serde_json::to_vec(&self.saved).unwrap_or_default());
        }
        recorded
    }
}
