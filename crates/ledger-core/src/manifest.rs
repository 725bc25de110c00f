//! `SKILL.md`, by the Agent Skills specification.

use serde_json::Value;

use crate::{Error, Result};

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
        let start = &content[..content.len().min(200)];
        let odd = match () {
            () if start.starts_with(b"---\r") && !start.contains(&b'\n') => " (its lines end in a bare CR)",
            () if memchr::memmem::find(start, "\u{a0}".as_bytes()).is_some() => " (it has a no-break space)",
            () => "",
        };
        let invalid = |why: &str| Error::Invalid(format!("invalid SKILL.md: {}{odd}", why.replace("error: ", "")));
        let text = str::from_utf8(content).map_err(|_| invalid("it is not UTF-8"))?;
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        if lines.next().map(str::trim_end) != Some("---") {
            return Err(invalid("it must start with front matter, between two `---` lines"));
        }
        let lines: Vec<_> = lines.collect();
        let end = lines
            .iter()
            .position(|line| line.trim_end() == "---")
            .ok_or_else(|| invalid("its front matter has no closing `---`"))?;
        // The empty first line keeps the parser's line numbers right.
        let (yaml, options) =
            (format!("\n{}\n", lines[..end].join("\n")), serde_saphyr::options! { strict_booleans: true });
        let fields: Value = serde_saphyr::from_str_with_options(&yaml, options).map_err(|cause| {
            invalid(&format!("its front matter is not YAML: {}", cause.to_string().lines().next().unwrap_or_default()))
        })?;
        let field = |key: &str, most: usize| {
            let text = match fields.get(key) {
                Some(Value::String(text)) => text.trim().into(),
                Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
                _ => String::new(),
            };
            let fits = (1..=most).contains(&text.chars().count());
            fits.then_some(text)
                .ok_or_else(|| invalid(&format!("its front matter needs a `{key}` of 1 to {most} characters")))
        };
        let (name, description) = (field("name", 64)?, field("description", 1024)?);
        fields.get("compatibility").map(|_| field("compatibility", 500)).transpose()?;
        Self::check_name(&name)?;
        Ok(Self { name, description, body: lines[end + 1..].join("\n"), fields })
    }

    /// Checks a skill's name.
    pub fn check_name(name: &str) -> Result<()> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        let invalid = || {
            Error::Invalid(format!(
                "invalid skill name {name:?}: use up to 64 lower-case letters, digits and single hyphens"
            ))
        };
        (name.len() <= 64 && name.split('-').all(is_word)).then_some(()).ok_or_else(invalid)
    }
}
