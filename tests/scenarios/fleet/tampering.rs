//! Whatever is done to a stream is reported with its host and its place, harms no other, and can be mended.

use std::fs;

use ledger_core::Digest;

use super::{Remote, edit, loss_in, publish, row};
use crate::world::{World, column, snapshot};

/// What someone without the host's key can do to the stream of `a`, and a part of the place that is then named.
const ACTS: [(&str, &str); 13] = [
    (
        r#"printf '{"seq":6,"prev":"%s"}\n' $(tr -d '\n' < hosts/a/log/${O}3.jsonl | sha256sum | cut -c-64) > hosts/a/log/${O}4.jsonl"#,
        "04.jsonl:1",
    ),
    ("truncate -s 0 hosts/a/log/*", "hosts/a/log/00000000000000000000.jsonl"),
    ("truncate -s 0 hosts/a/log/${O}3.jsonl", "03.jsonl"),
    ("rm hosts/a/log/${O}3.jsonl", "03.jsonl"),
    ("rm hosts/a/log/${O}1.jsonl", "01.jsonl"),
    ("rm -r hosts/a", "hosts/a/log"),
    ("sed -i s/unknown/user/ hosts/a/log/${O}3.jsonl", "03.jsonl:1"),
    ("sed -i s/unknown/user/ hosts/a/log/${O}1.jsonl", ".jsonl:1"),
    ("echo junk > hosts/a/log/${O}4.jsonl", "04.jsonl"),
    ("echo '{\"seq\":99}' > hosts/a/log/00000000000077777777.jsonl", "77777777.jsonl"),
    ("cp hosts/a/log/${O}1.jsonl hosts/a/log/extra.jsonl", "extra.jsonl"),
    ("echo junk > hosts/a/log/checkpoint-00000001000000000000.json", "hosts/a/log"),
    ("cp hosts/b/log/* hosts/a/log/", "hosts/a/log"),
];

fn lines_in_bucket(remote: &Remote, host: &str) -> Vec<u8> {
    let folder = remote.folder.path().join("hosts").join(host).join("log");
    let objects = snapshot(&folder).into_keys().filter(|name| name.extension().is_some_and(|end| end == "jsonl"));
    objects.flat_map(|name| fs::read(folder.join(name)).unwrap()).collect()
}

#[test]
fn the_owner_and_every_reader_report_an_act_and_a_repair_mends_it() {
    for (act, place) in ACTS {
        let remote = Remote::folder();
        let (a, b) = (remote.host_with_history("a"), remote.host("b"));
        b.ok("sync");
        assert!(row(&b, "a")["problem"].is_null());
        remote.tamper(act);

        let newcomer = remote.host("c");
        for reader in [&b, &newcomer] {
            assert!(row(reader, "a")["problem"].is_string(), "{act}");
            assert!(row(reader, "b")["problem"].is_null(), "{act}");
            let faults = column(&reader.run("verify --remote --json").exits(1).json()["faults"], "place");
            assert!(faults.iter().all(|fault| fault.starts_with("a: ")), "{act}: {faults:?}");
            assert!(faults.iter().any(|fault| fault.contains(place)), "{act}: {faults:?}");
        }
        newcomer.ok("log --host all").warns("the history of a is damaged");
        // Entries that are only not signed are what an interrupted sync leaves, too.
        if act != ACTS[0].0 {
            b.run("gc --remote -y").exits(1).warns("until the loss");
            let (lost, ran) = remote.try_to_recover("a");
            ran.exits(1).warns("nothing was recovered");
            assert!(!lost.store.exists() && lost.files().is_empty(), "{act}");
        }
        remote.recover("b");

        edit(&a, "while damaged");
        a.run("sync").exits(1).prints("Synced 1 entry").warns("--remote --repair");
        a.run("sync").exits(1).warns("is damaged");
        assert!(column(&a.json("status")["gaps"], "code").contains(&"stream_damaged".into()));
        assert!(row(&b, "a")["problem"].is_string(), "{act}");

        a.ok("verify --remote --repair").prints("anew");
        assert_eq!(lines_in_bucket(&remote, "a"), a.log_bytes(), "{act}");
        edit(&a, "afterwards");
        a.ok("sync");
        for reader in [&b, &newcomer] {
            assert!(row(reader, "a")["problem"].is_null(), "{act}");
            assert_eq!(reader.json("log --host a"), a.json("log"), "{act}");
        }
        b.ok("gc --remote -y");
        assert_eq!(remote.recover("a").0.files(), a.files(), "{act}");
    }
}

