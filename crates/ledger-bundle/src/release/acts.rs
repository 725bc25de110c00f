//! Publishing, promoting, reverting and withdrawing. Each is one entry, which is worked out again if another writer comes first.

use std::collections::BTreeMap;

use ledger_core::{Entry, Error, Origin, Ref, Result, State};
use ledger_sign::PublicKey;
use serde_json::json;

use super::channel::{self, Pointer};
use super::statement::{Act, NAMESPACE, Statement};
use super::{RELEASE_PREFIX, Release, Releases};
use crate::bundle::Bundle;
use crate::name::check_name;
use crate::packed::Packed;

/// How often a commit is tried while other hosts keep writing first.
const COMMIT_ATTEMPTS: usize = 1000;

/// What one entry does.
struct Step {
    act: Act,
    /// The release that is published, promoted, gone back to or withdrawn.
    release: Release,
    /// Where each channel that moves points afterwards.
    moves: BTreeMap<String, Option<Pointer>>,
}

impl Release {
    fn to_ref(&self) -> Ref {
        let mut description = json!(self);
        if let Some(fields) = description.as_object_mut() {
            // Each channel is a ref of its own.
            fields.retain(|key, _| key != "current" && key != "channels" && (key != "withdrawn" || self.withdrawn));
        }
        Ref::new(description).keeping([self.sha256])
    }

    /// Where a channel goes when it leaves this release: to the last one that it had and that is not withdrawn.
    fn step_back(&self, pointer: Option<&Pointer>, all: &[Self]) -> Option<Pointer> {
        let find = |version: u64| all.iter().find(|release| release.version == version);
        let mut earlier = pointer.map(|pointer| pointer.earlier.clone()).unwrap_or_default();
        // Beyond what the channel remembers, each release names the one that was current before it.
        let mut oldest = earlier.last().and_then(|version| find(*version)).unwrap_or(self);
        while let Some(previous) = oldest.previous.filter(|previous| *previous < oldest.version).and_then(find) {
            earlier.push(previous.version);
            oldest = previous;
        }
        let remembered = pointer.map_or(0, |pointer| pointer.earlier.len());
        let is_fit =
            |version: &u64| *version != self.version && find(*version).is_some_and(|release| !release.withdrawn);
        let index = earlier.iter().position(is_fit)?;
        Some(Pointer {
            version: earlier[index],
            earlier: earlier.get(index + 1..remembered).unwrap_or_default().into(),
        })
    }
}

impl Releases {
    /// Stores `bundle` and makes it the next, and current, version of `name`. The flag is false if
    /// the current version has these very bytes, so that nothing was added.
    pub async fn publish(&self, name: &str, bundle: &Bundle, origin: &Origin) -> Result<(Release, bool)> {
        check_name("a bundle", name)?;
        let packed = Packed::of(bundle).await?;
        let mut is_new = false;
        let next_step = |state: &State| {
            if state.is_redacted(&packed.digest) {
                return Err(Error::Redacted { digest: packed.digest, path: name.into() });
            }
            let earlier = Release::all_of(state, name);
            let same = earlier.iter().find(|release| release.is_in(&self.channel) && release.sha256 == packed.digest);
            is_new = same.is_none();
            let release = same.cloned().unwrap_or_else(|| Release {
                name: name.into(),
                version: earlier.last().map_or(1, |last| last.version.saturating_add(1)),
                sha256: packed.digest,
                kind: bundle.spec.kind,
                published: self.ledger.now().to_string(),
                previous: earlier.iter().find(|release| release.current).map(|release| release.version),
                current: false,
                channels: Vec::new(),
                withdrawn: false,
            });
            Ok(self.step_to(state, if is_new { Act::Publish } else { Act::Promote }, release))
        };
        let release = self.commit(next_step, Some(&packed), origin).await?;
        // A bucket's collector may have taken the blob before it could see the entry.
        if self.ledger.blobs().is_shared() {
            self.store(&packed).await?;
        }
        tracing::info!(%release, digest = %release.sha256, "published a bundle");
        Ok((release, is_new))
    }

    /// Makes `release` the current one, and returns it as it is then.
    #[doc(hidden)]
    pub async fn promote(&self, release: &Release, origin: &Origin) -> Result<Release> {
        let next_step = |state: &State| {
            let release = as_it_is_now(state, release)?;
            if release.withdrawn || state.is_redacted(&release.sha256) {
                return Err(Error::Invalid(format!("{release} was withdrawn or erased; publish its files anew")));
            }
            Ok(self.step_to(state, Act::Promote, release))
        };
        self.commit(next_step, None, origin).await
    }

    /// The release that a revert of `release` goes back to.
    pub async fn before(&self, release: &Release) -> Result<Release> {
        Ok(self.step_back_from(&self.ledger.state().await?, release)?.release)
    }

    /// Makes the release [`before`](Self::before) `bad` current. It is refused once `bad` is not
    /// current, so that two people who revert at once go back one step.
    pub async fn revert(&self, bad: &Release, origin: &Origin) -> Result<Release> {
        let next_step = |state: &State| {
            let step = self.step_back_from(state, bad)?;
            let (current, _) = Release::find(state, &bad.name, &self.channel)?;
            if current.version != bad.version {
                return Err(Error::Invalid(format!("{bad} is not the current release; {current} is")));
            }
            Ok(step)
        };
        self.commit(next_step, None, origin).await
    }

