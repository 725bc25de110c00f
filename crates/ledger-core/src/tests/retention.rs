//! Compaction, trimming and collection.

use std::time::Duration;

use crate::backend::BlobStoreExt;
use crate::{Digest, Entry, Origin, Ref, Undo};
use futures::executor::block_on;
use serde_json::{Value, json};

use super::bench::Bench;

const HOUR: Duration = Duration::from_secs(3600);

fn legacy_row(id: &str) -> String {
    let item = |path: usize, content: &str| json!({"path": format!("/old/{path}"), "sha256": Digest::of(content)});
    let side =
        |changed: &str| (0..20).map(|path| item(path, if path == 7 { changed } else { "same" })).collect::<Value>();
    json!({"id": id, "novel": [1], "before": side("old"), "after": side("new")}).to_string()
}

#[test]
fn passing_the_cap_compacts_first_and_trims_nothing_if_that_is_enough() {
    let mut bench = Bench::new();
    for id in ["x", "y"] {
        bench.append_raw(legacy_row(id));
    }
    let before = bench.lines();
    let cap = bench.size();
    bench.retain(|retention| retention.max_log_bytes = cap);
    bench.edit("a/SKILL.md", "one");
    let lines = bench.lines();
    assert_eq!((lines.len(), &lines[0]), (4, &before[0]));
    for (line, id) in lines[1..].iter().zip(["x", "y"]) {
        let row: Value = serde_json::from_slice(line).unwrap();
        let only = |content| json!([{"path": "/old/7", "sha256": Digest::of(content)}]);
        assert_eq!(row, json!({"id": id, "novel": [1], "before": only("old"), "after": only("new")}));
    }
    bench.assert_sound();
}

#[test]
fn whatever_is_appended_a_trim_leaves_the_newest_lines_untouched_and_the_state_whole() {
    for seed in 0..20 {
        let mut bench = Bench::new();
        let uncapped = Bench::new();
        let mut rng = fastrand::Rng::with_seed(seed);
        let cap = rng.u64(3000..9000);
        bench.retain(|retention| {
            retention.max_log_bytes = cap;
            retention.gc_grace = Duration::ZERO;
        });
        let mut trims = 0;
        for step in 0..60 {
            if let Some(odd) = [&b"{\"id\":\"\xe2\x80\xa8\"}"[..], b"{broken \xff"].get(rng.usize(0..12)) {
                bench.append_raw(*odd);
            }
            let before = bench.lines();
            let skill = rng.usize(0..5);
            let delete = rng.usize(0..4) == 0 && bench.tree.content("r", &format!("{skill}/SKILL.md")).is_some();
            for bench in [&bench, &uncapped] {
                if delete {
                    bench.tree.remove("r", &skill.to_string())
                } else {
                    bench.tree.write("r", &format!("{skill}/SKILL.md"), step.to_string())
                }
                .unwrap();
                bench.record();
            }
            let lines = bench.lines();
            assert!(before.ends_with(&lines[..lines.len() - 1]), "seed {seed}");
            let trimmed = lines.len() <= before.len();
            assert!(bench.size() <= if trimmed { cap * 4 / 5 } else { cap }, "seed {seed}");
            assert!(!trimmed || bench.size() + 600 > cap * 4 / 5, "seed {seed}");
            trims += usize::from(trimmed);
        }
        let [state, whole] = [&bench, &uncapped].map(|bench| block_on(bench.ledger.state()).unwrap());
        assert!(trims > 0 && state.tree("r") == whole.tree("r") && state.skills() == whole.skills(), "seed {seed}");
        assert_eq!(block_on(bench.ledger.repair(&Origin::default())).unwrap().faults, [], "seed {seed}");
        for skill in state.skills().iter().filter(|skill| skill.deleted) {
            block_on(bench.ledger.undo(&Undo::deleted_skill(&skill.full_name()))).unwrap();
        }
    }
}

#[test]
fn the_newest_entry_survives_any_cap_and_zero_means_none() {
    let mut bench = Bench::new();
    bench.retain(|retention| retention.max_log_bytes = 0);
    for version in 0..5 {
        bench.edit("a/SKILL.md", version);
    }
    assert_eq!(bench.lines().len(), 6);
    bench.retain(|retention| retention.max_log_bytes = 1);
    let newest = bench.edit("a/SKILL.md", "last");
    assert_eq!(bench.lines(), [newest.to_line().unwrap()]);
    block_on(bench.ledger.undo(&Undo::entries([newest.id]))).unwrap();
    bench.assert_sound();
}

#[test]
fn keep_drops_expired_entries_from_the_front_and_never_past_the_trim_limit() {
    let mut bench = Bench::new();
    for version in 0..3 {
        bench.edit("a/SKILL.md", version);
    }
    bench.clock.advance(48 * HOUR);
    bench.edit("a/SKILL.md", "recent");
    bench.append_raw(r#"{"id":"old but in the middle","ts":"2020-01-01T00:00:00Z"}"#);
    bench.edit("a/SKILL.md", "newest");
    bench.retain(|retention| retention.keep = Some(24 * HOUR));
    assert_eq!(block_on(bench.ledger.clone().with_trim_limit(2).plan_gc()).unwrap().dropped_entries, 2);
    let plan = block_on(bench.ledger.gc()).unwrap();
    assert_eq!((plan.dropped_entries, bench.lines().len()), (4, 3));
    assert!(!bench.has_blob("1") && bench.has_blob("2"));
}

#[test]
fn collection_spares_young_blobs_deleted_skills_and_whatever_a_ref_keeps() {
    let mut bench = Bench::new();
    bench.edit("gone/SKILL.md", "last whole version");
    bench.tree.remove("r", "gone").unwrap();
    bench.record();
    let list = json!([{"path": "x", "sha256": Digest::of("listed")}]).to_string();
    let kept = Ref::new(1).keeping([Digest::of("named")]).keeping_trees([Digest::of(&list)]);
    let mut entry = Entry::new("pin", &Origin::default());
    entry.refs.insert("pin".into(), Some(kept));
    let contents = ["named", "listed", "orphan", &list].map(|text| text.to_owned().into());
    block_on(bench.ledger.append(vec![entry.clone()], contents.into())).unwrap();
    bench.edit("a/SKILL.md", "live");
    bench.clock.advance(2 * HOUR);
    block_on(bench.blobs.put_bytes("young".into())).unwrap();
    bench.retain(|retention| retention.max_log_bytes = 1);

    let planned = block_on(bench.ledger.plan_gc()).unwrap();
    let lines = bench.lines().len();
    assert!(lines == 5 && bench.has_blob("orphan"));
    assert_eq!(block_on(bench.ledger.gc()).unwrap().bytes_freed(), planned.bytes_freed());
    assert!(
        !bench.has_blob("orphan")
            && ["named", "listed", "young", "live", "last whole version"].iter().all(|text| bench.has_blob(text))
    );

    entry.refs.insert("pin".into(), None);
    block_on(bench.ledger.append(vec![entry], Vec::new())).unwrap();
    assert!(!bench.has_blob("named") && !bench.has_blob("listed"));
}
