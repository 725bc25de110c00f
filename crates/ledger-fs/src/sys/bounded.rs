//! Runs a program within limits, and leaves none of its descendants behind.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};

use super::host::random;

/// Descendants inherit this variable, so it finds those that have left the process group.
const RUN_ID_VARIABLE: &str = "SKLEDGER_RUN";
/// The most that is granted of a resource that has no hard limit. Larger numbers may mean "no limit" to the kernel.
const LARGEST_LIMIT: u64 = u64::MAX >> 2;

/// The limits of one run.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub timeout: Duration,
    /// For both streams together.
    pub output_bytes: u64,
    pub memory_bytes: Option<u64>,
    pub cpu_seconds: Option<u64>,
    pub cores: Option<u64>,
    /// Set it to end the run early.
    pub stop: Arc<AtomicBool>,
}

/// How a run ended.
#[derive(Debug, Default)]
pub struct Ended {
    /// The exit status, or the negative number of the signal.
    pub code: i32,
    pub timed_out: bool,
    pub too_much_output: bool,
    pub stopped: bool,
    pub log_error: Option<io::Error>,
    pub kill_error: Option<io::Error>,
    /// The time of the program and of the children that it waited for, where the system tells.
    pub cpu_seconds: Option<f64>,
}

impl Ended {
    /// Whether the program died of one of the signals that a CPU limit sends.
    pub fn died_as_of_cpu_limit(&self) -> bool {
        [Signal::XCPU, Signal::KILL].iter().any(|signal| self.code == -signal.as_raw())
    }

    /// Whether the runner had a reason not to wait for the program's own end.
    pub fn was_cut_short(&self) -> bool {
        self.timed_out || self.too_much_output || self.stopped || self.log_error.is_some()
    }
}

/// The first `count` of the cores that this process may use.
#[cfg(target_os = "linux")]
fn lowest_cores(count: u64) -> io::Result<rustix::thread::CpuSet> {
    use rustix::thread::{CpuSet, sched_getaffinity};
    let allowed = sched_getaffinity(None)?;
    let mut chosen = CpuSet::new();
    for core in (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).take(count as usize) {
        chosen.set(core);
    }
    Ok(chosen)
}

impl Bounds {
    /// These bounds, lowered to what this process may grant.
    pub fn effective(mut self) -> io::Result<Self> {
        let hard_limit = |resource| process::getrlimit(resource).maximum.unwrap_or(LARGEST_LIMIT);
        self.memory_bytes = self.memory_bytes.map(|bytes| bytes.min(hard_limit(Resource::As)));
        self.cpu_seconds = self.cpu_seconds.map(|seconds| seconds.min(hard_limit(Resource::Cpu)));
        #[cfg(target_os = "linux")]
        if let Some(cores) = &mut self.cores {
            *cores = lowest_cores(*cores)?.count().into();
        }
        if !cfg!(target_os = "linux") && (self.cores.is_some() || self.memory_bytes.is_some()) {
            return Err(io::Error::other("limits on memory and cores need Linux"));
        }
        Ok(self)
    }

    /// Runs `command` in a session of its own, copying its stdout and stderr to `logs`. The error is
    /// that of starting it. The run lasts until it has exited and both streams are closed.
    pub fn run(&self, command: &mut Command, logs: [&mut dyn Write; 2]) -> io::Result<Ended> {
        let run_id = format!("{:016x}", random());
        self.impose_on(command)?;
        let mut child = command.env(RUN_ID_VARIABLE, &run_id).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut ended = self.copy_output(&mut child, logs);
        ended.cpu_seconds = cpu_seconds(&child);
        // The child is not reaped yet, so its id cannot have become another group's.
        ended.kill_error = kill_with_descendants(&mut child, &run_id).err();
        ended.code = reap(&mut child).unwrap_or(1);
        Ok(ended)
    }

    /// Like [`run`](Self::run), for a line that `shell` runs with `input` on its stdin.
    pub fn run_line(
        &self,
        shell: &mut Command,
        line: &str,
        input: &[u8],
        logs: [&mut dyn Write; 2],
    ) -> io::Result<Ended> {
        // A file and not a pipe, so that a command which does not read its input cannot stall us.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        self.run(shell.args(["-c", line]).stdin(stdin), logs)
    }

