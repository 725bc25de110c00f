//! Every writer is seen, and only what changed is kept.

use std::fs;

use serde_json::json;

use crate::world::{World, chmod, column, manifest, snapshot};

#[test]
fn a_change_that_nobody_claims_is_unknown_and_lists_only_what_changed() {
    let world = World::with(&["dev/foo"]);
    world.write("dev/foo/SKILL.md", "not even front matter");
    let entry = world.entry("record");
    assert_eq!(
        [&entry["actor"], &entry["action"], &entry["skill"], &entry["root"]],
        ["unknown", "edit", "dev/foo", "skills"]
    );
    let old = ledger_core::Digest::of(manifest("dev/foo")).to_string();
    assert_eq!(entry["before"], json!([{"path": "dev/foo/SKILL.md", "sha256": old, "mode": "644"}]));
    assert_eq!(column(&entry["after"], "path"), ["dev/foo/SKILL.md"]);
    assert_eq!(world.json("record"), json!({"entries": []}));
}

#[test]
fn the_actor_comes_from_the_flag_then_the_environment() {
    let world = World::with(&["foo"]);
    for (flags, expected) in [("", "curator"), ("--actor user", "user")] {
        world.write("foo/SKILL.md", expected);
        world.command(&format!("record {flags}")).env("SKLEDGER_ACTOR", "curator").output().unwrap();
        assert_eq!(world.json("log -n 1")[0]["actor"], expected);
    }
}

#[test]
fn a_scan_names_each_kind_of_change() {
    let world = World::with(&["a", "b", "c", "d"]);
    world.remove("a");
    world.rename("b", "ops/b");
    world.rename("c", ".archive/c-20260727010203");
    world.write("d/new.md", "new");
    world.add_skill("e");
    world.write("README.md", "loose");
    let entries = world.json("record")["entries"].take();
    let mut seen: Vec<_> = column(&entries, "skill")
        .into_iter()
        .zip(column(&entries, "action"))
        .map(|(s, a)| format!("{s} {a}"))
        .collect();
    seen.sort();
    assert_eq!(seen, [" edit", "a delete", "b move", "c archive", "d edit", "e create"]);
    assert!(column(&entries, "moved_to").contains(&"ops/b".into()));
    assert!(column(&entries, "batch").windows(2).all(|pair| pair[0] == pair[1]));

    world.rename(".archive/c-20260727010203", "c");
    let back = world.entry("record");
    assert_eq!([&back["action"], &back["skill"]], ["restore", "c"]);
    assert_eq!(column(&world.json("list --deleted"), "skill"), ["a"]);
}

#[test]
fn record_with_a_path_leaves_other_skills_pending() {
    let world = World::with(&["a", "b"]);
    world.write("a/SKILL.md", "one");
    world.write("b/SKILL.md", "two");
    assert_eq!(world.entry("record skills/a/SKILL.md")["skill"], "a");
    world.run("status --exit-code").exits(1);
    assert_eq!(world.entry("record b")["skill"], "b");
    world.run("record /etc").exits(1).warns("outside every root");
}

