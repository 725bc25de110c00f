//! Adds roots that a person has asked for, by name or by `init` or `doctor --fix`.

use std::collections::BTreeMap;

use ledger_core::{Entry, Error as CoreError, Origin, Record, Recorded, RelPath};
use ledger_fs::{Root, Store};

use super::candidates::{Candidate, Consent};
use super::keep_up::{record_roots, save_what_has_changed};
use super::links::untracked_targets;
use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::wording::shown_path;

pub(crate) struct RootAdder<'a> {
    pub(crate) skledger: &'a Skledger,
    pub(crate) store: Store,
    /// Whose each found root is, by its name.
    pub(crate) owners: BTreeMap<String, String>,
}

impl<'a> RootAdder<'a> {
    pub(crate) fn new(skledger: &'a Skledger, store: Store) -> Self {
        Self { skledger, store, owners: BTreeMap::new() }
    }

    pub(crate) fn save_what_has_changed(&mut self) -> Result<()> {
        save_what_has_changed(&mut self.store)
    }

    /// Adds or adopts all of `roots`, or none, as long as `check` accepts each. Returns them as they are tracked, and
    /// what was recorded of those that were tracked before on other terms.
    pub(crate) async fn add_for_a_person(
        &mut self,
        roots: &[Root],
        origin: &Origin,
        check: impl Fn(&Root) -> ledger_core::Result<()>,
    ) -> Result<(Vec<Root>, Recorded)> {
        let before = self.store.config().roots().to_vec();
        let adopts =
            |root: &Root| self.store.config().root_that_stands_for(root).is_some_and(|own| own.terms.is_unadopted);
        if !self.store.config().is_on("enabled") && roots.iter().any(adopts) {
            return Err(CoreError::Disabled.into());
        }
        let added = self.store.edit(|config| {
            let added = roots.iter().map(|root| config.add(root.clone())).collect::<Result<Vec<_>, _>>()?;
            added.iter().try_for_each(&check)?;
            Ok(added)
        })?;
        self.tell_of_roots_that_gave_way(&before);
        let recorded = self.record_adoptions(&added, origin).await?;
        Ok((added, recorded))
    }

    /// Brings the log's terms for those of `roots` that it has as local into line with the config.
    pub(crate) async fn record_adoptions(&self, roots: &[Root], origin: &Origin) -> Result<Recorded> {
        let ledger = self.skledger.ledger(&self.store, Offloaded::Ignore)?;
        let state = ledger.state().await?;
        let names: Vec<_> =
            roots.iter().map(|root| root.name.clone()).filter(|name| state.is_local_root(name)).collect();
        // What has changed in them until now is not this person's work.
        let mut recorded = record_roots(&ledger, &names, &Origin::default()).await?;
        for name in &names {
            let request = Record::new(origin.clone()).path(name, RelPath::root()).adopting();
            recorded.entries.extend(ledger.record(&request).await?.entries);
        }
        Ok(recorded)
    }

    pub(crate) fn tell_of_roots_that_gave_way(&self, before: &[Root]) {
        for old in before.iter().filter(|old| self.store.config().roots().iter().all(|root| root.name != old.name)) {
            let path = shown_path(&old.subject());
            self.skledger.note(format!("{path} is part of that root now; its history so far stays under {}", old.name));
        }
    }

    /// Tracks what linked skills lead to, and then what is linked from there. Returns the new entries.
    pub(crate) async fn add_targets_of_links(&mut self, origin: &Origin) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            let state = self.skledger.recorded_state(&self.store).await?;
            let config = self.store.config();
            let mut candidates =
                untracked_targets(config, config.roots().iter().map(|root| (root, state.tree(&root.name))));
            candidates.retain(|candidate| candidate.consent != Consent::ByName);
            let roots_before = config.roots().to_vec();
            self.add_candidates(&candidates).await?;
            if self.store.config().roots() == roots_before {
                return Ok(entries);
            }
            entries.extend(self.skledger.record_new_roots(&self.store, origin).await?.entries);
        }
    }

    /// A candidate that cannot be a root is passed over with a warning.
    pub(crate) async fn add_candidates(&mut self, candidates: &[Candidate]) -> Result<()> {
        let may_be_a_lost_root = |candidate: &&Candidate| !candidate.root.terms.is_local();
        let folders: Vec<_> =
            candidates.iter().filter(may_be_a_lost_root).map(|candidate| candidate.reached_by.clone()).collect();
        let doubtful = self.skledger.reattach(&mut self.store, &folders).await?;
        for candidate in candidates {
            if let Some(doubt) = doubtful.iter().find(|doubt| doubt.path == candidate.reached_by) {
                let error = doubt.error();
                self.skledger.warn(format!("not tracked: {error}; {}", error.hint().unwrap_or_default()));
                continue;
            }
            match self.store.edit(|config| config.add(candidate.root.clone())) {
                Ok(root) => {
                    self.owners.entry(root.name).or_insert(candidate.owner.clone());
                }
                Err(CoreError::Invalid(why)) => {
                    self.skledger.warn(format!("not tracking {}: {why}", shown_path(&candidate.root.subject())));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
