//! The keys of `config.toml`, with their types and defaults.

use ledger_core::{Error, Result};
use serde_json::Value;

use super::units::{parse_duration, parse_size};
use crate::tree::ignore::Patterns;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Switch,
    Size,
    Span,
    Name,
    Text,
    Command,
    Patterns,
}

pub(super) struct Setting {
    pub(super) key: &'static str,
    kind: Type,
    /// Empty where there is none.
    default: &'static str,
}

const fn setting(key: &'static str, kind: Type, default: &'static str) -> Setting {
    Setting { key, kind, default }
}

const SECRET_NAMES: &str = r#"[".env", ".env.*", "*.env", "!.env.example", "!.env.sample", "!.env.template", "*.pem", "*.key", "*.p12",
    "*.pfx", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".npmrc", ".pypirc", "credentials", "credentials.json"]"#;

pub(super) const SETTINGS: &[Setting] = &[
    setting("host", Type::Name, "local"),
    setting("ignore", Type::Patterns, "[]"),
    setting("max_file_bytes", Type::Size, "256MiB"),
    setting("enabled", Type::Switch, "true"),
    setting("max_log_bytes", Type::Size, "256MiB"),
    setting("keep", Type::Span, ""),
    setting("gc_grace", Type::Span, "1h"),
    setting("lock_timeout", Type::Span, "60s"),
    setting("local_only", Type::Patterns, SECRET_NAMES),
    setting("import.max_members", Type::Size, "500000"),
    setting("import.max_bytes", Type::Size, "8GiB"),
    setting("learn.url", Type::Text, ""),
    setting("learn.model", Type::Text, ""),
    setting("learn.command", Type::Command, ""),
    setting("learn.embeddings_url", Type::Text, ""),
    setting("learn.embeddings_model", Type::Text, ""),
    setting("learn.max_turns", Type::Size, "200"),
    setting("learn.max_input_bytes", Type::Size, "128KiB"),
    setting("learn.merge", Type::Switch, "true"),
    setting("learn.timeout", Type::Span, "2min"),
    setting("remote.url", Type::Text, ""),
    setting("remote.endpoint", Type::Text, ""),
    setting("remote.profile", Type::Text, ""),
    setting("remote.allow_http", Type::Switch, "false"),
    setting("remote.instance_role", Type::Switch, "false"),
];

pub(super) fn nearest<'a>(key: &str, among: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let key = key.to_lowercase();
    let scored = among.map(|own| (strsim::jaro_winkler(&key, own), own));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, own)| own)
}

pub(super) fn find(key: &str) -> Result<&'static Setting> {
    let keys = || SETTINGS.iter().map(|setting| setting.key);
    SETTINGS.iter().find(|setting| setting.key == key).ok_or_else(|| {
        let candidates =
            nearest(key, keys()).map_or_else(|| keys().map(String::from).collect(), |near| vec![near.into()]);
        Error::NotFound { kind: "setting", name: key.into(), candidates }
    })
}

/// Whether `name` is fit for a root or a host: it appears in `root:path` and in object keys.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{name:?} is not a name of up to 64 letters, digits, `.`, `_` and `-`")))
}

impl Setting {
    pub(super) fn default(&self) -> Value {
        match self.typed(&[self.default]) {
            // Compiling patterns only to check them would slow down every command.
            patterns if self.kind == Type::Patterns => list(&patterns).unwrap_or_default().into(),
            other => self.read(&other).unwrap_or_default(),
        }
    }

    /// What someone means by typing `words` on a command line.
    pub(super) fn typed(&self, words: &[&str]) -> toml_edit::Value {
        let text = words.join(" ");
        match (self.kind, text.parse::<toml_edit::Value>()) {
            (Type::Switch, Ok(value @ toml_edit::Value::Boolean(_)))
            | (Type::Size, Ok(value @ toml_edit::Value::Integer(_)))
            | (Type::Patterns, Ok(value @ toml_edit::Value::Array(_))) => value,
            (Type::Patterns, _) => words.iter().copied().filter(|word| !word.is_empty()).collect(),
            _ => text.into(),
        }
    }

    /// Checks a value. Sizes come back as bytes, and an empty text as null.
    pub(super) fn read(&self, value: &toml_edit::Value) -> Result<Value> {
        let text = value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), String::from);
        let checked = match self.kind {
            _ if text.is_empty() && self.default.is_empty() => Ok(Value::Null),
            Type::Switch => text
                .parse::<bool>()
                .map(Value::from)
                .map_err(|_| Error::Invalid(format!("{text:?} is not true or false"))),
            Type::Size => parse_size(&text).map(Value::from),
            Type::Span if self.key == "keep" && text.ends_with(['m', 'M']) => {
                Err(Error::Invalid(format!("{text:?} could be minutes or months; write `min` or `mo`")))
            }
            Type::Span => parse_duration(&text).map(|_| text.into()),
            Type::Text if text.contains('@') && text.contains("://") && !text.starts_with("file:") => {
                Err(Error::Invalid("credentials do not belong in a URL, and are never stored".into()))
            }
            Type::Text | Type::Command => Ok(text.into()),
            Type::Name => check_name(&text).map(|()| text.into()),
            Type::Patterns => list(value).and_then(|patterns| Patterns::new(&patterns).map(|_| patterns.into())),
        };
        checked.map_err(|cause| Error::Invalid(format!("{}: {cause}", self.key)))
    }
}

fn list(value: &toml_edit::Value) -> Result<Vec<String>> {
    let texts = match value.as_array() {
        Some(array) => array.iter().map(|item| item.as_str().map(String::from)).collect(),
        None => value.as_str().map(|one| vec![one.into()]),
    };
    texts.ok_or_else(|| Error::Invalid("it must be a list of quoted texts".into()))
}
