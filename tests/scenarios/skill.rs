//! The skill commands.

use std::fs::File;

use serde_json::json;

use crate::world::{Ran, World, column, manifest, snapshot};

#[test]
fn each_command_is_recorded_under_its_action_and_the_session_can_be_undone() {
    let world = World::with(&["keeper"]);
    let start = world.files();
    let steps = [
        ("create dev/foo", format!("\u{feff}{}", manifest("foo").replace('\n', "\r\n"))),
        ("edit foo", manifest("foo") + "Twice. Twice.\n"),
        ("patch foo --old Twice --new -Once --all", String::new()),
        ("write-file foo scripts/x.sh", "#!/bin/sh\n".into()),
        ("remove-file foo scripts/x.sh", String::new()),
        ("archive foo", String::new()),
        ("purge foo -y", String::new()),
        ("create bar", manifest("bar")),
        ("delete bar --absorbed-into keeper", String::new()),
    ];
    for (line, input) in &steps {
        world.feed(&format!("skill {line} --session s1 --actor curator"), input).exits(0);
        world.assert_settled();
    }
    let log = world.json("log --session s1 --actor curator");
    assert_eq!(
        column(&log, "action").join(" "),
        "delete create purge archive remove_file write_file patch edit create"
    );
    assert_eq!(log[0]["evidence"], json!({"session_id": "s1", "absorbed_into": "keeper", "archived": false}));
    assert_eq!(
        (&log[5]["evidence"]["file_path"], &log[5]["after"][1]["mode"]),
        (&json!("scripts/x.sh"), &json!("755"))
    );
    assert_eq!(world.files(), start);

    world.ok("restore foo -y");
    assert!(world.read("dev/foo/SKILL.md").ends_with("-Once. -Once.\n") && !world.has("dev/foo/scripts"));
}

#[test]
fn bad_names_front_matter_matches_and_paths_change_nothing() {
    let world = World::with(&["dev/foo"]);
    world.link("dev/foo/out", &world.home);
    let before = world.files();
    let refusals = [
        ("create Bad_Name", manifest("Bad_Name"), "invalid skill name"),
        ("create ops/foo", manifest("foo"), "already exists"),
        ("create dev", manifest("dev"), "already exists"),
        ("create bar", manifest("other"), "not that of its folder"),
        ("create ../bar", manifest("bar"), "outside"),
        ("edit foo", "no front matter".into(), "front matter"),
        ("edit foo", "---\nname: foo\n---\n".into(), "description"),
        ("edit foo", "---\nname: [\n---\n".into(), "not YAML"),
        ("patch foo --old o --new x", String::new(), "matches"),
        ("patch foo --old absent --new x", String::new(), "no match"),
        ("patch foo --old description: --new x:", String::new(), "description"),
        ("write-file foo ../x", "x".into(), "outside"),
        ("write-file foo out/x", "x".into(), "outside"),
        ("remove-file foo SKILL.md", String::new(), "needs its SKILL.md"),
        ("delete fo", String::new(), "skills:dev/foo"),
        ("delete foo --absorbed-into foo", String::new(), "itself"),
        ("purge foo -y", String::new(), "no archived skill"),
    ];
    for (line, input, cause) in refusals {
        world.feed(&format!("skill {line}"), input).exits(1).warns(cause);
        assert_eq!(world.files(), before, "{line}");
    }
}

#[test]
fn concurrent_patches_both_land_and_an_earlier_edit_is_not_theirs() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", manifest("foo") + "one\ntwo\n");
    let gate = File::open(world.store.join("locks/roots")).unwrap();
    gate.lock().unwrap();
    let children = ["one", "two"]
        .map(|word| world.command(&format!("skill patch foo --old {word} --new {word}!")).spawn().unwrap());
    drop(gate);
    children.into_iter().for_each(|child| _ = Ran::from(child.wait_with_output().unwrap()).exits(0));
    assert!(world.read("foo/SKILL.md").ends_with("one!\ntwo!\n"));
    assert_eq!(column(&world.json("log -n 3"), "actor"), ["agent", "agent", "unknown"]);
}

#[test]
fn when_the_ledger_fails_the_change_is_still_made_except_a_purge() {
    for damage in [
        "skledger config set enabled false",
        "chmod -R a-w store",
        "chmod -R a-w store/log",
        "rm -r store/blobs; touch store/blobs",
    ] {
        let world = World::with(&["foo", "bar"]).unprivileged();
        world.shell(damage).exits(0);
        let (log, foo) = (world.log_bytes(), snapshot(&world.root.join("foo")));
        for line in ["patch bar --old Do --new Skip", "delete bar", "archive foo"] {
            world.ok(&format!("skill {line}")).warns("not recorded");
        }
        world.run("skill purge foo -y").exits(1).warns("nothing was changed");
        assert!(
            !world.has("bar")
                && snapshot(&world.root.join(".archive/foo")) == foo
                && (damage.contains("blobs") || world.log_bytes() == log),
            "{damage}"
        );
        world.shell("chmod -R u+w store").exits(0);
    }
}
