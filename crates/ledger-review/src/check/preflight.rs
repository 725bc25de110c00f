//! Everything that is checked before a run creates anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_core::{Digest, Error, RelPath, Result};
use ledger_fs::sys::bounded::Bounds;
use ledger_fs::sys::{self, path_in};
use serde_json::Value;

use super::{Check, LOGS, MANIFEST, Outcome, manifest, validate};

pub(super) struct Prepared<'a> {
    pub(super) check: &'a Check,
    pub(super) root: PathBuf,
    pub(super) contract: Value,
    pub(super) contract_digest: Digest,
    /// Each with its hash, and a value that any write changes.
    pub(super) inputs: Vec<(RelPath, Digest, i64)>,
    pub(super) output: RelPath,
    pub(super) results: Vec<RelPath>,
    pub(super) bounds: Bounds,
    pub(super) repository: Value,
    pub(super) executable: Value,
}

fn need(holds: bool, why: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(why())) }
}

/// `text` without `.` and empty segments. It must be relative and have no `..`.
pub(super) fn normal(text: &str) -> Result<RelPath> {
    let segments: Vec<_> = text.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    RelPath::new(if text.starts_with('/') || segments.is_empty() { text.into() } else { segments.join("/") })
}

pub(super) fn link_on_the_way(root: &Path, path: &RelPath) -> Option<RelPath> {
    path.ancestors().chain([path.clone()]).find(|part| path_in(root, part).is_symlink())
}

fn paths(root: &Path, what: &str, texts: &[impl AsRef<str>]) -> Result<Vec<RelPath>> {
    let (mut seen, mut all) = (BTreeSet::new(), Vec::new());
    for text in texts {
        let path = normal(text.as_ref())?;
        need(link_on_the_way(root, &path).is_none(), || {
            format!("the {what} {path} is, or passes through, a symbolic link")
        })?;
        need(seen.insert(path.clone()), || format!("the {what} {path} is a duplicate"))?;
        all.push(path);
    }
    Ok(all)
}

/// The most that a contract or a manifest may hold.
const JSON_BYTES: u64 = 64 << 20;

pub(super) fn read_json(path: &Path) -> Result<(Value, Digest)> {
    let name = path.display().to_string();
    let bytes = ledger_fs::sys::input::read_named_file(path, JSON_BYTES)
        .map_err(|cause| Error::backend(format!("read {name}"), cause))?;
    let json = serde_json::from_str(&ledger_fs::decode_text(&bytes, &name)?);
    Ok((json.map_err(|cause| Error::Invalid(format!("{name} is not JSON: {cause}")))?, Digest::of(bytes)))
}

impl Check {
    pub(super) fn prepare(&self, default_contract: Option<Value>) -> Result<Prepared<'_>> {
        let required = |what: &str| Error::Invalid(format!("a check needs {what}"));
        let root = self.root.as_ref().ok_or_else(|| required("a root"))?;
        let root = root
            .canonicalize()
            .ok()
            .filter(|root| root.is_dir())
            .ok_or_else(|| Error::Invalid(format!("the root {} is not a folder", root.display())))?;
        let program =
            self.command.first().filter(|program| !program.trim().is_empty()).ok_or_else(|| required("a command"))?;
        let timeout = Duration::try_from_secs_f64(self.timeout_seconds).ok().filter(|timeout| !timeout.is_zero());
        let timeout = timeout.ok_or_else(|| required("a timeout that is finite and positive"))?;
        need(self.max_output_bytes > 0, || "the output cap must be at least 1".into())?;

        let (contract, contract_digest) = match (&self.contract, default_contract) {
            (Some(path), _) => read_json(path)?,
            (None, Some(contract)) => (contract.clone(), Digest::of(contract.to_string())),
            (None, None) => return Err(required("a contract")),
        };
        need(contract["mathematics"].is_object(), || {
            "the contract must be an object with a `mathematics` object".into()
        })?;
        need(contract["software"].as_array().is_some_and(|all| !all.is_empty()), || {
            "the contract needs a nonempty `software` list".into()
        })?;

        need(!self.inputs.is_empty(), || "a check needs at least one input".into())?;
        let hash = |path: RelPath| sys::examine(&root, &path, u64::MAX).map(|(digest, stamp)| (path, digest, stamp));
        let inputs: Vec<_> = paths(&root, "input", &self.inputs)?.into_iter().map(hash).collect::<Result<_>>()?;
        if let Some(listed) = contract.get("execution_artifacts").filter(|listed| !listed.is_null()) {
            let texts: Vec<_> =
                listed.as_array().into_iter().flatten().map(|path| path.as_str().unwrap_or_default()).collect();
            let same = BTreeSet::from_iter(&paths(&root, "execution artifact", &texts)?)
                == inputs.iter().map(|(path, ..)| path).collect();
            need(same, || "the contract's execution_artifacts must be exactly the inputs".into())?;
        }

        let output = paths(
            &root,
            "output",
            &[self.output.as_ref().ok_or_else(|| required("an output folder (--output) when it is given a root"))?],
        )?
        .remove(0);
        need(!path_in(&root, &output).exists(), || {
            format!("the output {output} exists already, and a run is never overwritten")
        })?;
        let results = paths(&root, "result", &self.results)?;
        for result in &results {
            let inner = result.relative_to(&output).filter(|inner| !inner.is_root());
            let inner = inner
                .ok_or_else(|| Error::Invalid(format!("the result {result} must lie below the output {output}")))?;
            let is_taken = |name: &&str| inner.segments().next() == Some(name.as_bytes());
            need(![LOGS[0], LOGS[1], MANIFEST, ".manifest.json.tmp"].iter().any(is_taken), || {
                format!("the result {result} has a reserved name")
            })?;
        }

        let (memory_bytes, cpu_seconds, cores) = (self.max_memory_bytes, self.max_cpu_seconds, self.max_cores);
        need(![memory_bytes, cpu_seconds, cores, self.max_threads].contains(&Some(0)), || {
            "every limit must be at least 1".into()
        })?;
        let bounds = Bounds {
            timeout,
            output_bytes: self.max_output_bytes,
            memory_bytes,
            cpu_seconds,
            cores,
            stop: self.stop.clone(),
        };
        let bounds = bounds.effective().map_err(|cause| Error::backend("set the limits", cause))?;

        let (repository, executable) = (manifest::repository(&root), manifest::executable(&root, program));
        let prepared = Prepared {
            check: self,
            root,
            contract,
            contract_digest,
            inputs,
            output,
            results,
            bounds,
            repository,
            executable,
        };
        let draft = Outcome {
            inputs: prepared.inputs.iter().map(|(_, digest, _)| (Some(*digest), false)).collect(),
            outputs: vec![(prepared.output.join(LOGS[0])?, Digest::of(""), "log")],
            missing: prepared.results.iter().map(|path| path.to_lossy().into()).collect(),
            ..Outcome::default()
        };
        let valid = validate::evidence(&prepared.manifest(&draft), None, None);
        valid.map(|_| prepared).map_err(|cause| Error::Invalid(format!("the contract would give an {cause}")))
    }
}
