//! `root`.

use std::path::{Path, PathBuf};

use ledger_agents::{Depth, Project};
use ledger_core::{Entry, Error as CoreError};
use ledger_fs::{Root, Store};
use serde::Serialize;

use crate::coverage::adder::RootAdder;
use crate::coverage::candidates::named_by_a_person;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::warnings::format_if_made;
use crate::who::Who;

/// Another folder or file to track, or a root to adopt that was found by itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddRootRequest {
    folder: PathBuf,
    /// What to call it. Without this, its agent's name or the folder's own.
    pub name: Option<String>,
    /// Let a file's contents be uploaded. Without this they stay on this machine, as settings hold keys.
    pub upload: bool,
    /// If the folder is among the skills of the project that this folder is in, it is named after that.
    pub project: Option<PathBuf>,
    /// Who adds it.
    pub who: Who,
}

impl AddRootRequest {
    /// The folder or the file must exist. A root that is tracked already may also be given by its name.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), name: None, upload: false, project: None, who: Who::default() }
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
    /// Whether its contents stay on this machine.
    pub local: bool,
    /// For a partial root, the only names in its folder that are tracked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Whether it had been found by itself, and its skills are approved by this.
    #[serde(skip)]
    pub is_newly_adopted: bool,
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

    /// Stops tracking the root with this name or path. Its files and its history stay, and it is never added
    /// again by itself.
    pub async fn remove_root(&self, root: &str) -> Result<RootLocation> {
        let root = root.to_owned();
        self.run("remove_root", |this| async move {
            let mut store = this.store()?;
            this.finish_interrupted_change_if_possible(&store).await;
            this.guard_locks_of(&store, Some(&root)).await?;
            store.save_moved_roots()?;
            let removed = store.edit(|config| config.remove_root(&root))?;
            // Without that root, the others may no longer be nested.
            this.finish_interrupted_change_if_possible(&store).await;
            Ok(RootLocation { path: removed.subject(), name: removed.name })
        })
        .await
    }

    /// Says that the root with this name or old path is now at `folder`. It keeps its history.
    pub async fn move_root(&self, root: &str, folder: &Path) -> Result<RootLocation> {
        let root = root.to_owned();
        let folder = folder.to_owned();
        self.run("move_root", |this| async move {
            let mut store = this.store()?;
            this.guard_locks_of(&store, Some(&root)).await?;
            let Root { name, path, .. } = store.edit(|config| config.move_root(&root, &folder))?;
            // An interrupted undo can be settled only once its root has been found again.
            this.finish_interrupted_change_if_possible(&store).await;
            Ok(RootLocation { name, path })
        })
        .await
    }
}

async fn add(this: Skledger, request: AddRootRequest) -> Result<AddRootReport> {
    let AddRootRequest { folder, name, upload, project, who } = request;
    let mut adder = RootAdder::new(&this, this.store_or_new()?);
    let format_before = format_if_made(&adder.store);
    this.finish_interrupted_change_if_possible(&adder.store).await;
    let origin = this.origin_of_change(&who)?;
    let state_before = this.recorded_state(&adder.store).await?;
    let lost = adder.store.config().lost_roots(&state_before);
    let (root, of_adoption) = match &name {
        Some(name) if lost.contains(name) => {
            let root = this.attach(&mut adder.store, name, &folder, &state_before, upload)?;
            let recorded = adder.record_adoptions(std::slice::from_ref(&root), &origin).await?;
            (root, recorded)
        }
        _ => {
            if name.is_none() {
                this.reattach_or_fail(&mut adder.store, std::slice::from_ref(&folder)).await?;
            }
            let mut wanted = root_meant(&this, &adder.store, &folder, project.as_deref())?;
            wanted.terms.may_upload = upload && wanted.terms.is_partial();
            refuse_to_upload_more_than_is_named(&adder.store, &wanted)?;
            if let Some(name) = &name {
                wanted.name = Root::at(&wanted.path, name)?.name;
            }
            let check = |root: &Root| check_name_is_as_asked(root, name.as_deref());
            let (mut added, recorded) = adder.add_for_a_person(&[wanted], &origin, check).await?;
            (added.remove(0), recorded)
        }
    };

    let store = adder.store;
    let mut recorded = this.record_new_roots(&store, &origin).await?;
    recorded.entries = [of_adoption.entries, recorded.entries].concat();
    recorded.failures.extend(of_adoption.failures);
    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    let skills = ledger.skills().await?.iter().filter(|skill| skill.root == root.name && !skill.deleted).count();
    let mut warnings = this.untracked_link_warnings(&store, &recorded.entries);
    warnings.extend(this.lost_root_warnings(&store, &ledger.state().await?));
    warnings.extend(this.format_warning(format_before, &store));
    Ok(AddRootReport {
        path: root.subject(),
        entries: recorded.entries,
        is_newly_adopted: state_before.is_local_root(&root.name) && !root.terms.is_partial(),
        local: root.terms.is_local(),
        files: root.terms.only,
        name: root.name,
        skills,
        warnings,
        failures: this.scan_failures(recorded.failures),
    })
}

/// `given` is a folder or a file, or else the name of a root to adopt.
fn root_meant(this: &Skledger, store: &Store, given: &Path, project: Option<&Path>) -> Result<Root> {
    if given.symlink_metadata().is_err()
        && let Some(Ok(tracked)) = given.to_str().map(|name| store.config().root(name))
    {
        let mut adopted = tracked.clone();
        adopted.terms.is_unadopted = false;
        return Ok(adopted);
    }
    let project = project.and_then(|folder| Project::around(&std::path::absolute(folder).ok()?, &this.real_machine()));
    Ok(named_by_a_person(given, &this.discover(store.config(), project.as_ref(), Depth::Upwards).folders)?)
}

/// One partial root has several instruction files, and is uploaded whole or not at all.
fn refuse_to_upload_more_than_is_named(store: &Store, wanted: &Root) -> Result<()> {
    let Some(tracked) = store.config().root_that_stands_for(wanted) else { return Ok(()) };
    if !wanted.terms.may_upload || tracked.terms.may_upload || tracked.terms.only == wanted.terms.only {
        return Ok(());
    }
    let name = &tracked.name;
    let problem = format!("that file is part of the root {name}, with {}", tracked.terms.only.join(", "));
    Err(Error::invalid(problem).with_hint(format!("to upload all of them: `skledger root add {name} --upload`")))
}

/// The config would settle for a similar name, which is not what was asked.
fn check_name_is_as_asked(root: &Root, asked: Option<&str>) -> ledger_core::Result<()> {
    match asked {
        Some(name) if root.name != name => Err(CoreError::Invalid(format!(
            "the name {name:?} is taken or invalid, or the folder has a name already; without --name it is called {}",
            root.name
        ))),
        _ => Ok(()),
    }
}
