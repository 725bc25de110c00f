//! How alike two descriptions are, from 0 to 1.

use std::collections::BTreeSet;

use ledger_core::Result;

use super::choice::Thresholds;
use super::embeddings::Embeddings;

const FILLER_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "how", "in", "into", "is", "it", "its", "of", "on",
    "or", "that", "the", "this", "to", "use", "used", "user", "when", "with", "you", "your",
];
/// From here on come the scripts of China, Japan and Korea.
const FIRST_CJK_CHARACTER: char = '\u{2e80}';

/// Compares by embeddings if there are any, and else by shared words.
pub(super) struct Similarity<'a> {
    pub(super) embeddings: Option<Embeddings<'a>>,
}

impl Similarity<'_> {
    /// One that is set takes the other's default along where the two would cross.
    pub(super) fn thresholds(&self, merge: Option<f64>, discard: Option<f64>) -> Thresholds {
        let (usual_merge, usual_discard): (f64, f64) =
            if self.embeddings.is_some() { (0.75, 0.90) } else { (0.50, 0.85) };
        Thresholds {
            merge: merge.unwrap_or(usual_merge),
            discard: discard.unwrap_or(usual_discard.max(merge.unwrap_or_default())),
        }
    }

    /// How alike `text` is to each of `others`.
    pub(super) fn scores(&mut self, text: &str, others: &[&str]) -> Result<Vec<f64>> {
        if let Some(embeddings) = &mut self.embeddings {
            return embeddings.cosines(text, others);
        }
        let set_of = |text: &str| BTreeSet::from_iter(word_stems(text));
        let words = set_of(text);
        Ok(others.iter().map(|other| cosine_of_sets(&words, &set_of(other))).collect())
    }
}

/// The words of `text` that carry meaning. In scripts without spaces, each character is a word.
pub(super) fn word_stems(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.to_lowercase().chars() {
        if c >= FIRST_CJK_CHARACTER {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !FILLER_WORDS.contains(word)).map(|word| stem(word).to_owned()).collect()
}

/// `word` without an English ending, if enough of it is left.
fn stem(word: &str) -> &str {
    for ending in ["ing", "ed", "es", "s", "e"] {
        if let Some(stem) = word.strip_suffix(ending)
            && stem.len() > 2
        {
            return stem;
        }
    }
    word
}

fn cosine_of_sets(a: &BTreeSet<String>, b: &BTreeSet<String>) -> f64 {
    let shared = a.intersection(b).count();
    shared as f64 / ((a.len() * b.len()).max(1) as f64).sqrt()
}
