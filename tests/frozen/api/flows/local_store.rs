//! `ledger-core` on a store of `ledger-fs`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::TryStreamExt;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{
    Actor, Amendment, Conflict, Decision, DiffLine, Digest, Entry, Error, Event, FaultKind, FileDiff, Filter, Ledger,
    Node, Origin, Point, Record, Ref, Secret, SkillEdit, Tree, Undo, action,
};
use ledger_fs::{
    Archive, ArchiveLimits, Config, FsBlobs, FsCache, FsLog, FsTree, Hermes, Patience, Root, Store, SystemEnv,
    export_hermes, unpack,
};
use serde_json::json;

use super::{Machine, history, path, skill_text, user};

pub async fn run() {
    settings_and_roots_are_saved();
    an_agents_edit_is_recorded_shown_and_undone().await;
    a_deleted_skill_comes_back_exactly().await;
    an_undo_merges_or_refuses().await;
    a_stale_plan_and_a_disabled_ledger_change_nothing().await;
    each_skill_edit_is_recorded_under_its_action().await;
    a_mass_deletion_is_announced_and_taken_back().await;
    refs_outlive_a_trim_and_keep_their_blobs().await;
    an_amendment_changes_files_and_refs_together().await;
    redacted_content_is_gone().await;
    a_lost_blob_is_reported_and_repaired().await;
    the_local_backends_open_the_same_store().await;
    a_folder_is_read_as_an_archive_and_written_out().await;
    history_is_exported_for_hermes().await;
}

fn settings_and_roots_are_saved() {
    let mut machine = Machine::new();
    assert!(matches!(Store::open(&machine.outside("nowhere")), Err(Error::NotFound { .. })));
    machine.store.edit(|config| config.set("max_file_bytes", &["1KiB"])).unwrap();
    machine.store.edit(|config| config.set("gc_grace", &["2h"])).unwrap();
    machine.store.edit(|config| config.set("host", &["laptop"])).unwrap();
    assert!(machine.store.edit(|config| config.set("enabled", &["perhaps"])).is_err());

    let reopened = Store::open(machine.store.path()).unwrap();
    let config = reopened.config();
    assert_eq!(config.get("max_file_bytes").unwrap(), json!(1024));
    assert_eq!(config.size("max_file_bytes"), 1024);
    assert_eq!(config.span("gc_grace"), Some(Duration::from_secs(7200)));
    assert_eq!(config.host(), "laptop");
    assert_eq!(config.text("remote.url"), None);
    assert!(config.is_on("enabled"));
    assert!(Config::keys().any(|key| key == "ignore"));
    let root = config.root("main").unwrap();
    assert_eq!(root.path, machine.root.canonicalize().unwrap());
    assert_eq!(root.locate(&root.path.join("a/b")), Some(path("a/b")));

    machine.store.edit(|config| config.remove_root("main")).unwrap();
    assert!(machine.store.config().roots().is_empty());
}

async fn an_agents_edit_is_recorded_shown_and_undone() {
    let machine = Machine::tracking(&["greet", "tea"]).await;
    let ledger = &machine.ledger;
    machine.write("greet/SKILL.md", &(skill_text("greet") + "Shout.\n"));
    assert_eq!(ledger.status().await.unwrap().entries.len(), 1);

    let origin = Origin::new(Actor::Agent).session("turn-17").with("tool", "write_file");
    let entry = ledger.record(&Record::new(origin)).await.unwrap().entries.remove(0);
    assert_eq!(entry.action, action::EDIT);
    assert_eq!(entry.root, "main");
    assert_eq!(entry.skill, "greet");
    assert_eq!(entry.actor, Actor::Agent);
    assert_eq!(entry.evidence_text("tool"), Some("write_file"));
    assert_eq!(ledger.entry(&entry.id.as_str()[..8]).await.unwrap(), entry);
    assert!(matches!(ledger.entry("no-such-id").await, Err(Error::NotFound { .. })));

    let mut filter = Filter::default();
    filter.session = Some("turn-17".into());
    filter.grep = Some("shout".into());
    assert_eq!(history(ledger, filter).await, [entry.clone()]);
    let diffs: Vec<FileDiff> = ledger.diffs(&entry).try_collect().await.unwrap();
    assert_eq!(diffs[0].path, path("greet/SKILL.md"));
    assert_eq!(diffs[0].line_counts(), (1, 0));
    assert_eq!(diffs[0].hunks(0)[0].lines, [DiffLine::Added(b"Shout.\n")]);

    let undo = Undo::session("turn-17").by(user());
    let plan = ledger.plan(&undo).await.unwrap();
    assert_eq!(plan.steps.len(), 1);
    assert_eq!(plan.steps[0].decision, Decision::Restore);
    let undone = ledger.undo(&undo.expecting(plan.fingerprint())).await.unwrap();
    assert_eq!(undone.entries[0].action, action::ROLLBACK);
    assert_eq!(undone.entries[0].evidence_text("rollback_target"), Some(entry.id.as_str()));
    assert_eq!(machine.read("greet/SKILL.md"), skill_text("greet"));

    let after_edit = ledger.roots_at(&Point::Entry(entry.id.to_string())).await.unwrap();
    ledger.undo(&Undo::rewind(after_edit, Some("greet"))).await.unwrap();
    assert!(machine.read("greet/SKILL.md").ends_with("Shout.\n"));
    machine.assert_sound().await;
}

