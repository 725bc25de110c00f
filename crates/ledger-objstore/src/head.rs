//! `heads/<host>.json`: a host's signed word on where its stream ends, and on how it is doing.
//!
//! It is one line of JSON whose last key is `signature`. That is an SSH signature of the file without this key.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, Error, Result, State};
use ledger_sign::{PublicKey, SigningKey};
use serde::{Deserialize, Serialize};

use crate::bucket::Bucket;
use crate::failure::is_the_writers_fault;
use crate::keys;
use crate::listing::Fingerprint;

const NAMESPACE: &str = "skledger-head";
const SIGNATURE_KEY: &str = r#","signature":"#;
pub(crate) const LARGEST_HEAD: u64 = 16 << 20;

/// What a host says of itself, so that `fleet` need not read its stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostStatus {
    /// A digest of each live skill.
    pub skills: BTreeMap<String, Digest>,
    /// The version of each bundle that it has installed.
    pub releases: BTreeMap<String, u64>,
    /// Why the last pull of each of these bundles was refused.
    pub refused: BTreeMap<String, String>,
    /// Live skills that nobody has approved as they are.
    pub unreviewed: BTreeSet<String>,
    /// Roots that have history, and that its user has stopped tracking.
    pub removed_roots: BTreeSet<String>,
    /// Whether it keeps local what a skill's `.gitignore` excludes, also where an older entry does not mark that.
    pub gitignore: bool,
    /// The patterns of the files that it never uploads. A checkpoint does not mark those.
    pub local_only: Vec<String>,
}

impl HostStatus {
    /// With only the skills filled in.
    pub fn with_skills_of(state: &State) -> Self {
        Self { skills: state.skill_versions(), ..Self::default() }
    }
}

/// An entry, by its number and the digest of its line. Through the chain it stands for all before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub(crate) seq: u64,
    pub(crate) hash: Option<Digest>,
}

impl Anchor {
    pub(crate) fn at_end_of(state: &State) -> Self {
        Self { seq: state.seq(), hash: state.last_line() }
    }
}

/// A head whose signature is in order. Whether its key is the host's is for the reader to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub(crate) host: String,
    /// The bucket's id, which is empty until someone who may has set the bucket up.
    pub(crate) bucket: String,
    /// The stream's last entry.
    pub seq: u64,
    pub(crate) hash: Option<Digest>,
    /// The digest of the checkpoint that the stream starts from.
    pub(crate) checkpoint: Option<Digest>,
    /// The number that the stream's next object gets.
    pub(crate) objects: u64,
    pub(crate) listing: Fingerprint,
    /// When it was written, by the host's clock.
    pub ts: String,
    /// The release of skledger that wrote it.
    pub version: String,
    /// The public key, as in a `.pub` file.
    pub key: String,
    /// How the host is doing.
    #[serde(flatten)]
    pub status: HostStatus,
    /// Its redactions that its own credentials could not carry out.
    #[serde(default)]
    pub waiting_redactions: BTreeSet<Digest>,
    /// Blobs that it never uploads, since it has heard of their redaction in another bucket.
    #[serde(default)]
    pub(crate) withheld: BTreeSet<Digest>,
    /// Set if its stream starts after this `seq` because a repair could not find all earlier entries again.
    #[serde(default)]
    pub(crate) lost_through: Option<u64>,
    /// Damage to its stream that the host itself has found.
    #[serde(default)]
    pub(crate) problem: Option<String>,
}

/// What stands where a host's head should.
#[derive(Clone, Debug)]
pub(crate) enum HeadFile {
    Absent,
    /// With what is wrong.
    Broken(String),
    Signed(Box<Head>),
}

impl Head {
    /// That of its key, as `ssh-keygen -l` shows it.
    pub fn fingerprint(&self) -> String {
        PublicKey::parse(&self.key).map(|key| key.fingerprint()).unwrap_or_default()
    }

    pub(crate) fn anchor(&self) -> Anchor {
        Anchor { seq: self.seq, hash: self.hash }
    }

    pub(crate) fn to_signed_file(&self, key: &SigningKey) -> Result<String> {
        let line = serde_json::to_string(self).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let signature = serde_json::Value::from(key.sign(NAMESPACE, format!("{line}\n").as_bytes())?);
        Ok(format!("{}{SIGNATURE_KEY}{signature}}}\n", line.strip_suffix('}').unwrap_or(&line)))
    }

    fn from_signed_file(bytes: &[u8]) -> Result<Self, &'static str> {
        const MALFORMED: &str = "it is not a signed head";
        let text = str::from_utf8(bytes).map_err(|_| MALFORMED)?;
        let (unclosed, rest) = text.rsplit_once(SIGNATURE_KEY).ok_or(MALFORMED)?;
        let signature = rest.trim_end().strip_suffix('}').and_then(|json| serde_json::from_str::<String>(json).ok());
        let signed = format!("{unclosed}}}\n");
        let head: Self = serde_json::from_str(&signed).map_err(|_| MALFORMED)?;
        match PublicKey::that_signed(NAMESPACE, signed.as_bytes(), &signature.ok_or(MALFORMED)?) {
            Some(key) if key.to_string() == head.key => Ok(head),
            _ => Err("it was changed after it was signed"),
        }
    }
}

impl HeadFile {
    /// `bytes` were found as the head of `host` in the bucket with the id `bucket`.
    pub(crate) fn parse(bytes: &[u8], host: &str, bucket: &str) -> Self {
        match Head::from_signed_file(bytes) {
            Err(problem) => Self::Broken(problem.into()),
            Ok(head) if head.host != host => Self::Broken("it was signed for another host".into()),
            Ok(head) if !head.bucket.is_empty() && head.bucket != bucket => {
                Self::Broken("it was signed for another bucket, or the bucket's format.json was replaced".into())
            }
            Ok(head) => Self::Signed(head.into()),
        }
    }

    pub(crate) fn signed(&self) -> Option<&Head> {
        match self {
            Self::Signed(head) => Some(head),
            Self::Absent | Self::Broken(_) => None,
        }
    }
}

impl Bucket {
    pub(crate) async fn read_head(&self, host: &str, bucket_id: &str) -> Result<HeadFile> {
        match self.client.get_at_most(&keys::head(host), LARGEST_HEAD).await {
            Ok(Some(bytes)) => Ok(HeadFile::parse(&bytes, host, bucket_id)),
            Ok(None) => Ok(HeadFile::Absent),
            Err(error) if is_the_writers_fault(&error) => Ok(HeadFile::Broken(error.to_string())),
            Err(error) => Err(error),
        }
    }
}
