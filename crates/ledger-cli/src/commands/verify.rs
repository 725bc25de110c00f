use clap::Args;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{DIM, PLAIN, RED, count};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Example:\n  skledger verify")]
pub(crate) struct Verify {}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (_, ledger) = context.open().await?;
        let report = ledger.verify().await?;
        let out = &mut context.out;
        report.notes.iter().for_each(|note| out.styled(&[(DIM, "note: "), (PLAIN, note)]));
        report.faults.iter().for_each(|fault| out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]));
        let verdict = if report.faults.is_empty() { "no faults".into() } else { count(report.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(report.entries, "entry"), count(report.blobs, "blob")));
        out.json(&report);
        if report.faults.is_empty() { Ok(()) } else { Err(Failure::found()) }
    }
}
