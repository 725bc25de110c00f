//! What an undo will do, path by path.

use anstyle::Style;
use ledger_core::{Decision, Item, Ledger, Node, Plan, Step};
use serde_json::{Value, json};

use super::entry::skill_name;
use super::{DIM, GREEN, Out, PLAIN, RED, Table, YELLOW};

/// Beyond this, plain restores and removals are counted rather than listed.
const LISTED: usize = 40;

/// A style, a verb, and why.
pub(crate) fn describe(step: &Step) -> (Style, &'static str, String) {
    match step.decision {
        Decision::Remove => (RED, "remove", String::new()),
        Decision::Write => (GREEN, "write", String::new()),
        Decision::Merge => (YELLOW, "merge", "later edits are kept".into()),
        Decision::Fill => (GREEN, "fill", "left the skill before it was deleted; --exact leaves it out".into()),
        Decision::Force => (RED, "force", "the present version stays in the log".into()),
        Decision::Destroy => (RED.bold(), "force", "the present version was redacted, and is lost for good".into()),
        Decision::KeepFolder => (YELLOW, "keep", "it holds ignored or unreadable files, or is a mount point".into()),
        Decision::SkipMissing => (YELLOW, "skip", "its old content is lost or redacted".into()),
        Decision::Conflict(why) => (RED.bold(), "conflict", why.to_string()),
        _ => (GREEN, "restore", String::new()),
    }
}

fn is_folder(step: &Step) -> bool {
    crate::ui::only_folders(&step.change.before, &step.change.after)
}

/// The steps with their paths as shown. A folder that comes or goes with what it holds needs no line.
pub(crate) fn listed<'a>(ledger: &Ledger, plan: &'a Plan) -> Vec<(&'a Step, String)> {
    let parents: std::collections::BTreeSet<_> =
        plan.steps.iter().map(|step| (&step.root, step.change.path.parent())).collect();
    let is_implied = |step: &&Step| {
        let comes_or_goes = step.change.before.is_none() || step.change.after.is_none();
        is_folder(step) && comes_or_goes && parents.contains(&(&step.root, step.change.path.clone()))
    };
    let path = |step: &Step| {
        skill_name(ledger, &step.root, &step.change.path.to_string()) + if is_folder(step) { "/" } else { "" }
    };
    plan.steps.iter().filter(|step| !is_implied(step)).map(|step| (step, path(step))).collect()
}

pub(crate) fn print(out: &mut Out, ledger: &Ledger, plan: &Plan, in_full: bool) {
    let (mut table, mut unlisted) = (Table::indented(), 0);
    for (step, path) in listed(ledger, plan) {
        if matches!(step.decision, Decision::Restore | Decision::Write | Decision::Remove)
            && !in_full
            && table.len() >= LISTED
        {
            unlisted += 1;
            continue;
        }
        let (style, verb, why) = describe(step);
        table.row([(style, verb.into()), (PLAIN, path), (DIM, why)]);
    }
    table.print(out);
    if unlisted > 0 {
        out.line(format!("  and {unlisted} more"));
    }
}

pub(crate) fn to_json(plan: &Plan) -> Value {
    let step = |step: &Step| {
        let item = |node: &Option<Node>| node.clone().map(|node| Item::new(&step.change.path, node));
        let (_, decision, why) = describe(step);
        json!({
            "root": step.root, "path": step.change.path.to_lossy(), "decision": decision,
            "reason": Some(why).filter(|why| !why.is_empty()),
            "before": item(&step.change.before), "after": item(&step.change.after),
        })
    };
    plan.steps.iter().map(step).collect()
}
