//! The main jobs of each library. They assert what the reference documents, and never a message's words.

use std::fs;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use ledger_core::{Actor, Entry, Filter, Ledger, Origin, Record, RelPath};
use ledger_fs::Store;

pub mod bucket;
pub mod bundles;
pub mod local_store;
pub mod own_backends;
pub mod review;
pub mod values;

/// A temporary folder with a store and one root, `main`.
struct Machine {
    folder: tempfile::TempDir,
    root: PathBuf,
    store: Store,
    ledger: Ledger,
}

impl Machine {
    /// With an empty root and nothing recorded.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("skills");
        fs::create_dir(&root).unwrap();
        let mut store = Store::open_or_new(&folder.path().join("store")).unwrap();
        store.edit(|config| config.add_root(&root, "main")).unwrap();
        let ledger = store.ledger().unwrap();
        Self { folder, root, store, ledger }
    }

    /// With these skills in the baseline.
    async fn tracking(skills: &[&str]) -> Self {
        let machine = Self::new();
        for skill in skills {
            machine.write(&format!("{skill}/SKILL.md"), &skill_text(skill));
        }
        machine.ledger.record(&Record::default()).await.unwrap();
        machine
    }

    /// A place outside the root and the store.
    fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, path: &str, text: &str) {
        write_file(&self.root.join(path), text);
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// Records a change that must give exactly one entry.
    async fn record(&self) -> Entry {
        let mut recorded = self.ledger.record(&Record::default()).await.unwrap();
        assert!(recorded.failures.is_empty());
        assert_eq!(recorded.entries.len(), 1);
        recorded.entries.remove(0)
    }

    async fn assert_sound(&self) {
        assert!(self.ledger.verify().await.unwrap().faults.is_empty());
        assert!(self.ledger.status().await.unwrap().entries.is_empty());
    }
}

fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn skill_text(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\n\nDo {name}.\n")
}

fn path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

fn user() -> Origin {
    Origin::new(Actor::User)
}

async fn history(ledger: &Ledger, filter: Filter) -> Vec<Entry> {
    ledger.history(filter).await.unwrap().try_collect().await.unwrap()
}
