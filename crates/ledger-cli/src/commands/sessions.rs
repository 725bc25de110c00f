use clap::Args;
use skledger::SessionsRequest;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::session::{short_id, skills_of};
use crate::ui::style::{BOLD, CYAN, MAGENTA, PLAIN};
use crate::ui::{Table, time};

/// List the agent sessions that changed something
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger sessions\n  skledger sessions --agent claude --limit 5")]
pub(crate) struct Sessions {
    /// Only this agent's, such as claude
    #[arg(long)]
    agent: Option<String>,
    /// How many sessions, the latest first; 0 for all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Sessions {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        // An id is shortened so that it differs from all others, listed or not.
        let all = context.skledger.sessions(SessionsRequest::default()).await?;
        let mut listed = all.clone();
        if let Some(agent) = &self.agent {
            listed.retain(|session| session.is_of_agent(agent));
        }
        let matching = listed.len();
        if self.limit > 0 {
            listed.truncate(self.limit);
        }
        let out = &mut context.out;
        out.json_array(&listed);
        if listed.is_empty() {
            let whose = self.agent.map(|agent| format!(" of {agent}")).unwrap_or_default();
            out.suggest(&format!(
                "No session{whose} has changed anything. `skledger hook status` shows which hooks have fired."
            ));
            return Ok(());
        }
        if !out.shows_text() {
            return Ok(());
        }
        let mut ids: Vec<&str> = all.iter().map(|session| &*session.session).collect();
        ids.sort_unstable();
        let is_narrow = out.is_narrow();
        let mut table = Table::with_header(&["SESSION", "AGENT", "LAST CHANGE", "CHANGES", "SKILLS"]).one_line_each();
        for session in &listed {
            // The ids that share the most with this one are next to it.
            let index = ids.partition_point(|id| *id < &*session.session);
            let neighbours = ids.iter().copied().skip(index.saturating_sub(1)).take(3);
            let mut changes = session.entries.to_string();
            if session.uncertain > 0 {
                let mark = if is_narrow { "?" } else { " uncertain" };
                changes += &format!(" ({}{mark})", session.uncertain);
            }
            let mut skills = skills_of(session);
            // A narrow table shows only the start.
            if is_narrow && session.skills.len() > 1 {
                skills = format!("{}: {skills}", session.skills.len());
            }
            table.row([
                (MAGENTA, short_id(&session.session, neighbours).into()),
                (PLAIN, session.agent.clone().unwrap_or(session.actor.to_string())),
                (CYAN, time::shown(&session.ended, time::MINUTE)),
                (PLAIN, changes),
                (BOLD, skills),
            ]);
        }
        table.print(out);
        if listed.len() < matching {
            context.notices.note(&format!("these are the latest {} of {matching}; --limit 0 shows all", listed.len()));
        }
        Ok(())
    }
}
