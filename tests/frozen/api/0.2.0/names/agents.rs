//! `ledger-agents`.

use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io::Read;
use std::path::{Path, PathBuf};

use ledger_agents::{
    Agent, Discovery, HookEvent, HookReply, HookSettings, Machine, SettingsError, SkillFolder, find_skill_folders,
};
use ledger_core::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, output};

fn agent_holds() {
    implement!(Agent => Copy + Debug + Eq + Send + Serialize + Sync);
    fn all_takes() {
        fn takes(_: impl Iterator<Item = Agent>) {}
        takes(Agent::all());
    }
    fn all_with_hooks_takes() {
        fn takes(_: impl Iterator<Item = Agent>) {}
        takes(Agent::all_with_hooks());
    }
    let _: Option<Agent> = Agent::named(any::<&str>());
    let _: &'static str = Agent::name(any::<Agent>());
    let _: &'static str = Agent::title(any::<Agent>());
    let _: bool = Agent::takes_hooks(any::<Agent>());
    let _: Vec<PathBuf> = Agent::settings_files(any::<Agent>(), any::<&Machine>());
    let _: Option<PathBuf> = Agent::home(any::<Agent>(), any::<&Machine>());
    let _: bool = Agent::is_present(any::<Agent>(), any::<&Machine>());
}

fn discovery_holds() {
    implement!(Discovery => Clone + Debug + Default + Send + Sync);
    let _: Vec<SkillFolder> = any::<Discovery>().folders;
    let _: Vec<(PathBuf, String)> = any::<Discovery>().problems;
}

fn hook_event_holds() {
    implement!(HookEvent => Clone + Debug + DeserializeOwned + Send + Serialize + Sync);
    let _: Option<String> = HookEvent::reply_line(any::<&HookEvent>(), any::<&HookReply>());
    fn read_takes(agent: &str, input: impl Read) {
        let _: HookEvent = HookEvent::read(agent, input);
    }
    let _: Option<&str> = HookEvent::agent(any::<&HookEvent>());
}

fn hook_reply_holds() {
    implement!(HookReply => Clone + Debug + Default + Eq + Send + Serialize + Sync);
    let _: Option<String> = any::<HookReply>().denial;
    let _: Option<String> = any::<HookReply>().for_the_model;
    let _: Option<String> = any::<HookReply>().for_the_user;
}

fn hook_settings_holds() {
    implement!(HookSettings => Clone + Debug + Send + Sync);
    let _: std::result::Result<HookSettings, SettingsError> = HookSettings::read(any::<Agent>(), any::<&Path>());
    let _: &str = HookSettings::text(any::<&HookSettings>());
    let _: std::result::Result<bool, SettingsError> = HookSettings::has_hook(any::<&HookSettings>());
    let _: std::result::Result<String, SettingsError> = HookSettings::with_hook(any::<&HookSettings>(), any::<&str>());
    let _: std::result::Result<String, SettingsError> = HookSettings::without_hook(any::<&HookSettings>());
    let _: std::result::Result<(), SettingsError> = HookSettings::save(any::<&HookSettings>(), any::<&str>());
}

fn machine_holds() {
    implement!(Machine => Clone + Debug + Send + Sync);
    let _: Machine = Machine::current();
    fn with_variables_takes(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) {
        let _: Machine = Machine::with_variables(variables);
    }
    let _: Option<&str> = Machine::variable(any::<&Machine>(), any::<&str>());
    let _: Option<PathBuf> = Machine::path(any::<&Machine>(), any::<&str>());
    fn variables_takes(this: &Machine) {
        fn takes<'a>(_: impl Iterator<Item = (&'a str, &'a str)>) {}
        takes(Machine::variables(this));
    }
    let _: Option<&Path> = Machine::home(any::<&Machine>());
}

fn settings_error_holds() {
    implement!(SettingsError => Debug + Display + From<Error> + Send + Sync + std::error::Error);
    let _ = SettingsError::LeftAlone { path: any::<PathBuf>(), why: any::<String>() };
    let _ = SettingsError::Write(any::<Error>());
}

fn skill_folder_holds() {
    implement!(SkillFolder => Clone + Debug + Send + Sync);
    let _: String = any::<SkillFolder>().name;
    let _: String = any::<SkillFolder>().owner;
    let _: PathBuf = any::<SkillFolder>().path;
    let _: PathBuf = any::<SkillFolder>().reached_by;
    let _: bool = any::<SkillFolder>().exists;
}

fn find_skill_folders_holds() {
    let _: Discovery = find_skill_folders(any::<&Machine>(), any::<Option<&Path>>());
}
