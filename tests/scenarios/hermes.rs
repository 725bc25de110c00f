//! Hermes Agent's ledger, blobs and backups.

use std::collections::BTreeMap;
use std::fs;

use ledger_core::Digest;
use serde_json::{Value, json};

use crate::world::{World, chmod, column, manifest, put, snapshot};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Appends a row and its blobs as Hermes would, with the world's home as its own.
fn row(world: &World, prefix: &str, (id, action, skill): (&str, &str, &str), before: Files, after: Files) {
    let item = |(path, text): &(&str, &str)| {
        put(&world.home.join(".curator_backups/blobs").join(Digest::of(text).to_string()), text);
        let path = if path.starts_with('/') { path.to_string() } else { format!("{prefix}{path}") };
        json!({"path": if prefix.contains('\\') { path.replace('/', "\\") } else { path }, "sha256": Digest::of(text)})
    };
    let [before, after] = [before, after].map(|files| files.iter().map(item).collect::<Value>());
    let ts = "2026-09-02T00:00:00.000001+00:00";
    append(world, &json!({"id": id, "ts": ts, "actor": "curator", "action": action, "skill": skill, "evidence": {"session_id": "h"}, "before": before, "after": after}).to_string());
}

fn append(world: &World, line: &str) {
    let earlier = fs::read_to_string(world.root.join(".curator_ledger.jsonl")).unwrap_or_default();
    world.write(".curator_ledger.jsonl", format!("{earlier}{line}\n"));
}

fn back_up(world: &World, stamp: &str, more: &str) {
    world
        .shell(&format!(
            "cd skills; mkdir -p .curator_backups/{stamp}; tar -czPf .curator_backups/{stamp}/skills.tar.gz * {more}"
        ))
        .exits(0);
}

fn here(world: &World) -> String {
    format!("{}/", world.root.display())
}

#[test]
fn old_rows_of_a_moved_or_windows_home_are_listed_and_undone_and_bad_ones_counted() {
    for prefix in ["/home/skills/old/.hermes/skills/", r"C:\Users\Zoë\AppData\Local\hermes\skills\"] {
        let world = World::empty();
        world.write("ops/foo/SKILL.md", "new");
        chmod(&world.root.join("ops/foo/SKILL.md"), 0o600);
        row(&world, prefix, ("r1", "patch", "foo"), &[("ops/foo/SKILL.md", "old")], &[("ops/foo/SKILL.md", "new")]);
        append(&world, "{broken");
        let doubled = [("ops/s/SKILL.md", "s"), ("ops/s/run", "#!/bin/sh"), ("ops/s/ops/s/SKILL.md", "s")];
        row(&world, prefix, ("r2", "delete", "s"), &doubled, &[]);
        row(&world, prefix, ("r3", "edit", "x"), &[("/etc/x/SKILL.md", "outside")], &[]);
        row(&world, prefix, ("r4", "delete", "y"), &[("y/SKILL.md", "lost")], &[]);
        fs::remove_file(world.home.join(".curator_backups/blobs").join(Digest::of("lost").to_string())).unwrap();

        let hermes = world.files();
        let report = world.json("import hermes .");
        assert_eq!(
            report["problems"],
            json!({"doubled paths": 1, "malformed rows": 1, "missing blobs": 1, "paths outside the skills folder": 1})
        );
        assert_eq!(
            (&report["imported"], &world.json("import hermes .")["entries"], world.files()),
            (&json!(4), &json!([]), hermes)
        );
        for name in ["foo", "ops/foo", "ops/s"] {
            assert_eq!(
                world.json(&format!("log --skill {name} --actor curator")).as_array().unwrap().len(),
                1,
                "{name}"
            );
        }
        let first = world.json("show r1");
        assert_eq!(
            [&first["imported"], &first["ts"], &first["skill"]],
            [&json!(true), &json!("2026-09-02T00:00:00.000001+00:00"), &json!("foo")]
        );

        world.undo("r1 r2");
        let modes: Vec<_> = ["ops/foo/SKILL.md", "ops/s/SKILL.md", "ops/s/run"]
            .iter()
            .map(|path| world.files()[std::path::Path::new(path)][5..8].to_owned())
            .collect();
        assert!(modes == ["600", "644", "755"] && world.read("ops/foo/SKILL.md") == "old" && !world.has("ops/s/ops"));
        world.refuses("undo r3 -y", 1, "outside");
        world.refuses("undo r4 -y", 1, "missing blob");
        world.assert_settled();
    }
}

