//! What a hook says back, in the words of each agent.

use serde::Serialize;
use serde_json::{Value, json};

use super::{HookEvent, Moment};
use crate::Agent;
use crate::table::{Dialect, Hooks};

/// What a hook has to say about one event. The default is nothing, and lets a tool run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookReply {
    /// The tool must not run. The text tells the model why.
    pub denial: Option<String>,
    /// Something that the model should know.
    pub for_the_model: Option<String>,
    /// Something to show to the user.
    pub for_the_user: Option<String>,
}

impl HookEvent {
    /// Whether the reply can keep a tool from running.
    #[doc(hidden)]
    pub fn can_be_denied(&self) -> bool {
        self.moment == Moment::BeforeTool && self.hooks().is_some()
    }

    /// Whether the reply can hold a text for the model.
    #[doc(hidden)]
    pub fn can_tell_the_model(&self) -> bool {
        self.late_since.is_none() && self.hooks().is_some_and(|hooks| self.is_one_of(hooks.tells_the_model_on))
    }

    /// Whether the reply can hold a text for the user.
    #[doc(hidden)]
    pub fn can_tell_the_user(&self) -> bool {
        self.late_since.is_none() && self.hooks().is_some_and(|hooks| self.is_one_of(hooks.tells_the_user_on))
    }

    /// Whether any reply to its agent can.
    #[doc(hidden)]
    pub fn is_of_an_agent_that_shows_notices(&self) -> bool {
        self.hooks().is_some_and(|hooks| !hooks.tells_the_user_on.is_empty())
    }

    /// The line to print for `reply`, or `None` if that has nothing which the agent takes on this event.
    pub fn reply_line(&self, reply: &HookReply) -> Option<String> {
        let dialect = self.hooks()?.dialect;
        let json = match reply {
            HookReply { denial: Some(why), .. } if self.can_be_denied() => denial(dialect, why),
            HookReply { for_the_model: Some(text), .. } if self.can_tell_the_model() => match dialect {
                Dialect::Hermes => json!({"context": text}),
                Dialect::Cursor => json!({"additional_context": text}),
                _ => json!({"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}}),
            },
            HookReply { for_the_user: Some(text), .. } if self.can_tell_the_user() => json!({"systemMessage": text}),
            _ => return None,
        };
        Some(format!("{json}\n"))
    }

    fn hooks(&self) -> Option<&'static Hooks> {
        Agent::named(self.agent()?)?.hooks()
    }

    fn is_one_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }
}

fn denial(dialect: Dialect, why: &str) -> Value {
    match dialect {
        Dialect::Claude => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": why,
        }}),
        Dialect::Hermes => json!({"action": "block", "message": why}),
        Dialect::Gemini => json!({"decision": "deny", "reason": why}),
        Dialect::Cursor => json!({"permission": "deny", "agent_message": why, "user_message": why}),
        Dialect::Copilot => json!({"permissionDecision": "deny", "permissionDecisionReason": why}),
    }
}
