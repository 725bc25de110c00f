use clap::Args;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::ui::{DIM, GREEN, PLAIN, RED, count};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger verify\n  skledger verify --repair")]
pub(crate) struct Verify {
    /// Set bad lines aside and refill lost blobs from the roots; nothing is deleted
    #[arg(long)]
    repair: bool,
}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (_, ledger) = context.open().await?;
        // A root that is half undone is a fault too.
        ledger.recover().await?;
        let report =
            if self.repair { ledger.repair(&Who::default().acting()?).await? } else { ledger.verify().await? };
        let out = &mut context.out;
        report.repaired.iter().for_each(|news| out.styled(&[(GREEN, "repaired: "), (PLAIN, news)]));
        report.notes.iter().for_each(|note| out.styled(&[(DIM, "note: "), (PLAIN, note)]));
        report.faults.iter().for_each(|fault| out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]));
        let verdict = if report.faults.is_empty() { "no faults".into() } else { count(report.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(report.entries, "entry"), count(report.blobs, "blob")));
        out.json(&report);
        let next = match self.repair {
            true => {
                "put a copy of each lost file in a root and repair again, or accept the loss with `skledger redact SHA256`"
            }
            false => "`skledger verify --repair` mends what can be mended, and deletes nothing",
        };
        if report.faults.is_empty() { Ok(()) } else { Err(Failure::found().hint(next)) }
    }
}
