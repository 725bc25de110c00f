//! The command line's shape. Having a test here also makes Cargo build the binary for `tests/`.
#![allow(clippy::unwrap_used)]

use std::process::{Command, Output};

fn skledger(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skledger"));
    command.args(args).env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR")).output().unwrap()
}

fn check_examples(path: &[&str]) -> usize {
    let help = String::from_utf8(skledger(&[path, &["--help"]].concat()).stdout).unwrap();
    // The top has a section for each task, before its options.
    let is_start = |line: &&str| matches!(*line, "Commands:" | "Everyday:");
    let listed = help.lines().skip_while(|line| !is_start(line)).take_while(|line| *line != "Options:");
    let listed = listed.take_while(|line| path.is_empty() || !line.is_empty()).filter(|line| line.starts_with("  "));
    let names: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(!names.is_empty() || help.contains("Example"), "{path:?} has no example");
    let arguments = help.lines().skip_while(|line| *line != "Arguments:").skip(1).take_while(|line| !line.is_empty());
    let words: Vec<_> = arguments.flat_map(str::split_whitespace).collect();
    assert!(words.last().is_none_or(|last| !last.starts_with(['<', '['])), "{path:?} does not explain {words:?}");
    1 + names.iter().map(|name| check_examples(&[path, &[name]].concat())).sum::<usize>()
}

#[test]
fn every_command_has_an_example_in_its_help() {
    assert!(check_examples(&[]) > 70);
}

#[test]
fn the_help_starts_with_the_everyday_commands_and_fits_80_columns() {
    let help = String::from_utf8(skledger(&["--help"]).stdout).unwrap();
    let section = |title: &str| -> Vec<&str> {
        let lines = help.lines().skip_while(|line| *line != title).skip(1).take_while(|line| !line.is_empty());
        lines.filter_map(|line| line.split_whitespace().next()).collect()
    };
    assert_eq!(help.lines().find(|line| line.ends_with(':')), Some("Everyday:"));
    assert_eq!(section("Everyday:"), ["init", "status", "log", "sessions", "undo", "restore", "serve", "mcp"]);
    assert_eq!(section("Help:"), ["completions", "man", "help"]);
    assert!(help.lines().all(|line| line.len() <= 80), "{help}");
}

#[test]
fn the_help_on_help_describes_each_command() {
    let help = String::from_utf8(skledger(&["help", "help"]).stdout).unwrap();
    let listed: Vec<_> = help.lines().filter(|line| line.starts_with("  ")).collect();
    assert!(listed.len() > 30 && listed.iter().all(|line| line.split_whitespace().count() > 2), "{help}");
}

#[test]
fn wrong_usage_exits_2() {
    for args in
        [&["frobnicate"][..], &["rollback"], &["restore"], &["restore", "a", "--all"], &["log", "--actor", "cat"]]
    {
        assert_eq!(skledger(args).status.code(), Some(2), "{args:?}");
    }
}
