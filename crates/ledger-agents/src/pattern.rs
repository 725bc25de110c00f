//! Turns the patterns of the table into paths.

use std::path::{Path, PathBuf};

use crate::Machine;

/// A path that a pattern stands for.
pub(crate) struct Match {
    pub(crate) path: PathBuf,
    /// The names that its stars matched.
    pub(crate) stars: Vec<String>,
}

/// Remembers where it has looked, so that a watcher can notice when something appears there.
#[derive(Debug)]
pub(crate) struct Matcher<'a> {
    pub(crate) machine: &'a Machine,
    /// Paths that matter whether or not they exist.
    pub(crate) looked_at: Vec<PathBuf>,
    /// Folders in which any new name may matter.
    pub(crate) listed: Vec<PathBuf>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(machine: &'a Machine) -> Self {
        Self { machine, looked_at: Vec::new(), listed: Vec::new() }
    }

    /// The path of the first of `patterns` whose variable is set.
    pub(crate) fn first_that_applies(&mut self, patterns: &[&str], base: Option<&Path>) -> Option<PathBuf> {
        patterns.iter().find_map(|pattern| Some(self.paths(pattern, base).pop()?.path))
    }

    /// What `pattern` stands for. A relative one starts at `base`. Only what a star matches has to exist.
    pub(crate) fn paths(&mut self, pattern: &str, base: Option<&Path>) -> Vec<Match> {
        let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let (start, rest) = match first {
            "" => (Some("/".into()), rest),
            "~" => (self.machine.home().map(Path::to_owned), rest),
            _ if first.starts_with('$') => {
                (self.machine.path(&first[1..]).and_then(|path| std::path::absolute(path).ok()), rest)
            }
            _ => (base.map(Path::to_owned), pattern),
        };
        let Some(start) = start else { return Vec::new() };

        let mut matches = vec![Match { path: start, stars: Vec::new() }];
        for segment in rest.split('/').filter(|segment| !segment.is_empty()) {
            if segment == "*" {
                matches = matches.into_iter().flat_map(|above| self.children_of(above)).collect();
            } else {
                matches.iter_mut().for_each(|found| found.path.push(segment));
            }
        }
        self.looked_at.extend(matches.iter().map(|found| found.path.clone()));
        matches
    }

    fn children_of(&mut self, above: Match) -> Vec<Match> {
        let mut matches = Vec::new();
        for (name, path) in children(&above.path) {
            matches.push(Match { path, stars: [&above.stars[..], &[name]].concat() });
        }
        self.listed.push(above.path);
        matches
    }
}

/// A name of the table, with `@` and `*` filled in.
pub(crate) fn name_from(template: &str, home: &str, found: &Match) -> String {
    template.replace('@', home).replace('*', &found.stars.join("-"))
}

/// The names and paths of what `folder` holds, sorted. A folder that cannot be read holds nothing.
pub(crate) fn children(folder: &Path) -> Vec<(String, PathBuf)> {
    let Ok(listing) = std::fs::read_dir(folder) else { return Vec::new() };
    let mut found: Vec<_> =
        listing.flatten().map(|child| (child.file_name().to_string_lossy().into(), child.path())).collect();
    found.sort();
    found
}
