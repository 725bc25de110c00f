//! Drafts that a model merges into skills, and their approval.

use std::sync::Mutex;

use futures::executor::block_on;
use ledger_core::{Digest, Error, Origin};
use ledger_review::{Approval, Learner, Level, Model, Standing, Transcript, Trust};

use super::picture::{self, MANIFEST, Place, occupant};
use super::run::{Leave, Run};

/// It merges one candidate into the first skill on the shortlist, by giving that a new version.
struct Merging {
    version: usize,
    inputs: Mutex<String>,
}

impl Model for Merging {
    fn complete(&self, _: &str, input: &str) -> Result<String, Error> {
        self.inputs.lock().unwrap().push_str(input);
        if input.contains("Reply now with") {
            return Ok("MERGE 1".into());
        }
        Ok(match input.strip_prefix("<existing_skill>\n").and_then(|rest| rest.split_once("</existing_skill>")) {
            Some((old, _)) => old.replace(picture::version(old), &format!("Version {}.", self.version)),
            None => format!("---\nname: more\ndescription: A step of skill {}.\n---\nVersion 0.", self.version % 9),
        })
    }
}

/// It changes no root and no decision, and shows the model nothing that must stay on the machine.
pub(super) fn learn(run: &mut Run) {
    run.record();
    let before = run.facts();
    let state = run.state();
    let is_local = |place: &Place| state.is_local_root(&place.root);
    if before.picture.values().all(|skill| is_local(&skill.place)) {
        return;
    }
    let model = Merging { version: run.next_number(), inputs: Mutex::default() };
    run.trace.push(format!("learn Version {}.", model.version));
    let text = format!(r#"[{{"role": "user", "content": "Lesson {}"}}]"#, model.version);
    let transcript = Transcript::parse(text.as_bytes(), "transcript").unwrap();
    let learned = match block_on(Learner::new(&model).learn(&run.ledger(), &transcript, &Origin::default())) {
        Ok(learned) => learned,
        Err(error) => {
            assert!(matches!(error, Error::Redacted { .. }), "it failed: {error}");
            return assert_eq!(run.facts(), before, "a refusal changed something");
        }
    };
    run.outcomes.push(format!("learn: {}", learned.candidates[0].verdict));
    let after = run.facts();
    assert_eq!((&after.picture, &after.locked), (&before.picture, &before.locked));
    let leave = Leave { decisions: learned.candidates[0].draft.iter().cloned().collect(), ..Leave::default() };
    run.check_decisions(&before, &after, &leave);
    let inputs = model.inputs.into_inner().unwrap();
    for skill in before.picture.values().filter(|skill| is_local(&skill.place)) {
        assert!(!inputs.contains(&format!(": {}\n", skill.place.name())), "a local skill went to the model");
    }
    assert!(after.blobs.is_disjoint(&run.redacted), "redacted content is stored again");
}

/// It replaces exactly the version that the draft was made from, or is refused.
pub(super) fn approve_a_draft(run: &mut Run) {
    run.record();
    let ledger = run.ledger();
    let trust = block_on(Trust::load(&ledger)).unwrap();
    let replaced = |draft: &Standing| {
        let (root, folder) = draft.reason.strip_prefix("would replace ")?.split_once(':')?;
        Some(Place { root: root.into(), folder: folder.into() })
    };
    let drafts: Vec<_> = trust.all().iter().filter_map(|draft| Some((draft, replaced(draft)?))).collect();
    let Some((draft, place)) = run.rng.choice(drafts) else { return };
    let leave = Leave { decisions: [draft.name(), place.name()].into(), may_change_locks: true, ..Leave::default() };
    let approve = |_: &_| block_on(trust.approve(draft, &Approval::default()));
    let Ok(done) = run.command(("approve a draft", draft.name()), &leave, approve) else { return };
    let id = occupant(&done.before, &place).unwrap();
    done.assert_untouched_but(|other| other == id);
    let manifest = Some(Digest::of(&done.after[&id].files[MANIFEST]));
    assert!(draft.files().iter().any(|(_, node)| node.digest() == manifest), "untrue success");
    assert_eq!(block_on(Trust::load(&ledger)).unwrap().find(&place.name()).unwrap().level, Level::Trusted);
}
