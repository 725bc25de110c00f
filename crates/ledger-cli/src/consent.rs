//! How every command that changes a root goes about it: show the plan, ask, act, and say how to go back.

use clap::Args;
use ledger_core::{Entry, Error, Ledger, Plan, Undo};
use serde_json::json;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, entry, plan};

#[derive(Args)]
pub(crate) struct Consent {
    /// Show the plan and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    who: Who,
}

impl Consent {
    /// `nothing` is what to say if the plan is empty.
    pub(crate) async fn carry_out(&self, context: &mut Context, ledger: &Ledger, undo: Undo, nothing: &str) -> Outcome {
        let mut undo = undo.by(self.who.acting()?);
        if self.dry_run || !context.yes {
            let plan = ledger.plan(&undo).await?;
            if plan.conflicts().next().is_some() {
                return refuse(context, ledger, plan).await;
            }
            context.out.aside = !self.dry_run;
            show(context, ledger, &plan, self.dry_run).await?;
            context.out.aside = false;
            if self.dry_run || plan.is_empty() {
                context.out.line(if plan.is_empty() { nothing } else { "This was a dry run; nothing was changed." });
                context.out.json(&json!({"entries": [], "plan": plan::to_json(&plan)}));
                return Ok(());
            }
            context.confirm("Go ahead?")?;
            undo = undo.expecting(plan.fingerprint());
        }
        let done = match ledger.undo(&undo).await {
            Err(Error::Conflict(plan)) => return refuse(context, ledger, *plan).await,
            other => other?,
        };
        if context.yes {
            show(context, ledger, &done.plan, false).await?;
        }
        context.out.json(&json!({"entries": done.entries, "plan": plan::to_json(&done.plan)}));
        if done.plan.is_empty() {
            context.out.line(nothing);
            return Ok(());
        }
        report(context, ledger, &done.entries).await
    }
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

async fn refuse(context: &mut Context, ledger: &Ledger, plan: Plan) -> Outcome {
    show(context, ledger, &plan, false).await?;
    let paths: Vec<_> = plan.conflicts().take(3).map(|step| step.change.path.to_string()).collect();
    let steps = plan::to_json(&plan);
    let mut failure = Failure::from(Error::Conflict(Box::new(plan)));
    failure.message += &format!(" ({})", paths.join(", "));
    context.out.json(&json!({"entries": [], "plan": steps, "error": failure.message}));
    Err(failure)
}

async fn report(context: &mut Context, ledger: &Ledger, entries: &[Entry]) -> Outcome {
    let Some(last) = entries.last() else { return Ok(()) };
    let (found, own) = entries.split_at(entries.partition_point(|entry| entry.batch != last.batch));
    if !found.is_empty() {
        context.out.line(format!("Recorded {} first:", count(found.len(), "unrecorded change")));
        entry::print_list(&mut context.out, ledger, found).await?;
    }
    let again = if own.len() == 1 { format!("undo {}", last.id) } else { format!("undo --batch {}", last.batch) };
    context.out.line(format!("Done. To take this back in turn: {}", context.notices.command(&again)));
    Ok(())
}
