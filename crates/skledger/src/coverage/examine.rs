//! Looks for everything that leaves a skill unprotected. It changes nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_agents::{Agent, Depth, Discovery, Machine, OpenCalls, Project, Search};
use ledger_core::{Recorded, State, Tree};
use ledger_fs::sys::path_in;
use ledger_fs::{Root, Store};

use super::candidates::{Candidate, Consent, untracked, wanted_and_outermost};
use super::gap::{Gap, GapCode};
use super::hook_health::HookHealth;
use super::large_projects::{self, LargeProjectMark};
use super::links::targets_outside_the_roots;
use crate::bucket::{has_remote, sync_failures, sync_state};
use crate::commands::WATCHER_LOCK;
use crate::error::Result;
use crate::handle::Skledger;
use crate::hermes::plugin::PluginState;
use crate::learning::automatic::LearningFailure;
use crate::notices::command::CommandFailure;
use crate::shell::{folder_word, shell_word};
use crate::warnings::RECORDING_IS_OFF;
use crate::wording::{count, shown_path};

/// What `doctor --fix` can do about a gap.
#[derive(Clone, Debug)]
pub(crate) enum Mend {
    Track(Box<Candidate>),
    /// Point the root at where this path leads now.
    MoveRoot(String, PathBuf),
    /// The root's link leads to another root now, which is all there is to know.
    ForgetLink(String),
    InstallHook(Agent, PathBuf),
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub(crate) gaps: Vec<Gap>,
    pub(crate) mends: Vec<Mend>,
    /// What is no gap, and yet worth knowing or turning on.
    pub(crate) notes: Vec<String>,
    pub(crate) is_watcher_running: bool,
    /// Whether a working hook may run another copy of the program, and so an older release.
    pub(crate) has_hook_of_another_program: bool,
}

/// How far projects are searched for folders that are not tracked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The current one whole unless it is large, and the others at their tops.
    Quick,
    Thorough,
}

struct Examiner<'a> {
    skledger: &'a Skledger,
    store: &'a Store,
    /// The one that the command is run in.
    project: Option<Project>,
    /// The others in which a hook has found anything.
    known_projects: Vec<Project>,
    effort: Effort,
    found: Findings,
}

impl Skledger {
    /// `pending` is what a scan of the roots has just found.
    pub(crate) fn examine(&self, store: &Store, state: &State, pending: &Recorded, effort: Effort) -> Result<Findings> {
        let known_projects = known_projects(store, &self.real_machine());
        let mut examiner = Examiner {
            skledger: self,
            store,
            project: self.current_project(),
            known_projects,
            effort,
            found: Findings::default(),
        };
        examiner.found.is_watcher_running = store.is_locked(WATCHER_LOCK);
        examiner.check_settings(state);
        examiner.check_notices();
        examiner.check_learning();
        let discovery = examiner.discover();
        let bypassed = examiner.check_roots(&discovery, pending);
        examiner.check_folders(&discovery, &bypassed);
        examiner.check_links(state, pending);
        examiner.check_agents(&OpenCalls::read(store.path(), self.clock()?.now()));
        examiner.suggest();
        Ok(examiner.found)
    }
}

fn known_projects(store: &Store, machine: &Machine) -> Vec<Project> {
    let mut places = BTreeSet::from_iter(large_projects::all(store));
    places.extend(store.config().passed_over().iter().cloned());
    places.extend(store.config().roots().iter().filter_map(|root| root.terms.project.clone()));
    places.iter().filter_map(|place| Project::around(place, machine)).collect()
}

