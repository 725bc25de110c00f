//! What a scan leaves out.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ledger_core::{Error, RelPath, Result};

use crate::sys::path_from_bytes;

const TOOL_FOLDERS: [&str; 9] =
    [".git", "node_modules", "__pycache__", ".venv", "venv", ".tox", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// What Hermes Agent keeps at the top of its skills folder.
const BOOKKEEPING: [&str; 9] = [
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

pub(crate) fn is_tool_folder(name: &[u8]) -> bool {
    TOOL_FOLDERS.iter().any(|own| own.as_bytes() == name)
}

pub(crate) fn is_bookkeeping(path: &[u8]) -> bool {
    let its_temporary = |own: &str| {
        let stem = own.trim_end_matches(".jsonl").trim_end_matches(".json");
        path.ends_with(b".tmp") && !path.contains(&b'/') && path.starts_with(stem.as_bytes())
    };
    path.starts_with(b".") && BOOKKEEPING.iter().any(|own| own.as_bytes() == path || its_temporary(own))
}

/// The configured patterns, in the syntax of `.gitignore`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patterns(Option<Gitignore>);

impl Patterns {
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |cause: ignore::Error| Error::Invalid(format!("bad ignore pattern: {cause}"));
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(invalid)?;
        }
        Ok(Self((!patterns.is_empty()).then(|| builder.build()).transpose().map_err(invalid)?))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether a file matches, by its own name or that of a folder above it.
    fn covers(&self, path: &str) -> bool {
        self.0.as_ref().is_some_and(|patterns| patterns.matched_path_or_any_parents(path, false).is_ignore())
    }

    /// Whether `path` is ignored, if a pattern or the bookkeeping rule says. `!` overrides a default.
    pub(super) fn verdict(&self, path: &RelPath, is_dir: bool) -> Option<bool> {
        match self.0.as_ref().map(|patterns| patterns.matched(path_from_bytes(path.as_bytes()), is_dir)) {
            Some(found) if !found.is_none() => Some(found.is_ignore()),
            _ => is_bookkeeping(path.as_bytes()).then_some(true),
        }
    }
}

/// [`Patterns::covers`] in any case, compiled only once a path comes that some pattern may match. Compiling
/// costs a tenth of a whole record.
pub(crate) fn lazy_test(patterns: Vec<String>) -> impl Fn(&RelPath) -> bool {
    let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.to_lowercase()).collect();
    let compiled = std::sync::OnceLock::new();
    move |path| {
        let text = path.to_lossy().to_lowercase();
        let may_match = |pattern: &String| {
            pattern.contains(['[', '{', '\\']) || pattern.split(['*', '?', '/', ' ']).all(|plain| text.contains(plain))
        };
        patterns.iter().any(may_match)
            && compiled.get_or_init(|| Patterns::new(&patterns).unwrap_or_default()).covers(&text)
    }
}
