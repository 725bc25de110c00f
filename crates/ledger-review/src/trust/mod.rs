//! How far each skill is trusted. A level holds for one root, one path and one digest.

pub(crate) mod approve;
mod hold;
pub(crate) mod inspect;
pub(crate) mod labels;
mod novelty;
pub(crate) mod proposal;
pub(crate) mod record;
pub(crate) mod standing;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ledger_core::backend::{Scope, SkipReason, Skipped};
use ledger_core::{
    Digest, Error, Ledger, Node, RelPath, Result, Roots, Skill, State, Tree, is_archived, is_manifest_name,
};

use self::labels::Place;
use self::record::{DRAFTS, REF_PREFIX, TrustRecord};
use self::standing::Standing;

/// Every skill and draft at one moment.
pub struct Trust<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) state: State,
    /// The roots as they were found.
    pub(crate) roots: Roots,
    all: Vec<Standing>,
    /// The skills inside others on which nothing has been decided. Each stands as its outer skill does.
    inner: Vec<Standing>,
}

impl fmt::Debug for Trust<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trust").field("all", &self.all).finish_non_exhaustive()
    }
}

impl<'a> Trust<'a> {
    /// Hashes every root afresh. Nothing is written.
    pub async fn load(ledger: &'a Ledger) -> Result<Self> {
        Self::load_after(ledger, &Scope::Fresh(vec![RelPath::root()])).await
    }

    /// For a report, and not for a decision: it hashes only the files whose times or sizes have changed.
    #[doc(hidden)]
    pub async fn load_quickly(ledger: &'a Ledger) -> Result<Self> {
        Self::load_after(ledger, &Scope::Quick).await
    }

    async fn load_after(ledger: &'a Ledger, scan: &Scope) -> Result<Self> {
        let mut trust =
            Self { ledger, state: ledger.state().await?, roots: Roots::new(), all: Vec::new(), inner: Vec::new() };
        let mut unread = Vec::new();
        for root in ledger.work_tree().roots() {
            match ledger.work_tree().scan(&root, scan).await {
                Ok(scan) => {
                    unread.extend(
                        scan.skipped
                            .into_iter()
                            .filter(|skipped| skipped.reason != SkipReason::Ignored)
                            .map(|skipped| (root.clone(), skipped)),
                    );
                    trust.roots.insert(root, scan.tree);
                }
                // Somebody else's project must not hold up every decision on the user's own skills.
                Err(error) if ledger.work_tree().rules(&root).is_unadopted => {
                    tracing::warn!(root, %error, "left out a root that cannot be read");
                }
                Err(error) => return Err(error),
            }
        }
        trust.add_live_skills(&unread).await;
        trust.add_skills_in_the_store().await?;
        trust.note_links_to_held_skills();
        Ok(trust)
    }

    /// Like [`load`](Self::load), but records what has changed first, as a check needs it.
    pub async fn record_and_load(ledger: &'a Ledger) -> Result<Self> {
        ledger.transaction().await?.record().await?;
        Self::load(ledger).await
    }

    /// `unread` are the paths that the scans had to skip, each with its root.
    async fn add_live_skills(&mut self, unread: &[(String, Skipped)]) {
        let order = self.ledger.work_tree().roots();
        let skills = self.ledger.skills_in(order.iter().filter_map(|root| self.roots.get_key_value(root)));
        // An outer skill comes before those inside it.
        let mut outer_levels = BTreeMap::new();
        for id in skills.into_iter().filter(|skill| !is_archived(&skill.path)) {
            let mut standing = self.live_standing(id).await;
            let is_in_skill = |(root, skipped): &&(String, Skipped)| {
                *root == standing.root && skipped.path.is_within(&standing.folder)
            };
            if let Some((_, skipped)) = unread.iter().find(is_in_skill) {
                standing.mark_as_partly_unread(skipped);
            }
            match standing.id.inside.clone() {
                Some(outer) if standing.defers_to_outer_skill() => {
                    standing.reason = format!("as {outer}, which it is inside");
                    standing.level =
                        outer_levels.get(&(standing.root.clone(), outer)).copied().unwrap_or(standing.level);
                    self.inner.push(standing);
                }
                _ => {
                    outer_levels.insert((standing.root.clone(), standing.folder.clone()), standing.level);
                    self.all.push(standing);
                }
            }
        }
    }

    async fn live_standing(&self, id: Skill) -> Standing {
        let tree = &self.roots[&id.root];
        let linked_manifest = self.ledger.linked_manifest(&id, tree);
        let folder = id.path.clone();
        let files = tree.within(&folder).collect();
        let mut standing = Standing::new(&self.state, id, Place::Live, folder, files);
        if self.was_approved_with_clutter(&standing).await {
            standing.carry_approval_over();
        }
        if let Some((root, path)) = linked_manifest {
            let content = self.roots.get(&root).and_then(|tree| tree.get(&path)?.digest());
            let file = Skill::live(&root, path);
            standing.take_in_linked_manifest(&file.full_name(), content, self.state.first_seen(&file));
        }
        standing
    }

