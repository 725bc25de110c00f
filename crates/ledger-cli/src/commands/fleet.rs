use clap::Args;
use ledger_objstore::HostReport;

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
        let hosts = remote::fleet(&store).await?;
        context.out.json(&hosts);
        if hosts.is_empty() {
            context.out.line("No host has synced yet.");
            return Ok(());
        }
        let mut table = Table::with_header(&["HOST", "LAST SYNC", "ENTRIES", "SKILLS", ""]);
        for host in &hosts {
            table.row([
                (BOLD, host.host.clone()),
                (CYAN, when::shown(host.last_sync.as_deref().unwrap_or("-"), when::MINUTE)),
                (PLAIN, host.entries.to_string()),
                (PLAIN, host.skills.to_string()),
                (DIM, if host.host == store.config().host() { "this machine" } else { "" }.into()),
            ]);
        }
        table.print(&mut context.out);
        let (splits, mut table) = (HostReport::splits(&hosts), Table::indented());
        context.out.line(if splits.is_empty() { "No skill differs between hosts." } else { "Skills that differ:" });
        for (skill, versions) in splits {
            for (index, (version, names)) in versions.into_iter().enumerate() {
                table.row([
                    (BOLD, if index == 0 { skill } else { "" }.into()),
                    (MAGENTA, version.map_or("absent".into(), |version| version.short())),
                    (PLAIN, names.join(", ")),
                ]);
            }
        }
        table.print(&mut context.out);
        Ok(())
    }
}
