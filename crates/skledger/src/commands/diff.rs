//! `diff`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::stream::BoxStream;
use futures::{TryStreamExt, future};
use ledger_bundle::SnapshotInfo;
use ledger_core::{
    Change, Entry, Error as CoreError, FileDiff, Filter, Item, Ledger, Point, RelPath, Roots, Skill, action,
};
use serde::Serialize;

use crate::error::Result;
use crate::handle::Skledger;
use crate::history::History;
use crate::open::Offloaded;
use crate::patch::{BinaryFiles, is_implied_folder, patch_lines};
use crate::roots::{self, PathMeant};
use crate::snapshot_roots::make_comparable;
use crate::when::Reference;
use crate::worker::Items;

/// How many of the entries behind a difference are named.
const MOST_CAUSES: usize = 20;

/// Two states to compare. Each is an entry's id (the state just after it), a snapshot's name or a time.
/// The default compares the last record with the files as they are now.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffRequest {
    /// The earlier state. Without it, the last record.
    pub from: Option<String>,
    /// The later state. Without it, the files as they are now.
    pub to: Option<String>,
    /// Only this skill.
    pub skill: Option<String>,
    /// Only the root with this name or path.
    pub root: Option<String>,
    /// Only this file or folder: a path on disk, or one relative to a root or a skill.
    pub path: Option<PathBuf>,
}

/// How one path differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FilePatch {
    /// Its root.
    pub root: String,
    /// Its skill, or nothing.
    pub skill: String,
    /// Its place in the root.
    pub path: String,
    /// What stood there.
    pub before: Option<Item>,
    /// What stands there afterwards.
    pub after: Option<Item>,
    /// A unified diff. A binary file is only named.
    pub patch: String,
}

/// Which skills differ between two states, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// An entry for each skill that differs, by root. None of them is in the log.
    pub changes: Vec<Entry>,
    /// The recorded entries behind those changes, newest first. A snapshot on either side leaves this empty.
    pub causes: Vec<Entry>,
    /// Whether there are more causes than are listed.
    pub has_earlier_causes: bool,
    /// Between two snapshots, what differs besides the roots, such as `metadata KEY`.
    pub other_differences: Vec<String>,
    /// Whether the earlier state has more than one root.
    #[doc(hidden)]
    pub has_several_roots: bool,
    /// Gives the diff of each change.
    #[serde(skip)]
    pub history: History,
}

impl Skledger {
    /// How each path differs between two states.
    pub fn diff(&self, request: DiffRequest) -> BoxStream<'static, Result<FilePatch>> {
        self.stream("diff", |this, items| diff(this, request, items))
    }

    /// Like [`diff`](Self::diff), skill by skill and with the entries that made the difference.
    pub async fn compare(&self, request: DiffRequest) -> Result<Comparison> {
        self.run("compare", |this| compare(this, request)).await
    }
}

async fn diff(this: Skledger, request: DiffRequest, mut items: Items<FilePatch>) -> Result<()> {
    let Sides { changes, history, .. } = Sides::find(&this, &request).await?;
    for change in &changes {
        let paths = change.changes();
        items.send_all(history.ledger().diffs(change).map_ok(|diff| file_patch(change, &paths, diff))).await?;
    }
    Ok(())
}

/// `paths` are all that `change` changes.
fn file_patch(change: &Entry, paths: &[Change], diff: FileDiff) -> FilePatch {
    let mut patch = String::new();
    if is_implied_folder(&diff, paths) {
        patch = format!("# {} (folder {})\n", diff.path, if diff.after.is_some() { "added" } else { "removed" });
    } else {
        for (_, line) in patch_lines(&diff, BinaryFiles::Name) {
            patch += &String::from_utf8_lossy(&line);
            patch.push('\n');
        }
    }
    let old_path = diff.moved_from.as_ref().unwrap_or(&diff.path);
    FilePatch {
        root: change.root.clone(),
        skill: change.skill.clone(),
        path: diff.path.to_lossy().into(),
        before: diff.before.map(|node| Item::new(old_path, node)),
        after: diff.after.map(|node| Item::new(&diff.path, node)),
        patch,
    }
}

async fn compare(this: Skledger, request: DiffRequest) -> Result<Comparison> {
    let Sides { from, to, changes, has_several_roots, history } = Sides::find(&this, &request).await?;
    let mut causes = Vec::new();
    let mut other_differences = Vec::new();
    match (&from, &to) {
        (Some(Reference::Point(from)), None) => causes = causes_of(history.ledger(), &changes, from, None).await?,
        (Some(Reference::Point(from)), Some(Reference::Point(to))) => {
            causes = causes_of(history.ledger(), &changes, from, Some(to)).await?;
        }
        (Some(Reference::Snapshot(from)), Some(Reference::Snapshot(to))) => {
            other_differences = from.other_differences(to);
        }
        _ => {}
    }
    let has_earlier_causes = causes.len() > MOST_CAUSES;
    causes.truncate(MOST_CAUSES);
    Ok(Comparison { changes, causes, has_earlier_causes, other_differences, has_several_roots, history })
}

/// The two states of a request, and the changes from one to the other.
struct Sides {
    from: Option<Reference>,
    to: Option<Reference>,
    changes: Vec<Entry>,
    has_several_roots: bool,
    history: History,
}

