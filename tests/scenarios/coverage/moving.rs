//! A home that moves, and a program that is upgraded.

use super::*;

/// The line that `agent` runs before a tool.
pub(super) fn hook_line(world: &World, agent: &str) -> String {
    let (file, pointer) = match agent {
        "copilot" => (".copilot/hooks/skledger.json".into(), "/hooks/PreToolUse/0/bash"),
        _ => (format!(".{agent}/settings.json"), "/hooks/PreToolUse/0/hooks/0/command"),
    };
    let settings: Value = serde_json::from_str(&world.read(&file)).unwrap();
    settings.pointer(pointer).unwrap().as_str().unwrap().into()
}

/// Edits a skill, and has the installed line record that, with no variable but `HOME`.
#[track_caller]
fn assert_hook_records(world: &World, agent: &str, text: &str) {
    world.write(".claude/skills/mine/references/a.md", text);
    world.write("line.sh", hook_line(world, agent));
    world.shell(r#"echo '{"hook_event_name":"PostToolUse"}' | env -i HOME="$HOME" /bin/sh line.sh"#).exits(0);
    world.eventually(&format!("log --grep {text}"), |log| log[0]["evidence"]["agent"] == agent);
}

/// Puts the program into a folder of its version, and links to that from the `PATH`.
fn install_version(world: &World, version: &str) {
    let script = format!("rm -rf versions; mkdir -p {version}; cp {} {version}/", binary().display());
    world.shell(&format!("{script}; ln -sfn ../{version}/skledger bin/skledger")).exits(0);
}

#[test]
fn hooks_and_units_survive_an_upgrade_through_a_link() {
    let world = home_with(&[".qwen", ".copilot"]);
    world.add_skill(".claude/skills/mine");
    install_version(&world, "versions/1");
    world.ok("init");
    world.ok("hook install -y");
    world.ok("watch --print-unit").prints(&format!("{}/bin/skledger", world.home.display()));

    install_version(&world, "versions/2");
    assert_no_gaps(&world);
    for agent in ["claude", "qwen", "copilot"] {
        assert_hook_records(&world, agent, &format!("by-{agent}"));
    }
}

#[test]
fn a_hook_whose_program_is_gone_is_a_gap_and_copilots_still_succeeds() {
    let world = home_with(&[".copilot"]);
    world.add_skill(".claude/skills/mine");
    install_version(&world, "versions/1");
    world.ok("init");
    world.ok("hook install -y");
    world.shell("rm -r versions bin/skledger").exits(0);

    assert_eq!(world.shell(&hook_line(&world, "copilot")).exits(0).out, "");
    assert_eq!(
        gaps(&world),
        ["hook_program_gone .claude/settings.json", "hook_program_gone .copilot/hooks/skledger.json"]
    );
    assert_eq!(column(&world.json("hook status"), "installed"), ["false"; 2]);
    world.ok("doctor --fix -y");
    assert_hook_records(&world, "claude", "renewed");
}

#[test]
fn roots_and_hooks_follow_a_home_that_is_moved_or_copied() {
    for verb in ["mv", "cp -a"] {
        let mut world = home_with(&[]);
        world.add_skill(".claude/skills/mine");
        world.add_skill("app/.claude/skills/deploy");
        super::plugins::install_plugin(&world, "1.0.0", &["lint"]);
        install_version(&world, "versions/1");
        world.ok("init");
        world.ok("hook install -y");
        tool_call(&world, "app", "true");
        let before = tracked(&world);

        world.shell(&format!("cd ..; {verb} home moved")).exits(0);
        world.home.set_file_name("moved");
        world.root = world.home.clone();
        world.store = world.home.join("store");
        assert_eq!(tracked(&world), before);
        world.ok("status --exit-code");
        assert_hook_records(&world, "claude", "after-the-move");
        assert_no_gaps(&world);

        world.shell("rm -r .claude app").exits(0);
        world.ok("restore mine -y");
        assert!(world.has(".claude/skills/mine"));
    }
}

#[test]
fn roots_are_found_from_the_stores_place_and_never_from_the_variable() {
    let world = hooked_claude();
    let roots = world.json("root list");
    assert_eq!(world.shell("mkdir other; HOME=$PWD/other skledger --json root list").exits(0).json(), roots);
    // The store has moved without its home.
    assert_eq!(world.shell("mv store other/ledger; skledger --json --store other/ledger root list").json(), roots);
}

#[test]
fn a_store_that_is_moved_to_another_disk_leaves_its_roots_at_home() {
    for move_it in ["mv store ../disk/; ln -s ../disk/store .", "mv store ../disk/", "cp -a store ../disk/"] {
        let mut world = hooked_claude();
        world.shell(&format!("mkdir -p ../disk/.Trash-1000; {move_it}")).exits(0);
        world.store = world.home.with_file_name("disk/store");
        assert_eq!(world.json("record")["entries"], json!([]), "{move_it}");
        assert_eq!(tracked(&world), [".claude/skills"]);
    }
}

#[test]
fn a_copied_home_whose_skills_go_before_any_record_is_still_the_stores_home() {
    let mut world = hooked_claude();
    world.shell("cd ..; cp -a home copy; rm -r copy/.claude/skills").exits(0);
    world.home.set_file_name("copy");
    world.store = world.home.join("store");
    world.ok("restore mine -y");
    assert!(world.home.join(".claude/skills/mine").exists());
}

#[test]
fn a_store_that_is_copied_after_its_home_has_moved_leaves_its_roots_in_that_home() {
    let mut world = hooked_claude();
    world.shell("cd ..; mv home moved").exits(0);
    world.home.set_file_name("moved");
    world.store = world.home.join("store");
    world.ok("record");

    world.shell("mkdir ../disk; cp -a store ../disk/").exits(0);
    world.store = world.home.with_file_name("disk/store");
    assert_eq!(world.json("record")["entries"], json!([]));
    assert_eq!(tracked(&world), [".claude/skills"]);
}

#[test]
fn a_store_that_is_moved_among_dotfiles_leaves_its_roots_at_home() {
    let with_a_link = "mkdir dotfiles/.claude/skills; mv store dotfiles/; ln -s dotfiles/store .";
    for move_it in ["mv store dotfiles/", "cp -a store dotfiles/", with_a_link] {
        let mut world = hooked_claude();
        world.shell(&format!("mkdir -p dotfiles/.claude; {move_it}")).exits(0);
        world.store = world.home.join("dotfiles/store");
        assert_eq!(world.json("record")["entries"], json!([]), "{move_it}");
        assert_eq!(tracked(&world), [".claude/skills"]);
    }
}

#[test]
fn a_copied_store_says_whose_roots_it_has_and_how_to_change_that() {
    let mut world = hooked_claude();
    world.shell("cd ..; cp -a home copy; rm -r copy/.claude").exits(0);
    world.home.set_file_name("copy");
    world.store = world.home.join("store");
    world.ok("status").warns("this store is a copy of").warns("under [home]");

    world.shell(r#"sed -i 's|/home"$|/copy"|' store/config.toml"#).exits(0);
    world.ok("restore mine -y");
    assert!(world.home.join(".claude/skills/mine").exists());
}

#[test]
fn roots_follow_a_home_that_leaves_only_a_link_to_its_store_behind() {
    for link in ["mkdir home/.local; ln -s ../../moved/.local/store home/.local/", "ln -s ../moved/.local home/"] {
        let mut world = home_with(&[".local/bin"]);
        world.add_skill(".claude/skills/mine");
        world.store = world.home.join(".local/store");
        world.ok("init");
        world.shell(&format!("cd ..; mv home moved; mkdir home; {link}")).exits(0);
        world.home.set_file_name("moved");
        world.store = world.home.join(".local/store");
        assert_eq!(world.json("record")["entries"], json!([]), "{link}");
        assert_eq!(tracked(&world), [".claude/skills"]);
    }
}

#[test]
fn a_home_that_links_to_its_store_stays_the_home_when_its_roots_are_wiped() {
    let world = hooked_claude();
    world.shell("mkdir dotfiles; cp -a .claude dotfiles/; mv store dotfiles/; ln -s dotfiles/store .").exits(0);
    world.shell("rm -r .claude; skledger record").exits(0);
    world.ok("restore --all -y");
    assert!(world.has(".claude/skills/mine"));
}

#[test]
fn a_home_with_anything_on_the_way_to_its_stores_link_is_not_taken_for_an_abandoned_one() {
    let mut world = home_with(&[".local/bin"]);
    world.add_skill(".claude/skills/mine");
    world.store = world.home.join(".local/store");
    world.ok("init");
    let onto_a_volume = "cp -a . ../volume; rm -r .local/store; ln -s ../../volume/.local/store .local/";
    world.shell(&format!("{onto_a_volume}; rm -rf $(ls -A | grep -vx .local)")).exits(0);
    world.ok("restore mine -y");
    assert!(world.has(".claude/skills/mine"));
}
