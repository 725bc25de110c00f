//! `list`.

use ledger_core::{Entry, EntryId, Skill, State, action};
use serde::{Serialize, Serializer};

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// A recorded skill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedSkill {
    /// Where it is or was.
    pub skill: Skill,
    /// The entry that deleted or archived it, if it is gone and that was recorded.
    pub deletion: Option<Entry>,
}

/// The skills that can be restored. Its JSON is the list of `skills`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct DeletedSkills {
    /// Those that are recorded as deleted or archived.
    pub skills: Vec<ListedSkill>,
    /// Deletions that are not recorded yet.
    #[serde(skip)]
    pub pending: Vec<Entry>,
}

impl Skledger {
    /// The skills that are recorded as being in the roots.
    pub async fn list(&self) -> Result<Vec<ListedSkill>> {
        self.run("list", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let live = ledger.skills().await?.into_iter().filter(|skill| !skill.deleted);
            Ok(live.map(|skill| ListedSkill { skill, deletion: None }).collect())
        })
        .await
    }

    /// The deleted and archived skills, under the names that [`restore`](Self::restore) takes.
    pub async fn list_deleted(&self) -> Result<DeletedSkills> {
        self.run("list_deleted", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let skills = with_deletions(ledger.skills().await?, &ledger.state().await?);
            let mut pending = ledger.status().await?.entries;
            pending.retain(|entry| entry.action == action::DELETE);
            Ok(DeletedSkills { skills, pending })
        })
        .await
    }
}

fn with_deletions(skills: Vec<Skill>, state: &State) -> Vec<ListedSkill> {
    let deleted = skills.into_iter().filter(|skill| skill.deleted);
    deleted.map(|skill| ListedSkill { deletion: state.deletion(&skill).map(Entry::as_plain_deletion), skill }).collect()
}

#[derive(Serialize)]
struct SkillJson<'a> {
    root: &'a str,
    skill: String,
    deleted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    inside: Option<String>,
    #[serde(flatten)]
    deletion: Option<DeletionJson<'a>>,
}

#[derive(Serialize)]
struct DeletionJson<'a> {
    name: String,
    entry: Option<&'a EntryId>,
    action: Option<&'a str>,
    archived_at: Option<String>,
}

impl Serialize for ListedSkill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { skill, deletion } = self;
        let mut json = SkillJson {
            root: &skill.root,
            skill: skill.path.to_lossy().into(),
            deleted: skill.deleted,
            inside: skill.inside.as_ref().map(|outer| outer.to_lossy().into()),
            deletion: None,
        };
        if skill.deleted {
            json.deletion = Some(DeletionJson {
                name: skill.full_name(),
                entry: deletion.as_ref().map(|entry| &entry.id),
                action: deletion.as_ref().map(|entry| entry.action.as_str()),
                archived_at: skill.archived_at.as_ref().map(|path| path.to_lossy().into()),
            });
        }
        json.serialize(serializer)
    }
}
