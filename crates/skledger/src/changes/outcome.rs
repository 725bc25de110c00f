//! Puts into words what a change leaves other than it was asked for, and why one is refused.

use ledger_core::{
    Conflict, Decision, Entry, Error as CoreError, Ledger, Node, Omission, OmissionReason, Plan, action, printable,
};
use ledger_review::Level;
use ledger_review::locks::LockTable;

use super::resolved::Resolved;
use crate::change_report::ChangeReport;
use crate::error::{Error, ErrorKind, Result};
use crate::hermes::bookkeeping::warnings_of_archived_skills;
use crate::wording::{count, first_few, short_name};

/// Beyond this, the paths that share a reason are counted rather than named.
const NAMED_CONFLICTS: usize = 3;

/// A lock follows an approved move, and the undo of its entry then finds nothing under the old name.
async fn locks_that_have_moved(ledger: &Ledger, plan: &Plan) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for target in plan.targets.iter().filter(|target| target.action == action::LOCK) {
        let old = format!("{}:{}", target.root, target.skill);
        let locks = LockTable::of(&ledger.state().await?).locks();
        let moved = locks.iter().filter(|lock| lock.earlier_names.contains(&old) && lock.name() != old);
        warnings.extend(
            moved.map(|lock| {
                format!("{old} has moved, and stays locked as {}; `skledger unlock` lifts that", lock.name())
            }),
        );
    }
    Ok(warnings)
}

pub(super) async fn report(
    ledger: &Ledger,
    resolved: &Resolved,
    plan: Plan,
    entries: Vec<Entry>,
) -> Result<ChangeReport> {
    let roots = ledger.work_tree().roots();
    // These come first, since an agent's dialog may show only one warning.
    let mut warnings = describe_kept_levels(ledger, &plan, &roots).await?;
    for with_one_reason in plan.omissions.chunk_by(|a, b| a.reason == b.reason) {
        warnings.push(describe_omissions(&roots, with_one_reason));
    }
    warnings.extend(locks_that_have_moved(ledger, &plan).await?);
    warnings.extend(describe_unclaimed(&roots, &plan.unclaimed));
    warnings.extend(describe_edits_after_git(&roots, &plan));
    let is_left_out = |left: &Omission| matches!(left.reason, OmissionReason::ByGit | OmissionReason::Uncertain);
    if let Some(session) = plan.session.as_ref().filter(|_| plan.is_empty() && plan.omissions.iter().any(is_left_out)) {
        warnings.push(format!(
            "the session {session} has nothing else to take back; `skledger undo --session ID` takes back another"
        ));
    }
    if plan.may_be_trimmed {
        warnings.push("the log has been trimmed up to about the time of that session, so any earlier changes of it stay; `skledger list --deleted` still has its deletions".into());
    }
    warnings.extend(links_repointed_to_nothing(ledger, &plan, &roots));
    warnings.extend(warnings_of_archived_skills(ledger, &plan).await);
    Ok(ChangeReport {
        entries,
        plan,
        heading: resolved.heading.clone(),
        review: resolved.review.clone(),
        pulled: resolved.pulled.clone(),
        warnings,
    })
}

/// One sentence for the skills that come back blocked, and one for those that come back unapproved.
async fn describe_kept_levels(ledger: &Ledger, plan: &Plan, roots: &[String]) -> Result<Vec<String>> {
    let mut blocked = Vec::new();
    let mut unapproved = Vec::new();
    for (skill, level) in Level::kept_by(ledger, plan).await? {
        let names = if level == Level::Blocked { &mut blocked } else { &mut unapproved };
        names.push(short_name(roots, &skill.root, &skill.path.to_string()));
    }
    let mut warnings = Vec::new();
    for (level, names) in [("blocked", blocked), ("unapproved", unapproved)] {
        match &names[..] {
            [] => {}
            [name] => warnings
                .push(format!("{name} stays {level}, though its files are put in its root, where agents load them")),
            _ => warnings.push(format!(
                "{} stay {level}, though their files are put where agents load them: {}",
                count(names.len(), "skill"),
                first_few(names)
            )),
        }
    }
    Ok(warnings)
}

/// A command that a session left running in the background is reported by no hook.
fn describe_unclaimed(roots: &[String], entries: &[Entry]) -> Option<String> {
    if entries.is_empty() {
        return None;
    }
    let describe = |entry: &Entry| {
        let name = short_name(roots, &entry.root, &entry.subject().unwrap_or_default());
        let id = if entry.seq.is_some() { entry.id.as_str() } else { "not recorded yet" };
        format!("{} of {name} ({id})", entry.action)
    };
    let named = first_few(entries.iter().map(describe).collect());
    let next_step = if entries.iter().all(|entry| entry.seq.is_some()) {
        "`skledger undo ID` takes one back"
    } else {
        "`skledger record` gives each an id, and `skledger undo ID` takes one back"
    };
    Some(format!(
        "{} that nobody is known to have made, found while an agent was at work, {} left: {named}; {next_step}",
        count(entries.len(), "change"),
        if entries.len() == 1 { "is" } else { "are" }
    ))
}

