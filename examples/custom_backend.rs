//! A backend of your own, on SQLite: checked by the conformance suite, and then used by a ledger.
//!
//! The backend is in `custom_backend/sqlite.rs`. Run this with `cargo run --example custom_backend`.

#[path = "custom_backend/sqlite.rs"]
mod sqlite;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use ledger_core::conformance::{check_blob_store, check_entry_log, check_first_trim, on_a_thread};
use ledger_core::memory::MemoryTree;
use ledger_core::{Ledger, Record, Undo};
use ledger_fs::SystemEnv;
use sqlite::Sqlite;

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    futures::executor::block_on(async {
        check_conformance(scratch.path()).await?;
        println!("The backend conforms.");

        let database = Arc::new(Sqlite::open(&scratch.path().join("ledger.db"))?);
        let tree = Arc::new(MemoryTree::new(&["skills"]));
        let ledger = Ledger::new(database.clone(), database, tree.clone(), Arc::new(SystemEnv));
        tree.write("skills", "greet/SKILL.md", "Say hello.")?;
        ledger.record(&Record::default()).await?;
        tree.remove("skills", "greet")?;
        ledger.undo(&Undo::deleted_skill("greet")).await?;
        println!("The skill is back: {:?}", tree.content("skills", "greet/SKILL.md").unwrap_or_default());
        Ok(())
    })
}

/// Each check gets an empty database, and each handle is a connection of its own, as another process would have.
#[allow(clippy::expect_used, reason = "the suite has no way to hear that a handle could not be opened")]
async fn check_conformance(folder: &Path) -> Result<(), Box<dyn Error>> {
    let connect = |name| Arc::new(Sqlite::open(&folder.join(name)).expect("a scratch database opens"));
    check_blob_store(&|| connect("blobs.db"), &on_a_thread).await?;
    check_entry_log(&|| connect("log.db"), &on_a_thread).await?;
    check_first_trim(&*connect("first-trim.db")).await?;
    Ok(())
}
