//! Runs a command within limits and writes down what happened. It is a bounded runner, not a sandbox.

pub(crate) mod manifest;
mod preflight;
pub(crate) mod record;
pub(crate) mod validate;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Instant, SystemTime};

use ledger_core::{Digest, Error, RelPath, Result, Timestamp};
use ledger_fs::sys::bounded::Ended;
use ledger_fs::sys::{self, path_in};
use preflight::Prepared;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LOGS: [&str; 2] = ["stdout.txt", "stderr.txt"];
const MANIFEST: &str = "manifest.json";
const THREAD_VARIABLES: [&str; 6] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
];

/// How a run ended. The first that applies wins, in this order; `Failed` also comes after `ResourceLimit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The program could not be started.
    LaunchFailed,
    /// A log could not be written, or the runner was stopped; or, later, the exit status was not 0.
    Failed,
    /// It wrote more than the cap.
    OutputLimit,
    /// It, or a descendant that held its streams, outlasted the timeout.
    Timeout,
    /// It died of its CPU limit.
    ResourceLimit,
    /// An input has another hash afterwards.
    InputsChanged,
    /// A result is no regular file, lies behind a link, or is too large.
    ResultInvalid,
    /// A result is not there.
    ResultMissing,
    /// None of the above. That is evidence, not proof.
    Completed,
}

/// A command to run. Every path but `root` and `contract` is relative to the root.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each limit is named for what it limits")]
pub struct Check {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// Where it runs.
    pub root: Option<PathBuf>,
    /// A JSON file that states the claim.
    pub contract: Option<PathBuf>,
    /// A folder that does not exist yet, for the manifest, the logs and the results.
    pub output: Option<String>,
    /// Files to hash before and after.
    pub inputs: Vec<String>,
    /// Files that it must leave below `output`.
    pub results: Vec<String>,
    pub timeout_seconds: f64,
    pub max_output_bytes: u64,
    pub max_result_bytes: u64,
    pub max_memory_bytes: Option<u64>,
    pub max_cpu_seconds: Option<u64>,
    pub max_cores: Option<u64>,
    pub max_threads: Option<u64>,
    /// Set it to end the run early. A manifest is still written.
    pub stop: Arc<AtomicBool>,
}

/// A run that has been written down.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Where its manifest is, beside its logs.
    pub path: PathBuf,
    /// How it ended.
    pub status: Status,
    /// The manifest.
    pub manifest: Value,
}

/// What was seen of a run.
#[derive(Default)]
struct Outcome {
    started: Timestamp,
    seconds: f64,
    launch_failed: bool,
    ended: Ended,
    /// For each input, its hash afterwards and whether it was written to.
    inputs: Vec<(Option<Digest>, bool)>,
    outputs: Vec<(RelPath, Digest, &'static str)>,
    missing: Vec<String>,
    invalid: Vec<String>,
    undeclared: Vec<String>,
}

impl Check {
    /// With 60 seconds, 4 MiB of output, results of 1 GiB each, and no other limit.
    pub fn new(command: Vec<String>) -> Self {
        Self {
            command,
            root: None,
            contract: None,
            output: None,
            inputs: Vec::new(),
            results: Vec::new(),
            timeout_seconds: 60.0,
            max_output_bytes: 4 << 20,
            max_result_bytes: 1 << 30,
            max_memory_bytes: None,
            max_cpu_seconds: None,
            max_cores: None,
            max_threads: None,
            stop: Arc::default(),
        }
    }