    /// A link stays another name for its skill while that is held outside its root.
    fn note_links_to_held_skills(&mut self) {
        let held = self.all.iter().filter(|standing| standing.place == Place::Held);
        let held: BTreeSet<_> = held.map(|standing| (standing.root.clone(), standing.id.path.clone())).collect();
        for standing in self.all.iter_mut().filter(|standing| standing.place == Place::Live && !held.is_empty()) {
            if let Some(Node::Link { target }) = standing.tree.get(&standing.folder) {
                let place = self.ledger.work_tree().link_target(&standing.root, &standing.folder, target);
                if place.as_ref().is_some_and(|place| held.contains(place)) {
                    standing.id.leads_to = place;
                }
            }
        }
    }

    /// Release 0.1.0 counted files such as `.DS_Store` toward a skill's digest.
    async fn was_approved_with_clutter(&self, standing: &Standing) -> bool {
        let Some(approved) = standing.approved.filter(|approved| *approved != standing.digest) else { return false };
        let files_then = match standing.record.approved {
            Some(version) => self.read_tree(&version.tree).await.unwrap_or_default(),
            // A trim has left only the digest of the baseline, so the recorded files have to have that digest.
            None => self.state.tree(&standing.root).within(&standing.folder).collect(),
        };
        files_then.skill_digest(&standing.folder) == approved
            && files_then.without_clutter().skill_digest(&standing.folder) == standing.digest
    }

    /// Adds the drafts, and the held skills whose roots are still tracked and whose paths are vacant.
    async fn add_skills_in_the_store(&mut self) -> Result<()> {
        let live: BTreeSet<String> = self.nameable().map(Standing::name).collect();
        for (name, saved) in self.state.refs(REF_PREFIX) {
            let (root, path) = name.split_once(':').unwrap_or_default();
            let is_tracked = root == DRAFTS || self.roots.contains_key(root);
            if !is_tracked || live.contains(name) {
                continue;
            }
            let record = TrustRecord::from_ref(saved);
            let Some(held) = record.held else { continue };
            let tree = self.read_tree(&held).await?;
            let folder = match &record.proposal {
                Some(proposal) => proposal.folder()?,
                None => folder_of_skill(&tree),
            };
            let standing = if root == DRAFTS {
                Standing::new(&self.state, Skill::live(root, RelPath::new(path)?), Place::Draft, folder, tree)
            } else {
                Standing::new(&self.state, Skill::live(root, folder.clone()), Place::Held, folder, tree)
            };
            self.all.push(standing);
        }
        Ok(())
    }

    async fn read_tree(&self, digest: &Digest) -> Result<Tree> {
        crate::lock::read_tree(self.ledger, digest).await
    }

    /// Live skills by root and path, then those in the store.
    pub fn all(&self) -> &[Standing] {
        &self.all
    }

    /// Also the inner skills on which nothing has been decided.
    pub(crate) fn nameable(&self) -> impl Iterator<Item = &Standing> {
        self.all.iter().chain(&self.inner)
    }

    /// The one that `name` stands for. A draft answers to its bare name only if no skill does.
    pub fn find(&self, name: &str) -> Result<&Standing> {
        let id_of = |standing: &Standing| standing.id.clone();
        let without_drafts: Vec<_> =
            self.nameable().filter(|standing| standing.place != Place::Draft).map(id_of).collect();
        let id = match Skill::resolve(name, &without_drafts) {
            Err(Error::NotFound { .. }) => Skill::resolve(name, &self.all.iter().map(id_of).collect::<Vec<_>>())?,
            resolved => resolved?,
        };
        // Only `root:path` means a link itself.
        let id = if id.full_name() == name { &id } else { id.followed(&without_drafts) };
        self.nameable().find(|standing| standing.id == *id).ok_or_else(|| Error::Changed(name.into()))
    }

    /// Fails unless the store has this very version.
    pub(crate) fn require_recorded(&self, standing: &Standing) -> Result<()> {
        let recorded = self.state.tree(&standing.root);
        if standing.place == Place::Live && standing.tree.iter().any(|(path, node)| recorded.get(path) != Some(node)) {
            return Err(Error::Changed(standing.name()));
        }
        Ok(())
    }
}

/// Where the one skill in `tree` is: at the first path, if that holds all the others. Otherwise the skill is its whole root.
fn folder_of_skill(tree: &Tree) -> RelPath {
    match tree.iter().next() {
        Some((first, _)) if !is_manifest_name(first.name()) && tree.iter().all(|(path, _)| path.is_within(first)) => {
            first.clone()
        }
        _ => RelPath::root(),
    }
}
