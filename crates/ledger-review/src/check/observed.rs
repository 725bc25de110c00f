//! What was seen of a run, and the status that follows from it.

use std::fs;

use ledger_core::{Digest, Error, RelPath, Result, Timestamp};
use ledger_fs::sys::bounded::{Bounds, Ended};
use ledger_fs::sys::{self, path_in};
use serde::Serialize;

use super::files::involves_a_link;
use super::preflight::{Input, Prepared};
use super::request::{STDERR_FILE, STDOUT_FILE};
use super::status::Status;

/// How the command's process went.
#[derive(Default)]
pub(super) struct Execution {
    pub(super) started: Timestamp,
    pub(super) seconds: f64,
    pub(super) launch_failed: bool,
    pub(super) ended: Ended,
}

/// An input after the run.
pub(super) struct ObservedInput {
    pub(super) path: RelPath,
    pub(super) before: Digest,
    /// `None` if it cannot be read any more.
    pub(super) after: Option<Digest>,
    /// Whether it was written to, and has its old hash again.
    pub(super) touched: bool,
}

impl ObservedInput {
    fn unchanged(input: &Input) -> Self {
        Self { path: input.path.clone(), before: input.digest, after: Some(input.digest), touched: false }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum OutputKind {
    Log,
    Result,
}

/// A file in the output folder that has been hashed.
pub(super) struct Output {
    pub(super) path: RelPath,
    pub(super) digest: Digest,
    pub(super) kind: OutputKind,
}

#[derive(Default)]
pub(super) struct Observed {
    pub(super) execution: Execution,
    pub(super) inputs: Vec<ObservedInput>,
    pub(super) outputs: Vec<Output>,
    pub(super) missing_results: Vec<String>,
    pub(super) invalid_results: Vec<String>,
    pub(super) undeclared_outputs: Vec<String>,
}

impl Observed {
    /// Looks at the inputs and the output folder, once the command has ended.
    pub(super) fn after(execution: Execution, prepared: &Prepared) -> Result<Self> {
        let mut observed = Self { execution, ..Self::default() };
        observed.hash_inputs(prepared);
        observed.hash_logs(prepared)?;
        observed.hash_results(prepared);
        observed.find_undeclared_outputs(prepared);
        Ok(observed)
    }

    /// What would be seen of a command that did nothing.
    pub(super) fn of_imaginary_run(prepared: &Prepared) -> Result<Self> {
        let log = Output { path: prepared.output.join(STDOUT_FILE)?, digest: Digest::of(""), kind: OutputKind::Log };
        Ok(Self {
            inputs: prepared.inputs.iter().map(ObservedInput::unchanged).collect(),
            outputs: vec![log],
            missing_results: prepared.results.iter().map(|path| path.to_lossy().into()).collect(),
            ..Self::default()
        })
    }

    fn hash_inputs(&mut self, prepared: &Prepared) {
        for input in &prepared.inputs {
            let mut observed = ObservedInput::unchanged(input);
            match sys::examine(&prepared.root, &input.path, u64::MAX) {
                Ok((digest, change_time)) => {
                    observed.after = Some(digest);
                    observed.touched = digest == input.digest && change_time != input.change_time;
                }
                Err(_) => observed.after = None,
            }
            self.inputs.push(observed);
        }
    }

    fn hash_logs(&mut self, prepared: &Prepared) -> Result<()> {
        for name in [STDOUT_FILE, STDERR_FILE] {
            let path = prepared.output.join(name)?;
            let (digest, _) = sys::examine(&prepared.root, &path, u64::MAX).map_err(|cause| {
                Error::Invalid(format!("no manifest was written, since the command took away its logs: {cause}"))
            })?;
            self.outputs.push(Output { path, digest, kind: OutputKind::Log });
        }
        Ok(())
    }

    fn hash_results(&mut self, prepared: &Prepared) {
        let root = &prepared.root;
        for path in &prepared.results {
            if let Ok((digest, _)) = sys::examine(root, path, prepared.check.max_result_bytes) {
                self.outputs.push(Output { path: path.clone(), digest, kind: OutputKind::Result });
            } else if path_in(root, path).symlink_metadata().is_ok() || involves_a_link(root, path) {
                self.invalid_results.push(path.to_lossy().into());
            } else {
                self.missing_results.push(path.to_lossy().into());
            }
        }
    }

    /// Only the top of the output folder is looked at. A folder that leads to a result counts as declared.
    fn find_undeclared_outputs(&mut self, prepared: &Prepared) {
        let Ok(entries) = fs::read_dir(path_in(&prepared.root, &prepared.output)) else { return };
        for entry in entries.flatten() {
            let Ok(path) = prepared.output.join(entry.file_name().as_encoded_bytes()) else { continue };
            let mut declared = self.outputs.iter().map(|output| &output.path).chain(&prepared.results);
            if !declared.any(|declared| declared.is_within(&path)) {
                self.undeclared_outputs.push(path.to_lossy().into());
            }
        }
        self.undeclared_outputs.sort();
    }

    pub(super) fn inputs_changed(&self) -> bool {
        self.inputs.iter().any(|input| input.after != Some(input.before))
    }

    pub(super) fn status(&self, bounds: &Bounds) -> Status {
        let ended = &self.execution.ended;
        if self.execution.launch_failed {
            Status::LaunchFailed
        } else if ended.log_error.is_some() || ended.stopped {
            Status::Failed
        } else if ended.too_much_output {
            Status::OutputLimit
        } else if ended.timed_out {
            Status::Timeout
        } else if bounds.cpu_seconds.is_some() && ended.died_as_of_cpu_limit() {
            Status::ResourceLimit
        } else if ended.code != 0 {
            Status::Failed
        } else if self.inputs_changed() {
            Status::InputsChanged
        } else if !self.invalid_results.is_empty() {
            Status::ResultInvalid
        } else if !self.missing_results.is_empty() {
            Status::ResultMissing
        } else {
            Status::Completed
        }
    }
}
