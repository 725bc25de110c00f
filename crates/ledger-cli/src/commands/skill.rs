use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use skledger::{Error, ErrorKind, Input, SkillChange, SkillRequest};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::{WhoArgs, file_or_stdin};

/// Change a skill, and record who did it
///
/// If recording fails, the change is still made, with a warning. Only purge refuses.
#[derive(Subcommand)]
pub(crate) enum Skill {
    /// Add a skill, named [root:][category/]name
    #[command(after_help = "Example:\n  skledger skill create devops/deploy < SKILL.md")]
    Create {
        #[command(flatten)]
        target: Target,
        /// The folder to put it in
        #[arg(long)]
        category: Option<String>,
        #[command(flatten)]
        content: Content,
        #[command(flatten)]
        strictness: Strictness,
    },
    /// Replace a skill's SKILL.md
    #[command(after_help = "Example:\n  skledger skill edit deploy --from new.md")]
    Edit {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        content: Content,
        #[command(flatten)]
        strictness: Strictness,
    },
    /// Replace text that occurs exactly once
    #[command(after_help = "Example:\n  skledger skill patch deploy --old 'ten minutes' --new 'an hour'")]
    Patch {
        #[command(flatten)]
        target: Target,
        /// The exact text to find
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        old: String,
        /// What to put in its place
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        new: String,
        /// The file in the skill
        #[arg(long, value_name = "PATH", default_value = "SKILL.md")]
        file: PathBuf,
        /// Replace every occurrence
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        strictness: Strictness,
    },
    /// Add or replace a file in a skill
    #[command(after_help = "Example:\n  skledger skill write-file deploy scripts/check.sh < check.sh")]
    WriteFile {
        #[command(flatten)]
        target: Target,
        /// The file in the skill
        path: PathBuf,
        #[command(flatten)]
        content: Content,
        #[command(flatten)]
        strictness: Strictness,
    },
    /// Remove a file from a skill
    #[command(after_help = "Example:\n  skledger skill remove-file deploy references/old.md")]
    RemoveFile {
        #[command(flatten)]
        target: Target,
        /// The file in the skill
        path: PathBuf,
    },
    /// Delete a skill
    #[command(after_help = "Example:\n  skledger skill delete rollout --absorbed-into deploy")]
    Delete {
        #[command(flatten)]
        target: Target,
        /// The skill that has taken over its content
        #[arg(long, value_name = "SKILL")]
        absorbed_into: Option<String>,
        /// Move it into .archive/ instead of removing it
        #[arg(long)]
        archive: bool,
    },
    /// Move a skill into .archive/
    #[command(after_help = "Example:\n  skledger skill archive rollout")]
    Archive(Target),
    /// Remove an archived skill; its last version stays in the ledger
    #[command(after_help = "Example:\n  skledger skill purge rollout -y")]
    Purge(Target),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The skill
    skill: String,
    /// The root that it is in, where there are several
    #[arg(long)]
    root: Option<String>,
    /// The agent session that makes the change
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    who: WhoArgs,
}

#[derive(Args)]
pub(crate) struct Content {
    /// Take the content from this file [default: stdin]
    #[arg(long, visible_alias = "file", value_name = "FILE")]
    from: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Strictness {
    /// Refuse a SKILL.md that departs from the Agent Skills specification, instead of warning of it
    #[arg(long)]
    strict: bool,
}

impl Content {
    fn into_input(self) -> Outcome<Input> {
        match self.from {
            Some(path) => Ok(file_or_stdin(path)),
            None if std::io::stdin().is_terminal() => {
                Err(Error::new(ErrorKind::Usage, "give the content on stdin, or with --from FILE").into())
            }
            None => Ok(Input::Stdin),
        }
    }
}

impl Skill {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let strict = self.is_strict();
        let (target, change) = self.into_change()?;
        if matches!(change, SkillChange::Purge) {
            let archive = match &target.root {
                Some(root) => format!("the archive of {root}"),
                None => "the archive".into(),
            };
            context.confirm(&format!("Remove {} from {archive}?", target.skill))?;
        }
        let mut request = SkillRequest::new(&target.skill, change);
        request.root = target.root;
        request.strict = strict;
        request.who = target.who.who();
        request.who.session = target.session;
        let report = context.skledger.change_skill(request).await?;

        if !report.recorded {
            context.warn_of(&report.warnings);
        } else if report.entries.is_empty() {
            context.out.line("Nothing changed.");
        } else {
            context.list_entries(&report.entries).await?;
        }
        context.out.json(&report);
        Ok(())
    }

    fn is_strict(&self) -> bool {
        match self {
            Self::Create { strictness, .. }
            | Self::Edit { strictness, .. }
            | Self::Patch { strictness, .. }
            | Self::WriteFile { strictness, .. } => strictness.strict,
            _ => false,
        }
    }

    fn into_change(self) -> Outcome<(Target, SkillChange)> {
        Ok(match self {
            Self::Create { mut target, category, content, .. } => {
                if let Some(category) = category {
                    target.skill = format!("{category}/{}", target.skill);
                }
                (target, SkillChange::Create(content.into_input()?))
            }
            Self::Edit { target, content, .. } => (target, SkillChange::Edit(content.into_input()?)),
            Self::Patch { target, old, new, file, all, .. } => (target, SkillChange::Patch { file, old, new, all }),
            Self::WriteFile { target, path, content, .. } => {
                (target, SkillChange::WriteFile(path, content.into_input()?))
            }
            Self::RemoveFile { target, path } => (target, SkillChange::RemoveFile(path)),
            Self::Delete { target, absorbed_into, archive } => (target, SkillChange::Delete { absorbed_into, archive }),
            Self::Archive(target) => (target, SkillChange::Archive),
            Self::Purge(target) => (target, SkillChange::Purge),
        })
    }
}
