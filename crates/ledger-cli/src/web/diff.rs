//! An entry's diff, within limits that keep the page quick.

use futures::TryStreamExt;
use maud::{Markup, html};
use skledger::front_end::{is_implied_folder, nature_of_change};
use skledger::{DiffLine, Entry, FileDiff, History, Hunk, Result};

use super::text::readable;
use super::words::mark_changes;

const MOST_FILES: usize = 100;
const MOST_LINES_OF_A_FILE: usize = 3000;
const MOST_LINES: usize = 30_000;
const CONTEXT_LINES: usize = 3;

pub(super) struct Diff {
    pub(super) markup: Markup,
    /// Whether it has every changed line.
    pub(super) is_whole: bool,
}

pub(super) async fn of(history: &History, entry: &Entry) -> Result<Diff> {
    let changes = entry.changes();
    let mut diffs = history.diffs(entry.clone());
    let mut files = Vec::new();
    let mut is_whole = true;
    let mut lines_left = MOST_LINES;
    while let Some(diff) = diffs.try_next().await? {
        if is_implied_folder(&diff, &changes) {
            continue;
        }
        if files.len() == MOST_FILES {
            files.push(html! { p.notice.warn { "More files changed than are shown." } });
            is_whole = false;
            break;
        }
        let hunks = diff.hunks(CONTEXT_LINES);
        let lines: usize = hunks.iter().map(|hunk| hunk.lines.len()).sum();
        let shown_lines = lines.min(MOST_LINES_OF_A_FILE).min(lines_left);
        lines_left -= shown_lines;
        is_whole &= shown_lines == lines;
        files.push(html! {
            section.card {
                (heading(&diff))
                @if !hunks.is_empty() { (table(&hunks, shown_lines)) }
                @if shown_lines < lines { p.notice.warn { "The rest of this file's diff is not shown." } }
            }
        });
    }
    Ok(Diff { markup: html! { @for file in files { (file) } }, is_whole })
}

fn heading(diff: &FileDiff) -> Markup {
    let (added, removed) = diff.line_counts();
    html! {
        div.head {
            @if let Some(from) = &diff.moved_from { span.name { (from) " →" } }
            strong.name { (diff.path) }
            @if diff.before.is_none() { span.tag.good { "new" } }
            @if diff.after.is_none() { span.tag.bad { "removed" } }
            @if let Some(nature) = nature_of_change(diff) { span.dim { (nature) } }
            @if added + removed > 0 { span.end.dim { "+" (added) " −" (removed) } }
        }
    }
}

/// The first `most_lines` lines of `hunks`.
fn table(hunks: &[Hunk], most_lines: usize) -> Markup {
    let mut bodies = Vec::new();
    let mut lines_left = most_lines;
    for hunk in hunks {
        let lines = &hunk.lines[..hunk.lines.len().min(lines_left)];
        if lines.is_empty() {
            break;
        }
        lines_left -= lines.len();
        let mut rows = Rows { old_number: hunk.old.start, new_number: hunk.new.start, rows: Vec::new() };
        let is_same = |line: &DiffLine| matches!(line, DiffLine::Same(_));
        for run in lines.chunk_by(|a, b| is_same(a) == is_same(b)) {
            rows.add_run(run);
        }
        bodies.push(html! { tbody { @for row in rows.rows { (row) } } });
    }
    html! { table.diff { @for body in bodies { (body) } } }
}

/// The rows of one hunk, with the number of the last line on each side.
struct Rows {
    old_number: usize,
    new_number: usize,
    rows: Vec<Markup>,
}

impl Rows {
    /// `run` is unchanged lines, or changed ones.
    fn add_run(&mut self, run: &[DiffLine]) {
        let mut removed = Vec::new();
        let mut added = Vec::new();
        for line in run {
            match line {
                DiffLine::Removed(text) => removed.push(readable(text)),
                DiffLine::Added(text) => added.push(readable(text)),
                DiffLine::Same(text) => {
                    self.old_number += 1;
                    self.new_number += 1;
                    self.rows.push(row(
                        "same",
                        Some(self.old_number),
                        Some(self.new_number),
                        html! { (readable(text)) },
                    ));
                }
            }
        }
        let (removed, added) = mark_changes(&removed, &added);
        for line in removed {
            self.old_number += 1;
            self.rows.push(row("removed", Some(self.old_number), None, html! { del { (line) } }));
        }
        for line in added {
            self.new_number += 1;
            self.rows.push(row("added", None, Some(self.new_number), html! { ins { (line) } }));
        }
    }
}

fn row(class: &str, old_number: Option<usize>, new_number: Option<usize>, content: Markup) -> Markup {
    html! {
        tr.(class) {
            td.number { @if let Some(number) = old_number { (number) } }
            td.number { @if let Some(number) = new_number { (number) } }
            td.code { (content) }
        }
    }
}
