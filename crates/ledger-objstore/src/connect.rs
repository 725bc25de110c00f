//! From a URL and the environment to a client.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::Environment;
use ledger_core::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::{Host, Url};

use crate::{Bucket, BucketFailure, BucketFailureKind, profiles};

/// How to reach a bucket. It has no `Debug`, because its variables hold credentials.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// `s3://bucket/prefix` or `file:///folder`.
    pub url: String,
    /// The `AWS_*` variables and `HOME`. Nothing is taken from the process's own environment.
    pub variables: BTreeMap<String, String>,
    /// Used where the variables name no endpoint.
    pub endpoint: Option<String>,
    /// Used where the variables name no profile.
    pub profile: Option<String>,
    /// Allows plain HTTP to an endpoint that is not on this machine.
    pub allow_http: bool,
    /// With no other credentials, asks the cloud's instance metadata service for some.
    pub instance_role: bool,
}

impl Connection {
    /// Makes a client, without sending anything. It refuses at once if there are no credentials.
    pub fn open(&self) -> Result<Arc<dyn ObjectStore>> {
        let url = checked_url(&self.url).filter(|url| url.query().is_none());
        let invalid =
            || Error::Invalid("a remote is s3://BUCKET/PREFIX or file:///FOLDER, with no credentials in it".into());
        match url.as_ref().map(|url| (url, url.scheme(), url.host_str())).ok_or_else(invalid)? {
            (url, "s3", Some(bucket)) => {
                let prefix = Path::from_url_path(url.path()).map_err(|_| invalid())?;
                Ok(Arc::new(PrefixStore::new(
                    self.s3()?
                        .with_bucket_name(bucket)
                        .build()
                        .map_err(|cause| Error::backend("set up the S3 client", cause))?,
                    prefix,
                )))
            }
            (url, "file", None) => {
                let folder = url.to_file_path().map_err(|()| invalid())?;
                let store = LocalFileSystem::new_with_prefix(&folder).map_err(|_| {
                    let failure = BucketFailure::new(BucketFailureKind::Unreachable, "there is no such folder");
                    Error::backend(format!("use {}", folder.display()), failure)
                })?;
                Ok(Arc::new(store.with_fsync(true).with_automatic_cleanup(true)))
            }
            _ => Err(invalid()),
        }
    }

    /// The folder of a `file://` remote.
    pub fn folder(&self) -> Option<std::path::PathBuf> {
        checked_url(&self.url).filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    fn s3(&self) -> Result<AmazonS3Builder> {
        let set = self.variables.iter().filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty());
        let mut settings: BTreeMap<_, _> = set.map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
        let named = settings.get("aws_profile").or(self.profile.as_ref()).cloned();
        let profile = profiles::read(named.as_deref().unwrap_or("default"), &self.variables)?;
        let has =
            |settings: &BTreeMap<String, String>, keys: &[&str]| keys.iter().all(|key| settings.contains_key(*key));
        let keys = ["aws_access_key_id", "aws_secret_access_key"];
        if !has(&settings, &keys) {
            if let (Some(name), None) = (&named, &profile) {
                return Err(Error::Invalid(format!(
                    "the AWS profile {name:?} is in neither ~/.aws/credentials nor ~/.aws/config"
                )));
            }
            for key in keys.into_iter().chain(["aws_session_token"]) {
                settings.remove(key);
                settings.extend(profile.as_ref().and_then(|profile| Some((key.to_owned(), profile.get(key)?.clone()))));
            }
        }
        // With none of these the client would fall through to the instance metadata address.
        let sources: [&[&str]; 4] = [
            &keys,
            &["aws_web_identity_token_file", "aws_role_arn"],
            &["aws_container_credentials_relative_uri"],
            &["aws_container_credentials_full_uri", "aws_container_authorization_token_file"],
        ];
        if !self.instance_role && !sources.iter().any(|keys| has(&settings, keys)) {
            return Err(Error::Invalid(
                "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, use a profile with keys, or allow the instance role".into(),
            ));
        }

        let from_profile = |key: &str| profile.as_ref()?.get(key).cloned();
        let region = ["aws_region", "aws_default_region"]
            .map(|key| settings.remove(key))
            .into_iter()
            .flatten()
            .next()
            .or(from_profile("region"));
        let endpoint = ["aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint"]
            .map(|key| settings.remove(key))
            .into_iter()
            .flatten()
            .next();
        let endpoint = endpoint.or(self.endpoint.clone()).or(from_profile("endpoint_url"));
        let allow_http = self.allow_http
            || settings.remove("aws_allow_http").is_some_and(|allow| matches!(&*allow.to_lowercase(), "true" | "1"));
        let plain = endpoint.as_deref().map(|endpoint| is_plain_http(endpoint, allow_http)).transpose()?;
        settings.extend(
            region
                .map(|region| ("aws_region".into(), region))
                .into_iter()
                .chain(endpoint.map(|endpoint| ("aws_endpoint".into(), endpoint))),
        );
        settings.remove("aws_conditional_put");

        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = ClientOptions::new()
            .with_allow_http(plain == Some(true))
            .with_connect_timeout(Duration::from_secs(3))
            .with_timeout(Duration::from_secs(300));
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(4), ..RetryConfig::default() };
        let known =
            settings.into_iter().filter_map(|(key, value)| Some((key.parse::<AmazonS3ConfigKey>().ok()?, value)));
        Ok(known.fold(AmazonS3Builder::new().with_client_options(client).with_retry(retry), |builder, (key, value)| {
            builder.with_config(key, value)
        }))
    }
}

fn checked_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none())
}

fn is_plain_http(endpoint: &str, allowed: bool) -> Result<bool> {
    let url = checked_url(endpoint).filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Error::Invalid("the endpoint must be an https:// or http:// URL with no credentials in it".into())
    })?;
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if url.scheme() == "http" && !loopback && !allowed {
        return Err(Error::Invalid(format!(
            "{url} is plain HTTP to another machine; use https, or allow HTTP explicitly"
        )));
    }
    Ok(url.scheme() == "http")
}

impl Bucket {
    /// The bucket that `connection` names. Nothing is sent until it is used.
    pub fn connect(connection: &Connection, env: Arc<dyn Environment>) -> Result<Self> {
        Ok(Self::new(connection.open()?, env))
    }
}
