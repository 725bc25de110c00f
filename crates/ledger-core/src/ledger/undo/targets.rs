//! Finds the entries that an [`Undo`] is about.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::{Goal, Sight, Undo};
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::plan::deletions::DeletionRun;
use crate::plan::restore::{relocated, revival, rewind};
use crate::{Entry, Error, Event, Filter, Ledger, RelPath, Result, Roots, Skill, State, Tree, action};

impl Ledger {
    /// Newest first. `sights` holds every root for a restore, and none for a rollback.
    pub(super) async fn targets(
        &self,
        state: &State,
        sights: &BTreeMap<String, Sight>,
        undo: &Undo,
    ) -> Result<Vec<Entry>> {
        let drift = || sights.values().flat_map(|sight| &sight.drift);
        match &undo.goal {
            Goal::Entries(ids) => {
                let mut found = BTreeMap::new();
                for id in ids {
                    found.extend([self.find(id).await?]);
                }
                Ok(found.into_values().rev().collect())
            }
            Goal::Session(id) => {
                self.all_of("session", id, Filter { session: Some(id.clone()), ..Filter::default() }).await
            }
            Goal::Batch(id) => {
                let filter = Filter { batch: Some(self.whole_batch_id(id).await?), ..Filter::default() };
                let batch = filter.batch.clone().unwrap_or_default();
                let listed = self.all_of("batch", id, filter).await;
                let trimmed = trimmed_deletions(state, &batch, listed.as_deref().unwrap_or_default());
                match listed {
                    Err(Error::NotFound { .. }) if !trimmed.is_empty() => Ok(trimmed),
                    listed => Ok([listed?, trimmed].concat()),
                }
            }
            Goal::DeletedSkill(name) => {
                let mut state = state.clone();
                drift().for_each(|entry| state.apply(entry));
                match deleted_skill(name, self.tracked_skills(&state)) {
                    Err(unknown @ Error::NotFound { .. }) => {
                        Ok(vec![self.imported_deletion(name).await?.ok_or(unknown)?])
                    }
                    skill => Ok(vec![revival(&state, &skill?)]),
                }
            }
            Goal::LatestDeletions => {
                let mut run = DeletionRun::default();
                drift().rev().for_each(|entry| _ = run.read(entry.clone()));
                let mut entries = self.entries(Lookup::All);
                while let Some((_, entry)) = entries.try_next().await?
                    && (!sights.contains_key(&entry.root) || run.read(entry))
                {}
                let mut run = run.finish();
                let newest = state.deletions().filter(|entry| entry.only_deletes()).max_by_key(|entry| entry.seq);
                if let Some(batch) = run.last().or(newest).map(|entry| entry.batch.clone()) {
                    run.extend(
                        trimmed_deletions(state, &batch, &run)
                            .into_iter()
                            .filter(|entry| sights.contains_key(&entry.root)),
                    );
                }
                if !undo.options.force {
                    self.spare_recreated(&mut run, |root| Some(&sights.get(root)?.disk.tree));
                }
                // An archived skill moves back as it is now, even if it was edited there.
                let skills = state.skills();
                let as_it_is = |entry: Entry| {
                    let same = |skill: &&Skill| {
                        skill.archived_at.is_some() && state.deletion(skill).is_some_and(|own| own.id == entry.id)
                    };
                    skills.iter().find(same).map_or(entry.clone(), |skill| revival(state, skill))
                };
                Ok(run.into_iter().map(as_it_is).collect())
            }
            Goal::Rewind(then, skill) => rewinds(then, sights, skill.as_deref()),
            Goal::Amend(amendment) => Ok(amendment.inverse()),
        }
    }

