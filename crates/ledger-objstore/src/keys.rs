//! A bucket's layout.

use ledger_core::Digest;
use object_store::path::Path;

/// Says which format the bucket has.
pub(crate) const FORMAT_FILE: &str = "format.json";
pub(crate) const BLOBS: &str = "blobs";
/// Has a folder for each host.
pub(crate) const HOSTS: &str = "hosts";
/// Has a folder for each run of the collector.
pub(crate) const TRASH: &str = "trash";
/// In a run's folder, says that the run has finished.
pub(crate) const DONE_FILE: &str = "done";

pub(crate) fn blob(digest: &Digest) -> Path {
    format!("{BLOBS}/{digest}").into()
}

pub(crate) fn trashed_blob(run: &str, digest: &Digest) -> Path {
    Path::from_iter([TRASH, run, &digest.to_string()])
}

pub(crate) fn run_done(run: &str) -> Path {
    Path::from_iter([TRASH, run, DONE_FILE])
}

pub(crate) fn host_log(host: &str) -> Path {
    Path::from_iter([HOSTS, host, "log"])
}

pub(crate) fn shared_log() -> Path {
    "shared/log".into()
}

/// A host writes this as it syncs, so the object's time says when it was last alive.
pub(crate) fn host_seen(host: &str) -> Path {
    Path::from_iter([HOSTS, host, "seen"])
}

/// For an object that is written only to learn something about the bucket.
pub(crate) fn probe(name: &str) -> Path {
    Path::from_iter(["probe", name])
}
