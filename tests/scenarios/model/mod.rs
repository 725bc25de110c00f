//! Random operations from every feature, on real folders, checked against a model that knows skills by identity.
//!
//! Every content that is written names its skill and is unique, so the model tells from the files alone
//! which skill is where. After each command it checks that
//!
//! - no content was lost unasked,
//! - no trust decision or lock changed unasked,
//! - nothing locked became other than approved,
//! - the plan said what became of each skill,
//! - a reported success is true, and
//! - a refusal or a dry run changed nothing.
//!
//! A new feature joins by adding its operations to [`OPERATIONS`]. `SKLEDGER_TEST_SEEDS` sets how many
//! sequences run. `SKLEDGER_TEST_SEED` runs just one; if that fails, it leaves out every step that the
//! failure does not need, and keeps the files.

mod by_hand;
mod changes;
mod decisions;
mod git;
mod learning;
mod locks;
mod packing;
mod picture;
mod questions;
mod run;
mod since_release;
mod syncing;
mod undoing;
mod upkeep;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use run::Run;

const STEPS: usize = 48;

type Operation = fn(&mut Run);

/// Each with how often it is chosen.
const OPERATIONS: [(usize, Operation); 42] = [
    (4, by_hand::create),
    (5, by_hand::write_file),
    (3, by_hand::remove_file),
    (2, by_hand::edit_manifest),
    (3, by_hand::move_skill),
    (2, by_hand::rename),
    (2, by_hand::move_and_reuse_the_name),
    (1, by_hand::archive),
    (1, by_hand::trash),
    (2, by_hand::drop_clutter),
    (3, by_hand::delete),
    (9, Run::record),
    (9, undoing::undo_entry),
    (2, undoing::undo_session),
    (1, undoing::undo_last),
    (1, git::check_out_an_earlier_commit),
    (2, questions::versions_and_blame),
    (2, questions::cat_at),
    (2, undoing::restore_deleted),
    (3, undoing::restore_all),
    (2, undoing::restore_skill_at),
    (1, undoing::restore_all_at),
    (1, upkeep::create_snapshot),
    (2, decisions::pull),
    (1, decisions::approve),
    (3, decisions::hold),
    (1, decisions::unblock),
    (1, decisions::adopt),
    (2, syncing::sync),
    (1, syncing::vandalize_and_repair),
    (1, upkeep::redact_path),
    (1, upkeep::redact_text),
    (1, upkeep::trim_and_collect),
    (6, packing::pack),
    (1, packing::unpack),
    (1, upkeep::damage_and_repair),
    (1, upkeep::accept_losses),
    (5, locks::lock),
    (1, locks::unlock),
    (12, locks::enforce),
    (2, learning::learn),
    (2, learning::approve_a_draft),
];

/// Each step has a seed of its own, so that it chooses alike when others are left out.
fn steps_of(seed: u64) -> Vec<u64> {
    let mut rng = Rng::with_seed(seed);
    (0..STEPS).map(|_| rng.u64(..)).collect()
}

fn run_steps(run: &mut Run, steps: &[u64]) {
    for _ in 0..3 {
        by_hand::create(run);
    }
    run.record();
    let choices: Vec<Operation> = OPERATIONS.iter().flat_map(|&(weight, operation)| vec![operation; weight]).collect();
    for &step in steps {
        run.rng = Rng::with_seed(step);
        run.rng.choice(&choices).unwrap()(run);
        run.assert_state_is_current();
        packing::assert_cp_recovers_the_state(run);
    }
    upkeep::check_the_end(run);
}

/// The run, and whether every check held.
fn attempt(seed: u64, steps: &[u64]) -> (Run, bool) {
    let mut run = Run::new(seed);
    let has_passed = catch_unwind(AssertUnwindSafe(|| run_steps(&mut run, steps))).is_ok();
    (run, has_passed)
}

/// Leaves out steps for as long as the sequence still fails.
fn shortened(seed: u64, mut steps: Vec<u64>) -> Vec<u64> {
    let length = steps.len();
    for index in (0..length).rev() {
        let step = steps.remove(index);
        let (_, has_passed) = attempt(seed, &steps);
        if has_passed {
            steps.insert(index, step);
        }
    }
    if steps.len() < length { shortened(seed, steps) } else { steps }
}

fn examine(seed: u64) {
    if let (_, true) = attempt(seed, &steps_of(seed)) {
        return;
    }
    let steps = shortened(seed, steps_of(seed));
    eprintln!("\nThe shortest form of seed {seed}:");
    let (mut run, _) = attempt(seed, &steps);
    let folder = run.keep_files();
    panic!("it failed after:\n  {}\nIts store and roots are kept in {}", run.trace.join("\n  "), folder.display());
}

#[test]
fn random_operations_lose_nothing_lift_no_decision_and_report_only_what_is_true() {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("SKLEDGER_TEST_SEED") {
        return examine(seed);
    }
    let count = number("SKLEDGER_TEST_SEEDS").unwrap_or(60);
    let mut failures = Vec::new();
    let mut outcomes = BTreeMap::<String, usize>::new();
    for seed in 0..count {
        let (run, has_passed) = attempt(seed, &steps_of(seed));
        if !has_passed {
            eprintln!("seed {seed} failed");
            failures.push(seed);
        }
        for outcome in run.outcomes {
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{count} sequences: {outcomes:#?}");
    assert_eq!(failures, [0; 0], "these seeds failed; run one with SKLEDGER_TEST_SEED");
}
