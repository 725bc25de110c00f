//! What a skill's own `.gitignore` excludes is recorded here, and goes into no bucket and no bundle.

use ledger_core::Digest;

use super::Remote;
use crate::world::World;

const COOKIES: &str = "session=abc";

fn is_in_bucket(remote: &Remote, content: &str) -> bool {
    remote.folder.path().join("blobs").join(Digest::of(content).to_string()).exists()
}

fn add_cookies(world: &World) {
    world.write(
        "foo/.gitignore",
        "\u{feff}# private\rdata/\r\n!data/cookies.json\r\n*.md\r\n.gitignore\r\n[unclosed\r\n",
    );
    world.write("foo/data/cookies.json", COOKIES);
}

#[test]
fn it_is_recorded_named_and_left_out_of_syncs_and_bundles() {
    let remote = Remote::folder();
    let a = remote.host("a");
    add_cookies(&a);
    a.write("foo/SKILL.md", a.read("foo/SKILL.md") + "More.");
    a.write(".gitignore", "bar/");
    a.write("bar/scripts/.gitignore", "*");
    a.write("bar/scripts/data/kept", "no skill's own rules exclude this");
    a.ok("record");
    a.ok("sync").prints(".gitignore excludes it: foo/data/cookies.json");
    assert!(!is_in_bucket(&remote, COOKIES));
    assert!(
        [&a.read("foo/SKILL.md"), &a.read("foo/.gitignore"), &a.read("bar/scripts/data/kept")]
            .iter()
            .all(|text| is_in_bucket(&remote, text))
    );

    a.ok("bundle pack skills/foo -o foo.tgz")
        .warns("left out, since a skill's .gitignore excludes it: data/cookies.json");
    a.shell("tar tf foo.tgz > list; grep -q SKILL.md list; ! grep cookies list").exits(0);
    a.ok("bundle publish skills --name team").warns("foo/data/cookies.json");
    a.ok("verify --remote");
    remote.recover("a").1.warns("foo/data/cookies.json is not in the bucket: its host keeps it local");

    a.remove("foo");
    a.ok("restore foo -y");
    assert_eq!(a.read("foo/data/cookies.json"), COOKIES);
}

#[test]
fn it_stays_out_through_snapshots_moves_deletions_trims_and_offloads() {
    let before_the_first_sync = [
        "skledger snapshot create s; mv skills/foo skills/moved",
        "rm -r skills/foo",
        "echo 1 > skills/bar/x; skledger record; skledger config set max_log_bytes 1; skledger gc -y",
        "rm -r skills/foo; skledger record; echo 1 > skills/bar/x; skledger record; skledger config set max_log_bytes 1; skledger gc -y",
    ];
    for script in before_the_first_sync {
        let remote = Remote::folder();
        let a = World::with(&["foo", "bar"]);
        add_cookies(&a);
        a.shell(&format!(
            "skledger config set host a; skledger record; {script}; skledger record; skledger remote set {}",
            remote.url
        ))
        .exits(0);
        a.shell("skledger sync; skledger verify --remote --repair; skledger gc --offload -y").exits(0);
        a.shell(
            "for d in skills/*/data; do test ! -d $d || echo later > $d/more; done; skledger record; skledger sync",
        )
        .exits(0);
        assert!(!is_in_bucket(&remote, COOKIES) && !is_in_bucket(&remote, "later\n"), "{script}");
        remote.recover("a");
    }
}

#[test]
fn rules_that_come_before_the_sync_hold_for_what_was_recorded_earlier() {
    let remote = Remote::folder();
    let a = remote.host("a");
    a.write("foo/data/cookies.json", COOKIES);
    a.record();
    add_cookies(&a);
    a.record();
    a.ok("sync");
    assert!(!is_in_bucket(&remote, COOKIES));
    remote.host("b").ok("verify --remote");
}

#[test]
fn a_store_without_the_setting_keeps_uploading_and_is_told() {
    let remote = Remote::folder();
    let a = remote.host("a");
    a.ok("config unset gitignore");
    add_cookies(&a);
    a.record();
    a.ok("sync").warns("such as foo/data/cookies.json");
    assert!(is_in_bucket(&remote, COOKIES));
    a.ok("status").prints("config set gitignore true");
    a.ok("bundle pack skills/foo -o foo.tgz").warns("which the bundle has");
}

#[test]
fn it_stays_out_when_the_rules_cannot_be_read_or_the_skill_has_lost_its_manifest() {
    let scripts = [
        "skledger redact --path foo/.gitignore -y",
        "rm store/blobs/*/$(sha256sum < skills/foo/.gitignore | cut -c-64)",
        "rm skills/foo/SKILL.md; skledger record",
    ];
    for script in scripts {
        let remote = Remote::folder();
        let a = remote.host("a");
        add_cookies(&a);
        a.shell(&format!("skledger record; {script}; echo later > skills/foo/data/more; skledger record")).exits(0);
        a.shell("skledger snapshot create s; skledger sync; skledger verify --remote").exits(0);
        assert!(!is_in_bucket(&remote, COOKIES) && !is_in_bucket(&remote, "later\n"), "{script}");
    }
}

