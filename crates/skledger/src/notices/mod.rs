//! Tells people what has happened, without being asked.
//!
//! | Job | Where |
//! |---|---|
//! | decide whether a notice is given, and where it goes | here |
//! | put it into words, with untrusted names quoted | [`notice`] |
//! | keep it until an agent's session can show it | [`waiting`] |
//! | hand it to `notify.command` | [`command`] |
//! | tell which gaps are new | [`new_gaps`] |
//! | sum up what a turn has changed | [`turns`] |

pub(crate) mod command;
pub(crate) mod new_gaps;
pub(crate) mod notice;
pub(crate) mod turns;
pub(crate) mod waiting;

use std::io::IsTerminal;
use std::sync::Arc;

use ledger_core::{Event, Observer};
use ledger_fs::Store;
use notice::Notice;

use crate::error::Result;
use crate::handle::{Audience, Process, Skledger};

/// The setting `notify.level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoticeLevel {
    Off,
    Alarms,
    Changes,
}

impl NoticeLevel {
    pub(crate) fn of(store: &Store) -> Self {
        match store.config().text("notify.level").as_deref() {
            Some("alarms") => Self::Alarms,
            Some("changes") => Self::Changes,
            _ => Self::Off,
        }
    }
}

impl Skledger {
    /// Gives `alarm` to `notify.command`, and keeps it for an agent's session unless a person has just seen it.
    pub(crate) fn raise(&self, store: &Store, alarm: Notice) {
        if NoticeLevel::of(store) == NoticeLevel::Off {
            return;
        }
        let is_seen =
            self.process == Process::Command && self.audience != Audience::Nobody && std::io::stdin().is_terminal();
        if !is_seen {
            self.warn_if_not_told(self.keep_for_a_session(store, alarm.clone()));
        }
        self.warn_if_not_told(self.hand_to_the_command(store, alarm));
    }

    /// A notice that cannot be given never fails the work that it is about.
    pub(crate) fn warn_if_not_told(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.warn(format!("a notice could not be given: {error}"));
        }
    }

    /// `observer`, after the alarms among the events have been raised. Any scan may be the one that finds them, and a
    /// hook may be ended at any time, so they are saved at once.
    pub(crate) fn also_raising_alarms(&self, observer: Option<Observer>) -> Observer {
        let this = self.outside_any_task();
        Arc::new(move |event| {
            let alarm = match &event {
                Event::MassDeletion(deletion) if this.reports_mass_deletions => {
                    Some(Notice::of_mass_deletion(deletion, &this.command_prefix))
                }
                Event::Token(token) => Some(Notice::of_token(token, &this.command_prefix)),
                _ => None,
            };
            if let (Some(alarm), Ok(storage)) = (alarm, this.storage())
                && let Ok(store) = Store::open_on(storage)
            {
                this.raise(&store, alarm);
            }
            if let Some(observer) = &observer {
                observer(event);
            }
        })
    }
}
