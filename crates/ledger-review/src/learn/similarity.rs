//! How alike two descriptions are, from 0 to 1.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Error, Result};

use crate::Embedder;

const FILLERS: &str = "a an and are as at be by for from how in into is it its of on or that the this to use used user when with you your";

pub(super) struct Similarity<'a> {
    embedder: Option<&'a dyn Embedder>,
    vectors: BTreeMap<String, Vec<f64>>,
}

/// Scripts without spaces count by the character.
fn words(text: &str) -> BTreeSet<String> {
    let spaced: String =
        text.to_lowercase().chars().flat_map(|c| if c >= '\u{2e80}' { vec![' ', c, ' '] } else { vec![c] }).collect();
    let words = spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && FILLERS.split(' ').all(|filler| filler != *word));
    let stem = |word: &str| {
        ["ing", "ed", "es", "s", "e"]
            .iter()
            .find_map(|end| word.strip_suffix(end).filter(|stem| stem.len() > 2))
            .unwrap_or(word)
            .to_owned()
    };
    words.map(stem).collect()
}

impl<'a> Similarity<'a> {
    pub(super) fn new(embedder: Option<&'a dyn Embedder>) -> Self {
        Self { embedder, vectors: BTreeMap::new() }
    }

    /// From the first a candidate is merged, and from the second discarded.
    pub(super) fn thresholds(&self) -> (f64, f64) {
        if self.embedder.is_some() { (0.75, 0.90) } else { (0.50, 0.85) }
    }

    /// How alike `text` is to each of `others`.
    pub(super) fn scores(&mut self, text: &str, others: &[&str]) -> Result<Vec<f64>> {
        let Some(embedder) = self.embedder else {
            let own = words(text);
            let score = |other: BTreeSet<_>| {
                own.intersection(&other).count() as f64 / ((own.len() * other.len()).max(1) as f64).sqrt()
            };
            return Ok(others.iter().map(|other| score(words(other))).collect());
        };
        let new: BTreeSet<_> = others
            .iter()
            .chain([&text])
            .filter(|text| !self.vectors.contains_key(**text))
            .map(|text| text.to_string())
            .collect();
        let new = Vec::from_iter(new);
        self.vectors.extend(new.iter().cloned().zip(embedder.embed(&new)?));
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let score = |other: &&str| match (self.vectors.get(text), self.vectors.get(*other)) {
            (Some(a), Some(b)) if a.len() == b.len() => {
                Ok(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f64::MIN_POSITIVE))
            }
            _ => Err(Error::Invalid("the embeddings are missing, or differ in length".into())),
        };
        others.iter().map(score).collect()
    }
}
