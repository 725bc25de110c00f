//! Undo fails closed, and stored data grants no power.

use std::fs;

use ledger_core::Digest;
use serde_json::json;

use crate::world::{World, manifest, put, snapshot};

fn edited() -> (World, String) {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    world.write("foo/references/a.md", "edited too");
    let id = world.record();
    (world, format!("undo {id} -y"))
}

#[test]
fn a_hand_made_row_is_listed_but_cannot_write_outside_its_root() {
    let world = World::with(&["foo"]);
    let (sha256, target) = (Digest::of(manifest("foo")), world.home.join("target"));
    let file = |path: &str| json!({"path": path, "sha256": sha256});
    let link = json!({"path": "door", "kind": "link", "target": world.home});
    let rows = [
        json!([file("../target")]),
        json!([file(target.to_str().unwrap())]),
        json!([file("foo/../../target")]),
        json!([link, file("door/target")]),
    ];
    for (id, before) in rows.iter().enumerate() {
        world.append_raw(format!(
            "{}\n",
            json!({"id": format!("row{id}"), "root": "skills", "before": before, "novel": 1})
        ));
        assert_eq!(world.json("log")[0]["novel"], 1);
        world.refuses(&format!("undo row{id} --force -y"), 1, "outside");
    }
    world.append_raw(format!("{}\n", json!({"id": "other", "root": world.home, "before": [file("target")]})));
    world.refuses("undo other -y", 1, "outside");
    assert!(!target.exists());
}

#[test]
fn nothing_is_written_or_removed_through_a_parent_that_became_a_link() {
    let (world, undo_edit) = edited();
    world.write("foo/references/new.md", "created");
    let undo_create = format!("undo {} -y", world.record());
    let outside = world.home.join("outside");
    fs::rename(world.root.join("foo/references"), &outside).unwrap();
    world.link("foo/references", &outside);
    let untouched = snapshot(&outside);
    for line in [&undo_edit, &undo_create, &format!("{undo_edit} --force")] {
        world.refuses(line, 1, "outside");
    }
    assert_eq!(snapshot(&outside), untouched);
}

#[test]
fn a_root_that_became_a_link_is_neither_followed_nor_taken_for_deleted() {
    let (world, undo) = edited();
    fs::rename(&world.root, world.home.join("elsewhere")).unwrap();
    std::os::unix::fs::symlink("elsewhere", &world.root).unwrap();
    world.refuses(&undo, 1, "outside");
    world.refuses("record", 1, "move the root");
    world.ok("root move skills elsewhere");
    world.ok(&undo);
}

#[test]
fn a_file_that_became_a_link_is_a_conflict_and_force_replaces_the_link() {
    let (world, undo) = edited();
    put(&world.home.join("victim"), "edited");
    world.remove("foo/SKILL.md");
    world.link("foo/SKILL.md", world.home.join("victim"));
    world.refuses(&undo, 3, "conflict");
    world.ok(&format!("{undo} --force"));
    assert_eq!((world.read("foo/SKILL.md"), world.read("../victim")), (manifest("foo"), "edited".into()));
}

#[test]
fn a_missing_blob_is_reported_before_any_conflict() {
    let (world, undo) = edited();
    fs::remove_file(world.blob("Notes on foo.\n")).unwrap();
    world.write("foo/SKILL.md", "in conflict");
    world.refuses(&undo, 1, "missing blob");
    world.run("verify").exits(1).prints("foo/references/a.md");
}

#[test]
fn a_corrupt_blob_refuses_until_the_right_content_is_stored_again() {
    let (world, undo) = edited();
    fs::write(world.blob(manifest("foo")), "garbage").unwrap();
    world.refuses(&undo, 1, "corrupt blob");
    world.run("verify").exits(1).prints("corrupt blob");
    world.write("copy.md", manifest("foo"));
    world.record();
    world.ok(&undo);
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
    world.assert_settled();
}

#[test]
fn what_is_overwritten_is_stored_again_if_its_blob_was_lost() {
    let (world, undo) = edited();
    fs::remove_file(world.blob("edited")).unwrap();
    world.undo(world.entry(&undo)["id"].as_str().unwrap());
    assert_eq!(world.read("foo/SKILL.md"), "edited");
}

