//! What the front page puts first: mass deletions, gaps, skills that wait for review, and unrecorded changes.

use maud::{Markup, html};
use skledger::front_end::count;
use skledger::{Entry, Gap, MassDeletion, Place, Result, Standing, action, printable};

use super::page::{Rows, entry_rows, first, skill_link, with_code};
use super::visit::Visit;
use crate::ui::time;

const NAMED: usize = 5;

/// What the front page has besides the entries.
pub(super) struct Attention {
    /// The newest alarm, which goes above all else.
    pub(super) urgent: Markup,
    /// The rest, which goes beside the entries where there is room.
    pub(super) others: Markup,
}

pub(super) async fn notices(visit: &Visit) -> Result<Attention> {
    let status = visit.skledger.status().await?;
    // History must stay readable when a root is not, so this failure is only shown.
    let trust = visit.skledger.list_trust().await;
    let urgent = html! { @if let Some(newest) = status.alarms.first() { (mass_deletion(visit, newest)) } };
    let others = html! {
        @for deletion in status.alarms.iter().skip(1) { (mass_deletion(visit, deletion)) }
        @for warning in &status.warnings { div.notice.warn { p { (with_code(warning)) } } }
        @if !status.pending.is_empty() { (unrecorded(visit, &status.pending).await?) }
        @if !status.gaps.is_empty() { (gaps(&status.gaps)) }
        @if let Ok(trust) = &trust {
            (waiting_for_review(visit, trust.unapproved().filter(|standing| standing.place != Place::Held).collect()))
        }
        @if let Err(error) = &trust { div.notice.bad { p { (printable(&error.to_string())) } } }
    };
    Ok(Attention { urgent, others })
}

fn mass_deletion(visit: &Visit, deletion: &MassDeletion) -> Markup {
    let skills = &deletion.skills;
    let undo = visit.link("/undo", &[("batch", &deletion.batch), ("only_deletions", "1")]);
    html! {
        div.notice.bad.split {
            p {
                strong { (count(skills.len(), "skill")) " deleted at once" }
                " on " (time::shown(&deletion.ts, time::MINUTE)) ": "
                @for (index, (root, skill)) in first(skills, NAMED).iter().enumerate() {
                    @if index > 0 { ", " }
                    (skill_link(visit, root, skill))
                }
                @if skills.len() > NAMED { " and " (skills.len() - NAMED) " more" }
            }
            a.button href=(undo) { "Bring them back…" }
        }
    }
}

fn gaps(gaps: &[Gap]) -> Markup {
    html! {
        div.notice.warn {
            p { strong { (count(gaps.len(), "gap")) " in the protection of your skills." } " " code { "skledger doctor" } " has the fixes." }
            ul.plain { @for gap in first(gaps, NAMED) { li { (printable(&gap.problem)) } } }
        }
    }
}

fn waiting_for_review(visit: &Visit, skills: Vec<&Standing>) -> Markup {
    if skills.is_empty() {
        return html! {};
    }
    html! {
        div.notice.warn {
            p { strong { (count(skills.len(), "skill")) " not approved" } }
            ul.plain {
                @for standing in first(&skills, NAMED) {
                    li.split {
                        span {
                            (skill_link(visit, &standing.root, &standing.skill)) " "
                            span.dim { (printable(&standing.reason)) }
                        }
                        a href=(visit.link("/approve", &[("name", &standing.name())])) { "Review…" }
                    }
                }
            }
            @if skills.len() > NAMED { a href=(visit.link("/skills", &[])) { "All " (skills.len()) } }
        }
    }
}

async fn unrecorded(visit: &Visit, pending: &[Entry]) -> Result<Markup> {
    Ok(html! {
        div.notice {
            p {
                strong { (count(pending.len(), "change")) " not recorded yet." } " "
                code { "skledger record" } " or " code { "skledger watch" } " records them."
            }
            (entry_rows(visit, &visit.history, first(pending, NAMED), Rows::OfOneWriter).await?)
            @if pending.iter().any(|entry| entry.action == action::DELETE && !entry.is_by_git()) {
                a.button href=(visit.link("/undo", &[("latest_deletions", "1")])) { "Bring back what was deleted…" }
            }
        }
    })
}
