//! Syncing, recovering and collecting, when nobody tampers with the bucket.

use std::fs;
use std::sync::Arc;

use futures::TryStreamExt;
use ledger_core::conformance::{check_blob_store, check_entry_log};
use ledger_core::{Digest, Entry, Filter, Origin};
use ledger_objstore::{Bucket, Connection};

use super::{Remote, edit};
use crate::minio::{Minio, SECRET, free_port};
use crate::world::{Ran, World, column, manifest, snapshot};

fn two_machines_diverge_and_a_third_recovers(remote: &Remote) {
    let (a, b) = (remote.host("a"), remote.host("b"));
    a.write("bar/.env", "TOKEN=1");
    a.write("bar/large", (0..=250).collect::<Vec<u8>>().repeat(50_000));
    assert_eq!(a.entry("record")["after"][0]["local"], true);
    let [own, other] = [(&a, "from a"), (&b, "from b")].map(|(host, text)| edit(host, text));
    a.ok("status").prints("4 entries unsynced");
    a.ok("sync").prints("named like a secret: bar/.env");
    b.ok("sync");
    let fleet = a.json("fleet");
    assert_eq!([column(&fleet, "host"), column(&fleet[0]["differs"], "skill")], [["a", "b"], ["bar", "foo"]]);
    assert_eq!(column(&a.json("log --host all -n 2"), "id"), [&*other, &*own]);
    a.ok("log --host b -p").prints("+from b");

    let mut files = a.files();
    files.remove(std::path::Path::new("bar/.env"));
    drop(a);
    let (c, ran) = remote.recover("a");
    ran.warns("bar/.env is not in the bucket");
    assert_eq!(c.files(), files);
    c.undo(&own);
    c.ok("sync");
    c.ok("verify --remote");
    assert_eq!(b.json("fleet").as_array().unwrap().len(), 3);
    let (d, _) = remote.recover(c.json("config get host").as_str().unwrap());
    assert_eq!(d.json("log"), c.json("log"));
}

fn a_redaction_reaches_the_bucket_and_stays(remote: &Remote) {
    let (a, b, token) = (remote.host("a"), remote.host("b"), format!("key: ghp_{}", "a1".repeat(18)));
    let leak = edit(&a, &token);
    a.ok("sync").warns("seems to hold a GitHub token");
    a.undo(&leak);
    a.ok(&format!("redact {} -y", Digest::of(&token))).prints("cannot reach other hosts' disks");
    assert!(!a.ok(&format!("show {leak}")).out.contains("ghp_"));
    a.ok("sync").prints("Carried out 1 redaction in the bucket");
    edit(&b, &token);
    assert_eq!(b.json("sync")["blobs"], 0);
    a.ok("verify").prints("was redacted");
    a.ok("verify --remote").prints("was redacted");
    assert!(b.blob(&token).exists() && !a.blob(&token).exists());
    let (c, _) = remote.recover("b");
    assert!(!c.has("foo/SKILL.md") && !c.blob(&token).exists());
}

#[test]
fn in_a_folder_two_machines_diverge_and_a_third_recovers() {
    two_machines_diverge_and_a_third_recovers(&Remote::folder());
}

#[test]
fn in_a_folder_a_redaction_reaches_the_bucket_and_stays() {
    a_redaction_reaches_the_bucket_and_stays(&Remote::folder());
}

#[test]
fn a_clone_goes_on_under_a_new_id_and_a_lost_mark_is_no_clone() {
    let remote = Remote::folder();
    let (a, clone) = (remote.host("a"), World::empty());
    a.ok("sync");
    clone.shell(&format!("cp -a {}/. .; skledger root move skills skills", a.home.display())).exits(0);
    edit(&a, "original");
    edit(&clone, "clone");
    a.ok("sync");
    let name = clone.ok("sync --json").warns("perhaps a clone").json()["host"].take();
    fs::remove_file(a.store.join("sync.json")).unwrap();
    assert_eq!(a.json("sync")["host"], "a");
    assert_eq!(a.json("log --host all").as_array().unwrap().len(), 4);
    assert_eq!(
        [name.as_str().unwrap(), "a"].map(|host| remote.recover(host).0.read("foo/SKILL.md")),
        ["clone", "original"]
    );
}