#[test]
fn a_curators_new_rows_are_recorded_once_as_its_own_and_an_archive_is_undone_exactly() {
    let world = World::empty();
    world.add_skill("dev/plan");
    world.link("dev/plan/link", "SKILL.md");
    chmod(&world.root.join("dev/plan/SKILL.md"), 0o600);
    world.ok("init skills");
    back_up(&world, "2026-09-01T00-00-00Z", "");
    world.write("dev/plan/SKILL.md", "patched");
    row(
        &world,
        &here(&world),
        ("p", "patch", "plan"),
        &[("dev/plan/SKILL.md", &manifest("dev/plan"))],
        &[("dev/plan/SKILL.md", "patched")],
    );
    let before = snapshot(&world.root.join("dev"));

    let files = |folder: &str| {
        ["SKILL.md", "references/a.md", "scripts/run.sh"]
            .map(|name| (format!("{folder}/{name}"), world.read(&format!("dev/plan/{name}"))))
    };
    let (old, new) = (files("dev/plan"), files(".archive/plan"));
    let [old, new] = [&old, &new].map(|files| files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    world.rename("dev/plan", ".archive/plan");
    row(
        &world,
        &here(&world),
        ("a", "archive", "plan"),
        &[&old[..], &[("dev/plan/dev/plan/SKILL.md", "x")]].concat(),
        &new,
    );
    row(&world, &here(&world), ("echo", "delete", "plan"), &old, &[]);
    let entries = world.json("record")["entries"].take();
    assert_eq!(
        [column(&entries, "id"), column(&entries, "actor"), column(&entries, "imported")],
        [["p", "a"], ["curator"; 2], ["null"; 2]]
    );
    world.undo("a");
    assert!(snapshot(&world.root.join("dev")) == before && !world.has(".archive"));

    // Hermes trims its ledger, then writes a row that does not start from what we recorded.
    world.shell("sed 1d skills/.curator_ledger.jsonl > cut; cat cut > skills/.curator_ledger.jsonl").exits(0);
    row(
        &world,
        &here(&world),
        ("late", "patch", "plan"),
        &[("dev/plan/SKILL.md", "a hand edit")],
        &[("dev/plan/SKILL.md", "patched")],
    );
    assert_eq!(world.entry("record")["imported"], true);
}

#[test]
fn a_hollow_delete_is_completed_from_the_right_backup_with_only_its_own_good_members() {
    let world = World::empty();
    ["ops/web", "web/other", "deploy/web"].iter().for_each(|skill| world.add_skill(skill));
    world.write("ops/web/unwanted.md", "removed on purpose");
    put(&world.home.join("web/evil"), "evil");
    back_up(&world, "2026-09-01T00-00-00Z", &format!("../web/evil {}/web/evil", world.home.display()));
    world.write("ops/web/later.md", "only in a backup that is newer than the delete");
    back_up(&world, "2026-09-03T00-00-00Z", "");
    ["ops/web/unwanted.md", "ops/web/later.md"].iter().for_each(|path| world.remove(path));
    world.write("ops/web/SKILL.md", "newer than the backup");
    let whole = snapshot(&world.root.join("ops"));
    ["ops", "web", "deploy"].iter().for_each(|path| world.remove(path));
    row(&world, &here(&world), ("rm", "remove_file", "web"), &[("ops/web/unwanted.md", "removed on purpose")], &[]);
    row(&world, &here(&world), ("del", "delete", "web"), &[("ops/web/SKILL.md", "newer than the backup")], &[]);
    world.ok("init skills").prints("Imported 2 rows");
    assert_eq!(world.json("undo del --exact --dry-run")["plan"].as_array().unwrap().len(), 3);
    world.ok("restore web -y").prints("fill");
    assert!(snapshot(&world.root.join("ops")) == whole && !world.has("web") && !world.has("deploy"));
}

#[test]
fn a_scanned_delete_takes_what_the_store_never_saw_from_the_backup_at_once() {
    let world = World::empty();
    world.add_skill("foo");
    back_up(&world, "2020-01-01T00-00-00Z", "");
    world.remove("foo/scripts");
    world.ok("init skills");
    world.remove("foo/references");
    world.record();
    world.wait("2h");
    world.remove("foo");
    world.record();
    world.remove(".curator_backups");
    world.ok("restore foo -y");
    assert!(world.has("foo/scripts/run.sh") && !world.has("foo/references"));
}

#[test]
fn an_export_reads_back_and_is_not_imported_twice() {
    let world = World::with(&["dev/foo"]);
    world.write("dev/foo/SKILL.md", "é");
    let id = world.record();
    assert_eq!(world.json("export hermes .")["rows"], 1);
    let line = world.read(".curator_ledger.jsonl");
    assert!(
        line.starts_with(&format!("{{\"id\": \"{id}\", \"ts\": \""))
            && line.contains("+00:00\", \"actor\": \"agent\", \"action\": \"edit\", \"skill\": \"foo\"")
    );
    world.run("export hermes .").exits(1).warns("already has a ledger");
    world.ok("record");
    assert_eq!(column(&world.json("log --action edit"), "id"), [&*id]);
    world.ok("import hermes . --store second");
    world.undo(&format!("{id} --store second"));
    assert_eq!(world.read("dev/foo/SKILL.md"), manifest("dev/foo"));
}

#[test]
#[ignore = "needs SKLEDGER_FIXTURES"]
fn interoperates_with_a_home_that_hermes_wrote() {
    let fixtures = crate::world::fixtures().display().to_string();
    let expected: Value =
        serde_json::from_slice(&fs::read(format!("{fixtures}/hermes-home-a.expected.json")).unwrap()).unwrap();
    for rollback in expected["rollbacks"].as_array().unwrap() {
        let world = World::empty();
        world.shell(&format!("tar -xzf '{fixtures}/hermes-home-a.tar.gz'")).exits(0);
        assert_eq!(world.json("import hermes .")["problems"], json!({}));
        let mut log = world.json("log --limit 0");
        log.as_array_mut().unwrap().retain(|entry| entry["imported"] == true);
        ["id", "action", "actor", "skill"]
            .iter()
            .for_each(|key| assert_eq!(column(&log, key), column(&expected["entries"], key)));
        world.undo(rollback["id"].as_str().unwrap());
        let is_listed = |path: &String| {
            world.root.join(path).is_file() && !path.starts_with(".curator") && !path.starts_with(".locks")
        };
        let paths = world.files().into_keys().map(|path| path.to_str().unwrap().to_owned()).filter(is_listed);
        let files: BTreeMap<_, _> =
            paths.map(|path| (path.clone(), Digest::of(fs::read(world.root.join(path)).unwrap()))).collect();
        assert_eq!(json!(files), rollback["files"], "{}", rollback["id"]);
    }
}

#[test]
fn a_row_about_a_skill_that_no_scan_had_seen_yet_is_undone_without_force() {
    let world = World::with(&["other"]);
    world.write(".curator_ledger.jsonl", "");
    world.ok("import hermes .");
    world.write("foo/SKILL.md", "new");
    row(&world, &here(&world), ("r1", "patch", "foo"), &[("foo/SKILL.md", "old")], &[("foo/SKILL.md", "new")]);
    world.ok("record");
    world.undo("r1");
    assert_eq!(world.read("foo/SKILL.md"), "old");
}

#[test]
fn a_change_that_a_scan_records_before_its_row_comes_is_shown_once_under_the_rows_name() {
    let world = World::with(&["ops/foo", "bar", "gone"]);
    let original = world.files();
    let old = manifest("ops/foo");
    world.write("ops/foo/SKILL.md", "new");
    let id = world.record();
    world.write("bar/SKILL.md", "by hand");
    world.rename("gone", ".archive/gone");
    world.ok("record");
    row(&world, &here(&world), ("r1", "patch", "foo"), &[("ops/foo/SKILL.md", &old)], &[("ops/foo/SKILL.md", "new")]);
    let gone = manifest("gone");
    row(
        &world,
        &here(&world),
        ("r2", "archive", "gone"),
        &[("gone/SKILL.md", &gone)],
        &[(".archive/gone/SKILL.md", &gone)],
    );
    row(&world, &here(&world), ("r3", "delete", "gone"), &[("gone/SKILL.md", &gone)], &[]);
    assert_eq!(column(&world.json("record")["entries"], "skill"), [""; 0]);

    let log = world.json("log -n 4");
    assert_eq!(column(&log, "skill"), ["bar", "gone", "ops/foo", "ops/foo"]);
    assert_eq!(column(&log, "actor")[..3], ["unknown", "curator", "curator"]);
    for filter in ["--skill foo --actor curator", "--session h --path ops", "--agent hermes --action edit"] {
        assert_eq!(column(&world.json(&format!("log {filter}")), "id"), [&*id], "{filter}");
    }
    assert_eq!(column(&world.json("log --actor unknown"), "skill"), ["bar"]);
    assert_eq!(world.json(&format!("show {id}"))["actor"], "curator");

    world.undo("--session h");
    world.write("bar/SKILL.md", manifest("bar"));
    world.remove(".curator_ledger.jsonl");
    assert_eq!(world.files(), original);
    world.ok("verify");
}

#[test]
fn rows_that_hermes_trims_before_they_are_read_give_one_warning_also_through_a_hook() {
    for is_hooked in [false, true] {
        let world = World::with(&["foo"]);
        let edit = |id: &str, old: &str, new: &str| {
            world.write("foo/SKILL.md", new);
            row(&world, &here(&world), (id, "edit", "foo"), &[("foo/SKILL.md", old)], &[("foo/SKILL.md", new)]);
        };
        edit("r1", &manifest("foo"), "one");
        edit("r2", "one", "two");
        world.ok("record");
        world.shell("sed -i 1d skills/.curator_ledger.jsonl").exits(0);
        assert_eq!(world.ok("record").err, "");

        edit("r3", "two", "three");
        edit("r4", "three", "four");
        world.shell("sed -i '1,2d; s/2026-09-02/2026-09-03/' skills/.curator_ledger.jsonl").exits(0);
        if is_hooked {
            crate::hooks::claude(&world, "Stop", "s");
        }
        world.ok(if is_hooked { "status" } else { "record" }).warns("dropped before they could be read");
        assert_eq!(world.ok("record").err + &world.ok("status").err, "");
    }
}

#[test]
fn a_plan_that_is_asked_about_knows_of_rows_that_no_scan_has_read_and_a_dry_run_warns() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "new");
    row(
        &world,
        &here(&world),
        ("r1", "patch", "foo"),
        &[("foo/SKILL.md", &manifest("foo"))],
        &[("foo/SKILL.md", "new")],
    );
    world.changes_nothing("undo --last --dry-run").warns("new rows");
    world.ok("sessions").warns("new rows");
    crate::world::Terminal::start(world.command("undo --last")).answer("y").exits(0);
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
}

