//! Sums up a turn: an alarm if it has deleted many skills one by one, and with `notify.level = changes` one line on all that
//! it has changed. That level also gives a line on what the watcher has found.

use std::collections::BTreeSet;

use futures::{TryStreamExt, future};
use ledger_agents::HookEvent;
use ledger_core::{Entry, Filter, Ledger, MassDeletion, action};
use ledger_fs::Store;
use serde::{Deserialize, Serialize};

use super::NoticeLevel;
use super::notice::{Kind, Notice, Subject, quoted_names};
use crate::error::Result;
use crate::handle::Skledger;
use crate::saved::Saved;
use crate::shell::shell_word;
use crate::wording::count;

const MOST_SESSIONS: usize = 200;
/// An undo of more entries is named by their session or their batch.
const MOST_IDS_IN_A_COMMAND: usize = 10;

/// For the latest sessions that have changed anything, oldest first: the `seq` up to which that has been told.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ToldSoFar(Vec<(String, u64)>);

impl Saved for ToldSoFar {
    const NAME: &str = "turns";
}

impl Skledger {
    /// `event` ends a turn, and its scan is recorded.
    pub(crate) async fn sum_up_turn(&self, store: &Store, ledger: &Ledger, event: &HookEvent) -> Result<()> {
        let Some(session) = event.session() else { return Ok(()) };
        let told = ToldSoFar::load(store).0.into_iter().find(|(id, _)| id == session).map_or(0, |(_, seq)| seq);
        let mut filter = Filter::default();
        filter.session = Some(session.into());
        let mut entries = entries_after(ledger, filter, told).await?;
        // A child session's turns have ends of their own.
        entries.retain(|entry| entry.session() == Some(session));
        let seqs = || entries.iter().filter_map(|entry| entry.seq);
        let (Some(oldest), Some(newest)) = (seqs().min(), seqs().max()) else { return Ok(()) };
        ToldSoFar::edit(store, |ToldSoFar(sessions)| {
            sessions.retain(|(id, _)| id != session);
            sessions.push((session.into(), newest));
            sessions.drain(..sessions.len().saturating_sub(MOST_SESSIONS));
        })?;

        let entries = changes_still_in_place(entries, &entries_after(ledger, Filter::default(), oldest).await?);
        if let Some(alarm) = self.alarm_for_single_deletions(&entries, session) {
            self.raise(store, alarm);
        }
        if NoticeLevel::of(store) != NoticeLevel::Changes {
            return Ok(());
        }
        let for_many = ("To undo the whole session", format!("undo --session {}", shell_word(session)));
        let writer = event.agent().and_then(ledger_agents::Agent::named).map_or("the agent", |agent| agent.title());
        let Some(notice) = self.notice_of_changes(&entries, Some(writer), for_many) else { return Ok(()) };
        if event.is_of_an_agent_that_shows_notices() {
            self.keep_for_a_session(store, notice.clone())?;
        }
        self.hand_to_the_command(store, notice)
    }

    /// `entries` are those of one turn, newest first. A batch with many deletions has had an alarm of its own.
    fn alarm_for_single_deletions(&self, entries: &[Entry], session: &str) -> Option<Notice> {
        let deletions: Vec<_> = entries.iter().filter(|entry| entry.loses_a_skill()).collect();
        let batches = deletions.chunk_by(|a, b| a.batch == b.batch);
        let untold: usize = batches.map(<[_]>::len).filter(|number| *number < MassDeletion::MANY_SKILLS).sum();
        if untold < MassDeletion::MANY_SKILLS {
            return None;
        }
        let names: Vec<_> = deletions.iter().rev().map(|entry| name_of(entry)).collect();
        Some(Notice {
            kind: Kind::MassDeletion,
            subject: Subject::Deletions(deletions.first()?.batch.clone()),
            summary: format!("{} deleted in one turn: {}", count(names.len(), "skill"), quoted_names(&names)),
            entries: deletions.iter().map(|entry| entry.id.clone()).collect(),
            purpose: "To bring back all that the session has deleted".into(),
            undo: self.command_prefix.command(&format!("undo --session {} --only-deletions", shell_word(session))),
        })
    }