#[test]
fn nothing_changes_when_the_safety_capture_fails() {
    for (part, drift) in [("store/blobs", true), ("store/log", true), ("store/log", false), ("store", false)] {
        let (world, undo) = edited();
        let world = world.unprivileged();
        if drift {
            world.write("foo/scripts/run.sh", "unrecorded");
        }
        world.shell(&format!("chmod -R a-w {part}")).exits(0);
        world.refuses(&undo, 1, "safety capture failed");
        world.ok("log");
        world.shell("chmod -R u+w store").exits(0);
        world.ok(&undo);
    }
}

#[test]
fn not_even_force_overwrites_what_was_never_recorded() {
    let (world, undo) = edited();
    world.ok("config set max_file_bytes 100");
    world.write("foo/SKILL.md", [b'x'; 200]);
    world.refuses(&format!("{undo} --force"), 3, "in conflict").prints("ignored or unreadable");
}

#[test]
fn a_baseline_and_an_unknown_or_ambiguous_id_are_refused() {
    let world = World::with(&["foo"]);
    world.refuses(&format!("undo {} -y", world.json("log")[0]["id"].as_str().unwrap()), 1, "baseline");
    world.refuses("undo zz -y", 1, "no entry named zz");
    world.append_raw("{\"id\":\"zz1\"}\n{\"id\":\"zz2\"}\n");
    world.refuses("undo zz -y", 1, "zz1").warns("zz2");
}

#[test]
fn a_torn_last_line_swallows_no_entry_and_a_bad_byte_hides_none() {
    let (world, undo) = edited();
    world.append_raw("{\"id\":\"torn");
    world.ok("verify").prints("never acknowledged");
    let id = world.entry(&undo)["id"].take();
    assert_eq!(world.json("log")[0]["id"], id);
    world.assert_settled();
    world.shell("grep -r torn store/set-aside").exits(0);

    world.append_raw(b"{\"id\":\"\xff\"}\n");
    world.undo(id.as_str().unwrap());
    assert_eq!(world.ok("log --json").warns("log/00000001.jsonl:4").json().as_array().unwrap().len(), 4);
    world.run("verify").exits(1).prints("not UTF-8");
}

#[test]
fn verify_finds_an_edited_dropped_or_reordered_entry() {
    for script in ["2s/unknown/user/", "2d", "2{h;d};3G", "$s/unknown/user/", "$d", "1d"] {
        let (world, _) = edited();
        for text in ["three", "four"] {
            world.write("foo/SKILL.md", text);
            world.record();
        }
        world.ok("verify");
        world
            .shell(&format!("sed '{script}' store/log/*.jsonl > edited; cat edited > store/log/00000001.jsonl"))
            .exits(0);
        assert_eq!(world.run("verify --json").exits(1).json()["faults"][0]["kind"], "broken_chain", "{script}");
        world.write("foo/SKILL.md", "a later record does not hide it");
        world.ok("record");
        world.run("verify").exits(1);
        world.ok("verify --repair");
    }
}

#[test]
fn a_remote_that_would_lead_elsewhere_or_holds_credentials_is_not_saved() {
    let world = World::with(&["a"]);
    std::fs::create_dir_all(world.home.join("b#2")).unwrap();
    std::fs::create_dir_all(world.home.join("b")).unwrap();
    for command in ["remote set", "config set remote.url"] {
        world.refuses(&format!("{command} file://{}/b#2", world.home.display()), 2, "write it as %23");
        for (name, encoded) in [("b\t2", "%09"), ("b\\2", "%5C")] {
            world
                .shell(&format!("skledger {command} 'FILE://{}/{name}'", world.home.display()))
                .exits(2)
                .warns(encoded);
        }
        for url in ["file://user:secret@localhost/b", "file:///b?2"] {
            world.refuses(&format!("{command} {url}"), 1, "with no credentials in it");
        }
    }
    world.ok(&format!("remote set file://{}/b%232", world.home.display()));
    world.ok("sync");
    assert!(world.home.join("b#2/format.json").exists());

    let config = world.store.join("config.toml");
    std::fs::write(&config, std::fs::read_to_string(&config).unwrap().replace("%23", "#")).unwrap();
    world.ok(&format!("remote set file://{}/b#2", world.home.display()));
    world.ok("sync");
    let host = world.json("config get host");
    let new_machine = World::empty();
    new_machine.ok(&format!(
        "recover file://{}/b#2 --host {} --into skills -y",
        world.home.display(),
        host.as_str().unwrap()
    ));
    assert!(new_machine.has("a/SKILL.md"));
}