#[test]
fn a_repair_keeps_what_was_not_the_hosts_and_what_only_the_bucket_still_had() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    a.shell("skledger config set max_log_bytes 1; skledger gc -y; skledger config unset max_log_bytes").exits(0);
    edit(&a, "after the trim");
    a.ok("sync");
    remote.tamper("echo evidence > hosts/a/log/${O}4.jsonl");
    a.ok("verify --remote --repair").prints("hosts/a/set-aside/");
    remote.tamper("grep -rq evidence hosts/a/set-aside");
    let b = remote.host("b");
    assert_eq!(b.json("log --host a").as_array().unwrap().len(), 6);

    remote.tamper("truncate -s 0 hosts/a/log/*.jsonl");
    a.ok("verify --remote --repair").prints("through seq 4 could not all be found again");
    assert_eq!(remote.recover("a").0.files(), a.files());
    assert_eq!(b.json("log --host a").as_array().unwrap().len(), 6);
    fs::remove_file(a.store.join("sync.json")).unwrap();
    a.ok("sync");
    b.ok("verify --remote").prints("is not accepted");
    let refusal = b.run("gc --remote -y").exits(1).err;
    b.ok(&format!("verify --remote --accept {} -y", &refusal.split("the loss ").nth(1).unwrap()[..12]));
    b.ok("gc --remote -y");
}

#[test]
fn a_repair_keeps_an_object_that_it_cannot_read() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a").unprivileged();
    remote.tamper("chmod -R a+rwX .; chmod 0 hosts/a/log/${O}1.jsonl; touch hosts/a/log/*");
    let repaired = a.ok("verify --remote --repair");
    if rustix::process::geteuid().is_root() {
        repaired.prints("could not read as they are");
        remote.tamper("test -s hosts/a/log/${O}1.jsonl");
    } else {
        // Only the superuser can make a file that is someone else's. Its owner can link it without reading it.
        repaired.prints("kept the objects that it could not use");
        remote.tamper("test -s hosts/a/set-aside/*/${O}1.jsonl");
    }
}

#[test]
fn a_checkpoint_cannot_hide_the_shared_stream() {
    let remote = Remote::folder();
    let operator = remote.host("operator");
    publish(&operator, "one", "");
    let checkpoint = r#"{"format":1,"seq":9,"hash":null,"ts":"","roots":{},"deleted":[],"refs":{}}"#;
    remote.tamper(&format!("echo '{checkpoint}' > shared/log/checkpoint-00000000000016777216.json"));
    operator.ok("bundle list").prints("team@1").warns("damaged");
    operator.run("gc --remote -y").exits(1);
    remote.tamper(": > shared/log/${O}0.jsonl");
    operator.run("verify --remote").exits(1).prints("no command trims it");
    remote.host("newcomer").run("gc --remote -y").exits(1);
}

#[test]
fn a_host_trims_nothing_that_a_repair_needs() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    remote.tamper("truncate -s 0 hosts/a/log/*");
    a.run("sync").exits(1);
    a.ok("config set max_log_bytes 1");
    assert_eq!(a.json("gc -y")["dropped_entries"], 0);
    a.run("gc --offload -y").exits(1);
    a.run("gc --remote --trim -y").exits(1).warns("not trimmed");
}

#[test]
fn a_reader_keeps_showing_what_the_bucket_has_lost() {
    let remote = Remote::folder();
    let (a, b) = (remote.host_with_history("a"), remote.host("b"));
    let before = b.json("log --host a");
    drop(a);
    remote.tamper("rm -r hosts/a heads/a.json");
    assert_eq!(b.ok("log --host a --json").warns("damaged").json(), before);
    assert!(row(&b, "a")["problem"].as_str().unwrap().contains("signed head is gone"));
    b.ok(&format!("verify --remote --accept {} -y", loss_in(&b, "a")));
    assert_eq!(b.json("fleet"), serde_json::json!([]));
    b.ok("verify --remote");
}

/// Makes `a` a host whose own log is as `script` leaves it, and whose stream and head are written anew from that.
fn rewrite_as_the_host(remote: &Remote, a: &World, script: &str) {
    remote.tamper("rm -r hosts/a heads/a.json");
    a.shell(&format!("cd store; rm -rf sync.json fleet cache began; {script}; cd ..; skledger record; skledger sync"))
        .exits(0);
}

