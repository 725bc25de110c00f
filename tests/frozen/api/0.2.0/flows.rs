//! The main jobs of the front door.

use std::fs;
use std::path::Path;

use futures::TryStreamExt;
use skledger::{
    Actor, ApproveRequest, ErrorKind, FileRequest, FleetRequest, InitRequest, LockRequest, LogRequest, RecordRequest,
    RemoteAddress, RestoreRequest, Result, SessionsRequest, Skledger, UndoRequest, VerifyRequest, Who,
};

const FIRST_TEXT: &str = "Say hello.\n";

pub async fn run() -> Result<()> {
    let home = tempfile::tempdir().unwrap();
    let skill = home.path().join(".claude/skills/greet/SKILL.md");
    fs::create_dir_all(skill.parent().unwrap()).unwrap();
    fs::write(&skill, FIRST_TEXT).unwrap();
    let ledger = Skledger::builder().store(home.path().join("store")).variables([("HOME", home.path())]).build();
    assert_eq!(ledger.status().await.unwrap_err().kind(), ErrorKind::NoStore);
    assert_eq!(ledger.init(InitRequest::default()).await?.roots[0].name, "claude");

    undo_a_session(&ledger, &skill).await?;
    restore_a_deletion(&ledger, &skill).await?;
    approve_a_proposal(&ledger, &skill).await?;

    ledger.set_remote(RemoteAddress::new(&format!("file://{}/bucket", home.path().display()))).await?;
    assert!(ledger.sync().await?.synced.pushed.entries > 0);
    assert!(ledger.fleet(FleetRequest::default()).await?.hosts[0].signed);
    assert!(ledger.verify(VerifyRequest::default()).await?.failure.is_none());
    Ok(())
}

async fn undo_a_session(ledger: &Skledger, skill: &Path) -> Result<()> {
    let call = ledger.begin_call(Who::agent("turn-17")).await?;
    fs::write(skill, "Say nothing.\n").unwrap();
    call.end().await?;
    assert_eq!(ledger.sessions(SessionsRequest::default()).await?[0].session, "turn-17");
    assert_eq!(ledger.cat(FileRequest::new("greet"), None).await?.bytes, &b"Say nothing.\n"[..]);

    let plan = ledger.plan(UndoRequest::session("turn-17")).await?;
    fs::write(skill, FIRST_TEXT).unwrap();
    assert_eq!(plan.carry_out().await.unwrap_err().kind(), ErrorKind::StalePlan);
    fs::write(skill, "Say nothing.\n").unwrap();
    assert!(ledger.undo(UndoRequest::session("turn-17")).await?.is_complete());
    assert_eq!(fs::read_to_string(skill).unwrap(), FIRST_TEXT);
    Ok(())
}

async fn restore_a_deletion(ledger: &Skledger, skill: &Path) -> Result<()> {
    fs::remove_dir_all(skill.parent().unwrap()).unwrap();
    ledger.record(RecordRequest::by(Who::user())).await?;
    let newest_first: Vec<_> = ledger.log(LogRequest::default()).try_collect().await?;
    assert_eq!(newest_first[0].entry.actor, Actor::User);
    ledger.restore(RestoreRequest::skill("greet")).await?;
    assert_eq!(fs::read_to_string(skill).unwrap(), FIRST_TEXT);
    Ok(())
}

async fn approve_a_proposal(ledger: &Skledger, skill: &Path) -> Result<()> {
    ledger.lock(LockRequest::skill("greet")).await?;
    fs::write(skill, "Say more.\n").unwrap();
    assert_eq!(ledger.enforce().await?.taken_back[0].draft.as_deref(), Some("drafts:greet"));
    assert_eq!(fs::read_to_string(skill).unwrap(), FIRST_TEXT);
    ledger.approve(ApproveRequest::new("drafts:greet")).await?;
    assert_eq!(fs::read_to_string(skill).unwrap(), "Say more.\n");
    Ok(())
}
