//! The library, on real folders.
#![allow(clippy::unwrap_used, clippy::panic)]

mod cache;
mod mirage;
mod spec;

use ledger_bundle::Bundle;

fn open(files: &[(&str, impl AsRef<[u8]>)]) -> (ledger_core::Result<Bundle>, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    (Bundle::open(folder.path()), folder)
}
