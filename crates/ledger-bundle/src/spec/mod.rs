//! What a bundle holds, read from its files.

mod expand;
mod omnigent;
mod read;
mod skills;
mod validate;

use ledger_core::Error;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::read::is_yaml_name;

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
    /// An agent, with `config.yaml` at the top, or in one YAML file.
    Agent,
}

/// A bundle's description. For skills alone, most of it is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spec {
    /// What the bundle is.
    pub kind: BundleKind,
    /// The agent's name, or the only skill's if it has one that a folder can have.
    pub name: Option<String>,
    /// The agent's instructions, read from a file if the config names one.
    pub instructions: Option<String>,
    /// All of `config.yaml` or of the one YAML file, unknown keys included.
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
    #[serde(skip)]
    pub(crate) departures: Departures,
}

/// Where a bundle that can be used departs from the Agent Skills specification, or from what Omnigent loads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Departures {
    /// Each as `path: message`.
    pub(crate) all: Vec<String>,
    /// The skills whose name is not their folder's. That is too common to warn of, so only a strict check has them.
    pub(crate) misfits: Vec<String>,
    /// Whether skledger 0.1.0 refuses the bundle. It may do so where there is no departure.
    pub(crate) is_refused_by_first_release: bool,
}

impl Departures {
    fn take_over(&mut self, of_sub_agent: &Self, prefix: &str) {
        self.all.extend(of_sub_agent.all.iter().map(|departure| format!("{prefix}{departure}")));
        self.misfits.extend_from_slice(&of_sub_agent.misfits);
        self.is_refused_by_first_release |= of_sub_agent.is_refused_by_first_release;
    }
}

/// A skill in a bundle.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SkillSpec {
    /// Its folder in the bundle.
    pub path: String,
    /// From its front matter, or else its folder's.
    pub name: String,
    /// From its front matter. It is empty if that has none.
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
