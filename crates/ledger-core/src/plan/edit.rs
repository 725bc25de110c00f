//! What a skill command does to a tree.

use bytes::Bytes;
use memchr::memmem;

use super::disk::RootOnDisk;
use crate::skill::{ARCHIVE, MANIFEST, is_archived, is_manifest_of};
use crate::tree::mode_for_content;
use crate::{Digest, Error, LooseManifest, Manifest, Node, RelPath, Result, Timestamp, Tree, action};

/// A change to one skill. Paths are relative to the skill, so they cannot leave it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SkillEdit {
    /// A new skill with this `SKILL.md`.
    Create(Bytes),
    /// A new `SKILL.md`.
    Edit(Bytes),
    /// Replaces text that occurs exactly once, or with `all` at least once.
    Patch {
        /// The file.
        file: RelPath,
        /// The exact text to find.
        old: Bytes,
        /// What to put in its place.
        new: Bytes,
        /// Whether to replace every occurrence.
        all: bool,
    },
    /// Adds or replaces a file.
    WriteFile(RelPath, Bytes),
    /// Removes a file on purpose: no later undo fills it back in.
    RemoveFile(RelPath),
    /// Deletes the skill.
    Delete {
        /// The skill that has taken over its content.
        absorbed_into: Option<String>,
        /// Whether it goes into `.archive/` instead.
        archive: bool,
    },
    /// Moves the skill into `.archive/`.
    Archive,
    /// Removes an archived skill. Unlike the others, this refuses if it cannot be recorded.
    Purge,
}

impl SkillEdit {
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::Create(_) => action::CREATE,
            Self::Edit(_) => action::EDIT,
            Self::Patch { .. } => action::PATCH,
            Self::WriteFile(..) => action::WRITE_FILE,
            Self::RemoveFile(_) => action::REMOVE_FILE,
            Self::Delete { .. } => action::DELETE,
            Self::Archive => action::ARCHIVE,
            Self::Purge => action::PURGE,
        }
    }

    /// Whether the change is refused if it cannot be recorded. A purge destroys the last copy of a skill.
    pub(crate) fn must_be_recorded(&self) -> bool {
        matches!(self, Self::Purge)
    }

    /// The path in `tree` of the one file of `skill` that this is about, if any.
    pub(crate) fn path_in(&self, tree: &Tree, skill: &RelPath) -> Option<RelPath> {
        let file = self.file()?;
        // Whoever says `SKILL.md` means the skill's own, however that is spelt.
        if file.as_bytes() == MANIFEST.as_bytes()
            && let Some(manifest) = tree.manifest_in(skill)
        {
            return Some(manifest.clone());
        }
        Some(skill.append(&file))
    }

    /// The one file that this is about, if any.
    pub(crate) fn file(&self) -> Option<RelPath> {
        match self {
            Self::Create(_) | Self::Edit(_) => RelPath::new(MANIFEST).ok(),
            Self::Patch { file, .. } | Self::WriteFile(file, _) | Self::RemoveFile(file) => Some(file.clone()),
            _ => None,
        }
    }
}

/// A root as an edit leaves it.
pub(crate) struct EditedRoot {
    pub(crate) tree: Tree,
    /// The content of the file that the edit writes, if it writes one.
    pub(crate) content: Option<Bytes>,
    /// Where the `SKILL.md` that it writes departs from the specification, as `path: message`.
    pub(crate) departures: Vec<String>,
}