    /// Runs the command and writes its manifest. A failed preflight creates nothing, and an earlier
    /// run is never overwritten. However the command ends, that is no error.
    pub fn run(&self) -> Result<Run> {
        self.prepare(None)?.run()
    }
}

impl Prepared<'_> {
    fn run(&self) -> Result<Run> {
        let folder = path_in(&self.root, &self.output);
        let failed = |cause| Error::backend(format!("write the run to {}", folder.display()), cause);
        sys::create_folders(&path_in(&self.root, &self.output.parent()))?;
        fs::create_dir(&folder).map_err(failed)?;
        sys::set_owner_of_new_folder(&folder)?;
        let create_log = |name: &str| {
            let path = folder.join(name);
            let log = File::create_new(&path).map_err(failed)?;
            sys::set_owner_of_new_file(&log, &path)?;
            Ok::<_, Error>(log)
        };
        let mut out = create_log(LOGS[0])?;
        let mut err = create_log(LOGS[1])?;

        let mut command = Command::new(&self.check.command[0]);
        command.args(&self.check.command[1..]).current_dir(&self.root);
        command.envs(
            self.check.max_threads.iter().flat_map(|count| THREAD_VARIABLES.map(|name| (name, count.to_string()))),
        );
        let (mut outcome, start) =
            (Outcome { started: SystemTime::now().into(), ..Outcome::default() }, Instant::now());
        match self.bounds.run(&mut command, [&mut out, &mut err]) {
            Ok(ended) => outcome.ended = ended,
            Err(cause) => {
                writeln!(err, "cannot start {}: {cause}", self.check.command[0]).map_err(failed)?;
                (outcome.launch_failed, outcome.ended.code) = (true, 127);
            }
        }
        outcome.seconds = start.elapsed().as_secs_f64();
        self.examine(&mut outcome)?;

        let (manifest, path) = (self.manifest(&outcome), folder.join(MANIFEST));
        validate::evidence(&manifest, Some(&self.root), None)?;
        // The command may have left a link under this name.
        let _ = fs::remove_file(&path);
        sys::replace_file(&path, format!("{manifest:#}\n").as_bytes())?;
        Ok(Run { path, status: self.status(&outcome), manifest })
    }

    fn examine(&self, outcome: &mut Outcome) -> Result<()> {
        for (path, _, stamp) in &self.inputs {
            let now = sys::examine(&self.root, path, u64::MAX).ok();
            outcome.inputs.push((now.map(|(digest, _)| digest), now.is_none_or(|(_, own)| own != *stamp)));
        }
        for name in LOGS {
            let path = self.output.join(name)?;
            let gone = |cause| {
                Error::Invalid(format!("no manifest was written, since the command took away its logs: {cause}"))
            };
            outcome.outputs.push((path.clone(), sys::examine(&self.root, &path, u64::MAX).map_err(gone)?.0, "log"));
        }
        for path in &self.results {
            let is_absent = || {
                path_in(&self.root, path).symlink_metadata().is_err()
                    && preflight::link_on_the_way(&self.root, path).is_none()
            };
            match sys::examine(&self.root, path, self.check.max_result_bytes) {
                Ok((digest, _)) => outcome.outputs.push((path.clone(), digest, "result")),
                Err(_) if is_absent() => outcome.missing.push(path.to_lossy().into()),
                Err(_) => outcome.invalid.push(path.to_lossy().into()),
            }
        }
        let names = fs::read_dir(path_in(&self.root, &self.output)).into_iter().flatten().flatten();
        let paths = names.filter_map(|entry| self.output.join(entry.file_name().as_encoded_bytes()).ok());
        let known = || outcome.outputs.iter().map(|(path, ..)| path).chain(&self.results);
        outcome.undeclared =
            paths.filter(|path| !known().any(|own| own.is_within(path))).map(|path| path.to_lossy().into()).collect();
        outcome.undeclared.sort();
        Ok(())
    }

    fn inputs_changed(&self, outcome: &Outcome) -> bool {
        self.inputs.iter().zip(&outcome.inputs).any(|((_, before, _), (after, _))| Some(*before) != *after)
    }

    fn status(&self, outcome: &Outcome) -> Status {
        let ended = &outcome.ended;
        let order = [
            (outcome.launch_failed, Status::LaunchFailed),
            (ended.log_error.is_some() || ended.stopped, Status::Failed),
            (ended.too_much_output, Status::OutputLimit),
            (ended.timed_out, Status::Timeout),
            (self.bounds.cpu_seconds.is_some() && ended.died_as_of_cpu_limit(), Status::ResourceLimit),
            (ended.code != 0, Status::Failed),
            (self.inputs_changed(outcome), Status::InputsChanged),
            (!outcome.invalid.is_empty(), Status::ResultInvalid),
            (!outcome.missing.is_empty(), Status::ResultMissing),
        ];
        order.into_iter().find(|(applies, _)| *applies).map_or(Status::Completed, |(_, status)| status)
    }
}
