//! Values that need no store.

use std::time::Duration;

use ledger_core::{
    Actor, Digest, Entry, Error, Hasher, Manifest, Node, RelPath, Retention, Skill, Timestamp, Tree, action,
    find_tokens, printable,
};
use ledger_fs::{decode_text, parse_duration};
use ledger_review::{Level, Place, Source, Status, Verdict};
use serde_json::{Value, json};

use super::{path, skill_text};

pub async fn run() {
    constants_and_labels_keep_their_values();
    digests_and_times_have_their_written_forms();
    a_path_cannot_leave_its_root();
    a_skills_digest_follows_the_documented_formula();
    an_entry_keeps_keys_that_it_does_not_know();
    a_skill_is_named_by_its_path_or_last_segment();
    text_that_people_write_is_read();
}

fn constants_and_labels_keep_their_values() {
    let from_scans = [action::BASELINE, action::CREATE, action::EDIT, action::DELETE, action::MOVE, action::ARCHIVE];
    assert_eq!(from_scans, ["baseline", "create", "edit", "delete", "move", "archive"]);
    let from_edits = [action::PATCH, action::WRITE_FILE, action::REMOVE_FILE, action::PURGE];
    assert_eq!(from_edits, ["patch", "write_file", "remove_file", "purge"]);
    let others = [action::RESTORE, action::ROLLBACK, action::IMPORT, action::REDACT, action::REPAIR];
    assert_eq!(others, ["restore", "rollback", "import", "redact", "repair"]);

    let actors = json!([Actor::User, Actor::Agent, Actor::Curator, Actor::default(), Actor::from("robot")]);
    assert_eq!(actors, json!(["user", "agent", "curator", "unknown", "robot"]));
    let levels = json!([Level::Trusted, Level::Verified, Level::Quarantined, Level::Blocked]);
    assert_eq!(levels, json!(["trusted", "verified", "quarantined", "blocked"]));
    let sources = json!([Source::Local, Source::Bundled, Source::Hub, Source::File]);
    assert_eq!(sources, json!(["local", "bundled", "hub", "file"]));
    assert_eq!(json!([Place::Live, Place::Held, Place::Draft]), json!(["live", "held", "draft"]));
    let verdicts = json!([Verdict::Added, Verdict::Merged, Verdict::Discarded, Verdict::Rejected, Verdict::Invalid]);
    assert_eq!(verdicts, json!(["added", "merged", "discarded", "rejected", "invalid"]));
    assert_eq!(json!([Status::LaunchFailed, Status::Completed]), json!(["launch-failed", "completed"]));

    assert_eq!(Retention::default().keep, None);
}

fn digests_and_times_have_their_written_forms() {
    let written = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let digest = Digest::of("abc");
    assert_eq!(digest.to_string(), written);
    assert_eq!(digest.short(), written[..12]);
    assert_eq!(written.parse::<Digest>().unwrap(), digest);
    assert_eq!(json!(digest), json!(written));
    let mut hasher = Hasher::default();
    hasher.update(b"a");
    hasher.update(b"bc");
    assert_eq!(hasher.finish(), digest);

    let time: Timestamp = "1970-01-01T00:01:00.000001Z".parse().unwrap();
    assert_eq!(time.as_micros(), 60_000_001);
    assert_eq!(time.minus(Duration::from_secs(59)).to_string(), "1970-01-01T00:00:01.000001Z");
}

fn a_path_cannot_leave_its_root() {
    for bad in ["../a", "/a", "a//b", "a/./b"] {
        assert!(matches!(RelPath::new(bad), Err(Error::Outside { .. })), "{bad}");
    }
    let file = path("a/b/c");
    assert_eq!(file.name(), b"c");
    assert_eq!(file.parent(), path("a/b"));
    assert_eq!(file.ancestors().collect::<Vec<_>>(), [path("a"), path("a/b")]);
    assert_eq!(file.relative_to(&path("a")), Some(path("b/c")));
    assert!(!path("ab").is_within(&path("a")));
    assert_eq!(RelPath::root().to_string(), ".");
    assert_eq!(printable(b"a\x1b\xff"), r"a\x1b\xff");
}

fn a_skills_digest_follows_the_documented_formula() {
    let sha256 = Digest::of("text");
    let mut files = Tree::new();
    files.set(&path("SKILL.md"), Some(Node::File { sha256, mode: Some(0o644) }));
    let tree = files.placed_in(&path("ops/greet"));
    assert!(tree.is_skill(&path("ops/greet")));
    assert_eq!(tree.subtree(&path("ops/greet")), files);
    assert_eq!(Tree::from_blob(&tree.to_blob()).unwrap(), tree);
    assert_eq!(Tree::new().diff(&tree).len(), 3);
    let fields = ["SKILL.md", "file", "644", &sha256.to_string(), ""].join("\0");
    assert_eq!(tree.skill_digest(&path("ops/greet")), Digest::of(fields));
}

fn an_entry_keeps_keys_that_it_does_not_know() {
    let row = json!({"id": "any text", "action": "unheard-of", "evidence": {"session_id": "s1"}, "from_elsewhere": 7});
    let entry = Entry::parse(row.to_string().as_bytes()).unwrap();
    assert_eq!(entry.id.as_str(), "any text");
    assert_eq!(entry.actor, Actor::Unknown);
    assert_eq!(entry.session(), Some("s1"));
    assert_eq!(entry.seq, None);
    let written: Value = serde_json::from_slice(&entry.to_line().unwrap()).unwrap();
    assert_eq!(written["action"], "unheard-of");
    assert_eq!(written["from_elsewhere"], 7);
}

fn a_skill_is_named_by_its_path_or_last_segment() {
    let skills =
        [Skill::live("one", path("ops/greet")), Skill::live("one", path("tea")), Skill::live("two", path("tea"))];
    assert_eq!(Skill::resolve("greet", &skills).unwrap().full_name(), "one:ops/greet");
    assert_eq!(Skill::resolve("two:tea", &skills).unwrap(), skills[2]);
    assert!(matches!(Skill::resolve("tea", &skills), Err(Error::Ambiguous { .. })));
    assert!(matches!(Skill::resolve("gre", &skills), Err(Error::NotFound { .. })));
}

fn text_that_people_write_is_read() {
    let manifest = Manifest::parse(skill_text("greet").as_bytes()).unwrap();
    assert_eq!(manifest.name, "greet");
    assert_eq!(manifest.description, "About greet");
    assert!(matches!(Manifest::check_name("Not A Name"), Err(Error::Invalid(_))));
    assert_eq!(parse_duration("15m").unwrap(), Duration::from_secs(900));
    assert_eq!(decode_text(b"\xff\xfeh\0i\0", "a file").unwrap(), "hi");
    let with_token = format!("key: ghp_{}", "a1B2c3".repeat(6));
    assert_eq!(find_tokens(with_token.as_bytes()).next().unwrap().0, 5..with_token.len());
}
