//! Locks beside pulls, recovery, trimming, redaction and the roots.

use super::{drafts, enforce, gaps, locked_skills, with_foo_locked};
use crate::attribution::{Session, shell};
use crate::fleet::{Remote, publish};
use crate::world::{World, column};

#[test]
fn only_a_signed_release_changes_a_locked_skill_and_an_agent_needs_a_known_signer() {
    let remote = Remote::folder();
    let operator = remote.host("operator");
    operator.shell("ssh-keygen -q -N '' -t ed25519 -f key").exits(0);
    let host = remote.host("a");
    publish(&operator, "one", "");
    host.ok("bundle pull team -y");
    host.ok("lock --root skills");

    publish(&operator, "two", "");
    host.refuses("bundle pull team -y", 1, "a signed release may change it");
    host.ok("status").warns("the last pull of team was refused");
    publish(&operator, "three", "--sign key");
    let session = Session::of(&host, "claude", "s1");
    session.send("PreToolUse", shell("./update"));
    host.refuses("bundle pull team -y", 1, "is locked");
    host.shell(&format!("echo ops@example.com $(cat {}/key.pub) > allowed", operator.home.display())).exits(0);
    session.stop();
    host.ok("config set remote.publishers allowed");
    session.send("PreToolUse", shell("./update"));
    let before = host.files();
    host.ok("bundle pull team -y");
    assert!(enforce(&host).is_empty() && host.files() != before);
    host.ok("trust verify");
}

#[test]
fn a_recovered_machine_has_its_locks_and_its_proposals() {
    let remote = Remote::folder();
    let host = remote.host("a");
    host.write("foo/.env", "KEY=1\n");
    host.ok("lock foo");
    host.write("foo/SKILL.md", "Proposed.\n");
    enforce(&host);
    host.ok("sync");
    let (recovered, _) = remote.recover("a");
    assert_eq!(locked_skills(&recovered), ["foo"]);
    assert!(gaps(&recovered).is_empty());
    recovered.ok("trust approve drafts:foo -y");
    recovered.write("foo/SKILL.md", "Edited.\n");
    assert_eq!(enforce(&recovered), ["foo edit drafts:foo"]);
    assert_eq!(recovered.read("foo/SKILL.md"), "Proposed.\n");
}

#[test]
fn a_trim_keeps_the_lock_the_approved_version_and_the_proposal() {
    let world = with_foo_locked();
    let approved = world.files();
    world.write("foo/SKILL.md", "Proposed.\n");
    enforce(&world);
    let collect = || {
        world.wait("48h");
        world.write("bar/SKILL.md", format!("{:?}", std::time::Instant::now()));
        world.ok("record");
        world.ok("gc");
        assert_eq!(world.json("log --skill foo"), serde_json::json!([]));
    };
    world.ok("config set keep 1h");
    collect();
    world.ok("trust approve drafts:foo --dry-run").prints("+Proposed.");
    world.remove("foo");
    world.record();
    collect();
    assert_eq!(enforce(&world), ["foo delete drafts:foo"]);
    assert!(approved.iter().filter(|(path, _)| path.starts_with("foo")).all(|(path, was)| world.files()[path] == *was));
    world.ok("verify");
}

#[test]
fn a_secret_in_a_proposal_can_be_redacted_and_one_in_the_approved_version_is_a_gap() {
    let world = with_foo_locked();
    world.write("foo/key.txt", "SECRET ONE\n");
    enforce(&world);
    world.feed("redact --containing - -y", "SECRET ONE").exits(0);
    world.shell("grep -r 'SECRET ONE' store").exits(1);
    world.refuses("trust approve drafts:foo -y", 1, "redacted");

    world.shell("echo SECRET ONE > skills/foo/key.txt; echo Edited. > skills/foo/SKILL.md").exits(0);
    world.run("trust enforce").exits(1).prints("foo/key.txt holds a content that was redacted");
    assert!(world.read("foo/SKILL.md").contains("Do foo") && world.has("foo/key.txt"));
    world.remove("foo/key.txt");

    world.feed("redact --containing - -y", "Notes on foo.").exits(0).warns("a lock holds that content");
    assert_eq!(gaps(&world), ["lock_unenforceable"]);
    world.write("foo/references/a.md", "Clean.\n");
    world.refuses("trust enforce", 1, "could not be enforced");
    world.ok("lock foo");
    assert!(gaps(&world).is_empty());
    world.ok("verify");
}

#[test]
fn a_lock_that_nothing_enforces_is_a_gap_and_can_be_lifted() {
    let world = with_foo_locked();
    world.ok("config set enabled false");
    assert!(gaps(&world).contains(&"lock_unenforceable".into()));
    world.ok("config set enabled true");
    world.ok("config set ignore scripts/");
    assert_eq!(gaps(&world), ["lock_unenforceable"]);
    world.refuses("trust enforce", 1, "could not be enforced");
    world.ok("config unset ignore");
    world.shell("mkdir other; skledger root add other; skledger root remove skills -y").exits(0);
    assert_eq!(gaps(&world), ["lock_unenforceable"]);
    world.ok("unlock foo");
    assert!(gaps(&world).is_empty());
}

#[test]
fn a_project_that_is_deleted_whole_is_not_brought_back() {
    let world = World::empty();
    world.add_skill("../project/.claude/skills/foo");
    world.shell("git init -q project; cd project; skledger init; skledger lock foo; cd; rm -r project").exits(0);
    assert!(enforce(&world).is_empty() && drafts(&world).is_empty() && !world.home.join("project").exists());
    assert_eq!(column(&world.json("status")["locks"], "skill"), ["foo"]);
}

#[test]
fn a_gitignore_that_was_taken_back_still_keeps_its_secret_out_of_the_bucket() {
    for skill in ["foo", "new"] {
        let remote = Remote::folder();
        let host = remote.host("a");
        host.ok("lock --root skills");
        host.write(&format!("{skill}/SKILL.md"), "Changed.\n");
        host.write(&format!("{skill}/.gitignore"), "auth.json\n");
        enforce(&host);
        host.write(&format!("{skill}/auth.json"), "PRIVATE");
        enforce(&host);
        host.ok("sync");
        let secret = ledger_core::Digest::of("PRIVATE").to_string();
        let in_bucket = crate::world::snapshot(remote.folder.path());
        assert!(!in_bucket.keys().any(|path| path.to_string_lossy().contains(&secret)), "{skill}");
        assert!(
            in_bucket
                .keys()
                .any(|path| path.to_string_lossy().contains(&ledger_core::Digest::of("Changed.\n").to_string()))
        );
    }
}
