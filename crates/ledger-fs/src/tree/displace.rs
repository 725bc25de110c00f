//! Replaces or removes a file that another program may save at any moment.
//!
//! A hash followed by a rename would destroy a save that falls between the two. So the file first
//! moves *aside*, to a name of ours, is hashed there, and is removed only if it is the expected one:
//!
//! 1. The new content, complete and durable, takes the aside name.
//! 2. The aside name and the real name are exchanged. For a removal, the file just moves aside.
//! 3. What is now aside is hashed. If it is the expected file it is removed, else it is put back.
//!
//! Whatever is found aside after a crash is therefore the change's `before` or `after`, both of which the
//! store holds, or somebody's save.
//!
//! Each function takes the open folder that holds the path of the change.

use std::io::ErrorKind;

use ledger_core::{Change, Node, RelPath};

use super::temporary_names::{aside_name, staged_name};
use crate::sys::{FileKind, Handle, SysResult, content, if_present};

/// What had the name at the moment when it was taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(super) enum Displaced {
    /// The change's `before`, which is now removed.
    ExpectedFile,
    /// Somebody's save, or nothing. The change then fails, and [`put_back`] restores what is aside.
    SomethingElse,
}

/// Whether `name` in `folder` is `expected`. A file is hashed afresh: no cache vouches for it.
pub(super) fn child_matches(folder: &Handle, name: &[u8], expected: Option<&Node>) -> SysResult<bool> {
    let Some(stat) = if_present(folder.stat_child(name))? else { return Ok(expected.is_none()) };
    let found = match stat.kind() {
        FileKind::File => {
            let sha256 = content::hash(&folder.child_file(name)?, stat.size)?;
            let changed_while_hashing = folder.stat_child(name)? != stat;
            if changed_while_hashing {
                return Ok(false);
            }
            Node::File { sha256, mode: Some(stat.permissions()) }
        }
        FileKind::Link => Node::Link { target: folder.read_link(name)? },
        FileKind::Dir => Node::Dir { mode: None },
        FileKind::Special(_) => return Ok(false),
    };
    Ok(Node::matches(Some(&found), expected))
}

/// Removes the file or link that `change` starts from.
pub(super) fn remove(folder: &Handle, change: &Change) -> SysResult<Displaced> {
    let aside = vacate_aside_name(folder, &change.path)?;
    match folder.rename(change.path.name(), folder, &aside) {
        Ok(()) => remove_if_expected(folder, &aside, change),
        Err(error) if error.is(ErrorKind::NotFound) => Ok(Displaced::SomethingElse),
        Err(error) => Err(error),
    }
}

/// Like [`remove`], and puts the file that is staged in the same folder in its place.
pub(super) fn replace(folder: &Handle, change: &Change) -> SysResult<Displaced> {
    let name = change.path.name();
    let staged = staged_name(&change.path);
    let aside = vacate_aside_name(folder, &change.path)?;
    folder.rename(&staged, folder, &aside)?;
    match folder.exchange(name, &aside) {
        Ok(()) => {}
        Err(error) if error.is(ErrorKind::NotFound) => return Ok(Displaced::SomethingElse),
        // Network file systems cannot exchange two names, so there the name is vacant for a moment.
        Err(error) if error.is(ErrorKind::Unsupported) => {
            folder.rename(&aside, folder, &staged)?;
            folder.rename(name, folder, &aside)?;
            folder.rename_if_vacant(&staged, folder, name)?;
        }
        Err(error) => return Err(error),
    }
    remove_if_expected(folder, &aside, change)
}

fn remove_if_expected(folder: &Handle, aside: &[u8], change: &Change) -> SysResult<Displaced> {
    if !child_matches(folder, aside, change.before.as_ref())? {
        return Ok(Displaced::SomethingElse);
    }
    folder.remove_file(aside)?;
    Ok(Displaced::ExpectedFile)
}

/// Returns the aside name of `path`, once it is free. A crash that left no journal may have left a file there.
fn vacate_aside_name(folder: &Handle, path: &RelPath) -> SysResult<Vec<u8>> {
    let aside = aside_name(path);
    if folder.has_child(&aside)? {
        keep_under_visible_name(folder, &aside, path)?;
    }
    Ok(aside)
}

/// Whether a [`remove`] or [`replace`] that did not end has left something aside.
pub(super) fn has_file_aside(folder: &Handle, change: &Change) -> SysResult<bool> {
    folder.has_child(&aside_name(&change.path))
}

/// Frees the aside name, and loses nothing that the store does not hold.
pub(super) fn put_back(folder: &Handle, change: &Change) -> SysResult<()> {
    let name = change.path.name();
    let aside = aside_name(&change.path);
    // The new content never got as far as the real name.
    if child_matches(folder, &aside, change.after.as_ref())? {
        return folder.remove_file(&aside);
    }
    if !folder.has_child(name)? {
        return folder.rename_if_vacant(&aside, folder, name);
    }
    // Both names are taken. If a save is aside and our own file has its name, the save gets the name back.
    let is_save_aside = !is_before_or_after(folder, &aside, change)?;
    if is_save_aside && is_before_or_after(folder, name, change)? {
        match folder.exchange(name, &aside) {
            Ok(()) => {}
            // The save stays aside, and is kept below.
            Err(error) if error.is(ErrorKind::Unsupported) => {}
            Err(error) => return Err(error),
        }
    }
    // What is aside is hashed again, since another save may have come just before the exchange.
    if is_before_or_after(folder, &aside, change)? {
        folder.remove_file(&aside)
    } else {
        keep_under_visible_name(folder, &aside, &change.path)
    }
}

/// Whether `name` is the file or link that `change` starts from or leads to.
fn is_before_or_after(folder: &Handle, name: &[u8], change: &Change) -> SysResult<bool> {
    for node in [&change.before, &change.after].into_iter().flatten() {
        if !node.is_dir() && child_matches(folder, name, Some(node))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Renames a displaced save to `<name>.displaced-<number>`, because a later save has taken its own name.
fn keep_under_visible_name(folder: &Handle, aside: &[u8], path: &RelPath) -> SysResult<()> {
    /// Leaves room for the suffix within the 255 bytes of a name.
    const LONGEST_STEM: usize = 200;
    let stem = &path.name()[..path.name().len().min(LONGEST_STEM)];
    let mut number = 1;
    loop {
        let visible_name = [stem, format!(".displaced-{number}").as_bytes()].concat();
        match folder.rename_if_vacant(aside, folder, &visible_name) {
            Ok(()) => {
                tracing::warn!(%path, number, "kept a save that an undo displaced under another name");
                return Ok(());
            }
            Err(error) if error.is(ErrorKind::AlreadyExists) => number += 1,
            Err(error) => return Err(error),
        }
    }
}
