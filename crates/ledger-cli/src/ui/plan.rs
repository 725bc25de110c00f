//! What a change will do, in one line, by skill, or path by path.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use futures::{StreamExt, stream};
use skledger::front_end::{count, describe_step, only_folders};
use skledger::{ChangePlan, Decision, Entry, History, NoMatch, Omission, Plan, RelPath, Result, Step};

use super::out::Out;
use super::style::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use super::table::Table;
use super::{entry, patch, session, summary, time};

pub(crate) const NOTHING_TO_UNDO: &str = "Nothing to do: those files are already as they were.";
/// A plan with more paths than this has a line for each skill instead.
const MOST_PATHS: usize = 12;
/// Likewise, only the uncertain ones of more entries than this are listed.
const MOST_ENTRIES: usize = 8;
/// So many lines leave the summary and the question together on a screen of 24.
const MOST_SKILLS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    /// A large plan is grouped by skill, and the skills past the first few are counted.
    Short,
    EverySkill,
    EveryPath,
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

/// A root that is one skill goes by its own name.
pub(crate) fn name_of_place(history: &History, root: &str, path: &RelPath) -> String {
    history.short_name(root, &if path.is_root() { String::new() } else { path.to_string() })
}

/// One line: `Taking back 3 changes in 2 skills: 4 files to restore, 1 to remove.`
pub(crate) fn summary(history: &History, plan: &Plan) -> String {
    let steps = listed_steps(history, plan);
    let skills: BTreeSet<_> = steps.iter().filter_map(|(step, _)| Some((&step.root, plan.skill_of(step)?))).collect();
    let mut line = if plan.takes_back_entries() {
        format!("Taking back {}", count_of_changes(plan))
    } else {
        "Changing files".into()
    };
    // A skill that moves back has steps at both of its places.
    let has_a_move = plan.targets.iter().any(|entry| summary::moved_to(entry).or(summary::moved_from(entry)).is_some());
    if !skills.is_empty() && !has_a_move {
        line += &format!(" in {}", count(skills.len(), "skill"));
    }
    if steps.is_empty() {
        format!("{line}.")
    } else {
        format!("{line}: {}.", tally(steps.iter().map(|(step, _)| *step)))
    }
}

/// `3 changes (1 uncertain)`.
pub(crate) fn count_of_changes(plan: &Plan) -> String {
    let changes = count(plan.targets.len(), "change");
    match plan.targets.iter().filter(|entry| entry.is_uncertain()).count() {
        0 => changes,
        uncertain => format!("{changes} ({uncertain} uncertain)"),
    }
}

/// `4 files to restore, 1 to remove, 1 in conflict`.
pub(crate) fn tally<'a>(steps: impl Iterator<Item = &'a Step>) -> String {
    let mut counts = Vec::<(&str, usize)>::new();
    let mut noun = "file";
    for step in steps {
        let (verb, _) = describe_step(step);
        match counts.iter_mut().find(|(own, _)| *own == verb) {
            Some((_, number)) => *number += 1,
            None => counts.push((verb, 1)),
        }
        if only_folders(&step.change.before, &step.change.after) {
            noun = "path";
        }
    }
    let mut parts = Vec::new();
    for (verb, number) in counts {
        let amount = if parts.is_empty() { count(number, noun) } else { number.to_string() };
        parts.push(if verb == "conflict" { format!("{amount} in conflict") } else { format!("{amount} to {verb}") });
    }
    parts.join(", ")
}

/// Whose session the plan takes back, if it is for one.
pub(crate) fn describe_session(plan: &Plan) -> Option<String> {
    let session = plan.session.as_ref()?;
    let newest = plan.targets.first()?;
    let who = newest.agent().unwrap_or(newest.actor.as_str());
    let when = if newest.ts.is_empty() { "just now".into() } else { time::shown(&newest.ts, time::MINUTE) };
    Some(format!("Session {} of {who}, last at work {when}", session::short_id(session, [])))
}

