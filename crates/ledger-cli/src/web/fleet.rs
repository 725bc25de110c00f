//! The hosts with their releases and problems, and the skills that differ between them.

use maud::{Markup, html};
use skledger::front_end::count;
use skledger::{Digest, FleetReport, FleetRequest, HostReport, Result, parse_duration, printable};

use super::page;
use super::visit::{Reply, Visit};
use crate::ui::fleet::{concerns_of, releases_of, tags_of};
use crate::ui::time;

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let mut request = FleetRequest::default();
    request.skill = visit.get("skill").map(String::from);
    request.stale = visit.get("stale").map(parse_duration).transpose()?;
    request.with_retired = visit.has("all");
    let fleet = visit.skledger.fleet(request.clone()).await?;
    let splits = HostReport::splits(&fleet.hosts);
    let content = html! {
        h1 { "Fleet" }
        form.filters action="/fleet" {
            (page::hidden(&[("token", &visit.token)]))
            (page::hidden(&visit.pairs(&["all"])))
            (page::text_field("skill", "Versions of the skill", visit.get("skill"), ""))
            (page::text_field("stale", "Silent for", visit.get("stale"), "e.g. 2d"))
            div.actions { button { "Filter" } }
        }
        @for warning in &fleet.warnings { div.notice.bad { p { (printable(warning)) } } }
        @if fleet.hosts.is_empty() && request.stale.is_some() {
            div.notice { p { "No host is silent." } }
        } @else if fleet.hosts.is_empty() && fleet.retired == 0 {
            div.notice { p { "No host has synced yet. " code { "skledger sync" } " copies this one's history." } }
        } @else {
            section.card { ul.rows { @for host in &fleet.hosts { (host_rows(visit, &fleet, host)) } } }
            @if fleet.retired > 0 {
                p.dim { a href=(visit.link("/fleet", &[("all", "1")])) { "Also show " (count(fleet.retired, "retired host")) } }
            }
            h2 { @if request.skill.is_some() { "Who has which version" } @else { "Skills that differ" } }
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

fn host_rows(visit: &Visit, fleet: &FleetReport, host: &HostReport) -> Markup {
    html! {
        li.row {
            a.name href=(visit.link("/", &[("host", &host.host)])) { (printable(&host.host)) }
            @for tag in tags_of(host, &fleet.own_host) { span.tag { (tag) } }
            span.dim.summary {
                (count(host.skills, "skill")) ", " (count(host.entries as usize, "entry"))
                @if !host.releases.is_empty() { "; runs " (printable(&releases_of(host))) }
            }
            span.end.dim { "last sync " (time::shown(host.last_sync.as_deref().unwrap_or("never"), time::MINUTE)) }
        }
        @for (kind, details) in concerns_of(host) {
            li.row.concern { span.tag.(if kind == "damaged" { "bad" } else { "warn" }) { (kind) } span { (printable(&details)) } }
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
