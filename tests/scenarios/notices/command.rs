//! `notify.command`.

use std::fs;

use serde_json::json;

use super::{SIX_SKILLS, heard, listen, token};
use crate::attribution::Session;
use crate::browser::Running;
use crate::world::{World, chmod, column, project, put};

#[test]
fn the_command_gets_one_line_on_stdin_and_nothing_of_it_anywhere_else() {
    let world = World::with(&SIX_SKILLS);
    world.add_skill("$(touch pwned)");
    world.record();
    let before = world.files();
    let home = world.home.display();
    world.ok(&format!("config set notify.command '(env; echo $0 $@) > {home}/seen; cat >> {home}/heard'"));
    world.shell("rm -r skills/*").exits(0);
    let mut ids = column(&world.json("record")["entries"], "id");
    ids.sort();

    let notice = &heard(&world, 1)[0];
    assert!(notice.as_object().unwrap().keys().eq(["kind", "summary", "entries", "undo"]), "{notice}");
    assert_eq!((&notice["kind"], &notice["entries"]), (&json!("mass_deletion"), &json!(ids)));
    assert!(notice["summary"].as_str().unwrap().contains("$(touch pwned)"));
    let seen = fs::read_to_string(world.home.join("seen")).unwrap();
    assert!(!seen.contains("pwned") && !seen.contains("HANDOVER") && !world.store.join("pwned").exists(), "{seen}");
    world.shell(&format!("{} -y", notice["undo"].as_str().unwrap())).exits(0);
    assert_eq!(world.files(), before);
}

#[test]
fn each_of_many_notices_arrives_once() {
    let world = World::with(&["foo"]);
    listen(&world);
    for number in 0..12 {
        world.write(&format!("foo/{number}.md"), format!("{number} {}", token()));
    }
    world.record();
    let notices = heard(&world, 12);
    let summaries: std::collections::BTreeSet<_> = notices.iter().map(|notice| notice["summary"].as_str()).collect();
    assert_eq!((notices.len(), summaries.len()), (12, 12));
}

#[test]
fn a_command_that_fails_or_hangs_holds_nothing_up_and_is_a_gap_until_it_works() {
    let world = World::with(&["foo"]);
    world.ok("config set notify.timeout 1s");
    let home = world.home.display();
    let mut number = 0;
    let mut raise_an_alarm = || {
        number += 1;
        world.write(&format!("foo/{number}.md"), format!("{number} {}", token()));
        world.record();
    };
    let wait_for_gap = |why: &str| {
        let status = world.eventually("status", |status| status["gaps"].to_string().contains(why));
        assert_eq!(column(&status["gaps"], "code"), ["notify_failing"]);
    };
    world.ok("config set notify.command 'sleep 600'");
    raise_an_alarm();
    wait_for_gap("had not ended after 1s");

    world.ok(&format!("config set notify.command 'cat {home}/mended'"));
    assert_eq!(world.json("status")["gaps"], json!([]));
    raise_an_alarm();
    wait_for_gap("ended with status 1, and said");
    assert!(Session::of(&world, "claude", "s1").stop().contains("notify.command has failed"));

    fs::write(world.home.join("mended"), "").unwrap();
    raise_an_alarm();
    world.eventually("status", |status| status["gaps"] == json!([]));
}

#[test]
fn the_watcher_and_an_agent_that_shows_nothing_tell_of_changes_through_it() {
    let world = World::with(&["foo", "bar"]);
    listen(&world);
    world.ok("config set notify.level changes");
    let hermes = Session::of(&world, "hermes", "h1");
    hermes.runs("echo 1 >> skills/foo/SKILL.md");
    hermes.send("on_session_end", json!({}));
    assert_eq!(heard(&world, 1)[0]["summary"], r#"Hermes changed "skills:foo""#);
    assert_eq!(Session::of(&world, "claude", "s1").stop(), "");

    let _watcher = Running(world.command("watch --debounce 50ms").spawn().unwrap());
    world.write("bar/SKILL.md", "Edited.\n");
    let notices = heard(&world, 2);
    assert_eq!((&notices[1]["kind"], &notices[1]["summary"]), (&json!("changes"), &json!(r#"changed: "skills:bar""#)));
}

#[test]
fn a_sync_that_keeps_failing_on_a_server_is_told_of() {
    let world = World::with(&["foo"]);
    fs::create_dir(world.home.join("bucket")).unwrap();
    world.ok(&format!("remote set file://{}/bucket", world.home.display()));
    world.ok("sync");
    listen(&world);
    world.shell("rm -r bucket; touch bucket").exits(0);
    world.run("sync").exits(1);
    world.run("sync").exits(1);
    let notice = &heard(&world, 1)[0];
    assert!(notice["kind"] == "gap" && notice["summary"].as_str().unwrap().contains("2 syncs failed"), "{notice}");
}

/// Each program is a stand-in that notes its arguments and its input.
#[test]
fn the_recipes_of_the_guide_pass_a_notice_on_as_text() {
    let guide = fs::read_to_string(project("docs/guide.md")).unwrap();
    let recipes: Vec<_> = guide.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(recipes.len(), 3);
    for recipe in recipes {
        let mut world = World::with(&["$(touch pwned)"]);
        for program in ["notify-send", "osascript", "curl"] {
            let stand_in = world.home.join("bin").join(program);
            put(&stand_in, "#!/bin/sh\n{ printf '%s\\n' \"$@\"; cat; } > ~/new; mv ~/new ~/passed\n");
            chmod(&stand_in, 0o755);
        }
        let path = world.shell("echo ~/bin:$PATH").out;
        world.variables.push(("PATH", path.trim().into()));
        let config = world.store.join("config.toml");
        fs::write(&config, fs::read_to_string(&config).unwrap() + recipe).unwrap();
        world.shell("rm -r skills/*; skledger record").exits(0);
        world.eventually("root list", |_| world.home.join("passed").exists());
        let passed = fs::read_to_string(world.home.join("passed")).unwrap();
        assert!(passed.contains("1 skill deleted at once") && passed.contains("skills:$(touch pwned)"), "{passed}");
    }
}