#[test]
fn a_host_that_signs_another_history_is_reported_by_each_reader_that_saw_the_first() {
    let repair = "skledger verify --repair; skledger verify --accept $(skledger gc --dry-run --json | jq -r '.unaccepted[0].name') -y";
    let cases = [
        ("sed -i '5,$d' log/*.jsonl; printf 'a 2' > ../skills/foo/SKILL.md", "rewound"),
        (
            "sed -i '4,$d' log/*.jsonl; for n in 7 8 9; do echo $n > ../skills/foo/SKILL.md; skledger record; done",
            "rewritten",
        ),
        (&format!("sed -i 3d log/*.jsonl; {repair}"), "has a gap"),
        ("rm host_key", "key has changed"),
    ];
    for (script, words) in cases {
        let remote = Remote::folder();
        let a = remote.host_with_history("a");
        let readers = ["fleet", "log --host all", "verify --remote"].map(|look| {
            let reader = remote.host("reader");
            reader.ok(look);
            reader
        });
        rewrite_as_the_host(&remote, &a, script);
        for reader in &readers {
            assert!(row(reader, "a")["problem"].is_string(), "{script}");
            reader.run("verify --remote").exits(1).prints(words);
        }

        // One operator's acceptance counts for every reader, and not for what comes later.
        readers[0].ok(&format!("verify --remote --accept {} -y", loss_in(&readers[0], "a")));
        for reader in &readers {
            assert!(row(reader, "a")["problem"].is_null(), "{script}");
            reader.ok("verify --remote");
        }
        remote.tamper("rm heads/a.json");
        readers[1].run("verify --remote").exits(1).prints("signed head is gone");
    }
}

#[test]
fn a_head_that_is_changed_borrowed_or_old_is_reported_until_the_next_sync() {
    let cases = [
        ("sed -i 's/\"seq\":5/\"seq\":4/' heads/a.json", "changed after it was signed"),
        ("echo junk > heads/a.json", "not a signed head"),
        ("cp heads/b.json heads/a.json", "another host"),
        ("cp old-head heads/a.json", "rewound"),
    ];
    let remote = Remote::folder();
    let (a, b) = (remote.host("a"), remote.host_with_history("b"));
    a.ok("sync");
    remote.tamper("cp heads/a.json old-head");
    for number in 1..=3 {
        edit(&a, &number.to_string());
    }
    for (act, words) in cases {
        a.ok("sync");
        assert!(row(&b, "a")["problem"].is_null());
        remote.tamper(act);
        assert!(row(&b, "a")["problem"].as_str().unwrap().contains(words), "{act}");
    }
}

#[test]
fn ssh_keygen_accepts_a_head_and_the_key_stays_private() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    let recipe =
        crate::manual::shell_blocks("docs/fleet.md").into_iter().find(|block| block.contains("skledger-head")).unwrap();
    let head = remote.folder.path().join("heads/a.json");
    a.shell(&format!("cp {} head.json; {recipe}", head.display())).exits(0).prints("Good \"skledger-head\" signature");
    a.shell(&format!("sed 's/\"seq\":5/\"seq\":6/' {} > head.json; {recipe}", head.display())).exits(255);
    let public = a.shell("stat -c %a store/host_key; ssh-keygen -y -f store/host_key").exits(0).out;
    assert_eq!(public.trim(), format!("600\n{}", row(&a, "a")["key"].as_str().unwrap()));
    remote.tamper("! grep -r PRIVATE .");
}

#[test]
fn recover_says_what_it_could_not_get() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    remote.tamper("cp heads/a.json old-head");
    edit(&a, "not yet signed");
    a.ok("sync");
    remote.tamper("cp old-head heads/a.json");
    remote.recover("a").1.warns("from seq 6 on are not signed");

    a.ok("sync");
    remote.tamper(&format!("rm blobs/{}", Digest::of("not yet signed")));
    let (partly, ran) = remote.try_to_recover("a");
    ran.exits(1).warns("foo/SKILL.md is not in the bucket: its content is lost");
    assert!(partly.has("bar/SKILL.md"));

    remote.tamper("rm hosts/a/log/${O}4.jsonl; mv heads/a.json old-head");
    remote.recover("a").1.warns("no signed head");
    remote.tamper("mv old-head heads/a.json");
    remote.try_to_recover("a").1.exits(1).warns("its signed head promises seq 6").warns("--force");
    let (forced, ran) = remote.recover("a --force");
    ran.warns("may be incomplete or forged");
    assert_eq!(forced.read("foo/SKILL.md"), "a 3");
}

