//! Who answers for a change while a program has calls open.

use futures::executor::block_on;
use skledger::{Actor, ErrorKind, RecordRequest, SkillChange, SkillRequest, SnapshotRequest, Who};

use super::open;
use crate::world::World;

#[test]
fn calls_that_overlap_in_one_process_are_told_apart() {
    let world = World::with(&["foo", "bar"]);
    let ledger = open(&world);
    block_on(async {
        let first = ledger.begin_call(Who::agent("s1")).await.unwrap();
        world.write("foo/SKILL.md", "during the first call");
        let found = ledger.create_snapshot(SnapshotRequest::new("s")).await.unwrap().entries;
        assert_eq!(found[0].session(), Some("s1"));

        let second = ledger.begin_call(Who::agent("s2")).await.unwrap();
        world.write("bar/SKILL.md", "during both");
        let entries = first.end().await.unwrap().entries;
        assert_eq!(entries[0].session(), Some("s1"));
        assert_eq!(entries[0].evidence["uncertain"], true);
        assert!(second.end().await.unwrap().entries.is_empty());
    });
}

#[test]
fn a_call_that_is_dropped_ends_and_is_blamed_for_nothing_later() {
    let world = World::with(&["foo"]);
    let call = block_on(open(&world).begin_call(Who::agent("s1"))).unwrap();
    world.write("foo/SKILL.md", "during the call");
    drop(call);
    let entries = world.eventually("log --session s1", |entries| entries[0]["skill"] == "foo");
    assert_eq!(entries[0]["evidence"]["uncertain"], true);
    world.write("foo/SKILL.md", "afterwards");
    world.eventually("status", |status| status["pending"][0]["actor"] == "unknown");
}

#[test]
fn calls_of_one_session_that_overlap_leave_no_doubt() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    block_on(async {
        let first = ledger.begin_call(Who::agent("s1")).await.unwrap();
        let second = ledger.begin_call(Who::agent("s1")).await.unwrap();
        for (call, text) in [(first, "one"), (second, "two")] {
            world.write("foo/SKILL.md", text);
            let entries = call.end().await.unwrap().entries;
            assert_eq!(entries[0].session(), Some("s1"));
            assert!(!entries[0].evidence.contains_key("uncertain"));
        }
    });
}

#[test]
fn a_call_lists_a_return_from_the_archive_that_a_scan_found_and_no_restore_that_takes_an_entry_back() {
    let world = World::with(&["foo", "bar", "baz"]);
    world.ok("snapshot create good");
    for command in ["skill archive foo", "skill archive bar", "skill delete baz -y"] {
        world.ok(command);
    }
    let call = block_on(open(&world).begin_call(Who::user())).unwrap();
    std::fs::rename(world.root.join(".archive/foo"), world.root.join("foo")).unwrap();
    world.ok("record --actor user");
    world.ok("restore bar --actor user -y");
    world.ok("restore baz --at good --actor user -y");
    let entries = block_on(call.end()).unwrap().entries;
    let listed: Vec<_> = entries.iter().map(|entry| (entry.action.as_str(), entry.skill.as_str())).collect();
    assert_eq!(listed, [("restore", "foo")]);
}

#[test]
fn a_call_whose_end_cannot_be_recorded_is_over_all_the_same() {
    let world = World::with(&["foo"]);
    let call = block_on(open(&world).begin_call(Who::agent("s1"))).unwrap();
    world.ok("config set enabled false");
    let report = block_on(call.end()).unwrap();
    assert!(report.warnings[0].starts_with("not recorded: "));
    assert_eq!(report.failures[0].kind(), ErrorKind::Disabled);
    world.ok("config set enabled true");
    world.write("foo/SKILL.md", "afterwards");
    assert_eq!(world.entry("record")["actor"], "unknown");
}

#[test]
fn no_lock_file_stays_after_a_call_that_ended_or_was_killed() {
    let world = World::with(&["foo"]);
    let lock_files = || world.shell("ls store/locks | grep -c ^call-").out;
    world.shell("skledger wrap -- sh -c 'kill -9 $PPID'");
    assert_eq!(lock_files(), "1\n");
    world.ok("wrap -- true");
    assert_eq!(lock_files(), "0\n");
}

#[test]
fn a_task_that_says_nothing_of_itself_is_not_taken_for_another_tasks_call() {
    let world = World::with(&["foo", "bar"]);
    let ledger = open(&world);
    block_on(async {
        let call = ledger.begin_call(Who::agent("s1")).await.unwrap();
        let archived = ledger.change_skill(SkillRequest::new("bar", SkillChange::Archive)).await.unwrap().entries;
        assert_eq!(archived[0].actor, Actor::Unknown);
        assert_eq!(archived[0].session(), None);

        world.write("foo/SKILL.md", "by somebody");
        let found = ledger.record(RecordRequest::default()).await.unwrap().entries;
        assert_eq!(found[0].evidence["uncertain"], true);
        call.end().await.unwrap();
    });
}

#[test]
fn two_actors_that_overlap_in_one_session_leave_doubt() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    let mut user = Who::user();
    user.session = Some("s1".into());
    block_on(async {
        let agents_call = ledger.begin_call(Who::agent("s1")).await.unwrap();
        let users_call = ledger.begin_call(user).await.unwrap();
        world.write("foo/SKILL.md", "by either");
        assert_eq!(agents_call.end().await.unwrap().entries[0].evidence["uncertain"], true);
        users_call.end().await.unwrap();
    });
}

#[test]
fn a_call_is_open_while_its_lock_is_held_even_if_its_process_cannot_be_seen() {
    let world = World::with(&["foo"]);
    let call = block_on(open(&world).begin_call(Who::agent("s1"))).unwrap();
    // This is how the call looks from another container.
    world.shell(r#"sed -i 's/"process":[0-9]*/"process":2147483647/' store/calls.json"#).exits(0);
    world.write("foo/SKILL.md", "during the call");
    assert_eq!(world.entry("record -m tidy")["evidence"]["session_id"], "s1");
    block_on(call.end()).unwrap();
}

#[test]
fn the_first_calls_of_two_processes_have_different_ids() {
    let world = World::with(&["foo"]);
    // In two containers, their process ids would be the same.
    let ids = world.shell("skledger wrap -- skledger wrap -- jq -c '[.open[].id]' store/calls.json").exits(0).json();
    assert!(ids[0].is_string() && ids[1].is_string() && ids[0] != ids[1], "{ids}");
}

#[test]
fn a_session_that_changed_nothing_is_not_taken_for_the_start_of_another() {
    let world = World::with(&["foo"]);
    let ledger = skledger::Skledger::builder().store(&world.store).variables([("HOME", &world.home)]).build();
    for other in ["session-12", "session-13"] {
        world.write("foo/SKILL.md", other);
        world.ok(&format!("record --actor agent --session {other}"));
        let refusal = futures::executor::block_on(ledger.undo(skledger::UndoRequest::session("session-1")));
        assert_eq!(refusal.unwrap_err().kind(), skledger::ErrorKind::NotFound);
        assert_eq!(world.run("undo --session session-1 --whole-id -y --json").exits(1).json()["code"], "not_found");
        assert_eq!(world.read("foo/SKILL.md"), other);
        assert_eq!(world.ok("log --session session-1 --whole-id --json").json(), serde_json::json!([]));
        assert_eq!(
            world.ok(&format!("log --session {other} --whole-id --json")).json()[0]["evidence"]["session_id"],
            other
        );
    }
    world.ok("undo --session session-13 --whole-id -y");
}
