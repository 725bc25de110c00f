//! Columns that line up, whatever script their text is in.

use anstyle::Style;
use skledger::printable;
use unicode_width::UnicodeWidthStr;

use super::out::Out;
use super::style::DIM;

/// One very long cell does not push every other row to the right.
const WIDEST: usize = 56;

#[derive(Default)]
pub(crate) struct Table {
    indent: &'static str,
    rows: Vec<Vec<(Style, String)>>,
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

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = (Style, String)>) {
        let cells: Vec<_> = cells.into_iter().map(|(style, text)| (style, printable(&text).into_owned())).collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (width, (_, text)) in self.widths.iter_mut().zip(&cells) {
            *width = text.width().min(WIDEST).max(*width);
        }
        self.rows.push(cells);
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Prints the rows so far. Later rows keep at least the same widths.
    pub(crate) fn print(&mut self, out: &mut Out) {
        for row in self.rows.drain(..) {
            let mut line = self.indent.to_owned();
            for ((style, text), &width) in row.iter().zip(&self.widths) {
                // A column that is empty in every row takes no room.
                if width == 0 {
                    continue;
                }
                if !text.is_empty() {
                    line += &out.paint(*style, text);
                }
                line += &" ".repeat(width.saturating_sub(text.width()) + 2);
            }
            out.raw(format!("{}\n", line.trim_end()).as_bytes());
        }
    }
}
