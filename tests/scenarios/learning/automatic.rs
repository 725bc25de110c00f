//! `learn.auto`.

use std::fs;

use serde_json::{Value, json};

use super::skill;
use crate::notices::{heard, listen};
use crate::trust::level;
use crate::world::{World, binary, column, put};

/// The model notes each call in `calls`, runs `meanwhile`, and gives `reply`.
fn ready(meanwhile: &str) -> World {
    let world = World::with(&["foo"]);
    put(&world.home.join("reply"), skill("tea", "Brew tea", "Boil."));
    put(&world.home.join("model.sh"), format!("echo >> ~/calls; {meanwhile}\ncat ~/reply"));
    world.ok("config set learn.command 'sh ~/model.sh'");
    world.ok("config set learn.merge_threshold 0.5");
    world.ok("config set learn.auto true");
    world
}

fn event(world: &World, name: &str, session: &str) -> String {
    let transcript = world.home.join(format!("{session}.jsonl"));
    json!({"hook_event_name": name, "session_id": session, "transcript_path": transcript}).to_string()
}

fn write_transcript(world: &World, session: &str) {
    let row = json!({"sessionId": session, "message": {"role": "user", "content": "Boil it first."}});
    put(&world.home.join(format!("{session}.jsonl")), row.to_string());
}

fn end(world: &World, session: &str) {
    write_transcript(world, session);
    world.feed("hook run claude", event(world, "SessionEnd", session)).exits(0);
}

/// Waits until no session waits and none is being learned from, and returns how often the model has been called.
fn calls_once_idle(world: &World) -> usize {
    world.eventually("root list", |_| {
        let Ok(text) = fs::read_to_string(world.home.join("store/notes/lessons.json")) else { return true };
        serde_json::from_str::<Value>(&text)
            .is_ok_and(|notes| notes["waiting"] == json!([]) && notes["begun"].is_null())
    });
    fs::read_to_string(world.home.join("calls")).unwrap_or_default().len()
}

fn gaps(world: &World) -> Vec<String> {
    column(&world.run("status --json").json()["gaps"], "code")
}

#[test]
fn the_end_of_a_session_gives_a_draft_and_a_notice_once_and_waits_for_neither() {
    let world = ready("until test -e ~/go; do sleep 0.05; done");
    listen(&world);
    write_transcript(&world, "one");
    world.feed("hook run claude", event(&world, "Stop", "one")).exits(0);
    assert_eq!(calls_once_idle(&world), 0);
    end(&world, "one");
    end(&world, "one");
    assert_eq!((level(&world, "drafts:tea"), gaps(&world)), ("absent".into(), vec![]));
    put(&world.home.join("go"), "");
    assert_eq!((calls_once_idle(&world), level(&world, "drafts:tea")), (1, "quarantined".into()));

    assert_eq!(heard(&world, 1)[0]["kind"], "draft");
    let shown = || world.feed("hook run claude", event(&world, "Stop", "two")).out;
    assert!(shown().contains("trust approve drafts:tea") && !shown().contains("drafts:tea"));
    end(&world, "one");
    assert_eq!(calls_once_idle(&world), 1);
    world.assert_settled();
}

#[test]
fn nothing_is_learned_unasked_by_default_or_from_an_empty_session() {
    let world = ready("");
    put(&world.home.join("empty.jsonl"), "{\"type\": \"summary\"}\n");
    for session in ["missing", "empty"] {
        world.feed("hook run claude", event(&world, "SessionEnd", session)).exits(0);
    }
    put(&world.home.join("text.jsonl"), "user: hello");
    world.feed("hook run cursor", event(&world, "sessionEnd", "text")).exits(0);
    assert_eq!((calls_once_idle(&world), gaps(&world)), (0, vec![]));
    world.ok("config unset learn.auto");
    end(&world, "one");
    assert_eq!(calls_once_idle(&world), 0);
}

#[test]
fn a_failure_is_a_gap_until_learning_works() {
    let world = ready("test -e ~/mended || { echo No credit. >&2; exit 3; }");
    end(&world, "one");
    calls_once_idle(&world);
    end(&world, "one");
    assert_eq!((calls_once_idle(&world), gaps(&world)), (1, vec!["learn_failing".into()]));
    world.run("status").prints("No credit.").prints("one.jsonl");
    put(&world.home.join("mended"), "");
    world.ok("learn one.jsonl");
    assert_eq!(gaps(&world), [""; 0]);

    world.ok("config unset learn.command");
    end(&world, "two");
    calls_once_idle(&world);
    world.ok("config set learn.command 'sh ~/model.sh'");
    world.ok("learn one.jsonl").prints("processed already");
    world.run("status").prints("until a model is configured");
    end(&world, "three");
    world.eventually("root list", |_| world.run("status").err.contains("two.jsonl"));
    assert_eq!((gaps(&world), world.json("sessions")), (vec![], json!([])));
}

#[test]
fn a_model_that_writes_no_valid_skill_is_a_gap() {
    let world = ready("");
    put(&world.home.join("reply"), skill("Bad Name", "x", "x"));
    end(&world, "one");
    calls_once_idle(&world);
    world.run("status").prints("did not keep to the form");
}

#[test]
fn a_learner_that_was_killed_is_a_gap() {
    let world = ready("kill -9 $(cat ~/learner)");
    world.ok("config set learn.command 'echo $PPID > ~/learner; sh ~/model.sh'");
    end(&world, "one");
    world.eventually("root list", |_| gaps(&world) == ["learn_failing"]);
}

#[test]
fn a_day_has_a_limit() {
    let world = ready("");
    world.set_time("2026-12-01T10:00:00Z");
    world.ok("config set learn.max_sessions_per_day 2");
    ["one", "two", "three"].iter().for_each(|session| end(&world, session));
    assert_eq!(calls_once_idle(&world), 2);
    world.run("status").warns("three.jsonl: learn.max_sessions_per_day is 2");
    world.wait("25h");
    end(&world, "four");
    assert_eq!(calls_once_idle(&world), 3);
}

#[test]
fn an_agent_that_is_the_model_is_recorded_and_not_learned_from() {
    let hook = format!("{} --store ~/store hook run claude < ~/inner >&2", binary().display());
    let world = ready(&format!(
        "echo more >> ~/skills/foo/SKILL.md; {hook}; {} --store ~/store log --json > ~/log",
        binary().display()
    ));
    write_transcript(&world, "inner");
    put(&world.home.join("inner"), event(&world, "SessionEnd", "inner"));
    end(&world, "one");
    assert_eq!(calls_once_idle(&world), 1);
    assert!(fs::read_to_string(world.home.join("log")).unwrap().contains("\"edit\""));
}
