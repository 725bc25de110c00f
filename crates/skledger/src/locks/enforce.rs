//! Takes back the recorded changes to what is locked, and moves out the blocked skills that have returned.

use std::collections::BTreeMap;

use ledger_core::{Actor, Decision, Entry, EntryId, Error as CoreError, Ledger, Origin, Record, RelPath, State, Undo};
use ledger_fs::Store;
use ledger_review::ProposedChange;
use ledger_review::locks::{Condition, Deviation, LockTable, Rule, survey, take_back};
use serde::Serialize;

use super::memory::{EnforcementMemory, Insistence};
use crate::coverage::{Gap, GapCode};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::saved::Saved;
use crate::wording::count;

/// For one skill in one run. Its writer may be at work on it.
const MOST_ATTEMPTS: u8 = 3;
/// The name under which `notices` keeps the gaps that an enforcement has seen.
const VIEWPOINT: &str = "locks";

/// What an enforcement has done, and what it has left.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EnforceReport {
    /// Any changes that were found unrecorded, and the entries that took changes back, oldest first.
    pub entries: Vec<Entry>,
    /// One for each skill or file.
    pub taken_back: Vec<TakenBack>,
    /// The files of locked skills that have changed and stay so: databases, and what a lock excepts.
    pub spared: Vec<SparedFile>,
    /// What is still not as approved, such as what git has changed.
    pub gaps: Vec<Gap>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded, and the locks that could not be enforced. They do not hold up the others.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

/// A change that is no longer in its root.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TakenBack {
    /// The root of the skill or the file.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// What had been done to it.
    pub change: ProposedChange,
    /// The `drafts:NAME` that keeps the change. A blocked skill has none: it is held in the store again.
    pub draft: Option<String>,
    /// The entries that recorded the change, newest first.
    pub entries: Vec<EntryId>,
    /// The session that probably made it.
    #[serde(skip)]
    pub(super) session: Option<String>,
    #[serde(skip)]
    pub(super) insistence: Insistence,
}

impl TakenBack {
    /// `root:path`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.root, self.skill)
    }
}

/// A changed file that its lock lets be.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SparedFile {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: String,
}

impl Skledger {
    /// Records what has changed, takes back whatever differs from a locked version, and moves out each blocked skill
    /// that has returned. Nothing is lost: a change becomes a draft, for [`approve`](Self::approve).
    ///
    /// [`run_hook`](Self::run_hook), [`watch`](Self::watch) and the end of a [call](Self::begin_call) do this by themselves
    /// once there is any lock. Unlike them, this does not back off from a writer that keeps putting its change back.
    pub async fn enforce(&self) -> Result<EnforceReport> {
        self.run_with_warnings("enforce", enforce_on_request, |report| &mut report.warnings).await
    }

    /// For after a scan. It does nothing in a store without locks. `session` is that of the hook which has scanned.
    pub(crate) async fn enforce_if_due(
        &self,
        store: &Store,
        ledger: &Ledger,
        session: Option<&str>,
    ) -> Result<EnforceReport> {
        let state = ledger.state().await?;
        if !LockTable::of(&state).has_any() {
            if EnforcementMemory::path(store).exists() {
                EnforcementMemory::edit(store, |memory| *memory = EnforcementMemory::default())?;
                self.raise_new_gaps(store, &[], VIEWPOINT)?;
            }
            return Ok(EnforceReport::default());
        }
        if EnforcementMemory::load(store).is_up_to_date(&state, ledger.now()) {
            return Ok(EnforceReport::default());
        }
        let _lock = store.lock(EnforcementMemory::NAME)?;
        let mut memory = EnforcementMemory::load(store);
        let state = ledger.state().await?;
        if memory.needs_a_survey(ledger, &state).await? {
            return Enforcer::new(self, store, ledger, Occasion::AfterAScan { session }).run().await;
        }
        memory.set_checked(&state);
        memory.save(store)?;
        Ok(EnforceReport::default())
    }
}

async fn enforce_on_request(this: Skledger) -> Result<EnforceReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let recorded = ledger.record(&Record::default()).await?;
    let _lock = store.lock(EnforcementMemory::NAME)?;
    let mut report = Enforcer::new(&this, &store, &ledger, Occasion::Request).run().await?;
    report.entries = [recorded.entries, report.entries].concat();
    report.gaps.extend(this.gaps_of_unusable_locks(&store, &ledger.state().await?));
    report.failures = this.scan_failures(recorded.failures);
    let unenforced = report.gaps.iter().filter(|gap| gap.code == GapCode::LockUnenforceable).count();
    if unenforced > 0 {
        let problem = format!("{} could not be enforced", count(unenforced, "lock"));
        report.failures.push(this.partial_failure(ErrorKind::Incomplete, problem, "`skledger doctor` has the fixes"));
    }
    Ok(report)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion<'a> {
    /// With the session whose hook has scanned, if any.
    AfterAScan { session: Option<&'a str> },
    /// A person has asked, and reads the report.
    Request,
}

/// One run. Its caller holds the lock of the [`EnforcementMemory`].
struct Enforcer<'a> {
    skledger: &'a Skledger,
    store: &'a Store,
    /// Without the gate, since what is put back may have git's changes in it.
    ledger: Ledger,
    occasion: Occasion<'a>,
    memory: EnforcementMemory,
    /// By `root:path`.
    attempts: BTreeMap<String, u8>,
    report: EnforceReport,
}

