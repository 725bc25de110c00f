//! Inputs far larger than memory. They are sparse files, which take no room.

use std::fs::{self, File};
use std::path::Path;

use crate::world::{Ran, World, column, put};

const GIB: u64 = 1 << 30;

/// Adds zeros to the end of a file, which is made if need be.
fn inflate(path: &Path, bytes: u64) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::options().append(true).create(true).open(path).unwrap();
    file.set_len(file.metadata().unwrap().len() + bytes).unwrap();
}

/// Runs a line of shell with 2 GB of memory. The bound on CPU time turns endless reading into a failure.
fn confined(world: &World, line: &str) -> Ran {
    world.shell(&format!("ulimit -v 2000000; ulimit -t 120; {line}"))
}

fn actions(world: &World) -> Vec<String> {
    column(&confined(world, "skledger --json log").exits(0).json(), "action")
}

fn sizes_set_aside(world: &World) -> Vec<u64> {
    let files = fs::read_dir(world.store.join("set-aside")).unwrap();
    files.map(|file| file.unwrap().metadata().unwrap().len()).collect()
}

#[test]
fn a_huge_hermes_ledger_is_refused_and_its_root_is_still_recorded() {
    let world = World::with(&["foo"]);
    let ledger = world.root.join(".curator_ledger.jsonl");
    inflate(&ledger, 3 * GIB);
    world.write("foo/SKILL.md", "edited");
    confined(&world, "skledger record").exits(0).warns("limit of 256 MiB");
    assert_eq!(actions(&world), ["edit", "baseline"]);
    confined(&world, "skledger import hermes .").exits(1).warns("limit of 256 MiB");

    put(&ledger, "x\n".repeat(500_001));
    confined(&world, "skledger record").exits(0).warns("limit of 500000 lines");
}

#[test]
fn a_huge_unfinished_line_is_set_aside_whole() {
    let world = World::with(&["foo"]);
    world.append_raw("start");
    inflate(&world.log_files()[0], 3 * GIB);
    assert_eq!(actions(&world), ["baseline"]);
    confined(&world, "skledger verify").exits(0).prints("limit of 64 MiB");

    world.write("foo/SKILL.md", "edited");
    confined(&world, "skledger record").exits(0).warns("limit of 64 MiB");
    assert_eq!(actions(&world), ["edit", "baseline"]);
    assert_eq!(sizes_set_aside(&world), [3 * GIB + 5]);
    world.assert_settled();
}

/// A log whose second line has 3 GiB, and whose third is no entry either.
fn with_a_huge_line() -> World {
    let world = World::with(&["foo"]);
    inflate(&world.log_files()[0], 3 * GIB);
    world.append_raw("\nshort\n");
    world.write("foo/SKILL.md", "edited");
    confined(&world, "skledger record").exits(0).warns("00000001.jsonl:2: the line is over the limit of 64 MiB");
    world
}

#[test]
fn a_huge_line_hides_no_other_and_a_repair_sets_it_aside_whole() {
    let world = with_a_huge_line();
    assert_eq!(actions(&world), ["edit", "baseline"]);
    confined(&world, "skledger verify").exits(1).prints("00000001.jsonl:3: malformed line");
    confined(&world, "skledger verify --repair").exits(0);
    assert_eq!(sizes_set_aside(&world), [3 * GIB]);
    assert_eq!(actions(&world), ["repair", "edit", "baseline"]);
    world.assert_settled();
}

#[test]
fn a_trim_that_reaches_a_huge_line_sets_it_aside_whole() {
    let world = with_a_huge_line();
    confined(&world, "skledger config set max_log_bytes 1").exits(0);
    world.write("foo/SKILL.md", "edited again");
    confined(&world, "skledger record").exits(0).warns("were trimmed");
    assert_eq!(sizes_set_aside(&world), [3 * GIB]);
    assert_eq!(actions(&world), ["edit"]);
}

