//! Undo and restore: the real plan first, and then exactly that plan or nothing.

use ledger_core::{Conflict, Decision, Error, Omission, Undo, Undone, printable};
use maud::{Markup, html};

use super::page::{hidden, tone};
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::{count, outcome, plan};
use crate::when;

const FIELDS: [&str; 7] = ["id", "session", "batch", "skill", "latest_deletions", "only_deletions", "force"];
const LISTED: usize = 30;

/// What is asked for, and the verb for it.
fn request(visit: &Visit) -> Outcome<(Undo, &'static str)> {
    let (undo, verb) = match (visit.get("session"), visit.get("batch"), visit.get("skill")) {
        (Some(session), ..) => (Undo::session(session), "Undo"),
        (_, Some(batch), _) => (Undo::batch(batch), "Undo"),
        (.., Some(skill)) => (Undo::deleted_skill(skill), "Restore"),
        _ if visit.get("latest_deletions").is_some() => (Undo::latest_deletions(), "Restore"),
        _ => (Undo::entries([visit.need("id")?]), "Undo"),
    };
    Ok((
        undo.by(Visit::origin())
            .only_deletions(visit.get("only_deletions").is_some())
            .force(visit.get("force").is_some()),
        verb,
    ))
}

pub(super) async fn ask(visit: &Visit) -> Outcome<Reply> {
    present(visit, false).await
}

pub(super) async fn act(visit: &Visit) -> Outcome<Reply> {
    let shown = visit.need("plan")?.parse()?;
    match visit.ledger.undo(&request(visit)?.0.expecting(shown)).await {
        Err(Error::StalePlan | Error::Conflict(_)) => present(visit, true).await,
        undone => Ok(result(visit, &undone?)),
    }
}

/// Goes on to what was appended, unless the files turned out not to be as asked.
pub(super) fn result(visit: &Visit, undone: &Undone) -> Reply {
    if !undone.plan.omissions.iter().any(Omission::is_failure) {
        return visit.done(&undone.entries);
    }
    let title = "Not all is as asked";
    let content = html! {
        h1 { (title) }
        (warnings(&outcome::omissions(&visit.ledger, &undone.plan.omissions)))
        p { a href=(visit.link("/", &[])) { "The timeline" } " shows what was changed." }
    };
    Reply::Page(422, title.into(), content)
}

fn warnings(sentences: &[String]) -> Markup {
    html! { @for sentence in sentences { div.notice.warn role="alert" { p { (printable(sentence)) } } } }
}

async fn present(visit: &Visit, is_stale: bool) -> Outcome<Reply> {
    let ((undo, verb), fields) = (request(visit)?, visit.pairs(&FIELDS));
    let plan = visit.ledger.plan(&undo).await?;
    let (conflicts, title) = (
        plan.conflicts().count(),
        format!(
            "{verb} {}",
            visit.get("skill").map_or_else(|| count(plan.targets.len(), "change"), |name| printable(name).into())
        ),
    );
    let mut sentences = outcome::omissions(&visit.ledger, &plan.omissions);
    sentences.extend(outcome::kept_levels(&visit.ledger, &plan).await?);
    let has_only_copy = plan.conflicts().any(|step| step.decision == Decision::Conflict(Conflict::Redacted));
    let content = html! {
        h1 { (title) }
        @if is_stale { div.notice.bad role="alert" { p { strong { "Nothing was changed just now." } " The files changed after the plan was shown. This is the plan now." } } }
        @if !plan.targets.is_empty() { section.card { (visit.entry_rows(&plan.targets[..plan.targets.len().min(LISTED)], when::MINUTE).await?) } }
        @if plan.targets.len() > LISTED { p.dim { "and " (plan.targets.len() - LISTED) " more" } }
        h2 { "Plan" }
        @if !plan.steps.is_empty() || !plan.refs.is_empty() { section.card { ul.rows {
            @for (step, path) in plan::listed(&visit.ledger, &plan) {
                @let (_, verb, why) = plan::describe(step);
                li.row { span.tag.(tone(verb)) { (verb) } span.name { (printable(&path)) } span.dim.summary { (why) } }
            }
            @for name in plan.refs.keys() { li.row { span.tag { "reset" } span.name { (printable(name)) } span.dim.summary { "this record goes back to what it was" } } }
        } } }
        (warnings(&sentences))
        @if conflicts > 0 { div.notice.bad.split role="alert" {
            p { strong { (count(conflicts, "path")) " in conflict." } " One conflict refuses all of it. You can take the old version; " @if has_only_copy { "a redacted file is then lost for good." } @else { "the present one stays in the log." } }
            @if visit.get("force").is_none() { a.button href=(visit.link("/undo", &[&fields[..], &[("force", "1")]].concat())) { "See that plan…" } }
        } } @else if plan.is_empty() {
            div.notice { p { (outcome::nothing_to_do(&plan, outcome::AS_THEY_WERE)) } }
        } @else { form.actions method="post" action=(visit.link("/undo", &[])) {
            (hidden(&fields)) (hidden(&[("plan", &plan.fingerprint().to_string())]))
            button.primary { (verb) }
            a href=(visit.link("/", &[])) { "Cancel" }
            @if plan.steps.iter().all(|step| step.decision != Decision::Destroy) {
                span.dim { "The present state is recorded first, so this can be undone too." }
            }
        } }
    };
    Ok(Reply::Page(if is_stale { 409 } else { 200 }, title, content))
}
