//! Reading lines that others wrote.

use crate::{Actor, Digest, Entry, Origin, limits};
use futures::executor::block_on;
use serde_json::{Value, json};

use super::bench::Bench;

#[test]
fn unknown_keys_and_unusable_items_survive_a_round_trip() {
    let items = json!([{"path": "a", "sha256": "nonsense", "size": 3}, {"path": "b", "kind": "door"}]);
    let row = json!({"id": "any string", "actor": "robot", "action": "fold", "evidence": null, "before": items, "novel": {"x": 1}});
    let entry = Entry::parse(row.to_string().as_bytes()).unwrap();
    assert_eq!(entry.actor, Actor::Other("robot".into()));
    assert!(entry.before.iter().all(|item| item.checked().is_err()));
    let again: Value = serde_json::from_slice(&entry.to_line().unwrap()).unwrap();
    assert!(["id", "actor", "action", "before", "novel"].iter().all(|key| again[key] == row[key]));
}

#[test]
fn no_damage_to_a_line_makes_a_reader_panic() {
    let bench = Bench::new();
    let line = bench.edit("a/SKILL.md", "text").to_line().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut damaged = line.clone();
        for _ in 0..rng.usize(1..4) {
            damaged[rng.usize(..line.len())] = *rng.choice(b"\"{}[],:0/.\\\xff ").unwrap();
        }
        bench.append_raw(damaged);
    }
    assert!(!block_on(bench.ledger.verify()).unwrap().faults.is_empty());
    block_on(bench.ledger.record(&Default::default())).unwrap();
    block_on(bench.ledger.repair(&Origin::default())).unwrap();
}

#[test]
fn a_line_over_the_limit_is_refused_by_name() {
    let bench = Bench::new();
    let entry = Entry::new("note", &Origin::default().with("message", "x".repeat(limits::LINE_BYTES)));
    let error = block_on(bench.ledger.append(vec![entry], Vec::new())).unwrap_err();
    assert!(error.to_string().contains(&format!("limit of {} MiB", limits::LINE_BYTES >> 20)), "{error}");
    assert_eq!(bench.lines().len(), 1);
}

#[test]
fn a_digest_is_exactly_64_hex_digits_in_either_case() {
    let text = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_eq!(Digest::of("").to_string(), text);
    assert_eq!(text.to_uppercase().parse::<Digest>().unwrap(), Digest::of(""));
    for wrong in [format!("0x{text}"), format!("0x{}", &text[2..]), text[1..].into(), text.replace('e', "g")] {
        assert!(wrong.parse::<Digest>().is_err(), "{wrong}");
    }
}