#[test]
fn a_blob_that_was_uploaded_is_missed_whatever_some_gitignore_says() {
    for (rules_at, setting) in [(".gitignore", true), ("foo/.gitignore", false)] {
        let remote = Remote::folder();
        let a = remote.host("a");
        a.ok(&format!("config set gitignore {setting}"));
        a.write(rules_at, "*.json");
        a.write("foo/data/cookies.json", COOKIES);
        a.shell("skledger record; skledger sync").exits(0);
        remote.tamper(&format!("rm blobs/{}", Digest::of(COOKIES)));
        remote.host("b").run("verify --remote").exits(1).prints("missing blob");
    }
}

#[test]
fn a_blob_that_was_uploaded_is_missed_although_a_local_file_has_the_same_content() {
    for (twin, is_trimmed) in [("foo/data/cookies.json", false), ("bar/.env", false), ("bar/.env", true)] {
        let remote = Remote::folder();
        let a = remote.host("a");
        a.write("foo/.gitignore", "data/");
        a.write("foo/example", COOKIES);
        a.write(twin, COOKIES);
        a.shell("skledger record; echo more >> skills/bar/SKILL.md; skledger record; skledger sync").exits(0);
        if is_trimmed {
            a.shell("skledger config set max_log_bytes 1; skledger gc -y; skledger gc --remote --trim -y").exits(0);
        }
        std::fs::remove_file(remote.folder.path().join("blobs").join(Digest::of(COOKIES).to_string())).unwrap();
        a.run("verify --remote").exits(1).prints("missing");
        remote.try_to_recover("a").1.exits(1).warns("foo/example is not in the bucket: its content is lost");
        a.ok("verify --remote --repair");
        assert!(is_in_bucket(&remote, COOKIES));
    }
}

#[test]
fn a_file_that_moved_and_became_local_before_any_sync_is_not_missed() {
    let remote = Remote::folder();
    let a = remote.host("a");
    a.write("foo/cookies", COOKIES);
    a.record();
    a.rename("foo", "moved");
    a.record();
    a.ok("config set local_only cookies");
    a.remove("moved/cookies");
    a.shell("skledger record; skledger sync; skledger config unset local_only; skledger sync").exits(0);
    assert!(!is_in_bucket(&remote, COOKIES));
    remote.host("b").ok("verify --remote");
}

#[test]
fn what_a_hosts_own_pattern_keeps_local_is_not_missed_by_others_after_a_trim() {
    for has_a_copy in [false, true] {
        let remote = Remote::folder();
        let a = remote.host("a");
        a.ok("config set local_only COOKIES");
        a.write("foo/Cookies", COOKIES);
        a.shell("skledger record; echo more >> skills/bar/SKILL.md; skledger record; skledger sync").exits(0);
        a.shell("skledger config set max_log_bytes 1; skledger gc -y; skledger gc --remote --trim -y").exits(0);
        if has_a_copy {
            a.shell("cp skills/foo/Cookies skills/bar; skledger record; skledger sync").exits(0);
        }
        assert!(!is_in_bucket(&remote, COOKIES));
        remote.host("b").ok("verify --remote");
        remote.recover("a").1.warns("foo/Cookies is not in the bucket: its host keeps it local");
    }
}

#[test]
fn a_hosts_own_patterns_hide_no_loss_of_what_it_uploads() {
    for lost in ["an exception", "the list of a snapshot"] {
        let remote = Remote::folder();
        let a = remote.host("a");
        a.ok("config set local_only data/ !schema.json *secret*");
        a.write("foo/data/schema.json", "{}");
        a.shell("skledger snapshot create before-secrets; skledger sync").exits(0);
        let list = a.json("log -n 1")[0]["refs"]["snapshot/before-secrets"]["trees"][0].clone();
        let blob = if lost == "an exception" { Digest::of("{}").to_string() } else { list.as_str().unwrap().into() };
        std::fs::remove_file(remote.folder.path().join("blobs").join(&blob)).unwrap();
        remote.host("b").run("verify --remote").exits(1).prints(&format!("missing blob {blob}"));
    }
}

/// A host whose `local_only` is the default with `more` after it, or else only `more`.
fn host_with_patterns(remote: &Remote, has_the_default: bool, more: &[&str]) -> World {
    let world = remote.host("a");
    let mut patterns: Vec<String> = serde_json::from_str(&world.ok("config get local_only").out).unwrap();
    if !has_the_default {
        patterns.clear();
    }
    patterns.extend(more.iter().map(|pattern| pattern.to_string()));
    world.ok(&format!("config set local_only {}", patterns.join(" ")));
    world.ok("sync");
    world
}

