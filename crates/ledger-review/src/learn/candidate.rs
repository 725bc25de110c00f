//! What is reported of each skill that the model proposes.

use serde::Serialize;

use crate::display::display_as_in_json;

/// What became of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It is a draft of a new skill.
    Added,
    /// It went into a draft together with a skill or draft that it resembles.
    Merged,
    /// It says nothing new, or is one too many.
    Discarded,
    /// The scan found something in it.
    Rejected,
    /// It is no valid skill.
    Invalid,
}

display_as_in_json!(Verdict);

/// One document of the model's reply.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The name that it gave itself, if it is valid.
    pub name: Option<String>,
    /// What became of it.
    pub verdict: Verdict,
    /// `drafts:<name>`, if it was added or merged.
    pub draft: Option<String>,
    /// Why.
    pub reason: String,
}
