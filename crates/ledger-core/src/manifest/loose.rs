//! `SKILL.md` as agents read it, who ask less of it than the specification does.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::{
    LONGEST_COMPATIBILITY, LONGEST_DESCRIPTION, LONGEST_NAME, Manifest, as_text, parse_yaml, parse_yaml_with,
    split_off_front_matter, text_of,
};
use crate::{RelPath, Result};

/// How many characters of a value a departure quotes.
const LONGEST_QUOTE: usize = 70;

/// A `SKILL.md` that some agent loads.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LooseManifest {
    /// Without one, agents go by the folder's name.
    pub name: Option<String>,
    /// Without one, Claude Code takes the start of the body.
    pub description: Option<String>,
    /// The whole front matter.
    pub fields: Value,
    /// What follows it.
    pub body: String,
    /// Each reason for which [`Manifest::parse`] refuses it, with the value at fault.
    pub departures: Vec<String>,
}

impl LooseManifest {
    /// Fails for a file that is empty or not UTF-8, and for front matter that cannot be read at all.
    pub fn read(content: &[u8]) -> Result<Self> {
        let text = as_text(content)?;
        let start = text.trim_start_matches('\u{feff}');
        if !start.trim().is_empty() && !start.starts_with("---") {
            let departures = vec!["it has no front matter on its first line".into()];
            return Ok(Self { body: text.into(), departures, ..Self::default() });
        }
        let (front_matter, body) = split_off_front_matter(text)?;
        let mut departures = Vec::new();
        let fields =
            parse_yaml(&front_matter).or_else(|cause| mended_fields(&front_matter, &mut departures).ok_or(cause))?;
        departures.extend(departures_of_fields(&fields));
        Ok(Self {
            name: text_of(&fields, "name"),
            description: text_of(&fields, "description"),
            fields,
            body,
            departures,
        })
    }

    /// The departure of a name that is not that of the skill's `folder`. The top of a tree has no name to differ from.
    pub fn misfit_in(&self, folder: &RelPath) -> Option<String> {
        let name = self.name.as_ref().filter(|name| !folder.is_root() && name.as_bytes() != folder.name())?;
        Some(format!("its name, {}, is not that of its folder, {folder}", quote(name)))
    }
}

fn quote(value: &str) -> String {
    match value.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}

/// Reads front matter that is no YAML as agents do. A value such as `[a] [b]` is text, and of two fields with one key the last counts.
fn mended_fields(front_matter: &str, departures: &mut Vec<String>) -> Option<Value> {
    let mut anchors: BTreeSet<_> = front_matter.split_whitespace().filter_map(|word| word.strip_prefix('&')).collect();
    anchors.remove("");
    let mut keys = BTreeSet::new();
    let mut mended = Vec::new();
    for field in top_level_fields(front_matter) {
        let Some((key, value)) = field.split_once(':').filter(|(key, _)| is_plain_key(key)) else {
            mended.push(field);
            continue;
        };
        if !keys.insert(key.to_owned()) {
            departures.push(format!("it has the key {} twice", quote(key)));
        }
        // An alias cannot be read without the field that has its anchor.
        let has_an_alias =
            value.split_whitespace().any(|word| word.strip_prefix('*').is_some_and(|name| anchors.contains(name)));
        if has_an_alias || parse_yaml(&field).is_ok() {
            mended.push(field);
        } else if parse_yaml_with(&field, DuplicateKeyPolicy::LastWins).is_ok() {
            departures.push(format!("its `{key}` has a key twice"));
            mended.push(field);
        } else {
            let lines = value.lines().filter(|line| !line.starts_with('#')).map(str::trim);
            let text = lines.collect::<Vec<_>>().join(" ").trim().to_owned();
            let is_nested = value.lines().next().is_some_and(|first| first.trim().is_empty());
            let fault = if is_nested { "has a value in it that is no YAML" } else { "needs quotes to be YAML" };
            departures.push(format!("its `{key}` {fault}: {}", quote(&text)));
            mended.push(format!("{key}: {}", Value::from(text)));
        }
    }
    let fields = parse_yaml_with(&mended.join("\n"), DuplicateKeyPolicy::LastWins).ok()?;
    // Nothing needed mending, so the first reading failed for a repeated key that is not plain, such as a quoted one.
    if departures.is_empty() {
        departures.push("it has a key twice".into());
    }
    if fields.is_object() { Some(fields) } else { None }
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// The text of each, with the lines that continue it.
fn top_level_fields(front_matter: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for line in front_matter.lines() {
        match fields.last_mut() {
            Some(field) if line.is_empty() || line.starts_with([' ', '\t', '-', '#', ']', '}']) => {
                *field += &format!("\n{line}")
            }
            _ => fields.push(line.into()),
        }
    }
    fields
}

fn departures_of_fields(fields: &Value) -> Vec<String> {
    let mut departures = Vec::new();
    match text_of(fields, "name") {
        None => departures.push("it has no `name`".into()),
        Some(name) if Manifest::check_name(&name).is_err() => departures.push(format!(
            "its name, {}, is not up to {LONGEST_NAME} lower-case letters, digits and single hyphens",
            quote(&name)
        )),
        Some(_) => {}
    }
    departures.extend(departure_of_text(fields, "description", LONGEST_DESCRIPTION));
    if fields.get("compatibility").is_some() {
        departures.extend(departure_of_text(fields, "compatibility", LONGEST_COMPATIBILITY));
    }
    departures
}

fn departure_of_text(fields: &Value, key: &str, max_chars: usize) -> Option<String> {
    let Some(text) = text_of(fields, key) else {
        return Some(match fields.get(key) {
            Some(value @ (Value::Array(_) | Value::Object(_))) => {
                format!("its `{key}` is no text: {}", quote(&value.to_string()))
            }
            _ => format!("it has no `{key}`"),
        });
    };
    let length = text.chars().count();
    (length > max_chars).then(|| format!("its `{key}` has {length} characters, over {max_chars}: {}", quote(&text)))
}
