//! `SKILL.md`, by the Agent Skills specification.

mod loose;

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

pub use self::loose::LooseManifest;
use crate::{Error, Result};

/// These three are in characters.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
const LONGEST_COMPATIBILITY: usize = 500;

/// The front matter of a `SKILL.md` that keeps the specification's rules.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// 1 to 64 lower-case letters, digits and single hyphens.
    pub name: String,
    /// 1 to 1,024 characters.
    pub description: String,
    /// The whole front matter.
    pub fields: Value,
    /// What follows it, with plain line ends.
    pub body: String,
}

impl Manifest {
    /// Reads and checks a whole `SKILL.md`. A byte order mark and CRLF are fine.
    pub fn parse(content: &[u8]) -> Result<Self> {
        let (front_matter, body) = split_off_front_matter(as_text(content)?)?;
        let fields = parse_yaml(&front_matter)?;
        let name = text_field(&fields, "name", LONGEST_NAME)?;
        let description = text_field(&fields, "description", LONGEST_DESCRIPTION)?;
        if fields.get("compatibility").is_some() {
            text_field(&fields, "compatibility", LONGEST_COMPATIBILITY)?;
        }
        Self::check_name(&name)?;
        Ok(Self { name, description, fields, body })
    }

    /// Checks a skill's name.
    pub fn check_name(name: &str) -> Result<()> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        if name.len() <= LONGEST_NAME && name.split('-').all(is_word) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "invalid skill name {name:?}: use up to 64 lower-case letters, digits and single hyphens"
        )))
    }
}

fn invalid(why: &str) -> Error {
    Error::Invalid(format!("invalid SKILL.md: {why}"))
}

fn as_text(content: &[u8]) -> Result<&str> {
    str::from_utf8(content).map_err(|_| invalid("it is not UTF-8"))
}

/// The lines between the first two `---`, and those after them.
fn split_off_front_matter(text: &str) -> Result<(String, String)> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    if !lines.next().is_some_and(is_fence) {
        let remark = if text.starts_with("---\r") { " (its lines end in a bare CR)" } else { "" };
        return Err(invalid(&format!("it must start with front matter, between two `---` lines{remark}")));
    }
    let lines: Vec<&str> = lines.collect();
    let Some(end) = lines.iter().position(|line| is_fence(line)) else {
        return Err(invalid("its front matter has no closing `---`"));
    };
    Ok((lines[..end].join("\n"), lines[end + 1..].join("\n")))
}

fn parse_yaml(front_matter: &str) -> Result<Value> {
    parse_yaml_with(front_matter, DuplicateKeyPolicy::Error)
}

fn parse_yaml_with(front_matter: &str, repeated_keys: DuplicateKeyPolicy) -> Result<Value> {
    // An empty line stands in for the opening `---`, so that the parser's line numbers are those of the file.
    let yaml = format!("\n{front_matter}\n");
    let options = serde_saphyr::options! { strict_booleans: true, duplicate_keys: repeated_keys };
    serde_saphyr::from_str_with_options(&yaml, options)
        .map_err(|cause| invalid(&format!("its front matter is not YAML: {}", cause.without_snippet())))
}

/// The field `key`, unless it is missing or blank. A number or a boolean counts as its text.
fn text_of(fields: &Value, key: &str) -> Option<String> {
    match fields.get(key)? {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().into()),
        scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
        _ => None,
    }
}

/// The field `key` as text of 1 to `max_chars` characters.
fn text_field(fields: &Value, key: &str, max_chars: usize) -> Result<String> {
    let text = text_of(fields, key).unwrap_or_default();
    if !(1..=max_chars).contains(&text.chars().count()) {
        return Err(invalid(&format!("its front matter needs a `{key}` of 1 to {max_chars} characters")));
    }
    Ok(text)
}
