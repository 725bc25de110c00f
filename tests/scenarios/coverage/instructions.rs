//! Instruction files, and other single files.

use super::*;
use crate::world::snapshot;

fn with_instructions() -> World {
    let world = home_with(&[]);
    world.add_skill(".claude/skills/mine");
    world.write(".claude/CLAUDE.md", "Be brief.\n");
    world.write(".claude/commands/ship.md", "Ship it.\n");
    world.write(".claude/.credentials.json", "PRIVATE");
    world.ok("init --instructions");
    world
}

#[test]
fn an_instruction_file_has_log_diff_undo_and_restore_by_its_path() {
    let world = with_instructions();
    world.ok("snapshot create start");
    world.write(".claude/CLAUDE.md", "Be wordy.\n");
    world.write(".claude/commands/ship.md", "Sink it.\n");
    world.ok("status").prints("~/.claude/CLAUDE.md");
    assert_eq!(column(&world.json("diff --path .claude/CLAUDE.md"), "path"), ["CLAUDE.md"]);
    world.ok("record").prints("~/.claude/commands/ship.md");

    let log = world.json("log --path .claude/CLAUDE.md");
    assert_eq!(column(&log, "action"), ["edit", "baseline"]);
    world.undo(log[0]["id"].as_str().unwrap());
    assert_eq!(
        [world.read(".claude/CLAUDE.md"), world.read(".claude/commands/ship.md")],
        ["Be brief.\n", "Sink it.\n"]
    );

    world.remove(".claude/CLAUDE.md");
    world.ok("restore --path .claude/CLAUDE.md -y");
    world.ok("restore --path .claude/commands/ship.md --at start -y");
    world.ok("status --against start --exit-code");
    assert_eq!(column(&world.json("list"), "skill"), ["mine"]);
    assert!(!world.blob("PRIVATE").exists());
    world.assert_settled();
}

#[test]
fn files_that_appear_later_are_tracked_for_the_user_and_in_projects() {
    let world = with_instructions();
    world.write("app/AGENTS.md", "Run the tests.\n");
    world.write("app/README.md", "PRIVATE");
    tool_call(&world, "app", "rm AGENTS.md; mkdir ~/.claude/rules; echo Obey. > ~/.claude/rules/new.md");
    world.ok("undo --session s1 -y");
    assert!(world.has("app/AGENTS.md") && !world.has(".claude/rules/new.md"));
    assert!(!world.blob("PRIVATE").exists());
}

#[test]
fn going_back_in_time_touches_nothing_beside_a_partial_roots_files() {
    let world = with_instructions();
    world.ok("snapshot create start");
    world.write(".claude/history.jsonl", "later");
    world.write(".claude/agents/new.md", "later");
    world.ok("restore --all --at start -y --force");
    assert!(world.has(".claude/history.jsonl") && world.has(".claude/skills/mine") && !world.has(".claude/agents"));
}

#[test]
fn a_single_file_is_uploaded_only_if_the_user_says_so() {
    let world = hooked_claude();
    world.write(".bashrc", "PRIVATE");
    world.ok("root add .bashrc").prints("stay on this machine");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    let is_uploaded = || is_in_the_bucket(&world, "PRIVATE");
    world.ok("sync");
    world.ok("verify --remote");
    assert!(world.blob("PRIVATE").exists() && !is_uploaded());

    world.ok("root add .bashrc --upload");
    world.ok("sync");
    assert!(is_uploaded());
}

#[test]
fn a_single_file_can_be_redacted_and_outlives_a_trim() {
    let world = hooked_claude();
    world.write("notes/todo.md", "LEAK");
    world.ok("root add notes/todo.md");
    world.write("notes/todo.md", "clean");
    world.record();
    world.feed("redact --containing - -y", "LEAK").exits(0);
    assert!(!world.blob("LEAK").exists());

    world.remove("notes/todo.md");
    world.record();
    world.wait("100h");
    world.ok("config set keep 1h");
    assert_ne!(world.json("gc -y")["dropped_entries"], 0);
    world.ok("restore --path notes/todo.md -y");
    assert_eq!(world.read("notes/todo.md"), "clean");
}

