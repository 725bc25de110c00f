//! The skills, one skill, and one of its files.

use futures::{StreamExt, TryStreamExt};
use ledger_core::{Content, Error, Filter, Node, Point, RelPath, Skill, Tree, printable};
use ledger_review::{CheckRecord, Finding, Place, Standing, Trust};
use maud::{Markup, html};

use super::diff::readable;
use super::page::{level, tone};
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::entry::skill_name;
use crate::ui::review::{LINK, check_result};
use crate::when;

const HISTORY: usize = 20;
const MOST_LINES: usize = 20_000;

pub(super) async fn list(visit: &Visit) -> Outcome<Reply> {
    let (trust, state) = (Trust::load(&visit.ledger).await?, visit.ledger.state().await?);
    let (approved, waiting): (Vec<_>, Vec<_>) = trust.all().iter().partition(|standing| standing.is_approved());
    let mut gone = visit.ledger.skills().await?;
    gone.retain(|skill| trust.all().iter().all(|standing| standing.name() != skill.full_name()));
    let rows = |title: &str, all: &[&Standing]| {
        html! { @if !all.is_empty() {
            h2 { (title) }
            section.card { ul.rows { @for standing in all { li.row {
                (level(standing)) (visit.skill_link(&standing.root, &standing.skill)) span.dim.summary { (printable(&standing.reason)) }
                @if !standing.is_approved() { a.end href=(visit.link("/approve", &[("name", &standing.name())])) { "Review…" } }
            } } } }
        } }
    };
    let content = html! {
        h1 { "Skills" }
        @if trust.all().is_empty() && gone.is_empty() { div.notice { p { "No skills yet. " code { "skledger root add DIR" } " tracks a folder of them." } } }
        (rows("Not approved", &waiting))
        @if !gone.is_empty() {
            h2 { "Deleted" }
            section.card { ul.rows { @for skill in &gone { li.row {
                span.tag.bad { @if skill.archived_at.is_some() { "archived" } @else { "deleted" } }
                (visit.skill_link(&skill.root, &skill.path.to_string()))
                span.dim.summary { @match state.deletion(skill) {
                    Some(entry) => { (printable(&format!("{} by {}", when::shown(&entry.ts, when::MINUTE), entry.actor))) }
                    None => { @if !skill.deleted { "not recorded yet" } }
                } }
                a.end href=(visit.link("/undo", &[("skill", &skill.full_name())])) { "Restore…" }
            } } } }
        }
        (rows("Approved", &approved))
    };
    super::show("Skills", content)
}

pub(super) fn scan(standing: &Standing, findings: &[Finding]) -> Markup {
    html! {
        h2 { "Scan" }
        @if findings.is_empty() { p.dim { "No findings. That is no proof of safety." } } @else { section.card { ul.rows {
            @for finding in findings { li.row {
                span.tag.bad { (finding.rule) } span.name { (finding.file) ":" (finding.line) } span.dim.summary { (printable(&finding.excerpt)) }
            } }
        } } }
        @if standing.is_link() { p.notice.warn { (LINK) } }
    }
}

pub(super) fn checks(visit: &Visit, all: &[CheckRecord]) -> Markup {
    html! {
        h2 { "Checks" }
        @if all.is_empty() { p.dim { "None. " code { "skledger check run --skill SKILL -- CMD" } " runs one." } } @else { section.card { ul.rows {
            @for check in all.iter().rev() { li.row {
                time.dim { (printable(&when::shown(&check.ts, when::MINUTE))) }
                span.tag.(tone(if check.stale { "skip" } else if check.passed { "passed" } else { "conflict" })) { (check_result(check)) }
                code.summary { (printable(&check.command.join(" "))) }
                @for (name, digest) in [("stdout", check.stdout), ("stderr", check.stderr), ("manifest", check.manifest)] {
                    a href=(visit.link("/file", &[("sha256", &digest.to_string()), ("path", name)])) { (name) }
                }
            } }
        } } }
    }
}

