use clap::Subcommand;
use skledger::front_end::count;

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::AddressArgs;

/// Choose the bucket that history is copied to
#[derive(Subcommand)]
pub(crate) enum Remote {
    /// Check a bucket and remember it. Credentials come from AWS_* variables or a profile, and are never stored
    #[command(
        after_help = "Examples:\n  skledger remote set s3://team-skills/ledger\n  skledger remote set file:///mnt/backup/skledger"
    )]
    Set(AddressArgs),
    /// Stop syncing; the bucket is not touched
    #[command(after_help = "Example:\n  skledger remote unset")]
    Unset,
}

impl Remote {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let report = match self {
            Self::Set(address) => context.skledger.set_remote(address.into_address()).await?,
            Self::Unset => context.skledger.unset_remote().await?,
        };
        if report.fetched_back > 0 {
            context.out.line(format!("Fetched {} back first.", count(report.fetched_back, "offloaded blob")));
        }
        match &report.url {
            Some(url) => context.out.suggest(&format!("The remote is {url}. `skledger sync` copies history there.")),
            None => context.out.line("No remote is set."),
        }
        context.out.json(&report);
        Ok(())
    }
}
