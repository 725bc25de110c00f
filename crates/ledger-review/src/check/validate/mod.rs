//! Checks a manifest of version 1 or 2, and with a root, the files that it names.

mod any_version;
mod validator;
mod version_1;
mod version_2;

use std::path::Path;

use ledger_core::{Error, Result};
use serde::Serialize;
use serde_json::Value;

use self::validator::Validator;
use super::files::read_json;

/// What a valid manifest is good for.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// Its `schema_version`.
    pub version: u64,
    /// What a version 1 record cannot show.
    pub limits: Vec<&'static str>,
}

/// Checks the manifest in the file at `path`. With `root`, its logs, results and inputs must still
/// have their hashes. As a `template`, only its shape counts. The error lists every fault.
pub fn validate_manifest(path: &Path, root: Option<&Path>, template: bool) -> Result<Validation> {
    let (manifest, _) = read_json(path)?;
    if template {
        return validate_shape(&manifest);
    }
    let validation = validate_evidence(&manifest, root, Some(path))?;
    // Such a run is worth a manifest, and its input can no longer be shown to be the one that was pinned.
    if let (Some(root), 2) = (root, validation.version) {
        fail_on_errors(&version_2::inputs_without_a_hash(&manifest, root))?;
    }
    Ok(validation)
}

fn validate_shape(manifest: &Value) -> Result<Validation> {
    let mut validator = Validator { manifest, root: None, errors: Vec::new() };
    any_version::check_shape(&mut validator);
    fail_on_errors(&validator.errors)?;
    Ok(Validation { version: manifest["schema_version"].as_u64().unwrap_or_default(), limits: Vec::new() })
}

/// `manifest_path` is the manifest's file, if it has one.
pub(super) fn validate_evidence(
    manifest: &Value,
    root: Option<&Path>,
    manifest_path: Option<&Path>,
) -> Result<Validation> {
    let mut validation = validate_shape(manifest)?;
    let mut validator = Validator { manifest, root: None, errors: Vec::new() };
    if let Some(root) = root {
        let real =
            root.canonicalize().map_err(|cause| Error::backend(format!("use the root {}", root.display()), cause))?;
        validator.root = Some(real);
    }
    any_version::check_values(&mut validator);
    if validation.version == 1 {
        validation.limits = version_1::check(&mut validator, manifest_path);
    } else {
        version_2::check(&mut validator);
    }
    fail_on_errors(&validator.errors)?;
    Ok(validation)
}

fn fail_on_errors(errors: &[String]) -> Result<()> {
    if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(format!("invalid manifest: {}", errors.join("; ")))) }
}
