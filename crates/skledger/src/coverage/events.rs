//! The scan for one event of an agent: which roots it adds first, and which it looks at.

use ledger_agents::{CallStart, CallTracker, Depth, HookEvent, Project, Reach, Search};
use ledger_core::{Ledger, Node, Recorded};
use ledger_fs::{Root, Store};

use super::candidates::{Candidate, untracked};
use super::keep_up::{
    MakeLedger, can_be_tracked_unasked, record_first_sight, save_what_has_changed, track_found, track_link_targets,
    tracks_by_itself,
};
use super::large_projects::LargeProjectMark;
use crate::error::{Error, Result};
use crate::handle::Skledger;

/// What the scan for an event did.
pub(crate) struct EventScan {
    pub(crate) recorded: Recorded,
    /// With the roots that the scan has added.
    pub(crate) store: Store,
    pub(crate) ledger: Ledger,
    /// Why new roots could not be tracked. That does not hold up the recording of the others.
    pub(crate) tracking_failure: Option<Error>,
}

/// Whose event it is.
pub(crate) enum Caller {
    /// An agent's hook. It scans the user's roots and those of the agent's project.
    Hook,
    /// A command or a program, which may write anywhere.
    Anyone,
}

impl Skledger {
    /// Whether the project of `event` has skills that are in no record yet. It takes no lock.
    pub(crate) async fn has_unrecorded_project(&self, event: &HookEvent) -> Result<bool> {
        let store = self.store()?;
        let machine = self.real_machine();
        let project = event.working_folder().and_then(|folder| Project::around(folder, &machine));
        let Some(project) = project.filter(|_| tracks_by_itself(&store)) else { return Ok(false) };
        let mut search = Search::new(&machine).with_instructions(store.config().is_on("instructions"));
        search.add_project(&project, Depth::WholeIfSmall);
        let candidates = untracked(store.config(), &search.finish().folders);
        if candidates.iter().any(|candidate| can_be_tracked_unasked(store.config(), candidate)) {
            return Ok(true);
        }
        let state = self.recorded_state(&store).await?;
        let is_in_it = |root: &&Root| root.terms.project.as_ref().is_some_and(|top| project.reaches(top));
        Ok(store.config().roots().iter().filter(is_in_it).any(|root| !state.has_root(&root.name) && root.path.exists()))
    }

    pub(crate) async fn record_event(
        &self,
        mut store: Store,
        event: HookEvent,
        caller: Caller,
        make_ledger: MakeLedger<'_>,
    ) -> Result<EventScan> {
        let project = match caller {
            Caller::Hook => event.working_folder().and_then(|folder| Project::around(folder, &self.real_machine())),
            Caller::Anyone => self.current_project(),
        };
        let tracker = CallTracker::lock(&store, self.clock()?.now())?;
        let start = tracker.start_of(&event);

        let mut reach = Reach::default();
        let finder = RootFinder { skledger: self, project: project.as_ref(), start: start.as_ref(), make_ledger };
        let is_known_as_large = project.as_ref().is_some_and(|project| LargeProjectMark::of(&store, project).is_set());
        // A large project is searched whole at its first event, and then only between turns.
        let may_take_long = !is_known_as_large || !event.is_of_a_tool();
        let found = finder.track_new_roots(&mut store, &mut reach.made_by_the_call).await;
        let ledger = make_ledger(&store)?;
        if matches!(caller, Caller::Hook) {
            choose_roots(&store, project.as_ref(), start.as_ref(), &mut reach);
            add_linked_roots(&store, &ledger, &mut reach).await;
        }
        reach.start = CallStart { project: project.clone(), has_found_all: found.is_ok() && tracks_by_itself(&store) };

        let recorded = tracker.record(&store, &self.machine, &ledger, event, reach).await?;
        let linked = track_link_targets(&mut store, &ledger, make_ledger).await;
        let searched = if may_take_long { finder.search_large_project(&mut store).await } else { Ok(()) };
        Ok(EventScan { recorded, store, ledger, tracking_failure: found.err().or(linked.err()).or(searched.err()) })
    }
}

