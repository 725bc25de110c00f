//! Unified diffs: exact in a pipe, where `git apply` takes them, and made safe for a person.

use anstyle::Style;
use futures::TryStreamExt;
use skledger::front_end::{BinaryFiles, LineKind, is_implied_folder, patch_lines};
use skledger::{Entry, FileDiff, History, Result};

use super::out::Out;
use super::style::{BOLD, CYAN, GREEN, PLAIN, RED, YELLOW};

/// Who a patch is for.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    /// Nothing may hide in it, so control characters are spelled out.
    Person,
    /// It keeps every byte.
    Git,
}

impl Reader {
    pub(crate) fn of(out: &Out) -> Self {
        if out.is_terminal { Self::Person } else { Self::Git }
    }
}

pub(crate) async fn print(out: &mut Out, history: &History, entry: &Entry, reader: Reader) -> Result<()> {
    let changes = entry.changes();
    let mut diffs = history.diffs(entry.clone());
    while !out.is_closed()
        && let Some(diff) = diffs.try_next().await?
    {
        if is_implied_folder(&diff, &changes) {
            continue;
        }
        match reader {
            Reader::Person => print_safely(out, &diff),
            Reader::Git => {
                for (_, mut line) in patch_lines(&diff, BinaryFiles::Encode) {
                    line.push(b'\n');
                    out.raw(&line);
                }
            }
        }
    }
    Ok(())
}

pub(super) fn print_safely(out: &mut Out, diff: &FileDiff) {
    for (kind, line) in patch_lines(diff, BinaryFiles::Name) {
        out.line_of_a_file(style_of(kind), &line);
    }
}

fn style_of(kind: LineKind) -> Style {
    match kind {
        LineKind::Note => YELLOW,
        LineKind::Header => BOLD,
        LineKind::Position => CYAN,
        LineKind::Removed => RED,
        LineKind::Added => GREEN,
        LineKind::Plain => PLAIN,
    }
}
