//! Undo and restore: the real plan first, and then exactly that plan or nothing.

use maud::{Markup, html};
use skledger::front_end::{count, describe_step};
use skledger::{
    ChangeReport, ChangeRequest, Conflict, Decision, Digest, ErrorKind, History, OmissionReason, Plan, RestoreRequest,
    Result, UndoOptions, UndoRequest, printable,
};

use super::page::{Rows, entry_rows, first, hidden, tone, with_code};
use super::visit::{Reply, Visit, user_of_the_page};
use crate::ui::plan::{NOTHING_TO_UNDO, listed_steps, nothing_to_do};

/// The fields that say what to take back. The form passes them on.
const FIELDS: [&str; 9] =
    ["id", "session", "batch", "skill", "latest_deletions", "only_deletions", "certain", "with_git", "force"];
const LISTED_ENTRIES: usize = 30;

pub(super) async fn ask(visit: &Visit) -> Result<Reply> {
    present(visit, false).await
}

pub(super) async fn act(visit: &Visit) -> Result<Reply> {
    let shown_plan = visit.need("plan")?.parse()?;
    match visit.skledger.change(request(visit, Some(shown_plan))?).await {
        Err(error) if matches!(error.kind(), ErrorKind::StalePlan | ErrorKind::Conflict) => present(visit, true).await,
        result => after_change(visit, result),
    }
}

fn request(visit: &Visit, expected_plan: Option<Digest>) -> Result<ChangeRequest> {
    let mut options = UndoOptions::default();
    options.force = visit.has("force");
    options.with_git = visit.has("with_git");
    options.expected_plan = expected_plan;
    options.who = user_of_the_page();
    let mut undo = if let Some(session) = visit.get("session") {
        UndoRequest::session(session)
    } else if let Some(batch) = visit.get("batch") {
        UndoRequest::batch(batch)
    } else if visit.has("skill") || visit.has("latest_deletions") {
        let mut restore = visit.get("skill").map_or_else(RestoreRequest::all, RestoreRequest::skill);
        restore.options = options;
        return Ok(restore.into());
    } else {
        UndoRequest::entries([visit.need("id")?])
    };
    undo.only_deletions = visit.has("only_deletions");
    undo.only_certain = visit.has("certain");
    undo.options = options;
    Ok(undo.into())
}

/// Goes on to what was appended, unless the files turned out not to be as asked.
pub(super) fn after_change(visit: &Visit, result: Result<ChangeReport>) -> Result<Reply> {
    let error = match result {
        Ok(report) => {
            return Ok(Reply::SeeOther(match report.entries.last() {
                Some(last) => visit.link("/entry", &[("id", last.id.as_str()), ("done", "1")]),
                None => visit.link("/", &[]),
            }));
        }
        Err(error) => error,
    };
    let (ErrorKind::Incomplete, Some(report)) = (error.kind(), error.report()) else { return Err(error) };
    let title = "Not all is as asked";
    let content = html! {
        h1 { (title) }
        (warnings(&report.warnings))
        p { a href=(visit.link("/", &[])) { "The timeline" } " shows what was changed." }
    };
    Ok(Reply::page(422, title, content))
}

fn warnings(sentences: &[String]) -> Markup {
    html! { @for sentence in sentences { div.notice.warn role="alert" { p { (with_code(sentence)) } } } }
}

