//! A change to something locked that was taken back, and waits as a draft.

use ledger_core::{
    Actor, Amendment, Change, Digest, EntryId, Error, Node, RelPath, Result, Skill, State, Tree, Undo, action,
};
use serde::{Deserialize, Serialize};

use super::Trust;
use super::approve::Approval;
use super::labels::Level;
use super::record::{ApprovedVersion, DRAFTS, REF_PREFIX, TrustRecord, ref_name};
use super::standing::Standing;
use crate::display::display_as_in_json;
use crate::lock::redacted::{is_redacted, is_to_a_left_file};
use crate::lock::spared::{Spared, only_adds_a_folder};
use crate::lock::table::LockTable;
use crate::lock::{StoredPath, files_at, has_only_folders, is_lockable};

/// What a draft proposes, and who made that change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The root of the skill or the file.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// What would happen to it.
    pub change: ProposedChange,
    /// For a move, the path that it would get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Who made the change.
    pub actor: Actor,
    /// The name of their agent, if they are one.
    pub agent: Option<String>,
    /// Their session.
    pub session: Option<String>,
    /// Whether some of the change may be someone else's.
    pub uncertain: bool,
    /// The entries that recorded it, newest first.
    pub entries: Vec<EntryId>,
}

/// The kinds of [`Proposal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProposedChange {
    /// It would be added to a locked root.
    Create,
    /// Its files would change.
    Edit,
    /// It would get another path, or be archived.
    Move,
    /// It would be deleted.
    Delete,
}

display_as_in_json!(ProposedChange);

impl Proposal {
    /// The `root:path` that it is for.
    pub fn name(&self) -> String {
        format!("{}:{}", self.root, self.skill)
    }

    /// `would edit claude:deploy; proposed by codex`.
    pub(super) fn in_words(&self) -> String {
        let destination = self.moved_to.as_ref().map(|path| format!(" to {path}")).unwrap_or_default();
        let author = match (&self.agent, &self.actor) {
            (None, Actor::Unknown) => "its author is unknown".into(),
            (agent, actor) => {
                let doubt = if self.uncertain { "probably " } else { "" };
                format!("{doubt}proposed by {}", agent.as_deref().unwrap_or(actor.as_str()))
            }
        };
        format!("would {} {}{destination}; {author}", self.change, self.name())
    }
}

/// A proposal in a draft's ref. The draft's `replaces` has what was put back in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProposalRecord {
    #[serde(flatten)]
    pub(crate) about: Proposal,
    /// Exactly, where `about` has it as it is shown.
    pub(crate) path: StoredPath,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) destination: Option<StoredPath>,
    /// The patterns of its lock then, which may have been lifted since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) except: Vec<String>,
    /// The files that stayed for the sake of a redacted content, and are no part of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) left: Vec<StoredPath>,
    /// The list of the version that its lock held then. It is set only if files were `left`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) approved: Option<Digest>,
}

impl ProposalRecord {
    pub(crate) fn left_files(&self) -> Result<Vec<RelPath>> {
        self.left.iter().map(StoredPath::checked).collect()
    }

    /// Where the draft's list has its files.
    pub(super) fn folder(&self) -> Result<RelPath> {
        self.destination.as_ref().unwrap_or(&self.path).checked()
    }
}

pub(crate) fn drafts_that_are_proposals(state: &State) -> Vec<TrustRecord> {
    let prefix = format!("{REF_PREFIX}{DRAFTS}:");
    let drafts = state.refs(&prefix).map(|(_, saved)| TrustRecord::from_ref(saved));
    drafts.filter(|record| record.proposal.is_some()).collect()
}

/// The number of drafts that are proposals.
pub fn count_proposals(state: &State) -> usize {
    drafts_that_are_proposals(state).len()
}

/// The root and the path of each file that stayed behind when a move was taken back, for as long as that is proposed.
pub fn files_left_by_moves(state: &State) -> Vec<(String, RelPath)> {
    let proposals = drafts_that_are_proposals(state).into_iter().filter_map(|record| record.proposal);
    let mut files = Vec::new();
    for proposal in proposals.filter(|proposal| proposal.destination.is_some()) {
        files.extend(proposal.left_files().into_iter().flatten().map(|file| (proposal.about.root.clone(), file)));
    }
    files
}

/// Whether the draft called `drafts:NAME` is still there.
pub fn has_draft(state: &State, name: &str) -> bool {
    state.get_ref(&format!("{REF_PREFIX}{name}")).is_some()
}