    /// Has the new process take on these limits before the program starts.
    fn impose_on(&self, command: &mut Command) -> io::Result<()> {
        let memory = self.memory_bytes.map(|bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) });
        // At the soft limit the program is warned with SIGXCPU, and a second later it is killed.
        let most_seconds = process::getrlimit(Resource::Cpu).maximum.unwrap_or(u64::MAX);
        let cpu = self.cpu_seconds.map(|seconds| Rlimit {
            current: Some(seconds),
            maximum: Some(seconds.saturating_add(1).min(most_seconds)),
        });
        #[cfg(target_os = "linux")]
        let cores = self.cores.map(lowest_cores).transpose()?;
        let take_on_limits = move || {
            process::setsid()?;
            if let Some(limit) = memory {
                process::setrlimit(Resource::As, limit)?;
            }
            if let Some(limit) = cpu {
                process::setrlimit(Resource::Cpu, limit)?;
            }
            #[cfg(target_os = "linux")]
            if let Some(cores) = &cores {
                rustix::thread::sched_setaffinity(None, cores)?;
            }
            Ok(())
        };
        #[allow(unsafe_code, reason = "limits must be in place before the program starts")]
        // SAFETY: between fork and exec, the closure only makes system calls. It takes no lock and allocates nothing.
        unsafe {
            command.pre_exec(take_on_limits);
        }
        Ok(())
    }

    /// Copies until the child has exited and closed both streams, or there is a reason to cut it short.
    fn copy_output(&self, child: &mut Child, logs: [&mut dyn Write; 2]) -> Ended {
        let stdout = child.stdout.take().map(|pipe| File::from(OwnedFd::from(pipe)));
        let stderr = child.stderr.take().map(|pipe| File::from(OwnedFd::from(pipe)));
        // A pipe becomes `None` once its other end is closed.
        let mut pipes = [stdout, stderr];
        let mut buffer = vec![0; 64 << 10];
        let mut bytes_left = self.output_bytes;
        let mut ended = Ended::default();
        let start = Instant::now();
        while !ended.was_cut_short() {
            for stream in wait_for_output(&pipes) {
                let Some(pipe) = &mut pipes[stream] else { continue };
                match pipe.read(&mut buffer) {
                    Ok(0) => pipes[stream] = None,
                    Ok(length) => {
                        let kept = bytes_left.min(length as u64);
                        bytes_left -= kept;
                        ended.too_much_output |= kept < length as u64;
                        if let Err(cause) = logs[stream].write_all(&buffer[..kept as usize]) {
                            ended.log_error.get_or_insert(cause);
                        }
                    }
                    Err(cause) => ended.log_error = Some(cause),
                }
            }
            if pipes.iter().all(Option::is_none) && has_exited(child) {
                break;
            }
            ended.timed_out = start.elapsed() >= self.timeout;
            ended.stopped = self.stop.load(Ordering::Relaxed);
        }
        ended
    }
}

/// Waits for a moment at most, and returns the indexes of the pipes that can be read.
fn wait_for_output(pipes: &[Option<File>; 2]) -> Vec<usize> {
    let mut indexes = Vec::new();
    let mut polled = Vec::new();
    for (index, pipe) in pipes.iter().enumerate() {
        if let Some(pipe) = pipe {
            indexes.push(index);
            polled.push(PollFd::new(pipe, PollFlags::IN));
        }
    }
    // With both pipes closed, the exit is near, and nothing else will end the wait.
    let milliseconds = if polled.is_empty() { 1 } else { 10 };
    let _ = poll(&mut polled, Some(&Timespec { tv_sec: 0, tv_nsec: milliseconds * 1_000_000 }));
    let ready = indexes.into_iter().zip(&polled).filter(|(_, pipe)| !pipe.revents().is_empty());
    ready.map(|(index, _)| index).collect()
}

/// Asks without reaping the child.
fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let is_running = matches!(process::waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None));
    !is_running
}

/// The exit status, or the negative number of the signal.
fn reap(child: &mut Child) -> Option<i32> {
    let status = child.wait().ok()?;
    status.code().or(status.signal().map(|signal| -signal))
}

fn cpu_seconds(child: &Child) -> Option<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let mut ticks = 0.0;
    // These are `utime`, `stime`, `cutime` and `cstime` in proc(5).
    for field in after_name.split_whitespace().skip(11).take(4) {
        ticks += field.parse::<f64>().ok()?;
    }
    Some(ticks / TICKS_PER_SECOND)
}

fn kill_with_descendants(child: &mut Child, run_id: &str) -> io::Result<()> {
    const ROUNDS: usize = 200;
    let killed = kill_group_or_else_child(child);
    if std::fs::metadata("/proc/self/environ").is_err() {
        return killed
            .and(Err(io::Error::other("without /proc, any that have left the process group cannot be found")));
    }
    let variable = format!("{RUN_ID_VARIABLE}={run_id}");
    let mut rounds_without_any = 0;
    for _ in 0..ROUNDS {
        let survivors = processes_with(&variable);
        rounds_without_any = if survivors.is_empty() { rounds_without_any + 1 } else { 0 };
        // A process shows no environment while it loads a new program, so one look may miss it.
        if rounds_without_any > 1 && !is_any_process_loading() && processes_with(&variable).is_empty() {
            return killed;
        }
        for id in survivors {
            let _ = process::kill_process(id, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    if rounds_without_any > 0 { killed } else { Err(io::Error::other("some are still running")) }
}

/// Where only the child could be killed, the rest of its group may run on, so that is an error too.
fn kill_group_or_else_child(child: &mut Child) -> io::Result<()> {
    let cause = match process::kill_process_group(Pid::from_child(child), Signal::KILL) {
        // The child leads its session, and so cannot have left a group that is empty.
        Ok(()) | Err(Errno::SRCH) => return Ok(()),
        // That is how macOS answers for a group whose members have all ended.
        Err(Errno::PERM) if cfg!(target_os = "macos") && has_exited(child) => return Ok(()),
        Err(cause) => cause,
    };
    child.kill()?;
    Err(io::Error::other(format!("the process group could not be killed: {cause}")))
}

/// Whether some process has a program and no arguments yet. The kernel's own threads and the dead have no program.
fn is_any_process_loading() -> bool {
    let Ok(folders) = std::fs::read_dir("/proc") else { return false };
    folders.flatten().map(|folder| folder.path()).any(|process| {
        process.join("exe").read_link().is_ok()
            && std::fs::read(process.join("cmdline")).is_ok_and(|words| words.is_empty())
    })
}

/// The processes that were started with `NAME=value` in their environment, where the system tells.
fn processes_with(variable: &str) -> Vec<Pid> {
    let Ok(folders) = std::fs::read_dir("/proc") else { return Vec::new() };
    let mut found = Vec::new();
    for folder in folders.flatten() {
        if let Some(id) = folder.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?))
            && let Ok(environment) = std::fs::read(folder.path().join("environ"))
            && environment.split(|&byte| byte == 0).any(|other| other == variable.as_bytes())
        {
            found.push(id);
        }
    }
    found
}
