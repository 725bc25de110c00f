use std::collections::BTreeSet;

use clap::Args;
use futures::{StreamExt, TryStreamExt, future};
use ledger_core::{Entry, Filter, Ledger, Point, Roots, Skill, action};
use serde_json::json;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{DIM, Out, entry, patch};
use crate::when::{self, Reference};

/// How many of the entries behind a diff are named above it.
const NAMED: usize = 20;

/// Show how the files differ between two points, or from one point until now
///
/// Without a REF, shows what is not recorded yet. Paths are relative to their root, and piped output
/// is a patch that `git apply` takes there.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger diff\n  skledger diff yesterday --skill deploy\n  skledger diff 3f9c0a1b 77e01c2d"
)]
pub(crate) struct Diff {
    /// An entry's id (the state just after it), a snapshot or a time
    #[arg(value_name = "REF")]
    from: Option<String>,
    /// Likewise [default: the files as they are now]
    #[arg(value_name = "REF")]
    to: Option<String>,
    /// Only this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only this root
    #[arg(long)]
    root: Option<String>,
}

impl Diff {
    pub(super) fn between(from: String, to: Option<String>) -> Self {
        Self { from: Some(from), to, skill: None, root: None }
    }

    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open_with_remote().await?;
        let root =
            self.root.as_deref().map(|name| store.config().root(name)).transpose()?.map(|root| root.name.clone());
        let (from, to) = (find(&ledger, &self.from).await?, find(&ledger, &self.to).await?);
        let mut before = match &from {
            Some(from) => roots(&ledger, from).await?,
            None => ledger.state().await?.trees().map(|(root, tree)| (root.into(), tree.clone())).collect(),
        };
        let mut after = match &to {
            Some(to) => roots(&ledger, to).await?,
            None => ledger.current_roots().await?,
        };
        if [&from, &to].iter().any(|side| matches!(side, Some(Reference::Snapshot(_)))) {
            give_same_roots(&mut before, &mut after);
        }
        let mut changes = Entry::between(&before, &after);
        changes.retain(|change| root.as_ref().is_none_or(|root| *root == change.root));
        if let Some(name) = &self.skill {
            let known: BTreeSet<_> = Skill::all_in(&before).chain(Skill::all_in(&after)).collect();
            let skill = match Skill::resolve(name, &Vec::from_iter(known)) {
                Err(ledger_core::Error::NotFound { .. }) => Skill::resolve(name, &ledger.skills().await?)?,
                found => found?,
            };
            changes.retain(|change| {
                change.root == skill.root && change.skill_names().any(|name| name == skill.path.to_lossy())
            });
        }

        let out = &mut context.out;
        if out.json {
            return print_json(out, &ledger, &changes).await;
        }
        match (from, to) {
            (Some(Reference::Point(from)), None) => name_entries(out, &ledger, &changes, from, None).await?,
            (Some(Reference::Point(from)), Some(Reference::Point(to))) => {
                name_entries(out, &ledger, &changes, from, Some(to)).await?
            }
            (Some(Reference::Snapshot(from)), Some(Reference::Snapshot(to))) => {
                from.other_differences(&to).iter().for_each(|what| out.styled(&[(DIM, &format!("# {what} differs"))]));
            }
            _ => {}
        }
        for in_root in changes.chunk_by(|a, b| a.root == b.root) {
            if before.len() > 1 {
                out.styled(&[(DIM, &format!("# in root {}", in_root[0].root))]);
            }
            for change in in_root {
                patch::print(out, &ledger, change).await?;
            }
        }
        if changes.is_empty() && out.terminal {
            context.notices.note(if self.from.is_some() {
                "no differences"
            } else {
                "everything is recorded; `skledger diff yesterday` looks further back"
            });
        }
        Ok(())
    }
}

async fn find(ledger: &Ledger, text: &Option<String>) -> Outcome<Option<Reference>> {
    let Some(text) = text else { return Ok(None) };
    Reference::find(text, ledger).await.map(Some)
}

async fn roots(ledger: &Ledger, reference: &Reference) -> Outcome<Roots> {
    match reference {
        Reference::Point(point) => Ok(ledger.roots_at_or_first(point).await?),
        Reference::Snapshot(snapshot) => Ok(snapshot.roots.clone()),
    }
}

/// A snapshot is a whole state, so a root that only one side has is a difference.
pub(super) fn give_same_roots(before: &mut Roots, after: &mut Roots) {
    before.keys().for_each(|root| _ = after.entry(root.clone()).or_default());
    after.keys().for_each(|root| _ = before.entry(root.clone()).or_default());
}

/// Says who made the changes below, in lines that `git apply` passes over.
async fn name_entries(out: &mut Out, ledger: &Ledger, changes: &[Entry], from: Point, to: Option<Point>) -> Outcome {
    let first = ledger.seq_at(&from).await?;
    let last = match to {
        Some(to) => ledger.seq_at(&to).await?,
        None => u64::MAX,
    };
    let skills: BTreeSet<_> =
        changes.iter().flat_map(|change| change.skill_names().map(|name| (&change.root, name))).collect();
    let is_behind = |entry: &Entry| {
        let own =
            !entry.imported && entry.action != action::BASELINE && entry.seq.is_some_and(|seq| seq <= first.max(last));
        own && entry.skill_names().any(|name| skills.contains(&(&entry.root, name)))
    };
    let since = ledger
        .history(Filter::default())
        .await?
        .try_take_while(|entry| future::ok(entry.seq.is_none_or(|seq| seq > first.min(last))));
    let entries: Vec<_> =
        since.try_filter(|entry| future::ready(is_behind(entry))).take(NAMED + 1).try_collect().await?;
    for entry in entries.iter().take(NAMED) {
        let (time, skill) =
            (when::shown(&entry.ts, when::MINUTE), entry::skill_name(ledger, &entry.root, &entry.skill));
        let known = [("session", entry.session()), ("tool", entry.evidence_text("tool"))];
        let evidence: String = known.iter().filter_map(|(key, value)| Some(format!(", {key} {}", (*value)?))).collect();
        out.styled(&[(DIM, &format!("# {} {time} {} {skill} by {}{evidence}", entry.id, entry.action, entry.actor))]);
    }
    if entries.len() > NAMED {
        out.styled(&[(DIM, "# and earlier entries")]);
    }
    Ok(())
}

async fn print_json(out: &mut Out, ledger: &Ledger, changes: &[Entry]) -> Outcome {
    for change in changes {
        let mut diffs = ledger.diffs(change);
        while let Some(diff) = diffs.try_next().await? {
            let text: String =
                patch::lines(&diff, false).iter().map(|(_, line)| String::from_utf8_lossy(line) + "\n").collect();
            let source = diff.moved_from.as_ref().unwrap_or(&diff.path);
            let [before, after] = [(source, &diff.before), (&diff.path, &diff.after)]
                .map(|(path, node)| Some(ledger_core::Item::new(path, node.clone()?)));
            out.json_item(&json!({
                "root": change.root, "skill": change.skill, "path": diff.path.to_lossy(),
                "before": before, "after": after, "patch": text,
            }));
        }
    }
    out.end_array();
    Ok(())
}
