//! What the user wrote in a session, without secrets.

use std::borrow::Cow;
use std::io;
use std::sync::LazyLock;

use ledger_core::{Digest, Error, Result};
use ledger_fs::decode_text;
use ledger_fs::sys::input::read_stream;
use regex::bytes::Regex;
use serde_json::Value;

use super::secrets::without_secrets;
use crate::byte_regex::{compile, replace_all};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MOST_UNCOMPRESSED_BYTES: u64 = 256 << 20;

/// Agents put blocks with these tags, some with attributes, into the user's turns themselves.
const INJECTED_TAGS: &[&str] = &[
    "system-reminder",
    "environment_context",
    "user_instructions",
    "recommended_plugins",
    "turn_aborted",
    "user_shell_command",
    "subagent_notification",
    "skill",
    "task-notification",
    "local-command-stdout",
    "local-command-stderr",
    "local-command-caveat",
    "command-name",
    "command-message",
    "bash-stdout",
    "bash-stderr",
    "user-prompt-submit-hook",
    "ide_opened_file",
    "ide_selection",
    "tool_result",
    "tool_response",
    "teammate-message",
    "codex_internal_context",
    "hook_prompt",
];

/// Matches all that an agent adds to a user's turn.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    let mut alternatives: Vec<_> =
        INJECTED_TAGS.iter().map(|tag| format!(r"<{tag}(?:\s[^<>]*)?>.*?</{tag}>")).collect();
    // What stands between these two tags is the user's.
    alternatives.push("</?command-args>".into());
    alternatives.push(r"^# AGENTS\.md instructions.*".into());
    alternatives.push(r"^\[Request interrupted by user[^\]]*\]".into());
    compile(&format!("(?s){}", alternatives.join("|")))
});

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

impl Transcript {
    /// Reads Claude Code's or Codex's JSON Lines, or an array of objects with `role` and `content`. It may be
    /// compressed with zstd, and hold up to 256 MiB then. `name` is for errors.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let transcript = Self::parse_even_if_empty(bytes, name)?;
        if !transcript.messages.is_empty() {
            return Ok(transcript);
        }
        let forms = "Claude Code's or Codex's JSON Lines, or an array of role and content";
        let skipped = match transcript.skipped_lines {
            0 => String::new(),
            count => format!(", and {count} of its lines are not JSON"),
        };
        Err(Error::Invalid(format!("{name} holds nothing that a user wrote{skipped}; a transcript is {forms}")))
    }

    /// Like [`parse`](Self::parse), for a session in which the user may have written nothing.
    #[doc(hidden)]
    pub fn parse_even_if_empty(bytes: &[u8], name: &str) -> Result<Self> {
        let bytes =
            uncompressed(bytes).map_err(|cause| Error::Invalid(format!("cannot uncompress {name}: {cause}")))?;
        let bytes = without_unfinished_character(&bytes);
        let refusal = match decode_text(bytes, name) {
            Ok(text) => return Self::parse_text(&text, name),
            Err(refusal) => refusal,
        };
        // A crash can leave a run of zero bytes in a transcript whose other lines are good.
        let readable = str::from_utf8(bytes).ok().and_then(|text| Self::parse_text(text, name).ok());
        readable.filter(|transcript| !transcript.messages.is_empty()).ok_or(refusal)
    }

    fn parse_text(text: &str, name: &str) -> Result<Self> {
        let Rows { rows, skipped_lines } = Rows::parse(text, name)?;
        let mut messages = Vec::new();
        for typed in typed_by_user(&rows) {
            let message = without_secrets(replace_all(&INJECTED, typed.trim(), ""));
            if !message.trim().is_empty() {
                messages.push(message.trim().to_owned());
            }
        }
        let session = match rows.iter().find_map(session_id) {
            Some(id) => id.into(),
            None => Digest::of(messages.join("\0")).short(),
        };
        Ok(Self { session, messages, skipped_lines })
    }
}

/// Codex compresses its older rollouts.
fn uncompressed(bytes: &[u8]) -> io::Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(&ZSTD_MAGIC) {
        return Ok(bytes.into());
    }
    Ok(read_stream(zstd::Decoder::new(bytes)?, MOST_UNCOMPRESSED_BYTES)?.into())
}

/// A file that is still being written may end within a character of UTF-8.
fn without_unfinished_character(bytes: &[u8]) -> &[u8] {
    match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() && !bytes.contains(&0) => &bytes[..error.valid_up_to()],
        _ => bytes,
    }
}

