//! What an undo, or any other change to the roots, would do or has done.

use ledger_core::{Decision, Entry, Item, Omission, Plan, Step};
use serde::{Serialize, Serializer};

use crate::changes::PulledRelease;
use crate::review::Review;

/// A plan, and what carrying it out appended. In JSON it is `{"entries", "plan", "left"}`, and where they apply
/// `session`, `uncertain` and `unclaimed`, or for a pull `release`, `signer` and `findings`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeReport {
    /// Any changes that were found unrecorded, and then the change itself. Empty if nothing was done.
    pub entries: Vec<Entry>,
    /// What happens to each path.
    pub plan: Plan,
    /// One line that says what a pull or a decision is about.
    pub heading: Option<String>,
    /// For an approval, what there is to know of the version that it approves.
    pub review: Option<Review>,
    /// For a pull, the release, who has signed for it, and what the scan finds new in it.
    pub pulled: Option<PulledRelease>,
    /// Sentences on what is left other than one would expect.
    pub warnings: Vec<String>,
}

impl ChangeReport {
    /// Whether all that was asked for is so once the plan is carried out.
    pub fn is_complete(&self) -> bool {
        self.plan.omissions.is_empty() && self.plan.steps.iter().all(|step| step.decision != Decision::KeepFolder)
    }
}

/// The verb for a step, and the reason for it if that is not plain.
pub fn describe_step(step: &Step) -> (&'static str, Option<String>) {
    let (verb, why) = match step.decision {
        Decision::Remove => return ("remove", None),
        Decision::Write => return ("write", None),
        Decision::Conflict(why) => return ("conflict", Some(why.to_string())),
        Decision::Merge => ("merge", "later edits are kept"),
        Decision::Fill => ("fill", "left the skill before it was deleted; --exact leaves it out"),
        Decision::Force => ("force", "the present version stays in the log"),
        Decision::Destroy => ("force", "the present version was redacted, and is lost for good"),
        Decision::KeepFolder => ("keep", "it holds ignored or unreadable files, or is a mount point"),
        Decision::SkipMissing => ("skip", "its old content is lost or redacted"),
        _ => return ("restore", None),
    };
    (verb, Some(why.into()))
}

#[derive(Serialize)]
struct ReportJson<'a> {
    entries: &'a [Entry],
    plan: Vec<StepJson<'a>>,
    left: Vec<OmissionJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    uncertain: Vec<EntryJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unclaimed: Vec<EntryJson<'a>>,
    #[serde(flatten)]
    pulled: Option<&'a PulledRelease>,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    /// `None` if it is not recorded yet.
    id: Option<&'a str>,
    action: &'a str,
    root: &'a str,
    skill: &'a str,
}

impl<'a> EntryJson<'a> {
    fn of(entry: &'a Entry) -> Self {
        let id = if entry.seq.is_some() { Some(entry.id.as_str()) } else { None };
        Self { id, action: &entry.action, root: &entry.root, skill: &entry.skill }
    }
}

#[derive(Serialize)]
struct StepJson<'a> {
    root: &'a str,
    path: String,
    decision: &'static str,
    reason: Option<String>,
    before: Option<Item>,
    after: Option<Item>,
}

impl<'a> StepJson<'a> {
    fn of(step: &'a Step) -> Self {
        let change = &step.change;
        let (decision, reason) = describe_step(step);
        Self {
            root: &step.root,
            path: change.path.to_lossy().into(),
            decision,
            reason,
            before: change.before.clone().map(|node| Item::new(&change.path, node)),
            after: change.after.clone().map(|node| Item::new(&change.path, node)),
        }
    }
}

#[derive(Serialize)]
struct OmissionJson<'a> {
    root: &'a str,
    path: String,
    reason: String,
    failed: bool,
}

impl<'a> OmissionJson<'a> {
    fn of(omission: &'a Omission) -> Self {
        Self {
            root: &omission.root,
            path: omission.path.to_lossy().into(),
            reason: omission.reason.to_string(),
            failed: omission.is_failure(),
        }
    }
}

impl Serialize for ChangeReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = ReportJson {
            entries: &self.entries,
            plan: self.plan.steps.iter().map(StepJson::of).collect(),
            left: self.plan.omissions.iter().map(OmissionJson::of).collect(),
            session: self.plan.session.as_deref(),
            uncertain: self.plan.targets.iter().filter(|entry| entry.is_uncertain()).map(EntryJson::of).collect(),
            unclaimed: self.plan.unclaimed.iter().map(EntryJson::of).collect(),
            pulled: self.pulled.as_ref(),
        };
        json.serialize(serializer)
    }
}
