//! What skledger knows about each agent: where it keeps skills, how it takes a hook, and what the hook tells.
//!
//! Most programs want the `skledger` crate, which joins this one to a store. Use this one alone to look
//! for skills or to edit an agent's settings.
//!
//! A scan finds every change by itself. A hook only adds who made it: an agent runs the hook before and
//! after each tool call, and what a scan finds between the two belongs to that call if the call's input names it.
//!
//! ```
//! use ledger_agents::{Agent, HookSettings, Machine, find_skill_folders};
//!
//! let home = tempfile::tempdir()?;
//! std::fs::create_dir_all(home.path().join(".claude/skills"))?;
//! let machine = Machine::with_variables([("HOME", home.path())]);
//!
//! let found = find_skill_folders(&machine, None);
//! assert_eq!(found.folders[0].name, "claude");
//!
//! let claude = Agent::named("claude").ok_or("no such agent")?;
//! for file in claude.settings_files(&machine) {
//!     let settings = HookSettings::read(claude, &file)?;
//!     settings.save(&settings.with_hook("skledger hook run claude")?)?;
//!     assert!(HookSettings::read(claude, &file)?.has_hook()?);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | say whose home and variables are meant | [`Machine`] |
//! | find the folders that agents load skills from | [`find_skill_folders`] |
//! | put the hook into an agent's settings | [`Agent`], [`HookSettings`] |
//! | read what an agent sends to its hook, and answer it | [`HookEvent`], [`HookReply`] |
//!
//! Everything here blocks while it works.

mod agent;
mod calls;
mod discovery;
mod event;
mod machine;
mod pattern;
mod settings;
mod structured;
mod table;

pub use agent::Agent;
// These are for the crate `skledger` alone, and may change in any release.
#[doc(hidden)]
pub use agent::variables_of_agents;
#[doc(hidden)]
pub use calls::{CallLock, CallStart, CallTracker, OpenCalls, Reach, Suspects};
#[doc(hidden)]
pub use discovery::{Depth, InstalledVersions, Project, Search, holds_skills};
pub use discovery::{Discovery, SkillFolder, find_skill_folders};
pub use event::{HookEvent, HookReply};
pub use machine::Machine;
#[doc(hidden)]
pub use settings::{HookLine, stored_word};
pub use settings::{HookSettings, SettingsError};
