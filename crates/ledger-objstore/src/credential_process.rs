//! A profile's `credential_process`: a program that prints keys as JSON, and is run again when they expire.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use ledger_core::{Error, Result, Timestamp, printable};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;

use crate::aws_settings::fits_in_a_header;
use crate::failure::{BucketFailure, BucketFailureKind};

/// Long enough for a person to touch a security key, or to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(10);
const MOST_BYTES: u64 = 1 << 20;
/// Keys are renewed this long before they expire, so that they outlast a request's retries.
const MARGIN: Duration = Duration::from_secs(120);
const LONGEST_COMPLAINT: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Printed {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

struct Keys {
    credential: Arc<AwsCredential>,
    expires: Option<Timestamp>,
}

#[derive(Clone)]
struct Program {
    line: String,
    variables: BTreeMap<String, String>,
}

pub(crate) struct CredentialProcess {
    program: Program,
    keys: futures::lock::Mutex<Keys>,
}

/// The command line may hold a secret too.
impl fmt::Debug for CredentialProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CredentialProcess").finish_non_exhaustive()
    }
}

impl CredentialProcess {
    /// Runs the command `line` at once, with only these `variables`.
    pub(crate) fn start(line: &str, variables: &BTreeMap<String, String>) -> Result<Self> {
        let program = Program { line: line.into(), variables: variables.clone() };
        let keys = program.run().map_err(|failure| Error::backend("get credentials", failure))?;
        Ok(Self { program, keys: keys.into() })
    }
}

#[async_trait]
impl CredentialProvider for CredentialProcess {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut keys = self.keys.lock().await;
        if keys.expires.is_some_and(|expires| expires.minus(MARGIN) <= SystemTime::now().into()) {
            let program = self.program.clone();
            let renewed = tokio::task::spawn_blocking(move || program.run()).await?;
            *keys = renewed.map_err(|failure| object_store::Error::Generic { store: "S3", source: failure.into() })?;
        }
        Ok(keys.credential.clone())
    }
}

impl Program {
    fn run(&self) -> Result<Keys, BucketFailure> {
        let failure = |problem: String| {
            BucketFailure::new(BucketFailureKind::Denied, format!("the profile's credential_process {problem}"))
        };
        // The parser's own error may quote a key.
        let printed: Printed = serde_json::from_slice(&self.output().map_err(failure)?)
            .map_err(|_| failure("did not print JSON with an AccessKeyId and a SecretAccessKey".into()))?;
        let token = printed.session_token.as_deref().unwrap_or_default();
        if !fits_in_a_header(&printed.access_key_id) || !fits_in_a_header(token) {
            return Err(failure("printed a key with a line break or a character that is not ASCII".into()));
        }
        let expires = printed.expiration.map(|time| time.parse()).transpose();
        let expires = expires.map_err(|_| failure("printed an Expiration that is not a time".into()))?;
        let credential = AwsCredential {
            key_id: printed.access_key_id,
            secret_key: printed.secret_access_key,
            token: printed.session_token.filter(|token| !token.is_empty()),
        };
        Ok(Keys { credential: Arc::new(credential), expires })
    }

    /// What the program printed, or words on how it failed.
    fn output(&self) -> Result<Vec<u8>, String> {
        let words = shlex::split(&self.line).unwrap_or_default();
        let Some((name, arguments)) = words.split_first() else { return Err("has an unclosed quote".into()) };
        let cannot_run = |cause: std::io::Error| format!("{} cannot be run: {cause}", printable(name));
        // A file never fills up and stalls the program, as a pipe that nobody reads would.
        let mut complaints = tempfile::tempfile().map_err(cannot_run)?;
        let mut command = Command::new(name);
        command.args(arguments).env_clear().envs(&self.variables).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = command.stderr(complaints.try_clone().map_err(cannot_run)?).spawn().map_err(cannot_run)?;

        let stdout = child.stdout.take();
        let reader = std::thread::spawn(move || stdout.map(read_bounded).unwrap_or_default());
        let deadline = Instant::now() + TIMEOUT;
        let status = loop {
            match child.try_wait().map_err(cannot_run)? {
                Some(status) if reader.is_finished() => break status,
                _ if Instant::now() < deadline => std::thread::sleep(POLL),
                _ => {
                    let _ = child.kill().and_then(|()| child.wait());
                    return Err(format!("did not end within {TIMEOUT:?}"));
                }
            }
        };
        if status.success() {
            return Ok(reader.join().unwrap_or_default());
        }
        let complaints = complaints.rewind().map(|()| read_bounded(complaints)).unwrap_or_default();
        let complaints = String::from_utf8_lossy(&complaints);
        let last_line: String =
            complaints.trim().lines().last().unwrap_or("").chars().take(LONGEST_COMPLAINT).collect();
        Err(format!("failed ({status}): {}", printable(&last_line)))
    }
}

fn read_bounded(source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    // What could be read counts, and whoever parses it finds out if that is too little.
    let _ = source.take(MOST_BYTES).read_to_end(&mut bytes);
    bytes
}
