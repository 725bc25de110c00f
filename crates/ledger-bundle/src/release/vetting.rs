//! Whether a host may take a release: it is what the host saw before, and those whom the host obeys have signed for it.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, State, Timestamp};
use ledger_sign::{AllowedSigners, PublicKey};
use serde::{Deserialize, Serialize};

use super::statement::{Act, Claim, NAMESPACE, Statement};
use super::{Release, Wanted};

/// Who has signed for a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signer {
    /// The key's fingerprint, as `ssh-keygen -l` shows it.
    pub key: String,
    /// Whose key the file `remote.publishers` says that it is. Without that file, anyone may have made the key.
    pub name: Option<String>,
}

/// What a host has seen of a bucket's releases, and will not go back on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenReleases {
    /// By `name@version`.
    digests: BTreeMap<String, Digest>,
    /// The order of the newest statement on each `name/channel`.
    orders: BTreeMap<String, u64>,
    /// Each `name@version` whose withdrawal was seen, with a signature if that is demanded.
    withdrawn: BTreeSet<String>,
}

impl SeenReleases {
    /// Holds the bucket to these bytes for that number, unless others were seen first.
    pub fn pin(&mut self, name: &str, version: u64, sha256: Digest) {
        self.digests.entry(format!("{name}@{version}")).or_insert(sha256);
    }
}

/// The terms on which a host takes releases.
#[derive(Debug)]
pub struct Vetting<'a> {
    /// Has the releases.
    pub state: &'a State,
    /// The id of the bucket that they are in.
    pub bucket: &'a str,
    /// Set if entries of that log may have been changed or lost.
    pub damage: Option<String>,
    /// Without them, a release needs no signature.
    pub publishers: Option<&'a AllowedSigners>,
    /// For keys that expire.
    pub now: Timestamp,
}

impl Vetting<'_> {
    /// Who has signed for `release`, which was asked for as `wanted`. The error says why it is refused.
    pub fn vet(&self, release: &Release, wanted: &Wanted, seen: &mut SeenReleases) -> Result<Option<Signer>, String> {
        let claims = Claim::all(self.state, self.bucket, &release.name);
        if self.publishers.is_some() {
            self.note_withdrawals(&claims, seen);
        } else {
            let all = Release::all_of(self.state, &release.name);
            seen.withdrawn.extend(all.iter().filter(|other| other.withdrawn).map(Release::to_string));
        }
        if release.withdrawn || seen.withdrawn.contains(&release.to_string()) {
            return Err(format!("{release} was withdrawn"));
        }
        // Whoever names a digest vouches for those bytes.
        if !matches!(wanted, Wanted::Digest(_)) {
            self.check_unchanged(release, seen)?;
        }
        let signer = self.newest_valid(&claims, |statement| statement.vouches_for(release)).map(|(_, signer)| signer);
        if self.publishers.is_some() {
            if signer.is_none() {
                return Err(format!("{release} is not signed by anyone in remote.publishers"));
            }
            if let Wanted::Channel(channel) = wanted {
                self.check_channel(&claims, release, channel, seen)?;
            }
        } else if let Some(damage) = self.damage.as_ref().filter(|_| !matches!(wanted, Wanted::Digest(_))) {
            return Err(format!("the list of releases may have been changed: {damage}"));
        }
        seen.pin(&release.name, release.version, release.sha256);
        Ok(signer)
    }

    /// Also for a publisher, who must not sign for bytes that someone else has put under an old number.
    pub fn check_unchanged(&self, release: &Release, seen: &SeenReleases) -> Result<(), String> {
        let claims = Claim::all(self.state, self.bucket, &release.name);
        let of_this_version = self.newest_valid(&claims, |statement| statement.version == release.version);
        let as_signed = of_this_version.map(|(statement, _)| statement.sha256);
        match seen.digests.get(&release.to_string()).copied().or(as_signed) {
            Some(before) if before != release.sha256 => Err(format!(
                "{release} was changed in the bucket: its digest was {}, and is now {}",
                before.short(),
                release.sha256.short()
            )),
            _ => Ok(()),
        }
    }

    /// Whether there is any ground to believe that these are the bytes that were published: this machine has seen them
    /// under that number, or `own_key` or a publisher has signed for them.
    pub fn is_vouched_for(&self, release: &Release, seen: &SeenReleases, own_key: &PublicKey) -> bool {
        let is_trusted = |claim: &Claim| {
            claim.signed_by().as_ref() == Some(own_key)
                || self.signer_of(claim).is_some_and(|signer| signer.name.is_some())
        };
        seen.digests.get(&release.to_string()) == Some(&release.sha256)
            || Claim::all(self.state, self.bucket, &release.name)
                .iter()
                .any(|claim| claim.statement.vouches_for(release) && is_trusted(claim))
    }

    /// Whether anyone has signed a statement on the bundle `name`.
    pub fn has_statements_on(&self, name: &str) -> bool {
        !Claim::all(self.state, self.bucket, name).is_empty()
    }

    fn note_withdrawals(&self, claims: &[Claim], seen: &mut SeenReleases) {
        for claim in claims.iter().filter(|claim| claim.statement.action == Act::Withdraw) {
            let release = format!("{}@{}", claim.statement.name, claim.statement.version);
            if !seen.withdrawn.contains(&release) && self.signer_of(claim).is_some() {
                seen.withdrawn.insert(release);
            }
        }
    }

    fn check_channel(
        &self,
        claims: &[Claim],
        release: &Release,
        channel: &str,
        seen: &mut SeenReleases,
    ) -> Result<(), String> {
        let newest = self.newest_valid(claims, |statement| statement.channels.contains_key(channel));
        let order = newest.as_ref().map_or(0, |(statement, _)| statement.order);
        let newest_seen = seen.orders.entry(format!("{}/{channel}", release.name)).or_default();
        if order < *newest_seen {
            return Err(format!(
                "this machine has seen a newer signed statement on the channel {channel} of {} than the bucket has now",
                release.name
            ));
        }
        *newest_seen = order;
        if newest.and_then(|(statement, _)| statement.channels[channel]) != Some(release.version) {
            return Err(format!(
                "nobody in remote.publishers has signed that the channel {channel} points at {release}"
            ));
        }
        Ok(())
    }

    fn newest_valid<'c>(
        &self,
        claims: &'c [Claim],
        is_wanted: impl Fn(&Statement) -> bool,
    ) -> Option<(&'c Statement, Signer)> {
        let mut wanted = claims.iter().filter(|claim| is_wanted(&claim.statement));
        wanted.find_map(|claim| Some((&claim.statement, self.signer_of(claim)?)))
    }

    /// `None` if the signature is wrong, or there are publishers and it is by none of them.
    fn signer_of(&self, claim: &Claim) -> Option<Signer> {
        let key = claim.signed_by()?;
        let name = match self.publishers {
            Some(publishers) => Some(publishers.holder_of(&key, NAMESPACE, self.now)?.into()),
            None => None,
        };
        Some(Signer { key: key.fingerprint(), name })
    }
}
