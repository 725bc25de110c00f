//! A diff, with the changed words marked.

use futures::{StreamExt, TryStreamExt};
use ledger_core::{DiffLine, Entry, FileDiff, Hunk, printable};
use maud::{Markup, html};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Visit;
use crate::failure::Outcome;
use crate::ui::summary;

const MOST_FILES: usize = 100;
/// For each file, and ten times that for all.
const MOST_LINES: usize = 3000;
/// Longer runs are rewrites, where marks would only be noise.
const MOST_WORDS: usize = 2000;

/// A line without its end, and with nothing that could reorder or hide text.
pub(super) fn readable(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    line.split(|&byte| byte == b'\t').map(printable).collect::<Vec<_>>().join("\t")
}

/// Words, and single other characters, with the index of their line.
fn words(lines: &[String]) -> (Vec<usize>, Vec<&str>) {
    let mut all = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let mut rest = line.as_str();
        while let Some(first) = rest.chars().next() {
            let (word, after) =
                rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()).max(first.len_utf8()));
            all.push((index, word));
            rest = after;
        }
    }
    all.into_iter().unzip()
}

/// The lines that left and those that came in their place, with what is not in both marked.
fn marked(sides: [Vec<String>; 2]) -> [Vec<Markup>; 2] {
    let split = sides.each_ref().map(|lines| words(lines));
    let mut changed = split.each_ref().map(|(_, words)| vec![false; words.len()]);
    if split.iter().all(|(_, words)| (1..=MOST_WORDS).contains(&words.len())) {
        for operation in capture_diff_slices(Algorithm::Myers, &split[0].1, &split[1].1) {
            // A lone space between two changed words belongs to the change.
            let is_same = operation.tag() == DiffTag::Equal && split[0].1[operation.old_range()] != [" "];
            changed[0][operation.old_range()].fill(!is_same);
            changed[1][operation.new_range()].fill(!is_same);
        }
    }
    [0, 1].map(|side| {
        let ((places, words), changed) = (&split[side], &changed[side]);
        let line = |index: usize| {
            let own: Vec<_> = (places.partition_point(|&place| place < index)
                ..places.partition_point(|&place| place <= index))
                .collect();
            html! { @for run in own.chunk_by(|a, b| changed[*a] == changed[*b]) {
                @let text: String = run.iter().map(|at| words[*at]).collect();
                @if changed[run[0]] { mark { (text) } } @else { (text) }
            } }
        };
        (0..sides[side].len()).map(line).collect()
    })
}

fn hunk(hunk: &Hunk, budget: &mut usize) -> Markup {
    let lines = &hunk.lines[..hunk.lines.len().min(*budget)];
    *budget -= lines.len();
    let (mut numbers, mut rows) = ([hunk.old.start, hunk.new.start], Vec::new());
    let mut row = |class: &str, sides: [bool; 2], content: Markup| {
        [0, 1].into_iter().for_each(|side| numbers[side] += usize::from(sides[side]));
        rows.push(html! { tr.(class) { @for side in [0, 1] { td.number { @if sides[side] { (numbers[side]) } } } td.code { (content) } } });
    };
    for run in lines.chunk_by(|a, b| matches!(a, DiffLine::Same(_)) == matches!(b, DiffLine::Same(_))) {
        let mut sides = [Vec::new(), Vec::new()];
        for line in run {
            match line {
                DiffLine::Same(text) => row("same", [true, true], html! { (readable(text)) }),
                DiffLine::Removed(text) => sides[0].push(readable(text)),
                DiffLine::Added(text) => sides[1].push(readable(text)),
            }
        }
        let [removed, added] = marked(sides);
        removed.into_iter().for_each(|line| row("removed", [true, false], html! { del { (line) } }));
        added.into_iter().for_each(|line| row("added", [false, true], html! { ins { (line) } }));
    }
    html! { @if !rows.is_empty() { tbody { @for row in rows { (row) } } } }
}

/// The markup, and whether it has every changed line.
fn file(diff: &FileDiff, budget: &mut usize) -> (Markup, bool) {
    let (hunks, (added, removed)) = (diff.hunks(3), diff.line_counts());
    let is_whole = hunks.iter().map(|hunk| hunk.lines.len()).sum::<usize>() <= *budget;
    let markup = html! { section.card {
        div.head {
            @if let Some(from) = &diff.moved_from { span.name { (from) " →" } }
            strong.name { (diff.path) }
            @if diff.before.is_none() { span.tag.good { "new" } }
            @if diff.after.is_none() { span.tag.bad { "removed" } }
            @if let Some(nature) = summary::nature(diff) { span.dim { (nature) } }
            @if added + removed > 0 { span.end.dim { "+" (added) " −" (removed) } }
        }
        @if !hunks.is_empty() { table.diff { @for own in &hunks { (hunk(own, budget)) } } }
        @if !is_whole { p.notice.warn { "The rest of this file's diff is not shown." } }
    } };
    (markup, is_whole)
}

impl Visit {
    /// The markup, and whether it leaves nothing out.
    pub(super) async fn diffs(&self, entry: &Entry) -> Outcome<(Markup, bool)> {
        let is_folder = |diff: &FileDiff| crate::ui::only_folders(&diff.before, &diff.after);
        let changes = entry.changes();
        // A folder that comes or goes with its files says nothing more.
        let is_implied = |diff: &FileDiff| {
            is_folder(diff)
                && (diff.before.is_none() || diff.after.is_none())
                && changes.iter().any(|change| change.path.parent() == diff.path)
        };
        let mut diffs =
            self.ledger.diffs(entry).try_filter(|diff| futures::future::ready(!is_implied(diff))).take(MOST_FILES + 1);
        let (mut files, mut left) = (Vec::new(), 10 * MOST_LINES);
        while let Some(diff) = diffs.try_next().await? {
            let mut budget = left.min(MOST_LINES);
            left -= budget;
            files.push(match files.len() < MOST_FILES {
                true => file(&diff, &mut budget),
                false => (html! { p.notice.warn { "More files changed than are shown." } }, false),
            });
            left += budget;
        }
        Ok((html! { @for (file, _) in &files { (file) } }, files.iter().all(|(_, is_whole)| *is_whole)))
    }
}