    /// One skill that an agent has made again must not hold up the return of all the others.
    pub(super) fn spare_recreated<'a>(&self, run: &mut Vec<Entry>, tree_of: impl Fn(&str) -> Option<&'a Tree>) {
        let is_back = |entry: &&Entry| {
            let place = tree_of(&entry.root).zip(entry.skill_path(&entry.skill));
            entry.meaning() == Meaning::Deletion && place.is_some_and(|(tree, skill)| tree.is_skill(&skill))
        };
        let back: BTreeSet<_> =
            run.iter().filter(is_back).map(|entry| (entry.root.clone(), entry.skill.clone())).collect();
        run.retain(|entry| !back.contains(&(entry.root.clone(), entry.skill.clone())));
        if !back.is_empty() && run.iter().any(|entry| entry.meaning() == Meaning::Deletion) {
            let names: Vec<_> = back.into_iter().map(|(_, skill)| skill).collect();
            self.tell(Event::Warning(format!(
                "these exist again, and are left as they are unless forced: {}",
                names.join(", ")
            )));
        }
    }

    /// Points the edits of a skill that has since been moved at where it is now.
    pub(super) async fn follow_moves(&self, state: &State, targets: &mut [Entry]) -> Result<()> {
        let undone: BTreeSet<_> = targets.iter().map(|entry| entry.id.clone()).collect();
        for target in targets.iter_mut().filter(|entry| entry.is_folded() && entry.skill_names().count() == 1) {
            let mut since = target.seq;
            while let Some(from) =
                target.skill_path(&target.skill).filter(|path| !state.tree(&target.root).is_skill(path))
            {
                let mut next = None;
                let mut later = self.entries(Lookup::Keys(vec![Lookup::skill_key(&target.skill)]));
                while let Some((_, entry)) = later.try_next().await?
                    && entry.seq.is_none_or(|seq| Some(seq) > since)
                {
                    let ends_it = entry.moved_to.is_some() || entry.meaning() == Meaning::Deletion;
                    if entry.is_folded() && ends_it && (&entry.root, &entry.skill) == (&target.root, &target.skill) {
                        next = Some(entry);
                    }
                }
                let moved = next.filter(|entry| !undone.contains(&entry.id));
                let to = moved.and_then(|entry| Some((entry.skill_path(entry.moved_to.as_ref()?)?, entry.seq)));
                let Some((to, seq)) = to.filter(|(to, _)| !crate::skill::is_archived(to)) else { break };
                (*target, since) = (relocated(target, &from, &to), seq);
            }
        }
        Ok(())
    }

    /// How a skill was deleted before tracking began, if another writer's history says.
    async fn imported_deletion(&self, name: &str) -> Result<Option<Entry>> {
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::skill_key(name)]));
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.imported && entry.skill == name && matches!(&*entry.action, action::DELETE | action::ARCHIVE) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    async fn all_of(&self, kind: &'static str, name: &str, filter: Filter) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = self.history(filter).await?.try_collect().await?;
        if entries.is_empty() {
            return Err(Error::NotFound { kind, name: name.into(), candidates: Vec::new() });
        }
        if entries.iter().any(|entry| entry.action != action::BASELINE) {
            entries.retain(|entry| entry.action != action::BASELINE);
        }
        Ok(entries)
    }

    async fn whole_batch_id(&self, id: &str) -> Result<String> {
        let exact = Filter { batch: Some(id.into()), ..Filter::default() };
        if id.is_empty() {
            return Err(Error::Invalid("the batch id is empty".into()));
        }
        if self.history(exact).await?.try_next().await?.is_some() {
            return Ok(id.into());
        }
        let mut batches = BTreeSet::new();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            batches.extend(entry.batch.starts_with(id).then_some(entry.batch));
        }
        if batches.len() > 1 {
            return Err(Error::Ambiguous {
                kind: "batch",
                name: id.into(),
                candidates: batches.into_iter().take(20).collect(),
            });
        }
        Ok(batches.pop_first().unwrap_or(id.into()))
    }

    /// Refuses what cannot be undone, before anything is scanned.
    pub(super) fn check_targets(&self, targets: &mut Vec<Entry>, undo: &Undo) -> Result<()> {
        targets.retain(|entry| !undo.only_deletions || entry.only_deletes());
        let roots = self.tree.roots();
        for entry in targets.iter_mut() {
            if entry.action == action::BASELINE {
                return Err(Error::Invalid(format!("{} is a baseline: nothing is known from before it", entry.id)));
            }
            entry.items().try_for_each(|item| item.checked().map(|_| ()))?;
            if let ([only], "") = (&roots[..], &*entry.root) {
                entry.root.clone_from(only);
            }
            if entry.items().next().is_some() && !roots.contains(&entry.root) {
                let (id, root) = (&entry.id, &entry.root);
                return Err(Error::Invalid(format!(
                    "entry {id} is outside every tracked root; add its root, {root:?}, again first"
                )));
            }
        }
        targets.retain(|entry| entry.items().next().is_some() || !entry.refs_before.is_empty());
        for wanted in &undo.options.paths {
            let only = crate::plan::rollback::Options { paths: vec![wanted.clone()], ..Default::default() };
            let touches = |entry: &Entry| {
                entry.items().any(|item| RelPath::new(&item.path).is_ok_and(|path| only.selects(entry, &path)))
            };
            if !targets.is_empty() && !targets.iter().any(touches) {
                let files = targets
                    .iter()
                    .flat_map(Entry::items)
                    .filter(|item| !item.node.as_ref().is_some_and(crate::Node::is_dir));
                let candidates: BTreeSet<_> = files.map(|item| crate::printable(&item.path).into_owned()).collect();
                return Err(Error::NotFound {
                    kind: "changed path",
                    name: wanted.to_string(),
                    candidates: candidates.into_iter().collect(),
                });
            }
        }
        Ok(())
    }
}