    /// Marks `release` as not to be pulled, and moves every channel off it. Its ref stays, or release 0.1.0 would
    /// give its number out again.
    #[doc(hidden)]
    pub async fn withdraw(&self, release: &Release, origin: &Origin) -> Result<Release> {
        let next_step = |state: &State| {
            let release = Release { withdrawn: true, ..as_it_is_now(state, release)? };
            let all = Release::all_of(state, &release.name);
            let mut moves = BTreeMap::new();
            for (channel, pointer) in Pointer::all(state, &release.name) {
                if pointer.version == release.version {
                    moves.insert(channel, release.step_back(Some(&pointer), &all));
                }
            }
            Ok(Step { act: Act::Withdraw, release, moves })
        };
        self.commit(next_step, None, origin).await
    }

    fn step_to(&self, state: &State, act: Act, release: Release) -> Step {
        let pointer = Pointer::moved_on(Pointer::of(state, &release.name, &self.channel), release.version);
        Step { act, release, moves: [(self.channel.clone(), Some(pointer))].into() }
    }

    fn step_back_from(&self, state: &State, bad: &Release) -> Result<Step> {
        let all = Release::all_of(state, &bad.name);
        let pointer = Pointer::of(state, &bad.name, &self.channel).filter(|pointer| pointer.version == bad.version);
        let back = bad.step_back(pointer.as_ref(), &all);
        let Some(release) =
            all.into_iter().find(|release| back.as_ref().is_some_and(|back| back.version == release.version))
        else {
            return Err(Error::Invalid(format!(
                "{bad} is the first release that is not withdrawn, so there is none to go back to"
            )));
        };
        Ok(Step { act: Act::Revert, release, moves: [(self.channel.clone(), back)].into() })
    }

    /// Returns the step's release as it is afterwards. A step that would change nothing is recorded only if it is
    /// signed, which is how a publisher vouches for what is there already.
    async fn commit(
        &self,
        mut next_step: impl FnMut(&State) -> Result<Step>,
        packed: Option<&Packed>,
        origin: &Origin,
    ) -> Result<Release> {
        for _ in 0..COMMIT_ATTEMPTS {
            let transaction = self.ledger.transaction().await?;
            let step = next_step(transaction.state())?;
            if let Some(packed) = packed {
                self.store(packed).await?;
            }
            let committed = match self.entry_for(&step, transaction.state(), origin)? {
                Some(entry) => transaction.commit(entry).await.map(drop),
                None => self.ledger.blobs().flush().await,
            };
            match committed {
                Ok(()) => return Ok(step.release_afterwards()),
                // Another host has written first, and may have taken this version.
                Err(Error::Changed(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Changed("the list of releases".into()))
    }

    fn entry_for(&self, step: &Step, state: &State, origin: &Origin) -> Result<Option<Entry>> {
        let Step { act, release, moves } = step;
        let is_for_a_channel = self.channel != channel::DEFAULT && *act != Act::Withdraw;
        let summary =
            if is_for_a_channel { format!("{release} in the channel {}", self.channel) } else { release.to_string() };
        let mut entry = Entry::new(act.action(), &origin.clone().with("summary", summary));
        for (channel, pointer) in moves {
            entry.refs.insert(channel::ref_name(&release.name, channel), pointer.as_ref().map(Pointer::to_ref));
        }
        if matches!(act, Act::Publish | Act::Withdraw) {
            entry.refs.insert(format!("{RELEASE_PREFIX}{}/{}", release.name, release.version), Some(release.to_ref()));
        }
        let changes_a_ref = entry.refs.iter().any(|(name, new)| state.get_ref(name) != new.as_ref());
        let Some((key, bucket)) = &self.signing else { return Ok(if changes_a_ref { Some(entry) } else { None }) };

        let now = self.ledger.now();
        let is_trusted = |signer: &PublicKey| {
            *signer == key.public()
                || self
                    .publishers
                    .as_ref()
                    .is_some_and(|publishers| publishers.holder_of(signer, NAMESPACE, now).is_some())
        };
        let statement = Statement {
            bucket: bucket.clone(),
            order: Statement::next_order(state, bucket, &release.name, is_trusted, now),
            action: *act,
            name: release.name.clone(),
            version: release.version,
            sha256: release.sha256,
            channels: moves
                .iter()
                .map(|(channel, pointer)| (channel.clone(), pointer.as_ref().map(|to| to.version)))
                .collect(),
        };
        let (name, signed) = statement.signed_with(key)?;
        entry.refs.insert(name, Some(signed));
        entry.evidence.insert("signed_by".into(), key.public().fingerprint().into());
        Ok(Some(entry))
    }

    /// A bucket is asked first, to save an upload. A local store checks what it has by itself.
    async fn store(&self, packed: &Packed) -> Result<()> {
        let blobs = self.ledger.blobs();
        if blobs.is_shared() && blobs.missing(&[packed.digest]).await?.is_empty() {
            return Ok(());
        }
        blobs.put(&packed.digest, packed.stream()?).await
    }
}

impl Step {
    fn release_afterwards(self) -> Release {
        let mut release = self.release;
        for (channel, pointer) in self.moves {
            let points_here = pointer.is_some_and(|pointer| pointer.version == release.version);
            release.channels.retain(|other| *other != channel);
            if channel == channel::DEFAULT {
                release.current = points_here;
            } else if points_here {
                release.channels.push(channel);
            }
        }
        release
    }
}

/// It fails if the release has other bytes than the caller saw.
fn as_it_is_now(state: &State, release: &Release) -> Result<Release> {
    let (now, _) = Release::find(state, &release.to_string(), channel::DEFAULT)?;
    if now.sha256 == release.sha256 {
        Ok(now)
    } else {
        Err(Error::Damaged(format!("{release} was changed in the bucket")))
    }
}
