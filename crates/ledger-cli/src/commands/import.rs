use std::path::PathBuf;

use clap::Subcommand;
use skledger::front_end::count;

use crate::context::Context;
use crate::failure::Outcome;

/// Bring in history from another tool
#[derive(Subcommand)]
pub(crate) enum Import {
    /// Track HOME/skills and bring in Hermes Agent's ledger; Hermes' files are only read
    #[command(after_help = "Example:\n  skledger import hermes ~/.hermes")]
    Hermes {
        /// The Hermes home
        home: PathBuf,
    },
}

impl Import {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let Self::Hermes { home } = self;
        let report = context.skledger.import_hermes(&home).await?;
        context.out.line(format!("Imported {} into {}.", count(report.imported, "row"), report.root));
        context.out.json(&report);
        context.warn_of(&report.warnings);
        context.fail_if_any(&report.failures)
    }
}
