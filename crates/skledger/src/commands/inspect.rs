//! All that is known of one skill, as the web page shows it.

use futures::{StreamExt, TryStreamExt};
use ledger_core::{Entry, Error as CoreError, Filter, Item, Ledger, Point, RelPath, Skill, State, Tree};
use ledger_review::{CheckRecord, Finding, Place, Standing, Trust};
use serde::Serialize;

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

const MOST_ENTRIES: usize = 20;

/// One skill or draft.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SkillDetails {
    /// Its root, or `drafts`.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// Its level, unless it is deleted or has moved on.
    pub standing: Option<Standing>,
    /// Whether [`Skledger::restore`] can bring it back.
    pub can_be_restored: bool,
    /// Which version `files` are, in words: `as last recorded`.
    pub version: String,
    /// Its files and links, with their paths in the root.
    pub files: Vec<Item>,
    /// What the scan finds in it as it is now.
    pub findings: Vec<Finding>,
    /// Its checks, oldest first.
    pub checks: Vec<CheckRecord>,
    /// Its newest entries.
    pub entries: Vec<Entry>,
    /// Whether it has more entries than that.
    pub has_earlier_entries: bool,
}

impl Skledger {
    /// The files, level and history of the skill `name`. With `at`, an entry's id, the files are as they
    /// were just after that entry.
    pub async fn inspect(&self, name: &str, at: Option<&str>) -> Result<SkillDetails> {
        let name = name.to_owned();
        let at = at.map(String::from);
        self.run("inspect", |this| inspect(this, name, at)).await
    }
}

async fn inspect(this: Skledger, name: String, at: Option<String>) -> Result<SkillDetails> {
    let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let trust = Trust::load(&ledger).await?;
    let state = ledger.state().await?;
    let standing = trust.find(&name).ok();
    let mut entries = match newest_entries(&ledger, &name).await {
        // A skill that is not recorded yet has no history.
        Err(CoreError::NotFound { .. }) if standing.is_some() => Vec::new(),
        other => other?,
    };
    let has_earlier_entries = entries.len() > MOST_ENTRIES;
    entries.truncate(MOST_ENTRIES);

    let known = state.skills();
    let skill = match Skill::resolve(&name, &known) {
        Ok(skill) => skill,
        // A draft, or a skill that has moved since, is named in full.
        Err(_) => {
            let (root, path) = name.split_once(':').unwrap_or_default();
            Skill::live(root, RelPath::new(path)?)
        }
    };
    let (version, tree) = match at {
        Some(id) => {
            let mut roots = ledger.roots_at(&Point::Entry(id.clone())).await?;
            (format!("just after {id}"), roots.remove(&skill.root).unwrap_or_default())
        }
        None => latest_version(&state, &skill, standing)?,
    };
    // A draft's files have the paths that they would get, which need not be its name.
    let is_draft = standing.is_some_and(|standing| standing.place == Place::Draft);
    let files = tree.iter().filter(|(path, node)| !node.is_dir() && (is_draft || path.is_within(&skill.path)));

    let mut details = SkillDetails {
        root: skill.root.clone(),
        skill: skill.path.to_string(),
        standing: standing.cloned(),
        can_be_restored: standing.is_none() && known.contains(&skill),
        version,
        files: files.map(|(path, node)| Item::new(path, node.clone())).collect(),
        findings: Vec::new(),
        checks: Vec::new(),
        entries,
        has_earlier_entries,
    };
    if let Some(standing) = standing {
        details.findings = trust.scan(standing).await?;
        details.checks = trust.checks(standing);
    }
    Ok(details)
}

/// One more than are shown, if there are that many.
async fn newest_entries(ledger: &Ledger, name: &str) -> ledger_core::Result<Vec<Entry>> {
    let mut filter = Filter::default();
    filter.skill = Some(name.into());
    ledger.history(filter).await?.take(MOST_ENTRIES + 1).try_collect().await
}

/// Words for the version, and a tree that holds it.
fn latest_version(state: &State, skill: &Skill, standing: Option<&Standing>) -> Result<(String, Tree)> {
    let recorded = state.tree(&skill.root);
    if let Some(standing) = standing {
        if standing.place != Place::Live {
            return Ok(("in the store".into(), standing.files().clone()));
        }
        if recorded.get(&skill.path).is_none() && !recorded.is_skill(&skill.path) {
            return Ok(("not recorded yet".into(), standing.files().clone()));
        }
    }
    match state.deletion(skill) {
        Some(deletion) => Ok(("when it was deleted".into(), Tree::from_items(&deletion.before)?)),
        None => Ok(("as last recorded".into(), recorded.clone())),
    }
}
