//! Waits until something may have changed in a root. What changed is for a scan to say.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use ledger_fs::Store;
use notify::{EventKindMask, RecommendedWatcher, Watcher as _};

use super::watches::{Meaning, Places, Watches};
use crate::handle::Skledger;
use crate::wording::shown_path;

/// Changes are recorded after this long even if more keep coming.
const LONGEST_UNREST: Duration = Duration::from_secs(3);

enum Signal {
    Changed,
    /// A folder in a root may need watches.
    NewFolder(PathBuf),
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
    places: Arc<Places>,
    watches: Option<Watches>,
    new_folders: BTreeSet<PathBuf>,
    is_stopped: bool,
}

impl Signals {
    pub(super) fn new() -> (Self, StopOnDrop) {
        let (sender, receiver) = mpsc::channel();
        let stop = StopOnDrop(sender.clone());
        (
            Self {
                sender,
                receiver,
                places: Arc::default(),
                watches: None,
                new_folders: BTreeSet::new(),
                is_stopped: false,
            },
            stop,
        )
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Says what matters from now on. The watches are set anew if that has changed.
    pub(super) fn set_places(&mut self, places: Places) {
        if *self.places != places {
            self.places = Arc::new(places);
            self.drop_watches();
            // The places were searched before they were watched, so a folder that came in between needs another round.
            self.ask_for_another_round();
        }
    }

    /// Has the next [`wait`](Self::wait) end at once.
    pub(super) fn ask_for_another_round(&self) {
        // This cannot fail, since the receiver is our own.
        let _ = self.sender.send(Signal::Changed);
    }

    /// Sets the watches that are not set. Scan afterwards, or a change in between is missed.
    pub(super) fn set_watches(&mut self, store: &Store, skledger: &Skledger) {
        let warn = |place: &str, cause: &notify::Error| {
            skledger.warn(format!("cannot watch {place}: {cause}; the periodic scan still covers it"));
        };
        let new_folders = std::mem::take(&mut self.new_folders);
        match &mut self.watches {
            Some(watches) => new_folders.iter().for_each(|folder| watches.add_folder(folder, &self.places, store)),
            None => match self.start_listening() {
                Ok(watcher) => self.watches = Some(Watches::set(watcher, &self.places, store)),
                Err(cause) => warn("any root", &cause),
            },
        }
        if let Some((folder, cause)) = self.watches.as_mut().and_then(|watches| watches.failure.take()) {
            warn(&shown_path(&folder), &cause);
        }
    }

    fn start_listening(&self) -> notify::Result<RecommendedWatcher> {
        let sender = self.sender.clone();
        let places = self.places.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            // An error is about one folder, which would fail again if the watches were set anew.
            let Ok(event) = event else { return };
            for signal in signals_for(event, &places) {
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
        let Ok(first) = self.receiver.recv_timeout(longest) else { return false };
        // Taking all that has piled up sets the watches anew once, however many events ask for it.
        for signal in [first].into_iter().chain(Vec::from_iter(self.receiver.try_iter())) {
            match signal {
                Signal::Stop => self.is_stopped = true,
                Signal::WatchesAreStale => self.drop_watches(),
                Signal::NewFolder(folder) => {
                    self.new_folders.insert(folder);
                }
                Signal::Changed => {}
            }
        }
        true
    }

    /// Waits until nothing has happened for `quiet`, and returns whether anything happened before that. A root that
    /// never rests is not waited for for ever.
    pub(super) fn wait_for_quiet(&mut self, quiet: Duration, store: &Store, skledger: &Skledger) -> bool {
        let longest = quiet.max(LONGEST_UNREST);
        let start = Instant::now();
        let mut has_heard_anything = false;
        while !self.is_stopped && start.elapsed() < longest {
            self.set_watches(store, skledger);
            if !self.wait(quiet) {
                break;
            }
            has_heard_anything = true;
        }
        has_heard_anything
    }
}

fn signals_for(event: notify::Event, places: &Places) -> Vec<Signal> {
    if event.need_rescan() {
        return vec![Signal::WatchesAreStale];
    }
    let mut signals = Vec::new();
    for path in event.paths {
        match places.meaning_of(&path) {
            Some(Meaning::RootsMayDiffer) => signals.push(Signal::WatchesAreStale),
            Some(Meaning::Change) if path.is_dir() => signals.push(Signal::NewFolder(path)),
            Some(Meaning::Change) => signals.push(Signal::Changed),
            None => {}
        }
    }
    signals
}
