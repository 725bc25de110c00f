//! Who made a change, as far as anyone says.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A label for who made a change. It is not a proof.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Actor {
    /// A person.
    User,
    /// An agent at work.
    Agent,
    /// A background process that tidies skills.
    Curator,
    /// Nobody claimed the change.
    #[default]
    Unknown,
    /// A label from another writer.
    #[serde(untagged)]
    Other(String),
}

impl Actor {
    /// The label as entries write it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::User => "user",
            Self::Agent => "agent",
            Self::Curator => "curator",
            Self::Unknown => "unknown",
            Self::Other(label) => label,
        }
    }
}

impl From<&str> for Actor {
    fn from(label: &str) -> Self {
        let known = [Self::User, Self::Agent, Self::Curator, Self::Unknown];
        known.into_iter().find(|actor| actor.as_str() == label).unwrap_or_else(|| Self::Other(label.into()))
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The actor and evidence to put on new entries. The default claims nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub(crate) actor: Actor,
    pub(crate) evidence: Map<String, Value>,
}

impl Origin {
    /// A change made by `actor`.
    pub fn new(actor: Actor) -> Self {
        Self { actor, evidence: Map::new() }
    }

    /// Whether `entry` has its actor, and its session and tool.
    #[doc(hidden)]
    pub fn is_named_by(&self, entry: &crate::Entry) -> bool {
        let agrees = |key: &str| self.evidence.get(key).and_then(Value::as_str) == entry.evidence_text(key);
        entry.actor == self.actor && agrees("session_id") && agrees("tool")
    }

    /// Who it names.
    #[doc(hidden)]
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// Sets `evidence.session_id`.
    pub fn session(self, id: &str) -> Self {
        self.with("session_id", id)
    }

    /// Sets any key of the evidence, such as `tool` or `message`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.evidence.insert(key.into(), value.into());
        self
    }

    /// Whether it names an actor or a session. A message alone claims nothing.
    pub(crate) fn is_a_claim(&self) -> bool {
        self.actor != Actor::Unknown || self.evidence.contains_key("session_id")
    }
}
