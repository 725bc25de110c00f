//! Where a line comes from, in a few words.

use skledger::{BlameNote, BlamedLine};

use super::entry::{short_id, writer};
use super::time;

pub(crate) const OR_EARLIER: &str =
    "a line whose entry is marked with ^ may be older: the version before that entry is redacted or lost";

#[derive(Default)]
pub(crate) struct Source {
    pub(crate) id: String,
    pub(crate) day: String,
    pub(crate) who: String,
}

impl Source {
    pub(crate) fn of(line: &BlamedLine) -> Self {
        let mut id = line.id.as_ref().map_or("", short_id).to_owned();
        let mut day = line.ts.as_ref().map(|ts| time::shown(ts, time::DAY)).unwrap_or_default();
        let mut who = writer(&line.actor, line.agent.as_deref(), line.uncertain);
        match line.note {
            Some(BlameNote::OrEarlier) => id.insert(0, '^'),
            // Whoever began the tracking did not write what was there.
            Some(BlameNote::Baseline) => who = "baseline".into(),
            Some(BlameNote::Trimmed) => day = "trimmed".into(),
            _ => {}
        }
        if line.id.is_none() && day.is_empty() {
            day = "unrecorded".into();
        }
        Self { id, day, who }
    }
}

pub(crate) fn has_same_source(a: &BlamedLine, b: &BlamedLine) -> bool {
    a.id == b.id && a.note == b.note
}
