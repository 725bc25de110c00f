use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use ledger_core::{RelPath, SkillEdit};
use ledger_fs::Store;
use serde_json::json;

use crate::context::{BRIEF_WAIT, Context, Who, content_limit, read_file, with_evidence};
use crate::failure::{Failure, Outcome};
use crate::ui::entry;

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
    },
    /// Replace a skill's SKILL.md
    #[command(after_help = "Example:\n  skledger skill edit deploy --from new.md")]
    Edit {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        content: Content,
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
    who: Who,
}

#[derive(Args)]
pub(crate) struct Content {
    /// Take the content from this file [default: stdin]
    #[arg(long, visible_alias = "file", value_name = "FILE")]
    from: Option<PathBuf>,
}

impl Content {
    fn read(&self, context: &Context) -> Outcome<Vec<u8>> {
        if self.from.is_none() && std::io::stdin().is_terminal() {
            return Err(Failure::usage("give the content on stdin, or with --from FILE"));
        }
        let limit = content_limit(&context.store(Store::open)?);
        match &self.from {
            Some(path) if path.as_os_str() != "-" => read_file(path, limit),
            _ => ledger_fs::sys::input::read_stream(std::io::stdin(), limit)
                .map_err(|cause| Failure::new(format!("cannot read stdin: {cause}"))),
        }
    }

    /// Agents read only UTF-8, so a manifest that PowerShell saved as UTF-16 is converted.
    fn manifest(&self, context: &Context) -> Outcome<Vec<u8>> {
        let bytes = self.read(context)?;
        Ok(if bytes.iter().take(4).any(|&byte| byte == 0) {
            ledger_fs::decode_text(&bytes, "the content")?.into()
        } else {
            bytes
        })
    }
}

fn in_skill(path: &std::path::Path) -> Outcome<RelPath> {
    let bytes = path.as_os_str().as_encoded_bytes();
    RelPath::new(bytes.strip_prefix(b"./").unwrap_or(bytes)).map_err(|_| {
        Failure::new(format!("{} is outside the skill: give a relative path without `..`", path.display()))
    })
}

impl Skill {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (target, edit) = match self {
            Self::Create { mut target, category, content } => {
                target.skill.insert_str(0, &category.map(|category| category + "/").unwrap_or_default());
                (target, SkillEdit::Create(content.manifest(context)?.into()))
            }
            Self::Edit { target, content } => (target, SkillEdit::Edit(content.manifest(context)?.into())),
            Self::Patch { target, old, new, file, all } => {
                (target, SkillEdit::Patch { file: in_skill(&file)?, old: old.into(), new: new.into(), all })
            }
            Self::WriteFile { target, path, content } => {
                (target, SkillEdit::WriteFile(in_skill(&path)?, content.read(context)?.into()))
            }
            Self::RemoveFile { target, path } => (target, SkillEdit::RemoveFile(in_skill(&path)?)),
            Self::Delete { target, absorbed_into, archive } => (target, SkillEdit::Delete { absorbed_into, archive }),
            Self::Archive(target) => (target, SkillEdit::Archive),
            Self::Purge(target) => (target, SkillEdit::Purge),
        };
        let store = context.store(Store::open)?.with_lock_timeout(BRIEF_WAIT);
        let name = match &target.root {
            Some(root) => format!("{}:{}", store.config().root(root)?.name, target.skill),
            None => target.skill,
        };
        if matches!(edit, SkillEdit::Purge) {
            context.confirm(&format!("Remove {} from the archive?", ledger_core::printable(&name)))?;
        }
        let (ledger, origin) = (store.ledger()?, with_evidence(target.who.acting()?, "session_id", &target.session));
        let anonymous = target.who.is_silent() && target.session.is_none();
        let origin = crate::hooks::calls::enclosing(&store, ledger.now()).filter(|_| anonymous).unwrap_or(origin);
        let edited = ledger.edit_skill(&name, &edit, &origin).await?;
        match &edited.unrecorded {
            Some(cause) => {
                context.notices.warn(&format!("{} was changed, but that is not recorded: {cause}", edited.skill.path))
            }
            None if edited.entries.is_empty() => context.out.line("Nothing changed."),
            None => entry::print_list(&mut context.out, &ledger, &edited.entries).await?,
        }
        context.out.json(&json!({"entries": edited.entries, "recorded": edited.unrecorded.is_none()}));
        Ok(())
    }
}
