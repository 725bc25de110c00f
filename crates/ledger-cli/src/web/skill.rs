//! The skills, one skill, and one of its files.

use std::collections::BTreeSet;

use maud::{Markup, html};
use skledger::{
    CheckRecord, Content, Finding, Item, ListedSkill, Node, RelPath, Result, SkillDetails, Standing, printable,
};

use super::page::{Rows, entry_rows, first, level_tag, skill_link};
use super::text::readable;
use super::visit::{Reply, Visit};
use crate::ui::review::{LINK, check_result};
use crate::ui::{entry, time};

pub(super) const MOST_LINES: usize = 20_000;

pub(super) async fn list(visit: &Visit) -> Result<Reply> {
    let present = visit.skledger.list_trust().await?.skills;
    let (approved, waiting): (Vec<_>, Vec<_>) = present.iter().partition(|standing| standing.is_approved());
    // A skill that is recorded as being there is gone too, if it was deleted since.
    let mut gone = visit.skledger.list().await?;
    gone.extend(visit.skledger.list_deleted().await?.skills);
    let present_names: BTreeSet<String> = present.iter().map(Standing::name).collect();
    gone.retain(|listed| !present_names.contains(&listed.skill.full_name()));
    gone.sort_by(|a, b| a.skill.cmp(&b.skill));
    let content = html! {
        h1 { "Skills" }
        @if present.is_empty() && gone.is_empty() {
            div.notice { p { "No skills yet. " code { "skledger root add DIR" } " tracks a folder of them." } }
        }
        (present_skills(visit, "Not approved", &waiting))
        @if !gone.is_empty() {
            h2 { "Deleted" }
            section.card { ul.rows { @for listed in &gone { (deleted_skill(visit, listed)) } } }
        }
        (present_skills(visit, "Approved", &approved))
    };
    Ok(Reply::page(200, "Skills", content))
}

fn present_skills(visit: &Visit, title: &str, skills: &[&Standing]) -> Markup {
    let row = |standing: &Standing| {
        html! {
            li.row {
                (level_tag(standing))
                (skill_link(visit, &standing.root, &standing.skill))
                span.dim.summary { (printable(&standing.reason)) }
                @if !standing.is_approved() {
                    a.end href=(visit.link("/approve", &[("name", &standing.name())])) { "Review…" }
                }
            }
        }
    };
    html! {
        @if !skills.is_empty() {
            h2 { (title) }
            section.card { ul.rows { @for standing in skills { (row(standing)) } } }
        }
    }
}

fn deleted_skill(visit: &Visit, listed: &ListedSkill) -> Markup {
    let skill = &listed.skill;
    let when = match &listed.deletion {
        Some(deletion) => {
            let who = entry::writer(&deletion.actor, deletion.agent(), deletion.is_uncertain());
            format!("{} by {who}", time::shown(&deletion.ts, time::MINUTE))
        }
        None if skill.deleted => String::new(),
        None => "not recorded yet".into(),
    };
    html! {
        li.row {
            span.tag.bad { @if skill.archived_at.is_some() { "archived" } @else { "deleted" } }
            (skill_link(visit, &skill.root, &skill.path.to_string()))
            span.dim.summary { (printable(&when)) }
            a.end href=(visit.link("/undo", &[("skill", &skill.full_name())])) { "Restore…" }
        }
    }
}

/// `known` are the findings that the version last approved had too.
pub(super) fn scan(standing: &Standing, findings: &[Finding], known: &[Finding]) -> Markup {
    let row = |finding: &Finding| {
        html! {
            li.row {
                span.tag.bad { (printable(finding.rule_name())) }
                span.name { (finding.file) ":" (finding.line) }
                span.dim.summary { (printable(&finding.excerpt)) }
            }
        }
    };
    html! {
        h2 { "Scan" }
        @if findings.is_empty() {
            p.dim { @if known.is_empty() { "No findings." } @else { "No new findings." } " That is no proof of safety." }
        } @else {
            section.card { ul.rows { @for finding in findings { (row(finding)) } } }
        }
        @if !known.is_empty() {
            p.dim { "The version last approved had these too:" }
            section.card { ul.rows { @for finding in known { (row(finding)) } } }
        }
        @if standing.is_link() { p.notice.warn { (LINK) } }
    }
}

/// `checks` are oldest first, and are shown newest first.
pub(super) fn checks(visit: &Visit, checks: &[CheckRecord]) -> Markup {
    html! {
        h2 { "Checks" }
        @if checks.is_empty() {
            p.dim { "None. " code { "skledger check run --skill SKILL -- CMD" } " runs one." }
        } @else {
            section.card { ul.rows { @for check in checks.iter().rev() { (check_row(visit, check)) } } }
        }
    }
}

