//! What was a secret on the machine whose history a store takes over stays one.

use std::collections::BTreeSet;

use ledger_fs::Config;

use crate::handle::Skledger;
use crate::wording::first_few;

/// Takes over the `local_only` of a head that this machine's own key has signed. A store that has set its own joins the two.
pub(crate) fn resume_local_only(this: &Skledger, config: &mut Config, earlier: &[String]) {
    if config.is_set("local_only") {
        return join_local_only(this, config, earlier);
    }
    if !earlier.is_empty() && earlier != config.list("local_only") {
        set_local_only(this, config, earlier, "`local_only` is as it was before this machine was rebuilt".into());
    }
}

/// Keeps local whatever either list does. A head that anyone may have signed must not have more uploaded, so its
/// exceptions are left out.
pub(crate) fn join_local_only(this: &Skledger, config: &mut Config, earlier: &[String]) {
    let own = config.list("local_only");
    if earlier.is_empty() || earlier == own {
        return;
    }
    // The order of patterns matters, so this store's exceptions stay only if the other list starts with all of this one.
    let (mut joined, others) = match earlier.strip_prefix(&own[..]) {
        Some(rest) => (own.clone(), rest.to_vec()),
        None => (Vec::new(), [&own[..], earlier].concat()),
    };
    let (exceptions, patterns): (Vec<_>, Vec<_>) = others.into_iter().partition(|pattern| pattern.starts_with('!'));
    // Without exceptions among them, the order of these does not matter.
    joined.extend(BTreeSet::from_iter(patterns));

    let mut news = String::from("`local_only` now has the earlier machine's patterns too");
    if !exceptions.is_empty() {
        let named = first_few(BTreeSet::from_iter(exceptions).into_iter().collect());
        news += &format!(
            ", without the exceptions {named}; to put one back, give `skledger config set local_only` the whole \
             list that `skledger config get local_only` prints, with the exception at its end"
        );
    }
    set_local_only(this, config, &joined, news);
}

fn set_local_only(this: &Skledger, config: &mut Config, patterns: &[String], news: String) {
    let words: Vec<_> = patterns.iter().map(String::as_str).collect();
    match config.set("local_only", &words) {
        Ok(()) => this.note(news),
        Err(cause) => this.warn(format!("the earlier machine's `local_only` cannot be taken over: {cause}")),
    }
}
