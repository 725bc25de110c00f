//! Which entry last changed each line of a file.

use bytes::Bytes;
use similar::{Algorithm, DiffTag};

use super::Ledger;
use super::versions::{VersionStep, Versions};
use crate::skill::is_manifest_name;
use crate::{Content, Digest, Entry, Error, Node, RelPath, Result, limits};

/// A file's lines, and where each comes from.
#[doc(hidden)]
#[derive(Debug)]
pub struct Blame {
    /// Without their endings.
    pub lines: Vec<(Bytes, LineSource)>,
    /// The entries that the lines refer to. One that is not recorded yet has no `seq`.
    pub entries: Vec<Entry>,
}

/// Each number is an index into [`Blame::entries`].
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineSource {
    Entry(usize),
    /// The version just before this entry cannot be read, so the line may be from that.
    EntryOrEarlier(usize),
    /// It is older than the oldest entry that the log still has.
    BeforeHistory,
}

/// One content that a file has had, and the entry that gave it that.
struct FileVersion<'a> {
    digest: Digest,
    entry: Option<&'a Entry>,
}

impl Ledger {
    /// Blames the file at `path` of `versions`, or its last version if it is gone.
    #[doc(hidden)]
    pub async fn blame(&self, versions: &Versions, path: &RelPath) -> Result<Blame> {
        let history = file_versions(versions, path);
        let Some((newest, older)) = history.split_first() else { return Err(versions.no_such_file(path)) };
        let on_disk = versions.folder.append(path);
        let text = match self.content(&newest.digest, &path.to_string(), Some((&versions.root, &on_disk))).await? {
            Content::Text(text) => text,
            Content::TooLarge => {
                return Err(Error::Invalid(format!(
                    "{path} is over the limit of {} MiB for a text",
                    limits::TEXT_BYTES >> 20
                )));
            }
            _ => return Err(Error::Invalid(format!("{path} is binary, or UTF-16, and has no lines to blame"))),
        };

        let mut newer_lines = lines_of(&text);
        let mut blame = Blame {
            lines: newer_lines.iter().map(|line| (line.clone(), LineSource::BeforeHistory)).collect(),
            entries: Vec::new(),
        };
        // For each of `newer_lines`: which line of the file it is, if that has no source yet.
        let mut open: Vec<Option<usize>> = (0..newer_lines.len()).map(Some).collect();
        let mut newer_entry = newest.entry;
        let mut has_skipped = false;
        for version in older {
            if open.iter().all(Option::is_none) {
                break;
            }
            let older_lines = match self.file_content(version.digest).await? {
                Content::Text(text) => lines_of(&text),
                Content::Binary(_) => Vec::new(),
                _ => {
                    has_skipped = true;
                    continue;
                }
            };
            let still_open = carry_back(&mut open, &newer_lines, &older_lines);
            blame.put_down(&open, newer_entry, has_skipped);
            open = still_open;
            newer_lines = older_lines;
            newer_entry = version.entry;
            has_skipped = false;
        }
        blame.put_down(&open, newer_entry, has_skipped);
        Ok(blame)
    }
}

impl Blame {
    fn put_down(&mut self, lines: &[Option<usize>], entry: Option<&Entry>, may_be_earlier: bool) {
        let Some(entry) = entry.filter(|_| lines.iter().any(Option::is_some)) else { return };
        let index = self.entries.len();
        self.entries.push(entry.clone());
        for &line in lines.iter().flatten() {
            self.lines[line].1 =
                if may_be_earlier { LineSource::EntryOrEarlier(index) } else { LineSource::Entry(index) };
        }
    }
}

impl Versions {
    /// The present file at `path`, or else its last version. `SKILL.md` stands for that name in any case.
    pub fn last_node(&self, path: &RelPath) -> Option<(RelPath, Node)> {
        let is_manifest = |path: &RelPath| path.parent().is_root() && is_manifest_name(path.name());
        let earlier = self.steps.iter().flat_map(|step| &step.changes);
        let earlier = earlier.filter_map(|change| Some((&change.path, change.before.as_ref()?)));
        let mut all = self.present.iter().chain(earlier);
        let (found, node) = all.find(|(own, _)| *own == path || (is_manifest(path) && is_manifest(own)))?;
        Some((found.clone(), node.clone()))
    }

    /// The error for a file that the skill has never had.
    pub fn no_such_file(&self, path: &RelPath) -> Error {
        if self.present.is_empty() && self.steps.is_empty() && !self.folder.is_root() {
            let skill = &self.folder;
            return Error::Invalid(format!(
                "{skill} is deleted and its entries are trimmed; a restore still brings it back"
            ));
        }
        let candidates = self.present.iter().filter(|(_, node)| !node.is_dir()).map(|(path, _)| path.to_string());
        Error::NotFound { kind: "file", name: path.to_string(), candidates: candidates.collect() }
    }
}

/// Newest first. Times at which the file was gone are left out, so one that was deleted and restored keeps its authors.
fn file_versions<'a>(versions: &'a Versions, path: &RelPath) -> Vec<FileVersion<'a>> {
    let mut history = Vec::new();
    let mut path = path.clone();
    let mut current = versions.present.digest_at(&path);
    for step in &versions.steps {
        let Some(change) = step.changes.iter().find(|change| change.path == path) else { continue };
        let mut before = change.old_digest();
        if change.before.is_none()
            && let Some(earlier_path) = renamed_from(step, &path, change.new_digest())
        {
            before =
                step.changes.iter().find(|change| change.path == earlier_path).and_then(|change| change.old_digest());
            path = earlier_path;
        }
        if let Some(digest) = change.new_digest().filter(|digest| before != Some(*digest)) {
            history.push(FileVersion { digest, entry: Some(&step.entry) });
        }
        current = before;
    }
    history.extend(current.map(|digest| FileVersion { digest, entry: None }));
    history
}

/// The file that left by `step` and became `path`: one with the same `content`, or with the same name in another case.
fn renamed_from(step: &VersionStep, path: &RelPath, content: Option<Digest>) -> Option<RelPath> {
    let departures = || step.changes.iter().filter(|change| change.after.is_none() && change.old_digest().is_some());
    let same_name = || departures().find(|change| change.path.as_bytes().eq_ignore_ascii_case(path.as_bytes()));
    let departure = departures().find(|change| change.old_digest() == content).or_else(same_name)?;
    Some(departure.path.clone())
}

/// Takes out of `open` the lines that `older` has too, and returns them by their places in that.
fn carry_back(open: &mut [Option<usize>], newer: &[Bytes], older: &[Bytes]) -> Vec<Option<usize>> {
    let mut carried = vec![None; older.len()];
    for operation in similar::capture_diff_slices(Algorithm::Myers, older, newer) {
        if let (DiffTag::Equal, in_older, in_newer) = operation.as_tag_tuple() {
            for (old, new) in in_older.zip(in_newer) {
                carried[old] = open[new].take();
            }
        }
    }
    carried
}

/// An editor that only changes the line endings or the byte-order mark has written no line.
fn lines_of(text: &Bytes) -> Vec<Bytes> {
    let without_mark = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines =
        without_mark.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    lines.map(|line| text.slice_ref(line.strip_suffix(b"\r").unwrap_or(line))).collect()
}
