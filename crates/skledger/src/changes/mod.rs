//! The calls that change the roots: undo, restore, pull, and decisions on trust.
//!
//! Each request is first resolved to an `Undo` of the core. From there on they are all planned, carried
//! out and reported in the same way.

mod options;
mod outcome;
mod pull;
mod resolved;
mod restore;
mod trust;
mod undo;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use ledger_core::{Digest, Error as CoreError, FileDiff, Ledger};
use ledger_fs::Store;
pub use options::UndoOptions;
pub(crate) use pull::usual_root;
pub use pull::{PullRequest, PulledRelease};
use resolved::Resolved;
pub use restore::{RestoreRequest, SnapshotRestoreRequest};
use serde::{Serialize, Serializer};
pub use trust::{ApproveRequest, DecideRequest, TrustAction};
pub use undo::UndoRequest;

use crate::bucket::Remember;
use crate::change_report::ChangeReport;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::history::History;
use crate::open::Offloaded;

/// A shorter start of an id may well be that of another session than was meant.
const SHORTEST_UNSEEN_SESSION_ID: usize = 8;

/// Any request that changes the roots. Each converts to this with `into`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one at a time, and callers match on the plain requests")]
pub enum ChangeRequest {
    /// For [`Skledger::undo`].
    Undo(UndoRequest),
    /// For [`Skledger::restore`].
    Restore(RestoreRequest),
    /// For [`Skledger::restore_snapshot`].
    RestoreSnapshot(SnapshotRestoreRequest),
    /// For [`Skledger::pull`].
    Pull(PullRequest),
    /// For [`Skledger::approve`].
    Approve(ApproveRequest),
    /// For [`Skledger::decide`].
    Decide(DecideRequest),
}

impl ChangeRequest {
    fn expected_plan(&self) -> Option<Digest> {
        match self {
            Self::Undo(request) => request.options.expected_plan,
            Self::Restore(request) => request.options.expected_plan,
            Self::RestoreSnapshot(request) => request.options.expected_plan,
            Self::Pull(_) | Self::Approve(_) | Self::Decide(_) => None,
        }
    }

    async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        match self {
            Self::Undo(request) => request.resolve(skledger, store),
            Self::Restore(request) => request.resolve(skledger, store, ledger).await,
            Self::RestoreSnapshot(request) => request.resolve(skledger, store, ledger).await,
            Self::Pull(request) => request.resolve(skledger, store, ledger).await,
            Self::Approve(request) => request.resolve(skledger, store, ledger).await,
            Self::Decide(request) => request.resolve(skledger, ledger).await,
        }
    }
}

/// What a change would do now. None of it has been done. Its JSON is that of `--dry-run`.
#[derive(Debug)]
#[must_use]
pub struct ChangePlan {
    /// The steps, and what they would leave.
    pub report: ChangeReport,
    /// Reads the entries in the report, and keeps nothing that it fetches.
    pub history: History,
    failure: Option<Error>,
    /// Only an undo and a restore can be held to a plan in a later request.
    fingerprint: Option<Digest>,
    resolved: Resolved,
    skledger: Skledger,
}

impl ChangePlan {
    /// How carrying it out would end, if not well: refused for a [conflict](crate::ErrorKind::Conflict),
    /// or [incomplete](crate::ErrorKind::Incomplete).
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// What each step would do to its path, in the order of the steps.
    pub fn diffs(&self) -> BoxStream<'static, Result<FileDiff>> {
        let plan = self.report.plan.clone();
        let history = self.history.clone();
        self.skledger.stream("plan_diffs", |_, mut items| async move {
            let diffs = stream::iter(&plan.steps).then(|step| history.ledger().diff_of_step(&plan, step));
            items.send_all(diffs.boxed()).await
        })
    }

    /// Does exactly this, or fails with [`StalePlan`](crate::ErrorKind::StalePlan) if the files have changed since.
    pub async fn carry_out(self) -> Result<ChangeReport> {
        let Self { resolved, skledger, .. } = self;
        let work = |this: Skledger| async move {
            let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let Some(pulled) = &resolved.pulled else { return undo_and_report(&ledger, &resolved).await };
            let outcome = match pulled.vet_again(&this, &store, &ledger).await {
                Ok(()) => undo_and_report(&ledger, &resolved).await,
                Err(refusal) => Err(refusal),
            };
            pull::note_outcome(&this, &store, &pulled.release.name, outcome.as_ref().err());
            outcome
        };
        skledger.run_with_warnings("carry_out", work, |report| &mut report.warnings).await
    }
}

