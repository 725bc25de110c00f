//! What a change will do, path by path.

use std::collections::BTreeSet;

use anstyle::Style;
use skledger::front_end::{describe_step, only_folders};
use skledger::{Decision, History, NoMatch, Omission, Plan, Step};

use super::out::Out;
use super::style::{DIM, GREEN, PLAIN, RED, YELLOW};
use super::table::Table;

pub(crate) const NOTHING_TO_UNDO: &str = "Nothing to do: those files are already as they were.";
const LISTED: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    /// Plain restores and removals past the first few are counted rather than listed.
    Short,
    Full,
}

/// What to say of a plan that changes nothing. `nothing_to_do_text` is for one that has no reason to.
pub(crate) fn nothing_to_do<'a>(plan: &Plan, nothing_to_do_text: &'a str) -> &'a str {
    if plan.omissions.iter().any(Omission::is_failure) {
        return "Nothing was changed.";
    }
    match plan.no_match {
        Some(NoMatch::NoDeletions) => {
            "Nothing to do: no deletion is on record in the tracked roots. To go back to an earlier state, add --at with a time or an entry."
        }
        Some(NoMatch::NoneOnlyDeletes) => {
            "Nothing to do: none of those entries is a deletion. Leave out --only-deletions to take back their other changes."
        }
        Some(NoMatch::OnlyFilled) => {
            "Nothing to do: that path left its skill earlier. Leave out --exact to bring it back."
        }
        Some(NoMatch::NoSession) => "Nothing to do: no such agent session has anything left to take back.",
        Some(_) if !plan.unclaimed.is_empty() => "Nothing to do: no change is known to be that session's.",
        Some(_) => "Nothing to do: those entries changed no file and no decision.",
        None if plan.omissions.is_empty() && plan.steps.is_empty() => nothing_to_do_text,
        None => "Nothing to do, other than what is named as left.",
    }
}

/// The steps with their paths as shown. A folder that comes or goes with what it holds needs no line.
pub(crate) fn listed_steps<'a>(history: &History, plan: &'a Plan) -> Vec<(&'a Step, String)> {
    let parents: BTreeSet<_> = plan.steps.iter().map(|step| (&step.root, step.change.path.parent())).collect();
    let mut listed = Vec::new();
    for step in &plan.steps {
        let change = &step.change;
        let mut path = history.short_name(&step.root, &change.path.to_string());
        if only_folders(&change.before, &change.after) {
            let comes_or_goes = change.before.is_none() || change.after.is_none();
            if comes_or_goes && parents.contains(&(&step.root, change.path.clone())) {
                continue;
            }
            path.push('/');
        }
        listed.push((step, path));
    }
    listed
}

pub(crate) fn print(out: &mut Out, history: &History, plan: &Plan, length: Length) {
    let mut table = Table::indented();
    let mut unlisted = 0;
    for (step, path) in listed_steps(history, plan) {
        let is_plain = matches!(step.decision, Decision::Restore | Decision::Write | Decision::Remove);
        if is_plain && length == Length::Short && table.len() >= LISTED {
            unlisted += 1;
            continue;
        }
        let (verb, why) = describe_step(step);
        table.row([(style_of(step.decision), verb.into()), (PLAIN, path), (DIM, why.unwrap_or_default())]);
    }
    table.print(out);
    if unlisted > 0 {
        out.line(format!("  and {unlisted} more"));
    }
}

fn style_of(decision: Decision) -> Style {
    match decision {
        Decision::Destroy | Decision::Conflict(_) => RED.bold(),
        Decision::Remove | Decision::Force => RED,
        Decision::Merge | Decision::KeepFolder | Decision::SkipMissing => YELLOW,
        _ => GREEN,
    }
}
