//! Everything that is checked before a run creates anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_core::{Digest, Error, RelPath, Result};
use ledger_fs::sys::bounded::Bounds;
use ledger_fs::sys::{self, path_in};
use serde_json::Value;

use super::files::{involves_a_link, items, parse_relative_path, read_json};
use super::provenance;
use super::request::{Check, MANIFEST_FILE, STDERR_FILE, STDOUT_FILE};

/// The runner's own files in the output folder, with the one that the manifest is written through.
const RESERVED_NAMES: [&str; 4] = [STDOUT_FILE, STDERR_FILE, MANIFEST_FILE, ".manifest.json.tmp"];

/// A check that has passed the preflight. Its paths are relative to `root`.
pub(crate) struct Prepared<'a> {
    pub(super) check: &'a Check,
    pub(crate) root: PathBuf,
    pub(super) contract: Value,
    pub(super) contract_digest: Digest,
    pub(crate) inputs: Vec<Input>,
    pub(crate) output: RelPath,
    pub(crate) results: Vec<RelPath>,
    pub(super) bounds: Bounds,
    pub(super) repository: Value,
    pub(super) executable: Value,
}

/// An input as it is before the run.
pub(crate) struct Input {
    pub(super) path: RelPath,
    pub(crate) digest: Digest,
    /// Any write changes it.
    pub(super) change_time: i64,
}

fn check_needs(what: &str) -> Error {
    Error::Invalid(format!("a check needs {what}"))
}

/// `default_contract` is used if `check` names none.
pub(super) fn preflight(check: &Check, default_contract: Option<Value>) -> Result<Prepared<'_>> {
    let root = real_root(check)?;
    let (program, timeout) = program_and_timeout(check)?;
    let (contract, contract_digest) = load_contract(check, default_contract)?;
    let inputs = hash_inputs(check, &root)?;
    check_execution_artifacts(&contract, &inputs, &root)?;
    let output = new_output_folder(check, &root)?;
    let results = declared_results(check, &root, &output)?;
    let bounds = effective_bounds(check, timeout)?;
    let repository = provenance::repository(&root);
    let executable = provenance::executable(&root, program);
    Ok(Prepared { check, root, contract, contract_digest, inputs, output, results, bounds, repository, executable })
}

pub(super) fn program_and_timeout(check: &Check) -> Result<(&String, Duration)> {
    let program = check.command.first().filter(|program| !program.trim().is_empty());
    let program = program.ok_or_else(|| check_needs("a command"))?;
    let timeout = Duration::try_from_secs_f64(check.timeout_seconds).ok().filter(|timeout| !timeout.is_zero());
    let timeout = timeout.ok_or_else(|| check_needs("a timeout that is finite and positive"))?;
    if check.max_output_bytes == 0 {
        return Err(Error::Invalid("the output cap must be at least 1".into()));
    }
    Ok((program, timeout))
}

fn real_root(check: &Check) -> Result<PathBuf> {
    let root = check.root.as_ref().ok_or_else(|| check_needs("a root"))?;
    match root.canonicalize() {
        Ok(real) if real.is_dir() => Ok(real),
        _ => Err(Error::Invalid(format!("the root {} is not a folder", root.display()))),
    }
}

/// The contract and its digest.
fn load_contract(check: &Check, default_contract: Option<Value>) -> Result<(Value, Digest)> {
    let (contract, digest) = if let Some(path) = &check.contract {
        read_json(path)?
    } else {
        let contract = default_contract.ok_or_else(|| check_needs("a contract"))?;
        let digest = Digest::of(contract.to_string());
        (contract, digest)
    };
    if !contract["mathematics"].is_object() {
        return Err(Error::Invalid("the contract must be an object with a `mathematics` object".into()));
    }
    if items(&contract["software"]).is_empty() {
        return Err(Error::Invalid("the contract needs a nonempty `software` list".into()));
    }
    Ok((contract, digest))
}

