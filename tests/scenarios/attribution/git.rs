//! What git does is not the work of whoever ran it.

use super::*;
use crate::world::{column, put};

const SKILLS: [&str; 7] = ["foo", "bar", "a", "b", "c", "d", "e"];

/// A repository whose branch `main` has `foo` and `bar`. The branch `work` is checked out. It has five skills more, and
/// another `bar`.
fn on_a_branch(init_flags: &str) -> World {
    let world = World::empty();
    put(&world.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.org\n");
    SKILLS.iter().for_each(|skill| world.add_skill(skill));
    let script = format!(
        "git init -qb main {init_flags}; git add skills/foo skills/bar; git commit -qm one
        git checkout -qb work; echo more >> skills/bar/SKILL.md; git add skills; git commit -qm two"
    );
    world.shell(&script).exits(0);
    world.ok("init skills");
    world
}

/// Runs `script`, records, and gives each entry as `ACTION SKILL`, with git's operation if it is git's.
fn recorded_after(world: &World, script: &str) -> Vec<String> {
    world.shell(script).exits(0);
    let describe = |entry: &Value| {
        let operation = entry["evidence"]["git"]["operation"].as_str().unwrap_or_default();
        format!("{} {} {operation}", entry["action"].as_str().unwrap(), entry["skill"].as_str().unwrap()).trim().into()
    };
    world.json("record")["entries"].as_array().unwrap().iter().map(describe).collect()
}

fn is_all_gits(entries: &[String], operation: &str) -> bool {
    !entries.is_empty() && entries.iter().all(|entry| entry.ends_with(operation))
}

#[test]
fn undoing_a_session_that_switched_branches_changes_only_what_it_spoilt() {
    for in_one_call in [false, true] {
        let world = on_a_branch("");
        let session = Session::of(&world, "claude", "s");
        if in_one_call {
            session.runs("echo spoilt > skills/foo/SKILL.md; git checkout -q main");
        } else {
            session.runs("echo spoilt > skills/foo/SKILL.md");
            session.runs("git checkout -q main");
        }
        assert!(!world.ok("status").err.contains("deleted at once"));
        world.ok("log").prints("git checkout");
        world.changes_nothing("restore --all -y").exits(0).warns("--with-git");

        world.undo("--last").warns("what git did is left out");
        assert_eq!(world.shell("git status --porcelain skills").out, "");
        world.changes_nothing("undo --last -y").exits(0).prints("Nothing to do");

        world.undo("--session s --with-git");
        assert!(world.has("a/SKILL.md") && world.read("bar/SKILL.md").ends_with("more\n"));
        world.assert_settled();
    }
}

#[test]
fn gits_deletions_come_back_when_they_are_named_or_asked_for() {
    let world = on_a_branch("");
    let baseline = column(&world.json("log"), "id")[0].clone();
    world.shell("rm -r skills/foo; skledger record; git checkout -q main").exits(0);
    let recorded = world.ok("--json record");
    assert_eq!(recorded.err, "");
    let entries = recorded.json()["entries"].take();

    world.changes_nothing(&format!("undo --batch {} -y", column(&entries, "batch")[0])).exits(0).warns("--with-git");
    world.ok(&format!("restore --all --at {baseline} --dry-run")).warns("files of another commit");
    world.ok("restore --all -y").warns("--with-git");
    assert!(world.has("foo") && !world.has("a"));
    world.undo(&column(&entries, "id")[0]);
    world.ok("restore b -y");
    assert!(world.has("a") && world.has("b") && !world.has("c"));
    world.ok("restore --all --with-git -y");
    assert!(world.has("c"));
}

#[test]
fn checkouts_resets_merges_and_pulls_are_gits_however_refs_and_lines_are_stored() {
    let has_reftables = World::empty().shell("git init -q --ref-format=reftable").code == 0;
    for flags in ["", "--separate-git-dir=elsewhere", if has_reftables { "--ref-format=reftable" } else { "" }] {
        let world = on_a_branch(flags);
        // Without a reflog file, entries can only be told apart by their seconds.
        let pause = if flags.contains("reftable") { "sleep 1.1" } else { "true" };
        let steps = [
            ("git checkout -q main", "checkout"),
            ("git merge -q work", "merge"),
            ("git reset -q --hard HEAD~", "reset"),
            ("git config core.autocrlf true; git merge -q --no-ff -m join work", "merge"),
            (
                "git clone -q . copy; cd copy; git rm -rq skills/a; git commit -qm less; cd ..; git pull -q copy main",
                "pull",
            ),
        ];
        for (script, operation) in steps {
            let entries = recorded_after(&world, &format!("{pause}; {script}"));
            assert!(is_all_gits(&entries, operation), "{flags} {script}: {entries:?}");
        }
        world.assert_settled();
    }
}

#[test]
fn what_was_committed_since_the_last_scan_or_never_at_all_is_not_gits() {
    let world = on_a_branch("");
    let cases = [
        ("git rm -rq skills/a; git commit -qm less; git checkout -qb next", "delete a"),
        (
            "git checkout -qb side; git rm -rq skills/b; git commit -qm less; git checkout -q next; git merge -q side",
            "delete b",
        ),
        ("git revert --no-edit HEAD; git reset -q --hard", "create b"),
        ("git checkout -q main; git checkout -q next; rm -r skills/c", "delete c"),
        ("git reset -q --hard", "create c"),
    ];
    for (script, entry) in cases {
        assert_eq!(recorded_after(&world, script), [entry], "{script}");
    }
    assert_eq!(recorded_after(&world, "echo uncommitted > skills/bar/SKILL.md"), ["edit bar"]);
    let entries = recorded_after(&world, "git checkout -qf main");
    assert_eq!(entries.last().unwrap(), "edit bar");
    assert!(is_all_gits(&entries[..entries.len() - 1], "checkout"), "{entries:?}");
}

#[test]
fn one_skill_with_a_change_of_each_gets_two_entries_that_are_undone_apart() {
    let world = on_a_branch("");
    let entries = recorded_after(&world, "echo mine > skills/bar/references/a.md; git checkout -q main");
    assert_eq!(entries[entries.len() - 2..], ["edit bar checkout", "edit bar"]);
    world.undo(&column(&world.json("log"), "id")[0]);
    assert_eq!(world.shell("git status --porcelain skills").out, "");
}

#[test]
fn a_root_that_is_not_on_the_branch_is_no_loss() {
    let world = on_a_branch("");
    world.shell("git switch -q --orphan empty; git commit -q --allow-empty -m none; git checkout -q work").exits(0);
    assert_eq!(recorded_after(&world, "true"), [""; 0]);
    world.shell("git checkout -q empty").exits(0);
    for command in ["status", "record", "status"] {
        assert_eq!(world.ok(command).err, "", "{command}");
    }
}

#[test]
fn git_runs_only_when_a_root_in_a_repository_has_changed_and_its_absence_costs_only_the_mark() {
    let mut world = on_a_branch("");
    world.shell("git commit -q --allow-empty -m nothing").exits(0);
    world.shell("mkdir bin; printf '#!/bin/sh\\necho >> ~/ran; exit 1\\n' > bin/git; chmod +x bin/git").exits(0);
    let with_broken_git =
        format!("{}/bin:{}", world.home.display(), crate::world::binary().parent().unwrap().display());
    world.variables.push(("PATH", with_broken_git.clone()));
    world.ok("record");
    world.write("foo/SKILL.md", "edited");
    world.record();
    assert!(!world.has("../ran"));

    world.variables.pop();
    world.shell("git checkout -q main").exits(0);
    world.variables.push(("PATH", with_broken_git));
    world.ok("record").warns("deleted at once");
    assert!(world.has("../ran"));
}

#[test]
fn once_gits_work_is_recorded_by_any_command_the_same_change_again_is_not_gits() {
    for recording in ["restore a -y", "record skills/a; skledger restore a -y"] {
        let world = on_a_branch("");
        world.shell(&format!("git checkout -q main; skledger {recording}")).exits(0);
        assert_eq!(recorded_after(&world, "rm -r skills/a"), ["delete a"], "{recording}");
    }
}

#[test]
fn a_checkout_is_gits_although_its_reflog_has_been_rewritten() {
    let world = on_a_branch("");
    let script = "git checkout -q main; git reflog delete HEAD@{3}; git gc -q";
    assert!(is_all_gits(&recorded_after(&world, script), "checkout"));
}

#[test]
fn undo_last_stops_at_a_session_that_only_ran_git() {
    let world = on_a_branch("");
    Session::of(&world, "claude", "older").runs("echo good >> skills/foo/SKILL.md");
    Session::of(&world, "claude", "newer").runs("git checkout -q main");
    world.changes_nothing("undo --last -y").exits(0).warns("--with-git").warns("--session");
    assert_eq!(world.json("undo --last --with-git -y")["session"], "newer");
    assert_eq!(world.json("undo --last -y")["session"], "older");
}

#[test]
fn an_undo_warns_if_git_had_changed_the_same_file_unseen() {
    let world = on_a_branch("");
    Session::of(&world, "claude", "s")
        .runs("git checkout -q main; echo spoilt >> skills/bar/SKILL.md; git stash -q; git stash pop -q");
    world.undo("--last").warns("git changed files of bar");

    let world = on_a_branch("");
    Session::of(&world, "claude", "s")
        .runs("git checkout -qb redo; git reset -q --soft HEAD~; echo spoilt >> skills/bar/SKILL.md");
    assert_eq!(world.undo("--last").err, "");
}