impl<'a> Enforcer<'a> {
    fn new(skledger: &'a Skledger, store: &'a Store, ledger: &Ledger, occasion: Occasion<'a>) -> Self {
        Self {
            skledger,
            store,
            ledger: ledger.clone().with_gate(None),
            occasion,
            memory: EnforcementMemory::load(store),
            attempts: BTreeMap::new(),
            report: EnforceReport::default(),
        }
    }

    async fn run(mut self) -> Result<EnforceReport> {
        self.memory.failures.clear();
        loop {
            let state = self.ledger.state().await?;
            let deviations = survey(&self.ledger, &state, &[]).await?;
            let group = self.next_group(&deviations);
            let Some(first) = group.first() else { return self.finish(&state, &deviations) };
            for deviation in &group {
                *self.attempts.entry(deviation.name()).or_default() += 1;
            }
            if let Err(error) = self.take_back(&state, &group).await {
                self.memory.failures.extend(group.iter().map(|deviation| (deviation.name(), error.to_string())));
                let whole_root = Record::default().path(&first.root, RelPath::root());
                self.report.entries.extend(self.ledger.record(&whole_root).await?.entries);
            }
        }
    }

    /// Those that one change can take back. After a failure each goes alone, so that none holds up another.
    fn next_group<'d>(&self, deviations: &'d [Deviation]) -> Vec<&'d Deviation> {
        let attempts_at = |deviation: &Deviation| self.attempts.get(&deviation.name()).copied().unwrap_or(0);
        let is_due = |deviation: &&Deviation| {
            let is_paused = self.memory.paused_until(deviation, self.ledger.now()).is_some();
            deviation.condition == Condition::Changed
                && attempts_at(deviation) < MOST_ATTEMPTS
                && (!is_paused || self.occasion == Occasion::Request)
        };
        let mut due = deviations.iter().filter(is_due);
        let Some(first) = due.next() else { return Vec::new() };
        let goes_with_it = |other: &&Deviation| {
            let is_alike = other.root == first.root && (other.rule == Rule::Blocked) == (first.rule == Rule::Blocked);
            is_alike && attempts_at(first) == 0 && attempts_at(other) == 0
        };
        [first].into_iter().chain(due.filter(goes_with_it)).collect()
    }

    async fn take_back(&mut self, state: &State, group: &[&Deviation]) -> Result<()> {
        let planned = take_back(&self.ledger, state, group).await?;
        let undo = Undo::amend(planned.change).by(Origin::new(Actor::from("skledger")));
        let plan = self.ledger.plan(&undo).await?;
        // A merge would keep a change that no draft has, and that nobody has approved.
        if plan.steps.iter().any(|step| step.decision == Decision::Merge) {
            return Err(CoreError::StalePlan.into());
        }
        if let Some(omission) = plan.omissions.iter().find(|omission| omission.is_failure()) {
            return Err(Error::invalid(format!("{}: {}", omission.path, omission.reason)));
        }
        let changes_no_file = plan.steps.iter().all(|step| step.change.before == step.change.after);
        if changes_no_file && plan.conflicts().next().is_none() {
            return Err(Error::invalid("what differs cannot be written or removed"));
        }
        self.report.entries.extend(self.ledger.undo(&undo.expecting(plan.fingerprint())).await?.entries);

        let mut taken_back = Vec::new();
        for (deviation, draft) in group.iter().zip(planned.drafts) {
            self.memory.failures.remove(&deviation.name());
            taken_back.push(TakenBack {
                root: deviation.root.clone(),
                skill: deviation.path.to_string(),
                change: deviation.change(),
                draft,
                entries: deviation.entries.iter().map(|entry| entry.id.clone()).collect(),
                session: deviation.entries.first().and_then(Entry::top_session).map(String::from),
                insistence: match self.occasion {
                    Occasion::AfterAScan { .. } => self.memory.count_take_back(deviation, self.ledger.now()),
                    Occasion::Request => Insistence::None,
                },
            });
        }
        // A hook may be ended at any time, so people are told before anything else is tried.
        let session_of_the_hook = match self.occasion {
            Occasion::AfterAScan { session } => session,
            Occasion::Request => None,
        };
        self.skledger.tell_of_take_backs(self.store, &taken_back, session_of_the_hook);
        self.report.taken_back.extend(taken_back);
        Ok(())
    }

    /// `deviations` are those that are left in `state`.
    fn finish(mut self, state: &State, deviations: &[Deviation]) -> Result<EnforceReport> {
        let needs_work = |left: &&Deviation| matches!(left.condition, Condition::Changed | Condition::Unreadable(_));
        let left: Vec<_> = deviations.iter().filter(needs_work).collect();
        self.memory.failures.retain(|name, _| left.iter().any(|deviation| deviation.name() == *name));
        self.memory.plan_next_check(&left, self.ledger.now());
        self.memory.set_checked(state);
        self.memory.save(self.store)?;

        for Deviation { root, spared, .. } in deviations {
            let files = spared.iter().map(|path| SparedFile { root: root.clone(), path: path.to_string() });
            self.report.spared.extend(files);
        }
        self.report.gaps = self.skledger.gaps_of_deviations(self.store, deviations, &self.memory, self.ledger.now());
        // A writer that insists has had an alarm of its own.
        let mut worth_an_alarm = self.report.gaps.clone();
        worth_an_alarm.retain(|gap| gap.code != GapCode::LockContested);
        self.skledger.warn_if_not_told(self.skledger.raise_new_gaps(self.store, &worth_an_alarm, VIEWPOINT));
        Ok(self.report)
    }
}