/// An event that names no folder looks at every root but those that hooks found in projects.
fn choose_roots(store: &Store, project: Option<&Project>, start: Option<&CallStart>, reach: &mut Reach) {
    let is_reached_from = |root: &Root, project: Option<&Project>| match (&root.terms.project, project) {
        (None, _) => true,
        (Some(its_project), Some(project)) => project.reaches(its_project),
        (Some(_), None) => !root.terms.is_unadopted,
    };
    let project_at_start = start.map_or(project, |start| start.project.as_ref());
    let mut roots = Vec::new();
    for root in store.config().roots() {
        if is_reached_from(root, project_at_start) {
            roots.push(root.name.clone());
        } else if project.is_some() && project != project_at_start && is_reached_from(root, project) {
            reach.entered_during_the_call.push(root.name.clone());
        }
    }
    reach.roots = Some(roots);
}

/// An agent loads another project's skill wherever it works, if one of the user's links leads there.
async fn add_linked_roots(store: &Store, ledger: &Ledger, reach: &mut Reach) {
    let Some(roots) = reach.roots.as_mut().filter(|roots| roots.len() < store.config().roots().len()) else { return };
    // The scan reports a state that cannot be read.
    let Ok(state) = ledger.state().await else { return };
    for holder in store.config().roots().iter().filter(|root| root.terms.project.is_none()) {
        for (link, node) in state.links_in(&holder.name).iter() {
            if let Node::Link { target } = node
                && let Some((root, _)) = ledger.work_tree().link_target(&holder.name, link, target)
                && !roots.contains(&root)
            {
                roots.push(root);
            }
        }
    }
}

struct RootFinder<'a> {
    skledger: &'a Skledger,
    project: Option<&'a Project>,
    /// How the call began that the event ends.
    start: Option<&'a CallStart>,
    make_ledger: MakeLedger<'a>,
}

impl RootFinder<'_> {
    /// Adds to `made_by_the_call` the new roots that are left for the call's own scan to record.
    async fn track_new_roots(&self, store: &mut Store, made_by_the_call: &mut Vec<String>) -> Result<()> {
        save_what_has_changed(store)?;
        if !tracks_by_itself(store) {
            return Ok(());
        }
        let machine = self.skledger.real_machine();
        let mut search = Search::new(&machine).with_instructions(store.config().is_on("instructions"));
        search.add_users_folders();
        if let Some(project) = self.project {
            let mark = LargeProjectMark::of(store, project);
            let depth = if mark.is_set() { Depth::Upwards } else { Depth::WholeIfSmall };
            if search.add_project(project, depth) {
                mark.set_as_never_searched();
            }
        }

        let added = track_found(store, &search.finish())?;
        let (its_work, older): (Vec<_>, Vec<_>) = added.into_iter().partition(|new| self.is_the_calls_work(new));
        made_by_the_call.extend(its_work.into_iter().map(|candidate| candidate.root.name));
        self.record_first_sight(store, &older).await
    }

    /// A standard folder that was looked for when the call began, and is there at its end, is the call's work.
    fn is_the_calls_work(&self, candidate: &Candidate) -> bool {
        let Some(start) = self.start.filter(|start| start.has_found_all) else { return false };
        let is_same_place = match &candidate.root.terms.project {
            // A worktree that has just been checked out holds nothing new.
            Some(top) => start.project.as_ref() == self.project && self.project.is_some_and(|own| own.top == *top),
            None => true,
        };
        is_same_place && candidate.is_standard
    }

    /// This comes after the event is recorded, since the hook may run out of time on it.
    async fn search_large_project(&self, store: &mut Store) -> Result<()> {
        let Some(project) = self.project.filter(|_| tracks_by_itself(store)) else { return Ok(()) };
        let mark = LargeProjectMark::of(store, project);
        if !mark.is_set() || !mark.is_search_due() {
            return Ok(());
        }
        let machine = self.skledger.real_machine();
        let mut search = Search::new(&machine).with_instructions(store.config().is_on("instructions"));
        let is_still_large = search.add_project(project, Depth::Whole);
        let added = track_found(store, &search.finish())?;
        self.record_first_sight(store, &added).await?;
        if is_still_large {
            mark.set_as_searched();
        } else {
            mark.remove();
        }
        Ok(())
    }

    async fn record_first_sight(&self, store: &Store, added: &[Candidate]) -> Result<()> {
        if !added.is_empty() {
            record_first_sight(&(self.make_ledger)(store)?, added).await?;
        }
        Ok(())
    }
}
