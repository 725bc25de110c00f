use std::time::Duration;

use clap::{Args, Subcommand};
use skledger::front_end::count;
use skledger::{FleetReport, FleetRequest, HostReport, parse_duration};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;
use crate::ui::fleet::{concerns_of, releases_of, tags_of};
use crate::ui::style::{BOLD, CYAN, DIM, MAGENTA, PLAIN, RED, YELLOW};
use crate::ui::{Out, Table, time};

/// Show each host's releases and problems, and skills that differ
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:\n  skledger fleet\n  skledger fleet --skill deploy\n  skledger fleet --stale 2d")]
pub(crate) struct Fleet {
    /// Only the hosts that have not synced for this long; exit with 1 if there is one
    #[arg(long, value_name = "SPAN", value_parser = parse_duration)]
    stale: Option<Duration>,
    /// Show who has which version of this skill
    #[arg(long)]
    skill: Option<String>,
    /// Also show retired hosts
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Hide a host that is gone; its history stays, and it shows again if it records anything
    #[command(after_help = "Example:\n  skledger fleet retire laptop-7c1e")]
    Retire {
        /// Its id
        host: String,
        #[command(flatten)]
        who: WhoArgs,
    },
}

impl Fleet {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if let Some(Action::Retire { host, who }) = self.action {
            let report = context.skledger.retire_host(&host, who.who()).await?;
            context
                .out
                .line(format!("{host} is retired. Its history stays, and it shows again if it records anything."));
            context.out.json(&report);
            return Ok(());
        }
        let mut request = FleetRequest::default();
        request.stale = self.stale;
        request.skill.clone_from(&self.skill);
        request.with_retired = self.all;
        let fleet = context.skledger.fleet(request).await?;

        let out = &mut context.out;
        if fleet.hosts.is_empty() {
            let none = if self.stale.is_some() {
                "No host is silent."
            } else if fleet.retired > 0 {
                "Every host is retired."
            } else {
                "No host has synced yet."
            };
            out.line(none);
        } else if self.skill.is_some() {
            print_versions(out, &fleet.hosts);
            print_concerns(out, &fleet.hosts, |kind| kind == "damaged");
        } else {
            print_hosts(out, &fleet);
            print_concerns(out, &fleet.hosts, |_| true);
            if self.stale.is_none() {
                let differs = fleet.hosts.iter().any(|host| !host.differs.is_empty());
                out.line(if differs { "Skills that differ:" } else { "No skill differs between hosts." });
                print_versions(out, &fleet.hosts);
            }
        }
        if fleet.retired > 0 && self.stale.is_none() {
            out.line(format!("Left out: {}, which --all shows.", count(fleet.retired, "retired host")));
        }
        if fleet.hosts.iter().any(|host| host.problem.is_some()) {
            out.suggest("`skledger verify --remote` shows each fault, and what to do about it.");
        }
        out.json(&fleet);
        context.warn_of(&fleet.warnings);
        context.end_check(fleet.failure)
    }
}

fn print_hosts(out: &mut Out, fleet: &FleetReport) {
    let has_releases = fleet.hosts.iter().any(|host| !host.releases.is_empty());
    let mut table =
        Table::with_header(&["HOST", "LAST SYNC", "ENTRIES", "SKILLS", if has_releases { "RELEASES" } else { "" }, ""]);
    for host in &fleet.hosts {
        table.row([
            (BOLD, host.host.clone()),
            (CYAN, time::shown(host.last_sync.as_deref().unwrap_or("-"), time::MINUTE)),
            (PLAIN, host.entries.to_string()),
            (PLAIN, host.skills.to_string()),
            (PLAIN, releases_of(host)),
            (DIM, tags_of(host, &fleet.own_host).join(", ")),
        ]);
    }
    table.print(out);
}

/// They are lines, and no table, since none may be cut short.
fn print_concerns(out: &mut Out, hosts: &[HostReport], is_wanted: impl Fn(&str) -> bool) {
    for host in hosts {
        for (kind, details) in concerns_of(host).into_iter().filter(|(kind, _)| is_wanted(kind)) {
            let style = if kind == "damaged" { RED } else { YELLOW };
            out.styled(&[(BOLD, &host.host), (PLAIN, ": "), (style, kind), (PLAIN, ": "), (PLAIN, &details)]);
        }
    }
}

fn print_versions(out: &mut Out, hosts: &[HostReport]) {
    let mut table = Table::indented();
    for (skill, versions) in HostReport::splits(hosts) {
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
