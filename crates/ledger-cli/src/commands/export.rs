use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use crate::context::{Context, locate};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, shown_path};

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
        let (store, ledger) = context.open_with_remote().await?;
        let root = match (root.or(locate(&store, &home.join("skills")).map(|(root, _)| root)), store.config().roots()) {
            (Some(name), _) => store.config().root(&name)?,
            (None, [only]) => only,
            _ => {
                return Err(Failure::usage("there are several roots")
                    .hint("choose one with --root; `skledger root list` shows them"));
            }
        };
        let (rows, lost) = ledger_fs::export_hermes(&ledger, &root.name, &home).await?;
        context.out.line(format!("Wrote {} of {} into {}.", count(rows, "row"), root.name, shown_path(&home)));
        if lost > 0 {
            context.notices.warn(&format!("{} could not be written, being lost or redacted", count(lost, "blob")));
        }
        context.out.json(&json!({"root": root.name, "rows": rows, "missing_blobs": lost}));
        Ok(())
    }
}
