//! Installs and starts the watcher as a service of the user's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ledger_agents::variables_of_agents;
use ledger_core::Digest;
use ledger_fs::sys::{self, input};

use super::unit;
use crate::bucket::has_remote;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::wording::shown_path;

const IS_LAUNCHD: bool = cfg!(target_os = "macos");
const USUAL_NAME: &str = "skledger";
/// In the store, for launchd. systemd has its journal.
const LOG_FILE: &str = "watch.log";
/// What a service needs to find the bucket and its credentials. None is a secret. A `credential_process` needs `PATH`.
const VARIABLES_FOR_THE_BUCKET: [&str; 17] = [
    "AWS_ALLOW_HTTP",
    "AWS_CA_BUNDLE",
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "PATH",
];

/// A service that can be installed on this machine.
#[derive(Clone, Debug)]
pub(crate) struct Service {
    name: String,
    pub(crate) file: PathBuf,
    /// `None` if the file runs this program on this store already. It may hold the user's own changes.
    new_text: Option<String>,
}

impl Skledger {
    /// The text of a service called `name` that runs `program` as the watcher of this store.
    pub(super) fn unit_text(&self, name: Option<&str>, program: &Path) -> Result<String> {
        let (program, store) = self.program_and_store(program)?;
        let words = [&*program, "watch", "--store", &store];
        let mut variables = Vec::new();
        for name in variables_of_agents() {
            variables.extend(self.machine.variable(name).map(|value| (name, value)));
        }
        if self.store().is_ok_and(|store| has_remote(&store)) {
            let values = VARIABLES_FOR_THE_BUCKET.iter().filter_map(|name| Some((*name, self.machine.variable(name)?)));
            // An endpoint with a login in it is refused anyway.
            variables.extend(values.filter(|(name, value)| !(name.starts_with("AWS_ENDPOINT") && value.contains('@'))));
        }
        if IS_LAUNCHD {
            return Ok(unit::launchd(name.unwrap_or(USUAL_NAME), &words, &variables, &format!("{store}/{LOG_FILE}")));
        }
        Ok(unit::systemd(&words, &variables))
    }

    /// Set if this machine has keys for the bucket in its variables, which a service does not get.
    pub(crate) fn note_on_keys_for_a_service(&self) -> Option<String> {
        let store = self
            .store()
            .ok()
            .filter(|store| store.config().text("remote.url").is_some_and(|url| url.starts_with("s3:")))?;
        if self.machine.variable("AWS_ACCESS_KEY_ID").is_none() || store.config().text("remote.profile").is_some() {
            return None;
        }
        let in_a_file = if IS_LAUNCHD { "" } else { ", or as NAME=VALUE lines in ~/.config/skledger/watch.env" };
        Some(format!(
            "The service does not get the AWS keys in your shell's variables. Put them in an AWS profile{in_a_file}."
        ))
    }

    /// `None` where the user has no service manager.
    pub(crate) fn plan_service(&self, program: &Path) -> Result<Option<Service>> {
        let Some(folder) = self.folder_of_services() else { return Ok(None) };
        let probe: &[&str] = if IS_LAUNCHD { &["list"] } else { &["show-environment"] };
        if self.tell_service_manager(probe).is_err() {
            return Ok(None);
        }
        let (program_path, store) = self.program_and_store(program)?;
        let file_of = |name: &str| folder.join(format!("{name}.{}", if IS_LAUNCHD { "plist" } else { "service" }));
        let text_of =
            |name: &str| String::from_utf8(input::read_file(&file_of(name), input::SETTINGS_BYTES).ok()?).ok();

        // Another store's service keeps its name and its file, unless that store is gone, as after a move.
        let mut name = USUAL_NAME.to_owned();
        if text_of(&name).is_some_and(|text| !has_word(&text, &store) && !names_a_missing_store(&text)) {
            name = format!("{USUAL_NAME}-{}", Digest::of(&store).short());
        }
        let is_up_to_date =
            text_of(&name).is_some_and(|text| has_word(&text, &program_path) && has_word(&text, &store));
        let new_text = if is_up_to_date { None } else { Some(self.unit_text(Some(&name), program)?) };
        Ok(Some(Service { file: file_of(&name), name, new_text }))
    }

    fn folder_of_services(&self) -> Option<PathBuf> {
        if IS_LAUNCHD {
            return Some(self.machine.home()?.join("Library/LaunchAgents"));
        }
        let config = self.machine.path("XDG_CONFIG_HOME").or_else(|| Some(self.machine.home()?.join(".config")))?;
        Some(config.join("systemd/user"))
    }

    /// Returns what the user should know of the running service.
    pub(crate) fn start_service(&self, service: &Service) -> Result<Vec<String>> {
        if let Some(text) = &service.new_text {
            sys::replace_file(&service.file, text.as_bytes())?;
        }
        let name = &service.name;
        if IS_LAUNCHD {
            let file = service.file.to_string_lossy();
            // This fails if the job was not loaded, which is as good.
            let _ = self.tell_service_manager(&["unload", &file]);
            self.tell_service_manager(&["load", "-w", &file])?;
            return Ok(vec![format!("The watcher's log is {}.", shown_path(&self.store_path()?.join(LOG_FILE)))]);
        }
        self.tell_service_manager(&["daemon-reload"])?;
        self.tell_service_manager(&["enable", "--now", name])?;
        // The service may have been running an earlier release.
        self.tell_service_manager(&["restart", name])?;
        Ok(vec![
            format!("The watcher's log is in the journal: journalctl --user -u {name}"),
            "The watcher ends when you log out, unless lingering is on: loginctl enable-linger".into(),
        ])
    }

    fn tell_service_manager(&self, arguments: &[&str]) -> Result<()> {
        let words = if IS_LAUNCHD {
            [&["launchctl"], arguments].concat()
        } else {
            [&["systemctl", "--user"], arguments].concat()
        };
        let line = words.join(" ");
        // Without a `PATH` of the caller's, the process's own would be searched.
        if self.machine.path("PATH").is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("cannot run {line}: PATH is not set")));
        }
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env_clear().envs(self.machine.variables()).stdin(Stdio::null());
        let output = command.output().map_err(|cause| Error::io(format!("run {line}"), cause))?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        Err(Error::invalid(format!("{line} failed: {}", complaint.lines().next().unwrap_or_default())))
    }
}

/// False for a store whose path had to be escaped, which is not decoded here.
fn names_a_missing_store(unit: &str) -> bool {
    let Some((_, rest)) = unit.split_once("--store") else { return false };
    let written = if IS_LAUNCHD {
        rest.split_once("<string>").and_then(|(_, rest)| rest.split('<').next())
    } else {
        rest.lines().next().map(|word| word.trim().trim_matches('"'))
    };
    written.is_some_and(|path| {
        path.starts_with('/') && !path.contains(['\\', '%', '$', '&', ' ']) && !Path::new(path).exists()
    })
}

/// Whether a unit's command line has `word`.
fn has_word(unit: &str, word: &str) -> bool {
    if IS_LAUNCHD {
        return unit.contains(&format!("<string>{}</string>", unit::xml_text(word)));
    }
    let spaced = format!(" {} ", unit::systemd_word(word));
    unit.lines()
        .filter_map(|line| line.strip_prefix("ExecStart="))
        .any(|command| format!(" {command} ").contains(&spaced))
}
