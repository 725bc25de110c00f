use clap::Args;
use futures::{StreamExt, TryStreamExt};
use ledger_core::Filter;

use crate::context::{ActorName, Context};
use crate::failure::Outcome;
use crate::ui::{Table, entry};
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
    /// How many entries; 0 for all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Show each entry in full, with its diff
    #[arg(short, long)]
    patch: bool,
}

impl Log {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (_, ledger) = context.open().await?;
        let mut filter = Filter::default();
        filter.since = self.since.map(|text| when::time(&text, ledger.now())).transpose()?;
        filter.actor = self.actor.map(Into::into);
        (filter.skill, filter.root, filter.action) = (self.skill, self.root, self.action);
        (filter.session, filter.batch, filter.grep) = (self.session, self.batch, self.grep);

        let limit = if self.limit == 0 { usize::MAX } else { self.limit };
        let mut entries = ledger.history(filter).await?.take(limit);
        let (out, mut table, mut listed) = (&mut context.out, Table::with_header(&entry::LOG_HEADER), 0);
        while !out.is_closed()
            && let Some(entry) = entries.try_next().await?
        {
            listed += 1;
            if out.json {
                out.json_item(&entry);
            } else if self.patch {
                entry::print_full(out, &ledger, &entry).await?;
                out.line("");
            } else {
                table.row(entry::log_row(&ledger, &entry).await?);
                if table.len() >= BLOCK {
                    table.print(out);
                }
            }
        }
        out.end_array();
        match listed {
            0 => out.line("No entries match."),
            _ if self.patch => {}
            _ => table.print(out),
        }
        if listed == limit && out.terminal && !out.json {
            context.notices.note(&format!("these are the newest {limit}; --limit 0 shows all"));
        }
        Ok(())
    }
}
