//! What a skill command does to a tree.

use bytes::Bytes;
use memchr::memmem;

use super::disk::RootOnDisk;
use crate::skill::{ARCHIVE, MANIFEST, is_archived};
use crate::{Digest, Error, Manifest, Node, RelPath, Result, Timestamp, Tree, action};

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

    /// The one file that this is about, if any.
    pub(crate) fn file(&self) -> Option<RelPath> {
        match self {
            Self::Create(_) | Self::Edit(_) => RelPath::new(MANIFEST).ok(),
            Self::Patch { file, .. } | Self::WriteFile(file, _) | Self::RemoveFile(file) => Some(file.clone()),
            _ => None,
        }
    }
}

/// The root after `edit`, and the content that it brings. `present` is the content of its file now.
pub(crate) fn edited(
    disk: &RootOnDisk,
    skill: &RelPath,
    edit: &SkillEdit,
    present: Option<&Bytes>,
    now: Timestamp,
) -> Result<(Tree, Option<Bytes>)> {
    let mut tree = disk.tree.clone();
    let Some(file) = edit.file() else {
        let archived = matches!(edit, SkillEdit::Archive | SkillEdit::Delete { archive: true, .. });
        take_away(disk, &mut tree, skill, archived.then(|| place_in_archive(&disk.tree, skill, now)).transpose()?)?;
        return Ok((tree, None));
    };
    let (path, is_manifest) = (skill.append(&file), file.as_bytes() == MANIFEST.as_bytes());
    check_reachable(disk, &path)?;
    let absent = || Error::NotFound { kind: "file", name: path.to_string(), candidates: Vec::new() };
    let content = match edit {
        SkillEdit::Create(content) | SkillEdit::Edit(content) | SkillEdit::WriteFile(_, content) => content.clone(),
        SkillEdit::Patch { old, new, all, .. } => patched(&path, present.ok_or_else(absent)?, old, new, *all)?,
        _ if is_manifest => {
            return Err(Error::Invalid(format!("a skill needs its {MANIFEST}; delete the skill instead")));
        }
        _ => {
            tree.get(&path).filter(|node| !node.is_dir()).ok_or_else(absent)?;
            tree.set(&path, None);
            drop_empty_parent(disk, &mut tree, &path);
            return Ok((tree, None));
        }
    };
    // A patch may mend a broken manifest one step at a time, but must not break a sound one.
    let was = present.map(|text| Manifest::parse(text));
    if is_manifest && !(matches!(edit, SkillEdit::Patch { .. }) && matches!(was, Some(Err(_)))) {
        let name = Manifest::parse(&content)?.name;
        if !skill.is_root()
            && name.as_bytes() != skill.name()
            && was.is_none_or(|was| was.is_err() || was.is_ok_and(|was| was.name != name))
        {
            return Err(Error::Invalid(format!(
                "invalid {MANIFEST}: its name, {name:?}, is not that of its folder, {skill}"
            )));
        }
    }
    let mode = match tree.get(&path) {
        Some(Node::File { mode, .. }) => *mode,
        Some(Node::Link { .. }) => {
            return Err(Error::Outside { path: path.to_string(), why: "it is a symbolic link".into() });
        }
        Some(Node::Dir { .. }) => return Err(Error::Invalid(format!("{path} is a folder"))),
        None => Some(if content.starts_with(b"#!") { 0o755 } else { 0o644 }),
    };
    put(&mut tree, &path, Node::File { sha256: Digest::of(&content), mode });
    Ok((tree, Some(content)))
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
    let unseen = || Error::Invalid(format!("{path} is ignored or unreadable, so a change there could not be undone"));
    (!disk.is_unseen(path)).then_some(()).ok_or_else(unseen)
}

fn put(tree: &mut Tree, path: &RelPath, node: Node) {
    for folder in path.ancestors() {
        if tree.get(&folder).is_none() {
            tree.set(&folder, Some(Node::Dir { mode: Some(0o755) }));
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
    let places: Vec<_> = memmem::find_iter(text, old).collect();
    let overlapping = places.first().is_some_and(|first| memmem::find(&text[first + 1..], old).is_some());
    if places.is_empty() {
        let crlf = old.contains(&b'\n') && !old.contains(&b'\r') && memmem::find(text, b"\r\n").is_some();
        let hint = if crlf { "; its lines end in CRLF, and the old text's do not" } else { "" };
        return Err(Error::Invalid(format!("no match: the old text is not in {path}{hint}")));
    }
    if overlapping && !all {
        return Err(Error::Invalid(format!(
            "the old text has {} matches in {path}; give more of it, or replace all",
            places.len().max(2)
        )));
    }
    let (mut result, mut copied) = (Vec::new(), 0);
    for place in places {
        result.extend([&text[copied..place], new].concat());
        copied = place + old.len();
    }
    Ok([&result, &text[copied..]].concat().into())
}

fn place_in_archive(tree: &Tree, skill: &RelPath, now: Timestamp) -> Result<RelPath> {
    let stamp: String = now.to_string().chars().filter(char::is_ascii_digit).take(14).collect();
    let suffixes =
        [String::new(), format!("-{stamp}")].into_iter().chain((2..).map(|number| format!("-{number}-{stamp}")));
    let mut places =
        suffixes.map(|suffix| RelPath::new([ARCHIVE.as_bytes(), b"/", skill.name(), suffix.as_bytes()].concat()));
    let cannot = || Error::Invalid(format!("{skill} cannot be archived"));
    places
        .find(|place| place.as_ref().is_ok_and(|place| tree.get(place).is_none()) || place.is_err())
        .filter(|_| !skill.is_root() && !is_archived(skill))
        .ok_or_else(cannot)?
}

/// Removes a skill or moves it to `to`. What was never recorded stays, with the folders around it.
fn take_away(disk: &RootOnDisk, tree: &mut Tree, skill: &RelPath, to: Option<RelPath>) -> Result<()> {
    to.iter().try_for_each(|to| check_reachable(disk, to))?;
    for (path, node) in disk.tree.within(skill).filter(|(path, _)| !disk.is_unseen(path)) {
        if !disk.must_keep(path) {
            tree.set(path, None);
        }
        if let Some((to, rest)) = to.as_ref().zip(path.relative_to(skill)) {
            put(tree, &to.append(&rest), node.clone());
        }
    }
    drop_empty_parent(disk, tree, skill);
    Ok(())
}
