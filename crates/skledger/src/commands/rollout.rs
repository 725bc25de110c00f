//! `bundle promote`, `revert`, `withdraw` and `follow`: which release the fleet takes.

use ledger_bundle::{Release, Releases, Subscription};
use ledger_core::Entry;
use serde::Serialize;

use super::bundle::open_catalogue;
use crate::bucket::{Catalogue, PullNotes, ReleaseKey, bundle_name, for_operators, has_remote, no_remote};
use crate::changes::usual_root;
use crate::commands::WATCHER_LOCK;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots;
use crate::who::Who;

/// A release to promote, revert or withdraw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RolloutRequest {
    release: String,
    /// The channel that moves, and whose release a bare name means. Without one, the default channel.
    pub channel: Option<String>,
    /// Signs the act.
    pub key: Option<ReleaseKey>,
    /// Who acts.
    pub who: Who,
}

impl RolloutRequest {
    /// `release` is `NAME@VERSION`, or `NAME` for the one that the channel points at.
    pub fn new(release: &str) -> Self {
        Self { release: release.into(), channel: None, key: None, who: Who::default() }
    }

    async fn releases(&self, catalogue: &Catalogue) -> Result<Releases> {
        catalogue.releases_to_change(bundle_name(&self.release), self.channel.as_deref(), self.key.as_ref()).await
    }
}

/// A release that was taken back. Its JSON is that of the one that is `current` again.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct RevertReport {
    /// What hosts get with their next pull.
    pub current: Release,
    /// What it replaces.
    #[serde(skip)]
    pub reverted: Release,
}

/// A release that is not to be pulled any more. Its JSON is that of the `release`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct WithdrawReport {
    /// The release.
    pub release: Release,
    /// Each channel that pointed at it, with the release that it has gone back to, if there was one.
    #[serde(skip)]
    pub moved: Vec<(String, Option<Release>)>,
}

/// A bundle for the watcher to pull whenever its channel moves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowRequest {
    name: String,
    /// Without one, the channel that it was last pulled from.
    pub channel: Option<String>,
    /// The name or path of the root that it goes into. Without it, where it went before, or the only root.
    pub root: Option<String>,
    /// Stop following it instead.
    pub stop: bool,
    /// Who decides that.
    pub who: Who,
}

impl FollowRequest {
    /// For the bundle `name`, which need not be published yet.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), channel: None, root: None, stop: false, who: Who::default() }
    }
}

/// What the watcher does about a bundle from now on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FollowReport {
    /// The bundle.
    pub name: String,
    /// Whether it is pulled.
    pub following: bool,
    /// From where.
    pub channel: String,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// # Rolling out
impl Skledger {
    /// Points a channel at a release, and returns that. With a key, this also vouches for a release that was not signed.
    pub async fn promote(&self, request: RolloutRequest) -> Result<Release> {
        self.run("promote", |this| async move {
            if !request.release.contains('@') {
                return Err(Error::usage(format!("name the release to promote, as in {}@3", request.release)));
            }
            let catalogue = open_catalogue(&this).await?;
            let (release, wanted) = catalogue.releases(request.channel.as_deref())?.find(&request.release).await?;
            catalogue.check_fit_to_promote(&release, &wanted, request.key.as_ref())?;
            let releases = request.releases(&catalogue).await?;
            releases.promote(&release, &this.origin_of_change(&request.who)?).await.map_err(for_operators)
        })
        .await
    }

    /// Points a channel back at the release that it had before.
    pub async fn revert(&self, request: RolloutRequest) -> Result<RevertReport> {
        self.run("revert", |this| async move {
            let releases = request.releases(&open_catalogue(&this).await?).await?;
            let reverted = releases.get(&request.release).await?;
            let current =
                releases.revert(&reverted, &this.origin_of_change(&request.who)?).await.map_err(for_operators)?;
            Ok(RevertReport { current, reverted })
        })
        .await
    }

    /// Has hosts refuse a release for good, and moves every channel off it. Its blob stays until it is redacted.
    pub async fn withdraw(&self, request: RolloutRequest) -> Result<WithdrawReport> {
        self.run("withdraw", |this| withdraw(this, request)).await
    }

