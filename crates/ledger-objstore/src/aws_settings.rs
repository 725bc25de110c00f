//! Settles between a connection's fields, the `AWS_*` variables and the profile.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::{Certificate, ClientOptions, RetryConfig};
use url::{Host, Url};

use crate::connect::{Connection, parse_url_without_login};
use crate::credential_process::CredentialProcess;
use crate::profiles::{self, IfMalformed, Profile, Settings};
use crate::transport;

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

/// The settings that the client puts into a header as they are.
const SENT_IN_HEADERS: [&str; 4] = ["aws_access_key_id", "aws_session_token", "aws_token", "aws_region"];

/// The client panics at any other text.
pub(crate) fn fits_in_a_header(value: &str) -> bool {
    value.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}

/// What the S3 client is built with.
pub(crate) struct AwsSettings<'a> {
    connection: &'a Connection,
    /// They are named like the `AWS_*` variables, in lower case.
    values: BTreeMap<String, String>,
    credential_process: Option<String>,
    endpoint: Option<Url>,
}

pub(crate) fn no_profile(name: &str) -> Error {
    Error::Invalid(format!("the AWS profile {name:?} is in neither ~/.aws/credentials nor ~/.aws/config"))
}

impl<'a> AwsSettings<'a> {
    /// It reads the profile, and sends and runs nothing.
    pub(crate) fn of(connection: &'a Connection) -> Result<Self> {
        // A file of variables that was saved on Windows leaves a carriage return on each.
        let trimmed = connection.variables.iter().map(|(name, value)| (name, value.trim()));
        let for_aws = trimmed.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty());
        let values = for_aws.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut settings = Self { connection, values, credential_process: None, endpoint: None };
        let Profile { settings: profile, missing_services } = settings.read_profile()?;
        settings.take_credentials_from(&profile);

