//! Whether the hook in an agent's settings can fire, and records into this store.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ledger_agents::{Agent, HookLine, HookSettings, Project};
use ledger_fs::{Store, sys};

use super::gap::{Gap, GapCode};
use crate::handle::{Process, Skledger, users_store};
use crate::moved_store::store_for_hook;
use crate::wording::shown_path;

const LONGEST_TRIAL: Duration = Duration::from_secs(3);

/// How the hook in one settings file stands, leaving aside the switches that turn all hooks off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum HookHealth {
    /// With the program that it runs, if that can be told.
    Works(Option<PathBuf>),
    Missing,
    Unreadable(String),
    ProgramGone(PathBuf),
    /// The program refuses this store.
    ProgramTooOld(PathBuf),
    /// The program records, but knows nothing of the roots that are found by themselves.
    ProgramAddsNoRoots(PathBuf),
    StoreGone(PathBuf),
    /// It works, but for another store.
    OtherStore(PathBuf),
    /// `line` works, but does not run on these events. `program` is as for `Works`.
    LacksEvents {
        line: String,
        program: Option<PathBuf>,
        events: Vec<&'static str>,
    },
    /// It would block the agent's tools once the program is gone.
    MayBlock,
}

impl Skledger {
    pub(crate) fn hook_health(&self, agent: Agent, file: &Path, store: Option<&Store>) -> HookHealth {
        let read = || {
            let settings = HookSettings::read(agent, file)?;
            Ok::<_, ledger_agents::SettingsError>((
                settings.our_commands()?,
                settings.events_without_hook()?,
                settings.fails_closed(),
            ))
        };
        let (commands, lacking, fails_closed) = match read() {
            Ok(found) => found,
            Err(cause) => return HookHealth::Unreadable(cause.to_string()),
        };
        let mut health = HookHealth::Missing;
        for command in &commands {
            let line = HookLine::parse(command, &self.machine);
            health = self.health_of_line(&line, store);
            if !matches!(health, HookHealth::Works(_)) {
                return health;
            }
            if fails_closed && !line.never_fails {
                return HookHealth::MayBlock;
            }
        }
        match (commands.first(), health) {
            (Some(line), HookHealth::Works(program)) if !lacking.is_empty() => {
                HookHealth::LacksEvents { line: line.clone(), program, events: lacking }
            }
            (_, health) => health,
        }
    }

    fn health_of_line(&self, line: &HookLine, store: Option<&Store>) -> HookHealth {
        let program = line.programs.iter().find_map(|program| self.find_program(program));
        // A line with a variable that is not set here may work where the agent runs it.
        let is_understood =
            |program: &&PathBuf| !program.to_string_lossy().contains(['$', '`']) || program.is_absolute();
        // A launcher without a path may be on the agent's `PATH` and not on ours.
        let may_run = |launcher: &PathBuf| launcher.components().count() == 1 || sys::is_executable(launcher);
        if program.is_none()
            && !line.launcher.as_ref().is_some_and(may_run)
            && let Some(first) = line.programs.first().or(line.launcher.as_ref()).filter(is_understood)
        {
            return HookHealth::ProgramGone(first.clone());
        }
        let Some(store) = store else { return HookHealth::Works(program) };

        let named = line.store.clone().or_else(|| users_store(&self.machine, self.process == Process::Command));
        if let Some(named) = named {
            match store_for_hook(&named, &self.machine).canonicalize() {
                Ok(real) if real == store.path() => {}
                Ok(real) => return HookHealth::OtherStore(real),
                Err(_) => return HookHealth::StoreGone(named),
            }
        }
        // Every release opens the first format, and release 0.1.0 lacks the setting `auto_track`.
        let is_first_format = store.config().format() == 1;
        let needs_a_new_release = !is_first_format || store.config().is_on("auto_track");
        match program {
            Some(program)
                if needs_a_new_release && self.is_another_program(&program) && is_too_old(&program, store) =>
            {
                if is_first_format {
                    HookHealth::ProgramAddsNoRoots(program)
                } else {
                    HookHealth::ProgramTooOld(program)
                }
            }
            program => HookHealth::Works(program),
        }
    }

