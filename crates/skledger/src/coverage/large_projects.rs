//! Remembers which projects are too large to be searched whole at every event.
//!
//! Each has a file in the cache that holds its path, and whose time is that of its last whole search. Without that
//! file a project is only searched more often, so a failure to write it is ignored.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use ledger_agents::Project;
use ledger_core::Digest;
use ledger_fs::{Store, sys};

const PREFIX: &str = "large-project-";
const PAUSE_BETWEEN_SEARCHES: Duration = Duration::from_secs(60);

pub(crate) struct LargeProjectMark {
    file: PathBuf,
    top: PathBuf,
}

impl LargeProjectMark {
    pub(crate) fn of(store: &Store, project: &Project) -> Self {
        let name = Digest::of(project.top.as_os_str().as_encoded_bytes()).short();
        Self { file: store.path().join("cache").join(format!("{PREFIX}{name}")), top: project.top.clone() }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.file.exists()
    }

    pub(crate) fn is_search_due(&self) -> bool {
        let last_search = self.file.metadata().and_then(|metadata| metadata.modified());
        !last_search.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < PAUSE_BETWEEN_SEARCHES))
    }

    pub(crate) fn set_as_never_searched(&self) {
        self.set_as_searched();
        let file = std::fs::File::options().write(true).open(&self.file);
        let _ = file.and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH));
    }

    pub(crate) fn set_as_searched(&self) {
        let _ = sys::overwrite(&self.file, self.top.as_os_str().as_encoded_bytes());
    }

    pub(crate) fn remove(&self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

/// The top of each project that is marked.
pub(crate) fn all(store: &Store) -> Vec<PathBuf> {
    let mut tops = Vec::new();
    for file in std::fs::read_dir(store.path().join("cache")).into_iter().flatten().flatten() {
        if file.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            tops.extend(std::fs::read_to_string(file.path()).map(PathBuf::from));
        }
    }
    tops
}
