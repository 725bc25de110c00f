//! Each call of a packing, and of whatever rewrites a pack, goes wrong in turn, or has something else happen before it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use futures::executor::block_on;
use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Ledger, Origin, Report, Result, Secret};

use super::crashes::{Scene, WAYS, Way, at_each_step};
use super::faults::{Fault, quickly, under};
use crate::{FsBlobs, Packed, Patience, Store};

fn version(number: usize) -> String {
    (number..60).map(|line| format!("line {line}\n")).collect()
}

fn record_versions(scene: &Scene, numbers: std::ops::Range<usize>) {
    for number in numbers {
        scene.write("c/SKILL.md", &version(number));
        scene.record();
    }
}

fn pack(store: &Path) -> Result<Packed> {
    let store = Store::open(store)?;
    block_on(store.packer().unwrap().pack(&store.ledger()?))
}

fn unpack(store: &Path) -> Result<()> {
    let mut store = Store::open(store)?;
    block_on(store.packer().unwrap().unpack(&mut store)).map(drop)
}

fn redact(ledger: &Ledger, number: usize) -> Result<()> {
    let redaction = block_on(ledger.plan_redaction(&Secret::Blob(Digest::of(version(number)).to_string())))?;
    block_on(ledger.redact(&redaction, &Origin::default())).map(drop)
}

/// The versions 0 to 2 are packed, 3 and 4 lie loose, and 5 is present.
fn partly_packed() -> (Scene, ()) {
    let scene = Scene::empty();
    record_versions(&scene, 0..4);
    pack(&scene.store()).unwrap();
    record_versions(&scene, 4..6);
    (scene, ())
}

fn packs_of(scene: &Scene) -> Vec<PathBuf> {
    let files = fs::read_dir(scene.store().join("packs")).into_iter().flatten().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().unwrap() == "pack").collect()
}

fn is_plain(scene: &Scene, number: usize) -> bool {
    crate::blobs::open_plain(&scene.store(), &Digest::of(version(number))).unwrap().is_some()
}

/// Every version that history names is readable, each pack is whole and has its index, and release 0.1.0 keeps off packs.
#[track_caller]
fn assert_sound(scene: &Scene, trial: &str) {
    scene.recover_and_verify(trial);
    let store = Store::open(&scene.store()).unwrap();
    let mut report = Report::default();
    store.packer().unwrap().check(&mut report).unwrap();
    assert_eq!((report.faults, report.notes), (vec![], vec![]), "{trial}");
    assert!(store.config().format() == 2 || packs_of(scene).is_empty(), "{trial}");
}

#[test]
fn a_packing_that_goes_wrong_loses_nothing_and_the_next_one_completes_it() {
    let never_packed = || {
        let scene = Scene::empty();
        record_versions(&scene, 0..6);
        (scene, ())
    };
    for prepare in [never_packed, partly_packed] {
        for way in WAYS {
            let with_its_store = || {
                let (scene, ()) = prepare();
                let store = scene.store();
                (scene, store)
            };
            at_each_step(
                way,
                with_its_store,
                |_, store| pack(store),
                |scene, store, _, trial| {
                    assert_sound(scene, trial);
                    pack(store).unwrap();
                    assert_sound(scene, trial);
                    assert_eq!(packs_of(scene).len(), 1, "{trial}");
                    assert_eq!(Vec::from_iter((0..6).filter(|number| is_plain(scene, *number))), [5], "{trial}");
                },
            );
        }
    }
}

#[test]
fn a_redaction_in_a_pack_that_goes_wrong_loses_no_other_version_and_gc_finishes_it() {
    let secret = Digest::of(version(0));
    for way in WAYS {
        at_each_step(
            way,
            partly_packed,
            |ledger, ()| redact(ledger, 0),
            |scene, (), outcome, trial| {
                let is_stored = || block_on(scene.ledger().blobs().get(&secret)).unwrap().is_some();
                assert!(outcome.is_err() || !is_stored(), "{trial}");
                block_on(scene.ledger().gc()).unwrap();
                assert_sound(scene, trial);
                assert_eq!(is_stored(), !block_on(scene.ledger().state()).unwrap().is_redacted(&secret), "{trial}");
            },
        );
    }
}

#[test]
fn an_unpacking_that_goes_wrong_loses_nothing_and_the_next_one_completes_it() {
    for way in WAYS {
        let with_its_store = || {
            let (scene, ()) = partly_packed();
            let store = scene.store();
            (scene, store)
        };
        at_each_step(
            way,
            with_its_store,
            |_, store| unpack(store),
            |scene, store, _, trial| {
                assert_sound(scene, trial);
                unpack(store).unwrap();
                assert!((0..6).all(|number| is_plain(scene, number)), "{trial}");
                assert_eq!(Store::open(store).unwrap().config().format(), 1, "{trial}");
            },
        );
    }
}

