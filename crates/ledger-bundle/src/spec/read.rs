//! Reads a spec from a bundle's files. It goes on after an error, so that all are reported at once.

use ledger_core::{RelPath, Result, Tree};
use ledger_fs::{Archive, decode_text};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use super::skills::can_name_a_folder;
use super::validate::{self, REGISTRY, Rules, as_plain_text};
use super::{BundleKind, Departures, InvalidSubAgents, McpServer, Spec, invalid_spec, omnigent};

pub(super) const MOST_TEXT_BYTES: u64 = 4 << 20;
const CONFIG: &str = "config.yaml";
/// An agent whose config has no instructions takes them from the first of these files.
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".cursorrules"];

impl Spec {
    pub(crate) fn read(archive: &Archive, invalid_sub_agents: InvalidSubAgents) -> Result<Self> {
        let mut reader =
            SpecReader { archive, invalid_sub_agents, unreadable_files: Vec::new(), loose_yaml: Departures::default() };
        let top = RelPath::root();
        let mut errors = Vec::new();
        // A skill may have a `config.yaml` of its own, so its manifest decides first.
        let mut spec = if reader.archive.tree().manifest_in(&top).is_some() {
            reader.read_single_skill(&mut errors)
        } else if reader.contains(&top, CONFIG) {
            reader.read_agent(&top, &mut errors)?
        } else if let Some(config) = reader.single_file_of_agent() {
            reader.read_single_file_agent(config, &mut errors)
        } else {
            reader.read_skills(BundleKind::Skills, archive.tree().skills().into_iter().collect(), &mut errors)
        };
        if spec.kind == BundleKind::Agent {
            spec.departures.take_over(&reader.loose_yaml, "");
            spec.departures.all.extend(omnigent::links(archive.tree()));
            spec.departures.all.extend(omnigent::inexact_front_matter(archive, &spec));
        }
        let agent_names = spec.descendants().filter_map(|agent| agent.name.as_deref());
        errors.extend(validate::duplicate_names("sub_agents", agent_names));

        let errors = [reader.unreadable_files, errors].concat();
        if errors.is_empty() { Ok(spec) } else { Err(invalid_spec(&errors)) }
    }
}

/// Its methods add each broken rule to `errors`, as `path: message`.
struct SpecReader<'a> {
    archive: &'a Archive,
    invalid_sub_agents: InvalidSubAgents,
    /// Errors for files that could not be parsed. They are kept apart because no sub-agent is dropped for them.
    unreadable_files: Vec<String>,
    /// What its YAML files have that Omnigent reads, and a strict reader does not.
    loose_yaml: Departures,
}

/// Whether a file of this name may be an agent by itself.
pub(crate) fn is_yaml_name(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(b".yaml") || name.ends_with(b".yml")
}

/// The paths just below `folder`.
pub(super) fn children(tree: &Tree, folder: &RelPath) -> Vec<RelPath> {
    tree.below(folder).map(|(path, _)| path.clone()).filter(|path| path.parent() == *folder).collect()
}

