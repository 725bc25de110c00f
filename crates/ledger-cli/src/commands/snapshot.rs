mod export;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueEnum};
use ledger_bundle::SnapshotInfo;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Entry, Error, Ledger};
use ledger_fs::Store;
use serde_json::json;

use super::diff::Diff;
use super::rollback::How;
use crate::context::{Context, Who, content_limit, read_file};
use crate::failure::{Failure, Outcome};
use crate::ui::{BOLD, CYAN, PLAIN, Table, count, entry, shown_path};
use crate::{output_file, when};

/// Name a good state, go back to it, or move it as a file
#[derive(Subcommand)]
pub(crate) enum Snapshot {
    /// Name the state of all roots; nothing is copied
    #[command(
        after_help = "Examples:\n  skledger snapshot create known-good\n  skledger snapshot create v2 --meta pins.json --attach index=search.db"
    )]
    Create {
        /// The snapshot's name
        name: String,
        /// Keep this JSON with it
        #[arg(long, value_name = "FILE")]
        meta: Option<PathBuf>,
        /// Keep this file with it, outside the roots; may be repeated
        #[arg(long, value_name = "[NAME=]FILE")]
        attach: Vec<String>,
        #[command(flatten)]
        who: Who,
    },
    /// List the snapshots
    #[command(after_help = "Example:\n  skledger snapshot list")]
    List,
    /// Show a snapshot's roots, metadata and attachments
    #[command(
        after_help = "Examples:\n  skledger snapshot show v2\n  skledger snapshot show v2 --attachment index -o search.db"
    )]
    Show {
        /// The snapshot's name
        name: String,
        /// Write this attachment to a file
        #[arg(long, value_name = "NAME", requires = "output")]
        attachment: Option<String>,
        /// That file
        #[arg(short, long, value_name = "FILE", requires = "attachment")]
        output: Option<PathBuf>,
    },
    /// Show how the files, or another snapshot, differ from a snapshot
    #[command(after_help = "Example:\n  skledger snapshot diff known-good")]
    Diff {
        /// The snapshot's name
        name: String,
        /// Another snapshot [default: the files as they are now]
        other: Option<String>,
    },
    /// Make the roots exactly as a snapshot has them, as one batch that can be undone
    #[command(
        after_help = "Examples:\n  skledger snapshot restore known-good\n  skledger snapshot restore backup --into /tmp/look"
    )]
    Restore {
        /// The snapshot's name
        name: String,
        /// Unpack it into this new or empty folder instead, a folder for each root
        #[arg(long, value_name = "DIR", conflicts_with_all = ["root", "path", "dry_run"])]
        into: Option<PathBuf>,
        /// Only this root; it takes a snapshot's only root whatever that is called
        #[arg(long)]
        root: Option<String>,
        #[command(flatten)]
        how: How,
    },
    /// Forget a snapshot, for good
    #[command(after_help = "Example:\n  skledger snapshot delete known-good")]
    Delete {
        /// The snapshot's name
        name: String,
        #[command(flatten)]
        who: Who,
    },
    /// Write a snapshot to a file; the same snapshot always gives the same bytes
    #[command(
        after_help = "Examples:\n  skledger snapshot export known-good good.tar.gz\n  skledger snapshot export ws ws.tar --format mirage"
    )]
    Export {
        /// The snapshot's name
        name: String,
        /// The archive
        file: PathBuf,
        /// Whose format to write
        #[arg(long, default_value = "skledger")]
        format: Format,
        /// Blank the sessions' variables that look like secrets
        #[arg(long)]
        redact_env: bool,
    },
    /// Read an exported snapshot, a backup of Hermes' curator or a Mirage tar; no root is touched
    #[command(after_help = "Example:\n  skledger snapshot import good.tar.gz --name from-laptop")]
    Import {
        /// The archive
        file: PathBuf,
        /// What to call it [default: its own name, else the file's]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        who: Who,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Skledger,
    Mirage,
}

