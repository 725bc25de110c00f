//! Runs a check on one version of one skill, and keeps the evidence in the ledger.

use std::collections::BTreeMap;
use std::path::Path;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Entry, Error, Ledger, Manifest, Node, Origin, RelPath, Result, State, Tree};
use ledger_fs::{Archive, ArchiveLimits, sys};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::check::manifest::has_touched_input;
use crate::check::preflight::Prepared;
use crate::check::record::CheckRecord;
use crate::check::request::{Check, MANIFEST_FILE, STDERR_FILE, STDOUT_FILE};
use crate::check::run::Run;
use crate::check::status::Status;
use crate::trust::Trust;
use crate::trust::labels::Place;
use crate::trust::standing::Standing;

const MOST_MANIFEST_BYTES: usize = 1 << 20;
const DEFAULT_OUTPUT: &str = ".check";
/// Older copies of skills go. Their manifests, logs and results are blobs.
const COPIES_KEPT: usize = 20;

impl Check {
    /// Runs the command on a skill or draft, and keeps manifest, logs and results as blobs tied to its digest.
    ///
    /// Without a root it runs in a fresh copy below `scratch`, which must be outside every root.
    /// The inputs default to the skill's files, the output to `.check`, and the contract to "it exits with 0".
    pub async fn run_on(
        &self,
        trust: &Trust<'_>,
        standing: &Standing,
        scratch: &Path,
        origin: &Origin,
    ) -> Result<(Run, Entry)> {
        let files = standing.tree.subtree(&standing.folder);
        if standing.tree.is_empty() {
            return Err(Error::Invalid(format!("{} proposes a deletion, and has no files to check", standing.name())));
        }
        if files.is_empty() {
            return Err(Error::Invalid(format!("{} is a link; check the skill that it points to", standing.name())));
        }
        let mut check = self.clone();
        let mut copy = None;
        if check.root.is_none() {
            let around = new_folder_in(scratch, trust)?;
            let folder = around.path().join(name_of_copy(trust, standing).await?);
            trust.require_recorded(standing)?;
            sys::create_folders(&folder)?;
            ledger_fs::unpack(&files, &**trust.ledger.blobs(), &folder).await?;
            check.root = Some(folder);
            check.output.get_or_insert(DEFAULT_OUTPUT.into());
            copy = Some(around);
        }
        if check.inputs.is_empty() {
            let paths = digests_of(&files).filter_map(|(path, _)| str::from_utf8(path.as_bytes()).ok());
            check.inputs = paths.map(String::from).collect();
        }
        let prepared = check.prepare(Some(check.default_contract(standing)))?;
        if !run_has_all_files_of_skill(&prepared, &files, &standing.folder) {
            return Err(Error::Invalid(format!(
                "neither that root nor the inputs hold the files of {}, so a run would say nothing of it",
                standing.name()
            )));
        }
        let run = prepared.run()?;
        // Until here, a failure removes the copy. From here on, someone may want to look at it.
        if let Some(copy) = copy {
            let _path = copy.keep();
        }
        remove_old_copies(scratch);
        let entry = check.keep_evidence(trust.ledger, standing, &prepared, &run, origin).await?;
        Ok((run, entry))
    }

    /// Stores the files of `run`, and appends an entry that ties them to the skill.
    async fn keep_evidence(
        &self,
        ledger: &Ledger,
        standing: &Standing,
        prepared: &Prepared<'_>,
        run: &Run,
        origin: &Origin,
    ) -> Result<Entry> {
        let transaction = ledger.transaction().await?;
        let files = Archive::open(&run.path.with_file_name(""), ArchiveLimits::new(u64::MAX, u64::MAX))?;
        let output = OutputFolder { files, ledger, state: transaction.state() };
        let mut results = BTreeMap::new();
        // An invalid result may be one that is too large to keep.
        if run.status != Status::ResultInvalid {
            for path in prepared.results.iter().filter_map(|path| path.relative_to(&prepared.output)) {
                if output.digest_of(&path).is_some() {
                    results.insert(path.to_string(), output.store(&path).await?);
                }
            }
        }
        let record = CheckRecord {
            root: standing.root.clone(),
            skill: standing.skill.clone(),
            digest: standing.digest,
            claim: run.manifest["claim_id"].as_str().unwrap_or_default().into(),
            command: self.command.clone(),
            ts: ledger.now().to_string(),
            status: run.status,
            passed: run.status == Status::Completed && !has_touched_input(&run.manifest),
            manifest: output.store(&RelPath::new(MANIFEST_FILE)?).await?,
            stdout: output.store(&RelPath::new(STDOUT_FILE)?).await?,
            stderr: output.store(&RelPath::new(STDERR_FILE)?).await?,
            results,
            stale: false,
        };
        let summary = format!("{}: {}", run.status, self.command.join(" "));
        let mut entry = Entry::new("check", &origin.clone().with("summary", summary));
        entry.root = standing.root.clone();
        entry.skill = standing.id.path.to_lossy().into();
        entry.refs.insert(CheckRecord::ref_name(transaction.state().seq() + 1), Some(record.to_ref()));
        transaction.commit(entry).await
    }

