//! Packing happens by itself once 64 MiB of old versions lie loose.

use super::*;
use crate::browser::Running;

const HOOK_EVENT: &str = r#"{"hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Bash"}"#;

/// Four of these are less than 64 MiB, and five are more.
fn large(number: usize) -> String {
    format!("{}{number}", "A line of a large file.\n".repeat(600_000))
}

#[test]
fn record_packs_once_enough_lies_loose_even_if_the_cache_is_lost() {
    let world = World::with(&["foo"]);
    for number in 0..6 {
        assert!(members(&world).is_empty());
        if number == 3 {
            fs::remove_dir_all(world.store.join("cache")).unwrap();
        }
        world.write("foo/large", large(number));
        world.record();
    }
    assert_eq!(members(&world).len(), 5);
    assert!(!world.blob(large(4)).exists() && world.blob(large(5)).exists());
}

#[test]
fn a_hook_leaves_the_packing_to_another_process() {
    let world = World::with(&["foo"]);
    for number in 0..5 {
        world.write("foo/large", large(number));
        world.record();
    }
    world.write("foo/large", "small");
    // While this is held, no pack can be written.
    let lock = fs::File::create(world.store.join("locks/packs")).unwrap();
    lock.lock().unwrap();
    world.feed("hook run claude", HOOK_EVENT).exits(0);
    world.eventually("log -n 1", |log| log[0]["actor"] == "agent");

    // Nor does recording wait for the packer.
    world.write("foo/large", "smaller");
    world.record();
    assert!(members(&world).is_empty());
    drop(lock);
    world.eventually("status", |status| status["size"]["plain"].as_u64().unwrap() < 1000);
    world.ok("gc");
    assert_eq!(world.ok("verify").err, "");
    assert_eq!(world.ok("status").err, "");
}

#[test]
fn the_watcher_goes_on_recording_while_it_packs() {
    let world = World::with(&["foo"]);
    for number in 0..5 {
        world.write("foo/large", large(number));
        world.record();
    }
    let lock = fs::File::create(world.store.join("locks/packs")).unwrap();
    lock.lock().unwrap();
    let _watcher = Running(world.command("watch --debounce 50ms").spawn().unwrap());
    for (content, entries) in [("small", 7), ("smaller", 8)] {
        world.write("foo/large", content);
        world.eventually("log", |log| log.as_array().unwrap().len() == entries);
    }
    drop(lock);
    world.eventually("status", |status| status["size"]["plain"].as_u64().unwrap() < 1000);
}

#[test]
fn packing_ends_even_if_what_lies_loose_cannot_be_packed_and_nothing_can_be_noted() {
    let world = World::with(&["foo"]);
    let unnamed = vec![0; 65 << 20];
    crate::world::put(&world.blob(&unnamed), &unnamed);
    world.shell("rm store/cache/loose; ln -s nowhere store/cache/loose").exits(0);
    world.shell("SKLEDGER_HOOK_HANDOVER=pack timeout 60 skledger hook run").exits(0);
    assert!(world.blob(&unnamed).exists());
}
