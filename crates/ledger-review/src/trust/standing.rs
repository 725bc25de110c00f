//! One skill or draft, and the level that follows from its files and its record.

use ledger_core::backend::Skipped;
use ledger_core::{Amendment, Digest, Node, RelPath, Result, Skill, State, Tree};
use serde::Serialize;

use super::labels::{Level, Place, Source};
use super::proposal::Proposal;
use super::record::TrustRecord;
use crate::lock::table::LockTable;

/// One skill or draft, as it is now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// Its root, or `drafts`.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// Where its files are.
    pub place: Place,
    /// The level of this very version.
    pub level: Level,
    /// Where it came from.
    pub source: Source,
    /// Its [`Tree::skill_digest`].
    pub digest: Digest,
    /// The digest that was last approved, or that it had when its root was first recorded.
    pub approved: Option<Digest>,
    /// Why it has that level.
    pub reason: String,
    /// Whether a lock holds it, by itself or with its root.
    pub locked: bool,
    /// For a draft that is a change to something locked: what it would do, and who made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    #[serde(skip)]
    pub(crate) id: Skill,
    /// Where `tree` has it. For a draft, that is where it would go.
    #[serde(skip)]
    pub(crate) folder: RelPath,
    #[serde(skip)]
    pub(crate) tree: Tree,
    #[serde(skip)]
    pub(crate) record: TrustRecord,
    /// The content of the tracked file that its `SKILL.md` is a link to.
    #[serde(skip)]
    pub(crate) linked_manifest: Option<Digest>,
    /// Without a record, `record` is the default.
    #[serde(skip)]
    pub(super) has_record: bool,
    /// Whether all of its files could be read.
    #[serde(skip)]
    pub(crate) is_whole: bool,
}

impl Standing {
    /// For the folder of a copy, since a scanner or a validator may compare that with the skill's own name.
    pub(crate) fn folder_name(&self) -> Result<RelPath> {
        RelPath::new(if self.folder.is_root() { self.root.as_bytes() } else { self.folder.name() })
    }

    /// `root:path`, which always names just this one.
    pub fn name(&self) -> String {
        self.id.full_name()
    }

    /// Whether this very version is trusted or verified.
    pub fn is_approved(&self) -> bool {
        matches!(self.level, Level::Trusted | Level::Verified)
    }

    /// Its level as people read it. Only a skill that was moved out of its root is called quarantined.
    #[doc(hidden)]
    pub fn level_in_words(&self) -> String {
        let is_unreviewed = self.level == Level::Quarantined && self.place != Place::Held;
        if is_unreviewed { "unreviewed".into() } else { self.level.to_string() }
    }

    /// Whether it is a draft that would replace no skill, and so needs a place of its own.
    pub fn is_new_draft(&self) -> bool {
        self.place == Place::Draft && self.record.replaces.is_none()
    }

    /// Whether it is a link, whose target is neither hashed nor scanned with it.
    pub fn is_link(&self) -> bool {
        self.tree.get(&self.folder).is_some_and(Node::is_link)
    }

    /// Its files, at the paths that they have, or would have, in a root.
    pub fn files(&self) -> &Tree {
        &self.tree
    }

    pub(super) fn new(state: &State, id: Skill, place: Place, folder: RelPath, tree: Tree) -> Self {
        let record = TrustRecord::of(state, &id);
        let digest = tree.skill_digest(&folder);
        let last_approved = record.as_ref().and_then(|record| record.approved).map(|version| version.digest);
        let approved = last_approved.or(state.first_seen(&id));
        let (level, reason) = level_and_reason(record.as_ref(), place, digest, approved);
        let has_record = record.is_some();
        let record = record.unwrap_or_default();
        Self {
            root: id.root.clone(),
            skill: id.path.to_string(),
            place,
            level,
            source: record.source,
            digest,
            approved,
            reason,
            locked: place == Place::Live && LockTable::of(state).covers(&id.root, &id.path),
            proposal: record.proposal.as_ref().map(|proposal| proposal.about.clone()),
            id,
            folder,
            tree,
            record,
            linked_manifest: None,
            has_record,
            is_whole: true,
        }
    }

    /// For an inner skill: whether it is neither held nor approved as it is by a decision of its own.
    pub(super) fn defers_to_outer_skill(&self) -> bool {
        !(self.is_held() || (self.has_record && self.is_approved()))
    }

    /// For a link to another tracked skill, the [name](Self::name) of that one.
    #[doc(hidden)]
    pub fn leads_to(&self) -> Option<String> {
        let (root, path) = self.id.leads_to.clone()?;
        Some(Skill::live(&root, path).full_name())
    }

    /// Whether a person has blocked it or put it in quarantine.
    pub(super) fn is_held(&self) -> bool {
        self.has_record && matches!(self.record.level, Level::Blocked | Level::Quarantined)
    }

    /// Lets an approval stand that was given for these very files and some clutter, which is ignored by now.
    pub(super) fn carry_approval_over(&mut self) {
        self.approved = Some(self.digest);
        let record = if self.has_record { Some(&self.record) } else { None };
        (self.level, self.reason) = level_and_reason(record, self.place, self.digest, self.approved);
    }

    /// For a `SKILL.md` that is a link to the tracked `file`. The digest covers only the link, so the file has to hold
    /// what it did at the last approval, or else when it was first seen.
    pub(super) fn take_in_linked_manifest(&mut self, file: &str, content: Option<Digest>, first_seen: Option<Digest>) {
        self.linked_manifest = content;
        let approved_content = self.record.linked_manifest.or(first_seen);
        if self.is_approved() && approved_content.is_some() && approved_content != content {
            self.level = Level::Quarantined;
            self.reason = format!("its SKILL.md is a link to {file}, which has changed since it was approved");
        }
    }

    /// The digest does not cover a file that the scan had to skip, so no approval of it holds. A block still does.
    pub(super) fn mark_as_partly_unread(&mut self, skipped: &Skipped) {
        if self.level != Level::Blocked {
            self.level = Level::Quarantined;
            self.reason = skipped.to_string();
            self.is_whole = false;
        }
    }

    /// A decision on a live skill is on exactly the files that were shown, and records them if nothing has yet.
    pub(super) fn require_unchanged_in(&self, change: Amendment) -> Amendment {
        if self.place == Place::Live { change.requiring(self.folder.clone(), self.tree.clone()) } else { change }
    }
}

/// The first rule that applies decides.
fn level_and_reason(
    record: Option<&TrustRecord>,
    place: Place,
    digest: Digest,
    approved: Option<Digest>,
) -> (Level, String) {
    let decided_level = record.map(|record| record.level);
    if decided_level == Some(Level::Blocked) {
        (Level::Blocked, "blocked".into())
    } else if let Some(proposal) = record.and_then(|record| record.proposal.as_ref()) {
        (Level::Quarantined, proposal.about.in_words())
    } else if let Some(replaced) = record.and_then(|record| record.replaces.as_ref()) {
        (Level::Quarantined, format!("would replace {}:{}", replaced.root, replaced.path))
    } else if place == Place::Draft {
        (Level::Quarantined, "learned from a transcript".into())
    } else if decided_level == Some(Level::Quarantined) {
        (Level::Quarantined, "put in quarantine".into())
    } else if approved.is_none() {
        (Level::Quarantined, "new".into())
    } else if approved != Some(digest) {
        (Level::Quarantined, "changed since it was approved".into())
    } else if let Some(level) = decided_level {
        (level, "approved".into())
    } else {
        (Level::Trusted, "present when tracking began".into())
    }
}
