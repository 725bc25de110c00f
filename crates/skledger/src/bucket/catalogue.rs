//! The releases as this host sees them, and the terms on which it takes one.

use std::collections::BTreeMap;

use ledger_bundle::{Release, Releases, SeenReleases, Signer, Subscription, Vetting, Wanted};
use ledger_core::{Ledger, State};
use ledger_fs::Store;
use ledger_sign::AllowedSigners;
use serde::{Deserialize, Serialize};

use super::keys::ReleaseKey;
use super::memory::{BUCKET_ID_FILE, Memory};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;

const SEEN_FILE: &str = "releases.json";
const PULLS_FILE: &str = "pulls.json";
/// Stands for a bucket's id where the store itself keeps the releases.
const NO_BUCKET: &str = "local";

/// How this host's pulls have gone, by bundle.
#[derive(Default, PartialEq, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PullNotes {
    /// Why the last pull was refused.
    pub(crate) refused: BTreeMap<String, String>,
    /// The version that its channel pointed at when the watcher last pulled it.
    pub(crate) followed: BTreeMap<String, u64>,
}

impl PullNotes {
    pub(crate) fn load(this: &Skledger, store: &Store) -> Self {
        Memory::of_present_remote(this, store).load(PULLS_FILE)
    }

    pub(crate) fn edit(this: &Skledger, store: &Store, change: impl FnOnce(&mut Self)) {
        // Without the lock a note may be lost, which is no reason to fail a pull.
        let _lock = store.lock("releases");
        let before = Self::load(this, store);
        let mut notes = before.clone();
        change(&mut notes);
        if notes != before {
            Memory::of_present_remote(this, store).save(PULLS_FILE, &notes);
        }
    }
}

/// Whether a host holds the bucket to what it sees now. A plan writes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remember {
    Yes,
    No,
}

/// Releases are kept in the stream that all hosts share, or without a remote in this host's own ledger.
pub(crate) struct Catalogue {
    skledger: Skledger,
    pub(crate) store: Store,
    pub(crate) local: Ledger,
    /// The ledger that keeps the releases.
    pub(crate) shared: Ledger,
    state: State,
    bucket_id: String,
    /// Set if entries of the shared stream may have been changed or lost.
    damage: Option<String>,
}

impl Catalogue {
    pub(crate) async fn open(this: &Skledger, store: Store, local: Ledger) -> Result<Self> {
        let skledger = this.clone();
        let Some(bucket) = this.bucket_if_set(&store) else {
            let state = local.state().await?;
            return Ok(Self {
                skledger,
                store,
                shared: local.clone(),
                local,
                state,
                bucket_id: NO_BUCKET.into(),
                damage: None,
            });
        };
        let stream = bucket.shared().await?;
        if let Some(problem) = stream.problem() {
            this.warn(format!(
                "the stream that all hosts share is damaged: {problem}; `skledger verify --remote` says more"
            ));
        }
        this.remember_redactions(&store, &stream.state().redacted());
        Ok(Self {
            shared: stream.ledger().with_host(&store.config().host()),
            state: stream.state().clone(),
            bucket_id: bucket.id().await?,
            damage: stream.problem().filter(|_| stream.may_have_lost_entries()),
            skledger,
            store,
            local,
        })
    }

    /// Without a `channel`, the default one.
    pub(crate) fn releases(&self, channel: Option<&str>) -> Result<Releases> {
        Ok(Releases::new(self.shared.clone()).on_channel(channel.unwrap_or(Release::DEFAULT_CHANNEL))?)
    }

    /// The releases as this host takes the bundle that `given` names: from `channel`, or else from the one it took before.
    pub(crate) async fn releases_for_this_host(&self, given: &str, channel: Option<&str>) -> Result<Releases> {
        let subscription = Subscription::of(&self.local.state().await?, bundle_name(given));
        self.releases(channel.or(subscription.channel.as_deref()))
    }

    /// For an act on the bundle `name`, which is signed if there is a `key`.
    pub(crate) async fn releases_to_change(
        &self,
        name: &str,
        channel: Option<&str>,
        key: Option<&ReleaseKey>,
    ) -> Result<Releases> {
        let releases = self.releases(channel)?;
        let mut bucket_id = self.bucket_id.clone();
        if let Some(bucket) = self.skledger.bucket_if_set(&self.store).filter(|_| bucket_id.is_empty()) {
            bucket_id = bucket.set_up_if_allowed().await?;
        }
        let Some(key) = key else {
            if self.store.config().text("remote.publishers").is_some() || self.vetting(None).has_statements_on(name) {
                self.skledger
                    .warn("this is not signed, so hosts that set remote.publishers refuse it; --sign KEY signs it");
            }
            return Ok(releases);
        };
        // They only help to put this statement after theirs, and a withdrawal must not wait for a broken file.
        let publishers = self.skledger.publishers(&self.store).unwrap_or_else(|error| {
            self.skledger
                .warn(format!("{error}; a statement of a publisher whose clock is far ahead may win over this one"));
            None
        });
        Ok(releases.signing(key.unlocked()?, &bucket_id, publishers))
    }