#[test]
fn the_outermost_folder_is_the_skill_and_a_root_can_be_one() {
    let world = World::with(&["foo", "foo/templates/inner"]);
    assert_eq!(column(&world.json("list"), "skill"), ["foo"]);

    let world = World::with(&["."]);
    assert_eq!(world.json("list"), json!([{"root": "skills", "skill": ".", "deleted": false}]));
    let whole = world.files();
    fs::remove_dir_all(&world.root).unwrap();
    assert_eq!(world.entry("record")["skill"], ".");
    world.ok("restore . -y");
    assert_eq!(world.files(), whole);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_venv_is_not_walked_but_files_and_skills_with_such_names_are_kept() {
    let world = World::with(&["foo"]);
    fs::create_dir_all(world.root.join("foo/venv/lib")).unwrap();
    (0..50_000).for_each(|number| fs::write(world.root.join(format!("foo/venv/lib/{number}")), "").unwrap());
    world.write("foo/tools/pyvenv.cfg", "home = /usr");
    world.write("foo/references/venv", "a plain file");
    world.write("foo/templates/env/prod.yaml", "replicas: 3");
    world.write(".usage.json", "{}");
    world.write("venv/SKILL.md", manifest("venv"));
    world.shell("strace -f -y -o trace -e trace=openat,getdents64 skledger record").exits(0);
    let trace = fs::read_to_string(world.home.join("trace")).unwrap();
    assert!(trace.contains("foo/references>") && !trace.contains("venv/lib"));

    let entries = world.json("log -n 2");
    let paths: Vec<_> = (0..2).flat_map(|index| column(&entries[index]["after"], "path")).collect();
    assert_eq!(
        paths,
        [
            "venv",
            "venv/SKILL.md",
            "foo/references/venv",
            "foo/templates",
            "foo/templates/env",
            "foo/templates/env/prod.yaml"
        ]
    );
}

#[test]
fn the_log_grows_with_the_change_not_with_the_skill() {
    let world = World::empty();
    world.write("big/SKILL.md", manifest("big"));
    (1..100).for_each(|number| world.write(&format!("big/references/{number}.md"), "the same"));
    world.ok("init skills");
    let blobs = || snapshot(&world.store.join("blobs")).values().filter(|state| state.starts_with("file")).count();
    assert_eq!(blobs(), 2, "equal contents are one blob");
    let baseline = world.log_bytes().len();
    for edit in 0..1000 {
        world.write(&format!("big/references/{}.md", 1 + edit % 99), format!("edit {edit}"));
        world.ok("record");
    }
    assert!(world.log_bytes().len() - baseline < 1000 * 600);
    assert_eq!((blobs(), world.json("log --limit 0").as_array().unwrap().len()), (1002, 1001));
    assert_eq!(world.json("log").as_array().unwrap().len(), 20);
}

#[test]
fn what_cannot_be_read_is_named_and_never_taken_for_deleted() {
    let world = World::with(&["foo"]).unprivileged();
    for name in ["fifo", "large", "secret", "build.log", "closed/inner"] {
        world.write(&format!("foo/{name}"), name);
    }
    world.record();
    world.ok("config set max_file_bytes 1KiB");
    world.ok("config set ignore *.log");
    world.shell("cd skills/foo; rm fifo; mkfifo fifo; chmod 0 secret closed").exits(0);
    world.write("foo/large", [0; 2000]);
    let ran = world
        .ok("record --json")
        .warns("foo/fifo is a FIFO")
        .warns("max_file_bytes")
        .warns("foo/secret cannot be read")
        .warns("foo/closed cannot");
    let entry = &ran.json()["entries"][0];
    assert_eq!(column(&entry["before"], "path"), ["foo/closed"]);
    world.undo(entry["id"].as_str().unwrap());
    assert_eq!(world.read("foo/closed/inner"), "closed/inner");
}

#[test]
fn the_store_is_private_and_jq_and_cp_can_read_it() {
    let world = World::with(&["foo"]);
    world.write("foo/.env", "TOKEN=1");
    chmod(&world.root.join("foo/.env"), 0o600);
    assert_eq!(column(&world.entry("record")["after"], "path"), ["foo/.env"]);
    assert!(snapshot(&world.home)[std::path::Path::new("store")].ends_with(" 700"));
    assert!(snapshot(&world.store).values().all(|state| state.starts_with("file 600") || state == "other 700"));
    let script = r#"sum=$(jq -r '.after[] | select(.path == "foo/.env").sha256' store/log/*.jsonl); cp store/blobs/*/$sum copy; cat copy"#;
    assert_eq!(world.shell(script).exits(0).out, "TOKEN=1");
}

#[test]
fn a_write_that_no_stat_shows_is_never_overwritten_unseen_and_holds_up_one_command_at_most() {
    let world = World::with(&["foo"]);
    let script = r#"python3 -c '
import mmap, os, time
file = open("skills/foo/references/a.md", "r+b")
mapped = mmap.mmap(file.fileno(), 0)
mapped[0:1] = b"A"
time.sleep(0.1)
os.system("skledger record")
mapped[0:1] = b"B"'; skledger skill delete foo || skledger skill delete foo; skledger restore foo -y"#;
    world.shell(script).exits(0);
    assert_eq!(world.read("foo/references/a.md"), "Botes on foo.\n");
}

#[test]
fn a_same_size_edit_with_its_mtime_put_back_is_seen_through_a_warm_cache() {
    let world = World::with(&["foo"]);
    world.write("foo/n.txt", "one");
    while !snapshot(&world.store.join("cache")).keys().any(|name| name.to_string_lossy().starts_with("scan-")) {
        world.ok("record");
    }
    world.shell("sleep 0.1; skledger record; cd skills/foo; touch -r n.txt ../../stamp; printf two > n.txt; touch -r ../../stamp n.txt").exits(0);
    assert_eq!(column(&world.entry("record")["after"], "path"), ["foo/n.txt"]);
}
