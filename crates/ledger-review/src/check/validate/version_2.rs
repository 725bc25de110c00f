//! The rules of a manifest of version 2.

use std::collections::BTreeSet;
use std::path::Path;

use ledger_core::RelPath;
use serde::Deserialize;
use serde_json::Value;

use super::validator::{
    Validator, as_digest, as_relative_path, has_name_and_version, is_nonblank_text, is_nonempty_list_of,
};
use crate::check::files::items;
use crate::check::status::Status;

const RESOURCE_LIMITS: [&str; 4] = ["memory_bytes", "cpu_seconds", "max_cores", "max_threads"];

type Paths = BTreeSet<RelPath>;

pub(super) fn check(validator: &mut Validator) {
    validator.require("repository.commit", "must be text", is_nonblank_text);
    if !validator.items("environment.software").iter().all(has_name_and_version) {
        validator.report("environment.software", "needs a name and a version in each item");
    }
    let status = check_status(validator);
    let completed = status == Some(Status::Completed);
    if !validator.items("checks").iter().all(|check| is_sound_check(check, completed)) {
        validator.report("checks", "must be records whose `passed` is true or false, and true if the run completed");
    }

    let outputs = validator.require_objects_with_paths("outputs");
    let inputs = validator.require_objects_with_paths("input_artifacts");
    check_outputs(validator);
    check_inputs(validator, &inputs, completed);
    let results = check_results(validator, &inputs, status);
    check_output_directory(validator, &(&outputs | &results), &inputs);
    check_resource_limits(validator);
}

/// Returns the status, if it is a known one.
fn check_status(validator: &mut Validator) -> Option<Status> {
    let value = validator.get("run.status");
    // Serde would also take `{"completed": null}`.
    let status = if value.is_string() { Status::deserialize(value).ok() } else { None };
    match status {
        None => validator.report("run.status", "is not a known status"),
        Some(Status::Completed | Status::InputsChanged | Status::ResultMissing | Status::ResultInvalid) => {
            validator.require("run.exit_status", "must be 0 with this status", |code| code == 0);
        }
        Some(Status::LaunchFailed | Status::Failed | Status::OutputLimit | Status::Timeout | Status::ResourceLimit) => {
        }
    }
    status
}

/// An item of `checks` is a note, or an object that may say whether it passed.
fn is_sound_check(check: &Value, run_completed: bool) -> bool {
    let Some(fields) = check.as_object() else { return is_nonblank_text(check) };
    match fields.get("passed") {
        None | Some(Value::Bool(true)) => true,
        Some(Value::Bool(false)) => !run_completed,
        Some(_) => false,
    }
}

fn check_outputs(validator: &mut Validator) {
    for output in validator.items("outputs") {
        let kind = output["kind"].as_str().unwrap_or("output");
        let name = output["path"].as_str().unwrap_or_default();
        if output.get("kind").is_some() && !matches!(kind, "log" | "result") {
            validator.report("outputs", "must have the kind log or result");
        }
        validator.require_file(&format!("the {kind} {name}"), name.as_ref(), &output["sha256"]);
    }
}

fn check_inputs(validator: &mut Validator, inputs: &Paths, run_completed: bool) {
    let has_hashes = |input: &Value| {
        as_digest(&input["sha256"]).is_some()
            && input.get("sha256_after").is_some_and(|after| after.is_null() || as_digest(after).is_some())
    };
    validator.require("input_artifacts", "must be nonempty, each with a sha256 and a sha256_after", |inputs| {
        is_nonempty_list_of(inputs, has_hashes)
    });
    for input in validator.items("input_artifacts") {
        let name = input["path"].as_str().unwrap_or_default();
        let subject = format!("the input {name}");
        if run_completed && input["sha256"] != input["sha256_after"] {
            validator.report(&subject, "changed, so the run cannot be completed");
        }
        validator.require_file(&subject, name.as_ref(), &input["sha256_after"]);
    }
    if validator.manifest.get("execution_artifacts").is_some() {
        let listed = validator.require_paths("execution_artifacts");
        if listed != *inputs {
            validator.report("execution_artifacts", "must be exactly the inputs");
        }
    }
}

/// A fault for each input that the run left unreadable.
pub(super) fn inputs_without_a_hash(manifest: &Value, root: &Path) -> Vec<String> {
    let fault = |input: &Value| {
        let name = input["path"].as_str().unwrap_or_default();
        let problem =
            if root.join(name).is_file() { "has changed: it was unreadable after the run" } else { "is missing" };
        format!("the input {name} {problem}")
    };
    items(&manifest["input_artifacts"]).iter().filter(|input| input["sha256_after"].is_null()).map(fault).collect()
}

/// Returns the declared results.
fn check_results(validator: &mut Validator, inputs: &Paths, status: Option<Status>) -> Paths {
    let results = validator.items("outputs").iter().filter(|output| output["kind"] == "result");
    let hashed: Paths = results.filter_map(|output| as_relative_path(&output["path"])).collect();
    if validator.manifest.get("declared_results").is_none() {
        if !hashed.is_empty() {
            validator.report("declared_results", "is needed when an output is a result");
        }
        return Paths::new();
    }
    let declared = validator.require_paths("declared_results");
    if !hashed.is_subset(&declared) {
        validator.report("declared_results", "must list every output that is a result");
    }
    if !declared.is_disjoint(inputs) {
        validator.report("declared_results", "must not list an input");
    }
    check_unhashed_results(validator, &(&declared - &hashed), status);
    declared
}

/// A declared result that has no hash is either missing or invalid.
fn check_unhashed_results(validator: &mut Validator, unhashed: &Paths, status: Option<Status>) {
    if status == Some(Status::Completed) && !unhashed.is_empty() {
        validator.report("declared_results", "must all be hashed if the run completed");
    }
    let mut missing = Paths::new();
    let mut invalid = Paths::new();
    let run = validator.get("run");
    if run.get("missing_results").is_some() || run.get("invalid_results").is_some() {
        missing = validator.require_paths("run.missing_results");
        invalid = validator.require_paths("run.invalid_results");
        if !missing.is_disjoint(&invalid) || (&missing | &invalid) != *unhashed {
            let subject = "run.missing_results and run.invalid_results";
            validator.report(subject, "must share out exactly the results that are not hashed");
        }
    }
    if status == Some(Status::ResultMissing) && missing.is_empty() {
        validator.report("run.missing_results", "must not be empty with this status");
    }
    if status == Some(Status::ResultInvalid) && invalid.is_empty() {
        validator.report("run.invalid_results", "must not be empty with this status");
    }
}

fn check_output_directory(validator: &mut Validator, outputs_and_results: &Paths, inputs: &Paths) {
    let Some(folder) = validator.manifest.get("output_directory") else { return };
    let is_right = as_relative_path(folder).is_some_and(|folder| {
        outputs_and_results.iter().all(|path| path.is_within(&folder) && *path != folder)
            && !inputs.iter().any(|path| path.is_within(&folder))
    });
    if !is_right {
        let rule = "must be a folder in the root with every output and result below it, and no input";
        validator.report("output_directory", rule);
    }
}

fn check_resource_limits(validator: &mut Validator) {
    let Some(limits) = validator.get("run").get("resource_limits") else { return };
    validator.require_keys(limits, "run.resource_limits", &RESOURCE_LIMITS);
    let is_limit = |value: &Value| value.is_null() || value.as_u64().is_some_and(|limit| limit > 0);
    if !RESOURCE_LIMITS.iter().all(|key| is_limit(&limits[key])) {
        validator.report("run.resource_limits", "must each be null or a positive integer");
    }
}
