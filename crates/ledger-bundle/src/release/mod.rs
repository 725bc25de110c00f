//! Versions of bundles, as refs in a log that many hosts may write.

mod pull;

use ledger_core::{Digest, Entry, Error, Ledger, Origin, Ref, Result, State};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::bundle::Bundle;
use crate::name::check_name;
use crate::packed::Packed;
use crate::spec::BundleKind;

/// The ref `release/<name>/<version>` describes a release.
const RELEASE_PREFIX: &str = "release/";
/// The ref `current/<name>` is the version to pull.
const CURRENT_PREFIX: &str = "current/";
/// How often a commit is tried while other hosts keep writing first.
const COMMIT_ATTEMPTS: usize = 1000;
/// A shorter start of a digest could be taken for a version.
const SHORTEST_DIGEST: usize = 8;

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

/// `name@version`.
impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

impl Release {
    /// Every release, by name and version.
    fn all(state: &State) -> Vec<Self> {
        let mut all = Vec::new();
        for (_, saved) in state.refs(RELEASE_PREFIX) {
            let Ok(mut release) = Self::deserialize(&saved.value) else { continue };
            release.current =
                state.get_ref(&release.current_ref()).is_some_and(|current| current.value == release.version);
            all.push(release);
        }
        all.sort_by(|a, b| (&a.name, a.version).cmp(&(&b.name, b.version)));
        all
    }

    /// `wanted` is `name`, `name@version` or `name@digest`.
    fn find(state: &State, wanted: &str) -> Result<Self> {
        let (name, version) = match wanted.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (wanted, None),
        };
        let (same_name, others): (Vec<_>, Vec<_>) =
            Self::all(state).into_iter().partition(|release| release.name == name);
        let found = match version {
            Some(version) => same_name.iter().rfind(|release| release.has_version_or_digest(version)),
            None => same_name.iter().rfind(|release| release.current),
        };
        if let Some(release) = found {
            return Ok(release.clone());
        }
        let candidates = if same_name.is_empty() {
            others.into_iter().filter(|release| release.current).map(|release| release.name).collect()
        } else {
            same_name.iter().map(Self::to_string).collect()
        };
        Err(Error::NotFound { kind: "bundle", name: wanted.into(), candidates })
    }

    fn has_version_or_digest(&self, text: &str) -> bool {
        text.trim_start_matches('v').parse() == Ok(self.version)
            || (text.len() >= SHORTEST_DIGEST && self.sha256.to_string().starts_with(text))
    }

    fn current_ref(&self) -> String {
        format!("{CURRENT_PREFIX}{}", self.name)
    }

    fn entry_making_it_current(&self, action: &str, origin: &Origin) -> Entry {
        let mut entry = Entry::new(action, &origin.clone().with("summary", self.to_string()));
        entry.refs.insert(self.current_ref(), Some(Ref::new(self.version)));
        entry
    }

    fn entry_publishing_it(&self, origin: &Origin) -> Entry {
        let mut description = json!(self);
        // Which release is current is a ref of its own.
        if let Some(fields) = description.as_object_mut() {
            fields.shift_remove("current");
        }
        let mut entry = self.entry_making_it_current("publish", origin);
        let name = format!("{RELEASE_PREFIX}{}/{}", self.name, self.version);
        entry.refs.insert(name, Some(Ref::new(description).keeping([self.sha256])));
        entry
    }
}

/// The releases in a ledger: a bucket's shared stream, or a local store.
pub struct Releases {
    ledger: Ledger,
}

impl std::fmt::Debug for Releases {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Releases").finish_non_exhaustive()
    }
}

fn lost_every_race() -> Error {
    Error::Changed("the list of releases".into())
}

impl Releases {
    /// The releases that `ledger` keeps.
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger }
    }

    /// Every release, by name and version.
    pub async fn list(&self) -> Result<Vec<Release>> {
        Ok(Release::all(&self.ledger.state().await?))
    }

    /// The release `name@version` or `name@digest`, or the current one of `name`.
    pub async fn get(&self, wanted: &str) -> Result<Release> {
        Release::find(&self.ledger.state().await?, wanted)
    }

    /// Stores `bundle` and makes it the next, and current, version of `name`. The flag is false if
    /// the current version has these very bytes, so that nothing was added.
    pub async fn publish(&self, name: &str, bundle: &Bundle, origin: &Origin) -> Result<(Release, bool)> {
        check_name("a bundle", name)?;
        let packed = Packed::of(bundle).await?;
        for _ in 0..COMMIT_ATTEMPTS {
            let transaction = self.ledger.transaction().await?;
            if transaction.state().is_redacted(&packed.digest) {
                return Err(Error::Redacted { digest: packed.digest, path: name.into() });
            }
            self.store(&packed).await?;
            let mut earlier = Release::all(transaction.state());
            earlier.retain(|release| release.name == name);
            let current = earlier.iter().find(|release| release.current);
            if let Some(current) = current
                && current.sha256 == packed.digest
            {
                self.ledger.blobs().flush().await?;
                return Ok((current.clone(), false));
            }
            let release = Release {
                name: name.into(),
                version: earlier.last().map_or(1, |last| last.version.saturating_add(1)),
                sha256: packed.digest,
                kind: bundle.spec.kind,
                published: self.ledger.now().to_string(),
                previous: current.map(|release| release.version),
                current: true,
            };
            match transaction.commit(release.entry_publishing_it(origin)).await {
                Ok(_) => {}
                // Another host has written first, and may have taken this version.
                Err(Error::Changed(_)) => continue,
                Err(error) => return Err(error),
            }
            // A bucket's collector may have taken the blob before it could see the entry.
            if self.ledger.blobs().is_shared() {
                self.store(&packed).await?;
            }
            tracing::info!(%release, digest = %release.sha256, "published a bundle");
            return Ok((release, true));
        }
        Err(lost_every_race())
    }

    /// A bucket is asked first, to save an upload. A local store checks what it has by itself.
    async fn store(&self, packed: &Packed) -> Result<()> {
        let blobs = self.ledger.blobs();
        if blobs.is_shared() && blobs.missing(&[packed.digest]).await?.is_empty() {
            return Ok(());
        }
        blobs.put(&packed.digest, packed.stream()?).await
    }

    /// The release that was current before `release` was published.
    pub async fn before(&self, release: &Release) -> Result<Release> {
        let Some(previous) = release.previous else {
            return Err(Error::Invalid(format!("{release} is the first release, so there is none to go back to")));
        };
        self.get(&format!("{}@{previous}", release.name)).await
    }

    /// Makes the release [`before`](Self::before) `bad` current. It is refused once `bad` is not
    /// current, so that two people who revert at once go back one step.
    pub async fn revert(&self, bad: &Release, origin: &Origin) -> Result<Release> {
        let good = Release { current: true, ..self.before(bad).await? };
        for _ in 0..COMMIT_ATTEMPTS {
            let transaction = self.ledger.transaction().await?;
            let current = Release::find(transaction.state(), &bad.name)?;
            if current.version != bad.version {
                return Err(Error::Invalid(format!("{bad} is not the current release; {current} is")));
            }
            match transaction.commit(good.entry_making_it_current("revert", origin)).await {
                Ok(_) => return Ok(good),
                // Another host has written first.
                Err(Error::Changed(_)) => continue,
                Err(error) => return Err(error),
            }
        }
        Err(lost_every_race())
    }
}
