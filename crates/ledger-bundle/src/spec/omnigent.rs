//! What Omnigent 0.19 refuses, beyond the rules that refuse a bundle here. Releases were stored without these
//! rules, and another version of Omnigent may differ, so each function returns departures, as `path: message`.

use ledger_core::{Node, RelPath, Tree};
use ledger_fs::Archive;
use serde_json::Value;

use super::Spec;
use super::read::MOST_TEXT_BYTES;
use super::validate::{as_plain_text, at, items};

/// With their aliases. `acp:NAME` is one too, and plugins can add more.
const HARNESSES: &str = "acp agy agy-native antigravity antigravity-native claude claude-native claude-sdk codex \
    codex-native copilot cursor cursor-native devin devin-acp devin-native github-copilot google-antigravity goose \
    goose-native grok grok-build hermes hermes-native jcode kimi kimi-code kimi-native kiro-native native-agy \
    native-antigravity native-devin native-goose native-hermes native-kimi native-kiro native-opencode native-pi \
    native-qwen open-responses openai-agents openai-agents-sdk opencode opencode-native pi pi-native qwen qwen-code \
    qwen-native";

/// An agent in a single file needs no harness if the name of its model starts with one of these.
const MODELS_WITH_A_HARNESS: [&str; 6] =
    ["anthropic/claude-", "databricks-claude-", "databricks-gpt-", "gpt-", "openai/gpt-", "xai/grok-"];

const RESERVED_TOOL_NAMES: &str = "browser_click browser_navigate browser_screenshot browser_snapshot browser_type \
    download_file export_agent list_comments list_files nimble_extract nimble_research search_conversations \
    sys_advise_models sys_list_models update_comment upload_file web_fetch web_read web_search";

const NUMBERS: [&str; 7] = [
    "executor.timeout",
    "executor.max_iterations",
    "executor.context_window",
    "llm.request_timeout",
    "llm.retry.max_retries",
    "tools.timeout",
    "tools.retry.max_retries",
];

/// Keys, each with the words that it takes.
const CHOICES: [(&str, &str); 3] = [
    ("executor.reasoning_effort", "none minimal low medium high xhigh max ultra"),
    ("llm.reasoning_effort", "none minimal low medium high xhigh max ultra"),
    ("agent_session_sharing", "none non-public public"),
];

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Omnigent takes a whole number in quotes too, and rounds any other number down.
fn is_number(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| text.trim().parse::<i64>().is_ok())
}

/// The departure of a `value` at `path` that is there and is not what is `wanted`.
fn unless(is_valid: impl Fn(&Value) -> bool, path: &str, value: &Value, wanted: &str) -> Option<String> {
    (!value.is_null() && !is_valid(value)).then(|| format!("{path}: Omnigent needs {wanted}, not {value}"))
}

fn harness(config: &Value, path: &str) -> Option<String> {
    let is_known =
        |name: &Value| name.as_str().is_some_and(|name| is_among(HARNESSES, name) || name.starts_with("acp:"));
    match at(config, path) {
        Value::Null => Some(format!("{path}: Omnigent needs one, such as claude-sdk or codex")),
        name => unless(is_known, path, name, "a harness that it knows"),
    }
}

/// For an agent with a `config.yaml`.
pub(super) fn departures_of_folder(spec: &Spec) -> Vec<String> {
    let config = &spec.config;
    let mut found = Vec::new();
    if matches!(at(config, "executor.type").as_str(), None | Some("omnigent")) {
        found.extend(harness(config, "executor.config.harness"));
    }
    for path in NUMBERS {
        found.extend(unless(is_number, path, at(config, path), "a number"));
    }
    for (path, words) in CHOICES {
        let is_known = |value: &Value| is_among(words, &as_plain_text(value));
        found.extend(unless(is_known, path, at(config, path), &format!("one of {}", words.replace(' ', ", "))));
    }
    for path in ["llm.retry", "tools.retry"] {
        found.extend(unless(Value::is_object, path, at(config, path), "a mapping"));
    }
    let names_skills = |value: &Value| match value {
        Value::Array(names) => names.iter().all(Value::is_string),
        other => other == "all" || other == "none",
    };
    found.extend(unless(names_skills, "skills", &config["skills"], "all, none or a list of names"));
    if config["tools"].get("agents").is_some_and(Value::is_null) {
        found.push("tools.agents: Omnigent needs a list".into());
    }
    // The entry is not quoted, since it may hold a key.
    if items(at(config, "tools.builtins")).iter().any(|tool| !tool.is_string() && tool["name"].is_null()) {
        found.push("tools.builtins: Omnigent needs a name for each".into());
    }
    found.extend(departures_of_tools(spec));
    found
}

/// For an agent in a single file, whose executor has its keys in other places.
pub(super) fn departures_of_single_file(spec: &Spec) -> Vec<String> {
    let config = &spec.config;
    let model = config["executor"].as_str().or(at(config, "executor.model").as_str()).unwrap_or_default();
    let is_implied = MODELS_WITH_A_HARNESS.iter().any(|start| model.starts_with(start));
    let mut found = Vec::new();
    if !at(config, "executor.config").is_null() {
        found.push("executor.config: Omnigent takes it only in a config.yaml; here it is executor.harness".into());
    } else if !is_implied || !at(config, "executor.harness").is_null() {
        found.extend(harness(config, "executor.harness"));
    }
    found.extend(departures_of_tools(spec));
    found
}

fn departures_of_tools(spec: &Spec) -> Vec<String> {
    let mut found = Vec::new();
    for name in spec.mcp_servers.iter().map(|server| &server.name).chain(&spec.local_tools) {
        if is_among(RESERVED_TOOL_NAMES, name) {
            found.push(format!("tools: Omnigent keeps the name {name:?} for a tool of its own"));
        }
    }
    for server in &spec.mcp_servers {
        let path = |key: &str| format!("mcp_servers['{}'].{key}", server.name);
        found.extend(unless(is_number, &path("timeout"), &server.settings["timeout"], "a number"));
        if !matches!(server.settings["args"], Value::Null | Value::Array(_)) {
            found.push(format!("{}: Omnigent needs a list", path("args")));
        }
        for key in ["headers", "env"] {
            if !matches!(server.settings[key], Value::Null | Value::Object(_)) {
                found.push(format!("{}: Omnigent needs a mapping", path(key)));
            }
        }
    }
    found
}

pub(super) fn links(tree: &Tree) -> Vec<String> {
    let links = tree.iter().filter(|(_, node)| matches!(node, Node::Link { .. }));
    links.map(|(path, _)| format!("{path}: it is a link, and Omnigent refuses a bundle that has one")).collect()
}

/// Omnigent finds front matter only between two lines that are exactly `---`.
pub(super) fn inexact_front_matter(archive: &Archive, spec: &Spec) -> Vec<String> {
    let mut found = Vec::new();
    for folder in spec.all_skills().filter_map(|skill| RelPath::new(&skill.path).ok()) {
        let Some(path) = archive.tree().manifest_in(&folder) else { continue };
        let Ok(Some(bytes)) = archive.file(path, MOST_TEXT_BYTES) else { continue };
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        if text.starts_with('\u{feff}') {
            found.push(format!("{path}: Omnigent refuses its byte-order mark"));
        } else if text.starts_with("---") && !(text.starts_with("---\n") && text.contains("\n---\n")) {
            found.push(format!("{path}: Omnigent needs a line end right after each `---`"));
        }
    }
    found
}
