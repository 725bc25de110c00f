//! The skills and drafts that candidates are compared with, and the drafts that come of that.

use encoding_rs::UTF_8;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{LooseManifest, Node, RelPath, Result, Tree, is_archived};

use super::secrets::without_tokens;
use super::shortlist::Words;
use crate::trust::Trust;
use crate::trust::labels::{Level, Place, Source};
use crate::trust::record::{DRAFTS, ReplacedSkill, TrustRecord};
use crate::trust::standing::Standing;

const MOST_MANIFEST_BYTES: usize = 1 << 20;

/// A skill or draft, with what this run has merged into it.
pub(super) struct KnownSkill<'a> {
    /// Its `SKILL.md`.
    pub(super) text: String,
    pub(super) manifest: LooseManifest,
    /// From its front matter, or else its folder's.
    pub(super) name: String,
    /// Without tokens, since it goes to the server for embeddings.
    pub(super) description: String,
    pub(super) words: Words,
    /// What it is made from, unless it is new in this run.
    pub(super) standing: Option<&'a Standing>,
    /// If this run has added or changed it, the name of the draft that it is to be saved as.
    pub(super) draft_name: Option<String>,
}

/// A root that stays on this machine, such as that of a project, is not sent to a model either. An archived skill is out of use.
fn may_be_shown(trust: &Trust<'_>, standing: &Standing) -> bool {
    !trust.state.is_local_root(&standing.root) && !is_archived(&standing.folder)
}

impl<'a> KnownSkill<'a> {
    pub(super) fn new(text: String, standing: Option<&'a Standing>, draft_name: Option<String>) -> Result<Self> {
        let manifest = LooseManifest::read(text.as_bytes())?;
        let folder_name = standing.map(|standing| String::from_utf8_lossy(standing.folder.name()).into_owned());
        let name = manifest.name.clone().or(folder_name).unwrap_or_default();
        // A server refuses to embed an empty text.
        let description =
            without_tokens(manifest.description.as_deref().unwrap_or(if name.is_empty() { "-" } else { &name }));
        let words = Words::of(&name, &description, &manifest.body);
        Ok(Self { text, manifest, name, description, words, standing, draft_name })
    }

    /// Every skill and draft whose `SKILL.md` can be read, and is neither a secret nor redacted. A proposal is left as its author made it.
    pub(super) async fn all(trust: &'a Trust<'_>) -> Result<Vec<Self>> {
        let mut known = Vec::new();
        for standing in
            trust.all().iter().filter(|standing| standing.proposal.is_none() && may_be_shown(trust, standing))
        {
            let Some(path) = standing.tree.manifest_in(&standing.folder) else { continue };
            let is_redacted =
                standing.tree.get(path).and_then(Node::digest).is_some_and(|blob| trust.state.is_redacted(&blob));
            if !is_redacted
                && !trust.ledger.is_local_only(path)
                && let Ok(Some(bytes)) = trust.read_file(standing, path, MOST_MANIFEST_BYTES).await
                && let (text, _encoding, _is_malformed) = UTF_8.decode(&bytes)
                && let Ok(skill) = Self::new(text.into(), Some(standing), None)
            {
                known.push(skill);
            }
        }
        Ok(known)
    }

    pub(super) fn full_name(&self) -> String {
        match self.standing {
            Some(standing) => standing.name(),
            None => format!("{DRAFTS}:{}", self.draft_name.as_deref().unwrap_or_default()),
        }
    }

    /// What a model may call it.
    pub(super) fn names(&self) -> Vec<String> {
        let path = self.standing.map(|standing| standing.skill.clone());
        [self.full_name(), self.name.clone()].into_iter().chain(path).collect()
    }

    /// Whether this is a draft that waits to replace `skill`.
    pub(super) fn is_draft_for(&self, skill: &Self) -> bool {
        let (Some(draft), Some(skill)) = (self.standing, skill.standing) else { return false };
        let Some(replaced) = &draft.record.replaces else { return false };
        draft.level != Level::Blocked && replaced.root == skill.root && replaced.path == skill.skill
    }

    /// Whether someone has decided against it, so that nothing should be merged into it.
    pub(super) fn is_blocked_or_held(&self) -> bool {
        self.standing.is_some_and(|standing| standing.level == Level::Blocked || standing.place == Place::Held)
    }

    /// The name that it has as a draft, from this run or an earlier one.
    pub(super) fn existing_draft_name(&self) -> Option<String> {
        let earlier_draft = self.standing.filter(|standing| standing.place == Place::Draft);
        self.draft_name.clone().or(earlier_draft.map(|draft| draft.skill.clone()))
    }

    /// Stores the draft's files, and returns its trust record. A merge keeps the skill's other files.
    pub(super) async fn store_as_draft(&self, trust: &Trust<'_>, session: &str) -> Result<TrustRecord> {
        let blobs = trust.ledger.blobs();
        let replaces = match self.standing {
            Some(live) if live.place == Place::Live => {
                trust.require_recorded(live)?;
                let tree = blobs.put_bytes(live.tree.to_blob()).await?;
                Some(ReplacedSkill { root: live.root.clone(), path: live.skill.clone(), tree })
            }
            Some(draft) => draft.record.replaces.clone(),
            None => None,
        };
        let folder = match self.standing {
            Some(standing) => standing.folder.clone(),
            None => RelPath::new(&self.name)?,
        };
        let mut tree = match self.standing {
            Some(standing) => standing.tree.clone(),
            None => Tree::new().placed_in(&folder),
        };
        let path = tree.manifest_in(&folder).cloned().unwrap_or(folder.join("SKILL.md")?);
        let mode = tree.get(&path).and_then(Node::mode).unwrap_or(0o644);
        let sha256 = blobs.put_bytes(self.text.clone().into()).await?;
        tree.set(&path, Some(Node::File { sha256, mode: Some(mode) }));
        Ok(TrustRecord {
            level: Level::Quarantined,
            source: Source::Hub,
            approved: None,
            linked_manifest: None,
            held: Some(blobs.put_bytes(tree.to_blob()).await?),
            replaces,
            session: Some(session.into()),
            proposal: None,
        })
    }
}
