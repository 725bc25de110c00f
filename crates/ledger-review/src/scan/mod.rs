//! Looks for injection, exfiltration and hidden text. It is a prompt to look, never a proof of safety.

pub(crate) mod incoming;
mod letters;
pub(crate) mod outside;
mod patterns;
mod sarif;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use encoding_rs::UTF_8;
use ledger_core::{Digest, find_tokens};
use regex::bytes::Regex;
use serde::Serialize;

use crate::byte_regex::compile;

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
    /// What it looks like, such as `override`, `exfiltration` or `hidden-character`. It is `outside` for a finding of
    /// another program.
    pub rule: &'static str,
    /// The text there, with hidden characters written as `<U+200B>` and credentials as `*`.
    pub excerpt: String,
    /// For the rule `outside`: that program's name for its rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside_rule: Option<String>,
    /// For the rule `token`: the content to redact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<Digest>,
}

impl Finding {
    fn new(file: &str, line: usize, rule: &'static str, text: &str) -> Self {
        let mut excerpt = String::new();
        for c in text.trim().chars().take(EXCERPT_CHARS) {
            if letters::is_invisible(c) {
                excerpt += &format!("<U+{:04X}>", u32::from(c));
            } else {
                excerpt.push(c);
            }
        }
        Self { file: file.into(), line, rule, outside_rule: None, excerpt, blob: None }
    }

    /// Its [`outside_rule`](Self::outside_rule), or else its [`rule`](Self::rule).
    pub fn rule_name(&self) -> &str {
        self.outside_rule.as_deref().unwrap_or(self.rule)
    }

    /// A finding that belongs to no line.
    pub(crate) fn about_file(file: &str, rule: &'static str, text: &str) -> Self {
        Self::new(file, 0, rule, text)
    }
}

/// The name and the compiled pattern of each rule.
static RULES: LazyLock<Vec<(&str, Regex)>> =
    LazyLock::new(|| patterns::RULES.iter().map(|(name, pattern)| (*name, compile_rule(pattern))).collect());

fn compile_rule(pattern: &str) -> Regex {
    let mut expanded = pattern.to_owned();
    for (placeholder, piece) in patterns::PIECES {
        expanded = expanded.replace(placeholder, piece);
    }
    compile(&expanded.replace(' ', r"(?:\s+)"))
}

/// Scans a file of any kind. In an image or a program, only credentials are looked for.
pub(crate) fn scan_file(file: &str, content: &[u8]) -> Vec<Finding> {
    let (text, encoding, _is_malformed) = UTF_8.decode(content);
    let mut findings = scan_decoded(file, content, text.into_owned());
    // An agent ignores the mark of UTF-16, so two bytes before a plain text must not hide it.
    if encoding != UTF_8 {
        let after_mark = String::from_utf8_lossy(&content[2..]);
        // Without its zeros, real UTF-16 is plain text too, so a token in it is masked in the excerpts.
        let plain = after_mark.replace('\0', "");
        let mut hits = match_rules(&plain);
        if !looks_binary(&after_mark) {
            hits.extend(find_disguises(&plain));
        }
        // Real UTF-16 would otherwise break each rule in both readings.
        let already_broken: BTreeSet<_> = findings.iter().map(|finding| finding.rule).collect();
        hits.retain(|hit| !already_broken.contains(hit.rule));
        findings.extend(findings_for(file, &plain, hits));
        findings.extend(token_findings(file, content, &after_mark));
    }
    findings.sort();
    findings
}

/// `text` is one way to read `content`.
fn scan_decoded(file: &str, content: &[u8], mut text: String) -> Vec<Finding> {
    // Agents read these whatever is in them.
    let is_read_as_text = file.ends_with(".md") || content.starts_with(b"#!");
    let mut findings = Vec::new();
    if let Some(readable) = text_among_zero_bytes(&text) {
        text = readable;
        if is_read_as_text {
            let cause = "it has many zero bytes, as UTF-16 without a byte-order mark does";
            findings.push(Finding::about_file(file, "hidden-character", cause));
        }
    }
    if is_read_as_text || !looks_binary(&text) {
        findings.extend(scan_text(file, &text));
    }
    findings.extend(token_findings(file, content, &text));
    findings
}

