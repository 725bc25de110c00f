//! `SKILL.md` as agents read it, who ask less of it than the specification does.

use serde_json::{Map, Value};

use super::{
    LONGEST_COMPATIBILITY, LONGEST_DESCRIPTION, LONGEST_NAME, Manifest, as_text, parse_yaml, split_off_front_matter,
    text_of,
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
    let mut fields = Map::new();
    for field in top_level_fields(front_matter) {
        let read = match parse_yaml(&field) {
            Ok(Value::Object(read)) => read,
            Ok(Value::Null) => continue,
            _ => {
                let (key, value) = field.split_once(": ").filter(|(key, _)| is_plain_key(key))?;
                let value = value.lines().map(str::trim).collect::<Vec<_>>().join(" ");
                departures.push(format!("its `{key}` needs quotes to be YAML: {}", quote(value.trim())));
                Map::from_iter([(key.into(), value.trim().into())])
            }
        };
        for (key, value) in read {
            if fields.insert(key.clone(), value).is_some() {
                departures.push(format!("it has the key {} twice", quote(&key)));
            }
        }
    }
    (!departures.is_empty()).then_some(fields.into())
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// The text of each, with the lines that continue it.
fn top_level_fields(front_matter: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for line in front_matter.lines() {
        match fields.last_mut() {
            Some(field) if line.is_empty() || line.starts_with([' ', '\t', '-', '#']) => *field += &format!("\n{line}"),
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
