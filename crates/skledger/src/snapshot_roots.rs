//! Which root here each root of an imported snapshot stands for, and what counts as a difference from it.
//!
//! A project's root is named after the project's folder, which another checkout may call otherwise. It is the same
//! root if it is the same agent's folder in the project.

use ledger_core::{Node, Roots, Tree};
use ledger_fs::{Root, Store};

use crate::handle::Skledger;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guessing {
    /// Only within the project that the command is run in.
    ProjectsOnly,
    /// Also pairs the last root of each side. For a comparison, where a wrong guess does no harm.
    LastPairToo,
}

/// Renames the roots of `snapshot` to those that they are here.
pub(crate) fn match_roots(skledger: &Skledger, store: &Store, snapshot: &mut Roots, guessing: Guessing) {
    let project = skledger.current_project();
    let is_in_this_project = |root: &Root| project.as_ref().is_some_and(|project| project.holds(&root.path));
    let unmatched_here = |snapshot: &Roots| -> Vec<&Root> {
        store.config().roots().iter().filter(|root| !snapshot.contains_key(&root.name)).collect()
    };
    let rename = |snapshot: &mut Roots, name: &str, root: &Root| {
        if let Some(tree) = snapshot.remove(name) {
            skledger.note(format!("the snapshot's root {name} is taken to be {}", root.name));
            snapshot.insert(root.name.clone(), tree);
        }
    };

    for name in Vec::from_iter(snapshot.keys().cloned()) {
        let Some(agent) = agent_in_name(&name) else { continue };
        let mut alike = unmatched_here(snapshot);
        alike.retain(|root| !root.terms.is_plugin && agent_in_name(&root.name) == Some(agent));
        let namesake = store.config().roots().iter().find(|root| root.name == name);
        // One store may track several checkouts. The one that the command is run in is meant.
        if guessing == Guessing::ProjectsOnly || namesake.is_some() || alike.iter().any(|root| is_in_this_project(root))
        {
            alike.retain(|root| is_in_this_project(root));
        }
        let is_settled = namesake.is_some_and(|root| root.terms.project.is_none() || is_in_this_project(root));
        if !is_settled && let [only] = alike[..] {
            rename(snapshot, &name, only);
        }
    }

    let mut here = unmatched_here(snapshot);
    here.retain(|root| !root.terms.is_local() && !root.terms.is_plugin && !root.is_still_awaited());
    let is_unmatched = |(name, tree): &(&String, &Tree)| !tree.is_empty() && store.config().root(name).is_err();
    let there: Vec<String> = snapshot.iter().filter(is_unmatched).map(|(name, _)| name.clone()).collect();
    if let (Guessing::LastPairToo, [name], [root]) = (guessing, &there[..], &here[..]) {
        rename(snapshot, name, root);
    }
}

/// The `claude` of `app-claude`, and of `app-claude-2`.
fn agent_in_name(name: &str) -> Option<&str> {
    let (rest, last) = name.rsplit_once('-')?;
    if last.parse::<u32>().is_ok() {
        return agent_in_name(rest);
    }
    if last == "agents" || ledger_agents::Agent::named(last).is_some() { Some(last) } else { None }
}

/// Makes a snapshot comparable with the `present` files. An `imported` one is from another checkout, with its own
/// umask and without empty folders, so only contents and the executable bit count. Returns the roots that only one
/// side has.
pub(crate) fn make_comparable(
    skledger: &Skledger,
    store: &Store,
    snapshot: &mut Roots,
    present: &mut Roots,
    is_imported: bool,
) -> Vec<String> {
    if is_imported {
        match_roots(skledger, store, snapshot, Guessing::LastPairToo);
        for tree in snapshot.values_mut().chain(present.values_mut()) {
            *tree = as_git_keeps_it(tree);
        }
    }
    // Roots come by themselves as agents visit projects, and that is no drift.
    for root in store.config().roots().iter().filter(|root| !snapshot.contains_key(&root.name)) {
        let is_of_another_checkout = is_imported
            && root.terms.project.is_some()
            && !skledger.current_project().is_some_and(|project| project.holds(&root.path));
        if root.terms.is_local() || root.is_still_awaited() || is_of_another_checkout {
            present.remove(&root.name);
        }
    }
    snapshot.retain(|root, tree| !tree.is_empty() || present.contains_key(root));
    crate::roots::add_missing_roots_as_empty(snapshot, present)
}

fn as_git_keeps_it(tree: &Tree) -> Tree {
    const OWNER_MAY_RUN: u32 = 0o100;
    let mut files = Tree::new();
    for (path, node) in tree.iter() {
        match node {
            Node::File { sha256, mode } => {
                let mode = mode.map(|mode| if mode & OWNER_MAY_RUN == 0 { 0o644 } else { 0o755 });
                files.set(path, Some(Node::File { sha256: *sha256, mode }));
            }
            Node::Link { .. } => files.set(path, Some(node.clone())),
            Node::Dir { .. } => {}
        }
    }
    files.clone().with_folders().unwrap_or(files)
}
