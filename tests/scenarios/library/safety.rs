//! A program that embeds the ledger gets the same care as the command.

use futures::executor::block_on;
use skledger::{
    AddRootRequest, Check, CheckRequest, ErrorKind, InitRequest, PublishRequest, RecordRequest, RedactRequest,
    SnapshotExportRequest, UndoRequest, Who,
};

use super::{bucket, open};
use crate::world::{World, column, manifest, put};

const SECRET: &str = "hunter2-hunter2";

#[test]
fn a_published_bundle_leaves_out_secrets() {
    let world = World::with(&["foo"]);
    world.write("foo/.env", SECRET);
    let ledger = open(&world);
    block_on(async {
        ledger.set_remote(bucket(&world)).await.unwrap();
        let published = ledger.publish(PublishRequest::new(world.root.join("foo"), "team")).await.unwrap();
        assert_eq!(published.warnings, [".env is left out: it is named like a secret"]);
        let loaded = ledger.load_release("team").await.unwrap();
        assert!(loaded.folder.join("SKILL.md").exists());
        assert!(!loaded.folder.join(".env").exists());
    });
}

#[test]
fn a_bundle_leaves_out_a_file_that_local_only_names_by_its_path_in_the_root() {
    let world = World::with(&["foo"]);
    world.write("foo/conf/prod.json", SECRET);
    world.ok("config set local_only foo/conf/prod.json");
    let ledger = open(&world);
    let left_out = ["conf/prod.json is left out: it is named like a secret"];
    block_on(async {
        let skill = world.root.join("foo");
        assert_eq!(ledger.publish(PublishRequest::new(&skill, "team")).await.unwrap().warnings, left_out);
        assert_eq!(ledger.plan_pack(&skill, &world.home.join("foo.tgz")).await.unwrap().report.warnings, left_out);
    });
}

#[test]
fn an_undo_fetches_what_was_offloaded_and_its_plan_keeps_nothing() {
    let world = World::with(&["foo"]);
    let before = world.files();
    world.write("foo/SKILL.md", "spoilt");
    let ledger = open(&world);
    block_on(async {
        ledger.record(RecordRequest::by(Who::agent("s1"))).await.unwrap();
        ledger.set_remote(bucket(&world)).await.unwrap();
        ledger.sync().await.unwrap();
        ledger.offload().await.unwrap();
        let plan = ledger.plan(UndoRequest::session("s1")).await.unwrap();
        assert!(!world.blob(manifest("foo")).exists());
        plan.carry_out().await.unwrap();
    });
    assert_eq!(world.files(), before);
}

#[test]
fn a_redaction_clears_the_copies_of_checks_and_bundles() {
    let world = World::with(&["foo"]);
    world.write("foo/notes.md", SECRET);
    let files_with_secret = || world.shell(&format!("grep -rl {SECRET} store | cut -d/ -f2,3 | sort -u")).out;
    let ledger = open(&world);
    block_on(async {
        let mut check = CheckRequest::new(Check::new(vec!["false".into()]));
        check.skill = Some("foo".into());
        ledger.run_check(check).await.unwrap();
        ledger.publish(PublishRequest::new(world.root.join("foo"), "team")).await.unwrap();
        ledger.load_release("team").await.unwrap();
        assert!(files_with_secret().contains("cache/bundles\ncache/checks"), "{}", files_with_secret());

        let plan = ledger.plan_redact(RedactRequest::Containing(SECRET.into())).await.unwrap();
        plan.carry_out(Who::user()).await.unwrap();
    });
    assert_eq!(files_with_secret(), "");
}

#[test]
fn it_finds_the_agents_folders_and_those_of_a_project() {
    let world = World::empty();
    put(&world.home.join(".claude/skills/a/SKILL.md"), manifest("a"));
    put(&world.home.join("app/.agents/skills/b/SKILL.md"), manifest("b"));
    put(&world.home.join("extra/c/SKILL.md"), manifest("c"));
    put(&world.home.join(".hermes/config.yaml"), "skills:\n  external_dirs: ['${HOME}/extra', '$UNSET/skills']\n");
    let mut request = InitRequest::default();
    request.project = Some(world.home.join("app"));
    block_on(open(&world).init(request)).unwrap();
    assert_eq!(column(&world.json("root list"), "name"), ["hermes-extra", "claude", "app-agents"]);
}

