//! The rules that both versions of a manifest have.

use serde_json::Value;

use super::validator::{Validator, as_digest, is_nonblank_text, is_nonempty_list_of};

const SIMPLE_KEYS: [&str; 4] = ["schema_version", "claim_id", "command", "result"];
const OBJECT_KEYS: [&str; 5] = ["repository", "environment", "mathematics", "randomness", "run"];
const ARRAY_KEYS: [&str; 3] = ["outputs", "checks", "residual_risks"];
const MATHEMATICS_KEYS: [&str; 6] =
    ["assertion_tested", "coefficient_domain", "conventions", "inputs", "bounds", "non_claims"];
const TEXT_KEYS: [&str; 6] = [
    "claim_id",
    "result",
    "mathematics.assertion_tested",
    "mathematics.coefficient_domain",
    "mathematics.conventions",
    "run.started_at",
];

/// The keys and their types, which is all that a template needs.
pub(super) fn check_shape(validator: &mut Validator) {
    let manifest = validator.manifest;
    validator.require_keys(manifest, "it", &[&SIMPLE_KEYS[..], &OBJECT_KEYS, &ARRAY_KEYS].concat());
    // A key that is missing has just been reported.
    let is_present = |key: &str| manifest.get(key).is_some();
    if is_present("schema_version") {
        validator.require("schema_version", "must be 1 or 2", |version| matches!(version.as_u64(), Some(1 | 2)));
    }
    for key in OBJECT_KEYS.into_iter().filter(|key| is_present(key)) {
        validator.require(key, "must be an object", Value::is_object);
    }
    for key in ARRAY_KEYS.into_iter().filter(|key| is_present(key)) {
        validator.require(key, "must be an array", Value::is_array);
    }
    if manifest["mathematics"].is_object() {
        validator.require_keys(&manifest["mathematics"], "mathematics", &MATHEMATICS_KEYS);
    }
}

pub(super) fn check_values(validator: &mut Validator) {
    for key in TEXT_KEYS {
        validator.require(key, "must be text", is_nonblank_text);
    }
    validator.require("command", "must be text or a nonempty array of text", is_command);
    validator.require("mathematics.inputs", "must be an array", Value::is_array);
    validator.require("mathematics.bounds", "must be a nonempty object", |bounds| {
        bounds.as_object().is_some_and(|bounds| !bounds.is_empty())
    });
    validator.require("mathematics.non_claims", "must be a nonempty array of text", |non_claims| {
        is_nonempty_list_of(non_claims, is_nonblank_text)
    });
    validator.require("repository.dirty", "must be true or false", Value::is_boolean);
    validator.require("randomness.used", "must be true or false", Value::is_boolean);
    if validator.get("randomness.used") == true {
        validator.require("randomness.generator", "must be text when randomness is used", is_nonblank_text);
        validator.require("randomness.seed", "is needed when randomness is used", |seed| !seed.is_null());
    }
    if validator.items("environment.software").is_empty() {
        validator.report("environment.software", "must be a nonempty array");
    }
    validator.require("run.runtime_seconds", "must be a number, 0 or more", |seconds| {
        seconds.as_f64().is_some_and(|seconds| seconds >= 0.0)
    });
    validator.require("run.exit_status", "must be an integer", Value::is_i64);
    validator.require("outputs", "must be a nonempty array, each with a path and a sha256", |outputs| {
        is_nonempty_list_of(outputs, |output| {
            is_nonblank_text(&output["path"]) && as_digest(&output["sha256"]).is_some()
        })
    });
}

/// An argument may be empty; the program may not.
fn is_command(command: &Value) -> bool {
    is_nonblank_text(command) || (is_nonempty_list_of(command, Value::is_string) && is_nonblank_text(&command[0]))
}
