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
        let found = context.skledger.show(&self.id, self.host.as_deref()).await?;
        if context.out.json {
            context.out.json(&found);
        } else {
            entry::print_full(&mut context.out, &found.history, &found.entry).await?;
        }
        Ok(())
    }
}
