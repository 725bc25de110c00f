use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::Program;
use crate::web::Server;

/// Review changes in a browser
///
/// It listens on loopback only. Whoever has the printed URL can undo, restore and approve.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger serve\n  skledger serve --port 8787")]
pub(crate) struct Serve {
    /// The port [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Serve {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, _) = context.open().await?;
        // A command from the page may be pasted in any folder, so it names the store by its whole path.
        let program = Program::new(context.has_store_flag().then_some(store.path()));
        let server = Server::bind(store.path(), program, self.port).map_err(|cause| {
            Failure::new(format!("cannot listen on port {}: {cause}", self.port))
                .hint("without --port, a free one is taken")
        })?;
        context.out.line(server.url());
        context.out.json(&json!({"url": server.url()}));
        context.out.flush();
        context.notices.note("open that in a browser; Ctrl-C stops the server");
        server.run().map_err(|cause| Failure::new(format!("the server stopped: {cause}")))
    }
}
