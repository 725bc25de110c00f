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
mod lock;
mod log;
mod man;
mod mcp;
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
use futures::FutureExt;
use futures::future::{LocalBoxFuture, ready};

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
    Mcp(mcp::Mcp),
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
    Lock(lock::Lock),
    Unlock(lock::Unlock),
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

/// The commands that have to be quick. They are parsed without even naming the others.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum QuickCommand {
    Record(record::Record),
    Log(log::Log),
    Show(show::Show),
    #[command(alias = "undo")]
    Rollback(rollback::Rollback),
}

impl From<QuickCommand> for Command {
    fn from(quick: QuickCommand) -> Self {
        match quick {
            QuickCommand::Record(command) => Self::Record(command),
            QuickCommand::Log(command) => Self::Log(command),
            QuickCommand::Show(command) => Self::Show(command),
            QuickCommand::Rollback(command) => Self::Rollback(command),
        }
    }
}

/// In one function and one future, every command would load the code and touch the stack of the largest.
#[inline(never)]
fn on_the_heap<'a, F: Future<Output = Outcome> + 'a>(start: impl FnOnce() -> F) -> LocalBoxFuture<'a, Outcome> {
    start().boxed_local()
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
    pub(crate) fn run(
        self,
        context: &mut Context,
        whole_command: fn() -> clap::Command,
    ) -> LocalBoxFuture<'_, Outcome> {
        if self.only_lists() {
            context.out.page_when_written();
        }
        match self {
            Self::Init(command) => on_the_heap(|| command.run(context)),
            Self::Status(command) => on_the_heap(|| command.run(context)),
            Self::Doctor(command) => on_the_heap(|| command.run(context)),
            Self::Record(command) => on_the_heap(|| command.run(context)),
            Self::Log(command) => on_the_heap(|| command.run(context)),
            Self::Sessions(command) => on_the_heap(|| command.run(context)),
            Self::Show(command) => on_the_heap(|| command.run(context)),
            Self::Diff(command) => on_the_heap(|| command.run(context)),
            Self::List(command) => on_the_heap(|| command.run(context)),
            Self::Cat(command) => on_the_heap(|| command.run(context)),
            Self::Blame(command) => on_the_heap(|| command.run(context)),
            Self::Bisect(command) => on_the_heap(|| command.run(context)),
            Self::Rollback(command) => on_the_heap(|| command.run(context)),
            Self::Restore(command) => on_the_heap(|| command.run(context)),
            Self::Verify(command) => on_the_heap(|| command.run(context)),
            Self::Gc(command) => on_the_heap(|| command.run(context)),
            Self::Redact(command) => on_the_heap(|| command.run(context)),
            Self::Hook(command) => on_the_heap(|| command.run(context)),
            Self::Watch(command) => on_the_heap(|| command.run(context)),
            Self::Wrap(command) => on_the_heap(|| command.run(context)),
            Self::Skill(command) => on_the_heap(|| command.run(context)),
            Self::Import(command) => on_the_heap(|| command.run(context)),
            Self::Export(command) => on_the_heap(|| command.run(context)),
            Self::Remote(command) => on_the_heap(|| command.run(context)),
            Self::Sync(command) => on_the_heap(|| command.run(context)),
            Self::Fleet(command) => on_the_heap(|| command.run(context)),
            Self::Recover(command) => on_the_heap(|| command.run(context)),
            Self::Snapshot(command) => on_the_heap(|| command.run(context)),
            Self::Bundle(command) => on_the_heap(|| command.run(context)),
            Self::Trust(command) => on_the_heap(|| command.run(context)),
            Self::Lock(command) => on_the_heap(|| command.run(context)),
            Self::Unlock(command) => on_the_heap(|| command.run(context)),
            Self::Check(command) => on_the_heap(|| command.run(context)),
            Self::Learn(command) => on_the_heap(|| command.run(context)),
            Self::Serve(command) => on_the_heap(|| command.run(context)),
            Self::Mcp(command) => on_the_heap(|| ready(command.run(context))),
            Self::Completions(command) => ready(command.run(context, whole_command())).boxed_local(),
            Self::Man(command) => ready(command.run(context, &whole_command())).boxed_local(),
            Self::Root(command) => on_the_heap(|| command.run(context)),
            Self::Config(command) => on_the_heap(|| command.run(context)),
        }
    }
}
