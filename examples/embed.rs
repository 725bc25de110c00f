//! An agent with the ledger built in. Run it with `cargo run --example embed`.

use std::error::Error;
use std::fs;

use skledger::{InitRequest, RecordRequest, RemoteAddress, Skledger, UndoRequest, Who};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let skill = home.path().join(".claude/skills/greet/SKILL.md");
    fs::create_dir_all(home.path().join(".claude/skills/greet"))?;
    fs::write(&skill, "Say hello.\n")?;

    // A real program would call `Skledger::open()`, which takes the user's own home and store.
    let ledger = Skledger::builder().store(home.path().join("store")).variables([("HOME", home.path())]).build();
    for root in ledger.init(InitRequest::default()).await?.roots {
        println!("Found {} at {}", root.name, root.path.display());
    }

    fs::write(&skill, "Say nothing.\n")?;
    for entry in ledger.record(RecordRequest::by(Who::agent("turn-17"))).await?.entries {
        println!("Recorded: {} {} by {}", entry.action, entry.skill, entry.actor);
    }

    ledger.set_remote(RemoteAddress::new(&format!("file://{}/bucket", home.path().display()))).await?;
    println!("Synced {} entries", ledger.sync().await?.synced.pushed.entries);
    println!("Offloaded {} blobs", ledger.offload().await?.blobs);

    // The old version is now in the bucket alone, and is fetched from there.
    ledger.undo(UndoRequest::session("turn-17")).await?;
    print!("The skill is back: {}", fs::read_to_string(&skill)?);
    Ok(())
}
