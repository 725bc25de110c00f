use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use ledger_core::{Error, Ledger, Redaction, RelPath, Secret};
use ledger_fs::Store;
use ledger_fs::sys::input;
use serde_json::json;

use crate::context::{Context, Who, locate};
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{MAGENTA, PLAIN, Table, count};

const LONGEST_TEXT: u64 = 1 << 20;

pub(super) const OUT_OF_REACH: &str =
    "A redaction cannot reach other hosts' disks, exported bundles, or old versions kept by bucket versioning.";

/// Erase content from history for good, such as a leaked token
///
/// Entries stay, and say that their content was redacted. Files in the roots are not touched.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger redact --path deploy/.env\n  skledger redact --containing token.txt\n  skledger redact 9f86d081884c"
)]
pub(crate) struct Redact {
    /// One blob's SHA-256, or enough of it; `show --json` gives it
    #[arg(value_name = "SHA256", group = "what")]
    digest: Option<String>,
    /// Every recorded version of this file or folder, wherever its skill was: a path in a root, root:path, or a path on disk
    #[arg(long, group = "what")]
    path: Option<PathBuf>,
    /// Every stored version that holds the text in this file, less its final newline; - reads stdin
    #[arg(long, value_name = "FILE", group = "what")]
    containing: Option<PathBuf>,
    /// Show what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: Who,
}

impl Redact {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open().await?;
        // An offloaded blob is searched where it is, and stays there.
        let ledger = remote::with_fallback(&store, ledger, false);
        let secret = match (&self.path, &self.containing) {
            (Some(path), _) => at_path(&store, path)?,
            (_, Some(file)) => Secret::Containing(read_text(file)?),
            _ => Secret::Blob(self.digest.clone().unwrap_or_default()),
        };
        let plan = plan_everywhere(context, &store, &ledger, &secret).await?;
        context.out.aside = !context.yes && !self.dry_run;
        show(context, &plan);
        context.out.aside = false;
        context.out.flush();
        warn_of_what_stays(context, &ledger, &secret, &plan).await?;
        warn_of_last_versions(context, &ledger, &plan).await?;
        if self.dry_run {
            context.out.line("This was a dry run; nothing was changed.");
        }
        let mut entries = Vec::new();
        if !self.dry_run && !plan.blobs.is_empty() {
            context.confirm("This cannot be undone. Go ahead?")?;
            entries = ledger.redact(&plan, &self.who.acting()?).await?;
            remove_copies(context, &store);
            context.out.line("Erased. If it was a secret, change it as well.");
            if remote::connection(store.config()).is_some() {
                context.out.line(format!("The next `{}` erases it from the bucket.", context.notices.command("sync")));
                context.out.line(OUT_OF_REACH);
            }
        }
        context.out.json(&json!({"entries": entries, "blobs": Vec::from_iter(plan.blobs.keys())}));
        if plan.unsearched > 0 {
            let failure = Failure::new("not all of history could be searched, so more of it may hold this");
            return Err(failure.hint("run the command again once the cause named above is mended"));
        }
        Ok(())
    }
}

/// The bucket keeps history that has been trimmed here, so that is searched too.
async fn plan_everywhere(context: &Context, store: &Store, ledger: &Ledger, secret: &Secret) -> Outcome<Redaction> {
    let local = ledger.plan_redaction(secret).await;
    let has_older_history = ledger.trimmed_through().await.is_ok_and(|seq| seq > 0);
    if !has_older_history || matches!(secret, Secret::Blob(_)) {
        return local.map_err(explain);
    }
    let Ok(bucket) = remote::bucket(store) else { return local.map_err(explain) };
    let stream = bucket.ledger(bucket.host_log(&store.config().host()));
    let (mut plan, older) = match (local, stream.plan_redaction(secret).await) {
        (Err(Error::NotFound { .. }), older) if !matches!(older, Err(Error::NotFound { .. })) => {
            (Redaction::default(), older)
        }
        (local, older) => (local.map_err(explain)?, older),
    };
    match older {
        Ok(older) => {
            plan.unsearched += older.unsearched;
            for (digest, paths) in older.blobs {
                plan.blobs.entry(digest).or_default().extend(paths);
            }
        }
        Err(Error::NotFound { .. }) => {}
        Err(error) => {
            context.notices.warn(&format!("the bucket's older history cannot be searched: {error}"));
            plan.unsearched += 1;
        }
    }
    Ok(plan)
}

