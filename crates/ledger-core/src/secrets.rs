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
    /// The entry that recorded that version.
    pub entry: crate::EntryId,
}

const KEY_MARK: &str = "PRIVATE KEY-----";

/// How one kind of token looks.
struct Shape {
    prefix: &'static str,
    /// The fewest letters, digits, `_` and `-` that follow the prefix.
    min_length: usize,
    kind: &'static str,
}

const SHAPES: [Shape; 13] = [
    Shape { prefix: "AKIA", min_length: 16, kind: "an AWS access key" },
    Shape { prefix: "ASIA", min_length: 16, kind: "an AWS access key" },
    Shape { prefix: "ghp_", min_length: 30, kind: "a GitHub token" },
    Shape { prefix: "gho_", min_length: 30, kind: "a GitHub token" },
    Shape { prefix: "ghs_", min_length: 30, kind: "a GitHub token" },
    Shape { prefix: "github_pat_", min_length: 40, kind: "a GitHub token" },
    Shape { prefix: "glpat-", min_length: 20, kind: "a GitLab token" },
    Shape { prefix: "xoxb-", min_length: 20, kind: "a Slack token" },
    Shape { prefix: "xoxp-", min_length: 20, kind: "a Slack token" },
    Shape { prefix: "sk-", min_length: 32, kind: "an API key" },
    Shape { prefix: "sk_live_", min_length: 20, kind: "a Stripe key" },
    Shape { prefix: "AIza", min_length: 35, kind: "a Google API key" },
    Shape { prefix: "hf_", min_length: 34, kind: "a Hugging Face token" },
];

/// Where `text` seems to hold a credential of a well-known shape, and what kind: `a GitHub token`.
pub fn find_tokens(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let tokens = SHAPES.iter().flat_map(move |shape| {
        memmem::find_iter(text, shape.prefix).filter_map(move |at| Some((shape.token_at(text, at)?, shape.kind)))
    });
    let keys = memmem::find_iter(text, KEY_MARK).filter_map(move |at| Some((private_key(text, at)?, "a private key")));
    tokens.chain(keys)
}

impl Shape {
    /// The token whose prefix is at `at`, unless that is within a word or too little follows it.
    fn token_at(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        if text[..at].last().is_some_and(is_token_byte) {
            return None;
        }
        let after_prefix = at + self.prefix.len();
        let length = text[after_prefix..].iter().take_while(|byte| is_token_byte(byte)).count();
        if length >= self.min_length { Some(at..after_prefix + length) } else { None }
    }
}

fn is_token_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

/// The key whose mark is at `at`, up to its closing line. The mark in that line starts no other.
fn private_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    const LONGEST_LABEL: usize = 24;
    const LONGEST_KEY: usize = 16 << 10;
    let label = &text[at.saturating_sub(LONGEST_LABEL)..at];
    let is_closing_line = memmem::rfind(label, b"END ") > memmem::rfind(label, b"BEGIN ");
    if is_closing_line {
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
