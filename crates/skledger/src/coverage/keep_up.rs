//! Adds roots as agents, projects, plugins and links appear, if `auto_track` is on. Nobody has asked for these
//! roots, so they are not adopted.

use ledger_agents::{Depth, Discovery, Project, Search};
use ledger_core::{Ledger, Origin, Record, Recorded, RelPath, State};
use ledger_fs::{Config, Root, Store};

use super::candidates::{Candidate, Consent, looks_like_a_skills_folder, untracked};
use super::links::untracked_targets;
use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// Gives the ledger for a store as it is by then.
pub(crate) type MakeLedger<'a> = &'a (dyn Fn(&Store) -> Result<Ledger> + Sync);

pub(crate) fn tracks_by_itself(store: &Store) -> bool {
    store.config().is_on("auto_track") && store.config().is_on("enabled")
}

impl Skledger {
    /// What the user's agents load, and what they load in `project`.
    pub(crate) fn discover(&self, config: &Config, project: Option<&Project>, depth: Depth) -> Discovery {
        let machine = self.real_machine();
        let mut search = Search::new(&machine).with_instructions(config.is_on("instructions"));
        search.add_users_folders();
        if let Some(project) = project {
            search.add_project(project, depth);
        }
        search.finish()
    }

    /// For a scan that no agent's event has started. Returns what was found, and the first records of the new roots.
    pub(crate) async fn keep_up(&self, store: &mut Store) -> Result<(Discovery, Recorded)> {
        save_what_has_changed(store)?;
        if !tracks_by_itself(store) {
            return Ok(Default::default());
        }
        let discovery = self.discover(store.config(), None, Depth::Upwards);
        let added = track_found(store, &discovery)?;
        let recorded = record_first_sight(&self.ledger(store, Offloaded::Ignore)?, &added).await?;
        Ok((discovery, recorded))
    }

    /// Records the roots that have no history yet. Changes in the others are not the caller's to claim.
    pub(crate) async fn record_new_roots(&self, store: &Store, origin: &Origin) -> Result<Recorded> {
        let ledger = self.ledger(store, Offloaded::Ignore)?;
        self.finish_interrupted_change(&ledger).await;
        let state = ledger.state().await?;
        let is_new = |root: &&Root| !state.has_root(&root.name);
        let new_roots: Vec<_> = store.config().roots().iter().filter(is_new).map(|root| root.name.clone()).collect();
        record_roots(&ledger, &new_roots, origin).await
    }
}

/// Saves where plugins and packages have moved, and what has become of the folders that were awaited.
pub(crate) fn save_what_has_changed(store: &mut Store) -> Result<()> {
    if !store.config().is_on("enabled") {
        return Ok(());
    }
    store.save_moved_roots()?;
    let has_arrived = |root: &&Root| root.terms.is_awaited && root.path.is_dir();
    for awaited in store.config().roots().iter().filter(has_arrived).cloned().collect::<Vec<_>>() {
        let Ok(mut made) = Root::new(&awaited.name, &awaited.path) else { continue };
        if made.terms.via.is_some() && !looks_like_a_skills_folder(&made.path) {
            continue;
        }
        made.terms.is_package = made.terms.via.is_some() && ledger_fs::is_in_a_package_store(&made.path);
        made.terms.is_unadopted = awaited.terms.is_unadopted;
        // A link that was made in its place may lead into another root, or to where no root can be.
        if store.config().check_fits(&made).is_ok() {
            store.edit(
                |config| if config.root(&made.name).is_ok() { config.track(made.clone()).map(drop) } else { Ok(()) },
            )?;
        }
    }
    Ok(())
}

