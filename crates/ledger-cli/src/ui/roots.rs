//! The tracked folders, as a table.

use anstyle::Style;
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

/// Like [`print()`], but many roots that agents' hooks found in projects are only counted.
pub(crate) fn print_briefly(out: &mut Out, roots: &[RootSummary]) {
    const MOST_OF_PROJECTS: usize = 10;
    let (of_projects, own): (Vec<_>, Vec<_>) =
        roots.iter().cloned().partition(|root| root.project.is_some() && !root.adopted);
    if of_projects.len() <= MOST_OF_PROJECTS {
        return print(out, roots);
    }
    print(out, &own);
    out.suggest(&format!("  and {} of projects, which `skledger root list` shows", totals(&of_projects)));
}

pub(crate) fn print(out: &mut Out, roots: &[RootSummary]) {
    let mut table = Table::indented();
    for root in roots {
        let contents = match root.files.len() {
            0 => count(root.skills, "skill"),
            1 => "a file".into(),
            _ => "instructions".into(),
        };
        table.row([(BOLD, root.name.clone()), (PLAIN, shown_path(&root.path)), (PLAIN, contents), remark_on(root)]);
    }
    table.print(out);
}

fn remark_on(root: &RootSummary) -> (Style, String) {
    if !root.exists && !root.awaited && !root.vanished {
        return (RED, if root.files.len() == 1 { "the file is gone" } else { "the folder is gone" }.into());
    }
    let remarks = [
        (root.awaited, "not made yet"),
        (root.vanished, "gone with its project or package"),
        (root.read_only, "read-only"),
        (!root.adopted, "not adopted"),
        (root.adopted && root.local, "never uploaded"),
    ];
    let mut words = Vec::from_iter(root.owner.as_deref());
    words.extend(remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| *remark));
    (DIM, words.join("; "))
}