    fn default_contract(&self, standing: &Standing) -> Value {
        json!({
            "claim_id": "skill-check",
            "mathematics": {
                "assertion_tested": format!("The command succeeds on {} at {}.", standing.name(), standing.digest),
                "coefficient_domain": "not applicable",
                "conventions": "Exit status 0 is a pass.",
                "inputs": self.inputs,
                "bounds": {"timeout_seconds": self.timeout_seconds},
                "non_claims": ["That the skill is safe, or right beyond what the command tests."],
            },
            "software": [{"name": self.command.first(), "version": "as hashed in environment.executable"}],
            "execution_artifacts": self.inputs,
        })
    }
}

/// The files that a run has left, on their way into the store.
struct OutputFolder<'a> {
    files: Archive,
    ledger: &'a Ledger,
    state: &'a State,
}

impl OutputFolder<'_> {
    fn digest_of(&self, path: &RelPath) -> Option<Digest> {
        self.files.tree().get(path).and_then(Node::digest)
    }

    /// Content that has been redacted is named, and not stored again.
    async fn store(&self, path: &RelPath) -> Result<Digest> {
        let gone = || Error::Changed(path.to_string());
        let digest = self.digest_of(path).ok_or_else(gone)?;
        if !self.state.is_redacted(&digest) {
            let content = self.files.get(&digest).await?.ok_or_else(gone)?;
            self.ledger.blobs().put(&digest, content).await?;
        }
        Ok(digest)
    }
}

fn digests_of(files: &Tree) -> impl Iterator<Item = (&RelPath, Digest)> {
    files.iter().filter_map(|(path, node)| Some((path, node.digest()?)))
}

/// Its name starts with the time.
fn new_folder_in(scratch: &Path, trust: &Trust<'_>) -> Result<TempDir> {
    sys::create_folders(scratch)?;
    let prefix = format!("{}-", trust.ledger.now().as_micros());
    let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(scratch);
    let folder = folder.map_err(|cause| Error::backend(format!("create a folder in {}", scratch.display()), cause))?;
    sys::set_owner_of_new_folder(folder.path())?;
    Ok(folder)
}

/// A validator compares a skill's name with that of its folder. A learned draft is in no folder yet, and goes by its name.
async fn name_of_copy(trust: &Trust<'_>, standing: &Standing) -> Result<String> {
    if standing.place == Place::Draft
        && standing.proposal.is_none()
        && let Some(path) = standing.tree.manifest_in(&standing.folder)
        && let Ok(Some(text)) = trust.read_file(standing, path, MOST_MANIFEST_BYTES).await
        && let Ok(manifest) = Manifest::parse(&text)
    {
        return Ok(manifest.name);
    }
    Ok(standing.folder_name()?.to_lossy().into())
}

/// Whether the run would have all of the skill's `files`: among its inputs, at the top of its root, or in `skill_folder` there.
fn run_has_all_files_of_skill(prepared: &Prepared, files: &Tree, skill_folder: &RelPath) -> bool {
    let are_inputs = digests_of(files).all(|(_, digest)| prepared.inputs.iter().any(|input| input.digest == digest));
    let are_in = |folder: &RelPath| {
        digests_of(files).all(|(path, digest)| {
            sys::examine(&prepared.root, &folder.append(path), u64::MAX).is_ok_and(|(found, _)| found == digest)
        })
    };
    are_inputs || are_in(&RelPath::root()) || are_in(skill_folder)
}

fn remove_old_copies(scratch: &Path) {
    let Ok(entries) = std::fs::read_dir(scratch) else { return };
    let mut oldest_first: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    oldest_first.sort();
    for copy in oldest_first.iter().rev().skip(COPIES_KEPT) {
        // A copy without a manifest may be a check that is still running.
        // Release 0.1.0 put a skill's files at the top of `copy`, and not in a folder there.
        let inside = std::fs::read_dir(copy).into_iter().flatten().flatten().map(|entry| entry.path());
        if inside.chain([copy.clone()]).any(|folder| folder.join(DEFAULT_OUTPUT).join(MANIFEST_FILE).exists()) {
            let _ = std::fs::remove_dir_all(copy);
        }
    }
}
