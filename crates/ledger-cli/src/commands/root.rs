use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use ledger_core::Skill;
use ledger_fs::Store;
use serde::Serialize;
use serde_json::json;

use super::init::{name_for, record_new_roots};
use super::record::report_failures;
use crate::context::{Context, Who};
use crate::failure::Outcome;
use crate::ui::{BOLD, DIM, Out, PLAIN, RED, Table, count, shown_path};
use crate::{discover, links, lost_roots};

/// Add, remove, move or list the tracked folders
#[derive(Subcommand)]
pub(crate) enum Root {
    /// Track another folder
    #[command(after_help = "Example:\n  skledger root add ~/team/skills --name team")]
    Add {
        /// The folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What to call it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        who: Who,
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
        let mut store =
            context.store(if matches!(self, Self::Add { .. }) { Store::open_or_new } else { Store::open })?;
        // Roots that were nested by hand allow no ledger, and these commands are the way out.
        if let Some(ledger) = store.ledger().ok().filter(|_| !matches!(self, Self::Move { .. })) {
            context.recover(&ledger).await;
        }
        let (root, news) = match self {
            Self::Add { folder, name, who } => return add(context, store, &folder, name, &who).await,
            Self::Remove { root } => {
                (store.edit(|config| config.remove_root(&root))?, "is no longer tracked, and its history is kept:")
            }
            Self::Move { root, folder } => (store.edit(|config| config.move_root(&root, &folder))?, "is now at"),
            Self::List => {
                let overview = Overview::of(&store, &store.ledger()?.skills().await?);
                overview.print(&mut context.out, &BTreeMap::new());
                context.out.json(&overview);
                return Ok(());
            }
        };
        // An interrupted undo can be settled only once its root has been found again.
        if let Ok(ledger) = store.ledger() {
            context.recover(&ledger).await;
        }
        context.out.line(format!("{} {news} {}", root.name, shown_path(&root.path)));
        context.out.json(&json!({"name": root.name, "path": root.path}));
        Ok(())
    }
}

async fn add(context: &mut Context, mut store: Store, folder: &Path, name: Option<String>, who: &Who) -> Outcome {
    let origin = who.acting()?;
    let (lost, _) = lost_roots::names(&store).await?;
    let root = match name {
        Some(name) if lost.contains(&name) => lost_roots::attach(context, &mut store, &name, folder)?,
        Some(name) => store.edit(|config| add_under_name(config, folder, &name))?,
        None => {
            lost_roots::reattach_or_fail(context, &mut store, &[folder.into()]).await?;
            let wish = name_for(folder, &discover::skill_folders().0);
            store.edit(|config| config.add_root(folder, &wish))?
        }
    };
    let recorded = record_new_roots(context, &store, &origin).await?;
    let skills =
        store.ledger()?.skills().await?.into_iter().filter(|skill| skill.root == root.name && !skill.deleted).count();
    context.out.line(format!("Tracking {} in {} as {}.", count(skills, "skill"), shown_path(&root.path), root.name));
    context.out.json(&json!({"name": root.name, "path": root.path, "entries": recorded.entries}));
    links::report(context, &links::untracked(&store, links::made_by(&recorded.entries)));
    lost_roots::report(context, &store, &store.ledger()?.state().await?);
    report_failures(context, recorded.failures)
}

fn add_under_name(config: &mut ledger_fs::Config, folder: &Path, name: &str) -> ledger_core::Result<ledger_fs::Root> {
    let root = config.add_root(folder, name)?;
    if root.name != name {
        return Err(ledger_core::Error::Invalid(format!(
            "the name {name:?} is taken or invalid, or the folder has a name already; without --name it is called {}",
            root.name
        )));
    }
    Ok(root)
}

/// The roots, with what is recorded in each.
#[derive(Serialize)]
pub(super) struct Overview(Vec<RootInfo>);

#[derive(Serialize)]
struct RootInfo {
    name: String,
    path: PathBuf,
    exists: bool,
    skills: usize,
}

impl Overview {
    pub(super) fn of(store: &Store, skills: &[Skill]) -> Self {
        let info = |root: &ledger_fs::Root| RootInfo {
            name: root.name.clone(),
            path: root.path.clone(),
            exists: root.path.exists(),
            skills: skills.iter().filter(|skill| skill.root == root.name && !skill.deleted).count(),
        };
        Self(store.config().roots().iter().map(info).collect())
    }

    pub(super) fn totals(&self) -> String {
        format!("{} in {}", count(self.0.iter().map(|root| root.skills).sum(), "skill"), count(self.0.len(), "root"))
    }

    pub(super) fn print(&self, out: &mut Out, notes: &BTreeMap<String, String>) {
        let mut table = Table::indented();
        for root in &self.0 {
            let note = if root.exists {
                (DIM, notes.get(&root.name).cloned().unwrap_or_default())
            } else {
                (RED, "the folder is gone".into())
            };
            table.row([
                (BOLD, root.name.clone()),
                (PLAIN, shown_path(&root.path)),
                (PLAIN, count(root.skills, "skill")),
                note,
            ]);
        }
        table.print(out);
    }
}

/// A root that vanished may only have moved, and then there is nothing to restore.
pub(super) fn note_missing(context: &Context, store: &Store) {
    for root in store.config().roots().iter().filter(|root| !root.path.exists()) {
        let (restore, follow) = (
            context.notices.command("restore --all"),
            context.notices.command(&format!("root move {} DIR", root.name)),
        );
        context
            .notices
            .warn(&format!("{} is gone. If it was deleted: {restore}. If it moved: {follow}", shown_path(&root.path)));
    }
}
