//! Changes that are too large for one line of the log.

use crate::backend::{Scope, WorkTree};
use crate::{Record, Undo, limits};
use futures::executor::block_on;

use super::bench::Bench;

#[test]
fn a_skill_that_grew_past_the_limit_of_a_line_comes_back_with_its_neighbours() {
    let mut bench = Bench::new();
    bench.retain(|retention| retention.max_log_bytes = 0);
    bench.edit("big/SKILL.md", "big");
    bench.edit("neighbour/SKILL.md", "neighbour");
    bench.edit("big/scratch.tmp", "no leftover, since it was there to the end");
    // Long names make a long line of few files.
    let stem = "x".repeat(limits::LINE_BYTES / 2);
    for step in 0..2 {
        bench.edit(&format!("big/{stem}{step}"), step);
    }
    let whole = block_on(bench.tree.scan("r", &Scope::Quick)).unwrap().tree;
    bench.tree.remove("r", "big").unwrap();
    bench.tree.remove("r", "neighbour").unwrap();
    let deletions = block_on(bench.ledger.record(&Record::default())).unwrap();
    assert!(deletions.failures.is_empty() && deletions.entries.len() > 2);

    block_on(bench.ledger.undo(&Undo::latest_deletions())).unwrap();
    assert!(block_on(bench.tree.scan("r", &Scope::Quick)).unwrap().tree == whole);
}
