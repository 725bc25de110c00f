//! What the user and the model hear of a take-back. Names are quoted and cut short, as in every notice.

use std::collections::BTreeMap;
use std::time::Duration;

use ledger_fs::Store;
use ledger_review::ProposedChange;
use serde::{Deserialize, Serialize};

use super::enforce::{EnforceReport, TakenBack};
use super::memory::{Insistence, MANY_TAKE_BACKS};
use crate::error::Result;
use crate::handle::Skledger;
use crate::notices::notice::{Kind, Notice, Subject, quoted, quoted_names};
use crate::saved::Saved;
use crate::shell::shell_word;

/// More take-backs than this at once are told in one notice.
const MOST_TOLD_SINGLY: usize = 3;
const MOST_MESSAGES: usize = 20;
const LONGEST_WAIT_OF_A_MESSAGE: Duration = Duration::from_secs(86_400);
const LONGEST_WORD: usize = 80;

/// What models are to be told at their next chance, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Messages(Vec<Message>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Message {
    session: String,
    /// In microseconds since 1970.
    written: i64,
    text: String,
}

impl Saved for Messages {
    const NAME: &str = "messages";
}

impl Skledger {
    /// `taken_back` are all of blocked skills, or none is. A change that is no session's is told to `session_of_the_hook`.
    pub(super) fn tell_of_take_backs(
        &self,
        store: &Store,
        taken_back: &[TakenBack],
        session_of_the_hook: Option<&str>,
    ) {
        let news: Vec<_> = taken_back.iter().filter(|one| one.insistence != Insistence::PausesGoOn).collect();
        let contests = taken_back.iter().filter_map(|one| self.notice_of_a_contest(one));
        for notice in self.notices_of(&news).into_iter().chain(contests.take(MOST_TOLD_SINGLY)) {
            self.raise(store, notice);
        }
        let mut by_session = BTreeMap::<&str, Vec<&TakenBack>>::new();
        for one in news {
            if let Some(session) = one.session.as_deref().or(session_of_the_hook) {
                by_session.entry(session).or_default().push(one);
            }
        }
        for (session, its_own) in by_session {
            let has_a_new_skill = its_own.iter().any(|one| one.change == ProposedChange::Create);
            for notice in self.notices_of(&its_own) {
                self.warn_if_not_told(self.leave_message(store, session, for_a_model(&notice, has_a_new_skill)));
            }
        }
    }

    /// For `watch` and `wrap`, whose stderr a person may read.
    pub(crate) fn warn_of_enforcement(&self, report: &EnforceReport) {
        let (blocked, locked): (Vec<_>, Vec<_>) = report.taken_back.iter().partition(|one| one.draft.is_none());
        let contests = report.taken_back.iter().filter_map(|one| self.notice_of_a_contest(one));
        for notice in [self.notices_of(&locked), self.notices_of(&blocked), contests.collect()].concat() {
            self.warn(format!("{}. {}: {}", notice.summary, notice.purpose, notice.undo));
        }
        for gap in &report.gaps {
            self.warn(format!("{}; {}", gap.problem, gap.fix));
        }
    }

    /// Gives `tell` what has been left for the model of `session`, if there is anything. It is forgotten afterwards.
    pub(crate) fn deliver_messages(&self, store: &Store, session: &str, tell: impl FnOnce(String)) -> Result<()> {
        if !Messages::path(store).exists() {
            return Ok(());
        }
        let too_old = self.clock()?.now().minus(LONGEST_WAIT_OF_A_MESSAGE).as_micros();
        Ok(Messages::edit(store, |Messages(messages)| {
            messages.retain(|message| message.written > too_old);
            let own = messages.extract_if(.., |message| message.session == session);
            let texts: Vec<_> = own.map(|message| message.text).collect();
            if !texts.is_empty() {
                tell(texts.join("\n"));
            }
        })?)
    }

    fn leave_message(&self, store: &Store, session: &str, text: String) -> Result<()> {
        let written = self.clock()?.now().as_micros();
        Ok(Messages::edit(store, |Messages(messages)| {
            messages.retain(|other| other.session != session || other.text != text);
            messages.push(Message { session: session.into(), written, text });
            messages.drain(..messages.len().saturating_sub(MOST_MESSAGES));
        })?)
    }

