//! The rules of a manifest of version 1, which is read and never written.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::validator::{Validator, has_name_and_version, is_nonblank_text};

/// Returns what the manifest cannot show. `manifest_path` is its file, if it has one.
pub(super) fn check(validator: &mut Validator, manifest_path: Option<&Path>) -> Vec<&'static str> {
    validator.require("repository.commit", "must be text or null", |commit| commit.is_string() || commit.is_null());
    let is_software = |item: &Value| is_nonblank_text(item) || has_name_and_version(item);
    if !validator.items("environment.software").iter().all(is_software) {
        validator.report("environment.software", "needs text, or a name and a version, in each item");
    }
    let mut limits = vec![
        "it has no input hashes",
        "it records no limits and no declared results",
        "an output may be relative to the root or to the manifest",
    ];
    let commit = validator.get("repository.commit");
    if !is_nonblank_text(commit) || commit.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("unavailable"))
    {
        limits.push("it names no revision");
    }

    let Some(root) = validator.root.clone() else { return limits };
    let manifest_folder = manifest_path.and_then(real_parent).filter(|folder| folder.starts_with(&root));
    let mut has_output_beside_manifest = false;
    for output in validator.items("outputs") {
        let Some(name) = output["path"].as_str() else { continue };
        let subject = format!("the output {name}");
        let in_root = real_file(&root, name);
        let beside_manifest = manifest_folder.as_ref().and_then(|folder| real_file(folder, name));
        let path = match (in_root, beside_manifest) {
            (Some(in_root), Some(beside_manifest)) if in_root != beside_manifest => {
                validator
                    .report(&subject, "is ambiguous: one file has that path in the root, another beside the manifest");
                in_root
            }
            (Some(in_root), _) => in_root,
            (None, Some(beside_manifest)) => {
                has_output_beside_manifest = true;
                beside_manifest
            }
            (None, None) => name.into(),
        };
        validator.require_file(&subject, &path, &output["sha256"]);
    }
    if has_output_beside_manifest {
        limits.push("an output was found relative to the manifest");
    }
    limits
}

fn real_parent(path: &Path) -> Option<PathBuf> {
    Some(path.canonicalize().ok()?.parent()?.into())
}

/// The real path of `name` in `folder`, if that is a file.
fn real_file(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.join(name).canonicalize().ok().filter(|path| path.is_file())
}
