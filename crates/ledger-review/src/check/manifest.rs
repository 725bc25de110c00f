//! The record of a run, in version 2 of Mathbox's manifest.

use ledger_core::RelPath;
use ledger_fs::sys;
use serde_json::{Value, json};

use super::files::items;
use super::observed::{Observed, ObservedInput, Output};
use super::preflight::Prepared;
use super::status::Status;

/// A blank manifest. It is valid as a template, and not as evidence.
pub fn manifest_template() -> Value {
    json!({
        "schema_version": 2,
        "claim_id": "",
        "repository": {"commit": "", "dirty": false},
        "command": [],
        "environment": {"software": [], "hardware": ""},
        "mathematics": {"assertion_tested": "", "coefficient_domain": "", "conventions": "", "inputs": [], "bounds": {}, "non_claims": []},
        "randomness": {"used": false, "generator": "", "seed": null},
        "run": {"started_at": "", "runtime_seconds": 0, "exit_status": null, "status": ""},
        "input_artifacts": [],
        "outputs": [],
        "checks": [],
        "result": "",
        "residual_risks": [],
    })
}

/// Whether `manifest` says that an input was written to during the run, and has its old hash again.
pub(crate) fn has_touched_input(manifest: &Value) -> bool {
    items(&manifest["input_artifacts"]).iter().any(|input| input["touched"] == true)
}

pub(super) fn manifest_of(prepared: &Prepared, observed: &Observed) -> Value {
    let contract = &prepared.contract;
    let status = observed.status(&prepared.bounds);
    let mut software = vec![json!({"name": "runner-skledger", "version": env!("CARGO_PKG_VERSION")})];
    software.extend_from_slice(items(&contract["software"]));
    let mut manifest = json!({
        "schema_version": 2,
        "claim_id": contract["claim_id"],
        "repository": prepared.repository,
        "command": prepared.check.command,
        "environment": {"software": software, "hardware": sys::platform(), "executable": prepared.executable},
        "mathematics": contract["mathematics"],
        "randomness": contract.get("randomness").unwrap_or(&manifest_template()["randomness"]),
        "run": describe_run(prepared, observed, status),
        "execution_artifacts": prepared.inputs.iter().map(|input| input.path.to_lossy()).collect::<Vec<_>>(),
        "input_artifacts": observed.inputs.iter().map(describe_input).collect::<Vec<_>>(),
        "output_directory": prepared.output.to_lossy(),
        "declared_results": prepared.results.iter().map(RelPath::to_lossy).collect::<Vec<_>>(),
        "outputs": observed.outputs.iter().map(describe_output).collect::<Vec<_>>(),
        "checks": describe_checks(observed),
        "result": format!("The status is {status}. What that says of the claim still needs review."),
        "residual_risks": residual_risks(prepared, observed, status),
        "contract_sha256": prepared.contract_digest,
    });
    // Mathbox takes no blank word in an array, and does take a command as one text.
    let words = &prepared.check.command;
    if words.iter().any(|word| word.trim().is_empty())
        && let Ok(line) = shlex::try_join(words.iter().map(String::as_str))
    {
        manifest["command"] = line.into();
        manifest["argv"] = json!(words);
    }
    manifest
}

fn describe_run(prepared: &Prepared, observed: &Observed, status: Status) -> Value {
    let execution = &observed.execution;
    json!({
        "started_at": execution.started.to_string().replace('Z', "+00:00"),
        "runtime_seconds": (execution.seconds * 1e6).round() / 1e6,
        "exit_status": execution.ended.code,
        "status": status,
        "timeout_seconds": prepared.check.timeout_seconds,
        "max_output_bytes": prepared.check.max_output_bytes,
        "resource_limits": {
            "memory_bytes": prepared.bounds.memory_bytes,
            "cpu_seconds": prepared.bounds.cpu_seconds,
            "max_cores": prepared.bounds.cores,
            "max_threads": prepared.check.max_threads,
        },
        "missing_results": observed.missing_results,
        "invalid_results": observed.invalid_results,
        "undeclared_outputs": observed.undeclared_outputs,
        "cpu_seconds_used": execution.ended.cpu_seconds,
    })
}

fn describe_input(input: &ObservedInput) -> Value {
    let mut description = json!({"path": input.path.to_lossy(), "sha256": input.before, "sha256_after": input.after});
    if input.touched {
        description["touched"] = true.into();
    }
    description
}

fn describe_output(output: &Output) -> Value {
    json!({"path": output.path.to_lossy(), "sha256": output.digest, "kind": output.kind})
}

fn describe_checks(observed: &Observed) -> Value {
    let ended = &observed.execution.ended;
    let has_all_results = observed.missing_results.is_empty() && observed.invalid_results.is_empty();
    json!([
        {"check": "the inputs have the same hashes afterwards", "passed": !observed.inputs_changed()},
        {"check": "the command exited with 0 within its limits", "passed": ended.code == 0 && !ended.was_cut_short()},
        {"check": "each declared result is there as a regular file", "passed": has_all_results},
    ])
}

/// What a reader of the manifest should still doubt.
fn residual_risks(prepared: &Prepared, observed: &Observed, status: Status) -> Vec<String> {
    let ended = &observed.execution.ended;
    let mut risks: Vec<String> = vec![
        "A command that succeeds is no proof of the claim.".into(),
        "Only the listed inputs and the executable are pinned; libraries, the environment and stdin are not.".into(),
    ];
    let mut add_if = |applies: bool, risk: &str| {
        if applies {
            risks.push(risk.to_owned());
        }
    };
    add_if(
        prepared.contract.get("execution_artifacts").is_none(),
        "The contract declares no execution artifacts, so the inputs stand in.",
    );
    add_if(prepared.check.max_threads.is_some(), "The thread cap is a set of variables, which a program may ignore.");
    add_if(prepared.bounds.cpu_seconds.is_some(), "The CPU cap holds for each process, not for their sum.");
    add_if(status == Status::ResourceLimit, "The signal fits the CPU cap, but something else may have sent it.");
    add_if(ended.stopped, "The runner was interrupted.");
    add_if(observed.inputs_changed(), "An input changed during the run.");
    add_if(
        observed.inputs.iter().any(|input| input.touched),
        "An input was written to during the run, and has its old hash again.",
    );
    add_if(
        !observed.invalid_results.is_empty(),
        "A declared result is no regular file, lies behind a link, or is too large.",
    );
    add_if(!observed.missing_results.is_empty(), "A declared result is missing.");
    add_if(!observed.undeclared_outputs.is_empty(), "The output folder holds undeclared files, which are not hashed.");
    add_if(ended.code != 0 && prepared.bounds.memory_bytes.is_some(), "The failure may be due to the memory cap.");
    if let Some(cause) = &ended.log_error {
        risks.push(format!("A log could not be written: {cause}."));
    }
    if let Some(cause) = &ended.kill_error {
        risks.push(format!("Descendants may still be running: {cause}."));
    }
    risks
}
