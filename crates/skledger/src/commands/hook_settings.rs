//! `hook install`, `hook uninstall` and `hook status`.

use std::path::{Path, PathBuf};

use ledger_agents::{Agent, HookSettings, OpenCalls};
use ledger_fs::Store;
use serde::Serialize;

use crate::coverage::hook_health::HookHealth;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::hermes::plugin::PluginState;
use crate::open::Offloaded;
use crate::wording::{lossy, shown_path};

/// An edit of one settings file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HookEdit {
    /// Whose file it is.
    pub agent: Agent,
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// False if it is as asked already.
    pub changed: bool,
}

/// Edits of agents' settings that are not made yet. Its JSON is the list of `edits`.
#[derive(Serialize)]
#[serde(transparent)]
#[must_use]
pub struct HookPlan {
    /// One for each file that can be edited.
    pub edits: Vec<HookEdit>,
    /// One for each file that cannot. They do not hold up the others.
    #[serde(skip)]
    pub failures: Vec<Error>,
    /// Why some of these hooks will not fire, even once they are installed.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// For each of `edits`, the file as it was read, and its new text.
    #[serde(skip)]
    texts: Vec<(HookSettings, String)>,
    #[serde(skip)]
    skledger: Skledger,
}

impl HookPlan {
    /// Each edit, with the file's text before and after it. Settings may hold keys, so show only what differs.
    pub fn texts(&self) -> impl Iterator<Item = (&HookEdit, &str, &str)> {
        self.edits.iter().zip(&self.texts).map(|(edit, (settings, new))| (edit, settings.text(), new.as_str()))
    }

    /// Makes the edits. It stops at a file that has changed since it was planned.
    pub async fn carry_out(self) -> Result<Vec<HookEdit>> {
        let Self { edits, texts, skledger, .. } = self;
        let work = |_| async move {
            let mut edited = Vec::new();
            for (edit, (settings, new)) in edits.iter().zip(&texts) {
                if !edit.changed {
                    continue;
                }
                match settings.save(new) {
                    Ok(()) => edited.push(shown_path(&edit.file)),
                    Err(cause) if edited.is_empty() => return Err(cause.into()),
                    Err(cause) => {
                        let done = format!("edited {}, and then failed", edited.join(" and "));
                        return Err(Error::from(cause).prefixed_with(&done));
                    }
                }
            }
            Ok(edits)
        };
        skledger.run("edit_hooks", work).await
    }
}

impl std::fmt::Debug for HookPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HookPlan").field("edits", &self.edits).field("failures", &self.failures).finish_non_exhaustive()
    }
}

/// Whether one settings file has the hook.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HookStatus {
    /// Whose file it is.
    pub agent: Agent,
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// Whether it has a hook that can fire. `None` if the file cannot be read.
    pub installed: Option<bool>,
    /// Whether skledger's plugin for Hermes is enabled there, and has reported. It does the hook's work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_plugin: bool,
    /// What is wrong with a hook that it has.
    pub problem: Option<String>,
    /// When that agent's hook last ran.
    pub last_fired: Option<String>,
}

/// # Agents' hooks
///
/// Without an `agent`, each of these is for every agent that is present.
impl Skledger {
    /// Plans to have agents run `program`, the `skledger` command, around each tool call.
    pub async fn plan_hook_install(&self, agent: Option<Agent>, program: &Path) -> Result<HookPlan> {
        let program = program.to_owned();
        self.run("plan_hook_install", |this| plan_install(this, agent, program)).await
    }

    /// Plans to take the hook out again.
    pub async fn plan_hook_uninstall(&self, agent: Option<Agent>) -> Result<HookPlan> {
        self.run("plan_hook_uninstall", |this| async move {
            if let Ok(store) = this.store() {
                this.guard_locks_of(&store, None).await?;
            }
            let agents = chosen(&this, agent);
            Ok(plan_edits(this, &agents, |_, _, settings| Ok(settings.without_hook()?)))
        })
        .await
    }

    /// Where the hook is installed, and when it last fired.
    pub async fn hook_status(&self, agent: Option<Agent>) -> Result<Vec<HookStatus>> {
        self.run("hook_status", |this| async move { status(&this, agent) }).await
    }

    /// The text of `settings`, which are those in `file`, with a hook that works. A line that works already is kept,
    /// since Codex and Hermes would skip a changed one until it is approved again.
    pub(crate) fn text_with_hook(
        &self,
        agent: Agent,
        file: &Path,
        settings: &HookSettings,
        program: &Path,
        store: Option<&Store>,
    ) -> Result<String> {
        // Without a store there is no telling whether a line leads to it.
        match store.map(|store| self.hook_health(agent, file, Some(store))) {
            Some(HookHealth::Works(_)) => Ok(settings.text().into()),
            Some(HookHealth::LacksEvents { line, .. }) => Ok(settings.with_hook(&line)?),
            _ => {
                let (program, store) = self.program_and_store(program)?;
                Ok(settings.with_hook(&agent.hook_line(&program, &store, &self.machine))?)
            }
        }
    }

