//! Each call to the file system goes wrong in turn, in each way that it can.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_core::{Digest, Entry, Error, Filter, Ledger, Record, Result, Roots, Undo};

use super::faults::{Fault, quickly, under};
use super::power_loss::SimulatedDisk;
use crate::Store;

pub(super) fn wipe(folder: &Path) {
    fn open_up(path: &Path) {
        if path.symlink_metadata().unwrap().is_dir() {
            chmod(path, 0o700);
            fs::read_dir(path).unwrap().for_each(|entry| open_up(&entry.unwrap().path()));
        }
    }
    open_up(folder);
    fs::remove_dir_all(folder).unwrap();
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub(super) struct Scene {
    scratch: tempfile::TempDir,
    root: PathBuf,
}

impl Drop for Scene {
    fn drop(&mut self) {
        wipe(self.scratch.path());
    }
}

impl Scene {
    /// An empty root, and a store that tracks it.
    pub(super) fn empty() -> Self {
        // Durability is simulated, so a disk in memory is as good and far quicker.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let scene = Self { root: scratch.path().join("root"), scratch };
        fs::create_dir(&scene.root).unwrap();
        Store::open_or_new(&scene.store()).unwrap().edit(|config| config.add_root(&scene.root, "root")).unwrap();
        scene
    }

    /// A recorded root in which every kind of thing has since changed.
    fn changed(extra_files: usize) -> (Self, Roots) {
        let scene = Self::empty();
        for path in ["a/SKILL.md", "a/to-folder", "a/to-file/x", "a/locked/y", "dev/b/SKILL.md"] {
            scene.write(path, path);
        }
        (0..extra_files).for_each(|number| scene.write(&format!("dev/b/{number}"), &number.to_string()));
        symlink("SKILL.md", scene.root.join("dev/b/link")).unwrap();
        chmod(&scene.root.join("a/locked"), 0o555);
        scene.record();
        let old = scene.roots();
        ["a/to-file", "dev"].iter().for_each(|path| fs::remove_dir_all(scene.root.join(path)).unwrap());
        fs::remove_file(scene.root.join("a/to-folder")).unwrap();
        for path in ["a/SKILL.md", "a/to-folder/z", "a/to-file", "a/locked/y", "c/SKILL.md"] {
            scene.write(path, &format!("new {path}"));
        }
        (scene, old)
    }

    pub(super) fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), text).unwrap();
    }

    pub(super) fn store(&self) -> PathBuf {
        self.scratch.path().join("store")
    }

    pub(super) fn ledger(&self) -> Ledger {
        Store::open(&self.store()).unwrap().ledger().unwrap()
    }

    pub(super) fn record(&self) -> Vec<Entry> {
        block_on(self.ledger().record(&Record::default())).unwrap().entries
    }

    fn roots(&self) -> Roots {
        block_on(self.ledger().current_roots()).unwrap()
    }

    fn history(&self) -> Vec<Entry> {
        block_on(async { self.ledger().history(Filter::default()).await?.try_collect().await }).unwrap()
    }

    /// What the next command does, and what must then hold.
    #[track_caller]
    pub(super) fn recover_and_verify(&self, trial: &str) {
        block_on(self.ledger().recover()).unwrap_or_else(|error| panic!("{trial}: {error}"));
        assert_eq!(block_on(self.ledger().verify()).unwrap().faults, [], "{trial}");
    }

    fn manifests(&self, folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.ends_with("SKILL.md") { vec![path] } else { self.manifests(&path) }).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    FullDisk,
    Kill,
    PowerLoss,
    PowerLossKeepingNames,
}

pub(super) const WAYS: [Way; 4] = [Way::FullDisk, Way::Kill, Way::PowerLoss, Way::PowerLossKeepingNames];

/// Runs `act` on a fresh scene once for each call that can go wrong, and once more to its end.
pub(super) fn at_each_step<S, T>(
    way: Way,
    prepare: impl Fn() -> (Scene, S),
    act: impl Fn(&Ledger, &S) -> Result<T>,
    check: impl Fn(&Scene, &S, Result<T>, &str),
) {
    for at in 0.. {
        let (scene, facts) = quickly(&prepare);
        let ledger = scene.ledger();
        let disk = matches!(way, Way::PowerLoss | Way::PowerLossKeepingNames)
            .then(|| SimulatedDisk::new(scene.scratch.path()));
        let fault = if way == Way::FullDisk { Fault::Fail } else { Fault::Die };
        let (outcome, trial) = under(at, fault, disk, || act(&ledger, &facts));
        if let Some(mut disk) = trial.disk {
            if way == Way::PowerLossKeepingNames {
                disk.keep_all_names();
            }
            disk.cut_power();
        }
        let finished = trial.calls <= at;
        assert!(outcome.is_ok() || !finished, "{:?}", outcome.err());
        quickly(|| check(&scene, &facts, outcome, &format!("{way:?} at call {at}")));
        if finished {
            return assert!(at > 5, "the faults reach the file layer");
        }
    }
}

