//! From a URL and the environment to a client.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use url::{Host, Url};

use crate::failure::{BucketFailure, BucketFailureKind};
use crate::profiles::{self, IfMalformed, Profile};

const ENDPOINTS: [&str; 3] = ["aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint"];
const STATIC_KEYS: [&str; 2] = ["aws_access_key_id", "aws_secret_access_key"];
/// Each of these sets of variables tells the client where to get credentials. With none of them, it
/// would ask the instance metadata address.
const CREDENTIAL_SOURCES: [&[&str]; 4] = [
    &STATIC_KEYS,
    &["aws_web_identity_token_file", "aws_role_arn"],
    &["aws_container_credentials_relative_uri"],
    &["aws_container_credentials_full_uri", "aws_container_authorization_token_file"],
];

/// How to reach a bucket. Its `Debug` shows no credentials.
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

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("url", &hidden_if_it_may_hold_credentials(&self.url))
            .field("endpoint", &self.endpoint.as_deref().map(hidden_if_it_may_hold_credentials))
            .field("profile", &self.profile)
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
    /// Makes a client, without sending anything. It refuses at once if there are no credentials.
    pub fn open(&self) -> Result<Arc<dyn ObjectStore>> {
        let invalid =
            || Error::Invalid("a remote is s3://BUCKET/PREFIX or file:///FOLDER, with no credentials in it".into());
        let url = parse_url_without_login(&self.url).filter(|url| url.query().is_none()).ok_or_else(invalid)?;
        match (url.scheme(), url.host_str()) {
            ("s3", Some(bucket)) => {
                let prefix = Path::from_url_path(url.path()).map_err(|_| invalid())?;
                let builder = self.s3_builder()?.with_bucket_name(bucket);
                let client = builder.build().map_err(|cause| Error::backend("set up the S3 client", cause))?;
                Ok(Arc::new(PrefixStore::new(client, prefix)))
            }
            ("file", None) => open_folder(&url.to_file_path().map_err(|()| invalid())?),
            _ => Err(invalid()),
        }
    }

    /// The folder of a `file://` remote.
    pub fn folder(&self) -> Option<PathBuf> {
        parse_url_without_login(&self.url).filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    /// For each setting, a variable wins over a field of this connection, and that over the profile.
    fn s3_builder(&self) -> Result<AmazonS3Builder> {
        let mut settings = AwsSettings::from_variables(&self.variables);
        let profile = self.add_credentials(&mut settings)?;

        let region = settings.take_first_of(&["aws_region", "aws_default_region"]);
        if let Some(region) = region.as_ref().or(profile.get("region")) {
            settings.set("aws_region", region);
        }
        let allow_http = settings.take_first_of(&["aws_allow_http"]).unwrap_or_default().to_lowercase();
        let allows_remote_http = self.allow_http || matches!(allow_http.as_str(), "true" | "1");
        let endpoint = settings.take_first_of(&ENDPOINTS);
        let mut uses_plain_http = false;
        if let Some(endpoint) = endpoint.as_ref().or(self.endpoint.as_ref()).or(profile.get("endpoint_url")) {
            uses_plain_http = checked_endpoint(endpoint, allows_remote_http)?.scheme() == "http";
            settings.set("aws_endpoint", endpoint);
        }
        // Every append relies on put-if-absent, so no variable may turn it off.
        settings.remove("aws_conditional_put");
        Ok(settings.into_builder(uses_plain_http))
    }

    /// Takes the keys from the profile unless the variables have some, and fails if there is no source
    /// of credentials at all. Returns the profile, which may be empty.
    fn add_credentials(&self, settings: &mut AwsSettings) -> Result<Profile> {
        let named_profile = settings.0.get("aws_profile").or(self.profile.as_ref());
        let needs_keys = !settings.has_all(&STATIC_KEYS);
        let has_endpoint = self.endpoint.is_some() || ENDPOINTS.iter().any(|key| settings.0.contains_key(*key));
        // A typo in a file must not stop an undo when the file has no say in where requests go, or as whom.
        let if_malformed = if has_endpoint && !needs_keys { IfMalformed::PassOver } else { IfMalformed::Refuse };
        let profile = profiles::read(named_profile.map_or("default", String::as_str), &self.variables, if_malformed)?;
        if needs_keys
            && profile.is_none()
            && let Some(name) = named_profile
        {
            return Err(Error::Invalid(format!(
                "the AWS profile {name:?} is in neither ~/.aws/credentials nor ~/.aws/config"
            )));
        }
        let profile = profile.unwrap_or_default();
        if needs_keys {
            // The three belong together, so none of them may be left over from the variables.
            for key in ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"] {
                match profile.get(key) {
                    Some(value) => settings.set(key, value),
                    None => settings.remove(key),
                }
            }
        }
        if !self.instance_role && !CREDENTIAL_SOURCES.iter().any(|keys| settings.has_all(keys)) {
            return Err(Error::Invalid(
                "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, use a profile with keys, or allow the instance role".into(),
            ));
        }
        Ok(profile)
    }
}

/// Settings of the S3 client, which are named like the `AWS_*` variables in lower case.
struct AwsSettings(BTreeMap<String, String>);

impl AwsSettings {
    fn from_variables(variables: &BTreeMap<String, String>) -> Self {
        let for_aws = variables.iter().filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty());
        Self(for_aws.map(|(name, value)| (name.to_lowercase(), value.clone())).collect())
    }

    fn has_all(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.0.contains_key(*key))
    }

    fn set(&mut self, key: &str, value: &str) {
        self.0.insert(key.into(), value.into());
    }

    fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// Removes all of these names for one setting, and returns the value of the first that was set.
    fn take_first_of(&mut self, synonyms: &[&str]) -> Option<String> {
        let mut first = None;
        for key in synonyms {
            let value = self.0.remove(*key);
            first = first.or(value);
        }
        first
    }

    fn into_builder(self, uses_plain_http: bool) -> AmazonS3Builder {
        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = ClientOptions::new()
            .with_allow_http(uses_plain_http)
            .with_connect_timeout(Duration::from_secs(3))
            .with_timeout(Duration::from_secs(300));
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(4), ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
        for (key, value) in self.0 {
            if let Ok(key) = key.parse::<AmazonS3ConfigKey>() {
                builder = builder.with_config(key, value);
            }
        }
        builder
    }
}

fn open_folder(folder: &std::path::Path) -> Result<Arc<dyn ObjectStore>> {
    let Ok(store) = LocalFileSystem::new_with_prefix(folder) else {
        let failure = BucketFailure::new(BucketFailureKind::Unreachable, "there is no such folder");
        return Err(Error::backend(format!("use {}", folder.display()), failure));
    };
    Ok(Arc::new(store.with_fsync(true).with_automatic_cleanup(true)))
}

/// `None` if `text` is no URL, or has a user or a password.
fn parse_url_without_login(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none())
}

fn checked_endpoint(endpoint: &str, allows_remote_http: bool) -> Result<Url> {
    let Some(url) = parse_url_without_login(endpoint).filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(Error::Invalid("the endpoint must be an https:// or http:// URL with no credentials in it".into()));
    };
    let is_this_machine = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    if url.scheme() == "http" && !is_this_machine && !allows_remote_http {
        return Err(Error::Invalid(format!(
            "{url} is plain HTTP to another machine; use https, or allow HTTP explicitly"
        )));
    }
    Ok(url)
}
