//! Both roots in one git repository.

use std::process::Command;

use super::run::{ROOTS, Run};
use super::{Operation, by_hand};

fn git(run: &Run, line: &str) {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(run.top());
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.org"]).args(line.split(' '));
    let output = command.output().unwrap();
    assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
}

fn commit_and_record(run: &mut Run) {
    git(run, "add --all -- . :!store");
    git(run, "commit --allow-empty --message step");
    run.record();
}

/// Commits a change, and has git take it back. Only that second change is git's.
pub(super) fn check_out_an_earlier_commit(run: &mut Run) {
    run.trace.push("git".into());
    git(run, "init");
    commit_and_record(run);
    let earlier = run.picture();
    let seq = run.state().seq();
    let changes: [Operation; 5] =
        [by_hand::create, by_hand::write_file, by_hand::edit_manifest, by_hand::move_skill, by_hand::delete];
    run.rng.choice(changes).unwrap()(run);
    commit_and_record(run);
    let seq_before_git = run.state().seq();

    git(run, "checkout HEAD~");
    // Git removes a root that it has emptied.
    ROOTS.iter().for_each(|root| std::fs::create_dir_all(run.top().join(root)).unwrap());
    run.record();
    assert_eq!(run.picture(), earlier);
    for entry in run.history().iter().filter(|entry| entry.seq > Some(seq)) {
        // Git knows nothing of empty folders, and removes those that it leaves empty.
        if entry.items().any(|item| item.node.as_ref().is_some_and(|node| !node.is_dir())) {
            assert_eq!(entry.is_by_git(), entry.seq > Some(seq_before_git), "the wrong name is on {}", entry.id);
        }
    }
}
