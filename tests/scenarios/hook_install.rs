//! Other people's settings files are edited with care.

use std::fs;

use serde_json::{Value, json};

use crate::world::{World, chmod, column, put, snapshot};

const JSON: &str = "{\n  // mine\n  \"zeta\": 1,\n  \"hooks\": {\n    \"Stop\": [\n      { \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\n    ]\n  },\n  \"alpha\": [1, 2]\n}\n";
const YAML: &str = "# mine\nmodel: x # why\nhooks:\n  pre_tool_call:\n  - command: guard.sh\n    timeout: 3\n\n# later\nskills:\n  ledger: true\n";

#[test]
fn installing_keeps_everything_else_twice_is_once_and_uninstalling_gives_the_file_back() {
    let crlf = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files = [
        ("claude", ".claude/settings.json", JSON),
        ("hermes", ".hermes/config.yaml", YAML),
        ("hermes", ".hermes/config.yaml", "model: x\n"),
    ];
    for (agent, path, original) in
        files.into_iter().flat_map(|(agent, path, text)| [(agent, path, text.to_owned()), (agent, path, crlf(text))])
    {
        let world = World::with(&[]);
        let (real, link) = (world.home.join("dotfiles/settings"), world.home.join(path));
        put(&real, &original);
        chmod(&real, 0o640);
        fs::create_dir(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let before = snapshot(&world.home.join("dotfiles"));
        world.run("hook install").exits(1).prints(&format!("hook run {agent}")).warns("-y");
        assert_eq!(snapshot(&world.home.join("dotfiles")), before);

        world.ok("hook install -y");
        let installed = fs::read_to_string(&real).unwrap();
        let mut lines = installed.lines().map(|line| line.trim_end_matches(','));
        assert!(original.lines().all(|line| lines.any(|kept| kept == line.trim_end_matches(','))), "{installed}");
        world.ok("hook install").prints("already installed");
        world.ok("hook install -y --store elsewhere");
        assert_eq!(
            fs::read_to_string(&real).unwrap().matches("hook run").count(),
            installed.matches("hook run").count()
        );
        assert_eq!(column(&world.json("hook status"), "installed"), ["false"]);
        world.ok("hook install -y");
        assert_eq!(column(&world.json("hook status"), "installed"), ["true"]);

        world.ok("hook uninstall -y");
        assert!(
            link.is_symlink() && snapshot(&world.home.join("dotfiles")) == before,
            "{}",
            fs::read_to_string(&real).unwrap()
        );
    }
}

#[test]
fn the_installed_command_records_without_the_users_environment() {
    let world = World::with(&["foo"]);
    for agent in [".claude", ".codex", ".gemini", ".cursor", ".hermes/profiles/work"] {
        fs::create_dir_all(world.home.join(agent)).unwrap();
    }
    put(&world.home.join(".hermes/config.yaml"), "hooks: {} # none yet\n");
    world.ok("hook install -y").prints("run /hooks in Codex").prints("Hermes asks you to approve");
    assert_eq!(column(&world.json("hook status"), "installed"), ["true"; 6]);
    let places = [
        (".claude/settings.json", "/hooks/PostToolUseFailure/0/hooks/0/command"),
        (".codex/hooks.json", "/hooks/Stop/0/hooks/0/command"),
        (".gemini/settings.json", "/hooks/AfterTool/0/hooks/0/command"),
        (".cursor/hooks.json", "/hooks/postToolUse/0/command"),
    ];
    for (file, pointer) in places {
        let settings: Value = serde_json::from_slice(&fs::read(world.home.join(file)).unwrap()).unwrap();
        world.write("foo/SKILL.md", file);
        world
            .shell(&format!(
                r#"echo '{{"hook_event_name":"PostToolUse"}}' | env -i {}"#,
                settings.pointer(pointer).unwrap().as_str().unwrap()
            ))
            .exits(0);
        world.eventually("log", |log| log[0]["evidence"]["agent"].as_str().is_some_and(|agent| file.contains(agent)));
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone_and_the_others_are_done() {
    let world = World::with(&[]);
    let broken = [
        (".claude/settings.json", "{\"a\": 1 \"b\"}"),
        (".codex/hooks.json", "{\"hooks\": 3}"),
        (".hermes/config.yaml", "hooks: {x: [{command: y}]}\n"),
    ];
    broken.iter().for_each(|(path, text)| put(&world.home.join(path), text));
    put(&world.home.join(".gemini/settings.json"), "");
    assert_eq!(
        world.run("hook install -y").exits(1).prints("gemini: installed").err.matches("is left alone").count(),
        3
    );
    broken.iter().for_each(|(path, text)| assert_eq!(world.read(&format!("../{path}")), *text));
}

#[test]
fn an_event_that_is_added_moves_no_hook_that_codex_has_approved() {
    let world = World::with(&[]);
    let ours = json!({"hooks": [{"type": "command", "command": "skledger hook run codex", "timeout": 25}]});
    let list = json!([ours, {"hooks": [{"type": "command", "command": "say done"}]}]);
    let events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let hooks: serde_json::Map<_, _> = events.iter().map(|event| (event.to_string(), list.clone())).collect();
    world.write("../.codex/hooks.json", json!({"hooks": hooks}).to_string());

    world.ok("hook install codex -y");
    let settings: Value = serde_json::from_str(&world.read("../.codex/hooks.json")).unwrap();
    for event in events {
        assert_eq!(settings["hooks"][event], list);
    }
    let added = json!({"type": "command", "command": "skledger hook run codex", "timeout": 3});
    assert_eq!(settings["hooks"]["SessionEnd"][0]["hooks"][0], added);
}
