use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueEnum};
use skledger::front_end::{count, shown_path};
use skledger::{
    Input, SnapshotDetails, SnapshotExportRequest, SnapshotFormat, SnapshotImportRequest, SnapshotInfo, SnapshotReport,
    SnapshotRequest, SnapshotRestoreRequest,
};

use super::diff::Diff;
use crate::consent;
use crate::context::Context;
use crate::failure::Outcome;
use crate::options::{UndoArgs, WhoArgs};
use crate::ui::plan::NOTHING_TO_UNDO;
use crate::ui::style::{BOLD, CYAN, PLAIN};
use crate::ui::{Out, Table, time};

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
        who: WhoArgs,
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
        undo: UndoArgs,
    },
    /// Forget a snapshot, for good
    #[command(after_help = "Example:\n  skledger snapshot delete known-good")]
    Delete {
        /// The snapshot's name
        name: String,
        #[command(flatten)]
        who: WhoArgs,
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
        who: WhoArgs,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Skledger,
    Mirage,
}

impl Snapshot {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Create { name, meta, attach, who } => {
                let mut request = SnapshotRequest::new(&name);
                request.metadata = meta.map(Input::File);
                request.attachments = attach.iter().map(|word| attachment(word)).collect();
                request.who = who.who();
                let created = context.skledger.create_snapshot(request).await?;
                announce(context, "Created", &created).await?;
            }
            Self::Import { file, name, who } => {
                let mut request = SnapshotImportRequest::new(file);
                request.name = name;
                request.who = who.who();
                let imported = context.skledger.import_snapshot(request).await?;
                announce(context, "Imported", &imported).await?;
            }
            Self::List => {
                let all = context.skledger.snapshots().await?;
                print_list(&mut context.out, &all);
                context.out.json(&all);
            }
            Self::Show { name, attachment: Some(attachment), output: Some(file) } => {
                let plan = context.skledger.plan_attachment_export(&name, &attachment, &file).await?;
                let written = context.write_file(plan).await?;
                context.out.json(&written);
            }
            Self::Show { name, .. } => {
                let details = context.skledger.snapshot_details(&name).await?;
                print_details(&mut context.out, &details);
                context.out.json(&details);
            }
            Self::Diff { name, other } => {
                // `diff` would also take an entry or a time of that name.
                context.skledger.snapshot_info(&name).await?;
                Diff::between(name, other).run(context).await?;
            }
            Self::Restore { name, into: Some(folder), .. } => {
                let unpacked = context.skledger.unpack_snapshot(&name, &folder).await?;
                for folder in &unpacked.folders {
                    context.out.line(format!("Unpacked {}", shown_path(folder)));
                }
                context.out.json(&unpacked);
            }
            Self::Restore { name, into: None, root, undo } => {
                let mut request = SnapshotRestoreRequest::new(&name);
                request.root = root;
                request.options = undo.options();
                consent::ask_and_apply(context, request, &undo.change, NOTHING_TO_UNDO).await?;
            }
            Self::Delete { name, who } => {
                // Nobody should be asked about a snapshot that does not exist.
                context.skledger.snapshot_info(&name).await?;
                context.confirm(&format!("Forget the snapshot {name}? What only it keeps will be freed."))?;
                let deleted = context.skledger.delete_snapshot(&name, who.who()).await?;
                context.out.line(format!("Deleted the snapshot {name}."));
                context.out.json(&deleted);
            }
            Self::Export { name, file, format, redact_env } => {
                let mut request = SnapshotExportRequest::new(&name, file);
                request.format = match format {
                    Format::Skledger => SnapshotFormat::Skledger,
                    Format::Mirage => SnapshotFormat::Mirage,
                };
                request.redact_env = redact_env;
                let plan = context.skledger.plan_snapshot_export(request).await?;
                let written = context.write_file(plan).await?;
                context.warn_of(&written.warnings);
                context.out.line(format!("Wrote {}.", shown_path(&written.file)));
                context.out.json(&written);
            }
        }
        Ok(())
    }
}

/// `NAME=FILE`, or a file under its own name. A file whose name has `=` in it is taken whole if it exists.
fn attachment(word: &str) -> (String, Input) {
    if let Some((name, file)) = word.split_once('=')
        && !Path::new(word).exists()
    {
        return (name.into(), Input::File(file.into()));
    }
    let name = word.rsplit('/').next().unwrap_or(word);
    (name.into(), Input::File(word.into()))
}

fn contents(info: &SnapshotInfo) -> String {
    format!("{} in {}", count(info.files, "file"), info.roots.join(", "))
}

async fn announce(context: &mut Context, verb: &str, report: &SnapshotReport) -> Outcome {
    // The last entry is the snapshot's own.
    if let Some((_, found)) = report.entries.split_last()
        && !found.is_empty()
    {
        context.out.line(format!("Recorded {} first:", count(found.len(), "unrecorded change")));
        context.list_entries(found).await?;
    }
    context.out.line(format!("{verb} the snapshot {}: {}.", report.info.name, contents(&report.info)));
    context.out.json(report);
    Ok(())
}

fn print_list(out: &mut Out, snapshots: &[SnapshotInfo]) {
    if snapshots.is_empty() {
        return out.suggest("No snapshots. `skledger snapshot create NAME` makes one.");
    }
    let mut table = Table::with_header(&["NAME", "CREATED", "SOURCE", "HOLDS"]);
    for info in snapshots {
        let created = time::shown(&info.created, time::MINUTE);
        table.row([(BOLD, info.name.clone()), (CYAN, created), (PLAIN, info.source.clone()), (PLAIN, contents(info))]);
    }
    table.print(out);
}

fn print_details(out: &mut Out, details: &SnapshotDetails) {
    print_list(out, std::slice::from_ref(&details.info));
    for name in details.attachments.keys() {
        out.line(format!("Attachment: {name}"));
    }
    if !details.metadata.is_null() {
        for line in format!("Metadata: {:#}", details.metadata).lines() {
            out.line(line);
        }
    }
}
