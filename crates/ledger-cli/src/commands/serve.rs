use clap::Args;
use serde_json::json;
use skledger::Error;
use skledger::front_end::for_page;

use crate::context::Context;
use crate::failure::Outcome;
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
        // Without a store there would be nothing to serve.
        context.skledger.history().await?;
        let named_store = context.named_store()?;
        let server =
            Server::bind(for_page(named_store.as_deref()), named_store.as_deref(), self.port).map_err(|cause| {
                Error::io(format!("listen on port {}", self.port), cause)
                    .with_hint("without --port, a free one is taken")
            })?;
        context.out.line(server.url());
        context.out.json(&json!({"url": server.url()}));
        context.out.flush();
        context.notices.note("open that in a browser; Ctrl-C stops the server");
        Ok(server.run().map_err(|cause| Error::io("go on serving", cause))?)
    }
}
