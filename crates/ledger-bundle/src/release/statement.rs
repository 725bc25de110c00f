//! What a publisher signs: one act on one bundle, for one bucket, with its place in order.
//!
//! The ref `statement/<name>/<order>` has the statement's `text`, which is a line of JSON, and its SSH `signature`.

use std::collections::BTreeMap;

use ledger_core::{Digest, Error, Ref, Result, State, Timestamp};
use ledger_sign::{PublicKey, SigningKey};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Release;

pub(super) const NAMESPACE: &str = "skledger-release";
/// Anyone can add a statement. If a stranger's is further ahead of the clock than this, it does not push later ones along.
const FURTHEST_AHEAD_MILLIS: u64 = 24 * 3600 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Act {
    Publish,
    Promote,
    Revert,
    Withdraw,
}

impl Act {
    /// The action of its entry.
    pub(super) fn action(self) -> &'static str {
        match self {
            Self::Publish => "publish",
            Self::Promote => "promote",
            Self::Revert => "revert",
            Self::Withdraw => "withdraw",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Statement {
    pub(super) bucket: String,
    /// Higher than that of each earlier statement on this bundle.
    pub(super) order: u64,
    pub(super) action: Act,
    pub(super) name: String,
    /// The release that is published, promoted, gone back to or withdrawn.
    pub(super) version: u64,
    pub(super) sha256: Digest,
    /// Where each channel that it moves points afterwards.
    pub(super) channels: BTreeMap<String, Option<u64>>,
}

/// A statement as a ref has it. Nothing is known of its signature yet.
pub(super) struct Claim<'a> {
    pub(super) statement: Statement,
    text: &'a str,
    signature: &'a str,
}

impl Statement {
    /// It is at least the time in milliseconds, so that it stays ahead of statements that someone has since removed.
    pub(super) fn next_order(
        state: &State,
        bucket: &str,
        name: &str,
        is_trusted: impl Fn(&PublicKey) -> bool,
        now: Timestamp,
    ) -> u64 {
        let now = u64::try_from(now.as_micros() / 1000).unwrap_or(0);
        let counts = |claim: &Claim| {
            claim
                .signed_by()
                .is_some_and(|signer| is_trusted(&signer) || claim.statement.order < now + FURTHEST_AHEAD_MILLIS)
        };
        let last = Claim::all(state, bucket, name).into_iter().find(counts);
        last.map_or(now, |last| now.max(last.statement.order.saturating_add(1)))
    }

    /// Going back to a release does not vouch for it, since the publisher has not chosen its bytes.
    pub(super) fn vouches_for(&self, release: &Release) -> bool {
        matches!(self.action, Act::Publish | Act::Promote)
            && (self.version, self.sha256) == (release.version, release.sha256)
    }

    /// The ref that holds it, with its name.
    pub(super) fn signed_with(&self, key: &SigningKey) -> Result<(String, Ref)> {
        let text = serde_json::to_string(self).map_err(|cause| Error::Invalid(cause.to_string()))? + "\n";
        let signature = key.sign(NAMESPACE, text.as_bytes())?;
        Ok((format!("statement/{}/{}", self.name, self.order), Ref::new(json!({"text": text, "signature": signature}))))
    }
}

impl<'a> Claim<'a> {
    /// Those on the bundle `name` in this `bucket`, newest first.
    pub(super) fn all(state: &'a State, bucket: &str, name: &str) -> Vec<Self> {
        let read = |saved: &'a Ref| {
            let text = saved.value["text"].as_str()?;
            Some(Self {
                statement: serde_json::from_str(text).ok()?,
                text,
                signature: saved.value["signature"].as_str()?,
            })
        };
        let of_this_bundle = state.refs("statement/").filter(|(rest, _)| rest.split('/').next() == Some(name));
        let mut all: Vec<_> = of_this_bundle.filter_map(|(_, saved)| read(saved)).collect();
        all.retain(|claim| claim.statement.bucket == bucket && claim.statement.name == name);
        all.sort_by_key(|claim| std::cmp::Reverse(claim.statement.order));
        all
    }

    /// `None` if the signature is not one of this text.
    pub(super) fn signed_by(&self) -> Option<PublicKey> {
        PublicKey::that_signed(NAMESPACE, self.text.as_bytes(), self.signature)
    }
}
