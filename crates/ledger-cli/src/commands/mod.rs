//! One file for each subcommand.

mod bisect;
mod blame;
mod bundle;
mod cat;
mod check;
mod completions;
mod config;
mod diff;
mod doctor;
mod export;
mod fleet;
mod gc;
mod hook;
mod import;
mod init;
mod learn;
mod list;
mod log;
mod man;
mod record;
mod recover;
mod redact;
mod remote;
mod restore;
mod rollback;
mod root;
mod serve;
mod sessions;
mod show;
mod skill;
mod snapshot;
mod status;
mod sync;
mod trust;
mod verify;
mod watch;
mod wrap;

use clap::Subcommand;

use crate::context::Context;
use crate::failure::Outcome;

// Building every command's arguments takes longer than most commands do.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    Init(init::Init),
    Status(status::Status),
    Doctor(doctor::Doctor),
    Record(record::Record),
    Log(log::Log),
    Sessions(sessions::Sessions),
    Show(show::Show),
    Diff(diff::Diff),
    List(list::List),
    Cat(cat::Cat),
    Blame(blame::Blame),
    Bisect(bisect::Bisect),
    #[command(visible_alias = "undo")]
    Rollback(rollback::Rollback),
    Restore(restore::Restore),
    Serve(serve::Serve),
    #[command(subcommand)]
    Hook(hook::Hook),
    Watch(watch::Watch),
    Wrap(wrap::Wrap),
    #[command(subcommand)]
    Skill(skill::Skill),
    #[command(subcommand)]
    Import(import::Import),
    #[command(subcommand)]
    Export(export::Export),
    #[command(subcommand)]
    Remote(remote::Remote),
    Sync(sync::Sync),
    Fleet(fleet::Fleet),
    Recover(recover::Recover),
    #[command(subcommand)]
    Snapshot(snapshot::Snapshot),
    #[command(subcommand)]
    Bundle(bundle::Bundle),
    #[command(subcommand)]
    Trust(trust::Trust),
    #[command(subcommand)]
    Check(check::Check),
    Learn(learn::Learn),
    Verify(verify::Verify),
    Gc(gc::Gc),
    Redact(redact::Redact),
    #[command(subcommand)]
    Root(root::Root),
    #[command(subcommand)]
    Config(config::Config),
    Completions(completions::Completions),
    Man(man::Man),
}

impl Command {
    /// Whether it asks nothing, and its output may be long.
    fn only_lists(&self) -> bool {
        matches!(
            self,
            Self::Log(_)
                | Self::Sessions(_)
                | Self::Show(_)
                | Self::Diff(_)
                | Self::List(_)
                | Self::Cat(_)
                | Self::Blame(_)
                | Self::Trust(trust::Trust::List | trust::Trust::Scan { .. })
                | Self::Check(check::Check::List { .. } | check::Check::Show { .. })
        )
    }

    /// `whole_command` describes every command, for those that print a manual of some kind.
    pub(crate) async fn run(self, context: &mut Context, whole_command: fn() -> clap::Command) -> Outcome {
        if self.only_lists() {
            context.out.page_when_written();
        }
        match self {
            Self::Init(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,
            Self::Record(command) => command.run(context).await,
            Self::Log(command) => command.run(context).await,
            Self::Sessions(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,
            Self::Diff(command) => command.run(context).await,
            Self::List(command) => command.run(context).await,
            Self::Cat(command) => command.run(context).await,
            Self::Blame(command) => command.run(context).await,
            Self::Bisect(command) => command.run(context).await,
            Self::Rollback(command) => command.run(context).await,
            Self::Restore(command) => command.run(context).await,
            Self::Verify(command) => command.run(context).await,
            Self::Gc(command) => command.run(context).await,
            Self::Redact(command) => command.run(context).await,
            Self::Hook(command) => command.run(context).await,
            Self::Watch(command) => command.run(context).await,
            Self::Wrap(command) => command.run(context).await,
            Self::Skill(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Export(command) => command.run(context).await,
            Self::Remote(command) => command.run(context).await,
            Self::Sync(command) => command.run(context).await,
            Self::Fleet(command) => command.run(context).await,
            Self::Recover(command) => command.run(context).await,
            Self::Snapshot(command) => command.run(context).await,
            Self::Bundle(command) => command.run(context).await,
            Self::Trust(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::Learn(command) => command.run(context).await,
            Self::Serve(command) => command.run(context).await,
            Self::Completions(command) => command.run(context, whole_command()),
            Self::Man(command) => command.run(context, &whole_command()),
            Self::Root(command) => command.run(context).await,
            Self::Config(command) => command.run(context).await,
        }
    }
}
