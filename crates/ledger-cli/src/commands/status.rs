mod against;

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use ledger_core::action;
use serde_json::json;

use super::record::report_failures;
use super::root::{Overview, note_missing};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::links;
use crate::ui::{count, entry};

/// Show the roots and what has changed since the last record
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
        if let Some(name) = &self.against {
            let same = against::compare(context, name).await?;
            return if self.exit_code && !same { Err(Failure::found()) } else { Ok(()) };
        }
        let (store, ledger) = context.open().await?;
        let (state, pending) = (ledger.state().await?, ledger.status().await?);
        let skills = state.skills();
        let overview = Overview::of(&store, &skills);
        context.out.line(format!("Tracking {}:", overview.totals()));
        overview.print(&mut context.out, &BTreeMap::new());
        if pending.entries.is_empty() && pending.failures.is_empty() {
            context.out.line("Everything is recorded.");
        } else if !pending.entries.is_empty() {
            context.out.line(format!("{} not recorded yet:", count(pending.entries.len(), "change")));
            entry::print_list(&mut context.out, &ledger, &pending.entries).await?;
            let [diff, record, restore] =
                ["diff", "record", "restore --all"].map(|command| context.notices.command(command));
            context.out.line(format!("`{diff}` shows them and `{record}` records them."));
            if pending.entries.iter().any(|entry| entry.action == action::DELETE) {
                context.out.line(format!("`{restore}` brings the deleted skills back."));
            }
        }
        let remote = crate::remote::connection(store.config()).map(|connection| {
            let synced = crate::remote::sync_state(&store);
            let unsynced = state.seq().saturating_sub(synced.mark.seq) as usize;
            let last =
                synced.synced_at.as_ref().map_or("never".into(), |time| crate::when::shown(time, crate::when::MINUTE));
            context.out.line(format!(
                "Remote {}: {} unsynced; last sync: {last}.",
                connection.url,
                count(unsynced, "entry")
            ));
            json!({"url": connection.url, "unsynced": unsynced, "last_sync": synced.synced_at})
        });
        context.out.json(&json!({"store": store.path().to_string_lossy(), "roots": overview, "pending": pending.entries, "remote": remote}));
        context.out.flush();

        let changed: BTreeSet<_> = pending.entries.iter().map(|entry| (&entry.root, &entry.skill)).collect();
        for deletion in &state.mass_deletions(ledger.now()) {
            let is_back = |(root, skill): &(String, String)| changed.contains(&(root, skill));
            if !deletion.skills.iter().all(is_back) {
                context.notices.alarm(deletion);
            }
        }
        if !store.config().is_on("enabled") {
            context.notices.warn("recording is turned off (enabled = false)");
        }
        super::verify::warn_of_losses(context, &state.unaccepted_losses());
        crate::hooks::trouble::take(store.path()).iter().for_each(|warning| context.notices.warn(warning));
        note_missing(context, &store);
        crate::lost_roots::report(context, &store, &state);
        let linked = skills.into_iter().map(|skill| (skill.root, skill.path)).chain(links::made_by(&pending.entries));
        links::report(context, &links::untracked(&store, linked));
        report_failures(context, pending.failures)?;
        if self.exit_code && !pending.entries.is_empty() { Err(Failure::found()) } else { Ok(()) }
    }
}
