//! Lets a caller refuse changes by rules that the core does not know, such as locks on skills.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::Ledger;
use crate::{Change, Origin, Ref, Result, State};

/// What an undo or a skill command is about to do.
#[derive(Debug)]
pub struct IntendedChange<'a> {
    /// The action of its entries.
    pub action: &'a str,
    /// Who asks for it.
    pub origin: &'a Origin,
    /// Each with the name of its root.
    pub changes: Vec<(&'a str, &'a Change)>,
    /// The refs that it sets, or with `None` removes.
    pub refs: &'a BTreeMap<String, Option<Ref>>,
}

/// Is asked before each change that the ledger makes to the roots, and for each plan of one.
#[async_trait]
pub trait Gate: Send + Sync {
    /// An error refuses the whole change.
    async fn admit(&self, ledger: &Ledger, state: &State, change: &IntendedChange<'_>) -> Result<()>;
}

impl Ledger {
    /// Puts every change to `gate` first, or with `None` to nobody.
    #[doc(hidden)]
    pub fn with_gate(self, gate: Option<Arc<dyn Gate>>) -> Self {
        Self { gate, ..self }
    }

    /// Fails if the gate refuses `change`.
    #[doc(hidden)]
    pub async fn pass_gate(&self, state: &State, change: &IntendedChange<'_>) -> Result<()> {
        match &self.gate {
            Some(gate) => gate.admit(self, state, change).await,
            None => Ok(()),
        }
    }
}
