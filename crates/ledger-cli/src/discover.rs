//! Where agents keep their skills.

use std::path::{Path, PathBuf};

use ledger_fs::sys::input;
use serde_json::Value;

use crate::context::env_path;

/// A skills folder that exists.
pub(crate) struct Candidate {
    pub(crate) name: String,
    pub(crate) owner: String,
    /// With no link in it.
    pub(crate) path: PathBuf,
    pub(crate) reached_by: PathBuf,
}

const PROJECT_FOLDERS: [(&str, &str); 7] = [
    ("claude", "Claude Code"),
    ("agents", "shared by agents"),
    ("codex", "Codex"),
    ("gemini", "Gemini CLI"),
    ("cursor", "Cursor"),
    ("hermes", "Hermes"),
    ("zeph", "Zeph"),
];

pub(crate) fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// An agent's own folder: where its variable says, else the usual place.
pub(crate) fn agent_home(variable: &str, usual: &str) -> PathBuf {
    env_path(variable).unwrap_or_else(|| home().join(usual))
}

/// Each Hermes home with the name of its root: the main one, then the profiles.
pub(crate) fn hermes_homes() -> Vec<(String, PathBuf)> {
    let mut homes: Vec<(String, PathBuf)> = Vec::new();
    for main in [agent_home("HERMES_HOME", ".hermes"), home().join(".hermes")] {
        let profiles =
            subfolders(&main.join("profiles")).into_iter().map(|(name, path)| (format!("hermes-{name}"), path));
        for (name, path) in [("hermes".into(), main)].into_iter().chain(profiles) {
            if homes.iter().all(|(_, known)| *known != path) {
                homes.push((name, path));
            }
        }
    }
    homes
}

/// The skill folders of this user and of the project around the working folder, with what could
/// not be read on the way.
pub(crate) fn skill_folders() -> (Vec<Candidate>, Vec<String>) {
    let mut search = Search::default();
    for (name, hermes) in hermes_homes() {
        search.add(&name, "Hermes", hermes.join("skills"));
        let yaml = |text: &str| serde_saphyr::from_str(text).map_err(|cause| cause.to_string());
        search.configured(
            &name,
            "Hermes",
            &hermes.join("config.yaml"),
            yaml,
            &["/skills/external_dirs", "/skills/create_dir"],
        );
    }
    search.add("claude", "Claude Code", agent_home("CLAUDE_CONFIG_DIR", ".claude").join("skills"));
    search.add("agents", "shared by agents", home().join(".agents/skills"));
    search.add("codex", "Codex", agent_home("CODEX_HOME", ".codex").join("skills"));
    search.add("codex-admin", "Codex", "/etc/codex/skills".into());
    search.openclaw(&agent_home("OPENCLAW_STATE_DIR", ".openclaw"));
    search.add("gemini", "Gemini CLI", home().join(".gemini/skills"));
    search.add("cursor", "Cursor", home().join(".cursor/skills"));
    let zeph = agent_home("XDG_CONFIG_HOME", ".config").join("zeph");
    search.add("zeph", "Zeph", zeph.join("skills"));
    search.configured("zeph", "Zeph", &zeph.join("config.toml"), zeph_paths, &[""]);
    search.project();
    (search.found, search.problems)
}

#[derive(Default)]
struct Search {
    found: Vec<Candidate>,
    problems: Vec<String>,
}

impl Search {
    fn add(&mut self, name: &str, owner: &str, reached_by: PathBuf) {
        if let Ok(path) = reached_by.canonicalize()
            && path.is_dir()
            && self.found.iter().all(|known| known.path != path)
        {
            self.found.push(Candidate { name: name.into(), owner: owner.into(), path, reached_by });
        }
    }

    /// Adds the folders that an agent's settings name at `keys`, each a text or a list of them.
    fn configured(
        &mut self,
        name: &str,
        owner: &str,
        file: &Path,
        parse: fn(&str) -> Result<Value, String>,
        keys: &[&str],
    ) {
        let bytes = match input::read_file(file, input::SETTINGS_BYTES) {
            Ok(bytes) => bytes,
            Err(_) if !file.exists() => return,
            Err(cause) => {
                return self
                    .problems
                    .push(format!("cannot look for more skill folders in {}: {cause}", file.display()));
            }
        };
        let settings =
            match ledger_fs::decode_text(&bytes, "it").map_err(|cause| cause.to_string()).and_then(|text| parse(&text))
            {
                Ok(settings) => settings,
                Err(cause) => {
                    let cause = cause.lines().next().unwrap_or_default();
                    return self
                        .problems
                        .push(format!("cannot look for more skill folders in {}: {cause}", file.display()));
                }
            };
        let values = keys.iter().filter_map(|key| settings.pointer(key));
        for text in values
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .filter_map(Value::as_str)
        {
            let Some(path) = expand(text) else { continue };
            let path = file.with_file_name("").join(path);
            if keys.contains(&WORKSPACE) {
                self.workspace(&path);
            } else {
                self.add(&format!("{name}-extra"), owner, path);
            }
        }
    }

    fn openclaw(&mut self, state: &Path) {
        self.add("openclaw", "OpenClaw", state.join("skills"));
        self.workspace(&state.join("workspace"));
        for (id, agent) in subfolders(&state.join("agents")) {
            self.add(&format!("openclaw-{id}"), "OpenClaw", agent.join("agent/workshop-skills"));
        }
        let json = |text: &str| {
            jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|cause| cause.to_string())
        };
        for key in ["/skills/load/extraDirs", WORKSPACE] {
            self.configured("openclaw", "OpenClaw", &state.join("openclaw.json"), json, &[key]);
        }
    }

    fn workspace(&mut self, workspace: &Path) {
        self.add("openclaw-workspace", "OpenClaw", workspace.join("skills"));
        self.add("openclaw-workspace-agents", "OpenClaw", workspace.join(".agents/skills"));
    }

    /// Agents read a project's skills from the working folder up to the top of its repository.
    fn project(&mut self) {
        let Ok(here) = std::env::current_dir() else { return };
        let levels = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0) + 1;
        for folder in here.ancestors().take(levels) {
            let project = folder.file_name().unwrap_or_default().to_string_lossy();
            for (name, owner) in PROJECT_FOLDERS {
                self.add(
                    &format!("{project}-{name}"),
                    &format!("{owner}, this project"),
                    folder.join(format!(".{name}/skills")),
                );
            }
        }
    }
}

const WORKSPACE: &str = "/agents/defaults/workspace";

fn zeph_paths(text: &str) -> Result<Value, String> {
    let settings: toml_edit::DocumentMut =
        text.parse().map_err(|cause: toml_edit::TomlError| cause.message().to_owned())?;
    let paths = settings.get("skills").and_then(|skills| skills.get("paths")?.as_array());
    Ok(paths.into_iter().flatten().filter_map(toml_edit::Value::as_str).collect())
}

fn subfolders(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect();
    found.sort();
    found
}

/// Expands `~`, `$NAME` and `${NAME}`. `None` if the text is empty or a variable is not set.
fn expand(text: &str) -> Option<PathBuf> {
    let mut pieces = text.trim().split('$');
    let mut path = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len())),
        };
        path = path + env_path(name)?.to_str()? + rest;
    }
    let in_home = Path::new(&path).strip_prefix("~").map(|rest| home().join(rest));
    (!path.is_empty()).then(|| in_home.unwrap_or(path.into()))
}
