//! How every command that changes a root goes about it: show the plan, ask, act, and say how to go back.

use clap::Args;
use ledger_core::{Conflict, Decision, Entry, Error, Ledger, Plan, Undo};
use ledger_fs::Store;
use serde_json::json;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, entry, outcome, plan};

#[derive(Args)]
pub(crate) struct Consent {
    /// Show the plan and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    who: Who,
}

impl Consent {
    /// The store and its ledger. A dry run does not even keep the blobs that it fetches from the remote.
    pub(crate) async fn open(&self, context: &Context) -> Outcome<(Store, Ledger)> {
        let (store, ledger) = context.open().await?;
        let ledger = crate::remote::with_fallback(&store, ledger, !self.dry_run);
        Ok((store, ledger))
    }

    /// `as_asked` is what to say if there is nothing to do because all is so already.
    pub(crate) async fn carry_out(
        &self,
        context: &mut Context,
        ledger: &Ledger,
        undo: Undo,
        as_asked: &str,
    ) -> Outcome {
        let mut undo = undo.by(self.who.acting()?);
        if self.dry_run || !context.yes {
            let plan = ledger.plan(&undo).await?;
            if plan.conflicts().next().is_some() {
                return refuse(context, ledger, plan, undo).await;
            }
            context.out.aside = !self.dry_run;
            show(context, ledger, &plan, self.dry_run).await?;
            context.out.aside = false;
            warn(context, ledger, &plan).await?;
            if plan.is_empty() {
                context.out.line(outcome::nothing_to_do(&plan, as_asked));
                return conclude(context, &plan, &[]);
            }
            if self.dry_run {
                context.out.line("This was a dry run; nothing was changed.");
                return conclude(context, &plan, &[]);
            }
            context.confirm("Go ahead?")?;
            undo = undo.expecting(plan.fingerprint());
        }
        let done = match ledger.undo(&undo).await {
            Err(Error::Conflict(plan)) => return refuse(context, ledger, *plan, undo).await,
            other => other?,
        };
        if context.yes {
            show(context, ledger, &done.plan, false).await?;
        }
        warn(context, ledger, &done.plan).await?;
        if done.plan.is_empty() {
            context.out.line(outcome::nothing_to_do(&done.plan, as_asked));
        } else {
            report(context, ledger, &done.entries, outcome::is_complete(&done.plan)).await?;
        }
        conclude(context, &done.plan, &done.entries)
    }
}

/// Names what `plan` leaves other than one would expect. What was said before the question is not repeated.
async fn warn(context: &mut Context, ledger: &Ledger, plan: &Plan) -> Outcome {
    context.out.flush();
    let levels = outcome::kept_levels(ledger, plan).await?;
    for sentence in outcome::omissions(ledger, &plan.omissions).iter().chain(&levels) {
        context.notices.warn(sentence);
    }
    Ok(())
}

/// Gives the JSON, and fails if something is not as asked and the user did not ask to skip it.
fn conclude(context: &mut Context, plan: &Plan, entries: &[Entry]) -> Outcome {
    let mut result =
        json!({"entries": entries, "plan": plan::to_json(plan), "left": outcome::to_json(&plan.omissions)});
    let failures = plan.omissions.iter().filter(|omission| omission.is_failure()).count();
    if failures == 0 {
        context.out.json(&result);
        return Ok(());
    }
    let failure = Failure::new(format!("not all is as asked: {} left", count(failures, "path")));
    result["error"] = json!(failure.message);
    context.out.json(&result);
    Err(failure.hint("`skledger status` shows how things stand; mend what is named above, and run the command again"))
}

async fn show(context: &mut Context, ledger: &Ledger, plan: &Plan, in_full: bool) -> Outcome {
    if plan.steps.is_empty() && plan.refs.is_empty() {
        return Ok(());
    }
    if !plan.targets.is_empty() && plan.targets.iter().all(|target| !target.action.is_empty()) {
        context.out.line(format!("Taking back {}:", count(plan.targets.len(), "change")));
        entry::print_list(&mut context.out, ledger, &plan.targets).await?;
    }
    if !plan.steps.is_empty() {
        context.out.line("Plan:");
        plan::print(&mut context.out, ledger, plan, in_full);
    }
    Ok(())
}

async fn refuse(context: &mut Context, ledger: &Ledger, plan: Plan, undo: Undo) -> Outcome {
    show(context, ledger, &plan, false).await?;
    let paths: Vec<_> = plan.conflicts().take(3).map(|step| step.change.path.to_string()).collect();
    let steps = plan::to_json(&plan);
    let left = outcome::to_json(&plan.omissions);
    let has_only_copy = plan.conflicts().any(|step| step.decision == Decision::Conflict(Conflict::Redacted));
    let mut failure = Failure::from(Error::Conflict(Box::new(plan)));
    if ledger.plan(&undo.force(true)).await.is_ok_and(|forced| forced.conflicts().next().is_some()) {
        failure = failure.hint("not even --force overwrites what could never be recorded: move that away first");
    } else if has_only_copy {
        failure = failure.hint("a redacted file is in no store: move it away first, or --force destroys it for good");
    }
    failure.message += &format!(" ({})", paths.join(", "));
    context.out.json(&json!({"entries": [], "plan": steps, "left": left, "error": failure.message}));
    Err(failure)
}

async fn report(context: &mut Context, ledger: &Ledger, entries: &[Entry], is_complete: bool) -> Outcome {
    let Some(last) = entries.last() else { return Ok(()) };
    let (found, own) = entries.split_at(entries.partition_point(|entry| entry.batch != last.batch));
    if !found.is_empty() {
        context.out.line(format!("Recorded {} first:", count(found.len(), "unrecorded change")));
        entry::print_list(&mut context.out, ledger, found).await?;
    }
    let again = if own.len() == 1 { format!("undo {}", last.id) } else { format!("undo --batch {}", last.batch) };
    let verdict = if is_complete { "Done." } else { "Done in part; what is left is named." };
    context.out.line(format!("{verdict} To take this back in turn: {}", context.notices.command(&again)));
    Ok(())
}
