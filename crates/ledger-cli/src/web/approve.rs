//! The diff, the scan and the checks of one version, and then approval of exactly that version.

use maud::{Markup, html};
use skledger::front_end::shell_word;
use skledger::{ApproveRequest, ErrorKind, Level, Place, Result, Standing, printable};

use super::page::{hidden, level_tag, skill_link};
use super::visit::{Reply, Visit, user_of_the_page};
use super::{diff, skill, undo};

pub(super) async fn ask(visit: &Visit) -> Result<Reply> {
    present(visit, false).await
}

pub(super) async fn act(visit: &Visit) -> Result<Reply> {
    let mut request = ApproveRequest::new(visit.need("name")?);
    request.expected_digest = Some(visit.need("digest")?.parse()?);
    request.root = visit.get("root").map(String::from);
    request.path = visit.get("path").map(String::from);
    request.who = user_of_the_page();
    match visit.skledger.approve(request).await {
        Err(error) if error.kind() == ErrorKind::StalePlan => present(visit, true).await,
        result => undo::after_change(visit, result),
    }
}

async fn present(visit: &Visit, is_stale: bool) -> Result<Reply> {
    let review = visit.skledger.review(visit.need("name")?).await?;
    let standing = &review.standing;
    let mut diffs = Vec::new();
    for change in &review.changes {
        diffs.push(diff::of(&visit.history, change).await?);
    }
    let replaces_a_skill = standing.place == Place::Draft && !standing.is_new_draft();
    let has_earlier_version = standing.approved.is_some() || replaces_a_skill;
    let name = shell_word(standing.name());
    let (new_findings, known_findings) = review.new_and_known_findings();
    let content = html! {
        h1 { "Review " (skill_link(visit, &standing.root, &standing.skill)) }
        @if is_stale {
            div.notice.bad role="alert" {
                p { strong { "Nothing was approved." } " The skill changed after it was shown. This is how it is now." }
            }
        }
        p { (level_tag(standing)) " " (printable(&standing.reason)) }
        (skill::scan(standing, new_findings, known_findings))
        @if let Some(failure) = &review.scanner_failure {
            p.notice.warn { "Only the built-in scan has run: " (printable(failure)) }
        }
        (skill::checks(visit, &review.checks))
        h2 { @if has_earlier_version { "Since the version last approved" } @else { "Its files" } }
        @if diffs.is_empty() { p.dim { "No file differs." } }
        @for diff in &diffs { (diff.markup) }
        @if standing.level == Level::Blocked {
            div.notice.bad { p { "It is blocked. " code { "skledger trust unblock " (name) } " lifts that." } }
        } @else if diffs.iter().any(|diff| !diff.is_whole) {
            div.notice.warn {
                p {
                    "Not all of it fits here, so it cannot be approved here. "
                    code { "skledger trust approve " (name) } " shows all of it."
                }
            }
        } @else if !standing.is_approved() {
            (form(visit, standing))
        }
    };
    let title = format!("Review {}", visit.history.short_name(&standing.root, &standing.skill));
    Ok(Reply::page(if is_stale { 409 } else { 200 }, title, content))
}

fn form(visit: &Visit, standing: &Standing) -> Markup {
    html! {
        form.actions method="post" action=(visit.link("/approve", &[])) {
            (hidden(&[("name", &standing.name()), ("digest", &standing.digest.to_string())]))
            @if standing.is_new_draft() {
                label { "Root" select name="root" { @for root in visit.history.roots() { option { (root) } } } }
                label { "Path" input name="path" placeholder="its name"; }
            }
            button.primary { "Approve" }
            span.dim {
                "Exactly this version, " (standing.digest.short())
                @if standing.place == Place::Live { "." } @else { ". It goes into its root." }
            }
        }
    }
}
