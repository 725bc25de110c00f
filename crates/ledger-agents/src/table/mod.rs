//! The table of agents. Everything that differs between them is data in here.
//!
//! A *pattern* is a path. It starts at the user's home with `~/`, at a variable's value with `$NAME`, at the top with
//! `/`, and else at the agent's own home. A `*` stands for any one name.

mod rows;

pub(crate) use rows::ROWS;

/// One agent, or one place that several share.
#[derive(Debug)]
pub(crate) struct Row {
    /// Its name on the command line, in entries, and of its first root.
    pub(crate) name: &'static str,
    /// Its name in sentences.
    pub(crate) title: &'static str,
    /// Patterns for its home. The first one whose variable is set counts. It is installed if that folder exists.
    pub(crate) home: &'static [&'static str],
    /// Further homes that are laid out alike, such as profiles.
    pub(crate) more_homes: &'static [Named],
    /// The folders into which it puts a new skill. They are tracked even before they exist.
    pub(crate) main_folders: &'static [Named],
    /// The other folders that it loads skills from.
    pub(crate) more_folders: &'static [Named],
    /// The settings file that may name more of them.
    pub(crate) settings: Option<Settings>,
    /// Its folders in a project, such as `.claude/skills`.
    pub(crate) in_project: &'static [&'static str],
    pub(crate) plugins: &'static [Plugins],
    /// What else steers it: patterns for the user's, and paths for a project's.
    pub(crate) instructions: &'static [&'static str],
    pub(crate) instructions_in_project: &'static [&'static str],
    pub(crate) hooks: Option<Hooks>,
    /// True for a place that several agents share.
    pub(crate) is_shared: bool,
}

/// A pattern, after the name for the root or the home that it finds. In that name, `@` stands for the name of the
/// home, and `*` for what the stars in the pattern matched.
pub(crate) type Named = (&'static str, &'static str);

/// A file of an agent's that may name more skill folders.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) file: &'static str,
    /// The root's name, the JSON pointer to a folder or a list of them, and where the skills are in each.
    pub(crate) keys: &'static [(&'static str, &'static str, &'static str)],
}

#[derive(Debug)]
pub(crate) enum Plugins {
    /// A pattern for each plugin's folder.
    InPlace(&'static str),
    /// Below the first of `homes` that applies, `cache/MARKET/PLUGIN/VERSION`. The file `list` there, if the agent
    /// keeps one, says which versions are installed.
    ByVersion { homes: &'static [&'static str], list: Option<&'static str> },
}

/// How an agent takes a hook.
#[derive(Debug)]
pub(crate) struct Hooks {
    /// The settings file, in each of its homes.
    pub(crate) file: &'static str,
    pub(crate) shape: Shape,
    /// Its names for a turn's start, a tool's start, a tool's end, a turn's end, and a session's end.
    pub(crate) events: &'static [&'static str],
    /// Those of them that need a shorter timeout than the shape's, each with that timeout.
    pub(crate) short_timeouts: &'static [(&'static str, u32)],
    /// What it needs to read on the hook's stdout when the hook has nothing to say.
    pub(crate) reply: &'static str,
    /// How the hook says something.
    pub(crate) dialect: Dialect,
    /// The events whose reply can hold a text for its model.
    pub(crate) tells_the_model_on: &'static [&'static str],
    /// Likewise for its user.
    pub(crate) tells_the_user_on: &'static [&'static str],
    /// Whether it refuses the tool if the hook does not exit with 0.
    pub(crate) fails_closed: bool,
    /// Whether it gives the command to a shell, rather than split it into words.
    pub(crate) has_shell: bool,
    /// The settings that turn every hook off.
    pub(crate) off_switches: &'static [OffSwitch],
    /// What the user has to do before the hook fires, if anything.
    pub(crate) approval: Option<&'static str>,
}

/// How one hook is written in an event's list. Each has its timeout, in the agent's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// `{"hooks": [{"type": "command", "command", "timeout"}]}`.
    Group(u32),
    /// `{"command"}`, in a file with a `version`.
    Bare,
    /// `{"type": "command", "bash", "timeoutSec"}`, in a file with a `version`.
    Bash(u32),
    /// `{command, timeout}`, in YAML.
    Yaml(u32),
}

/// The keys of a hook's reply, named after the agent that first had them. `event::reply` writes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Claude,
    Hermes,
    Gemini,
    Cursor,
    Copilot,
}

/// A setting that turns every hook off when it has the value `off`.
#[derive(Debug)]
pub(crate) struct OffSwitch {
    /// Patterns of the files that may have it, the weakest first. One that starts with `./` is in the project.
    pub(crate) files: &'static [&'static str],
    pub(crate) pointer: &'static str,
    pub(crate) off: bool,
}
