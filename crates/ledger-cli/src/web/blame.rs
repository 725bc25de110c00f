//! A file, with who last wrote each line.

use maud::{Markup, html};
use skledger::{BlameNote, BlamedLine, FileRequest, Result, printable};

use super::page::{actor_class, first};
use super::skill::MOST_LINES;
use super::text::readable;
use super::visit::{Reply, Visit};
use crate::ui::blame::{OR_EARLIER, Source, has_same_source};

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let name = visit.need("name")?;
    let file = visit.get("file").unwrap_or("SKILL.md");
    let mut request = FileRequest::new(name);
    request.file = Some(file.into());
    let lines = visit.skledger.blame(request).await?;
    let skill = name.split_once(':').map_or(name.into(), |(root, skill)| visit.history.short_name(root, skill));
    let content = html! {
        h1.name { a href=(visit.link("/skill", &[("name", name)])) { (printable(&skill)) } " / " (printable(file)) }
        p.dim { "Each line, with the change that last wrote it." }
        @if lines.iter().any(|line| line.note == Some(BlameNote::OrEarlier)) {
            p.notice.warn { "Note that " (OR_EARLIER) "." }
        }
        section.card {
            table.diff.blame { @for run in first(&lines, MOST_LINES).chunk_by(has_same_source) { (rows(visit, run)) } }
        }
        @if lines.len() > MOST_LINES { p.notice.warn { (lines.len() - MOST_LINES) " more lines are not shown." } }
    };
    Ok(Reply::page(200, format!("Blame {skill}"), content))
}

/// The lines of `run` all come from one change.
fn rows(visit: &Visit, run: &[BlamedLine]) -> Markup {
    let top = &run[0];
    let source = Source::of(top);
    let url = top.id.as_ref().map(|id| visit.link("/entry", &[("id", id.as_str())]));
    let actor = if top.note == Some(BlameNote::Baseline) { None } else { Some(actor_class(top.actor.as_str())) };
    html! {
        tbody {
            @for (index, line) in run.iter().enumerate() {
                tr {
                    @if index == 0 {
                        td.source rowspan=(run.len()) {
                            a href=[&url] { (printable(&source.id)) } " "
                            span.dim { (printable(&source.day)) } " "
                            @if let Some(actor) = actor { span.dot.(actor) {} " " }
                            (printable(&source.who))
                        }
                    }
                    td.number { (line.line) }
                    td.code { (readable(line.text.as_bytes())) }
                }
            }
        }
    }
}
