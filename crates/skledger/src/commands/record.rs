//! `record`.

use std::path::{Path, PathBuf};

use ledger_agents::OpenCalls;
use ledger_core::{Entry, Error as CoreError, Ledger, Origin, Record, Recorded, RelPath, Skill};
use ledger_fs::Store;
use serde::Serialize;

use crate::coverage::keep_up::track_link_targets;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots::locate;
use crate::warnings::{RECORDING_IS_OFF, import_warnings};
use crate::who::Who;

/// What to record, and on whose account. The default takes every root, and claims nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordRequest {
    /// Only the skills at these paths, or with these names.
    pub paths: Vec<PathBuf>,
    /// Who made the changes.
    pub who: Who,
}

impl RecordRequest {
    /// Every change, as the work of `who`.
    pub fn by(who: Who) -> Self {
        Self { paths: Vec::new(), who }
    }
}

/// What a record found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecordReport {
    /// One for each changed skill, oldest first.
    pub entries: Vec<Entry>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded. They do not hold up the others.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

impl Skledger {
    /// Records what has changed, as one entry for each skill.
    pub async fn record(&self, request: RecordRequest) -> Result<RecordReport> {
        self.run_with_warnings("record", |this| record(this, request), |report| &mut report.warnings).await
    }
}

async fn record(this: Skledger, request: RecordRequest) -> Result<RecordReport> {
    let claimed = this.origin_of_scan(&request.who)?;
    let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let mut warnings = Vec::new();
    let mut of_new_roots = Recorded::default();
    if request.paths.is_empty() {
        of_new_roots = or_warn(this.keep_up(&mut store).await.map(|(_, recorded)| recorded), &mut warnings);
    }
    let mut ledger = this.ledger(&store, Offloaded::Ignore)?;
    if this.names_actor(&request.who) {
        // Otherwise the ledger would take `unknown` for no answer, and put the changes down to an open call.
        ledger = ledger.with_likely_writer(Origin::default);
    }
    let origin = this.enclosing_call(&request.who, &store, ledger.now(), OpenCalls::sole_wrapper).unwrap_or(claimed);
    let mut record = Record::new(origin);
    for path in &request.paths {
        let (root, place) = place_or_skill(&store, &ledger, path).await?;
        record = record.path(&root, place);
    }
    let mut recorded = match ledger.record(&record).await {
        Err(CoreError::Disabled) => {
            warnings.push(RECORDING_IS_OFF.into());
            Recorded::default()
        }
        other => other?,
    };
    let make_ledger = |store: &Store| this.ledger(store, Offloaded::Ignore);
    let of_link_targets = or_warn(track_link_targets(&mut store, &ledger, &make_ledger).await, &mut warnings);
    recorded.entries = [of_new_roots.entries, recorded.entries, of_link_targets.entries].concat();
    recorded.failures.extend(of_link_targets.failures);
    if !recorded.entries.is_empty() {
        warnings.extend(this.missing_root_warnings(&store, &ledger, &recorded.entries).await);
        warnings.extend(this.untracked_link_warnings(&store, &recorded.entries));
    }
    // On a server, a scheduled record may be all that ever runs.
    if request.paths.is_empty() && store.config().text("notify.command").is_some() {
        this.look_for_new_gaps(&store, &ledger, &recorded, "record").await;
    }
    warnings.extend(import_warnings(&recorded));
    Ok(RecordReport { entries: recorded.entries, warnings, failures: this.scan_failures(recorded.failures) })
}

/// Failing to add a root must not keep the others from being recorded.
fn or_warn(first_records: Result<Recorded>, warnings: &mut Vec<String>) -> Recorded {
    first_records.unwrap_or_else(|error| {
        warnings.push(format!("new folders could not be tracked: {error}"));
        Recorded::default()
    })
}

/// The root and the place in it that `given` means, as a path on disk or else as a skill's name.
async fn place_or_skill(store: &Store, ledger: &Ledger, given: &Path) -> Result<(String, RelPath)> {
    if let Some(found) = locate(store, given) {
        return Ok(found);
    }
    match Skill::resolve(&given.to_string_lossy(), &ledger.skills().await?) {
        Ok(skill) => Ok(skill.leads_to.unwrap_or((skill.root, skill.path))),
        Err(CoreError::NotFound { .. }) => {
            let problem = format!("{} is outside every root, and is not a skill's name", given.display());
            Err(Error::new(ErrorKind::NotFound, problem).with_hint("`skledger root list` shows the roots"))
        }
        Err(error) => Err(error.into()),
    }
}
