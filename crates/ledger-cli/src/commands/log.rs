use clap::Args;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ledger_core::{Entry, Error, Filter, Ledger, Result};

use crate::context::{ActorName, Context};
use crate::failure::Outcome;
use crate::ui::{PLAIN, Table, entry};
use crate::when;

/// Rows are printed in blocks, so that all of history needs no more memory than this.
const BLOCK: usize = 200;

/// List changes, newest first
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger log --since yesterday -p\n  skledger log --skill deploy --actor curator\n  skledger log --grep 'rollout window'"
)]
pub(crate) struct Log {
    /// Only this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only this root
    #[arg(long)]
    root: Option<String>,
    /// Only this actor
    #[arg(long)]
    actor: Option<ActorName>,
    /// Only this action, such as edit or delete
    #[arg(long)]
    action: Option<String>,
    /// Only this agent session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this scan or command
    #[arg(long, value_name = "ID")]
    batch: Option<String>,
    /// Only from this time on: 2026-12-01, yesterday, 3d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only changes that add or remove a line with this text, or have it in a path or message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Another host's history from the remote, or `all`
    #[arg(long)]
    host: Option<String>,
    /// How many entries; 0 for all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Show each entry in full, with its diff
    #[arg(short, long)]
    patch: bool,
}

impl Log {
    fn filters_given(&self) -> Vec<&'static str> {
        let filters = [
            ("--skill", self.skill.is_some()),
            ("--root", self.root.is_some()),
            ("--actor", self.actor.is_some()),
            ("--action", self.action.is_some()),
            ("--session", self.session.is_some()),
            ("--batch", self.batch.is_some()),
            ("--since", self.since.is_some()),
            ("--grep", self.grep.is_some()),
        ];
        filters.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect()
    }

    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open_with_remote().await?;
        let given = self.filters_given();
        let mut filter = Filter::default();
        filter.since = self.since.map(|text| when::time(&text, ledger.now())).transpose()?;
        filter.actor = self.actor.map(Into::into);
        (filter.skill, filter.root, filter.action) = (self.skill, self.root, self.action);
        (filter.session, filter.batch, filter.grep) = (self.session, self.batch, self.grep);

        let limit = if self.limit == 0 { usize::MAX } else { self.limit };
        let hosts = match &self.host {
            Some(host) => crate::remote::histories(&store, host, &context.notices).await?,
            None => vec![(String::new(), ledger)],
        };
        let mut entries = newest_first(&hosts, filter, limit).await?;
        let header: Vec<_> = self.host.iter().map(|_| "HOST").chain(entry::LOG_HEADER).collect();
        let (out, mut table, mut listed) = (&mut context.out, Table::with_header(&header), 0);
        while !out.is_closed()
            && let Some(((host, ledger), entry)) = entries.try_next().await?
        {
            listed += 1;
            if out.json {
                out.json_item(&entry);
            } else if self.patch {
                entry::print_full(out, ledger, &entry).await?;
                out.line("");
            } else {
                table.row(self.host.iter().map(|_| (PLAIN, host.clone())).chain(entry::log_row(ledger, &entry).await?));
                if table.len() >= BLOCK {
                    table.print(out);
                }
            }
        }
        out.end_array();
        match listed {
            0 if given.is_empty() => out.line("No entries match."),
            0 => out.line(format!("No entries match. Change or leave out {} to see more.", given.join(" or "))),
            _ if self.patch => {}
            _ => table.print(out),
        }
        if listed == limit && out.terminal && !out.json {
            context.notices.note(&format!("these are the newest {limit}; --limit 0 shows all"));
        }
        Ok(())
    }
}

type Host = (String, Ledger);

/// Hosts share no order but the clock. Each host's own entries keep theirs.
async fn newest_first(hosts: &[Host], filter: Filter, limit: usize) -> Outcome<BoxStream<'_, Result<(&Host, Entry)>>> {
    if let [only] = hosts {
        return Ok(only.1.history(filter).await?.take(limit).map_ok(move |entry| (only, entry)).boxed());
    }
    let mut all = Vec::new();
    for host in hosts {
        let mut entries = match host.1.history(filter.clone()).await {
            Err(Error::NotFound { .. }) => continue,
            entries => entries?.take(limit),
        };
        let mut latest = None;
        while let Some(entry) = entries.try_next().await? {
            latest = latest.into_iter().chain(entry.time()).min();
            all.push((latest, host, entry));
        }
    }
    all.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
    // A clone has the entries from before it was cloned too.
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|(_, _, entry)| seen.insert((entry.id.clone(), entry.host.clone())));
    Ok(futures::stream::iter(all).take(limit).map(|(_, host, entry)| Ok((host, entry))).boxed())
}
