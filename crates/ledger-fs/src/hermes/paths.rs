//! Hermes' paths are absolute, and may be from a home that has since moved, or from Windows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::{Entry, Item, RelPath};

use super::Hermes;

const SKILLS: &str = "/skills/";

/// What the skills folder is, or was, called in rows. Each ends in `/`.
pub(super) struct Prefixes(Vec<String>);

fn with_slashes(item: &Item) -> String {
    let path = String::from_utf8_lossy(&item.path);
    if path.starts_with(r"\\") || path.get(1..3) == Some(r":\") { path.replace('\\', "/") } else { path.into() }
}

/// Each start of `path` that could be a skills folder, given that the row's skill must come after it.
fn candidates(path: &str, skill: &str) -> Vec<String> {
    let ends = path.rmatch_indices('/').map(|(slash, _)| slash + 1).filter(|&end| path[..end].ends_with(SKILLS));
    let names_it = |rest: &str| {
        rest.split('/').rev().skip(1).any(|segment| segment.starts_with(skill.rsplit('/').next().unwrap_or(skill)))
    };
    ends.filter(|&end| names_it(&path[end..])).map(|end| path[..end].into()).collect()
}

impl Prefixes {
    pub(super) fn infer<'a>(skills: &Path, rows: impl Iterator<Item = &'a Entry>) -> Self {
        let present = format!("{}/", skills.to_string_lossy());
        let (mut votes, mut known, mut moved_here) = (BTreeMap::<String, usize>::new(), BTreeSet::new(), false);
        for row in rows {
            let paths: Vec<_> = row.items().map(with_slashes).collect();
            moved_here |= paths.iter().any(|path| path.starts_with(&present));
            for prefix in paths.iter().flat_map(|path| candidates(path, &row.skill)).collect::<BTreeSet<_>>() {
                *votes.entry(prefix.clone()).or_default() += usize::from(!moved_here);
                known.extend(Path::new(&prefix).canonicalize().is_ok_and(|real| real == skills).then_some(prefix));
            }
        }
        // A folder that exists here and has no ledger is one of Hermes' external folders, not a former home.
        votes.retain(|prefix, count| {
            *count > 0 && (!Path::new(prefix).exists() || Hermes::has_ledger(Path::new(prefix)))
        });
        known.extend(votes.keys().filter(|prefix| prefix.to_lowercase().ends_with("hermes/skills/")).cloned());
        known.extend(votes.into_iter().max_by_key(|(prefix, count)| (*count, prefix.len())).map(|(prefix, _)| prefix));
        Self([present].into_iter().chain(known).collect())
    }

    /// Makes the row's paths relative, and returns how many lie outside. Those stay as they are, so
    /// that the row is listed and its rollback refused.
    pub(super) fn strip(&self, row: &mut Entry) -> usize {
        let mut outside = BTreeSet::new();
        for item in row.before.iter_mut().chain(&mut row.after) {
            let path = with_slashes(item);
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

/// When Hermes completes a categorised skill from a backup, it adds `ops/s/ops/s/SKILL.md`.
pub(super) fn drop_doubled(row: &mut Entry) -> usize {
    let (skill, before) = (row.skill.rsplit('/').next().unwrap_or_default().as_bytes().to_vec(), row.items().count());
    let is_doubled = |item: &Item| {
        let segments: Vec<_> = item.path.split(|&byte| byte == b'/').collect();
        let end = segments.iter().position(|segment| *segment == skill).map_or(0, |index| index + 1);
        end >= 2 && segments.len() > 2 * end && segments[..end] == segments[end..2 * end]
    };
    row.before.retain(|item| !is_doubled(item));
    row.after.retain(|item| !is_doubled(item));
    before - row.items().count()
}
