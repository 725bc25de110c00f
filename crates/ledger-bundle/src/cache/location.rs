//! Where a packed bundle is.

use std::fmt;

use ledger_core::Digest;

/// Where a packed bundle is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// A blob, as a [`Release`](crate::Release) names it. It is checked against its digest.
    Digest(Digest),
    /// Any key of the object store. One that ends in a SHA-256 is checked against that; any other is
    /// taken never to change.
    Key(String),
}

impl Location {
    /// The digest that the bundle there must have, if the location says.
    pub(super) fn digest(&self) -> Option<Digest> {
        match self {
            Self::Digest(digest) => Some(*digest),
            Self::Key(key) => key.rsplit('/').next()?.parse().ok(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Digest(digest) => write!(f, "sha256:{digest}"),
            Self::Key(key) => f.write_str(key),
        }
    }
}
