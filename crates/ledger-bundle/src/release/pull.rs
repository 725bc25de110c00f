//! Installs a release in a root, and keeps the edits that were made there.
//!
//! The ref `installed/<root>/<name>` keeps the trees that the last pulls brought, newest first. A pull is
//! a change from what the root had from the bundle to the new release, and the ledger merges it like any undo.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Amendment, Digest, Error, Ledger, Node, Ref, RelPath, Result, State, Tree, Undo, action};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Release, Releases};
use crate::bundle::Bundle;
use crate::name::check_name;
use crate::packed::Packed;
use crate::spec::{BundleKind, InvalidSubAgents};

const INSTALLED_PREFIX: &str = "installed/";
const PULLS_REMEMBERED: usize = 10;

/// How a host takes a bundle when a pull does not say. It is the ref `subscription/<name>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subscription {
    /// Without one, the default channel.
    pub channel: Option<String>,
    /// Without one, the root that has it, or the only root.
    pub root: Option<String>,
}

impl Subscription {
    /// As `state` has it for the bundle `name`.
    pub fn of(state: &State, name: &str) -> Self {
        state.get_ref(&Self::ref_name(name)).and_then(|saved| Self::deserialize(&saved.value).ok()).unwrap_or_default()
    }

    /// Without a `channel`, it stays as it is.
    pub fn choose_channel(&mut self, channel: Option<String>) {
        if let Some(channel) = channel {
            self.channel = if channel == Release::DEFAULT_CHANNEL { None } else { Some(channel) };
        }
    }

    /// The name of its ref.
    pub fn ref_name(bundle: &str) -> String {
        format!("subscription/{bundle}")
    }

    /// The default needs no ref.
    pub fn to_ref(&self) -> Option<Ref> {
        if *self == Self::default() { None } else { Some(Ref::new(json!(self))) }
    }
}

/// A release that has been fetched, and the change that installs it.
pub struct Incoming {
    /// It merges local edits, or they refuse it.
    pub change: Amendment,
    /// The release's files, where they go in the root.
    pub files: Tree,
    /// Has their contents.
    pub contents: Arc<dyn BlobStore>,
    /// The root as it is.
    pub present: Tree,
}

impl std::fmt::Debug for Incoming {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Incoming").finish_non_exhaustive()
    }
}

impl Release {
    fn installed_ref(&self, root: &str) -> String {
        format!("{INSTALLED_PREFIX}{root}/{}", self.name)
    }

    /// The files of the last pull of this bundle into `root` that are not as it brought them.
    pub async fn local_edits(&self, ledger: &Ledger, root: &str) -> Result<Vec<RelPath>> {
        let state = ledger.state().await?;
        let ref_name = self.installed_ref(root);
        let Some(last_pull) = state.get_ref(&ref_name).and_then(|installed| installed.trees.first()) else {
            return Ok(Vec::new());
        };
        let pulled = read_tree(ledger, last_pull, &ref_name).await?;
        let mut edited = Vec::new();
        for change in pulled.diff(&current_tree(ledger, root).await?) {
            if change.before.is_some_and(|node| !node.is_dir()) {
                edited.push(change.path);
            }
        }
        Ok(edited)
    }

    /// The roots into which this very release was the last of its name to be pulled.
    pub fn installed_in(&self, state: &State) -> Vec<String> {
        let suffix = format!("/{}", self.name);
        let mut roots = Vec::new();
        for (root_and_name, installed) in state.refs(INSTALLED_PREFIX) {
            if let Some(root) = root_and_name.strip_suffix(&suffix)
                && installed.value["sha256"] == json!(self.sha256)
                && installed.value["version"] == self.version
            {
                roots.push(root.into());
            }
        }
        roots
    }

    /// The roots into which some release of the bundle `name` was pulled.
    #[doc(hidden)]
    pub fn roots_with_bundle(state: &State, name: &str) -> Vec<String> {
        let installed = state.refs(INSTALLED_PREFIX).filter_map(|(root_and_name, _)| root_and_name.split_once('/'));
        installed.filter(|(_, own)| *own == name).map(|(root, _)| root.into()).collect()
    }