    fn vetting<'a>(&'a self, publishers: Option<&'a AllowedSigners>) -> Vetting<'a> {
        Vetting {
            state: &self.state,
            bucket: &self.bucket_id,
            damage: self.damage.clone(),
            publishers,
            now: self.local.now(),
        }
    }

    /// Who has signed for `release`. It fails if this host must not take it.
    pub(crate) async fn vet(&self, release: &Release, wanted: &Wanted, remember: Remember) -> Result<Option<Signer>> {
        let publishers = self.skledger.publishers(&self.store).map_err(|error| {
            let hint = "this host takes no release until that file is mended, or `remote.publishers` names another";
            error.with_kind(ErrorKind::Untrusted).with_hint(hint)
        })?;
        let installed = release.digest_installed_without_a_pin(&self.local.state().await?);
        let memory = Memory::of_present_remote(&self.skledger, &self.store);
        let _lock = if remember == Remember::Yes { Some(self.store.lock("releases")?) } else { None };
        if publishers.is_some() {
            self.check_bucket_id(&memory, remember)?;
        }
        let before: SeenReleases = memory.load(SEEN_FILE);
        let mut seen = before.clone();
        if let Some(sha256) = installed {
            seen.pin(&release.name, release.version, sha256);
        }
        let verdict = self.vetting(publishers.as_ref()).vet(release, wanted, &mut seen);
        if remember == Remember::Yes && seen != before {
            memory.save(SEEN_FILE, &seen);
        }
        verdict.map_err(|why| refusal(&why, release))
    }

    /// A statement names its bucket by an id that whoever writes the bucket can change too.
    fn check_bucket_id(&self, memory: &Memory, remember: Remember) -> Result<()> {
        let chosen: String = memory.load(BUCKET_ID_FILE);
        if chosen.is_empty() && remember == Remember::Yes {
            memory.save(BUCKET_ID_FILE, &self.bucket_id);
        }
        if chosen.is_empty() || chosen == self.bucket_id {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Untrusted,
            "refused: the bucket's id has changed, so its signatures may be another bucket's",
        )
        .with_hint("if the bucket was set up anew on purpose, `skledger remote set` with its URL accepts that"))
    }

    /// For a release that this machine has just published.
    pub(crate) fn pin(&self, release: &Release) -> Result<()> {
        let memory = Memory::of_present_remote(&self.skledger, &self.store);
        let _lock = self.store.lock("releases")?;
        let mut seen: SeenReleases = memory.load(SEEN_FILE);
        seen.pin(&release.name, release.version, release.sha256);
        memory.save(SEEN_FILE, &seen);
        Ok(())
    }

    /// Fails if someone may have put other bytes under the number of `release`, which nobody should then sign for with `key`.
    pub(crate) fn check_fit_to_promote(
        &self,
        release: &Release,
        wanted: &Wanted,
        key: Option<&ReleaseKey>,
    ) -> Result<()> {
        if matches!(wanted, Wanted::Digest(_)) {
            return Ok(());
        }
        if let Some(damage) = &self.damage {
            return Err(refusal(&format!("the list of releases may have been changed: {damage}"), release));
        }
        let seen = Memory::of_present_remote(&self.skledger, &self.store).load(SEEN_FILE);
        let publishers = self.skledger.publishers(&self.store)?;
        let vetting = self.vetting(publishers.as_ref());
        vetting.check_unchanged(release, &seen).map_err(|why| refusal(&why, release))?;
        if let Some(key) = key
            && !vetting.is_vouched_for(release, &seen, &key.unlocked()?.public())
        {
            let problem =
                format!("refused: nothing that this machine trusts says that {release} is what was published");
            let hint = format!("if its digest is the right one, name it by that: {}@{}", release.name, release.sha256);
            return Err(Error::new(ErrorKind::Untrusted, problem).with_hint(hint));
        }
        Ok(())
    }
}

/// `given` may have a version.
pub(crate) fn bundle_name(given: &str) -> &str {
    given.split_once('@').map_or(given, |(name, _)| name)
}

fn refusal(why: &str, release: &Release) -> Error {
    let hint = if release.withdrawn {
        format!("`skledger bundle list {}` shows the other releases", release.name)
    } else {
        "`skledger log --host all -p` shows who changed the releases; a publisher mends this with \
         `bundle publish` or `bundle promote`, and --sign KEY"
            .into()
    };
    Error::new(ErrorKind::Untrusted, format!("refused: {why}")).with_hint(hint)
}
