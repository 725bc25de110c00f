//! Decides what becomes of each document in the model's reply. Nothing is written here.

use ledger_core::{Manifest, Result};

use super::candidate::{Candidate, Verdict};
use super::choice::{Choice, Thresholds};
use super::known::KnownSkill;
use super::model::{Model, ask};
use super::secrets::without_tokens;
use super::similarity::Similarity;
use super::{front_matter, prompt, reply, shortlist};
use crate::scan::scan_text;
use crate::trust::Trust;
use crate::trust::labels::Place;
use crate::trust::record::DRAFTS;

const MOST_CANDIDATES: usize = 5;
/// Models tend to sum up a skill of this size instead of adding to it.
const LONG_SKILL_BYTES: usize = 2000;

/// The candidates of one reply, and the skills as those have changed them so far.
pub(super) struct Judge<'a> {
    pub(super) model: &'a dyn Model,
    pub(super) similarity: Similarity<'a>,
    pub(super) thresholds: Thresholds,
    /// Whether the model is asked for its choice. If not, the thresholds decide alone.
    pub(super) asks_the_model: bool,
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

impl<'a> Judge<'a> {
    /// `index` is the document's place in the reply.
    pub(super) fn judge(&mut self, index: usize, document: &str) -> Result<Candidate> {
        let text = without_tokens(document);
        let manifest = reply::parse_candidate(&text);
        let name = manifest.as_ref().ok().map(|manifest| manifest.name.clone());
        let decision = if index >= MOST_CANDIDATES {
            Judgement::no_draft(Verdict::Discarded, format!("only {MOST_CANDIDATES} candidates are taken"))
        } else {
            match manifest {
                Ok(manifest) => self.judge_valid(&text, &manifest)?,
                Err(cause) => Judgement::no_draft(Verdict::Invalid, cause.to_string()),
            }
        };
        tracing::debug!(index, verdict = %decision.verdict, "judged a candidate");
        let draft = decision.draft_name.map(|name| format!("{DRAFTS}:{name}"));
        Ok(Candidate { name, verdict: decision.verdict, draft, reason: decision.reason })
    }

    fn judge_valid(&mut self, as_written: &str, manifest: &Manifest) -> Result<Judgement> {
        // Quoting hides some characters from the scan, and unquoting brings others out.
        let text = front_matter::document(&manifest.fields, &manifest.body);
        if let Some(finding) = [scan_text("", as_written), scan_text("", &text)].concat().first() {
            return Ok(Judgement::no_draft(Verdict::Rejected, format!("{} on line {}", finding.rule, finding.line)));
        }
        let candidate = KnownSkill::new(text, None, None)?;
        let descriptions: Vec<_> = self.known.iter().map(|known| known.description.as_str()).collect();
        let scores = self.similarity.scores(&candidate.description, &descriptions)?;
        let shortlist = self.shortlist(&candidate, &scores);
        let Some(&nearest) = shortlist.first() else {
            return Ok(self.add(candidate, "there is nothing like it".into()));
        };

        let by_thresholds = self.thresholds.choose(scores[nearest]);
        // No model overrules a person who has decided against a skill like it.
        let is_decided = by_thresholds != Choice::Add && self.known[nearest].is_blocked_or_held();
        let by_model =
            if self.asks_the_model && !is_decided { self.ask_for_choice(&candidate, &shortlist)? } else { None };
        let choice = by_model.unwrap_or(by_thresholds);
        let index = match choice {
            Choice::Add => nearest,
            Choice::Merge(place) | Choice::Discard(place) => shortlist[place],
        };
        let other = self.known[index].full_name();
        let reason = match by_model {
            None => format!("similarity {:.2} to {other}", scores[index]),
            Some(Choice::Add) => format!("the model finds it new; the nearest is {other}"),
            Some(Choice::Merge(_)) => format!("the model finds that it adds to {other}"),
            Some(Choice::Discard(_)) => format!("the model finds nothing new in it; it is like {other}"),
        };
        match choice {
            Choice::Add => Ok(self.add(candidate, reason)),
            Choice::Merge(_) => self.merge_if_allowed(index, candidate, reason),
            Choice::Discard(_) => Ok(Judgement::no_draft(Verdict::Discarded, reason)),
        }
    }

