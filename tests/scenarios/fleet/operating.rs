//! What an operator asks of a fleet, and what a host does as its remote changes.

use ledger_core::Digest;
use serde_json::json;

use super::{Remote, edit, publish, row};
use crate::minio::Minio;
use crate::watch::Watching;
use crate::world::{World, column};

#[test]
fn fleet_shows_who_has_which_version_and_what_is_unreviewed() {
    let remote = Remote::folder();
    let hosts = ["a", "b", "c"].map(|name| remote.host(name));
    edit(&hosts[1], "changed");
    hosts[2].remove("foo");
    hosts[2].record();
    for host in &hosts {
        host.ok("sync");
    }
    let a = &hosts[0];
    assert_eq!([&row(a, "a")["unreviewed"], &row(a, "b")["unreviewed"]], [&json!([]), &json!(["skills:foo"])]);
    assert_eq!(row(a, "b")["signed"], true);
    let versions = |skill: &str| -> Vec<_> {
        let fleet = a.json(&format!("fleet --skill {skill}"));
        fleet.as_array().unwrap().iter().map(|host| host["differs"][0]["version"].clone()).collect()
    };
    let [foo, bar] = ["foo", "bar"].map(versions);
    assert!(foo[0].is_string() && foo[1].is_string() && foo[0] != foo[1] && foo[2].is_null());
    assert!(bar[0].is_string() && bar.iter().all(|version| *version == bar[0]));
    a.ok("fleet --skill bar").prints("a, b, c");
    a.run("fleet --skill baz").exits(1).warns("bar");
}

#[test]
fn a_silent_host_is_stale_an_idle_one_is_not_and_a_retired_one_is_hidden_until_it_records() {
    let remote = Remote::folder();
    let (a, gone) = (remote.host("a"), remote.host("gone"));
    a.ok(&format!("redact {} -y", Digest::of("Notes on foo.\n")));
    a.ok("sync");
    gone.set_time("2020-01-01T00:00:00Z");
    gone.ok("sync");
    remote.tamper("touch -d 2021-01-01 heads/a.json hosts/a/seen");
    assert_eq!(column(&a.run("fleet --stale 1d --json").exits(1).json(), "host"), ["a", "gone"]);
    a.ok("sync");
    a.run("fleet --stale 1d").exits(1).prints("gone").warns("fleet retire");

    a.run("fleet retire nobody").exits(1).warns("gone");
    a.ok("fleet retire gone");
    gone.ok("sync");
    gone.ok("fleet").prints("1 retired host");
    a.ok("fleet --stale 1d").prints("No host is silent");
    assert_eq!(column(&a.json("fleet --all"), "retired"), ["false", "true"]);
    assert_eq!(a.json("log --host gone"), gone.json("log"));
    edit(&gone, "back again");
    gone.ok("sync");
    assert_eq!(column(&a.json("fleet"), "host"), ["a", "gone"]);
}

#[test]
fn the_watcher_syncs_once_more_when_it_is_stopped() {
    let remote = Remote::folder();
    let a = remote.host("a");
    let watching = Watching::start(&a, "--debounce 1h");
    a.eventually("fleet", |fleet| fleet[0]["entries"] == 2);
    a.write("foo/SKILL.md", "the last edit");
    assert!(watching.stop());
    assert_eq!(remote.recover("a").0.read("foo/SKILL.md"), "the last edit");
}

#[test]
fn a_service_is_told_where_the_credentials_are_and_never_what_they_are() {
    let mut world = World::with(&[]);
    world.ok("config set remote.url s3://bucket");
    world.variables = [("AWS_PROFILE", "work"), ("AWS_ACCESS_KEY_ID", "HIDDEN"), ("AWS_SECRET_ACCESS_KEY", "HIDDEN")]
        .map(|(name, value)| (name, value.into()))
        .into();
    let ran = world.ok("watch --print-unit").prints("Environment=AWS_PROFILE=work").prints("PATH=").warns("watch.env");
    assert!(!ran.prints("EnvironmentFile=-%E/skledger/watch.env").out.contains("HIDDEN"));
}

