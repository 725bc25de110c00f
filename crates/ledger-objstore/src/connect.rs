//! From a URL and the environment to a client.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::{Error, Result};
use object_store::ObjectStore;
use object_store::client::{HttpConnector, ReqwestConnector};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use url::Url;

use crate::aws_settings::{AwsSettings, no_profile};
use crate::failure::{BucketFailure, BucketFailureKind};
use crate::profiles::{self, IfMalformed};

const LONGEST_KEY: usize = 1024;
const REGION_TIMEOUT: Duration = Duration::from_secs(4);

/// How to reach a bucket. Its `Debug` shows no credentials.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// `s3://bucket/prefix` or `file:///folder`.
    pub url: String,
    /// The `AWS_*` variables, `HOME`, and whatever a `credential_process` needs. Nothing is taken from the process's own environment.
    pub variables: BTreeMap<String, String>,
    /// Used where the variables name no endpoint.
    pub endpoint: Option<String>,
    /// It wins over `AWS_PROFILE`, and its keys over those in the variables.
    pub profile: Option<String>,
    /// The bucket's region. It wins over the variables and the profile, which say where the user's other work is.
    pub region: Option<String>,
    /// Allows plain HTTP to an endpoint that is not on this machine.
    pub allow_http: bool,
    /// With no other credentials, asks the cloud's instance metadata service for some.
    pub instance_role: bool,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("url", &hidden_if_it_may_hold_credentials(&self.url))
            .field("endpoint", &self.endpoint.as_deref().map(hidden_if_it_may_hold_credentials))
            .field("profile", &self.profile)
            .field("region", &self.region)
            .field("allow_http", &self.allow_http)
            .field("instance_role", &self.instance_role)
            .finish_non_exhaustive()
    }
}

/// This does not parse `url`, because a secret with a `/` in it makes a URL parse in some other way.
fn hidden_if_it_may_hold_credentials(url: &str) -> &str {
    if url.contains(['@', '?']) { "[hidden]" } else { url }
}

impl Connection {
    /// Makes a client, without sending anything. It refuses at once if there are no credentials, and
    /// waits for a profile's `credential_process`.
    pub fn open(&self) -> Result<Arc<dyn ObjectStore>> {
        match self.place()? {
            Place::S3 { bucket, prefix } => {
                let builder = AwsSettings::of(self)?.into_builder(&bucket)?;
                let client = builder.build().map_err(|cause| Error::backend("set up the S3 client", cause))?;
                Ok(Arc::new(PrefixStore::new(client, prefix)))
            }
            Place::Folder(folder) => open_folder(&folder),
        }
    }

    /// The folder of a `file://` remote.
    pub fn folder(&self) -> Option<PathBuf> {
        parse_url_without_login(&self.url).filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    /// The region that the server says the bucket is in. `None` if it does not say, or cannot be reached.
    #[doc(hidden)]
    pub async fn discover_region(&self) -> Result<Option<String>> {
        let Place::S3 { bucket, .. } = self.place()? else { return Ok(None) };
        let settings = AwsSettings::of(self)?;
        settings.require_credentials()?;
        // The question needs no signature, which could not be made without the answer.
        let request = settings.request_to(&bucket)?;
        let client = ReqwestConnector::default().connect(&settings.client_options()?.with_timeout(REGION_TIMEOUT));
        let client = client.map_err(|cause| Error::backend("set up the S3 client", cause))?;
        let Ok(response) = client.execute(request).await else { return Ok(None) };
        let region = response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        // It becomes part of a host name.
        let is_a_name =
            |region: &&str| !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        Ok(region.filter(is_a_name).map(String::from))
    }

    /// Fails if `profile` names none. Using the bucket does not, as long as the variables have keys.
    #[doc(hidden)]
    pub fn require_profile(&self) -> Result<()> {
        match &self.profile {
            Some(name) if profiles::read(name, &self.variables, IfMalformed::Refuse)?.is_none() => {
                Err(no_profile(name))
            }
            _ => Ok(()),
        }
    }

    /// Fails unless `url` has the form of a remote. It looks at nothing else.
    #[doc(hidden)]
    pub fn check_url(&self) -> Result<()> {
        self.place().map(|_| ())
    }

    pub(crate) fn place(&self) -> Result<Place> {
        let invalid =
            || Error::Invalid("a remote is s3://BUCKET/PREFIX or file:///FOLDER, with no credentials in it".into());
        let url = parse_url_without_login(&self.url).filter(|url| url.query().is_none()).ok_or_else(invalid)?;
        match (url.scheme(), url.host_str()) {
            ("s3", Some(bucket)) => {
                let prefix = Path::from_url_path(url.path()).map_err(|_| invalid())?;
                if prefix.as_ref().len() > LONGEST_KEY {
                    return Err(Error::Invalid(format!("the prefix is over S3's limit of {LONGEST_KEY} bytes")));
                }
                Ok(Place::S3 { bucket: bucket.into(), prefix })
            }
            ("file", None) => Ok(Place::Folder(url.to_file_path().map_err(|()| invalid())?)),
            _ => Err(invalid()),
        }
    }
}

/// What a remote's URL names.
pub(crate) enum Place {
    S3 { bucket: String, prefix: Path },
    Folder(PathBuf),
}

fn open_folder(folder: &std::path::Path) -> Result<Arc<dyn ObjectStore>> {
    let Ok(store) = LocalFileSystem::new_with_prefix(folder) else {
        let failure = BucketFailure::new(BucketFailureKind::Unreachable, "there is no such folder");
        return Err(Error::backend(format!("use {}", folder.display()), failure));
    };
    Ok(Arc::new(store.with_fsync(true).with_automatic_cleanup(true)))
}

/// `None` if `text` is no URL, or has a user or a password.
pub(crate) fn parse_url_without_login(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none())
}
