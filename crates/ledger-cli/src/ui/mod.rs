//! Everything that people read. Text from skills reaches a terminal only through `printable`.

mod binary_patch;
pub(crate) mod entry;
mod notices;
mod out;
pub(crate) mod outcome;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod review;
mod shell;
pub(crate) mod summary;
mod table;

use std::path::Path;

use anstyle::{AnsiColor, Style};
use ledger_core::{Node, printable};
pub(crate) use notices::Notices;
pub(crate) use out::Out;
pub(crate) use shell::{Program, folder_word, last_word, quoted, shell_word};
pub(crate) use table::Table;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();
pub(crate) const MAGENTA: Style = AnsiColor::Magenta.on_default();

fn wants_colour(is_terminal: bool) -> bool {
    is_terminal
        && crate::context::env_path("NO_COLOR").is_none()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// `text` made safe, in `style` if there is colour.
fn paint(colour: bool, style: Style, text: &str) -> String {
    let text = printable(text);
    if colour { format!("{style}{text}{style:#}") } else { text.into() }
}

/// `1 skill`, `2 skills`, `2 entries`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix("ry")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ries"),
        _ => format!("{number} {noun}s"),
    }
}

/// A path for reading, with `~` for the home folder.
pub(crate) fn shown_path(path: &Path) -> String {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// `512 bytes`, `1.50 MiB`.
pub(crate) fn bytes(size: u64) -> String {
    if size < 1024 { count(size as usize, "byte") } else { indicatif::HumanBytes(size).to_string() }
}

/// Whether a change has nothing but a folder on either side.
pub(crate) fn only_folders(before: &Option<Node>, after: &Option<Node>) -> bool {
    (before.is_some() || after.is_some()) && [before, after].into_iter().flatten().all(Node::is_dir)
}
