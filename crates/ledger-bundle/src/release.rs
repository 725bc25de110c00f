//! Versions of bundles, as refs in a log that many hosts may write.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{
    Amendment, Digest, Entry, Error, Ledger, Node, Origin, Ref, RelPath, Result, State, Tree, Undo, action,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::bundle::Packed;
use crate::{Bundle, BundleKind, check_name};

/// `release/<name>/<version>` describes a release, and `current/<name>` is the version to pull.
const RELEASE: &str = "release/";
const CURRENT: &str = "current/";
/// `installed/<root>/<name>` keeps the files that the last pulls brought, to merge against.
const INSTALLED: &str = "installed/";
const REMEMBERED: usize = 10;
const RACES: usize = 1000;

/// One version of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// The bundle's name.
    pub name: String,
    /// From 1, in the order of publishing.
    pub version: u64,
    /// The digest of the packed bundle, which is a blob.
    pub sha256: Digest,
    /// What it holds.
    pub kind: BundleKind,
    /// When it was published.
    pub published: String,
    /// The version that was current then, which a revert goes back to.
    pub previous: Option<u64>,
    /// Whether a pull without a version gets this one.
    #[serde(default)]
    pub current: bool,
}

/// The releases in a ledger: a bucket's shared stream, or a local store.
pub struct Releases(Ledger);

fn all_in(state: &State) -> Vec<Release> {
    let mut all: Vec<_> = state.refs(RELEASE).filter_map(|(_, kept)| Release::deserialize(&kept.value).ok()).collect();
    for release in &mut all {
        release.current =
            state.get_ref(&format!("{CURRENT}{}", release.name)).is_some_and(|kept| kept.value == release.version);
    }
    all.sort_by(|a, b| (&a.name, a.version).cmp(&(&b.name, b.version)));
    all
}

fn find(state: &State, wanted: &str) -> Result<Release> {
    let (name, version) = wanted.split_once('@').map_or((wanted, None), |(name, version)| (name, Some(version)));
    let (own, others): (Vec<_>, Vec<_>) = all_in(state).into_iter().partition(|release| release.name == name);
    let is_wanted = |release: &&Release| match version {
        Some(version) => {
            version.trim_start_matches('v').parse() == Ok(release.version)
                || (version.len() >= 8 && release.sha256.to_string().starts_with(version))
        }
        None => release.current,
    };
    let candidates = match &own[..] {
        [] => others.into_iter().filter(|release| release.current).map(|release| release.name).collect(),
        own => own.iter().map(Release::to_string).collect(),
    };
    own.iter().rfind(is_wanted).cloned().ok_or(Error::NotFound { kind: "bundle", name: wanted.into(), candidates })
}

/// `name@version`.
impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

impl Release {
    fn made_current(&self, action: &str, origin: &Origin) -> Entry {
        let mut entry = Entry::new(action, &origin.clone().with("summary", self.to_string()));
        entry.refs.insert(format!("{CURRENT}{}", self.name), Some(Ref::new(self.version)));
        entry
    }

    /// The files of the last pull of this bundle into `root` that are not as it brought them.
    pub async fn local_edits(&self, ledger: &Ledger, root: &str) -> Result<Vec<RelPath>> {
        let (state, key) = (ledger.state().await?, format!("{INSTALLED}{root}/{}", self.name));
        let Some(list) = state.get_ref(&key).and_then(|kept| kept.trees.first()) else { return Ok(Vec::new()) };
        let pulled = Tree::from_blob(&ledger.blobs().get_bytes(list, &key).await?)?;
        let changes = pulled.diff(&ledger.current_roots().await?.remove(root).unwrap_or_default()).into_iter();
        Ok(changes
            .filter(|change| change.before.as_ref().is_some_and(|node| !node.is_dir()))
            .map(|change| change.path)
            .collect())
    }

