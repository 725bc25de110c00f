//! Edits JSON settings in place, comments and all.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstRootNode};
use serde_json::Value;

use super::agent::Agent;
use super::settings::{is_ours, ours_in};

/// Comments and trailing commas occur in real settings. Anything looser is a broken file.
fn tree(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|cause| format!("it is not JSON: {cause}"))
}

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let value = tree(text)?.to_serde_value().unwrap_or_else(|| serde_json::json!({}));
    value.is_object().then_some(value).ok_or_else(|| "it is not a JSON object".into())
}

pub(super) fn edit(text: &str, agent: Agent, command: Option<&str>) -> Result<String, String> {
    let tree = tree(text)?;
    let top = tree.object_value_or_create().ok_or("it is not a JSON object")?;
    if agent == Agent::Cursor && command.is_some() && top.get("version").is_none() {
        top.append("version", input(&1.into()));
    }
    let hooks = top.object_value_or_create("hooks").ok_or("its `hooks` is not an object")?;
    for event in hooks.properties() {
        if event.array_value().is_some_and(|list| take_out(&list)) {
            event.remove();
        }
    }
    if let Some(command) = command {
        for event in agent.events() {
            hooks
                .array_value_or_create(event)
                .ok_or(format!("its `hooks.{event}` is not a list"))?
                .append(input(&agent.hook(command)));
        }
    }
    // Cursor requires the key.
    if let Some(empty) = top.get("hooks").filter(|_| agent != Agent::Cursor && hooks.properties().is_empty()) {
        empty.remove();
    }
    Ok(tree.to_string())
}

/// Removes our hooks, and returns whether that emptied the list.
fn take_out(list: &CstArray) -> bool {
    let items = list.elements();
    for item in &items {
        let value = item.to_serde_value().unwrap_or_default();
        let group =
            item.as_object().and_then(|group| group.array_value("hooks")).filter(|_| !ours_in(&value).is_empty());
        if value["command"].as_str().is_some_and(is_ours) || group.is_some_and(|group| take_out(&group)) {
            item.clone().remove();
        }
    }
    !items.is_empty() && list.elements().is_empty()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
