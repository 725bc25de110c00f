//! Columns that line up, whatever script their text is in, and that fit the terminal. A pipe gets every row whole.

use anstyle::Style;
use skledger::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::out::Out;
use super::style::{DIM, PLAIN};

/// One very long cell does not push every other row to the right.
const WIDEST: usize = 56;
const GAP: usize = 2;
/// A cut column is narrowed to no less than this, so ids and times stay whole.
const NARROWEST: usize = 16;
/// The last column gives way first, down to this.
const ROOM_FOR_THE_LAST: usize = 24;
/// Less of a cut cell than this says nothing.
const SHORTEST_STUB: usize = 8;
/// What the line starts with that holds the columns which did not fit.
const OWN_LINE: &str = "    ";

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
    rows: Vec<Vec<Cell>>,
    /// Of each column's widest cell.
    widths: Vec<usize>,
}

type Cell = (Style, String);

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

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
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
        let room = room.saturating_sub(self.indent.len());
        match self.overflow {
            Overflow::Wrap => self.print_wrapped(out, &rows, room),
            Overflow::Cut => self.print_cut(out, &rows, room),
        }
    }

    /// No name, path or id is broken while there is another way.
    fn print_wrapped(&self, out: &mut Out, rows: &[Vec<Cell>], room: usize) {
        let longest_word = |column: usize| {
            let words = rows.iter().filter_map(|row| row.get(column)).flat_map(|(_, text)| text.split(' '));
            words.map(UnicodeWidthStr::width).max().unwrap_or(0).max(self.widths[column].min(NARROWEST))
        };
        let mut least: Vec<usize> = (0..self.widths.len()).map(longest_word).collect();
        let mut columns = self.widths.iter().rposition(|width| *width > 0).map_or(0, |last| last + 1);
        // Running text may have a word of any length.
        if let Some(last) = least[..columns].last_mut() {
            *last = ROOM_FOR_THE_LAST.min(*last);
        }
        while columns > 2 && total_of(&least[..columns]) > room {
            columns -= 1;
        }
        let mut widths = narrowed(&self.widths[..columns], &least, room);
        if total_of(&widths) > room {
            widths = narrowed(&widths, &vec![SHORTEST_STUB; columns], room);
        }
        for row in rows {
            let cells: Vec<Vec<String>> =
                row.iter().zip(&widths).map(|((_, text), &width)| wrapped(text, width)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let piece = |(lines, (style, _)): (&Vec<String>, &Cell)| match lines.get(line) {
                    Some(text) => (*style, text.clone()),
                    None => (PLAIN, String::new()),
                };
                self.print_line(out, &cells.iter().zip(row).map(piece).collect::<Vec<_>>(), &widths);
            }
            let rest = row.iter().skip(columns).map(|(_, text)| text.as_str()).filter(|text| !text.is_empty());
            let rest = rest.collect::<Vec<_>>().join("  ");
            for line in wrapped(&rest, room.saturating_sub(OWN_LINE.len())).iter().filter(|line| !line.is_empty()) {
                self.print_line(out, &[(DIM, format!("{OWN_LINE}{line}"))], &[room]);
            }
        }
    }

    /// The cell before the last is a name, and takes from the last one of its own row whatever it needs.
    fn print_cut(&self, out: &mut Out, rows: &[Vec<Cell>], room: usize) {
        let widths = narrowed(&self.widths, &vec![NARROWEST; self.widths.len()], room);
        for row in rows {
            let mut left = room;
            let mut cells = Vec::new();
            for (column, ((style, text), &width)) in row.iter().zip(&widths).enumerate() {
                let most = if column + 2 >= widths.len() { left } else { width.min(left) };
                let text = cut(text, most);
                left = left.saturating_sub(if width == 0 { 0 } else { width.max(text.width()) + GAP });
                cells.push((*style, text));
            }
            self.print_line(out, &cells, &widths);
        }
    }

    fn print_line(&self, out: &mut Out, cells: &[Cell], widths: &[usize]) {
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

fn total_of(widths: &[usize]) -> usize {
    widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Narrows the last column, and then whichever is widest, until all fit into `room` or are down to their `least`.
fn narrowed(wanted: &[usize], least: &[usize], room: usize) -> Vec<usize> {
    let mut widths: Vec<usize> = wanted.iter().map(|width| room.min(*width)).collect();
    if let Some(last) = widths.iter().rposition(|width| *width > 0) {
        let spare = widths[last].saturating_sub(ROOM_FOR_THE_LAST.max(least[last]));
        widths[last] -= spare.min(total_of(&widths).saturating_sub(room));
    }
    while total_of(&widths) > room {
        let can_narrow = widths.iter_mut().zip(least).filter(|(width, least)| **width > **least);
        let Some(widest) = can_narrow.map(|(width, _)| width).max() else { break };
        *widest -= 1;
    }
    widths
}

fn wrapped(text: &str, width: usize) -> Vec<String> {
    if text.width() <= width {
        return vec![text.into()];
    }
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

/// A path says most at its end, and anything else at its start.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    if width < SHORTEST_STUB {
        return "…".chars().take(width).collect();
    }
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
        let end: String = end.iter().rev().collect();
        format!("…{}", &end[end.find(['/', ':']).unwrap_or(0)..])
    } else {
        format!("{}…", text.chars().take_while(fits).collect::<String>())
    }
}
