//! Takes a block or a quarantine along when an undo brings its skill to another path.
//!
//! A trust level belongs to a path. A skill that was moved and then blocked would otherwise be trusted again
//! as soon as it is back under its old name.

use serde_json::Value;

use super::request::Request;
use crate::backend::BlobStoreExt;
use crate::identity::{HeldElsewhere, Place};
use crate::{Digest, EntryId, Ledger, Ref, State, Tree};

/// `trust/<root>:<path>` has the decision for a path. This is all that the core knows of it.
const TRUST: &str = "trust/";
const LEVEL: &str = "level";
/// The list of the files that a block or a quarantine took out of the root.
const FILES: &str = "held";
const BLOCKED: &str = "blocked";
const QUARANTINED: &str = "quarantined";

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
}

/// Adds to the refs of `request` the level that each held skill keeps at its new place.
pub(super) fn carry_along(request: &mut Request, state: &State) {
    for HeldElsewhere { from, to, refs_set, still_out_by } in std::mem::take(&mut request.moves.held) {
        let decision_for = |place: &Place| {
            let name = ref_name(place);
            request.refs.get(&name).map_or(state.get_ref(&name), Option::as_ref).cloned()
        };
        let present = decision_for(&from);
        let own = refs_set.and_then(|mut refs| refs.remove(&ref_name(&from))).flatten();
        let decision = match own {
            // The path has gone to another skill since, or the decision is lifted.
            Some(own) if present.as_ref().is_none_or(|present| present.value.get(FILES) != own.value.get(FILES)) => {
                let is_undone = |id: &EntryId| request.targets.iter().any(|target| target.id == *id);
                let still_holds = still_out_by.is_some_and(|id| !is_undone(&id));
                if still_holds { Some(own) } else { None }
            }
            _ => present,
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
}

fn ref_name(place: &Place) -> String {
    format!("{TRUST}{}", crate::Skill::live(&place.root, place.path.clone()).full_name())
}

fn is_a_hold(decision: &Ref) -> bool {
    matches!(decision.value[LEVEL].as_str(), Some(BLOCKED | QUARANTINED))
}
