//! Where a tool can write, and what its input says of that.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Machine;

// Tools' names, of all agents, in lower case and without `_`. A tool that is in no list could write anywhere.
const READING_TOOLS: &[&str] = &[
    "askuserquestion",
    "clarify",
    "enterplanmode",
    "exitplanmode",
    "glob",
    "googlewebsearch",
    "grep",
    "grepsearch",
    "listdirectory",
    "ls",
    "notebookread",
    "read",
    "readfile",
    "readmanyfiles",
    "requestuserinput",
    "searchfilecontent",
    "searchfiles",
    "sessionsearch",
    "skillslist",
    "skillview",
    "todo",
    "todowrite",
    "toolsearch",
    "updateplan",
    "view",
    "viewimage",
    "visionanalyze",
    "webextract",
    "webfetch",
    "websearch",
];
/// These write nothing themselves. The subagent's own calls are reported.
const DELEGATING_TOOLS: &[&str] = &["agent", HERMES_DELEGATION, "spawnagent", "task"];
const HERMES_DELEGATION: &str = "delegatetask";
const FILE_TOOLS: &[&str] =
    &["applypatch", "create", "delete", "edit", "multiedit", "notebookedit", "patch", "replace", "write", "writefile"];
const HERMES_SKILL_TOOL: &str = "skillmanage";
const HERMES_MEMORY_TOOL: &str = "memory";

const PATH_KEYS: &[&str] = &["absolute_path", "filePath", "file_path", "notebook_path", "path"];
/// The keys under which a file tool takes a patch.
const PATCH_KEYS: &[&str] = &["command", "input", "patch"];
const PATCH_HEADINGS: &[&str] =
    &["*** Add File:", "*** Delete File:", "*** Move File:", "*** Move to:", "*** Update File:"];
const COMMAND_KEYS: &[&str] = &["cmd", "command"];
/// The keys of an input that describe the call to a person.
const PROSE_KEYS: &[&str] = &["description", "explanation", "justification"];

/// Beyond this, a file tool counts as one that could write anywhere. Its paths have to fit into a variable.
const MOST_BYTES_OF_PATHS: usize = 16 << 10;
/// A longer text is not searched for names.
const MOST_BYTES_OF_TEXT: usize = 256 << 10;

/// Where a call can write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Writes {
    Nothing,
    OnlyWhatItNames,
    #[default]
    Anywhere,
}

/// What is needed of a tool's input to tell which changes are its own.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ToolUse {
    pub(crate) writes: Writes,
    /// Whether it starts a subagent that will have a session id of its own.
    pub(crate) starts_a_session: bool,
    /// The files that a file tool writes.
    pub(crate) paths: Vec<String>,
    /// The skills that a skill tool writes.
    pub(crate) skills: Vec<String>,
    /// The file that it writes in an existing skill, relative to that.
    pub(crate) file_in_skill: Option<String>,
    /// The command or the other input of a tool that could write anywhere. It never leaves this process.
    #[serde(skip)]
    pub(crate) texts: Vec<Text>,
}

#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) text: String,
    pub(crate) is_a_command: bool,
}

impl ToolUse {
    /// Each of its `paths`, with `~` and variables replaced. It may still be relative.
    pub(crate) fn expanded_paths(&self, machine: &Machine) -> Vec<PathBuf> {
        let expand = |given: &String| {
            let expanded = if given.starts_with(['~', '$']) { machine.expand(given) } else { None };
            expanded.unwrap_or(given.into())
        };
        self.paths.iter().map(expand).collect()
    }

    pub(super) fn new(tool_name: &str, input: &Value) -> Self {
        let name = &*tool_name.to_lowercase().replace('_', "");
        let mut tool = Self { starts_a_session: name == HERMES_DELEGATION, ..Self::default() };
        if READING_TOOLS.contains(&name) || DELEGATING_TOOLS.contains(&name) {
            return Self { writes: Writes::Nothing, ..tool };
        }
        let fields = texts_by_key("input", input);
        let texts_under =
            |keys: &'static [&str]| fields.iter().filter(move |(key, _)| keys.contains(key)).map(|(_, text)| *text);
        if FILE_TOOLS.contains(&name) {
            let in_patches = texts_under(PATCH_KEYS).flat_map(paths_in_patch);
            tool.paths = texts_under(PATH_KEYS).chain(in_patches).map(String::from).collect();
        } else if name == HERMES_SKILL_TOOL {
            tool.skills = texts_under(&["name"]).map(String::from).collect();
            tool.file_in_skill = file_that_the_skill_tool_writes(input);
        } else if name == HERMES_MEMORY_TOOL {
            tool.paths = vec!["$HERMES_HOME/memories".into(), "~/.hermes/memories".into()];
        }

        let bytes: usize = tool.paths.iter().chain(&tool.skills).map(String::len).sum();
        if (1..=MOST_BYTES_OF_PATHS).contains(&bytes) {
            return Self { writes: Writes::OnlyWhatItNames, ..tool };
        }
        let mut texts = Vec::new();
        let mut bytes_left = MOST_BYTES_OF_TEXT;
        for (key, text) in fields {
            if !PROSE_KEYS.contains(&key) && text.len() <= bytes_left {
                bytes_left -= text.len();
                texts.push(Text { text: text.into(), is_a_command: COMMAND_KEYS.contains(&key) });
            }
        }
        Self { texts, ..Self::default() }
    }
}

/// The input is left out, because commands hold keys and tokens.
impl fmt::Debug for ToolUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolUse").field("writes", &self.writes).finish_non_exhaustive()
    }
}

/// `None` if it makes a new skill. Only some actions heed `file_path`.
fn file_that_the_skill_tool_writes(input: &Value) -> Option<String> {
    let file = input["file_path"].as_str().filter(|file| (1..=MOST_BYTES_OF_PATHS).contains(&file.len()));
    match (input["action"].as_str(), file) {
        (Some("create"), _) => None,
        (Some("patch" | "write_file" | "remove_file"), Some(file)) => Some(file.into()),
        _ => Some("SKILL.md".into()),
    }
}

/// Every text in `value`, with the key that it stands under. `key` is that of `value` itself.
fn texts_by_key<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) => vec![(key, text)],
        Value::Array(items) => items.iter().flat_map(|item| texts_by_key(key, item)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| texts_by_key(key, value)).collect(),
        _ => Vec::new(),
    }
}

/// The files that a patch in the format of Codex and Hermes adds, changes, moves or deletes.
fn paths_in_patch(patch: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for line in patch.lines().map(str::trim) {
        if let Some(named) = PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading)) {
            paths.extend(named.split(" -> ").map(str::trim));
        }
    }
    paths
}
