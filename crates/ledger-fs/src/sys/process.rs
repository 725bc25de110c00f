//! Other processes and signals.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

/// Whether there is a process with this id, whoever owns it.
pub fn is_running(id: u32) -> bool {
    Pid::from_raw(id as i32).is_some_and(|id| test_kill_process(id) != Err(rustix::io::Errno::SRCH))
}

/// Starts this program again, with one more variable, holding none of our streams and outside our process group.
pub fn start_detached(arguments: &[&OsStr], (name, value): (&str, &str)) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).env(name, value).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn()?;
    // A process that goes on running would otherwise collect zombies.
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    Ok(())
}

/// Runs `command` to its end, handing on the signals that would have stopped us.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    let mut handled = vec![SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    // Handling a signal that `nohup` has us ignore would stop the child from ignoring it.
    handled.retain(|signal| !is_ignored(*signal));
    handled.push(SIGCHLD);
    let mut signals = Signals::new(handled)?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for number in signals.wait() {
            // A terminal sends these to the child as well, and twice often means "force".
            let is_from_terminal = matches!(number, SIGINT | SIGQUIT) && io::stdin().is_terminal();
            if number != SIGCHLD
                && !is_from_terminal
                && let Some(signal) = Signal::from_named_raw(number)
            {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

#[allow(unsafe_code, reason = "no safe call asks for a signal's action without setting it")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills in the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process as `status` says that the child ended.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Calls `stop`, on a thread of its own, when we are asked to end.
pub fn on_termination(stop: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            stop();
        }
    });
    Ok(())
}

/// From now on, Ctrl-C does not end this process. The programs that it starts still get it.
pub fn outlive_interrupts() -> io::Result<()> {
    signal_hook::flag::register(SIGINT, std::sync::Arc::default()).map(drop)
}
