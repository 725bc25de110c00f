//! The command line of our hook: how it is written, and what one that was found will run.

use std::path::{Path, PathBuf};

use ledger_fs::sys;

use crate::{Agent, Machine};

/// These find or fetch a program in their own way, so there is no telling whether it is gone.
const LAUNCHERS: [&str; 6] = ["uvx", "uv", "pipx", "mise", "nix", "pixi"];

/// A word for a command line that is stored and never printed. It keeps control characters as they
/// are, because not every agent runs its hooks through a shell.
pub fn stored_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-:@+,=".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Agent {
    /// The line that has this agent run `program` on `store`. Both are whole paths.
    ///
    /// The hook itself always exits with 0, so what follows a `||` runs only if the program is gone. One that lies
    /// in the home is then looked for in the present home. The hook does the same for its store.
    #[doc(hidden)]
    pub fn hook_line(self, program: &str, store: &str, machine: &Machine) -> String {
        let arguments = format!("hook run {} --store {}", self.name(), stored_word(store));
        let mut attempts = vec![format!("{} {arguments}", stored_word(program))];
        let homes = [machine.home().map(Path::to_owned), machine.with_real_home().home().map(Path::to_owned)];
        let mut homes = homes.iter().flatten().filter(|home| home.parent().is_some());
        if let Some(in_home) = homes.find_map(|home| Path::new(program).strip_prefix(home).ok()?.to_str()) {
            attempts.push(format!("~/{} {arguments}", stored_word(in_home)));
        }
        if self.hooks().is_some_and(|hooks| hooks.fails_closed) {
            attempts.push("true".into());
        }
        let line = attempts.join(" || ");
        if attempts.len() > 1 && self.hooks().is_some_and(|hooks| !hooks.has_shell) {
            return format!("/bin/sh -c {}", stored_word(&line));
        }
        line
    }
}

/// What a hook's line does.
#[derive(Debug, Default)]
pub struct HookLine {
    /// The programs that it tries, in order. One without a slash is looked for on the `PATH`.
    pub programs: Vec<PathBuf>,
    /// A program such as `uvx` that is given a package to run. What that package is cannot be told.
    pub launcher: Option<PathBuf>,
    /// Without one, the hook uses the user's own.
    pub store: Option<PathBuf>,
    /// Whether it succeeds even if no program is there.
    pub never_fails: bool,
}

impl HookLine {
    /// Understands our own lines, and the simple ones that people write. Of any other it knows no program.
    pub fn parse(line: &str, machine: &Machine) -> Self {
        let mut words = shlex::split(line).unwrap_or_default();
        if let [shell, flag, script] = &words[..]
            && shell.ends_with("sh")
            && flag == "-c"
        {
            words = shlex::split(script).unwrap_or_default();
        }
        // The words have lost their quotes, so a `$` or a `~` may be part of a real name.
        let path_of = |word: &str| match machine.expand(word) {
            Some(expanded) if !Path::new(word).exists() => expanded,
            _ => word.into(),
        };
        let mut parsed = Self::default();
        for attempt in words.split(|word| word == "||") {
            parsed.never_fails = matches!(attempt.join(" ").as_str(), "true" | ":" | "exit 0");
            let Some(start) = attempt.windows(2).position(|pair| pair == ["hook", "run"]) else { continue };
            let store_flag = attempt.iter().position(|word| word == "--store");
            let store = store_flag.and_then(|index| attempt.get(index + 1)).map(String::as_str);
            let store = store.or(attempt.iter().find_map(|word| word.strip_prefix("--store=")));
            parsed.store = store.or(attempt.iter().find_map(|word| word.strip_prefix("SKLEDGER_HOME="))).map(path_of);
            // The program stands just before `hook run`, or before a `--store DIR` that does.
            let end_of_program = store_flag.map_or(start, |flag| flag.min(start));
            let command: Vec<_> = attempt[..end_of_program].iter().filter(|word| !is_a_setting(word)).collect();
            let Some(program) = command.last().map(|word| path_of(word)) else { continue };
            let launcher = command.iter().find(|word| LAUNCHERS.iter().any(|name| Path::new(word).ends_with(name)));
            match launcher {
                Some(launcher) if is_a_package(&program) => {
                    parsed.launcher = Some(path_of(launcher));
                }
                _ => parsed.programs.push(program),
            }
        }
        parsed
    }
}

/// Whether what a launcher is given is a package's name, address, file or folder, and not the path of a program.
fn is_a_package(given: &Path) -> bool {
    let is_part_of_a_flake = given.to_string_lossy().contains('#');
    given.is_relative() || is_part_of_a_flake || (given.exists() && !sys::is_executable(given))
}

/// Whether `word` is a flag, or sets a variable. A package with its version, such as `name==1.0`, is neither.
fn is_a_setting(word: &str) -> bool {
    let is_a_variable = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.starts_with('-')
        || word.split_once('=').is_some_and(|(name, value)| is_a_variable(name) && !value.starts_with('='))
}