fn is_in_the_bucket(world: &World, text: &str) -> bool {
    let name = ledger_core::Digest::of(text).to_string();
    snapshot(&world.home.join("bucket")).keys().any(|path| path.ends_with(&name))
}

#[test]
fn neither_a_linked_folder_nor_a_neighbour_of_an_uploaded_file_is_uploaded() {
    let world = with_instructions();
    world.write("dotfiles/agents/helper.md", "Help.\n");
    world.link(".claude/agents", "../dotfiles/agents");
    world.ok("record");
    world.ok("doctor --fix -y");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.run("root add .claude/CLAUDE.md --upload").exits(1).warns("root add claude-instructions --upload");
    world.ok("sync");
    assert!(world.blob("Help.\n").exists());
    assert!(!is_in_the_bucket(&world, "Help.\n") && !is_in_the_bucket(&world, "Ship it.\n"));
}

#[test]
fn the_path_of_a_linked_instruction_file_stands_for_its_content() {
    let world = home_with(&[".claude"]);
    world.write("dotfiles/claude.md", "good");
    world.link(".claude/CLAUDE.md", "../dotfiles/claude.md");
    world.ok("init --instructions");
    world.ok("snapshot create start");
    world.write(".claude/CLAUDE.md", "bad");
    let id = world.record();
    assert_eq!(world.json("log --path .claude/CLAUDE.md")[0]["id"], id);
    world.ok("diff start --path .claude/CLAUDE.md").prints("+bad");

    world.ok("restore --path .claude/CLAUDE.md --at start -y");
    assert_eq!(world.read("dotfiles/claude.md"), "good");
    world.remove("dotfiles/claude.md");
    world.ok("restore --path .claude/CLAUDE.md -y");
    assert_eq!(world.read(".claude/CLAUDE.md"), "good");
}

#[test]
fn a_file_that_became_a_link_keeps_its_own_history() {
    let world = with_instructions();
    world.ok("snapshot create start");
    world.write("dotfiles/claude.md", "linked");
    world
        .shell("ln -sf ~/dotfiles/claude.md .claude/CLAUDE.md; skledger record; skledger doctor --fix -y || true")
        .exits(0);
    world.ok("log -p --path .claude/CLAUDE.md").prints("-Be brief.").prints("+linked");
    let of_the_link = world.json("log --root claude-instructions --path .claude/CLAUDE.md");
    assert_eq!(column(&of_the_link, "root"), ["claude-instructions"; 2]);
    let plan = world.ok("--json redact --path .claude/CLAUDE.md --dry-run").warns("is left alone").out;
    assert!(!plan.contains(&ledger_core::Digest::of("linked").to_string()), "{plan}");

    world.ok("restore --path .claude/CLAUDE.md --at start -y");
    assert_eq!([world.read(".claude/CLAUDE.md"), world.read("dotfiles/claude.md")], ["Be brief.\n", "linked"]);
}

#[test]
fn a_trimmed_version_from_before_the_upload_was_allowed_stays_local() {
    let world = hooked_claude();
    world.write("settings.json", "OLD KEY");
    world.ok("root add settings.json");
    world.wait("100h");
    world.write("settings.json", "{}");
    world.record();
    world.ok("root add settings.json --upload");
    world.ok("config set keep 50h");
    assert_ne!(world.json("gc -y")["dropped_entries"], 0);
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.ok("sync");
    assert!(is_in_the_bucket(&world, "{}") && !is_in_the_bucket(&world, "OLD KEY"));
    world.ok("verify --remote");
}

#[test]
fn after_a_lost_config_a_partial_root_is_a_gap_and_stays_partial() {
    let world = with_instructions();
    world.ok("root add claude-instructions --upload");
    world.remove("store/config.toml");
    world.ok("init");
    assert!(gaps(&world).contains(&"root_lost store/config.toml".into()));

    world.ok("root add .claude --name claude-instructions").prints("CLAUDE.md, agents, commands");
    world.remove(".claude/CLAUDE.md");
    world.ok("restore --path .claude/CLAUDE.md -y");
    assert!(!world.blob("PRIVATE").exists());
}

