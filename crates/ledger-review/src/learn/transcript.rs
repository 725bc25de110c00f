//! What the user wrote in a session, without secrets.

use std::sync::LazyLock;

use ledger_core::{Digest, Error, Result, find_tokens};
use regex::bytes::Regex;
use serde_json::Value;

use crate::scan::compile;

/// Agents put these into the user's turns themselves.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    let tags = "system-reminder environment_context user_instructions recommended_plugins turn_aborted user_shell_command \
        subagent_notification skill task-notification local-command-stdout local-command-stderr local-command-caveat \
        command-name command-message bash-stdout bash-stderr user-prompt-submit-hook ide_opened_file ide_selection \
        tool_result tool_response";
    let blocks: Vec<_> = tags.split(' ').map(|tag| format!("<{tag}>.*?</{tag}>")).collect();
    compile(&format!(
        r"(?s){}|</?command-args>|^# AGENTS\.md instructions for .*|^\[Request interrupted by user[^\]]*\]",
        blocks.join("|")
    ))
});

/// The first group, where there is one, is what leads up to the secret and stays.
static SECRETS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+",
        r"(://[^\s/:@]*:)[^\s/]+(@)",
        r"(?i)(\bbearer\s+|\bauthorization:\s*basic\s+)[\w.~+/=-]{8,}",
        r#"(?i)((?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[ _-]?key|credential)\w*["']?\s*[:=]\s*)(?:"[^"\n]+"|'[^'\n]+'|[!-~]+)"#,
        r"(?i)(--(?:password|token|secret|api-key)\s+|\b(?:password|passphrase)\s+is\s+)[!-~]+",
        r"(?i)(\b(?:key|token|secret)\s+is\s+)[!-~]{12,}",
    ]
    .map(compile)
});

/// Replaces tokens of well-known shapes.
pub(super) fn without_tokens(text: &str) -> String {
    let mut places: Vec<_> = find_tokens(text.as_bytes()).map(|(place, _)| place).collect();
    places.sort_by_key(|place| place.start);
    let (mut done, mut end) = (String::new(), 0);
    for place in places {
        done.extend([&text[end..place.start.max(end)], "[REDACTED]"]);
        end = end.max(place.end);
    }
    done + &text[end..]
}

fn replace(pattern: &Regex, text: &str, with: &str) -> String {
    String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), with.as_bytes())).into()
}

/// The user's side of one session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transcript {
    /// The session's id. For a transcript that has none, a digest of its messages.
    pub session: String,
    /// What the user wrote, oldest first, with secrets replaced by `[REDACTED]`.
    pub messages: Vec<String>,
    /// How many lines were not JSON, as the last is while a session goes on.
    pub skipped_lines: usize,
}

fn text_of(content: &Value) -> String {
    let is_text = |part: &&Value| part["type"] == "text" || part["type"] == "input_text";
    match content {
        Value::Array(parts) => {
            let texts = parts.iter().filter_map(|part| part.as_str().or(Some(part).filter(is_text)?["text"].as_str()));
            texts.collect::<Vec<_>>().join("\n")
        }
        other => other.as_str().unwrap_or_default().into(),
    }
}

/// The message in a row, if the user wrote it. Tool results, summaries and prompts to sub-agents have the role `user` too.
fn from_user(row: &Value) -> Option<String> {
    let by_agent = ["isMeta", "isSidechain", "isCompactSummary"].iter().any(|flag| row[flag] == true);
    let message = [&row["message"], &row["payload"], row].into_iter().find(|message| message["role"].is_string())?;
    let is_users = message["role"].as_str().is_some_and(|role| role.trim().eq_ignore_ascii_case("user"))
        && !by_agent
        && row["toolUseResult"].is_null()
        && message["tool_call_id"].is_null();
    is_users.then(|| text_of(&message["content"]))
}

impl Transcript {
    /// Reads Claude Code's or Codex's JSON Lines, or an array of objects with `role` and `content`.
    /// `name` is for errors.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        // A file that is still being written may end within a character.
        let whole = str::from_utf8(bytes)
            .err()
            .filter(|cut| cut.error_len().is_none() && !bytes.contains(&0))
            .map_or(bytes, |cut| &bytes[..cut.valid_up_to()]);
        let (text, mut skipped_lines) = (ledger_fs::decode_text(whole, name)?, 0);
        let rows: Vec<Value> = match serde_json::from_str(&text) {
            Ok(Value::Array(rows)) => rows,
            Ok(one) => {
                [one.clone()].into_iter().chain(one["messages"].as_array().into_iter().flatten().cloned()).collect()
            }
            Err(cause) if text.trim_start().starts_with('[') => {
                return Err(Error::Invalid(format!("{name} is not JSON: {cause}")));
            }
            Err(_) => {
                let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
                lines.filter_map(|line| serde_json::from_str(line).inspect_err(|_| skipped_lines += 1).ok()).collect()
            }
        };
        // Codex repeats what was really typed as an event.
        let events = rows.iter().map(|row| &row["payload"]).filter(|payload| payload["type"] == "user_message");
        let mut typed: Vec<_> = events.map(|payload| text_of(&payload["message"])).collect();
        if typed.is_empty() {
            typed = rows.iter().filter_map(from_user).collect();
        }
        let clean = |text: &String| {
            let text = replace(&INJECTED, text.trim(), "");
            without_tokens(&SECRETS.iter().fold(text, |text, secret| replace(secret, &text, "${1}[REDACTED]${2}")))
                .trim()
                .to_owned()
        };
        let messages: Vec<_> = typed.iter().map(clean).filter(|text| !text.is_empty()).collect();
        if messages.is_empty() {
            let forms = "Claude Code's or Codex's JSON Lines, or an array of role and content";
            let skipped = if skipped_lines > 0 {
                format!(", and {skipped_lines} of its lines are not JSON")
            } else {
                String::new()
            };
            return Err(Error::Invalid(format!(
                "{name} holds nothing that a user wrote{skipped}; a transcript is {forms}"
            )));
        }
        let id = rows.iter().find_map(|row| {
            let of_codex = Some(&row["payload"]["id"]).filter(|_| row["type"] == "session_meta");
            [&row["sessionId"], &row["session_id"]]
                .into_iter()
                .chain(of_codex)
                .find_map(Value::as_str)
                .filter(|id| (1..200).contains(&id.len()))
        });
        let session = id.map_or_else(|| Digest::of(messages.join("\0")).short(), String::from);
        Ok(Self { session, messages, skipped_lines })
    }
}
