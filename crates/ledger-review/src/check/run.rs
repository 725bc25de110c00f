//! Runs a check, from the preflight to the manifest.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Instant, SystemTime};

use ledger_core::{Error, Result};
use ledger_fs::sys::bounded::Ended;
use ledger_fs::sys::{self, path_in};
use serde_json::Value;

use super::manifest::manifest_of;
use super::observed::{Execution, Observed};
use super::preflight::{Prepared, effective_bounds, preflight, program_and_timeout};
use super::request::{Check, MANIFEST_FILE, STDERR_FILE, STDOUT_FILE};
use super::status::Status;
use super::validate::validate_evidence;

/// The variables by which the usual numerical libraries are told how many threads to use.
const THREAD_VARIABLES: [&str; 6] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
];
/// The exit status that a shell gives for a program that it cannot find.
const LAUNCH_FAILED_CODE: i32 = 127;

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

impl Check {
    /// Runs the command and writes its manifest. A failed preflight creates nothing, and an earlier
    /// run is never overwritten. However the command ends, that is no error.
    pub fn run(&self) -> Result<Run> {
        self.prepare(None)?.run()
    }

    /// Runs the command in `folder` within the limits, and keeps no evidence. It returns how that ended, or why it could
    /// not start, and the end of what it wrote to stdout and stderr.
    #[doc(hidden)]
    pub fn try_in(&self, folder: &Path) -> Result<(io::Result<Ended>, String)> {
        const KEPT_BYTES: usize = 2000;
        let (_, timeout) = program_and_timeout(self)?;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut command = self.command_in(folder);
        // The caller may stand in the skill's live folder.
        command.env("PWD", folder);
        let ended = effective_bounds(self, timeout)?.run(command.stdin(Stdio::null()), [&mut stdout, &mut stderr]);
        let end_of =
            |bytes: &[u8]| String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]).into_owned();
        Ok((ended, end_of(&stdout) + &end_of(&stderr)))
    }

    /// The preflight has made sure that there is a program.
    fn command_in(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).current_dir(folder);
        if let Some(threads) = self.max_threads {
            for name in THREAD_VARIABLES {
                command.env(name, threads.to_string());
            }
        }
        command
    }

    /// `default_contract` is used if this check names none.
    pub(crate) fn prepare(&self, default_contract: Option<Value>) -> Result<Prepared<'_>> {
        let prepared = preflight(self, default_contract)?;
        // Parts of the contract go into the manifest. A fault in them should show now, and not after a long run.
        let trial_manifest = manifest_of(&prepared, &Observed::of_imaginary_run(&prepared)?);
        if let Err(cause) = validate_evidence(&trial_manifest, None, None) {
            return Err(Error::Invalid(format!("the contract would give an {cause}")));
        }
        Ok(prepared)
    }
}

impl Prepared<'_> {
    pub(crate) fn run(&self) -> Result<Run> {
        let folder = path_in(&self.root, &self.output);
        sys::create_folders(&path_in(&self.root, &self.output.parent()))?;
        // This fails if the folder has appeared since the preflight.
        fs::create_dir(&folder).map_err(|cause| cannot_write(&folder, cause))?;
        sys::set_owner_of_new_folder(&folder)?;

        let execution = self.execute(&folder)?;
        let observed = Observed::after(execution, self)?;
        let status = observed.status(&self.bounds);
        tracing::info!(%status, exit_status = observed.execution.ended.code, seconds = observed.execution.seconds, "a check ended");

        let manifest = manifest_of(self, &observed);
        validate_evidence(&manifest, Some(&self.root), None)?;
        let path = folder.join(MANIFEST_FILE);
        // The command may have left a link under this name.
        let _ = fs::remove_file(&path);
        sys::replace_file(&path, format!("{manifest:#}\n").as_bytes())?;
        Ok(Run { path, status, manifest })
    }

    /// Runs the command, with its logs in `folder`.
    fn execute(&self, folder: &Path) -> Result<Execution> {
        let mut stdout = create_log(folder, STDOUT_FILE)?;
        let mut stderr = create_log(folder, STDERR_FILE)?;
        let program = &self.check.command[0];
        let mut command = self.check.command_in(&self.root);

        // The arguments are left out, since they may hold a key.
        tracing::debug!(program, root = ?self.root, "running a check");
        let mut execution = Execution { started: SystemTime::now().into(), ..Execution::default() };
        let start = Instant::now();
        match self.bounds.run(&mut command, [&mut stdout, &mut stderr]) {
            Ok(ended) => execution.ended = ended,
            Err(cause) => {
                writeln!(stderr, "cannot start {program}: {cause}").map_err(|cause| cannot_write(folder, cause))?;
                execution.launch_failed = true;
                execution.ended.code = LAUNCH_FAILED_CODE;
            }
        }
        execution.seconds = start.elapsed().as_secs_f64();
        Ok(execution)
    }
}

fn create_log(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(name);
    let log = File::create_new(&path).map_err(|cause| cannot_write(folder, cause))?;
    sys::set_owner_of_new_file(&log, &path)?;
    Ok(log)
}

fn cannot_write(folder: &Path, cause: io::Error) -> Error {
    Error::backend(format!("write the run to {}", folder.display()), cause)
}
