//! Shapes of well-known credentials.

use std::ops::Range;

use memchr::memmem;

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
    ("PRIVATE KEY-----", 0, "a private key"),
];

/// Where `text` seems to hold a credential of a well-known shape, and what kind: `a GitHub token`.
pub fn find_tokens(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let is_token_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    SHAPES.iter().flat_map(move |&(start, least, what)| {
        memmem::find_iter(text, start).filter_map(move |at| {
            let begins_a_word = text[..at].last().is_none_or(|byte| !is_token_byte(&byte));
            let rest = begins_a_word.then(|| text[at + start.len()..].iter().take_while(is_token_byte).count())?;
            (rest >= least).then(|| (at..at + start.len() + rest, what))
        })
    })
}