#[test]
fn undo_last_takes_back_late_rows_that_one_scan_had_recorded_together() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "second");
    world.record();
    let file = "foo/SKILL.md";
    row(&world, &here(&world), ("r1", "patch", "foo"), &[(file, &manifest("foo"))], &[(file, "first")]);
    row(&world, &here(&world), ("r2", "patch", "foo"), &[(file, "first")], &[(file, "second")]);
    world.undo("--last");
    assert_eq!(world.read(file), manifest("foo"));
}

#[test]
fn an_uncertain_entry_that_a_row_has_claimed_is_certain_for_an_undo_by_id() {
    let world = World::with(&["foo"]);
    let session = crate::attribution::Session::of(&world, "claude", "s");
    session.around(crate::attribution::shell("sleep 4"), "printf new > skills/foo/SKILL.md");
    let id = column(&world.json("log"), "id")[0].clone();
    row(
        &world,
        &here(&world),
        ("r1", "patch", "foo"),
        &[("foo/SKILL.md", &manifest("foo"))],
        &[("foo/SKILL.md", "new")],
    );
    world.undo(&format!("{id} --certain"));
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
}

#[test]
fn a_session_from_before_tracking_is_not_the_last_however_late_it_is_imported() {
    let world = World::empty();
    world.set_time("2026-12-01T10:00:00Z");
    world.shell("mkdir -p own/bar; echo one > own/bar/SKILL.md").exits(0);
    world.ok("init own");
    crate::attribution::Session::of(&world, "claude", "today").runs("echo two > own/bar/SKILL.md");
    world.write("foo/SKILL.md", "new");
    row(&world, &here(&world), ("r1", "patch", "foo"), &[("foo/SKILL.md", "old")], &[("foo/SKILL.md", "new")]);
    world.ok("root add skills");
    assert_eq!(column(&world.json("sessions"), "session"), ["today", "h"]);
    assert_eq!(world.json("undo --last -y")["session"], "today");
}
