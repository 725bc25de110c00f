//! `bundle pull`.

use ledger_bundle::Releases;
use ledger_core::Ledger;
use ledger_fs::Store;

use super::resolved::Resolved;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::roots;
use crate::who::Who;

/// A release to install, keeping local edits or refusing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PullRequest {
    release: String,
    /// The name or path of the root that it goes into. Without it, where it went before, or the only root.
    pub root: Option<String>,
    /// Who is pulling.
    pub who: Who,
}

impl PullRequest {
    /// `release` is `NAME` for the current one, or `NAME@VERSION`.
    pub fn new(release: &str) -> Self {
        Self { release: release.into(), root: None, who: Who::default() }
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let releases = Releases::new(skledger.ledger_of_releases(store, ledger));
        let release = releases.get(&self.release).await?;
        let root = match &self.root {
            Some(given) => roots::name_of(store, given)?,
            None => usual_root(store, ledger, &releases, &release.name).await?,
        };
        let undo = releases.pull(&release, ledger, &root).await?;
        Ok(Resolved {
            undo: undo.by(skledger.origin_of_change(&self.who)?),
            heading: Some(format!("Pulling {release} into {root}.")),
            conflict_hint: Some("a pull never overwrites local edits: undo them or move them away, and pull again"),
            review: None,
        })
    }
}

/// The one root in which some release of `bundle` is installed, or else the only root.
async fn usual_root(store: &Store, ledger: &Ledger, releases: &Releases, bundle: &str) -> Result<String> {
    let state = ledger.state().await?;
    let versions = releases.list().await?.into_iter().filter(|release| release.name == bundle);
    let installed_in: Vec<String> = versions.flat_map(|release| release.installed_in(&state)).collect();
    let usual = ledger.usual_roots();
    match (&installed_in[..], &usual[..]) {
        ([root], _) => roots::name_of(store, root),
        (_, [only]) => Ok(only.clone()),
        _ => Err(Error::which_root(usual)),
    }
}