#[test]
fn junk_in_the_shared_stream_stops_no_host_and_an_operator_clears_it() {
    for name in ["${O}1.jsonl", "00000000000000099999.jsonl", "checkpoint-00000000000000000000.json"] {
        let remote = Remote::folder();
        let (a, operator) = (remote.host("a"), remote.host("operator"));
        publish(&operator, "one", "");
        remote.tamper(&format!("printf 'junk\\377\\n' > shared/log/{name}"));
        a.ok("sync").prints("Synced 2 entries").warns("all hosts share is damaged");
        a.ok("fleet").warns("all hosts share is damaged");
        operator.run("gc --remote -y").exits(1);
        if name.ends_with("jsonl") {
            publish(&operator, "two", "");
            a.ok("bundle pull team -y").prints("team@2");
        }

        operator.ok(&format!("verify --remote --accept {} -y", loss_in(&operator, "shared")));
        remote.tamper("! grep -rq junk shared/log; grep -rq junk shared/set-aside");
        assert_eq!(a.ok("sync").err, "");
        a.ok("bundle pull team -y");
        a.ok("verify --remote");
        operator.ok("gc --remote -y");
    }
}

#[test]
fn a_name_that_cannot_be_listed_harms_only_its_host() {
    let remote = Remote::folder();
    let (_a, b) = (remote.host_with_history("a"), remote.host("b"));
    remote.tamper("echo x > \"hosts/a/log/$(printf '\\001')\"; echo x > \"blobs/$(printf '\\001')\"");
    for number in 0..40 {
        b.write(&format!("bar/{number}"), number.to_string());
    }
    b.record();
    b.ok("sync");
    assert!(row(&b, "a")["problem"].is_string() && row(&b, "b")["problem"].is_null());
    b.ok("log --host all");
}

#[test]
fn a_bucket_that_was_copied_or_trimmed_is_no_damage() {
    let remote = Remote::folder();
    let (a, b) = (remote.host_with_history("a"), remote.host("b"));
    let is_sound = || {
        assert!(row(&b, "a")["problem"].is_null());
        assert_eq!(b.ok("log --host all").err + &a.ok("sync").err, "");
        b.ok("verify --remote")
    };
    is_sound();
    remote.tamper("cp -r hosts copy; rm -r hosts; mv copy hosts");
    is_sound();
    a.shell("skledger config set max_log_bytes 1; skledger gc -y; skledger gc --remote --trim -y").exits(0);
    is_sound().prints("through seq 4 is trimmed");
    fs::remove_file(a.store.join("sync.json")).unwrap();
    is_sound();
    remote.tamper("sed -i 's/\"sum\":\"[0-9a-f]*\"/\"x\":1/; s/foo/evil/g' hosts/a/log/checkpoint-*");
    b.run("verify --remote").exits(1).prints("not the checkpoint that the host has written");
    a.run("sync").exits(1);
    a.ok("verify --remote --repair");
}

#[test]
fn a_host_that_still_has_what_was_accepted_as_lost_is_told_and_puts_it_back() {
    for syncs_first in [true, false] {
        let remote = Remote::folder();
        let (a, operator) = (remote.host_with_history("a"), remote.host("operator"));
        remote.tamper("truncate -s 0 hosts/a/log/${O}3.jsonl");
        operator.ok(&format!("verify --remote --accept {} -y", loss_in(&operator, "a")));
        remote.recover("a").1.warns("may be incomplete").warns("promises seq 5");
        if syncs_first {
            a.ok("sync").warns("can still mend");
            assert!(column(&a.json("status")["gaps"], "code").contains(&"stream_damaged".into()));
        }
        a.ok("verify --remote --repair").prints("anew");
        assert_eq!(remote.recover("a").0.files(), a.files());
        assert!(!a.ok("sync").err.contains("mend"));
        operator.ok("verify --remote");
    }
}

#[test]
fn entries_from_a_damaged_stream_are_marked_where_they_are_shown() {
    let remote = Remote::folder();
    let (_a, b) = (remote.host_with_history("a"), remote.host("b"));
    publish(&b, "one", "");
    let first = b.json("log --host all --cursor cursor");
    assert!(first.as_array().unwrap().iter().all(|entry| entry.get("stream_problem").is_none()));
    remote.tamper(
        r#"prev=$(tr -d '\n' < hosts/a/log/${O}3.jsonl | sha256sum | cut -c-64)
        sed -E "s/\"seq\":5/\"seq\":6/; s/\"prev\":\"[0-9a-f]+/\"prev\":\"$prev/" hosts/a/log/${O}3.jsonl > hosts/a/log/${O}4.jsonl"#,
    );
    let forged = b.json("log --host all --cursor cursor");
    assert_eq!(column(&forged, "seq"), ["6"]);
    assert!(forged[0]["stream_problem"].is_string());
    b.ok("log --host all").prints("a (damaged)").prints("b (shared)");
}