#[test]
fn unsynced_entries_are_never_trimmed_and_a_trimmed_stream_still_recovers() {
    let remote = Remote::folder();
    let a = remote.host("a");
    a.ok("config set max_log_bytes 1");
    a.ok("config set gc_grace 0");
    ["one", "two", "three"].iter().for_each(|text| _ = edit(&a, text));
    assert_eq!(a.json("gc -y")["dropped_entries"], 0);
    a.ok("sync");
    assert_eq!([&a.json("gc -y")["dropped_entries"], &a.json("gc --remote -y")["trashed"]], [4, 0]);
    assert_eq!(a.json("gc --remote --trim -y")["trashed"], 2);
    a.shell(&format!("find {}/trash -name done -exec touch -d 2000-01-01 {{}} +", remote.folder.path().display()))
        .exits(0);
    assert_eq!(a.json("gc --remote -y")["emptied"], 2);
    assert_eq!(remote.recover("a").0.files(), a.files());
}

#[test]
fn offloaded_blobs_come_back_on_demand_and_a_corrupt_copy_refuses_the_undo() {
    let remote = Remote::folder();
    let a = remote.host("a");
    let id = edit(&a, "synced");
    a.ok("sync");
    a.write("bar/SKILL.md", "unsynced");
    a.record();
    a.ok("gc --offload -y");
    assert!(!a.blob(manifest("foo")).exists() && a.blob("unsynced").exists() && a.blob(manifest("bar")).exists());
    a.ok("verify");
    let copy = remote.folder.path().join(format!("blobs/{}", Digest::of(manifest("foo"))));
    fs::write(&copy, "rot").unwrap();
    a.refuses(&format!("undo {id} -y"), 1, "corrupt blob");
    a.run("verify --remote").exits(1).prints("corrupt blob");
    fs::write(&copy, manifest("foo")).unwrap();
    a.ok(&format!("show {id}")).prints("-Do foo.");
    a.undo(&id);

    fs::write(remote.folder.path().join("format.json"), r#"{"format":2}"#).unwrap();
    let bucket = snapshot(remote.folder.path());
    ["sync", "gc --remote -y", "fleet"].iter().for_each(|line| _ = a.run(line).exits(1).warns("format version 2"));
    assert_eq!(snapshot(remote.folder.path()), bucket);
}

#[test]
fn a_new_remote_gets_what_was_offloaded_and_a_damaged_one_is_noticed_and_repaired() {
    let (old, new) = (Remote::folder(), Remote::folder());
    let a = old.host("a");
    a.write("bar/.ENV", "TOKEN=1");
    a.shell("skledger record; skledger sync; skledger gc --offload -y").exits(0).prints("secret: bar/.ENV");
    a.ok(&format!("remote set {}", new.url)).prints("Fetched 6 offloaded blobs");
    a.ok("sync");
    for damage in ["rm -r hosts", "sed -i s/Do/XX/ blobs/*", "rm blobs/*"] {
        a.shell(&format!("cd {}; {damage}", new.folder.path().display())).exits(0);
        a.run("verify --remote").exits(1).warns("--remote --repair");
        if damage.contains("hosts") {
            a.run("gc --offload -y").exits(1).warns("lost entries");
        }
        a.ok("verify --remote --repair");
    }
    fs::remove_dir_all(new.folder.path().join("hosts")).unwrap();
    a.wait("25h");
    a.ok("sync").prints("Synced 3 entries");
    assert_eq!(new.recover("a").0.read("foo/SKILL.md"), manifest("foo"));
    edit(&a, "lost before it is synced");
    fs::remove_file(a.blob("lost before it is synced")).unwrap();
    a.run("sync").exits(1).warns("neither here nor in the bucket: foo/SKILL.md");
}

#[test]
fn the_watcher_syncs_by_itself() {
    let remote = Remote::folder();
    let a = remote.host("a");
    let _watching = crate::watch::Watching::start(&a, "--debounce 20ms");
    a.write("foo/SKILL.md", "edited");
    a.eventually("fleet", |fleet| fleet[0]["entries"] == 3);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_two_machines_diverge_and_a_third_recovers() {
    two_machines_diverge_and_a_third_recovers(&Remote::on(&Minio::start()));
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_redaction_reaches_the_bucket_and_stays() {
    a_redaction_reaches_the_bucket_and_stays(&Remote::on(&Minio::start()));
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_the_backends_conform_and_sixteen_writers_lose_and_double_nothing() {
    let (minio, mut connection) = (Minio::start(), Connection::default());
    (connection.url, connection.variables) =
        ("s3://bucket/lib".into(), minio.variables().into_iter().map(|(name, value)| (name.into(), value)).collect());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (bucket, spawn) =
            (Bucket::connect(&connection, Arc::new(ledger_fs::SystemEnv)).unwrap(), |task| drop(tokio::spawn(task)));
        check_blob_store(&|| Arc::new(bucket.blobs()), &spawn).await.unwrap();
        check_entry_log(&|| Arc::new(bucket.host_log("h")), &spawn).await.unwrap();

        let ledgers: Vec<_> = (0..16).map(|_| bucket.ledger(bucket.shared_log())).collect();
        let appends = (10..42).map(|number| {
            ledgers[number % 16].append(vec![Entry::new(&number.to_string(), &Origin::default())], Vec::new())
        });
        futures::future::try_join_all(appends).await.unwrap();
        let mut actions: Vec<_> = ledgers[0]
            .history(Filter::default())
            .await
            .unwrap()
            .map_ok(|entry| entry.action)
            .try_collect()
            .await
            .unwrap();
        actions.sort();
        assert_eq!(actions, (10..42).map(|number| number.to_string()).collect::<Vec<_>>());
        assert_eq!(ledgers[0].verify().await.unwrap().faults, []);
    });
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_sync_outlasts_a_pause_and_resumes_after_a_kill_while_recording_goes_on() {
    let minio = Minio::start();
    let remote = Remote::on(&minio);
    let a = remote.host("a");
    for kill in [false, true] {
        (0..300).for_each(|number| a.write(&format!("bar/{number}"), format!("{kill} {number}")));
        a.record();
        minio.take_traffic();
        let mut sync = a.command("sync").spawn().unwrap();
        while minio.traffic.lock().unwrap().blob_uploads < 40 {
            assert!(sync.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        if kill {
            sync.kill().unwrap();
        }
        minio.pause(true);
        edit(&a, &format!("while it is down {kill}"));
        minio.pause(false);
        assert_eq!(sync.wait().unwrap().success(), !kill);
        assert!(minio.count(&a, "sync").blob_uploads < 300);
    }
    assert_eq!(remote.recover("a").0.files(), a.files());
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_wrong_keys_a_missing_bucket_and_a_dead_endpoint_each_say_so() {
    let minio = Minio::start();
    let mut world = World::with(&[]);
    world.variables = minio.variables();
    let dead = format!("http://127.0.0.1:{}", free_port());
    let trials = [
        ("bucket", "AWS_SECRET_ACCESS_KEY", "WRONG-KEY", "credentials are wrong"),
        ("absent", "X", "", "does not exist"),
        ("bucket", "AWS_ENDPOINT_URL", &dead, "unreachable"),
    ];
    for (bucket, name, value, cause) in trials {
        let ran = Ran::from(world.command(&format!("remote set s3://{bucket}")).env(name, value).output().unwrap())
            .exits(1)
            .warns(cause);
        assert!(![SECRET, "WRONG-KEY", "test-user"].iter().any(|secret| ran.err.contains(secret)));
    }
    assert!(world.json("config get remote.url").is_null());
    world.ok("remote set s3://bucket");
    world.shell(&format!("skledger sync; grep -r -e {SECRET} -e test-user store")).exits(1).prints("Synced");
}

#[test]
fn a_stream_with_a_gap_is_recovered_and_its_bucket_is_collected_once_any_host_accepts_the_loss() {
    let remote = Remote::folder();
    let world = remote.host("lost");
    for text in ["one", "two", "three"] {
        edit(&world, text);
    }
    world.shell("sed -i 4d store/log/00000001.jsonl; skledger verify --repair; skledger sync").exits(0);
    assert_eq!(remote.recover("lost").0.files(), world.files());

    let name = column(&world.json("gc --dry-run")["unaccepted"], "name").remove(0);
    let operator = remote.host("operator");
    operator.run("gc --remote -y").exits(1).warns(&format!("until the loss {name} is accepted"));
    operator.ok(&format!("verify --remote --accept {name} -y"));
    let before = snapshot(remote.folder.path());
    operator.ok("gc --remote --dry-run");
    assert!(snapshot(remote.folder.path()) == before);
    operator.ok("gc --remote -y");
}

#[test]
fn a_log_that_has_lost_synced_entries_goes_on_in_a_new_stream() {
    for later_edits in [0, 2, 5] {
        let remote = Remote::folder();
        let world = remote.host("first");
        for text in ["one", "two", "three", "four"] {
            edit(&world, text);
        }
        world.shell("skledger sync; sed -i '4,$d' store/log/00000001.jsonl; skledger verify --repair").exits(0);
        for number in 0..later_edits {
            edit(&world, &format!("later {number}"));
        }
        world.ok("sync").warns("has lost entries that it had synced");
        assert_eq!(remote.recover(world.ok("config get host").out.trim()).0.files(), world.files());
    }
}

#[test]
fn a_secret_that_a_damaged_line_names_stays_local() {
    let remote = Remote::folder();
    let world = remote.host("one");
    world.write("foo/.env", "old secret");
    edit(&world, "only that line has this");
    world.write("foo/.env", "new secret");
    edit(&world, "later");
    edit(&world, "last");
    world.shell("sed -i '3,4s/^{/x/' store/log/00000001.jsonl; skledger verify --repair; skledger sync").exits(0);
    let is_uploaded = |text| remote.folder.path().join(format!("blobs/{}", Digest::of(text))).exists();
    assert_eq!(["old secret", "new secret", "only that line has this"].map(is_uploaded), [false, false, true]);
    world.ok("verify --remote");
}

#[test]
fn a_secret_stays_local_through_a_gap_and_a_repair_even_once_its_pattern_is_gone() {
    for leave in ["true", "rm -r skills/bar; skledger record"] {
        let remote = Remote::folder();
        let world = remote.host("one");
        world.ok("config set local_only conf.ini");
        edit(&world, "to be lost");
        world.write("bar/conf.ini", "password=hunter2");
        world
            .shell(&format!(
                "skledger record; {leave}; echo more > skills/foo/x; skledger record; skledger trust approve foo -y"
            ))
            .exits(0);
        world
            .shell("sed -i '3d; /\"action\":\"delete\"/d' store/log/00000001.jsonl; skledger verify --repair")
            .exits(0);
        world.shell("skledger config unset local_only; mkdir -p skills/bar; echo clean > skills/bar/conf.ini; skledger record; skledger sync").exits(0);
        let secret = Digest::of("password=hunter2").to_string();
        assert!(snapshot(remote.folder.path()).keys().all(|path| !path.ends_with(&secret)), "{leave}");
    }
}

#[test]
fn of_two_clones_with_keys_of_their_own_the_first_to_sign_keeps_the_stream() {
    let remote = Remote::folder();
    let (a, clone) = (World::with(&["foo"]), World::empty());
    a.ok("config set host a");
    clone.shell(&format!("cp -a {}/. .; skledger root move skills skills", a.home.display())).exits(0);
    for host in [&a, &clone] {
        host.ok(&format!("remote set {}", remote.url));
        host.ok("sync");
    }
    edit(&a, "original");
    edit(&clone, "clone");
    assert_eq!(a.json("sync")["host"], "a");
    assert_ne!(clone.json("sync")["host"], "a");
    a.ok("verify --remote");
}

#[test]
fn a_store_that_has_lost_synced_and_unsynced_entries_at_once_leaves_two_sound_streams() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    edit(&a, "unsynced, and lost");
    edit(&a, "unsynced");
    a.shell("sed -i 5,6d store/log/00000001.jsonl; skledger verify --repair").exits(0);
    let name = a.ok("sync --json").warns("has lost entries").json()["host"].take();
    remote.host("b").ok("verify --remote");
    assert_eq!(
        [name.as_str().unwrap(), "a"].map(|host| remote.recover(host).0.read("foo/SKILL.md")),
        ["unsynced", "a 3"]
    );
}

#[test]
fn a_host_that_fills_its_lost_stream_again_still_knows_which_key_it_had() {
    let remote = Remote::folder();
    let a = remote.host_with_history("a");
    remote.tamper("rm -r hosts/a");
    fs::remove_file(a.store.join("host_key")).unwrap();
    a.wait("25h");
    a.ok("sync").warns("uploaded again").warns("this host's key is no longer");
}