impl Sides {
    async fn find(this: &Skledger, request: &DiffRequest) -> Result<Self> {
        let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
        let root = roots::name_if_given(&store, request.root.as_deref())?;
        let from = find_if_given(&ledger, request.from.as_deref()).await?;
        let to = find_if_given(&ledger, request.to.as_deref()).await?;
        let mut before = match &from {
            Some(from) => roots_at(&ledger, from).await?,
            None => ledger.state().await?.trees().map(|(root, tree)| (root.into(), tree.clone())).collect(),
        };
        let mut after = match &to {
            Some(to) => roots_at(&ledger, to).await?,
            None => ledger.current_roots().await?,
        };
        // A snapshot is a whole state, so a root that only one side has is a difference.
        if let (Some(Reference::Snapshot(_)), Some(name), None) = (&from, &request.from, &to) {
            let is_imported = SnapshotInfo::of(&ledger.state().await?, name)?.seq.is_none();
            make_comparable(this, &store, &mut before, &mut after, is_imported);
        } else if matches!(from, Some(Reference::Snapshot(_))) || matches!(to, Some(Reference::Snapshot(_))) {
            roots::add_missing_roots_as_empty(&mut before, &mut after);
        }
        let mut changes = Entry::between(&before, &after);
        if let Some(root) = root {
            changes.retain(|change| change.root == root);
        }
        if let Some(given) = &request.path {
            let PathMeant { root, path } = roots::path_meant(&store, given)?;
            let of_linked_file = changes_of_file(roots::locate_linked_file(&store, given), &changes);
            changes.retain(|change| root.as_ref().is_none_or(|root| *root == change.root));
            for change in &mut changes {
                let skills = change.skill_names().filter_map(|skill| RelPath::new(skill).ok());
                let meant: Vec<_> = skills.map(|skill| skill.append(&path)).chain([path.clone()]).collect();
                narrow_to(change, &meant);
            }
            changes.retain(|change| change.items().next().is_some());
            changes.extend(of_linked_file);
        }
        if let Some(name) = &request.skill {
            let skill = find_skill(&ledger, name, &before, &after).await?;
            let path = skill.inside.as_ref().unwrap_or(&skill.path).to_lossy();
            let linked = after.get(&skill.root).and_then(|tree| ledger.linked_manifest(&skill, tree));
            let of_linked_manifest = changes_of_file(linked, &changes);
            changes.retain(|change| change.root == skill.root && change.skill_names().any(|name| name == path));
            if skill.inside.is_some() {
                changes.iter_mut().for_each(|change| narrow_to(change, std::slice::from_ref(&skill.path)));
                changes.retain(|change| change.items().next().is_some());
            }
            changes.extend(of_linked_manifest);
        }
        Ok(Self { from, to, changes, has_several_roots: before.len() > 1, history: this.own_history(&store, ledger) })
    }
}

/// The part of `changes` that concerns this file of this root.
fn changes_of_file(place: Option<(String, RelPath)>, changes: &[Entry]) -> Vec<Entry> {
    let Some((root, file)) = place else { return Vec::new() };
    let mut found = Vec::new();
    for mut change in changes.iter().filter(|change| change.root == root).cloned() {
        narrow_to(&mut change, std::slice::from_ref(&file));
        if change.items().next().is_some() {
            found.push(change);
        }
    }
    found
}

fn narrow_to(change: &mut Entry, paths: &[RelPath]) {
    let is_inside =
        |item: &Item| RelPath::new(&item.path).is_ok_and(|own| paths.iter().any(|path| own.is_within(path)));
    change.before.retain(is_inside);
    change.after.retain(is_inside);
}

async fn find_if_given(ledger: &Ledger, text: Option<&str>) -> Result<Option<Reference>> {
    match text {
        Some(text) => Ok(Some(Reference::find(text, ledger).await?)),
        None => Ok(None),
    }
}

async fn roots_at(ledger: &Ledger, reference: &Reference) -> Result<Roots> {
    match reference {
        Reference::Point(point) => Ok(ledger.roots_at_or_first(point).await?),
        Reference::Snapshot(snapshot) => Ok(snapshot.roots.clone()),
    }
}

/// A skill that is on neither side is no error if the ledger knows it: it just does not differ.
async fn find_skill(ledger: &Ledger, name: &str, before: &Roots, after: &Roots) -> Result<Skill> {
    let mut on_either_side = ledger.skills_in(after);
    on_either_side.extend(ledger.skills_in(before));
    on_either_side.sort_by_key(Skill::full_name);
    on_either_side.dedup_by_key(|skill| skill.full_name());
    match Skill::resolve(name, &on_either_side) {
        // Only `root:path` means a link itself.
        Ok(skill) if skill.full_name() != name => Ok(skill.followed(&on_either_side).clone()),
        Err(CoreError::NotFound { .. }) => Ok(Skill::resolve(name, &ledger.skills().await?)?),
        found => Ok(found?),
    }
}

/// The entries between two points that touch the skills of `changes`: one more than are named, if there are.
async fn causes_of(ledger: &Ledger, changes: &[Entry], from: &Point, to: Option<&Point>) -> Result<Vec<Entry>> {
    let from = ledger.seq_at(from).await?;
    let to = match to {
        Some(to) => ledger.seq_at(to).await?,
        None => u64::MAX,
    };
    // The points may be given in either order.
    let older = from.min(to);
    let newer = from.max(to);
    let mut skills = BTreeSet::new();
    for change in changes {
        skills.extend(change.skill_names().map(|name| (change.root.as_str(), name)));
    }

    let mut causes = Vec::new();
    let entries = ledger.history(Filter::default()).await?;
    let mut entries = entries.try_take_while(|entry| future::ok(entry.seq.is_none_or(|seq| seq > older)));
    while causes.len() <= MOST_CAUSES
        && let Some(entry) = entries.try_next().await?
    {
        let is_in_range = entry.seq.is_some_and(|seq| seq <= newer);
        let is_a_change = !entry.imported && entry.action != action::BASELINE;
        if is_in_range && is_a_change && entry.skill_names().any(|name| skills.contains(&(&entry.root, name))) {
            causes.push(entry);
        }
    }
    Ok(causes)
}
