//! Hermes with the plugin of the wheel.

use super::hermes::{PROGRAM, configure, patch, session, terminal};
use super::*;

const LONG_AGO: &str = "2020-01-01T00:00:00+00:00";
const LATELY: &str = "2100-01-01T00:00:00+00:00";

/// Gives Hermes the wheel, and does what `doctor` says.
fn enable_the_plugin(world: &mut World) {
    let site = std::env::var("SKLEDGER_WHEEL_SITE").expect("SKLEDGER_WHEEL_SITE names the folder");
    world.variables.push(("PYTHONPATH", site));
    world.run("doctor").prints("hermes plugins enable skledger");
    put(&world.home.join(".hermes/.env"), format!("SKLEDGER_HOME={}/store", world.home.display()));
    hermes(world, "plugins enable skledger");
    world.run("doctor").prints("is enabled, but has not reported");
}

#[track_caller]
fn hermes(world: &World, arguments: &str) -> Ran {
    Ran::from(agent_in(world, "first", &installed(PROGRAM)).args(arguments.split(' ')).output().unwrap()).exits(0)
}

/// The curator looks after the skills that the agent has created. Each comes with the time of its last use.
fn leave_to_the_curator(world: &World, skills: &[(&str, &str)]) {
    let mut usage = json!({});
    for (skill, time) in skills {
        usage[skill] =
            json!({"created_by": "agent", "state": "active", "use_count": 1, "created_at": time, "last_used_at": time});
    }
    world.write(".usage.json", usage.to_string());
}

/// The action and the actor of each change to `skill`, newest first, with `?` if that is uncertain.
fn changes(world: &World, skill: &str) -> Vec<String> {
    let entries = world.json(&format!("log --skill {skill}"));
    let describe = |entry: &Value| {
        let doubt = if entry["evidence"]["uncertain"] == true { "?" } else { "" };
        format!("{} {}{doubt}", entry["action"].as_str().unwrap(), entry["actor"].as_str().unwrap())
    };
    entries.as_array().unwrap().iter().filter(|entry| entry["action"] != "baseline").map(describe).collect()
}

/// The curator and the review may patch only what they have read.
fn view_and_patch(skill: &str) -> Script {
    vec![vec![("skill_view", json!({"name": skill}))], vec![patch(skill)]]
}

#[test]
#[ignore = "needs the real agent"]
fn by_itself_it_needs_no_approval_honours_locks_and_leaves_no_gap() {
    let mut world = home_of("hermes");
    let model = Model::start(vec![("main", tries_at_a_lock(&world, |skill| vec![vec![patch(skill)]], terminal))]);
    configure(&world, &model);
    world.ok("hook uninstall -y");
    enable_the_plugin(&mut world);
    assert_lock_holds(&world, "hermes", &model, session(&world, "first", "main", &[]));
    assert_eq!(changes(&world, "right"), ["edit agent"]);
    world.ok("doctor");
    world.ok("hook status hermes").prints("by the plugin");
}

#[test]
#[ignore = "needs the real agent"]
fn a_run_of_the_curator_by_hand_is_labelled_but_for_its_archiving_unless_that_is_wrapped() {
    let mut world = home_of("hermes");
    let model = Model::start(vec![("curator", [view_and_patch("left"), view_and_patch("edited")].concat())]);
    configure(&world, &model);
    enable_the_plugin(&mut world);
    world.ok("lock left");
    leave_to_the_curator(&world, &[("deleted", LONG_AGO), ("edited", LATELY), ("left", LATELY)]);
    hermes(&world, "curator run --consolidate");
    assert_eq!(changes(&world, "edited"), ["edit curator"]);
    assert!(model.was_told("so this call was not run") && world.read("left/SKILL.md").contains("Do left"));
    assert_eq!(changes(&world, "deleted"), ["archive unknown"]);

    world.ok("restore deleted -y").warns("Hermes still lists deleted as archived");
    let mut usage: Value = serde_json::from_str(&world.read(".usage.json")).unwrap();
    usage["deleted"]["state"] = "active".into();
    usage["deleted"]["pinned"] = true.into();
    world.write(".usage.json", usage.to_string());
    assert!(!hermes(&world, "curator usage").out.contains("archived"));
    hermes(&world, "curator run");
    assert!(world.has("deleted/SKILL.md"));

    leave_to_the_curator(&world, &[("failing", LONG_AGO)]);
    world.ok(&format!("wrap --actor curator -- {} curator run", installed(PROGRAM).display()));
    assert_eq!(changes(&world, "failing"), ["archive curator"]);
}

#[test]
#[ignore = "needs the real agent"]
fn beside_the_shell_hook_the_review_and_a_scheduled_run_are_the_curators_and_each_change_has_one_entry() {
    let mut world = home_of("hermes");
    let main = vec![vec![patch("edited")], vec![terminal("true")], vec![terminal("true; true")]];
    let model = Model::start(vec![("main", main), ("review", view_and_patch("right"))]);
    configure(&world, &model);
    let config = world.home.join(".hermes/config.yaml");
    put(&config, std::fs::read_to_string(&config).unwrap().replace("nudge_interval: 0", "nudge_interval: 1"));
    enable_the_plugin(&mut world);
    leave_to_the_curator(&world, &[("deleted", LONG_AGO), ("right", LATELY)]);
    world.write(".curator_state", json!({"last_run_at": LONG_AGO}).to_string());

    let screen = Screen::start(&world, &installed(PROGRAM), &["chat", "--yolo", "--accept-hooks"], |command| command);
    screen.shows("❯");
    screen.press("PLAY:main");
    screen.shows("PLAY:main");
    screen.press("Enter");
    wait_for("the review", || !changes(&world, "right").is_empty());
    let expected = [["archive curator"], ["edit agent"], ["edit curator"]];
    assert_eq!(["deleted", "edited", "right"].map(|skill| changes(&world, skill)), expected);
    assert!(world.ok("log --agent hermes --action archive").out.contains("deleted"));
}