fn explain(error: Error) -> Failure {
    match error {
        Error::NotFound { kind: "stored version", .. } => Failure::new("no stored version holds that text")
            .hint("it must match byte for byte, but for one newline at its end"),
        Error::NotFound { kind: "recorded path", .. } => Failure::from(error)
            .hint("give the path in its root, such as deploy/.env; --containing finds a text wherever it is"),
        other => other.into(),
    }
}

fn read_text(file: &Path) -> Outcome<Vec<u8>> {
    let read = match file.as_os_str() == "-" {
        true => input::read_stream(std::io::stdin().lock(), LONGEST_TEXT),
        false => input::read_named_file(file, LONGEST_TEXT),
    };
    // Someone may give the secret itself in place of a file, so the name is not repeated.
    let bytes = read.map_err(|cause| Failure::new(format!("cannot read the file given to --containing: {cause}")))?;
    // What an editor adds to a text is no part of the secret. Bytes that are no text are taken as they are.
    let bytes = ledger_fs::decode_text(&bytes, "the text").map_or(bytes, String::into_bytes);
    let text = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(&bytes);
    if text.trim_ascii().is_empty() {
        return Err(Failure::usage("the text to erase is empty"));
    }
    Ok(text.into())
}

fn show(context: &mut Context, plan: &Redaction) {
    if plan.blobs.is_empty() {
        return context.out.line("No stored version was found to erase.");
    }
    context.out.line(format!("To be erased for good, {}:", count(plan.blobs.len(), "blob")));
    let mut table = Table::indented();
    for (digest, paths) in &plan.blobs {
        table.row([(MAGENTA, digest.short()), (PLAIN, Vec::from_iter(paths.iter().cloned()).join(", "))]);
    }
    table.print(&mut context.out);
}

async fn warn_of_what_stays(context: &Context, ledger: &Ledger, secret: &Secret, plan: &Redaction) -> Outcome {
    for (root, path) in &plan.still_in_roots {
        context.notices.warn(&format!(
            "this content is still in {root}:{path}; remove it there too, or a later version of the file stores it again"
        ));
    }
    if let Some(newest) = plan.still_in_entries.first() {
        let entries = count(plan.still_in_entries.len(), "entry");
        context
            .notices
            .warn(&format!("the text is also in a message or a path of {entries}, such as {newest}, and stays there"));
    }
    if matches!(secret, Secret::Containing(_)) && !ledger_bundle::Releases::new(ledger.clone()).list().await?.is_empty()
    {
        context.notices.warn("published releases are packed, and were not searched; redact one by its digest");
    }
    if matches!(secret, Secret::Path { .. }) && ledger.trimmed_through().await.is_ok_and(|seq| seq > 0) {
        context.notices.warn(
            "older history is trimmed, so a snapshot may keep a version from when the skill had another name; \
             --containing finds a text wherever it is",
        );
    }
    Ok(())
}

/// A skill that is deleted, blocked or in quarantine has no copy but the one in the store.
async fn warn_of_last_versions(context: &Context, ledger: &Ledger, plan: &Redaction) -> Outcome {
    let state = ledger.state().await?;
    for skill in state.skills().iter().filter(|skill| skill.archived_at.is_none()) {
        let Some(deletion) = state.deletion(skill) else { continue };
        for (path, node) in deletion.before.iter().filter_map(|item| item.checked().ok()) {
            if node.digest().is_some_and(|digest| plan.blobs.contains_key(&digest)) {
                context.notices.warn(&format!(
                    "{} is in no root, and its last version of {path} goes too; to keep the rest of that file, \
                     restore the skill and edit it first",
                    skill.full_name()
                ));
            }
        }
    }
    Ok(())
}

fn remove_copies(context: &Context, store: &Store) {
    for copies in [super::check::COPIES, super::bundle::CACHE].map(|folder| store.path().join(folder)) {
        if let Err(cause) = std::fs::remove_dir_all(&copies)
            && copies.exists()
        {
            context.notices.warn(&format!("{} may hold a copy, and cannot be removed: {cause}", copies.display()));
        }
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