/// Those of some files that `world` uploads.
fn uploaded_by(world: &World, remote: &Remote) -> Vec<&'static str> {
    let files = [".env.sample", "ca.pem", "cookies.json", "credentials/package.json", "id_rsa", "notes"];
    files.iter().for_each(|name| world.write(&format!("foo/{name}"), name));
    world.shell("skledger record; skledger sync").exits(0);
    files.into_iter().filter(|name| is_in_bucket(remote, name)).collect()
}

#[test]
fn a_recovered_machine_keeps_local_what_either_list_does() {
    let cases: [(bool, &[&str], &[&str]); 3] = [
        (true, &["*.json", "!ca.pem"], &[".env.sample", "notes"]),
        (true, &[".env*"], &["cookies.json", "notes"]),
        (false, &[".env.*", "*.json", "!*"], &["notes"]),
    ];
    for (has_the_default, more, uploaded) in cases {
        let remote = Remote::folder();
        host_with_patterns(&remote, has_the_default, more);
        let (recovered, ran) = remote.recover("a");
        assert_eq!(ran.err.contains("without the exceptions"), more.len() > 1, "{}", ran.err);
        assert_eq!(uploaded_by(&recovered, &remote), uploaded);
    }
}

#[test]
fn a_machine_that_is_rebuilt_again_and_again_has_the_list_that_it_had() {
    let remote = Remote::folder();
    let first = host_with_patterns(&remote, true, &[".env*", "*.json", "!ca.pem"]);
    let rebuild = || {
        let world = World::empty();
        world.add_skill("foo");
        let key = first.store.join("host_key");
        world.ok(&format!("init skills --host a --remote {} --key {}", remote.url, key.display()));
        assert_eq!(world.ok("config get local_only").out, first.ok("config get local_only").out);
        world
    };
    rebuild();
    assert_eq!(uploaded_by(&rebuild(), &remote), ["ca.pem", "notes"]);

    std::fs::remove_file(remote.folder.path().join("blobs").join(Digest::of("ca.pem").to_string())).unwrap();
    remote
        .try_to_recover("a")
        .1
        .exits(1)
        .warns("foo/ca.pem is not in the bucket: its content is lost, unless it was kept local");
}

#[test]
fn the_twin_of_a_secret_is_not_missed_where_a_loss_of_entries_has_kept_it_local() {
    let remote = Remote::folder();
    let a = remote.host("a");
    for text in ["one", "two"] {
        a.write("bar/notes", text);
        a.record();
    }
    a.shell(&format!("sed -i 3d {}", a.log_files()[0].display())).exits(0);
    a.ok("verify --repair");
    a.write("foo/.env", COOKIES);
    a.write("foo/example", COOKIES);
    a.shell("skledger record; skledger sync").exits(0);
    assert!(!is_in_bucket(&remote, COOKIES));
    assert!(!a.run("verify --remote").out.contains("foo/example"));
    remote.recover("a").1.warns("foo/example is not in the bucket: its host keeps it local");
}

#[test]
fn a_file_that_was_recorded_before_the_setting_was_turned_on_is_not_missed() {
    let remote = Remote::folder();
    let a = remote.host("a");
    a.ok("config set gitignore false");
    add_cookies(&a);
    a.shell("skledger record && skledger config set gitignore true && skledger sync").exits(0);
    assert!(!is_in_bucket(&remote, COOKIES));
    remote.host("b").ok("verify --remote");
    remote.try_to_recover("a").1.exits(0).warns("by its skill's .gitignore");
}

#[test]
fn a_version_that_was_offloaded_before_the_setting_was_turned_on_is_missed_by_its_host() {
    for trim in ["true", "skledger config set max_log_bytes 1; skledger gc -y"] {
        let remote = Remote::folder();
        let a = remote.host("a");
        a.ok("config set gitignore false");
        add_cookies(&a);
        a.shell("skledger record; echo later > skills/foo/data/cookies.json; skledger record; skledger sync").exits(0);
        a.shell(&format!("skledger gc --offload -y; {trim}; skledger config set gitignore true; skledger sync"))
            .exits(0);
        remote.tamper(&format!("rm blobs/{}", Digest::of(COOKIES)));
        a.run("verify").exits(1).prints("foo/data/cookies.json");
    }
}

#[test]
fn a_version_that_was_kept_local_is_not_missed_once_the_setting_is_off_and_its_entry_is_trimmed() {
    let remote = Remote::folder();
    let a = remote.host("a");
    add_cookies(&a);
    a.shell("skledger record; skledger sync; skledger config set gitignore false").exits(0);
    a.shell("echo later > skills/foo/data/cookies.json; skledger record; skledger sync").exits(0);
    a.shell("skledger config set max_log_bytes 1; skledger gc -y; skledger gc --remote --trim -y").exits(0);
    a.ok("verify --remote");
}
