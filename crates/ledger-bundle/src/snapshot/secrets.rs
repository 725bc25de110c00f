//! Takes secrets out of the sessions in a snapshot's metadata.

use serde_json::Value;

use super::Snapshot;

const REDACTED: &str = "<REDACTED>";
const WORDS_IN_SECRET_NAMES: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"];
/// A shorter secret could be part of some other text, so it is replaced only beside its variable's name.
const SHORTEST_DISTINCT_SECRET: usize = 6;

impl Snapshot {
    /// Finds the variables of the metadata's `sessions` that look like secrets by name or value, and
    /// replaces those values all through the metadata, such as in a history of commands. Returns their names.
    pub fn redact_session_secrets(&mut self) -> Vec<String> {
        let Some(sessions) = self.metadata["sessions"].as_array() else { return Vec::new() };
        let mut secrets = Vec::new();
        for variables in sessions.iter().filter_map(|session| session["env"].as_object()) {
            for (name, value) in variables {
                if let Some(value) = value.as_str()
                    && looks_like_a_secret(name, value)
                {
                    secrets.push((name.clone(), value.to_owned()));
                }
            }
        }
        for (name, secret) in &secrets {
            redact_everywhere(&mut self.metadata, name, secret);
        }
        secrets.into_iter().map(|(name, _)| name).collect()
    }
}

fn looks_like_a_secret(name: &str, value: &str) -> bool {
    if value.is_empty() || value == REDACTED {
        return false;
    }
    let name = name.to_uppercase();
    WORDS_IN_SECRET_NAMES.iter().any(|word| name.contains(word))
        || is_url_with_password(value)
        || ledger_core::find_tokens(value.as_bytes()).next().is_some()
}

fn is_url_with_password(value: &str) -> bool {
    let Some((_scheme, rest)) = value.split_once("://") else { return false };
    rest.split_once('@').is_some_and(|(login, _host)| login.contains(':'))
}

/// `secret` is the value of the variable `name`.
fn redact_everywhere(value: &mut Value, name: &str, secret: &str) {
    match value {
        Value::String(text) => {
            if secret.len() >= SHORTEST_DISTINCT_SECRET || text.contains(name) {
                *text = text.replace(secret, REDACTED);
            }
        }
        Value::Array(items) => {
            for item in items {
                redact_everywhere(item, name, secret);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == name && field == secret {
                    *field = REDACTED.into();
                } else {
                    redact_everywhere(field, name, secret);
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
