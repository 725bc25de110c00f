//! `root`.

use std::path::{Path, PathBuf};

use ledger_agents::find_skill_folders;
use ledger_core::{Entry, Error as CoreError};
use ledger_fs::{Config, Root};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::links::links_made_by;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::tracking::name_for_root;
use crate::who::Who;

/// Another folder to track.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddRootRequest {
    folder: PathBuf,
    /// What to call it. Without this, its agent's name or the folder's own.
    pub name: Option<String>,
    /// If the folder is among the skills of the project that this folder is in, it is named after that.
    pub project: Option<PathBuf>,
    /// Who adds it.
    pub who: Who,
}

impl AddRootRequest {
    /// The folder must exist.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), name: None, project: None, who: Who::default() }
    }
}

/// A root that is tracked now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AddRootReport {
    /// What entries call it.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
    /// Its first record, if it is new.
    pub entries: Vec<Entry>,
    /// How many skills it holds.
    #[serde(skip)]
    pub skills: usize,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

/// A root that was moved or removed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RootLocation {
    /// What entries call it.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
}

/// # Roots
impl Skledger {
    /// The tracked folders.
    pub async fn roots(&self) -> Result<Vec<RootSummary>> {
        self.run("roots", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            Ok(roots::summarize(&store, &ledger.skills().await?))
        })
        .await
    }

    /// Tracks another folder, and makes the store if there is none.
    pub async fn add_root(&self, request: AddRootRequest) -> Result<AddRootReport> {
        self.run_with_warnings("add_root", |this| add(this, request), |report| &mut report.warnings).await
    }

    /// Stops tracking the root with this name or path. Its files and its history stay.
    pub async fn remove_root(&self, root: &str) -> Result<RootLocation> {
        let root = root.to_owned();
        self.run("remove_root", |this| async move {
            let mut store = this.store()?;
            this.finish_interrupted_change_if_possible(&store).await;
            let Root { name, path, .. } = store.edit(|config| config.remove_root(&root))?;
            // Without that root, the others may no longer be nested.
            this.finish_interrupted_change_if_possible(&store).await;
            Ok(RootLocation { name, path })
        })
        .await
    }

    /// Says that the root with this name or old path is now at `folder`. It keeps its history.
    pub async fn move_root(&self, root: &str, folder: &Path) -> Result<RootLocation> {
        let root = root.to_owned();
        let folder = folder.to_owned();
        self.run("move_root", |this| async move {
            let mut store = this.store()?;
            let Root { name, path, .. } = store.edit(|config| config.move_root(&root, &folder))?;
            // An interrupted undo can be settled only once its root has been found again.
            this.finish_interrupted_change_if_possible(&store).await;
            Ok(RootLocation { name, path })
        })
        .await
    }
}

async fn add(this: Skledger, request: AddRootRequest) -> Result<AddRootReport> {
    let AddRootRequest { folder, name, project, who } = request;
    let mut store = this.store_or_new()?;
    this.finish_interrupted_change_if_possible(&store).await;
    let origin = this.origin_of_change(&who)?;
    let lost = store.config().lost_roots(&this.recorded_state(&store).await?);
    let root = match name {
        Some(name) if lost.contains(&name) => this.attach(&mut store, &name, &folder)?,
        Some(name) => store.edit(|config| add_under_name(config, &folder, &name))?,
        None => {
            this.reattach_or_fail(&mut store, std::slice::from_ref(&folder)).await?;
            let name = name_for_root(&folder, &find_skill_folders(&this.machine, project.as_deref()).folders);
            store.edit(|config| config.add_root(&folder, &name))?
        }
    };
    let recorded = this.record_new_roots(&store, &origin).await?;
    let state = this.recorded_state(&store).await?;
    let skills = state.skills().iter().filter(|skill| skill.root == root.name && !skill.deleted).count();
    let mut warnings = this.untracked_link_warnings(&store, &links_made_by(&recorded.entries));
    warnings.extend(this.lost_root_warnings(&store, &state));
    Ok(AddRootReport {
        name: root.name,
        path: root.path,
        entries: recorded.entries,
        skills,
        warnings,
        failures: this.scan_failures(recorded.failures),
    })
}

/// The config would settle for a similar name, which is not what was asked.
fn add_under_name(config: &mut Config, folder: &Path, name: &str) -> ledger_core::Result<Root> {
    let root = config.add_root(folder, name)?;
    if root.name != name {
        return Err(CoreError::Invalid(format!(
            "the name {name:?} is taken or invalid, or the folder has a name already; without --name it is called {}",
            root.name
        )));
    }
    Ok(root)
}
