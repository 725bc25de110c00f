//! A bucket's layout.

use ledger_core::Digest;
use object_store::path::Path;

/// Says which format the bucket has.
pub(crate) const FORMAT_FILE: &str = "format.json";
pub(crate) const BLOBS: &str = "blobs";
/// Has a folder for each host.
pub(crate) const HOSTS: &str = "hosts";
/// Has a file for each host that signs.
pub(crate) const HEADS: &str = "heads";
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

/// All of the shared stream in one object, to save a new reader a request for each.
pub(crate) fn shared_copy() -> Path {
    "shared/copy.json".into()
}

/// Where a damaged `object` of the stream in `folder` is kept once that is mended. `run` tells the repairs apart.
pub(crate) fn set_aside(folder: &Path, run: &str, object: &Path) -> Path {
    let beside_the_stream = folder.parts().take(folder.parts().count().saturating_sub(1));
    let name = object.prefix_match(folder).into_iter().flatten();
    beside_the_stream.chain(["set-aside".into(), run.into()]).chain(name).collect()
}

pub(crate) fn head(host: &str) -> Path {
    Path::from_iter([HEADS, &format!("{host}.json")])
}

/// Release 0.1.0 knows no heads, and takes this object's time for that of the host's last sync.
pub(crate) fn host_seen(host: &str) -> Path {
    Path::from_iter([HOSTS, host, "seen"])
}

/// For an object that is written only to learn something about the bucket.
pub(crate) fn probe(name: &str) -> Path {
    Path::from_iter(["probe", name])
}
