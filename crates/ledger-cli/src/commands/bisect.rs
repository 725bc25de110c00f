use clap::Args;
use skledger::front_end::{count, last_word};
use skledger::{BisectReport, BisectRequest};

use crate::context::Context;
use crate::failure::{Outcome, fail_with};
use crate::options::LimitArgs;
use crate::ui::style::{DIM, MAGENTA, PLAIN};
use crate::ui::{Out, Table, entry};

const LINES_OF_OUTPUT: usize = 10;

/// Find the change that broke a skill
///
/// It runs the command, with no shell, in a copy of each version that it tries, and changes no root.
/// The command exits as for `git bisect run`: with 0 if the version is good, 125 if it cannot tell,
/// anything else below 128 if it is bad, and 128 or more to give up. Going over a limit counts as bad.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger bisect deploy -- sh scripts/test.sh\n  skledger bisect deploy --good 30d -- grep -q Friday SKILL.md"
)]
pub(crate) struct Bisect {
    /// The skill, by any name that it has had
    skill: String,
    /// An entry, a time or a snapshot at which the command passed [default: the oldest version]
    #[arg(long, value_name = "REF")]
    good: Option<String>,
    #[command(flatten)]
    limits: LimitArgs,
    /// The program and its arguments
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<String>,
}

impl Bisect {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = BisectRequest::new(&self.skill, self.limits.check_of(self.command)?);
        request.good = self.good;
        let report = context.skledger.bisect(request).await?;
        context.out.json(&report);
        if context.out.shows_text() {
            show(context, &report).await?;
        }
        fail_with(report.failure)
    }
}

async fn show(context: &mut Context, report: &BisectReport) -> Outcome {
    let history = context.skledger.history().await?;
    let out = &mut context.out;
    print_skipped(out, report);
    print_output(out, &report.output);
    match (&report.first_bad, &report.suspects[..]) {
        (Some(id), [first_bad]) => {
            out.line(format!("The first bad change, after {}:", count(report.runs, "run")));
            entry::print_full(out, &history, first_bad).await?;
            let undo = context.notices.command(&format!("undo {}", last_word(id.as_str())));
            out.line("");
            out.line(format!("To take it back: {undo}"));
        }
        (_, []) => {}
        (_, suspects) => {
            out.line("The first bad change is one of these:");
            entry::print_list(out, &history, suspects).await?;
        }
    }
    Ok(())
}

fn print_skipped(out: &mut Out, report: &BisectReport) {
    if report.skipped.is_empty() {
        return;
    }
    out.line("Skipped:");
    let mut table = Table::indented();
    for version in &report.skipped {
        let id = version.id.as_ref().map(ToString::to_string).unwrap_or_default();
        table.row([(MAGENTA, id), (PLAIN, version.reason.clone())]);
    }
    table.print(out);
}

fn print_output(out: &mut Out, output: &str) {
    let lines: Vec<_> = output.trim_end().lines().collect();
    if lines.is_empty() {
        return;
    }
    out.line("Where it failed, the command ended with:");
    for line in &lines[lines.len().saturating_sub(LINES_OF_OUTPUT)..] {
        out.line_of_a_file(DIM, format!("  {line}").as_bytes());
    }
}
