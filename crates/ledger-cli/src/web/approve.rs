//! The diff, the scan and the checks of one version, and then approval of exactly that version.

use ledger_core::{Error, RelPath, printable};
use ledger_review::{Approval, Level, Place, Trust};
use maud::html;

use super::page::{hidden, level};
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::entry::skill_name;
use crate::ui::shell_word;

pub(super) async fn ask(visit: &Visit) -> Outcome<Reply> {
    present(visit, &Trust::load(&visit.ledger).await?, false).await
}

pub(super) async fn act(visit: &Visit) -> Outcome<Reply> {
    let (shown, trust) = (visit.need("digest")?, Trust::load(&visit.ledger).await?);
    let (standing, mut approval) = (trust.find(visit.need("name")?)?, Approval::default());
    if standing.digest.to_string() != shown {
        return present(visit, &trust, true).await;
    }
    (approval.root, approval.path) =
        (visit.get("root").map(String::from), visit.get("path").map(RelPath::new).transpose()?);
    let change = trust.approve(standing, &approval).await?;
    match visit.ledger.undo(&change.by(Visit::origin())).await {
        Err(Error::StalePlan) => present(visit, &Trust::load(&visit.ledger).await?, true).await,
        approved => Ok(super::undo::result(visit, &approved?)),
    }
}

async fn present(visit: &Visit, trust: &Trust<'_>, is_stale: bool) -> Outcome<Reply> {
    let standing = trust.find(visit.need("name")?)?;
    let (changes, findings) = (trust.changes(standing).await?, trust.scan(standing).await?);
    let diffs = futures::future::try_join_all(changes.iter().map(|change| visit.diffs(change))).await?;
    let content = html! {
        h1 { "Review " (visit.skill_link(&standing.root, &standing.skill)) }
        @if is_stale { div.notice.bad role="alert" { p { strong { "Nothing was approved." } " The skill changed after it was shown. This is how it is now." } } }
        p { (level(standing)) " " (printable(&standing.reason)) }
        (super::skill::scan(standing, &findings))
        (super::skill::checks(visit, &trust.checks(standing)))
        h2 { @if standing.approved.is_some() || (standing.place == Place::Draft && !standing.is_new_draft()) { "Since the version last approved" } @else { "Its files" } }
        @if changes.is_empty() { p.dim { "No file differs." } }
        @for (diff, _) in &diffs { (diff) }
        @if standing.level == Level::Blocked {
            div.notice.bad { p { "It is blocked. " code { "skledger trust unblock " (shell_word(standing.name())) } " lifts that." } }
        } @else if diffs.iter().any(|(_, is_whole)| !is_whole) {
            div.notice.warn { p { "Not all of it fits here, so it cannot be approved here. " code { "skledger trust approve " (shell_word(standing.name())) } " shows all of it." } }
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
