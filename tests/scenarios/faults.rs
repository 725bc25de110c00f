//! Real processes that are killed, starved or racing.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use crate::world::{Ran, World, column, manifest, snapshot};

fn three_edits() -> (World, String) {
    let world = World::with(&["foo"]);
    ["SKILL.md", "references/a.md", "scripts/run.sh"].iter().for_each(|path| world.write(&format!("foo/{path}"), path));
    let id = world.record();
    (world, id)
}

/// The journal's rename is the first, so this stops at the second of the three files.
fn undo_with(world: &World, id: &str, fault: &str) -> Ran {
    world.shell(&format!("strace -o trace -e inject=renameat:{fault}:when=3 skledger undo {id} -y"))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn when_the_second_of_three_writes_fails_the_first_is_taken_back() {
    let (world, id) = three_edits();
    let before = world.files();
    undo_with(&world, &id, "error=ENOSPC")
        .exits(1)
        .warns("No space left")
        .warns("every file was put back")
        .warns("free some space");
    assert_eq!(world.files(), before);
    world.assert_settled();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn after_a_kill_any_command_finishes_the_undo_and_says_so() {
    for next in ["log", "status", "list", "record", "verify", "config get host", "root list", "init skills", "gc -y"] {
        let (world, id) = three_edits();
        undo_with(&world, &id, "signal=KILL");
        assert!(world.read("foo/SKILL.md") == manifest("foo") && world.read("foo/scripts/run.sh") == "scripts/run.sh");
        assert_eq!(world.files().keys().filter(|path| path.ends_with("SKILL.md")).count(), 1);
        world.ok(next).warns(&format!("finished an interrupted rollback of {id}"));
        assert_eq!(world.files(), World::with(&["foo"]).files());
        assert_eq!(column(&world.json("log"), "action"), ["rollback", "edit", "baseline"]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_file_system_that_cannot_exchange_names_gets_the_same_undo() {
    let (world, id) = three_edits();
    world.shell(&format!("strace -o trace -e inject=renameat2:error=EINVAL skledger undo {id} -y")).exits(0);
    assert!(fs::read_to_string(world.home.join("trace")).unwrap().contains("RENAME_EXCHANGE) = -1 EINVAL"));
    assert_eq!(world.files(), World::with(&["foo"]).files());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_full_disk_fails_a_record_clearly_and_the_next_one_catches_up() {
    let inject = |call| format!("strace -o trace -e inject={call}:error=ENOSPC:when=1");
    for starve in ["trap '' XFSZ; ulimit -f 0;".into(), inject("pwrite64"), inject("fsync")] {
        let world = World::with(&["foo"]);
        world.write("foo/SKILL.md", "edited");
        world.shell(&format!("{starve} skledger record")).exits(1).warns("free some space");
        world.record();
        world.assert_settled();
    }
}

#[test]
fn twenty_records_at_once_with_gc_lose_and_double_nothing() {
    let skills: Vec<_> = (0..20).map(|number| format!("s{number:02}")).collect();
    let world = World::with(&skills.iter().map(String::as_str).collect::<Vec<_>>());
    world.ok("config set gc_grace 0");
    skills.iter().for_each(|skill| world.write(&format!("{skill}/SKILL.md"), skill));
    // Every process is known to be waiting at the lock before any may go.
    let gate = File::open(world.store.join("locks/roots")).unwrap();
    gate.lock().unwrap();
    let lines = skills
        .iter()
        .flat_map(|skill| [format!("record skills/{skill}")])
        .chain(["record", "gc -y", "gc -y"].map(String::from));
    let mut children: Vec<_> = lines.map(|line| world.command(&line).spawn().unwrap()).collect();
    for child in &mut children {
        let mut said = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        assert!(said.contains("waiting for the lock"), "{said}");
    }
    drop(gate);
    children.into_iter().for_each(|child| _ = Ran::from(child.wait_with_output().unwrap()).exits(0));
    let mut recorded = column(&world.json("log --action edit --limit 0"), "skill");
    recorded.sort();
    assert_eq!(recorded, skills);
    world.assert_settled();
}

#[test]
fn a_wait_for_a_lock_is_bounded_and_names_the_holder_and_readers_do_not_wait() {
    let world = World::with(&["foo"]);
    world.ok("config set lock_timeout 100ms");
    let gate = File::open(world.store.join("locks/roots")).unwrap();
    gate.lock().unwrap();
    world.run("record").exits(1).warns(&format!("held by process {}", std::process::id())).warns("lock_timeout");
    ["log", "status", "verify"].iter().for_each(|line| _ = world.ok(line));
}

#[test]
fn a_damaged_or_deleted_cache_changes_no_answer() {
    let damages = [
        "rm -r cache",
        "for f in cache/*; do echo junk > $f; done",
        "for f in cache/*; do printf x | dd of=$f bs=1 seek=40 conv=notrunc; done",
        "rm -r cache; touch cache",
        "rm cache/state; mkdir cache/state",
    ];
    for damage in damages {
        let (world, id) = three_edits();
        let answers =
            || ["list", "log", "log --skill foo", "status", &format!("show {id}")].map(|line| world.json(line));
        let before = answers();
        world.shell(&format!("cd store; {damage}")).exits(0);
        assert_eq!(answers(), before, "{damage}");
        world.undo(&id);
        world.assert_settled();
    }
}

#[test]
fn repair_sets_bad_lines_aside_keeps_their_blobs_and_lets_gc_run_again() {
    let (world, _) = three_edits();
    for text in ["only the damaged lines name this", "last"] {
        world.write("foo/SKILL.md", text);
        world.record();
    }
    world.ok("config set gc_grace 0");
    let mut log = world.log_bytes();
    let starts: Vec<_> = (0..log.len()).filter(|&at| log[at] == b'\n').map(|at| at + 1).collect();
    (log[starts[1] + 3], log[starts[2] + 3]) = (0xff, 0xff);
    fs::write(&world.log_files()[0], &log).unwrap();
    fs::remove_file(world.blob("references/a.md")).unwrap();
    fs::write(world.blob("scripts/run.sh"), "rot").unwrap();
    crate::world::put(&world.blob("orphan"), "orphan");

    let faults = world.run("verify --json").exits(1).json()["faults"].take();
    assert_eq!(column(&faults, "place")[..2], ["log/00000001.jsonl:3", "log/00000001.jsonl:4"]);
    assert_eq!(faults.as_array().unwrap().len(), 4);
    world.run("gc -y").exits(1).warns("verify --repair");
    assert!(world.blob("orphan").exists());

    world.ok("verify --repair").prints("refilled").prints("aside");
    assert!(world.blob(&log[starts[1]..starts[2] - 1]).exists() && world.blob("orphan").exists());
    crate::damage::accept_every_loss(&world);
    world.ok("gc -y");
    assert!(!world.blob("orphan").exists() && world.blob("only the damaged lines name this").exists());
    world.assert_settled();
}

#[test]
fn with_recording_off_the_store_is_not_written_and_undo_refuses() {
    let (world, id) = three_edits();
    world.ok("config set enabled false");
    fs::remove_dir_all(world.store.join("cache")).unwrap();
    let store = snapshot(&world.store);
    world.write("foo/new.md", "unrecorded");
    ["record", "status", "log --skill foo"].iter().for_each(|line| _ = world.ok(line));
    world.refuses(&format!("undo {id} -y"), 1, "recording is turned off");
    assert_eq!(snapshot(&world.store), store);
}

#[test]
fn a_folder_too_deep_is_named_with_the_limit_and_the_rest_is_recorded() {
    let world = World::with(&["foo"]);
    world.write(&format!("foo/{}x", "d/".repeat(150)), "deep");
    world.write("foo/SKILL.md", "edited");
    world.ok("record").warns("limit of 100 folders deep");
    assert!(world.blob("edited").exists());
}

#[test]
fn the_library_examples_run() {
    for example in ["embed", "custom_backend"] {
        let program = crate::world::binary().with_file_name("examples").join(example);
        Ran::from(World::empty().program(program).output().unwrap())
            .exits(0)
            .prints("The skill is back")
            .prints("Say hello.");
    }
}

#[test]
#[ignore = "makes half a million paths; scripts/test runs it"]
fn a_root_with_too_many_paths_is_refused_by_name_and_other_roots_are_recorded() {
    let world = World::with(&["foo"]);
    fs::create_dir(world.home.join("other")).unwrap();
    world.ok("root add other");
    world.write("../other/x/SKILL.md", "still recorded");
    // A hard link costs far less than a file. ext4 allows 65,000 of them to one file.
    let mut original = world.root.join("foo/SKILL.md");
    for number in 0..=ledger_core::limits::PATHS_PER_ROOT {
        let path = world.root.join(format!("foo/{number}"));
        if number % 30_000 == 0 {
            File::create(&path).unwrap();
            original = path;
        } else {
            fs::hard_link(&original, path).unwrap();
        }
    }
    world.run("record").exits(1).warns("limit of 500000 paths");
    assert!(world.blob("still recorded").exists());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn an_interrupted_undo_is_finished_where_its_root_has_moved() {
    let (world, id) = three_edits();
    undo_with(&world, &id, "signal=KILL");
    fs::rename(&world.root, world.home.join("moved")).unwrap();
    world.ok("root move skills moved").warns("finished an interrupted rollback");
    assert_eq!(snapshot(&world.home.join("moved")), World::with(&["foo"]).files());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn after_a_kill_the_next_command_finishes_a_recovery_rather_than_record_the_rest_as_deleted() {
    let world = World::with(&["a", "b", "c"]);
    world.shell("skledger config set host lost; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let recover = "skledger --store new recover file://$HOME/bucket --host lost --into back";
    world.shell(&format!("strace -o trace -P $HOME/back/b -e inject=renameat2:signal=KILL {recover}"));
    assert!(world.home.join("back/a/SKILL.md").exists() && !world.home.join("back/c").exists());
    world.ok("--store new record").warns("finished an interrupted recovery").prints("Nothing to record");
    assert_eq!(snapshot(&world.home.join("back")), world.files());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_recovery_that_was_killed_with_half_of_the_log_here_has_to_be_run_again() {
    let world = World::empty();
    // The log is copied 2,000 lines at a time.
    (0..2010).for_each(|number| world.write(&format!("s{number}/SKILL.md"), "the same"));
    // This root is in the log and not in the bucket, so it gets no folder.
    world.shell("echo {} > settings.json; skledger root add settings.json").exits(0);
    world.ok("init skills");
    world.shell("skledger config set host lost; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let recover = "skledger --store new recover file://$HOME/bucket --host lost --into back";
    let kill = "-P $HOME/new/log/00000001.jsonl -e inject=fsync,fdatasync:signal=KILL:when=1";
    world.shell(&format!("strace -f -o trace {kill} {recover}"));
    world.run("--store new record").exits(1).warns("run it again");
    world.shell(recover).exits(0);
    assert_eq!(snapshot(&world.home.join("back")), world.files());
}
