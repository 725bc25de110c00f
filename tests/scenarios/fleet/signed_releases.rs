//! A host that names its publishers obeys only them, and never goes back to an older statement.

use std::sync::Arc;

use futures::executor::block_on;
use serde_json::Value;

use super::{Remote, deployed, publish, row};
use crate::world::{Terminal, World};

const SIGNED: &str = "--sign key";

/// An operator with the keys `key` and `stranger`, and a host that obeys the first.
fn operator_and_host(remote: &Remote, key_type: &str) -> (World, World) {
    let operator = remote.host("operator");
    operator
        .shell(&format!("ssh-keygen -q -N '' -t {key_type} -f key; ssh-keygen -q -N '' -t ed25519 -f stranger"))
        .exits(0);
    let host = obedient_host(remote, &operator, "a");
    (operator, host)
}

fn obedient_host(remote: &Remote, operator: &World, name: &str) -> World {
    let host = remote.host(name);
    host.shell(&format!("echo ops@example.com $(cat {}/key.pub) > allowed", operator.home.display())).exits(0);
    host.ok("config set remote.publishers allowed");
    host
}

#[test]
fn ordinary_keys_sign_and_ssh_keygen_accepts_the_statement() {
    let recipe = crate::manual::shell_blocks("docs/fleet.md")
        .into_iter()
        .find(|block| block.contains("skledger-release"))
        .unwrap();
    for key_type in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let remote = Remote::folder();
        let (operator, a) = operator_and_host(&remote, key_type);
        publish(&operator, "one", SIGNED);
        let fingerprint = operator.shell("ssh-keygen -l -f key.pub | cut -d' ' -f2").out;
        a.shell("cd /; skledger bundle pull team -y")
            .exits(0)
            .prints("Signed by ops@example.com")
            .prints(fingerprint.trim());
        assert_eq!(a.json("log --action pull")[0]["evidence"]["signed_by"], "ops@example.com");
        operator.ok("bundle pull team --dry-run").prints("may be anyone's");
        a.shell(&format!("cp allowed allowed_signers; {recipe}"))
            .exits(0)
            .prints("Good \"skledger-release\" signature");
    }
}

#[test]
fn no_act_counts_unless_a_publisher_has_signed_it() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    publish(&operator, "one", SIGNED);
    publish(&operator, "two", SIGNED);
    for (back, flags) in [("revert team", ""), ("promote team@1", "--sign stranger")] {
        operator.ok(&format!("bundle {back} {flags}"));
        a.refuses("bundle pull team -y", 1, "nobody in remote.publishers has signed that the channel");
        publish(&operator, &format!("evil {flags}"), flags);
        for line in ["bundle pull team -y --force", "bundle pull team@3 -y", "bundle load team"] {
            a.refuses(line, 1, "not signed by anyone in remote.publishers");
        }
        operator.ok(&format!("bundle promote team@2 {SIGNED}"));
    }
    a.ok("sync");
    assert!(row(&operator, "a")["refused"]["team"].is_string());
    a.ok("bundle pull team -y");
    assert_eq!(deployed(&a), "two");

    // Going back to a release does not vouch for it, and promoting it does.
    operator.ok(&format!("bundle revert team {SIGNED}"));
    a.refuses("bundle pull team -y", 1, "not signed by anyone");
    operator.ok(&format!("bundle promote team@4 {SIGNED}"));
    a.ok("bundle pull team -y");
    publish(&operator, "five", "").warns("--sign KEY");
}

#[test]
fn a_host_never_goes_back_to_an_older_statement() {
    for act in ["bundle revert team", "bundle withdraw team@2"] {
        let remote = Remote::folder();
        let (operator, a) = operator_and_host(&remote, "ed25519");
        publish(&operator, "one", SIGNED);
        publish(&operator, "bad", SIGNED);
        operator.ok(&format!("{act} {SIGNED}"));
        a.ok("bundle pull team -y");
        remote.tamper("rm shared/log/${O}2.jsonl");
        a.refuses("bundle pull team -y", 1, "refused");

        publish(&operator, "three", SIGNED);
        a.ok("bundle pull team -y");
        assert_eq!(deployed(&a), "three");
    }
}

#[test]
fn a_statement_counts_only_in_its_own_bucket() {
    let (staging, production) = (Remote::folder(), Remote::folder());
    let (operator, _) = operator_and_host(&staging, "ed25519");
    publish(&operator, "for staging", SIGNED);
    let a = obedient_host(&production, &operator, "a");
    staging.tamper(&format!("cp -r shared blobs {}", production.folder.path().display()));
    a.refuses("bundle pull team -y", 1, "not signed by anyone");
    staging.tamper(&format!("cp format.json {}", production.folder.path().display()));
    a.refuses("bundle pull team -y", 1, "the bucket's id has changed");
}

/// Appends a well-chained entry with these refs to the shared stream.
fn append_to_shared(remote: &Remote, refs: Value) {
    let mut connection = ledger_objstore::Connection::default();
    connection.url.clone_from(&remote.url);
    let bucket = ledger_objstore::Bucket::connect(&connection, Arc::new(ledger_fs::SystemEnv)).unwrap();
    let mut entry = ledger_core::Entry::default();
    entry.refs = serde_json::from_value(refs).unwrap();
    block_on(bucket.ledger(bucket.shared_log()).append(vec![entry], Vec::new())).unwrap();
}

/// The refs of the newest publishing.
fn published_refs(world: &World) -> serde_json::Map<String, Value> {
    world.json("log --host all --action publish")[0]["refs"].as_object().unwrap().clone()
}

