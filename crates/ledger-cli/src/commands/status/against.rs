//! `status --against`.

use ledger_core::Entry;
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{count, entry, last_word};

/// Lists how the files differ from a snapshot. True if they do not.
pub(super) async fn compare(context: &mut Context, name: &str) -> Outcome<bool> {
    let (_, ledger) = context.open_with_remote().await?;
    let (mut then, mut now) =
        (ledger_bundle::Snapshot::load(&ledger, name).await?.roots, ledger.current_roots().await?);
    for root in
        now.keys().filter(|root| !then.contains_key(*root)).chain(then.keys().filter(|root| !now.contains_key(*root)))
    {
        context.notices.note(&format!(
            "only one side has the root {root}, which no restore changes; take a new snapshot if that is meant"
        ));
    }
    crate::commands::diff::give_same_roots(&mut then, &mut now);
    let changes = Entry::between(&then, &now);
    if changes.is_empty() {
        context.out.line(format!("The files are as in the snapshot {name}."));
    } else {
        context.out.line(format!("{} since the snapshot {name}:", count(changes.len(), "change")));
        entry::print_list(&mut context.out, &ledger, &changes).await?;
        let [diff, restore] =
            ["diff", "snapshot restore"].map(|verb| context.notices.command(&format!("{verb} {}", last_word(name))));
        context.out.line(format!("`{diff}` shows them and `{restore}` takes them back."));
    }
    context.out.json(&json!({"against": name, "pending": changes}));
    Ok(changes.is_empty())
}
