//! Decides what becomes of each document in the model's reply. Nothing is written here.

use ledger_core::{Manifest, Result};

use super::candidate::{Candidate, Verdict};
use super::known::KnownSkill;
use super::model::Model;
use super::secrets::without_tokens;
use super::similarity::Similarity;
use super::{prompt, reply};
use crate::scan::scan_text;
use crate::trust::Trust;
use crate::trust::labels::Place;
use crate::trust::record::DRAFTS;

const MOST_CANDIDATES: usize = 5;

/// The candidates of one reply, and the skills as those have changed them so far.
pub(super) struct Judge<'a> {
    pub(super) model: &'a dyn Model,
    pub(super) similarity: Similarity<'a>,
    pub(super) may_merge: bool,
    pub(super) trust: &'a Trust<'a>,
    pub(super) known: Vec<KnownSkill<'a>>,
}

/// A [`Candidate`] without its name.
struct Judgement {
    verdict: Verdict,
    draft_name: Option<String>,
    reason: String,
}

impl Judgement {
    fn no_draft(verdict: Verdict, reason: String) -> Self {
        Self { verdict, draft_name: None, reason }
    }
}

impl Judge<'_> {
    /// `index` is the document's place in the reply.
    pub(super) fn judge(&mut self, index: usize, document: &str) -> Result<Candidate> {
        let text = without_tokens(document);
        let manifest = reply::parse_candidate(&text);
        let name = manifest.as_ref().ok().map(|manifest| manifest.name.clone());
        let decision = if index >= MOST_CANDIDATES {
            Judgement::no_draft(Verdict::Discarded, format!("only {MOST_CANDIDATES} candidates are taken"))
        } else {
            match manifest {
                Ok(manifest) => self.judge_valid(text, manifest)?,
                Err(cause) => Judgement::no_draft(Verdict::Invalid, cause.to_string()),
            }
        };
        tracing::debug!(index, verdict = %decision.verdict, "judged a candidate");
        let draft = decision.draft_name.map(|name| format!("{DRAFTS}:{name}"));
        Ok(Candidate { name, verdict: decision.verdict, draft, reason: decision.reason })
    }

    fn judge_valid(&mut self, text: String, manifest: Manifest) -> Result<Judgement> {
        if let Some(finding) = scan_text("", &text).first() {
            return Ok(Judgement::no_draft(Verdict::Rejected, format!("{} on line {}", finding.rule, finding.line)));
        }
        let descriptions: Vec<_> = self.known.iter().map(|known| known.manifest.description.as_str()).collect();
        let scores = self.similarity.scores(&manifest.description, &descriptions)?;
        let thresholds = self.similarity.thresholds();
        let nearest = scores.into_iter().enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b));
        let Some((index, score)) = nearest.filter(|(_, score)| *score >= thresholds.mention) else {
            return Ok(self.add(text, manifest, "there is nothing like it".into()));
        };
        let reason = format!("similarity {score:.2} to {}", self.known[index].full_name());
        if score < thresholds.merge {
            return Ok(self.add(text, manifest, reason));
        }
        // What resembles a skill goes into the draft that already waits to replace it.
        let index = self.known.iter().position(|other| other.is_draft_for(&self.known[index])).unwrap_or(index);
        if score >= thresholds.discard || !self.may_merge || self.known[index].is_blocked_or_held() {
            return Ok(Judgement::no_draft(Verdict::Discarded, reason));
        }
        self.merge_into(index, &text, reason)
    }

    fn add(&mut self, text: String, manifest: Manifest, reason: String) -> Judgement {
        let draft_name = Some(self.free_draft_name(&manifest.name));
        self.known.push(KnownSkill { text, manifest, standing: None, draft_name: draft_name.clone() });
        Judgement { verdict: Verdict::Added, draft_name, reason }
    }

    /// Asks the model to merge `candidate` into the known skill at `index`.
    fn merge_into(&mut self, index: usize, candidate: &str, reason: String) -> Result<Judgement> {
        let old = &self.known[index];
        let input = prompt::merge_input(&without_tokens(&old.text), candidate);
        let answer = without_tokens(&self.model.complete(prompt::MERGE, &input)?);
        let text = match reply::merged_document(&answer, &old.manifest) {
            Ok(text) => text,
            Err(cause) => {
                return Ok(Judgement::no_draft(Verdict::Invalid, format!("merged with {}: {cause}", old.full_name())));
            }
        };
        // What the scan finds in the old skill too is not the merge's fault.
        let old_findings = scan_text("", &old.text);
        for finding in scan_text("", &text) {
            if !old_findings.iter().any(|old_finding| old_finding.excerpt == finding.excerpt) {
                let reason = format!("merged with {}: {} on line {}", old.full_name(), finding.rule, finding.line);
                return Ok(Judgement::no_draft(Verdict::Rejected, reason));
            }
        }
        let draft_name = Some(old.existing_draft_name().unwrap_or_else(|| self.free_draft_name(&old.manifest.name)));
        let manifest = Manifest::parse(text.as_bytes())?;
        self.known[index] = KnownSkill { text, manifest, standing: old.standing, draft_name: draft_name.clone() };
        Ok(Judgement { verdict: Verdict::Merged, draft_name, reason })
    }

    /// `wish`, with a number if need be, so that no draft overwrites another.
    fn free_draft_name(&self, wish: &str) -> String {
        let is_taken = |name: &str| {
            self.known.iter().any(|known| known.draft_name.as_deref() == Some(name))
                || self.trust.all().iter().any(|other| other.place == Place::Draft && other.skill == name)
        };
        let mut name = wish.to_owned();
        let mut number = 2;
        while is_taken(&name) {
            name = format!("{wish}-{number}");
            number += 1;
        }
        name
    }
}
