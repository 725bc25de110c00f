//! What an undo leaves other than it was asked for, in words for the terminal and the page.

use ledger_core::{Decision, Ledger, NoMatch, Omission, OmissionReason, Plan};
use serde_json::{Value, json};

use super::entry::skill_name;
use crate::failure::Outcome;

/// Beyond this, the paths that share a reason are counted rather than named.
const NAMED: usize = 12;

pub(crate) const AS_THEY_WERE: &str = "Nothing to do: those files are already as they were.";

/// What to say of a plan that changes nothing. `as_asked` is for one that has no reason to.
pub(crate) fn nothing_to_do<'a>(plan: &Plan, as_asked: &'a str) -> &'a str {
    match plan.no_match {
        _ if plan.omissions.iter().any(Omission::is_failure) => "Nothing was changed.",
        Some(NoMatch::NoDeletions) => {
            "Nothing to do: no deletion is on record in the tracked roots. To go back to an earlier state, add --at with a time or an entry."
        }
        Some(NoMatch::NoneOnlyDeletes) => {
            "Nothing to do: none of those entries is a deletion. Leave out --only-deletions to take back their other changes."
        }
        Some(NoMatch::OnlyFilled) => {
            "Nothing to do: that path left its skill earlier. Leave out --exact to bring it back."
        }
        Some(_) => "Nothing to do: those entries changed no file and no decision.",
        None if plan.omissions.is_empty() && plan.steps.is_empty() => as_asked,
        None => "Nothing to do, other than what is named as left.",
    }
}

/// One sentence for each reason, naming what it concerns and the next step.
pub(crate) fn omissions(ledger: &Ledger, omissions: &[Omission]) -> Vec<String> {
    let mut sentences = Vec::new();
    for group in omissions.chunk_by(|a, b| a.reason == b.reason) {
        let name = |omission: &Omission| match omission.path.is_root() {
            true => omission.root.clone(),
            false => skill_name(ledger, &omission.root, &omission.path.to_string()),
        };
        let mut names = group.iter().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
        if group.len() > NAMED {
            names += &format!(" and {} more", group.len() - NAMED);
        }
        let left = if group.len() == 1 { format!("{names} is left:") } else { format!("{names} are left; of each:") };
        sentences.push(match &group[0].reason {
            OmissionReason::ExistsAgain => {
                format!("these exist again, and are left as they are unless forced: {names}")
            }
            reason @ (OmissionReason::Differs
            | OmissionReason::Displaced
            | OmissionReason::StaysDeleted
            | OmissionReason::PlaceTaken
            | OmissionReason::LocalEdit) => format!("{names}: {reason}"),
            reason @ OmissionReason::SkillDeleted => format!("{left} {reason}; restore it, and then undo again"),
            reason @ OmissionReason::Stray => format!("{left} {reason}; if it is, remove it"),
            reason => format!("{left} {reason}"),
        });
    }
    sentences
}

/// A sentence for each skill whose files `plan` brings back although it is blocked or in quarantine.
pub(crate) async fn kept_levels(ledger: &Ledger, plan: &Plan) -> Outcome<Vec<String>> {
    let mut sentences = Vec::new();
    for (skill, level) in ledger_review::Level::kept_by(ledger, plan).await? {
        let name = skill_name(ledger, &skill.root, &skill.path.to_string());
        sentences.push(format!("{name} stays {level}, though its files are put in its root, where agents load them"));
    }
    Ok(sentences)
}

/// Whether all that was asked for is so once `plan` is carried out.
pub(crate) fn is_complete(plan: &Plan) -> bool {
    plan.omissions.is_empty() && plan.steps.iter().all(|step| step.decision != Decision::KeepFolder)
}

pub(crate) fn to_json(omissions: &[Omission]) -> Value {
    let item = |omission: &Omission| {
        json!({
            "root": omission.root, "path": omission.path.to_lossy(),
            "reason": omission.reason.to_string(), "failed": omission.is_failure(),
        })
    };
    omissions.iter().map(item).collect()
}
