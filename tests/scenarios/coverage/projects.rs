//! The projects that a hooked agent works in. They may be somebody else's.

use super::*;
use crate::trust::level;
use crate::world::snapshot;

#[test]
fn a_skill_that_an_agent_removes_in_an_unknown_project_comes_back() {
    let world = hooked_claude();
    world.shell("mkdir -p app/.git app/src tree; echo 'gitdir: ../app/.git/worktrees/tree' > tree/.git").exits(0);
    let skills = ["app/.claude/skills/deploy", "app/packages/web/.claude/skills/build", "tree/.agents/skills/review"];
    for skill in skills {
        world.add_skill(skill);
    }
    let files = || ["app", "tree"].map(|project| snapshot(&world.home.join(project)));
    let before = files();

    tool_call(&world, "app/src", "rm -r ../.claude/skills/deploy ../packages/web/.claude");
    tool_call(&world, "tree", "rm -r .agents/skills/review");
    assert_eq!(column(&world.json("log --action delete"), "actor"), ["agent"; 3]);
    for name in ["deploy", "build", "review"] {
        world.ok(&format!("restore {name} -y"));
    }
    assert_eq!(files(), before);
}

#[test]
fn a_projects_first_skill_is_the_work_of_the_call_that_made_it() {
    let world = hooked_claude();
    world.shell("mkdir -p app/.git").exits(0);
    tool_call(&world, "app", &write_skill(".claude/skills/new"));
    assert_eq!(column(&world.json("log --session s1"), "action"), ["create"]);
    world.ok("undo --session s1 -y");
    assert!(!world.has("app/.claude/skills/new"));
}

#[test]
fn a_working_folder_that_is_relative_missing_or_no_text_adds_nothing() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    let whole = |path: &str| json!(world.home.join(path));
    let odd = [json!("app"), json!("./app"), json!(""), json!(7), json!("/a\0b"), Value::Null];
    for folder in odd.into_iter().chain([whole("app/missing"), whole("app/.claude/skills/deploy/SKILL.md")]) {
        event_in(&world, "PreToolUse", folder.clone());
        event_in(&world, "PostToolUse", folder.clone());
        assert_eq!(tracked(&world), [".claude/skills"], "{folder}");
    }
}

#[test]
fn no_link_leads_a_hook_out_of_a_project() {
    let layouts = [
        "mkdir .claude; ln -s ../../private .claude/skills",
        "ln -s ../outside .claude",
        "mkdir -p .claude/skills; ln -s ../../../private/x .claude/skills/x",
        "mkdir -p .claude/skills/x; ln -s ../../../../private/x/SKILL.md .claude/skills/x/",
        "mkdir .claude; ln -s .. .claude/skills",
    ];
    for layout in layouts {
        let world = hooked_claude();
        world.write("private/x/SKILL.md", "PRIVATE");
        world.write("outside/skills/x/SKILL.md", "PRIVATE");
        world.write("app/notes.txt", "PRIVATE");
        world.shell(&format!("cd app; mkdir .git; {layout}")).exits(0);

        tool_call(&world, "app", "true");
        world.ok("record");
        world.run("doctor --fix -y").exits(1);
        assert!(!world.blob("PRIVATE").exists(), "{layout}");
        assert!(matches!(&gaps(&world)[..], [gap] if gap.starts_with("untracked_")), "{layout}");
    }
}

#[test]
fn a_found_root_is_neither_uploaded_nor_approved_until_it_is_adopted() {
    let world = hooked_claude();
    world.write("app/.claude/skills/deploy/SKILL.md", "first");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    let is_uploaded = |text: &str| {
        let name = ledger_core::Digest::of(text).to_string();
        snapshot(&world.home.join("bucket")).keys().any(|path| path.ends_with(&name))
    };
    tool_call(&world, "app", "printf second > .claude/skills/deploy/SKILL.md");
    world.ok("snapshot create all");
    world.ok("sync");
    assert!(
        is_uploaded(&world.read(".claude/skills/mine/SKILL.md")) && !is_uploaded("first") && !is_uploaded("second")
    );
    world.ok("verify --remote");
    assert_eq!(level(&world, "deploy"), "quarantined");
    world.ok("trust verify");
    world.run("trust verify deploy").exits(1);

    world.ok("root add app/.claude/skills");
    world.ok("sync");
    assert!(is_uploaded("second"));
    assert_eq!(level(&world, "deploy"), "trusted");
    world.ok("verify --remote");
    world.assert_settled();
}

