//! The rules of an agent's spec. Each function returns all the errors that it finds, as `path: message`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{McpServer, Spec};

/// The transport of an MCP server that Omnigent looks up by its name.
pub(super) const REGISTRY: &str = "registry";

/// Whose rules a spec is held to. Those of 0.1.0 also refuse a few things that Omnigent loads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    Present,
    FirstRelease,
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn as_plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn is_nonblank_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

/// What `config` has at a key with dots, such as `executor.auth.type`. Null if there is no such key.
pub(super) fn at<'a>(config: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(config, |value, key| &value[key])
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn duplicate_names<'a>(path: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let mut duplicates = BTreeSet::new();
    for name in names {
        let is_new = seen.insert(name);
        if !is_new {
            duplicates.insert(name);
        }
    }
    duplicates.into_iter().map(|name| format!("{path}: duplicate name {name:?}")).collect()
}

pub(super) fn config(config: &Value, rules: Rules) -> Vec<String> {
    let mut checker = ConfigChecker { config, rules, errors: Vec::new() };
    checker.check_shape();
    checker.check_executor();
    checker.check_auth();
    checker.check_model();
    checker.check_compaction();
    checker.check_sandbox();
    checker.errors
}

/// A `path` is a key with dots.
struct ConfigChecker<'a> {
    config: &'a Value,
    rules: Rules,
    errors: Vec<String>,
}

impl<'a> ConfigChecker<'a> {
    fn get(&self, path: &str) -> &'a Value {
        at(self.config, path)
    }

    fn has(&self, path: &str) -> bool {
        !self.get(path).is_null()
    }

    /// Omnigent takes a number as text too.
    fn has_text(&self, path: &str) -> bool {
        is_nonblank_text(self.get(path)) || (self.rules == Rules::Present && self.get(path).is_number())
    }

    fn report(&mut self, path: &str, message: &str) {
        self.errors.push(format!("{path}: {message}"));
    }

    fn check_if_present(&mut self, path: &str, is_valid: impl Fn(&Value) -> bool, message: &str) {
        if self.has(path) && !is_valid(self.get(path)) {
            self.report(path, message);
        }
    }

    fn check_shape(&mut self) {
        let version = self.get("spec_version");
        let is_one_to_omnigent = version.as_f64() == Some(1.0) || version == true;
        if version != 1 && !(self.rules == Rules::Present && is_one_to_omnigent) {
            self.report("spec_version", "must be the number 1");
        }
        for path in ["executor", "executor.auth", "llm", "tools", "interaction", "compaction", "os_env"] {
            self.check_if_present(path, Value::is_object, "must be a mapping");
        }
        for path in ["tools.agents", "tools.builtins", "interaction.modalities.input", "interaction.modalities.output"]
        {
            self.check_if_present(path, Value::is_array, "must be a list");
        }
    }

    fn check_executor(&mut self) {
        let is_known = |kind: &Value| matches!(kind.as_str(), Some("omnigent" | "claude_sdk" | "agents_sdk"));
        self.check_if_present("executor.type", is_known, "must be omnigent, claude_sdk or agents_sdk");
        if self.has("compaction") {
            self.report("compaction", "is not supported: the executor manages its own context");
        }
        for path in ["executor.connection", "llm.connection"] {
            if self.get("executor.type") == "claude_sdk" && self.has(path) {
                self.report(path, "is not supported by the claude_sdk executor");
            }
        }
    }

    fn check_auth(&mut self) {
        if !self.get("executor.auth").is_object() {
            return;
        }
        let required = match self.get("executor.auth.type").as_str() {
            Some("api_key") => "executor.auth.api_key",
            Some("databricks") => "executor.auth.profile",
            Some("provider") => "executor.auth.name",
            _ => return self.report("executor.auth.type", "must be api_key, databricks or provider"),
        };
        if !self.has_text(required) {
            self.report(required, "is required");
        }
    }

    fn check_model(&mut self) {
        if self.has("llm") && !self.has_text("llm.model") {
            self.report("llm.model", "must not be empty");
        }
        self.check_modalities("interaction.modalities.input", &["text", "image", "audio", "video", "file"]);
        self.check_modalities("interaction.modalities.output", &["text", "image", "audio"]);
    }

    fn check_modalities(&mut self, path: &str, known: &[&str]) {
        for name in items(self.get(path)).iter().map(as_plain_text) {
            if !known.contains(&name.as_str()) {
                self.report(path, &format!("{name:?} is not one of {}", known.join(", ")));
            }
        }
    }

    fn check_compaction(&mut self) {
        let is_share = |value: &Value| value.as_f64().is_some_and(|share| share > 0.0 && share <= 1.0);
        self.check_if_present("compaction.trigger_threshold", is_share, "must be above 0 and at most 1");
        self.check_if_present("compaction.recent_window", Value::is_u64, "must be 0 or more");
    }

    fn check_sandbox(&mut self) {
        let sandbox = self.get("os_env.sandbox.type").as_str();
        if self.get("os_env.start_in_scratch") == true {
            if self.get("os_env.fork") == true {
                self.report("os_env.start_in_scratch", "excludes fork");
            }
            if sandbox == Some("none") {
                self.report("os_env.start_in_scratch", "needs a sandbox");
            }
        }
        let can_filter_network = match sandbox {
            Some("linux_bwrap" | "darwin_seatbelt") => true,
            // Omnigent then picks the one of its machine.
            None | Some("auto") => self.rules == Rules::Present,
            Some(_) => false,
        };
        if !items(self.get("os_env.sandbox.egress_rules")).is_empty() && !can_filter_network {
            self.report("os_env.sandbox.egress_rules", "needs the sandbox type linux_bwrap or darwin_seatbelt");
        }
    }
}

