//! The hosts, and the skills that differ between them.

use ledger_core::printable;
use ledger_objstore::HostReport;
use maud::html;

use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::count;
use crate::{remote, when};

pub(super) async fn show(visit: &Visit) -> Outcome<Reply> {
    let hosts = remote::fleet(&visit.store).await?;
    let splits = HostReport::splits(&hosts);
    let content = html! {
        h1 { "Fleet" }
        @if hosts.is_empty() { div.notice { p { "No host has synced yet. " code { "skledger sync" } " copies this one's history." } } } @else {
            section.card { ul.rows { @for host in &hosts { li.row {
                a.name href=(visit.link("/", &[("host", &host.host)])) { (printable(&host.host)) }
                @if host.host == visit.store.config().host() { span.tag { "this machine" } }
                span.dim.summary { (count(host.skills, "skill")) ", " (count(host.entries as usize, "entry")) }
                span.end.dim { "last sync " (when::shown(host.last_sync.as_deref().unwrap_or("never"), when::MINUTE)) }
            } } } }
            h2 { "Skills that differ" }
            @if splits.is_empty() { p.dim { "None." } }
            @for (skill, versions) in splits { section.card {
                div.head { strong.name { (printable(skill)) } }
                ul.rows { @for (version, names) in versions { li.row {
                    @match version { Some(version) => span.tag { (version.short()) }, None => span.tag.bad { "absent" } }
                    span.summary { @for (index, name) in names.iter().enumerate() {
                        @if index > 0 { ", " }
                        a href=[version.map(|_| visit.link("/", &[("host", name), ("skill", skill)]))] { (printable(name)) }
                    } }
                } } }
            } }
        }
    };
    super::show("Fleet", content)
}