/// Has `meddle` run before each call of `act` in turn, as another process would.
fn with_meddling_at_each_call<T>(meddle: fn(&Path), act: impl Fn(&Scene) -> T, check: impl Fn(&Scene, T, &str)) {
    for at in 0.. {
        let (scene, ()) = quickly(partly_packed);
        let store = scene.store();
        // On a thread of its own, where it does not disturb this thread's trial.
        let meddle = Box::new(move || std::thread::spawn(move || quickly(|| meddle(&store))).join().unwrap());
        let (outcome, trial) = under(at, Fault::Meddle(meddle), None, || act(&scene));
        if trial.calls <= at {
            return assert!(at > 2, "the faults reach the file layer");
        }
        quickly(|| check(&scene, outcome, &format!("at call {at}")));
    }
}

#[test]
fn a_reader_finds_its_blob_whenever_that_is_packed_unpacked_or_moved_to_another_pack() {
    let meddlers: [fn(&Path); 3] = [
        |store| assert_eq!(pack(store).unwrap().blobs, 2),
        |store| unpack(store).unwrap(),
        |store| redact(&Store::open(store).unwrap().ledger().unwrap(), 0).unwrap(),
    ];
    for meddle in meddlers {
        let read = |scene: &Scene| -> Result<_> {
            let blobs = FsBlobs::new(&scene.store(), Patience::default());
            let wanted = [2, 4].map(|number| Digest::of(version(number)));
            for digest in &wanted {
                block_on(blobs.get_bytes(digest, ""))?;
            }
            block_on(blobs.missing(&wanted))
        };
        with_meddling_at_each_call(meddle, read, |_, missing, trial| assert_eq!(missing.unwrap(), [], "{trial}"));
    }
}

/// For a meddler, which must not wait for a lock that the packing holds.
fn ledger_without_patience(store: &Path) -> Ledger {
    Store::open(store).unwrap().with_lock_timeout(std::time::Duration::ZERO).ledger().unwrap()
}

#[test]
fn a_version_that_becomes_present_at_any_moment_of_a_packing_stays_plain() {
    let go_back = |store: &Path| {
        fs::write(store.with_file_name("root/c/SKILL.md"), version(3)).unwrap();
        let recorded = block_on(ledger_without_patience(store).record(&Default::default()));
        assert!(matches!(recorded, Ok(_) | Err(Error::Busy { .. })));
    };
    with_meddling_at_each_call(
        go_back,
        |scene| pack(&scene.store()).unwrap(),
        |scene, _, trial| {
            scene.record();
            assert!(is_plain(scene, 3), "{trial}");
            assert_sound(scene, trial);
        },
    );
}

#[test]
fn a_version_that_is_redacted_at_any_moment_of_a_packing_is_in_no_pack() {
    let redact_if_free =
        |store: &Path| assert!(matches!(redact(&ledger_without_patience(store), 3), Ok(()) | Err(Error::Busy { .. })));
    with_meddling_at_each_call(
        redact_if_free,
        |scene| pack(&scene.store()).unwrap(),
        |scene, _, trial| assert_sound(scene, trial),
    );
}

#[test]
fn no_damaged_byte_gives_wrong_content_goes_unreported_or_costs_a_version_that_does_not_need_it() {
    let (scene, ()) = quickly(partly_packed);
    quickly(|| pack(&scene.store())).unwrap();
    let file = packs_of(&scene).remove(0);
    let sound = fs::read(&file).unwrap();
    let mut all_losses = BTreeSet::new();
    for place in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[place] ^= 1 << (place % 8);
        fs::write(&file, bytes).unwrap();
        let store = Store::open(&scene.store()).unwrap();
        let blobs = FsBlobs::new(store.path(), Patience::default());
        let is_lost = |number: &usize| match block_on(blobs.get_bytes(&Digest::of(version(*number)), "")) {
            Ok(_) => false,
            Err(Error::CorruptBlob { .. }) => true,
            Err(other) => panic!("byte {place}: {other}"),
        };
        all_losses.insert(Vec::from_iter((0..5).filter(is_lost)));
        let mut report = Report::default();
        store.packer().unwrap().check(&mut report).unwrap();
        assert_eq!(report.faults.len(), 1, "byte {place}");
    }
    assert_eq!(Vec::from_iter(all_losses), [vec![], vec![0, 1, 2, 3, 4], vec![1], vec![2, 3], vec![3], vec![4]]);
}

#[test]
fn a_power_loss_while_a_packed_version_is_recorded_again_does_not_hide_it() {
    let about_to_go_back = || {
        let (scene, ()) = partly_packed();
        scene.write("c/SKILL.md", &version(1));
        (scene, ())
    };
    let record = |ledger: &Ledger, (): &()| block_on(ledger.record(&Default::default()));
    at_each_step(Way::PowerLossKeepingNames, about_to_go_back, record, |scene, (), _, trial| {
        assert_sound(scene, trial)
    });
}
