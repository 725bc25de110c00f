//! `snapshot export`.

use std::io::BufWriter;
use std::path::Path;

use ledger_core::{Ledger, Tree};
use serde_json::json;

use super::Format;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::output_file;
use crate::ui::shown_path;

pub(super) async fn export(
    context: &mut Context,
    ledger: &Ledger,
    name: &str,
    path: &Path,
    format: Format,
    redact: bool,
) -> Outcome {
    let (original, blobs) = (ledger_bundle::Snapshot::load(ledger, name).await?, &**ledger.blobs());
    let erased = ledger.state().await?.redacted();
    for (path, node) in original.roots.values().flat_map(Tree::iter) {
        if node.digest().is_some_and(|digest| erased.contains(&digest)) {
            let failure = Failure::new(format!("the snapshot {name} cannot be exported whole: {path} was redacted"));
            return Err(failure.hint("make a new snapshot once that content has left the roots, and export that"));
        }
    }
    let mut redacted = original.clone();
    let variables = redacted.redact_session_secrets();
    let snapshot = if redact { redacted } else { original };
    let write = async |file: &std::fs::File| match format {
        Format::Skledger => snapshot.export(name, blobs, BufWriter::new(file)).await.map(|()| Vec::new()),
        Format::Mirage => snapshot.export_mirage(blobs, BufWriter::new(file)).await,
    };
    for path in output_file::write(context, path, output_file::Kind::Private, write).await? {
        context
            .notices
            .warn(&format!("{path} is not exact: links are left out, and names that are not UTF-8 are changed"));
    }
    let files = snapshot.roots.values().flat_map(Tree::iter).filter(|(_, node)| node.digest().is_some());
    for (secret, _) in files.filter(|(path, _)| ledger.is_local_only(path)) {
        context.notices.warn(&format!("the file holds {secret}, which is named like a secret"));
    }
    if !redact && !variables.is_empty() {
        context
            .notices
            .warn(&format!("the file holds the values of {}; --redact-env blanks them", variables.join(", ")));
    }
    context.out.line(format!("Wrote {}.", shown_path(path)));
    context.out.json(&json!({"name": name, "file": path.to_string_lossy()}));
    Ok(())
}
