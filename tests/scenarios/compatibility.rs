//! Programs and scripts that were written for a release work with every later one.
//!
//! `tests/frozen/api` is a program on the libraries of 0.1.0. `tests/frozen/cli` has scripts that run every
//! command, each beside a record of what 0.1.0 gave. Each of the two has a folder for each later release, with what that added:
//! more scripts, and its own record of every script. A record is a list of *facts* for each invocation,
//! such as `exits with 3`, `.entries[].id: string` or `--limit takes a value`. Facts may only be added.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ledger_core::Digest;
use serde_json::{Value, json};

use crate::world::{Ran, World, binary, project, put, snapshot};

type Facts = BTreeSet<String>;
/// The facts of each invocation, by the name that its script gives it.
type FactsByName = BTreeMap<String, Facts>;

/// The SHA-256 of each file, as `sha256sum` prints it in `tests/frozen`. Lines are only ever added.
const FROZEN_FILES: &str = include_str!("../frozen/SHA256SUMS");

/// The folder in `tests/frozen/cli` of each release.
const RELEASES: [&str; 2] = [".", "0.2.0"];

/// Objects whose keys are data, such as names or the words of a message.
const MAPS_OF_DATA: [&str; 4] = ["attachments", "problems", "results", "trees"];
/// Objects whose keys are `KIND/NAME`. The kind decides what the value looks like, and the name is data.
const MAPS_OF_REFS: [&str; 2] = ["refs", "refs_before"];
/// Keys whose text is one of a fixed set of words, which scripts compare with.
const KEYS_OF_LABELS: [&str; 14] = [
    "action",
    "actor",
    "change",
    "code",
    "decision",
    "hookEventName",
    "note",
    "permissionDecision",
    "kind",
    "level",
    "rule",
    "source",
    "status",
    "verdict",
];

/// Where a script relied on a wrong result that has been corrected since: its name, its text, and what is run instead.
const CORRECTIONS: [(&str, &str, &str); 2] = [
    // A passing `true` outweighed another command's failure. Now the same command has to fail first and pass later.
    (
        "review",
        "check run --skill greet -- false",
        r#"check run --skill greet -- test -e "$HOME/ok"; touch "$HOME/ok""#,
    ),
    ("review", "check run --skill greet -- true", r#"check run --skill greet -- test -e "$HOME/ok""#),
];

/// Adds the type of `value`, which stands at `path` under `key`, and of everything inside it.
fn add_json_facts(value: &Value, path: &str, key: &str, facts: &mut Facts) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    facts.insert(format!("{path}: {kind}"));
    match value {
        // A later release may give these errors a narrower code.
        Value::String(code) if key == "code" && ["invalid", "storage"].contains(&code.as_str()) => {}
        Value::String(_) if KEYS_OF_LABELS.contains(&key) => {
            facts.insert(format!("{path} = {value}"));
        }
        Value::Array(elements) => {
            for element in elements {
                add_json_facts(element, &format!("{path}[]"), "", facts);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                let name = name_in_path(key, name);
                add_json_facts(member, &format!("{path}.{name}"), &name, facts);
            }
        }
        _ => {}
    }
}

/// A member's name, with `*` for the part that is data.
fn name_in_path(key_of_object: &str, name: &str) -> String {
    if MAPS_OF_DATA.contains(&key_of_object) {
        return "*".into();
    }
    match name.split_once('/') {
        Some((kind, _)) if MAPS_OF_REFS.contains(&key_of_object) => format!("{kind}/*"),
        _ => name.into(),
    }
}

/// The facts of what a command printed. Text for people has none, since it may change.
fn output_facts(output: &str) -> Facts {
    let mut facts = Facts::new();
    if output.is_empty() {
        facts.insert("prints nothing".into());
    } else if let Ok(value) = serde_json::from_str(output) {
        add_json_facts(&value, "$", "", &mut facts);
    }
    facts
}

/// The flags in a `--help`, with their short forms, their aliases and the words that they take.
fn help_facts(help: &str) -> Facts {
    let mut facts = Facts::new();
    // What the lines that follow describe: a flag, or before the first flag an argument.
    let mut subject = "an argument";
    for line in help.lines().map(str::trim) {
        // A value that has a description stands on a line of its own: `- NAME: what it means`.
        if let Some(described_value) = line.strip_prefix("- ") {
            let value = described_value.split(':').next().unwrap();
            facts.insert(format!("{subject} may be {value}"));
            continue;
        }
        // Two spaces part a flag's forms, `-n, --limit <N>`, from its description.
        let forms = line.split("  ").next().unwrap();
        if forms.starts_with('-') {
            let names: Vec<&str> = forms.split([',', ' ']).filter(|word| word.starts_with('-')).collect();
            subject = names.last().unwrap();
            let role = if forms.contains('<') { "takes a value" } else { "is a switch" };
            facts.insert(format!("{subject} {role}"));
            if names.len() > 1 {
                facts.insert(format!("{subject} is also {}", names[0]));
            }
        }
        for alias in [listed_after("[alias: ", line), listed_after("[aliases: ", line)].concat() {
            if alias.starts_with('-') {
                facts.insert(format!("{subject} is also {alias}"));
            }
        }
        for value in listed_after("[possible values: ", line) {
            facts.insert(format!("{subject} may be {value}"));
        }
    }
    facts
}