/// The deletions of `batch` that the log no longer lists. The state keeps them through any trim.
fn trimmed_deletions(state: &State, batch: &str, listed: &[Entry]) -> Vec<Entry> {
    let listed: BTreeSet<_> = listed.iter().map(|entry| &entry.id).collect();
    let mut rest: Vec<_> =
        state.deletions().filter(|entry| entry.batch == batch && !listed.contains(&entry.id)).cloned().collect();
    rest.sort_by_key(|entry| std::cmp::Reverse(entry.seq));
    rest
}

fn deleted_skill(name: &str, skills: Vec<Skill>) -> Result<Skill> {
    let (deleted, live): (Vec<_>, Vec<_>) = skills.into_iter().partition(|skill| skill.deleted);
    match Skill::resolve(name, &deleted) {
        Err(Error::NotFound { name, mut candidates, .. }) => {
            if let Ok(skill) = Skill::resolve(&name, &live) {
                return Err(Error::Invalid(format!(
                    "{} is not deleted; to get an earlier version, restore it at a time or an entry",
                    skill.path
                )));
            }
            if candidates.is_empty() {
                candidates = deleted.iter().map(Skill::full_name).collect();
            }
            Err(Error::NotFound { kind: "deleted skill", name, candidates })
        }
        other => other,
    }
}

fn rewinds(then: &Roots, sights: &BTreeMap<String, Sight>, skill: Option<&str>) -> Result<Vec<Entry>> {
    let both = || then.iter().filter_map(|(root, tree)| Some((root, tree, &sights.get(root)?.disk.tree)));
    if both().next().is_none() {
        return Err(Error::Invalid(
            "no root was tracked at that point; history starts with the baseline entries".into(),
        ));
    }
    let Some(name) = skill else {
        return Ok(both().map(|(root, then, now)| rewind(root, &RelPath::root(), then, now)).collect());
    };
    let known = both().flat_map(|(root, then, now)| {
        then.skills().into_iter().chain(now.skills()).map(|path| Skill::live(root, path))
    });
    let skill = Skill::resolve(name, &Vec::from_iter(known.collect::<BTreeSet<_>>()))?;
    Ok(both()
        .filter(|(root, ..)| **root == skill.root)
        .map(|(root, then, now)| rewind(root, &skill.path, then, now))
        .collect())
}
