//! A file that a command was asked to write. It appears whole, or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Outcome};

/// `private` keeps others from reading it.
pub(crate) async fn write<T>(
    path: &Path,
    private: bool,
    fill: impl AsyncFnOnce(&File) -> ledger_core::Result<T>,
) -> Outcome<T> {
    let failed = |cause: std::io::Error| Failure::new(format!("cannot write {}: {cause}", path.display()));
    // Renaming would replace /dev/null or a pipe itself.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Ok(fill(&File::create(path).map_err(failed)?).await?);
    }
    let path: PathBuf = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let (mut builder, folder) = (tempfile::Builder::new(), path.with_file_name(""));
    let staged = match private {
        true => builder.prefix(".skledger-").tempfile_in(folder),
        false => builder.prefix(".skledger-").make_in(folder, |name| File::create_new(name)),
    };
    let staged = staged.map_err(failed)?;
    let outcome = fill(staged.as_file()).await?;
    staged.as_file().sync_all().map_err(failed)?;
    staged.persist(&path).map_err(|refusal| failed(refusal.error))?;
    Ok(outcome)
}