impl Snapshot {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = match &self {
            Self::Restore { how, .. } => how.consent.open(context).await?,
            _ => context.open_with_remote().await?,
        };
        let load = async |name: &str| ledger_bundle::Snapshot::load(&ledger, name).await;
        match self {
            Self::Create { name, meta, attach, who } => {
                let metadata = meta.as_deref().map(crate::context::read_json).transpose()?.unwrap_or_default();
                let attachments = attachments(&attach, content_limit(&store))?;
                let entries =
                    ledger_bundle::Snapshot::create(&ledger, &name, metadata, attachments, &who.acting()?).await?;
                report(context, &ledger, "Created", &name, &entries).await?;
            }
            Self::Import { file, name, who } => {
                let limits = store.config().import_limits();
                let imported =
                    ledger_bundle::Snapshot::import(&ledger, &file, name.as_deref(), limits, &who.acting()?).await;
                let (name, entry) = imported.map_err(|error| match Failure::from(error) {
                    large if large.message.contains("over the limit") => {
                        large.hint("the settings import.max_members and import.max_bytes raise it")
                    }
                    other => other,
                })?;
                report(context, &ledger, "Imported", &name, &[entry]).await?;
            }
            Self::List => {
                let all = SnapshotInfo::all(&ledger.state().await?);
                list(context, &all);
                context.out.json(&all);
            }
            Self::Show { name, attachment: Some(attachment), output: Some(path) } => {
                let all = load(&name).await?.attachments;
                let absent = || Error::NotFound {
                    kind: "attachment",
                    name: attachment.clone(),
                    candidates: all.keys().cloned().collect(),
                };
                let content = ledger.blobs().get_bytes(all.get(&attachment).ok_or_else(absent)?, &attachment).await?;
                let write = async |mut file: &std::fs::File| {
                    std::io::Write::write_all(&mut file, &content)
                        .map_err(|cause| Error::backend("write the attachment", cause))
                };
                output_file::write(context, &path, output_file::Kind::Private, write).await?;
                context.out.json(&json!({"name": name, "file": path.to_string_lossy()}));
            }
            Self::Show { name, .. } => {
                show(context, SnapshotInfo::of(&ledger.state().await?, &name)?, load(&name).await?)
            }
            Self::Diff { name, other } => {
                SnapshotInfo::of(&ledger.state().await?, &name)?;
                Diff::between(name, other).run(context).await?;
            }
            Self::Restore { name, into: Some(folder), .. } => {
                let snapshot = load(&name).await?;
                snapshot.unpack(&**ledger.blobs(), &folder).await?;
                let folders: Vec<_> = snapshot.roots.keys().map(|root| folder.join(root)).collect();
                folders.iter().for_each(|folder| context.out.line(format!("Unpacked {}", shown_path(folder))));
                context.out.json(&json!({"entries": [], "folders": folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>()}));
            }
            Self::Restore { name, root, how, .. } => {
                let info = SnapshotInfo::of(&ledger.state().await?, &name)?;
                // Restored into another root, it is no earlier state of that root.
                let is_own_root = root.as_ref().is_none_or(|root| info.roots.contains(root));
                let seq = if is_own_root { info.seq } else { None };
                let roots = roots_to_restore(context, &store, &name, load(&name).await?.roots, root)?;
                how.carry_out(context, &store, &ledger, super::restore::rewind(roots, seq, None)).await?;
            }
            Self::Delete { name, who } => {
                SnapshotInfo::of(&ledger.state().await?, &name)?;
                context.confirm(&format!("Forget the snapshot {name}? What only it keeps will be freed."))?;
                let entry = ledger_bundle::Snapshot::delete(&ledger, &name, &who.acting()?).await?;
                context.out.line(format!("Deleted the snapshot {name}."));
                context.out.json(&json!({"name": name, "entries": [entry]}));
            }
            Self::Export { name, file, format, redact_env } => {
                export::export(context, &ledger, &name, &file, format, redact_env).await?
            }
        }
        Ok(())
    }
}

