//! What leaves skills unprotected, as the end of `status`, `doctor` and `init`.

use skledger::Gap;
use skledger::front_end::count;

use super::out::Out;
use super::style::{DIM, GREEN, PLAIN, RED};

/// `most` limits how many gaps are listed.
pub(crate) fn print(out: &mut Out, gaps: &[Gap], is_watcher_running: bool, notes: &[String], most: usize) {
    for note in notes {
        out.line(note);
    }
    out.line(if is_watcher_running { "The watcher is running." } else { "The watcher is not running." });
    if gaps.is_empty() {
        out.styled(&[(GREEN, "No gaps: nothing known is left unprotected.")]);
        return;
    }
    out.styled(&[(RED.bold(), &format!("{} in the protection of your skills:", count(gaps.len(), "gap")))]);
    for gap in gaps.iter().take(most) {
        out.styled(&[(PLAIN, &format!("  {}", gap.problem))]);
        out.styled(&[(DIM, "    fix: "), (PLAIN, &gap.fix)]);
    }
    if gaps.len() > most {
        out.suggest(&format!("  and {} more, which `skledger doctor` lists", gaps.len() - most));
    }
}
