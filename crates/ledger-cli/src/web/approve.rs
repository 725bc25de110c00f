//! The diff, the scan and the checks of one version, and then approval of exactly that version.

use ledger_core::{RelPath, printable};
use ledger_review::{Approval, Level, Place, Trust};
use maud::html;

use super::page::{hidden, level};
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::entry::skill_name;

pub(super) async fn ask(visit: &Visit) -> Outcome<Reply> {
    present(visit, &Trust::load(&visit.ledger).await?, false).await
}

pub(super) async fn act(visit: &Visit) -> Outcome<Reply> {
    let (shown, trust) = (visit.need("digest")?, Trust::record_and_load(&visit.ledger).await?);
    let (standing, mut approval) = (trust.find(visit.need("name")?)?, Approval::default());
    if standing.digest.to_string() != shown {
        return present(visit, &trust, true).await;
    }
    (approval.root, approval.path) =
        (visit.get("root").map(String::from), visit.get("path").map(RelPath::new).transpose()?);
    let change = trust.approve(standing, &approval).await?;
    Ok(visit.done(&visit.ledger.undo(&change.by(Visit::origin())).await?.entries))
}

async fn present(visit: &Visit, trust: &Trust<'_>, is_stale: bool) -> Outcome<Reply> {
    let standing = trust.find(visit.need("name")?)?;
    let (changes, findings) = (trust.changes(standing).await?, trust.scan(standing).await?);
    let content = html! {
        h1 { "Review " (visit.skill_link(&standing.root, &standing.skill)) }
        @if is_stale { div.notice.bad role="alert" { p { strong { "Nothing was approved." } " The skill changed after it was shown. This is how it is now." } } }
        p { (level(standing)) " " (printable(&standing.reason)) }
        h2 { "Scan" }
        @if findings.is_empty() { p.dim { "No findings. That is no proof of safety." } } @else { section.card { ul.rows {
            @for finding in &findings { li.row {
                span.tag.bad { (finding.rule) } span.name { (finding.file) ":" (finding.line) } span.dim.summary { (printable(&finding.excerpt)) }
            } }
        } } }
        (super::skill::checks(&trust.checks(standing)))
        h2 { "Since the version last approved" }
        @if changes.is_empty() { p.dim { "No file differs." } }
        @for change in &changes { (visit.diffs(change).await?) }
        @if standing.level == Level::Blocked {
            div.notice.bad { p { "It is blocked. " code { "skledger trust unblock" } " lifts that." } }
        } @else if !standing.is_approved() { form.actions method="post" action=(visit.link("/approve", &[])) {
            (hidden(&[("name", &standing.name()), ("digest", &standing.digest.to_string())]))
            @if standing.is_new_draft() {
                label { "Root" select name="root" { @for root in visit.ledger.work_tree().roots() { option { (root) } } } }
                label { "Path" input name="path" placeholder="its name"; }
            }
            button.primary { "Approve" }
            span.dim { "Exactly this version, " (standing.digest.short()) @if standing.place == Place::Live { "." } @else { ". It goes into its root." } }
        } }
    };
    Ok(Reply::Page(
        if is_stale { 409 } else { 200 },
        format!("Review {}", skill_name(&visit.ledger, &standing.root, &standing.skill)),
        content,
    ))
}
