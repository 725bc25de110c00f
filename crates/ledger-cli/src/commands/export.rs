use std::path::PathBuf;

use clap::Subcommand;
use skledger::front_end::{count, shown_path};

use crate::context::Context;
use crate::failure::Outcome;

/// Write history in another tool's format
#[derive(Subcommand)]
pub(crate) enum Export {
    /// Write a ledger and blobs into a Hermes home that has none
    #[command(after_help = "Example:\n  skledger export hermes ~/.hermes --root claude")]
    Hermes {
        /// The Hermes home
        home: PathBuf,
        /// Whose history [default: the root at HOME/skills, or the only one]
        #[arg(long)]
        root: Option<String>,
    },
}

impl Export {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let Self::Hermes { home, root } = self;
        let report = context.skledger.export_hermes(&home, root.as_deref()).await?;
        context.out.line(format!("Wrote {} of {} into {}.", count(report.rows, "row"), report.root, shown_path(&home)));
        if report.missing_blobs > 0 {
            let blobs = count(report.missing_blobs, "blob");
            context.notices.warn(&format!("{blobs} could not be written, being lost or redacted"));
        }
        context.out.json(&report);
        Ok(())
    }
}
