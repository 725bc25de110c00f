//! The scan for one event of an agent: which roots it adds first, and which it looks at.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use ledger_agents::{CallStart, CallTracker, Depth, HookEvent, Project, Reach, Search};
use ledger_core::{Digest, Ledger, Node, Recorded};
use ledger_fs::{Root, Store, sys};

use super::candidates::Candidate;
use super::keep_up::{
    MakeLedger, record_first_sight, save_what_has_changed, track_found, track_link_targets, tracks_by_itself,
};
use crate::error::{Error, Result};
use crate::handle::Skledger;

/// A large project is searched whole at most this often, and only between turns.
const PAUSE_BETWEEN_SEARCHES: Duration = Duration::from_secs(60);

/// What the scan for an event did.
pub(crate) struct EventScan {
    pub(crate) recorded: Recorded,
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
        let found = finder.track_new_roots(&mut store, event.is_of_a_tool(), &mut reach.made_by_the_call).await;
        let ledger = make_ledger(&store)?;
        if matches!(caller, Caller::Hook) {
            choose_roots(&store, project.as_ref(), start.as_ref(), &mut reach);
            add_linked_roots(&store, &ledger, &mut reach).await;
        }
        reach.start = CallStart { project, has_found_all: found.is_ok() && tracks_by_itself(&store) };

        let recorded = tracker.record(&ledger, event, reach).await?;
        let linked = track_link_targets(&mut store, &ledger, make_ledger).await;
        Ok(EventScan { recorded, tracking_failure: found.err().or(linked.err()) })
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
        for (link, node) in state.tree(&holder.name).iter() {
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
    async fn track_new_roots(
        &self,
        store: &mut Store,
        is_of_a_tool: bool,
        made_by_the_call: &mut Vec<String>,
    ) -> Result<()> {
        save_what_has_changed(store)?;
        if !tracks_by_itself(store) {
            return Ok(());
        }
        // The nearest folders are safe first, in case the hook runs out of time while it searches the rest.
        let nearest = self.skledger.discover(store.config(), self.project, Depth::Upwards);
        let added = track_found(store, &nearest)?;
        self.record_or_leave_to_the_call(store, added, true, made_by_the_call).await?;

        let Some(project) = self.project else { return Ok(()) };
        let mark = mark_of_a_large_project(store, project);
        let last_search = mark.metadata().and_then(|metadata| metadata.modified()).ok();
        let is_due = |time: SystemTime| !is_of_a_tool && !time.elapsed().is_ok_and(|age| age < PAUSE_BETWEEN_SEARCHES);
        if !last_search.is_none_or(is_due) {
            return Ok(());
        }
        let machine = self.skledger.real_machine();
        let mut search = Search::new(&machine).with_instructions(store.config().is_on("instructions"));
        let is_large = search.add_project(project, Depth::Whole);
        let added = track_found(store, &search.finish())?;
        self.record_or_leave_to_the_call(store, added, !is_large, made_by_the_call).await?;
        // Without the mark, the project is only searched more often.
        if is_large {
            let _ = sys::overwrite(&mark, b"large");
        } else if last_search.is_some() {
            let _ = std::fs::remove_file(mark);
        }
        Ok(())
    }

    /// A standard folder that was looked for when the call began, and is there at its end, is the call's work.
    async fn record_or_leave_to_the_call(
        &self,
        store: &Store,
        added: Vec<Candidate>,
        was_searched_at_start: bool,
        made_by_the_call: &mut Vec<String>,
    ) -> Result<()> {
        let is_its_work = |candidate: &Candidate| {
            let Some(start) = self.start.filter(|start| start.has_found_all) else { return false };
            let is_same_place = candidate.root.terms.project.is_none() || start.project.as_ref() == self.project;
            was_searched_at_start && is_same_place && candidate.is_standard
        };
        let (its_work, older): (Vec<_>, Vec<_>) = added.into_iter().partition(is_its_work);
        made_by_the_call.extend(its_work.into_iter().map(|candidate| candidate.root.name));
        if !older.is_empty() {
            record_first_sight(&(self.make_ledger)(store)?, &older).await?;
        }
        Ok(())
    }
}

/// A file whose time is that of the last whole search.
pub(crate) fn mark_of_a_large_project(store: &Store, project: &Project) -> PathBuf {
    let name = Digest::of(project.top.as_os_str().as_encoded_bytes()).short();
    store.path().join("cache").join(format!("large-project-{name}"))
}
