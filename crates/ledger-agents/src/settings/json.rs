//! Edits JSON settings in place, comments and all.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstRootNode};
use serde_json::{Value, json};

use super::ours::{Edit, hook_item, our_command_of, our_commands_in};
use crate::table::{Hooks, Shape};

/// Comments and trailing commas occur in real settings. Anything looser is a broken file.
fn syntax_tree(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).map_err(|cause| format!("it is not JSON: {cause}"))
}

pub(super) fn parse(text: &str) -> Result<Value, String> {
    match syntax_tree(text)?.to_serde_value() {
        None => Ok(json!({})),
        Some(object @ Value::Object(_)) => Ok(object),
        Some(_) => Err("it is not a JSON object".into()),
    }
}

pub(super) fn edit(text: &str, spec: &Hooks, edit: &Edit) -> Result<String, String> {
    let Edit { takes_out_ours, command, events } = *edit;
    // These agents refuse a file that lacks the key `version` or the key `hooks`.
    let has_version = matches!(spec.shape, Shape::Bare | Shape::Bash(_));
    let tree = syntax_tree(text)?;
    let top = tree.object_value_or_create().ok_or("it is not a JSON object")?;
    if has_version && command.is_some() && top.get("version").is_none() {
        top.append("version", to_input(&json!(1)));
    }
    let hooks = top.object_value_or_create("hooks").ok_or("its `hooks` is not an object")?;
    for event in hooks.properties() {
        let Some(list) = event.array_value() else { continue };
        if takes_out_ours && take_out_ours(&list) == ListAfterwards::Emptied {
            event.remove();
        }
    }
    if let Some(command) = command {
        for event in events {
            let list = hooks.array_value_or_create(event).ok_or(format!("its `hooks.{event}` is not a list"))?;
            list.append(to_input(&hook_item(spec, event, command)));
        }
    }
    if !has_version
        && hooks.properties().is_empty()
        && let Some(key) = top.get("hooks")
    {
        key.remove();
    }
    Ok(tree.to_string())
}

/// How a list stands once our hooks are out of it.
#[derive(PartialEq)]
enum ListAfterwards {
    /// It held our hooks and nothing else, so it can go too.
    Emptied,
    Stays,
}

/// An item of `list` is a hook, or a group with a list `hooks` of its own.
fn take_out_ours(list: &CstArray) -> ListAfterwards {
    let items = list.elements();
    if items.is_empty() {
        return ListAfterwards::Stays;
    }
    for item in items {
        let value = item.to_serde_value().unwrap_or_default();
        if our_command_of(&value).is_some() {
            item.remove();
        } else if !our_commands_in(&value).is_empty()
            && let Some(group) = item.as_object().and_then(|group| group.array_value("hooks"))
            && take_out_ours(&group) == ListAfterwards::Emptied
        {
            item.remove();
        }
    }
    if list.elements().is_empty() { ListAfterwards::Emptied } else { ListAfterwards::Stays }
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), to_input(value))).collect())
        }
    }
}
