//! One thing that leaves a skill unprotected.

use std::path::PathBuf;

use serde::Serialize;

use crate::wording::lossy;

/// Something known that leaves a skill unprotected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Its kind.
    pub code: GapCode,
    /// The folder, link or file that it is about.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// What is wrong, as a sentence.
    pub problem: String,
    /// The command that closes it, or else what to do.
    pub fix: String,
}

/// The kinds of [`Gap`]. In JSON each is its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCode {
    /// The setting `enabled` is off.
    RecordingOff,
    /// An agent loads a folder that is in no root.
    UntrackedFolder,
    /// A link in a root leads to something that is in none.
    UntrackedLink,
    /// A place that may hold or name more folders could not be read.
    NotSearched,
    /// The path by which agents reached a root no longer leads to it.
    RootBypassed,
    /// A root cannot be read.
    RootUnreadable,
    /// A root has history, and the config does not say where it is.
    RootLost,
    /// The adoption of a root was cut short, so it is still neither uploaded nor approved.
    AdoptionUnfinished,
    /// A file in a root cannot be recorded.
    SkippedFile,
    /// An agent that takes a hook has none.
    HookMissing,
    /// An agent's settings turn its hooks off.
    HookDisabled,
    /// The hook lacks an event, names another store, or runs a release that cannot open this one.
    HookOutdated,
    /// The hook names a program that is gone.
    HookProgramGone,
    /// An agent's settings cannot be read.
    HookUnreadable,
    /// An agent takes no hook, and the watcher does not run.
    NoWatcher,
    /// Two or more syncs in a row have failed, or the very first.
    SyncFailing,
    /// The last sync found this host's stream in the bucket damaged.
    StreamDamaged,
    /// The bucket still has content that was redacted here, since this host's credentials may not erase it.
    RedactionWaiting,
    /// `notify.command` failed the last time that it was run.
    NotifyFailing,
    /// `learn.auto` failed for the latest session that it was run for.
    LearnFailing,
    /// Something locked has a change that no hook or watcher has taken back yet.
    LockNotEnforced,
    /// Git has changed something locked. That is not taken back.
    LockChangedByGit,
    /// A writer keeps putting its change back, and the next take-back waits.
    LockContested,
    /// The approved version of something locked cannot be put back, or its root is not recorded.
    LockUnenforceable,
    /// A blocked skill is back in its root.
    BlockedSkillLive,
}
