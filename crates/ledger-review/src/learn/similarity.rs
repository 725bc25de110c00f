//! How alike two descriptions are, from 0 to 1.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Error, Result};

use super::model::Embedder;

const FILLER_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "by", "for", "from", "how", "in", "into", "is", "it", "its", "of", "on",
    "or", "that", "the", "this", "to", "use", "used", "user", "when", "with", "you", "your",
];
/// From here on come the scripts of China, Japan and Korea.
const FIRST_CJK_CHARACTER: char = '\u{2e80}';

/// The scores from which a candidate and its nearest skill are treated in some way.
pub(super) struct Thresholds {
    /// The skill is named in the reason.
    pub(super) mention: f64,
    pub(super) merge: f64,
    pub(super) discard: f64,
}

/// Compares by embeddings if there is an embedder, and else by shared words.
pub(super) struct Similarity<'a> {
    embedder: Option<&'a dyn Embedder>,
    /// The embedding of each text that has been seen.
    vectors: BTreeMap<String, Vec<f64>>,
}

impl<'a> Similarity<'a> {
    pub(super) fn new(embedder: Option<&'a dyn Embedder>) -> Self {
        Self { embedder, vectors: BTreeMap::new() }
    }

    pub(super) fn thresholds(&self) -> Thresholds {
        match self.embedder {
            Some(_) => Thresholds { mention: 0.375, merge: 0.75, discard: 0.90 },
            None => Thresholds { mention: 0.25, merge: 0.50, discard: 0.85 },
        }
    }

    /// How alike `text` is to each of `others`.
    pub(super) fn scores(&mut self, text: &str, others: &[&str]) -> Result<Vec<f64>> {
        let Some(embedder) = self.embedder else {
            let words = word_stems(text);
            return Ok(others.iter().map(|other| cosine_of_sets(&words, &word_stems(other))).collect());
        };
        let distinct: BTreeSet<&str> = others.iter().copied().chain([text]).collect();
        let unseen: Vec<_> =
            distinct.into_iter().filter(|text| !self.vectors.contains_key(*text)).map(String::from).collect();
        let vectors = embedder.embed(&unseen)?;
        self.vectors.extend(unseen.into_iter().zip(vectors));
        let score = |other: &&str| match (self.vectors.get(text), self.vectors.get(*other)) {
            (Some(a), Some(b)) if a.len() == b.len() => Ok(cosine_of_vectors(a, b)),
            _ => Err(Error::Invalid("the embeddings are missing, or differ in length".into())),
        };
        others.iter().map(score).collect()
    }
}

/// The words of `text` that carry meaning. In scripts without spaces, each character is a word.
fn word_stems(text: &str) -> BTreeSet<String> {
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

fn cosine_of_vectors(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f64::MIN_POSITIVE)
}