/// The words between `opening` and the next `]`.
fn listed_after<'a>(opening: &str, line: &'a str) -> Vec<&'a str> {
    match line.split_once(opening) {
        Some((_, rest)) => rest.split(']').next().unwrap().split(", ").collect(),
        None => Vec::new(),
    }
}

/// The facts of `released` that no longer hold.
fn lost_facts<'a>(released: &'a Facts, present: &Facts) -> Vec<&'a str> {
    let mut lost = Vec::new();
    for fact in released {
        // A null says nothing of the type that a key has when it is set, so only the key must stay.
        let holds = match fact.strip_suffix(": null") {
            Some(path) => present.iter().any(|other| other.starts_with(&format!("{path}: "))),
            None => present.contains(fact),
        };
        if !holds {
            lost.push(fact.as_str());
        }
    }
    lost
}

/// The frozen files that have this name, oldest first.
fn in_each_release(name: &str) -> Vec<PathBuf> {
    let paths = RELEASES.map(|folder| project("tests/frozen/cli").join(folder).join(name));
    paths.into_iter().filter(|path| path.exists()).collect()
}

/// Runs a frozen script on the present binary, which leaves each invocation's output in `results`.
fn replay(script: &str, results: &Path, facts_of: fn(&str) -> Facts) -> FactsByName {
    if results.exists() {
        fs::remove_dir_all(results).unwrap();
    }
    fs::create_dir_all(results).unwrap();
    let world = World::empty();
    let mut bash = world.program("bash");
    bash.env("RESULTS", results).env("SCRIPTS", project("tests/frozen/cli"));
    let mut text = fs::read_to_string(&in_each_release(&format!("{script}.sh"))[0]).unwrap();
    for (_, released, corrected) in CORRECTIONS.iter().filter(|(name, _, _)| *name == script) {
        assert!(text.contains(released));
        text = text.replace(released, corrected);
    }
    bash.args(["-c", &format!("source \"$SCRIPTS/functions.sh\"\n{text}")]);
    Ran::from(bash.output().unwrap()).exits(0);

    let mut all = FactsByName::new();
    for line in fs::read_to_string(results.join("exit-codes")).unwrap().lines() {
        let (name, code) = line.split_once(' ').unwrap();
        let mut facts = facts_of(&fs::read_to_string(results.join(format!("{name}.out"))).unwrap());
        facts.insert(format!("exits with {code}"));
        let earlier = all.insert(name.into(), facts);
        assert!(earlier.is_none(), "{script}.sh uses the name {name} twice");
    }
    all
}

fn read_record(path: &Path) -> FactsByName {
    let mut record = FactsByName::new();
    for line in fs::read_to_string(path).unwrap().lines() {
        let (name, facts) = serde_json::from_str(line).unwrap();
        record.insert(name, facts);
    }
    record
}

fn write_record(path: &Path, record: &FactsByName) {
    let mut text = String::new();
    for (name, facts) in record {
        text += &format!("{}\n", json!([name, facts]));
    }
    put(path, text);
}

#[track_caller]
fn assert_nothing_is_lost(script: &str, facts_of: fn(&str) -> Facts) {
    let results = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("frozen-cli").join(script);
    let present = replay(script, &results, facts_of);
    // To freeze a release, copy this record into its folder.
    write_record(&results.with_extension("jsonl"), &present);

    let records = in_each_release(&format!("{script}.jsonl"));
    assert!(!records.is_empty(), "{script}.sh has no record");
    let mut report = String::new();
    for released in records.iter().map(|path| read_record(path)) {
        assert!(released.keys().eq(present.keys()), "{script}.sh and its record name different invocations");
        for (name, facts) in &released {
            for fact in lost_facts(facts, &present[name]) {
                report += &format!("{name}: {fact}\n");
            }
        }
    }
    assert!(report.is_empty(), "these no longer hold for {script}.sh (output in {}):\n{report}", results.display());
}

#[test]
fn a_program_written_for_the_released_libraries_compiles_and_passes() {
    for (name, release) in [("frozen_api", "0.1.0"), ("frozen_api_0_2_0", "0.2.0")] {
        let program = binary().with_file_name("examples").join(name);
        let ran = Ran::from(World::empty().program(program).output().unwrap()).exits(0);
        assert_eq!(ran.out, format!("The API of {release} holds.\n"));
    }
}

