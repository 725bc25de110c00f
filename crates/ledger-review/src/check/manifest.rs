//! The record of a run, in version 2 of Mathbox's manifest.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use ledger_core::RelPath;
use ledger_fs::sys::{self, bounded::Bounds};
use serde_json::{Value, json};

use super::Outcome;
use super::preflight::Prepared;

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

pub(super) fn repository(root: &Path) -> Value {
    let git = |arguments: &[&str]| {
        let (bounds, mut out) =
            (Bounds { timeout: Duration::from_secs(5), output_bytes: 1 << 16, ..Bounds::default() }, Vec::new());
        let mut command = Command::new("git");
        command
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(arguments)
            .current_dir(root)
            .stdin(Stdio::null());
        let ended = bounds.run(&mut command, [&mut out, &mut std::io::sink()]).ok()?;
        (ended.code == 0).then(|| String::from_utf8_lossy(&out).trim().to_owned())
    };
    let (commit, changes) = (git(&["rev-parse", "HEAD"]), git(&["status", "--porcelain"]));
    json!({"commit": commit.unwrap_or("unavailable".into()), "dirty": changes.is_none_or(|changes| !changes.is_empty())})
}

/// The file that `program` names, and its hash.
pub(super) fn executable(root: &Path, program: &str) -> Value {
    let search = std::env::var_os("PATH").filter(|_| !program.contains('/')).unwrap_or_default();
    let found = std::env::split_paths(&search).find_map(|folder| {
        let path = root.join(folder).join(program).canonicalize().ok()?;
        let (digest, _) =
            sys::examine(path.parent()?, &RelPath::new(path.file_name()?.as_encoded_bytes()).ok()?, u64::MAX).ok()?;
        Some(json!({"path": path.to_string_lossy(), "sha256": digest}))
    });
    found.unwrap_or_default()
}

impl Prepared<'_> {
    pub(super) fn manifest(&self, outcome: &Outcome) -> Value {
        let (check, contract, ended, status) = (self.check, &self.contract, &outcome.ended, self.status(outcome));
        let runner = json!({"name": "runner-skledger", "version": env!("CARGO_PKG_VERSION")});
        let software: Vec<_> =
            [&runner].into_iter().chain(contract["software"].as_array().into_iter().flatten()).collect();
        let inputs = self.inputs.iter().zip(&outcome.inputs).map(|((path, before, _), (after, touched))| {
            let mut input = json!({"path": path.to_lossy(), "sha256": before, "sha256_after": after});
            if *touched && *after == Some(*before) {
                input["touched"] = true.into();
            }
            input
        });
        let inputs: Vec<_> = inputs.collect();
        let output =
            |(path, digest, kind): &(RelPath, _, _)| json!({"path": path.to_lossy(), "sha256": digest, "kind": kind});
        let in_bounds = ended.code == 0
            && !(ended.timed_out || ended.too_much_output || ended.stopped || ended.log_error.is_some());
        json!({
            "schema_version": 2,
            "claim_id": contract["claim_id"],
            "repository": self.repository,
            "command": check.command,
            "environment": {"software": software, "hardware": sys::platform(), "executable": self.executable},
            "mathematics": contract["mathematics"],
            "randomness": contract.get("randomness").unwrap_or(&manifest_template()["randomness"]),
            "run": {
                "started_at": outcome.started.to_string().replace('Z', "+00:00"),
                "runtime_seconds": (outcome.seconds * 1e6).round() / 1e6,
                "exit_status": ended.code,
                "status": status,
                "timeout_seconds": check.timeout_seconds,
                "max_output_bytes": check.max_output_bytes,
                "resource_limits": {
                    "memory_bytes": self.bounds.memory_bytes, "cpu_seconds": self.bounds.cpu_seconds,
                    "max_cores": self.bounds.cores, "max_threads": check.max_threads,
                },
                "missing_results": outcome.missing,
                "invalid_results": outcome.invalid,
                "undeclared_outputs": outcome.undeclared,
                "cpu_seconds_used": ended.cpu_seconds,
            },
            "execution_artifacts": self.inputs.iter().map(|(path, ..)| path.to_lossy()).collect::<Vec<_>>(),
            "input_artifacts": inputs,
            "output_directory": self.output.to_lossy(),
            "declared_results": self.results.iter().map(RelPath::to_lossy).collect::<Vec<_>>(),
            "outputs": outcome.outputs.iter().map(output).collect::<Vec<_>>(),
            "checks": [
                {"check": "the inputs have the same hashes afterwards", "passed": !self.inputs_changed(outcome)},
                {"check": "the command exited with 0 within its limits", "passed": in_bounds},
                {"check": "each declared result is there as a regular file", "passed": outcome.missing.is_empty() && outcome.invalid.is_empty()},
            ],
            "result": format!("The status is {status}. What that says of the claim still needs review."),
            "residual_risks": self.risks(outcome, inputs.iter().any(|input| input["touched"] == true)),
            "contract_sha256": self.contract_digest,
        })
    }

    fn risks(&self, outcome: &Outcome, touched: bool) -> Vec<String> {
        let (ended, cpu_capped) = (&outcome.ended, self.bounds.cpu_seconds.is_some());
        let risks = [
            (true, "A command that succeeds is no proof of the claim."),
            (
                true,
                "Only the listed inputs and the executable are pinned; libraries, the environment and stdin are not.",
            ),
            (
                self.contract.get("execution_artifacts").is_none(),
                "The contract declares no execution artifacts, so the inputs stand in.",
            ),
            (self.check.max_threads.is_some(), "The thread cap is a set of variables, which a program may ignore."),
            (cpu_capped, "The CPU cap holds for each process, not for their sum."),
            (
                self.status(outcome) == super::Status::ResourceLimit,
                "The signal fits the CPU cap, but something else may have sent it.",
            ),
            (ended.stopped, "The runner was interrupted."),
            (self.inputs_changed(outcome), "An input changed during the run."),
            (touched, "An input was written to during the run, and has its old hash again."),
            (!outcome.invalid.is_empty(), "A declared result is no regular file, lies behind a link, or is too large."),
            (!outcome.missing.is_empty(), "A declared result is missing."),
            (!outcome.undeclared.is_empty(), "The output folder holds undeclared files, which are not hashed."),
            (ended.code != 0 && self.bounds.memory_bytes.is_some(), "The failure may be due to the memory cap."),
        ];
        let errors =
            [("A log could not be written", &ended.log_error), ("Descendants could not be ended", &ended.kill_error)];
        let errors = errors.into_iter().filter_map(|(what, cause)| Some(format!("{what}: {}.", cause.as_ref()?)));
        risks.into_iter().filter(|(applies, _)| *applies).map(|(_, risk)| risk.into()).chain(errors).collect()
    }
}
