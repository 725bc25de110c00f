//! Puts back what a lock holds, and keeps the change as a draft. Both are one change, so a crash loses neither.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Actor, Amendment, Digest, Entry, Ledger, RelPath, Result, Skill, State, Tree, action};

use super::deviation::{Deviation, Rule};
use super::redacted::{is_redacted, is_to_a_left_file, without_staying_files};
use super::spared::only_adds_a_folder;
use super::table::{VERSIONS, place_name};
use super::{StoredPath, has_only_folders, read_tree, with_additions};
use crate::trust::labels::{Level, Source};
use crate::trust::proposal::{Proposal, ProposalRecord, ProposedChange};
use crate::trust::record::{DRAFTS, REF_PREFIX, ReplacedSkill, TrustRecord, ref_name};

const LONGEST_DRAFT_NAME: usize = 48;
/// A proposal names no more of the entries that made it.
const MOST_ENTRIES: usize = 20;

/// The change that takes some deviations back.
#[derive(Debug)]
pub struct TakeBack {
    /// For [`Undo::amend`](ledger_core::Undo::amend).
    pub change: Amendment,
    /// For each deviation, the `drafts:NAME` that keeps it. A blocked skill is held instead, and has none.
    pub drafts: Vec<Option<String>>,
}

/// `deviations` are of one root, and either all or none of them are of blocked skills.
pub async fn take_back(ledger: &Ledger, state: &State, deviations: &[&Deviation]) -> Result<TakeBack> {
    let Some(first) = deviations.first() else {
        return Ok(TakeBack { change: Amendment::default(), drafts: Vec::new() });
    };
    let mut change = match first.rule {
        Rule::Blocked => Amendment::new(action::BLOCK, &first.root).summary("it had come back"),
        Rule::Locked | Rule::NewInLockedRoot => {
            Amendment::new(action::TAKE_BACK, &first.root).summary("kept as a draft")
        }
    };
    let mut names = DraftNames::of(state);
    let mut drafts = Vec::new();
    let mut from = Tree::new();
    let mut to = Tree::new();
    for deviation in deviations {
        from.add_all(&deviation.as_on_disk(&deviation.found));
        from.add_all(&folders_above(deviation, Side::Added));
        to.add_all(&with_additions(deviation.wanted.clone(), &deviation.as_on_disk(&deviation.staying)));
        to.add_all(&folders_above(deviation, Side::Removed));

        // The plan is stale once someone has approved another version, or has lifted the lock.
        let version = format!("{VERSIONS}{}", deviation.name());
        change = change.set_ref(state, &version, state.get_ref(&version).cloned());
        if deviation.rule == Rule::Blocked {
            change = hold_again(ledger, state, deviation, change);
            drafts.push(None);
        } else {
            let draft = names.for_place(&deviation.root, &deviation.path)?;
            change = keep_as_draft(ledger, state, deviation, &draft, change).await?;
            drafts.push(Some(draft.full_name()));
        }
    }
    // A folder that is there already is no part of the change, whoever made it again.
    for (path, node) in state.tree(&first.root).iter().filter(|(_, node)| node.is_dir()) {
        if to.get(path).is_some() && from.get(path).is_none() {
            from.set(path, Some(node.clone()));
        }
    }
    Ok(TakeBack { change: change.about(&first.path.to_lossy()).files(from, to), drafts })
}

#[derive(Clone, Copy)]
enum Side {
    Added,
    Removed,
}

/// The category folders that came or went with the change. One that came goes again only if it is empty by then.
fn folders_above(deviation: &Deviation, side: Side) -> Tree {
    let path = match side {
        Side::Added => deviation.moved_to.as_ref().unwrap_or(&deviation.path),
        Side::Removed => &deviation.path,
    };
    let mut folders = Tree::new();
    for change in deviation.entries.iter().flat_map(Entry::changes) {
        let folder = match (side, change.before, change.after) {
            (Side::Added, None, Some(node)) | (Side::Removed, Some(node), None) => node,
            _ => continue,
        };
        if folder.is_dir() && change.path != *path && path.is_within(&change.path) {
            folders.set(&change.path, Some(folder));
        }
    }
    folders
}

/// The files that were blocked at first stay the held ones, since nothing else may keep them. The copy that came back is the
/// last version of a deleted skill.
fn hold_again(ledger: &Ledger, state: &State, deviation: &Deviation, change: Amendment) -> Amendment {
    let skill = Skill::live(&deviation.root, deviation.path.clone());
    let mut record = TrustRecord::of(state, &skill).unwrap_or_default();
    let mut change = change;
    if record.held.is_none() {
        let list = ledger.list_of_files(&deviation.root, &deviation.found);
        record.held = Some(Digest::of(&list));
        change = change.with_blob(list);
    }
    change.set_ref(state, &ref_name(&skill), Some(record.to_ref()))
}

