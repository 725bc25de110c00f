use std::path::PathBuf;

use clap::Args;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use skledger::{Actor, Error, ErrorKind, FoundEntry, LogRequest};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::entry;
use crate::ui::log::LogTable;

/// List changes, newest first
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger log --since yesterday -p\n  skledger log --skill deploy --agent claude\n  skledger log --grep 'rollout window'\n  skledger log --host all --cursor siem.cursor --json"
)]
pub(crate) struct Log {
    /// Only this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only this root
    #[arg(long)]
    root: Option<String>,
    /// Only changes to this file or folder
    #[arg(long)]
    path: Option<PathBuf>,
    /// Only this actor
    #[arg(long, value_parser = entry::ACTORS)]
    actor: Option<String>,
    /// Only this agent, such as claude
    #[arg(long)]
    agent: Option<String>,
    /// Only this action, such as edit or delete
    #[arg(long)]
    action: Option<String>,
    /// Only this agent session; its id may be shortened
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// With --session, take no session whose id only starts like that
    #[arg(long, requires = "session")]
    whole_id: bool,
    /// Only this scan or command
    #[arg(long, value_name = "ID")]
    batch: Option<String>,
    /// Only from this time on: 2026-12-01, yesterday, 3d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only up to this time; a date means the start of that day
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only changes that add or remove a line with this text, or have it in a path or message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Have --grep match any case; text in lower case does so anyway
    #[arg(short, long, requires = "grep")]
    ignore_case: bool,
    /// Another host's history from the remote, or `all`
    #[arg(long)]
    host: Option<String>,
    /// How many entries; 0 for all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Give every entry that this cursor has not given yet, oldest first, and then move it on
    #[arg(long, value_name = "FILE", conflicts_with = "limit")]
    cursor: Option<PathBuf>,
    /// Show each entry in full, with its diff
    #[arg(short, long)]
    patch: bool,
}

impl Log {
    fn filters_given(&self) -> Vec<&'static str> {
        let filters = [
            ("--skill", self.skill.is_some()),
            ("--root", self.root.is_some()),
            ("--path", self.path.is_some()),
            ("--actor", self.actor.is_some()),
            ("--agent", self.agent.is_some()),
            ("--action", self.action.is_some()),
            ("--session", self.session.is_some()),
            ("--batch", self.batch.is_some()),
            ("--since", self.since.is_some()),
            ("--until", self.until.is_some()),
            ("--grep", self.grep.is_some()),
        ];
        filters.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect()
    }

    fn request(&self) -> LogRequest {
        let mut request = LogRequest::default();
        request.skill.clone_from(&self.skill);
        request.root.clone_from(&self.root);
        request.path.clone_from(&self.path);
        request.actor = self.actor.as_deref().map(Actor::from);
        request.action.clone_from(&self.action);
        request.session.clone_from(&self.session);
        request.whole_session_id = self.whole_id;
        request.batch.clone_from(&self.batch);
        request.since.clone_from(&self.since);
        request.until.clone_from(&self.until);
        request.agent.clone_from(&self.agent);
        request.grep.clone_from(&self.grep);
        request.ignore_case = self.ignore_case;
        request.host.clone_from(&self.host);
        request.limit = if self.limit == 0 { None } else { Some(self.limit) };
        request
    }

    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let Some(file) = &self.cursor else {
            let entries = context.skledger.log(self.request());
            return self.print(context, entries).await;
        };
        let mut new = context.skledger.log_since_cursor(self.request(), file).await?;
        // Whoever quits a pager has not seen the rest.
        context.out.end_paging();
        self.print(context, stream::iter(std::mem::take(&mut new.entries)).map(Ok).boxed()).await?;
        context.warn_of(&new.warnings);
        if context.out.is_closed() {
            return Err(Error::new(
                ErrorKind::Incomplete,
                "not all entries could be written, so the cursor stays where it was",
            )
            .into());
        }
        Ok(new.confirm().await?)
    }

    async fn print(&self, context: &mut Context, mut entries: BoxStream<'_, skledger::Result<FoundEntry>>) -> Outcome {
        let out = &mut context.out;
        let mut table = LogTable::new(out, self.host.is_some());
        let mut block = Vec::new();
        let mut listed = 0;
        while !out.is_closed()
            && let Some(found) = entries.try_next().await?
        {
            listed += 1;
            if out.json {
                out.json_item(&found);
            } else if self.patch {
                entry::print_full(out, &found.history, &found.entry).await?;
                out.line("");
            } else {
                block.push(found);
                if block.len() == LogTable::BLOCK {
                    table.print_block(out, &std::mem::take(&mut block)).await?;
                }
            }
        }
        out.end_array();
        if listed == 0 {
            out.line(self.no_match());
        } else if !block.is_empty() {
            table.print_block(out, &block).await?;
        }
        if listed > 0 && listed == self.limit && self.cursor.is_none() && out.is_terminal && !out.json {
            context.notices.note(&format!("these are the newest {listed}; --limit 0 shows all"));
        }
        Ok(())
    }

    fn no_match(&self) -> String {
        let filters = self.filters_given();
        if self.cursor.is_some() {
            return "No new entries.".into();
        }
        if filters.is_empty() {
            return "No entries match.".into();
        }
        format!("No entries match. Change or leave out {} to see more.", filters.join(" or "))
    }
}
