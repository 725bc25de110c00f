use clap::Args;
use skledger::{History, ListedSkill};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::style::{BOLD, CYAN, MAGENTA, PLAIN};
use crate::ui::{Out, Table, entry, locks, time};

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
        if self.deleted { list_deleted(context).await } else { list_live(context).await }
    }
}

async fn list_live(context: &mut Context) -> Outcome {
    let skills = context.skledger.list().await?;
    let history = context.skledger.offline_history().await?;
    if skills.is_empty() {
        context.out.line("No skill is recorded.");
    }
    for ListedSkill { skill, locked, .. } in &skills {
        let name = history.short_name(&skill.root, &skill.path.to_string());
        context.out.styled(&[(BOLD, &name), (CYAN, if *locked { "  locked" } else { "" })]);
    }
    let listed = skills.iter().map(|listed| listed.skill.full_name()).collect();
    locks::print_others(&mut context.out, &history, context.skledger.locks().await?, listed);
    context.out.json(&skills);
    Ok(())
}

async fn list_deleted(context: &mut Context) -> Outcome {
    let deleted = context.skledger.list_deleted().await?;
    let history = context.skledger.offline_history().await?;
    let out = &mut context.out;
    if deleted.skills.is_empty() {
        out.line("No skill is recorded as deleted.");
    } else {
        print_deleted(out, &history, &deleted.skills);
    }
    if !deleted.pending.is_empty() {
        out.suggest("Deleted too, and not recorded yet; `skledger restore SKILL` brings one back all the same:");
        entry::print_list(out, &history, &deleted.pending).await?;
    }
    out.json(&deleted);
    Ok(())
}

fn print_deleted(out: &mut Out, history: &History, skills: &[ListedSkill]) {
    let archived = if skills.iter().any(|listed| listed.skill.archived_at.is_some()) { "ARCHIVED AS" } else { "" };
    let mut table = Table::with_header(&["SKILL", "DELETED", "ACTOR", "ACTION", "ENTRY", archived]);
    let is_narrow = out.is_narrow();
    for ListedSkill { skill, deletion, .. } in skills {
        let [when, actor, action, id] = match deletion {
            Some(entry) => [
                time::shown(&entry.ts, if is_narrow { time::DAY } else { time::MINUTE }),
                entry::writer(&entry.actor, entry.agent(), entry.is_uncertain()),
                entry.action.clone(),
                if is_narrow { entry::short_id(&entry.id).into() } else { entry.id.to_string() },
            ],
            // It was archived before the ledger first saw it.
            None => ["-"; 4].map(String::from),
        };
        table.row([
            (BOLD, history.short_name(&skill.root, &skill.path.to_string())),
            (CYAN, when),
            (PLAIN, actor),
            (PLAIN, action),
            (MAGENTA, id),
            (PLAIN, skill.archived_at.as_ref().map(ToString::to_string).unwrap_or_default()),
        ]);
    }
    table.print(out);
}
