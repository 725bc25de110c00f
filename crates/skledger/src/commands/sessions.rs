//! `sessions`.

use ledger_core::Session;

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// Which sessions to list. The default lists all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SessionsRequest {
    /// Only those of this agent, such as `claude`.
    pub agent: Option<String>,
    /// At most this many.
    pub limit: Option<usize>,
}

impl Skledger {
    /// The sessions that have changed something, the one with the latest change first. It reads the whole log.
    pub async fn sessions(&self, request: SessionsRequest) -> Result<Vec<Session>> {
        self.run("sessions", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let mut sessions = ledger.sessions(request.agent.as_deref()).await?;
            sessions.truncate(request.limit.unwrap_or(usize::MAX));
            Ok(sessions)
        })
        .await
    }
}
