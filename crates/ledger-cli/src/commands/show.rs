use clap::Args;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::entry;

/// Show one entry with its diff
#[derive(Args)]
#[command(after_help = "Example:\n  skledger show 3f9c0a1b")]
pub(crate) struct Show {
    /// The entry's id, or enough of it
    id: String,
    /// Look in this host's history on the remote
    #[arg(long)]
    host: Option<String>,
}

impl Show {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, mut ledger) = context.open_with_remote().await?;
        if let Some(host) = &self.host {
            for (_, other) in crate::remote::histories(&store, host, &context.notices).await? {
                if other.entry(&self.id).await.is_ok() {
                    ledger = other;
                }
            }
        }
        let entry = ledger.entry(&self.id).await?;
        context.out.json(&entry);
        if context.out.json { Ok(()) } else { entry::print_full(&mut context.out, &ledger, &entry).await }
    }
}