    /// The indexes of the known skills that are most like `candidate`. The first has the highest of the `scores`.
    fn shortlist(&self, candidate: &KnownSkill<'_>, scores: &[f64]) -> Vec<usize> {
        let words: Vec<_> = self.known.iter().map(|known| &known.words).collect();
        let by_words = shortlist::ranked(&shortlist::relevance(&candidate.words, &words));
        let mut by_description = shortlist::ranked(scores);
        if self.similarity.embeddings.is_none() {
            // The words of the descriptions are in the other ranking too, which weighs them better.
            by_description.truncate(1);
        }
        shortlist::interleaved(&by_description, &by_words)
    }

    fn ask_for_choice(&self, candidate: &KnownSkill<'_>, shortlist: &[usize]) -> Result<Option<Choice>> {
        let skills = || shortlist.iter().map(|&index| &self.known[index]);
        let texts: Vec<_> = skills().map(|skill| (skill.full_name(), without_tokens(&skill.text))).collect();
        let answer = ask(self.model, prompt::CHOOSE, &prompt::choice_input(&texts, &candidate.text))?;
        Ok(Choice::in_reply(&answer, &skills().map(KnownSkill::names).collect::<Vec<_>>()))
    }

    fn add(&mut self, candidate: KnownSkill<'a>, reason: String) -> Judgement {
        let draft_name = Some(self.free_draft_name(&candidate.name));
        self.known.push(KnownSkill { draft_name: draft_name.clone(), ..candidate });
        Judgement { verdict: Verdict::Added, draft_name, reason }
    }

    fn merge_if_allowed(&mut self, index: usize, candidate: KnownSkill<'a>, reason: String) -> Result<Judgement> {
        // What resembles a skill goes into the draft that already waits to replace it.
        let index = self.known.iter().position(|other| other.is_draft_for(&self.known[index])).unwrap_or(index);
        let old = &self.known[index];
        if old.is_blocked_or_held() {
            return Ok(Judgement::no_draft(Verdict::Discarded, format!("{reason}, which is blocked or held")));
        }
        if !self.may_merge {
            return Ok(Judgement::no_draft(Verdict::Discarded, format!("{reason}, and merging is off")));
        }
        let obstacle = match front_matter::restricting_key(&old.manifest.fields) {
            Some(key) => format!("its `{key}`"),
            None if Manifest::check_name(&old.name).is_err() => "its name".into(),
            None => return self.merge_into(index, &candidate.text, reason),
        };
        Ok(self.add(candidate, format!("{reason}, but no draft could keep {obstacle}")))
    }

    /// Asks the model to merge `candidate` into the known skill at `index`.
    fn merge_into(&mut self, index: usize, candidate: &str, mut reason: String) -> Result<Judgement> {
        let old = &self.known[index];
        let input = prompt::merge_input(&without_tokens(&old.text), candidate);
        let answer = without_tokens(&ask(self.model, prompt::MERGE, &input)?);
        let text = match merged_document(&answer, old) {
            Ok(text) => text,
            Err(cause) => {
                return Ok(Judgement::no_draft(Verdict::Invalid, format!("merged with {}: {cause}", old.full_name())));
            }
        };
        // What the scan finds in the old skill too is not the merge's fault.
        let as_a_draft = front_matter::document(&old.manifest.fields, &old.manifest.body);
        let old_findings = [scan_text("", &old.text), scan_text("", &as_a_draft)].concat();
        for finding in scan_text("", &text) {
            if !old_findings.iter().any(|old_finding| old_finding.excerpt == finding.excerpt) {
                let reason = format!("merged with {}: {} on line {}", old.full_name(), finding.rule, finding.line);
                return Ok(Judgement::no_draft(Verdict::Rejected, reason));
            }
        }
        let moved = front_matter::foreign_keys(&old.manifest.fields);
        if !moved.is_empty() {
            reason += &format!("; moved under metadata: {}", moved.join(", "));
        }
        if old.text.len() > LONG_SKILL_BYTES && text.len() < old.text.len() / 2 {
            reason += &format!("; it shrinks from {} to {} bytes", old.text.len(), text.len());
        }
        let draft_name = Some(old.existing_draft_name().unwrap_or_else(|| self.free_draft_name(&old.name)));
        self.known[index] = KnownSkill::new(text, old.standing, draft_name.clone())?;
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

/// The model's description and body, with the name of `old`, its other fields and its next version.
fn merged_document(answer: &str, old: &KnownSkill<'_>) -> Result<String> {
    let merged = reply::merged_manifest(answer, &old.manifest.body)?;
    let mut fields = front_matter::with_next_version(&old.manifest.fields);
    fields["name"] = old.name.clone().into();
    fields["description"] = merged.description.into();
    let text = front_matter::document(&fields, &merged.body);
    Manifest::parse(text.as_bytes())?;
    Ok(text)
}
