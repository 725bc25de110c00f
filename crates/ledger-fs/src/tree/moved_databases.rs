//! Finds the databases that some changes only move. A program may have one open, and would go on writing to a file that
//! no longer has a name if that were copied and removed like any other.

use std::collections::BTreeMap;

use ledger_core::{Change, Digest, Node, RelPath, database_of, is_named_like_a_database};

/// The files of one database, the main one first.
type Database<'a> = Vec<(&'a RelPath, &'a Node)>;

/// A file's name, content and mode.
type Likeness<'a> = (&'a [u8], Option<Digest>, Option<u32>);

/// For each database that `changes` remove in one folder and create in another, the old and the new path of each of its
/// files. Where several are exactly alike, nothing says which is which, and they are left out.
pub(super) fn moved_databases(changes: &[Change]) -> Vec<Vec<(&RelPath, &RelPath)>> {
    let mut removed = Vec::new();
    let mut created = Vec::new();
    for Change { path, before, after } in changes {
        match (before, after) {
            (Some(file @ Node::File { .. }), None) => removed.push((path, file)),
            (None, Some(file @ Node::File { .. })) => created.push((path, file)),
            _ => {}
        }
    }
    if removed.is_empty() || created.is_empty() {
        return Vec::new();
    }
    let created = by_contents(created);
    let mut moved = Vec::new();
    for (contents, old) in by_contents(removed) {
        if let ([old], Some([new])) = (&old[..], created.get(&contents).map(Vec::as_slice)) {
            moved.push(old.iter().zip(new).map(|((from, _), (to, _))| (*from, *to)).collect());
        }
    }
    moved
}

/// The databases among `files`, by the names, contents and modes of their files.
fn by_contents<'a>(files: Vec<(&'a RelPath, &'a Node)>) -> BTreeMap<Vec<Likeness<'a>>, Vec<Database<'a>>> {
    let mut by_main_file = BTreeMap::<RelPath, Database>::new();
    for (path, node) in files {
        by_main_file.entry(database_of(path).unwrap_or_else(|| path.clone())).or_default().push((path, node));
    }
    let mut databases = BTreeMap::<_, Vec<_>>::new();
    for (main_file, database) in by_main_file {
        if database.len() > 1 || is_named_like_a_database(&main_file) {
            let contents = database.iter().map(|(path, node)| (path.name(), node.digest(), node.mode())).collect();
            databases.entry(contents).or_default().push(database);
        }
    }
    databases
}
