//! The hosts, and the skills that differ between them.

use maud::{Markup, html};
use skledger::front_end::count;
use skledger::{Digest, FleetReport, HostReport, Result, printable};

use super::visit::{Reply, Visit};
use crate::ui::time;

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let fleet = visit.skledger.fleet().await?;
    let splits = HostReport::splits(&fleet.hosts);
    let content = html! {
        h1 { "Fleet" }
        @if fleet.hosts.is_empty() {
            div.notice { p { "No host has synced yet. " code { "skledger sync" } " copies this one's history." } }
        } @else {
            section.card { ul.rows { @for host in &fleet.hosts { (host_row(visit, &fleet, host)) } } }
            h2 { "Skills that differ" }
            @if splits.is_empty() { p.dim { "None." } }
            @for (skill, versions) in splits {
                section.card {
                    div.head { strong.name { (printable(skill)) } }
                    ul.rows { @for (version, hosts) in versions { (version_row(visit, skill, version, &hosts)) } }
                }
            }
        }
    };
    Ok(Reply::page(200, "Fleet", content))
}

fn host_row(visit: &Visit, fleet: &FleetReport, host: &HostReport) -> Markup {
    html! {
        li.row {
            a.name href=(visit.link("/", &[("host", &host.host)])) { (printable(&host.host)) }
            @if host.host == fleet.own_host { span.tag { "this machine" } }
            span.dim.summary { (count(host.skills, "skill")) ", " (count(host.entries as usize, "entry")) }
            span.end.dim { "last sync " (time::shown(host.last_sync.as_deref().unwrap_or("never"), time::MINUTE)) }
        }
    }
}

/// The `hosts` that have this `version` of a skill, or lack it.
fn version_row(visit: &Visit, skill: &str, version: Option<Digest>, hosts: &[&str]) -> Markup {
    html! {
        li.row {
            @match version {
                Some(version) => span.tag { (version.short()) },
                None => span.tag.bad { "absent" },
            }
            span.summary {
                @for (index, host) in hosts.iter().enumerate() {
                    @if index > 0 { ", " }
                    @if version.is_some() {
                        a href=(visit.link("/", &[("host", host), ("skill", skill)])) { (printable(host)) }
                    } @else {
                        a { (printable(host)) }
                    }
                }
            }
        }
    }
}