#[test]
fn no_frozen_file_is_edited_added_or_removed() {
    let frozen = project("tests/frozen");
    let mut found = BTreeSet::new();
    for folder in ["api", "cli"] {
        for name in snapshot(&frozen.join(folder)).into_keys() {
            let path = frozen.join(folder).join(&name);
            if path.is_file() {
                found.insert(format!("{}  {folder}/{}", Digest::of(fs::read(path).unwrap()), name.display()));
            }
        }
    }
    let listed: BTreeSet<String> = FROZEN_FILES.lines().map(String::from).collect();
    let differences: Vec<_> = found.symmetric_difference(&listed).collect();
    assert!(differences.is_empty(), "change the product, and leave these files as released: {differences:#?}");
}

#[test]
fn every_released_flag_and_alias_is_still_there() {
    assert_nothing_is_lost("help", help_facts);
    assert_nothing_is_lost("more-help", help_facts);
}

#[test]
fn recording_and_undoing_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("history", output_facts);
}

#[test]
fn verify_redact_and_gc_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("upkeep", output_facts);
}

#[test]
fn the_commands_for_agents_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("agents", output_facts);
}

#[test]
fn the_fleet_commands_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("fleet", output_facts);
}

#[test]
fn snapshots_and_bundles_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("bundles", output_facts);
}

#[test]
fn trust_checks_and_drafts_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("review", output_facts);
}

#[test]
fn questions_about_history_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("questions", output_facts);
    assert_nothing_is_lost("attribution", output_facts);
}

#[test]
fn gaps_and_their_fixes_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("coverage", output_facts);
}

#[test]
fn locks_and_notices_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("locks", output_facts);
}

#[test]
fn signed_releases_and_roles_keep_their_exit_codes_and_keys() {
    assert_nothing_is_lost("releases", output_facts);
}

#[test]
fn keys_that_are_seldom_there_are_kept() {
    assert_nothing_is_lost("rare-keys", output_facts);
}

fn lost_between(released: Value, present: Value) -> String {
    let released = output_facts(&released.to_string());
    let present = output_facts(&present.to_string());
    lost_facts(&released, &present).join(", ")
}

#[test]
fn the_comparison_finds_a_lost_key_a_changed_type_and_a_changed_label() {
    assert_eq!(lost_between(json!([{"a": 1, "b": 2}]), json!([{"a": 1}])), "$[].b: number");
    assert_eq!(lost_between(json!({"a": 1}), json!({"a": "1"})), "$.a: number");
    assert_eq!(lost_between(json!({"a": "set"}), json!({"a": null})), "$.a: string");
    assert_eq!(lost_between(json!({"a": null}), json!({"ab": null})), "$.a: null");
    assert_eq!(lost_between(json!({"a": []}), json!({"a": {}})), "$.a: array");
    assert_eq!(lost_between(json!({"action": "edit"}), json!({"action": "change"})), r#"$.action = "edit""#);
    let released = json!({"refs": {"check/1": {"ts": "then"}}});
    assert_eq!(lost_between(released, json!({"refs": {"check/1": {}}})), "$.refs.check/*.ts: string");
}

#[test]
fn the_comparison_allows_added_keys_other_data_and_a_null_that_is_now_set() {
    assert_eq!(lost_between(json!({"a": 1}), json!({"a": 2, "added": true})), "");
    assert_eq!(lost_between(json!({"a": []}), json!({"a": [1]})), "");
    assert_eq!(lost_between(json!({"a": null}), json!({"a": "set"})), "");
    assert_eq!(lost_between(json!({"problems": {"bad rows": 1}}), json!({"problems": {"malformed rows": 2}})), "");
    assert_eq!(lost_between(json!({"refs": {"check/1": {}}}), json!({"refs": {"check/2": {}}})), "");
}

#[test]
fn the_comparison_finds_a_lost_flag_alias_or_value_and_allows_new_ones() {
    let help = "Options:\n  -f, --from <FILE>  The file [alias: --file]\n      --as <WHO>  [possible values: a, b]\n";
    let released = help_facts(help);
    let lost_with = |old: &str, new: &str| lost_facts(&released, &help_facts(&help.replace(old, new))).join(", ");
    assert_eq!(lost_with("-f, ", ""), "--from is also -f");
    assert_eq!(lost_with(" [alias: --file]", ""), "--from is also --file");
    assert_eq!(lost_with(" <FILE>", ""), "--from takes a value");
    assert_eq!(lost_with("a, b", "a"), "--as may be b");
    assert_eq!(lost_with("--as", "--by"), "--as may be a, --as may be b, --as takes a value");
    assert_eq!(lost_with("Options:", "Options:\n      --added  A new flag"), "");
    assert_eq!(lost_with("[possible values: a, b]", "\n  Possible values:\n  - a: One\n  - b: Two\n  - c: New"), "");
}
