//! What has been decided about one skill or draft, as the ref `trust/<root>:<path>` keeps it.

use ledger_core::{Digest, Ref, Skill, State};
use serde::{Deserialize, Serialize};

use super::labels::{Level, Source};
use super::proposal::ProposalRecord;

pub(crate) const REF_PREFIX: &str = "trust/";
/// The root that drafts have in names.
pub(crate) const DRAFTS: &str = "drafts";

pub(crate) fn ref_name(skill: &Skill) -> String {
    format!("{REF_PREFIX}{}", skill.full_name())
}

/// The value of the ref. A *tree* here is the digest of a blob that lists a skill's files, at the paths
/// that they have in its root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TrustRecord {
    pub(crate) level: Level,
    pub(crate) source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approved: Option<ApprovedVersion>,
    /// If the approved version's `SKILL.md` is a link to a tracked file, the content that the file had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) linked_manifest: Option<Digest>,
    /// The tree that waits in the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) held: Option<Digest>,
    /// Only a draft has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<ReplacedSkill>,
    /// For a draft: the session that it was learned from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session: Option<String>,
    /// For a draft that is a change to something locked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) proposal: Option<ProposalRecord>,
}

impl TrustRecord {
    pub(crate) fn of(state: &State, skill: &Skill) -> Option<Self> {
        state.get_ref(&ref_name(skill)).map(Self::from_ref)
    }

    /// A record that cannot be read approves nothing.
    pub(crate) fn from_ref(saved: &Ref) -> Self {
        Self::deserialize(&saved.value).unwrap_or_default()
    }

    /// A ref that keeps each of the trees alive, with its files.
    pub(crate) fn to_ref(&self) -> Ref {
        let approved = self.approved.map(|version| version.tree);
        let replaced = self.replaces.as_ref().map(|skill| skill.tree);
        Ref::new(serde_json::json!(self)).keeping_trees([approved, self.held, replaced].into_iter().flatten())
    }
}

/// The version that was last approved. It is stored as `[digest, tree]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "(Digest, Digest)", into = "(Digest, Digest)")]
pub(crate) struct ApprovedVersion {
    /// The skill's digest.
    pub(crate) digest: Digest,
    pub(crate) tree: Digest,
}

impl From<(Digest, Digest)> for ApprovedVersion {
    fn from((digest, tree): (Digest, Digest)) -> Self {
        Self { digest, tree }
    }
}

impl From<ApprovedVersion> for (Digest, Digest) {
    fn from(version: ApprovedVersion) -> Self {
        (version.digest, version.tree)
    }
}

/// The live skill that a draft would replace. It is stored as `[root, path, tree]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(String, String, Digest)", into = "(String, String, Digest)")]
pub(crate) struct ReplacedSkill {
    pub(crate) root: String,
    pub(crate) path: String,
    /// The skill as it was when the draft was made.
    pub(crate) tree: Digest,
}

impl From<(String, String, Digest)> for ReplacedSkill {
    fn from((root, path, tree): (String, String, Digest)) -> Self {
        Self { root, path, tree }
    }
}

impl From<ReplacedSkill> for (String, String, Digest) {
    fn from(skill: ReplacedSkill) -> Self {
        (skill.root, skill.path, skill.tree)
    }
}
