//! One notice, and its words. Names and paths are anybody's, so each is quoted and cut short. No content is ever in one.

use std::collections::BTreeSet;

use ledger_core::{Digest, EntryId, MassDeletion, Token};
use ledger_review::Learned;
use serde::{Deserialize, Serialize};

use crate::shell::{CommandPrefix, shell_word};
use crate::wording::count;

const LONGEST_NAME: usize = 80;
const LONGEST_SENTENCE: usize = 300;
const MOST_NAMES: usize = 5;
const MOST_ENTRIES: usize = 500;

/// What `notify.command` gets as `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    MassDeletion,
    TakenBack,
    Contested,
    BlockedSkill,
    Token,
    Gap,
    Draft,
    Changes,
}

/// What a notice is about. A newer one about the same replaces it, and it is dropped once that has been dealt with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Subject {
    /// The deletions of this batch.
    Deletions(String),
    /// These drafts, as `drafts:NAME`.
    Drafts(Vec<String>),
    /// The blob that holds a token.
    Secret(Digest),
    /// A gap, by its key.
    Gap(String),
    /// Something that has happened, and stays worth telling whatever comes after. The text tells it from others.
    Event(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub(crate) kind: Kind,
    pub(crate) subject: Subject,
    /// One sentence, without its full stop.
    pub(crate) summary: String,
    pub(crate) entries: Vec<EntryId>,
    /// What `undo` does, such as `To bring them back`.
    pub(crate) purpose: String,
    /// The command to type.
    pub(crate) undo: String,
}

impl Notice {
    pub(super) fn of_mass_deletion(deletion: &MassDeletion, prefix: &CommandPrefix) -> Self {
        let names: Vec<_> = deletion.skills.iter().map(|(root, skill)| format!("{root}:{skill}")).collect();
        Self {
            kind: Kind::MassDeletion,
            subject: Subject::Deletions(deletion.batch.clone()),
            summary: format!("{} deleted at once: {}", count(names.len(), "skill"), quoted_names(&names)),
            entries: deletion.entries.clone(),
            purpose: "To bring them back".into(),
            undo: prefix.command(&format!("undo --batch {} --only-deletions", shell_word(&deletion.batch))),
        }
    }

    pub(super) fn of_token(token: &Token, prefix: &CommandPrefix) -> Self {
        let file = quoted(&format!("{}:{}", token.root, token.path));
        Self {
            kind: Kind::Token,
            subject: Subject::Secret(token.blob),
            summary: format!("line {} of {file} seems to hold {}, and is now recorded", token.line, token.kind),
            entries: vec![token.entry.clone()],
            purpose: "Change it and take it out of the file. To erase it from history".into(),
            undo: prefix.command(&format!("redact {}", token.blob.short())),
        }
    }

    /// `None` if nothing was drafted.
    pub(crate) fn of_drafts(learned: &Learned, prefix: &CommandPrefix) -> Option<Self> {
        let drafts = BTreeSet::from_iter(learned.candidates.iter().filter_map(|candidate| candidate.draft.clone()));
        let drafts = Vec::from_iter(drafts);
        let (purpose, command) = match &drafts[..] {
            [] => return None,
            [only] => ("To review it", format!("trust approve {}", shell_word(only))),
            _ => ("To list them", "trust list".into()),
        };
        Some(Self {
            kind: Kind::Draft,
            summary: format!("learned {} from a session: {}", count(drafts.len(), "draft"), quoted_names(&drafts)),
            subject: Subject::Drafts(drafts),
            entries: learned.entries.iter().map(|entry| entry.id.clone()).collect(),
            purpose: purpose.into(),
            undo: prefix.command(&command),
        })
    }

    /// For an agent's session.
    pub(super) fn as_sentence(&self) -> String {
        format!("skledger: {}. {}: {}", self.summary, self.purpose, self.undo)
    }

    /// For `notify.command`.
    pub(super) fn as_json_line(&self) -> String {
        #[derive(Serialize)]
        struct Json<'a> {
            kind: Kind,
            summary: &'a str,
            entries: &'a [EntryId],
            undo: &'a str,
        }
        let json = Json { kind: self.kind, summary: &self.summary, entries: &self.entries, undo: &self.undo };
        serde_json::to_string(&json).unwrap_or_default() + "\n"
    }

    /// The files that keep notices stay small.
    pub(super) fn with_few_entries(mut self) -> Self {
        self.entries.truncate(MOST_ENTRIES);
        self
    }
}

/// A name or a path in quotes, on one line, and with nothing in it that cannot be seen.
pub(crate) fn quoted(name: &str) -> String {
    quoted_start(name, LONGEST_NAME)
}

/// Like [`quoted`], for a message that may have names in it.
pub(crate) fn quoted_sentence(text: &str) -> String {
    quoted_start(text, LONGEST_SENTENCE)
}

fn quoted_start(text: &str, most_characters: usize) -> String {
    let mut start: String = text.chars().take(most_characters).collect();
    if start.len() < text.len() {
        start.push('…');
    }
    format!("{start:?}")
}

/// `"a", "b" and 3 more`.
pub(crate) fn quoted_names(names: &[String]) -> String {
    let first: Vec<_> = names.iter().take(MOST_NAMES).map(|name| quoted(name)).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        others => format!("{} and {others} more", first.join(", ")),
    }
}