fn hash_inputs(check: &Check, root: &Path) -> Result<Vec<Input>> {
    if check.inputs.is_empty() {
        return Err(check_needs("at least one input"));
    }
    let mut inputs = Vec::new();
    for path in checked_paths(root, "input", &check.inputs)? {
        let (digest, change_time) = sys::examine(root, &path, u64::MAX)?;
        inputs.push(Input { path, digest, change_time });
    }
    Ok(inputs)
}

/// A contract may list the files that the command uses. They must then be the ones that are hashed.
fn check_execution_artifacts(contract: &Value, inputs: &[Input], root: &Path) -> Result<()> {
    let listed = &contract["execution_artifacts"];
    if listed.is_null() {
        return Ok(());
    }
    let texts: Vec<_> = items(listed).iter().map(|path| path.as_str().unwrap_or_default()).collect();
    let artifacts = BTreeSet::from_iter(checked_paths(root, "execution artifact", &texts)?);
    let inputs: BTreeSet<_> = inputs.iter().map(|input| input.path.clone()).collect();
    if artifacts != inputs {
        return Err(Error::Invalid("the contract's execution_artifacts must be exactly the inputs".into()));
    }
    Ok(())
}

fn new_output_folder(check: &Check, root: &Path) -> Result<RelPath> {
    let text =
        check.output.as_ref().ok_or_else(|| check_needs("an output folder (--output) when it is given a root"))?;
    let output = checked_path(root, "output", text)?;
    if path_in(root, &output).exists() {
        return Err(Error::Invalid(format!("the output {output} exists already, and a run is never overwritten")));
    }
    Ok(output)
}

fn declared_results(check: &Check, root: &Path, output: &RelPath) -> Result<Vec<RelPath>> {
    let results = checked_paths(root, "result", &check.results)?;
    for result in &results {
        let inside = result.relative_to(output);
        let Some(first_name) = inside.as_ref().and_then(|inside| inside.segments().next()) else {
            return Err(Error::Invalid(format!("the result {result} must lie below the output {output}")));
        };
        if RESERVED_NAMES.iter().any(|reserved| reserved.as_bytes() == first_name) {
            return Err(Error::Invalid(format!("the result {result} has a reserved name")));
        }
    }
    Ok(results)
}

pub(super) fn effective_bounds(check: &Check, timeout: Duration) -> Result<Bounds> {
    if [check.max_memory_bytes, check.max_cpu_seconds, check.max_cores, check.max_threads].contains(&Some(0)) {
        return Err(Error::Invalid("every limit must be at least 1".into()));
    }
    let wished = Bounds {
        timeout,
        output_bytes: check.max_output_bytes,
        memory_bytes: check.max_memory_bytes,
        cpu_seconds: check.max_cpu_seconds,
        cores: check.max_cores,
        stop: check.stop.clone(),
    };
    wished.effective().map_err(|cause| Error::backend("set the limits", cause))
}

/// A path that stays below `root` and involves no link. `role` is for errors, as in `input`.
fn checked_path(root: &Path, role: &str, text: &str) -> Result<RelPath> {
    let path = parse_relative_path(text)?;
    if involves_a_link(root, &path) {
        return Err(Error::Invalid(format!("the {role} {path} is, or passes through, a symbolic link")));
    }
    Ok(path)
}

/// Like [`checked_path`] for each, and no two may be the same.
fn checked_paths(root: &Path, role: &str, texts: &[impl AsRef<str>]) -> Result<Vec<RelPath>> {
    let mut seen = BTreeSet::new();
    let mut paths = Vec::new();
    for text in texts {
        let path = checked_path(root, role, text.as_ref())?;
        let is_new = seen.insert(path.clone());
        if !is_new {
            return Err(Error::Invalid(format!("the {role} {path} is a duplicate")));
        }
        paths.push(path);
    }
    Ok(paths)
}