#[test]
fn a_record_that_goes_wrong_keeps_what_it_acknowledged_and_the_next_one_completes_it() {
    for (way, extra) in WAYS.map(|way| (way, 0)).into_iter().chain([(Way::PowerLoss, 30)]) {
        let prepare = || {
            let (scene, old) = Scene::changed(0);
            (0..extra).for_each(|number| scene.write(&format!("c/{number}"), &number.to_string()));
            let new = scene.roots();
            (scene, (old, new))
        };
        let record = |ledger: &Ledger, _: &_| block_on(ledger.record(&Record::default()));
        at_each_step(way, prepare, record, |scene, (old, new), outcome, trial| {
            scene.recover_and_verify(trial);
            let history = scene.history();
            assert!(
                outcome.iter().flat_map(|recorded| &recorded.entries).all(|entry| history.contains(entry)),
                "{trial}"
            );
            assert_eq!(scene.roots(), *new, "{trial}");
            block_on(scene.ledger().undo(&Undo::rewind(old.clone(), None))).unwrap();
            assert_eq!(scene.roots(), *old, "{trial}");
            scene.recover_and_verify(trial);
        });
    }
}

fn about_to_undo(extra_files: usize) -> (Scene, (Roots, Roots, Undo)) {
    let (scene, undone) = Scene::changed(extra_files);
    let undo = Undo::batch(&scene.record()[0].batch).force(true);
    scene.write("c/SKILL.md", "an edit that only the safety capture sees");
    let start = scene.roots();
    (scene, (start, undone, undo))
}

fn check_undo(way: Way, extra_files: usize) {
    let undo = |ledger: &Ledger, (_, _, undo): &(Roots, Roots, Undo)| block_on(ledger.undo(undo));
    at_each_step(
        way,
        || about_to_undo(extra_files),
        undo,
        |scene, (start, undone, _), outcome, trial| {
            let real = ["a", "c", "dev/b"].map(|skill| scene.root.join(skill).join("SKILL.md"));
            assert!(scene.manifests(&scene.root).iter().all(|found| real.contains(found)), "{trial}");
            scene.recover_and_verify(trial);
            let now = scene.roots();
            match outcome {
                Ok(_) => assert_eq!(now, *undone, "{trial}"),
                Err(Error::Unfinished(_)) => assert!(now == *undone || now == *start, "{trial}: {now:#?}"),
                Err(_) if way != Way::FullDisk => assert!(now == *undone || now == *start, "{trial}: {now:#?}"),
                Err(error) => assert_eq!(now, *start, "{trial}: {error}"),
            }
            if now == *undone {
                assert_eq!(scene.record(), [], "{trial}");
                block_on(scene.ledger().undo(&Undo::batch(&scene.history()[0].batch))).unwrap();
                assert_eq!(scene.roots(), *start, "{trial}");
            }
        },
    );
}

#[test]
fn an_undo_in_which_one_call_fails_is_wholly_done_or_not_at_all() {
    check_undo(Way::FullDisk, 0);
}

#[test]
fn an_undo_that_is_killed_is_wholly_done_or_not_at_all() {
    check_undo(Way::Kill, 0);
}

#[test]
fn an_undo_that_loses_power_is_wholly_done_or_not_at_all() {
    check_undo(Way::PowerLoss, 0);
    check_undo(Way::PowerLossKeepingNames, 0);
}

#[test]
fn a_large_undo_that_loses_power_is_wholly_done_or_not_at_all() {
    check_undo(Way::PowerLoss, 30);
}

#[test]
fn a_recovery_that_loses_power_in_turn_still_ends_whole() {
    let stops_halfway = |&at: &usize| {
        let (scene, facts) = quickly(|| about_to_undo(0));
        let ledger = scene.ledger();
        let _ = under(at, Fault::Die, None, || block_on(ledger.undo(&facts.2)));
        !scene.root.join("c").exists()
    };
    let halfway = (0..).find(stops_halfway).unwrap();
    let act = |ledger: &Ledger, _: &_| block_on(ledger.recover());
    let crashed = || {
        let (scene, facts) = about_to_undo(0);
        let (store, undo) = (scene.store(), facts.2.clone());
        // On a thread of its own, where it does not disturb this thread's trial.
        let crash = move || {
            let ledger = Store::open(&store).unwrap().ledger().unwrap();
            under(halfway, Fault::Die, None, || block_on(ledger.undo(&undo))).0.is_err()
        };
        assert!(std::thread::spawn(crash).join().unwrap());
        (scene, facts)
    };
    at_each_step(Way::PowerLoss, crashed, act, |scene, (_, undone, _), _, trial| {
        scene.recover_and_verify(trial);
        assert_eq!((&scene.roots(), scene.record()), (undone, vec![]), "{trial}");
    });
}

