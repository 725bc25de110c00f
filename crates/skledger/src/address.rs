//! A bucket as a caller names it.

use std::fmt;

use ledger_fs::{Config, Store};
use ledger_objstore::Connection;

use crate::bucket::enter_a_runtime;
use crate::error::{Error, Result};
use crate::handle::Skledger;

/// Refuses a URL that is no remote's, or that would lead elsewhere than it reads.
/// The one that `store` already has is not checked, since its history lies where that has led so far.
pub(crate) fn check_new_url(url: &str, store: &Store) -> Result<()> {
    if url.is_empty() || store.config().text("remote.url").as_deref() == Some(url) {
        return Ok(());
    }
    let mut connection = Connection::default();
    connection.url = url.into();
    let is_a_folder = connection.folder().is_some();
    // A URL ends at `#`, loses its tabs and line breaks, and in a folder's path takes `\` for `/`.
    let is_misread = |c: &char| matches!(c, '#' | '\t' | '\n' | '\r') || (*c == '\\' && is_a_folder);
    if let Some(misread) = url.trim().chars().find(is_misread) {
        let encoded = format!("%{:02X}", u32::from(misread));
        return Err(Error::usage(format!(
            "with {misread:?} in it, the URL names another place; write it as {encoded}"
        )));
    }
    Ok(connection.check_url()?)
}

/// Where a bucket is. Credentials come from the `AWS_*` variables or a profile, and are never stored.
#[derive(Clone)]
#[non_exhaustive]
pub struct RemoteAddress {
    pub(crate) url: String,
    /// The S3 endpoint, for MinIO or R2. `AWS_ENDPOINT_URL` overrides it.
    pub endpoint: Option<String>,
    /// The AWS profile. It wins over `AWS_PROFILE`, and over keys in the variables.
    pub profile: Option<String>,
    /// Allow plain HTTP to another machine.
    pub allow_http: bool,
    /// With no other credentials, use the cloud instance's role.
    pub instance_role: bool,
    /// Where the server has said that the bucket is.
    region: Option<String>,
}

/// The URL and the endpoint are left out. They are not checked yet, and may hold credentials.
impl fmt::Debug for RemoteAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteAddress").field("profile", &self.profile).finish_non_exhaustive()
    }
}

impl RemoteAddress {
    /// `url` is `s3://BUCKET/PREFIX` or `file:///FOLDER`.
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), endpoint: None, profile: None, allow_http: false, instance_role: false, region: None }
    }

    /// What is not given here stays as the config has it.
    pub(crate) fn write_to(&self, config: &mut Config) -> ledger_core::Result<()> {
        config.set("remote.url", &[&self.url])?;
        if let Some(endpoint) = &self.endpoint {
            config.set("remote.endpoint", &[endpoint])?;
        }
        if let Some(profile) = &self.profile {
            config.set("remote.profile", &[profile])?;
        }
        config.set("remote.region", &Vec::from_iter(self.region.as_deref()))?;
        if self.allow_http {
            config.set("remote.allow_http", &["true"])?;
        }
        if self.instance_role {
            config.set("remote.instance_role", &["true"])?;
        }
        Ok(())
    }

    /// For S3, checks the profile and asks the server for the bucket's region.
    pub(crate) async fn with_region(mut self, this: &Skledger, store: &Store) -> Result<Self> {
        let connection = self.connection(this, store)?;
        if connection.folder().is_some() {
            return Ok(self);
        }
        if self.profile.is_some() {
            connection.require_profile()?;
        }
        enter_a_runtime()?;
        let is_as_before = store.config().text("remote.url").as_ref() == Some(&self.url) && self.endpoint.is_none();
        let as_before = if is_as_before { store.config().text("remote.region") } else { None };
        self.region = connection.discover_region().await?.or(as_before);
        Ok(self)
    }

    /// How the bucket would be reached if this address were saved.
    pub(crate) fn connection(&self, this: &Skledger, store: &Store) -> Result<Connection> {
        let mut config = store.config().clone();
        self.write_to(&mut config)?;
        this.connection(&config).ok_or_else(|| Error::usage("the URL is empty"))
    }
}
