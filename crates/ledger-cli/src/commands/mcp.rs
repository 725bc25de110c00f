use clap::Args;

use crate::context::Context;
use crate::failure::Outcome;
use crate::mcp::Server;

/// Let an agent look into history, and take changes back
///
/// It serves the Model Context Protocol on stdin and stdout. An undo or a restore is made only after you have agreed
/// to its plan in the agent's own dialog.
#[derive(Args)]
#[command(after_help = "Example:\n  claude mcp add --scope user skledger -- skledger mcp")]
pub(crate) struct Mcp {}

impl Mcp {
    pub(crate) fn run(self, context: &mut Context) -> Outcome {
        Ok(Server::new(context.named_store()?.as_deref()).run()?)
    }
}