    /// Whether this process is the command, and `program` is some other copy of it.
    pub(crate) fn is_another_program(&self, program: &Path) -> bool {
        self.process == Process::Command
            && program.canonicalize().ok() != std::env::current_exe().and_then(|own| own.canonicalize()).ok()
    }

    fn find_program(&self, program: &Path) -> Option<PathBuf> {
        let mut places = vec![program.to_owned()];
        if program.components().count() == 1 {
            let search_path = self.machine.path("PATH").unwrap_or_default();
            places = std::env::split_paths(&search_path).map(|folder| folder.join(program)).collect();
        }
        places.into_iter().find(|place| sys::is_executable(place))
    }

    /// The gap that a hook of this `health` leaves, if any.
    pub(crate) fn hook_gap(&self, agent: Agent, file: &Path, health: &HookHealth) -> Option<Gap> {
        let title = agent.title();
        let (code, problem) = match health {
            HookHealth::Works(_) => return None,
            HookHealth::Missing => (GapCode::HookMissing, format!("{title} has no hook in {}", shown_path(file))),
            HookHealth::Unreadable(why) => {
                let problem = format!("the hook of {title} cannot be checked: {why}");
                let fix = format!("mend that file, then: {}", self.install_command(agent));
                return Some(Gap { code: GapCode::HookUnreadable, path: file.into(), problem, fix });
            }
            HookHealth::ProgramGone(program) => {
                (GapCode::HookProgramGone, format!("the hook of {title} runs {}, which is gone", shown_path(program)))
            }
            HookHealth::ProgramTooOld(program) => (
                GapCode::HookOutdated,
                format!("the hook of {title} runs {}, which cannot open this store", shown_path(program)),
            ),
            HookHealth::ProgramAddsNoRoots(program) => {
                let program = shown_path(program);
                let problem =
                    format!("the hook of {title} runs {program}, an older release that tracks no new projects");
                let fix = format!("upgrade that program, or: {}", self.install_command(agent));
                return Some(Gap { code: GapCode::HookOutdated, path: file.into(), problem, fix });
            }
            HookHealth::StoreGone(store) => (
                GapCode::HookOutdated,
                format!("the hook of {title} names the store {}, which is gone", shown_path(store)),
            ),
            HookHealth::OtherStore(store) => (
                GapCode::HookOutdated,
                format!("the hook of {title} records into another store, {}", shown_path(store)),
            ),
            HookHealth::LacksEvents { events, .. } => {
                (GapCode::HookOutdated, format!("the hook of {title} does not run for every {}", events.join(" or ")))
            }
            HookHealth::MayBlock => {
                (GapCode::HookOutdated, format!("the hook of {title} would block its tools if skledger were gone"))
            }
        };
        Some(Gap { code, path: file.into(), problem, fix: self.install_command(agent) })
    }

    /// The gap that a setting leaves by turning all of the agent's hooks off, everywhere or in `project`.
    pub(crate) fn hooks_off_gap(&self, agent: Agent, project: Option<&Project>) -> Option<Gap> {
        let off = agent.hooks_off(&self.machine, project)?;
        let file = shown_path(&off.file);
        Some(Gap {
            code: GapCode::HookDisabled,
            problem: format!("no hook of {} can fire: {} in {file} turns them off", agent.title(), off.key),
            fix: format!("take {} out of {file}", off.key),
            path: off.file,
        })
    }

    fn install_command(&self, agent: Agent) -> String {
        self.command_prefix.command(&format!("hook install {}", agent.name()))
    }
}

/// Only running the program tells, since a build has the version of the last release.
fn is_too_old(program: &Path, store: &Store) -> bool {
    let mut command = Command::new(program);
    command.arg("--store").arg(store.path()).args(["config", "get", "auto_track"]);
    let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() else {
        return true;
    };
    let start = Instant::now();
    while start.elapsed() < LONGEST_TRIAL {
        if let Ok(Some(status)) = child.try_wait() {
            return !status.success();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let _ = child.kill().and_then(|()| child.wait());
    false
}
