//! Packing and unpacking, which no other operation may notice.

use std::fs;

use futures::executor::block_on;
use ledger_core::Digest;
use ledger_core::backend::BlobStoreExt;

use super::run::Run;

pub(super) fn pack(run: &mut Run) {
    run.trace.push("pack".into());
    run.store.edit(|config| config.set("pack", &["true"])).unwrap();
    let before = run.facts();
    let packer = run.store.packer().unwrap();
    let planned = block_on(packer.plan(&run.ledger(), &Default::default())).unwrap();
    let packed = block_on(packer.pack(&run.ledger())).unwrap();
    assert_eq!(packed.blobs, planned.blobs, "untrue plan");
    run.outcomes.push(format!("pack: {}", if packed.blobs == 0 { "nothing to do" } else { "done" }));
    if run.one_in(4) {
        run.trace.push("lose the indexes".into());
        let files = fs::read_dir(run.store.path().join("packs")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().unwrap() == "jsonl").for_each(|index| fs::remove_file(index).unwrap());
    }
    assert_eq!(run.facts(), before, "packing changed something");
    for digest in &before.blobs {
        block_on(run.ledger().blobs().get_bytes(digest, "")).expect("content lost: a packed blob cannot be read");
    }
}

pub(super) fn unpack(run: &mut Run) {
    run.trace.push("unpack".into());
    let before = run.facts();
    block_on(run.store.packer().unwrap().unpack(&mut run.store)).unwrap();
    assert_eq!(run.facts(), before, "unpacking changed something");
    assert!(before.blobs.iter().all(|digest| is_plain(run, digest)));
}

/// Holds after every step.
pub(super) fn assert_cp_recovers_the_state(run: &Run) {
    if !run.store.path().join("packs").exists() {
        return;
    }
    let state = run.state();
    let present = state.trees().flat_map(|(_, tree)| tree.iter()).filter_map(|(_, node)| node.digest());
    let skills = state.skills();
    let deletions = skills.iter().filter_map(|skill| state.deletion(skill));
    let deleted = deletions.flat_map(|entry| &entry.before).filter_map(|item| item.node.as_ref()?.digest());
    for digest in present.chain(deleted).filter(|digest| !state.is_redacted(digest)) {
        assert!(is_plain(run, &digest), "{} is not a plain file", run.texts[&digest]);
    }
}

fn is_plain(run: &Run, digest: &Digest) -> bool {
    let name = digest.to_string();
    run.store.path().join("blobs").join(&name[..2]).join(&name).exists()
}
