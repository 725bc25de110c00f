//! Links that lead out of every root. The ledger records a link's text; what it leads to needs a root of its own.

use std::path::Path;

use ledger_agents::holds_skills;
use ledger_core::{RelPath, Tree, is_archived, is_manifest_name};
use ledger_fs::sys::path_in;
use ledger_fs::{Config, Root, is_in_a_package_store};

use super::candidates::{Candidate, Consent, wanted_and_outermost};

/// How far below a link's target a skill is looked for: a category, and a skill in it.
const DEPTH: usize = 2;

/// Like [`targets_outside_the_roots`], without those that a person has removed.
pub(crate) fn untracked_targets<'a>(
    config: &Config,
    roots: impl IntoIterator<Item = (&'a Root, &'a Tree)>,
) -> Vec<Candidate> {
    wanted_and_outermost(config, targets_outside_the_roots(config, roots))
}

/// What the links in these roots lead to, where that is in no root. Each root is given with what it holds.
pub(super) fn targets_outside_the_roots<'a>(
    config: &Config,
    roots: impl IntoIterator<Item = (&'a Root, &'a Tree)>,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (root, tree) in roots {
        for (link, _) in tree.iter().filter(|(path, node)| node.is_link() && !is_archived(path)) {
            candidates.extend(target_of(config, root, link));
        }
    }
    candidates
}

fn target_of(config: &Config, holder: &Root, link: &RelPath) -> Option<Candidate> {
    let on_disk = path_in(&holder.path, link);
    let target = on_disk.canonicalize().ok()?;
    if !on_disk.is_symlink() || config.find_place(&target).is_some() || !(target.is_dir() || target.is_file()) {
        return None;
    }
    // What an instruction file or folder leads to is kept like one: file by file, and on this machine.
    let is_partial = holder.terms.is_partial() || target.is_file();
    let folder = if target.is_dir() { target.as_path() } else { target.parent()? };
    let is_package = is_in_a_package_store(folder);

    // The folders of a package store are named by hashes, and a `SKILL.md` says nothing of its skill.
    let name = if is_manifest_name(link.name()) {
        format!("{}.md", String::from_utf8_lossy(link.parent().name()))
    } else if is_package {
        String::from_utf8_lossy(link.name()).into()
    } else {
        target.file_name()?.to_string_lossy().into()
    };
    let mut root = if is_partial { Root::of_one_name(&target, &name) } else { Root::at(&target, &name) }.ok()?;
    // The path through the holder's own link stays the same from one generation of a package store to the next.
    let reached_by = match &holder.terms.via {
        Some(via) if holder.subject() == holder.path => path_in(via, link),
        _ => on_disk,
    };
    if is_package {
        root.terms.is_package = true;
        root.terms.via = Some(reached_by.clone());
    }
    root.terms.project = holder.terms.project.clone().filter(|project| target.starts_with(project));
    root.terms.is_unadopted = holder.terms.is_unadopted;
    let consent = consent_for(holder, link, &target);
    Some(Candidate {
        root,
        owner: format!("linked from {}:{link}", holder.name),
        reached_by,
        consent,
        is_standard: false,
    })
}

/// A link to some unrelated folder, such as a home, must not draw all of that into the ledger.
fn consent_for(holder: &Root, link: &RelPath, target: &Path) -> Consent {
    let is_a_skill = if target.is_dir() { holds_skills(target, 0) } else { is_manifest_name(link.name()) };
    let is_an_instruction = holder.terms.is_partial() && (target.is_file() || link.parent().is_root());
    let is_plausible = is_a_skill || is_an_instruction || holds_skills(target, DEPTH);
    let is_somebody_elses = holder.terms.is_plugin || holder.terms.is_of_an_unadopted_project();
    let stays_in_its_project = holder.terms.project.as_ref().is_some_and(|project| target.starts_with(project));
    if !is_somebody_elses && is_a_skill {
        Consent::NotNeeded
    } else if is_plausible && (!is_somebody_elses || stays_in_its_project) {
        Consent::General
    } else {
        Consent::ByName
    }
}
