//! Which paths a scan leaves out, and which files are never uploaded.

use std::sync::OnceLock;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ledger_core::{Error, IgnoreRules, RelPath, Result};

use crate::sys::path_from_bytes;

const TOOL_FOLDERS: [&str; 9] =
    [".git", "node_modules", "__pycache__", ".venv", "venv", ".tox", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// The file that marks a Python environment, whatever its folder is called.
pub(crate) const PYTHON_ENVIRONMENT_FILE: &str = "pyvenv.cfg";

/// What Hermes Agent keeps at the top of its skills folder.
const HERMES_BOOKKEEPING: [&str; 9] = [
    ".usage.json",
    ".usage.json.lock",
    ".bundled_manifest",
    ".curator_state",
    ".curator_suppressed",
    ".hub",
    ".locks",
    ".curator_backups",
    ".curator_ledger.jsonl",
];

/// Whether a folder of this name is one that tools fill, such as `.git`.
pub(crate) fn is_tool_folder(name: &[u8]) -> bool {
    TOOL_FOLDERS.iter().any(|folder| folder.as_bytes() == name)
}

/// Whether `path` is one of Hermes Agent's own files, or a temporary copy such as `.usage_x1.tmp`.
pub(crate) fn is_hermes_bookkeeping(path: &[u8]) -> bool {
    if !path.starts_with(b".") {
        return false;
    }
    let is_temporary = path.ends_with(b".tmp") && !path.contains(&b'/');
    HERMES_BOOKKEEPING.iter().any(|name| {
        let stem = name.trim_end_matches(".jsonl").trim_end_matches(".json");
        path == name.as_bytes() || (is_temporary && path.starts_with(stem.as_bytes()))
    })
}

/// What the configured patterns say of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PatternMatch {
    Ignore,
    /// A pattern with `!` asks for the path, even if it would be left out by default.
    Include,
    NoMatch,
}

/// Patterns in the syntax of `.gitignore`.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// `None` if there are no patterns.
    matcher: Option<Gitignore>,
}

impl Patterns {
    /// Fails if one of them is malformed.
    pub fn new(patterns: &[String]) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let invalid = |cause: ignore::Error| Error::Invalid(format!("bad ignore pattern: {cause}"));
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(invalid)?;
        }
        Ok(Self { matcher: Some(builder.build().map_err(invalid)?) })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.matcher.is_none()
    }

    /// Whether some pattern starts with `!`.
    pub(crate) fn asks_for_anything(&self) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.num_whitelists() > 0)
    }

    /// Looks at `path` alone, and not at the folders above it.
    pub(crate) fn match_path(&self, path: &RelPath, is_dir: bool) -> PatternMatch {
        let Some(matcher) = &self.matcher else { return PatternMatch::NoMatch };
        match matcher.matched(path_from_bytes(path.as_bytes()), is_dir) {
            Match::Ignore(_) => PatternMatch::Ignore,
            Match::Whitelist(_) => PatternMatch::Include,
            Match::None => PatternMatch::NoMatch,
        }
    }

    /// Whether `path` matches, by its own name or that of a folder above it.
    pub fn covers(&self, path: &str, is_dir: bool) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| matcher.matched_path_or_any_parents(path, is_dir).is_ignore())
    }
}

/// The pattern that matches `path` alone, which is relative to a root.
pub fn literal_pattern(path: &str) -> String {
    let mut pattern = String::from("/");
    for c in path.chars() {
        if r"\*?[]{} ".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

/// Reads a `.gitignore` as git does: a line that is no pattern is passed over, and nothing comes back out of an excluded folder.
pub(crate) fn parse_gitignore(bytes: &[u8]) -> IgnoreRules {
    let (text, _encoding, _is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let mut builder = GitignoreBuilder::new("");
    for line in text.split(['\r', '\n']) {
        let _ = builder.add_line(None, line);
    }
    let Ok(matcher) = builder.build() else {
        // Any file may have been meant, and an upload cannot be taken back.
        return Box::new(|_| true);
    };
    Box::new(move |path| {
        let is_ignored = |path: &RelPath, is_dir| matcher.matched(path_from_bytes(path.as_bytes()), is_dir).is_ignore();
        is_ignored(path, false) || path.ancestors().any(|folder| !folder.is_root() && is_ignored(&folder, true))
    })
}

pub(crate) fn parse_local_only(patterns: Vec<String>) -> IgnoreRules {
    let local_only = LocalOnly::new(patterns);
    Box::new(move |path| local_only.contains(path))
}

/// The setting `local_only`: the files whose contents never leave this machine. Case is ignored.
#[derive(Debug)]
pub(crate) struct LocalOnly {
    patterns: Vec<String>,
    /// Compiled at the first question, since a command that records nothing asks none.
    compiled: OnceLock<Result<Patterns>>,
}

impl LocalOnly {
    pub(crate) fn new(patterns: Vec<String>) -> Self {
        Self { patterns, compiled: OnceLock::new() }
    }

    pub(crate) fn contains(&self, path: &RelPath) -> bool {
        match self.compiled.get_or_init(|| self.compile()) {
            Ok(patterns) => patterns.covers(&path.to_lossy().to_lowercase(), false),
            // Without the patterns any file may be a secret, and an upload cannot be taken back.
            Err(_) => true,
        }
    }

    fn compile(&self) -> Result<Patterns> {
        // The matcher's own way to ignore case knows only ASCII, and turns every pattern into a regular expression.
        let lower_case: Vec<_> = self.patterns.iter().map(|pattern| pattern.to_lowercase()).collect();
        let compiled = Patterns::new(&lower_case);
        if let Err(error) = &compiled {
            tracing::warn!(%error, "local_only cannot be used, so every file stays on this machine");
        }
        compiled
    }
}
