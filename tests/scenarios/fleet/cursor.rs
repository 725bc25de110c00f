//! `log --cursor` gives every entry at least once, and none twice unless it was killed.

use std::collections::BTreeSet;

use super::{Remote, edit, publish};
use crate::world::{World, column};

fn new_ids(reader: &World) -> Vec<String> {
    column(&reader.json("log --host all --cursor cursor"), "id")
}

#[test]
fn it_gives_late_syncs_and_releases_oldest_first_and_without_a_limit() {
    let remote = Remote::folder();
    let (siem, a, late) = (remote.host("siem"), remote.host("a"), remote.host("late"));
    let early = edit(&late, "written early and synced late");
    let many: Vec<_> = (0..25).map(|number| edit(&a, &number.to_string())).collect();
    a.ok("sync");
    let first = new_ids(&siem);
    assert_eq!(first.len(), 29);
    assert_eq!(first[4..], many);
    siem.ok("log --host all --cursor cursor").prints("No new entries");

    late.ok("sync");
    publish(&a, "one", "");
    let second = siem.json("log --host all --cursor cursor");
    assert_eq!(column(&second, "stream"), ["late", "late", "late", "(shared)"]);
    assert_eq!(second[2]["id"], early);
    assert_eq!(new_ids(&siem), [""; 0]);
}

#[test]
fn a_clone_a_recovered_machine_and_a_new_name_repeat_nothing() {
    let remote = Remote::folder();
    let (siem, a, clone) = (remote.host("siem"), remote.host_with_history("a"), World::empty());
    let mut given = new_ids(&siem);
    clone.shell(&format!("cp -a {}/. .; skledger root move skills skills", a.home.display())).exits(0);
    let mut expected = vec![edit(&a, "original"), edit(&clone, "clone")];
    a.ok("sync");
    assert_eq!(new_ids(&siem), expected[..1]);
    clone.ok("sync");
    assert_eq!(new_ids(&siem), expected[1..]);

    let (recovered, _) = remote.recover("a");
    expected.push(edit(&recovered, "recovered"));
    recovered.ok("sync");
    expected.push(edit(&siem, "under the old name"));
    given.extend(new_ids(&siem));
    siem.ok("config set host renamed");
    siem.ok("sync");
    assert_eq!(new_ids(&siem), [""; 0]);

    given.extend_from_slice(&expected[..2]);
    let from_scratch = column(&siem.json("log --host all --cursor other"), "id");
    assert_eq!(given.len(), from_scratch.len());
    assert_eq!(BTreeSet::from_iter(given), BTreeSet::from_iter(from_scratch));
}

#[test]
fn what_a_repair_brings_back_is_given_then_and_nothing_twice() {
    let remote = Remote::folder();
    let (siem, a) = (remote.host("siem"), remote.host_with_history("a"));
    new_ids(&siem);
    let lost = edit(&a, "lost");
    a.ok("sync");
    remote.tamper("truncate -s 0 hosts/a/log/${O}4.jsonl");
    let later = edit(&a, "later");
    a.run("sync").exits(1);
    assert_eq!(column(&siem.ok("log --host all --cursor cursor --json").warns("damaged").json(), "id"), [later]);
    assert_eq!(new_ids(&siem), [""; 0]);
    a.ok("verify --remote --repair");
    assert_eq!(new_ids(&siem), [lost]);
}

#[test]
fn entries_that_the_store_has_trimmed_come_from_the_bucket_or_are_said_to_be_gone() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    a.shell("skledger config set max_log_bytes 1; skledger gc -y").exits(0);
    assert_eq!(new_ids(&a).len(), 5);
    a.ok("gc --remote --trim -y");
    assert_eq!(a.ok("log --host all --cursor cursor").err, "");
    a.ok("log --host all --cursor other").warns("were trimmed before this cursor gave them");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /dev/full")]
fn the_cursor_stays_if_the_output_is_lost_and_is_never_another_file_or_another_filters() {
    let world = World::with(&["foo"]);
    world.shell("skledger log --cursor cursor --json > /dev/full").exits(1);
    assert_eq!(world.json("log --cursor cursor").as_array().unwrap().len(), 1);
    world.run("log --cursor cursor --action edit").exits(2).warns("one cursor for each filter");
    world.refuses("log --cursor skills/foo/SKILL.md", 1, "is not a cursor");

    let id = edit(&world, "edited");
    assert_eq!(column(&world.json("log --cursor edits --action edit"), "id"), [id]);
    world.remove("foo");
    world.record();
    assert_eq!(world.json("log --cursor edits --action edit"), serde_json::json!([]));
}