async fn present(visit: &Visit, is_stale: bool) -> Result<Reply> {
    let request = request(visit, None)?;
    let verb = if matches!(request, ChangeRequest::Restore(_)) { "Restore" } else { "Undo" };
    let planned = visit.skledger.plan(request).await?;
    let plan = &planned.report.plan;
    let title = match visit.get("skill") {
        Some(skill) => format!("{verb} {}", printable(skill)),
        None => format!("{verb} {}", count(plan.targets.len(), "change")),
    };
    let content = html! {
        h1 { (title) }
        @if is_stale {
            div.notice.bad role="alert" {
                p {
                    strong { "Nothing was changed just now." }
                    " The files or their history changed after the plan was shown. This is the plan now."
                }
            }
        }
        @if !plan.targets.is_empty() {
            @let targets = first(&plan.targets, LISTED_ENTRIES);
            section.card { (entry_rows(visit, &planned.history, targets, Rows::Mixed).await?) }
        }
        @if plan.targets.len() > LISTED_ENTRIES { p.dim { "and " (plan.targets.len() - LISTED_ENTRIES) " more" } }
        (other_plans(visit, plan))
        h2 { "Plan" }
        @if !plan.steps.is_empty() || !plan.refs.is_empty() { section.card { (steps(&planned.history, plan)) } }
        (warnings(&planned.report.warnings))
        @if plan.conflicts().next().is_some() {
            (refusal(visit, plan))
        } @else if plan.is_empty() {
            div.notice { p { (nothing_to_do(plan, NOTHING_TO_UNDO)) } }
        } @else {
            (form(visit, plan, verb))
        }
    };
    Ok(Reply::page(if is_stale { 409 } else { 200 }, title, content))
}

/// Links to the plan without the uncertain entries, and to the one with git's.
fn other_plans(visit: &Visit, plan: &Plan) -> Markup {
    let with = |field| visit.link("/undo", &[&visit.pairs(&FIELDS)[..], &[(field, "1")]].concat());
    let uncertain = plan.targets.iter().filter(|entry| entry.is_uncertain()).count();
    let is_bulk = visit.has("session") || visit.has("batch");
    html! {
        @if uncertain > 0 && is_bulk {
            div.notice.warn.split {
                p { (count(uncertain, "change")) " may be someone else's." }
                a.button href=(with("certain")) { "Leave out what is uncertain…" }
            }
        }
        @if plan.omissions.iter().any(|omission| omission.reason == OmissionReason::ByGit) {
            div.notice.split {
                p { "What git did is left out." }
                a.button href=(with("with_git")) { "Take that back too…" }
            }
        }
    }
}

fn steps(history: &History, plan: &Plan) -> Markup {
    html! {
        ul.rows {
            @for (step, path) in listed_steps(history, plan) {
                @let (verb, why) = describe_step(step);
                li.row {
                    span.tag.(tone(verb)) { (verb) }
                    span.name { (printable(&path)) }
                    span.dim.summary { (why.unwrap_or_default()) }
                }
            }
            @for name in plan.refs.keys() {
                li.row {
                    span.tag { "reset" }
                    span.name { (printable(name)) }
                    span.dim.summary { "this record goes back to what it was" }
                }
            }
        }
    }
}

fn refusal(visit: &Visit, plan: &Plan) -> Markup {
    let has_only_copy = plan.conflicts().any(|step| step.decision == Decision::Conflict(Conflict::Redacted));
    let mut forced = visit.pairs(&FIELDS);
    forced.push(("force", "1"));
    html! {
        div.notice.bad.split role="alert" {
            p {
                strong { (count(plan.conflicts().count(), "path")) " in conflict." }
                " One conflict refuses all of it. You can take the old version; "
                @if has_only_copy { "a redacted file is then lost for good." } @else { "the present one stays in the log." }
            }
            @if !visit.has("force") { a.button href=(visit.link("/undo", &forced)) { "See that plan…" } }
        }
    }
}

fn form(visit: &Visit, plan: &Plan, verb: &str) -> Markup {
    html! {
        form.actions method="post" action=(visit.link("/undo", &[])) {
            (hidden(&visit.pairs(&FIELDS)))
            (hidden(&[("plan", &plan.fingerprint().to_string())]))
            button.primary { (verb) }
            a href=(visit.link("/", &[])) { "Cancel" }
            @if plan.steps.iter().all(|step| step.decision != Decision::Destroy) {
                span.dim { "What it overwrites is recorded first, so this can be undone too." }
            }
        }
    }
}
