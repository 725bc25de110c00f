//! Takes secrets out of what is sent to a model, and out of what it writes.

use std::sync::LazyLock;

use ledger_core::find_tokens;
use regex::bytes::Regex;

use crate::byte_regex::{compile, replace_all};

/// Each matches a secret. Its first group, where there is one, is what leads up to the secret, and its second what follows.
static SECRETS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        // A private key, even if it is cut off.
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
        // A JSON Web Token.
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+",
        // The password in a URL.
        r"(://[^\s/:@]*:)[^\s/]+(@)",
        // An HTTP header.
        r"(?i)(\bbearer\s+|\bauthorization:\s*basic\s+)[\w.~+/=-]{8,}",
        // `token = …`, `"api_key": "…"` and the like.
        r#"(?i)((?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[ _-]?key|credential)\w*["']?\s*[:=]\s*)(?:"[^"\n]+"|'[^'\n]+'|[!-~]+)"#,
        // `--password …`, or "the password is …".
        r"(?i)(--(?:password|token|secret|api-key)\s+|\b(?:password|passphrase)\s+is\s+)[!-~]+",
        // "the key is …", if what follows is long enough to be one.
        r"(?i)(\b(?:key|token|secret)\s+is\s+)[!-~]{12,}",
    ]
    .map(compile)
});

/// Replaces whatever its surroundings show to be a secret, and tokens of well-known shapes.
pub(super) fn without_secrets(mut text: String) -> String {
    for pattern in SECRETS.iter() {
        text = replace_all(pattern, &text, "${1}[REDACTED]${2}");
    }
    without_tokens(&text)
}

/// Replaces only tokens of well-known shapes. A skill may well say `token = $TOKEN`.
pub(super) fn without_tokens(text: &str) -> String {
    let mut tokens: Vec<_> = find_tokens(text.as_bytes()).map(|(range, _)| range).collect();
    tokens.sort_by_key(|token| token.start);
    let mut result = String::new();
    let mut done_to = 0;
    for token in tokens {
        // Tokens may overlap.
        if token.start > done_to {
            result += &text[done_to..token.start];
        }
        result += "[REDACTED]";
        done_to = done_to.max(token.end);
    }
    result + &text[done_to..]
}
