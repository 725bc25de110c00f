//! Waits until something may have changed in a root. What changed is for a scan to say.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use ledger_fs::Store;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::handle::Skledger;
use crate::wording::shown_path;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signal {
    Changed,
    /// A root or the config was replaced, or events were lost, so the watches cannot be trusted.
    WatchesAreStale,
    Stop,
}

/// Tells the watcher to stop when it is dropped.
pub(super) struct StopOnDrop(Sender<Signal>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        // The watcher may have ended already.
        let _ = self.0.send(Signal::Stop);
    }
}

/// The operating system's watches on the roots, and what they have signalled.
pub(super) struct Signals {
    sender: Sender<Signal>,
    receiver: Receiver<Signal>,
    watches: Option<RecommendedWatcher>,
    is_stopped: bool,
}

impl Signals {
    pub(super) fn new() -> (Self, StopOnDrop) {
        let (sender, receiver) = mpsc::channel();
        let stop = StopOnDrop(sender.clone());
        (Self { sender, receiver, watches: None, is_stopped: false }, stop)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Sets the watches if they are not set. Scan afterwards, or a change in between is missed.
    pub(super) fn set_watches(&mut self, store: &Store, skledger: &Skledger) {
        if self.watches.is_some() {
            return;
        }
        let warn = |place: &str, cause: notify::Error| {
            skledger.warn(format!("cannot watch {place}: {cause}; the periodic scan still covers it"));
        };
        let roots: Vec<PathBuf> = store.config().roots().iter().map(|root| root.path.clone()).collect();
        let mut watches = match self.start_listening(roots.clone(), store.config_file()) {
            Ok(watches) => watches,
            Err(cause) => return warn("any root", cause),
        };
        let mut watch = |folder: &Path, mode: RecursiveMode| {
            if let Err(cause) = watches.watch(folder, mode) {
                warn(&shown_path(folder), cause);
            }
        };
        // The folder above sees a root go and come back. It is watched first, so that no return is missed.
        for root in &roots {
            if let Some(above) = root.ancestors().skip(1).find(|folder| folder.is_dir()) {
                watch(above, RecursiveMode::NonRecursive);
            }
        }
        watch(store.path(), RecursiveMode::NonRecursive);
        for root in roots.iter().filter(|root| root.is_dir() && !root.is_symlink()) {
            watch(root, RecursiveMode::Recursive);
        }
        self.watches = Some(watches);
    }

    fn start_listening(&self, roots: Vec<PathBuf>, config_file: PathBuf) -> notify::Result<RecommendedWatcher> {
        let sender = self.sender.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            let signal = match event {
                Ok(event) if !event.need_rescan() => signal_for(&event.paths, &roots, &config_file),
                _ => Some(Signal::WatchesAreStale),
            };
            if let Some(signal) = signal {
                let _ = sender.send(signal);
            }
        };
        let options = notify::Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        RecommendedWatcher::new(on_event, options)
    }

    /// The next [`set_watches`](Self::set_watches) sets them anew.
    pub(super) fn drop_watches(&mut self) {
        self.watches = None;
    }

    /// Whether anything happened within `longest`.
    pub(super) fn wait(&mut self, longest: Duration) -> bool {
        match self.receiver.recv_timeout(longest) {
            Ok(Signal::Stop) => self.is_stopped = true,
            Ok(Signal::WatchesAreStale) => self.drop_watches(),
            Ok(Signal::Changed) => {}
            Err(_) => return false,
        }
        true
    }

    /// Waits until nothing has happened for `quiet`. A root that never rests is not waited for for ever.
    pub(super) fn wait_for_quiet(&mut self, quiet: Duration, store: &Store, skledger: &Skledger) {
        let longest = quiet.saturating_mul(20).max(Duration::from_secs(10));
        let start = Instant::now();
        while !self.is_stopped && start.elapsed() < longest {
            self.set_watches(store, skledger);
            if !self.wait(quiet) {
                return;
            }
        }
    }
}

fn signal_for(paths: &[PathBuf], roots: &[PathBuf], config_file: &Path) -> Option<Signal> {
    let is_root_or_above = |path: &PathBuf| roots.iter().any(|root| root.starts_with(path));
    let is_in_a_root = |path: &PathBuf| roots.iter().any(|root| path.starts_with(root));
    if paths.iter().any(|path| path == config_file || is_root_or_above(path)) {
        Some(Signal::WatchesAreStale)
    } else if paths.iter().any(is_in_a_root) {
        Some(Signal::Changed)
    } else {
        None
    }
}
