//! Runs a program within limits, and leaves none of its descendants behind.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ledger_core::backend::Environment;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions};

/// Descendants inherit it, so it finds those that have left the process group.
const MARK: &str = "SKLEDGER_RUN";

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

#[derive(Debug, Default)]
pub struct Ended {
    /// The exit status, or the negative number of the signal.
    pub code: i32,
    pub timed_out: bool,
    pub too_much_output: bool,
    pub stopped: bool,
    pub log_error: Option<io::Error>,
    pub kill_error: Option<io::Error>,
    /// Its own and that of the children it waited for, where the system tells.
    pub cpu_seconds: Option<f64>,
}

impl Ended {
    /// Whether it died of one of the signals that a CPU limit sends.
    pub fn died_as_of_cpu_limit(&self) -> bool {
        [Signal::XCPU, Signal::KILL].iter().any(|signal| self.code == -signal.as_raw())
    }
}

#[cfg(target_os = "linux")]
fn lowest_cores(count: u64) -> io::Result<rustix::thread::CpuSet> {
    use rustix::thread::{CpuSet, sched_getaffinity};
    let (allowed, mut chosen) = (sched_getaffinity(None)?, CpuSet::new());
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).take(count as usize).for_each(|core| chosen.set(core));
    Ok(chosen)
}

impl Bounds {
    /// These bounds, lowered to what this process may grant.
    pub fn effective(mut self) -> io::Result<Self> {
        let clamp = |wish: Option<u64>, resource| {
            Some(wish?.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX >> 2)))
        };
        (self.memory_bytes, self.cpu_seconds) =
            (clamp(self.memory_bytes, Resource::As), clamp(self.cpu_seconds, Resource::Cpu));
        #[cfg(target_os = "linux")]
        if let Some(cores) = &mut self.cores {
            *cores = lowest_cores(*cores)?.count().into();
        }
        if !cfg!(target_os = "linux") && (self.cores.is_some() || self.memory_bytes.is_some()) {
            return Err(io::Error::other("limits on memory and cores need Linux"));
        }
        Ok(self)
    }

    fn impose(&self, command: &mut Command) -> io::Result<()> {
        let hardest = process::getrlimit(Resource::Cpu).maximum.unwrap_or(u64::MAX);
        let limits = [
            self.memory_bytes.map(|bytes| (Resource::As, bytes, bytes)),
            self.cpu_seconds.map(|seconds| (Resource::Cpu, seconds, seconds.saturating_add(1).min(hardest))),
        ];
        #[cfg(target_os = "linux")]
        let cores = self.cores.map(lowest_cores).transpose()?;
        let enter = move || {
            process::setsid()?;
            for (resource, soft, hard) in limits.into_iter().flatten() {
                process::setrlimit(resource, Rlimit { current: Some(soft), maximum: Some(hard) })?;
            }
            #[cfg(target_os = "linux")]
            cores.iter().try_for_each(|cores| rustix::thread::sched_setaffinity(None, cores))?;
            Ok(())
        };
        #[allow(unsafe_code, reason = "limits must be in place before the program starts")]
        // SAFETY: between fork and exec, `enter` only makes system calls. It takes no lock and allocates nothing.
        unsafe {
            command.pre_exec(enter);
        }
        Ok(())
    }

    /// Runs `command` in a session of its own, copying its stdout and stderr to `logs`. The error is
    /// that of starting it. The run lasts until it has exited and both streams are closed.
    pub fn run(&self, command: &mut Command, mut logs: [&mut dyn Write; 2]) -> io::Result<Ended> {
        let mark = format!("{:016x}", crate::SystemEnv.random());
        self.impose(command)?;
        let mut child = command.env(MARK, &mark).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let (mut pipes, mut piece) = (pipes.map(|pipe| pipe.map(File::from)), vec![0; 64 << 10]);
        let (start, mut left, mut ended) = (Instant::now(), self.output_bytes, Ended::default());
        while !(ended.timed_out || ended.too_much_output || ended.stopped || ended.log_error.is_some()) {
            let ready = wait_for_output(&pipes);
            for ((pipe, log), _) in pipes.iter_mut().zip(&mut logs).zip(ready).filter(|(_, ready)| *ready) {
                match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut piece)) {
                    Ok(0) => *pipe = None,
                    Ok(length) => {
                        let kept = left.min(length as u64);
                        (left, ended.too_much_output) = (left - kept, ended.too_much_output || kept < length as u64);
                        ended.log_error = ended.log_error.or(log.write_all(&piece[..kept as usize]).err());
                    }
                    Err(cause) => ended.log_error = Some(cause),
                }
            }
            if pipes.iter().all(Option::is_none) && has_exited(&child) {
                break;
            }
            (ended.timed_out, ended.stopped) = (start.elapsed() >= self.timeout, self.stop.load(Ordering::Relaxed));
        }
        ended.cpu_seconds = cpu_seconds(&child);
        // The child is not reaped yet, so its id cannot have become another group's.
        ended.kill_error = end_descendants(&mut child, &mark).err();
        ended.code =
            child.wait().ok().and_then(|status| status.code().or(status.signal().map(|signal| -signal))).unwrap_or(1);
        Ok(ended)
    }
}

fn wait_for_output(pipes: &[Option<File>; 2]) -> [bool; 2] {
    let mut open: Vec<_> = pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let tick = Timespec { tv_sec: 0, tv_nsec: if open.is_empty() { 1_000_000 } else { 10_000_000 } };
    let _ = poll(&mut open, Some(&tick));
    let mut answers = open.iter().map(|pipe| !pipe.revents().is_empty());
    pipes.each_ref().map(|pipe| pipe.is_some() && answers.next() == Some(true))
}

fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

fn cpu_seconds(child: &Child) -> Option<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4).map(|ticks| ticks.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / 100.0)
}

fn end_descendants(child: &mut Child, mark: &str) -> io::Result<()> {
    let killed = process::kill_process_group(Pid::from_child(child), Signal::KILL).or_else(|_| child.kill());
    let mark = format!("{MARK}={mark}");
    let marked = |folder: std::fs::DirEntry| {
        let id = Pid::from_raw(folder.file_name().to_str()?.parse().ok()?)?;
        let variables = std::fs::read(folder.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes()).then_some(id)
    };
    for _ in 0..200 {
        let left: Vec<_> = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect();
        if left.is_empty() {
            return killed;
        }
        left.into_iter().for_each(|id| _ = process::kill_process(id, Signal::KILL));
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(io::Error::other("some are still running"))
}
