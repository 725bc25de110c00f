//! The first sight of a root, and the terms on which it is tracked.
//!
//! A root that stays on this machine has the ref `local/<root>`. The log thus knows of it even after the root has been
//! removed from the config, and on other machines.

use serde_json::json;

use super::Ledger;
use crate::backend::RootRules;
use crate::difference::Difference;
use crate::plan::describe::baseline;
use crate::{Digest, Entry, Origin, Ref, State, Tree};

const LOCAL: &str = "local/";
const PARTIAL: &str = "partial/";
const LOCAL_ROOT: &str = "local_root";
/// On a baseline: its skills are not approved by being there.
const UNAPPROVED: &str = "unapproved";
/// The agent Zeph keeps its unreviewed drafts in a folder of this name.
const ZEPH_QUARANTINE: &str = "_quarantine";
/// A baseline that is repeated lists each path twice, and takes at most this many to a line.
const PATHS_PER_LINE: usize = 200;

impl Entry {
    /// Whether the entry's root stayed on this machine when the entry was made. All its files are then marked as local,
    /// which release 0.1.0 honours, though they are no secrets.
    #[doc(hidden)]
    pub fn is_of_a_local_root(&self) -> bool {
        self.extra.contains_key(LOCAL_ROOT)
    }

    pub(super) fn set_of_a_local_root(&mut self) {
        self.extra.insert(LOCAL_ROOT.into(), true.into());
    }

    /// The roots whose contents may leave the machine from this entry on.
    pub(super) fn roots_made_fit_for_upload(&self) -> impl Iterator<Item = &str> {
        self.refs.iter().filter(|(_, value)| value.is_none()).filter_map(|(name, _)| name.strip_prefix(LOCAL))
    }

    pub(crate) fn is_unapproved_baseline(&self) -> bool {
        self.extra.contains_key(UNAPPROVED)
    }
}

impl State {
    /// Whether the contents of `root` were to stay on the machine that recorded them.
    #[doc(hidden)]
    pub fn is_local_root(&self, root: &str) -> bool {
        self.refs.contains_key(&ref_name(root))
    }

    /// Whether `root` held single files when it was first recorded.
    #[doc(hidden)]
    pub fn is_partial_root(&self, root: &str) -> bool {
        self.refs.contains_key(&format!("{PARTIAL}{root}"))
    }

    /// The names that the partial root `root` tracked when it was last recorded.
    #[doc(hidden)]
    pub fn names_of_partial_root(&self, root: &str) -> Vec<String> {
        let listed = self.get_ref(&format!("{PARTIAL}{root}")).and_then(|names| names.value.as_array());
        listed.into_iter().flatten().filter_map(|name| name.as_str()).map(String::from).collect()
    }

    /// Whether `root` holds nothing, and nothing that was deleted from it can come back.
    #[doc(hidden)]
    pub fn has_nothing_of(&self, root: &str) -> bool {
        self.tree(root).is_empty() && self.deletions().all(|deletion| deletion.root != root)
    }

    /// Whether `root` was found by itself, and no person has asked for it since.
    #[doc(hidden)]
    pub fn is_unadopted_root(&self, root: &str) -> bool {
        self.get_ref(&ref_name(root)).is_some_and(|terms| terms.value["adopted"] == false)
    }

    /// The root whose files are in `list`, one of the trees of the ref `name`, if that root is a local one.
    pub(super) fn local_root_of_list<'a>(&self, name: &'a str, value: &'a Ref, list: &Digest) -> Option<&'a str> {
        let root = match name.strip_prefix("trust/") {
            Some(skill) => skill.split_once(':')?.0,
            // A snapshot has a list for each root.
            None => value.value["trees"].as_object()?.iter().find(|(_, tree)| **tree == list.to_string())?.0,
        };
        if self.is_local_root(root) { Some(root) } else { None }
    }
}

fn ref_name(root: &str) -> String {
    format!("{LOCAL}{root}")
}

fn ref_for(rules: RootRules) -> Option<Ref> {
    if rules.is_local { Some(Ref::new(json!({"adopted": !rules.is_unadopted}))) } else { None }
}

