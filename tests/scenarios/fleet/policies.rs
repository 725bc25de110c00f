//! Real users of a MinIO, each holding the policy that `remote policy` has printed.

use ledger_core::Digest;
use serde_json::json;

use super::{Remote, deployed, edit, loss_in, publish, row};
use crate::minio::Minio;
use crate::watch::Watching;
use crate::world::{World, column};

const URL: &str = "s3://bucket/team";

/// A machine without a store, whose credentials have the policy of this role.
fn machine(minio: &Minio, name: &str, role: &str) -> World {
    let mut world = World::empty();
    world.variables = minio.variables();
    let policy = world.ok(&format!("remote policy {role} --url {URL}")).out;
    world.variables = minio.add_user(name, &policy);
    world
}

fn host(minio: &Minio, name: &str) -> World {
    let world = machine(minio, name, &format!("host --host {name}"));
    world.add_skill("foo");
    world.ok(&format!("init skills --host {name} --remote {URL}"));
    world
}

fn staff(minio: &Minio, role: &str) -> World {
    let world = machine(minio, role, role);
    world.ok(&format!("init skills --host {role}"));
    assert_eq!(world.json(&format!("remote set {URL}"))["read_only"], role == "auditor");
    world
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_every_command_of_each_role_works_under_its_policy() {
    let minio = Minio::start();
    // The first host comes before anyone who may set the bucket up.
    let a = host(&minio, "a");
    let (operator, auditor) = (staff(&minio, "operator"), staff(&minio, "auditor"));
    a.write("foo/large", (0..=250).collect::<Vec<u8>>().repeat(30_000));
    let id = edit(&a, "edited");
    assert_eq!(a.ok(&format!("remote set {URL}")).err + &a.ok("sync").err, "");

    operator.shell("ssh-keygen -q -N '' -t ed25519 -f key").exits(0);
    a.shell(&format!(
        "echo ops $(cat {}/key.pub) > allowed; skledger config set remote.publishers allowed",
        operator.home.display()
    ))
    .exits(0);
    publish(&operator, "one", "--sign key");
    publish(&operator, "two", "--sign key --channel beta");
    a.ok("bundle pull team -y").prints("Signed by ops");
    a.ok("bundle follow team");
    let watching = Watching::start(&a, "--interval 100ms");
    operator.ok("bundle promote team@2 --sign key");
    auditor.eventually("fleet", |fleet| fleet[0]["releases"] == json!({"team": 2}));
    assert!(watching.stop());
    operator.ok("bundle revert team --sign key");
    operator.ok("bundle withdraw team@2 --sign key");
    a.ok("bundle pull team -y");
    assert_eq!(deployed(&a), "one");

    for line in ["sync", "gc --offload -y", &format!("undo {id} -y"), "sync", "fleet", "verify --remote --repair"] {
        a.ok(line);
    }
    for line in [
        "fleet --stale 1d",
        "log --host all -p",
        "log --host all --cursor c",
        "verify --remote",
        "bundle list",
        "gc --remote --dry-run",
    ] {
        assert_eq!(auditor.ok(line).err, "", "{line}");
    }
    for line in ["sync", "fleet retire a", "gc --remote --trim -y", "verify --remote"] {
        operator.ok(line);
    }
    for line in ["sync", "fleet retire operator", "gc --remote -y"] {
        auditor.run(line).exits(1).warns("access denied").warns("remote policy");
    }
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_hosts_policy_lets_it_touch_no_other_stream_publish_nothing_and_delete_nothing() {
    let minio = Minio::start();
    let operator = staff(&minio, "operator");
    let (a, _) = (host(&minio, "a"), host(&minio, "a1"));
    let object = "log/00000000000000000000.jsonl";
    let of_others = [
        &format!("hosts/a1/{object}"),
        "hosts/new/seen",
        "heads/a1.json",
        &format!("shared/{object}"),
        "shared/copy.json",
        "format.json",
        "trash/run/done",
    ];
    for key in of_others {
        assert!(!minio.write_as(&a, key, "x"), "{key}");
    }
    for key in [&format!("hosts/a/{object}"), "heads/a.json", &format!("blobs/{}", Digest::of("Notes on foo.\n"))] {
        assert!(!minio.delete_as(&a, key), "{key}");
    }
    a.run("bundle publish skills --name team").exits(1).warns("needs an operator's credentials");
    a.run("fleet retire a1").exits(1).warns("needs an operator's credentials");
    operator.ok("verify --remote");

    // It can spoil its own stream, and mend that without the right to delete.
    for key in [object, "log/00000000000000555555.jsonl", "log/checkpoint-00000001000000000000.json", "log/x.jsonl"] {
        assert!(minio.write_as(&a, &format!("hosts/a/{key}"), "junk"));
    }
    a.run("sync").exits(1);
    assert!(row(&operator, "a")["problem"].is_string() && row(&operator, "a1")["problem"].is_null());
    a.run(&format!("verify --remote --accept {} -y", loss_in(&a, "a"))).exits(1).warns("operator");
    a.ok("verify --remote --repair");
    operator.ok("verify --remote");
    assert_eq!(Remote::on(&minio).recover("a").0.files(), a.files());
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_hosts_redaction_waits_for_an_operator_and_no_sync_fails() {
    let minio = Minio::start();
    let operator = staff(&minio, "operator");
    let (a, b) = (host(&minio, "a"), host(&minio, "b"));
    edit(&a, "never uploaded");
    a.ok(&format!("redact {} -y", Digest::of("never uploaded")));
    edit(&a, "leak");
    assert_eq!(a.ok("sync").err, "");

    let leak = Digest::of("leak");
    a.ok(&format!("redact {leak} -y"));
    assert!(!a.ok("sync").warns("may not erase").out.contains("Erased"));
    assert!(column(&a.json("status")["gaps"], "code").contains(&"redaction_waiting".into()));
    operator.ok("fleet").prints(&format!("skledger redact {}", leak.short()));
    operator.run("verify --remote").exits(1).prints("still there");

    operator
        .ok(&format!("redact {} -y", leak.short()))
        .prints("the host a has redacted")
        .prints("Erased from the bucket");
    assert_eq!(row(&operator, "a")["waiting_redactions"], json!([]));
    assert_eq!(a.ok("sync").err, "");
    assert_eq!(minio.count(&a, "sync").requests, 4);
    edit(&b, "leak");
    assert_eq!(minio.count(&b, "sync").blob_uploads, 0);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_clone_and_a_recovered_machine_are_told_to_get_a_policy() {
    let minio = Minio::start();
    let a = host(&minio, "a");
    let (mut clone, mut recovered) = (World::empty(), World::empty());
    clone.variables.clone_from(&a.variables);
    recovered.variables.clone_from(&a.variables);
    clone.shell(&format!("cp -a {}/. .; skledger root move skills skills", a.home.display())).exits(0);
    edit(&a, "original");
    a.ok("sync");
    edit(&clone, "clone");
    clone.run("sync").exits(1).warns("perhaps a clone").warns("needs a new one: `skledger remote policy host --host ");
    recovered.ok(&format!("recover {URL} --host a --into skills")).warns("needs a new one");

    for (name, machine) in [("clone", &mut clone), ("recovered", &mut recovered)] {
        machine.run("sync").exits(1).warns("remote policy host");
        machine.variables = minio.add_user(name, &machine.ok("remote policy host").warns("versioning").out);
        machine.ok("sync");
    }
    assert_eq!(a.json("fleet").as_array().unwrap().len(), 3);
    a.ok("verify --remote");
}

#[test]
fn for_amazons_s3_a_host_adds_blobs_only_with_put_if_absent() {
    let world = World::empty();
    let ran = world.ok("remote policy host --host a --url s3://bucket/a*$b");
    let statements = ran.json()["Statement"].take();
    let writes_blobs = |statement: &&serde_json::Value| {
        statement["Action"] == json!(["s3:PutObject"])
            && statement["Resource"] == json!(["arn:aws:s3:::bucket/a${*}${$}b/blobs/*"])
    };
    let conditions: Vec<_> =
        statements.as_array().unwrap().iter().filter(writes_blobs).map(|statement| &statement["Condition"]).collect();
    assert_eq!(
        conditions,
        [&json!({"Bool": {"s3:ObjectCreationOperation": "false"}}), &json!({"Null": {"s3:if-none-match": "false"}})]
    );
    assert!(ran.err.is_empty() && !world.store.exists());
    world.run("remote policy host --host * --url s3://bucket").exits(1).warns("not a name");
    world.run("remote policy auditor --url file:///folder").exits(1).warns("s3://");
}