    /// The roots into which this very release was the last of its name to be pulled.
    pub fn installed_in(&self, state: &State) -> Vec<String> {
        let own = state
            .refs(INSTALLED)
            .filter(|(_, kept)| kept.value["sha256"] == json!(self.sha256) && kept.value["version"] == self.version);
        own.filter_map(|(key, _)| Some(key.strip_suffix(&self.name)?.strip_suffix('/')?.into())).collect()
    }
}

impl Releases {
    /// The releases that `ledger` keeps.
    pub fn new(ledger: Ledger) -> Self {
        Self(ledger)
    }

    /// Every release, by name and version.
    pub async fn list(&self) -> Result<Vec<Release>> {
        Ok(all_in(&self.0.state().await?))
    }

    /// The release `name@version` or `name@digest`, or the current one of `name`.
    pub async fn get(&self, wanted: &str) -> Result<Release> {
        find(&self.0.state().await?, wanted)
    }

    /// Stores `bundle` and makes it the next, and current, version of `name`. The flag is false if
    /// the current version has these very bytes, so that nothing was added.
    pub async fn publish(&self, name: &str, bundle: &Bundle, origin: &Origin) -> Result<(Release, bool)> {
        check_name("a bundle", name)?;
        let (packed, blobs) = (Packed::of(bundle).await?, self.0.blobs());
        let store = async || match blobs.is_shared() && blobs.missing(&[packed.digest]).await?.is_empty() {
            true => Ok(()),
            false => blobs.put(&packed.digest, packed.stream()?).await,
        };
        for _ in 0..RACES {
            let transaction = self.0.transaction().await?;
            if transaction.state().is_redacted(&packed.digest) {
                return Err(Error::Redacted { digest: packed.digest, path: name.into() });
            }
            store().await?;
            let earlier: Vec<_> =
                all_in(transaction.state()).into_iter().filter(|release| release.name == name).collect();
            let current = earlier.iter().find(|release| release.current);
            if let Some(same) = current.filter(|release| release.sha256 == packed.digest) {
                return blobs.flush().await.map(|()| (same.clone(), false));
            }
            let release = Release {
                name: name.into(),
                version: earlier.last().map_or(1, |last| last.version.saturating_add(1)),
                sha256: packed.digest,
                kind: bundle.spec.kind,
                published: self.0.now().to_string(),
                previous: current.map(|release| release.version),
                current: true,
            };
            let (mut entry, mut value) = (release.made_current("publish", origin), json!(release));
            value.as_object_mut().map(|value| value.shift_remove("current"));
            entry
                .refs
                .insert(format!("{RELEASE}{name}/{}", release.version), Some(Ref::new(value).keeping([packed.digest])));
            match transaction.commit(entry).await {
                Err(Error::Changed(_)) => continue,
                committed => committed?,
            };
            // A bucket's collector may have taken the blob before it could see the entry.
            if blobs.is_shared() {
                store().await?;
            }
            return Ok((release, true));
        }
        Err(Error::Changed("the list of releases".into()))
    }

    /// The release that was current before `release` was published.
    pub async fn before(&self, release: &Release) -> Result<Release> {
        let first = || Error::Invalid(format!("{release} is the first release, so there is none to go back to"));
        self.get(&format!("{}@{}", release.name, release.previous.ok_or_else(first)?)).await
    }

    /// Makes the release [`before`](Self::before) `bad` current. It is refused once `bad` is not
    /// current, so that two people who revert at once go back one step.
    pub async fn revert(&self, bad: &Release, origin: &Origin) -> Result<Release> {
        let good = Release { current: true, ..self.before(bad).await? };
        for _ in 0..RACES {
            let transaction = self.0.transaction().await?;
            let now = find(transaction.state(), &bad.name)?;
            if now.version != bad.version {
                return Err(Error::Invalid(format!("{bad} is not the current release; {now} is")));
            }
            match transaction.commit(good.made_current("revert", origin)).await {
                Err(Error::Changed(_)) => {}
                committed => return committed.map(|_| good),
            }
        }
        Err(Error::Changed("the list of releases".into()))
    }

