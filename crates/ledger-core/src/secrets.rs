//! Shapes of well-known credentials.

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

/// What kind of credential `text` seems to hold, if any.
pub(crate) fn token_in(text: &[u8]) -> Option<&'static str> {
    let is_token_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let occurs = |start: &str, least: usize| {
        memmem::find_iter(text, start).any(|at| {
            text[..at].last().is_none_or(|byte| !is_token_byte(&byte))
                && text[at + start.len()..].iter().take_while(is_token_byte).count() >= least
        })
    };
    SHAPES.iter().find(|(start, least, _)| occurs(start, *least)).map(|(_, _, what)| *what)
}