pub(super) async fn show(visit: &Visit) -> Outcome<Reply> {
    let (ledger, name, at) = (&visit.ledger, visit.need("name")?, visit.get("at"));
    let (trust, state) = (Trust::load(ledger).await?, ledger.state().await?);
    let standing = trust.find(name).ok();
    let mut filter = Filter::default();
    filter.skill = Some(name.into());
    let history: Vec<_> = match ledger.history(filter).await {
        Err(Error::NotFound { .. }) if standing.is_some() => Vec::new(),
        entries => entries?.take(HISTORY + 1).try_collect().await?,
    };
    // A skill that has moved since is known only to history.
    let (root, path) = name.split_once(':').unwrap_or_default();
    let skill =
        Skill::resolve(name, &state.skills()).or_else(|_| RelPath::new(path).map(|path| Skill::live(root, path)))?;
    let (version, files) = match (at, standing, state.deletion(&skill)) {
        (Some(id), ..) => (
            format!("just after {id}"),
            ledger.roots_at(&Point::Entry(id.into())).await?.remove(&skill.root).unwrap_or_default(),
        ),
        (_, Some(draft), _) if draft.place != Place::Live => ("in the store".into(), draft.files().clone()),
        (_, Some(new), _) if !state.tree(&skill.root).is_skill(&skill.path) => {
            ("not recorded yet".into(), new.files().clone())
        }
        (.., Some(deletion)) => ("when it was deleted".into(), Tree::from_items(&deletion.before)?),
        _ => ("as last recorded".into(), state.tree(&skill.root).clone()),
    };
    let is_draft = standing.is_some_and(|standing| standing.place == Place::Draft);
    let files = files.iter().filter(|(path, node)| !node.is_dir() && (is_draft || path.is_within(&skill.path)));
    let title = skill_name(ledger, &skill.root, &skill.path.to_string());
    let content = html! {
        div.split {
            h1.name { (title) }
            @match standing {
                Some(standing) if !standing.is_approved() => a.button.primary href=(visit.link("/approve", &[("name", name)])) { "Review…" },
                None if state.skills().contains(&skill) => a.button.primary href=(visit.link("/undo", &[("skill", name)])) { "Restore…" },
                _ => {}
            }
        }
        p { @match standing {
            Some(standing) => { (level(standing)) " " (printable(&standing.reason)) span.dim { " · source " (standing.source) " · digest " (standing.digest.short()) } }
            None => { span.tag.bad { "not in its root" } @if let Some(to) = history.first().and_then(|entry| entry.moved_to.as_ref()) { " It moved to " (visit.skill_link(&skill.root, to)) "." } }
        } }
        h2 { "Files " span.dim { (printable(&version)) } }
        section.card { ul.rows { @for (path, node) in files { li {
            @let (shown, url) = (path.to_string(), node.digest().map(|digest| digest.to_string()));
            a.row href=[url.map(|digest| visit.link("/file", &[("sha256", &digest), ("path", &shown)]))] {
                span.name { (path.relative_to(&skill.path).unwrap_or(path.clone())) }
                span.dim.summary { @match node {
                    Node::Link { target } => { "link to " (printable(target)) }
                    _ => { @if node.mode().is_some_and(|mode| mode & 0o100 != 0) { "executable" } }
                } }
            }
        } } } }
        @if let Some(standing) = standing { (scan(standing, &trust.scan(standing).await?)) (checks(visit, &trust.checks(standing))) }
        h2 { "History" }
        @if history.is_empty() { p.dim { "No entry is about it alone yet." } } @else { section.card { (visit.entry_rows(&history[..history.len().min(HISTORY)], when::MINUTE).await?) } }
        @if history.len() > HISTORY { a.button href=(visit.link("/", &[("skill", name)])) { "All of it" } }
    };
    super::show(title, content)
}

/// A blob is only ever shown as escaped text.
pub(super) async fn file(visit: &Visit) -> Outcome<Reply> {
    let (digest, path) = (visit.need("sha256")?.parse()?, visit.get("path").unwrap_or("A file"));
    let content = html! {
        h1.name { (printable(path)) }
        @match visit.ledger.file_content(digest).await? {
            Content::Text(text) => {
                @let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
                section.card { table.diff { @for (index, line) in lines.iter().take(MOST_LINES).enumerate() { tr { td.number { (index + 1) } td.code { (readable(line)) } } } } }
                @if lines.len() > MOST_LINES { p.notice.warn { (lines.len() - MOST_LINES) " more lines are not shown." } }
            }
            Content::Unavailable(why) => p.notice.warn { "It cannot be shown: " (why) "." },
            _ => p.notice { "It is binary, or too large to show." },
        }
        p.dim.name { "sha256 " (digest) }
    };
    super::show(path, content)
}