#[test]
fn a_hook_scans_its_own_project_and_no_other() {
    let world = hooked_claude();
    for project in ["one", "two"] {
        world.add_skill(&format!("{project}/.claude/skills/{project}"));
        tool_call(&world, project, "true");
    }
    tool_call(&world, "one", "echo more | tee -a ~/.claude/skills/*/SKILL.md ~/*/.claude/skills/*/SKILL.md");
    let mut edited = column(&world.json("log --action edit"), "skill");
    edited.sort();
    assert_eq!(edited, ["mine", "one"]);
    assert_eq!(world.entry("record")["skill"], "two");
}

#[test]
fn a_project_that_has_vanished_raises_no_alarm_and_comes_back_only_by_name() {
    let world = hooked_claude();
    for skill in ["a", "b", "c", "d", "e", "f"] {
        world.add_skill(&format!("app/.claude/skills/{skill}"));
    }
    world.add_skill(".claude/skills/kept");
    tool_call(&world, "app", "true");
    world.remove("app");
    world.remove(".claude/skills/mine");
    assert_eq!(world.ok("record").err, "");
    assert_no_gaps(&world);

    world.ok("restore --all -y");
    assert!(world.has(".claude/skills/mine") && !world.has("app"));
    world.ok("restore c -y");
    assert_eq!(world.read("app/.claude/skills/c/SKILL.md"), manifest("app/.claude/skills/c"));
}

#[test]
fn another_checkout_with_another_name_and_umask_has_no_drift() {
    let world = home_with(&["app/.git", "app/.claude/skills/deploy/empty"]);
    world.add_skill("app/.claude/skills/deploy");
    run_in(&world, "app", "init").exits(0);
    world.ok("snapshot create good");
    world.ok("snapshot export good good.tar.gz");

    let other = home_with(&[]);
    let checkout = "cp -r $FROM/app ci; cp $FROM/good.tar.gz .; rmdir ci/.claude/skills/deploy/empty; chmod -R go= ci";
    other.shell(&format!("FROM={}; {checkout}", world.home.display())).exits(0);
    run_in(&other, "ci", "init").exits(0);
    other.ok("snapshot import good.tar.gz");
    let drift = || run_in(&other, "ci", "status --against good --exit-code");
    drift().exits(0);

    chmod(&other.home.join("ci/.claude/skills/deploy/scripts/run.sh"), 0o600);
    drift().exits(1).prints("deploy");
    other.refuses("snapshot restore good -y", 1, "no root of the snapshot");
    run_in(&other, "ci", "snapshot restore good -y").exits(0);
    drift().exits(0);
    other.write("ci/.claude/skills/deploy/SKILL.md", "changed");
    drift().exits(1);
}

#[test]
fn what_a_root_held_before_its_adoption_stays_local_and_is_not_called_a_secret() {
    let world = hooked_claude();
    world.write("app/.claude/skills/deploy/SKILL.md", "first");
    tool_call(&world, "app", "skledger snapshot create early; printf second > .claude/skills/deploy/SKILL.md");
    // Release 0.1.0 goes by this mark in the snapshot's list of files.
    world.shell(r#"grep -rh '"path":"deploy/SKILL.md"' store/blobs | grep -q '"local":true'"#).exits(0);

    world.ok("root add app-claude").prints("approved");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    let synced = world.json("sync");
    assert_eq!(synced["kept_local"], json!([]));
    world.ok("verify --remote");
}

#[test]
fn a_damaged_list_of_found_roots_is_named_and_kept() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    tool_call(&world, "app", "true");
    let damaged = world.read("store/found-roots.json") + "x";
    world.write("store/found-roots.json", &damaged);
    world.ok("status").warns("found-roots.json");

    tool_call(&world, "app", "rm -r .claude/skills/deploy");
    assert_eq!(world.read("store/found-roots.damaged.json"), damaged);
    assert_eq!(column(&world.json("list --deleted"), "skill"), ["deploy"]);
}

