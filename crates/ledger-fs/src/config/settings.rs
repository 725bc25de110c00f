//! The keys of `config.toml`, with their types and defaults.

use ledger_core::{Error, Result};
use serde_json::Value;

use super::units::{parse_duration, parse_size};
use crate::patterns::Patterns;
use crate::root::check_name;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    /// `true` or `false`.
    Switch,
    /// A number, with or without a unit such as `MiB`.
    Size,
    /// A number from 0 to 1.
    Share,
    /// A span of time.
    Span,
    /// The name of a host.
    Name,
    /// Any text but a URL with credentials.
    Text,
    /// A line for the shell.
    Command,
    /// A list in the syntax of `.gitignore`.
    Patterns,
    /// A list of any texts.
    List,
    /// One of these words.
    Choice(&'static [&'static str]),
}

pub(super) struct Setting {
    pub(super) key: &'static str,
    kind: Type,
    /// As it would be typed on a command line, and empty where there is none.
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
    setting("auto_track", Type::Switch, "false"),
    setting("instructions", Type::Switch, "false"),
    setting("max_log_bytes", Type::Size, "256MiB"),
    setting("keep", Type::Span, ""),
    setting("pack", Type::Switch, "false"),
    setting("gc_grace", Type::Span, "1h"),
    setting("lock_timeout", Type::Span, "60s"),
    setting("local_only", Type::Patterns, SECRET_NAMES),
    setting("gitignore", Type::Switch, "false"),
    setting("follow", Type::List, "[]"),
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
    setting("learn.merge_threshold", Type::Share, ""),
    setting("learn.dedup_threshold", Type::Share, ""),
    setting("learn.auto", Type::Switch, "false"),
    setting("learn.max_sessions_per_day", Type::Size, "20"),
    setting("learn.timeout", Type::Span, "2min"),
    setting("scan.command", Type::Command, ""),
    setting("scan.timeout", Type::Span, "10min"),
    setting("notify.level", Type::Choice(&["off", "alarms", "changes"]), "alarms"),
    setting("notify.command", Type::Command, ""),
    setting("notify.timeout", Type::Span, "10s"),
    setting("remote.url", Type::Text, ""),
    setting("remote.endpoint", Type::Text, ""),
    setting("remote.profile", Type::Text, ""),
    setting("remote.region", Type::Text, ""),
    setting("remote.publishers", Type::Text, ""),
    setting("remote.allow_http", Type::Switch, "false"),
    setting("remote.instance_role", Type::Switch, "false"),
];

/// The key that `key` is most likely a misspelling of, if any is close.
pub(super) fn nearest<'a>(key: &str, among: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const LEAST_SIMILARITY: f64 = 0.7;
    let key = key.to_lowercase();
    let scored = among.map(|other| (strsim::jaro_winkler(&key, other), other));
    let (similarity, best) = scored.max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    (similarity > LEAST_SIMILARITY).then_some(best)
}

pub(super) fn find(key: &str) -> Result<&'static Setting> {
    if let Some(setting) = SETTINGS.iter().find(|setting| setting.key == key) {
        return Ok(setting);
    }
    let keys = SETTINGS.iter().map(|setting| setting.key);
    let candidates = match nearest(key, keys.clone()) {
        Some(nearest) => vec![nearest.into()],
        None => keys.map(String::from).collect(),
    };
    Err(Error::NotFound { kind: "setting", name: key.into(), candidates })
}

impl Setting {
    pub(super) fn default_value(&self) -> Value {
        let value = self.toml_from_words(&[self.default]);
        // Compiling patterns only to check them would slow down every command.
        if self.kind == Type::Patterns {
            return list_of_texts(&value).unwrap_or_default().into();
        }
        self.check(&value).unwrap_or_default()
    }

    /// What someone means by typing `words` on a command line.
    pub(super) fn toml_from_words(&self, words: &[&str]) -> toml_edit::Value {
        let text = words.join(" ");
        match (self.kind, text.parse::<toml_edit::Value>()) {
            (Type::Switch, Ok(value)) if value.is_bool() => value,
            (Type::Size, Ok(value)) if value.is_integer() => value,
            (Type::Share, Ok(value)) if value.is_float() || value.is_integer() => value,
            (Type::Patterns | Type::List, Ok(value)) if value.is_array() => value,
            (Type::Patterns | Type::List, _) => words.iter().copied().filter(|word| !word.is_empty()).collect(),
            _ => text.into(),
        }
    }

    /// Checks a value, and returns it as JSON. Sizes come back as bytes, and an empty text as null.
    pub(super) fn check(&self, value: &toml_edit::Value) -> Result<Value> {
        self.convert(value).map_err(|cause| Error::Invalid(format!("{}: {cause}", self.key)))
    }

    fn convert(&self, value: &toml_edit::Value) -> Result<Value> {
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            // A number or a switch, without the spaces and the comment around it.
            None => value.clone().decorated("", "").to_string(),
        };
        if text.is_empty() && self.default.is_empty() {
            return Ok(Value::Null);
        }
        match self.kind {
            Type::Switch => match text.parse::<bool>() {
                Ok(is_on) => Ok(is_on.into()),
                Err(_) => Err(Error::Invalid(format!("{text:?} is not true or false"))),
            },
            Type::Size => Ok(parse_size(&text)?.into()),
            Type::Share => match text.parse::<f64>() {
                Ok(share) if (0.0..=1.0).contains(&share) => Ok(share.into()),
                _ => Err(Error::Invalid(format!("{text:?} is not a number from 0 to 1, such as 0.75"))),
            },
            // Someone who means six months must not lose all but six minutes of history.
            Type::Span if self.key == "keep" && text.ends_with(['m', 'M']) => {
                Err(Error::Invalid(format!("{text:?} could be minutes or months; write `min` or `mo`")))
            }
            Type::Span => {
                parse_duration(&text)?;
                Ok(text.into())
            }
            Type::Text if text.contains('@') && text.contains("://") && !text.starts_with("file:") => {
                Err(Error::Invalid("credentials do not belong in a URL, and are never stored".into()))
            }
            Type::Text | Type::Command => Ok(text.into()),
            Type::Choice(words) if words.contains(&&*text) => Ok(text.into()),
            Type::Choice(words) => Err(Error::Invalid(format!("{text:?} is not one of {}", words.join(", ")))),
            Type::Name => {
                check_name(&text)?;
                Ok(text.into())
            }
            Type::List => Ok(list_of_texts(value)?.into()),
            Type::Patterns => {
                let patterns = list_of_texts(value)?;
                Patterns::new(&patterns)?;
                Ok(patterns.into())
            }
        }
    }
}

/// A single text counts as a list of one.
fn list_of_texts(value: &toml_edit::Value) -> Result<Vec<String>> {
    let texts = match value.as_array() {
        Some(array) => array.iter().map(|item| item.as_str().map(String::from)).collect(),
        None => value.as_str().map(|one| vec![one.into()]),
    };
    texts.ok_or_else(|| Error::Invalid("it must be a list of quoted texts".into()))
}
