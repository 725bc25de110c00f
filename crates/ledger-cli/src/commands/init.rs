use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use ledger_core::{Origin, Record, Recorded, RelPath};
use ledger_fs::Store;
use serde_json::json;

use super::record::report_failures;
use super::root::Overview;
use crate::context::{Context, Who, locate};
use crate::discover::{self, Candidate};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, shown_path};
use crate::{links, lost_roots};

/// Start tracking skill folders
///
/// Without arguments, finds the folders of Hermes, Claude Code, Codex, OpenClaw, Gemini CLI, Cursor
/// and Zeph. Running it again is harmless.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger init\n  skledger init ~/team/skills")]
pub(crate) struct Init {
    /// Track these folders instead of looking for them
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    who: Who,
}

impl Init {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let origin = self.who.acting()?;
        let mut store = context.store(Store::open_or_new)?;
        let (known, problems) = discover::skill_folders();
        let mut notes = BTreeMap::new();
        if self.folders.is_empty() {
            problems.iter().for_each(|problem| context.notices.warn(problem));
            add_found(context, &mut store, known, &mut notes).await?;
        } else {
            lost_roots::reattach_or_fail(context, &mut store, &self.folders).await?;
            let add = |config: &mut ledger_fs::Config| {
                self.folders
                    .iter()
                    .try_for_each(|folder| config.add_root(folder, &name_for(folder, &known)).map(|_| ()))
            };
            store.edit(add)?;
        }
        if store.config().roots().is_empty() {
            let (lost, state) = lost_roots::names(&store).await?;
            if !lost.is_empty() {
                lost_roots::report(context, &store, &state);
                let failure = Failure::new("nothing is tracked: no folder was found that is surely one of those roots");
                return Err(failure.hint("name each: `skledger root add DIR --name NAME`"));
            }
            return Err(Failure::new("found no skills folder of any agent").hint("name one: `skledger init DIR`"));
        }

        let mut recorded = record_new_roots(context, &store, &origin).await?;
        loop {
            let skills = store.ledger()?.skills().await?.into_iter().map(|skill| (skill.root, skill.path));
            let linked = links::untracked(&store, skills).into_iter().map(|link| Candidate {
                name: name_for(&link.target, &[]),
                owner: format!("linked from {}", link.skill),
                reached_by: link.target.clone(),
                path: link.target,
            });
            let (linked, before) = (linked.collect(), store.config().roots().len());
            add_found(context, &mut store, linked, &mut notes).await?;
            if store.config().roots().len() == before {
                break;
            }
            recorded.entries.extend(record_new_roots(context, &store, &origin).await?.entries);
        }

        let overview = Overview::of(&store, &store.ledger()?.skills().await?);
        let start =
            if recorded.entries.is_empty() && recorded.failures.is_empty() { "Already tracking" } else { "Tracking" };
        context.out.line(format!("{start} {}:", overview.totals()));
        overview.print(&mut context.out, &notes);
        if recorded.imported > 0 {
            context.out.line(format!("Imported {} from Hermes' own ledger.", count(recorded.imported, "row")));
        }
        context.out.line(format!("History is kept in {}.", shown_path(store.path())));
        let [hook, watch] = ["hook install", "watch"].map(|command| context.notices.command(command));
        context
            .out
            .line(format!("Next: `{hook}` has your agents record their changes, and `{watch}` catches the rest."));
        lost_roots::report(context, &store, &store.ledger()?.state().await?);
        super::import::warn_of_problems(context, &recorded);
        context
            .out
            .json(&json!({"store": store.path().to_string_lossy(), "roots": overview, "entries": recorded.entries}));
        report_failures(context, recorded.failures)
    }
}

/// Nobody asked for these by name, so one that cannot be a root is passed over with a warning.
async fn add_found(
    context: &Context,
    store: &mut Store,
    found: Vec<Candidate>,
    notes: &mut BTreeMap<String, String>,
) -> Outcome {
    let mut outermost = Vec::new();
    for candidate in &found {
        let holds_it = |other: &Candidate| other.path != candidate.path && candidate.path.starts_with(&other.path);
        let is_inside_a_root = locate(store, &candidate.path).is_some_and(|(_, path)| !path.is_root());
        if !found.iter().any(holds_it) && !is_inside_a_root {
            outermost.push(candidate);
        }
    }
    let folders: Vec<_> = outermost.iter().map(|candidate| candidate.reached_by.clone()).collect();
    let doubtful = lost_roots::reattach(context, store, &folders).await?;
    for candidate in outermost {
        if let Some(doubt) =
            doubtful.iter().find(|doubt| doubt.folder.canonicalize().is_ok_and(|real| real == candidate.path))
        {
            let failure = doubt.failure();
            context.notices.warn(&format!("not tracked: {}; {}", failure.message, failure.hint.unwrap_or_default()));
            continue;
        }
        match store.edit(|config| config.add_root(&candidate.reached_by, &candidate.name)) {
            Ok(root) => _ = notes.entry(root.name).or_insert(candidate.owner.clone()),
            Err(ledger_core::Error::Invalid(why)) => {
                context.notices.warn(&format!("not tracking {}: {why}", shown_path(&candidate.path)))
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Changes in roots that were tracked already are not this command's to claim.
pub(super) async fn record_new_roots(context: &Context, store: &Store, origin: &Origin) -> Outcome<Recorded> {
    let ledger = store.ledger()?;
    context.recover(&ledger).await;
    let state = ledger.state().await?;
    let mut new =
        store.config().roots().iter().filter(|root| state.trees().all(|(name, _)| name != root.name)).peekable();
    if new.peek().is_none() {
        return Ok(Recorded::default());
    }
    Ok(ledger.record(&new.fold(Record::new(origin.clone()), |all, root| all.path(&root.name, RelPath::root()))).await?)
}

/// The agent's name if the folder is an agent's, else the folder's own.
pub(super) fn name_for(folder: &Path, known: &[Candidate]) -> String {
    let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let own = || real.file_name().unwrap_or_default().to_string_lossy().into();
    known.iter().find(|candidate| candidate.path == real).map_or_else(own, |candidate| candidate.name.clone())
}
