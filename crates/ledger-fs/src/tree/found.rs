//! What a walk has found, before it is made into a tree.

use ledger_core::backend::{Scan, SkipReason, Skipped};
use ledger_core::{Digest, Hasher, Node, RelPath};

use super::stat_cache::Listing;
use super::unchanged_skills;
use crate::cache::checksum;
use crate::sys::SysError;

/// Each list is in the order of the walk, however many threads took part.
#[derive(Default)]
pub(super) struct Found {
    pub(super) nodes: Vec<(RelPath, Node)>,
    /// The skills that are just as the stat cache has them. Their paths are not among the `nodes`.
    pub(super) unchanged_skills: Vec<RelPath>,
    pub(super) skipped: Vec<Skipped>,
}

impl Found {
    pub(super) fn merged_with(mut self, other: Self) -> Self {
        self.nodes.extend(other.nodes);
        self.unchanged_skills.extend(other.unchanged_skills);
        self.skipped.extend(other.skipped);
        self
    }

    pub(super) fn add(&mut self, path: &RelPath, node: Node) {
        self.nodes.push((path.clone(), node));
    }

    pub(super) fn skip_for_problem(&mut self, path: &RelPath, problem: String) {
        self.skipped.push(Skipped { path: path.clone(), reason: SkipReason::Problem(problem) });
    }

    pub(super) fn skip_as_unreadable(&mut self, path: &RelPath, error: &SysError) {
        self.skip_for_problem(path, format!("cannot be read: {}", error.cause));
    }

    pub(super) fn skip_as_ignored(&mut self, path: &RelPath) {
        self.skipped.push(Skipped { path: path.clone(), reason: SkipReason::Ignored });
    }

    /// Stands for all that decides the tree. `stat_cache` is what the walk started from, as it was saved.
    pub(super) fn fingerprint(&self, stat_cache: &[u8]) -> Digest {
        let mut hasher = Hasher::default();
        // Hashing all of it would cost more than the walk. One change of it in four billion keeps its checksum.
        hasher.update(&checksum(stat_cache));
        // No path and no link's text holds a NUL.
        let mut add = |kind: u8, path: &RelPath, mode: Option<u32>, content: &[u8]| {
            for field in [&[kind], path.as_bytes(), b"\0", &mode.unwrap_or(0).to_le_bytes(), content, b"\0"] {
                hasher.update(field);
            }
        };
        for (path, node) in &self.nodes {
            match node {
                Node::File { sha256, mode } => add(b'f', path, *mode, sha256.as_bytes()),
                Node::Dir { mode } => add(b'd', path, *mode, b""),
                Node::Link { target } => add(b'l', path, None, target),
            }
        }
        for skill in &self.unchanged_skills {
            add(b'u', skill, None, b"");
        }
        for skipped in &self.skipped {
            add(b's', &skipped.path, None, b"");
        }
        hasher.finish()
    }

    /// `listing` is that of the root, as the walk has left it.
    pub(super) fn into_scan(mut self, listing: &Listing) -> Scan {
        for skill in &self.unchanged_skills {
            unchanged_skills::add_nodes(listing, skill, &mut self.nodes);
        }
        Scan::new(self.nodes.into_iter().collect(), self.skipped)
    }
}
