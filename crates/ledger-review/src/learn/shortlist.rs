//! Picks the few skills that a candidate may belong to.

use std::collections::{BTreeMap, BTreeSet};

use super::similarity::word_stems;

pub(super) const LENGTH: usize = 5;
/// A word in the name or the description counts as this many in the body.
const WEIGHT_OF_THE_HEAD: f64 = 4.0;
/// The usual constants of the ranking function BM25: how soon more of one word stops counting, and how much a long text is
/// held back.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;

/// How often a skill has each word.
#[derive(Default)]
pub(super) struct Words {
    counts: BTreeMap<String, f64>,
    total: f64,
}

impl Words {
    pub(super) fn of(name: &str, description: &str, body: &str) -> Self {
        let mut words = Self::default();
        for (text, weight) in [(name, WEIGHT_OF_THE_HEAD), (description, WEIGHT_OF_THE_HEAD), (body, 1.0)] {
            for stem in word_stems(text) {
                *words.counts.entry(stem).or_default() += weight;
                words.total += weight;
            }
        }
        words
    }
}

/// How well each of `skills` matches `candidate`, by BM25. A word counts the more, the fewer skills have it.
pub(super) fn relevance(candidate: &Words, skills: &[&Words]) -> Vec<f64> {
    let number = skills.len() as f64;
    let usual_total = skills.iter().map(|skill| skill.total).sum::<f64>().max(1.0) / number;
    let mut scores = vec![0.0; skills.len()];
    for (word, own_count) in &candidate.counts {
        let having = skills.iter().filter(|skill| skill.counts.contains_key(word)).count() as f64;
        let rarity = (1.0 + (number - having + 0.5) / (having + 0.5)).ln();
        for (score, skill) in scores.iter_mut().zip(skills) {
            let Some(count) = skill.counts.get(word) else { continue };
            let damping = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * skill.total / usual_total);
            *score += own_count.sqrt() * rarity * count / (count + damping);
        }
    }
    scores
}

/// The indexes of the scores above zero, the highest first.
pub(super) fn ranked(scores: &[f64]) -> Vec<usize> {
    let mut indexes: Vec<_> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
    indexes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    indexes
}

/// The best of two rankings, taken from each in turn.
pub(super) fn interleaved(first: &[usize], second: &[usize]) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    let in_turn = (0..LENGTH).flat_map(|rank| [first.get(rank), second.get(rank)]).flatten();
    in_turn.copied().filter(|index| seen.insert(*index)).take(LENGTH).collect()
}
