use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{BOLD, CYAN, DIM, MAGENTA, PLAIN, Table};
use crate::{remote, when};

/// Show each host's last sync, and the skills that differ between hosts
#[derive(Args)]
#[command(after_help = "Example:\n  skledger fleet")]
pub(crate) struct Fleet {}

impl Fleet {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, _) = context.open().await?;
        let bucket = remote::bucket(&store)?;
        let mut hosts = Vec::new();
        for host in bucket.hosts().await? {
            let state = remote::mirror(&store, &bucket, &host.name).await?.state().await?;
            hosts.push((host, state.seq(), state.skill_versions()));
        }
        let all: BTreeSet<_> = hosts.iter().flat_map(|(_, _, skills)| skills.keys()).collect();
        let differs = |skill: &&String| hosts.windows(2).any(|pair| pair[0].2.get(*skill) != pair[1].2.get(*skill));
        let differing: Vec<_> = all.into_iter().filter(differs).collect();

        let (mut table, mut items) = (Table::with_header(&["HOST", "LAST SYNC", "ENTRIES", "SKILLS", ""]), Vec::new());
        for (host, entries, skills) in &hosts {
            let (time, own) = (host.last_sync.map(|time| time.to_string()), host.name == store.config().host());
            let shown = time.as_ref().map_or("-".into(), |time| when::shown(time, when::MINUTE));
            let mark = if own { "this machine" } else { "" };
            table.row([
                (BOLD, host.name.clone()),
                (CYAN, shown),
                (PLAIN, entries.to_string()),
                (PLAIN, skills.len().to_string()),
                (DIM, mark.into()),
            ]);
            let differs: Value =
                differing.iter().map(|&skill| json!({"skill": skill, "version": skills.get(skill)})).collect();
            items.push(json!({"host": host.name, "last_sync": time, "entries": entries, "skills": skills.len(), "differs": differs}));
        }
        context.out.json(&items);
        if hosts.is_empty() {
            context.out.line("No host has synced yet.");
            return Ok(());
        }
        table.print(&mut context.out);
        context.out.line(if differing.is_empty() { "No skill differs between hosts." } else { "Skills that differ:" });
        let mut table = Table::indented();
        for skill in differing {
            let mut by_version = BTreeMap::<_, Vec<&str>>::new();
            hosts.iter().for_each(|(host, _, skills)| {
                by_version
                    .entry(skills.get(skill).map_or("absent".into(), |version| version.short()))
                    .or_default()
                    .push(&host.name)
            });
            for (index, (version, names)) in by_version.into_iter().enumerate() {
                table.row([
                    (BOLD, if index == 0 { skill.clone() } else { String::new() }),
                    (MAGENTA, version),
                    (PLAIN, names.join(", ")),
                ]);
            }
        }
        table.print(&mut context.out);
        Ok(())
    }
}