#[test]
fn a_publisher_does_not_sign_for_bytes_that_were_swapped_in() {
    let remote = Remote::folder();
    let (operator, other) = operator_and_host(&remote, "ed25519");
    let evil = publish(&remote.host("evil"), "evil", "--json --channel other").json()["sha256"].take();
    publish(&operator, "good", "--sign key --channel beta");
    let mut refs = published_refs(&operator);
    refs["release/team/2"]["value"]["sha256"] = evil.clone();
    *refs.iter_mut().find(|(name, _)| name.starts_with("statement/")).unwrap().1 = Value::Null;
    append_to_shared(&remote, refs.into());

    operator.run("bundle promote team@2 --sign key").exits(1).warns("was changed in the bucket");
    let elsewhere = format!("--sign {}/key", operator.home.display());
    other.run(&format!("bundle promote team@2 {elsewhere}")).exits(1).warns("name it by that");
    other.ok(&format!("bundle promote team@{} {elsewhere}", evil.as_str().unwrap()));
}

#[test]
fn a_strangers_statement_from_the_future_locks_no_host_out() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    let stranger = remote.host("stranger");
    stranger.set_time("2099-01-01T00:00:00Z");
    publish(&stranger, "one", &format!("--sign {}/stranger", operator.home.display()));
    publish(&operator, "two", SIGNED);
    a.ok("bundle pull team -y");
    let publishings = a.json("log --host all --action publish");
    let names = publishings.as_array().unwrap().iter().flat_map(|entry| entry["refs"].as_object().unwrap().keys());
    append_to_shared(
        &remote,
        names.filter(|name| name.starts_with("statement/")).map(|name| (name.clone(), Value::Null)).collect(),
    );
    publish(&operator, "three", SIGNED);
    a.ok("bundle pull team -y");
}

#[test]
fn a_list_of_publishers_that_cannot_be_used_refuses_every_pull() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    publish(&operator, "one", SIGNED);
    a.shell("cp allowed good; (printf '\\357\\273\\277# ours\\r\\n'; sed 's/$/\\r/' good) > allowed").exits(0);
    a.ok("bundle pull team --dry-run").prints("Signed by ops@example.com");
    for (spoil, cause) in [
        ("cut -d' ' -f2- good > allowed", "line 1: the key needs a name"),
        (": > allowed", "not signed by"),
        ("rm allowed", "cannot be used"),
    ] {
        a.shell(spoil).exits(0);
        a.refuses("bundle pull team -y", 1, cause);
        a.ok("sync");
        assert!(row(&operator, "a")["refused"]["team"].as_str().unwrap().contains(cause));
    }
    a.ok("status").warns("cannot be used");
}

#[test]
fn a_passphrase_is_asked_for_and_a_file_that_is_no_key_is_named() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    publish(&operator, "one", "");
    operator
        .shell("ssh-keygen -q -p -a 2 -N 'open sesame' -f key; ssh-keygen -q -N '' -t ecdsa -m PEM -f pem")
        .exits(0);
    let promote = "bundle promote team@1 --sign";
    for (file, cause) in
        [("key", "no terminal"), ("key.pub", "give the private one"), ("pem", "ssh-keygen -p"), ("absent", "absent")]
    {
        operator.run(&format!("{promote} {file}")).exits(1).warns(cause);
    }
    operator
        .shell(&format!("SKLEDGER_SIGN_PASSPHRASE=no skledger {promote} key"))
        .exits(1)
        .warns("passphrase is wrong");
    a.refuses("bundle pull team -y", 1, "not signed");

    let mut terminal = Terminal::start(operator.command(&format!("{promote} key")));
    terminal.wait_for("Passphrase for");
    terminal.wait_until_echo_is_off();
    terminal.type_line("open sesame");
    assert!(!terminal.finish().exits(0).out.contains("sesame"));
    a.ok("bundle pull team -y");
}

#[test]
fn acts_that_would_not_do_what_they_seem_to_say_so() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    publish(&operator, "one", SIGNED);
    publish(&operator, "two", SIGNED);
    a.ok("bundle follow team --channel typo").warns("team has no release in the channel typo yet");
    assert!(!a.ok("bundle follow team --channel default").err.contains("no release"));
    operator.refuses("bundle withdraw team@2 --channel beta", 2, "from every channel");
    operator.ok("bundle withdraw team@2");
    operator.ok(&format!("bundle withdraw team@2 {SIGNED}")).warns("signs for no channel");
    a.refuses("bundle pull team@2 -y", 1, "shows the other releases");
    a.refuses("bundle pull team -y", 1, "`bundle promote`, and --sign KEY");
    operator.ok(&format!("bundle promote team@1 {SIGNED}"));
    a.ok("bundle pull team -y");
    operator.ok("bundle promote --help").prints("<NAME@VERSION>");
}

#[test]
fn a_publisher_comes_after_another_whose_clock_is_ahead() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    operator.set_time("2040-01-01T00:00:00Z");
    publish(&operator, "one", SIGNED);
    a.shell("ssh-keygen -q -N '' -t ed25519 -f key; echo second@example.com $(cat key.pub) >> allowed").exits(0);
    publish(&a, "two", SIGNED);
    a.ok("bundle pull team -y");
    assert_eq!(deployed(&a), "two");
}

#[test]
fn a_publisher_whose_list_of_publishers_is_gone_can_still_withdraw() {
    let remote = Remote::folder();
    let (operator, a) = operator_and_host(&remote, "ed25519");
    publish(&operator, "one", SIGNED);
    operator.ok("config set remote.publishers gone");
    publish(&operator, "two", SIGNED).warns("remote.publishers cannot be used");
    assert!(!operator.refuses("bundle promote team@1 --sign key", 1, "cannot be used").err.contains("warning"));
    operator.ok("bundle withdraw team@2 --sign key").warns("remote.publishers cannot be used");
    a.ok("bundle pull team -y");
    assert_eq!(deployed(&a), "one");
}
