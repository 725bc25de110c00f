//! Checks a manifest of version 1 or 2, and with a root, the files that it names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::{Digest, Error, RelPath, Result};
use ledger_fs::sys;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Status;
use super::preflight::{normal, read_json};

/// What a valid manifest is good for.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// Its `schema_version`.
    pub version: u64,
    /// What a version 1 record cannot show.
    pub limits: Vec<&'static str>,
}

/// Checks the manifest in the file at `path`. With `root`, its logs, results and inputs must still
/// have their hashes. As a `template`, only its shape counts. The error lists every fault.
pub fn validate_manifest(path: &Path, root: Option<&Path>, template: bool) -> Result<Validation> {
    let (manifest, _) = read_json(path)?;
    if template { Validator::shape(&manifest).finish() } else { evidence(&manifest, root, Some(path)) }
}

pub(super) fn evidence(manifest: &Value, root: Option<&Path>, place: Option<&Path>) -> Result<Validation> {
    let mut validator = Validator::shape(manifest);
    if validator.errors.is_empty() {
        let real = |root: &Path| {
            root.canonicalize().map_err(|cause| Error::backend(format!("use the root {}", root.display()), cause))
        };
        validator.root = root.map(real).transpose()?;
        validator.common();
        if manifest["schema_version"] == 1 { validator.version_1(place) } else { validator.version_2() }
    }
    validator.finish()
}

struct Validator<'a> {
    manifest: &'a Value,
    root: Option<PathBuf>,
    errors: Vec<String>,
    limits: Vec<&'static str>,
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn hash(value: &Value) -> Option<Digest> {
    value.as_str().filter(|text| !text.contains(char::is_uppercase))?.parse().ok()
}

fn is_list_of(value: &Value, test: impl Fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty() && items.iter().all(test))
}

