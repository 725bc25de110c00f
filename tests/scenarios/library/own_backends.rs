//! The front door on a caller's own log and blobs.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_fs::SystemEnv;
use ledger_objstore::{Bucket, Connection};
use skledger::{
    AddRootRequest, Agent, ApproveRequest, DecideRequest, ErrorKind, InitRequest, LogRequest, PublishRequest,
    PullRequest, RecordRequest, RecoverRequest, RedactRequest, RestoreRequest, Skledger, SnapshotRequest,
    SnapshotRestoreRequest, TrustAction, UndoRequest, VerifyRequest, Who,
};

use super::{bucket, builder};
use crate::custom_backends::sqlite::Sqlite;
use crate::world::{World, manifest, snapshot};

/// A new connection each time, as after a restart.
fn on_sqlite(world: &World, folder: &str, database: &str) -> Skledger {
    let database = Arc::new(Sqlite::open(&world.home.join(database)).unwrap());
    builder(world).backends(world.home.join(folder), database.clone(), database).build()
}

fn tracking(skills: &[&str]) -> (World, Skledger) {
    let world = World::empty();
    for skill in skills {
        world.add_skill(skill);
    }
    let ledger = on_sqlite(&world, "store", "ledger.db");
    let mut request = InitRequest::default();
    request.folders = vec![world.root.clone()];
    block_on(ledger.init(request)).unwrap();
    (world, ledger)
}

async fn assert_sound(ledger: &Skledger) {
    assert_eq!(ledger.verify(VerifyRequest::default()).await.unwrap().found.faults, []);
    assert!(ledger.status().await.unwrap().pending.is_empty());
}

#[test]
fn history_undo_review_and_releases_work_and_no_history_reaches_the_folder() {
    let (world, ledger) = tracking(&["foo", "bar"]);
    let start = world.files();
    block_on(async {
        ledger.create_snapshot(SnapshotRequest::new("start")).await.unwrap();
        world.write("foo/SKILL.md", "spoilt");
        ledger.record(RecordRequest::by(Who::agent("s1"))).await.unwrap();
        world.remove("bar");
        ledger.undo(UndoRequest::session("s1")).await.unwrap();
        ledger.restore(RestoreRequest::all()).await.unwrap();
        assert_eq!(world.files(), start);

        ledger.decide(DecideRequest::new(TrustAction::Quarantine, "foo")).await.unwrap();
        assert!(!world.has("foo"));
        ledger.approve(ApproveRequest::new("foo")).await.unwrap();
        assert_eq!(ledger.verify_trust(None).await.unwrap().unapproved().count(), 0);

        world.add_skill("../team/new");
        ledger.publish(PublishRequest::new(world.home.join("team"), "team")).await.unwrap();
        ledger.pull(PullRequest::new("team")).await.unwrap();
        assert!(world.has("new/SKILL.md"));
        ledger.restore_snapshot(SnapshotRestoreRequest::new("start")).await.unwrap();
        assert_eq!(world.files(), start);

        let mut of_foo = LogRequest::default();
        of_foo.skill = Some("foo".into());
        let after_restart = on_sqlite(&world, "store", "ledger.db");
        let entries: Vec<_> = after_restart.log(of_foo).map_ok(|found| found.entry.action).try_collect().await.unwrap();
        assert_eq!(entries, ["approve", "quarantine", "rollback", "edit", "baseline"]);
        assert_sound(&after_restart).await;
    });
    assert!(!world.store.join("log").exists() && !world.store.join("blobs").exists());
}

#[test]
fn redaction_trimming_offloading_and_recovery_work() {
    let (world, ledger) = tracking(&["foo"]);
    block_on(async {
        for text in ["a token", "clean", "cleaner"] {
            world.write("foo/notes.md", text);
            ledger.record(RecordRequest::default()).await.unwrap();
        }
        let redaction = ledger.plan_redact(RedactRequest::Containing("a token".into())).await.unwrap();
        let erased = redaction.carry_out(Who::user()).await.unwrap().blobs[0];
        let content = ledger.history().await.unwrap().file(erased).await.unwrap();
        assert!(content.text().is_none());

        ledger.set_remote(bucket(&world)).await.unwrap();
        let host = ledger.sync().await.unwrap().host;
        ledger.set_setting("max_log_bytes", &["1000"]).await.unwrap();
        assert!(ledger.gc().await.unwrap().dropped_entries > 0);
        assert!(ledger.offload().await.unwrap().blobs > 0);
        let start = world.files();
        world.remove("foo");
        ledger.restore(RestoreRequest::skill("foo")).await.unwrap();
        assert_eq!(world.files(), start);
        assert_sound(&ledger).await;

        let replacement = on_sqlite(&world, "second", "second.db");
        let mut request = RecoverRequest::new(bucket(&world), world.home.join("again"));
        request.host = Some(host);
        replacement.recover(request).await.unwrap();
        assert_eq!(snapshot(&world.home.join("again")), start);
        assert_sound(&replacement).await;
    });
}

#[test]
fn a_new_folder_for_an_old_database_binds_no_history_to_another_root() {
    let (world, _) = tracking(&["foo"]);
    world.write("../other/skills/bar/SKILL.md", manifest("bar"));
    let ledger = on_sqlite(&world, "new", "ledger.db");
    block_on(async {
        let other = ledger.add_root(AddRootRequest::new(world.home.join("other/skills"))).await.unwrap();
        assert_eq!(other.name, "skills-2");
        let own = ledger.add_root(AddRootRequest::new(&world.root)).await.unwrap();
        assert_eq!(own.name, "skills");
        assert!(own.entries.is_empty());
    });
}

#[test]
fn a_folder_is_never_used_with_the_other_kind_of_history() {
    let (world, ledger) = tracking(&["foo"]);
    for line in ["record", "init skills"] {
        world.refuses(line, 1, "keeps its history in the backends of the program that made it");
    }
    let hook = block_on(ledger.plan_hook_install(Agent::named("claude"), "/bin/skledger".as_ref()));
    assert_eq!(hook.unwrap_err().kind(), ErrorKind::Usage);

    world.ok("--store on-disk init skills");
    let error = block_on(on_sqlite(&world, "on-disk", "ledger.db").status()).unwrap_err();
    assert!(error.to_string().contains("is a store with a log of its own"), "{error}");
}

#[test]
fn blobs_that_other_logs_share_are_never_offloaded() {
    let world = World::with(&["foo"]);
    world.shell("mkdir common").exits(0);
    let mut connection = Connection::default();
    connection.url = format!("file://{}/common", world.home.display());
    let common = Bucket::connect(&connection, Arc::new(SystemEnv)).unwrap();
    let log = Arc::new(Sqlite::open(&world.home.join("ledger.db")).unwrap());
    let ledger = builder(&world).backends(world.home.join("own"), Arc::new(common.blobs()), log).build();
    block_on(async {
        ledger.add_root(AddRootRequest::new(&world.root)).await.unwrap();
        world.write("foo/SKILL.md", "spoilt");
        ledger.record(RecordRequest::by(Who::agent("s1"))).await.unwrap();
        ledger.set_remote(bucket(&world)).await.unwrap();
        ledger.sync().await.unwrap();
        assert_eq!(ledger.offload().await.unwrap_err().kind(), ErrorKind::Invalid);
        ledger.unset_remote().await.unwrap();
        ledger.undo(UndoRequest::session("s1")).await.unwrap();
    });
}
