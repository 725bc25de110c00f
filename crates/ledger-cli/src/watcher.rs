//! Waits until something may have changed in a root. What changed is for a scan to say.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use ledger_fs::Store;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::failure::{Failure, Outcome};
use crate::ui::{Notices, shown_path};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Signal {
    Changed,
    /// A root or the config was replaced, or events were lost, so the watches cannot be trusted.
    Upheaval,
    Stop,
}

pub(crate) struct Watcher {
    sender: Sender<Signal>,
    signals: Receiver<Signal>,
    watches: Option<RecommendedWatcher>,
    pub(crate) stopped: bool,
}

impl Watcher {
    pub(crate) fn new() -> Outcome<Self> {
        let (sender, signals) = mpsc::channel();
        let on_stop = sender.clone();
        ledger_fs::sys::process::on_termination(move || _ = on_stop.send(Signal::Stop))
            .map_err(|cause| Failure::new(format!("cannot handle signals: {cause}")))?;
        Ok(Self { sender, signals, watches: None, stopped: false })
    }

    /// Sets the watches if they are not set. Scan afterwards, or a change in between is missed.
    pub(crate) fn arm(&mut self, store: &Store, notices: &Notices) {
        if self.watches.is_some() {
            return;
        }
        let roots: Vec<PathBuf> = store.config().roots().iter().map(|root| root.path.clone()).collect();
        let (config, sender, own_roots) = (store.path().join("config.toml"), self.sender.clone(), roots.clone());
        let on_event = move |event: notify::Result<notify::Event>| {
            let signal = event
                .ok()
                .filter(|event| !event.need_rescan())
                .map_or(Some(Signal::Upheaval), |event| classify(&event.paths, &own_roots, &config));
            signal.map(|signal| sender.send(signal));
        };
        let only_scans = |place: &Path, cause| {
            notices.warn(&format!("cannot watch {}: {cause}; the periodic scan still covers it", shown_path(place)))
        };
        let options = Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
        let Ok(mut watches) =
            RecommendedWatcher::new(on_event, options).map_err(|cause| only_scans(Path::new("any root"), cause))
        else {
            return;
        };
        // The folder above sees a root go and come back. It is watched first, so that no return is missed.
        let above = roots.iter().filter_map(|root| root.ancestors().skip(1).find(|folder| folder.is_dir()));
        for folder in above.chain([store.path()]) {
            let _ = watches.watch(folder, RecursiveMode::NonRecursive).map_err(|cause| only_scans(folder, cause));
        }
        for root in roots.iter().filter(|root| root.is_dir() && !root.is_symlink()) {
            let _ = watches.watch(root, RecursiveMode::Recursive).map_err(|cause| only_scans(root, cause));
        }
        self.watches = Some(watches);
    }

    /// Whether anything happened within `longest`.
    pub(crate) fn wait(&mut self, longest: Duration) -> bool {
        match self.signals.recv_timeout(longest) {
            Ok(Signal::Stop) => self.stopped = true,
            Ok(Signal::Upheaval) => self.watches = None,
            Ok(Signal::Changed) => {}
            Err(_) => return false,
        }
        true
    }

    /// Waits until nothing has happened for `quiet`, but not for ever.
    pub(crate) fn settle(&mut self, quiet: Duration, store: &Store, notices: &Notices) {
        let start = Instant::now();
        while !self.stopped && start.elapsed() < (quiet * 20).max(Duration::from_secs(10)) {
            self.arm(store, notices);
            if !self.wait(quiet) {
                return;
            }
        }
    }

    pub(crate) fn disarm(&mut self) {
        self.watches = None;
    }
}

fn classify(paths: &[PathBuf], roots: &[PathBuf], config: &Path) -> Option<Signal> {
    if paths.iter().any(|path| path == config || roots.iter().any(|root| root.starts_with(path))) {
        return Some(Signal::Upheaval);
    }
    paths.iter().any(|path| roots.iter().any(|root| path.starts_with(root))).then_some(Signal::Changed)
}
