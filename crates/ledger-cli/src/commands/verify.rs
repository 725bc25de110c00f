use clap::Args;
use skledger::front_end::count;
use skledger::{LossRequest, VerifyRequest};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::style::{DIM, GREEN, PLAIN, RED};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger verify\n  skledger verify --repair")]
pub(crate) struct Verify {
    /// Set bad lines aside and refill lost blobs from the roots, or with --remote mend this host's stream; nothing is lost
    #[arg(long)]
    repair: bool,
    /// Instead, check every host's stream in the bucket, and the blobs that they name
    #[arg(long)]
    remote: bool,
    /// Instead, accept this loss of entries, so that `gc` frees blobs again; `verify` and `gc` name each loss
    #[arg(long, value_name = "LOSS", conflicts_with = "repair")]
    accept: Option<String>,
}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if let Some(loss) = &self.accept {
            return self.accept(context, loss).await;
        }
        let mut request = VerifyRequest::default();
        request.repair = self.repair;
        request.remote = self.remote;
        let report = context.skledger.verify(request).await?;

        let out = &mut context.out;
        let found = &report.found;
        for repair in &found.repaired {
            out.styled(&[(GREEN, "repaired: "), (PLAIN, repair)]);
        }
        for note in &found.notes {
            out.styled(&[(DIM, "note: "), (PLAIN, note)]);
        }
        for fault in &found.faults {
            out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]);
        }
        let verdict = if found.faults.is_empty() { "no faults".into() } else { count(found.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(found.entries, "entry"), count(found.blobs, "blob")));
        out.json(&report);
        context.warn_of(&report.warnings);
        context.end_check(report.failure)
    }

    async fn accept(&self, context: &mut Context, name: &str) -> Outcome {
        let mut request = LossRequest::new(name);
        request.remote = self.remote;
        let plan = context.skledger.plan_accepting_loss(request).await?;
        if !context.yes {
            context.out.start_question();
        }
        context.out.line(format!("Loss {name}, at {}: {}.", plan.loss.place, plan.loss.problem));
        context.out.end_question();
        context.confirm("Whatever only the lost entries named will be deleted for good. Accept that?")?;
        let report = plan.carry_out().await?;
        context.out.line(if self.remote { "Accepted for the bucket." } else { "Accepted." });
        context.out.json(&report);
        context.warn_of(&report.warnings);
        Ok(())
    }
}
