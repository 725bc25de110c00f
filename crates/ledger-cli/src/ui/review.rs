//! Trust levels, findings and checks, as tables.

use ledger_core::{Digest, Ledger, Token};
use ledger_review::{CheckRecord, Finding, Level, Place, Standing};

use super::entry::skill_name;
use super::{BOLD, CYAN, DIM, GREEN, MAGENTA, Out, PLAIN, RED, Table, YELLOW, shell_word};
use crate::when;

pub(crate) const LINK: &str =
    "It is a link. What it points to is neither hashed nor scanned, unless that is a root too.";

pub(crate) fn print_standings(out: &mut Out, ledger: &Ledger, all: &[&Standing]) {
    let mut table = Table::with_header(&["SKILL", "LEVEL", "SOURCE", "DIGEST", "WHY"]);
    for standing in all {
        let style = match standing.level {
            Level::Blocked => RED,
            _ if standing.is_approved() => GREEN,
            _ => YELLOW,
        };
        let place = if standing.place == Place::Held { "; moved out of its root" } else { "" };
        table.row([
            (BOLD, skill_name(ledger, &standing.root, &standing.skill)),
            (style, standing.level.to_string()),
            (PLAIN, standing.source.to_string()),
            (MAGENTA, standing.digest.short()),
            (DIM, format!("{}{place}", standing.reason)),
        ]);
    }
    table.print(out);
}

pub(crate) fn print_findings(out: &mut Out, findings: &[Finding]) {
    let mut table = Table::indented();
    for finding in findings {
        table.row([
            (PLAIN, format!("{}:{}", finding.file, finding.line)),
            (RED, finding.rule.into()),
            (DIM, finding.excerpt.clone()),
        ]);
    }
    table.print(out);
    let mut blobs: Vec<_> = findings.iter().filter_map(|finding| Some((&finding.file, finding.blob?))).collect();
    blobs.dedup();
    for (file, blob) in blobs {
        out.suggest(&format!("  For {file}: {}", how_to_erase(&blob)));
    }
}

/// What to do about a credential in the version `blob` of a file.
pub(crate) fn how_to_erase(blob: &Digest) -> String {
    format!(
        "change it, and take it out of the file; `skledger redact {}` erases this version from history, \
         and `skledger redact --containing -` every version with the text that it reads on stdin",
        blob.short()
    )
}

pub(crate) fn token_warning(token: &Token) -> String {
    let Token { root, path, line, kind, blob, .. } = token;
    format!("{root}:{path}:{line} seems to hold {kind}, and is now recorded; {}", how_to_erase(blob))
}

/// `passed`, or why it does not count as that.
pub(crate) fn check_result(check: &CheckRecord) -> String {
    let result = match check.status {
        _ if check.passed => "passed".into(),
        ledger_review::Status::Completed => "wrote to an input".into(),
        status => status.to_string(),
    };
    if check.stale { format!("{result}, stale") } else { result }
}

/// The newest of `checks` comes first.
pub(crate) fn print_checks(out: &mut Out, ledger: &Ledger, checks: &[CheckRecord]) {
    let mut table = Table::with_header(&["CHECK", "WHEN", "SKILL", "RESULT", "COMMAND"]);
    for check in checks.iter().rev() {
        let style = match (check.passed, check.stale) {
            (_, true) => YELLOW,
            (true, _) => GREEN,
            _ => RED,
        };
        table.row([
            (MAGENTA, check.manifest.short()),
            (CYAN, when::shown(&check.ts, when::MINUTE)),
            (BOLD, skill_name(ledger, &check.root, &check.skill)),
            (style, check_result(check)),
            (PLAIN, check.command.iter().map(shell_word).collect::<Vec<_>>().join(" ")),
        ]);
    }
    table.print(out);
}