        let region = settings.take_first_of(&["aws_region", "aws_default_region"]);
        if let Some(region) = connection.region.as_ref().or(region.as_ref()).or(profile.get("region")) {
            settings.set("aws_region", region);
        }
        if let Some(file) = profile.get("ca_bundle") {
            settings.values.entry("aws_ca_bundle".into()).or_insert(file.clone());
        }
        let allow_http = settings.take_first_of(&["aws_allow_http"]).unwrap_or_default().to_lowercase();
        let allows_remote_http = connection.allow_http || matches!(allow_http.as_str(), "true" | "1");
        let endpoint = settings.take_first_of(&ENDPOINTS);
        if let (None, None, Some(services)) = (&endpoint, &connection.endpoint, missing_services) {
            return Err(Error::Invalid(format!(
                "the AWS profile names [services {services}], and there is no such section; add it, or take out that line"
            )));
        }
        if let Some(endpoint) = endpoint.as_ref().or(connection.endpoint.as_ref()).or(profile.get("endpoint_url")) {
            settings.endpoint = Some(checked_endpoint(endpoint, allows_remote_http)?);
            settings.set("aws_endpoint", endpoint.trim());
        }
        // Every append relies on put-if-absent, so no variable may turn it off.
        settings.values.remove("aws_conditional_put");
        Ok(settings)
    }

    /// The profile, which is empty if there is none and none is needed.
    fn read_profile(&mut self) -> Result<Profile> {
        let from_variables = self.take_first_of(&["aws_profile", "aws_default_profile"]);
        let name = self.connection.profile.as_ref().or(from_variables.as_ref());
        let needs_keys = !self.has_all(&STATIC_KEYS);
        let has_endpoint = self.connection.endpoint.is_some() || ENDPOINTS.iter().any(|key| self.get(key).is_some());
        // A typo in a file must not stop an undo when the file has no say in where requests go, or as whom.
        let has_no_say = has_endpoint && !needs_keys && self.connection.profile.is_none();
        let if_malformed = if has_no_say { IfMalformed::PassOver } else { IfMalformed::Refuse };
        match (profiles::read(name.map_or("default", String::as_str), &self.connection.variables, if_malformed)?, name)
        {
            (None, Some(name)) if needs_keys => Err(no_profile(name)),
            (profile, _) => Ok(profile.unwrap_or_default()),
        }
    }

    /// Keys in the variables win, unless the connection names a profile that has a source of its own.
    fn take_credentials_from(&mut self, profile: &Settings) {
        let has_keys = STATIC_KEYS.iter().all(|key| profile.contains_key(*key));
        let process = profile.get("credential_process");
        let profile_wins = self.connection.profile.is_some() && (has_keys || process.is_some());
        if self.has_all(&STATIC_KEYS) && !profile_wins {
            return;
        }
        // The three belong together, so none of them may be left over from the variables.
        for key in ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"] {
            self.values.remove(key);
            if has_keys && let Some(value) = profile.get(key) {
                self.set(key, value);
            }
        }
        if !has_keys {
            self.credential_process = process.cloned();
        }
    }

    pub(crate) fn require_credentials(&self) -> Result<()> {
        let has_a_source =
            self.credential_process.is_some() || CREDENTIAL_SOURCES.iter().any(|keys| self.has_all(keys));
        if has_a_source || self.connection.instance_role {
            return Ok(());
        }
        Err(Error::Invalid(
            "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, use a profile with keys or a \
             credential_process, or allow the instance role"
                .into(),
        ))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    fn has_all(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.values.contains_key(*key))
    }

    fn set(&mut self, key: &str, value: &str) {
        self.values.insert(key.into(), value.into());
    }

    /// Removes all of these names for one setting, and returns the value of the first that was set.
    fn take_first_of(&mut self, synonyms: &[&str]) -> Option<String> {
        let mut first = None;
        for key in synonyms {
            let value = self.values.remove(*key);
            first = first.or(value);
        }
        first
    }

    /// Whether the server is Amazon's own.
    pub(crate) fn is_aws(&self) -> bool {
        let is_amazons = |name: &str| name.ends_with(".amazonaws.com") || name.ends_with(".amazonaws.com.cn");
        self.endpoint.as_ref().is_none_or(|url| url.host_str().is_some_and(is_amazons))
    }

    /// An unsigned `HEAD` request for the bucket. The client would panic at any address that this refuses.
    pub(crate) fn request_to(&self, bucket: &str) -> Result<HttpRequest> {
        let address = match self.get("aws_endpoint") {
            Some(endpoint) => format!("{}/{bucket}", endpoint.trim_end_matches('/')),
            None => format!("https://s3.{}.amazonaws.com/{bucket}", self.get("aws_region").unwrap_or("us-east-1")),
        };
        let (Ok(uri), Some(_)) = (address.parse(), parse_url_without_login(&address)) else {
            return Err(Error::Invalid(format!(
                "{address:?} is no valid address; look at the endpoint, the region and the bucket's name"
            )));
        };
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = reqwest::Method::HEAD;
        *request.uri_mut() = uri;
        Ok(request)
    }

    pub(crate) fn client_options(&self) -> Result<ClientOptions> {
        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut options = ClientOptions::new()
            .with_allow_http(self.endpoint.as_ref().is_some_and(|url| url.scheme() == "http"))
            .with_connect_timeout(Duration::from_secs(3))
            .with_timeout(Duration::from_secs(300));
        if let Some(file) = self.get("aws_ca_bundle") {
            let pem = profiles::read_text(file.as_ref())?;
            let certificates = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            if certificates.is_empty() {
                return Err(Error::Invalid(format!("the CA bundle {file} is missing, or holds no certificate as PEM")));
            }
            options = certificates.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        Ok(options)
    }

    /// This runs the `credential_process`, if there is one.
    pub(crate) fn into_builder(self, bucket: &str) -> Result<AmazonS3Builder> {
        self.require_credentials()?;
        for key in SENT_IN_HEADERS {
            if !fits_in_a_header(self.get(key).unwrap_or_default()) {
                return Err(Error::Invalid(format!(
                    "{key} has a line break or a character that is not ASCII; look at its variable and at the AWS profile"
                )));
            }
        }
        self.request_to(bucket)?;
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(4), ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new()
            .with_client_options(self.client_options()?)
            .with_retry(retry)
            .with_http_connector(transport::Connector);
        if let Some(line) = &self.credential_process {
            builder = builder.with_credentials(Arc::new(CredentialProcess::start(line, &self.connection.variables)?));
        }
        for (key, value) in self.values {
            if let Ok(key) = key.parse::<AmazonS3ConfigKey>() {
                builder = builder.with_config(key, value);
            }
        }
        Ok(builder.with_bucket_name(bucket))
    }
}

fn checked_endpoint(endpoint: &str, allows_remote_http: bool) -> Result<Url> {
    let is_usable = |url: &Url| matches!(url.scheme(), "http" | "https") && !endpoint.contains(['?', '#']);
    let Some(url) = parse_url_without_login(endpoint).filter(is_usable) else {
        return Err(Error::Invalid(
            "the endpoint must be an https:// or http:// URL with no credentials, `?` or `#` in it".into(),
        ));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_that_makes_no_host_name_is_refused() {
        let connection = Connection::default();
        for (region, is_valid) in [("eu-west-1", true), ("eu west", false), ("eu:1", false), ("eu-west-1 ", false)] {
            let mut settings = AwsSettings::of(&connection).unwrap();
            settings.set("aws_region", region);
            assert_eq!(settings.request_to("bucket").is_ok(), is_valid, "{region}");
        }
    }
}
