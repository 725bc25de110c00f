//! How many requests each command makes, counted between the command and a MinIO.

use futures::executor::block_on;
use ledger_core::Digest;

use super::{Remote, edit, publish};
use crate::minio::Minio;
use crate::world::World;

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_sync_stays_cheap_however_long_the_history() {
    let minio = Minio::start();
    let (a, b) = (Remote::on(&minio).host("a"), Remote::on(&minio).host("b"));
    a.write("bar/large", (0..=250).collect::<Vec<u8>>().repeat(30_000));
    a.record();
    let first = minio.count(&a, "sync");
    assert_eq!((first.blob_uploads, first.blobs_made_unconditionally), (7, 0));
    assert_eq!(minio.count(&b, "sync").blob_uploads, 0);
    for round in 0..12 {
        if round == 6 {
            a.ok(&format!("redact {} -y", Digest::of("0")));
            a.ok("sync");
        }
        edit(&a, &round.to_string());
        assert_eq!([minio.count(&a, "sync").requests, minio.count(&a, "sync").requests], [9, 4]);
    }
    let [first, again] = [(); 2].map(|()| minio.count(&b, "log --host a --json").requests);
    assert!(first > again + 10, "{first} then {again}");
    edit(&a, "one more");
    a.ok("sync");
    assert_eq!(minio.count(&b, "log --host a --json").requests, again + 1);
    a.write("foo/SKILL.md", "offline");
    assert_eq!(["record", "status", "log", "hook run claude"].map(|line| minio.count(&a, line).requests), [0; 4]);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_fleet_of_a_hundred_hosts_costs_one_request_for_each_head_that_changed() {
    let minio = Minio::start();
    let remote = Remote::on(&minio);
    let (operator, many) = (remote.host("operator"), remote.host("many"));
    many.shell("for n in $(seq 97); do skledger config set host h$n; skledger sync; done").exits(0);
    let busy = ["a", "b", "c"].map(|name| remote.host_with_history(name));
    assert_eq!(minio.count(&operator, "fleet").requests, 5 + 100);
    assert_eq!(minio.count(&operator, "fleet").requests, 5);
    edit(&busy[0], "news");
    for host in &busy {
        host.ok("sync");
    }
    assert_eq!(minio.count(&operator, "fleet").requests, 5 + 3);
    assert_eq!(operator.json("fleet").as_array().unwrap().len(), 100);
    operator.ok("log --host all");
    assert_eq!(minio.count(&operator, "log --host all --cursor cursor --json").requests, 5);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_pull_costs_the_same_however_many_releases_there_are() {
    let minio = Minio::start();
    let remote = Remote::on(&minio);
    let operator = remote.host("operator");
    let library = skledger::Skledger::builder().store(&operator.store).variables(minio.variables()).build();
    publish(&operator, "first", "");
    for number in 2..=100 {
        operator.write("../team/deploy/notes.md", number.to_string());
        block_on(library.publish(skledger::PublishRequest::new(operator.home.join("team"), "team"))).unwrap();
    }
    let a = remote.host("a");
    assert_eq!([(); 2].map(|()| minio.count(&a, "bundle pull team -y").requests), [4, 3]);
    assert_eq!(a.read("deploy/notes.md"), "100");
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_no_command_fetches_a_blob_twice() {
    let minio = Minio::start();
    let remote = Remote::on(&minio);
    let hosts = ["a", "b", "c"].map(|name| remote.host(name));
    publish(&hosts[0], "one", "");
    let mut id = String::new();
    for host in &hosts {
        edit(host, "the same everywhere");
        id = edit(host, "and again");
        host.shell("skledger snapshot create s; skledger bundle pull team -y; skledger sync").exits(0);
    }
    let fetches_each_once = |world: &World, line: &str| {
        let counted = minio.count(world, line);
        assert!(!counted.blob_downloads.is_empty(), "{line}");
        assert!(counted.blob_downloads.values().all(|times| *times == 1), "{line}: {:?}", counted.blob_downloads);
    };
    let c = &hosts[2];
    let lines = [
        "verify --remote",
        "log --host all --grep same",
        "log --host all -p",
        "gc --remote -y",
        "bundle pull team -y --diff",
        "gc --offload -y",
        "verify",
        &format!("undo {id} -y --diff"),
    ];
    for line in lines {
        fetches_each_once(c, line);
    }
    let mut new = World::empty();
    new.variables = minio.variables();
    fetches_each_once(&new, &format!("recover {} --host a --into skills", remote.url));
}
