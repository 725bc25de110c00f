//! `skill`.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use ledger_agents::OpenCalls;
use ledger_core::{Entry, LooseManifest, RelPath, SkillEdit};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::input::{Input, content_limit};
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::roots;
use crate::who::Who;

/// A change to one skill. Paths are relative to the skill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SkillChange {
    /// Adds a skill with this `SKILL.md`.
    Create(Input),
    /// Replaces its `SKILL.md`.
    Edit(Input),
    /// Replaces text that occurs exactly once.
    Patch {
        /// The file.
        file: PathBuf,
        /// The exact text to find.
        old: String,
        /// What to put in its place.
        new: String,
        /// Replace every occurrence instead.
        all: bool,
    },
    /// Adds or replaces a file.
    WriteFile(PathBuf, Input),
    /// Removes a file.
    RemoveFile(PathBuf),
    /// Deletes the skill.
    Delete {
        /// The skill that has taken over its content.
        absorbed_into: Option<String>,
        /// Move it into `.archive/` instead of removing it.
        archive: bool,
    },
    /// Moves the skill into `.archive/`.
    Archive,
    /// Removes an archived skill. Its last version stays in the ledger.
    Purge,
}

/// A skill, and what to do with it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkillRequest {
    skill: String,
    change: SkillChange,
    /// The name or path of the root that it is in, where there are several.
    pub root: Option<String>,
    /// Refuse a `SKILL.md` that departs from the Agent Skills specification, instead of warning of it.
    pub strict: bool,
    /// Who makes the change.
    pub who: Who,
}

impl SkillRequest {
    /// A new skill is named `[root:][category/]name`.
    pub fn new(skill: &str, change: SkillChange) -> Self {
        Self { skill: skill.into(), change, root: None, strict: false, who: Who::default() }
    }
}

/// A change that was made to a skill.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SkillReport {
    /// Any changes that were found unrecorded, and then this one.
    pub entries: Vec<Entry>,
    /// Whether the change is in the log.
    pub recorded: bool,
    /// What the user should hear of, such as why it is not.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Skledger {
    /// Changes a skill, and records who did it. If recording fails, the change is still made. Only a purge refuses.
    pub async fn change_skill(&self, request: SkillRequest) -> Result<SkillReport> {
        self.run_with_warnings("change_skill", |this| change_skill(this, request), |report| &mut report.warnings).await
    }
}

async fn change_skill(this: Skledger, request: SkillRequest) -> Result<SkillReport> {
    let store = this.store()?.with_lock_timeout(BRIEF_WAIT);
    let edit = request.change.into_edit(content_limit(&store))?;
    let name = match &request.root {
        Some(root) => format!("{}:{}", roots::name_of(&store, root)?, request.skill),
        None => request.skill,
    };
    let ledger = this.ledger(&store, Offloaded::Ignore)?.with_strict_manifests(request.strict);
    let claimed = this.origin_of_change(&request.who)?;
    let origin = this.enclosing_call(&request.who, &store, ledger.now(), OpenCalls::sole_caller).unwrap_or(claimed);
    let edited = ledger.edit_skill(&name, &edit, &origin).await?;
    let mut report = SkillReport { entries: edited.entries, recorded: true, warnings: Vec::new() };
    if let Some(cause) = edited.unrecorded {
        report.recorded = false;
        report.warnings.push(format!("{} was changed, but that is not recorded: {cause}", edited.skill.path));
    }
    Ok(report)
}

impl SkillChange {
    /// Reads the content, of at most `limit` bytes, and checks the paths.
    fn into_edit(self, limit: u64) -> Result<SkillEdit> {
        Ok(match self {
            Self::Create(content) => SkillEdit::Create(read_manifest(&content, limit)?),
            Self::Edit(content) => SkillEdit::Edit(read_manifest(&content, limit)?),
            Self::Patch { file, old, new, all } => {
                SkillEdit::Patch { file: in_skill(&file)?, old: old.into(), new: new.into(), all }
            }
            Self::WriteFile(path, content) => SkillEdit::WriteFile(in_skill(&path)?, content.read(limit)?.into()),
            Self::RemoveFile(path) => SkillEdit::RemoveFile(in_skill(&path)?),
            Self::Delete { absorbed_into, archive } => SkillEdit::Delete { absorbed_into, archive },
            Self::Archive => SkillEdit::Archive,
            Self::Purge => SkillEdit::Purge,
        })
    }
}

/// Agents read only UTF-8, so a manifest that PowerShell saved as UTF-16 is converted. A valid one keeps its exact bytes.
fn read_manifest(content: &Input, limit: u64) -> Result<Bytes> {
    let bytes = content.read(limit)?;
    if LooseManifest::read(&bytes).is_ok_and(|manifest| manifest.description.is_some()) {
        return Ok(bytes.into());
    }
    Ok(ledger_fs::decode_text(&bytes, "the content")?.into())
}

pub(super) fn in_skill(path: &Path) -> Result<RelPath> {
    let bytes = path.as_os_str().as_encoded_bytes();
    RelPath::new(bytes.strip_prefix(b"./").unwrap_or(bytes)).map_err(|_| {
        Error::invalid(format!("{} is outside the skill: give a relative path without `..`", path.display()))
    })
}
