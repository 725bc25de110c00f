//! Random operations from every feature, on real folders, checked against a model that knows skills by identity.
//!
//! Every content that is written names its skill and is unique, so the model tells from the files alone
//! which skill is where. After each command it checks that
//!
//! - no content was lost unasked,
//! - no trust decision changed unasked,
//! - a reported success is true, and
//! - a refusal or a dry run changed nothing.
//!
//! A new feature joins by adding its operations to [`OPERATIONS`]. `SKLEDGER_TEST_SEEDS` sets how many
//! sequences run, and `SKLEDGER_TEST_SEED` runs just one, and keeps its files if it fails.

mod by_hand;
mod changes;
mod decisions;
mod picture;
mod run;
mod since_release;
mod undoing;
mod upkeep;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use run::Run;

const STEPS: usize = 40;

type Operation = fn(&mut Run);

/// Each with how often it is chosen.
const OPERATIONS: [(usize, Operation); 26] = [
    (4, by_hand::create),
    (5, by_hand::write_file),
    (3, by_hand::remove_file),
    (2, by_hand::edit_manifest),
    (3, by_hand::move_skill),
    (2, by_hand::rename),
    (2, by_hand::move_and_reuse_the_name),
    (1, by_hand::archive),
    (3, by_hand::delete),
    (9, Run::record),
    (9, undoing::undo_entry),
    (2, undoing::undo_session),
    (2, undoing::restore_deleted),
    (3, undoing::restore_all),
    (2, undoing::restore_skill_at),
    (1, undoing::restore_all_at),
    (1, upkeep::create_snapshot),
    (2, decisions::pull),
    (1, decisions::approve),
    (3, decisions::hold),
    (1, decisions::unblock),
    (1, upkeep::redact_path),
    (1, upkeep::redact_text),
    (1, upkeep::trim_and_collect),
    (1, upkeep::damage_and_repair),
    (1, upkeep::accept_losses),
];

fn run_sequence(run: &mut Run) {
    for _ in 0..3 {
        by_hand::create(run);
    }
    run.record();
    let choices: Vec<Operation> = OPERATIONS.iter().flat_map(|&(weight, operation)| vec![operation; weight]).collect();
    for _ in 0..STEPS {
        run.rng.choice(&choices).unwrap()(run);
    }
    upkeep::check_the_end(run);
}

#[test]
fn random_operations_lose_nothing_lift_no_decision_and_report_only_what_is_true() {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("SKLEDGER_TEST_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SKLEDGER_TEST_SEEDS").unwrap_or(60),
    };
    let mut failures = Vec::new();
    let mut outcomes = BTreeMap::<String, usize>::new();
    for seed in seeds.clone() {
        let mut run = Run::new(seed);
        if catch_unwind(AssertUnwindSafe(|| run_sequence(&mut run))).is_err() {
            eprintln!("seed {seed} failed after:\n  {}\n", run.trace.join("\n  "));
            failures.push(seed);
            if seeds.end - seeds.start == 1 {
                eprintln!("its store and roots are kept in {}", run.keep_files().display());
            }
        }
        for outcome in run.outcomes {
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{} sequences: {outcomes:#?}", seeds.end - seeds.start);
    assert_eq!(failures, [0; 0], "these seeds failed");
}
