//! Marks the words that differ between the lines that left and those that came in their place.

use maud::{Markup, html};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Longer runs are rewrites, where marks would only be noise.
const MOST_WORDS: usize = 2000;

/// The markup of each `removed` line, and of each `added` one.
pub(super) fn mark_changes(removed: &[String], added: &[String]) -> (Vec<Markup>, Vec<Markup>) {
    let mut old = Side::of(removed);
    let mut new = Side::of(added);
    if old.is_worth_comparing() && new.is_worth_comparing() {
        for operation in capture_diff_slices(Algorithm::Myers, &old.words, &new.words) {
            // A lone space between two changed words belongs to the change.
            let is_changed = operation.tag() != DiffTag::Equal || old.words[operation.old_range()] == [" "];
            old.is_changed[operation.old_range()].fill(is_changed);
            new.is_changed[operation.new_range()].fill(is_changed);
        }
    }
    (old.lines(), new.lines())
}

/// Some lines, as words and single other characters.
struct Side<'a> {
    words: Vec<&'a str>,
    /// One for each word.
    is_changed: Vec<bool>,
    /// For each line, the index of the first word after it.
    line_ends: Vec<usize>,
}

impl<'a> Side<'a> {
    fn of(lines: &'a [String]) -> Self {
        let mut words = Vec::new();
        let mut line_ends = Vec::new();
        for line in lines {
            let mut rest = line.as_str();
            while let Some(first) = rest.chars().next() {
                let end_of_word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
                let (word, after) = rest.split_at(end_of_word.max(first.len_utf8()));
                words.push(word);
                rest = after;
            }
            line_ends.push(words.len());
        }
        Self { is_changed: vec![false; words.len()], words, line_ends }
    }

    fn is_worth_comparing(&self) -> bool {
        (1..=MOST_WORDS).contains(&self.words.len())
    }

    fn lines(&self) -> Vec<Markup> {
        let mut lines = Vec::new();
        let mut next_word = 0;
        for &end in &self.line_ends {
            let mut runs = Vec::new();
            for run in self.is_changed[next_word..end].chunk_by(|a, b| a == b) {
                runs.push((run[0], self.words[next_word..next_word + run.len()].concat()));
                next_word += run.len();
            }
            lines.push(html! {
                @for (is_changed, text) in runs {
                    @if is_changed { mark { (text) } } @else { (text) }
                }
            });
        }
        lines
    }
}
