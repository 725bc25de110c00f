//! Retries, regions and credentials, against a server that answers from a script.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ledger_core::Result;
use ledger_core::memory::ManualClock;
use ledger_objstore::{Bucket, Connection};

use crate::failures::connection_to;

const DROP: &str = "";
const ABSENT: &str = "404 Not Found";

struct Server {
    connection: Connection,
    /// The head of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Each answer is a status with any headers. The last is repeated.
    fn answering(answers: &[&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connection = connection_to(format!("http://{}", listener.local_addr().unwrap()));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let heard = requests.clone();
        let answers = answers.to_vec();
        std::thread::spawn(move || {
            for (index, mut stream) in listener.incoming().map(Result::unwrap).enumerate() {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                heard.lock().unwrap().push(lines.collect::<Vec<_>>().join("\n"));
                let answer = answers[index.min(answers.len() - 1)];
                if answer != DROP {
                    write!(stream, "HTTP/1.1 {answer}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
                }
            }
        });
        Self { connection, requests }
    }

    fn reach(&self) -> Result<Bucket> {
        let bucket = Bucket::connect(&self.connection, Arc::<ManualClock>::default())?;
        run(bucket.reach())?;
        Ok(bucket)
    }

    /// The key and the region that the last request was signed with.
    fn last_credential(&self) -> (String, String) {
        let requests = self.requests.lock().unwrap();
        let scope: Vec<_> = requests.last().unwrap().split_once("Credential=").unwrap().1.split('/').collect();
        (scope[0].into(), scope[2].into())
    }

    fn set(&mut self, name: &str, value: &str) {
        self.connection.variables.insert(name.into(), value.into());
    }

    fn with_config(mut self, home: &Path, config: &str) -> Self {
        std::fs::write(home.join("config"), config).unwrap();
        self.set("AWS_CONFIG_FILE", home.join("config").to_str().unwrap());
        self.set("PATH", &std::env::var("PATH").unwrap());
        self
    }
}

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

#[test]
fn a_busy_server_is_waited_for_longer_than_a_silent_one() {
    let busy =
        ["503 Slow Down", DROP, "429 Too Many Requests\r\nRetry-After: 9", "500 Oops", DROP, "503 Slow Down", ABSENT];
    let server = Server::answering(&busy);
    server.reach().unwrap();
    assert_eq!(server.requests.lock().unwrap().len(), busy.len());
}

#[test]
fn a_server_that_asks_for_an_hour_is_not_waited_for() {
    let server = Server::answering(&["429 Too Many Requests\r\nRetry-After: 3600"]);
    assert!(server.reach().unwrap_err().to_string().contains("429"));
}

#[test]
fn the_region_is_asked_of_the_server_and_wins_over_the_variables() {
    let mut server = Server::answering(&[
        "301 Moved\r\nx-amz-bucket-region: eu-west-3",
        "403 No\r\nx-amz-bucket-region: a/b",
        ABSENT,
    ]);
    server.set("AWS_REGION", "us-west-2");
    server.connection.region = run(server.connection.discover_region()).unwrap();
    assert!(server.requests.lock().unwrap()[0].starts_with("HEAD /bucket "));
    assert_eq!(run(server.connection.discover_region()).unwrap(), None);
    server.reach().unwrap();
    assert_eq!(server.last_credential().1, "eu-west-3");
}

#[test]
fn a_profile_that_is_named_wins_over_the_variables_unless_it_has_no_keys() {
    let home = tempfile::tempdir().unwrap();
    let config = "[profile work]\naws_access_key_id = WORK\naws_secret_access_key = s\n\
        [profile other]\naws_access_key_id = OTHER\naws_secret_access_key = s\n[profile bare]\nregion = r\n";
    let mut server = Server::answering(&[ABSENT]).with_config(home.path(), config);
    server.set("AWS_PROFILE", "other");
    let key_with = |server: &mut Server, profile: Option<&str>| {
        server.connection.profile = profile.map(String::from);
        server.reach().unwrap();
        server.last_credential().0
    };
    assert_eq!(key_with(&mut server, Some("work")), "WORK");
    assert_eq!(key_with(&mut server, Some("bare")), "THE-ACCESS-KEY");
    assert_eq!(key_with(&mut server, None), "THE-ACCESS-KEY");
    server.set("AWS_ACCESS_KEY_ID", "");
    assert_eq!(key_with(&mut server, None), "OTHER");
    server.set("AWS_PROFILE", "");
    server.set("AWS_DEFAULT_PROFILE", "work");
    assert_eq!(key_with(&mut server, None), "WORK");
}

#[test]
fn a_setting_that_fits_in_no_header_is_named_and_its_value_is_not() {
    for variable in ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_TOKEN", "AWS_REGION"] {
        for value in ["SECRET\rx", "SECRET\nx", "SECRETé"] {
            let mut server = Server::answering(&[ABSENT]);
            server.set(variable, value);
            let message = server.reach().unwrap_err().to_string();
            assert!(message.contains(&variable.to_lowercase()) && !message.contains("SECRET"), "{message}");
        }
    }
}

#[test]
fn space_around_an_endpoint_is_dropped_and_an_address_with_space_in_it_is_refused() {
    let mut server = Server::answering(&[ABSENT]);
    let endpoint = server.connection.endpoint.clone().unwrap();
    server.set("AWS_ENDPOINT_URL", &format!(" {endpoint} \r"));
    server.reach().unwrap();
    server.set("AWS_ENDPOINT_URL", &format!("{endpoint}/a b"));
    assert!(server.reach().unwrap_err().to_string().contains("no valid address"));
}

#[test]
fn an_endpoint_with_a_query_or_a_fragment_and_a_prefix_that_no_key_can_hold_are_refused() {
    for ending in ["/?token=SECRET", "/#SECRET"] {
        let mut server = Server::answering(&[ABSENT]);
        server.connection.endpoint.as_mut().unwrap().push_str(ending);
        let message = server.reach().unwrap_err().to_string();
        assert!(message.contains("the endpoint must be") && !message.contains("SECRET"), "{message}");
    }
    let mut server = Server::answering(&[ABSENT]);
    server.connection.url = format!("s3://bucket/{}", "p".repeat(70_000));
    assert!(server.reach().unwrap_err().to_string().contains("limit of 1024 bytes"));
}

#[test]
fn space_around_a_variable_is_dropped() {
    let mut server = Server::answering(&[ABSENT]);
    server.set("AWS_ACCESS_KEY_ID", " KEY\r");
    server.set("AWS_REGION", "eu-west-1 ");
    server.reach().unwrap();
    assert_eq!(server.last_credential(), ("KEY".into(), "eu-west-1".into()));
}

#[test]
fn a_services_section_that_is_missing_matters_only_if_the_endpoint_would_come_from_it() {
    let home = tempfile::tempdir().unwrap();
    let server = Server::answering(&[ABSENT]);
    let config = format!(
        "[default]\nservices = typo\nregion = near\nendpoint_url = {}",
        server.connection.endpoint.as_ref().unwrap()
    );
    let mut server = server.with_config(home.path(), &config);
    server.set("AWS_CONFIG_FILE", &format!("{}/config\r", home.path().display()));
    server.reach().unwrap();
    assert_eq!(server.last_credential().1, "near");
    server.connection.endpoint = None;
    assert!(server.reach().unwrap_err().to_string().contains("[services typo]"));
}

fn with_process(home: &Path, script: &str) -> Server {
    std::fs::write(home.join("get keys"), script).unwrap();
    let config = format!("[profile sso]\ncredential_process = sh \"{}/get keys\"\n", home.display());
    let mut server = Server::answering(&[ABSENT]).with_config(home, &config);
    server.connection.profile = Some("sso".into());
    server
}

#[test]
fn a_credential_process_is_run_again_only_when_its_keys_expire() {
    for (expiration, last_key) in [("2001-01-01T00:00:00+00:00", "KEY2"), ("2999-01-01T00:00:00Z", "KEY1")] {
        let home = tempfile::tempdir().unwrap();
        let script = format!(
            r#"echo >> "$0.runs"; printf '{{"Version": 1, "AccessKeyId": "KEY%d", "SecretAccessKey": "s", "SessionToken": "TOKEN",
            "Expiration": "{expiration}"}}' $(wc -l < "$0.runs")"#
        );
        let server = with_process(home.path(), &script);
        server.reach().unwrap();
        assert_eq!(server.last_credential().0, last_key);
        assert!(server.requests.lock().unwrap()[0].contains("x-amz-security-token: TOKEN"));
    }
}

#[test]
fn a_credential_process_that_fails_is_named_and_what_it_printed_is_not() {
    let cases = [
        ("echo SECRET; echo 'Token has expired; run aws sso login' >&2; exit 3", "run aws sso login"),
        (r#"echo '{"AccessKeyId": ["SECRET"]}'"#, "did not print JSON"),
        (r#"echo '{"AccessKeyId": "SECRETé", "SecretAccessKey": "s"}'"#, "not ASCII"),
        (r#"echo '{"AccessKeyId": "k", "SecretAccessKey": "s", "SessionToken": "SECRETé"}'"#, "not ASCII"),
        ("yes SECRET", "credential_process"),
    ];
    for (script, cause) in cases {
        let home = tempfile::tempdir().unwrap();
        let server = with_process(home.path(), script);
        let message = server.reach().unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains("SECRET"), "{message}");
        assert!(server.requests.lock().unwrap().is_empty());
    }
}

#[test]
fn a_ca_bundle_without_certificates_is_refused() {
    let mut server = Server::answering(&[ABSENT]);
    server.set("AWS_CA_BUNDLE", "/no/such/bundle.pem");
    assert!(server.reach().unwrap_err().to_string().contains("/no/such/bundle.pem"));
}