impl Serialize for ChangePlan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            failure: Option<&'a Error>,
            /// A failure has the report in it.
            #[serde(flatten)]
            report: Option<&'a ChangeReport>,
            #[serde(skip_serializing_if = "Option::is_none")]
            fingerprint: Option<Digest>,
        }
        let report = if self.failure.is_some() { None } else { Some(&self.report) };
        Json { failure: self.failure.as_ref(), report, fingerprint: self.fingerprint }.serialize(serializer)
    }
}

/// # Changing the roots
///
/// Each of these first records what it overwrites, and appends entries that can be undone in turn. `Ok` means
/// that the files are as asked. One conflict refuses all of it. After a conflict or an incomplete change,
/// [`Error::report`] has the details, unless the change broke off and is left for the next call to settle.
impl Skledger {
    /// What a change would do, so that a person can be asked first.
    pub async fn plan(&self, request: impl Into<ChangeRequest>) -> Result<ChangePlan> {
        let request = request.into();
        self.without_alarm_if_restoring_all(&request)
            .run_with_warnings("plan", |this| plan(this, request), |plan| &mut plan.report.warnings)
            .await
    }

    /// Appends the new rows of Hermes' own ledger. A change does that first, so a plan that is to be carried out
    /// needs it too.
    #[doc(hidden)]
    pub async fn read_new_rows(&self) -> Result<()> {
        let work = |this: Skledger| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Read).await?;
            Ok(ledger.read_new_rows().await?)
        };
        self.run("read_new_rows", work).await
    }

    /// Makes any change without showing its plan first.
    pub async fn change(&self, request: impl Into<ChangeRequest>) -> Result<ChangeReport> {
        let request = request.into();
        self.without_alarm_if_restoring_all(&request)
            .run_with_warnings("change", |this| change(this, request), |report| &mut report.warnings)
            .await
    }

    /// Takes changes back, keeping later edits.
    pub async fn undo(&self, request: UndoRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// Brings back a deleted skill, the latest deletions, or the state of an earlier time.
    pub async fn restore(&self, request: RestoreRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// Makes the roots exactly as a snapshot has them.
    pub async fn restore_snapshot(&self, request: SnapshotRestoreRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// Installs a release.
    pub async fn pull(&self, request: PullRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// Approves a skill or a draft.
    pub async fn approve(&self, request: ApproveRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// Quarantines, blocks or unblocks a skill, or discards a draft.
    pub async fn decide(&self, request: DecideRequest) -> Result<ChangeReport> {
        self.change(request).await
    }

    /// While the latest deletions are being taken back, an alarm about them would be no news.
    fn without_alarm_if_restoring_all(&self, request: &ChangeRequest) -> Self {
        let is_restoring_all = matches!(request, ChangeRequest::Restore(restore) if restore.is_for_latest_deletions());
        let mut skledger = self.clone();
        skledger.reports_mass_deletions = !is_restoring_all;
        skledger
    }
}

async fn plan(this: Skledger, request: ChangeRequest) -> Result<ChangePlan> {
    let (store, ledger) = this.open_ledger(Offloaded::Read).await?;
    let bundle = match &request {
        ChangeRequest::Pull(pull) if pull.is_meant_to_be_carried_out => pull.bundle().to_owned(),
        _ => return plan_in(this, &store, ledger, request).await,
    };
    let planned = plan_in(this.clone(), &store, ledger, request).await;
    match &planned {
        Ok(plan) if plan.failure.is_none() && !plan.report.plan.is_empty() => {}
        Ok(plan) => pull::note_outcome(&this, &store, &bundle, plan.failure()),
        Err(error) => pull::note_outcome(&this, &store, &bundle, Some(error)),
    }
    planned
}

async fn plan_in(this: Skledger, store: &Store, ledger: Ledger, request: ChangeRequest) -> Result<ChangePlan> {
    let expected_plan = request.expected_plan();
    let has_a_fingerprint = matches!(request, ChangeRequest::Undo(_) | ChangeRequest::Restore(_));
    let mut resolved = request.resolve(&this, store, &ledger).await?;
    let plan = ledger.plan(&resolved.undo).await?;
    if expected_plan.is_some_and(|expected| expected != plan.fingerprint()) {
        return Err(CoreError::StalePlan.into());
    }
    let report = outcome::report(&ledger, &resolved, plan, Vec::new()).await?;
    let failure = if report.plan.conflicts().next().is_some() {
        Some(outcome::conflict_error(&ledger, &resolved, report.clone()).await)
    } else {
        outcome::error_if_incomplete(&report)
    };
    resolved.undo = resolved.undo.expecting(report.plan.fingerprint());
    Ok(ChangePlan {
        fingerprint: if has_a_fingerprint { Some(report.plan.fingerprint()) } else { None },
        report,
        history: this.own_history(store, ledger),
        failure: failure.map(|error| error.naming_store(&this.command_prefix)),
        resolved,
        skledger: this,
    })
}

async fn change(this: Skledger, request: ChangeRequest) -> Result<ChangeReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let ChangeRequest::Pull(mut pull) = request else { return change_in(&this, &store, &ledger, request).await };
    pull.remember = Remember::Yes;
    let bundle = pull.bundle().to_owned();
    let outcome = change_in(&this, &store, &ledger, pull.into()).await;
    pull::note_outcome(&this, &store, &bundle, outcome.as_ref().err());
    outcome
}

async fn change_in(this: &Skledger, store: &Store, ledger: &Ledger, request: ChangeRequest) -> Result<ChangeReport> {
    let was_plan_shown = request.expected_plan().is_some();
    let mut resolved = request.resolve(this, store, ledger).await?;
    if !was_plan_shown {
        resolved.undo = resolved.undo.shortest_session_id(SHORTEST_UNSEEN_SESSION_ID);
    }
    undo_and_report(ledger, &resolved).await
}

async fn undo_and_report(ledger: &Ledger, resolved: &Resolved) -> Result<ChangeReport> {
    match ledger.undo(&resolved.undo).await {
        Ok(done) => {
            let report = outcome::report(ledger, resolved, done.plan, done.entries).await?;
            match outcome::error_if_incomplete(&report) {
                Some(error) => Err(error),
                None => Ok(report),
            }
        }
        Err(CoreError::Conflict(plan)) => {
            let report = outcome::report(ledger, resolved, *plan, Vec::new()).await?;
            Err(outcome::conflict_error(ledger, resolved, report).await)
        }
        Err(error) => Err(error.into()),
    }
}

impl From<UndoRequest> for ChangeRequest {
    fn from(request: UndoRequest) -> Self {
        Self::Undo(request)
    }
}

impl From<RestoreRequest> for ChangeRequest {
    fn from(request: RestoreRequest) -> Self {
        Self::Restore(request)
    }
}

impl From<SnapshotRestoreRequest> for ChangeRequest {
    fn from(request: SnapshotRestoreRequest) -> Self {
        Self::RestoreSnapshot(request)
    }
}

impl From<PullRequest> for ChangeRequest {
    fn from(request: PullRequest) -> Self {
        Self::Pull(request)
    }
}

impl From<ApproveRequest> for ChangeRequest {
    fn from(request: ApproveRequest) -> Self {
        Self::Approve(request)
    }
}

impl From<DecideRequest> for ChangeRequest {
    fn from(request: DecideRequest) -> Self {
        Self::Decide(request)
    }
}