pub(super) fn tools(spec: &Spec, rules: Rules) -> Vec<String> {
    let names = spec.mcp_servers.iter().map(|server| &server.name).chain(&spec.local_tools);
    let mut errors = duplicate_names("tools", names.map(String::as_str));
    for server in &spec.mcp_servers {
        let path = format!("mcp_servers['{}']", server.name);
        let transport = as_plain_text(&server.settings["transport"]);
        let (required, forbidden): (&str, &[&str]) = match transport.as_str() {
            "http" => ("url", &["command", "args", "env", "sandbox"]),
            "stdio" => ("command", &["url", "headers", "sandbox"]),
            REGISTRY => continue,
            _ => {
                errors.push(format!("{path}.transport: must be http, stdio or {REGISTRY}"));
                continue;
            }
        };
        if !is_nonblank_text(&server.settings[required]) {
            errors.push(format!("{path}.{required}: is required for {transport}"));
        }
        for key in forbidden {
            let is_passed_over = rules == Rules::Present && is_passed_over_by_omnigent(spec, server, key);
            if !server.settings[key].is_null() && !is_passed_over {
                errors.push(format!("{path}.{key}: is not allowed for {transport}"));
            }
        }
    }
    errors
}

/// For a `key` that does not go with the transport of `server`. Omnigent is strict only with a server that has a file of its own.
fn is_passed_over_by_omnigent(spec: &Spec, server: &McpServer, key: &str) -> bool {
    let is_in_the_config = spec.config["tools"][&server.name]["type"] == "mcp";
    let is_of_a_single_file = spec.config.get("spec_version").is_none();
    let value = &server.settings[key];
    let is_empty = value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    is_in_the_config && (key == "sandbox" || is_empty || (is_of_a_single_file && key != "url"))
}

pub(super) fn agent_names(spec: &Spec) -> Vec<String> {
    let mut errors = Vec::new();
    for listed in items(&spec.config["tools"]["agents"]).iter().map(as_plain_text) {
        if !spec.sub_agents.iter().any(|agent| agent.name.as_ref() == Some(&listed)) {
            errors.push(format!("tools.agents: no sub-agent is named {listed:?}"));
        }
    }
    errors.extend(own_name(spec));
    errors
}

pub(super) fn own_name(spec: &Spec) -> Vec<String> {
    let mut errors = Vec::new();
    if let Some(name) = &spec.name {
        if name == "ui" {
            errors.push("name: \"ui\" is reserved".into());
        } else if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            errors.push(format!("name: {name:?} must be letters, digits, `_` and `-`"));
        }
    }
    errors
}
