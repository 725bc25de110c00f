//! The state is decoded once for each head of the log.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::backend::Cache;
use crate::{Ledger, Record, StateMemo};
use futures::executor::block_on;

use super::bench::Bench;

#[derive(Default)]
struct CountingCache {
    values: Mutex<BTreeMap<String, Vec<u8>>>,
    reads_of_the_state: AtomicUsize,
}

impl Cache for CountingCache {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        if key == "state" {
            self.reads_of_the_state.fetch_add(1, Ordering::Relaxed);
        }
        self.values.lock().unwrap().get(key).cloned()
    }

    fn put(&self, key: &str, value: &[u8]) {
        self.values.lock().unwrap().insert(key.into(), value.into());
    }
}

fn ledger_on(bench: &Bench, cache: &Arc<CountingCache>, memo: &StateMemo) -> Ledger {
    Ledger::new(bench.blobs.clone(), bench.log.clone(), bench.tree.clone(), bench.clock.clone())
        .with_cache(cache.clone())
        .with_memo(memo.clone())
}

#[test]
fn ledgers_that_share_a_memo_decode_the_state_at_most_twice_for_each_head() {
    let bench = Bench::new();
    let cache = Arc::<CountingCache>::default();
    let memo = StateMemo::default();
    for head in 1..=3 {
        let newest = bench.edit("a/SKILL.md", head);
        for _ in 0..4 {
            let ledger = ledger_on(&bench, &cache, &memo);
            assert_eq!(Some(block_on(ledger.state()).unwrap().seq()), newest.seq);
            assert!(block_on(ledger.record(&Record::default())).unwrap().entries.is_empty());
        }
        // The second time is after the first idle scan has brought the cache up to date, which the first head does not need.
        assert_eq!(cache.reads_of_the_state.load(Ordering::Relaxed), 2 * head - 1);
    }
}

#[test]
fn another_log_with_the_same_head_is_not_taken_for_the_remembered_one() {
    let memo = StateMemo::default();
    for skill in ["a", "b"] {
        let bench = Bench::new();
        bench.edit(&format!("{skill}/SKILL.md"), "text");
        let state = block_on(ledger_on(&bench, &Arc::default(), &memo).state()).unwrap();
        assert_eq!(state.skills()[0].path.to_string(), skill);
    }
}