    /// Has [`watch`](Self::watch) pull a bundle, without asking, whenever its channel moves. Local edits still refuse a pull.
    pub async fn follow(&self, request: FollowRequest) -> Result<FollowReport> {
        self.run_with_warnings("follow", |this| follow(this, request), |report| &mut report.warnings).await
    }
}

async fn withdraw(this: Skledger, request: RolloutRequest) -> Result<WithdrawReport> {
    if request.channel.is_some() && request.release.contains('@') {
        return Err(Error::usage("a release is withdrawn from every channel, so give either a version or a channel")
            .with_hint("`skledger bundle revert NAME --channel CHANNEL` moves one channel back"));
    }
    let catalogue = open_catalogue(&this).await?;
    let releases = request.releases(&catalogue).await?;
    let before = releases.get(&request.release).await?;
    if before.withdrawn && request.key.is_some() {
        this.warn(format!(
            "{before} was withdrawn already, so this signs for no channel; if that was not signed, \
             promote with --sign the release that each channel has gone back to"
        ));
    }
    let release = releases.withdraw(&before, &this.origin_of_change(&request.who)?).await.map_err(for_operators)?;
    let mut channels = before.channels;
    if before.current {
        channels.insert(0, Release::DEFAULT_CHANNEL.into());
    }
    let mut moved = Vec::new();
    for channel in channels {
        let now = catalogue.releases(Some(&channel))?.get(&release.name).await.ok();
        moved.push((channel, now));
    }
    Ok(WithdrawReport { release, moved })
}

async fn follow(this: Skledger, request: FollowRequest) -> Result<FollowReport> {
    let FollowRequest { name, channel, root, stop, who } = request;
    let (mut store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let state = ledger.state().await?;
    let mut subscription = Subscription::of(&state, &name);
    let mut warnings = Vec::new();
    if stop && !store.config().list("follow").contains(&name) {
        return Err(Error::not_found("followed bundle", &name, store.config().list("follow")));
    }
    if !stop {
        Release::check_names(&name, channel.as_deref())?;
        if !has_remote(&store) {
            return Err(no_remote());
        }
        subscription.choose_channel(channel);
        subscription.root = root.map(|given| roots::name_of(&store, &given)).transpose()?.or(subscription.root);
        // The watcher has nobody to ask.
        usual_root(&store, &ledger, &state, &name, &subscription)?;
        if subscription != Subscription::of(&state, &name) {
            let mut entry = Entry::new("follow", &this.origin_of_change(&who)?.with("summary", name.as_str()));
            entry.refs.insert(Subscription::ref_name(&name), subscription.to_ref());
            ledger.append(vec![entry], Vec::new()).await?;
        }
        if this.publishers(&store)?.is_none() {
            warnings.push(
                "remote.publishers is not set, so whoever may publish to the bucket can install skills here".into(),
            );
        }
        if is_not_published_yet(&this, &name).await {
            let channel = subscription.channel.as_deref().unwrap_or(Release::DEFAULT_CHANNEL);
            warnings.push(format!("{name} has no release in the channel {channel} yet"));
        }
        if !store.is_locked(WATCHER_LOCK) {
            warnings.push(
                this.command_prefix.add_store_flag("no watcher runs, so nothing is pulled until `skledger watch` does"),
            );
        }
    }
    PullNotes::edit(&this, &store, |notes| {
        notes.followed.remove(&name);
        notes.refused.remove(&name);
    });
    store.edit(|config| {
        let mut followed = config.list("follow");
        followed.retain(|other| *other != name);
        if !stop {
            followed.push(name.clone());
        }
        config.set("follow", &Vec::from_iter(followed.iter().map(String::as_str)))
    })?;
    let channel = subscription.channel.unwrap_or(Release::DEFAULT_CHANNEL.into());
    Ok(FollowReport { name, following: !stop, channel, warnings })
}

/// A bucket that cannot be reached is no reason not to follow a bundle.
async fn is_not_published_yet(this: &Skledger, name: &str) -> bool {
    let Ok(catalogue) = open_catalogue(this).await else { return false };
    let Ok(releases) = catalogue.releases_for_this_host(name, None).await else { return false };
    matches!(releases.get(name).await, Err(ledger_core::Error::NotFound { .. }))
}