    /// The newest version of each bundle that some root has from its last pull.
    #[doc(hidden)]
    pub fn versions_installed(state: &State) -> BTreeMap<String, u64> {
        let mut versions = BTreeMap::new();
        for (root_and_name, installed) in state.refs(INSTALLED_PREFIX) {
            if let (Some((_, name)), Some(version)) =
                (root_and_name.split_once('/'), installed.value["version"].as_u64())
            {
                let newest: &mut u64 = versions.entry(name.into()).or_default();
                *newest = version.max(*newest);
            }
        }
        versions
    }

    /// The digest that this version had, if release 0.1.0 has installed it. A later release pins the digest
    /// elsewhere, for that bucket alone, and marks the ref as `pinned`.
    #[doc(hidden)]
    pub fn digest_installed_without_a_pin(&self, state: &State) -> Option<Digest> {
        let suffix = format!("/{}", self.name);
        let mut installed =
            state.refs(INSTALLED_PREFIX).filter(|(name, _)| name.ends_with(&suffix)).map(|(_, saved)| &saved.value);
        installed.find(|value| value["version"] == self.version && value.get("pinned").is_none())?["sha256"]
            .as_str()?
            .parse()
            .ok()
    }

    /// The digests of the trees that other bundles last brought into `root`.
    fn last_pulls_of_others(&self, state: &State, root: &str) -> Vec<Digest> {
        let mut digests = Vec::new();
        for (root_and_name, installed) in state.refs(INSTALLED_PREFIX) {
            if let Some((its_root, name)) = root_and_name.split_once('/')
                && its_root == root
                && name != self.name
                && let Some(last_pull) = installed.trees.first()
            {
                digests.push(*last_pull);
            }
        }
        digests
    }
}

impl Releases {
    /// Fetches `release`, and returns the change that installs it in `root` of `ledger`: a set of
    /// skills as it is, one skill under its own name, an agent or a nameless skill under the bundle's. Local edits are
    /// merged, or they refuse it.
    pub async fn pull(&self, release: &Release, ledger: &Ledger, root: &str) -> Result<Undo> {
        Ok(Undo::amend(self.incoming(release, ledger, root).await?.change))
    }

    /// What [`pull`](Self::pull) is made from.
    #[doc(hidden)]
    pub async fn incoming(&self, release: &Release, ledger: &Ledger, root: &str) -> Result<Incoming> {
        check_name("a bundle", &release.name)?;
        let bundle = self.fetch(release).await?;
        let folder = match (bundle.spec.kind, &bundle.spec.name) {
            (BundleKind::Skill, Some(skill_name)) => RelPath::new(skill_name)?,
            (BundleKind::Skill, None) | (BundleKind::Agent, _) => RelPath::new(&release.name)?,
            (BundleKind::Skills, _) => RelPath::root(),
        };
        let new = bundle.normalized_tree().placed_in(&folder);

        let state = ledger.state().await?;
        let ref_name = release.installed_ref(root);
        let mut pull_digests = state.get_ref(&ref_name).map(|installed| installed.trees.clone()).unwrap_or_default();
        let others = read_trees(ledger, &release.last_pulls_of_others(&state, root), &ref_name).await?;
        let now = current_tree(ledger, root).await?;
        let earlier_pulls = read_trees(ledger, &pull_digests, &ref_name).await?;
        let old = merge_base(&earlier_pulls, &others, &new, &now);

        let new_as_blob = new.to_blob();
        let new_digest = Digest::of(&new_as_blob);
        pull_digests.retain(|earlier| *earlier != new_digest);
        pull_digests.insert(0, new_digest);
        pull_digests.truncate(PULLS_REMEMBERED);
        let value = match state.get_ref(&ref_name) {
            Some(installed) if release.installed_in(&state).iter().any(|own| own == root) => installed.value.clone(),
            _ => json!({"version": release.version, "sha256": release.sha256, "pinned": true}),
        };
        let contents = Arc::new(bundle.archive);
        let change = Amendment::new(action::PULL, root)
            .files(old, new.clone())
            .summary(release.to_string())
            .set_ref(&state, &ref_name, Some(Ref::new(value).keeping_trees(pull_digests)))
            .with_blob(new_as_blob)
            .with_contents(contents.clone());
        Ok(Incoming { change, files: new, contents, present: now })
    }

