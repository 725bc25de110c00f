//! The one form in which every kind of undo is planned and carried out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;

use super::scanned_roots::ScannedRoots;
use crate::backend::{Backup, BlobStore};
use crate::identity::{Moves, Place};
use crate::plan::reversal::{Options, Reversal};
use crate::{
    Decision, Digest, Entry, Error, NoMatch, Node, Omission, OmissionReason, Origin, Ref, RelPath, Result, Roots, Tree,
    printable,
};

/// All that an undo, a restore or an amendment asks for. Nothing after this knows which of them it was.
pub(super) struct Request {
    /// The action and origin of the entries to append.
    pub(super) action: String,
    pub(super) origin: Origin,
    /// The root and skill to name if only refs change.
    pub(super) root_and_skill: (String, String),
    /// What a plan calls a file that is simply written.
    pub(super) decision_for_plain_writes: Decision,
    /// The entries that a plan shows as taken back, newest first.
    pub(super) targets: Vec<Entry>,
    /// What the planner takes back, newest first.
    pub(super) reversals: Vec<Reversal>,
    /// Which skill is which before and after.
    pub(super) moves: Moves,
    /// The refs to set, or with `None` to remove.
    pub(super) refs: BTreeMap<String, Option<Ref>>,
    pub(super) required: Option<RequiredFiles>,
    /// By root, files that are to be there afterwards, whether or not the change touches them.
    pub(super) wanted: Roots,
    pub(super) contents: NewContents,
    /// By root, the files that another writer's backups gave.
    pub(super) backups: BTreeMap<String, Backup>,
    /// What is known already to be left undone.
    pub(super) omissions: Vec<Omission>,
    pub(super) no_match: Option<NoMatch>,
    /// As the [`Plan`](crate::Plan) has them.
    pub(super) session: Option<String>,
    pub(super) unclaimed: Vec<Entry>,
    pub(super) may_be_trimmed: bool,
    /// Whether it is for the rest of a session of which nothing has been taken back yet.
    pub(super) is_untouched_session: bool,
}

/// A skill that must have exactly these files, and is recorded even if none of them changes.
pub(super) struct RequiredFiles {
    pub(super) skill: Place,
    pub(super) files: Tree,
}

impl Request {
    pub(super) fn new(action: &str, origin: &Origin) -> Self {
        Self {
            action: action.into(),
            origin: origin.clone(),
            root_and_skill: Default::default(),
            decision_for_plain_writes: Decision::Restore,
            targets: Vec::new(),
            reversals: Vec::new(),
            moves: Moves::default(),
            refs: BTreeMap::new(),
            required: None,
            wanted: Roots::new(),
            contents: NewContents::default(),
            backups: BTreeMap::new(),
            omissions: Vec::new(),
            no_match: None,
            session: None,
            unclaimed: Vec::new(),
            may_be_trimmed: false,
            is_untouched_session: false,
        }
    }

    /// Names as left those of `entries` that the other `options` would have chosen.
    pub(super) fn leave_out(&mut self, entries: &[Entry], reason: OmissionReason, options: &Options) {
        for entry in entries {
            let has_a_path = options.paths.is_empty() || options.paths_in(&entry.root).any(|path| entry.touches(path));
            if has_a_path && (!options.only_deletions || entry.clone().narrowed_to_deletions().is_some()) {
                self.omissions.push(Omission::for_subject_of(entry, reason.clone()));
                self.no_match = None;
            }
        }
    }

    /// By root, every path that must be known as it is now.
    pub(super) fn scopes(&self) -> BTreeMap<String, Vec<RelPath>> {
        let mut scopes = BTreeMap::<String, Vec<RelPath>>::new();
        for reversal in &self.reversals {
            scopes.entry(reversal.root.clone()).or_default().extend(reversal.scope());
        }
        if let Some(RequiredFiles { skill, .. }) = &self.required {
            scopes.entry(skill.root.clone()).or_default().push(skill.path.clone());
        }
        for (root, files) in &self.wanted {
            scopes.entry(root.clone()).or_default().extend(files.iter().map(|(path, _)| path.clone()));
        }
        scopes
    }

    /// A change is seldom to both a link and its target, so a match of either one does for the two.
    pub(super) fn paths_that_must_match(&self, options: &Options) -> Vec<RelPath> {
        let mut paths = options.paths.clone();
        for pair in &options.links_and_targets {
            if pair.iter().any(|path| self.is_matched(path)) {
                paths.retain(|path| !pair.contains(path));
            }
        }
        paths
    }

    fn is_matched(&self, path: &RelPath) -> bool {
        self.reversals.iter().any(|reversal| reversal.matched_paths.contains(path))
    }

    /// Fails if one of the user's `paths` chose nothing.
    pub(super) fn check_paths(&self, paths: &[RelPath]) -> Result<()> {
        if !self.targets.iter().any(Entry::has_items) {
            return Ok(());
        }
        let Some(unmatched) = paths.iter().find(|path| !self.is_matched(path)) else { return Ok(()) };

        let items = self.targets.iter().flat_map(Entry::items);
        let files = items.filter(|item| !item.node.as_ref().is_some_and(Node::is_dir));
        let candidates: BTreeSet<_> = files.map(|item| printable(&item.path).into_owned()).collect();
        Err(Error::NotFound {
            kind: "changed path",
            name: unmatched.to_string(),
            candidates: candidates.into_iter().collect(),
        })
    }

    pub(super) fn check_required_files(&self, scanned: &ScannedRoots) -> Result<()> {
        let Some(RequiredFiles { skill, files }) = &self.required else { return Ok(()) };
        let Some(disk) = scanned.disk(&skill.root) else { return Ok(()) };
        let present = disk.tree.within(&skill.path).filter(|(path, _)| !disk.is_unseen(path));
        if present.eq(files.iter()) { Ok(()) } else { Err(Error::StalePlan) }
    }
}

/// An entry to take back, with its `seq` or the one that it would get.
pub(super) struct NumberedEntry {
    pub(super) seq: Option<u64>,
    pub(super) entry: Entry,
}

impl From<Entry> for NumberedEntry {
    fn from(entry: Entry) -> Self {
        Self { seq: entry.seq, entry }
    }
}

/// Contents that a change brings, and that the blob store may not have yet.
#[derive(Default)]
pub(super) struct NewContents {
    pub(super) given: BTreeMap<Digest, Bytes>,
    /// A store, and the contents to take from it.
    pub(super) source: Option<Arc<dyn BlobStore>>,
    pub(super) in_source: BTreeSet<Digest>,
    /// Blobs that were put earlier, with no guard against the collector since.
    pub(super) put_earlier: Vec<Digest>,
}

impl NewContents {
    pub(super) fn source_of(&self, digest: &Digest) -> Option<&dyn BlobStore> {
        if self.in_source.contains(digest) { self.source.as_deref() } else { None }
    }
}
