//! Keeps all that agents load tracked, and names whatever is not.
//!
//! | Job | Where |
//! |---|---|
//! | turn what was found into roots that could be added | [`candidates`] |
//! | find the links that lead out of every root | [`links`] |
//! | have the roots of plugins and packages follow their versions | [`moving`] |
//! | add roots that a person asks for | [`adder`] |
//! | add roots before and after a scan, without being asked | [`keep_up`] |
//! | choose the roots that a hook scans | [`events`] |
//! | remember which projects are slow to search | [`large_projects`] |
//! | tell whether an agent's hook can fire | [`hook_health`] |
//! | list the gaps, each with what would mend it | [`examine`], [`gap`] |

pub(crate) mod adder;
pub(crate) mod candidates;
pub(crate) mod events;
pub(crate) mod examine;
pub(crate) mod gap;
pub(crate) mod hook_health;
pub(crate) mod keep_up;
pub(crate) mod large_projects;
pub(crate) mod links;
pub(crate) mod moving;

use std::path::PathBuf;

pub use gap::{Gap, GapCode};
use ledger_agents::{Machine, Project};

use crate::handle::{Process, Skledger};

impl Skledger {
    /// Roots are kept by their real paths, so a link in the path of the home must not count as one of theirs.
    pub(crate) fn real_machine(&self) -> Machine {
        self.machine.with_real_home()
    }

    /// The command is run in a project. The working folder of a program that embeds the ledger means nothing.
    pub(crate) fn working_folder(&self) -> Option<PathBuf> {
        if self.process == Process::Command { std::env::current_dir().ok() } else { None }
    }

    pub(crate) fn current_project(&self) -> Option<Project> {
        Project::around(&self.working_folder()?, &self.real_machine())
    }
}
