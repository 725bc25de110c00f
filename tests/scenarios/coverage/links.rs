//! What the user's links lead to.

use super::*;
use crate::world::snapshot;

#[test]
fn an_edit_through_a_linked_manifest_is_seen_and_nothing_beside_it_is_read() {
    let world = home_with(&[".claude/skills/x"]);
    world.write("dotfiles/x.md", manifest("x"));
    world.write("dotfiles/netrc", "PRIVATE");
    world.link(".claude/skills/x/SKILL.md", "../../../dotfiles/x.md");
    world.ok("init");
    world.ok("trust verify");

    world.write(".claude/skills/x/SKILL.md", "edited");
    world.run("trust verify").exits(1).prints("has changed since it was approved");
    let id = world.record();
    assert_eq!(world.json("log --skill x")[0]["id"], id);
    world.undo(&id);
    assert_eq!(world.read("dotfiles/x.md"), manifest("x"));
    world.ok("trust verify");

    world.ok(&format!("diff {id} --skill x")).prints("-edited");
    world.ok(&format!("restore x --at {id} -y"));
    assert_eq!(world.read("dotfiles/x.md"), "edited");
    world.write("dotfiles/x.md", manifest("x"));
    world.record();

    world.remove("dotfiles/x.md");
    world.ok("restore x -y");
    assert_eq!(world.read(".claude/skills/x/SKILL.md"), manifest("x"));
    assert!(!world.blob("PRIVATE").exists());
}

#[test]
fn a_link_to_a_skill_is_followed_by_itself_and_any_other_is_a_gap() {
    let world = hooked_claude();
    world.add_skill("dotfiles/x");
    world.write("documents/tax.txt", "PRIVATE");
    tool_call(&world, "", "ln -s ~/dotfiles/x .claude/skills/; ln -s ~/documents .claude/skills/mine/data");
    assert_eq!(tracked(&world), [".claude/skills", "dotfiles/x"]);
    world.run("doctor --fix -y").exits(1);
    assert_eq!(gaps(&world), ["untracked_link documents"]);
    assert!(!world.blob("PRIVATE").exists());

    run_the_fix(&world);
    assert_no_gaps(&world);
}