    async fn fetch(&self, release: &Release) -> Result<Bundle> {
        tracing::debug!(%release, digest = %release.sha256, "fetching a bundle");
        let name = release.to_string();
        if self.ledger.state().await?.is_redacted(&release.sha256) {
            return Err(Error::Redacted { digest: release.sha256, path: name });
        }
        let Some(content) = self.ledger.blobs().get(&release.sha256).await? else {
            return Err(Error::MissingBlob { digest: release.sha256, path: name });
        };
        Packed::download(content, Some(release.sha256), &name).await?.unpack(&name, InvalidSubAgents::Refuse)
    }
}

async fn current_tree(ledger: &Ledger, root: &str) -> Result<Tree> {
    Ok(ledger.current_roots().await?.remove(root).unwrap_or_default())
}

/// `ref_name` is for errors.
async fn read_tree(ledger: &Ledger, digest: &Digest, ref_name: &str) -> Result<Tree> {
    Tree::from_blob(&ledger.blobs().get_bytes(digest, ref_name).await?)
}

async fn read_trees(ledger: &Ledger, digests: &[Digest], ref_name: &str) -> Result<Vec<Tree>> {
    try_join_all(digests.iter().map(|digest| read_tree(ledger, digest, ref_name))).await
}

/// Makes `folder` in `tree` what it is in `source`.
fn replace_within(tree: &mut Tree, folder: &RelPath, source: &Tree) {
    let old: Vec<_> = tree.within(folder).map(|(path, _)| path.clone()).collect();
    for path in old {
        tree.set(&path, None);
    }
    for (path, node) in source.within(folder) {
        tree.set(path, Some(node.clone()));
    }
}

/// What the root had from the bundle, so that whatever differs from it `now` is a local edit.
/// `earlier_pulls` are this bundle's, newest first, and `others` the last ones of other bundles.
fn merge_base(earlier_pulls: &[Tree], others: &[Tree], new: &Tree, now: &Tree) -> Tree {
    let mut base = earlier_pulls.first().cloned().unwrap_or_default();
    let skills_ever_pulled: BTreeSet<_> = earlier_pulls.iter().flat_map(Tree::skills).collect();
    for skill in skills_ever_pulled {
        let has_moved_to_another_bundle =
            new.get(&skill).is_none() && others.iter().any(|other| other.get(&skill).is_some());
        let is_wholly_gone = now.get(&skill).is_none();
        if has_moved_to_another_bundle || is_wholly_gone {
            // With the skill out of the base, the pull leaves the first kind alone, and brings the second back.
            replace_within(&mut base, &skill, &Tree::new());
        } else if let Some(same_as_now) = earlier_pulls.iter().find(|pull| pull.within(&skill).eq(now.within(&skill))) {
            // An undo or a restore may have put an earlier release back, which is no local edit.
            replace_within(&mut base, &skill, same_as_now);
        }
    }

    // A category that went with its skills has to be made again too.
    let is_gone_and_has_no_files = |path: &RelPath, node: &Node| {
        node.is_dir() && now.get(path).is_none() && base.below(path).all(|(_, inner)| inner.is_dir())
    };
    let mut base: Tree = base.iter().filter(|(path, node)| !is_gone_and_has_no_files(path, node)).collect();

    // A file that is here already with the right content is taken over.
    for (path, node) in new.iter() {
        if let Some(digest) = node.digest()
            && base.get(path).is_none()
            && now.get(path).and_then(Node::digest) == Some(digest)
        {
            base.set(path, Some(node.clone()));
        }
    }
    base
}