fn describe_edits_after_git(roots: &[String], plan: &Plan) -> Option<String> {
    let targets = plan.targets.iter().filter(|entry| entry.after_git().is_some() && plan.takes_back_entries());
    let names: Vec<_> =
        targets.map(|entry| short_name(roots, &entry.root, &entry.subject().unwrap_or_default())).collect();
    if names.is_empty() || plan.steps.is_empty() {
        return None;
    }
    Some(format!(
        "git changed files of {} just before they were edited, so they come back as they were before git did; check them with `git diff`",
        first_few(names)
    ))
}

/// A skill's link may go back to a folder that is no longer there, such as an old generation of a package store.
fn links_repointed_to_nothing(ledger: &Ledger, plan: &Plan, roots: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    for step in &plan.steps {
        let (Some(Node::Link { target: old }), Some(Node::Link { target })) = (&step.change.before, &step.change.after)
        else {
            continue;
        };
        let link = &step.change.path;
        let tree = ledger.work_tree();
        if tree.link_target(&step.root, link, old).is_some() && tree.link_target(&step.root, link, target).is_none() {
            let name = short_name(roots, &step.root, &link.to_string());
            warnings.push(format!(
                "the link {name} goes back to {}, which is in no root and may be gone",
                printable(target)
            ));
        }
    }
    warnings
}

/// One sentence for omissions that share a reason, naming what it concerns and the next step.
fn describe_omissions(roots: &[String], omissions: &[Omission]) -> String {
    let name = |omission: &Omission| {
        if omission.path.is_root() {
            omission.root.clone()
        } else {
            short_name(roots, &omission.root, &omission.path.to_string())
        }
    };
    let names = first_few(omissions.iter().map(name).collect());
    let left = if omissions.len() == 1 { format!("{names} is left:") } else { format!("{names} are left; of each:") };
    let reason = &omissions[0].reason;
    match reason {
        OmissionReason::ExistsAgain => format!("these exist again, and are left as they are unless forced: {names}"),
        OmissionReason::Differs
        | OmissionReason::Displaced
        | OmissionReason::StaysDeleted
        | OmissionReason::PlaceTaken
        | OmissionReason::LocalEdit => format!("{names}: {reason}"),
        OmissionReason::SkillDeleted => format!("{left} {reason}; restore it, and then undo again"),
        OmissionReason::ByGit => format!("what git did is left out, unless --with-git is given: {names}"),
        OmissionReason::Uncertain => format!("changes that may be someone else's are left out: {names}"),
        OmissionReason::Stray => format!("{left} {reason}; if it is, remove it"),
        _ => format!("{left} {reason}"),
    }
}

/// The error for a change that leaves something which the caller did not ask to skip.
pub(super) fn error_if_incomplete(report: &ChangeReport) -> Option<Error> {
    let left = report.plan.omissions.iter().filter(|omission| omission.is_failure()).count();
    if left == 0 {
        return None;
    }
    let error = Error::new(ErrorKind::Incomplete, format!("not all is as asked: {} left", count(left, "path")))
        .with_hint("`skledger status` shows how things stand; mend what is named above, and run the command again");
    Some(error.with_report(report.clone()))
}

/// The error for a plan that has conflicts. Its hint offers `--force` only where that would work and lose nothing.
pub(super) async fn conflict_error(ledger: &Ledger, resolved: &Resolved, report: ChangeReport) -> Error {
    let plan = &report.plan;
    let paths: Vec<_> = plan.conflicts().take(NAMED_CONFLICTS).map(|step| step.change.path.to_string()).collect();
    let cause = CoreError::Conflict(Box::new(plan.clone()));
    let message = format!("{cause} ({})", paths.join(", "));
    let mut error = Error::from(cause).with_message(message);
    if let Some(hint) = resolved.conflict_hint {
        error = error.with_hint(hint);
    } else if conflicts_even_with_force(ledger, resolved).await {
        error = error.with_hint("not even --force overwrites what could never be recorded: move that away first");
    } else if plan.conflicts().any(|step| step.decision == Decision::Conflict(Conflict::Redacted)) {
        error = error.with_hint("a redacted file is in no store: move it away first, or --force destroys it for good");
    }
    error.with_report(report)
}

async fn conflicts_even_with_force(ledger: &Ledger, resolved: &Resolved) -> bool {
    let forced = resolved.undo.clone().force(true);
    ledger.plan(&forced).await.is_ok_and(|plan| plan.conflicts().next().is_some())
}
