//! Versions of bundles, as refs in a log that many hosts may write.

mod acts;
mod channel;
mod pull;
mod statement;
mod vetting;

use std::collections::BTreeMap;

use channel::Pointer;
use ledger_core::{Digest, Error, Ledger, Result, State};
use ledger_sign::{AllowedSigners, SigningKey};
pub use pull::{Incoming, Subscription};
use serde::{Deserialize, Serialize};
pub use vetting::{SeenReleases, Signer, Vetting};

use crate::name::check_name;
use crate::spec::BundleKind;

/// The ref `release/<name>/<version>` describes a release.
const RELEASE_PREFIX: &str = "release/";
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
    /// The version that was current then.
    pub previous: Option<u64>,
    /// Whether the default channel points at it, so that a pull without a version gets this one.
    #[serde(default)]
    pub current: bool,
    /// The other channels that point at it.
    #[serde(default)]
    pub channels: Vec<String>,
    /// Whether it was withdrawn, and is not to be pulled any more.
    #[serde(default)]
    pub withdrawn: bool,
}

/// `name@version`.
impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

/// How a release of some bundle was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// The one that this channel points at.
    Channel(String),
    /// By its number.
    Version(u64),
    /// By the start of its digest.
    Digest(String),
}

impl Release {
    /// The name of the channel that a host pulls from unless it is told another.
    pub const DEFAULT_CHANNEL: &str = channel::DEFAULT;

    /// Fails unless a bundle, and a channel of it, could have these names.
    #[doc(hidden)]
    pub fn check_names(bundle: &str, channel: Option<&str>) -> Result<()> {
        check_name("a bundle", bundle)?;
        channel.map_or(Ok(()), |channel| check_name("a channel", channel))
    }

    /// Every release, by name and version.
    fn all(state: &State) -> Vec<Self> {
        let mut pointers = BTreeMap::new();
        let mut all = Vec::new();
        for (_, saved) in state.refs(RELEASE_PREFIX) {
            let Ok(mut release) = Self::deserialize(&saved.value) else { continue };
            let pointers = pointers.entry(release.name.clone()).or_insert_with(|| Pointer::all(state, &release.name));
            let pointing_here = pointers.iter().filter(|(_, pointer)| pointer.version == release.version);
            let (default, others): (Vec<_>, _) =
                pointing_here.map(|(name, _)| name.clone()).partition(|name| name == channel::DEFAULT);
            release.current = !default.is_empty();
            release.channels = others;
            all.push(release);
        }
        all.sort_by(|a, b| (&a.name, a.version).cmp(&(&b.name, b.version)));
        all
    }

    /// Every release in `state` that is withdrawn.
    #[doc(hidden)]
    pub fn all_withdrawn(state: &State) -> Vec<Self> {
        Self::all(state).into_iter().filter(|release| release.withdrawn).collect()
    }

    /// The releases of the bundle `name`, oldest first.
    fn all_of(state: &State, name: &str) -> Vec<Self> {
        let mut all = Self::all(state);
        all.retain(|release| release.name == name);
        all
    }

    /// `given` is `name@version`, `name@digest`, or `name` for the one that `channel` points at.
    fn find(state: &State, given: &str, channel: &str) -> Result<(Self, Wanted)> {
        let (name, version) = match given.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (given, None),
        };
        let (same_name, others): (Vec<_>, Vec<_>) =
            Self::all(state).into_iter().partition(|release| release.name == name);
        let as_wanted = |release: &Self| match version {
            None if release.is_in(channel) => Some(Wanted::Channel(channel.into())),
            Some(text) if text.trim_start_matches('v').parse() == Ok(release.version) => {
                Some(Wanted::Version(release.version))
            }
            Some(text) if text.len() >= SHORTEST_DIGEST && release.sha256.to_string().starts_with(text) => {
                Some(Wanted::Digest(text.into()))
            }
            _ => None,
        };
        if let Some(found) = same_name.iter().rev().find_map(|release| Some((release.clone(), as_wanted(release)?))) {
            return Ok(found);
        }
        if same_name.is_empty() {
            let mut candidates: Vec<_> = others.into_iter().map(|release| release.name).collect();
            candidates.dedup();
            return Err(Error::NotFound { kind: "bundle", name: given.into(), candidates });
        }
        if version.is_none() {
            let candidates = Pointer::all(state, name).into_keys().collect();
            return Err(Error::NotFound {
                kind: "release",
                name: format!("{name} in the channel {channel}"),
                candidates,
            });
        }
        Err(Error::NotFound {
            kind: "bundle",
            name: given.into(),
            candidates: same_name.iter().map(Self::to_string).collect(),
        })
    }

    fn is_in(&self, channel: &str) -> bool {
        if channel == channel::DEFAULT { self.current } else { self.channels.iter().any(|own| own == channel) }
    }
}

/// The releases in a ledger: a bucket's shared stream, or a local store.
pub struct Releases {
    ledger: Ledger,
    /// What a name without a version means, and what publishing and reverting move.
    channel: String,
    /// The key that signs each act, and the id of the bucket that the act is for.
    signing: Option<(SigningKey, String)>,
    /// A new statement comes after all of theirs, whatever their clocks said.
    publishers: Option<AllowedSigners>,
}

impl std::fmt::Debug for Releases {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Releases").field("channel", &self.channel).finish_non_exhaustive()
    }
}

impl Releases {
    /// The releases that `ledger` keeps.
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, channel: channel::DEFAULT.into(), signing: None, publishers: None }
    }

    /// Has "current" mean this channel in all that follows.
    #[doc(hidden)]
    pub fn on_channel(self, channel: &str) -> Result<Self> {
        check_name("a channel", channel)?;
        Ok(Self { channel: channel.into(), ..self })
    }

    /// Signs every act with `key`, for the bucket with this id.
    #[doc(hidden)]
    pub fn signing(self, key: SigningKey, bucket: &str, publishers: Option<AllowedSigners>) -> Self {
        Self { signing: Some((key, bucket.into())), publishers, ..self }
    }

    /// Every release, by name and version.
    pub async fn list(&self) -> Result<Vec<Release>> {
        Ok(Release::all(&self.ledger.state().await?))
    }

    /// The release `name@version` or `name@digest`, or the current one of `name`.
    pub async fn get(&self, wanted: &str) -> Result<Release> {
        Ok(self.find(wanted).await?.0)
    }

    /// Like [`get`](Self::get), and also says how `given` has named it.
    #[doc(hidden)]
    pub async fn find(&self, given: &str) -> Result<(Release, Wanted)> {
        Release::find(&self.ledger.state().await?, given, &self.channel)
    }
}
