//! What an undo will do, path by path.

use anstyle::Style;
use ledger_core::{Decision, Item, Ledger, Node, Plan, Step};
use serde_json::{Value, json};

use super::entry::skill_name;
use super::{DIM, GREEN, Out, PLAIN, RED, Table, YELLOW};

/// Beyond this, plain restores and removals are counted rather than listed.
const LISTED: usize = 40;

fn describe(step: &Step) -> (Style, &'static str, String) {
    match step.decision {
        Decision::Remove => (RED, "remove", String::new()),
        Decision::Merge => (YELLOW, "merge", "later edits are kept".into()),
        Decision::Fill => (GREEN, "fill", "left the skill before it was deleted; --exact leaves it out".into()),
        Decision::Force => (RED, "force", "the present version stays in the log".into()),
        Decision::KeepFolder => (YELLOW, "keep", "it holds ignored or unreadable files".into()),
        Decision::SkipMissing => (YELLOW, "skip", "its old content is lost or redacted".into()),
        Decision::Conflict(why) => (RED.bold(), "conflict", why.to_string()),
        _ => (GREEN, "restore", String::new()),
    }
}

pub(crate) fn print(out: &mut Out, ledger: &Ledger, plan: &Plan, in_full: bool) {
    let is_folder = |step: &Step| [&step.change.before, &step.change.after].into_iter().flatten().all(Node::is_dir);
    let parents: std::collections::BTreeSet<_> =
        plan.steps.iter().map(|step| (&step.root, step.change.path.parent())).collect();
    let (mut table, mut unlisted) = (Table::indented(), 0);
    for step in &plan.steps {
        let plain = matches!(step.decision, Decision::Restore | Decision::Remove);
        let comes_or_goes = step.change.before.is_none() || step.change.after.is_none();
        if is_folder(step) && comes_or_goes && parents.contains(&(&step.root, step.change.path.clone())) {
            continue;
        }
        if plain && !in_full && table.len() >= LISTED {
            unlisted += 1;
            continue;
        }
        let (style, verb, why) = describe(step);
        let path =
            skill_name(ledger, &step.root, &step.change.path.to_string()) + if is_folder(step) { "/" } else { "" };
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
