//! Which refs go back with the entries of a rollback.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::request::Request;
use crate::action::{self, Meaning};
use crate::backend::Lookup;
use crate::{Entry, Ledger, Omission, OmissionReason, Ref, Result, State};

impl Ledger {
    /// Sets the refs of `request` to what they were before its targets. One that was set again since stays.
    pub(super) async fn take_back_refs(&self, request: &mut Request, state: &State) -> Result<()> {
        let holds = self.later_holds(request).await?;
        let mut refs = BTreeMap::<String, Option<Ref>>::new();
        for entry in request.targets.iter().filter(|entry| entry.is_folded()) {
            for (name, old) in &entry.refs_before {
                let now = planned_ref(&refs, state, name);
                let is_as_set = entry.refs.get(name).is_some_and(|set| set.as_ref() == now);
                let is_held_since = holds.get(name).is_some_and(|hold| entry.seq.is_none_or(|own| own <= *hold));
                if is_as_set && !is_held_since {
                    refs.insert(name.clone(), old.clone());
                } else if now != old.as_ref() && !is_beside_a_lock(entry, name) {
                    request.omissions.push(Omission::for_skill_of(entry, OmissionReason::Superseded));
                }
            }
        }
        refs.retain(|name, value| state.get_ref(name) != value.as_ref());
        request.refs = refs;
        Ok(())
    }

    /// By ref, the `seq` of the newest block or quarantine that is neither undone nor among the targets.
    /// A second block looks just like the first, and an undo of the first must not lift it.
    async fn later_holds(&self, request: &Request) -> Result<BTreeMap<String, u64>> {
        let mut holds = BTreeMap::new();
        let with_refs = request.targets.iter().filter(|entry| !entry.refs_before.is_empty());
        let Some(oldest) = with_refs.filter_map(|entry| entry.seq).min() else { return Ok(holds) };
        let mut undone: BTreeSet<String> = request.targets.iter().map(|entry| entry.id.to_string()).collect();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.seq else { continue };
            if seq <= oldest {
                break;
            }
            if entry.refs.is_empty() || undone.contains(entry.id.as_str()) {
                continue;
            }
            undone.extend(entry.rollback_targets().map(String::from));
            if entry.meaning() == Meaning::Hold {
                for name in entry.refs.into_keys() {
                    holds.entry(name).or_insert(seq);
                }
            }
        }
        Ok(holds)
    }
}

/// A lock also approves a version. Its undo is whole once the lock is lifted, whatever has been approved since.
fn is_beside_a_lock(entry: &Entry, ref_name: &str) -> bool {
    entry.action == action::LOCK && !ref_name.starts_with("lock/")
}

/// What the ref `name` will be once `planned` is set.
pub(super) fn planned_ref<'a>(
    planned: &'a BTreeMap<String, Option<Ref>>,
    state: &'a State,
    name: &str,
) -> Option<&'a Ref> {
    match planned.get(name) {
        Some(value) => value.as_ref(),
        None => state.get_ref(name),
    }
}
