//! Takes a block or a quarantine along when an undo brings its skill to another path.
//!
//! A trust level belongs to a path. A skill that was moved and then blocked would otherwise be trusted again
//! as soon as it is back under its old name.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use serde_json::Value;

use super::request::Request;
use crate::backend::{BlobStoreExt, Lookup};
use crate::identity::{HeldElsewhere, Place};
use crate::{Digest, Ledger, Ref, Result, State, Tree};

/// `trust/<root>:<path>` has the decision for a path. This is all that the core knows of it.
const TRUST: &str = "trust/";
const LEVEL: &str = "level";
/// The list of the files that a block or a quarantine took out of the root.
const FILES: &str = "held";
const BLOCKED: &str = "blocked";
const QUARANTINED: &str = "quarantined";

/// By the name of a ref and the `seq` of an entry that set it, the decision that it had until then.
type Overwritten = BTreeMap<String, BTreeMap<u64, Option<Ref>>>;

pub(super) fn has_any(state: &State) -> bool {
    state.refs(TRUST).any(|(_, decision)| is_a_hold(decision))
}

pub(super) fn is_at(state: &State, place: &Place) -> bool {
    state.get_ref(&ref_name(place)).is_some_and(is_a_hold)
}

impl Ledger {
    /// The files that each block or quarantine took, with their place. A list that cannot be read is left out.
    pub(super) async fn held_files(&self, state: &State) -> Vec<(Place, Tree)> {
        let mut held = Vec::new();
        for (name, decision) in state.refs(TRUST).filter(|(_, decision)| is_a_hold(decision)) {
            let Some((root, _)) = name.split_once(':') else { continue };
            let Some(files) = self.files_taken_by(decision).await else { continue };
            let Some(folder) = files.skills().into_iter().next() else { continue };
            held.push((Place::new(root, &folder), files));
        }
        held
    }

    async fn files_taken_by(&self, decision: &Ref) -> Option<Tree> {
        let list: Digest = decision.value[FILES].as_str()?.parse().ok()?;
        Tree::from_blob(&self.blobs.get_bytes(&list, "a skill's list of files").await.ok()?).ok()
    }

    /// Adds to the refs of `request` the level that each held skill keeps at its new place.
    pub(super) async fn carry_holds_along(&self, request: &mut Request, state: &State) -> Result<()> {
        let all_held = std::mem::take(&mut request.moves.held);
        let overwritten = self.overwritten_decisions(&all_held).await?;
        for HeldElsewhere { from, to, hold, succeeded_at } in all_held {
            let decision_for = |place: &Place| {
                let name = ref_name(place);
                request.refs.get(&name).map_or(state.get_ref(&name), Option::as_ref).cloned()
            };
            let on_its_successor = |seq: u64| overwritten.get(&ref_name(&from))?.range(seq..).next();
            let is_hold_undone = || request.targets.iter().any(|target| Some(&target.id) == hold.as_ref());
            let decision = match succeeded_at.and_then(on_its_successor) {
                None => decision_for(&from),
                Some(_) if is_hold_undone() => None,
                // What the first decision on the next skill overwrote was the last one on this skill.
                Some((_, earlier)) => earlier.clone(),
            };
            let Some(decision) = decision.filter(is_a_hold) else { continue };
            let mut carried = decision_for(&to).unwrap_or_else(|| Ref::new(Value::Object(Default::default())));
            let level = decision.value[LEVEL].clone();
            if let Some(fields) = carried.value.as_object_mut()
                && fields.get(LEVEL).is_none_or(|own| *own != level && own != BLOCKED)
            {
                fields.insert(LEVEL.into(), level);
                request.refs.insert(ref_name(&to), Some(carried));
            }
        }
        Ok(())
    }

    /// Reads back as far as the first entry by which one of `held` lost its path to another skill.
    async fn overwritten_decisions(&self, held: &[HeldElsewhere]) -> Result<Overwritten> {
        let mut overwritten = Overwritten::new();
        let Some(oldest) = held.iter().filter_map(|held| held.succeeded_at).min() else { return Ok(overwritten) };
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.seq.filter(|_| entry.is_folded()) else { continue };
            if seq < oldest {
                break;
            }
            for (name, earlier) in entry.refs_before.into_iter().filter(|(name, _)| name.starts_with(TRUST)) {
                overwritten.entry(name).or_default().insert(seq, earlier);
            }
        }
        Ok(overwritten)
    }
}

fn ref_name(place: &Place) -> String {
    format!("{TRUST}{}", crate::Skill::live(&place.root, place.path.clone()).full_name())
}

fn is_a_hold(decision: &Ref) -> bool {
    matches!(decision.value[LEVEL].as_str(), Some(BLOCKED | QUARANTINED))
}
