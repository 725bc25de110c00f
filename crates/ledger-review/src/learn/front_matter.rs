//! Writes a draft's `SKILL.md` so that the reference validator of the Agent Skills specification takes it.
//!
//! That validator knows six fields, reads no YAML in flow style, and ends the front matter at any `---`, even within a line.

use serde_json::{Map, Value};

/// In the order in which they are written. `metadata` follows.
const TEXT_FIELDS: [&str; 5] = ["name", "description", "license", "compatibility", "allowed-tools"];
const METADATA: &str = "metadata";
/// With these, Claude Code limits who starts a skill and how it runs. It would not see them under `metadata`.
const FIELDS_THAT_RESTRICT: [&str; 8] =
    ["disable-model-invocation", "user-invocable", "disallowed-tools", "hooks", "context", "agent", "model", "paths"];

/// The keys of `fields` that the specification does not have. [`document`] moves them under `metadata`.
pub(super) fn foreign_keys(fields: &Value) -> Vec<&str> {
    let keys = fields.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    keys.filter(|key| !TEXT_FIELDS.contains(key) && *key != METADATA).collect()
}

/// A key that no draft can have, and that the skill must not lose.
pub(super) fn restricting_key(fields: &Value) -> Option<&str> {
    foreign_keys(fields).into_iter().find(|key| FIELDS_THAT_RESTRICT.contains(key))
}

/// `fields` with the next version, which goes under `metadata`. A version that is not a whole number stays as it is.
pub(super) fn with_next_version(fields: &Value) -> Value {
    let mut metadata = metadata_of(fields);
    let next = match metadata.get("version") {
        None | Some(Value::Null) => Some(1),
        Some(version) => version
            .as_u64()
            .or(version.as_str().and_then(|text| text.parse().ok()))
            .map(|number| number.saturating_add(1)),
    };
    metadata.extend(next.map(|number| ("version".into(), number.to_string().into())));
    let own = TEXT_FIELDS.into_iter().filter_map(|key| Some((key.to_owned(), fields.get(key)?.clone())));
    own.chain([(METADATA.into(), metadata.into())]).collect()
}

/// `metadata`, with the foreign fields in it. One that it has already is kept beside its namesake.
fn metadata_of(fields: &Value) -> Map<String, Value> {
    let mut metadata = match &fields[METADATA] {
        Value::Object(metadata) => metadata.clone(),
        Value::Null => Map::new(),
        other => Map::from_iter([(METADATA.into(), other.clone())]),
    };
    for key in foreign_keys(fields) {
        let is_taken = metadata.get(key).is_some_and(|own| *own != fields[key]);
        metadata.insert(if is_taken { format!("skill-{key}") } else { key.into() }, fields[key].clone());
    }
    metadata
}

pub(super) fn document(fields: &Value, body: &str) -> String {
    let mut text = String::from("---\n");
    for key in TEXT_FIELDS {
        write_entry(&mut text, "", &format!("{key}:"), &fields[key]);
    }
    write_entry(&mut text, "", &format!("{METADATA}:"), &metadata_of(fields).into());
    format!("{text}---\n{body}\n")
}

/// `lead` is a key with its colon, or the dash of an item. What is empty is left out, as only flow style can say that.
fn write_entry(text: &mut String, indent: &str, lead: &str, value: &Value) {
    let mut inner = String::new();
    let deeper = format!("{indent}  ");
    match value {
        Value::Null => {}
        Value::String(string) => *text += &format!("{indent}{lead} {}\n", scalar(string)),
        Value::Bool(_) | Value::Number(_) => *text += &format!("{indent}{lead} {value}\n"),
        Value::Array(items) => items.iter().for_each(|item| write_entry(&mut inner, &deeper, "-", item)),
        Value::Object(fields) => {
            for (key, field) in fields {
                write_entry(&mut inner, &deeper, &format!("{}:", scalar(key)), field);
            }
        }
    }
    if !inner.is_empty() {
        *text += &format!("{indent}{lead}\n{inner}");
    }
}

/// `text` as it is, if every reader of YAML takes that for this very text, and else in quotes.
fn scalar(text: &str) -> String {
    let is_harmless = |c: char| c.is_alphanumeric() || " -_.,;/()'!?+".contains(c);
    let is_a_keyword = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase());
    let has_plain_ends = text.starts_with(char::is_alphabetic) && !text.ends_with(' ');
    if has_plain_ends && !is_a_keyword && text.chars().all(is_harmless) && !text.contains("---") {
        return text.into();
    }
    let mut quoted = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '-' if quoted.ends_with("--") => quoted += "\\x2d",
            _ if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    format!("\"{quoted}\"")
}
