//! Keeps the warnings of a call that has no observer, so that its report can give them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use ledger_core::Event;

use crate::shell::{CommandPrefix, shell_word};
use crate::wording::{count, token_warning};

/// Each warning once, however often the call comes across it.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnheardWarnings(Arc<Mutex<BTreeSet<String>>>);

impl UnheardWarnings {
    pub(crate) fn keep(&self, event: Event) {
        if let Some(warning) = warning_for(event) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(warning);
        }
    }

    /// Adds those that `warnings` does not have yet.
    pub(crate) fn add_to(&self, warnings: &mut Vec<String>, command_prefix: &CommandPrefix) {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut new: BTreeSet<String> = kept.iter().map(|warning| command_prefix.add_store_flag(warning)).collect();
        for given in warnings.iter() {
            new.remove(given);
        }
        warnings.extend(new);
    }
}

/// `None` for progress and notes, which are of no use once the call has ended.
fn warning_for(event: Event) -> Option<String> {
    match event {
        Event::Warning(text) | Event::Recovered(text) => Some(text),
        Event::Skipped(root, skipped) => Some(format!("not recorded: {root}:{skipped}")),
        Event::Token(token) => Some(token_warning(&token)),
        Event::MassDeletion(deletion) => Some(format!(
            "{} deleted at once; `skledger rollback --batch {} --only-deletions` brings them back",
            count(deletion.skills.len(), "skill"),
            shell_word(&deletion.batch)
        )),
        _ => None,
    }
}
