//! Makes the paths in Hermes' rows relative. They are absolute, and may be from a home that has since
//! moved, or from Windows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::{Entry, Item, RelPath};

use super::layout::{bare_name, has_ledger};

/// What the skills folder is, or was, called in rows. Each prefix ends in `/`, and the present one comes first.
pub(super) struct Prefixes(Vec<String>);

fn path_with_slashes(item: &Item) -> String {
    let path = String::from_utf8_lossy(&item.path);
    let is_from_windows = path.starts_with(r"\\") || path.get(1..3) == Some(r":\");
    if is_from_windows { path.replace('\\', "/") } else { path.into() }
}

/// Each start of `path` that could be a skills folder: it ends in `/skills/`, and a folder named for `skill` follows.
fn possible_prefixes(path: &str, skill: &str) -> Vec<String> {
    let mut prefixes = Vec::new();
    for (slash, _) in path.match_indices('/') {
        let (prefix, rest) = path.split_at(slash + 1);
        let mut folders_below = rest.split('/').rev().skip(1);
        if prefix.ends_with("/skills/") && folders_below.any(|folder| folder.starts_with(bare_name(skill))) {
            prefixes.push(prefix.into());
        }
    }
    prefixes
}

/// A folder that exists here and has no ledger is one of Hermes' external folders, not a former home.
fn may_be_former_skills_folder(prefix: &str) -> bool {
    !Path::new(prefix).exists() || has_ledger(Path::new(prefix))
}

impl Prefixes {
    /// Besides the present path of `skills`, a prefix counts if it leads there through a link. Among those
    /// in the rows from before the first use of the present path, so do the commonest and any of Hermes' usual form.
    pub(super) fn infer<'a>(skills: &Path, rows: impl Iterator<Item = &'a Entry>) -> Self {
        let present = format!("{}/", skills.to_string_lossy());
        let mut others = BTreeSet::new();
        let mut rows_before_the_move = BTreeMap::<String, usize>::new();
        let mut has_moved_here = false;
        for row in rows {
            let paths: Vec<_> = row.items().map(path_with_slashes).collect();
            has_moved_here |= paths.iter().any(|path| path.starts_with(&present));
            let prefixes: BTreeSet<_> = paths.iter().flat_map(|path| possible_prefixes(path, &row.skill)).collect();
            for prefix in prefixes {
                if Path::new(&prefix).canonicalize().is_ok_and(|real| real == skills) {
                    others.insert(prefix.clone());
                }
                if !has_moved_here {
                    *rows_before_the_move.entry(prefix).or_default() += 1;
                }
            }
        }
        rows_before_the_move.retain(|prefix, _| may_be_former_skills_folder(prefix));
        for prefix in rows_before_the_move.keys() {
            if prefix.to_lowercase().ends_with("hermes/skills/") {
                others.insert(prefix.clone());
            }
        }
        if let Some((commonest, _)) =
            rows_before_the_move.into_iter().max_by_key(|(prefix, rows)| (*rows, prefix.len()))
        {
            others.insert(commonest);
        }
        Self([present].into_iter().chain(others).collect())
    }

    /// Makes the row's paths relative, and returns how many lie outside. Those stay absolute, so
    /// that the row is listed and its rollback refused.
    pub(super) fn strip_from(&self, row: &mut Entry) -> usize {
        let mut outside = BTreeSet::new();
        for item in row.before.iter_mut().chain(&mut row.after) {
            let path = path_with_slashes(item);
            match self.0.iter().find_map(|prefix| RelPath::new(path.strip_prefix(prefix)?).ok()) {
                Some(relative) => item.path = relative.as_bytes().into(),
                None => {
                    item.path = format!("/{}", path.trim_start_matches('/')).into();
                    outside.insert(path);
                }
            }
        }
        outside.len()
    }
}

/// Drops paths such as `ops/s/ops/s/SKILL.md`, and returns how many. Hermes adds them by mistake when it
/// completes a skill in a category from a backup.
pub(super) fn drop_doubled(row: &mut Entry) -> usize {
    let items_at_first = row.items().count();
    let skill = bare_name(&row.skill);
    row.before.retain(|item| !is_doubled(&item.path, skill));
    row.after.retain(|item| !is_doubled(&item.path, skill));
    items_at_first - row.items().count()
}

fn is_doubled(path: &[u8], skill: &str) -> bool {
    let segments: Vec<_> = path.split(|&byte| byte == b'/').collect();
    let Some(index) = segments.iter().position(|segment| *segment == skill.as_bytes()) else { return false };
    let (skill_folder, inside) = segments.split_at(index + 1);
    let has_category = skill_folder.len() >= 2;
    has_category && inside.len() > skill_folder.len() && inside.starts_with(skill_folder)
}
