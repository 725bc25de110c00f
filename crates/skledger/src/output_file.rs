//! A file that a call was asked to write. It appears whole, or not at all.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::worker::Worker;

/// A file that is ready under a temporary name. Dropping it leaves nothing behind.
///
/// A device or a pipe cannot be given a file later, so making the plan has written to it already.
#[derive(Debug)]
#[must_use]
pub struct FilePlan<T> {
    /// What the file holds.
    pub report: T,
    /// `None` for a device or a pipe.
    staged: Option<NamedTempFile>,
    path: PathBuf,
    /// What was at `path` when the plan was made.
    existing: Option<FileVersion>,
    overwrites: bool,
    worker: Worker,
}

impl<T: Send + 'static> FilePlan<T> {
    /// The file that would be lost, if there is one that cannot simply be made again.
    pub fn overwrites(&self) -> Option<&Path> {
        if self.overwrites { Some(&self.path) } else { None }
    }

    /// Gives the file its name, also if that [overwrites](Self::overwrites) another. It fails with
    /// [`StalePlan`](ErrorKind::StalePlan) if a file of that name was written after the plan was made.
    pub async fn carry_out(self) -> Result<T> {
        let Self { staged, path, existing, report, worker, .. } = self;
        let persist = async move {
            let Some(staged) = staged else { return Ok(report) };
            if FileVersion::at(&path) != existing {
                let problem = format!("{} changed after the plan was made, so it is left as it is", path.display());
                return Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"));
            }
            staged.persist(&path).map_err(|refusal| write_failure(&path, refusal.error))?;
            Ok(report)
        };
        worker.run(persist).await
    }
}

/// Enough of a file to tell that it has been written since.
#[derive(Debug, PartialEq)]
struct FileVersion {
    size: u64,
    modified: Option<SystemTime>,
}

impl FileVersion {
    fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { size: metadata.len(), modified: metadata.modified().ok() })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    /// It can be made again, so an earlier one is simply replaced.
    Bundle,
    /// It may be an only copy and hold secrets, so only its owner may read it.
    Private,
}

/// A file that is being filled.
pub(crate) struct OutputFile {
    path: PathBuf,
    kind: FileKind,
    target: Target,
    worker: Worker,
}

enum Target {
    Staged(NamedTempFile),
    /// A rename would replace `/dev/null` or a pipe itself, so those are written to directly.
    Direct(File),
}

impl OutputFile {
    pub(crate) fn file(&self) -> &File {
        match &self.target {
            Target::Staged(staged) => staged.as_file(),
            Target::Direct(file) => file,
        }
    }

    /// Call this once the file is filled.
    pub(crate) fn into_plan<T>(self, report: T) -> Result<FilePlan<T>> {
        let Self { path, kind, target, worker } = self;
        let Target::Staged(staged) = target else {
            return Ok(FilePlan { staged: None, path, existing: None, overwrites: false, report, worker });
        };
        ledger_fs::sys::sync_file(staged.as_file()).map_err(|cause| write_failure(&path, cause))?;
        let existing = FileVersion::at(&path);
        let has_content = existing.as_ref().is_some_and(|file| file.size > 0);
        let is_earlier_bundle = kind == FileKind::Bundle && is_gzip(&path);
        let overwrites = has_content && !is_earlier_bundle && !have_same_bytes(&path, staged.path());
        Ok(FilePlan { staged: Some(staged), path, existing, overwrites, report, worker })
    }
}

impl Skledger {
    pub(crate) fn output_file(&self, given: &Path, kind: FileKind) -> Result<OutputFile> {
        let failure = |cause: io::Error| write_failure(given, cause);
        if given.metadata().is_ok_and(|existing| !existing.is_file()) {
            let file = File::create(given).map_err(failure)?;
            return Ok(OutputFile { path: given.into(), kind, target: Target::Direct(file), worker: self.worker });
        }
        let path = given.canonicalize().or_else(|_| std::path::absolute(given)).map_err(failure)?;
        if self.store().is_ok_and(|store| path.starts_with(store.path())) {
            return Err(Error::invalid(format!("{} is inside the store; write it elsewhere", path.display())));
        }
        let folder = path.with_file_name("");
        let mut builder = tempfile::Builder::new();
        builder.prefix(".skledger-");
        let staged = match kind {
            FileKind::Private => builder.tempfile_in(folder),
            FileKind::Bundle => builder.make_in(folder, |name| File::create_new(name)),
        };
        let staged = staged.map_err(failure)?;
        ledger_fs::sys::set_owner_of_new_file(staged.as_file(), &path)?;
        Ok(OutputFile { path, kind, target: Target::Staged(staged), worker: self.worker })
    }
}

fn write_failure(path: &Path, cause: io::Error) -> Error {
    Error::io(format!("write {}", path.display()), cause)
}

/// False if either cannot be read.
fn have_same_bytes(a: &Path, b: &Path) -> bool {
    let (Ok(a), Ok(b)) = (File::open(a), File::open(b)) else { return false };
    let bytes_of = |file: File| BufReader::new(file).bytes().map(io::Result::ok);
    bytes_of(a).eq(bytes_of(b))
}

fn is_gzip(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0x1f, 0x8b]
}
