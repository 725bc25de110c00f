use clap::Args;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{DIM, GREEN, PLAIN, RED, count};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger verify\n  skledger verify --repair")]
pub(crate) struct Verify {
    /// Set bad lines aside and refill lost blobs from the roots; nothing is deleted
    #[arg(long)]
    repair: bool,
    /// Instead, check every host's stream in the bucket, and the blobs that they name
    #[arg(long, conflicts_with = "repair")]
    remote: bool,
}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open().await?;
        // An offloaded blob is checked where it is, and stays there.
        let ledger = remote::with_fallback(&store, ledger, false);
        // A root that is half undone is a fault too.
        ledger.recover().await?;
        let report = match (self.repair, self.remote) {
            (true, _) => ledger.repair(&Who::default().acting()?).await?,
            (_, true) => remote::bucket(&store)?.verify(&ledger).await?,
            _ => ledger.verify().await?,
        };
        let out = &mut context.out;
        report.repaired.iter().for_each(|news| out.styled(&[(GREEN, "repaired: "), (PLAIN, news)]));
        report.notes.iter().for_each(|note| out.styled(&[(DIM, "note: "), (PLAIN, note)]));
        report.faults.iter().for_each(|fault| out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]));
        let verdict = if report.faults.is_empty() { "no faults".into() } else { count(report.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(report.entries, "entry"), count(report.blobs, "blob")));
        out.json(&report);
        let next = match self.repair {
            false if self.remote => {
                "a host that still has a lost blob uploads it again once its `sync.json` is removed"
            }
            true => {
                "put a copy of each lost file in a root and repair again, or accept the loss with `skledger redact SHA256`"
            }
            false => "`skledger verify --repair` mends what can be mended, and deletes nothing",
        };
        if report.faults.is_empty() { Ok(()) } else { Err(Failure::found().hint(next)) }
    }
}
