//! The words of a command that may be paths or names of skills. It need not be valid, or meant for a shell at all.

use std::collections::BTreeSet;

use crate::event::tool::Text;

/// What ends a command, so that the next word is a program.
const COMMAND_ENDS: &[char] = &[';', '|', '&', '(', ')', '`'];
/// What else may stand next to a path within one word.
const SEPARATORS: &[char] = &['<', '>', '=', ',', ':', '\'', '"'];
/// `sh -c "python -c '…'"` has commands this many levels deep.
const DEEPEST_QUOTING: usize = 2;
const MOST_ALTERNATIVES: usize = 50;
/// The word after one of these is a program again.
const BEFORE_A_PROGRAM: &[&str] = &["!", "do", "elif", "else", "env", "if", "sudo", "then", "time", "until", "while"];
/// What follows one of these is a subcommand, a target or prose.
const GENERAL_PROGRAMS: &[&str] = &[
    "bun", "cargo", "docker", "dotnet", "echo", "gh", "git", "go", "gradle", "grep", "just", "kubectl", "make", "mvn",
    "npm", "pnpm", "printf", "rake", "rg", "yarn",
];
/// Skills have such names, and so have the subcommands of any program. They count only where skills are spoken of.
const COMMON_WORDS: &[&str] = &[
    "build", "check", "clean", "commit", "debug", "deploy", "dev", "docs", "fix", "format", "init", "install", "lint",
    "logs", "plan", "publish", "release", "review", "run", "search", "setup", "start", "status", "sync", "test",
    "tests", "update",
];

#[derive(Default)]
pub(super) struct Words {
    /// The first word of each command.
    pub(super) programs: BTreeSet<String>,
    /// All others.
    pub(super) arguments: BTreeSet<String>,
    /// The arguments that stand where a program would take a skill's name.
    pub(super) names: BTreeSet<String>,
    /// The arguments of `cd`, in order.
    pub(super) folders_entered: Vec<String>,
}

/// What has been read of one command.
#[derive(Default)]
struct Command {
    has_its_program: bool,
    previous: String,
    runs_a_general_program: bool,
}

impl Command {
    /// Whether the next word is the argument of `cd`.
    fn enters_a_folder(&self) -> bool {
        matches!(&*self.previous, "cd" | "pushd")
    }
}

impl Words {
    pub(super) fn of(texts: &[Text]) -> Self {
        let mut words = Self::default();
        for Text { text, is_a_command } in texts {
            if text.contains(char::is_whitespace) {
                words.read(text, 0, *is_a_command);
            } else {
                // One word is no command, but the value of a key such as `path`.
                words.take(text, &mut Command { has_its_program: true, ..Command::default() }, true);
            }
        }
        if !words.speak_of_skills() {
            words.names.retain(|name| !COMMON_WORDS.contains(&name.as_str()));
        }
        words
    }

    /// Whether a program has "skill" in its name, or an argument is that very word. Any project's folder may be
    /// called `skills-app`, and the folder that a command runs in does not say what the command is about.
    fn speak_of_skills(&self) -> bool {
        let is_about_skills = |program: &String| program.to_lowercase().contains("skill") || program == "skledger";
        let is_the_word = |argument: &String| {
            let word = last_segment(argument).trim_start_matches('-').to_lowercase();
            matches!(word.split('@').next(), Some("skill" | "skills" | "skledger"))
        };
        let mut arguments = self.arguments.iter().filter(|word| !self.folders_entered.contains(word));
        self.programs.iter().any(is_about_skills) || arguments.any(is_the_word)
    }

    /// Paths count wherever they stand. Names count only if `text` is a command, and not prose or a program's code.
    fn read(&mut self, text: &str, depth: usize, mut is_a_command: bool) {
        let one_line = text.replace("\\\n", " ");
        for line in one_line.lines() {
            // A line of a script or a here-document may well have a lone quote.
            let words = shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect());
            let mut command = Command::default();
            for word in &words {
                let is_quoted = word.contains(char::is_whitespace);
                if is_quoted && depth < DEEPEST_QUOTING && !command.enters_a_folder() {
                    let is_for_a_shell = matches!(&*command.previous, "-c" | "-lc");
                    self.read(word, depth + 1, is_a_command && is_for_a_shell);
                }
                for (index, piece) in word.split(COMMAND_ENDS).enumerate() {
                    if index > 0 {
                        command = Command::default();
                    }
                    if !piece.is_empty() {
                        self.take(piece, &mut command, is_a_command && !is_quoted);
                    }
                }
            }
            // A path with a space in it may be the whole of a value.
            if line.starts_with(['/', '~']) {
                self.arguments.insert(line.into());
            }
            let starts_a_here_document = line.contains("<<");
            is_a_command &= !starts_a_here_document;
        }
    }

    fn take(&mut self, word: &str, command: &mut Command, may_be_a_name: bool) {
        if command.enters_a_folder() {
            self.folders_entered.push(word.into());
        }
        // After a wrapper such as `timeout`, `./make` is a program. `owner/docker` is only the name of a repository.
        let may_be_a_program = !command.has_its_program || word.starts_with(['.', '/', '~']) || word.contains("bin/");
        let program = if may_be_a_program { last_segment(word) } else { word };
        command.runs_a_general_program |= GENERAL_PROGRAMS.contains(&program);
        for alternative in alternatives_of(word) {
            for (index, piece) in alternative.split(SEPARATORS).enumerate().filter(|(_, piece)| !piece.is_empty()) {
                if index == 0 && !command.has_its_program && !piece.contains('/') {
                    self.programs.insert(piece.into());
                    continue;
                }
                self.arguments.insert(piece.into());
                if may_be_a_name && !command.runs_a_general_program && !piece.contains('/') {
                    self.names.insert(piece.into());
                }
            }
        }
        command.has_its_program |= !BEFORE_A_PROGRAM.contains(&word);
        command.previous = word.into();
    }
}

fn last_segment(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// `skills/{a,b}/x` stands for `skills/a/x` and `skills/b/x`.
fn alternatives_of(word: &str) -> Vec<String> {
    if let Some((start, rest)) = word.rsplit_once('{')
        && let Some((list, end)) = rest.split_once('}')
        && list.contains(',')
    {
        return list.split(',').take(MOST_ALTERNATIVES).map(|item| format!("{start}{item}{end}")).collect();
    }
    vec![word.into()]
}
