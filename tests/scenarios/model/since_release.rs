//! What the model's checks of undo and restore need of the library, and release 0.1.0 lacks.

use futures::executor::block_on;
use ledger_core::{Conflict, Decision, Fate, Ledger, Origin, Plan, RelPath, Roots, Secret, Undo};

use super::picture::{Picture, Place};

pub(super) fn names_as_left(plan: &Plan, place: &Place) -> bool {
    let folder = RelPath::new(&place.folder).unwrap();
    plan.omissions.iter().any(|omission| omission.root == place.root && omission.path.is_within(&folder))
}

pub(super) fn names_anything_as_left(plan: &Plan) -> bool {
    !plan.omissions.is_empty()
}

pub(super) fn names_the_loss(plan: &Plan, place: &Place, file: &str) -> bool {
    let path = RelPath::new(format!("{}/{file}", place.folder)).unwrap();
    plan.steps
        .iter()
        .any(|step| step.root == place.root && step.change.path == path && step.decision == Decision::Destroy)
}

/// What a plan says of each skill as a whole is what became of it.
pub(super) fn assert_effects_are_true(plan: &Plan, before: &Picture, after: &Picture) {
    let fates_at = |place: &Place| -> Vec<Fate> {
        let there = plan.effects().iter().filter(|effect| effect.root == place.root);
        there.filter(|effect| effect.path.to_lossy() == place.folder).map(|effect| effect.fate.clone()).collect()
    };
    for (id, then) in before {
        let mut said = fates_at(&then.place);
        said.retain(|fate| *fate != Fate::Comes);
        let mut expected = Vec::new();
        match after.get(id) {
            None => expected.push(Fate::Goes),
            Some(now) => {
                if now.place != then.place {
                    let path = RelPath::new(&now.place.folder).unwrap();
                    expected.push(Fate::Moves { root: now.place.root.clone(), path });
                    // A move that history is not sure of is told as a departure and an arrival.
                    if said == [Fate::Goes] && fates_at(&now.place).contains(&Fate::Comes) {
                        continue;
                    }
                }
                if now.files != then.files {
                    let removed_files = then.files.keys().filter(|name| !now.files.contains_key(*name)).count();
                    expected.push(Fate::Changes { removed_files });
                }
            }
        }
        assert_eq!(said, expected, "untrue plan for skill {id} at {:?}", then.place);
    }
    for (id, now) in after.iter().filter(|(id, _)| !before.contains_key(id)) {
        assert!(fates_at(&now.place).contains(&Fate::Comes), "untrue plan: skill {id} comes unannounced");
    }
}

pub(super) fn is_only_unsure(plan: &Plan) -> bool {
    let mut conflicts = plan.steps.iter().filter(|step| matches!(step.decision, Decision::Conflict(_))).peekable();
    conflicts.peek().is_some() && conflicts.all(|step| step.decision == Decision::Conflict(Conflict::Unsure))
}

pub(super) fn rewind(to: Roots, seq: u64, skill: Option<&str>) -> Undo {
    Undo::rewind_to_seq(to, seq, skill)
}

pub(super) fn containing(text: &str) -> Option<Secret> {
    Some(Secret::Containing(text.into()))
}

/// Accepts every loss, and says whether there was one.
pub(super) fn accept_losses(ledger: &Ledger) -> bool {
    let losses = block_on(ledger.state()).unwrap().unaccepted_losses();
    for loss in &losses {
        block_on(ledger.accept_loss(&loss.name, &Origin::default())).unwrap();
    }
    !losses.is_empty()
}

/// A process that remembers the state between commands, while an agent's tool call is open.
#[derive(Default)]
pub(super) struct LongLived(ledger_core::StateMemo);

impl LongLived {
    pub(super) fn adopt(&self, ledger: ledger_core::Ledger) -> ledger_core::Ledger {
        let open_call = || ledger_core::Origin::new(ledger_core::Actor::Agent).session("open").with("uncertain", true);
        ledger.with_memo(self.0.clone()).with_likely_writer(open_call)
    }
}

/// Returns whether that changed anything. A root that is not adopted is as a hook would have added it.
pub(super) fn set_adopted(store: &mut ledger_fs::Store, root: &str, is_adopted: bool) -> bool {
    let mut root = store.config().root(root).unwrap().clone();
    let is_a_change = root.terms.is_unadopted == is_adopted;
    root.terms.is_unadopted = !is_adopted;
    store.edit(|config| config.track(root.clone())).unwrap();
    is_a_change
}

pub(super) fn adoption() -> ledger_core::Record {
    ledger_core::Record::new(Origin::default()).adopting()
}
