//! A run as evidence about one version of one skill.

use std::collections::BTreeMap;
use std::path::Path;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Entry, Error, Node, Origin, Ref, RelPath, Result, State};
use ledger_fs::{Archive, ArchiveLimits, sys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Check, LOGS, Run, Status};
use crate::{Standing, Trust};

/// `check/<the entry's seq, in 12 digits>`, so that refs sort by age.
const PREFIX: &str = "check/";
const OUTPUT: &str = ".check";
/// Older copies go; their manifests, logs and results are blobs.
const COPIES_KEPT: usize = 20;

/// A check that was run on a skill.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckRecord {
    /// The skill's root, or `drafts`.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// The digest that it had.
    pub digest: Digest,
    /// The contract's `claim_id`. Of the runs for one claim, the last counts.
    pub claim: String,
    /// What was run.
    pub command: Vec<String>,
    /// When.
    pub ts: String,
    /// How it ended.
    pub status: Status,
    /// Whether it completed, with no input written to on the way.
    pub passed: bool,
    /// The blob with the manifest.
    pub manifest: Digest,
    /// The blob with its standard output.
    pub stdout: Digest,
    /// The blob with its standard error.
    pub stderr: Digest,
    /// The blobs with its results, by their paths in the output folder.
    #[serde(default)]
    pub results: BTreeMap<String, Digest>,
    /// Whether the skill has changed since. [`Trust`] works this out.
    #[serde(default)]
    pub stale: bool,
}

impl CheckRecord {
    pub(crate) fn all(state: &State) -> Vec<Self> {
        state.refs(PREFIX).filter_map(|(_, kept)| Self::deserialize(&kept.value).ok()).collect()
    }
}

/// Fails unless the skill with this digest was checked, and its last run for each claim passed.
/// `name` is for the error.
pub fn require_check(state: &State, name: &str, digest: &Digest) -> Result<()> {
    let own = CheckRecord::all(state).into_iter().filter(|check| check.digest == *digest);
    let last: BTreeMap<_, _> = own.map(|check| (check.claim.clone(), check)).collect();
    match last.values().find(|check| !check.passed) {
        Some(check) => {
            Err(Error::Invalid(format!("{name} did not pass its last check of {:?} ({})", check.claim, check.status)))
        }
        None if last.is_empty() => Err(Error::Invalid(format!("{name} has no passing check of this very version"))),
        None => Ok(()),
    }
}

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
        let (mut check, ledger, files) = (self.clone(), trust.ledger, standing.tree.subtree(&standing.folder));
        if files.is_empty() {
            return Err(Error::Invalid(format!("{} is a link; check the skill that it points to", standing.name())));
        }
        let mut copy = None;
        if check.root.is_none() {
            let failed = |cause| Error::backend(format!("create a folder in {}", scratch.display()), cause);
            sys::create_folders(scratch)?;
            let folder = tempfile::Builder::new()
                .prefix(&format!("{}-", ledger.now().as_micros()))
                .tempdir_in(scratch)
                .map_err(failed)?;
            sys::set_owner_of_new_folder(folder.path())?;
            trust.is_recorded(standing)?;
            ledger_fs::unpack(&files, &**ledger.blobs(), folder.path()).await?;
            check.root = Some(copy.insert(folder).path().into());
            check.output.get_or_insert(OUTPUT.into());
        }
        if check.inputs.is_empty() {
            let names = files
                .iter()
                .filter(|(_, node)| node.digest().is_some())
                .filter_map(|(path, _)| str::from_utf8(path.as_bytes()).ok());
            check.inputs = names.map(String::from).collect();
        }
        let prepared = check.prepare(Some(check.default_contract(standing)))?;
        let digests = || files.iter().filter_map(|(path, node)| Some((path, node.digest()?)));
        let is_input = |digest| prepared.inputs.iter().any(|(_, own, _)| *own == digest);
        let lies_in = |folder: &RelPath| {
            digests().all(|(path, digest)| {
                sys::examine(&prepared.root, &folder.append(path), u64::MAX).is_ok_and(|(own, _)| own == digest)
            })
        };
        if !(digests().all(|(_, digest)| is_input(digest)) || lies_in(&RelPath::root()) || lies_in(&standing.folder)) {
            return Err(Error::Invalid(format!(
                "neither that root nor the inputs hold the files of {}, so a run would say nothing of it",
                standing.name()
            )));
        }
        let run = prepared.run()?;
        copy.map(tempfile::TempDir::keep);
        remove_old_copies(scratch);

        let transaction = ledger.transaction().await?;
        let folder = Archive::open(&run.path.with_file_name(""), ArchiveLimits::new(u64::MAX, u64::MAX))?;
        let store = async |path: &RelPath| {
            let gone = || Error::Changed(path.to_string());
            let digest = folder.tree().get(path).and_then(Node::digest).ok_or_else(gone)?;
            if !transaction.state().is_redacted(&digest) {
                ledger.blobs().put(&digest, folder.get(&digest).await?.ok_or_else(gone)?).await?;
            }
            Ok::<_, Error>(digest)
        };
        let mut results = BTreeMap::new();
        for path in prepared.results.iter().filter_map(|path| path.relative_to(&prepared.output)) {
            if folder.tree().get(&path).and_then(Node::digest).is_some() && run.status != Status::ResultInvalid {
                results.insert(path.to_string(), store(&path).await?);
            }
        }
        let untouched =
            run.manifest["input_artifacts"].as_array().into_iter().flatten().all(|input| input["touched"] != true);
        let record = CheckRecord {
            root: standing.root.clone(),
            skill: standing.skill.clone(),
            digest: standing.digest,
            claim: run.manifest["claim_id"].as_str().unwrap_or_default().into(),
            command: check.command.clone(),
            ts: ledger.now().to_string(),
            status: run.status,
            passed: run.status == Status::Completed && untouched,
            manifest: store(&RelPath::new(super::MANIFEST)?).await?,
            stdout: store(&RelPath::new(LOGS[0])?).await?,
            stderr: store(&RelPath::new(LOGS[1])?).await?,
            results,
            stale: false,
        };
        let mut entry = Entry::new(
            "check",
            &origin.clone().with("summary", format!("{}: {}", run.status, check.command.join(" "))),
        );
        (entry.root, entry.skill) = (standing.root.clone(), standing.id.path.to_lossy().into());
        let mut value = json!(record);
        value.as_object_mut().map(|value| value.shift_remove("stale"));
        let kept = Ref::new(value)
            .keeping([record.manifest, record.stdout, record.stderr])
            .keeping(record.results.into_values());
        entry.refs.insert(format!("{PREFIX}{:012}", transaction.state().seq() + 1), Some(kept));
        Ok((run, transaction.commit(entry).await?))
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

fn remove_old_copies(scratch: &Path) {
    let mut copies: Vec<_> =
        std::fs::read_dir(scratch).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    copies.sort();
    // A copy without a manifest may be a check that is still running.
    let done = copies.iter().rev().skip(COPIES_KEPT).filter(|copy| copy.join(OUTPUT).join(super::MANIFEST).exists());
    done.for_each(|copy| _ = std::fs::remove_dir_all(copy));
}
