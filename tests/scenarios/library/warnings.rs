//! A program hears of whatever the command would warn of.

use futures::executor::block_on;
use skledger::{RecordRequest, RedactRequest, UndoRequest, Who};

use super::{SECRET, open};
use crate::world::World;

#[test]
fn without_an_observer_a_report_has_the_warnings_and_alarms() {
    let world = World::with(&["foo", "a", "b", "c", "d", "e"]);
    world.ok("config set max_file_bytes 1000");
    world.write("foo/big.bin", [0; 1001]);
    world.shell("rm -r skills/?").exits(0);
    let warnings = block_on(open(&world).record(RecordRequest::default())).unwrap().warnings;
    let [alarm, skipped] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(alarm.starts_with("5 skills deleted at once; `skledger --store "), "{alarm}");
    assert!(skipped.starts_with("not recorded: skills:foo/big.bin"), "{skipped}");

    let observed = open(&world).with_observer(|_| {});
    assert_eq!(block_on(observed.record(RecordRequest::default())).unwrap().warnings, [""; 0]);
}

#[test]
fn a_refusal_has_the_warnings_too_and_a_plan_carried_out_has_each_once() {
    let world = World::with(&["foo"]);
    world.write("foo/notes.md", SECRET);
    let id = world.record();
    world.write("foo/notes.md", "edited since");
    world.shell("sed -i '1i colour = true' store/config.toml").exits(0);
    let about_the_key = |warnings: &[String]| warnings.iter().filter(|warning| warning.contains("colour")).count();
    let ledger = open(&world);
    block_on(async {
        let refusal = ledger.undo(UndoRequest::entries([id])).await.unwrap_err();
        assert_eq!(about_the_key(&refusal.report().unwrap().warnings), 1);
        let plan = ledger.plan_redact(RedactRequest::Containing(SECRET.into())).await.unwrap();
        assert_eq!(about_the_key(&plan.carry_out(Who::user()).await.unwrap().warnings), 1);
    });
}

#[test]
fn one_handle_still_knows_of_lost_entries_after_the_cache_is_deleted() {
    let world = World::with(&["foo"]);
    for text in ["one", "two"] {
        world.write("foo/SKILL.md", text);
        world.record();
    }
    world.shell(&format!("sed -i 2d {}", world.log_files()[0].display())).exits(0);
    let ledger = open(&world);
    // While recording is off, nothing is written to the cache either.
    for enabled in [true, true, false, false] {
        world.shell(&format!("skledger config set enabled {enabled}; rm -rf store/cache")).exits(0);
        let warnings = block_on(ledger.status()).unwrap().warnings;
        assert!(warnings.iter().any(|warning| warning.starts_with("the log has lost entries")), "{warnings:?}");
    }
}
