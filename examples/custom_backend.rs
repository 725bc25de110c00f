//! A backend of your own, on SQLite: checked by the conformance suite, and then used by a ledger.
//!
//! The backend is in `custom_backend/sqlite.rs`. Run this with `cargo run --example custom_backend`.

#[path = "custom_backend/sqlite.rs"]
mod sqlite;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use skledger::conformance::{check_blob_store, check_entry_log, check_first_trim, on_a_thread};
use skledger::{AddRootRequest, RestoreRequest, Skledger};
use sqlite::Sqlite;

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    futures::executor::block_on(async {
        check_conformance(scratch.path()).await?;
        println!("The backend conforms.");
        lose_and_restore_a_skill(scratch.path()).await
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

async fn lose_and_restore_a_skill(folder: &Path) -> Result<(), Box<dyn Error>> {
    let skill = folder.join("skills/greet");
    fs::create_dir_all(&skill)?;
    fs::write(skill.join("SKILL.md"), "Say hello.\n")?;

    let database = Arc::new(Sqlite::open(&folder.join("ledger.db"))?);
    let ledger = Skledger::builder().backends(folder.join("settings"), database.clone(), database).build();
    ledger.add_root(AddRootRequest::new(folder.join("skills"))).await?;

    fs::remove_dir_all(&skill)?;
    ledger.restore(RestoreRequest::skill("greet")).await?;
    print!("The skill is back: {}", fs::read_to_string(skill.join("SKILL.md"))?);
    Ok(())
}
