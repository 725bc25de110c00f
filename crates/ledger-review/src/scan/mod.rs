//! Looks for injection, exfiltration and hidden text. It is a prompt to look, never a proof of safety.

mod letters;
mod patterns;

use std::sync::LazyLock;

use ledger_core::{Digest, find_tokens};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

const EXCERPT_CHARS: usize = 140;
/// More would only bury the other files' findings.
const MOST_PER_FILE: usize = 50;

/// One place worth a look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The file's path in its root.
    pub file: String,
    /// From 1, or 0 for the file as a whole.
    pub line: usize,
    /// What it looks like, such as `override`, `exfiltration` or `hidden-character`.
    pub rule: &'static str,
    /// The text there, with hidden characters written as `<U+200B>` and credentials as `*`.
    pub excerpt: String,
    /// For the rule `token`: the content to redact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<Digest>,
}

impl Finding {
    pub(crate) fn new(file: &str, line: usize, rule: &'static str, text: &str) -> Self {
        let shown = |c: char| if letters::is_invisible(c) { format!("<U+{:04X}>", u32::from(c)) } else { c.into() };
        Self {
            file: file.into(),
            line,
            rule,
            excerpt: text.trim().chars().take(EXCERPT_CHARS).map(shown).collect(),
            blob: None,
        }
    }
}

/// Compiles a pattern of this crate's own, for bytes.
#[allow(clippy::expect_used, reason = "the patterns are constants, and a test runs each")]
pub(crate) fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

static RULES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let expand =
        |pattern: &str| patterns::PIECES.iter().fold(pattern.to_owned(), |all, (name, piece)| all.replace(name, piece));
    patterns::RULES.iter().map(|(name, pattern)| (*name, compile(&expand(pattern).replace(' ', r"(?:\s+)")))).collect()
});

/// An image or a program is passed over. A few odd bytes do not make a text one.
pub(crate) fn scan_file(file: &str, content: &[u8]) -> Vec<Finding> {
    let text = ledger_fs::decode_text(content, file).unwrap_or_else(|_| String::from_utf8_lossy(content).into());
    let odd =
        text.chars().filter(|&c| c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace())).count();
    let is_read_as_text = file.ends_with(".md") || content.starts_with(b"#!");
    let mut findings = if odd * 20 > text.len() && !is_read_as_text { Vec::new() } else { scan_text(file, &text) };
    for (range, kind) in find_tokens(text.as_bytes()).take(MOST_PER_FILE) {
        let line = 1 + text.as_bytes()[..range.start].iter().filter(|&&byte| byte == b'\n').count();
        findings.push(Finding {
            blob: Some(Digest::of(content)),
            ..Finding::new(file, line, "token", &format!("seems to be {kind}"))
        });
    }
    findings.sort();
    findings
}

/// `text` with a `*` for each byte of a credential, so that no excerpt repeats one. Line ends stay.
fn without_tokens(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for (range, _) in find_tokens(text.as_bytes()) {
        for byte in bytes[range].iter_mut().filter(|byte| **byte != b'\n') {
            *byte = b'*';
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// What in `text` is worth a look, by line. `file` is only passed on.
pub fn scan_text(file: &str, text: &str) -> Vec<Finding> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let (lines, plain): (Vec<_>, _) = (text.split('\n').collect(), letters::plain(text));
    let starts: Vec<_> = [0].into_iter().chain(plain.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let masked = without_tokens(text);
    let shown_lines: Vec<_> = masked.split('\n').collect();
    let finding = |index: usize, column: usize, rule| {
        let line = shown_lines.get(index).copied().unwrap_or_default();
        let start = line.floor_char_boundary(column.saturating_sub(EXCERPT_CHARS / 4));
        Finding::new(file, index + 1, rule, &line[if line.len() > EXCERPT_CHARS { start } else { 0 }..])
    };
    let mut findings = Vec::new();
    for (rule, pattern) in RULES.iter() {
        for found in pattern.find_iter(plain.as_bytes()).take(MOST_PER_FILE) {
            let at = found.end() - found.as_bytes().trim_ascii_start().len();
            let index = starts.partition_point(|&start| start <= at) - 1;
            findings.push(finding(index, at - starts[index], *rule));
        }
    }
    let disguised = lines.iter().enumerate().filter_map(|(index, line)| Some((index, letters::disguise(line)?)));
    findings.extend(disguised.take(MOST_PER_FILE).map(|(index, (column, rule))| finding(index, column, rule)));
    findings.sort();
    findings.dedup_by_key(|finding| (finding.line, finding.rule));
    findings
}
