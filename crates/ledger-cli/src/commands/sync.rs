use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::count;

/// Copy what is new to the remote
///
/// It copies what is recorded, and can be run again after any interruption.
#[derive(Args)]
#[command(after_help = "Example:\n  skledger record && skledger sync")]
pub(crate) struct Sync {}

impl Sync {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (mut store, _) = context.open().await?;
        let synced = remote::sync(&mut store, &context.notices).await?;
        let (host, pushed) = (store.config().host(), &synced.pushed);
        context.out.line(match pushed.entries {
            0 => format!("{host} is up to date."),
            entries => {
                format!("Synced {} and uploaded {} as {host}.", count(entries, "entry"), count(pushed.blobs, "blob"))
            }
        });
        for path in &pushed.kept_local {
            context.out.line(format!("Kept local, since it is named like a secret: {path}"));
        }
        if synced.redactions > 0 {
            context.out.line(format!("Erased {} from the bucket.", count(synced.redactions, "redacted blob")));
            context.out.line(super::redact::OUT_OF_REACH);
        }
        let mut result = json!(synced);
        result["host"] = host.into();
        context.out.json(&result);
        let lost = Vec::from_iter(pushed.lost.iter().take(5).cloned()).join(", ");
        let failure = Failure::new(format!(
            "the contents of {} are neither here nor in the bucket: {lost}",
            count(pushed.lost.len(), "path")
        ));
        if pushed.lost.is_empty() {
            Ok(())
        } else {
            Err(failure.hint("run `skledger verify --repair`, then `skledger verify --remote --repair`"))
        }
    }
}