/// Tracks what in `discovery` needs nobody's consent, and notes where a project has more. Returns the new roots.
pub(crate) fn track_found(store: &mut Store, discovery: &Discovery) -> Result<Vec<Candidate>> {
    let candidates = untracked(store.config(), &discovery.folders);
    let mut passed_over = Vec::new();
    for candidate in candidates.iter().filter(|candidate| !can_be_tracked_unasked(store.config(), candidate)) {
        // The user's own folders are looked for by every `status`. A project's have to be remembered.
        let must_be_remembered = candidate.consent != Consent::NotNeeded || candidate.root.terms.project.is_some();
        // Above `skills` is the agent's hidden folder, and above that the place in the project.
        let place = candidate.reached_by.ancestors().nth(2);
        if must_be_remembered && let Some(place) = place {
            passed_over.push(place);
        }
    }
    passed_over
        .retain(|place| place.to_str().is_some() && !store.config().passed_over().iter().any(|known| known == place));
    if !passed_over.is_empty() {
        store.edit(|config| {
            passed_over.iter().for_each(|place| config.pass_over(place));
            Ok(())
        })?;
    }
    track_unasked(store, candidates)
}

pub(super) fn can_be_tracked_unasked(config: &Config, candidate: &Candidate) -> bool {
    // The name is a wish, and must not be taken for that of a root to replace.
    let mut root = candidate.root.clone();
    root.name.clear();
    candidate.consent == Consent::NotNeeded && config.check_fits(&root).is_ok()
}

/// Returns those of `candidates` that were added, under the names that they got.
fn track_unasked(store: &mut Store, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
    candidates.retain(|candidate| can_be_tracked_unasked(store.config(), candidate));
    if candidates.is_empty() {
        return Ok(candidates);
    }
    Ok(store.edit(|config| {
        let mut added = Vec::new();
        for candidate in &candidates {
            // Another process may have added or removed it since the config was read.
            let is_known =
                config.root_that_stands_for(&candidate.root).is_some() || config.was_removed(&candidate.root);
            if !is_known && can_be_tracked_unasked(config, candidate) {
                let candidate = candidate.clone().unadopted();
                added.push(Candidate { root: config.add(candidate.root.clone())?, ..candidate });
            }
        }
        Ok(added)
    })?)
}

/// Tracks the skills that links in the user's roots lead to, as those roots were last recorded, and then what is
/// linked from there. Returns the first records of the new roots.
pub(crate) async fn track_link_targets(
    store: &mut Store,
    ledger: &Ledger,
    make_ledger: MakeLedger<'_>,
) -> Result<Recorded> {
    let mut all = Recorded::default();
    if !tracks_by_itself(store) {
        return Ok(all);
    }
    let mut state = ledger.state().await?;
    loop {
        let candidates = targets_of_the_users_links(store.config(), &state);
        let added = track_unasked(store, candidates)?;
        if added.is_empty() {
            return Ok(all);
        }
        let ledger = make_ledger(store)?;
        let recorded = record_first_sight(&ledger, &added).await?;
        all.entries.extend(recorded.entries);
        all.failures.extend(recorded.failures);
        state = ledger.state().await?;
    }
}

fn targets_of_the_users_links(config: &Config, state: &State) -> Vec<Candidate> {
    let is_the_users = |root: &&Root| !root.terms.is_plugin && !root.terms.is_of_an_unadopted_project();
    let links: Vec<_> =
        config.roots().iter().filter(is_the_users).map(|root| (root, state.links_in(&root.name))).collect();
    untracked_targets(config, links.iter().map(|(root, links)| (*root, links)))
}

/// What a root holds at first is nobody's work, whatever call is open.
pub(crate) async fn record_first_sight(ledger: &Ledger, added: &[Candidate]) -> Result<Recorded> {
    let names: Vec<_> = added.iter().map(|candidate| candidate.root.name.clone()).collect();
    record_roots(&ledger.clone().with_likely_writer(Origin::default), &names, &Origin::default()).await
}

pub(crate) async fn record_roots(ledger: &Ledger, roots: &[String], origin: &Origin) -> Result<Recorded> {
    if roots.is_empty() {
        return Ok(Recorded::default());
    }
    let mut request = Record::new(origin.clone());
    for root in roots {
        request = request.path(root, RelPath::root());
    }
    Ok(ledger.record(&request).await?)
}