#[test]
fn a_plan_that_has_gone_stale_changes_nothing() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "spoilt");
    let id = world.record();
    let ledger = open(&world);
    block_on(async {
        let mut request = UndoRequest::entries([id]);
        let undo = ledger.plan(request.clone()).await.unwrap();
        world.write("foo/SKILL.md", "mended by hand");
        request.options.expected_plan = Some(undo.report.plan.fingerprint());
        assert_eq!(ledger.plan(request).await.unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(undo.carry_out().await.unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(world.read("foo/SKILL.md"), "mended by hand");

        ledger.set_remote(bucket(&world)).await.unwrap();
        ledger.sync().await.unwrap();
        let offload = ledger.plan_offload().await.unwrap();
        world.shell("cp -a bucket sound; find bucket/blobs -type f -exec truncate -s 1 {} +").exits(0);
        assert_eq!(offload.carry_out().await.unwrap_err().kind(), ErrorKind::StalePlan);
        world.shell("rm -r bucket; mv sound bucket").exits(0);

        let offload = ledger.plan_offload().await.unwrap();
        ledger.unset_remote().await.unwrap();
        assert_eq!(offload.carry_out().await.unwrap_err().kind(), ErrorKind::NoRemote);
        assert!(world.blob(manifest("foo")).exists());
    });
}

#[test]
fn a_planned_file_never_replaces_one_that_was_written_after_the_plan() {
    let world = World::with(&["foo"]);
    world.ok("snapshot create s");
    let file = world.home.join("s.tgz");
    for written_meanwhile in ["a new file", "and a change to it"] {
        let plan = block_on(open(&world).plan_snapshot_export(SnapshotExportRequest::new("s", &file))).unwrap();
        put(&file, written_meanwhile);
        assert_eq!(block_on(plan.carry_out()).unwrap_err().kind(), ErrorKind::StalePlan);
        assert_eq!(world.read("../s.tgz"), written_meanwhile);
    }
}

#[test]
fn one_handle_sees_a_root_that_is_added_and_a_bucket_that_comes_back() {
    let world = World::with(&["foo"]);
    world.add_skill("../more/bar");
    let ledger = open(&world);
    block_on(async {
        open(&world).add_root(AddRootRequest::new(world.home.join("more"))).await.unwrap();
        assert_eq!(ledger.list().await.unwrap().len(), 2);

        ledger.set_remote(bucket(&world)).await.unwrap();
        world.rename("../bucket", "../unplugged");
        assert_eq!(ledger.sync().await.unwrap_err().kind(), ErrorKind::Offline);
        world.rename("../unplugged", "../bucket");
        assert!(ledger.sync().await.unwrap().synced.pushed.entries > 0);
    });
}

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
fn a_hook_install_that_stops_halfway_names_the_files_that_it_has_edited() {
    let world = World::with(&["foo"]);
    put(&world.home.join(".claude/settings.json"), "{}");
    put(&world.home.join(".gemini/settings.json"), "{}");
    let plan = block_on(open(&world).plan_hook_install(None, "/bin/skledger".as_ref())).unwrap();
    put(&world.home.join(".gemini/settings.json"), r#"{"theme": "dark"}"#);
    let error = block_on(plan.carry_out()).unwrap_err().to_string();
    assert!(error.starts_with("edited ") && error.contains(".claude/settings.json, and then failed: "), "{error}");
    assert_eq!(world.read("../.gemini/settings.json"), r#"{"theme": "dark"}"#);
}

#[test]
fn the_debug_form_of_an_address_shows_no_credentials() {
    let address = skledger::RemoteAddress::new(&format!("s3://key:{SECRET}@bucket"));
    assert!(!format!("{address:?}").contains(SECRET));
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
fn a_text_is_redacted_from_files_in_utf16_too() {
    let world = World::with(&["foo"]);
    let text = format!("\u{feff}key = {SECRET}");
    let contents =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| Vec::from_iter(text.encode_utf16().flat_map(order)));
    for content in &contents {
        world.write("foo/run.ps1", content);
        world.record();
    }
    world.feed("redact --containing - -y", SECRET).exits(0);
    assert!(contents.iter().all(|content| !world.blob(content).exists()));
}

#[test]
fn a_redaction_is_stale_once_another_version_holds_the_text() {
    let world = World::with(&["foo"]);
    let ledger = open(&world);
    let carry_out_after_recording = |text: &str| {
        let plan = block_on(ledger.plan_redact(RedactRequest::Containing(SECRET.into()))).unwrap();
        world.write("foo/notes.md", text);
        world.record();
        block_on(plan.carry_out(Who::user()))
    };
    world.write("foo/notes.md", SECRET);
    world.record();
    assert_eq!(carry_out_after_recording(&format!("{SECRET} again")).unwrap_err().kind(), ErrorKind::StalePlan);
    assert_eq!(carry_out_after_recording("clean").unwrap().blobs.len(), 2);
}

#[test]
fn a_word_that_only_has_the_bytes_of_a_texts_utf16_is_not_redacted() {
    let world = World::with(&["foo"]);
    // In big-endian UTF-16, these two characters are the bytes of `ageO`.
    let name = "\u{6167}\u{654f}";
    world.write("foo/code.js", "pageOffset");
    world.write("foo/names.txt", b"\xfe\xffageO");
    world.record();
    world.feed("redact --containing - -y", name).exits(0);
    assert!(world.blob("pageOffset").exists());
    assert!(!world.blob(b"\xfe\xffageO").exists());
}

#[test]
fn nothing_is_offloaded_to_a_remote_that_is_unset_while_the_offload_runs() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", "spoilt");
    world.shell("skledger record; skledger remote set file://$HOME/bucket; skledger sync").exits(0);
    // The warning about an unknown key comes just after the call has read the config.
    world.shell("sed -i '1i colour = true' store/config.toml").exits(0);
    let config = world.store.join("config.toml");
    let ledger = open(&world).with_observer(move |_| {
        let text = std::fs::read_to_string(&config).unwrap();
        put(&config, text.replace("url =", "# url ="));
    });
    assert_eq!(block_on(ledger.offload()).unwrap_err().kind(), ErrorKind::StalePlan);
    assert!(world.blob(manifest("foo")).exists());
}

#[test]
fn a_redaction_that_found_nothing_stored_is_stale_once_the_text_is_recorded() {
    let world = World::with(&["foo"]);
    world.write("foo/notes.md", SECRET);
    let plan = block_on(open(&world).plan_redact(RedactRequest::Containing(SECRET.into()))).unwrap();
    world.record();
    assert_eq!(block_on(plan.carry_out(Who::user())).unwrap_err().kind(), ErrorKind::StalePlan);
}