#[test]
fn a_link_and_its_target_are_told_apart_in_whatever_order_they_were_added() {
    let world = home_with(&[".claude"]);
    for file in ["a", "b"] {
        world.write(&format!("dotfiles/{file}.md"), file);
        world.ok(&format!("root add dotfiles/{file}.md"));
    }
    world.link(".claude/CLAUDE.md", "../dotfiles/a.md");
    world.ok("init --instructions");
    world.run("redact --path .claude/CLAUDE.md -y").warns("is left alone");
    assert!(world.blob("a").exists());

    world.shell("ln -sf ../dotfiles/b.md .claude/CLAUDE.md").exits(0);
    world.ok(&format!("undo {} --path .claude/CLAUDE.md -y", world.record()));
    assert_eq!(world.read(".claude/CLAUDE.md"), "a");
}

#[test]
fn a_link_to_a_file_of_the_same_root_has_that_files_diff() {
    let world = home_with(&["app/.git", ".claude"]);
    world.write("app/AGENTS.md", "old");
    world.link("app/CLAUDE.md", "AGENTS.md");
    run_in(&world, "app", "init --instructions").exits(0);
    world.write("app/AGENTS.md", "new");
    assert_eq!(column(&world.json("diff --path app/CLAUDE.md"), "path"), ["AGENTS.md"]);
}

#[test]
fn a_version_from_while_the_upload_was_turned_off_by_hand_stays_local() {
    let world = hooked_claude();
    world.write("settings.json", "first");
    world.ok("root add settings.json --upload");
    world.write("store/config.toml", world.read("store/config.toml").replace("upload = true\n", ""));
    for text in ["KEY", "clean"] {
        world.write("settings.json", text);
        world.ok("record");
    }
    world.ok("root add settings.json --upload");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.ok("sync");
    assert!(is_in_the_bucket(&world, "clean") && !is_in_the_bucket(&world, "KEY"));
}

#[test]
fn a_mistyped_path_is_refused_beside_one_that_matches() {
    let world = with_instructions();
    world.ok("snapshot create start");
    world.write(".claude/CLAUDE.md", "Be wordy.\n");
    world.write(".claude/commands/ship.md", "Sink it.\n");
    let batch = world.json("record")["entries"][0]["batch"].as_str().unwrap().to_owned();
    for command in ["restore --at start".into(), format!("undo --batch {batch}")] {
        let paths = "--path .claude/CLAUDE.md --path .claude/commands/shpi.md";
        world.run(&format!("{command} {paths} -y")).exits(1).warns("shpi.md");
    }
    assert_eq!(world.read(".claude/CLAUDE.md"), "Be wordy.\n");
}

#[test]
fn after_a_lost_config_later_instruction_files_are_tracked_whichever_step_comes_first() {
    let steps = ["init --instructions", "root add .claude --name claude-instructions"];
    for [first, second] in [steps, [steps[1], steps[0]]] {
        let world = with_instructions();
        world.remove("store/config.toml");
        world.ok(first);
        world.ok(second);
        world.write(".claude/agents/helper.md", "Help.\n");
        world.ok("record").prints("~/.claude/agents/helper.md");
        assert!(!world.ok("status").out.contains("Removed on purpose"), "{first}");
        assert!(!world.blob("PRIVATE").exists());
    }
}

#[test]
fn a_lost_single_file_is_uploaded_again_if_the_user_says_so() {
    let world = hooked_claude();
    world.write("settings.json", "{}");
    world.ok("root add settings.json --name settings");
    world.remove("store/config.toml");
    assert_eq!(world.json("root add settings.json --name settings --upload")["local"], false);
}

