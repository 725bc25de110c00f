//! The quick part of most scans: finds the skills that are just as the stat cache has them.
//!
//! That takes one `stat` for each path, and opens and builds nothing. The walk that follows passes these skills by.

use std::sync::{Mutex, PoisonError};

use ledger_core::{Digest, Node, RelPath, is_clutter};

use super::stat_cache::{Known, Listing};
use crate::patterns::{PYTHON_ENVIRONMENT_FILE, is_hermes_bookkeeping, is_tool_folder};
use crate::sys::Handle;

/// A skill in the cache, with the way to it from the root.
struct CachedSkill<'a, 'b> {
    route: Vec<u8>,
    listing: &'a mut Listing<'b>,
}

/// Sets [`Listing::unchanged_paths`] for each such skill below `root`, whose listing is `top`. No pattern may be in force.
pub(super) fn mark(root: &Handle, top: &mut Listing, max_file_bytes: u64, threads: usize) {
    let mut skills = Vec::new();
    gather_skills(top, &[], &mut skills);
    let waiting = Mutex::new(skills.into_iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        let mut route = Vec::new();
        while let Some(skill) = next() {
            route.clone_from(&skill.route);
            skill.listing.unchanged_paths = count_if_unchanged(root, &mut route, skill.listing, max_file_bytes);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // Without a thread, this one does its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

fn gather_skills<'a, 'b>(folder: &'a mut Listing<'b>, route: &[u8], skills: &mut Vec<CachedSkill<'a, 'b>>) {
    for child in &mut folder.children {
        let Known::Dir(listing) = &mut child.known else { continue };
        let route = if route.is_empty() { child.name.to_vec() } else { [route, b"/", &child.name].concat() };
        if is_tool_folder(&child.name) || is_hermes_bookkeeping(&route) {
            continue;
        }
        if listing.has_manifest() {
            skills.push(CachedSkill { route, listing });
        } else {
            gather_skills(listing, &route, skills);
        }
    }
}

/// How many paths lie below the folder at `route`, or `None` at the first that is not as `listing` has it, or that
/// needs the rules for what is left out. `route` is reused for those paths.
///
/// A link on the way could lead such a `stat` elsewhere. But the walk comes only to folders that are really there.
fn count_if_unchanged(root: &Handle, route: &mut Vec<u8>, listing: &Listing, max_file_bytes: u64) -> Option<usize> {
    if root.stat_child(route).ok()? != listing.stat? {
        return None;
    }
    let route_length = route.len();
    let mut count = listing.children.len();
    for child in &listing.children {
        if *child.name == *PYTHON_ENVIRONMENT_FILE.as_bytes() || is_tool_folder(&child.name) || is_clutter(&child.name)
        {
            return None;
        }
        route.truncate(route_length);
        route.push(b'/');
        route.extend_from_slice(&child.name);
        match &child.known {
            Known::File(stat, _) if stat.size <= max_file_bytes && root.stat_child(route).ok()? == *stat => {}
            Known::Dir(inner) => count += count_if_unchanged(root, route, inner, max_file_bytes)?,
            Known::File(..) | Known::Nothing => return None,
        }
    }
    Some(count)
}

/// Adds the unchanged `skill` and all that it holds to `nodes`, from the listing `top` of its root.
pub(super) fn add_nodes(top: &Listing, skill: &RelPath, nodes: &mut Vec<(RelPath, Node)>) {
    if let Some(listing) = skill.segments().try_fold(top, |folder, name| folder.listing_of(name)) {
        add_folder(listing, skill.clone(), nodes);
    }
}

fn add_folder(listing: &Listing, path: RelPath, nodes: &mut Vec<(RelPath, Node)>) {
    nodes.push((path.clone(), Node::Dir { mode: listing.stat.map(|stat| stat.permissions()) }));
    for child in &listing.children {
        let Ok(child_path) = path.join(&child.name) else { continue };
        match &child.known {
            Known::File(stat, digest) => {
                nodes.push((
                    child_path,
                    Node::File { sha256: Digest::from_bytes(*digest), mode: Some(stat.permissions()) },
                ));
            }
            Known::Dir(inner) => add_folder(inner, child_path, nodes),
            Known::Nothing => {}
        }
    }
}
