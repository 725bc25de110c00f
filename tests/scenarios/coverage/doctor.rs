//! Gaps, and the fixes for them.

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::world::{Terminal, snapshot};

/// Stands in for systemd. It notes what it is told, and on `restart` runs the unit's command.
const SERVICE_MANAGER: &str = r#"echo "$*" >> ~/systemctl.log
if [ "$2" = restart ]; then
    command=$(sed -n 's/^ExecStart=//p' ~/.config/systemd/user/"$3".service)
    eval "exec $command" < /dev/null > ~/journal 2>&1 &
    echo $! > ~/watcher.pid
fi"#;

/// Ends the watcher that the stand-in has started.
struct Service<'a>(&'a World);

impl Drop for Service<'_> {
    fn drop(&mut self) {
        if let Ok(pid) = std::fs::read_to_string(self.0.home.join("watcher.pid")) {
            let _ = kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL);
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs systemd")]
fn the_fix_asks_and_then_adds_roots_installs_hooks_and_starts_the_watcher() {
    let world = home_with(&["team"]);
    put_program(&world, "systemctl", SERVICE_MANAGER);
    let _service = Service(&world);
    world.write(".config/systemd/user/skledger.service", "ExecStart=/old/skledger watch --store /old/home/store\n");
    world.add_skill(".claude/skills/mine");
    world.add_skill(".kiro/skills/other");
    world.ok("init team");
    let before = gaps(&world);
    assert_eq!(
        before,
        [
            "untracked_folder .claude/skills",
            "untracked_folder .kiro/skills",
            "hook_missing .claude/settings.json",
            "no_watcher .kiro"
        ]
    );
    world.run("doctor --fix").exits(1).warns("-y");
    world.run("doctor --fix --dry-run").exits(1).prints("set up the watcher as a service");
    assert_eq!(gaps(&world), before);

    world.ok("doctor --fix -y").prints("journalctl --user -u skledger").prints("loginctl enable-linger");
    assert!(world.read("systemctl.log").contains("--user enable --now skledger\n"));
    assert!(world.ok("status").out.ends_with("The watcher is running.\nNo gaps: nothing known is left unprotected.\n"));
    world.remove(".kiro/skills/other");
    world.eventually("log", |log| log[0]["action"] == "delete");
    assert_eq!(world.json("doctor --fix -y")["fixed"], json!([]));
}

#[test]
fn without_a_service_manager_an_agent_that_takes_no_hook_stays_a_gap() {
    let world = home_with(&[".kiro"]);
    world.ok("init");
    world.run("doctor --fix -y").exits(1).prints("skledger watch").warns("no service manager");
    assert!(!world.has(".config"));
    let _watching = crate::watch::Watching::start(&world, "");
    assert_no_gaps(&world);
}

#[test]
fn init_at_a_terminal_offers_the_fixes() {
    for (answer, left) in [("y", vec![]), ("n", vec!["hook_missing .claude/settings.json"])] {
        let world = home_with(&[".claude"]);
        Terminal::start(world.command("init")).answer(answer).exits(0).prints("put the hook of Claude Code");
        assert_eq!(gaps(&world), left);
    }
}

#[test]
fn settings_that_turn_hooks_off_are_a_gap_that_the_fix_leaves_to_the_user() {
    let switches = [
        ("claude", ".claude/settings.json", r#"{"disableAllHooks": true}"#),
        ("claude", "app/.claude/settings.local.json", r#"{"disableAllHooks": true}"#),
        ("qwen", ".qwen/settings.json", r#"{"disableAllHooks": true}"#),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
    ];
    for (agent, file, text) in switches {
        let world = home_with(&[&format!(".{agent}"), "app"]);
        world.write(file, text);
        world.ok("init");
        let installing = run_in(&world, "app", "hook install -y").warns("can fire");
        assert!(!installing.out.contains("installed"), "{}", installing.out);
        run_in(&world, "app", "doctor --fix -y").exits(1);
        assert_eq!(gaps_in(&world, "app"), [format!("hook_disabled {file}")]);
        world.add_skill("app/.agents/skills/x");
        tool_call(&world, "app", "true");
        assert_eq!(gaps(&world), [format!("hook_disabled {file}")]);
        assert_eq!(run_in(&world, "app", "--json hook status").json()[0]["installed"], false);
    }
}

#[test]
fn a_hook_line_that_works_is_never_changed_and_a_missing_event_gets_the_same_line() {
    let world = hooked_claude();
    let group = json!([{"hooks": [{"type": "command", "command": "skledger hook run claude"}]}]);
    world.write(".claude/settings.json", json!({"hooks": {"PreToolUse": group}}).to_string());
    assert_eq!(gaps(&world), ["hook_outdated .claude/settings.json"]);
    world.ok("doctor --fix -y");
    assert_eq!(world.read(".claude/settings.json").matches("\"skledger hook run claude\"").count(), 6);

    let before = snapshot(&world.home.join(".claude"));
    world.ok("doctor --fix -y");
    world.ok("hook install -y");
    assert_eq!(snapshot(&world.home.join(".claude")), before);
}

#[test]
fn a_skipped_file_a_failing_sync_and_recording_that_is_off_are_gaps() {
    let world = hooked_claude();
    world.shell("mkfifo .claude/skills/mine/pipe").exits(0);
    assert_eq!(gaps(&world), ["skipped_file .claude/skills/mine/pipe"]);
    world.remove(".claude/skills/mine/pipe");

    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.ok("sync");
    world.shell("mv bucket away; touch bucket; skledger sync || true").exits(0);
    assert_no_gaps(&world);
    world.run("sync").exits(1);
    assert_eq!(gaps(&world), ["sync_failing store"]);
    world.shell("rm bucket; mv away bucket; skledger sync").exits(0);
    assert_no_gaps(&world);

    world.ok("config set enabled false");
    assert_eq!(gaps(&world), ["recording_off store/config.toml"]);
    run_the_fix(&world);
    assert_no_gaps(&world);
}

#[test]
fn a_line_that_runs_the_program_through_a_launcher_is_left_alone() {
    let world = hooked_claude();
    put_program(&world, "uvx", "touch ~/was-run; exit 2");
    world.write("skledger.whl", "");
    let installed = world.read(".claude/settings.json");
    let settings_with = |command: &str| installed.replace(binary().to_str().unwrap(), command);
    for working in [
        "env A=1 uvx skledger-cli",
        "~/bin/uvx skledger-cli",
        "~/bin/uvx skledger-cli==0.2.0",
        "uvx git+https://example.com/skledger",
        "uvx --python /bin/false 'skledger>=0.2'",
        "uvx --python /bin/false skledger==0.2.0",
        "uvx ~/skledger.whl",
        "nix run github:example/skledger --",
        "nix run ~/flakes#skledger --",
    ] {
        world.write(".claude/settings.json", settings_with(working));
        world.ok("doctor --fix -y");
        world.ok("hook install -y");
        assert_eq!(world.read(".claude/settings.json"), settings_with(working));
    }
    assert!(!world.has("was-run"));

    for dead in ["timeout 5 skledger-cli", "uv run /gone/skledger", "/gone/uvx skledger-cli"] {
        world.write(".claude/settings.json", settings_with(dead));
        assert_eq!(gaps(&world), ["hook_program_gone .claude/settings.json"], "{dead}");
    }
}