#[test]
fn a_recovered_partial_root_stays_partial() {
    let world = with_instructions();
    world.write("gone.json", "{}");
    world.ok("root add gone.json --name gone --upload");
    world.remove("gone.json");
    world.ok("root add claude-instructions --upload");
    let bucket = format!("file://{}/bucket", world.home.display());
    world.ok(&format!("remote set {bucket}"));
    world.remove(".claude/CLAUDE.md");
    world.ok("record");
    world.ok("sync");
    let host = world.json("config get host");

    let new_machine = home_with(&[]);
    new_machine.ok(&format!("recover {bucket} --host {} --into back", host.as_str().unwrap()));
    assert_eq!(new_machine.read("back/claude-instructions/commands/ship.md"), "Ship it.\n");
    new_machine.ok("restore --path back/gone/gone.json --path back/claude-instructions/CLAUDE.md -y");
    assert_eq!(new_machine.read("back/claude-instructions/CLAUDE.md"), "Be brief.\n");
    new_machine.shell("mv back/claude-instructions .claude").exits(0);
    new_machine.write(".claude/history.jsonl", "PRIVATE");
    new_machine.write(".claude/CLAUDE.md", "Be kind.\n");
    new_machine.ok("root move claude-instructions .claude");
    new_machine.ok("record");
    new_machine.ok("sync");
    assert!(is_in_the_bucket(&world, "Be kind.\n") && !new_machine.blob("PRIVATE").exists());
    new_machine.ok("verify --remote");
}

#[test]
fn lost_partial_roots_of_one_folder_each_get_their_own_files_back() {
    let world = with_instructions();
    world.write(".claude/settings.json", "KEY");
    world.ok("root add .claude/settings.json --name settings");
    world.remove("store/config.toml");
    world.ok("init --instructions");
    assert_eq!(world.json("root add .claude --name settings")["files"], json!(["settings.json"]));
    world.ok("root add .claude --name claude-instructions --upload");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    assert_eq!(world.json("record")["entries"], json!([]));
    world.ok("sync");
    assert!(is_in_the_bucket(&world, "Ship it.\n") && !is_in_the_bucket(&world, "KEY"));
}

#[test]
fn a_links_target_goes_back_to_a_time_before_the_link_was_tracked() {
    let world = home_with(&[".claude"]);
    world.write("dotfiles/claude.md", "good");
    world.ok("root add dotfiles/claude.md");
    world.ok("snapshot create start");
    world.link(".claude/CLAUDE.md", "../dotfiles/claude.md");
    world.ok("init --instructions");
    world.write(".claude/CLAUDE.md", "bad");
    world.ok("restore --path .claude/CLAUDE.md --at start -y");
    assert_eq!(world.read("dotfiles/claude.md"), "good");
}