/// The JSON objects of a transcript, whatever its format.
struct Rows {
    rows: Vec<Value>,
    skipped_lines: usize,
}

impl Rows {
    fn parse(text: &str, name: &str) -> Result<Self> {
        match serde_json::from_str(text) {
            Ok(Value::Array(rows)) => Ok(Self { rows, skipped_lines: 0 }),
            // This is a single line of JSON Lines, or an object that has the rows as its `messages`.
            Ok(object) => {
                let mut rows = object["messages"].as_array().cloned().unwrap_or_default();
                rows.insert(0, object);
                Ok(Self { rows, skipped_lines: 0 })
            }
            Err(cause) if text.trim_start().starts_with('[') => {
                Err(Error::Invalid(format!("{name} is not JSON: {cause}")))
            }
            Err(_) => Ok(Self::parse_lines(text)),
        }
    }

    fn parse_lines(text: &str) -> Self {
        let mut parsed = Self { rows: Vec::new(), skipped_lines: 0 };
        for line in text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()) {
            match serde_json::from_str(line) {
                Ok(row) => parsed.rows.push(row),
                Err(_) => parsed.skipped_lines += 1,
            }
        }
        parsed
    }
}

fn typed_by_user(rows: &[Value]) -> Vec<String> {
    // Codex repeats what was really typed as an event, while its other rows with the role `user` are mostly injected.
    let mut in_events: Vec<(&Value, String)> = rows.iter().filter_map(|row| typed_in_event(&row["payload"])).collect();
    if in_events.is_empty() {
        return rows.iter().filter_map(|row| typed_during_a_turn(row).or_else(|| message_of_user(row))).collect();
    }
    // A rollout may have one message in events of both kinds.
    in_events.dedup_by(|(kind, text), (earlier_kind, earlier)| kind != earlier_kind && text == earlier);
    in_events.into_iter().map(|(_, text)| text).collect()
}

/// The kind of a Codex event, and what the user typed, if it has that.
fn typed_in_event(event: &Value) -> Option<(&Value, String)> {
    let text = match event["type"].as_str()? {
        "user_message" => text_of(&event["message"]),
        "item_completed" if event["item"]["type"] == "UserMessage" => text_of(&event["item"]["content"]),
        _ => return None,
    };
    Some((&event["type"], text))
}

/// Claude Code queues what is typed while it works, along with its own notifications.
fn typed_during_a_turn(row: &Value) -> Option<String> {
    let queued = Some(&row["attachment"]).filter(|attachment| attachment["type"] == "queued_command")?;
    let is_a_prompt = matches!(queued["commandMode"].as_str(), None | Some("prompt"));
    let is_from_agent = row["isSidechain"] == true || queued["isMeta"] == true;
    (is_a_prompt && !is_from_agent).then(|| text_of(&queued["prompt"]))
}

/// The message in a row, if the user wrote it. Tool results, summaries and prompts to sub-agents have the role `user` too.
fn message_of_user(row: &Value) -> Option<String> {
    // Claude Code has the message in the first of these places, Codex in the second, and a plain array in the third.
    let message = [&row["message"], &row["payload"], row].into_iter().find(|message| message["role"].is_string())?;
    let has_role_user = message["role"].as_str()?.trim().eq_ignore_ascii_case("user");
    // Claude Code also keeps copies of its requests, in rows of other types.
    let is_a_copy = row["message"].is_object() && !matches!(row["type"].as_str(), None | Some("user" | "message"));
    let is_from_agent = is_a_copy || ["isMeta", "isSidechain", "isCompactSummary"].iter().any(|flag| row[flag] == true);
    let is_from_tool = !row["toolUseResult"].is_null() || !message["tool_call_id"].is_null();
    if !has_role_user || is_from_agent || is_from_tool {
        return None;
    }
    Some(text_of(&message["content"]))
}

/// A message's content is a text, or an array of parts of which some are text.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(text_of_part).collect::<Vec<_>>().join("\n"),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn text_of_part(part: &Value) -> Option<&str> {
    if part["type"] == "text" || part["type"] == "input_text" { part["text"].as_str() } else { part.as_str() }
}

fn session_id(row: &Value) -> Option<&str> {
    let from_codex = if row["type"] == "session_meta" { row["payload"]["id"].as_str() } else { None };
    let id = row["sessionId"].as_str().or(row["session_id"].as_str()).or(from_codex)?;
    // The id becomes part of a ref's name.
    if (1..200).contains(&id.len()) { Some(id) } else { None }
}
