//! Turns the client's errors into plain words and a kind, and leaves the credentials out.

use std::io;

use ledger_core::Error;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;

/// Why a request to a bucket failed. It is the `cause` of the [`Error::Backend`] that a [`Bucket`](crate::Bucket) returns.
///
/// A server's reply may quote the access key, so neither the reply nor the client's own error is kept.
///
/// ```
/// use ledger_core::Error;
/// use ledger_objstore::{BucketFailure, BucketFailureKind, Connection};
///
/// let mut connection = Connection::default();
/// connection.url = "file:///no/such/folder".into();
/// let Err(Error::Backend { cause, .. }) = connection.open() else { unreachable!() };
/// let kind = cause.downcast_ref::<BucketFailure>().map(BucketFailure::kind);
/// assert_eq!(kind, Some(BucketFailureKind::Unreachable));
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct BucketFailure {
    kind: BucketFailureKind,
    message: String,
    /// Whether the server is in order, and will not hand out this one object.
    is_about_the_object: bool,
}

/// The kinds of [`BucketFailure`] that call for different remedies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BucketFailureKind {
    /// The endpoint gave no answer, or the folder of a `file://` remote is missing.
    Unreachable,
    /// The credentials are wrong, have expired, or lack the permission.
    Denied,
    /// Anything else, such as a bucket that does not exist or an error of the server.
    Other,
}

impl BucketFailure {
    pub(crate) fn new(kind: BucketFailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_about_the_object: false }
    }

    /// Which kind of failure this is.
    pub fn kind(&self) -> BucketFailureKind {
        self.kind
    }

    /// Keeps the whole text of `error`, and its kind if it is a failed request.
    pub(crate) fn summarizing(error: &Error) -> Self {
        let failure = match error {
            Error::Backend { cause, .. } => cause.downcast_ref::<Self>(),
            _ => None,
        };
        Self::new(failure.map_or(BucketFailureKind::Other, Self::kind), error.to_string())
    }

    fn from_client(error: &object_store::Error) -> Self {
        use BucketFailureKind::{Denied, Other, Unreachable};
        if let Some(of_credential_process) = find_cause::<Self>(error) {
            return of_credential_process.clone();
        }
        let kind = kind_by_type(error);
        match Reply::quoted_in(error) {
            Reply::Code(code) => match code.as_str() {
                "NoSuchBucket" => Self::new(Other, "the bucket does not exist"),
                "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken" => {
                    Self::new(Denied, format!("access denied: the credentials are wrong or have expired ({code})"))
                }
                "AccessDenied" => Self::new(Denied, "access denied: these credentials lack the permission"),
                _ => Self::new(kind, format!("the server answered {code}")),
            },
            Reply::NoCode { .. } if could_not_be_sent(error) => {
                let root_cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
                Self::new(Unreachable, format!("the endpoint is unreachable: {root_cause}"))
            }
            Reply::NoCode { text_without_body } => Self::new(kind, text_without_body),
        }
    }
}

/// The error for a request that failed. `verb` continues "cannot …".
pub(crate) fn request_error(verb: &str, key: &Path, error: &object_store::Error) -> Error {
    let failure =
        BucketFailure { is_about_the_object: is_about_the_object(error), ..BucketFailure::from_client(error) };
    tracing::warn!(verb, object = %key, kind = ?failure.kind, %failure, "a bucket request failed");
    Error::backend(format!("{verb} {key} in the bucket"), failure)
}

/// Whoever writes an object can encrypt or archive it, or give it a name that the client cannot list.
fn is_about_the_object(error: &object_store::Error) -> bool {
    if matches!(error, object_store::Error::InvalidPath { .. }) {
        return true;
    }
    match Reply::quoted_in(error) {
        Reply::Code(code) => {
            matches!(&*code, "AccessDenied" | "InvalidArgument" | "InvalidObjectState" | "InvalidRequest")
                || code.starts_with("KMS.")
        }
        Reply::NoCode { .. } => {
            find_cause::<io::Error>(error).is_some_and(|cause| cause.kind() == io::ErrorKind::PermissionDenied)
        }
    }
}

/// Whether `error` is the doing of whoever wrote what was being read, and so says nothing of the rest of the bucket.
pub(crate) fn is_the_writers_fault(error: &Error) -> bool {
    match error {
        Error::Backend { cause, .. } => {
            cause.downcast_ref().is_some_and(|failure: &BucketFailure| failure.is_about_the_object)
        }
        Error::Damaged(_) | Error::NewerFormat { .. } => true,
        _ => false,
    }
}

/// Whether a request failed because of its credentials.
pub(crate) fn is_denied(error: &Error) -> bool {
    BucketFailure::summarizing(error).kind == BucketFailureKind::Denied
}

/// Whether the object is missing. S3 answers 404 for a missing bucket too, which is a failure.
pub(crate) fn is_absent(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && !matches!(Reply::quoted_in(error), Reply::Code(code) if code == "NoSuchBucket")
}

/// What may be passed on of a server's reply. The client offers the reply only as part of its error's
/// text, and this is the one place that reads that text.
enum Reply {
    /// The `<Code>` of an S3 error, such as `AccessDenied`.
    Code(String),
    /// There was no reply, or it was not an S3 error.
    NoCode { text_without_body: String },
}

impl Reply {
    fn quoted_in(error: &object_store::Error) -> Self {
        let mut text = error.to_string();
        if let Some((_, rest)) = text.split_once("<Code>")
            && let Some((code, _)) = rest.split_once("</Code>")
        {
            return Self::Code(code.into());
        }
        // A delete of many objects has a code for each, which the client writes as "… (code: CODE)".
        if let Some((_, code)) = text.strip_suffix(')').and_then(|text| text.rsplit_once(" (code: ")) {
            return Self::Code(code.into());
        }
        // The client writes "… status code: 403 Forbidden: BODY" or "… error response: BODY".
        let body = match text.split_once("status code: ") {
            Some((_, status_and_body)) => status_and_body.split_once(": "),
            None => text.split_once("error response: "),
        };
        let body_length = body.map_or(0, |(_, body)| body.len());
        text.truncate(text.len() - body_length);
        Self::NoCode { text_without_body: text }
    }
}

/// `error`, its source, the source of that, and so on.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &(dyn std::error::Error + 'static)), |error| error.source())
}

fn find_cause<T: std::error::Error + 'static>(error: &object_store::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn could_not_be_sent(error: &object_store::Error) -> bool {
    find_cause::<reqwest::Error>(error).is_some_and(reqwest::Error::is_request)
}

fn kind_by_type(error: &object_store::Error) -> BucketFailureKind {
    use io::ErrorKind::{
        ConnectionRefused, HostUnreachable, NetworkDown, NetworkUnreachable, NotConnected, PermissionDenied, TimedOut,
    };
    if matches!(error, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. }) {
        return BucketFailureKind::Denied;
    }
    if let Some(http) = find_cause::<HttpError>(error) {
        return match http.kind() {
            HttpErrorKind::Connect | HttpErrorKind::Request | HttpErrorKind::Timeout | HttpErrorKind::Interrupted => {
                BucketFailureKind::Unreachable
            }
            _ => BucketFailureKind::Other,
        };
    }
    match find_cause::<io::Error>(error).map(io::Error::kind) {
        Some(PermissionDenied) => BucketFailureKind::Denied,
        Some(ConnectionRefused | HostUnreachable | NetworkDown | NetworkUnreachable | NotConnected | TimedOut) => {
            BucketFailureKind::Unreachable
        }
        _ => BucketFailureKind::Other,
    }
}