    /// Fetches `release`, and returns the change that installs it in `root` of `ledger`: a set of
    /// skills as it is, one skill under its own name, an agent under the bundle's. Local edits are
    /// merged, or they refuse it.
    pub async fn pull(&self, release: &Release, ledger: &Ledger, root: &str) -> Result<Undo> {
        let (name, digest) = (release.to_string(), release.sha256);
        check_name("a bundle", &release.name)?;
        let content =
            self.0.blobs().get(&digest).await?.ok_or_else(|| Error::MissingBlob { digest, path: name.clone() })?;
        let bundle = Packed::download(content, Some(digest), &name).await?.unpack(&name, false)?;
        let folder = match (bundle.spec.kind, &bundle.spec.name) {
            (BundleKind::Skill, Some(own)) => RelPath::new(own)?,
            (BundleKind::Agent, _) => RelPath::new(&release.name)?,
            _ => RelPath::root(),
        };
        let new = bundle.normal_tree().placed_in(&folder);

        let state = &ledger.state().await?;
        let key = format!("{INSTALLED}{root}/{}", release.name);
        let read = async |list: &Digest| Tree::from_blob(&ledger.blobs().get_bytes(list, &key).await?);
        let mut lists = state.get_ref(&key).map(|kept| kept.trees.clone()).unwrap_or_default();
        let others = state
            .refs(INSTALLED)
            .filter(|(other, _)| other.split_once('/').is_some_and(|(own, name)| own == root && name != release.name));
        let others = try_join_all(others.filter_map(|(_, kept)| kept.trees.first()).map(&read)).await?;
        let now = ledger.current_roots().await?.remove(root).unwrap_or_default();
        let old = merge_base(&try_join_all(lists.iter().map(&read)).await?, &others, &new, &now);

        let listing = new.to_blob();
        let list = Digest::of(&listing);
        lists.retain(|earlier| *earlier != list);
        let kept = Ref::new(json!({"version": release.version, "sha256": digest}))
            .keeping_trees([list].into_iter().chain(lists).take(REMEMBERED));
        let change = Amendment::new(action::PULL, root).files(old, new).summary(name).set_ref(state, &key, Some(kept));
        Ok(Undo::amend(change.with_blob(listing).with_contents(Arc::new(bundle.archive))))
    }
}

fn replace_within(tree: &mut Tree, folder: &RelPath, with: &Tree) {
    let old: Vec<_> = tree.within(folder).map(|(path, _)| path.clone()).collect();
    for path in old {
        tree.set(&path, None);
    }
    for (path, node) in with.within(folder) {
        tree.set(path, Some(node.clone()));
    }
}

/// What the root had from the bundle, so that whatever differs from it `now` is a local edit.
/// `pulled` are the earlier pulls, newest first, and `others` those of other bundles.
fn merge_base(pulled: &[Tree], others: &[Tree], new: &Tree, now: &Tree) -> Tree {
    let mut base = pulled.first().cloned().unwrap_or_default();
    for skill in pulled.iter().flat_map(Tree::skills).collect::<BTreeSet<_>>() {
        let is_anothers = new.get(&skill).is_none() && others.iter().any(|other| other.get(&skill).is_some());
        // An undo or a restore may have put an earlier release back, and a skill that is wholly gone comes back.
        match pulled.iter().find(|tree| tree.within(&skill).eq(now.within(&skill))) {
            _ if is_anothers || now.get(&skill).is_none() => replace_within(&mut base, &skill, &Tree::new()),
            Some(earlier) => replace_within(&mut base, &skill, earlier),
            None => {}
        }
    }
    let is_hollow = |path: &RelPath, node: &Node| {
        node.is_dir() && now.get(path).is_none() && base.below(path).all(|(_, inner)| inner.is_dir())
    };
    let mut base: Tree = base.iter().filter(|(path, node)| !is_hollow(path, node)).collect();
    // A file that is here already with the right content is taken over.
    for (path, node) in new.iter().filter(|(_, node)| node.digest().is_some()) {
        if base.get(path).is_none() && now.get(path).and_then(Node::digest) == node.digest() {
            base.set(path, Some(node.clone()));
        }
    }
    base
}
