//! `list`.

use std::collections::BTreeMap;

use ledger_core::{Entry, EntryId, RelPath, Skill, State, action};
use ledger_review::locks::LockTable;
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
    /// The links that lead to it, as `root:path`.
    pub links: Vec<String>,
    /// Whether a lock holds it, by itself or with its root.
    pub locked: bool,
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
            let mut live = ledger.skills().await?;
            live.retain(|skill| !skill.deleted);
            Ok(with_links_as_names(live, &LockTable::of(&ledger.state().await?)))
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

/// A link that leads to one of `skills` is listed with that one.
fn with_links_as_names(skills: Vec<Skill>, locks: &LockTable) -> Vec<ListedSkill> {
    let mut links_by_target = BTreeMap::<(String, RelPath), Vec<String>>::new();
    let mut real = Vec::new();
    for skill in skills {
        match &skill.leads_to {
            Some(target) => links_by_target.entry(target.clone()).or_default().push(skill.full_name()),
            None => real.push(skill),
        }
    }
    let with_links = |skill: Skill| {
        let links = links_by_target.remove(&(skill.root.clone(), skill.path.clone())).unwrap_or_default();
        let locked = locks.covers(&skill.root, &skill.path);
        ListedSkill { skill, deletion: None, links, locked }
    };
    real.into_iter().map(with_links).collect()
}

fn with_deletions(skills: Vec<Skill>, state: &State) -> Vec<ListedSkill> {
    let deleted = skills.into_iter().filter(|skill| skill.deleted);
    deleted
        .map(|skill| ListedSkill {
            deletion: state.deletion(&skill).map(Entry::as_plain_deletion),
            locked: LockTable::of(state).holds(&skill.root, &skill.path),
            skill,
            links: Vec::new(),
        })
        .collect()
}

#[derive(Serialize)]
struct SkillJson<'a> {
    root: &'a str,
    skill: String,
    deleted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    locked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    inside: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    links: &'a [String],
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
        let Self { skill, deletion, links, locked } = self;
        let mut json = SkillJson {
            root: &skill.root,
            skill: skill.path.to_lossy().into(),
            deleted: skill.deleted,
            locked: *locked,
            inside: skill.inside.as_ref().map(|outer| outer.to_lossy().into()),
            links,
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