#[test]
fn an_edit_between_a_crash_and_the_recovery_is_recorded_and_kept() {
    let undo = |ledger: &Ledger, (_, _, undo): &(Roots, Roots, Undo)| block_on(ledger.undo(undo));
    at_each_step(
        Way::Kill,
        || about_to_undo(0),
        undo,
        |scene, _, _, trial| {
            scene.write("a/SKILL.md", "after the crash");
            scene.write("c/new.md", "in a folder that is being removed");
            scene.recover_and_verify(trial);
            scene.record();
            assert_eq!(fs::read_to_string(scene.root.join("a/SKILL.md")).unwrap(), "after the crash", "{trial}");
            assert!(scene.root.join("c/new.md").exists(), "{trial}");
            let brings_it = |entry: &Entry| {
                entry
                    .after
                    .iter()
                    .any(|item| item.node.as_ref().unwrap().digest() == Some(Digest::of("after the crash")))
            };
            assert_eq!(scene.history().into_iter().find(brings_it).unwrap().action, "edit", "{trial}");
            scene.recover_and_verify(trial);
        },
    );
}

#[test]
fn a_trim_and_collection_that_go_wrong_lose_only_the_oldest_entries() {
    let prepare = || {
        let (scene, _) = Scene::changed(0);
        for version in 0..8 {
            scene.write("c/SKILL.md", &version.to_string());
            scene.record();
        }
        let limit =
            |config: &mut crate::Config| config.set("max_log_bytes", &["1500"]).and(config.set("gc_grace", &["0"]));
        Store::open(&scene.store()).unwrap().edit(limit).unwrap();
        let facts = (scene.history(), block_on(scene.ledger().state()).unwrap());
        (scene, facts)
    };
    for way in WAYS {
        at_each_step(
            way,
            prepare,
            |ledger, _| block_on(ledger.gc()),
            |scene, (history, state), outcome, trial| {
                scene.recover_and_verify(trial);
                let left = scene.history();
                assert!(left.len() >= 2 && history.starts_with(&left), "{trial}");
                assert!(!outcome.is_ok_and(|plan| left.len() > 3 || plan.blobs.is_empty()), "{trial}");
                fs::remove_dir_all(scene.store().join("cache")).unwrap();
                assert_eq!(block_on(scene.ledger().state()).unwrap(), *state, "{trial}");
                block_on(scene.ledger().undo(&Undo::deleted_skill("b"))).unwrap();
            },
        );
    }
}

#[test]
fn a_file_that_changes_or_vanishes_at_any_moment_of_a_record_corrupts_nothing() {
    for vanish in [false, true] {
        for at in 0.. {
            let (scene, _) = quickly(|| Scene::changed(0));
            let (ledger, file) = (scene.ledger(), scene.root.join("a/SKILL.md"));
            let meddle = move || {
                if vanish { fs::remove_dir_all(file.with_file_name("to-folder")) } else { fs::write(file, "meddled") }
                    .unwrap()
            };
            let (outcome, trial) =
                under(at, Fault::Meddle(Box::new(meddle)), None, || block_on(ledger.record(&Record::default())));
            assert!(outcome.unwrap().failures.is_empty());
            quickly(|| scene.record());
            scene.recover_and_verify(&format!("at call {at}"));
            assert_eq!(block_on(ledger.status()).unwrap().entries, []);
            if trial.calls <= at {
                break;
            }
        }
    }
}

/// Saves `path` before each write of an undo in turn. With `then_die`, the undo is killed after that write.
fn check_saves_during_an_undo(path: &'static str, then_die: bool) {
    const SAVED: &str = "saved while the undo was running";
    for at in 0.. {
        let (scene, undo) = quickly(|| {
            let (scene, _) = Scene::changed(0);
            scene.record();
            scene.write("a/SKILL.md", "to be replaced");
            scene.write("a/added", "to be removed");
            let undo = Undo::batch(&scene.record()[0].batch);
            (scene, undo)
        });
        let file = scene.root.join(path);
        let save = Box::new(move || fs::write(file, SAVED).unwrap());
        let fault = Fault::MeddleBeforeWrite(save, then_die);
        let ledger = scene.ledger();
        let (_, trial) = under(at, fault, None, || block_on(ledger.undo(&undo)));
        if trial.calls <= at {
            return assert!(at > 5, "the faults reach the file layer");
        }
        quickly(|| scene.recover_and_verify(&format!("at call {at}")));
        assert_eq!(fs::read_to_string(scene.root.join(path)).unwrap(), SAVED, "at call {at}");
        let names: Vec<_> = fs::read_dir(scene.root.join("a")).unwrap().map(|name| name.unwrap().file_name()).collect();
        assert!(names.iter().all(|name| !name.to_string_lossy().starts_with(".skledger")), "at call {at}: {names:?}");
    }
}

#[test]
fn a_save_at_any_moment_of_an_undo_stays_in_the_root() {
    check_saves_during_an_undo("a/SKILL.md", false);
    check_saves_during_an_undo("a/added", false);
}

#[test]
fn a_save_that_an_undo_has_displaced_is_put_back_after_a_kill() {
    check_saves_during_an_undo("a/SKILL.md", true);
    check_saves_during_an_undo("a/added", true);
}
