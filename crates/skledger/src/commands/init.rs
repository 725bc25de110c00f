//! `init`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ledger_agents::{Discovery, find_skill_folders};
use ledger_core::{Entry, Error as CoreError, Origin};
use ledger_fs::Store;
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::links::untracked_links;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::tracking::name_for_root;
use crate::warnings::import_warnings;
use crate::who::Who;
use crate::wording::{lossy, shown_path};

/// What to track. The default finds the folders of the user's agents.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitRequest {
    /// Track these folders instead of looking for any.
    pub folders: Vec<PathBuf>,
    /// Also look for the skills of the project that this folder is in. The command gives its working folder.
    pub project: Option<PathBuf>,
    /// Who starts the tracking.
    pub who: Who,
}

/// What is tracked now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InitReport {
    /// Where history is kept.
    #[serde(serialize_with = "lossy")]
    pub store: PathBuf,
    /// Every root, new or not.
    pub roots: Vec<RootSummary>,
    /// The first records of the new roots.
    pub entries: Vec<Entry>,
    /// How many rows came from Hermes' own ledger.
    #[serde(skip)]
    pub imported: usize,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

impl Skledger {
    /// Makes the store if there is none, and starts to track skill folders. Calling it again is harmless.
    pub async fn init(&self, request: InitRequest) -> Result<InitReport> {
        self.run_with_warnings("init", |this| init(this, request), |report| &mut report.warnings).await
    }
}

async fn init(this: Skledger, request: InitRequest) -> Result<InitReport> {
    let origin = this.origin_of_change(&request.who)?;
    let mut adder = RootAdder { skledger: &this, store: this.store_or_new()?, owners: BTreeMap::new() };
    let discovery = find_skill_folders(&this.machine, request.project.as_deref());
    if request.folders.is_empty() {
        adder.add_discovered(discovery).await?;
    } else {
        adder.add_named(&request.folders, &discovery).await?;
    }
    adder.fail_if_nothing_is_tracked().await?;
    let mut recorded = this.record_new_roots(&adder.store, &origin).await?;
    recorded.entries.extend(adder.add_targets_of_links(&origin).await?);

    let RootAdder { store, mut owners, .. } = adder;
    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    let mut roots = roots::summarize(&store, &ledger.skills().await?);
    for root in &mut roots {
        root.owner = owners.remove(&root.name);
    }
    let mut warnings = this.lost_root_warnings(&store, &ledger.state().await?);
    warnings.extend(import_warnings(&recorded));
    Ok(InitReport {
        store: store.path().into(),
        roots,
        entries: recorded.entries,
        imported: recorded.imported,
        warnings,
        failures: this.scan_failures(recorded.failures),
    })
}

/// A folder that was found, and that nobody asked for by name.
struct Candidate {
    name: String,
    owner: String,
    /// With every link followed.
    path: PathBuf,
    reached_by: PathBuf,
}

struct RootAdder<'a> {
    skledger: &'a Skledger,
    store: Store,
    /// Whose each found root is, by its name.
    owners: BTreeMap<String, String>,
}

impl RootAdder<'_> {
    /// All of `folders` are added, or none.
    async fn add_named(&mut self, folders: &[PathBuf], discovery: &Discovery) -> Result<()> {
        self.skledger.reattach_or_fail(&mut self.store, folders).await?;
        self.store.edit(|config| {
            for folder in folders {
                config.add_root(folder, &name_for_root(folder, &discovery.folders))?;
            }
            Ok(())
        })?;
        Ok(())
    }

    async fn add_discovered(&mut self, discovery: Discovery) -> Result<()> {
        for problem in &discovery.problems {
            self.skledger.warn(problem);
        }
        let mut candidates = Vec::new();
        for folder in discovery.folders {
            let ledger_agents::SkillFolder { name, owner, path, reached_by, .. } = folder;
            candidates.push(Candidate { name, owner, path, reached_by });
        }
        self.add_candidates(&candidates).await
    }

    /// Tracks what linked skills lead to, and then what is linked from there. Returns the new entries.
    async fn add_targets_of_links(&mut self, origin: &Origin) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            let skills = self.skledger.ledger(&self.store, Offloaded::Ignore)?.skills().await?;
            let mut candidates = Vec::new();
            for link in untracked_links(&self.store, &skills) {
                candidates.push(Candidate {
                    name: name_for_root(&link.target, &[]),
                    owner: format!("linked from {}", link.skill),
                    path: link.target.clone(),
                    reached_by: link.target,
                });
            }
            let roots_before = self.store.config().roots().len();
            self.add_candidates(&candidates).await?;
            if self.store.config().roots().len() == roots_before {
                return Ok(entries);
            }
            entries.extend(self.skledger.record_new_roots(&self.store, origin).await?.entries);
        }
    }

    /// A candidate that cannot be a root is passed over with a warning.
    async fn add_candidates(&mut self, candidates: &[Candidate]) -> Result<()> {
        let outermost: Vec<_> = candidates.iter().filter(|candidate| !self.is_covered(candidate, candidates)).collect();
        let folders: Vec<_> = outermost.iter().map(|candidate| candidate.reached_by.clone()).collect();
        let doubtful = self.skledger.reattach(&mut self.store, &folders).await?;
        for candidate in outermost {
            if let Some(doubt) = doubtful.iter().find(|doubt| doubt.path == candidate.reached_by) {
                let error = doubt.error();
                self.skledger.warn(format!("not tracked: {error}; {}", error.hint().unwrap_or_default()));
                continue;
            }
            match self.store.edit(|config| config.add_root(&candidate.reached_by, &candidate.name)) {
                Ok(root) => {
                    self.owners.entry(root.name).or_insert(candidate.owner.clone());
                }
                Err(CoreError::Invalid(why)) => {
                    self.skledger.warn(format!("not tracking {}: {why}", shown_path(&candidate.path)));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Whether `candidate` lies inside a root, or inside another of `all`.
    fn is_covered(&self, candidate: &Candidate, all: &[Candidate]) -> bool {
        let is_inside_a_root = roots::locate(&self.store, &candidate.path).is_some_and(|(_, place)| !place.is_root());
        is_inside_a_root
            || all.iter().any(|other| other.path != candidate.path && candidate.path.starts_with(&other.path))
    }

    async fn fail_if_nothing_is_tracked(&self) -> Result<()> {
        if !self.store.config().roots().is_empty() {
            return Ok(());
        }
        let state = self.skledger.recorded_state(&self.store).await?;
        let lost_roots = self.skledger.lost_root_warnings(&self.store, &state);
        if lost_roots.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "found no skills folder of any agent")
                .with_hint("name one: `skledger init DIR`"));
        }
        for warning in lost_roots {
            self.skledger.warn(warning);
        }
        Err(Error::new(
            ErrorKind::NotFound,
            "nothing is tracked: no folder was found that is surely one of those roots",
        )
        .with_hint("name each: `skledger root add DIR --name NAME`"))
    }
}