async fn keep_as_draft(
    ledger: &Ledger,
    state: &State,
    deviation: &Deviation,
    draft: &Skill,
    change: Amendment,
) -> Result<Amendment> {
    let root = &deviation.root;
    let earlier = TrustRecord::of(state, draft).unwrap_or_default();
    let earlier_files = match &earlier.held {
        Some(list) => read_tree(ledger, list).await.unwrap_or_default(),
        None => Tree::new(),
    };
    let mut proposed = deviation.as_on_disk(&without_staying_files(deviation));
    let left: Vec<_> = deviation.staying_files().iter().map(StoredPath::of).collect();
    if let Some(mended) = mended_files(state, &earlier, deviation, &proposed)? {
        let list = ledger.list_of_files(root, &with_additions(earlier_files, &mended));
        let mut proposal = earlier.proposal.clone();
        if let Some(proposal) = &mut proposal {
            // Whoever only moves the file away has written nothing of the draft.
            if !mended.is_empty() {
                proposal.about = with_second_author(&proposal.about, describe(deviation));
            }
            let mut all_left = proposal.left_files()?;
            all_left.extend(deviation.staying_files());
            all_left.sort();
            all_left.dedup();
            proposal.left = all_left.iter().map(StoredPath::of).collect();
        }
        let record = TrustRecord { held: Some(Digest::of(&list)), proposal, ..earlier };
        return Ok(change.with_blob(list).set_ref(state, &ref_name(draft), Some(record.to_ref())));
    }
    if deviation.adds_to_a_draft || goes_on_with_the_new_skill_of(&earlier, &earlier_files, deviation) {
        proposed = with_additions(earlier_files, &proposed);
    } else if has_only_folders(&proposed) {
        proposed = Tree::new();
    } else if deviation.moved_to.is_none() {
        keep_proposed_gitignore(&mut proposed, &earlier_files, deviation)?;
    }
    let proposed_list = ledger.list_of_files(root, &proposed);
    let base_list = ledger.list_of_files(root, &deviation.wanted);
    let record = TrustRecord {
        level: if earlier.level == Level::Blocked { Level::Blocked } else { Level::Quarantined },
        source: Source::Local,
        held: Some(Digest::of(&proposed_list)),
        replaces: Some(ReplacedSkill {
            root: root.clone(),
            path: deviation.path.to_string(),
            tree: Digest::of(&base_list),
        }),
        proposal: Some(ProposalRecord {
            about: describe(deviation),
            path: StoredPath::of(&deviation.path),
            destination: deviation.moved_to.as_ref().map(StoredPath::of),
            except: deviation.except.clone(),
            approved: deviation.approved.filter(|_| !left.is_empty()),
            left,
        }),
        ..TrustRecord::default()
    };
    Ok(change.with_blob(proposed_list).with_blob(base_list).set_ref(state, &ref_name(draft), Some(record.to_ref())))
}

/// `Some` if all that has changed in a locked skill are the files which had stayed beside its `draft`. They amend that draft
/// rather than replace it. One that was only moved away is not among the result.
fn mended_files(state: &State, draft: &TrustRecord, deviation: &Deviation, proposed: &Tree) -> Result<Option<Tree>> {
    let Some(earlier) = &draft.proposal else { return Ok(None) };
    let mut left = earlier.left_files()?;
    // A redacted content that came later, and by itself, caused no take-back that could have noted its file.
    for change in deviation.entries.iter().flat_map(Entry::changes) {
        if change.before.is_some_and(|node| is_redacted(state, &node)) {
            left.push(change.path);
        }
    }
    let mut changes = deviation.wanted.diff(proposed);
    changes.retain(|change| !only_adds_a_folder(change) || is_to_a_left_file(change, &left));
    let is_mending = deviation.rule == Rule::Locked
        && deviation.approved == earlier.approved
        && deviation.moved_to.is_none()
        && earlier.destination.is_none()
        && !changes.is_empty()
        && changes.iter().all(|change| is_to_a_left_file(change, &left));
    if !is_mending {
        return Ok(None);
    }
    let mut mended = Tree::new();
    for change in changes.iter().filter(|change| change.after.as_ref().is_some_and(|node| !node.is_dir())) {
        for path in change.path.ancestors_and_self() {
            mended.set(&path, proposed.get(&path).cloned());
        }
    }
    Ok(Some(mended))
}

