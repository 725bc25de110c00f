//! What was a secret on the machine whose history a store takes over stays one.

use ledger_fs::Config;

use crate::handle::Skledger;
use crate::wording::first_few;

/// Joins `inherited`, the patterns in that machine's head, with the `local_only` of `config`.
pub(crate) fn inherit_local_only(this: &Skledger, config: &mut Config, inherited: &[String]) {
    if inherited.is_empty() {
        return;
    }
    let own = config.list("local_only");
    // A later pattern wins, so this store's own come last. An exception among them stays only if both lists have it.
    let is_kept = |pattern: &&String| !pattern.starts_with('!') || inherited.contains(pattern);
    let added = inherited.iter().filter(|pattern| !own.contains(pattern));
    let joined: Vec<&str> = added.chain(own.iter().filter(is_kept)).map(String::as_str).collect();
    if joined == own {
        return;
    }
    match config.set("local_only", &joined) {
        Ok(()) => this.note(format!(
            "to keep the earlier machine's secrets too, `local_only` is now: {}",
            first_few(joined.into_iter().map(String::from).collect())
        )),
        Err(cause) => this.warn(format!("the earlier machine's `local_only` cannot be taken over: {cause}")),
    }
}