    fn notices_of(&self, taken_back: &[&TakenBack]) -> Vec<Notice> {
        if taken_back.len() <= MOST_TOLD_SINGLY {
            return taken_back.iter().map(|one| self.notice_of_one(one)).collect();
        }
        let names: Vec<_> = taken_back.iter().map(|one| one.name()).collect();
        let drafts: Vec<_> = taken_back.iter().filter_map(|one| one.draft.clone()).collect();
        let number = names.len();
        let (kind, subject, what) = if drafts.is_empty() {
            let what = format!("{number} blocked skills came back, and were moved out again");
            (Kind::BlockedSkill, Subject::Event(names.join(" ")), what)
        } else {
            (Kind::TakenBack, Subject::Drafts(drafts), format!("{number} changes to what is locked were taken back"))
        };
        vec![Notice {
            kind,
            subject,
            summary: format!("{what}: {}", quoted_names(&names)),
            entries: taken_back.iter().flat_map(|one| one.entries.clone()).collect(),
            purpose: "To list what is kept".into(),
            undo: self.command_prefix.command("trust list"),
        }]
    }

    fn notice_of_one(&self, one: &TakenBack) -> Notice {
        let name = quoted(&one.name());
        let Some(draft) = &one.draft else {
            return Notice {
                kind: Kind::BlockedSkill,
                subject: Subject::Event(one.name()),
                summary: format!("{name} is blocked; it came back, and was moved out again{}", left_over(one)),
                entries: one.entries.clone(),
                purpose: "To lift the block".into(),
                undo: self.command_prefix.command(&format!("trust unblock {}", word_for(one))),
            };
        };
        let mut summary = match one.change {
            ProposedChange::Create => format!("{name} is new in a locked root, and was taken out of it"),
            ProposedChange::Delete => format!("the deletion of {name}, which is locked, was taken back"),
            ProposedChange::Move => format!("a move of {name}, which is locked, was taken back"),
            _ => format!("a change to {name}, which is locked, was taken back"),
        };
        summary += &left_over(one);
        Notice {
            kind: Kind::TakenBack,
            subject: Subject::Drafts(vec![draft.clone()]),
            summary,
            entries: one.entries.clone(),
            purpose: match one.change {
                ProposedChange::Delete => "To delete it after all".into(),
                _ => "To review and apply it".into(),
            },
            undo: self.command_prefix.command(&format!("trust approve {draft}")),
        }
    }

    fn notice_of_a_contest(&self, one: &TakenBack) -> Option<Notice> {
        let consequence = match one.insistence {
            Insistence::AgentInsists => "",
            Insistence::PausesBegin => ", so skledger backs off: from now on it may stay changed for up to an hour",
            Insistence::NoSign | Insistence::PausesGoOn => return None,
        };
        let name = quoted(&one.name());
        Some(Notice {
            kind: Kind::Contested,
            subject: Subject::Event(format!("contest over {}", one.name())),
            summary: format!(
                "a change to {name} has been taken back {MANY_TAKE_BACKS} times, and keeps returning{consequence}"
            ),
            entries: one.entries.clone(),
            purpose: "Stop its writer. To take back what is left then".into(),
            undo: self.command_prefix.command("trust enforce"),
        })
    }
}

/// The end of a sentence about a take-back, which names what that has left behind. It is empty if there is nothing.
fn left_over(one: &TakenBack) -> String {
    let files = quoted_names(&one.left_files);
    match &one.left_at {
        Some(folder) => {
            format!(", but its ignored files, such as .git or node_modules, are still in {}", quoted(folder))
        }
        None if one.left_files.is_empty() => String::new(),
        // The folder stays for those files, so nobody has looked whether it has ignored ones too.
        None if one.change == ProposedChange::Move => {
            format!(", except for {files}, since a redacted content has no other copy, and any ignored files there")
        }
        None => format!(", except for {files}, since a redacted content has no other copy"),
    }
}

/// Its name for a command. One that is long, or more than a plain word, is left for the user to fill in.
fn word_for(one: &TakenBack) -> String {
    let name = one.name();
    if name.len() <= LONGEST_WORD && shell_word(&name) == name { name } else { "SKILL".into() }
}

fn for_a_model(notice: &Notice, has_a_new_skill: bool) -> String {
    let Notice { summary, undo, .. } = notice;
    let what_now = match (notice.kind, &notice.subject) {
        (Kind::BlockedSkill, _) => "The user does not want it. Do not create it again.".into(),
        (_, Subject::Drafts(drafts)) if drafts.len() == 1 => format!(
            "It is kept as a proposal, which only the user can apply, with `{undo}` in their own \
             terminal. If it is your work, tell the user so, and do not make it again."
        ),
        _ => format!(
            "Each is kept as a proposal, which only the user can apply. `{undo}` lists them. \
             If they are your work, tell the user so, and do not make them again."
        ),
    };
    let more = match notice.kind {
        Kind::TakenBack if has_a_new_skill => {
            " You can go on to write a new skill's other files: each joins its proposal."
        }
        _ => "",
    };
    format!("skledger: {summary}. {what_now}{more}")
}
