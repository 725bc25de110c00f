//! The folders that agents read and write.

use std::collections::BTreeSet;
use std::fmt;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;

use super::{BlobStore, ByteStream, Guard};
use crate::{Change, Digest, RelPath, Result, Tree};

/// What a scan looks at. When in doubt, a work tree may answer a `Quick` scan as `Fresh`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The whole root. Files that look unchanged need not be read.
    Quick,
    /// These paths, all below them and the folders above them. Every file is read.
    Fresh(Vec<RelPath>),
}

/// Why a path is not recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// A pattern says so. This is not worth a warning.
    Ignored,
    /// Anything else; the text continues the path's name: `is a socket`.
    Problem(String),
}

/// A path that exists but is not recorded. It is never taken for deleted, and never overwritten.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// Where. If the scan's tree has a folder there, only what the folder holds was skipped.
    pub path: RelPath,
    /// Why.
    pub reason: SkipReason,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            SkipReason::Ignored => write!(f, "{} is ignored", self.path),
            SkipReason::Problem(problem) => write!(f, "{} {problem}", self.path),
        }
    }
}

/// What a scan found. A root that does not exist is empty.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// What is there.
    pub tree: Tree,
    /// What is there but could not, or should not, be read.
    pub skipped: Vec<Skipped>,
}

impl Scan {
    /// A scan's result.
    pub fn new(tree: Tree, skipped: Vec<Skipped>) -> Self {
        Self { tree, skipped }
    }
}

/// The outcome of [`WorkTree::scan_unless_seen`].
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Rescan {
    /// It has found just what the scan with that fingerprint found, and skipped these paths.
    AsSeen(Vec<Skipped>),
    /// With its fingerprint, if it has one. Two scans that have the same fingerprint have found the same.
    New(Scan, Option<Digest>),
}

/// What sets a root apart. With the default, it is a plain folder of the user's skills.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RootRules {
    /// Scans leave out files such as `.DS_Store`, so it is no change if one that was recorded earlier goes.
    pub ignores_clutter: bool,
    /// It holds single files and no skills. Each file gets entries of its own.
    pub is_partial: bool,
    /// Its contents are never uploaded.
    pub is_local: bool,
    /// No person has asked for it, so what it held at first is not approved.
    pub is_unadopted: bool,
    /// Nothing is ever written to it.
    pub is_read_only: bool,
    /// A new skill goes there only if the root is named.
    pub is_secondary: bool,
}

/// Those of a root's changes that git made.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct GitChanges {
    pub paths: BTreeSet<RelPath>,
    /// The files that someone has changed again since git did.
    pub changed_again: BTreeSet<RelPath>,
    /// For `evidence.git`.
    pub evidence: Value,
}

/// The tracked roots. No method follows a link or reaches outside a root.
#[async_trait]
pub trait WorkTree: Send + Sync {
    /// The names of the roots. They come from the caller's configuration, never from stored data.
    fn roots(&self) -> Vec<String>;

    /// What sets `root` apart. Like its name, that comes from the caller's configuration.
    fn rules(&self, _root: &str) -> RootRules {
        RootRules::default()
    }

    /// For a [partial](RootRules::is_partial) root, the names in its folder that it tracks, whether or not they exist.
    #[doc(hidden)]
    fn tracked_names(&self, _root: &str) -> Vec<String> {
        Vec::new()
    }

    /// Waits, for a bounded time, until no other ledger is recording or changing these roots.
    async fn lock(&self) -> Result<Guard>;

    /// Looks at a root.
    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan>;

    /// A [`Quick`](Scope::Quick) scan that need not build its tree if its fingerprint is the one that was `seen` before.
    #[doc(hidden)]
    async fn scan_unless_seen(&self, root: &str, _seen: Option<Digest>) -> Result<Rescan> {
        Ok(Rescan::New(self.scan(root, &Scope::Quick).await?, None))
    }

    /// The content of a file.
    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream>;

    /// Carries out `changes`, which are in path order, durably, taking contents from `blobs`.
    ///
    /// A path that no longer holds `before` fails with [`Error::Changed`](crate::Error::Changed) and
    /// is left alone. After a failure or a crash each path holds `before` or `after`, except that a
    /// path which changes kind may be absent and a folder may have its owner's bits opened up.
    /// A change with equal sides asks only that the path be made durable as it is.
    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()>;

    /// Those of `folders` that cannot be removed even when they are empty.
    async fn mount_points(&self, _root: &str, _folders: &[RelPath]) -> Result<Vec<RelPath>> {
        Ok(Vec::new())
    }

    /// The root and the path in it that a link leads to, if it leads into a root. The link is or was at `link` of
    /// `root`, and has this `text`. Its target need not exist.
    fn link_target(&self, _root: &str, _link: &RelPath, _text: &[u8]) -> Option<(String, RelPath)> {
        None
    }

    /// Whether `root` has gone together with what it was part of, such as its project. Its skills are recorded as
    /// deleted, but raise no alarm, and come back only by name.
    async fn has_vanished(&self, _root: &str) -> bool {
        false
    }

    /// How far the reflog has come of the git repository that `root` lies in, if it lies in one. It must be quick.
    #[doc(hidden)]
    fn git_position(&self, _root: &str) -> Option<Vec<u8>> {
        None
    }

    /// Those of `changes` that git has made since the [position](Self::git_position) `since`, if any.
    #[doc(hidden)]
    async fn changes_by_git(&self, _root: &str, _since: &[u8], _changes: &[Change]) -> Option<GitChanges> {
        None
    }

    /// Clears away the temporary files that an interrupted [`apply`](Self::apply) of `changes` left.
    async fn discard_staged(&self, _root: &str, _changes: &[Change]) -> Result<()> {
        Ok(())
    }

    /// The record of a change under way, if any.
    async fn journal(&self) -> Result<Option<Bytes>>;

    /// Stores that record, atomically and durably, or removes it. A removal need not be durable.
    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()>;
}
