//! The planners, called directly. A file's content is written as its text, and turned into a digest here.

mod adopt;
mod damage;
mod deletions;
mod describe;
mod edit;
mod follow;
mod interrupted;
mod rollback;
mod split;
mod trimming;

use crate::backend::{Scan, SkipReason, Skipped};
use crate::plan::describe::describe;
use crate::plan::disk::RootOnDisk;
use crate::{Digest, Entry, Item, Node, Origin, RelPath, Timestamp, Tree};

const ROOT: &str = "r";

fn path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

fn file(text: &str) -> Node {
    file_with_mode(text, 0o644)
}

fn file_with_mode(text: &str, mode: u32) -> Node {
    Node::File { sha256: Digest::of(text), mode: Some(mode) }
}

/// These paths and texts, with the folders above them.
fn tree(files: &[(&str, &str)]) -> Tree {
    files.iter().map(|(name, text)| (path(name), file(text))).collect::<Tree>().with_folders().unwrap()
}

fn with_node(mut tree: Tree, name: &str, node: Node) -> Tree {
    tree.set(&path(name), Some(node));
    tree
}

fn on_disk(tree: &Tree) -> RootOnDisk {
    RootOnDisk::assumed(tree.clone())
}

/// `tree`, and besides it an ignored file that was never recorded.
fn on_disk_with_ignored(tree: &Tree, name: &str) -> RootOnDisk {
    let ignored = Skipped { path: path(name), reason: SkipReason::Ignored };
    RootOnDisk::new(tree, Scan::new(tree.clone(), vec![ignored]))
}

fn entries(before: &Tree, after: &Tree) -> Vec<Entry> {
    describe(ROOT, before, after, &Origin::default())
}

#[track_caller]
fn only_entry(before: &Tree, after: &Tree) -> Entry {
    let [entry] = entries(before, after).try_into().unwrap();
    entry
}

fn paths_of<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<&'a str> {
    items.into_iter().map(|item| str::from_utf8(&item.path).unwrap()).collect()
}

/// Midnight at the start of `date`.
fn day(date: &str) -> Timestamp {
    format!("{date}T00:00:00Z").parse().unwrap()
}