/// The entries that it takes back, and its steps.
pub(crate) async fn print(out: &mut Out, history: &History, plan: &Plan, length: Length) -> Result<()> {
    let steps = listed_steps(history, plan);
    let lists_paths = length == Length::EveryPath || steps.len() <= MOST_PATHS;
    let mut entries = if plan.takes_back_entries() { plan.targets.clone() } else { Vec::new() };
    if length != Length::EveryPath && entries.len() > MOST_ENTRIES {
        entries.retain(Entry::is_uncertain);
    }
    if let Some(session) = describe_session(plan) {
        out.line(format!("{session}:"));
    }
    entry::print_all(out, history, &entries).await?;
    if !entries.is_empty() && !steps.is_empty() {
        out.line("Plan:");
    }
    if lists_paths {
        print_steps(out, steps);
    } else {
        print_by_skill(out, history, plan, steps, length);
        if length == Length::EverySkill {
            out.line("Add --diff to see every path.");
        }
    }
    if plan.session.is_some() && plan.targets.iter().any(Entry::is_uncertain) {
        out.line("An uncertain change may be someone else's; --certain leaves those out.");
    }
    Ok(())
}

fn print_steps(out: &mut Out, steps: Vec<(&Step, String)>) {
    let mut table = Table::indented();
    for (step, path) in steps {
        let (verb, why) = describe_step(step);
        table.row([(style_of(step.decision), verb.into()), (PLAIN, path), (DIM, why.unwrap_or_default())]);
    }
    table.print(out);
}

fn print_by_skill(out: &mut Out, history: &History, plan: &Plan, steps: Vec<(&Step, String)>, length: Length) {
    let mut by_skill = BTreeMap::<String, Vec<&Step>>::new();
    for (step, path) in &steps {
        let name = plan.skill_of(step).map_or(path.clone(), |skill| name_of_place(history, &step.root, &skill));
        by_skill.entry(name).or_default().push(step);
    }
    // The line that counts the rest takes the room of one more.
    let most = if length == Length::Short && by_skill.len() > MOST_SKILLS { MOST_SKILLS - 1 } else { usize::MAX };
    let mut by_skill = Vec::from_iter(by_skill);
    // What goes away is named before the list is cut short.
    by_skill.sort_by_key(|(_, steps)| !steps.iter().any(|step| step.decision == Decision::Remove));
    let mut table = Table::indented();
    for (name, of_the_skill) in by_skill.iter().take(most) {
        table.row([(BOLD, name.clone()), (PLAIN, tally(of_the_skill.iter().copied()))]);
    }
    table.print(out);
    if by_skill.len() > most {
        out.line(format!("  and {} more", by_skill.len() - most));
    }
    // Whatever refuses the plan, loses something or falls short is never just counted.
    let is_plain = |step: &Step| matches!(step.decision, Decision::Restore | Decision::Write | Decision::Remove);
    let notable: Vec<_> = steps.into_iter().filter(|(step, _)| !is_plain(step)).collect();
    if !notable.is_empty() {
        out.line("Of those:");
        print_steps(out, notable);
    }
}

/// What each file would become. It is for a person even in a pipe, since it may span roots.
pub(crate) async fn print_diff(out: &mut Out, planned: &ChangePlan) -> Result<()> {
    let mut diffs = planned.diffs().zip(stream::iter(&planned.report.plan.steps));
    let mut last_root = None;
    while out.shows_text()
        && !out.is_closed()
        && let Some((diff, step)) = diffs.next().await
    {
        let diff = diff?;
        let is_a_folder_that_comes_or_goes =
            only_folders(&diff.before, &diff.after) && (diff.before.is_none() || diff.after.is_none());
        if diff.before == diff.after || is_a_folder_that_comes_or_goes {
            continue;
        }
        if planned.history.roots().len() > 1 && last_root.replace(&step.root) != Some(&step.root) {
            out.styled(&[(DIM, &format!("# in root {}", step.root))]);
        }
        patch::print_safely(out, &diff);
    }
    Ok(())
}

fn style_of(decision: Decision) -> Style {
    match decision {
        Decision::Destroy | Decision::Conflict(_) => RED.bold(),
        Decision::Remove | Decision::Force => RED,
        Decision::Merge | Decision::KeepFolder | Decision::SkipMissing => YELLOW,
        _ => GREEN,
    }
}
