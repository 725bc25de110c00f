//! Takes back the recorded changes to what is locked, and moves out the blocked skills that have returned.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ledger_agents::OpenCalls;
use ledger_core::{Actor, Decision, Entry, EntryId, Error as CoreError, Ledger, Origin, Record, RelPath, State, Undo};
use ledger_fs::Store;
use ledger_review::ProposedChange;
use ledger_review::locks::{Condition, Deviation, LockTable, Rule, survey, take_back};
use serde::Serialize;

use super::gaps::gaps_of_unseen_files;
use super::memory::{EnforcementMemory, Insistence, after};
use crate::coverage::{Gap, GapCode};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::notices::new_gaps::OF_AN_ENFORCEMENT;
use crate::open::Offloaded;
use crate::saved::Saved;
use crate::wording::count;

/// For one skill in one run. Its writer may be at work on it.
const MOST_ATTEMPTS: u8 = 3;
/// A call may have been interrupted without a word. One that has not changed a skill for this long is waited for no more.
const LONGEST_SILENCE_OF_A_CALL: Duration = Duration::from_secs(60);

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
    /// For a move: the path at which its ignored files have stayed, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_at: Option<String>,
    /// The paths of the files that have stayed, because a redacted content has no other copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_files: Vec<String>,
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
            if EnforcementMemory::tells_of_locks(store.path()) {
                EnforcementMemory::edit(store, |memory| *memory = EnforcementMemory::default())?;
                self.raise_new_gaps(store, &[], OF_AN_ENFORCEMENT)?;
            }
            return Ok(EnforceReport::default());
        }
        if EnforcementMemory::load(store).is_up_to_date(&state, ledger.now()) {
            return Ok(EnforceReport::default());
        }
        let _only_enforcer = store.lock(EnforcementMemory::NAME)?;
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
    let _only_enforcer = store.lock(EnforcementMemory::NAME)?;
    let mut report = Enforcer::new(&this, &store, &ledger, Occasion::Request).run().await?;
    report.entries = [recorded.entries, report.entries].concat();
    let state = ledger.state().await?;
    report.gaps.extend(this.gaps_of_unusable_locks(&store, &state));
    report.gaps.extend(gaps_of_unseen_files(&store, &ledger, &state).await);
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
            let is_paused = self.memory.paused_until(deviation, self.ledger.now()).is_some()
                || self.end_of_wait_for_its_call(deviation).is_some();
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

    /// A take-back in the middle of a command would split its proposal, and lose what it goes on to write to an open file.
    /// So only the next hook of the same session does that. `None` if there is nothing to wait for.
    fn end_of_wait_for_its_call(&self, deviation: &Deviation) -> Option<i64> {
        let newest = deviation.entries.first()?;
        let now = self.ledger.now();
        let end = after(newest.time()?.as_micros(), LONGEST_SILENCE_OF_A_CALL);
        let is_its_own_hook = self.session_of_the_hook().is_some_and(|session| newest.session() == Some(session));
        let is_waiting = !is_its_own_hook
            && now.as_micros() < end
            && OpenCalls::read(self.store.path(), now).has_the_unfinished_call_of(newest);
        if is_waiting { Some(end) } else { None }
    }

    fn session_of_the_hook(&self) -> Option<&str> {
        match self.occasion {
            Occasion::AfterAScan { session } => session,
            Occasion::Request => None,
        }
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

        let kept_folders = plan.steps.iter().filter(|step| step.decision == Decision::KeepFolder);
        let kept_folders: BTreeSet<_> = kept_folders.map(|step| &step.change.path).collect();
        let mut taken_back = Vec::new();
        for (deviation, draft) in group.iter().zip(planned.drafts) {
            self.memory.failures.remove(&deviation.name());
            taken_back.push(TakenBack {
                root: deviation.root.clone(),
                skill: deviation.path.to_string(),
                change: deviation.change(),
                draft,
                left_at: deviation.moved_to.as_ref().filter(|to| kept_folders.contains(to)).map(RelPath::to_string),
                left_files: deviation.staying_files().iter().map(RelPath::to_string).collect(),
                entries: deviation.entries.iter().map(|entry| entry.id.clone()).collect(),
                session: deviation.entries.first().and_then(Entry::top_session).map(String::from),
                insistence: match self.occasion {
                    Occasion::AfterAScan { .. } => self.memory.count_take_back(deviation, self.ledger.now()),
                    Occasion::Request => Insistence::NoSign,
                },
            });
        }
        // A hook may be ended at any time, so people are told before anything else is tried.
        self.skledger.tell_of_take_backs(self.store, &taken_back, self.session_of_the_hook());
        self.report.taken_back.extend(taken_back);
        Ok(())
    }

    /// `deviations` are those that are left in `state`.
    fn finish(mut self, state: &State, deviations: &[Deviation]) -> Result<EnforceReport> {
        let needs_work = |left: &&Deviation| matches!(left.condition, Condition::Changed | Condition::Unreadable(_));
        let left: Vec<_> = deviations.iter().filter(needs_work).collect();
        self.memory.failures.retain(|name, _| left.iter().any(|deviation| deviation.name() == *name));
        let ends_of_waits: Vec<_> = left.iter().filter_map(|left| self.end_of_wait_for_its_call(left)).collect();
        self.memory.plan_next_check(&left, &ends_of_waits, self.ledger.now());
        self.memory.set_checked(state);
        if LockTable::of(state).has_any() {
            self.memory.save(self.store)?;
        }

        for Deviation { root, spared, .. } in deviations {
            let files = spared.iter().map(|path| SparedFile { root: root.clone(), path: path.to_string() });
            self.report.spared.extend(files);
        }
        self.report.gaps = self.skledger.gaps_of_deviations(self.store, deviations, &self.memory, self.ledger.now());
        // What is left on purpose is soon over, or has had an alarm of its own.
        if self.occasion != Occasion::Request {
            let is_left_on_purpose = |gap: &Gap| matches!(gap.code, GapCode::LockContested | GapCode::LockNotEnforced);
            self.report.gaps.retain(|gap| !is_left_on_purpose(gap));
        }
        self.skledger.warn_if_not_told(self.skledger.raise_new_gaps(self.store, &self.report.gaps, OF_AN_ENFORCEMENT));
        Ok(self.report)
    }
}
