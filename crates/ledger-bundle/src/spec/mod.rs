//! What a bundle holds, read from its files.

mod expand;
mod read;
mod validate;

use ledger_core::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a bundle is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BundleKind {
    /// One skill, with `SKILL.md` at the top.
    Skill,
    /// Skills in folders, as in a root.
    #[default]
    Skills,
    /// An agent, with `config.yaml` at the top.
    Agent,
}

/// A bundle's description. For skills alone, most of it is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spec {
    /// What the bundle is.
    pub kind: BundleKind,
    /// The agent's name, or the only skill's.
    pub name: Option<String>,
    /// The agent's instructions, read from a file if the config names one.
    pub instructions: Option<String>,
    /// All of `config.yaml`, unknown keys included.
    pub config: Value,
    /// Its skills, by path.
    pub skills: Vec<SkillSpec>,
    /// Those of `tools/mcp/`, then those in the config.
    pub mcp_servers: Vec<McpServer>,
    /// The names of the tools in `tools/python/` and `tools/typescript/`.
    pub local_tools: Vec<String>,
    /// The agents in `agents/`.
    pub sub_agents: Vec<Spec>,
    /// Why sub-agents were dropped. Only a [`BundleCache`](crate::BundleCache) drops any.
    pub warnings: Vec<String>,
}

/// A skill in a bundle.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SkillSpec {
    /// Its folder in the bundle.
    pub path: String,
    /// From its front matter.
    pub name: String,
    /// From its front matter.
    pub description: String,
    /// False if its front matter says `user-invocable: false`.
    pub user_invocable: bool,
}

/// An MCP server of an agent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct McpServer {
    /// Its name.
    pub name: String,
    /// Its keys as written, with `transport` added to one in the config.
    pub settings: Value,
}

/// What becomes of a sub-agent that breaks a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InvalidSubAgents {
    /// The whole bundle is refused.
    Refuse,
    /// It is left out, with a warning.
    Drop,
}

fn invalid_spec(errors: &[String]) -> Error {
    Error::Invalid(format!("invalid agent spec: {}", errors.join("; ")))
}

impl Spec {
    /// Its sub-agents, theirs, and so on.
    fn descendants(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        Box::new(self.sub_agents.iter().flat_map(|agent| [agent].into_iter().chain(agent.descendants())))
    }

    /// Its skills, and those of its sub-agents.
    pub fn all_skills(&self) -> impl Iterator<Item = &SkillSpec> {
        [self].into_iter().chain(self.descendants()).flat_map(|agent| &agent.skills)
    }
}
