//! Shapes of well-known credentials.

use std::ops::Range;

use memchr::memmem;

use crate::{Digest, RelPath};

/// Where a credential seems to be. The credential itself is not repeated anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token {
    /// The name of the root.
    pub root: String,
    /// The file.
    pub path: RelPath,
    /// From 1.
    pub line: usize,
    /// Such as `a GitHub token`.
    pub kind: &'static str,
    /// The version of the file that holds it.
    pub blob: Digest,
}

const KEY_MARK: &str = "PRIVATE KEY-----";

/// The start of a token, the least number of token characters after it, and what it is.
const SHAPES: [(&str, usize, &str); 14] = [
    ("AKIA", 16, "an AWS access key"),
    ("ASIA", 16, "an AWS access key"),
    ("ghp_", 30, "a GitHub token"),
    ("gho_", 30, "a GitHub token"),
    ("ghs_", 30, "a GitHub token"),
    ("github_pat_", 40, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("xoxb-", 20, "a Slack token"),
    ("xoxp-", 20, "a Slack token"),
    ("sk-", 32, "an API key"),
    ("sk_live_", 20, "a Stripe key"),
    ("AIza", 35, "a Google API key"),
    ("hf_", 34, "a Hugging Face token"),
    (KEY_MARK, 0, "a private key"),
];

/// Where `text` seems to hold a credential of a well-known shape, and what kind: `a GitHub token`.
pub fn find_tokens(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let is_token_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    SHAPES.iter().flat_map(move |&(start, least, what)| {
        memmem::find_iter(text, start).filter_map(move |at| {
            if start == KEY_MARK {
                return private_key(text, at).map(|range| (range, what));
            }
            let begins_a_word = text[..at].last().is_none_or(|byte| !is_token_byte(&byte));
            let rest = begins_a_word.then(|| text[at + start.len()..].iter().take_while(is_token_byte).count())?;
            (rest >= least).then(|| (at..at + start.len() + rest, what))
        })
    })
}

/// The key whose mark is at `at`, up to its closing line. The mark in that line starts no other.
fn private_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    const LONGEST_LABEL: usize = 24;
    const LONGEST_KEY: usize = 16 << 10;
    let label = &text[at.saturating_sub(LONGEST_LABEL)..at];
    if memmem::rfind(label, b"END ") > memmem::rfind(label, b"BEGIN ") {
        return None;
    }
    let body = at + KEY_MARK.len();
    let length = memmem::find(&text[body..text.len().min(body + LONGEST_KEY)], b"-----END");
    Some(at..body + length.unwrap_or(0))
}

/// The number, from 1, of the line that holds the byte `at`.
pub(crate) fn line_of(text: &[u8], at: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..at]).count()
}