#[test]
fn a_snapshot_that_was_collected_is_no_loss_and_a_removed_root_stays_removed() {
    let remote = Remote::folder();
    let a = World::with(&["foo"]);
    a.add_skill("../other/baz");
    a.shell("skledger config set host a; skledger config set gc_grace 0; skledger root add other").exits(0);
    a.shell("skledger snapshot create s; skledger snapshot delete s -y; skledger gc -y; skledger root remove other -y")
        .exits(0);
    a.ok(&format!("remote set {}", remote.url));
    a.ok("sync");
    a.ok("verify --remote");
    assert_eq!(row(&a, "a")["skills"], 1);

    let (recovered, ran) = remote.recover("a");
    assert_eq!(column(&recovered.json("root list"), "name"), ["skills"]);
    assert_eq!(recovered.files(), a.files());
    ran.warns("had stopped tracking other");
    assert_eq!(recovered.ok("status").err, "");
}

#[test]
fn a_host_never_forgets_a_redaction() {
    let (remote, next) = (Remote::folder(), Remote::folder());
    let (a, b) = (remote.host("a"), remote.host("b"));
    let blob = Digest::of("leak");
    edit(&a, "leak");
    a.ok(&format!("redact {blob} -y"));
    a.ok("sync");
    b.ok("sync");
    remote.tamper("rm -r shared");
    b.shell("rm -r store/sync.json store/cache").exits(0);
    edit(&b, "leak");
    b.ok("sync");
    b.ok(&format!("remote set {}", next.url));
    b.ok("sync");
    for bucket in [&remote, &next] {
        bucket.tamper(&format!("test ! -e blobs/{blob}"));
    }
    next.host("c").ok("verify --remote");
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_change_of_endpoint_keeps_no_old_one_and_strands_no_blob() {
    let (first, second) = (Minio::start_in("eu-west-3"), Minio::start());
    let mut a = World::with(&["foo"]);
    a.variables = first.variables().into_iter().filter(|(name, _)| *name != "AWS_ENDPOINT_URL").collect();
    a.ok(&format!("remote set s3://bucket/team --endpoint {}", first.endpoint())).prints("in eu-west-3");
    assert_eq!(a.json("config get remote.region"), "eu-west-3");
    let id = edit(&a, "edited");
    a.shell("skledger sync; skledger gc --offload -y").exits(0);

    a.ok(&format!("remote set s3://bucket/team --endpoint {}", second.endpoint())).prints("Fetched 4 offloaded blobs");
    drop(first);
    assert_eq!(a.json("status")["remote"]["unsynced"], 2);
    a.ok("sync");
    a.ok("verify --remote");
    a.undo(&id);
    a.ok("remote unset");
    assert!(a.json("config get remote.endpoint").is_null());
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_remote_set_never_fails_on_a_dropped_connection() {
    let minio = Minio::start();
    let mut world = World::with(&[]);
    world.variables = minio.variables();
    world.variables.push(("AWS_ENDPOINT_URL", minio.direct_endpoint()));
    for _ in 0..50 {
        world.ok("remote set s3://bucket/team");
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn in_duckdb_the_manuals_query_counts_each_deletion_once() {
    let remote = Remote::folder();
    let (a, b) = (remote.host("a"), remote.host("b"));
    for (host, skill) in [(&a, "foo"), (&a, "bar"), (&b, "foo")] {
        host.remove(skill);
        host.ok("record --actor agent");
        host.ok("sync");
    }
    remote.recover("a").0.ok("sync");
    remote.tamper("echo junk > hosts/b/log/${O}1.jsonl");
    b.ok("verify --remote --repair");

    let manual = std::fs::read_to_string(crate::world::project("docs/fleet.md")).unwrap();
    let query = manual.split("```sql\n").nth(1).unwrap().split("```").next().unwrap();
    let query = query.replace("s3://team-skills/ledger", remote.folder.path().to_str().unwrap());
    let mut python = a.program(std::env::var("SKLEDGER_DUCKDB_PYTHON").expect("scripts/test provides DuckDB"));
    python.args(["-c", "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())", &query]);
    crate::world::Ran::from(python.output().unwrap()).exits(0).prints("[('a', 'agent', 2), ('b', 'agent', 1)]");
}

#[test]
fn a_redaction_that_was_heard_in_one_bucket_erases_nothing_in_another() {
    let (first, second) = (Remote::folder(), Remote::folder());
    let (redactor, mover, bystander) = (first.host("redactor"), first.host("mover"), second.host("bystander"));
    for host in [&redactor, &bystander] {
        edit(host, "common");
    }
    redactor.shell(&format!("skledger redact {} -y; skledger sync", Digest::of("common"))).exits(0);
    bystander.ok("sync");
    mover.shell(&format!("skledger sync; skledger remote set {}; skledger sync", second.url)).exits(0);
    assert_eq!(second.recover("bystander").0.read("foo/SKILL.md"), "common");

    edit(&mover, "common");
    mover.shell(&format!("skledger redact {} -y && skledger sync", Digest::of("common"))).exits(0);
    second.tamper(&format!("test ! -e blobs/{}", Digest::of("common")));
}

#[test]
fn a_trim_while_no_remote_was_set_leaves_no_gap_in_a_stream() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    a.ok("remote unset");
    for text in ["four", "five", "six"] {
        edit(&a, text);
    }
    a.shell(&format!("skledger config set max_log_bytes 1; skledger gc -y; skledger remote set {}", remote.url))
        .exits(0);
    a.ok("sync").warns("trimmed some");
    a.ok("verify --remote");
}

#[test]
fn damage_to_a_retired_hosts_stream_is_still_told() {
    let remote = Remote::folder();
    let (_gone, operator) = (remote.host_with_history("gone"), remote.host("operator"));
    operator.ok("fleet retire gone");
    remote.tamper("rm hosts/gone/log/${O}1.jsonl");
    operator.ok("fleet").warns("the retired host gone is damaged");
}

#[test]
fn another_machines_redaction_leaves_no_present_file_without_a_copy() {
    let remote = Remote::folder();
    let (a, operator) = (remote.host_with_history("a"), remote.host("operator"));
    a.ok("gc --offload -y");
    for content in ["a 2", "a 3"] {
        operator.ok(&format!("redact {} -y", Digest::of(content)));
    }
    a.ok("sync");
    a.run("verify").exits(1).prints("another machine has redacted it").prints("1 fault");
    a.remove("foo");
    a.record();
    a.ok("restore foo -y");
    assert_eq!(a.read("foo/SKILL.md"), "a 3");
    a.ok("sync");
    remote.tamper("! grep -rqx 'a 3' blobs");
}

#[test]
fn the_watcher_does_not_bring_back_a_blocked_skill() {
    let remote = Remote::folder();
    let (a, operator) = (remote.host("a"), remote.host("operator"));
    publish(&operator, "one", "");
    a.ok("bundle pull team -y");
    a.ok("bundle follow team");
    a.ok("trust block deploy -y");
    publish(&operator, "two", "");
    let watching = Watching::start(&a, "");
    operator.eventually("fleet", |fleet| fleet[0]["refused"]["team"].is_string());
    assert!(watching.stop());
    assert!(a.files().keys().all(|path| !path.starts_with("deploy")));
    a.ok("status").warns("the last pull of team was refused: team@2 would bring back what is blocked");
}

#[test]
fn a_damaged_format_file_is_named_with_its_mend_and_a_first_sync_that_fails_is_a_gap() {
    let remote = Remote::folder();
    let (a, b) = (remote.host_with_history("a"), remote.host("b"));
    remote.tamper("echo junk > format.json");
    b.run("sync").exits(1).warns("format.json is damaged").warns("or remove it");
    b.ok("status").prints("no sync has worked yet");
    remote.tamper("rm format.json");
    for host in [&a, &b] {
        host.ok(&format!("remote set {}", remote.url));
        host.ok("sync");
    }
    b.ok("verify --remote");
    assert_eq!(remote.recover("a").0.files(), a.files());
}

#[test]
fn fleet_flags_a_host_until_it_has_left_a_withdrawn_release() {
    let remote = Remote::folder();
    let (a, operator) = (remote.host("a"), remote.host("operator"));
    publish(&operator, "one", "");
    publish(&operator, "two", "");
    a.shell("skledger bundle pull team -y && skledger sync").exits(0);
    operator.ok("bundle withdraw team@2");
    operator.ok("fleet").prints("a: withdrawn: it still runs team@2");
    a.shell("skledger bundle pull team -y && skledger sync").exits(0);
    assert_eq!(row(&operator, "a")["withdrawn"], json!([]));
}