impl Trust<'_> {
    /// What the place of a proposal held once the change had been taken back.
    async fn base_of(&self, draft: &Standing) -> Result<Tree> {
        match &draft.record.replaces {
            Some(replaced) => self.read_tree(&replaced.tree).await,
            None => Ok(Tree::new()),
        }
    }

    /// The version to compare a proposal with: the approved one, with the spared files as the draft has them.
    pub(super) async fn approved_before(&self, draft: &Standing, proposal: &ProposalRecord) -> Result<Tree> {
        let root = &proposal.about.root;
        let path = proposal.path.checked()?;
        let table = LockTable::of(&self.state);
        let approved = match table.version_at(root, &path) {
            Some(version) => self.read_tree(&version.tree).await?,
            None if table.has_lock(root) => return Ok(Tree::new()),
            None => self.base_of(draft).await?,
        };
        if draft.tree.is_empty() || approved.is_empty() {
            return Ok(approved);
        }
        let proposed = draft.tree.relocated(&draft.folder, &path);
        Ok(Spared::new(self.ledger, root, &path, &approved, &proposal.except).with_version(&proposed, &approved).await)
    }

    pub(super) async fn approve_proposal(
        &self,
        draft: &Standing,
        proposal: &ProposalRecord,
        approval: &Approval,
    ) -> Result<Undo> {
        let root = &proposal.about.root;
        let path = proposal.path.checked()?;
        let Some(tree) = self.roots.get(root) else {
            return Err(Error::Invalid(format!("{} is for the root {root}, which is not tracked", draft.name())));
        };
        if approval.root.as_ref().is_some_and(|given| given != root) || approval.path.is_some() {
            return Err(Error::Invalid(format!(
                "{} is for {}, and can go nowhere else",
                draft.name(),
                proposal.about.name()
            )));
        }
        let is_a_move = draft.folder != path;
        if is_a_move && !has_only_folders(&files_at(tree, &draft.folder)) {
            self.refuse_if_a_redacted_file_has_stayed(draft, root, &Tree::new().diff(&files_at(tree, &draft.folder)))?;
            return Err(Error::Invalid(format!("{root}:{} is in the way of {}", draft.folder, draft.name())));
        }
        let present = files_at(tree, &path);
        let after = self.files_once_approved(draft, proposal, &present).await?.relocated(&path, &draft.folder);

        let skill = Skill::live(root, draft.folder.clone());
        let mut change = Amendment::new(action::APPROVE, root)
            .about(&skill.path.to_lossy())
            .summary(draft.name())
            .requiring(path.clone(), present.clone())
            .files(present, after.clone())
            .set_ref(&self.state, &ref_name(&draft.id), None);
        if after.could_be_skill(&skill.path) && !self.ledger.work_tree().rules(root).is_partial {
            let list = self.ledger.list_of_files(root, &after);
            let earlier = TrustRecord::of(&self.state, &Skill::live(root, path.clone())).unwrap_or_default();
            let linked_manifest = self.ledger.linked_manifest(&skill, &after);
            let record = TrustRecord {
                level: if approval.verified_only { Level::Verified } else { Level::Trusted },
                source: approval.source.unwrap_or(earlier.source),
                approved: Some(ApprovedVersion { digest: after.skill_digest(&skill.path), tree: Digest::of(&list) }),
                linked_manifest: linked_manifest.and_then(|(root, file)| self.roots.get(&root)?.get(&file)?.digest()),
                ..TrustRecord::default()
            };
            change = change.with_blob(list).set_ref(&self.state, &ref_name(&skill), Some(record.to_ref()));
        }
        let mut locks = LockTable::of(&self.state);
        if is_a_move {
            locks.move_to(self.ledger, root, &path, &skill.path, &after).await?;
        } else {
            locks.move_on_to(self.ledger, root, &path, &after).await?;
        }
        locks.lock_what_it_leads_to(self.ledger, &skill, &after, &self.roots);
        Ok(Undo::amend(locks.add_to(change)))
    }

    /// `obstacles` are the changes that keep the draft from being applied.
    fn refuse_if_a_redacted_file_has_stayed(&self, draft: &Standing, root: &str, obstacles: &[Change]) -> Result<()> {
        for change in obstacles {
            if change.after.as_ref().is_some_and(|node| is_redacted(&self.state, node)) {
                return Err(Error::Invalid(format!(
                    "{root}:{} is in the way of {}: its content was redacted, so this is the only copy; move it away first",
                    change.path,
                    draft.name()
                )));
            }
        }
        Ok(())
    }

    /// The draft's files, with the spared ones as they are `present`, and all at the path that the skill has now.
    async fn files_once_approved(&self, draft: &Standing, proposal: &ProposalRecord, present: &Tree) -> Result<Tree> {
        let root = &proposal.about.root;
        let path = proposal.path.checked()?;
        let base = self.base_of(draft).await?;
        let proposed = draft.tree.relocated(&draft.folder, &path);
        let locks = LockTable::of(&self.state);
        let except =
            locks.version_at(root, &path).map_or(proposal.except.clone(), |version| locks.patterns_for(&version));
        let mut spared = Spared::new(self.ledger, root, &path, &base, &except);

        let is_new = proposal.about.change == ProposedChange::Create;
        let left = proposal.left_files()?;
        let mut changes_since = if is_new { base.diff(present) } else { spared.covered(base.diff(present)).await };
        // A file that had stayed may have been moved away, as the user was asked to do.
        let moves_one_away =
            |change: &Change| change.after.as_ref().is_none_or(Node::is_dir) && is_to_a_left_file(change, &left);
        changes_since.retain(|change| !only_adds_a_folder(change) && !moves_one_away(change));
        // A writer that kept putting its change back may have left it there.
        let is_unchanged = if is_new {
            has_only_folders(present) || *present == proposed
        } else {
            changes_since.is_empty() || !spared.differ(&proposed, present).await
        };
        if !is_unchanged {
            self.refuse_if_a_redacted_file_has_stayed(draft, root, &changes_since)?;
            return Err(Error::Invalid(format!(
                "{} has changed since {} was proposed, so the draft would undo that; `skledger trust discard` drops it. \
                 If that change is not approved, `skledger trust enforce` makes it the proposal instead",
                proposal.about.name(),
                draft.name()
            )));
        }
        if is_new && !is_lockable(self.ledger, root, &path, &proposed) {
            return Err(Error::Invalid(format!(
                "{} has no SKILL.md; write one in {}, and `skledger trust enforce` adds it to the draft",
                draft.name(),
                proposal.about.name()
            )));
        }
        if is_new || proposed.is_empty() { Ok(proposed) } else { Ok(spared.with_version(present, &proposed).await) }
    }
}
