//! A container that is rebuilt every day enrols in one command.

use ledger_core::Digest;

use super::{Remote, edit, loss_in, row};
use crate::world::{Ran, World, column};

/// A new machine with the skills `foo` and `bar`, which `change` may change before it enrols as `build`.
fn rebuild(remote: &Remote, flags: &str, change: impl Fn(&World)) -> (World, Ran) {
    let world = World::empty();
    world.add_skill("foo");
    world.add_skill("bar");
    world.write("bar/.env", "TOKEN=1");
    change(&world);
    let ran = world.ok(&format!("init skills --host build --remote {} {flags}", remote.url));
    (world, ran)
}

#[test]
fn with_its_key_it_continues_its_own_stream() {
    let remote = Remote::folder();
    let operator = remote.host("operator");
    operator.shell("ssh-keygen -q -N '' -t ed25519 -f key").exits(0);
    let key = format!("--key {}/key", operator.home.display());
    let (monday, _) = rebuild(&remote, &key, |_| {});
    let on_monday = edit(&monday, "Monday");
    monday.ok("sync");
    assert_eq!(column(&monday.json("log"), "host"), ["build"; 3]);
    assert_eq!(row(&operator, "build")["entries"], 3);
    drop(monday);

    let (tuesday, ran) = rebuild(&remote, &key, |world| world.add_skill("new"));
    assert_eq!(ran.prints("Went on from 3 entries").err, "");
    assert_eq!(column(&tuesday.json("log -n 2"), "action"), ["create", "edit"]);
    tuesday.assert_settled();
    tuesday.ok(&format!("show {on_monday}")).prints("+Monday");
    tuesday.remove("bar");
    tuesday.ok("restore bar -y");
    assert_eq!(tuesday.read("bar/.env"), "TOKEN=1");
    tuesday.ok(&format!("init skills --host build --remote {} {key}", remote.url));

    let fleet = operator.json("fleet");
    assert_eq!([column(&fleet, "host"), column(&fleet, "problem")], [["build"], ["null"]]);
    operator.ok("verify --remote");
    assert_eq!(operator.json("log --host build"), tuesday.json("log"));
}

#[test]
fn the_key_that_it_made_itself_serves_too_and_without_one_it_goes_on_under_a_new_id() {
    let remote = Remote::folder();
    let (monday, _) = rebuild(&remote, "", |_| {});
    let keep_the_key = |world: &World| {
        world.shell(&format!("mkdir store; cp {}/host_key store", monday.store.display())).exits(0);
    };
    assert_eq!(rebuild(&remote, "--json", keep_the_key).1.json()["continued"], 2);

    let (stranger, ran) = rebuild(&remote, "--json", |_| {});
    assert_ne!(ran.warns("--key FILE continues it").json()["host"], "build");
    stranger.ok("verify --remote");
    assert_eq!(row(&stranger, "build")["entries"], 2);
}

#[test]
fn a_bad_name_or_key_leaves_no_store() {
    let world = World::empty();
    world.shell("ssh-keygen -q -a 1 -N secret -t ed25519 -f key").exits(0);
    for (flags, cause) in [
        ("--host a/b", "not a name"),
        ("--host all", "whole fleet"),
        ("--key key", "no passphrase"),
        ("--key key.pub", "public key"),
    ] {
        world.run(&format!("init skills {flags}")).exits(1).warns(cause);
    }
    world.run("init skills --endpoint http://127.0.0.1:1").exits(2);
    assert!(!world.store.exists());
}

#[test]
fn entries_that_no_head_covers_are_set_aside_and_never_signed() {
    let remote = Remote::folder();
    let (monday, _) = rebuild(&remote, "", |_| {});
    remote.tamper("cp heads/build.json old-head");
    let unsigned = edit(&monday, "perhaps forged");
    monday.ok("sync");
    remote.tamper("cp old-head heads/build.json");
    let (tuesday, ran) = rebuild(&remote, &format!("--key {}/host_key", monday.store.display()), |_| {});
    ran.prints("Went on from 2 entries").warns("they are set aside");
    tuesday.ok("verify --remote");
    remote.tamper(&format!("! grep -rq {unsigned} hosts/build/log; grep -rq {unsigned} hosts/build/set-aside"));
}

#[test]
fn a_store_that_has_synced_keeps_its_id_and_hears_that_its_key_is_gone() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    assert_eq!(a.ok("init skills --host b --json").warns("keeps that id").json()["host"], "a");
    a.shell("ssh-keygen -q -N '' -t ed25519 -f key").exits(0);
    a.run("init skills --key key").exits(1).warns("only a new store can take a key");
    std::fs::remove_file(a.store.join("host_key")).unwrap();
    a.ok("sync").warns("this host's key is no longer SHA256:");
}

#[test]
fn entries_that_no_head_covers_stay_once_an_operator_has_accepted_them() {
    let remote = Remote::folder();
    let (operator, (monday, _)) = (remote.host("operator"), rebuild(&remote, "", |_| {}));
    remote.tamper("cp heads/build.json old-head");
    edit(&monday, "synced, and not signed");
    monday.ok("sync");
    remote.tamper("cp old-head heads/build.json");
    operator.ok(&format!("verify --remote --accept {} -y", loss_in(&operator, "build")));
    let (_tuesday, ran) = rebuild(&remote, &format!("--key {}/host_key", monday.store.display()), |_| {});
    ran.prints("Went on from 3 entries");
    operator.ok("verify --remote");
}

#[test]
fn it_still_withholds_what_it_heard_of_as_redacted_in_another_bucket() {
    let (first, second) = (Remote::folder(), Remote::folder());
    let leak = |world: &World| world.write("foo/notes", "leak");
    let (monday, _) = rebuild(&first, "", leak);
    first.host("operator").ok(&format!("redact {} -y", Digest::of("leak")));
    monday.shell(&format!("skledger sync && skledger remote set {} && skledger sync", second.url)).exits(0);
    let (tuesday, _) = rebuild(&second, &format!("--key {}/host_key", monday.store.display()), leak);
    tuesday.ok("verify --remote --repair");
    second.tamper(&format!("test ! -e blobs/{}", Digest::of("leak")));
}

#[test]
fn a_head_with_another_key_does_not_take_a_stream_that_was_just_continued() {
    let remote = Remote::folder();
    let (monday, _) = rebuild(&remote, "", |_| {});
    let tuesday = World::empty();
    tuesday.add_skill("foo");
    tuesday.write("foo/new", "new");
    // A folder in the way of a new blob stops the first sync before it signs.
    remote.tamper(&format!("mkdir -p blobs/{}/in-the-way", Digest::of("new")));
    let key = monday.store.join("host_key");
    tuesday.run(&format!("init skills --host build --remote {} --key {}", remote.url, key.display()));
    remote.tamper(&format!("rm -r blobs/{}", Digest::of("new")));
    assert_eq!(row(&monday, "build")["entries"], 2);

    let elsewhere = Remote::folder();
    elsewhere.tamper(&format!("cp {}/format.json .", remote.folder.path().display()));
    rebuild(&elsewhere, "", |world| ["one", "two", "three", "four"].iter().for_each(|skill| world.add_skill(skill)));
    remote.tamper(&format!("cp {}/heads/build.json heads", elsewhere.folder.path().display()));
    assert_eq!(tuesday.json("sync")["host"], "build");
    tuesday.ok("verify --remote");
}