impl Ledger {
    /// How `root` differs between two moments, skill by skill or file by file as its rules say.
    pub(super) fn difference<'a>(&self, root: &'a str, before: &'a Tree, after: &'a Tree) -> Difference<'a> {
        if self.tree.rules(root).is_partial {
            Difference::of_files(root, before, after)
        } else {
            Difference::new(root, before, after)
        }
    }

    /// The entries for the first sight of `root`, which holds `tree`.
    pub(super) fn baseline(&self, root: &str, tree: &Tree, origin: &Origin) -> Vec<Entry> {
        let rules = self.tree.rules(root);
        let mut entries = baseline(self.difference(root, &Tree::new(), tree), origin);
        for entry in &mut entries {
            if rules.is_unadopted || entry.skill.split('/').any(|folder| folder == ZEPH_QUARANTINE) {
                entry.extra.insert(UNAPPROVED.into(), true.into());
            }
        }
        if let (Some(first), Some(local)) = (entries.first_mut(), ref_for(rules)) {
            first.refs.insert(ref_name(root), Some(local));
        }
        if let Some(first) = entries.first_mut().filter(|_| rules.is_partial) {
            first.refs.insert(format!("{PARTIAL}{root}"), Some(Ref::new(self.tree.tracked_names(root))));
        }
        entries
    }

    /// If `root` has been adopted, or made fit for upload, since its baseline: that baseline again, as the root is now.
    /// Its entries change no path. They list each on both sides, so that the skills are approved and a sync sends them.
    pub(super) fn baseline_on_new_terms(&self, state: &State, root: &str, origin: &Origin) -> Vec<Entry> {
        let terms = ref_for(self.tree.rules(root));
        if !state.trees.contains_key(root) || state.get_ref(&ref_name(root)) == terms.as_ref() {
            return Vec::new();
        }
        let mut entries = Vec::new();
        for whole in self.baseline(root, state.tree(root), origin) {
            let blank = Entry { after: Vec::new(), refs: Default::default(), ..whole.clone() };
            if whole.after.is_empty() {
                entries.push(blank.clone());
            }
            for items in whole.after.chunks(PATHS_PER_LINE) {
                entries.push(Entry { before: items.to_vec(), after: items.to_vec(), ..blank.clone() });
            }
        }
        // The ref comes last, so that after a crash all of this is done again.
        if let Some(last) = entries.last_mut() {
            last.refs.insert(ref_name(root), terms);
        }
        entries
    }

    /// If the names that a partial root tracks have changed: an empty baseline, which gives the log the new ones.
    pub(super) fn baseline_of_new_names(&self, state: &State, root: &str, origin: &Origin) -> Vec<Entry> {
        let names = self.tree.tracked_names(root);
        if names.is_empty() || !state.has_root(root) || state.names_of_partial_root(root) == names {
            return Vec::new();
        }
        let origin = origin.clone().with("message", format!("now tracks {}", names.join(", ")));
        self.baseline(root, &Tree::new(), &origin)
    }

    /// Like [`Tree::to_blob`], for files of `root`. Those of a local root are marked, or release 0.1.0 would upload them.
    #[doc(hidden)]
    pub fn list_of_files(&self, root: &str, files: &Tree) -> bytes::Bytes {
        let is_local = self.tree.rules(root).is_local;
        let mut items = files.to_items();
        for item in &mut items {
            item.local = is_local && item.digest().is_some();
        }
        serde_json::to_vec(&items).unwrap_or_default().into()
    }

    /// The roots that a new skill may go to when none is named.
    #[doc(hidden)]
    pub fn usual_roots(&self) -> Vec<String> {
        let mut with_skills = self.tree.roots();
        with_skills.retain(|root| !self.tree.rules(root).is_partial);
        let usual: Vec<_> = with_skills.iter().filter(|root| !self.tree.rules(root).is_secondary).cloned().collect();
        if usual.is_empty() { with_skills } else { usual }
    }
}