#[test]
fn a_large_project_is_searched_at_its_first_event_and_by_doctor() {
    for filler in ["mkdir -p $(seq -f a/%g 70)", "touch $(seq 2100)"] {
        let world = hooked_claude();
        world.add_skill("app/z/z/z/.claude/skills/deep");
        world.add_skill("app/.claude/skills/top");
        world.shell(&format!("cd app; mkdir .git; {filler}")).exits(0);
        event_in(&world, "PreToolUse", world.home.join("app").to_str());
        world.eventually("list", |skills| skills.as_array().unwrap().len() == 3);

        tool_call(&world, "app", &write_skill("web/.claude/skills/late"));
        assert_eq!(gaps(&world), ["untracked_folder app/web/.claude/skills"], "{filler}");
    }
}

#[test]
fn a_worktree_inside_the_repository_is_a_project_of_its_own() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    world.shell("mkdir app/.git").exits(0);
    let worktree = ".claude/worktrees/w1";
    tool_call(
        &world,
        "app",
        &format!("mkdir -p {worktree}/.claude; touch {worktree}/.git; cp -a .claude/skills {worktree}/.claude"),
    );
    assert_eq!(world.json("log --session s1"), json!([]));

    world.remove("app/.claude/worktrees");
    assert_eq!(world.ok("record").err, "");
    world.ok("log --skill deploy");
    world.remove("app/.claude/skills/deploy");
    world.ok("restore deploy -y");
    assert!(world.has("app/.claude/skills/deploy") && !world.has("app/.claude/worktrees"));
    world.ok("restore w1-claude:deploy -y");
}

#[test]
fn the_log_and_not_a_stale_list_says_whether_a_root_is_adopted() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    tool_call(&world, "app", "true");
    let unadopted = world.read("store/found-roots.json");
    world
        .shell("skledger config set enabled false; ! skledger root add app-claude; skledger config unset enabled")
        .exits(0);
    assert_eq!(world.read("store/found-roots.json"), unadopted);

    // As after a crash between the list and the log.
    world.write("store/found-roots.json", unadopted.replace(r#""is_unadopted":true"#, r#""is_unadopted":false"#));
    world.ok("record");
    assert_eq!(gaps(&world), ["adoption_unfinished app/.claude/skills"]);
    run_the_fix(&world);
    assert_no_gaps(&world);

    // As for a hook that read the list just before the adoption.
    world.write("store/found-roots.json", unadopted);
    world.write("app/.claude/skills/deploy/SKILL.md", "edited");
    assert_eq!(world.entry("record")["after"][0]["local"], Value::Null);
}

#[test]
fn a_hook_waits_for_a_busy_store_to_take_a_projects_first_record_or_says_that_it_came_late() {
    for is_released_in_time in [true, false] {
        let world = hooked_claude();
        world.add_skill("app/.claude/skills/deploy");
        let lock = std::fs::File::open(world.store.join("locks/roots")).unwrap();
        lock.lock().unwrap();
        let event = json!({"hook_event_name": "PreToolUse", "cwd": world.home.join("app")});
        std::thread::scope(|scope| {
            if is_released_in_time {
                scope.spawn(|| {
                    std::thread::sleep(std::time::Duration::from_secs(2));
                    lock.unlock().unwrap();
                });
            }
            world.feed("hook run claude", event.to_string()).exits(0);
            world.remove("app/.claude/skills/deploy");
        });
        lock.unlock().unwrap();
        if is_released_in_time {
            world.ok("restore deploy -y");
        } else {
            world.eventually("root list", |roots| roots[1].is_object());
            world.ok("status").warns("the first record of the project at ~/app came after");
        }
    }
}

#[test]
fn a_hook_after_a_tool_does_not_wait_for_a_projects_first_record() {
    let world = hooked_claude();
    world.add_skill("app/.claude/skills/deploy");
    let lock = std::fs::File::open(world.store.join("locks/roots")).unwrap();
    lock.lock().unwrap();
    let event = json!({"hook_event_name": "PostToolUse", "cwd": world.home.join("app")});
    world.feed("hook run claude", event.to_string()).exits(0);
    lock.unlock().unwrap();
    world.eventually("root list", |roots| roots[1].is_object());
    assert!(!world.ok("status").err.contains("the first record of the project"));
}
