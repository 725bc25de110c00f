//! The tracked folders, as a table.

use skledger::RootSummary;
use skledger::front_end::{count, shown_path};

use super::out::Out;
use super::style::{BOLD, DIM, PLAIN, RED};
use super::table::Table;

/// `3 skills in 1 root`.
pub(crate) fn totals(roots: &[RootSummary]) -> String {
    let skills = roots.iter().map(|root| root.skills).sum();
    format!("{} in {}", count(skills, "skill"), count(roots.len(), "root"))
}

pub(crate) fn print(out: &mut Out, roots: &[RootSummary]) {
    let mut table = Table::indented();
    for root in roots {
        let note = if root.exists {
            (DIM, root.owner.clone().unwrap_or_default())
        } else {
            (RED, "the folder is gone".into())
        };
        table.row([
            (BOLD, root.name.clone()),
            (PLAIN, shown_path(&root.path)),
            (PLAIN, count(root.skills, "skill")),
            note,
        ]);
    }
    table.print(out);
}
