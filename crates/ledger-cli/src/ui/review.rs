//! Trust levels, findings and checks, as tables.

use skledger::front_end::{count, how_to_erase, shell_word};
use skledger::{CheckRecord, Finding, History, Level, Place, PulledRelease, Result, Review, Signer, Standing, Status};

use super::out::Out;
use super::style::{BOLD, CYAN, DIM, GREEN, MAGENTA, PLAIN, RED, YELLOW};
use super::table::Table;
use super::{patch, time};

pub(crate) const LINK: &str =
    "It is a link. What it points to is neither hashed nor scanned, unless that is a root too.";

/// What a person is asked to approve.
pub(crate) async fn print_review(out: &mut Out, history: &History, review: &Review) -> Result<()> {
    let Review { standing, changes, checks, .. } = review;
    let digest = standing.digest.short();
    out.line(format!(
        "Approve {} at {digest}? It is {}: {}.",
        standing.name(),
        standing.level_in_words(),
        standing.reason
    ));
    out.line(if changes.is_empty() { "No file differs from the version last approved." } else { "" });
    for change in changes {
        // This is never for `git apply`, so even in a pipe nothing may hide in it.
        patch::print(out, history, change, patch::Reader::Person).await?;
    }
    out.line("");
    print_scan(out, review);
    if standing.is_link() {
        out.line(LINK);
    }
    if checks.is_empty() {
        out.line("No check has been run.");
    } else {
        print_checks(out, history, checks.iter().rev());
    }
    Ok(())
}

fn print_scan(out: &mut Out, review: &Review) {
    let (new, known) = review.new_and_known_findings();
    out.line(format!("The scan has {}.", count(new.len(), if known.is_empty() { "finding" } else { "new finding" })));
    print_findings(out, new);
    if !known.is_empty() {
        out.line(format!("It has {} that the version last approved had too.", count(known.len(), "finding")));
        print_findings(out, known);
    }
    if let Some(failure) = &review.scanner_failure {
        out.styled(&[(RED, &format!("Only the built-in scan has run: {failure}"))]);
    }
}

pub(crate) fn print_standings<'a>(out: &mut Out, history: &History, all: impl IntoIterator<Item = &'a Standing>) {
    let mut table = Table::with_header(&["SKILL", "LEVEL", "SOURCE", "DIGEST", "WHY"]);
    for standing in all {
        let style = match standing.level {
            Level::Blocked => RED,
            Level::Trusted | Level::Verified => GREEN,
            _ => YELLOW,
        };
        let place = if standing.place == Place::Held { "; moved out of its root" } else { "" };
        let lock = if standing.locked { ", locked" } else { "" };
        table.row([
            (BOLD, history.short_name(&standing.root, &standing.skill)),
            (style, format!("{}{lock}", standing.level_in_words())),
            (PLAIN, standing.source.to_string()),
            (MAGENTA, standing.digest.short()),
            (DIM, format!("{}{place}", standing.reason)),
        ]);
    }
    table.print(out);
}

/// Who has signed for a release, and what the scan finds new in it.
pub(crate) fn print_pulled(out: &mut Out, pulled: &PulledRelease) {
    match &pulled.signer {
        Some(Signer { name: Some(name), key, .. }) => out.line(format!("Signed by {name}, with the key {key}.")),
        Some(Signer { key, .. }) => {
            out.line(format!("Signed with the key {key}, which may be anyone's: remote.publishers is not set."))
        }
        None => out.line("It is not signed."),
    }
    if !pulled.findings.is_empty() {
        out.line(format!("The scan has {}:", count(pulled.findings.len(), "new finding")));
        print_findings(out, &pulled.findings);
    }
}

pub(crate) fn print_findings<'a>(out: &mut Out, findings: impl IntoIterator<Item = &'a Finding>) {
    let mut table = Table::indented();
    let mut files_with_tokens = Vec::new();
    for finding in findings {
        table.row([
            (PLAIN, format!("{}:{}", finding.file, finding.line)),
            (RED, finding.rule_name().into()),
            (DIM, finding.excerpt.clone()),
        ]);
        if let Some(blob) = finding.blob {
            files_with_tokens.push((&finding.file, blob));
        }
    }
    table.print(out);
    files_with_tokens.dedup();
    for (file, blob) in files_with_tokens {
        out.suggest(&format!("  For {file}: {}", how_to_erase(&blob)));
    }
}

/// `passed`, or why it does not count as that.
pub(crate) fn check_result(check: &CheckRecord) -> String {
    let result = if check.passed {
        "passed".into()
    } else if check.status == Status::Completed {
        "wrote to an input".into()
    } else {
        check.status.to_string()
    };
    if check.stale { format!("{result}, stale") } else { result }
}

pub(crate) fn print_checks<'a>(out: &mut Out, history: &History, checks: impl IntoIterator<Item = &'a CheckRecord>) {
    let mut table = Table::with_header(&["CHECK", "WHEN", "SKILL", "RESULT", "COMMAND"]);
    for check in checks {
        let style = if check.stale {
            YELLOW
        } else if check.passed {
            GREEN
        } else {
            RED
        };
        table.row([
            (MAGENTA, check.manifest.short()),
            (CYAN, time::shown(&check.ts, time::MINUTE)),
            (BOLD, history.short_name(&check.root, &check.skill)),
            (style, check_result(check)),
            (PLAIN, check.command.iter().map(shell_word).collect::<Vec<_>>().join(" ")),
        ]);
    }
    table.print(out);
}