#[test]
fn a_hook_tracks_a_links_target_that_is_made_after_the_link() {
    let world = hooked_claude();
    tool_call(&world, "", "ln -s ~/dotfiles/x .claude/skills/");
    tool_call(&world, "", &write_skill("dotfiles/x"));
    assert_eq!(tracked(&world), [".claude/skills", "dotfiles/x"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_hook_tracks_the_target_of_a_link_that_is_recorded_while_it_waits() {
    let world = hooked_claude();
    world.add_skill("dotfiles/x");
    world.link(".claude/skills/x", "../../dotfiles/x");
    world.write("trace", "");
    let slowly = "-P $HOME/store/log/00000001.jsonl -e trace=pwrite64 -e inject=pwrite64:delay_enter=400ms:when=1";
    std::thread::scope(|scope| {
        scope.spawn(|| world.shell(&format!("strace -f -o trace {slowly} skledger snapshot create start")).exits(0));
        world.shell("timeout 60 sh -c 'until grep -q pwrite64 trace; do sleep 0.01; done'").exits(0);
        event_in(&world, "PreToolUse", world.home.to_str());
    });
    world.eventually("root list", |roots| roots[1].is_object());
    assert_eq!(tracked(&world), [".claude/skills", "dotfiles/x"]);
}

#[test]
fn a_skills_link_that_is_repointed_is_an_edit_and_its_new_target_is_tracked() {
    let world = hooked_claude();
    world.add_skill("old/x");
    world.add_skill("new/x");
    tool_call(&world, "", "ln -s ~/old/x .claude/skills/");
    tool_call(&world, "", "ln -sfn ~/new/x .claude/skills/x");
    assert_eq!(column(&world.json("log --root claude --action edit"), "skill"), ["x"]);
    assert_eq!(tracked(&world), [".claude/skills", "new/x", "old/x"]);

    world.ok("root remove new/x");
    world.ok("status").prints("Removed on purpose, and so not tracked: ~/.claude/skills/x.");
}

#[test]
fn a_roots_link_that_is_replaced_repointed_or_removed_is_a_gap_that_its_fix_closes() {
    let changes = [
        "rm .claude/skills; cp -a dotfiles .claude/skills",
        "cp -a dotfiles other; ln -sfn ~/other .claude/skills",
        "rm .claude/skills",
    ];
    for change in changes {
        let world = home_with(&[".claude"]);
        world.add_skill("dotfiles/x");
        world.link(".claude/skills", "../dotfiles");
        world.ok("init");
        world.ok("hook install -y");
        world.shell(change).exits(0);
        assert_eq!(gaps(&world), ["root_bypassed .claude/skills"], "{change}");
        world.ok("record");
        assert_eq!(gaps(&world), ["root_bypassed .claude/skills"], "{change}");

        run_the_fix(&world);
        assert_no_gaps(&world);
        world.write(".claude/skills/x/references/a.md", "edited");
        let entry = world.entry("record");
        assert_eq!([&entry["root"], &entry["action"]], ["claude", "edit"], "{change}");
    }
}

/// Builds a read-only generation with six skills, and points Claude's folder or each of its skills at that.
fn switch_generation(world: &World, hash: &str, link: &str) {
    for skill in ["a", "b", "c", "d", "e", "f"] {
        world.write(&format!("nix/store/{hash}-skills/{skill}/SKILL.md"), manifest(skill) + hash);
    }
    world.shell(&format!("new=~/nix/store/{hash}-skills; chmod -R a-w $new; {link}")).exits(0);
}

#[test]
fn a_package_store_is_never_written_to_and_its_old_generations_raise_no_alarm() {
    for link in ["ln -sfn $new .claude/skills", "mkdir -p .claude/skills; ln -sfn $new/* .claude/skills/"] {
        let world = home_with(&[".claude"]);
        switch_generation(&world, "111", link);
        world.ok("init");
        world.ok("hook install -y");
        let roots = column(&world.json("root list"), "name");

        switch_generation(&world, "222", link);
        world.shell("chmod -R u+w nix/store/111-skills; rm -r nix/store/111-skills").exits(0);
        assert_eq!(world.ok("record").err, "", "{link}");
        assert_eq!(world.json("list --deleted"), json!([]), "{link}");
        assert_eq!(column(&world.json("root list"), "name"), roots);
        world.ok("log --skill a -p").prints("+222");
        assert_no_gaps(&world);

        let before = snapshot(&world.home.join("nix"));
        let edit = world.json("log --grep 222 --action edit")[0]["id"].take();
        world.run("skill patch a --old 222 --new 333").exits(1).warns("read-only");
        world.run(&format!("undo {} -y --force", edit.as_str().unwrap()));
        assert_eq!(snapshot(&world.home.join("nix")), before, "{link}");
        if link.contains('*') {
            let repointed = world.json("log --root claude -n 1")[0]["id"].take();
            world.undo(repointed.as_str().unwrap()).warns("may be gone");
            assert!(gaps(&world)[0].starts_with("root_bypassed"));
            run_the_fix(&world);
            assert_no_gaps(&world);
        }
        world.shell("chmod -R u+w nix").exits(0);
    }
}

#[test]
fn a_linked_skill_that_was_only_made_read_only_comes_back_when_it_is_deleted() {
    let world = home_with(&[".claude/skills"]);
    world.add_skill("dotfiles/x");
    world.shell("chmod 555 dotfiles/x; ln -s ~/dotfiles/x .claude/skills/; skledger init").exits(0);
    world.shell("chmod 755 dotfiles/x; rm -r dotfiles/x").exits(0);
    world.ok("record").warns("deleted");
    world.ok("restore --all -y");
    assert!(world.has(".claude/skills/x/scripts/run.sh"));
    chmod(&world.home.join("dotfiles/x"), 0o755);
}

#[test]
fn a_projects_skill_that_the_user_links_to_is_scanned_everywhere_and_verified() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/x");
    world.write("other/readme", "");
    tool_call(&world, "app", "ln -s ~/app/.claude/skills/x ~/.claude/skills/");
    world.ok("trust approve x -y");
    world.ok("trust verify");

    tool_call(&world, "other", "echo more >> ~/.claude/skills/x/SKILL.md");
    assert_eq!(column(&world.json("log --action edit"), "actor"), ["agent"]);
    world.run("trust verify").exits(1);
}

#[test]
fn a_link_in_place_of_an_awaited_folder_is_followed_only_to_skills() {
    for (file, is_followed) in [("x/SKILL.md", true), ("tax.txt", false)] {
        let world = home_with(&[".claude"]);
        world.ok("init");
        world.write(&format!("target/{file}"), "CONTENT");
        tool_call(&world, "", "ln -s ~/target .claude/skills");
        assert_eq!(world.blob("CONTENT").exists(), is_followed);
        assert_eq!(gaps(&world).contains(&"untracked_folder .claude/skills".into()), !is_followed);
    }
}

#[test]
fn a_linked_skill_is_approved_by_the_name_that_quarantined_it() {
    for target in ["dotfiles/x", ".agents/skills/x"] {
        let world = home_with(&[".claude/skills"]);
        world.add_skill(target);
        world.link(".claude/skills/x", world.home.join(target));
        world.ok("init");
        world.ok("trust quarantine x -y");
        assert!(!world.has(".claude/skills/x/SKILL.md"));
        world.ok("trust approve x -y");
        assert!(world.has(".claude/skills/x/SKILL.md"), "{target}");
    }
}
