//! `import hermes` and `export hermes`.

use std::io;
use std::path::{Path, PathBuf};

use ledger_core::backend::OtherWriter;
use ledger_core::{Entry, Error as CoreError, Record, RelPath, State};
use ledger_fs::{Hermes, Store};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots;
use crate::warnings::import_warnings;
use crate::who::Who;
use crate::wording::shown_path;

/// What came from Hermes' ledger.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HermesImportReport {
    /// The root that it went into.
    pub root: String,
    /// How many rows.
    pub imported: usize,
    /// How many rows, paths or blobs were unusable, by what was wrong with them.
    pub problems: std::collections::BTreeMap<String, usize>,
    /// What was appended.
    pub entries: Vec<Entry>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The roots that are not wholly recorded.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

/// What was written for Hermes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HermesExportReport {
    /// Whose history.
    pub root: String,
    /// How many rows.
    pub rows: usize,
    /// How many blobs could not be written, being lost or redacted.
    pub missing_blobs: usize,
}

/// # Hermes Agent's own ledger
impl Skledger {
    /// Tracks the skills of the Hermes home at `home`, and brings in its ledger. Hermes' files are only read.
    pub async fn import_hermes(&self, home: &Path) -> Result<HermesImportReport> {
        let home = home.to_owned();
        self.run_with_warnings("import_hermes", |this| import(this, home), |report| &mut report.warnings).await
    }

    /// Writes a ledger and blobs into a Hermes home that has none. `root` is a name or a path; without it,
    /// the root in that home, or the only one.
    pub async fn export_hermes(&self, home: &Path, root: Option<&str>) -> Result<HermesExportReport> {
        let home = home.to_owned();
        let root = root.map(String::from);
        self.run("export_hermes", |this| export(this, home, root)).await
    }
}

async fn import(this: Skledger, home: PathBuf) -> Result<HermesImportReport> {
    let skills = home.join("skills");
    if !skills.is_dir() {
        return Err(Error::new(ErrorKind::NotFound, format!("{} has no skills folder", shown_path(&home)))
            .with_hint("name a Hermes home, such as ~/.hermes"));
    }
    if !Hermes::has_ledger(&skills) {
        this.warn(format!("Hermes has no ledger in {} yet", shown_path(&skills)));
    }
    let mut store = this.store_or_new()?;
    this.reattach_or_fail(&mut store, std::slice::from_ref(&skills)).await?;
    let root = store.edit(|config| config.add_root(&skills, "hermes"))?.name;
    // Every record reads Hermes' new rows first.
    let mut recorded = this.record_new_roots(&store, &this.origin_of_change(&Who::default())?).await?;
    if recorded.entries.is_empty() {
        let ledger = this.ledger(&store, Offloaded::Ignore)?;
        recorded = ledger.record(&Record::default().path(&root, RelPath::root())).await?;
    }
    let state = this.recorded_state(&store).await?;
    if recorded.imported == 0 {
        fail_if_too_large(&store, &state, &root).await?;
    }
    let mut warnings = import_warnings(&recorded);
    warnings.extend(this.lost_root_warnings(&store, &state));
    Ok(HermesImportReport {
        root,
        imported: recorded.imported,
        problems: recorded.import_problems,
        entries: recorded.entries,
        warnings,
        failures: this.scan_failures(recorded.failures),
    })
}

/// A record only warns of a ledger that is too large, and goes on. For an import, that is a failure.
async fn fail_if_too_large(store: &Store, state: &State, root: &str) -> Result<()> {
    let cursor = state.get_ref(&format!("imported/{root}")).map(|kept| &kept.value);
    let hermes = Hermes::new(store.config().roots().to_vec());
    if let Err(CoreError::Backend { cause, .. }) = hermes.rows(root, cursor).await
        && cause.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData)
    {
        return Err(Error::invalid(format!("nothing was imported from Hermes' ledger: {cause}")));
    }
    Ok(())
}

async fn export(this: Skledger, home: PathBuf, root: Option<String>) -> Result<HermesExportReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let root = if let Some(given) = root {
        roots::name_of(&store, &given)?
    } else if let Some((in_that_home, _)) = roots::locate(&store, &home.join("skills")) {
        in_that_home
    } else if let [only] = &ledger.usual_roots()[..] {
        only.clone()
    } else {
        return Err(Error::usage("there are several roots")
            .with_hint("choose one with --root; `skledger root list` shows them"));
    };
    let (rows, missing_blobs) = ledger_fs::export_hermes(&ledger, &root, &home).await?;
    Ok(HermesExportReport { root, rows, missing_blobs })
}
