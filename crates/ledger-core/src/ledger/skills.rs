//! The skills of the tracked roots, under the names that people may use.

use std::collections::{BTreeMap, BTreeSet};

use super::Ledger;
use crate::identity::Place;
use crate::{Entry, Error, Node, RelPath, Result, Skill, State, Tree};

const LONGEST_CHAIN: usize = 8;

impl Ledger {
    /// The live and deleted skills of the roots that are tracked now.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        Ok(self.tracked_skills(&self.state().await?))
    }

    /// A skill that went to a root which is no longer tracked counts as deleted.
    pub(super) fn tracked_skills(&self, state: &State) -> Vec<Skill> {
        let roots = self.tree.roots();
        let mut skills = state.skills();
        for ((root, path), entry) in state.deleted.iter() {
            let destination = entry.left_for().and_then(|name| name.split_once(':'));
            if destination.is_some_and(|(other, _)| !roots.iter().any(|own| own == other)) {
                skills.push(Skill { deleted: true, ..Skill::live(root, path.clone()) });
            }
        }
        // A partial root holds no skills, though a file that was deleted from it comes back by name as they do.
        skills
            .retain(|skill| roots.contains(&skill.root) && (skill.deleted || !self.tree.rules(&skill.root).is_partial));
        skills.sort();
        self.note_where_links_lead(&mut skills, |skill| recorded_node(state, skill));
        skills
    }

    /// Like [`tracked_skills`](Self::tracked_skills), for every root that `state` has, tracked or not.
    pub(super) fn skills_in_history(&self, state: &State) -> Vec<Skill> {
        let mut skills = state.skills();
        skills.retain(|skill| !self.tree.rules(&skill.root).is_partial);
        self.note_where_links_lead(&mut skills, |skill| recorded_node(state, skill));
        skills
    }

    /// Every skill that can be named in these trees, each given with its root. Archived ones count as live.
    #[doc(hidden)]
    pub fn skills_in<'a>(&self, trees: impl IntoIterator<Item = (&'a String, &'a Tree)>) -> Vec<Skill> {
        let mut skills = Vec::new();
        let mut links = BTreeMap::new();
        for (root, tree) in trees {
            if !self.tree.rules(root).is_partial {
                for skill in Skill::nameable_in(root, tree) {
                    if let Some(link) = tree.get(&skill.path).filter(|node| node.is_link()) {
                        links.insert(Place::of(&skill), link);
                    }
                    skills.push(skill);
                }
            }
        }
        self.note_where_links_lead(&mut skills, |skill| links.get(&Place::of(skill)).copied());
        skills
    }

    /// Sets [`Skill::leads_to`] for each link whose chain ends at another of `skills` that is no link.
    fn note_where_links_lead<'a>(&self, skills: &mut [Skill], node_of: impl Fn(&Skill) -> Option<&'a Node>) {
        let mut next_places = BTreeMap::new();
        for skill in skills.iter() {
            if let Some(Node::Link { target }) = node_of(skill) {
                let next = self.tree.link_target(&skill.root, &skill.path, target);
                next_places.insert(Place::of(skill), next.map(|(root, path)| Place { root, path }));
            }
        }
        if next_places.is_empty() {
            return;
        }
        let known: BTreeSet<_> = skills.iter().map(Place::of).collect();
        for skill in skills.iter_mut() {
            let start = Place::of(skill);
            let mut end = &start;
            // One link leads to another only where the skill at the end of both is gone. They may also form a loop.
            for _ in 0..LONGEST_CHAIN {
                let Some(Some(next)) = next_places.get(end) else { break };
                end = next;
            }
            if *end != start && known.contains(end) && !next_places.contains_key(end) {
                skill.leads_to = Some((end.root.clone(), end.path.clone()));
            }
        }
    }

    /// The tracked file that the `SKILL.md` of `skill`, which is in `tree`, is a link to.
    #[doc(hidden)]
    pub fn linked_manifest(&self, skill: &Skill, tree: &Tree) -> Option<(String, RelPath)> {
        let manifest = tree.manifest_in(&skill.path)?;
        let Node::Link { target } = tree.get(manifest)? else { return None };
        let (root, path) = self.tree.link_target(&skill.root, manifest, target)?;
        if root == skill.root && path.is_within(&skill.path) { None } else { Some((root, path)) }
    }
}

impl State {
    /// Like [`Skill::resolve`]. Where several skills fit, those that vanished with their projects do not count.
    pub(super) fn resolve_preferring_present(&self, name: &str, among: &[Skill]) -> Result<Skill> {
        let found = Skill::resolve(name, among);
        if !matches!(found, Err(Error::Ambiguous { .. })) {
            return found;
        }
        let has_vanished =
            |skill: &Skill| skill.deleted && self.deletion(skill).is_some_and(Entry::is_of_a_vanished_root);
        let present: Vec<_> = among.iter().filter(|skill| !has_vanished(skill)).cloned().collect();
        Skill::resolve(name, &present).or(found)
    }
}

/// What stands at the path of a live skill, or stood at that of a deleted one.
fn recorded_node<'a>(state: &'a State, skill: &Skill) -> Option<&'a Node> {
    let path = &skill.path;
    if !skill.deleted {
        return state.tree(&skill.root).get(path);
    }
    state.deletion(skill)?.before.iter().find(|item| item.path == path.as_bytes())?.node.as_ref()
}
