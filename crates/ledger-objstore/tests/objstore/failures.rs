//! What a failed request says, and when it is made again.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicUsize};

use futures::executor::block_on;
use ledger_core::backend::Environment;
use ledger_core::memory::ManualClock;
use ledger_core::{Error, Timestamp};
use ledger_objstore::{Bucket, BucketFailure, BucketFailureKind, Connection};

const ACCESS_KEY: &str = "THE-ACCESS-KEY";
const SECRET_KEY: &str = "THE-SECRET-KEY";

fn failure_in(error: &Error) -> &BucketFailure {
    let Error::Backend { cause, .. } = error else { panic!("{error:?} is not a backend's error") };
    cause.downcast_ref().unwrap()
}

pub(crate) fn connection_to(endpoint: String) -> Connection {
    let mut connection = Connection::default();
    connection.url = "s3://bucket/prefix".into();
    connection.endpoint = Some(endpoint);
    connection.variables.insert("AWS_ACCESS_KEY_ID".into(), ACCESS_KEY.into());
    connection.variables.insert("AWS_SECRET_ACCESS_KEY".into(), SECRET_KEY.into());
    connection
}

/// The errors of a first contact and of the one after it, with a server that answers every request with `reply`.
fn errors_from_server(reply: String) -> [Error; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = connection_to(format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let bucket = Bucket::connect(&connection, Arc::<ManualClock>::default()).unwrap();
    [runtime.block_on(bucket.reach()).unwrap_err(), runtime.block_on(bucket.reach()).unwrap_err()]
}

#[test]
fn a_failure_has_a_kind_and_never_repeats_the_servers_reply() {
    use BucketFailureKind::{Denied, Other, Unreachable};
    let reply = |status: &str, body: String| {
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    let s3_error = |code: &str| format!("<Error><Code>{code}</Code><Key>{ACCESS_KEY}</Key></Error>");
    let cases = [
        (reply("403 Forbidden", s3_error("InvalidAccessKeyId")), Denied, "the credentials are wrong"),
        (reply("400 Bad Request", s3_error("ExpiredToken")), Denied, "have expired"),
        (reply("403 Forbidden", s3_error("AccessDenied")), Denied, "lack the permission"),
        (reply("403 Forbidden", format!("unknown key: {ACCESS_KEY}")), Denied, "403 Forbidden"),
        (reply("404 Not Found", s3_error("NoSuchBucket")), Other, "the bucket does not exist"),
        (reply("400 Bad Request", s3_error("Odd")), Other, "the server answered Odd"),
        (String::new(), Unreachable, "the endpoint is unreachable"),
    ];
    for (reply, kind, words) in cases {
        for error in errors_from_server(reply) {
            let failure = failure_in(&error);
            assert_eq!(failure.kind(), kind, "{error}");
            assert!(error.to_string().contains(words), "{error}");
            assert!(!format!("{error} {error:?}").contains("THE-"), "{error:?}");
            assert!(std::error::Error::source(failure).is_none());
        }
    }
}

/// A clock that can also be set back.
#[derive(Default)]
struct Seconds(AtomicI64);

impl Environment for Seconds {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.0.load(SeqCst) * 1_000_000)
    }

    fn random(&self) -> u64 {
        4
    }
}

#[test]
fn an_unreachable_bucket_is_tried_again_after_a_pause_that_starts_when_the_attempt_ends() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("remote");
    let mut connection = Connection::default();
    connection.url = format!("file://{}", folder.display());
    let clock = Arc::<Seconds>::default();
    let attempts = Arc::<AtomicUsize>::default();
    let slow_open = {
        let clock = clock.clone();
        let attempts = attempts.clone();
        move || {
            attempts.fetch_add(1, SeqCst);
            clock.0.fetch_add(100, SeqCst);
            connection.open()
        }
    };
    let bucket = Bucket::lazy(slow_open, clock.clone());
    let attempts_after = |seconds: i64| {
        clock.0.fetch_add(seconds, SeqCst);
        let error = block_on(bucket.reach()).unwrap_err();
        assert_eq!(failure_in(&error).kind(), BucketFailureKind::Unreachable);
        attempts.load(SeqCst)
    };
    assert_eq!(attempts_after(0), 1);
    assert_eq!(attempts_after(29), 1);
    assert_eq!(attempts_after(1), 2);
    assert_eq!(attempts_after(-1), 3, "a clock that was set back ends the pause");

    std::fs::create_dir(&folder).unwrap();
    assert_eq!(attempts_after(0), 3);
    clock.0.fetch_add(30, SeqCst);
    block_on(bucket.reach()).unwrap();
}

#[test]
fn debug_shows_no_credentials() {
    let mut connection = connection_to("http://127.0.0.1:1".into());
    let bucket = Bucket::connect(&connection, Arc::<ManualClock>::default()).unwrap();
    let shown = format!("{connection:?} {bucket:?} {:?} {:?}", bucket.blobs(), bucket.shared_log());
    assert!(shown.contains("s3://bucket/prefix") && !shown.contains("THE-"), "{shown}");

    connection.url = format!("s3://{ACCESS_KEY}:a/{SECRET_KEY}@bucket");
    connection.endpoint = Some(format!("http://127.0.0.1:1/?token={SECRET_KEY}"));
    assert!(!format!("{connection:?}").contains("THE-"), "{connection:?}");
}
