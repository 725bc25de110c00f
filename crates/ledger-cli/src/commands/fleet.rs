use clap::Args;
use skledger::{FleetReport, HostReport};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::style::{BOLD, CYAN, DIM, MAGENTA, PLAIN};
use crate::ui::{Out, Table, time};

/// Show each host's last sync, and the skills that differ
#[derive(Args)]
#[command(after_help = "Example:\n  skledger fleet")]
pub(crate) struct Fleet {}

impl Fleet {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let fleet = context.skledger.fleet().await?;
        if fleet.hosts.is_empty() {
            context.out.line("No host has synced yet.");
        } else {
            print_hosts(&mut context.out, &fleet);
            print_differences(&mut context.out, &fleet.hosts);
        }
        context.out.json(&fleet);
        Ok(())
    }
}

fn print_hosts(out: &mut Out, fleet: &FleetReport) {
    let mut table = Table::with_header(&["HOST", "LAST SYNC", "ENTRIES", "SKILLS", ""]);
    for host in &fleet.hosts {
        let note = if host.host == fleet.own_host { "this machine" } else { "" };
        table.row([
            (BOLD, host.host.clone()),
            (CYAN, time::shown(host.last_sync.as_deref().unwrap_or("-"), time::MINUTE)),
            (PLAIN, host.entries.to_string()),
            (PLAIN, host.skills.to_string()),
            (DIM, note.into()),
        ]);
    }
    table.print(out);
}

fn print_differences(out: &mut Out, hosts: &[HostReport]) {
    let splits = HostReport::splits(hosts);
    out.line(if splits.is_empty() { "No skill differs between hosts." } else { "Skills that differ:" });
    let mut table = Table::indented();
    for (skill, versions) in splits {
        for (index, (version, hosts)) in versions.into_iter().enumerate() {
            let name = if index == 0 { skill } else { "" };
            table.row([
                (BOLD, name.into()),
                (MAGENTA, version.map_or("absent".into(), |version| version.short())),
                (PLAIN, hosts.join(", ")),
            ]);
        }
    }
    table.print(out);
}
