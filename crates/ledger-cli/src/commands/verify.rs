use clap::Args;
use ledger_core::{Error, Ledger, Loss};
use ledger_fs::Store;
use serde_json::json;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{DIM, GREEN, PLAIN, RED, count};

/// Check the log's chain and every stored file
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger verify\n  skledger verify --repair")]
pub(crate) struct Verify {
    /// Set bad lines aside and refill lost blobs from the roots, or with --remote upload again; nothing is deleted
    #[arg(long)]
    repair: bool,
    /// Instead, check every host's stream in the bucket, and the blobs that they name
    #[arg(long)]
    remote: bool,
    /// Instead, accept this loss of entries, so that `gc` frees blobs again; `verify` and `gc` name each loss
    #[arg(long, value_name = "LOSS", conflicts_with = "repair")]
    accept: Option<String>,
}

impl Verify {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (mut store, ledger) = context.open().await?;
        if let Some(name) = &self.accept {
            if self.remote {
                return accept_in_bucket(context, &store, name).await;
            }
            return accept(context, &ledger, name).await;
        }
        // An offloaded blob is checked where it is, and stays there.
        let ledger = remote::with_fallback(&store, ledger, false);
        // A root that is half undone is a fault too.
        ledger.recover().await?;
        let report = match (self.repair, self.remote) {
            (repair, true) => remote::verify(&mut store, repair, &context.notices).await?,
            (true, _) => ledger.repair(&Who::default().acting()?).await?,
            _ => ledger.verify().await?,
        };
        if let Some(bucket) = remote::bucket(&store).ok().filter(|_| {
            report.faults.iter().all(|fault| fault.problem.contains("the bucket")) && !report.faults.is_empty()
        }) {
            bucket
                .reach()
                .await
                .map_err(|error| Failure::new(format!("offloaded blobs cannot be checked: {error}")))?;
        }
        let out = &mut context.out;
        report.repaired.iter().for_each(|news| out.styled(&[(GREEN, "repaired: "), (PLAIN, news)]));
        report.notes.iter().for_each(|note| out.styled(&[(DIM, "note: "), (PLAIN, note)]));
        report.faults.iter().for_each(|fault| out.styled(&[(RED, "fault: "), (PLAIN, &fault.to_string())]));
        let verdict = if report.faults.is_empty() { "no faults".into() } else { count(report.faults.len(), "fault") };
        out.line(format!("Checked {} and {}: {verdict}.", count(report.entries, "entry"), count(report.blobs, "blob")));
        out.json(&report);
        out.flush();
        if !self.remote {
            warn_of_losses(context, &ledger.state().await?.unaccepted_losses());
        }
        let next = match self.repair {
            _ if self.remote => {
                "`skledger verify --remote --repair`, on the host named, uploads again what that still has"
            }
            true => {
                "put a copy of each lost file in a root and repair again, or accept the loss with `skledger redact SHA256`"
            }
            false => "`skledger verify --repair` mends what can be mended, and deletes nothing",
        };
        if report.faults.is_empty() { Ok(()) } else { Err(Failure::found().hint(next)) }
    }
}

pub(super) fn warn_of_losses(context: &Context, losses: &[Loss]) {
    for Loss { name, .. } in losses {
        context.notices.warn(&format!(
            "the log has lost entries, so every blob is kept in case they named it; \
             when nothing is missed, `skledger verify --accept {name}` lets gc free blobs again"
        ));
    }
}

async fn accept(context: &mut Context, ledger: &Ledger, name: &str) -> Outcome {
    ask_about(context, ledger.state().await?.unaccepted_losses(), name)?;
    let entry = ledger.accept_loss(name, &Who::default().acting()?).await?;
    context.out.line("Accepted.");
    context.out.json(&json!({"entries": [entry]}));
    context.out.flush();
    warn_of_losses(context, &ledger.state().await?.unaccepted_losses());
    Ok(())
}

async fn accept_in_bucket(context: &mut Context, store: &Store, name: &str) -> Outcome {
    let bucket = remote::bucket(store)?;
    let loss = ask_about(context, bucket.unaccepted_losses().await?, name)?;
    let entries = bucket.accept_loss(&loss, &store.config().host(), &Who::default().acting()?).await?;
    context.out.line("Accepted for the bucket.");
    context.out.json(&json!({"entries": entries}));
    Ok(())
}

/// The one of `losses` that is called `name`, if the user agrees to accept it.
fn ask_about(context: &mut Context, losses: Vec<Loss>, name: &str) -> Outcome<Loss> {
    let Some(loss) = losses.iter().find(|loss| loss.name == name) else {
        let candidates = losses.into_iter().map(|loss| loss.name).collect();
        return Err(Error::NotFound { kind: "loss", name: name.into(), candidates }.into());
    };
    context.out.aside = !context.yes;
    context.out.line(format!("Loss {name}, at {}: {}.", loss.place, loss.problem));
    context.out.aside = false;
    context.confirm("Whatever only the lost entries named will be deleted for good. Accept that?")?;
    Ok(loss.clone())
}
