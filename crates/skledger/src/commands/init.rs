//! `init`.

use std::path::PathBuf;

use ledger_agents::{Depth, Discovery, Project, Search, SkillFolder, holds_skills};
use ledger_core::{Entry, Origin, Recorded};
use ledger_fs::Root;
use ledger_objstore::Synced;
use serde::Serialize;

use super::enrol::{check_host_name, continue_own_stream, may_take_id};
use super::sync::Repair;
use crate::address::RemoteAddress;
use crate::bucket::{host_key, read_host_key};
use crate::coverage::adder::RootAdder;
use crate::coverage::candidates::{Consent, named_by_a_person, untracked};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::warnings::{format_if_made, import_warnings};
use crate::who::Who;
use crate::wording::lossy;

/// What to track. The default finds the folders of the user's agents.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitRequest {
    /// Track these folders instead of looking for any. Without them, `auto_track` is turned on too.
    pub folders: Vec<PathBuf>,
    /// Also look for the skills of the project that this folder is in. The command gives its working folder.
    pub project: Option<PathBuf>,
    /// Also track what else steers the agents, such as `CLAUDE.md`, commands and rules, now and as they appear.
    pub instructions: bool,
    /// This machine's id in entries and in a bucket. Without it, a new store makes one up.
    pub host: Option<String>,
    /// A bucket to set and to sync to. If it has a stream of this `host`, signed with this `key`, a new store goes on with that.
    pub remote: Option<RemoteAddress>,
    /// A file with the host's SSH private key, which has no passphrase. It is copied into the store.
    pub key: Option<PathBuf>,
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
    /// This machine's id.
    pub host: String,
    /// How many entries of its earlier history came from the bucket.
    pub continued: u64,
    /// The first sync, if a remote was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced: Option<Synced>,
    /// How many rows came from Hermes' own ledger.
    #[serde(skip)]
    pub imported: usize,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded, and what went wrong with the first sync.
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
    request.host.as_deref().map(check_host_name).transpose()?;
    let key = request.key.as_deref().map(read_host_key).transpose()?;
    let mut adder = RootAdder::new(&this, this.store_or_new()?);
    let format_before = format_if_made(&adder.store);
    adder.save_what_has_changed()?;

    let machine = this.real_machine();
    let wants_instructions = request.instructions || adder.store.config().is_on("instructions");
    let mut search = Search::new(&machine).with_instructions(wants_instructions);
    search.add_users_folders();
    if let Some(project) =
        request.project.and_then(|folder| Project::around(&std::path::absolute(folder).ok()?, &machine))
    {
        search.add_project(&project, Depth::Whole);
    }
    let mut discovery = search.finish();
    let mut recorded = Recorded::default();
    if !request.folders.is_empty() {
        recorded = adder.add_named(&request.folders, &discovery.folders, &origin).await?;
        discovery.folders.retain(|folder| request.instructions && folder.terms.is_partial());
        discovery.problems.clear();
    }
    adder.add_discovered(discovery).await?;
    adder.fail_if_nothing_is_tracked().await?;
    let new_id = request.host.as_deref().filter(|host| may_take_id(&this, &adder.store, host));
    adder.store.edit(|config| {
        if request.folders.is_empty() {
            config.set("auto_track", &["true"])?;
        }
        if request.instructions {
            config.set("instructions", &["true"])?;
        }
        if let Some(host) = new_id {
            config.set("host", &[host])?;
        }
        Ok(())
    })?;
    if key.is_some() {
        host_key(&adder.store, key.as_ref())?;
    }
    let mut earlier_entries = recorded.entries;
    let mut warnings = Vec::new();
    let mut continued = 0;
    let mut repair = Repair::No;
    if let Some(address) = &request.remote {
        warnings = this.choose_remote(address.clone()).await?.warnings;
        adder.store = this.store()?;
        let enrolled = continue_own_stream(&this, &mut adder.store).await?;
        continued = enrolled.continued;
        if enrolled.needs_repair {
            repair = Repair::Yes;
        }
        earlier_entries.extend(enrolled.entries);
    }
    recorded = this.record_new_roots(&adder.store, &origin).await?;
    recorded.entries = [earlier_entries, recorded.entries, adder.add_targets_of_links(&origin).await?].concat();

    let RootAdder { mut store, mut owners, .. } = adder;
    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    let mut roots = roots::summarize(&store, &ledger.skills().await?);
    for root in &mut roots {
        root.owner = owners.remove(&root.name);
    }
    warnings.extend(this.lost_root_warnings(&store, &ledger.state().await?));
    warnings.extend(import_warnings(&recorded));
    warnings.extend(this.format_warning(format_before, &store));
    let mut failures = this.scan_failures(recorded.failures);
    let mut synced = None;
    if request.remote.is_some() {
        match this.sync_and_report(&mut store, repair).await {
            Ok(report) => {
                warnings.extend(report.warnings);
                failures.extend(report.failure);
                synced = Some(report.synced);
            }
            Err(error) => failures.push(error.prefixed_with("the roots are tracked, and not synced")),
        }
    }
    if format_before.is_none() {
        this.take_present_gaps_as_known().await;
    }
    Ok(InitReport {
        host: store.config().host(),
        continued,
        synced,
        store: store.path().into(),
        roots,
        entries: recorded.entries,
        imported: recorded.imported,
        warnings,
        failures,
    })
}

impl RootAdder<'_> {
    /// All of `paths` are added, or none. Returns the records of those that were only adopted by this.
    async fn add_named(&mut self, paths: &[PathBuf], known: &[SkillFolder], origin: &Origin) -> Result<Recorded> {
        self.skledger.reattach_or_fail(&mut self.store, paths).await?;
        let roots = paths.iter().map(|path| named_by_a_person(path, known)).collect::<Result<Vec<_>, _>>()?;
        Ok(self.add_for_a_person(&roots, origin, |_| Ok(())).await?.1)
    }

    async fn add_discovered(&mut self, discovery: Discovery) -> Result<()> {
        for (_, problem) in &discovery.problems {
            self.skledger.warn(problem);
        }
        for folder in &discovery.folders {
            let is_its_root =
                |root: &&Root| root.path == folder.path && root.terms.is_partial() == folder.terms.is_partial();
            if let Some(root) = self.store.config().roots().iter().find(is_its_root) {
                self.owners.insert(root.name.clone(), folder.owner.clone());
            }
        }
        let mut candidates = untracked(self.store.config(), &discovery.folders);
        // Whoever runs `init` in a project vouches for its new roots, though not for a link to just anywhere.
        candidates.retain(|candidate| {
            candidate.consent != Consent::ByName
                || (!candidate.root.terms.is_partial() && holds_skills(&candidate.root.path, 2))
        });
        self.add_candidates(&candidates).await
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
