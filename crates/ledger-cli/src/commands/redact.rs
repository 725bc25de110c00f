use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use ledger_core::{RelPath, Secret};
use ledger_fs::Store;
use serde_json::json;

use crate::context::{Context, Who, locate};
use crate::failure::Outcome;
use crate::ui::{MAGENTA, PLAIN, Table, count};

pub(super) const OUT_OF_REACH: &str =
    "A redaction cannot reach other hosts' disks, exported bundles, or old versions kept by bucket versioning.";

/// Erase content from history for good, such as a leaked token
///
/// Entries stay, and say that their content was redacted. Files in the roots are not touched.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(after_help = "Examples:\n  skledger redact --path deploy/.env\n  skledger redact 9f86d081884c")]
pub(crate) struct Redact {
    /// One blob's SHA-256, or enough of it; `show --json` gives it
    #[arg(value_name = "SHA256", group = "what")]
    digest: Option<String>,
    /// Every recorded version of this file or folder: a path in a root, root:path, or a path on disk
    #[arg(long, group = "what")]
    path: Option<PathBuf>,
    /// Show what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
}

impl Redact {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open().await?;
        let secret = match &self.path {
            Some(path) => at_path(&store, path)?,
            None => Secret::Blob(self.digest.unwrap_or_default()),
        };
        let plan = ledger.plan_redaction(&secret).await?;
        context.out.aside = !context.yes && !self.dry_run;
        context.out.line(format!("To be erased for good, {}:", count(plan.blobs.len(), "blob")));
        let mut table = Table::indented();
        for (digest, paths) in &plan.blobs {
            table.row([(MAGENTA, digest.short()), (PLAIN, Vec::from_iter(paths.iter().cloned()).join(", "))]);
        }
        table.print(&mut context.out);
        context.out.aside = false;
        context.out.flush();
        for (root, path) in &plan.still_in_roots {
            context.notices.warn(&format!(
                "this content is still in {root}:{path}; remove it there too. It will not be stored again."
            ));
        }
        let mut entries = Vec::new();
        if !self.dry_run {
            context.confirm("This cannot be undone. Go ahead?")?;
            entries = ledger.redact(&plan, &self.who.acting()?).await?;
            for copies in [super::check::COPIES, super::bundle::CACHE].map(|folder| store.path().join(folder)) {
                if let Some(cause) = std::fs::remove_dir_all(&copies).err().filter(|_| copies.exists()) {
                    context
                        .notices
                        .warn(&format!("{} may hold a copy, and cannot be removed: {cause}", copies.display()));
                }
            }
            context.out.line("Erased. If it was a secret, change it as well.");
            if crate::remote::connection(store.config()).is_some() {
                context.out.line(format!("The next `{}` erases it from the bucket.", context.notices.command("sync")));
                context.out.line(OUT_OF_REACH);
            }
        }
        context.out.json(&json!({"entries": entries, "blobs": Vec::from_iter(plan.blobs.keys())}));
        Ok(())
    }
}

fn at_path(store: &Store, given: &Path) -> Outcome<Secret> {
    let text = given.to_string_lossy();
    if let Some((root, path)) = text.split_once(':').filter(|(root, _)| store.config().root(root).is_ok()) {
        return Ok(Secret::Path { root: Some(root.into()), path: RelPath::new(path.trim_end_matches('/'))? });
    }
    let relative = RelPath::new(given.components().collect::<PathBuf>().as_os_str().as_encoded_bytes());
    Ok(match locate(store, given).filter(|_| relative.is_err() || given.symlink_metadata().is_ok()) {
        Some((root, path)) => Secret::Path { root: Some(root), path },
        None => Secret::Path { root: None, path: relative? },
    })
}
