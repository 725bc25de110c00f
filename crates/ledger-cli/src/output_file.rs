//! A file that a command was asked to write. It appears whole, or not at all.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It can be made again, so an earlier one is simply replaced.
    Bundle,
    /// It may be an only copy and hold secrets, so only its owner may read it.
    Private,
}

fn is_same(a: &Path, b: &Path) -> bool {
    let bytes =
        |path| File::open(path).into_iter().flat_map(|file| std::io::BufReader::new(file).bytes().map(Result::ok));
    bytes(a).eq(bytes(b))
}

fn is_gzip(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0x1f, 0x8b]
}

/// It asks before anything is lost.
pub(crate) async fn write<T>(
    context: &mut Context,
    path: &Path,
    kind: Kind,
    fill: impl AsyncFnOnce(&File) -> ledger_core::Result<T>,
) -> Outcome<T> {
    let failed = |cause: std::io::Error| Failure::new(format!("cannot write {}: {cause}", path.display()));
    // Renaming would replace /dev/null or a pipe itself.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Ok(fill(&File::create(path).map_err(failed)?).await?);
    }
    let path: PathBuf = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let store = context.store(ledger_fs::Store::open);
    if store.is_ok_and(|store| path.starts_with(store.path())) {
        return Err(Failure::new(format!("{} is inside the store; write it elsewhere", path.display())));
    }
    let (mut builder, folder) = (tempfile::Builder::new(), path.with_file_name(""));
    let staged = match kind {
        Kind::Private => builder.prefix(".skledger-").tempfile_in(folder),
        Kind::Bundle => builder.prefix(".skledger-").make_in(folder, |name| File::create_new(name)),
    };
    let staged = staged.map_err(failed)?;
    ledger_fs::sys::set_owner_of_new_file(staged.as_file(), &path)?;
    let outcome = fill(staged.as_file()).await?;
    staged.as_file().sync_all().map_err(failed)?;
    let is_expendable = || (kind == Kind::Bundle && is_gzip(&path)) || is_same(&path, staged.path());
    if path.metadata().is_ok_and(|existing| existing.len() > 0) && !is_expendable() {
        let question = format!("{} exists", path.display());
        context
            .confirm(&format!("{question}. Overwrite it?"))
            .map_err(|failure| Failure { message: format!("{question}; {}", failure.message), ..failure })?;
    }
    staged.persist(&path).map_err(|refusal| failed(refusal.error))?;
    Ok(outcome)
}