fn attachments(words: &[String], limit: u64) -> Outcome<BTreeMap<String, bytes::Bytes>> {
    let mut all = BTreeMap::new();
    for word in words {
        let own_name = || (word.rsplit('/').next().unwrap_or(word), word.as_str());
        let (name, path) = word.split_once('=').filter(|_| !Path::new(word).exists()).unwrap_or_else(own_name);
        if all.insert(name.into(), read_file(path.as_ref(), limit)?.into()).is_some() {
            return Err(
                Failure::usage(format!("two attachments are named {name}")).hint("name them: --attach NAME=FILE")
            );
        }
    }
    Ok(all)
}

fn describe(info: &SnapshotInfo) -> String {
    format!("{} in {}", count(info.files, "file"), info.roots.join(", "))
}

async fn report(context: &mut Context, ledger: &Ledger, verb: &str, name: &str, entries: &[Entry]) -> Outcome {
    let info = SnapshotInfo::of(&ledger.state().await?, name)?;
    if let [found @ .., _] = entries
        && !found.is_empty()
    {
        context.out.line(format!("Recorded {} first:", count(found.len(), "unrecorded change")));
        entry::print_list(&mut context.out, ledger, found).await?;
    }
    context.out.line(format!("{verb} the snapshot {name}: {}.", describe(&info)));
    let mut result = json!(info);
    result["entries"] = json!(entries);
    context.out.json(&result);
    Ok(())
}

fn list(context: &mut Context, all: &[SnapshotInfo]) {
    let mut table = Table::with_header(&["NAME", "CREATED", "SOURCE", "HOLDS"]);
    for info in all {
        let created = when::shown(&info.created, when::MINUTE);
        table.row([(BOLD, info.name.clone()), (CYAN, created), (PLAIN, info.source.clone()), (PLAIN, describe(info))]);
    }
    match all {
        [] => context.out.line(context.notices.complete("No snapshots. `skledger snapshot create NAME` makes one.")),
        _ => table.print(&mut context.out),
    }
}

fn show(context: &mut Context, info: SnapshotInfo, snapshot: ledger_bundle::Snapshot) {
    let mut result = json!(info);
    list(context, &[info]);
    snapshot.attachments.keys().for_each(|name| context.out.line(format!("Attachment: {name}")));
    if !snapshot.metadata.is_null() {
        format!("Metadata: {:#}", snapshot.metadata).lines().for_each(|line| context.out.line(line));
    }
    (result["metadata"], result["attachments"]) = (snapshot.metadata, json!(snapshot.attachments));
    context.out.json(&result);
}

/// Roots come from the config. The undo names the others in a snapshot as left.
fn roots_to_restore(
    context: &Context,
    store: &Store,
    name: &str,
    mut roots: ledger_core::Roots,
    only: Option<String>,
) -> Outcome<ledger_core::Roots> {
    let own = roots.keys().cloned().collect::<Vec<_>>().join(", ");
    if let Some(root) = only {
        store.config().root(&root)?;
        let tree = if roots.len() == 1 { roots.into_values().next() } else { roots.remove(&root) };
        let absent = || Failure::new(format!("the snapshot {name} has no root named {root}, only {own}"));
        return Ok([(root.clone(), tree.ok_or_else(absent)?)].into());
    }
    if roots.keys().all(|root| store.config().root(root).is_err()) {
        let failure = Failure::new(format!("no root of the snapshot {name} ({own}) is tracked here"));
        return Err(failure.hint("--into DIR unpacks it, and --root NAME restores its only root into that one"));
    }
    for later in store.config().roots().iter().filter(|root| !roots.contains_key(&root.name)) {
        context.notices.note(&format!("{} is not in the snapshot, and is left as it is", later.name));
    }
    Ok(roots)
}