    /// `program` and the store as whole paths, for a command line that runs elsewhere.
    pub(crate) fn program_and_store(&self, program: &Path) -> Result<(String, String)> {
        let storage = self.storage()?;
        if !storage.is_on_disk() {
            return Err(Error::usage("the skledger command cannot open a store on a program's own backends"));
        }
        Ok((whole_path(program)?, whole_path(storage.folder())?))
    }
}

fn whole_path(path: &Path) -> Result<String> {
    let whole =
        std::path::absolute(path).map_err(|cause| Error::io("tell where this program or the store is", cause))?;
    match whole.to_str() {
        Some(text) => Ok(text.into()),
        None => Err(Error::invalid(format!("{} is not UTF-8", whole.display()))),
    }
}

fn chosen(this: &Skledger, agent: Option<Agent>) -> Vec<Agent> {
    match agent {
        Some(agent) => vec![agent],
        None => Agent::all_with_hooks().filter(|agent| agent.is_present(&this.machine)).collect(),
    }
}

async fn plan_install(this: Skledger, agent: Option<Agent>, program: PathBuf) -> Result<HookPlan> {
    let opened = this.open_ledger(Offloaded::Ignore).await;
    if let Err(error) = &opened {
        this.warn(format!("the hook records nothing until `skledger init` has run: {error}"));
    }
    this.program_and_store(&program)?;
    let agents = chosen(&this, agent);
    if agents.is_empty() {
        let names: Vec<_> = Agent::all_with_hooks().map(Agent::name).collect();
        return Err(Error::new(ErrorKind::NotFound, format!("found none of {}", names.join(", ")))
            .with_hint("name one: `skledger hook install claude`"));
    }
    let store = opened.ok().map(|(store, _)| store);
    let mut plan = plan_edits(this.clone(), &agents, |agent, file, settings| {
        this.text_with_hook(agent, file, settings, &program, store.as_ref())
    });
    let project = this.current_project();
    for gap in agents.iter().filter_map(|agent| this.hooks_off_gap(*agent, project.as_ref())) {
        plan.warnings.push(format!("{}; {}", gap.problem, gap.fix));
    }
    Ok(plan)
}

fn plan_edits(
    this: Skledger,
    agents: &[Agent],
    new_text: impl Fn(Agent, &Path, &HookSettings) -> Result<String>,
) -> HookPlan {
    let mut plan = HookPlan {
        edits: Vec::new(),
        failures: Vec::new(),
        warnings: Vec::new(),
        texts: Vec::new(),
        skledger: this.clone(),
    };
    let edit = |agent: Agent, file: &Path| -> Result<(HookSettings, String)> {
        let settings = HookSettings::read(agent, file)?;
        let new = new_text(agent, file, &settings)?;
        Ok((settings, new))
    };
    for &agent in agents {
        let files = agent.settings_files(&this.machine);
        if !agent.takes_hooks() {
            let problem = format!("{} takes no hook", agent.title());
            plan.failures.push(Error::usage(problem).with_hint("`skledger watch` records its changes"));
        } else if files.is_empty() {
            let problem = format!("there is no home folder, so the settings of {} cannot be found", agent.name());
            plan.failures.push(Error::new(ErrorKind::NotFound, problem).with_hint("set HOME"));
        }
        for file in files {
            match edit(agent, &file) {
                Ok((settings, new)) => {
                    plan.edits.push(HookEdit { agent, file, changed: settings.text() != new });
                    plan.texts.push((settings, new));
                }
                Err(failure) => plan.failures.push(failure),
            }
        }
    }
    plan
}

fn status(this: &Skledger, wanted: Option<Agent>) -> Result<Vec<HookStatus>> {
    let store = this.store();
    let calls = match &store {
        Ok(store) => OpenCalls::read(store.path(), this.clock()?.now()),
        Err(error) => {
            this.warn(format!("no hook can record: {error}"));
            OpenCalls::default()
        }
    };
    let mut agents = chosen(this, wanted);
    // Cursor runs the hook in Claude Code's settings, so it may have fired without a folder of its own.
    for agent in Agent::all_with_hooks() {
        if wanted.is_none() && !agents.contains(&agent) && calls.last_fired(agent.name()).is_some() {
            agents.push(agent);
        }
    }
    let project = this.current_project();
    let mut all = Vec::new();
    for agent in agents {
        for file in agent.settings_files(&this.machine) {
            let health = this.hook_health(agent, &file, store.as_ref().ok());
            let turned_off = this.hooks_off_gap(agent, project.as_ref());
            let installed = match health {
                HookHealth::Unreadable(_) => None,
                HookHealth::Missing
                | HookHealth::ProgramGone(_)
                | HookHealth::ProgramTooOld(_)
                | HookHealth::StoreGone(_) => Some(false),
                _ => Some(turned_off.is_none()),
            };
            let mut problem = None;
            if health != HookHealth::Missing {
                problem = this
                    .hook_gap(agent, &file, &health)
                    .or(turned_off)
                    .map(|gap| format!("{}; {}", gap.problem, gap.fix));
            }
            let plugin = store.as_ref().ok().and_then(|store| PluginState::of(store, agent, &file));
            all.push(HookStatus {
                agent,
                file,
                installed,
                has_plugin: plugin == Some(PluginState::Works),
                problem,
                last_fired: calls.last_fired(agent.name()).map(String::from),
            });
        }
    }
    Ok(all)
}
