//! Arguments that several commands share.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use clap::{Args, ValueEnum};
use skledger::front_end::on_termination;
use skledger::{Actor, Check, Digest, Error, FileRequest, Input, RemoteAddress, UndoOptions, Who};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ActorName {
    User,
    Agent,
    Curator,
    Unknown,
}

impl From<ActorName> for Actor {
    fn from(name: ActorName) -> Self {
        match name {
            ActorName::User => Self::User,
            ActorName::Agent => Self::Agent,
            ActorName::Curator => Self::Curator,
            ActorName::Unknown => Self::Unknown,
        }
    }
}

#[derive(Args)]
pub(crate) struct WhoArgs {
    /// Who is making the change [default: $SKLEDGER_ACTOR; else unknown or the open tool call for a scan, user at a terminal, agent without one]
    #[arg(long)]
    actor: Option<ActorName>,
    /// A note to keep with the entry
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

impl WhoArgs {
    pub(crate) fn who(&self) -> Who {
        let mut who = Who::default();
        who.actor = self.actor.map(Actor::from);
        who.message.clone_from(&self.message);
        who
    }
}

// For every command that changes a root by a plan.
#[derive(Args)]
pub(crate) struct ChangeArgs {
    /// Show the plan and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Show what each file would become
    #[arg(long)]
    pub(crate) diff: bool,
    #[command(flatten)]
    pub(crate) who: WhoArgs,
}

#[derive(Args)]
pub(crate) struct UndoArgs {
    /// Only this file or folder, relative to the skill or the root; may be repeated
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Take the old version in a conflict; the present one stays in the log, unless it was redacted
    #[arg(long)]
    force: bool,
    /// Leave out files that left a skill shortly before it was deleted
    #[arg(long)]
    exact: bool,
    /// Leave a file as it is where its old content is lost or redacted
    #[arg(long)]
    skip_missing: bool,
    /// Also take back what a git checkout, pull, merge or reset did
    #[arg(long)]
    with_git: bool,
    /// Refuse unless the plan is still the one for which --dry-run --json gave this
    #[arg(long, value_name = "FINGERPRINT")]
    expect: Option<Digest>,
    #[command(flatten)]
    pub(crate) change: ChangeArgs,
}

impl UndoArgs {
    pub(crate) fn options(&self) -> UndoOptions {
        let mut options = UndoOptions::default();
        options.paths.clone_from(&self.path);
        options.force = self.force;
        options.exact = self.exact;
        options.skip_missing = self.skip_missing;
        options.with_git = self.with_git;
        options.expected_plan = self.expect;
        options.who = self.change.who.who();
        options
    }
}

// For every command that runs another within limits.
#[derive(Args)]
pub(crate) struct LimitArgs {
    /// End the command and its descendants after this long [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// For stdout and stderr together [default: 4194304]
    #[arg(long, value_name = "N")]
    max_output_bytes: Option<u64>,
    /// Address space of each process
    #[arg(long, value_name = "N")]
    max_memory_bytes: Option<u64>,
    /// CPU time of each process
    #[arg(long, value_name = "N")]
    max_cpu_seconds: Option<u64>,
    /// Run on this many cores
    #[arg(long, value_name = "N")]
    max_cores: Option<u64>,
    /// Sets OMP_NUM_THREADS and its like
    #[arg(long, value_name = "N")]
    max_threads: Option<u64>,
}

impl LimitArgs {
    /// `command` within these limits. A signal to end this process stops it.
    pub(crate) fn check_of(&self, command: Vec<String>) -> Result<Check, Error> {
        let mut check = Check::new(command);
        check.timeout_seconds = self.timeout.unwrap_or(check.timeout_seconds);
        check.max_output_bytes = self.max_output_bytes.unwrap_or(check.max_output_bytes);
        check.max_memory_bytes = self.max_memory_bytes;
        check.max_cpu_seconds = self.max_cpu_seconds;
        check.max_cores = self.max_cores;
        check.max_threads = self.max_threads;
        let stop = check.stop.clone();
        on_termination(move || stop.store(true, Ordering::Relaxed))
            .map_err(|cause| Error::io("listen for signals", cause))?;
        Ok(check)
    }
}

// For every command that reads one file of a skill.
#[derive(Args)]
pub(crate) struct FileArgs {
    /// The skill, by any name that it has had; or the path of a file that is tracked by itself
    skill: String,
    /// A file in it [default: SKILL.md]
    file: Option<PathBuf>,
}

impl FileArgs {
    pub(crate) fn into_request(self) -> FileRequest {
        let mut request = FileRequest::new(&self.skill);
        request.file = self.file;
        request
    }
}

#[derive(Args)]
pub(crate) struct AddressArgs {
    /// s3://BUCKET/PREFIX or file:///FOLDER
    url: String,
    #[command(flatten)]
    access: AccessArgs,
}

impl AddressArgs {
    pub(crate) fn into_address(self) -> RemoteAddress {
        self.access.into_address(&self.url)
    }
}

#[derive(Args)]
pub(crate) struct AccessArgs {
    /// The S3 endpoint to remember, for MinIO or R2; AWS_ENDPOINT_URL overrides it
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The AWS profile to remember; it wins over AWS_PROFILE and over keys in the environment
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Allow plain HTTP to another machine
    #[arg(long)]
    allow_http: bool,
    /// With no other credentials, use the cloud instance's role
    #[arg(long)]
    instance_role: bool,
}

impl AccessArgs {
    pub(crate) fn into_address(self, url: &str) -> RemoteAddress {
        let mut address = RemoteAddress::new(url);
        address.endpoint = self.endpoint;
        address.profile = self.profile;
        address.allow_http = self.allow_http;
        address.instance_role = self.instance_role;
        address
    }
}

pub(crate) fn file_or_stdin(path: PathBuf) -> Input {
    if path.as_os_str() == "-" { Input::Stdin } else { Input::File(path) }
}