#[test]
fn a_refused_recovery_turns_on_no_upload() {
    let [lost, here] = [home_with(&[]), home_with(&[])];
    for (world, flag) in [(&lost, "--upload"), (&here, "")] {
        world.write(".claude/settings.json", "{}");
        world.ok(&format!("root add .claude/settings.json {flag}"));
    }
    lost.shell("skledger config set host lost; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    let config = here.read("store/config.toml");
    here.run(&format!("recover file://{}/bucket --host lost --into .claude", lost.home.display())).exits(1);
    assert_eq!(here.read("store/config.toml"), config);
}

#[test]
fn a_lost_partial_root_does_not_get_back_a_name_that_it_had_given_up() {
    let world = hooked_claude();
    world.write("app/old.json", "{}");
    world.ok("root add app/old.json --name settings --upload");
    world.shell("mv app/old.json app/new.json; skledger root move settings app/new.json; skledger record").exits(0);
    assert_eq!(world.json("record")["entries"], json!([]));
    world.ok("log").prints("now tracks new.json");
    world.write("app/old.json", "PRIVATE");
    world.remove("store/config.toml");
    assert_eq!(world.json("root add app --name settings --upload")["files"], json!(["new.json"]));
}

#[test]
fn a_lost_partial_root_whose_files_are_all_deleted_is_still_a_gap() {
    let world = home_with(&[]);
    world.write(".claude/CLAUDE.md", "Be brief.\n");
    world.shell("skledger init --instructions; rm .claude/CLAUDE.md; skledger record; rm store/config.toml").exits(0);
    world.ok("init --instructions").warns("root add DIR --name claude-instructions");
    world.ok("root add .claude --name claude-instructions");
    world.ok("restore --path .claude/CLAUDE.md -y");
}

#[test]
fn a_root_that_is_in_the_way_of_a_lost_one_is_named() {
    let world = home_with(&[]);
    world.write(".claude/CLAUDE.md", "Be brief.\n");
    world.ok("root add .claude/CLAUDE.md --name rules");
    world.remove("store/config.toml");
    world.ok("init --instructions");
    world.run("root add .claude --name rules").exits(1).warns("root remove claude-instructions").warns("commands");
    world.add_skill(".claude/skills/mine");
    assert!(!world.run("root add .claude/skills --name rules").exits(1).err.contains("root remove"));
    world.ok("root remove claude-instructions");
    world.ok("root add .claude --name rules");
}

#[test]
fn a_partial_root_is_recovered_with_a_file_whose_name_it_has_given_up() {
    let world = home_with(&[]);
    world.write("app/old.json", "old");
    world.write("app/new.json", "new");
    world.ok("root add app/old.json --name settings --upload");
    world.ok("root move settings app/new.json");
    world.ok("record app/new.json");
    world.shell("skledger config set host lost; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    world.shell("skledger --store second recover file://$HOME/bucket --host lost --into back").exits(0);
    assert_eq!([world.read("back/old.json"), world.read("back/new.json")], ["old", "new"]);

    // Here the old name may be that of another file by now.
    world.remove("store/config.toml");
    assert_eq!(world.json("root add app --name settings --upload")["files"], json!(["new.json"]));
}

#[test]
fn a_file_is_uploaded_even_if_the_entry_that_allowed_it_is_lost_and_no_other_is() {
    let world = hooked_claude();
    world.write(".bashrc", "ALLOWED");
    world.write("app/settings.json", "NEVER ALLOWED");
    world.ok("root add .bashrc");
    world.ok("root add app/settings.json");
    world.ok("config set local_only notes.txt");
    world.write(".claude/skills/kept/SKILL.md", "A skill.");
    world.write(".claude/skills/kept/notes.txt", "ONCE A SECRET");
    world.ok("record");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.shell("skledger sync; skledger config set max_log_bytes 1; skledger gc -y").exits(0);
    world.shell("skledger config unset max_log_bytes; skledger config unset local_only").exits(0);

    world.ok("root add .bashrc --upload");
    let allowed = world.json("log -n 1")[0]["seq"].clone();
    world.ok("snapshot create later");
    world.ok("snapshot delete later -y");
    let log = world.store.join("log");
    world.shell(&format!(r#"sed -i '/"seq":{allowed},/d; /"action":"snapshot"/d' {}/*.jsonl"#, log.display())).exits(0);
    world.ok("verify --repair").prints("recorded the gap");
    world.ok("sync");
    assert!(is_in_the_bucket(&world, "ALLOWED"));
    assert!(!is_in_the_bucket(&world, "NEVER ALLOWED") && !is_in_the_bucket(&world, "ONCE A SECRET"));
}

#[test]
fn a_root_is_uploaded_whole_if_part_of_its_adoption_is_lost_and_a_sync_comes_before_the_repair() {
    let world = hooked_claude();
    world.shell("mkdir -p app/.git").exits(0);
    world.write("app/.claude/skills/first/SKILL.md", "FIRST");
    world.write("app/.claude/skills/second/SKILL.md", "SECOND");
    tool_call(&world, "app", "true");
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.ok("sync");
    world.ok("root add app/.claude/skills");
    let seq = world.json("log -n 2")[1]["seq"].clone();
    world.shell(&format!(r#"sed -i '/"seq":{seq},/d' {}/log/*.jsonl"#, world.store.display())).exits(0);
    world.run("sync");
    world.ok("verify --repair").prints("recorded the gap");
    world.ok("sync");
    assert!(is_in_the_bucket(&world, "FIRST") && is_in_the_bucket(&world, "SECOND"));
}
