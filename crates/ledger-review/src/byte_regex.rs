//! Regular expressions on bytes, which need none of the tables of Unicode.

use regex::bytes::{Regex, RegexBuilder};

/// Only for this crate's own patterns.
#[allow(clippy::expect_used, reason = "the patterns are constants, and a test runs each")]
pub(crate) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

pub(crate) fn replace_all(pattern: &Regex, text: &str, replacement: &str) -> String {
    String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), replacement.as_bytes())).into()
}
