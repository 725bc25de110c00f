//! An agent with the ledger built in: capture, change, record, roll back.
//!
//! Run it with `cargo run --example embed`.

use std::error::Error;
use std::fs;

use ledger_core::{Actor, Origin, Record, Undo};
use ledger_fs::Store;

fn main() -> Result<(), Box<dyn Error>> {
    futures::executor::block_on(run())
}

async fn run() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let (skills, manifest) = (home.path().join("skills"), home.path().join("skills/greet/SKILL.md"));
    fs::create_dir_all(skills.join("greet"))?;
    fs::write(&manifest, "Say hello.\n")?;

    // `skledger --store DIR log` can read this store too.
    let mut store = Store::open_or_new(&home.path().join("store"))?;
    store.edit(|config| config.add_root(&skills, "my-agent"))?;
    let ledger = store.ledger()?;

    // Capture first, so that the agent is not blamed for what others did before its turn.
    ledger.record(&Record::default()).await?;

    fs::write(&manifest, "Say nothing.\n")?;

    let origin = Origin::new(Actor::Agent).session("turn-17").with("tool", "write_file");
    for entry in ledger.record(&Record::new(origin)).await?.entries {
        println!("{} {} {} by {}", entry.id, entry.action, entry.skill, entry.actor);
    }

    // Show the plan, then carry out exactly that plan.
    let undo = Undo::session("turn-17").by(Origin::new(Actor::User));
    let plan = ledger.plan(&undo).await?;
    for step in &plan.steps {
        println!("{:?} {}", step.decision, step.change.path);
    }
    ledger.undo(&undo.expecting(plan.fingerprint())).await?;

    print!("The skill is back: {}", fs::read_to_string(&manifest)?);
    Ok(())
}
