//! The rule for the names of snapshots, bundles and the ids in a cache.

use ledger_core::{Error, Result};

/// Names become refs, folders and parts of `name@version`. `what` is for the error, as in `a snapshot`.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if is_plain && (1..=128).contains(&name.len()) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{name:?} is not a name for {what}: use up to 128 letters, digits, `.`, `_` and `-`")))
}
