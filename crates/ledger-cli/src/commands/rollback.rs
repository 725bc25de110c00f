use std::path::PathBuf;

use clap::{ArgGroup, Args};
use ledger_core::{Entry, Error, Ledger, Plan, RelPath, Undo};
use ledger_fs::Store;
use serde_json::json;

use crate::context::{Context, Who, locate};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, entry, plan};

/// Take changes back, keeping later edits
///
/// The present state is recorded first, and the rollback is an entry that can be undone in turn.
/// One conflict refuses all of it.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger undo 3f9c0a1b\n  skledger undo --session 7d2e --dry-run\n  skledger undo 3f9c0a1b --path scripts/run.sh -y"
)]
pub(crate) struct Rollback {
    /// The entries' ids, or enough of each
    #[arg(value_name = "ID", group = "what")]
    ids: Vec<String>,
    /// Everything that one agent session did
    #[arg(long, value_name = "ID", group = "what")]
    session: Option<String>,
    /// Everything that one scan or command recorded
    #[arg(long, value_name = "ID", group = "what")]
    batch: Option<String>,
    /// Of those entries, only the ones that delete
    #[arg(long)]
    only_deletions: bool,
    #[command(flatten)]
    how: How,
}

#[derive(Args)]
pub(super) struct How {
    /// Only this file or folder, relative to the skill or the root; may be repeated
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take the old version in a conflict; the present one stays in the log
    #[arg(long)]
    force: bool,
    /// Leave out files that left a skill shortly before it was deleted
    #[arg(long)]
    exact: bool,
    /// Leave a file as it is where its old content is lost or redacted
    #[arg(long)]
    skip_missing: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    who: Who,
}

impl Rollback {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open_with_remote().await?;
        let undo = match (&self.session, &self.batch) {
            (Some(session), _) => Undo::session(session),
            (_, Some(batch)) => Undo::batch(batch),
            _ => Undo::entries(&self.ids),
        };
        self.how.carry_out(context, &store, &ledger, undo.only_deletions(self.only_deletions)).await
    }
}

impl How {
    /// Shows the plan, asks, and acts.
    pub(super) async fn carry_out(&self, context: &mut Context, store: &Store, ledger: &Ledger, undo: Undo) -> Outcome {
        let mut undo = undo.by(self.who.acting()?).force(self.force).exact(self.exact).skip_missing(self.skip_missing);
        for path in &self.path {
            let plain: PathBuf = path.components().filter(|part| *part != std::path::Component::CurDir).collect();
            undo = undo.path(match RelPath::new(plain.as_os_str().as_encoded_bytes()) {
                Ok(relative) if path.symlink_metadata().is_err() => relative,
                relative => locate(store, path).map_or(relative, |(_, place)| Ok(place))?,
            });
        }
        if self.dry_run || !self.yes {
            let plan = ledger.plan(&undo).await?;
            if plan.conflicts().next().is_some() {
                return refuse(context, ledger, plan).await;
            }
            context.out.aside = !self.dry_run;
            show(context, ledger, &plan, self.dry_run).await?;
            context.out.aside = false;
            if self.dry_run || plan.is_empty() {
                context.out.line(if plan.is_empty() { NOTHING } else { "This was a dry run; nothing was changed." });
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
        if self.yes {
            show(context, ledger, &done.plan, false).await?;
        }
        context.out.json(&json!({"entries": done.entries, "plan": plan::to_json(&done.plan)}));
        report(context, ledger, &done.entries).await
    }
}

const NOTHING: &str =
    "Nothing to do: those files are already as they were. `list --deleted` shows what else can come back.";

async fn show(context: &mut Context, ledger: &Ledger, plan: &Plan, in_full: bool) -> Outcome {
    if plan.steps.is_empty() {
        return Ok(());
    }
    if plan.targets.iter().all(|target| !target.action.is_empty()) {
        context.out.line(format!("Taking back {}:", count(plan.targets.len(), "change")));
        entry::print_list(&mut context.out, ledger, &plan.targets).await?;
    }
    context.out.line("Plan:");
    plan::print(&mut context.out, ledger, plan, in_full);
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
    let Some(last) = entries.last() else {
        context.out.line(NOTHING);
        return Ok(());
    };
    let (found, own) = entries.split_at(entries.partition_point(|entry| entry.batch != last.batch));
    if !found.is_empty() {
        context.out.line(format!("Recorded {} first:", count(found.len(), "unrecorded change")));
        entry::print_list(&mut context.out, ledger, found).await?;
    }
    let again = if own.len() == 1 { format!("undo {}", last.id) } else { format!("undo --batch {}", last.batch) };
    context.out.line(format!("Done. To take this back in turn: {}", context.notices.command(&again)));
    Ok(())
}