fn check_row(visit: &Visit, check: &CheckRecord) -> Markup {
    let tone = if check.stale {
        "warn"
    } else if check.passed {
        "good"
    } else {
        "bad"
    };
    html! {
        li.row {
            time.dim { (printable(&time::shown(&check.ts, time::MINUTE))) }
            span.tag.(tone) { (check_result(check)) }
            code.summary { (printable(&check.command.join(" "))) }
            @for (name, digest) in [("stdout", check.stdout), ("stderr", check.stderr), ("manifest", check.manifest)] {
                a href=(visit.link("/file", &[("sha256", &digest.to_string()), ("path", name)])) { (name) }
            }
        }
    }
}

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let name = visit.need("name")?;
    let details = visit.skledger.inspect(name, visit.get("at")).await?;
    let title = visit.history.short_name(&details.root, &details.skill);
    let content = html! {
        div.split {
            h1.name { (title) }
            @if details.standing.as_ref().is_some_and(|standing| !standing.is_approved()) {
                a.button.primary href=(visit.link("/approve", &[("name", name)])) { "Review…" }
            } @else if details.can_be_restored {
                a.button.primary href=(visit.link("/undo", &[("skill", name)])) { "Restore…" }
            }
        }
        p { (how_it_stands(visit, &details)) }
        h2 { "Files " span.dim { (printable(&details.version)) } }
        section.card { ul.rows { @for item in &details.files { (file_row(visit, &details, item)) } } }
        h2 { "History" }
        @if details.entries.is_empty() {
            p.dim { "No entry is about it alone yet." }
        } @else {
            section.card { (entry_rows(visit, &visit.history, &details.entries, Rows::Mixed).await?) }
        }
        @if details.has_earlier_entries { a.button href=(visit.link("/", &[("skill", name)])) { "All of it" } }
        @if let Some(standing) = &details.standing {
            (scan(standing, &details.findings, &[]))
            (checks(visit, &details.checks))
        }
    };
    Ok(Reply::page(200, title, content))
}

fn how_it_stands(visit: &Visit, details: &SkillDetails) -> Markup {
    if let Some(standing) = &details.standing {
        return html! {
            (level_tag(standing)) " " (printable(&standing.reason))
            span.dim { " · source " (standing.source) " · digest " (standing.digest.short()) }
        };
    }
    let moved_to = details.entries.first().and_then(|newest| newest.moved_to.as_ref());
    html! {
        span.tag.bad { "not in its root" }
        @if let Some(to) = moved_to { " It moved to " (skill_link(visit, &details.root, to)) "." }
    }
}

fn file_row(visit: &Visit, details: &SkillDetails, item: &Item) -> Markup {
    let Ok((path, node)) = item.checked() else { return html! {} };
    let in_skill = RelPath::new(&details.skill).ok().and_then(|skill| path.relative_to(&skill)).unwrap_or(path.clone());
    let url = node
        .digest()
        .map(|digest| visit.link("/file", &[("sha256", &digest.to_string()), ("path", &path.to_string())]));
    let is_executable = node.mode().is_some_and(|mode| mode & 0o100 != 0);
    // Blame is of the latest version, and a draft has no history.
    let can_be_blamed = url.is_some() && !visit.has("at") && !details.entries.is_empty() && details.root != "drafts";
    let name = format!("{}:{}", details.root, details.skill);
    html! {
        li.row {
            a.name href=[url] { (in_skill) }
            span.dim.summary {
                @if let Node::Link { target } = node {
                    "link to " (printable(target))
                } @else if is_executable {
                    "executable"
                }
            }
            @if let (true, Ok(file)) = (can_be_blamed, str::from_utf8(in_skill.as_bytes())) {
                a.end href=(visit.link("/blame", &[("name", &name), ("file", file)])) { "Blame" }
            }
        }
    }
}

/// A blob is only ever shown as escaped text.
pub(super) async fn file(visit: &Visit) -> Result<Reply> {
    let digest = visit.need("sha256")?.parse()?;
    let path = visit.get("path").unwrap_or("A file");
    let content = html! {
        h1.name { (printable(path)) }
        @match visit.history.file(digest).await? {
            Content::Text(text) => (numbered_lines(&text)),
            Content::Unavailable(why) => p.notice.warn { "It cannot be shown: " (why) "." },
            _ => p.notice { "It is binary, or too large to show." },
        }
        p.dim.name { "sha256 " (digest) }
    };
    Ok(Reply::page(200, path, content))
}

fn numbered_lines(text: &[u8]) -> Markup {
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    html! {
        section.card {
            table.diff {
                @for (index, line) in first(&lines, MOST_LINES).iter().enumerate() {
                    tr { td.number { (index + 1) } td.code { (readable(line)) } }
                }
            }
        }
        @if lines.len() > MOST_LINES { p.notice.warn { (lines.len() - MOST_LINES) " more lines are not shown." } }
    }
}