impl<'a> Validator<'a> {
    fn at(&self, path: &str) -> &'a Value {
        path.split('.').fold(self.manifest, |value, key| &value[key])
    }

    fn items(&self, path: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.at(path).as_array().into_iter().flatten()
    }

    fn need(&mut self, holds: bool, what: &str, rule: &str) {
        self.errors.extend((!holds).then(|| format!("{what} {rule}")));
    }

    fn field(&mut self, path: &str, rule: &str, test: impl Fn(&Value) -> bool) {
        self.need(test(self.at(path)), path, rule);
    }

    fn has_keys(&mut self, object: &Value, what: &str, keys: &str) {
        let missing: Vec<_> = keys.split(' ').filter(|key| object.get(key).is_none()).collect();
        self.need(missing.is_empty(), what, &format!("is missing the keys {}", missing.join(", ")));
    }

    fn finish(self) -> Result<Validation> {
        if self.errors.is_empty() {
            return Ok(Validation {
                version: self.at("schema_version").as_u64().unwrap_or_default(),
                limits: self.limits,
            });
        }
        Err(Error::Invalid(format!("invalid manifest: {}", self.errors.join("; "))))
    }

    fn shape(manifest: &'a Value) -> Self {
        const OBJECTS: &str = "repository environment mathematics randomness run";
        const ARRAYS: &str = "outputs checks residual_risks";
        let mut own = Self { manifest, root: None, errors: Vec::new(), limits: Vec::new() };
        own.has_keys(manifest, "it", &format!("schema_version claim_id command result {OBJECTS} {ARRAYS}"));
        let present = |keys: &'static str| keys.split(' ').filter(|key| manifest.get(key).is_some());
        present("schema_version")
            .for_each(|key| own.field(key, "must be 1 or 2", |version| matches!(version.as_u64(), Some(1 | 2))));
        present(OBJECTS).for_each(|key| own.field(key, "must be an object", Value::is_object));
        present(ARRAYS).for_each(|key| own.field(key, "must be an array", Value::is_array));
        if manifest["mathematics"].is_object() {
            own.has_keys(
                &manifest["mathematics"],
                "mathematics",
                "assertion_tested coefficient_domain conventions inputs bounds non_claims",
            );
        }
        own
    }

    fn common(&mut self) {
        for path in [
            "claim_id",
            "result",
            "mathematics.assertion_tested",
            "mathematics.coefficient_domain",
            "mathematics.conventions",
            "run.started_at",
        ] {
            self.field(path, "must be text", is_text);
        }
        // An argument may be empty; the program may not.
        let is_command =
            |command: &Value| is_text(command) || (is_list_of(command, Value::is_string) && is_text(&command[0]));
        self.field("command", "must be text or a nonempty array of text", is_command);
        self.field("mathematics.inputs", "must be an array", Value::is_array);
        self.field("mathematics.bounds", "must be a nonempty object", |bounds| {
            bounds.as_object().is_some_and(|all| !all.is_empty())
        });
        self.field("mathematics.non_claims", "must be a nonempty array of text", |all| is_list_of(all, is_text));
        ["repository.dirty", "randomness.used"]
            .into_iter()
            .for_each(|path| self.field(path, "must be true or false", Value::is_boolean));
        if self.at("randomness.used") == true {
            self.field("randomness.generator", "must be text when randomness is used", is_text);
            self.field("randomness.seed", "is needed when randomness is used", |seed| !seed.is_null());
        }
        self.field("environment.software", "must be a nonempty array", |all| is_list_of(all, |_| true));
        self.field("run.runtime_seconds", "must be a number, 0 or more", |seconds| {
            seconds.as_f64().is_some_and(|seconds| seconds >= 0.0)
        });
        self.field("run.exit_status", "must be an integer", Value::is_i64);
        let is_output = |output: &Value| is_text(&output["path"]) && hash(&output["sha256"]).is_some();
        self.field("outputs", "must be a nonempty array, each with a path and a sha256", |all| {
            is_list_of(all, is_output)
        });
    }

    /// Links are followed, as long as the file is inside the root.
    fn file(&mut self, what: &str, name: &str, path: &Path, expected: Option<Digest>) {
        let Some(root) = &self.root else { return };
        let real = root.join(path).canonicalize().ok();
        let inner = real.as_ref().map(|real| {
            real.strip_prefix(root).ok().and_then(|inner| RelPath::new(inner.as_os_str().as_encoded_bytes()).ok())
        });
        let found = inner
            .clone()
            .flatten()
            .and_then(|inner| sys::examine(root, &inner, u64::MAX).ok())
            .map(|(digest, _)| digest);
        let problem = match (inner, found) {
            // The run itself left it unreadable.
            _ if expected.is_none() => return,
            (Some(None), _) => "is outside the root",
            (_, None) => "is missing",
            _ if found != expected => "has changed: its hash does not match",
            _ => return,
        };
        self.need(false, &format!("the {what} {name}"), problem);
    }

    fn version_1(&mut self, place: Option<&Path>) {
        self.field("repository.commit", "must be text or null", |commit| commit.is_string() || commit.is_null());
        self.limits = vec![
            "it has no input hashes",
            "it records no limits and no declared results",
            "an output may be relative to the root or to the manifest",
        ];
        let commit = self.at("repository.commit");
        self.limits.extend((!is_text(commit) || commit == "unavailable").then_some("it names no revision"));
        let Some(root) = self.root.clone() else { return };
        let beside = place
            .and_then(|place| Some(place.canonicalize().ok()?.parent()?.to_owned()))
            .filter(|folder| folder.starts_with(&root));
        let mut used_beside = false;
        for output in self.items("outputs") {
            let Some(name) = output["path"].as_str() else { continue };
            let [in_root, beside] = [Some(&root), beside.as_ref()]
                .map(|folder| folder?.join(name).canonicalize().ok().filter(|path| path.is_file()));
            let two = in_root.is_some() && beside.is_some() && in_root != beside;
            self.need(
                !two,
                &format!("the output {name}"),
                "is ambiguous: one file has that path in the root, another beside the manifest",
            );
            used_beside |= in_root.is_none() && beside.is_some();
            self.file("output", name, &in_root.or(beside).unwrap_or(name.into()), hash(&output["sha256"]));
        }
        self.limits.extend(used_beside.then_some("an output was found relative to the manifest"));
    }

    /// The paths in the array at `key`, or in each of its objects. They must be unique and safe.
    fn paths(&mut self, key: &str, of_objects: bool) -> BTreeSet<RelPath> {
        let mut all = BTreeSet::new();
        self.field(key, "must be an array", Value::is_array);
        for value in self.items(key).map(|item| if of_objects { &item["path"] } else { item }) {
            match value.as_str().and_then(|text| normal(text).ok()) {
                Some(path) => self.need(all.insert(path), key, &format!("has the duplicate path {value}")),
                None => self.need(false, key, &format!("has {value}, which is not a relative path without `..`")),
            }
        }
        all
    }

    fn version_2(&mut self) {
        self.field("repository.commit", "must be text", is_text);
        let named = self
            .items("environment.software")
            .all(|software| is_text(&software["name"]) && is_text(&software["version"]));
        self.need(named, "environment.software", "needs a name and a version in each item");
        let status = Status::deserialize(self.at("run.status")).ok().filter(|_| self.at("run.status").is_string());
        self.need(status.is_some(), "run.status", "is not a known status");
        let completed = status == Some(Status::Completed);
        if completed || matches!(status, Some(Status::InputsChanged | Status::ResultMissing | Status::ResultInvalid)) {
            self.field("run.exit_status", "must be 0 with this status", |code| code == 0);
        }
        let sound = |check: &Value| {
            is_text(check)
                || (check.is_object()
                    && check.get("passed").is_none_or(|passed| passed == true || (passed == false && !completed)))
        };
        self.need(
            self.items("checks").all(sound),
            "checks",
            "must be records whose `passed` is true or false, and true if the run completed",
        );

        let (outputs, inputs) = (self.paths("outputs", true), self.paths("input_artifacts", true));
        for output in self.items("outputs") {
            let (kind, name) =
                (output["kind"].as_str().unwrap_or("output"), output["path"].as_str().unwrap_or_default());
            self.need(
                output.get("kind").is_none() || ["log", "result"].contains(&kind),
                "outputs",
                "must have the kind log or result",
            );
            self.file(kind, name, name.as_ref(), hash(&output["sha256"]));
        }
        self.inputs(&inputs, completed);
        let declared = self.results(&inputs, status);
        if self.manifest.get("output_directory").is_some() {
            let folder = self.at("output_directory").as_str().and_then(|text| normal(text).ok());
            let holds = |folder: RelPath| {
                outputs.iter().chain(&declared).all(|path| path.is_within(&folder) && *path != folder)
                    && !inputs.iter().any(|path| path.is_within(&folder))
            };
            self.need(
                folder.is_some_and(holds),
                "output_directory",
                "must be a folder in the root with every output and result below it, and no input",
            );
        }
        if let Some(limits) = self.at("run").get("resource_limits") {
            const KEYS: &str = "memory_bytes cpu_seconds max_cores max_threads";
            self.has_keys(limits, "run.resource_limits", KEYS);
            let positive = KEYS.split(' ').all(|key| limits[key].is_null() || limits[key].as_u64() > Some(0));
            self.need(positive, "run.resource_limits", "must each be null or a positive integer");
        }
    }

    fn inputs(&mut self, paths: &BTreeSet<RelPath>, completed: bool) {
        let is_input = |input: &Value| {
            hash(&input["sha256"]).is_some()
                && input.get("sha256_after").is_some_and(|after| after.is_null() || hash(after).is_some())
        };
        self.field("input_artifacts", "must be nonempty, each with a sha256 and a sha256_after", |all| {
            is_list_of(all, is_input)
        });
        for input in self.items("input_artifacts") {
            let name = input["path"].as_str().unwrap_or_default();
            self.need(
                !completed || input["sha256"] == input["sha256_after"],
                &format!("the input {name}"),
                "changed, so the run cannot be completed",
            );
            self.file("input", name, name.as_ref(), hash(&input["sha256_after"]));
        }
        if self.manifest.get("execution_artifacts").is_some() {
            let listed = self.paths("execution_artifacts", false);
            self.need(listed == *paths, "execution_artifacts", "must be exactly the inputs");
        }
    }

    /// Returns the declared results.
    fn results(&mut self, inputs: &BTreeSet<RelPath>, status: Option<Status>) -> BTreeSet<RelPath> {
        let results = self.items("outputs").filter(|output| output["kind"] == "result");
        let hashed: BTreeSet<_> = results.filter_map(|output| normal(output["path"].as_str()?).ok()).collect();
        if self.manifest.get("declared_results").is_none() {
            self.need(hashed.is_empty(), "declared_results", "is needed when an output is a result");
            return BTreeSet::new();
        }
        let declared = self.paths("declared_results", false);
        self.need(hashed.is_subset(&declared), "declared_results", "must list every output that is a result");
        self.need(declared.is_disjoint(inputs), "declared_results", "must not list an input");
        let unhashed = &declared - &hashed;
        self.need(
            status != Some(Status::Completed) || unhashed.is_empty(),
            "declared_results",
            "must all be hashed if the run completed",
        );
        let (mut missing, mut invalid) = (BTreeSet::new(), BTreeSet::new());
        if ["missing_results", "invalid_results"].iter().any(|key| self.at("run").get(key).is_some()) {
            (missing, invalid) = (self.paths("run.missing_results", false), self.paths("run.invalid_results", false));
            let exact = missing.is_disjoint(&invalid) && &missing | &invalid == unhashed;
            self.need(
                exact,
                "run.missing_results and run.invalid_results",
                "must share out exactly the results that are not hashed",
            );
        }
        for (own, key, list) in [
            (Status::ResultMissing, "run.missing_results", missing),
            (Status::ResultInvalid, "run.invalid_results", invalid),
        ] {
            self.need(status != Some(own) || !list.is_empty(), key, "must not be empty with this status");
        }
        declared
    }
}
