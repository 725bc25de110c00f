mod bucket;

use clap::Args;
use ledger_core::{GcPlan, Ledger};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{bytes, count, entry};
use crate::when;

/// Trim history to the configured limits, and delete the blobs that nothing needs
///
/// The last whole version of every deleted skill is kept, until another skill of its name is deleted.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger gc --dry-run\n  skledger config set keep 1y && skledger gc -y")]
pub(crate) struct Gc {
    /// Instead, drop the local blobs of synced entries; they are fetched back when needed
    #[arg(long, conflicts_with = "remote")]
    offload: bool,
    /// Instead, collect the bucket's blobs that no host needs
    #[arg(long)]
    remote: bool,
    /// With --remote, first trim this host's stream to the entries that are still in its store
    #[arg(long, requires = "remote")]
    trim: bool,
    /// Show what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open().await?;
        if self.offload {
            return self.offload(context, &store, &ledger).await;
        } else if self.remote {
            return self.collect_bucket(context, &store, &ledger).await;
        }
        if self.dry_run || !context.yes {
            let plan = ledger.plan_gc().await?;
            if self.dry_run || plan.is_empty() {
                return report(context, &ledger, &plan, false).await;
            }
            context.out.aside = true;
            describe(context, &ledger, &plan, false).await?;
            context.out.aside = false;
            context.confirm("Go ahead?")?;
        }
        report(context, &ledger, &ledger.gc().await?, true).await
    }
}

async fn describe(context: &mut Context, ledger: &Ledger, plan: &GcPlan, done: bool) -> Outcome {
    let out = &mut context.out;
    if plan.is_empty() {
        out.line("Nothing to free.");
        return Ok(());
    }
    out.line(format!("{} {}:", if done { "Freed" } else { "This would free" }, bytes(plan.bytes_freed())));
    out.line(format!("  {} that nothing needs", count(plan.blobs.len(), "blob")));
    if plan.compacted_rows > 0 {
        out.line(format!("  the unchanged paths in {} from other writers", count(plan.compacted_rows, "row")));
    }
    let Some(newest) = plan.last_dropped.last() else {
        out.line("No restore point is lost.");
        return Ok(());
    };
    out.line(format!("  the oldest {}", count(plan.dropped_entries, "entry")));
    out.line(format!("Restore points up to {} are lost. The newest of them:", when::shown(&newest.ts, when::MINUTE)));
    entry::print_list(out, ledger, &plan.last_dropped).await
}

async fn report(context: &mut Context, ledger: &Ledger, plan: &GcPlan, done: bool) -> Outcome {
    describe(context, ledger, plan, done).await?;
    context.out.json(&json!({
        "dry_run": !done, "bytes_freed": plan.bytes_freed(), "blobs": plan.blobs.len(),
        "compacted_rows": plan.compacted_rows, "dropped_entries": plan.dropped_entries,
        "dropped_through": plan.last_dropped.last().map(|entry| &entry.ts), "blocked_by": plan.blocked_by,
        "unaccepted": plan.unaccepted,
    }));
    context.out.flush();
    super::verify::warn_of_losses(context, &plan.unaccepted);
    let Some(fault) = plan.blocked_by.first() else { return Ok(()) };
    let failure = Failure::new(format!("no blob is deleted while the log has a fault: {fault}"));
    Err(failure.hint("`skledger verify --repair` mends what can be mended, and deletes nothing"))
}
