//! Hermes keeps each skill's state in a file of its own, which is not recorded, and so is not put back with the skill.

use futures::TryStreamExt;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Digest, Ledger, LooseManifest, Node, Plan, RelPath, is_archived, is_manifest_name};
use serde_json::Value;

use crate::wording::first_few;

const USAGE: &str = ".usage.json";

/// For the skills that `plan` brings back, and that Hermes still has down as archived.
pub(crate) async fn warnings_of_archived_skills(ledger: &Ledger, plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for steps in plan.steps.chunk_by(|one, next| one.root == next.root) {
        let mut returning = Vec::new();
        for change in steps.iter().map(|step| &step.change) {
            if change.before.is_none() && is_manifest_name(change.path.name()) && !is_archived(&change.path) {
                returning.extend(
                    change.after.as_ref().and_then(Node::digest).map(|manifest| (change.path.parent(), manifest)),
                );
            }
        }
        if returning.is_empty() {
            continue;
        }
        let root = &steps[0].root;
        let Some(usage) = read_usage(ledger, root).await else { continue };
        let mut archived = Vec::new();
        for (folder, manifest) in returning {
            let name = name_in(ledger, &manifest).await.unwrap_or(String::from_utf8_lossy(folder.name()).into());
            if usage[&name]["state"] == "archived" {
                archived.push(name);
            }
        }
        if !archived.is_empty() {
            warnings.push(format!(
                "Hermes still lists {} as archived. In the file {USAGE} of the root {root}, set such a skill's \"state\" to \
                 \"active\", and its \"pinned\" to true unless the curator may archive it again. Take its name out of any \
                 .curator_suppressed there too",
                first_few(archived)
            ));
        }
    }
    warnings
}

async fn read_usage(ledger: &Ledger, root: &str) -> Option<Value> {
    let pieces = ledger.work_tree().read(root, &RelPath::new(USAGE).ok()?).await.ok()?;
    serde_json::from_slice(&pieces.try_collect::<Vec<_>>().await.ok()?.concat()).ok()
}

/// Hermes knows a skill by the name in its front matter.
async fn name_in(ledger: &Ledger, manifest: &Digest) -> Option<String> {
    LooseManifest::read(&ledger.blobs().get_bytes(manifest, "SKILL.md").await.ok()?).ok()?.name
}
