//! Replaces or removes a file that another program may save at any moment.
//!
//! A hash followed by a rename would destroy a save that falls between the two. So the file first
//! moves to a name of ours, is hashed there, and is removed only if it is the expected one:
//!
//! 1. The new content, complete and durable, takes the aside name.
//! 2. The aside name and the real name are exchanged. For a removal, the file just moves aside.
//! 3. What is now aside is hashed. If it is the expected file it is removed, else it is put back.
//!
//! Whatever is found aside after a crash is therefore one of the two ends of the change, which the
//! store holds, or somebody's save.

use std::io::ErrorKind;

use ledger_core::{Change, Digest, Node, RelPath};

use crate::content;
use crate::sys::{Handle, Kind, Outcome, if_present};

/// A scan records a file of this name like any other, since it may be the only copy of a save.
fn aside_name(path: &RelPath) -> Vec<u8> {
    format!(".skledger-{}.aside", Digest::of(path.as_bytes()).short()).into_bytes()
}

/// Whether `name` in `folder` is `expected`. A file is hashed afresh: no cache vouches for it.
pub(super) fn holds(folder: &Handle, name: &[u8], expected: Option<&Node>) -> Outcome<bool> {
    let Some(stat) = if_present(folder.stat_child(name))? else { return Ok(expected.is_none()) };
    let found = match stat.kind() {
        Kind::File => {
            let sha256 = content::hash(&folder.child_file(name)?, stat.size)?;
            if folder.stat_child(name)? != stat {
                return Ok(false);
            }
            Node::File { sha256, mode: Some(stat.permissions()) }
        }
        Kind::Link => Node::Link { target: folder.read_link(name)? },
        Kind::Dir => Node::Dir { mode: None },
        Kind::Special(_) => return Ok(false),
    };
    Ok(Node::matches(Some(&found), expected))
}

/// Removes the file or link that `change` starts from. With `false`, something else was there, and
/// the caller has to [`put_back`] what is aside.
pub(super) fn remove(folder: &Handle, change: &Change) -> Outcome<bool> {
    let aside = free_aside_name(folder, &change.path)?;
    if if_present(folder.replace(&aside, folder, change.path.name()))?.is_none() {
        return Ok(false);
    }
    remove_if_expected(folder, &aside, change)
}

/// Like [`remove`], and puts the file `staged` of the same folder in its place.
pub(super) fn replace(folder: &Handle, change: &Change, staged: &[u8]) -> Outcome<bool> {
    let name = change.path.name();
    let aside = free_aside_name(folder, &change.path)?;
    folder.replace(&aside, folder, staged)?;
    match folder.exchange(name, &aside) {
        Ok(()) => {}
        Err(failure) if failure.is(ErrorKind::NotFound) => return Ok(false),
        // Network file systems cannot exchange two names, so there the name is vacant for a moment.
        Err(failure) if failure.is(ErrorKind::Unsupported) => {
            folder.replace(staged, folder, &aside)?;
            folder.replace(&aside, folder, name)?;
            folder.add(name, folder, staged)?;
        }
        Err(failure) => return Err(failure),
    }
    remove_if_expected(folder, &aside, change)
}

fn remove_if_expected(folder: &Handle, aside: &[u8], change: &Change) -> Outcome<bool> {
    let is_expected = holds(folder, aside, change.before.as_ref())?;
    if is_expected {
        folder.remove_file(aside)?;
    }
    Ok(is_expected)
}

/// A crash that left no journal may have left a file aside.
fn free_aside_name(folder: &Handle, path: &RelPath) -> Outcome<Vec<u8>> {
    let aside = aside_name(path);
    if exists(folder, &aside)? {
        keep_beside(folder, &aside, path)?;
    }
    Ok(aside)
}

/// Clears up after a [`remove`] or [`replace`] that did not end. Returns whether anything was aside.
pub(super) fn put_back(folder: &Handle, change: &Change) -> Outcome<bool> {
    let name = change.path.name();
    let aside = aside_name(&change.path);
    if !exists(folder, &aside)? {
        return Ok(false);
    }
    if holds(folder, &aside, change.after.as_ref())? {
        folder.remove_file(&aside)?;
        return Ok(true);
    }
    if !exists(folder, name)? {
        folder.add(name, folder, &aside)?;
        return Ok(true);
    }
    // A save that was displaced by one end of the change gets its name back.
    if !is_an_end(folder, &aside, change)? && is_an_end(folder, name, change)? {
        match folder.exchange(name, &aside) {
            Err(failure) if failure.is(ErrorKind::Unsupported) => {}
            other => other?,
        }
    }
    if is_an_end(folder, &aside, change)? {
        folder.remove_file(&aside)?;
    } else {
        keep_beside(folder, &aside, &change.path)?;
    }
    Ok(true)
}

/// Whether `name` is the file or link that `change` starts from or leads to.
fn is_an_end(folder: &Handle, name: &[u8], change: &Change) -> Outcome<bool> {
    for end in [&change.before, &change.after].into_iter().flatten() {
        if !end.is_dir() && holds(folder, name, Some(end))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives a displaced save a name that people see, because a later save has taken its own.
fn keep_beside(folder: &Handle, aside: &[u8], path: &RelPath) -> Outcome<()> {
    const LONGEST_STEM: usize = 200;
    let stem = &path.name()[..path.name().len().min(LONGEST_STEM)];
    let mut number = 1;
    loop {
        let name = [stem, format!(".displaced-{number}").as_bytes()].concat();
        match folder.add(&name, folder, aside) {
            Err(failure) if failure.is(ErrorKind::AlreadyExists) => number += 1,
            other => return other,
        }
    }
}

fn exists(folder: &Handle, name: &[u8]) -> Outcome<bool> {
    Ok(if_present(folder.stat_child(name))?.is_some())
}
