use clap::Args;
use skledger::front_end::{bytes, count};
use skledger::{BucketGc, BucketGcRequest, GcReport};

use crate::context::Context;
use crate::failure::{Outcome, fail_with};
use crate::ui::{Out, time};

/// Trim history, delete what nothing needs, and pack old versions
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
    /// Instead, make every blob a plain file again, and turn packing off
    #[arg(long, conflicts_with_all = ["remote", "offload"])]
    unpack: bool,
    /// Show what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if self.offload {
            self.offload(context).await
        } else if self.unpack {
            self.unpack(context).await
        } else if self.remote {
            self.collect_bucket(context).await
        } else {
            self.collect_store(context).await
        }
    }

    async fn collect_store(&self, context: &mut Context) -> Outcome {
        if self.dry_run || !context.yes {
            let plan = context.skledger.plan_gc().await?;
            if self.dry_run {
                return conclude(context, plan).await;
            }
            if plan.is_empty {
                // Packing loses nothing, so it needs no question.
                let done = context.skledger.pack_after(plan).await?;
                return conclude(context, done).await;
            }
            context.out.start_question();
            describe(context, &plan).await?;
            context.out.end_question();
            context.confirm("Go ahead?")?;
        }
        let done = context.skledger.gc().await?;
        conclude(context, done).await
    }

    async fn offload(&self, context: &mut Context) -> Outcome {
        let report = if self.dry_run {
            context.skledger.plan_offload().await?.report
        } else if context.yes {
            context.skledger.offload().await?
        } else {
            let plan = context.skledger.plan_offload().await?;
            if plan.report.blobs > 0 {
                let amount = blobs(plan.report.blobs, plan.report.bytes_freed);
                context.confirm(&format!("Keep {amount} only in the bucket?"))?;
            }
            plan.carry_out().await?
        };
        let verb = if self.dry_run { "This would offload" } else { "Offloaded" };
        let amount = blobs(report.blobs, report.bytes_freed);
        context.out.line(format!("{verb} {amount}. They are fetched from the bucket when needed."));
        context.out.json(&report);
        Ok(())
    }

    async fn unpack(&self, context: &mut Context) -> Outcome {
        let report = if self.dry_run {
            context.skledger.plan_unpack_blobs().await?
        } else {
            context.skledger.unpack_blobs().await?
        };
        let amount = blobs(report.blobs, report.bytes);
        if report.dry_run {
            context.out.line(format!("This would unpack {amount}, and turn packing off."));
        } else {
            context.out.line(format!("Unpacked {amount}. Packing is off."));
        }
        context.out.line(match &report.format_needed_for {
            Some(need) => format!("The store stays of format 2, since it has {need}."),
            None if report.dry_run => "The store would be of format 1, which release 0.1.0 opens.".into(),
            None => "The store is of format 1, which release 0.1.0 opens.".into(),
        });
        context.out.json(&report);
        context.warn_of(&report.warnings);
        fail_with(report.failure)
    }

    async fn collect_bucket(&self, context: &mut Context) -> Outcome {
        if self.dry_run {
            let plan = context.skledger.plan_gc_bucket().await?;
            self.describe_bucket_plan(&mut context.out, &plan);
            context.out.json(&plan);
            return Ok(());
        }
        if !context.yes {
            let plan = context.skledger.plan_gc_bucket().await?;
            context.out.start_question();
            self.describe_bucket_plan(&mut context.out, &plan);
            context.out.end_question();
            context.confirm("Go ahead?")?;
        }
        let mut request = BucketGcRequest::default();
        request.trim = self.trim;
        let done = context.skledger.gc_bucket(request).await?;
        if let Some(entries) = done.trimmed_entries {
            context.out.line(format!("Trimmed {} from this host's stream.", count(entries, "entry")));
        }
        describe_bucket(&mut context.out, "Done:", &done.blobs);
        context.out.json(&done);
        Ok(())
    }

    fn describe_bucket_plan(&self, out: &mut Out, plan: &BucketGc) {
        describe_bucket(out, "Plan:", plan);
        if self.trim {
            out.line("  trim this host's stream to the entries that are still in its store");
        }
    }
}

async fn conclude(context: &mut Context, report: GcReport) -> Outcome {
    describe(context, &report).await?;
    context.out.json(&report);
    context.warn_of(&report.warnings);
    fail_with(report.failure)
}

async fn describe(context: &mut Context, report: &GcReport) -> Outcome {
    let out = &mut context.out;
    if report.packed_blobs > 0 {
        let amount = format!("{} ({})", count(report.packed_blobs, "old version"), bytes(report.packed_from_bytes));
        out.line(match report.packed_to_bytes {
            Some(0) => format!("Packed {amount}, by which the packs have not grown."),
            Some(size) => format!("Packed {amount} into {}.", bytes(size)),
            None => format!("This would pack {amount}."),
        });
    }
    if report.is_empty {
        out.line(if report.packed_blobs > 0 { "Nothing else to free." } else { "Nothing to free." });
        return Ok(());
    }
    let verb = match (report.dry_run, report.deletes_from_packs) {
        (true, true) => "This would free up to",
        (true, false) => "This would free",
        (false, _) => "Freed",
    };
    out.line(format!("{verb} {}:", bytes(report.bytes_freed)));
    out.line(format!("  {} that nothing needs", count(report.blobs, "blob")));
    if report.compacted_rows > 0 {
        out.line(format!("  the unchanged paths in {} from other writers", count(report.compacted_rows, "row")));
    }
    let Some(newest) = &report.dropped_through else {
        out.line("No restore point is lost.");
        return Ok(());
    };
    out.line(format!("  the oldest {}", count(report.dropped_entries, "entry")));
    out.line(format!("Restore points up to {} are lost. The newest of them:", time::shown(newest, time::MINUTE)));
    context.list_entries(&report.last_dropped).await
}

fn describe_bucket(out: &mut Out, heading: &str, gc: &BucketGc) {
    out.line(heading);
    out.line(format!("  to the bucket's trash, for a day: {}", blobs(gc.trashed, gc.trashed_bytes)));
    out.line(format!("  back from the trash: {}", count(gc.put_back, "blob")));
    out.line(format!("  deleted from the trash: {}", blobs(gc.emptied, gc.bytes_freed)));
}

/// `3 blobs (1.50 MiB)`.
fn blobs(number: usize, size: u64) -> String {
    format!("{} ({})", count(number, "blob"), bytes(size))
}
