//! The words of a command that may be paths or names of skills. It need not be valid, or meant for a shell at all.

use std::collections::BTreeSet;

/// What ends a command, so that the next word is a program.
const COMMAND_ENDS: &[char] = &[';', '|', '&', '(', ')', '`'];
/// What else may stand next to a path within one word.
const SEPARATORS: &[char] = &['<', '>', '=', ',', ':', '\'', '"'];
/// `sh -c "python -c '…'"` has commands this many levels deep.
const DEEPEST_QUOTING: usize = 2;

#[derive(Default)]
pub(super) struct Words {
    /// The first word of each command.
    pub(super) programs: BTreeSet<String>,
    /// All others.
    pub(super) arguments: BTreeSet<String>,
    /// The arguments of `cd`, in order.
    pub(super) folders_entered: Vec<String>,
}

impl Words {
    pub(super) fn of(texts: &[String]) -> Self {
        let mut words = Self::default();
        for text in texts {
            words.read(text, 0);
        }
        words
    }

    fn read(&mut self, text: &str, depth: usize) {
        let one_line = text.replace("\\\n", " ");
        for line in one_line.lines() {
            // A line of a script or a here-document may well have a lone quote.
            let words = shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect());
            // A text of one word is no command, but the value of a key such as `path`.
            let mut previous = if text.contains(char::is_whitespace) { None } else { Some(String::new()) };
            for word in &words {
                for (index, piece) in word.split(COMMAND_ENDS).enumerate() {
                    if index > 0 {
                        previous = None;
                    }
                    if !piece.is_empty() {
                        self.take(piece, previous.as_deref());
                        previous = Some(piece.into());
                    }
                }
                if word.contains(char::is_whitespace) && depth < DEEPEST_QUOTING {
                    self.read(word, depth + 1);
                }
            }
            // A path with a space in it may be the whole of a value.
            if line.starts_with(['/', '~']) {
                self.arguments.insert(line.into());
            }
        }
    }

    /// `previous` is the word before `word` in the same command.
    fn take(&mut self, word: &str, previous: Option<&str>) {
        if matches!(previous, Some("cd" | "pushd")) {
            self.folders_entered.push(word.into());
        }
        for (index, piece) in word.split(SEPARATORS).enumerate().filter(|(_, piece)| !piece.is_empty()) {
            if index == 0 && previous.is_none() && !piece.contains('/') {
                self.programs.insert(piece.into());
            } else {
                self.arguments.insert(piece.into());
            }
        }
    }
}