/// Applies `edit` to `skill`. `present` is the content that the edit's file has now.
pub(crate) fn edited(
    disk: &RootOnDisk,
    skill: &RelPath,
    edit: &SkillEdit,
    present: Option<&Bytes>,
    now: Timestamp,
) -> Result<EditedRoot> {
    let mut tree = disk.tree.clone();
    let Some(path) = edit.path_in(&disk.tree, skill) else {
        let is_archiving = matches!(edit, SkillEdit::Archive | SkillEdit::Delete { archive: true, .. });
        let destination = if is_archiving { Some(path_in_archive(&disk.tree, skill, now)?) } else { None };
        take_away(disk, &mut tree, skill, destination)?;
        return Ok(EditedRoot { tree, content: None, departures: Vec::new() });
    };
    let is_manifest =
        disk.tree.manifest_in(skill).is_none_or(|manifest| *manifest == path) && is_manifest_of(path.as_bytes(), skill);
    check_reachable(disk, &path)?;
    let content = match edit {
        SkillEdit::Create(content) | SkillEdit::Edit(content) | SkillEdit::WriteFile(_, content) => content.clone(),
        SkillEdit::Patch { old, new, all, .. } => {
            let text = present.ok_or_else(|| no_such_file(&path))?;
            patched(&path, text, old, new, *all)?
        }
        // Of the edits that have a file, only its removal is left.
        _ => {
            if is_manifest {
                return Err(Error::Invalid(format!("a skill needs its {MANIFEST}; delete the skill instead")));
            }
            remove_file(disk, &mut tree, &path)?;
            return Ok(EditedRoot { tree, content: None, departures: Vec::new() });
        }
    };
    let departures = if is_manifest { check_new_manifest(skill, edit, present, &content)? } else { Vec::new() };
    let departures = departures.iter().map(|departure| format!("{path}: {departure}")).collect();
    write_file(&mut tree, &path, &content)?;
    Ok(EditedRoot { tree, content: Some(content), departures })
}

fn no_such_file(path: &RelPath) -> Error {
    Error::NotFound { kind: "file", name: path.to_string(), candidates: Vec::new() }
}

/// Refuses what is most likely a slip, and returns the other departures from the specification.
fn check_new_manifest(skill: &RelPath, edit: &SkillEdit, present: Option<&Bytes>, text: &[u8]) -> Result<Vec<String>> {
    // A patch may mend a manifest one step at a time.
    let is_mending =
        matches!(edit, SkillEdit::Patch { .. }) && present.is_some_and(|old| Manifest::parse(old).is_err());
    let old = present.and_then(|text| LooseManifest::read(text).ok());
    let mut new = match LooseManifest::read(text) {
        Ok(new) => new,
        Err(cause) if is_mending => return Ok(vec![cause.to_string()]),
        Err(cause) => return Err(cause),
    };
    // Most agents load no skill without a description, so only one that has none may stay so.
    let had_no_description = old.as_ref().is_some_and(|old| old.description.is_none());
    if new.description.is_none() && !had_no_description && !is_mending {
        Manifest::parse(text)?;
    }
    if let Some(misfit) = new.misfit_in(skill) {
        // A name that did not fit before may stay.
        if !is_mending && old.is_none_or(|old| old.name != new.name) {
            return Err(Error::Invalid(format!("invalid {MANIFEST}: {misfit}")));
        }
        new.departures.push(misfit);
    }
    Ok(new.departures)
}

/// A file that is there keeps its mode.
fn write_file(tree: &mut Tree, path: &RelPath, content: &[u8]) -> Result<()> {
    let mode = match tree.get(path) {
        Some(Node::File { mode, .. }) => *mode,
        Some(Node::Link { .. }) => {
            return Err(Error::Outside { path: path.to_string(), why: "it is a symbolic link".into() });
        }
        Some(Node::Dir { .. }) => return Err(Error::Invalid(format!("{path} is a folder"))),
        None => Some(mode_for_content(content)),
    };
    put_with_folders(tree, path, Node::File { sha256: Digest::of(content), mode });
    Ok(())
}

fn remove_file(disk: &RootOnDisk, tree: &mut Tree, path: &RelPath) -> Result<()> {
    if tree.get(path).is_none_or(Node::is_dir) {
        return Err(no_such_file(path));
    }
    tree.set(path, None);
    drop_empty_parent(disk, tree, path);
    Ok(())
}

