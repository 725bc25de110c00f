//! The notices that wait for the end of a turn in an agent that can show them. Each is shown once.

use std::time::Duration;

use ledger_core::{State, Timestamp};
use ledger_fs::Store;
use ledger_review::locks::has_draft;
use serde::{Deserialize, Serialize};

use super::new_gaps::KnownGaps;
use super::notice::{Notice, Subject};
use crate::error::Result;
use crate::handle::Skledger;
use crate::saved::Saved;
use crate::wording::count;

const MOST_WAITING: usize = 50;
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 86_400);
/// The others wait for the next turn.
const MOST_SHOWN_AT_ONCE: usize = 5;

/// Oldest first, each with the time when it was raised, in microseconds since 1970.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Waiting(Vec<(i64, Notice)>);

impl Saved for Waiting {
    const NAME: &str = "notices";
}

impl Skledger {
    pub(super) fn keep_for_a_session(&self, store: &Store, notice: Notice) -> Result<()> {
        let now = self.clock()?.now();
        let notice = Notice { entries: Vec::new(), ..notice };
        Ok(Waiting::edit(store, |Waiting(notices)| {
            notices.retain(|(_, other)| other.subject != notice.subject);
            notices.push((now.as_micros(), notice));
            make_room(notices);
        })?)
    }

    /// Gives `show` the text of the notices that still matter, if there are any. They are forgotten afterwards.
    pub(crate) fn show_waiting_notices(&self, store: &Store, state: &State, show: impl FnOnce(String)) -> Result<()> {
        if !Waiting::path(store).exists() {
            return Ok(());
        }
        let now = self.clock()?.now();
        let gaps = KnownGaps::load(store);
        Ok(Waiting::edit(store, |Waiting(notices)| {
            notices.retain(|(raised, notice)| {
                Timestamp::from_micros(*raised) > now.minus(LONGEST_WAIT) && still_matters(notice, state, &gaps)
            });
            // The kinds are in the order of their urgency.
            notices.sort_by_key(|(_, notice)| notice.kind as u8);
            let shown = notices.drain(..MOST_SHOWN_AT_ONCE.min(notices.len()));
            let mut lines: Vec<_> = shown.map(|(_, notice)| notice.as_sentence()).collect();
            if !notices.is_empty() {
                lines.push(format!("skledger: after the next turn, {} more.", count(notices.len(), "notice")));
            }
            if !lines.is_empty() {
                show(lines.join("\n"));
            }
        })?)
    }
}

/// Drops the oldest notice of the commonest kind, so that a hundred tokens cannot push out one mass deletion.
fn make_room(notices: &mut Vec<(i64, Notice)>) {
    if notices.len() <= MOST_WAITING {
        return;
    }
    let others_like = |notice: &Notice| notices.iter().filter(|(_, other)| other.kind == notice.kind).count();
    let oldest_last = notices.iter().enumerate().rev();
    if let Some((index, _)) = oldest_last.max_by_key(|(_, (_, notice))| others_like(notice)) {
        notices.remove(index);
    }
}

fn still_matters(notice: &Notice, state: &State, gaps: &KnownGaps) -> bool {
    match &notice.subject {
        Subject::Deletions(batch) => {
            let mut deleted = state.skills().into_iter().filter(|skill| skill.deleted);
            deleted.any(|skill| state.deletion(&skill).is_some_and(|entry| entry.batch == *batch))
        }
        Subject::Drafts(drafts) => drafts.iter().any(|draft| has_draft(state, draft)),
        Subject::Secret(blob) => !state.is_redacted(blob),
        Subject::Gap(key) => gaps.has(key),
        Subject::Event(_) => true,
    }
}