async fn a_deleted_skill_comes_back_exactly() {
    let machine = Machine::tracking(&["greet", "tea"]).await;
    let skill = machine.root.join("greet");
    machine.write("greet/run.sh", "echo hello\n");
    fs::set_permissions(skill.join("run.sh"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::create_dir(skill.join("empty")).unwrap();
    symlink("SKILL.md", skill.join("link")).unwrap();
    machine.record().await;
    let before = machine.ledger.current_roots().await.unwrap();

    fs::remove_dir_all(&skill).unwrap();
    assert_eq!(machine.record().await.action, action::DELETE);
    let skills = machine.ledger.skills().await.unwrap();
    assert!(skills.iter().any(|skill| skill.deleted && skill.path == path("greet")));

    machine.ledger.undo(&Undo::deleted_skill("greet")).await.unwrap();
    assert_eq!(machine.ledger.current_roots().await.unwrap(), before);
    assert_eq!(skill.join("run.sh").metadata().unwrap().permissions().mode() & 0o7777, 0o750);
    assert_eq!(skill.join("link").read_link().unwrap(), Path::new("SKILL.md"));
    assert!(skill.join("empty").is_dir());
}

async fn an_undo_merges_or_refuses() {
    let machine = Machine::tracking(&["greet"]).await;
    machine.write("greet/notes.md", "a\nb\nc\nd\ne\n");
    machine.record().await;
    machine.write("greet/notes.md", "first\nb\nc\nd\ne\n");
    let undo = Undo::entries([machine.record().await.id]);

    machine.write("greet/notes.md", "first\nb\nc\nd\nlast\n");
    let undone = machine.ledger.undo(&undo).await.unwrap();
    assert_eq!(undone.plan.steps[0].decision, Decision::Merge);
    assert_eq!(machine.read("greet/notes.md"), "a\nb\nc\nd\nlast\n");

    machine.write("greet/notes.md", "other\nb\nc\nd\nlast\n");
    let Err(Error::Conflict(plan)) = machine.ledger.undo(&undo).await else {
        panic!("two changes to one line must conflict");
    };
    assert_eq!(plan.conflicts().next().unwrap().decision, Decision::Conflict(Conflict::ChangedSince));
    assert_eq!(machine.read("greet/notes.md"), "other\nb\nc\nd\nlast\n");

    machine.ledger.undo(&undo.force(true)).await.unwrap();
    assert_eq!(machine.read("greet/notes.md"), "a\nb\nc\nd\ne\n");
    let overwritten = Digest::of("other\nb\nc\nd\nlast\n");
    assert!(machine.ledger.file_content(overwritten).await.unwrap().text().is_some());
}

async fn a_stale_plan_and_a_disabled_ledger_change_nothing() {
    let machine = Machine::tracking(&["greet"]).await;
    machine.write("greet/SKILL.md", "one\n");
    let undo = Undo::batch(&machine.record().await.batch).force(true);
    let plan = machine.ledger.plan(&undo).await.unwrap();
    machine.write("greet/SKILL.md", "two\n");
    let stale = undo.clone().expecting(plan.fingerprint());
    assert!(matches!(machine.ledger.undo(&stale).await, Err(Error::StalePlan)));

    let disabled = machine.ledger.clone().with_recording(false);
    assert!(matches!(disabled.record(&Record::default()).await, Err(Error::Disabled)));
    assert!(disabled.undo(&undo).await.is_err());
    assert_eq!(machine.read("greet/SKILL.md"), "two\n");
}

async fn each_skill_edit_is_recorded_under_its_action() {
    let machine = Machine::tracking(&["greet"]).await;
    let patch = SkillEdit::Patch { file: path("SKILL.md"), old: "Do".into(), new: "Brew".into(), all: false };
    let edits = [
        (SkillEdit::Create(skill_text("tea").into()), action::CREATE),
        (SkillEdit::Edit((skill_text("tea") + "Wait.\n").into()), action::EDIT),
        (patch, action::PATCH),
        (SkillEdit::WriteFile(path("notes.md"), "Notes.\n".into()), action::WRITE_FILE),
        (SkillEdit::RemoveFile(path("notes.md")), action::REMOVE_FILE),
        (SkillEdit::Archive, action::ARCHIVE),
        (SkillEdit::Purge, action::PURGE),
    ];
    for (edit, action) in edits {
        let edited = machine.ledger.edit_skill("tea", &edit, &user()).await.unwrap();
        assert!(edited.unrecorded.is_none());
        assert_eq!(edited.entries.last().unwrap().action, action);
    }
    assert!(!machine.has("tea"));
    assert!(!machine.has(".archive/tea"));
    machine.assert_sound().await;
}

async fn a_mass_deletion_is_announced_and_taken_back() {
    let machine = Machine::tracking(&["a", "b", "c", "d", "e", "kept"]).await;
    let announced = Arc::new(Mutex::new(Vec::new()));
    let heard = announced.clone();
    let ledger = machine.ledger.clone().with_observer(Arc::new(move |event| {
        if let Event::MassDeletion(deletion) = event {
            heard.lock().unwrap().push(deletion.skills.len());
        }
    }));
    for skill in ["a", "b", "c", "d", "e"] {
        fs::remove_dir_all(machine.root.join(skill)).unwrap();
    }
    ledger.record(&Record::default()).await.unwrap();
    assert_eq!(*announced.lock().unwrap(), [5]);
    assert_eq!(ledger.state().await.unwrap().mass_deletions(ledger.now()).len(), 1);

    ledger.undo(&Undo::latest_deletions()).await.unwrap();
    assert_eq!(machine.read("e/SKILL.md"), skill_text("e"));
    assert!(ledger.state().await.unwrap().mass_deletions(ledger.now()).is_empty());
}

async fn refs_outlive_a_trim_and_keep_their_blobs() {
    let machine = Machine::tracking(&["greet"]).await;
    let kept = Digest::of("kept by a ref");
    let mut entry = Entry::new("pin", &user());
    entry.refs.insert("own/pin".into(), Some(Ref::new(json!({"n": 1})).keeping([kept])));
    machine.ledger.append(vec![entry], vec!["kept by a ref".into()]).await.unwrap();
    let transaction = machine.ledger.transaction().await.unwrap();
    let next_seq = transaction.state().seq() + 1;
    assert_eq!(transaction.commit(Entry::new("note", &user())).await.unwrap().seq, Some(next_seq));
    for text in ["first", "second", "third"] {
        machine.write("greet/notes.md", text);
        machine.record().await;
    }

    let mut retention = machine.ledger.retention().clone();
    retention.max_log_bytes = 1;
    retention.gc_grace = Duration::ZERO;
    let ledger = machine.ledger.clone().with_retention(retention);
    assert!(ledger.plan_gc().await.unwrap().dropped_entries > 0);
    assert_eq!(ledger.trimmed_through().await.unwrap(), 0);
    ledger.gc().await.unwrap();
    assert!(ledger.trimmed_through().await.unwrap() >= next_seq);
    let dropped = Digest::of("first");
    assert_eq!(ledger.blobs().missing(&[kept, dropped, Digest::of("third")]).await.unwrap(), [dropped]);
    assert_eq!(ledger.state().await.unwrap().get_ref("own/pin").unwrap().value, json!({"n": 1}));
    machine.assert_sound().await;
}

async fn an_amendment_changes_files_and_refs_together() {
    let machine = Machine::tracking(&["greet"]).await;
    let ledger = &machine.ledger;
    let sha256 = ledger.blobs().put_bytes(skill_text("tea").into()).await.unwrap();
    let mut files = Tree::new();
    files.set(&path("SKILL.md"), Some(Node::File { sha256, mode: Some(0o644) }));
    let state = ledger.state().await.unwrap();
    let amendment = Amendment::new("install", "main").files(Tree::new(), files.placed_in(&path("tea")));
    let amendment = amendment.set_ref(&state, "own/tea", Some(Ref::new(1)));

    let entry = ledger.undo(&Undo::amend(amendment)).await.unwrap().entries.pop().unwrap();
    assert_eq!(entry.action, "install");
    assert_eq!(machine.read("tea/SKILL.md"), skill_text("tea"));
    assert!(ledger.state().await.unwrap().get_ref("own/tea").is_some());

    ledger.undo(&Undo::entries([entry.id])).await.unwrap();
    assert!(!machine.has("tea"));
    assert!(ledger.state().await.unwrap().get_ref("own/tea").is_none());
}

async fn redacted_content_is_gone() {
    let machine = Machine::tracking(&["greet"]).await;
    let ledger = &machine.ledger;
    let secret = Digest::of("a secret");
    machine.write("greet/notes.md", "a secret");
    machine.record().await;
    machine.write("greet/notes.md", "nothing to hide");
    let cleaning = machine.record().await;

    let redaction = ledger.plan_redaction(&Secret::Blob(secret.to_string())).await.unwrap();
    assert_eq!(redaction.blobs.keys().collect::<Vec<_>>(), [&secret]);
    assert!(redaction.still_in_roots.is_empty());
    let entries = ledger.redact(&redaction, &user()).await.unwrap();
    assert_eq!(entries[0].redacted().collect::<Vec<_>>(), [secret]);
    assert!(ledger.blobs().get(&secret).await.unwrap().is_none());
    assert!(ledger.state().await.unwrap().is_redacted(&secret));
    assert!(matches!(ledger.undo(&Undo::entries([cleaning.id])).await, Err(Error::Redacted { .. })));
    machine.assert_sound().await;
}

async fn a_lost_blob_is_reported_and_repaired() {
    let machine = Machine::tracking(&["greet"]).await;
    let lost = Digest::of(skill_text("greet"));
    machine.ledger.blobs().delete(&[lost]).await.unwrap();
    assert!(matches!(machine.ledger.blobs().get_bytes(&lost, "SKILL.md").await, Err(Error::MissingBlob { .. })));
    let report = machine.ledger.verify().await.unwrap();
    assert_eq!(report.faults[0].kind, FaultKind::MissingBlob);
    assert_eq!(report.faults[0].blob, Some(lost));

    assert_eq!(machine.ledger.repair(&user()).await.unwrap().repaired.len(), 1);
    machine.assert_sound().await;
}

async fn the_local_backends_open_the_same_store() {
    let machine = Machine::tracking(&["greet"]).await;
    let store = machine.store.path();
    let roots = vec![Root::new("main", &machine.root).unwrap()];
    let blobs = FsBlobs::new(store, Patience::default());
    let log = FsLog::new(store, Patience::default()).with_cache(FsCache::new(store));
    let tree = FsTree::new(store, roots, Patience::default()).unwrap().with_ignore(&["*.scratch".into()]).unwrap();
    let ledger = Ledger::new(Arc::new(blobs), Arc::new(log), Arc::new(tree), Arc::new(SystemEnv));

    machine.write("greet/notes.md", "Notes.\n");
    machine.write("greet/notes.scratch", "Ignored.\n");
    let entry = ledger.record(&Record::default()).await.unwrap().entries.remove(0);
    assert_eq!(entry.changes().len(), 1);
    assert_eq!(machine.ledger.entry(entry.id.as_str()).await.unwrap(), entry);
}

async fn a_folder_is_read_as_an_archive_and_written_out() {
    let machine = Machine::tracking(&["greet", "tea"]).await;
    assert!(Archive::open(&machine.root, ArchiveLimits::new(1, 1000)).is_err());
    let archive = Archive::open(&machine.root, ArchiveLimits::new(100, 1000)).unwrap().confined().unwrap();
    assert_eq!(archive.file(&path("tea/SKILL.md"), 1000).unwrap().unwrap(), skill_text("tea"));

    let copy = machine.outside("copy");
    unpack(archive.tree(), &archive, &copy).await.unwrap();
    assert_eq!(fs::read_to_string(copy.join("greet/SKILL.md")).unwrap(), skill_text("greet"));
}

async fn history_is_exported_for_hermes() {
    let machine = Machine::tracking(&["greet"]).await;
    machine.write("greet/notes.md", "Notes.\n");
    machine.record().await;
    let home = machine.outside("hermes");
    assert!(!Hermes::has_ledger(&home.join("skills")));
    assert_eq!(export_hermes(&machine.ledger, "main", &home).await.unwrap(), (1, 0));
    assert!(Hermes::has_ledger(&home.join("skills")));
}
