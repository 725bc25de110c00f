//! Channels, each of which points at one release of a bundle.
//!
//! The default channel is the ref `current/<name>`, which is all that release 0.1.0 reads. Any other is `channel/<name>/<channel>`.

use std::collections::BTreeMap;

use ledger_core::{Ref, State};

/// The channel that a host pulls from unless it is told another.
pub(super) const DEFAULT: &str = "default";
/// In a channel's ref, the versions that it pointed at before, newest first.
const EARLIER_KEY: &str = "earlier";
const EARLIER_KEPT: usize = 20;

/// Where a channel points, and where it did before.
#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub(super) version: u64,
    /// Newest first. It is empty if release 0.1.0 has moved the channel last.
    pub(super) earlier: Vec<u64>,
}

pub(super) fn ref_name(bundle: &str, channel: &str) -> String {
    if channel == DEFAULT { format!("current/{bundle}") } else { format!("channel/{bundle}/{channel}") }
}

impl Pointer {
    pub(super) fn of(state: &State, bundle: &str, channel: &str) -> Option<Self> {
        Self::from_ref(state.get_ref(&ref_name(bundle, channel))?)
    }

    /// By channel.
    pub(super) fn all(state: &State, bundle: &str) -> BTreeMap<String, Self> {
        let mut all = BTreeMap::new();
        for (channel, saved) in state.refs(&format!("channel/{bundle}/")).filter(|(channel, _)| *channel != DEFAULT) {
            all.extend(Self::from_ref(saved).map(|pointer| (channel.into(), pointer)));
        }
        all.extend(Self::of(state, bundle, DEFAULT).map(|pointer| (DEFAULT.into(), pointer)));
        all
    }

    fn from_ref(saved: &Ref) -> Option<Self> {
        let earlier = saved.extra.get(EARLIER_KEY).and_then(|earlier| serde_json::from_value(earlier.clone()).ok());
        Some(Self { version: saved.value.as_u64()?, earlier: earlier.unwrap_or_default() })
    }

    pub(super) fn to_ref(&self) -> Ref {
        let mut saved = Ref::new(self.version);
        if !self.earlier.is_empty() {
            saved.extra.insert(EARLIER_KEY.into(), self.earlier.clone().into());
        }
        saved
    }

    /// The channel after it has moved on from `old` to `version`.
    pub(super) fn moved_on(old: Option<Self>, version: u64) -> Self {
        let mut earlier = old.map_or(Vec::new(), |old| [vec![old.version], old.earlier].concat());
        earlier.retain(|earlier| *earlier != version);
        earlier.truncate(EARLIER_KEPT);
        Self { version, earlier }
    }
}
