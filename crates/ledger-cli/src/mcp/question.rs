//! The words in which the user is asked to agree to a plan.
//!
//! Claude Code shows only three lines of a message that has more than four, and cuts each at the terminal's width.
//! So the first line says what is taken back, the second what that does, and the third has any doubt or warning.

use std::collections::BTreeSet;

use skledger::front_end::{count, describe_step, first_few};
use skledger::{ChangePlan, Decision, Entry};

use super::bounds::{clipped, first_texts};
use super::effects::{ShownEffect, clause_on_removals};
use crate::ui::plan::{count_of_changes, describe_session, listed_steps, tally};
use crate::ui::{entry, time};

/// So many lines of detail still fit into a dialog that shows all.
const MOST_DETAILS: usize = 12;
/// About so many names fit on a line. The kinds of effect share them, and each has at least one.
const MOST_NAMES: usize = 3;

/// `paths` are the plan's [`lines_of_paths`].
pub(super) fn question(
    planned: &ChangePlan,
    effects: &[ShownEffect],
    paths: Vec<String>,
    warnings: &[String],
) -> String {
    let plan = &planned.report.plan;
    let mut lines = vec![what_is_taken_back(planned), overview(effects)];
    let uncertain = plan.targets.iter().filter(|entry| entry.is_uncertain());
    let uncertain: BTreeSet<_> = uncertain.map(|entry| planned.history.subject_of(entry)).collect();
    if !uncertain.is_empty() {
        let mut line = format!("May be someone else's change: {}", first_few(Vec::from_iter(uncertain)));
        if !warnings.is_empty() {
            line += &format!(" (see also {} below)", count(warnings.len(), "warning"));
        }
        lines.push(line);
    }
    let numbered = warnings.iter().enumerate().map(|(index, warning)| match warnings.len() {
        1 => format!("Warning: {warning}"),
        all => format!("Warning {} of {all}: {warning}", index + 1),
    });
    lines.extend(first_texts(numbered));
    if !plan.takes_back_entries() {
        lines.push("Changes to these files that are not recorded yet are taken back too.".into());
    }

    if paths.len() > 1 {
        let steps = listed_steps(&planned.history, plan);
        lines.push(format!("In all: {}.", tally(steps.into_iter().map(|(step, _)| step))));
    }
    let details = if paths.len() <= MOST_DETAILS { paths } else { effects.iter().map(ShownEffect::line).collect() };
    lines.extend(details.iter().take(MOST_DETAILS).map(|detail| format!("  {detail}")));
    if details.len() > MOST_DETAILS {
        lines.push(format!("  and {} more", details.len() - MOST_DETAILS));
    }
    lines.push("Go ahead? This can be undone in turn.".into());
    lines.iter().map(|line| clipped(line)).collect::<Vec<_>>().join("\n")
}

/// What happens to each path. Conflicts, other special cases and removals are named before any list is cut short.
pub(super) fn lines_of_paths(planned: &ChangePlan) -> Vec<String> {
    let mut steps = listed_steps(&planned.history, &planned.report.plan);
    steps.sort_by_key(|(step, _)| match step.decision {
        Decision::Conflict(_) => 0,
        Decision::Remove => 2,
        Decision::Restore | Decision::Write => 3,
        _ => 1,
    });
    let lines = steps.iter().map(|(step, path)| match describe_step(step) {
        (verb, Some(why)) => clipped(&format!("{verb} {path} ({why})")),
        (verb, None) => clipped(&format!("{verb} {path}")),
    });
    lines.collect()
}

/// The model chooses what that is, so the user needs to see whose work it is, or of when.
fn what_is_taken_back(planned: &ChangePlan) -> String {
    let plan = &planned.report.plan;
    if let Some(heading) = &planned.report.heading {
        return heading.clone();
    }
    let changes = count_of_changes(plan);
    if let Some(session) = describe_session(plan) {
        return format!("Taking back {changes}. {session}.");
    }
    let writer = |entry: &Entry| entry::writer(&entry.actor, entry.agent(), entry.is_uncertain());
    match &plan.targets[..] {
        [only] if plan.takes_back_entries() => {
            format!("Taking back 1 change ({}) by {}, {}.", only.action, writer(only), when_recorded(only, only))
        }
        [newest, .., oldest] if plan.takes_back_entries() => {
            let writers: BTreeSet<_> = plan.targets.iter().map(writer).collect();
            let writers = first_few(Vec::from_iter(writers));
            format!("Taking back {changes} by {writers}, {}.", when_recorded(oldest, newest))
        }
        _ => "Changing files.".into(),
    }
}

fn when_recorded(oldest: &Entry, newest: &Entry) -> String {
    let minute = |entry: &Entry| entry.seq.map(|_| time::shown(&entry.ts, time::MINUTE));
    match (minute(oldest), minute(newest)) {
        (Some(first), Some(last)) if first == last => format!("recorded {first}"),
        (Some(first), Some(last)) => format!("recorded from {first} to {last}"),
        (Some(known), None) | (None, Some(known)) => format!("some recorded {known}, and some not yet"),
        (None, None) => "not recorded yet".into(),
    }
}

/// `To remove: a. To change 5: b and others, removing 2 files.` A count comes before its names, which may be cut off.
fn overview(effects: &[ShownEffect]) -> String {
    let by_kind: Vec<_> = effects.chunk_by(|one, next| one.kind == next.kind).collect();
    let names_of_each_kind = (MOST_NAMES / by_kind.len().max(1)).max(1);
    let mut sentences = Vec::new();
    for alike in by_kind {
        let verb = alike[0].kind.verb();
        let names: Vec<_> = alike.iter().take(names_of_each_kind).map(|effect| effect.subject.as_str()).collect();
        let removals = clause_on_removals(alike.iter().map(|effect| effect.removed_files).sum());
        let others = if alike.len() > names.len() { " and others" } else { "" };
        sentences.push(match alike {
            [only] => format!("To {verb}: {}{removals}.", only.subject),
            _ => format!("To {verb} {}: {}{others}{removals}.", amount(alike), names.join(", ")),
        });
    }
    sentences.join(" ")
}

/// A bare number counts skills.
fn amount(effects: &[ShownEffect]) -> String {
    let skills = effects.iter().filter(|effect| effect.is_skill).count();
    match (skills, effects.len() - skills) {
        (skills, 0) => skills.to_string(),
        (0, paths) => count(paths, "path"),
        (skills, paths) => format!("{} and {}", count(skills, "skill"), count(paths, "other path")),
    }
}