#[test]
fn a_folder_or_an_archive_with_a_huge_file_is_refused_unread() {
    let world = World::with(&[]);
    put(&world.home.join("big/SKILL.md"), crate::world::manifest("big"));
    inflate(&world.home.join("big/data"), 100 * GIB);
    world.shell("tar --sparse -cf big.tar big; skledger remote set file://$HOME/bucket").exits(0);
    for source in ["big", "big.tar"] {
        confined(&world, &format!("skledger bundle pack {source} -o out")).exits(1).warns("limit of 500 MiB");
        confined(&world, &format!("skledger bundle publish {source} --name big")).exits(1).warns("limit of 500 MiB");
    }
    confined(&world, "skledger snapshot import big.tar").exits(1).warns("limit of 8192 MiB");
}

#[test]
fn a_named_input_that_is_huge_or_endless_is_refused_with_its_limit() {
    let world = World::with(&["foo"]);
    world.ok("config set learn.command true");
    inflate(&world.home.join("huge"), 3 * GIB);
    let before = world.files();
    let commands = [
        ("skill write-file foo x --from INPUT", 1, 256),
        ("skill edit foo < INPUT", 1, 256),
        ("snapshot create s --attach INPUT", 1, 256),
        ("snapshot create s --meta INPUT", 1, 16),
        ("learn INPUT", 1, 256),
        ("check validate INPUT", 1, 64),
        ("check run --skill foo --contract INPUT -- true", 2, 64),
    ];
    for (command, code, mebibytes) in commands {
        for input in ["huge", "/dev/zero"] {
            let line = format!("skledger {}", command.replace("INPUT", input));
            confined(&world, &line).exits(code).warns(&format!("limit of {mebibytes} MiB"));
        }
    }
    assert_eq!(world.files(), before);
}

#[test]
fn a_named_pipe_is_read_unless_nobody_writes_to_it() {
    let world = World::with(&["foo"]);
    world.shell("echo piped | skledger skill write-file foo x --from /dev/stdin; mkfifo pipe").exits(0);
    assert_eq!(world.read("foo/x"), "piped\n");
    world.shell("timeout 60 skledger bundle pack pipe -o out").exits(1).warns("no writer within the limit of 3s");
}

#[test]
fn settings_that_are_huge_or_a_fifo_are_refused_by_name() {
    let port = crate::minio::free_port();
    let remote_set = format!(
        "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key skledger remote set s3://b --endpoint http://127.0.0.1:{port}"
    );
    let readers = [
        ("store/config.toml", "skledger log"),
        (".claude/settings.json", "skledger hook install claude -y"),
        (".aws/credentials", &remote_set),
    ];
    for (name, command) in readers {
        let world = World::with(&["foo"]);
        inflate(&world.home.join(name), 3 * GIB);
        confined(&world, command).exits(1).warns(name).warns("limit of 16 MiB");
        world.shell(&format!("rm {name}; mkfifo {name}")).exits(0);
        world.shell(&format!("timeout 60 env {command}")).exits(1).warns(name);
    }
}

#[test]
fn huge_notes_and_caches_count_as_absent() {
    let world = World::with(&["foo"]);
    for name in ["sync.json", "calls.json", "hook-warning.txt", "cache/state", "cache/last"] {
        inflate(&world.store.join(name), 3 * GIB);
    }
    world.write("foo/SKILL.md", "edited");
    confined(&world, "skledger wrap -- true; skledger status").exits(0).prints("Everything is recorded");
    assert_eq!(actions(&world), ["edit", "baseline"]);
}

#[test]
fn a_huge_damaged_checkpoint_or_journal_is_named_and_left_as_it_is() {
    for name in ["log/checkpoint.json", "journal.json"] {
        let world = World::with(&["foo"]);
        inflate(&world.store.join(name), 3 * GIB);
        fs::remove_dir_all(world.store.join("cache")).unwrap();
        world.write("foo/SKILL.md", "edited");
        confined(&world, "skledger record").exits(1).warns(name).warns("limit of 256 MiB");
        assert_eq!(actions(&world), ["baseline"]);
        assert_eq!(world.store.join(name).metadata().unwrap().len(), 3 * GIB);
    }
}

#[test]
fn an_endless_hook_event_is_cut_off_and_the_change_is_recorded() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    let hook = confined(&world, "skledger hook run claude < /dev/zero").exits(0);
    assert_eq!(hook.out + &hook.err, "");
    world.eventually("log", |entries| entries[0]["action"] == "edit");
    world.ok("status").warns("limit of 64 MiB");
}