impl SpecReader<'_> {
    fn contains(&self, folder: &RelPath, name: &str) -> bool {
        folder.join(name).is_ok_and(|path| self.archive.tree().get(&path).is_some())
    }

    fn list(&self, folder: &RelPath, subfolder: &str) -> Result<Vec<RelPath>> {
        Ok(children(self.archive.tree(), &folder.join(subfolder)?))
    }

    /// `None` if there is no such file, or it is unreadable.
    fn read_text(&mut self, path: &RelPath) -> Option<String> {
        let text = match self.archive.file(path, MOST_TEXT_BYTES) {
            Ok(None) => return None,
            Ok(Some(bytes)) => decode_text(&bytes, "it"),
            Err(cause) => Err(cause),
        };
        if let Err(cause) = &text {
            self.unreadable_files.push(format!("{path}: {cause}"));
        }
        text.ok()
    }

    /// `None` if there is no such file, or it is unreadable.
    fn read_yaml_mapping(&mut self, path: &RelPath) -> Option<Value> {
        let text = self.read_text(path)?;
        let problem = match self.parse_yaml(path, &text) {
            Ok(mapping @ Value::Object(_)) => return Some(mapping),
            Ok(_) => "it must be a YAML mapping".into(),
            // A snippet would quote the file, which may hold credentials.
            Err(cause) => cause.without_snippet().to_string(),
        };
        self.unreadable_files.push(format!("{path}: {problem}"));
        None
    }

    /// Of two values for one key the last counts, and `.inf` is a value like any other.
    fn parse_yaml(&mut self, path: &RelPath, text: &str) -> Result<Value, serde_saphyr::Error> {
        let parse = |options| serde_saphyr::from_str_with_options(text, options);
        if let Ok(value) = parse(serde_saphyr::options! { strict_booleans: true }) {
            return Ok(value);
        }
        self.loose_yaml.is_refused_by_first_release = true;
        let options = |duplicate_keys| {
            serde_saphyr::options! {
                strict_booleans: true,
                non_finite_float_policy: NonFiniteFloatPolicy::AsString,
                duplicate_keys: duplicate_keys,
            }
        };
        parse(options(DuplicateKeyPolicy::Error)).or_else(|cause| {
            let serde_saphyr::Error::DuplicateMappingKey { key, location } = cause.without_snippet() else {
                return Err(cause);
            };
            let key = key.as_ref().map_or("a key".into(), |key| format!("the key {key:?}"));
            let line = location.line();
            self.loose_yaml.all.push(format!("{path}: line {line} repeats {key}, and only its last value counts"));
            parse(options(DuplicateKeyPolicy::LastWins))
        })
    }

    fn read_single_skill(&self, errors: &mut Vec<String>) -> Spec {
        let mut spec = self.read_skills(BundleKind::Skill, vec![RelPath::root()], errors);
        spec.name = spec.skills.first().map(|skill| skill.name.clone()).filter(|name| can_name_a_folder(name));
        spec
    }

    fn read_skills(&self, kind: BundleKind, folders: Vec<RelPath>, errors: &mut Vec<String>) -> Spec {
        let mut spec = Spec { kind, ..Spec::default() };
        spec.add_skills(self.archive, &folders, errors);
        if spec.skills.is_empty() && errors.is_empty() {
            errors.push(format!(
                "{CONFIG}: not found, and neither is any SKILL.md, nor one YAML file with a `name`, a `prompt` and no `spec_version`"
            ));
        }
        spec
    }

    /// The content of the one YAML file at the top that is a whole agent. Beside skills, it is just another file:
    /// 0.1.0 stored such bundles as sets of skills, and Omnigent would load none of the skills.
    fn single_file_of_agent(&mut self) -> Option<Value> {
        if !self.archive.tree().skills().is_empty() {
            return None;
        }
        let paths = children(self.archive.tree(), &RelPath::root());
        let is_agent = |config: &Value| {
            let has = |key: &str| config.get(key).is_some();
            has("name") && (has("prompt") || has("instructions")) && !has("spec_version")
        };
        let mut agents = Vec::new();
        for path in paths.iter().filter(|path| is_yaml_name(path.name())) {
            if self.read_yaml_mapping(path).is_some_and(|config| is_agent(&config)) {
                agents.push(path);
            }
        }
        let [path] = agents[..] else { return None };
        // The other YAML files are no part of the spec.
        self.unreadable_files.clear();
        self.loose_yaml = Departures::default();
        self.read_yaml_mapping(path)
    }

    fn read_single_file_agent(&mut self, config: Value, errors: &mut Vec<String>) -> Spec {
        let name = if config["name"].is_null() { String::new() } else { as_plain_text(&config["name"]) };
        let mut spec = Spec { kind: BundleKind::Agent, name: Some(name), ..Spec::default() };
        spec.instructions = self.read_instructions(&RelPath::root(), &config);
        spec.mcp_servers = servers_in_config(&config);
        spec.config = config;
        errors.extend(validate::own_name(&spec));
        errors.extend(validate::tools(&spec, Rules::Present));
        spec.departures.all = omnigent::departures_of_single_file(&spec);
        spec.departures.is_refused_by_first_release = true;
        spec
    }

    fn read_agent(&mut self, folder: &RelPath, errors: &mut Vec<String>) -> Result<Spec> {
        let mut spec = Spec { kind: BundleKind::Agent, ..Spec::default() };
        let Some(config) = self.read_yaml_mapping(&folder.join(CONFIG)?) else {
            if self.unreadable_files.is_empty() {
                errors.push(format!("{CONFIG}: it is not a regular file"));
            }
            return Ok(spec);
        };
        spec.name = config.get("name").filter(|name| !name.is_null()).map(as_plain_text);
        spec.instructions = self.read_instructions(folder, &config);
        errors.extend(validate::config(&config, Rules::Present));
        spec.add_skills_of_agent(self.archive, folder, errors)?;
        spec.mcp_servers = self.read_server_files(folder, errors)?;
        spec.departures.is_refused_by_first_release |=
            spec.mcp_servers.iter().any(|server| server.settings["transport"] == REGISTRY);
        spec.mcp_servers.extend(servers_in_config(&config));
        spec.local_tools = self.local_tools(folder)?;
        spec.config = config;
        errors.extend(validate::tools(&spec, Rules::Present));
        spec.departures.is_refused_by_first_release |= !validate::config(&spec.config, Rules::FirstRelease).is_empty()
            || !validate::tools(&spec, Rules::FirstRelease).is_empty();
        spec.departures.all.extend(omnigent::departures_of_folder(&spec));
        for inner in self.list(folder, "agents")? {
            if self.contains(&inner, CONFIG) {
                self.add_sub_agent(&mut spec, &inner, errors)?;
            }
        }
        errors.extend(validate::agent_names(&spec));
        Ok(spec)
    }

    /// The config gives either the name of a file or the instructions themselves.
    fn read_instructions(&mut self, folder: &RelPath, config: &Value) -> Option<String> {
        let mut read_file = |name: &str| self.read_text(&folder.join(name.trim().trim_start_matches("./")).ok()?);
        match config["instructions"].as_str().or(config["prompt"].as_str()) {
            Some(name_or_text) => Some(read_file(name_or_text).unwrap_or_else(|| name_or_text.into())),
            None => INSTRUCTION_FILES.into_iter().find_map(read_file),
        }
    }

    fn read_server_files(&mut self, folder: &RelPath, errors: &mut Vec<String>) -> Result<Vec<McpServer>> {
        let mut servers = Vec::new();
        for path in self.list(folder, "tools/mcp")?.iter().filter(|path| path.name().ends_with(b".yaml")) {
            let Some(settings) = self.read_yaml_mapping(path) else { continue };
            if settings["name"].is_null() {
                errors.push(format!("{path}: name is required"));
            }
            servers.push(McpServer { name: as_plain_text(&settings["name"]), settings });
        }
        Ok(servers)
    }

    fn local_tools(&self, folder: &RelPath) -> Result<Vec<String>> {
        let mut tools = Vec::new();
        for (subfolder, extension) in [("tools/python", ".py"), ("tools/typescript", ".ts")] {
            for path in self.list(folder, subfolder)? {
                if let Some(name) = String::from_utf8_lossy(path.name()).strip_suffix(extension) {
                    tools.push(name.into());
                }
            }
        }
        Ok(tools)
    }

    fn add_sub_agent(&mut self, parent: &mut Spec, folder: &RelPath, errors: &mut Vec<String>) -> Result<()> {
        let mut its_errors = Vec::new();
        let agent = self.read_agent(folder, &mut its_errors)?;
        let name = agent.name.clone().unwrap_or_else(|| String::from_utf8_lossy(folder.name()).into());
        let prefix = format!("sub_agents['{name}'].");
        let its_errors: Vec<_> = its_errors.iter().map(|error| format!("{prefix}{error}")).collect();
        if !its_errors.is_empty() && self.invalid_sub_agents == InvalidSubAgents::Drop {
            parent.warnings.extend(its_errors.iter().map(|error| format!("dropped a sub-agent: {error}")));
            if let Some(Value::Array(listed)) = parent.config.pointer_mut("/tools/agents") {
                listed.retain(|other| *other != *name);
            }
        } else {
            errors.extend(its_errors);
            parent.warnings.extend(agent.warnings.clone());
            parent.departures.take_over(&agent.departures, &prefix);
            parent.sub_agents.push(agent);
        }
        Ok(())
    }
}

/// The entries of the config's `tools` that have `type: mcp`, and a command or a URL.
fn servers_in_config(config: &Value) -> Vec<McpServer> {
    let Some(tools) = config["tools"].as_object() else { return Vec::new() };
    let mut servers = Vec::new();
    for (name, settings) in tools.iter().filter(|(_, settings)| settings["type"] == "mcp") {
        let transport = if !settings["command"].is_null() {
            "stdio"
        } else if !settings["url"].is_null() {
            "http"
        } else {
            continue;
        };
        let mut settings = settings.clone();
        settings["transport"] = transport.into();
        servers.push(McpServer { name: name.clone(), settings });
    }
    servers
}
