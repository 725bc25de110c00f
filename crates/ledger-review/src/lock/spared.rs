//! The paths of a locked skill that may change: its databases, what the lock's patterns name, and secrets that the store lacks.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use ledger_core::{
    Change, Digest, Ledger, Node, RelPath, Tree, database_of, gitignores_in, is_manifest_name, is_named_like_a_database,
};
use ledger_fs::Patterns;

const SQLITE_START: &[u8] = b"SQLite format 3\0";
/// DuckDB's files have this after a checksum of eight bytes.
const DUCKDB_MARK: &[u8] = b"DUCK";

/// Sorts the changes of one locked skill or file into those that the lock covers and those that it spares.
pub(crate) struct Spared<'a> {
    ledger: &'a Ledger,
    root: &'a str,
    /// The path of the skill or the file.
    place: &'a RelPath,
    patterns: Patterns,
    /// A file that this has is a database only if it is one here, so that no writer frees a file by making it look like one.
    approved: &'a Tree,
    databases: BTreeSet<RelPath>,
}

impl<'a> Spared<'a> {
    pub(crate) fn new(
        ledger: &'a Ledger,
        root: &'a str,
        place: &'a RelPath,
        approved: &'a Tree,
        except: &[String],
    ) -> Self {
        // `lock` has checked the patterns. If they are unusable all the same, the lock covers more and not less.
        let patterns = Patterns::new(except).unwrap_or_default();
        Self { ledger, root, place, patterns, approved, databases: BTreeSet::new() }
    }

    /// Those of `changes` that the lock covers.
    pub(crate) async fn covered(&mut self, changes: Vec<Change>) -> Vec<Change> {
        let mut covered = Vec::new();
        // In path order, a database comes before its side files.
        for change in changes {
            if !self.has(&change.path, change.after.as_ref().or(change.before.as_ref())).await {
                covered.push(change);
            }
        }
        covered
    }

    /// Whether the lock covers any difference between two versions. A folder that was only added is none.
    pub(crate) async fn differ(&mut self, old: &Tree, new: &Tree) -> bool {
        self.covered(old.diff(new)).await.iter().any(|change| !only_adds_a_folder(change))
    }

    /// `files`, but as `version` has them wherever the lock covers them.
    pub(crate) async fn with_version(&mut self, files: &Tree, version: &Tree) -> Tree {
        let mut tree = files.clone();
        apply(&mut tree, &self.covered(files.diff(version)).await);
        tree
    }

    /// Whether `path` may change. `node` is what stands or stood there, if that is known.
    pub(crate) async fn has(&mut self, path: &RelPath, node: Option<&Node>) -> bool {
        if is_manifest_name(path.name()) {
            return false;
        }
        self.is_excepted(path, node.is_some_and(Node::is_dir))
            || self.is_part_of_a_database(path, node).await
            || self.is_a_secret_left_behind(path).await
    }

    /// A recovered machine lacks the files that were never uploaded. The rest of their skill must stay under its lock.
    async fn is_a_secret_left_behind(&self, path: &RelPath) -> bool {
        let Some(blob) = self.approved.get(path).and_then(Node::digest) else { return false };
        let blobs = self.ledger.blobs();
        if !blobs.missing(&[blob]).await.is_ok_and(|missing| !missing.is_empty()) {
            return false;
        }
        let gitignores = gitignores_in(self.approved);
        let digests: Vec<_> = gitignores.iter().map(|(_, digest)| *digest).collect();
        // Rules that cannot be read would exclude everything.
        let has_rules = blobs.missing(&digests).await.is_ok_and(|missing| missing.is_empty());
        self.ledger.is_local_only(path)
            || (has_rules && self.ledger.exclusions(gitignores, &**blobs).await.excludes(path))
    }

    /// Patterns are relative to the skill. A partial root has no skills, so there they are relative to the root.
    fn is_excepted(&self, path: &RelPath, is_dir: bool) -> bool {
        let start = if self.ledger.work_tree().rules(self.root).is_partial { &RelPath::root() } else { self.place };
        path.relative_to(start).is_some_and(|rest| !rest.is_root() && self.patterns.covers(&rest.to_lossy(), is_dir))
    }

    async fn is_part_of_a_database(&mut self, path: &RelPath, node: Option<&Node>) -> bool {
        if node.is_some_and(|node| node.digest().is_none()) {
            return false;
        }
        match database_of(path) {
            Some(database) if self.is_database(&database, None).await => true,
            _ => self.is_database(path, node).await,
        }
    }

    async fn is_database(&mut self, path: &RelPath, node: Option<&Node>) -> bool {
        if self.databases.contains(path) || is_named_like_a_database(path) {
            return true;
        }
        let content = self.approved.get(path).or(node).and_then(Node::digest);
        let start = self.start_of(path, content).await.unwrap_or_default();
        let is_database = start.starts_with(SQLITE_START) || is_start_of_duckdb(&start);
        if is_database {
            self.databases.insert(path.clone());
        }
        is_database
    }

    /// The first bytes of `content`. If that is not stored, it is what the file at `path` holds.
    async fn start_of(&self, path: &RelPath, content: Option<Digest>) -> Option<Vec<u8>> {
        let stored = match content {
            Some(digest) => self.ledger.blobs().get(&digest).await.ok()?,
            None => None,
        };
        let mut pieces = match stored {
            Some(pieces) => pieces,
            // What is there now says nothing of an approved content that is lost.
            None if self.approved.get(path).is_some() => return None,
            None => self.ledger.work_tree().read(self.root, path).await.ok()?,
        };
        Some(pieces.try_next().await.ok()??.iter().copied().take(2 * SQLITE_START.len()).collect())
    }
}

/// The mark is followed by a version of eight bytes, whose zeros tell it from a text about ducks.
fn is_start_of_duckdb(start: &[u8]) -> bool {
    start.get(8..12) == Some(DUCKDB_MARK) && start.get(19) == Some(&0)
}

/// Programs make folders for the files that are ignored or spared, and an empty one steers no agent.
pub(crate) fn only_adds_a_folder(change: &Change) -> bool {
    change.before.is_none() && change.after.as_ref().is_some_and(Node::is_dir)
}

/// Makes `changes`, which are in path order. A folder stays while it holds anything, and a file or a link holds nothing.
pub(super) fn apply(tree: &mut Tree, changes: &[Change]) {
    for Change { path, after, .. } in changes.iter().rev() {
        if after.as_ref().is_some_and(|node| !node.is_dir()) {
            tree.remove_within(path);
        }
        if after.is_some() || !tree.has_children(path) {
            tree.set(path, after.clone());
        }
    }
}
