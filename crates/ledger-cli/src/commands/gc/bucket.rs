//! `gc --offload` and `gc --remote`.

use ledger_core::{Error, Ledger};
use ledger_fs::Store;
use ledger_objstore::BucketGc;
use serde_json::json;

use super::Gc;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{bytes, count};

impl Gc {
    pub(super) async fn offload(&self, context: &mut Context, store: &Store, ledger: &Ledger) -> Outcome {
        let (bucket, state) = (remote::bucket(store)?, remote::sync_state(store));
        if !bucket.holds_synced(&state).await? {
            let failure = Failure::new("the bucket has lost entries of this host, so nothing was offloaded");
            return Err(failure.hint("`skledger verify --remote --repair` uploads them again"));
        }
        let synced = state.mark.seq;
        let mut blobs = ledger.plan_offload(&bucket.blobs(), synced).await?;
        let size = |blobs: &[ledger_core::backend::BlobInfo]| blobs.iter().map(|blob| blob.size).sum::<u64>();
        if !self.dry_run && !blobs.is_empty() {
            context.confirm(&format!(
                "Keep {} ({}) only in the bucket?",
                count(blobs.len(), "blob"),
                bytes(size(&blobs))
            ))?;
            blobs = ledger.offload(blobs, synced).await?;
        }
        let verb = if self.dry_run { "This would offload" } else { "Offloaded" };
        context.out.line(format!(
            "{verb} {} ({}). They are fetched from the bucket when needed.",
            count(blobs.len(), "blob"),
            bytes(size(&blobs))
        ));
        context.out.json(&json!({"dry_run": self.dry_run, "blobs": blobs.len(), "bytes_freed": size(&blobs)}));
        Ok(())
    }

    pub(super) async fn collect_bucket(&self, context: &mut Context, store: &Store, ledger: &Ledger) -> Outcome {
        let (bucket, grace) = (remote::bucket(store)?, ledger.retention().gc_grace);
        if self.dry_run || !context.yes {
            let plan = bucket.plan_gc(grace).await.map_err(explain)?;
            context.out.aside = !self.dry_run;
            describe(context, "Plan:", &plan);
            if self.trim {
                context.out.line("  trim this host's stream to the entries that are still in its store");
            }
            context.out.aside = false;
            if self.dry_run {
                context.out.json(&plan);
                return Ok(());
            }
            context.confirm("Go ahead?")?;
        }
        if self.trim {
            let _lock = store.lock("sync")?;
            let trimmed = bucket.trim(ledger, &store.config().host()).await?;
            context.out.line(format!("Trimmed {} from this host's stream.", count(trimmed.dropped_entries, "entry")));
        }
        let done = bucket.gc(grace).await.map_err(explain)?;
        describe(context, "Done:", &done);
        context.out.json(&done);
        Ok(())
    }
}

fn explain(error: Error) -> Failure {
    match error {
        Error::Damaged(_) => Failure::from(error)
            .hint("`skledger verify --remote` shows each fault, and with `--accept LOSS` accepts a loss"),
        other => other.into(),
    }
}

fn describe(context: &mut Context, heading: &str, gc: &BucketGc) {
    context.out.line(heading);
    context.out.line(format!(
        "  to the bucket's trash, for a day: {} ({})",
        count(gc.trashed, "blob"),
        bytes(gc.trashed_bytes)
    ));
    context.out.line(format!("  back from the trash: {}", count(gc.put_back, "blob")));
    context.out.line(format!("  deleted from the trash: {} ({})", count(gc.emptied, "blob"), bytes(gc.bytes_freed)));
}
