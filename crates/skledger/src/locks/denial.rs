//! Tells whether a file tool is about to write to something locked. A command is never read for this.

use ledger_agents::{Agent, HookEvent};
use ledger_core::{Ledger, RelPath, Skill};
use ledger_fs::Store;
use ledger_review::locks::{LockTable, lock_against_writing};

use crate::error::Result;
use crate::handle::Skledger;
use crate::notices::notice::quoted;
use crate::open::Offloaded;

impl Skledger {
    /// Why the tool of `event` must not run, for its model.
    pub(crate) async fn denial_of(&self, store: &Store, event: &HookEvent) -> Result<Option<String>> {
        let mut places = event.places_to_be_written(&self.machine, store.config().roots());
        if places.is_empty() && event.skill_to_be_written().is_none() {
            return Ok(None);
        }
        let ledger = self.ledger(store, Offloaded::Ignore)?;
        let state = ledger.state().await?;
        if let Some((name, file)) = event.skill_to_be_written().filter(|_| LockTable::of(&state).has_any()) {
            places.extend(self.file_of_skill(store, &ledger, event, name, file).await?);
        }
        for (root, path) in places {
            if let Some(locked) = lock_against_writing(&ledger, &state, &root, &path).await {
                return Ok(Some(format!(
                    "skledger: the user has locked {}, so this call was not run. You can still read it and run it. \
                     To propose a change, describe it to the user, or make all of it with one shell command: that is taken \
                     back at once, and kept as a draft for the user to approve. Only the user can lift the lock.",
                    quoted(&locked)
                )));
            }
        }
        Ok(None)
    }

    /// The place of `file` in the skill that a skill tool means by `name`. `None` if that is in doubt, since a wrong
    /// write is taken back anyway, while a wrong denial would stand.
    async fn file_of_skill(
        &self,
        store: &Store,
        ledger: &Ledger,
        event: &HookEvent,
        name: &str,
        file: &str,
    ) -> Result<Option<(String, RelPath)>> {
        let mut skills = ledger.skills().await?;
        skills
            .retain(|skill| !skill.deleted && (skill.path.name() == name.as_bytes() || skill.path.to_lossy() == name));
        // An agent looks in its own folder first.
        let home = event.agent().and_then(Agent::named).and_then(|agent| agent.home(&self.machine));
        let own_folder = home.and_then(|home| home.join("skills").canonicalize().ok());
        let is_its_own =
            |skill: &Skill| store.config().root(&skill.root).is_ok_and(|root| Some(&root.path) == own_folder.as_ref());
        if skills.iter().any(is_its_own) {
            skills.retain(is_its_own);
        }
        let targets = |skill: &Skill| skill.leads_to.clone().unwrap_or((skill.root.clone(), skill.path.clone()));
        let mut targets: Vec<_> = skills.iter().map(targets).collect();
        targets.sort();
        targets.dedup();
        match (&targets[..], RelPath::new(file)) {
            ([(root, skill)], Ok(file)) => Ok(Some((root.clone(), skill.append(&file)))),
            _ => Ok(None),
        }
    }
}
