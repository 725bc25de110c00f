use std::path::PathBuf;

use clap::Subcommand;
use skledger::AddRootRequest;
use skledger::front_end::{count, shown_path};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;
use crate::ui::roots;

/// Add, remove, move or list the tracked folders
#[derive(Subcommand)]
pub(crate) enum Root {
    /// Track another folder or a single file, or adopt a root that was found by itself
    #[command(
        after_help = "Examples:\n  skledger root add ~/team/skills --name team\n  skledger root add ~/.claude/settings.json"
    )]
    Add {
        /// The folder or the file, or the name of a root to adopt
        #[arg(value_name = "PATH")]
        folder: PathBuf,
        /// What to call it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
        /// Let a single file's contents be uploaded by `sync`
        #[arg(long)]
        upload: bool,
        #[command(flatten)]
        who: WhoArgs,
    },
    /// Stop tracking a folder; its files and its history stay
    #[command(after_help = "Example:\n  skledger root remove team")]
    Remove {
        /// The root's name or path
        root: String,
    },
    /// Tell the ledger that a folder has moved, keeping its history
    #[command(after_help = "Example:\n  mv ~/team ~/work/team\n  skledger root move team ~/work/team/skills")]
    Move {
        /// The root's name or old path
        root: String,
        /// Where it is now
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// List the tracked folders
    #[command(after_help = "Example:\n  skledger root list --json")]
    List,
}

impl Root {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Add { folder, name, upload, who } => {
                let mut request = AddRootRequest::new(folder);
                request.name = name;
                request.upload = upload;
                request.project = std::env::current_dir().ok();
                request.who = who.who();
                add(context, request).await?;
            }
            Self::Remove { root } => {
                let root = context.skledger.remove_root(&root).await?;
                let folder = shown_path(&root.path);
                context.out.line(format!("{} is no longer tracked, and its history is kept: {folder}", root.name));
                context.out.json(&root);
            }
            Self::Move { root, folder } => {
                let root = context.skledger.move_root(&root, &folder).await?;
                context.out.line(format!("{} is now at {}", root.name, shown_path(&root.path)));
                context.out.json(&root);
            }
            Self::List => {
                let all = context.skledger.roots().await?;
                roots::print(&mut context.out, &all);
                context.out.json(&all);
            }
        }
        Ok(())
    }
}

async fn add(context: &mut Context, request: AddRootRequest) -> Outcome {
    let root = context.skledger.add_root(request).await?;
    let contents = match root.files.len() {
        0 => format!("{} in ", count(root.skills, "skill")),
        1 => String::new(),
        _ => format!("{} in ", root.files.join(", ")),
    };
    context.out.line(format!("Tracking {contents}{} as {}.", shown_path(&root.path), root.name));
    if root.is_newly_adopted {
        context.out.line("It is adopted: its skills are approved as they are now, and `skledger sync` uploads them.");
        context.out.line("Their earlier versions, and skills that were deleted or held, stay on this machine.");
    }
    if root.local {
        context.out.line("Its contents stay on this machine, unless you add --upload.");
    }
    context.out.json(&root);
    context.warn_of(&root.warnings);
    context.fail_if_any(&root.failures)
}
