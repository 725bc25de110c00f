//! What to run, and within which limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

// What the runner writes into the output folder.
pub(crate) const STDOUT_FILE: &str = "stdout.txt";
pub(crate) const STDERR_FILE: &str = "stderr.txt";
pub(crate) const MANIFEST_FILE: &str = "manifest.json";

/// A command to run. Every path but `root` and `contract` is relative to the root.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
    /// How long it may run.
    pub timeout_seconds: f64,
    /// How much it may write to stdout and stderr together.
    pub max_output_bytes: u64,
    /// A larger result is invalid.
    pub max_result_bytes: u64,
    /// The address space of each process. It needs Linux.
    pub max_memory_bytes: Option<u64>,
    /// The processor time of each process.
    pub max_cpu_seconds: Option<u64>,
    /// How many cores it may run on. It needs Linux.
    pub max_cores: Option<u64>,
    /// Asks numerical libraries, through their variables, to use no more threads.
    pub max_threads: Option<u64>,
    /// Set it to end the run early. A manifest is still written.
    pub stop: Arc<AtomicBool>,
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
}
