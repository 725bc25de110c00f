//! Locks in a sentence.

use skledger::front_end::first_few;
use skledger::{History, Lock};

/// `deploy, notes (except cache/), the root claude`.
pub(crate) fn described(history: &History, locks: &[Lock]) -> String {
    let describe = |lock: &Lock| {
        let name = match &lock.skill {
            Some(skill) => history.short_name(&lock.root, skill),
            None => format!("the root {}", lock.root),
        };
        if lock.except.is_empty() { name } else { format!("{name} (except {})", lock.except.join(" ")) }
    };
    first_few(locks.iter().map(describe).collect())
}
