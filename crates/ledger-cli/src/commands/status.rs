use clap::Args;
use skledger::front_end::{bytes, count, last_word};
use skledger::{RemoteStatus, StatusReport, action};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{Out, entry, gaps, locks, roots, time};

const LISTED_GAPS: usize = 20;

/// Show the roots, what is not recorded yet, and what is unprotected
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger status\n  skledger status --against known-good --exit-code")]
pub(crate) struct Status {
    /// Compare the files with this snapshot instead
    #[arg(long, value_name = "NAME")]
    against: Option<String>,
    /// Exit with 1 if anything differs
    #[arg(long)]
    exit_code: bool,
}

impl Status {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let changes = match &self.against {
            Some(snapshot) => show_drift(context, snapshot).await?,
            None => show_status(context).await?,
        };
        if self.exit_code && changes > 0 { Err(Failure::AlreadyShown) } else { Ok(()) }
    }
}

/// Returns how many changes are not recorded.
async fn show_status(context: &mut Context) -> Outcome<usize> {
    let status = match context.skledger.status().await {
        Ok(status) => status,
        Err(error) => {
            // What breaks this has broken the hooks too.
            let from_hooks = context.skledger.take_hook_warnings().await.unwrap_or_default();
            context.warn_of(&from_hooks);
            return Err(error.into());
        }
    };
    context.out.line(format!("Tracking {}:", roots::totals(&status.roots)));
    roots::print_briefly(&mut context.out, &status.roots);
    show_pending(context, &status).await?;
    show_locks(context, &status).await?;
    if let Some(size) = &status.size {
        context.out.line(format!("The store takes {}.", bytes(size.total)));
    }
    if let Some(remote) = &status.remote {
        show_remote(&mut context.out, remote);
    }
    context.out.json(&status);
    context.out.flush();

    for deletion in &status.alarms {
        context.notices.alarm(deletion);
    }
    let from_hooks = context.skledger.take_hook_warnings().await?;
    context.warn_of(&from_hooks);
    context.warn_of(&status.warnings);
    let outcome = context.fail_if_any(&status.failures);
    gaps::print(&mut context.out, &status.gaps, status.watcher, &status.notes, LISTED_GAPS);
    outcome?;
    Ok(status.pending.len())
}

async fn show_pending(context: &mut Context, status: &StatusReport) -> Outcome {
    if status.pending.is_empty() {
        if status.gaps.is_empty() {
            context.out.line("Everything is recorded.");
        } else if status.failures.is_empty() {
            context.out.line("No change was found in what is tracked.");
        }
        return Ok(());
    }
    context.out.line(format!("{} not recorded yet:", count(status.pending.len(), "change")));
    context.list_entries(&status.pending).await?;
    context.out.suggest("`skledger diff` shows them and `skledger record` records them.");
    if status.pending.iter().any(|entry| entry.action == action::DELETE && !entry.is_by_git()) {
        context.out.suggest("`skledger restore --all` brings the deleted skills back.");
    }
    Ok(())
}

async fn show_locks(context: &mut Context, status: &StatusReport) -> Outcome {
    if !status.locks.is_empty() {
        let history = context.skledger.offline_history().await?;
        context.out.line(format!("Locked: {}.", locks::described(&history, &status.locks)));
    }
    if status.proposals > 0 {
        let drafts = count(status.proposals, "draft");
        context
            .out
            .suggest(&format!("Taken back, and waiting for approval: {drafts}. `skledger trust list` names each."));
    }
    Ok(())
}

fn show_remote(out: &mut Out, remote: &RemoteStatus) {
    let unsynced = count(remote.unsynced as usize, "entry");
    let last_sync = time::shown(remote.last_sync.as_deref().unwrap_or("never"), time::MINUTE);
    out.line(format!("Remote {}: {unsynced} unsynced; last sync: {last_sync}.", remote.url));
}

/// Returns how many skills differ from the snapshot.
async fn show_drift(context: &mut Context, snapshot: &str) -> Outcome<usize> {
    let drift = context.skledger.status_against(snapshot).await?;
    let out = &mut context.out;
    if drift.pending.is_empty() {
        out.line(format!("The files are as in the snapshot {snapshot}."));
    } else {
        out.line(format!("{} since the snapshot {snapshot}:", count(drift.pending.len(), "change")));
        entry::print_list(out, &context.skledger.history().await?, &drift.pending).await?;
        let diff = context.notices.command(&format!("diff {}", last_word(snapshot)));
        let restore = context.notices.command(&format!("snapshot restore {}", last_word(snapshot)));
        out.line(format!("`{diff}` shows them and `{restore}` takes them back."));
    }
    out.json(&drift);
    Ok(drift.pending.len())
}