    /// `entries` are what the watcher has just appended, oldest first. What is a session's is told at the end of its turn.
    pub(crate) fn sum_up_watched_changes(&self, store: &Store, entries: &[Entry]) -> Result<()> {
        if NoticeLevel::of(store) != NoticeLevel::Changes {
            return Ok(());
        }
        let unclaimed = entries.iter().rev().filter(|entry| entry.session().is_none()).cloned().collect();
        let changes = changes_still_in_place(unclaimed, entries);
        let Some(newest) = changes.first() else { return Ok(()) };
        let for_many = ("To undo that", format!("undo --batch {}", shell_word(&newest.batch)));
        match self.notice_of_changes(&changes, None, for_many) {
            Some(notice) => self.hand_to_the_command(store, notice),
            None => Ok(()),
        }
    }

    /// `entries` are newest first. `for_many` is the purpose and the arguments of a command that needs no list of them.
    fn notice_of_changes(&self, entries: &[Entry], writer: Option<&str>, for_many: (&str, String)) -> Option<Notice> {
        let newest = entries.first()?;
        let is_surely_theirs =
            |name: &String| entries.iter().any(|entry| name_of(entry) == *name && !entry.is_uncertain());
        let names: BTreeSet<String> = entries.iter().map(name_of).collect();
        let (certain, uncertain): (Vec<_>, Vec<_>) = names.iter().cloned().partition(is_surely_theirs);
        let summary = match (writer, &certain[..], &uncertain[..]) {
            (None, _, _) => format!("changed: {}", quoted_names(&Vec::from_iter(names))),
            (Some(writer), _, []) => format!("{writer} changed {}", quoted_names(&certain)),
            (Some(writer), [], _) => format!("{writer} probably changed {}", quoted_names(&uncertain)),
            (Some(writer), _, _) => {
                format!("{writer} changed {}, and probably {}", quoted_names(&certain), quoted_names(&uncertain))
            }
        };
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.clone()).collect();
        let (purpose, arguments) = if ids.len() > MOST_IDS_IN_A_COMMAND {
            for_many
        } else {
            let words: Vec<_> = ids.iter().map(|id| shell_word(id.as_str())).collect();
            ("To undo that", format!("undo {}", words.join(" ")))
        };
        Some(Notice {
            kind: Kind::Changes,
            subject: Subject::Event(newest.id.to_string()),
            summary,
            entries: ids,
            purpose: purpose.into(),
            undo: self.command_prefix.command(&arguments),
        })
    }
}

/// Newest first.
async fn entries_after(ledger: &Ledger, filter: Filter, seq: u64) -> Result<Vec<Entry>> {
    let entries = ledger.history(filter).await?;
    Ok(entries.try_take_while(|entry| future::ready(Ok(entry.seq > Some(seq)))).try_collect().await?)
}

/// Those of `entries` that changed files, unless git did that, or one of the `later` entries has taken it back.
fn changes_still_in_place(mut entries: Vec<Entry>, later: &[Entry]) -> Vec<Entry> {
    let is_a_take_back = |entry: &Entry| matches!(&*entry.action, action::TAKE_BACK | action::BLOCK);
    let take_backs: Vec<_> = later.iter().filter(|entry| is_a_take_back(entry)).collect();
    let is_taken_back = |entry: &Entry| {
        take_backs.iter().any(|other| {
            other.seq > entry.seq && other.root == entry.root && other.skill_names().any(|name| name == entry.skill)
        })
    };
    entries.retain(|entry| {
        let is_a_change = entry.items().next().is_some() && entry.action != action::BASELINE && !is_a_take_back(entry);
        is_a_change && !entry.is_by_git() && !is_taken_back(entry)
    });
    entries
}

fn name_of(entry: &Entry) -> String {
    format!("{}:{}", entry.root, entry.subject().unwrap_or_default())
}
