//! Locks, and what their enforcement has done.

use std::collections::BTreeSet;

use skledger::front_end::first_few;
use skledger::{EnforceReport, History, Lock, ProposedChange};

use super::style::{BOLD, CYAN, PLAIN};
use super::{Out, Table};

/// `deploy, notes (except cache/), the root claude`.
pub(crate) fn described(history: &History, locks: &[Lock]) -> String {
    let describe = |lock: &Lock| {
        let name = match &lock.skill {
            // The root is itself one skill.
            Some(skill) if skill == "." => lock.root.clone(),
            Some(skill) => history.short_name(&lock.root, skill),
            None => format!("the root {}", lock.root),
        };
        if lock.except.is_empty() { name } else { format!("{name} (except {})", lock.except.join(" ")) }
    };
    first_few(locks.iter().map(describe).collect())
}

pub(crate) fn print_enforcement(out: &mut Out, history: &History, report: &EnforceReport) {
    if report.taken_back.is_empty() {
        out.line("Nothing was taken back.");
    } else {
        let mut table = Table::with_header(&["SKILL", "TAKEN BACK", "KEPT AS"]);
        for one in &report.taken_back {
            table.row([
                (BOLD, history.short_name(&one.root, &one.skill)),
                (PLAIN, one.change.to_string()),
                (CYAN, one.draft.clone().unwrap_or("a blocked skill".into())),
            ]);
        }
        table.print(out);
    }
    if report.taken_back.iter().any(|one| one.draft.is_some()) {
        out.suggest("`skledger trust approve drafts:NAME` shows a change, and applies it.");
    }
    for one in &report.taken_back {
        if let Some(folder) = &one.left_at {
            out.line(format!("The ignored files of {} are still in {folder}; move them back.", one.name()));
        }
        if !one.left_files.is_empty() {
            let files = one.left_files.iter().map(|path| history.short_name(&one.root, path));
            out.line(format!(
                "Left in place, since a redacted content has no other copy: {}.",
                first_few(files.collect())
            ));
            if one.change == ProposedChange::Move {
                out.line(format!("Any ignored files are still there too. Move back what {} needs.", one.name()));
            }
        }
    }
    if !report.spared.is_empty() {
        let files = report.spared.iter().map(|file| history.short_name(&file.root, &file.path));
        out.line(format!("Changed, and spared as a skill's data: {}.", first_few(files.collect())));
    }
    for gap in &report.gaps {
        out.line(format!("Left: {}", gap.problem));
        out.line(format!("  fix: {}", gap.fix));
    }
}

/// For the end of a list of skills, which has no row for a root or a file. `listed` are the `root:path` of its rows.
pub(crate) fn print_others(out: &mut Out, history: &History, mut locks: Vec<Lock>, listed: BTreeSet<String>) {
    locks.retain(|lock| !listed.contains(&lock.name()));
    if !locks.is_empty() {
        out.line(format!("Locked too: {}.", described(history, &locks)));
    }
}
