use clap::Args;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{DIM, GREEN, PLAIN, RED, count};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger verify\n  skledger verify --repair")]
pub(crate) struct Verify {
    /// Set bad lines aside and refill lost blobs from the roots, or with --remote upload again; nothing is deleted
    #[arg(long)]
    repair: bool,
    /// Instead, check every host's stream in the bucket, and the blobs that they name
    #[arg(long)]
    remote: bool,
}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (mut store, ledger) = context.open().await?;
        // An offloaded blob is checked where it is, and stays there.
        let ledger = remote::with_fallback(&store, ledger, false);
        // A root that is half undone is a fault too.
        ledger.recover().await?;
        let report = match (self.repair, self.remote) {
            (repair, true) => remote::verify(&mut store, repair, &context.notices).await?,
            (true, _) => ledger.repair(&Who::default().acting()?).await?,
            _ => ledger.verify().await?,
        };
        if let Some(bucket) = remote::bucket(&store).ok().filter(|_| {
            report.faults.iter().all(|fault| fault.problem.contains("the bucket")) && !report.faults.is_empty()
        }) {
            bucket
                .reach()
                .await
                .map_err(|error| Failure::new(format!("offloaded blobs cannot be checked: {error}")))?;
        }
        let out = &mut context.out;
        report.repaired.iter().for_each(|news| out.styled(&[(GREEN, "repaired: "), (PLAIN, news)]));
        report.notes.iter().for_each(|note| out.styled(&[(DIM, "note: "), (PLAIN, note)]));
        report.faults.iter().for_each(|fault| out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]));
        let verdict = if report.faults.is_empty() { "no faults".into() } else { count(report.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(report.entries, "entry"), count(report.blobs, "blob")));
        out.json(&report);
        let next = match self.repair {
            _ if self.remote => {
                "`skledger verify --remote --repair`, on the host named, uploads again what that still has"
            }
            true => {
                "put a copy of each lost file in a root and repair again, or accept the loss with `skledger redact SHA256`"
            }
            false => "`skledger verify --repair` mends what can be mended, and deletes nothing",
        };
        if report.faults.is_empty() { Ok(()) } else { Err(Failure::found().hint(next)) }
    }
}
