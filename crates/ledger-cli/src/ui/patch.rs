//! Unified diffs: exact in a pipe, where `git apply` takes them, and made safe on a terminal.

use std::ops::Range;

use anstyle::Style;
use futures::TryStreamExt;
use ledger_core::{Content, DiffLine, Entry, FileDiff, Ledger, Node, RelPath, printable};

use super::{BOLD, CYAN, GREEN, Out, PLAIN, RED, YELLOW, binary_patch, summary};
use crate::failure::Outcome;

/// A larger binary change is only named: its patch would drown everything else.
const BINARY_PATCH_BYTES: usize = 1 << 20;

pub(crate) async fn print(out: &mut Out, ledger: &Ledger, entry: &Entry) -> Outcome {
    let changes = entry.changes();
    let mut diffs = ledger.diffs(entry);
    while !out.is_closed()
        && let Some(diff) = diffs.try_next().await?
    {
        // A folder that comes or goes with its files needs no word of its own.
        let implied = (diff.before.is_none() || diff.after.is_none())
            && crate::ui::only_folders(&diff.before, &diff.after)
            && changes.iter().any(|other| other.path != diff.path && other.path.is_within(&diff.path));
        if !implied {
            print_file(out, &diff);
        }
    }
    Ok(())
}

pub(crate) fn print_file(out: &mut Out, diff: &FileDiff) {
    for (style, line) in lines(diff, !out.terminal) {
        if out.terminal {
            let visible: Vec<_> = line
                .split(|&byte| byte == b'\t')
                .map(|part| out.paint(style, &printable(part).replace("\\x0d", "^M")))
                .collect();
            out.raw((visible.join("\t") + "\n").as_bytes());
        } else {
            out.raw(&[&line[..], b"\n"].concat());
        }
    }
}

/// The patch of one path, each line without its newline.
pub(crate) fn lines(diff: &FileDiff, with_binary: bool) -> Vec<(Style, Vec<u8>)> {
    let mut patch = Patch { lines: Vec::new(), with_binary };
    let only_folders = crate::ui::only_folders(&diff.before, &diff.after);
    let note = match (&diff.before, &diff.after) {
        (None, _) if only_folders => Some("(empty folder added)".into()),
        (_, None) if only_folders => Some("(empty folder removed)".into()),
        _ => summary::nature(diff),
    };
    if let Some(note) = note {
        patch.push(YELLOW, format!("# {} {note}", diff.path));
    }
    // Git knows no folders, and takes a change between file and link as a removal and an addition.
    let mut plain = diff.clone();
    plain.before.take_if(|node| node.is_dir());
    plain.after.take_if(|node| node.is_dir());
    match (&plain.before, &plain.after) {
        (None, None) => {}
        (Some(old), Some(new)) if old.is_link() != new.is_link() => {
            let mut removal = plain.clone();
            (removal.after, removal.new) = (None, Content::Text(Default::default()));
            (plain.before, plain.old) = (None, Content::Text(Default::default()));
            patch.file(&removal);
            patch.file(&plain);
        }
        _ => patch.file(&plain),
    }
    patch.lines
}

struct Patch {
    lines: Vec<(Style, Vec<u8>)>,
    with_binary: bool,
}

impl Patch {
    fn push(&mut self, style: Style, line: impl Into<Vec<u8>>) {
        self.lines.push((style, line.into()));
    }

    fn file(&mut self, diff: &FileDiff) {
        fn bytes(side: &Content) -> Option<&[u8]> {
            match side {
                Content::Text(bytes) | Content::Binary(bytes) => {
                    Some(&bytes[..]).filter(|bytes| bytes.len() <= BINARY_PATCH_BYTES)
                }
                _ => None,
            }
        }
        let [old_mode, new_mode] = [&diff.before, &diff.after].map(|node| node.as_ref().map(git_mode));
        if old_mode == new_mode && diff.old == diff.new && diff.moved_from.is_none() {
            // Git refuses a whole patch if one section of it changes nothing that git keeps.
        } else if diff.old.text().is_some() && diff.new.text().is_some() {
            self.header(diff);
            self.hunks(diff);
        } else if let Some((old, new)) = bytes(&diff.old).zip(bytes(&diff.new)).filter(|_| self.with_binary) {
            self.header(diff);
            let text = binary_patch::write(diff.before.as_ref().map(|_| old), diff.after.as_ref().map(|_| new));
            text.lines().for_each(|line| self.push(PLAIN, line));
        }
    }

    fn header(&mut self, diff: &FileDiff) {
        let source = diff.moved_from.as_ref().unwrap_or(&diff.path);
        self.push(BOLD, format!("diff --git {} {}", quoted("a/", source), quoted("b/", &diff.path)));
        match (diff.before.as_ref().map(git_mode), diff.after.as_ref().map(git_mode)) {
            (None, Some(new)) => self.push(BOLD, format!("new file mode {new:o}")),
            (Some(old), None) => self.push(BOLD, format!("deleted file mode {old:o}")),
            (Some(old), Some(new)) if old != new => {
                self.push(BOLD, format!("old mode {old:o}"));
                self.push(BOLD, format!("new mode {new:o}"));
            }
            _ => {}
        }
        if diff.moved_from.is_some() {
            self.push(BOLD, format!("rename from {}", quoted("", source)));
            self.push(BOLD, format!("rename to {}", quoted("", &diff.path)));
        }
    }

    fn hunks(&mut self, diff: &FileDiff) {
        let hunks = diff.hunks(3);
        let end = if diff.path.as_bytes().contains(&b' ') { "\t" } else { "" };
        for (marker, prefix, node) in
            [("---", "a/", &diff.before), ("+++", "b/", &diff.after)].into_iter().filter(|_| !hunks.is_empty())
        {
            let name = node.as_ref().map_or("/dev/null".into(), |_| quoted(prefix, &diff.path) + end);
            self.push(BOLD, format!("{marker} {name}"));
        }
        for hunk in hunks {
            self.push(CYAN, format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new)));
            for line in hunk.lines {
                let (style, sign, text) = match line {
                    DiffLine::Same(text) => (PLAIN, b" ", text),
                    DiffLine::Removed(text) => (RED, b"-", text),
                    DiffLine::Added(text) => (GREEN, b"+", text),
                };
                self.push(style, [sign, text.strip_suffix(b"\n").unwrap_or(text)].concat());
                if !text.ends_with(b"\n") {
                    self.push(PLAIN, "\\ No newline at end of file");
                }
            }
        }
    }
}

fn git_mode(node: &Node) -> u32 {
    match node.mode() {
        _ if node.is_link() => 0o120_000,
        Some(mode) if mode & 0o100 != 0 => 0o100_755,
        _ => 0o100_644,
    }
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// Git's C-style quoting, where a name needs it.
fn quoted(prefix: &str, path: &RelPath) -> String {
    let name = path.to_string();
    if !name.contains(['"', '\\']) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", path.as_bytes().iter().map(escape).collect::<String>())
}
