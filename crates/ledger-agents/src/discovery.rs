//! Where agents keep their skills.

use std::path::{Path, PathBuf};

use ledger_fs::sys::input;
use serde_json::Value;

use crate::Machine;
use crate::machine::children;

/// In a project, each of these agents loads `.NAME/skills`.
const PROJECT_FOLDERS: [(&str, &str); 7] = [
    ("claude", "Claude Code"),
    ("agents", "shared by agents"),
    ("codex", "Codex"),
    ("gemini", "Gemini CLI"),
    ("cursor", "Cursor"),
    ("hermes", "Hermes"),
    ("zeph", "Zeph"),
];

/// A folder of skills that exists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkillFolder {
    /// A name for its root, such as `claude`.
    pub name: String,
    /// Whose it is, in words: `Claude Code, this project`.
    pub owner: String,
    /// Where it is, with every link followed.
    pub path: PathBuf,
    /// The path by which its agent reaches it.
    pub reached_by: PathBuf,
}

/// What [`find_skill_folders`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// Each folder once, however many agents reach it.
    pub folders: Vec<SkillFolder>,
    /// A sentence for each settings file that may name more folders, and could not be read.
    pub problems: Vec<String>,
}

/// The skill folders of the user of `machine`, and those of the project that `working_folder` is in.
pub fn find_skill_folders(machine: &Machine, working_folder: Option<&Path>) -> Discovery {
    let mut search = Search { machine, found: Discovery::default() };
    search.add_hermes();
    search.add_skills_in("claude", "Claude Code", machine.folder("CLAUDE_CONFIG_DIR", ".claude"));
    search.add_skills_in("agents", "shared by agents", machine.in_home(".agents"));
    search.add_skills_in("codex", "Codex", machine.folder("CODEX_HOME", ".codex"));
    search.add("codex-admin", "Codex", "/etc/codex/skills".into());
    search.add_openclaw();
    search.add_skills_in("gemini", "Gemini CLI", machine.in_home(".gemini"));
    search.add_skills_in("cursor", "Cursor", machine.in_home(".cursor"));
    search.add_zeph();
    if let Some(working_folder) = working_folder {
        search.add_project(working_folder);
    }
    search.found
}

struct Search<'a> {
    machine: &'a Machine,
    found: Discovery,
}

impl Search<'_> {
    /// Passes over a folder that does not exist, or has been found already.
    fn add(&mut self, name: &str, owner: &str, reached_by: PathBuf) {
        if let Ok(path) = reached_by.canonicalize()
            && path.is_dir()
            && self.found.folders.iter().all(|known| known.path != path)
        {
            tracing::debug!(name, ?path, "found a skills folder");
            self.found.folders.push(SkillFolder { name: name.into(), owner: owner.into(), path, reached_by });
        }
    }

    fn add_skills_in(&mut self, name: &str, owner: &str, agents_folder: Option<PathBuf>) {
        if let Some(folder) = agents_folder {
            self.add(name, owner, folder.join("skills"));
        }
    }

    fn add_hermes(&mut self) {
        for (name, home) in self.machine.hermes_homes() {
            self.add(&name, "Hermes", home.join("skills"));
            let settings = self.read_settings(&home.join("config.yaml"), parse_yaml);
            for key in ["/skills/external_dirs", "/skills/create_dir"] {
                for folder in self.folders_named(settings.pointer(key), &home) {
                    self.add(&format!("{name}-extra"), "Hermes", folder);
                }
            }
        }
    }

    fn add_openclaw(&mut self) {
        let Some(home) = self.machine.folder("OPENCLAW_STATE_DIR", ".openclaw") else { return };
        self.add("openclaw", "OpenClaw", home.join("skills"));
        self.add_openclaw_workspace(&home.join("workspace"));
        for (id, agent) in children(&home.join("agents")) {
            self.add(&format!("openclaw-{id}"), "OpenClaw", agent.join("agent/workshop-skills"));
        }
        let settings = self.read_settings(&home.join("openclaw.json"), parse_loose_json);
        for folder in self.folders_named(settings.pointer("/skills/load/extraDirs"), &home) {
            self.add("openclaw-extra", "OpenClaw", folder);
        }
        for workspace in self.folders_named(settings.pointer("/agents/defaults/workspace"), &home) {
            self.add_openclaw_workspace(&workspace);
        }
    }

    fn add_openclaw_workspace(&mut self, workspace: &Path) {
        self.add("openclaw-workspace", "OpenClaw", workspace.join("skills"));
        self.add("openclaw-workspace-agents", "OpenClaw", workspace.join(".agents/skills"));
    }

    fn add_zeph(&mut self) {
        let Some(config) = self.machine.folder("XDG_CONFIG_HOME", ".config") else { return };
        let home = config.join("zeph");
        self.add("zeph", "Zeph", home.join("skills"));
        let paths = self.read_settings(&home.join("config.toml"), parse_zeph_skill_paths);
        for folder in self.folders_named(Some(&paths), &home) {
            self.add("zeph-extra", "Zeph", folder);
        }
    }

    /// Agents read a project's skills from the working folder up to the top of its repository.
    fn add_project(&mut self, working_folder: &Path) {
        let levels_to_top = working_folder.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        for folder in working_folder.ancestors().take(levels_to_top + 1) {
            let project = folder.file_name().unwrap_or_default().to_string_lossy();
            for (agent, owner) in PROJECT_FOLDERS {
                let skills = folder.join(format!(".{agent}/skills"));
                self.add(&format!("{project}-{agent}"), &format!("{owner}, this project"), skills);
            }
        }
    }

    /// Null if there is no such file. One that cannot be read is null too, and is noted as a problem.
    fn read_settings(&mut self, file: &Path, parse: fn(&str) -> Result<Value, String>) -> Value {
        if !file.exists() {
            return Value::Null;
        }
        match read_text(file).and_then(|text| parse(&text)) {
            Ok(settings) => settings,
            Err(cause) => {
                let cause = cause.lines().next().unwrap_or_default();
                self.found.problems.push(format!("cannot look for more skill folders in {}: {cause}", file.display()));
                Value::Null
            }
        }
    }

    /// The folders in a `setting` that is a text or a list of texts. Relative ones start at `base`.
    fn folders_named(&self, setting: Option<&Value>, base: &Path) -> Vec<PathBuf> {
        let values = match setting {
            Some(Value::Array(values)) => values.as_slice(),
            Some(value) => std::slice::from_ref(value),
            None => &[],
        };
        let texts = values.iter().filter_map(Value::as_str);
        texts.filter_map(|text| self.machine.expand(text)).map(|folder| base.join(folder)).collect()
    }
}

fn read_text(file: &Path) -> Result<String, String> {
    let bytes = input::read_file(file, input::SETTINGS_BYTES).map_err(|cause| cause.to_string())?;
    ledger_fs::decode_text(&bytes, "it").map_err(|cause| cause.to_string())
}

fn parse_yaml(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str(text).map_err(|cause| cause.to_string())
}

fn parse_loose_json(text: &str) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|cause| cause.to_string())
}

/// The list `skills.paths` of Zeph's settings.
fn parse_zeph_skill_paths(text: &str) -> Result<Value, String> {
    let settings = text.parse::<toml_edit::DocumentMut>().map_err(|cause| cause.message().to_owned())?;
    let Some(paths) = settings.get("skills").and_then(|skills| skills.get("paths")?.as_array()) else {
        return Ok(Value::Null);
    };
    Ok(paths.iter().filter_map(toml_edit::Value::as_str).collect())
}