fn check_reachable(disk: &RootOnDisk, path: &RelPath) -> Result<()> {
    for folder in path.ancestors() {
        match disk.tree.get(&folder) {
            Some(Node::Link { .. }) => {
                return Err(Error::Outside { path: path.to_string(), why: format!("{folder} is a symbolic link") });
            }
            Some(Node::File { .. }) => return Err(Error::Invalid(format!("{folder} is a file, not a folder"))),
            _ => {}
        }
    }
    if disk.is_unseen(path) {
        return Err(Error::Invalid(format!("{path} is ignored or unreadable, so a change there could not be undone")));
    }
    Ok(())
}

fn put_with_folders(tree: &mut Tree, path: &RelPath, node: Node) {
    for folder in path.ancestors() {
        if tree.get(&folder).is_none() {
            tree.set(&folder, Some(Node::NEW_FOLDER));
        }
    }
    tree.set(path, Some(node));
}

fn drop_empty_parent(disk: &RootOnDisk, tree: &mut Tree, path: &RelPath) {
    let parent = path.parent();
    if !tree.has_children(&parent) && !disk.must_keep(&parent) {
        tree.set(&parent, None);
    }
}

fn patched(path: &RelPath, text: &[u8], old: &[u8], new: &[u8], all: bool) -> Result<Bytes> {
    if old.is_empty() || old == new {
        return Err(Error::Invalid("the old text must not be empty, and must differ from the new".into()));
    }
    let matches: Vec<usize> = memmem::find_iter(text, old).collect();
    let Some(first_match) = matches.first() else {
        let crlf = old.contains(&b'\n') && !old.contains(&b'\r') && memmem::find(text, b"\r\n").is_some();
        let hint = if crlf { "; its lines end in CRLF, and the old text's do not" } else { "" };
        return Err(Error::Invalid(format!("no match: the old text is not in {path}{hint}")));
    };
    // `matches` leaves out one that overlaps another, but that makes the patch ambiguous too.
    let is_ambiguous = memmem::find(&text[first_match + 1..], old).is_some();
    if is_ambiguous && !all {
        return Err(Error::Invalid(format!(
            "the old text has {} matches in {path}; give more of it, or replace all",
            matches.len().max(2)
        )));
    }
    let mut result = Vec::new();
    let mut copied_up_to = 0;
    for start in matches {
        result.extend_from_slice(&text[copied_up_to..start]);
        result.extend_from_slice(new);
        copied_up_to = start + old.len();
    }
    result.extend_from_slice(&text[copied_up_to..]);
    Ok(result.into())
}

/// The first of `.archive/NAME`, `.archive/NAME-TIME`, `.archive/NAME-2-TIME` and so on that is free.
fn path_in_archive(tree: &Tree, skill: &RelPath, now: Timestamp) -> Result<RelPath> {
    if skill.is_root() || is_archived(skill) {
        return Err(Error::Invalid(format!("{skill} cannot be archived")));
    }
    let time: String = now.to_string().chars().filter(char::is_ascii_digit).take("YYYYMMDDhhmmss".len()).collect();
    let mut attempt = 0;
    loop {
        let suffix = match attempt {
            0 => String::new(),
            1 => format!("-{time}"),
            _ => format!("-{attempt}-{time}"),
        };
        let path = RelPath::new([ARCHIVE.as_bytes(), b"/", skill.name(), suffix.as_bytes()].concat())?;
        if tree.get(&path).is_none() {
            return Ok(path);
        }
        attempt += 1;
    }
}

/// Removes a skill or moves it to `to`. What was never recorded stays, with the folders around it.
fn take_away(disk: &RootOnDisk, tree: &mut Tree, skill: &RelPath, to: Option<RelPath>) -> Result<()> {
    if let Some(to) = &to {
        check_reachable(disk, to)?;
    }
    for (path, node) in disk.tree.within(skill).filter(|(path, _)| !disk.is_unseen(path)) {
        if !disk.must_keep(path) {
            tree.set(path, None);
        }
        if let Some(to) = &to
            && let Some(rest) = path.relative_to(skill)
        {
            put_with_folders(tree, &to.append(&rest), node.clone());
        }
    }
    drop_empty_parent(disk, tree, skill);
    Ok(())
}