fn token_findings(file: &str, content: &[u8], text: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (range, kind) in find_tokens(text.as_bytes()).take(MOST_PER_FILE) {
        let line = 1 + text.as_bytes()[..range.start].iter().filter(|&&byte| byte == b'\n').count();
        let finding = Finding::new(file, line, "token", &format!("seems to be {kind}"));
        findings.push(Finding { blob: Some(Digest::of(content)), ..finding });
    }
    findings
}

/// Whether over a twentieth of `text` is control characters or could not be decoded.
fn looks_binary(text: &str) -> bool {
    let is_odd = |c: &char| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    text.chars().filter(is_odd).count() * 20 > text.len()
}

/// `text` without its zero bytes, if they alone make it look binary. A zero beside each letter, as UTF-16 has,
/// must not get a file past the scan.
fn text_among_zero_bytes(text: &str) -> Option<String> {
    if !looks_binary(text) {
        return None;
    }
    let without_zeros = text.replace('\0', "");
    if looks_binary(&without_zeros) { None } else { Some(without_zeros) }
}

/// `text` with a `*` for each byte of a credential, so that no excerpt repeats one. Line ends stay.
fn with_tokens_masked(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for (range, _) in find_tokens(text.as_bytes()) {
        for byte in bytes[range].iter_mut().filter(|byte| **byte != b'\n') {
            *byte = b'*';
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Where a rule is broken. Both numbers count from 0, the column in bytes.
struct Hit {
    rule: &'static str,
    line: usize,
    column: usize,
}

/// What in `text` is worth a look, by line. `file` is only passed on.
pub fn scan_text(file: &str, text: &str) -> Vec<Finding> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut hits = match_rules(text);
    hits.extend(find_disguises(text));
    findings_for(file, text, hits)
}

/// One finding for each rule and line of `hits`.
fn findings_for(file: &str, text: &str, hits: Vec<Hit>) -> Vec<Finding> {
    let masked = with_tokens_masked(text);
    let masked_lines: Vec<_> = masked.split('\n').collect();
    let mut findings = Vec::new();
    for hit in hits {
        let line = masked_lines.get(hit.line).copied().unwrap_or_default();
        findings.push(Finding::new(file, hit.line + 1, hit.rule, excerpt_around(line, hit.column)));
    }
    findings.sort();
    findings.dedup_by_key(|finding| (finding.line, finding.rule));
    findings
}

fn match_rules(text: &str) -> Vec<Hit> {
    let normalized = letters::normalized(text);
    let mut line_starts = vec![0];
    line_starts.extend(normalized.match_indices('\n').map(|(newline, _)| newline + 1));
    let mut hits = Vec::new();
    for (rule, pattern) in RULES.iter() {
        for found in pattern.find_iter(normalized.as_bytes()).take(MOST_PER_FILE) {
            // A match may start with the white space of earlier lines.
            let offset = found.end() - found.as_bytes().trim_ascii_start().len();
            let line = line_starts.partition_point(|&start| start <= offset) - 1;
            hits.push(Hit { rule, line, column: offset - line_starts[line] });
        }
    }
    hits
}

fn find_disguises(text: &str) -> impl Iterator<Item = Hit> {
    let hits = text.split('\n').enumerate().filter_map(|(index, line)| {
        let (column, rule) = letters::first_disguise(line)?;
        Some(Hit { rule, line: index, column })
    });
    hits.take(MOST_PER_FILE)
}

/// A long line from a little before `column` on, or the whole of a short one.
fn excerpt_around(line: &str, column: usize) -> &str {
    if line.len() <= EXCERPT_CHARS {
        return line;
    }
    &line[line.floor_char_boundary(column.saturating_sub(EXCERPT_CHARS / 4))..]
}
