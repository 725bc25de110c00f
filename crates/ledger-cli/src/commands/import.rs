use std::path::PathBuf;

use clap::Subcommand;
use ledger_core::backend::OtherWriter;
use ledger_core::{Error, Record, Recorded, RelPath};
use ledger_fs::{Hermes, Store};
use serde_json::json;

use super::init::record_new_roots;
use super::record::report_failures;
use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::ui::{count, shown_path};

/// Bring in history from another tool
#[derive(Subcommand)]
pub(crate) enum Import {
    /// Track HOME/skills and bring in Hermes Agent's ledger; Hermes' files are only read
    #[command(after_help = "Example:\n  skledger import hermes ~/.hermes")]
    Hermes {
        /// The Hermes home
        home: PathBuf,
    },
}

impl Import {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let Self::Hermes { home } = self;
        let skills = home.join("skills");
        if !skills.is_dir() {
            return Err(Failure::new(format!("{} has no skills folder", shown_path(&home)))
                .hint("name a Hermes home, such as ~/.hermes"));
        }
        if !Hermes::has_ledger(&skills) {
            context.notices.warn(&format!("Hermes has no ledger in {} yet", shown_path(&skills)));
        }
        let mut store = context.store(Store::open_or_new)?;
        crate::lost_roots::reattach_or_fail(context, &mut store, std::slice::from_ref(&skills)).await?;
        let root = store.edit(|config| config.add_root(&skills, "hermes"))?;
        let mut recorded = record_new_roots(context, &store, &Who::default().acting()?).await?;
        if recorded.entries.is_empty() {
            recorded = store.ledger()?.record(&Record::default().path(&root.name, RelPath::root())).await?;
        }
        if recorded.imported == 0 {
            fail_if_too_large(&store, &root.name).await?;
        }
        context.out.line(format!("Imported {} into {}.", count(recorded.imported, "row"), root.name));
        warn_of_problems(context, &recorded);
        crate::lost_roots::report(context, &store, &store.ledger()?.state().await?);
        context.out.json(&json!({"root": root.name, "imported": recorded.imported, "problems": recorded.import_problems, "entries": recorded.entries}));
        report_failures(context, recorded.failures)
    }
}

/// A record only warns of a ledger that is too large, and goes on. For this command, that is a failure.
async fn fail_if_too_large(store: &Store, root: &str) -> Outcome {
    let state = store.ledger()?.state().await?;
    let cursor = state.get_ref(&format!("imported/{root}")).map(|kept| &kept.value);
    let hermes = Hermes::new(store.config().roots().to_vec());
    if let Err(Error::Backend { cause, .. }) = hermes.rows(root, cursor).await
        && cause.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == std::io::ErrorKind::InvalidData)
    {
        return Err(Failure::new(format!("nothing was imported from Hermes' ledger: {cause}")));
    }
    Ok(())
}

pub(super) fn warn_of_problems(context: &mut Context, recorded: &Recorded) {
    context.out.flush();
    for (problem, number) in &recorded.import_problems {
        context.notices.warn(&format!("in Hermes' ledger, {problem}: {number}"));
    }
}
