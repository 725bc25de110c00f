//! The rules of an agent's spec. Each function returns all that it finds, as `path: message`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Spec, plain};

pub(super) fn repeated<'a>(path: &str, what: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let again: BTreeSet<_> = names.filter(|name| !seen.insert(*name)).collect();
    again.into_iter().map(|name| format!("{path}: duplicate {what} {name:?}")).collect()
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

pub(super) fn config(config: &Value) -> Vec<String> {
    let mut errors = Vec::new();
    let mut need =
        |holds: bool, path: &str, message: &str| errors.extend((!holds).then(|| format!("{path}: {message}")));
    let at = |path: &str| path.split('.').fold(config, |value, key| &value[key]);
    let has = |path: &str| !at(path).is_null();

    need(config["spec_version"] == 1, "spec_version", "must be the number 1");
    for path in ["executor", "executor.auth", "llm", "tools", "interaction", "compaction", "os_env"] {
        need(!has(path) || at(path).is_object(), path, "must be a mapping");
    }
    for path in ["tools.agents", "tools.builtins", "interaction.modalities.input", "interaction.modalities.output"] {
        need(!has(path) || at(path).is_array(), path, "must be a list");
    }
    let executor = if has("executor.type") { plain(at("executor.type")) } else { "omnigent".into() };
    need(
        ["omnigent", "claude_sdk", "agents_sdk"].contains(&&*executor),
        "executor.type",
        "must be omnigent, claude_sdk or agents_sdk",
    );
    need(!has("compaction"), "compaction", "is not supported: the executor manages its own context");
    for path in ["executor.connection", "llm.connection"] {
        need(executor != "claude_sdk" || !has(path), path, "is not supported by the claude_sdk executor");
    }
    if at("executor.auth").is_object() {
        let needs = [("api_key", "api_key"), ("databricks", "profile"), ("provider", "name")];
        match needs.iter().find(|(kind, _)| at("executor.auth.type") == kind) {
            Some((_, key)) => need(is_text(&at("executor.auth")[key]), &format!("executor.auth.{key}"), "is required"),
            None => need(false, "executor.auth.type", "must be api_key, databricks or provider"),
        }
    }
    need(!has("llm") || is_text(at("llm.model")), "llm.model", "must not be empty");
    for (side, known) in [("input", "text, image, audio, video, file"), ("output", "text, image, audio")] {
        let path = format!("interaction.modalities.{side}");
        for name in at(&path).as_array().into_iter().flatten().map(plain) {
            need(known.split(", ").any(|own| own == name), &path, &format!("{name:?} is not one of {known}"));
        }
    }
    let path = "compaction.trigger_threshold";
    need(
        !has(path) || at(path).as_f64().is_some_and(|share| share > 0.0 && share <= 1.0),
        path,
        "must be above 0 and at most 1",
    );
    need(
        !has("compaction.recent_window") || at("compaction.recent_window").is_u64(),
        "compaction.recent_window",
        "must be 0 or more",
    );
    if at("os_env.start_in_scratch") == true {
        need(at("os_env.fork") != true, "os_env.start_in_scratch", "excludes fork");
        need(at("os_env.sandbox.type") != "none", "os_env.start_in_scratch", "needs a sandbox");
    }
    let filters = ["linux_bwrap", "darwin_seatbelt"].iter().any(|kind| at("os_env.sandbox.type") == kind);
    let has_rules = at("os_env.sandbox.egress_rules").as_array().is_some_and(|rules| !rules.is_empty());
    need(filters || !has_rules, "os_env.sandbox.egress_rules", "needs the sandbox type linux_bwrap or darwin_seatbelt");
    errors
}

pub(super) fn tools(spec: &Spec) -> Vec<String> {
    let names = spec.mcp_servers.iter().map(|server| &*server.name).chain(spec.local_tools.iter().map(String::as_str));
    let mut errors = repeated("tools", "name", names);
    for server in &spec.mcp_servers {
        let (path, transport) = (format!("mcp_servers['{}']", server.name), plain(&server.settings["transport"]));
        let (needed, forbidden) = match &*transport {
            "http" => ("url", &["command", "args", "env", "sandbox"][..]),
            "stdio" => ("command", &["url", "headers", "sandbox"][..]),
            _ => {
                errors.push(format!("{path}.transport: must be http or stdio"));
                continue;
            }
        };
        errors.extend(
            (!is_text(&server.settings[needed])).then(|| format!("{path}.{needed}: is required for {transport}")),
        );
        let present = forbidden.iter().filter(|key| !server.settings[**key].is_null());
        errors.extend(present.map(|key| format!("{path}.{key}: is not allowed for {transport}")));
    }
    errors
}

pub(super) fn agent_names(spec: &Spec) -> Vec<String> {
    let listed = spec.config["tools"]["agents"].as_array().into_iter().flatten().map(plain);
    let unknown = listed.filter(|name| spec.sub_agents.iter().all(|agent| agent.name.as_ref() != Some(name)));
    let mut errors: Vec<_> = unknown.map(|name| format!("tools.agents: no sub-agent is named {name:?}")).collect();
    errors.extend(match spec.name.as_deref() {
        Some("ui") => Some("name: \"ui\" is reserved".into()),
        Some(name) if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) => {
            Some(format!("name: {name:?} must be letters, digits, `_` and `-`"))
        }
        _ => None,
    });
    errors
}