/// Whether a skill that is new in a locked root is more of the one that waits as `draft`. It is if the same session has only
/// written its `SKILL.md` again, and if part of it has had to stay for the sake of a redacted content.
fn goes_on_with_the_new_skill_of(draft: &TrustRecord, files_of_draft: &Tree, deviation: &Deviation) -> bool {
    let Some(earlier) = &draft.proposal else { return false };
    let session = deviation.entries.first().and_then(Entry::session);
    let is_its_author = session.is_some() && earlier.about.session.as_deref() == session;
    let is_incomplete = !earlier.left.is_empty() || !files_of_draft.could_be_skill(&deviation.path);
    deviation.rule == Rule::NewInLockedRoot
        && earlier.about.change == ProposedChange::Create
        && (is_incomplete || (is_its_author && deviation.found.files().count() == 1))
}

/// A writer that has changed a `.gitignore` relies on it for the secret that it writes next. A draft without it would have
/// that secret uploaded.
fn keep_proposed_gitignore(proposed: &mut Tree, earlier: &Tree, deviation: &Deviation) -> Result<()> {
    let path = deviation.path.join(".gitignore")?;
    let is_unchanged_now = proposed.get(&path) == deviation.wanted.get(&path);
    let adds_a_file = proposed.files().any(|(file, _)| deviation.wanted.get(file).is_none());
    if let Some(node) = earlier.get(&path).filter(|_| is_unchanged_now && adds_a_file) {
        proposed.set(&path, Some(node.clone()));
    }
    Ok(())
}

/// The author is that of the newest entry. With a second author, that is not the whole truth.
fn describe(deviation: &Deviation) -> Proposal {
    let nobody = Entry::default();
    let newest = deviation.entries.first().unwrap_or(&nobody);
    let is_in_doubt = |entry: &Entry| {
        entry.is_uncertain() || entry.actor != newest.actor || entry.top_session() != newest.top_session()
    };
    Proposal {
        root: deviation.root.clone(),
        skill: deviation.path.to_string(),
        change: if deviation.adds_to_a_draft { ProposedChange::Create } else { deviation.change() },
        moved_to: deviation.moved_to.as_ref().map(RelPath::to_string),
        actor: newest.actor.clone(),
        agent: newest.agent().map(String::from),
        session: newest.session().map(String::from),
        uncertain: deviation.entries.iter().any(is_in_doubt),
        entries: deviation.entries.iter().take(MOST_ENTRIES).map(|entry| entry.id.clone()).collect(),
    }
}

/// A proposal has room for one name. It gets that of the author whom a reviewer has more reason to doubt, and between
/// equals the later one.
fn with_second_author(first: &Proposal, second: Proposal) -> Proposal {
    let doubt = |author: &Proposal| match author.actor {
        Actor::User => 0,
        Actor::Unknown => 1,
        _ => 2,
    };
    let named = if doubt(&second) >= doubt(first) { &second } else { first };
    let mut entries = second.entries.clone();
    entries.extend(first.entries.iter().filter(|id| !second.entries.contains(id)).cloned());
    entries.truncate(MOST_ENTRIES);
    let is_one_author = first.actor == second.actor && first.session == second.session;
    Proposal {
        change: first.change,
        uncertain: first.uncertain || second.uncertain || !is_one_author,
        entries,
        ..named.clone()
    }
}

/// The names that drafts have, and which of them is the proposal for each `root:path`.
struct DraftNames {
    taken: BTreeSet<String>,
    names_by_place: BTreeMap<String, String>,
}

impl DraftNames {
    fn of(state: &State) -> Self {
        let mut names = Self { taken: BTreeSet::new(), names_by_place: BTreeMap::new() };
        for (name, saved) in state.refs(&format!("{REF_PREFIX}{DRAFTS}:")) {
            if let Some(proposal) = TrustRecord::from_ref(saved).proposal {
                names.names_by_place.insert(proposal.about.name(), name.into());
            }
            names.taken.insert(name.into());
        }
        names
    }

    /// The draft that already waits for this place, or else a new one with the shortest name that is free.
    fn for_place(&mut self, root: &str, path: &RelPath) -> Result<Skill> {
        let place = place_name(root, path);
        if let Some(name) = self.names_by_place.get(&place) {
            return Ok(Skill::live(DRAFTS, RelPath::new(name)?));
        }
        let long = plain_name(&format!("{root}-{}", path.to_lossy()));
        let short = plain_name(&String::from_utf8_lossy(path.name()));
        let numbered = (2..).map(|number| format!("{long}-{number}"));
        let mut candidates = [short, long.clone()].into_iter().chain(numbered);
        let name = candidates.find(|name| !name.is_empty() && !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        Ok(Skill::live(DRAFTS, RelPath::new(name)?))
    }
}

/// A draft's name goes into commands and into messages for a model, so it keeps nothing that either could take for more.
fn plain_name(wish: &str) -> String {
    let plain = wish.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
    let short: String = plain.trim_start_matches(['-', '.']).chars().take(LONGEST_DRAFT_NAME).collect();
    short.trim_end_matches(['-', '.']).into()
}
