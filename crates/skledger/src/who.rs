//! Who is making a change, as the caller says and as far as can be told.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use ledger_agents::{OpenCalls, Suspects};
use ledger_core::backend::Environment;
use ledger_core::{Actor, Attribution, Entry, Origin, Timestamp};
use ledger_fs::Store;

use crate::error::{Error, Result};
use crate::handle::{Audience, Process, Skledger};

/// What a caller says about itself. The default says nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Who {
    /// Without it, `SKLEDGER_ACTOR` counts, and without that the actor is unknown. What a scan then finds
    /// during a tool call that can have made it is put down to that call, and marked as uncertain.
    pub actor: Option<Actor>,
    /// A note to keep with the entries.
    pub message: Option<String>,
    /// The agent session to file them under.
    pub session: Option<String>,
    /// The tool that made the change.
    pub tool: Option<String>,
    /// The agent's program, such as `hermes`, for a plugin that runs inside it.
    #[doc(hidden)]
    pub agent_name: Option<String>,
}

impl Who {
    /// An agent, in this session.
    pub fn agent(session: &str) -> Self {
        Self { actor: Some(Actor::Agent), session: Some(session.into()), ..Self::default() }
    }

    /// A person.
    pub fn user() -> Self {
        Self { actor: Some(Actor::User), ..Self::default() }
    }

    fn add_evidence_to(&self, mut origin: Origin) -> Origin {
        let evidence = [
            ("message", &self.message),
            ("session_id", &self.session),
            ("tool", &self.tool),
            ("agent", &self.agent_name),
        ];
        for (key, value) in evidence {
            if let Some(value) = value {
                origin = origin.with(key, value.as_str());
            }
        }
        origin
    }
}

const ACTOR_VARIABLE: &str = "SKLEDGER_ACTOR";

impl Skledger {
    /// For a change that the call makes itself.
    pub(crate) fn origin_of_change(&self, who: &Who) -> Result<Origin> {
        let default = match self.process {
            Process::Embedding => Actor::Unknown,
            Process::Command if std::io::stdin().is_terminal() => Actor::User,
            Process::Command => Actor::Agent,
        };
        self.origin(who, default)
    }

    /// For changes that the call only finds.
    pub(crate) fn origin_of_scan(&self, who: &Who) -> Result<Origin> {
        self.origin(who, Actor::Unknown)
    }

    fn origin(&self, who: &Who, default: Actor) -> Result<Origin> {
        let actor = match (&who.actor, self.machine.variable(ACTOR_VARIABLE)) {
            (Some(actor), _) => actor.clone(),
            (None, Some(name)) => actor_named(name)?,
            (None, None) => default,
        };
        Ok(who.add_evidence_to(Origin::new(actor)))
    }

    /// Whether the caller says who made the changes, even if it says `unknown`.
    pub(crate) fn names_actor(&self, who: &Who) -> bool {
        who.actor.is_some() || self.machine.variable(ACTOR_VARIABLE).is_some()
    }

    /// The open call that `choose` gives, for a command that may be running inside one: it says nothing about itself,
    /// and has no terminal. In a program that embeds the ledger, an open call may be another task's.
    pub(crate) fn enclosing_call(
        &self,
        who: &Who,
        store: &Store,
        now: Timestamp,
        choose: fn(&OpenCalls) -> Option<Origin>,
    ) -> Option<Origin> {
        let has_spoken = self.names_actor(who) || who.message.is_some() || who.session.is_some();
        if has_spoken || self.process == Process::Embedding || std::io::stdin().is_terminal() {
            return None;
        }
        let call = choose(&OpenCalls::read(store.path(), now))?;
        Some(who.add_evidence_to(call))
    }

    /// Whether a request by `origin` may come from an agent's tool call. A command's `--actor` is not believed, since the
    /// agent can type that too.
    pub(crate) fn is_inside_a_tool_call(&self, origin: &Origin) -> bool {
        let has_terminal = match (self.process, origin.actor()) {
            _ if self.audience == Audience::Page => return false,
            (Process::Embedding, Actor::User) => return false,
            (Process::Embedding, Actor::Agent | Actor::Curator) => return true,
            (Process::Embedding, _) => false,
            (Process::Command, _) => std::io::stdin().is_terminal(),
        };
        let (Ok(store), Ok(clock)) = (self.store_path(), self.clock()) else { return false };
        OpenCalls::read(store, clock.now()).may_have_started_a_command(has_terminal, clock.now())
    }
}

/// Puts changes down to the tool calls that are open when they are found.
pub(crate) struct SavedCalls {
    pub(crate) store: PathBuf,
    pub(crate) clock: Arc<dyn Environment>,
}

impl SavedCalls {
    fn suspects(&self) -> Suspects {
        let now = self.clock.now();
        OpenCalls::read(&self.store, now).suspects(now)
    }
}

impl Attribution for SavedCalls {
    fn attribute(&self, entries: Vec<Entry>) -> Vec<Entry> {
        self.suspects().attribute(entries)
    }

    fn parent_of(&self, session: &str) -> Option<String> {
        self.suspects().parent_of(session)
    }
}

fn actor_named(name: &str) -> Result<Actor> {
    match Actor::from(name.to_lowercase().as_str()) {
        Actor::Other(_) => {
            Err(Error::usage(format!("{ACTOR_VARIABLE} is {name:?}; it must be user, agent, curator or unknown")))
        }
        known => Ok(known),
    }
}
