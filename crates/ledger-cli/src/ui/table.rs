//! Columns that line up, whatever script their text is in, and that fit the terminal. A pipe gets every row whole.

use anstyle::Style;
use skledger::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::out::Out;
use super::style::{DIM, PLAIN};

/// One very long cell does not push every other row to the right.
const WIDEST: usize = 56;
const GAP: usize = 2;
/// No column is narrowed to less than this, so ids and times stay whole.
const NARROWEST: usize = 16;
/// The last column gives way first, down to this.
const ROOM_FOR_THE_LAST: usize = 24;

/// What becomes of a cell that is too wide for the terminal.
#[derive(Clone, Copy, Default, PartialEq)]
enum Overflow {
    #[default]
    Wrap,
    /// For a long list that is only skimmed.
    Cut,
}

#[derive(Default)]
pub(crate) struct Table {
    indent: &'static str,
    overflow: Overflow,
    rows: Vec<Vec<(Style, String)>>,
    /// Of each column's widest cell.
    widths: Vec<usize>,
}

impl Table {
    pub(crate) fn with_header(titles: &[&str]) -> Self {
        let mut table = Self::default();
        table.row(titles.iter().map(|title| (DIM, title.to_string())));
        table
    }

    pub(crate) fn indented() -> Self {
        Self { indent: "  ", ..Self::default() }
    }

    /// Keeps each row to one line. What is cut off is marked with `…`.
    pub(crate) fn one_line_each(self) -> Self {
        Self { overflow: Overflow::Cut, ..self }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        let cells: Vec<_> = cells.into_iter().map(|(style, text)| (style, printable(&text).into_owned())).collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (width, (_, text)) in self.widths.iter_mut().zip(&cells) {
            *width = text.width().max(*width);
        }
        self.rows.push(cells);
    }

    /// Prints the rows so far. Later rows keep at least the same widths, as far as they fit.
    pub(crate) fn print(&mut self, out: &mut Out) {
        let rows = std::mem::take(&mut self.rows);
        let Some(room) = out.width() else {
            let widths: Vec<usize> = self.widths.iter().map(|width| WIDEST.min(*width)).collect();
            for row in &rows {
                self.print_line(out, row, &widths);
            }
            return;
        };
        let widths = fitted(&self.widths, room.saturating_sub(self.indent.len()));
        for row in &rows {
            let cells: Vec<Vec<String>> =
                row.iter().zip(&widths).map(|((_, text), &width)| self.lines_of(text, width)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let piece = |(lines, (style, _)): (&Vec<String>, &(Style, String))| match lines.get(line) {
                    Some(text) => (*style, text.clone()),
                    None => (PLAIN, String::new()),
                };
                self.print_line(out, &cells.iter().zip(row).map(piece).collect::<Vec<_>>(), &widths);
            }
        }
    }

    fn lines_of(&self, text: &str, width: usize) -> Vec<String> {
        if text.width() <= width {
            return vec![text.into()];
        }
        match self.overflow {
            Overflow::Wrap => {
                let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
                textwrap::wrap(text, options).into_iter().map(String::from).collect()
            }
            Overflow::Cut => vec![cut(text, width)],
        }
    }

    fn print_line(&self, out: &mut Out, cells: &[(Style, String)], widths: &[usize]) {
        let mut line = self.indent.to_owned();
        // A column that is empty in every row takes no room.
        for ((style, text), &width) in cells.iter().zip(widths).filter(|(_, width)| **width > 0) {
            if !text.is_empty() {
                line += &out.paint(*style, text);
            }
            line += &" ".repeat(width.saturating_sub(text.width()) + GAP);
        }
        out.raw(format!("{}\n", line.trim_end()).as_bytes());
    }
}

/// Narrows the last column, and then whichever is widest, until all fit into `room`.
fn fitted(wanted: &[usize], room: usize) -> Vec<usize> {
    let mut widths: Vec<usize> = wanted.iter().map(|width| room.min(*width)).collect();
    let total: usize = widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum();
    let mut excess = total.saturating_sub(room + GAP);
    if let Some(last) = widths.iter_mut().rfind(|width| **width > 0) {
        let spare = last.saturating_sub(ROOM_FOR_THE_LAST).min(excess);
        *last -= spare;
        excess -= spare;
    }
    for _ in 0..excess {
        if let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > NARROWEST) {
            *widest -= 1;
        } else if let Some(last) = widths.iter_mut().rfind(|width| **width > NARROWEST / 2) {
            *last -= 1;
        }
    }
    widths
}

/// A path says most at its end, and anything else at its start.
fn cut(text: &str, width: usize) -> String {
    let mut room = width.saturating_sub(1);
    let fits = |character: &char| match room.checked_sub(character.width().unwrap_or(0)) {
        Some(left) => {
            room = left;
            true
        }
        None => false,
    };
    if text.contains(['/', ':']) && !text.contains(' ') {
        let end: Vec<char> = text.chars().rev().take_while(fits).collect();
        format!("…{}", end.iter().rev().collect::<String>())
    } else {
        format!("{}…", text.chars().take_while(fits).collect::<String>())
    }
}
