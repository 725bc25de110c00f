//! What a bundle holds, read from its files.

mod expand;
mod validate;

use ledger_core::{Error, Manifest, RelPath, Result, Tree};
use ledger_fs::{Archive, decode_text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const TEXT_BYTES: u64 = 4 << 20;
const CONFIG: &str = "config.yaml";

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

/// Collects every error, as `path: message`.
struct Reader<'a> {
    archive: &'a Archive,
    drop_invalid: bool,
    /// Files that could not be parsed. No sub-agent is dropped for those.
    unreadable: Vec<String>,
}

impl Spec {
    /// With `drop_invalid`, a sub-agent that breaks a rule is left out with a warning.
    pub(crate) fn read(archive: &Archive, drop_invalid: bool) -> Result<Self> {
        let (mut reader, top) = (Reader { archive, drop_invalid, unreadable: Vec::new() }, RelPath::root());
        let has = |name: &str| RelPath::new(name).is_ok_and(|path| archive.tree().get(&path).is_some());
        // A skill may have a `config.yaml` of its own.
        let (spec, mut errors) =
            if has(CONFIG) && !has("SKILL.md") { reader.agent(&top)? } else { reader.loose_skills(has("SKILL.md"))? };
        errors.extend(validate::repeated(
            "sub_agents",
            "name",
            spec.descendants().filter_map(|agent| agent.name.as_deref()),
        ));
        errors.splice(..0, reader.unreadable);
        if errors.is_empty() {
            Ok(spec)
        } else {
            Err(Error::Invalid(format!("invalid agent spec: {}", errors.join("; "))))
        }
    }

    fn descendants(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        Box::new(self.sub_agents.iter().flat_map(|agent| [agent].into_iter().chain(agent.descendants())))
    }

    /// Its skills, and those of its sub-agents.
    pub fn all_skills(&self) -> impl Iterator<Item = &SkillSpec> {
        [self].into_iter().chain(self.descendants()).flat_map(|agent| &agent.skills)
    }
}

fn children(tree: &Tree, folder: RelPath) -> Vec<RelPath> {
    tree.below(&folder).map(|(path, _)| path.clone()).filter(|path| path.parent() == folder).collect()
}

