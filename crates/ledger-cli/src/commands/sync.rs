use clap::Args;
use skledger::REDACTION_LIMITS;
use skledger::front_end::count;

use crate::context::Context;
use crate::failure::{Outcome, fail_with};

/// Copy what is new to the remote
///
/// It copies what is recorded, and can be run again after any interruption.
#[derive(Args)]
#[command(after_help = "Example:\n  skledger record && skledger sync")]
pub(crate) struct Sync {}

impl Sync {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let report = context.skledger.sync().await?;
        let out = &mut context.out;
        let pushed = &report.synced.pushed;
        if pushed.entries == 0 {
            out.line(format!("{} is up to date.", report.host));
        } else {
            let entries = count(pushed.entries, "entry");
            out.line(format!("Synced {entries} and uploaded {} as {}.", count(pushed.blobs, "blob"), report.host));
        }
        for path in &pushed.kept_local {
            out.line(format!("Kept local, since it is named like a secret: {path}"));
        }
        if report.synced.redactions > 0 {
            out.line(format!("Erased {} from the bucket.", count(report.synced.redactions, "redacted blob")));
            out.line(REDACTION_LIMITS);
        }
        out.json(&report);
        fail_with(report.failure)
    }
}
