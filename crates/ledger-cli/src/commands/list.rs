use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{BOLD, CYAN, MAGENTA, PLAIN, Table, entry};
use crate::when;

/// List the recorded skills
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger list\n  skledger list --deleted")]
pub(crate) struct List {
    /// List the deleted and archived ones instead, under the names that `restore` takes
    #[arg(long)]
    deleted: bool,
}

impl List {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (_, ledger) = context.open().await?;
        let state = ledger.state().await?;
        let mut skills = ledger.skills().await?;
        skills.retain(|skill| skill.deleted == self.deleted);
        let mut table = if self.deleted {
            Table::with_header(&["SKILL", "DELETED", "ACTOR", "ACTION", "ENTRY", "ARCHIVED AS"])
        } else {
            Table::default()
        };
        let mut items = Vec::new();
        for skill in &skills {
            let deletion = state.deletion(skill);
            let mut row = vec![(BOLD, entry::skill_name(&ledger, &skill.root, &skill.path.to_string()))];
            let mut item = json!({"root": skill.root, "skill": skill.path.to_lossy(), "deleted": skill.deleted});
            if self.deleted {
                item["name"] = skill.full_name().into();
                let known = |part: fn(&ledger_core::Entry) -> String| deletion.map_or("-".into(), part);
                row.extend([
                    (CYAN, known(|entry| when::shown(&entry.ts, when::MINUTE))),
                    (PLAIN, known(|entry| entry.actor.to_string())),
                    (PLAIN, known(|entry| ledger_core::printable(entry.action.as_bytes()).into())),
                    (MAGENTA, known(|entry| entry.id.to_string())),
                    (PLAIN, skill.archived_at.as_ref().map(ToString::to_string).unwrap_or_default()),
                ]);
                item["entry"] = json!(deletion.map(|entry| &entry.id));
                item["action"] = json!(deletion.map(|entry| &entry.action));
                item["archived_at"] = json!(skill.archived_at.as_ref().map(|path| path.to_lossy()));
            }
            table.row(row);
            items.push(item);
        }
        match (skills.is_empty(), self.deleted) {
            (true, true) => context.out.line("No skill is recorded as deleted."),
            (true, false) => context.out.line("No skill is recorded."),
            _ => table.print(&mut context.out),
        }
        if self.deleted {
            let pending = ledger.status().await?.entries;
            let gone: Vec<_> =
                pending.into_iter().filter(|entry| entry.action == ledger_core::action::DELETE).collect();
            if !gone.is_empty() {
                let restore = context.notices.command("restore SKILL");
                context
                    .out
                    .line(format!("Deleted too, and not recorded yet; `{restore}` brings one back all the same:"));
                entry::print_list(&mut context.out, &ledger, &gone).await?;
            }
        }
        context.out.json(&items);
        Ok(())
    }
}
