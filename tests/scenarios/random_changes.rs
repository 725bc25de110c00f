//! Random damage to a real folder, undone step by step.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::world::{World, chmod, column};

const NAMES: [&[u8]; 12] = [
    b"SKILL.md",
    b"SKILL.md",
    b"a",
    b"b",
    b"a.md",
    b"a b",
    b"-rf",
    b".archive",
    b"caf\xe9",
    b"line\nbreak",
    "緑茶".as_bytes(),
    b"q\"\\",
];

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

fn change(world: &World, rng: &mut Rng) {
    let paths: Vec<PathBuf> = world.files().into_keys().map(|path| world.root.join(path)).collect();
    let real = |path: &&PathBuf| !path.is_symlink();
    let folders: Vec<_> = paths.iter().filter(real).filter(|path| path.is_dir()).chain([&world.root]).collect();
    let files: Vec<_> = paths.iter().filter(real).filter(|path| path.is_file()).collect();
    let folder = *rng.choice(&folders).unwrap();
    let fresh = folder.join(OsStr::from_bytes(rng.choice(NAMES).unwrap()));
    let existing = rng.choice(&paths).unwrap_or(&fresh).clone();
    let place = if rng.bool() { fresh.clone() } else { existing.clone() };
    let content: Vec<u8> = (0..rng.usize(0..40)).map(|_| *rng.choice(b"ab\n\r\0\xff").unwrap()).collect();
    match (rng.u8(0..11), rng.choice(&files)) {
        (0, _) => remove(&existing),
        (1, _) => _ = fs::rename(&existing, &fresh),
        (2, _) => {
            remove(&place);
            fs::create_dir(&place).unwrap();
        }
        (3, _) => {
            remove(&place);
            std::os::unix::fs::symlink(rng.choice(["a", "../a", "..", "/nonexistent"]).unwrap(), &place).unwrap();
        }
        (4, _) if *folder != world.root => chmod(folder, rng.choice([0o700, 0o755, 0o775]).unwrap()),
        (5, Some(file)) => chmod(file, rng.choice([0o600, 0o644, 0o660, 0o755]).unwrap()),
        (6, Some(file)) => {
            let modified = file.metadata().unwrap().modified().unwrap();
            fs::write(file, fs::read(file).unwrap().iter().map(|byte| byte ^ 1).collect::<Vec<_>>()).unwrap();
            File::open(file).unwrap().set_modified(modified).unwrap();
        }
        (7 | 8, _) => {
            remove(&place);
            fs::create_dir(&place).unwrap();
            fs::write(place.join("SKILL.md"), content).unwrap();
        }
        _ => {
            remove(&place);
            fs::write(&place, content).unwrap();
        }
    }
}

fn check(seed: u64) {
    let (world, rng) = (World::with(&["a/foo", "a/bar", "baz"]), &mut Rng::with_seed(seed));
    // Each item is a batch, the id of its last entry, and the trees on both sides of it.
    let mut history = Vec::new();
    for _ in 0..8 {
        let before = world.files();
        (0..rng.usize(1..5)).for_each(|_| change(&world, rng));
        let entries = world.json("record")["entries"].take();
        assert_eq!(entries.as_array().unwrap().is_empty(), world.files() == before, "seed {seed}");
        history.extend(
            column(&entries, "batch")
                .pop()
                .map(|batch| (batch, column(&entries, "id").pop().unwrap(), before, world.files())),
        );
    }
    let undo = |batch: &str| {
        let ran = world.run(&format!("undo --batch {batch} --exact -y --json"));
        assert_eq!(ran.code, 0, "seed {seed}: {}{}", ran.out, ran.err);
        let entries = ran.json()["entries"].take();
        assert!(column(&entries, "action").iter().all(|action| action == "rollback"), "seed {seed}: {entries}");
        column(&entries, "batch").remove(0)
    };
    let mut undos = Vec::new();
    for (batch, _, before, after) in history.iter().rev() {
        undos.push((undo(batch), after));
        assert_eq!(&world.files(), before, "seed {seed}");
    }
    for (batch, after) in undos.into_iter().rev() {
        undo(&batch);
        assert_eq!(&world.files(), after, "seed {seed}");
    }
    let (_, id, _, then) = rng.choice(&history).unwrap();
    world.ok(&format!("restore --all --at {id} -y"));
    assert_eq!(&world.files(), then, "seed {seed}");
    world.assert_settled();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs names that are not UTF-8")]
fn undoing_in_reverse_gives_each_earlier_tree_and_so_does_undoing_the_undos() {
    (0..std::env::var("SKLEDGER_TEST_SEEDS").map_or(25, |seeds| seeds.parse().unwrap())).for_each(check);
}