impl Examiner<'_> {
    fn add(&mut self, code: GapCode, path: &Path, problem: String, fix: String) {
        self.found.gaps.push(Gap { code, path: path.into(), problem, fix });
    }

    fn command(&self, arguments: &str) -> String {
        self.skledger.command_prefix.command(arguments)
    }

    fn check_settings(&mut self, state: &State) {
        let config_file = self.store.config_file();
        if !self.store.config().is_on("enabled") {
            self.add(
                GapCode::RecordingOff,
                &config_file,
                RECORDING_IS_OFF.into(),
                self.command("config set enabled true"),
            );
        }
        for name in crate::lost_roots::of_the_user(self.store, state) {
            let problem = format!("the root {name} has history, and the config does not say where its folder is");
            self.add(GapCode::RootLost, &config_file, problem, self.command(&format!("root add DIR --name {name}")));
        }
        for root in self.store.config().roots() {
            if state.is_local_root(&root.name) && !root.terms.is_local() && !root.terms.is_partial() {
                let problem =
                    format!("the adoption of {} was cut short, so it is neither uploaded nor approved", root.name);
                self.add(
                    GapCode::AdoptionUnfinished,
                    &root.path,
                    problem,
                    self.command(&format!("root add {}", folder_word(&root.path))),
                );
            }
        }
        let synced = sync_state(self.store);
        let has_never_synced = synced.synced_at.is_none();
        if let Some(failures) = sync_failures(self.store).filter(|failures| failures.count > 1 || has_never_synced) {
            let problem = if has_never_synced {
                format!("no sync has worked yet, so history is only on this machine: {}", failures.why)
            } else {
                format!(
                    "the last {} syncs failed, so newer history is only on this machine: {}",
                    failures.count, failures.why
                )
            };
            self.add(
                GapCode::SyncFailing,
                self.store.path(),
                problem,
                format!("mend that, then: {}", self.command("sync")),
            );
        }
        if let Some(problem) = synced.problem().or(synced.accepted_problem()) {
            let problem = format!("this host's stream in the bucket is damaged: {problem}");
            self.add(GapCode::StreamDamaged, self.store.path(), problem, self.command("verify --remote --repair"));
        }
        for digest in &synced.waiting_redactions {
            let problem =
                format!("the redacted blob {} is still in the bucket, and this host may not erase it", digest.short());
            self.add(
                GapCode::RedactionWaiting,
                self.store.path(),
                problem,
                format!("ask an operator to run: skledger redact {digest}"),
            );
        }
    }

    fn check_learning(&mut self) {
        if let Some(LearningFailure { transcript, why }) = LearningFailure::of(self.store) {
            let problem = format!("learn.auto has failed: {why}");
            let learn = self.command(&format!("learn --again {}", shell_word(&transcript)));
            self.add(GapCode::LearnFailing, &self.store.config_file(), problem, format!("mend that, then: {learn}"));
        }
    }

    fn check_notices(&mut self) {
        if let Some(failure) = CommandFailure::of(self.store) {
            let missed = count(failure.missed, "notice");
            let problem = format!("notify.command has failed for {missed} in a row: {}", failure.why);
            let fix = format!("mend that, then: {}", self.command("config set notify.command COMMAND"));
            self.add(GapCode::NotifyFailing, &self.store.config_file(), problem, fix);
        }
        if self.store.config().has_never_chosen_notices() {
            let command = self.command("config set notify.level alarms");
            self.found
                .notes
                .push(format!("Nobody is told of a mass deletion or another alarm. To turn that on: {command}"));
        }
    }

    /// The user's folders, the current project's, and those of each project that is known.
    fn discover(&self) -> Discovery {
        let config = self.store.config();
        let machine = self.skledger.real_machine();
        let mut search = Search::new(&machine).with_instructions(config.is_on("instructions"));
        search.add_users_folders();
        if let Some(project) = &self.project {
            let is_too_slow = self.effort == Effort::Quick && LargeProjectMark::of(self.store, project).is_set();
            search.add_project(project, if is_too_slow { Depth::Upwards } else { Depth::Whole });
        }
        for project in &self.known_projects {
            search.add_project(project, if self.effort == Effort::Quick { Depth::Upwards } else { Depth::Whole });
        }
        search.finish()
    }

    /// Returns the paths that lead past their roots.
    fn check_roots(&mut self, discovery: &Discovery, pending: &Recorded) -> Vec<PathBuf> {
        let mut bypassed = Vec::new();
        for root in self.store.config().roots() {
            if let Some(link) = link_that_bypasses(root, discovery) {
                self.add_bypassed(root, &link);
                bypassed.push(link);
            } else if let Some((_, cause)) = pending.failures.iter().find(|(name, _)| *name == root.name) {
                let fix = format!("mend that, or: {}", self.command(&format!("root remove {}", root.name)));
                self.add(
                    GapCode::RootUnreadable,
                    &root.path,
                    format!("the root {} cannot be read: {cause}", root.name),
                    fix,
                );
            }
            for (_, skipped) in pending.skipped.iter().filter(|(name, _)| *name == root.name) {
                let fix = "mend that, or leave it out on purpose with the setting `ignore`".into();
                let problem = format!("not recorded: {}:{skipped}", root.name);
                self.add(GapCode::SkippedFile, &path_in(&root.path, &skipped.path), problem, fix);
            }
        }
        bypassed
    }

    fn add_bypassed(&mut self, root: &Root, link: &Path) {
        let name = &root.name;
        let shown = shown_path(link);
        let Ok(target) = link.canonicalize() else {
            let problem = format!("{shown} led to the root {name} and is gone, so agents no longer load from that");
            let relink = format!("ln -sfn {} {}", shell_word(root.subject()), shell_word(link));
            let fix = if link == root.path { format!("make {shown} lead somewhere again") } else { relink };
            return self.add(GapCode::RootBypassed, link, problem, fix);
        };
        let problem = if link.is_symlink() {
            format!("{shown} now leads to {}, and not to the root {name}", shown_path(&target))
        } else {
            format!("{shown} was a link to the root {name}, and something else has taken its place")
        };
        let holder = self.store.config().find_place(&target).map(|(holder, _)| holder);
        if holder.is_some_and(|holder| !holder.terms.is_unadopted) && link != root.path {
            self.add(GapCode::RootBypassed, link, problem, self.command("doctor --fix"));
            self.found.mends.push(Mend::ForgetLink(name.clone()));
        } else if holder.is_some_and(|holder| !holder.terms.is_unadopted) {
            self.add(GapCode::RootBypassed, link, problem, self.command(&format!("root remove {name}")));
        } else {
            self.add(
                GapCode::RootBypassed,
                link,
                problem,
                self.command(&format!("root move {name} {}", folder_word(link))),
            );
            self.found.mends.push(Mend::MoveRoot(name.clone(), link.into()));
        }
    }

    fn check_folders(&mut self, discovery: &Discovery, bypassed: &[PathBuf]) {
        for (path, problem) in &discovery.problems {
            let fix = format!("mend that, or name each folder: {}", self.command("root add DIR"));
            self.add(GapCode::NotSearched, path, problem.clone(), fix);
        }
        let config = self.store.config();
        let outside =
            discovery.folders.iter().filter(|folder| folder.exists && config.find_place(&folder.path).is_none());
        self.note_removed(outside.filter_map(Candidate::of_folder));
        for candidate in untracked(self.store.config(), &discovery.folders) {
            if bypassed.contains(&candidate.reached_by) {
                continue;
            }
            // Neither a folder nor files that are yet to be made hold anything to lose.
            if candidate.root.tops().iter().any(|top| top.symlink_metadata().is_ok()) {
                let what = if candidate.root.terms.is_partial() { "the instruction files in " } else { "" };
                let mut problem =
                    format!("not tracked: {what}{} ({})", shown_path(&candidate.reached_by), candidate.owner);
                if candidate.consent == Consent::ByName {
                    problem += &format!(", which is a link to {}", shown_path(&candidate.root.path));
                }
                self.add(GapCode::UntrackedFolder, &candidate.reached_by, problem, self.how_to_track(&candidate));
            }
            self.offer_to_track(candidate);
        }
    }

    fn note_removed(&mut self, candidates: impl Iterator<Item = Candidate>) {
        let removed = candidates.filter(|candidate| self.store.config().was_removed(&candidate.root));
        let paths: Vec<_> = removed.map(|candidate| shown_path(&candidate.reached_by)).collect();
        if !paths.is_empty() {
            self.found.notes.push(format!("Removed on purpose, and so not tracked: {}.", paths.join(", ")));
        }
    }

    fn check_links(&mut self, state: &State, pending: &Recorded) {
        let config = self.store.config();
        let mut links = Vec::new();
        for root in config.roots() {
            let mut own: Tree = state.tree(&root.name).iter().filter(|(_, node)| node.is_link()).collect();
            let new_items =
                pending.entries.iter().filter(|entry| entry.root == root.name).flat_map(|entry| &entry.after);
            for (path, node) in new_items.filter_map(|item| item.checked().ok()).filter(|(_, node)| node.is_link()) {
                own.set(&path, Some(node.clone()));
            }
            links.push((root, own));
        }
        let targets = targets_outside_the_roots(config, links.iter().map(|(root, links)| (*root, links)));
        self.note_removed(targets.iter().cloned());
        for candidate in wanted_and_outermost(config, targets) {
            let target = candidate.root.subject();
            let problem = format!("not tracked: {} ({})", shown_path(&target), candidate.owner);
            self.add(GapCode::UntrackedLink, &target, problem, self.how_to_track(&candidate));
            self.offer_to_track(candidate);
        }
    }

    fn how_to_track(&self, candidate: &Candidate) -> String {
        let root = &candidate.root;
        if let Some(why) = self.obstacle_to(candidate) {
            return format!("it cannot be a root: {why}");
        }
        // `root add` would make a whole root of a folder.
        if root.terms.is_partial() && root.subject().is_dir() && candidate.consent != Consent::ByName {
            return self.command("doctor --fix");
        }
        // A root that is named by its link can be told to have been bypassed, or to have moved on in a package store.
        let path = if root.terms.via.is_some() { candidate.reached_by.clone() } else { root.subject() };
        let command = self.command(&format!("root add {}", folder_word(&path)));
        if candidate.consent == Consent::ByName {
            format!("if its contents belong in the ledger: {command}")
        } else {
            command
        }
    }

    fn obstacle_to(&self, candidate: &Candidate) -> Option<ledger_core::Error> {
        let mut root = candidate.root.clone();
        // No root can have this name, so none is taken to be replaced. It reads well in the error.
        root.name = "this one".into();
        // The fix adds a project's folder unadopted, and an unadopted root replaces no partial root in it.
        root.terms.is_unadopted = root.terms.project.is_some();
        self.store.config().clone().track(root).err()
    }

    /// A project may be somebody else's, so its folders are tracked without being adopted.
    fn offer_to_track(&mut self, candidate: Candidate) {
        if candidate.consent != Consent::ByName && self.obstacle_to(&candidate).is_none() {
            let is_of_a_project = candidate.root.terms.project.is_some();
            self.found.mends.push(Mend::Track(Box::new(if is_of_a_project {
                candidate.unadopted()
            } else {
                candidate
            })));
        }
    }

    fn check_agents(&mut self, calls: &OpenCalls) {
        let Self { skledger, store, .. } = *self;
        let mut without_hooks = Vec::new();
        for agent in Agent::all().filter(|agent| agent.is_present(&skledger.machine)) {
            // The command cannot open a store on a program's own backends, so no hook could record into it.
            if !agent.takes_hooks() || !skledger.storage().is_ok_and(|storage| storage.is_on_disk()) {
                without_hooks.push(agent);
                continue;
            }
            let projects = self.project.iter().chain(&self.known_projects).map(Some);
            for gap in projects.chain([None]).filter_map(|project| skledger.hooks_off_gap(agent, project)) {
                if !self.found.gaps.contains(&gap) {
                    self.found.gaps.push(gap);
                }
            }
            for file in agent.settings_files(&skledger.machine) {
                let health = skledger.hook_health(agent, &file, Some(store));
                let plugin = PluginState::of(store, agent, &file);
                if plugin == Some(PluginState::Works) && health == HookHealth::Missing {
                    continue;
                }
                let note = plugin.and_then(|state| skledger.note_on_plugin(store, state));
                if self.effort == Effort::Thorough && note.as_ref().is_some_and(|note| !self.found.notes.contains(note))
                {
                    self.found.notes.extend(note);
                }
                self.found.gaps.extend(skledger.hook_gap(agent, &file, &health));
                self.take_in_health(agent, file, health, calls);
            }
        }
        if self.found.is_watcher_running {
            return;
        }
        for agent in without_hooks {
            let problem = format!(
                "{} takes no hook and the watcher does not run, so its changes wait for the next record",
                agent.title()
            );
            let fix = format!("{}, or keep this running: {}", self.command("doctor --fix"), self.command("watch"));
            self.add(GapCode::NoWatcher, &agent.home(&skledger.machine).unwrap_or_default(), problem, fix);
        }
    }

    fn take_in_health(&mut self, agent: Agent, file: PathBuf, health: HookHealth, calls: &OpenCalls) {
        if let HookHealth::Works(program) | HookHealth::LacksEvents { program, .. } = &health {
            // A launcher such as `uvx` may run any release.
            let is_another = program.as_ref().is_none_or(|program| self.skledger.is_another_program(program));
            self.found.has_hook_of_another_program |= is_another;
        }
        match health {
            HookHealth::Works(_) => {
                if let (Some(step), None) = (agent.approval_step(), calls.last_fired(agent.name())) {
                    self.found.notes.push(format!("The hook of {} has never fired. {step}", agent.title()));
                    self.found.notes.dedup();
                }
            }
            HookHealth::ProgramAddsNoRoots(_) => self.found.has_hook_of_another_program = true,
            // A line that works for another store is changed only by a person who names its agent.
            HookHealth::Unreadable(_) | HookHealth::OtherStore(_) => {}
            _ => self.found.mends.push(Mend::InstallHook(agent, file)),
        }
    }

    fn suggest(&mut self) {
        let config = self.store.config();
        let has_agents = Agent::all().any(|agent| agent.is_present(&self.skledger.machine));
        if has_agents && !config.is_on("auto_track") {
            let command = self.command("config set auto_track true");
            self.found.notes.push(format!(
                "New agents, projects, plugins and links are not tracked by themselves. To turn that on: {command}"
            ));
        }
        if has_remote(self.store) && !config.is_set("gitignore") {
            let command = self.command("config set gitignore true");
            self.found
                .notes
                .push(format!("Files that a skill's .gitignore excludes are uploaded. To keep them here: {command}"));
        }
        if !config.is_set("pack") && self.store.packer().is_some() {
            let command = self.command("config set pack true");
            let catch = if config.format() == 1 { ", after which release 0.1.0 cannot open the store" } else { "" };
            self.found.notes.push(format!("Old versions are kept whole. To pack them{catch}: {command}"));
        }
        let unadopted = config.roots().iter().filter(|root| root.terms.is_unadopted).count();
        if unadopted > 0 {
            self.found.notes.push(format!(
                "Found by itself, and so neither uploaded nor approved: {}. To adopt one: {}",
                count(unadopted, "root"),
                self.command("root add NAME")
            ));
        }
    }
}

/// The path by which agents reached `root`, if that no longer leads to it.
fn link_that_bypasses(root: &Root, discovery: &Discovery) -> Option<PathBuf> {
    if let Some(link) = root.terms.via.as_ref().filter(|link| root.terms.is_package && link.is_symlink())
        && !link.exists()
        && root.subject().exists()
    {
        return Some(link.clone());
    }
    // These are meant to move, or to be left behind.
    if root.terms.project.is_some() || root.terms.is_plugin || root.terms.is_awaited || root.is_read_only() {
        return None;
    }
    if root.path.is_symlink() {
        return Some(root.path.clone());
    }
    // The first format keeps only the folder of a root's link.
    let of_an_agent = || Some(root.folder_of_link()?.join("skills")).filter(|link| discovery.looked_at.contains(link));
    let link = root.terms.via.clone().or_else(of_an_agent)?;
    let leads_there = match (link.canonicalize(), root.subject().canonicalize()) {
        (Ok(target), Ok(own)) => target == own,
        // The root itself is gone, which is told in another way.
        (Err(_), Err(_)) => true,
        _ => false,
    };
    if leads_there { None } else { Some(link) }
}
