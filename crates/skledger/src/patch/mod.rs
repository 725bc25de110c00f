//! Unified diffs that `git apply` takes.

mod binary;
mod nature;

use std::ops::Range;

use ledger_core::{Content, DiffLine, FileDiff, Node, RelPath};
pub use nature::{is_implied_folder, nature_of_change, only_folders};

/// A larger binary change is only named: its patch would drown everything else.
const BINARY_PATCH_BYTES: usize = 1 << 20;
const CONTEXT_LINES: usize = 3;

/// What a line of a patch is, so that it can be coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// A remark that git passes over.
    Note,
    /// Names a file, or gives its mode.
    Header,
    /// Says where a hunk is.
    Position,
    /// A line that goes.
    Removed,
    /// A line that comes.
    Added,
    /// Anything else.
    Plain,
}

/// What a patch does about a file that is not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryFiles {
    /// It holds their contents, for git.
    Encode,
    /// It only says that they differ.
    Name,
}

/// The patch of one path, each line without its newline. It is not for a folder that [`is_implied_folder`].
pub fn patch_lines(diff: &FileDiff, binary_files: BinaryFiles) -> Vec<(LineKind, Vec<u8>)> {
    let mut patch = Patch { lines: Vec::new(), binary_files };
    let is_folder = only_folders(&diff.before, &diff.after);
    let note = match (&diff.before, &diff.after) {
        (None, _) if is_folder => Some("(empty folder added)".into()),
        (_, None) if is_folder => Some("(empty folder removed)".into()),
        _ => nature_of_change(diff),
    };
    if let Some(note) = note {
        patch.push(LineKind::Note, format!("# {} {note}", diff.path));
    }
    // Git knows no folders, and takes a change between file and link as a removal and an addition.
    let mut for_git = diff.clone();
    for_git.before.take_if(|node| node.is_dir());
    for_git.after.take_if(|node| node.is_dir());
    match (&for_git.before, &for_git.after) {
        (None, None) => {}
        (Some(old), Some(new)) if old.is_link() != new.is_link() => {
            let mut removal = for_git.clone();
            removal.after = None;
            removal.new = Content::Text(Default::default());
            patch.add_file(&removal);

            let mut addition = for_git;
            addition.before = None;
            addition.old = Content::Text(Default::default());
            patch.add_file(&addition);
        }
        _ => patch.add_file(&for_git),
    }
    patch.lines
}

struct Patch {
    lines: Vec<(LineKind, Vec<u8>)>,
    binary_files: BinaryFiles,
}

impl Patch {
    fn push(&mut self, kind: LineKind, line: impl Into<Vec<u8>>) {
        self.lines.push((kind, line.into()));
    }

    fn add_file(&mut self, diff: &FileDiff) {
        // Git refuses a whole patch if one section of it changes nothing that git keeps.
        let has_same_mode = diff.before.as_ref().map(git_mode) == diff.after.as_ref().map(git_mode);
        if has_same_mode && diff.old == diff.new && diff.moved_from.is_none() {
            return;
        }
        if diff.old.text().is_some() && diff.new.text().is_some() {
            self.add_header(diff);
            self.add_hunks(diff);
        } else if self.binary_files == BinaryFiles::Encode
            && let (Some(old), Some(new)) = (small_content(&diff.old), small_content(&diff.new))
        {
            self.add_header(diff);
            let old = if diff.before.is_some() { Some(old) } else { None };
            let new = if diff.after.is_some() { Some(new) } else { None };
            for line in binary::binary_patch(old, new).lines() {
                self.push(LineKind::Plain, line);
            }
        }
    }

    fn add_header(&mut self, diff: &FileDiff) {
        let source = diff.moved_from.as_ref().unwrap_or(&diff.path);
        self.push(LineKind::Header, format!("diff --git {} {}", quoted("a/", source), quoted("b/", &diff.path)));
        match (diff.before.as_ref().map(git_mode), diff.after.as_ref().map(git_mode)) {
            (None, Some(new)) => self.push(LineKind::Header, format!("new file mode {new:o}")),
            (Some(old), None) => self.push(LineKind::Header, format!("deleted file mode {old:o}")),
            (Some(old), Some(new)) if old != new => {
                self.push(LineKind::Header, format!("old mode {old:o}"));
                self.push(LineKind::Header, format!("new mode {new:o}"));
            }
            _ => {}
        }
        if diff.moved_from.is_some() {
            self.push(LineKind::Header, format!("rename from {}", quoted("", source)));
            self.push(LineKind::Header, format!("rename to {}", quoted("", &diff.path)));
        }
    }

    fn add_hunks(&mut self, diff: &FileDiff) {
        let hunks = diff.hunks(CONTEXT_LINES);
        if hunks.is_empty() {
            return;
        }
        self.push(LineKind::Header, format!("--- {}", name_of_side("a/", &diff.path, &diff.before)));
        self.push(LineKind::Header, format!("+++ {}", name_of_side("b/", &diff.path, &diff.after)));
        for hunk in hunks {
            self.push(LineKind::Position, format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new)));
            for line in hunk.lines {
                let (kind, sign, text) = match line {
                    DiffLine::Same(text) => (LineKind::Plain, b" ", text),
                    DiffLine::Removed(text) => (LineKind::Removed, b"-", text),
                    DiffLine::Added(text) => (LineKind::Added, b"+", text),
                };
                self.push(kind, [sign, text.strip_suffix(b"\n").unwrap_or(text)].concat());
                if !text.ends_with(b"\n") {
                    self.push(LineKind::Plain, "\\ No newline at end of file");
                }
            }
        }
    }
}

fn small_content(side: &Content) -> Option<&[u8]> {
    match side {
        Content::Text(bytes) | Content::Binary(bytes) if bytes.len() <= BINARY_PATCH_BYTES => Some(bytes),
        _ => None,
    }
}

fn git_mode(node: &Node) -> u32 {
    if node.is_link() {
        0o120_000
    } else if node.mode().is_some_and(|mode| mode & 0o100 != 0) {
        0o100_755
    } else {
        0o100_644
    }
}

fn name_of_side(prefix: &str, path: &RelPath, node: &Option<Node>) -> String {
    if node.is_none() {
        return "/dev/null".into();
    }
    // A tab tells git where a name with a space in it ends.
    let end = if path.as_bytes().contains(&b' ') { "\t" } else { "" };
    quoted(prefix, path) + end
}

/// Lines counted from 0, as a hunk's position gives them.
fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// Git's C-style quoting, where a name needs it.
fn quoted(prefix: &str, path: &RelPath) -> String {
    // A byte that cannot be printed shows here as a backslash.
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
