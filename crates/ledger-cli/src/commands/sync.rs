use clap::Args;
use skledger::front_end::{count, first_few};
use skledger::{REDACTION_LIMITS, Synced};

use crate::context::Context;
use crate::failure::{Outcome, fail_with};
use crate::ui::Out;

/// Copy what is new to the remote
///
/// It copies what is recorded, and can be run again after any interruption.
#[derive(Args)]
#[command(after_help = "Example:\n  skledger record && skledger sync")]
pub(crate) struct Sync {}

impl Sync {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let report = context.skledger.sync().await?;
        print(&mut context.out, &report.synced, &report.host);
        context.out.json(&report);
        context.warn_of(&report.warnings);
        fail_with(report.failure)
    }
}

pub(super) fn print(out: &mut Out, synced: &Synced, host: &str) {
    let pushed = &synced.pushed;
    if pushed.entries > 0 {
        let entries = count(pushed.entries, "entry");
        out.line(format!("Synced {entries} and uploaded {} as {host}.", count(pushed.blobs, "blob")));
    } else if synced.problem.is_none() {
        out.line(format!("{host} is up to date."));
    }
    for path in &pushed.kept_local {
        out.line(format!("Kept local, since it is named like a secret: {path}"));
    }
    if !pushed.gitignored.is_empty() {
        let paths = first_few(pushed.gitignored.iter().cloned().collect());
        out.line(format!("Kept local, since a skill's .gitignore excludes it: {paths}"));
    }
    if synced.redactions > 0 {
        out.line(format!("Carried out {} in the bucket.", count(synced.redactions, "redaction")));
        out.line(REDACTION_LIMITS);
    }
}