impl Reader<'_> {
    fn text(&mut self, path: &RelPath) -> Option<String> {
        let text = self.archive.file(path, TEXT_BYTES).transpose()?.and_then(|bytes| decode_text(&bytes, "it"));
        text.inspect_err(|cause| self.unreadable.push(format!("{path}: {cause}"))).ok()
    }

    fn mapping(&mut self, path: &RelPath) -> Option<Value> {
        let problem = match serde_saphyr::from_str_with_options(
            &self.text(path)?,
            serde_saphyr::options! { strict_booleans: true },
        ) {
            Ok(mapping @ Value::Object(_)) => return Some(mapping),
            Ok(_) => "it must be a YAML mapping".into(),
            Err(cause) => cause.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned(),
        };
        let odd = if self.text(path)?.contains('\u{a0}') { " (it has a no-break space)" } else { "" };
        self.unreadable.push(format!("{path}: {problem}{odd}"));
        None
    }

    fn skills(&self, folders: Vec<RelPath>, errors: &mut Vec<String>) -> Result<Vec<SkillSpec>> {
        let mut skills = Vec::new();
        for folder in folders {
            let path = folder.join("SKILL.md")?;
            match self.archive.file(&path, TEXT_BYTES).transpose().map(|bytes| Manifest::parse(&bytes?)) {
                Some(Ok(Manifest { name, description, fields, .. })) => {
                    let user_invocable = fields["user-invocable"] != false;
                    skills.push(SkillSpec { path: folder.to_lossy().into(), name, description, user_invocable });
                }
                Some(Err(cause)) => {
                    errors.push(format!("{path}: {}", cause.to_string().trim_start_matches("invalid SKILL.md: ")))
                }
                None => {}
            }
        }
        errors.extend(validate::repeated("skills", "name", skills.iter().map(|skill| &*skill.name)));
        Ok(skills)
    }

    fn loose_skills(&self, is_one: bool) -> Result<(Spec, Vec<String>)> {
        let folders = if is_one { vec![RelPath::root()] } else { self.archive.tree().skills().into_iter().collect() };
        let mut errors = Vec::new();
        let skills = self.skills(folders, &mut errors)?;
        if skills.is_empty() && errors.is_empty() {
            errors.push(format!("{CONFIG}: not found, and neither is any SKILL.md"));
        }
        let name = skills.first().filter(|_| is_one).map(|skill| skill.name.clone());
        Ok((
            Spec { kind: if is_one { BundleKind::Skill } else { BundleKind::Skills }, name, skills, ..Spec::default() },
            errors,
        ))
    }

    fn agent(&mut self, folder: &RelPath) -> Result<(Spec, Vec<String>)> {
        let tree = self.archive.tree();
        let inside = |name: &str| Ok::<_, Error>(children(tree, folder.join(name)?));
        let mut spec = Spec { kind: BundleKind::Agent, ..Spec::default() };
        let Some(config) = self.mapping(&folder.join(CONFIG)?) else {
            let unexplained = self.unreadable.is_empty().then(|| format!("{CONFIG}: it is not a regular file"));
            return Ok((spec, unexplained.into_iter().collect()));
        };
        spec.name = config.get("name").filter(|name| !name.is_null()).map(plain);
        spec.instructions = self.instructions(folder, &config);
        let mut errors = validate::config(&config);
        spec.skills = self.skills(inside("skills")?, &mut errors)?;
        for path in inside("tools/mcp")?.iter().filter(|path| path.name().ends_with(b".yaml")) {
            let Some(settings) = self.mapping(path) else { continue };
            errors.extend(settings["name"].is_null().then(|| format!("{path}: name is required")));
            spec.mcp_servers.push(McpServer { name: plain(&settings["name"]), settings });
        }
        spec.mcp_servers.extend(config["tools"].as_object().into_iter().flat_map(inline_servers));
        for (place, ending) in [("tools/python", ".py"), ("tools/typescript", ".ts")] {
            let stem = |path: &RelPath| Some(String::from_utf8_lossy(path.name()).strip_suffix(ending)?.to_owned());
            spec.local_tools.extend(inside(place)?.iter().filter_map(stem));
        }
        spec.config = config;
        errors.extend(validate::tools(&spec));
        for inner in
            inside("agents")?.iter().filter(|inner| inner.join(CONFIG).is_ok_and(|path| tree.get(&path).is_some()))
        {
            let (agent, own) = self.agent(inner)?;
            let name = agent.name.clone().unwrap_or_else(|| String::from_utf8_lossy(inner.name()).into());
            let own = own.iter().map(|error| format!("sub_agents['{name}'].{error}"));
            if self.drop_invalid && own.len() > 0 {
                spec.warnings.extend(own.map(|error| format!("dropped a sub-agent: {error}")));
                let listed = spec.config.pointer_mut("/tools/agents").and_then(Value::as_array_mut);
                listed.into_iter().for_each(|listed| listed.retain(|other| *other != *name));
            } else {
                errors.extend(own);
                spec.warnings.extend(agent.warnings.clone());
                spec.sub_agents.push(agent);
            }
        }
        errors.extend(validate::agent_names(&spec));
        Ok((spec, errors))
    }

    fn instructions(&mut self, folder: &RelPath, config: &Value) -> Option<String> {
        let mut file = |name: &str| self.text(&folder.join(name.trim().trim_start_matches("./")).ok()?);
        match config["instructions"].as_str().or(config["prompt"].as_str()) {
            Some(text) => file(text).or(Some(text.into())),
            None => ["AGENTS.md", "CLAUDE.md", ".cursorrules"].into_iter().find_map(file),
        }
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn inline_servers(tools: &Map<String, Value>) -> impl Iterator<Item = McpServer> {
    tools.iter().filter(|(_, settings)| settings["type"] == "mcp").filter_map(|(name, settings)| {
        let (_, transport) =
            [("command", "stdio"), ("url", "http")].into_iter().find(|(key, _)| !settings[key].is_null())?;
        let mut settings = settings.clone();
        settings["transport"] = transport.into();
        Some(McpServer { name: name.clone(), settings })
    })
}
