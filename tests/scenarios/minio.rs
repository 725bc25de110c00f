//! A real MinIO for one test, behind a loopback proxy that counts what passes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, GenericImage, ImageExt};

use crate::world::{Ran, World, put};

pub(crate) const SECRET: &str = "test-secret-key";
const SETTINGS: [(&str, &str); 4] = [
    ("MINIO_ROOT_USER", "test-user"),
    ("MINIO_ROOT_PASSWORD", SECRET),
    ("MINIO_UPDATE", "off"),
    ("MINIO_BROWSER", "off"),
];

enum Server {
    Container(Box<Container<GenericImage>>),
    Process(Child, #[allow(dead_code, reason = "kept for its drop")] tempfile::TempDir),
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) requests: usize,
    /// Requests that make a blob, and those among them that could replace one.
    pub(crate) blob_uploads: usize,
    pub(crate) blobs_made_unconditionally: usize,
    /// How often each blob was fetched.
    pub(crate) blob_downloads: BTreeMap<String, usize>,
}

impl Traffic {
    fn count(&mut self, head: &str) {
        self.requests += 1;
        let mut words = head.split(' ');
        let (method, target) = (words.next().unwrap(), words.next().unwrap());
        let Some(blob) = target.strip_prefix("/bucket/team/blobs/") else { return };
        if method == "GET" {
            *self.blob_downloads.entry(blob.into()).or_default() += 1;
        } else if (method == "PUT" && !blob.contains('?')) || (method == "POST" && blob.contains("uploadId=")) {
            self.blob_uploads += 1;
            self.blobs_made_unconditionally += usize::from(!head.to_lowercase().contains("\nif-none-match: *"));
        }
    }
}

pub(crate) struct Minio {
    server: Server,
    port: u16,
    proxy: u16,
    pub(crate) traffic: Arc<Mutex<Traffic>>,
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn answers(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")?;
    stream.read_to_string(&mut reply).map(|_| reply.contains(" 200 "))
}

fn forward(client: TcpStream, port: u16, traffic: &Mutex<Traffic>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    server.set_nodelay(true).and(client.set_nodelay(true))?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    std::thread::spawn(move || std::io::copy(&mut replies, &mut back).and(back.shutdown(Shutdown::Both)));
    let mut client = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if client.read_line(&mut head)? == 0 {
                return server.shutdown(Shutdown::Both);
            }
        }
        traffic.lock().unwrap().count(&head);
        let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        server.write_all(head.as_bytes())?;
        std::io::copy(&mut (&mut client).take(length.unwrap_or(0)), &mut server)?;
    }
}

impl Minio {
    pub(crate) fn start() -> Self {
        Self::start_in("")
    }

    /// Without a `region`, it takes requests for any. A folder in its data folder is a bucket.
    pub(crate) fn start_in(region: &str) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (server, port) = if let Some(image) = variable("SKLEDGER_MINIO_IMAGE") {
            let (name, tag) = image.rsplit_once(':').unwrap();
            let request = GenericImage::new(name, tag)
                .with_exposed_port(9000.tcp())
                .with_cmd(["server", "/data"])
                .with_copy_to("/data/bucket/.keep", Vec::new());
            let container = SETTINGS
                .iter()
                .fold(request, |request, (name, value)| request.with_env_var(*name, *value))
                .with_env_var("MINIO_SITE_REGION", region)
                .start()
                .unwrap();
            let port = container.get_host_port_ipv4(9000).unwrap();
            (Server::Container(container.into()), port)
        } else {
            let (data, port) = (tempfile::tempdir().unwrap(), free_port());
            std::fs::create_dir(data.path().join("bucket")).unwrap();
            let mut command = Command::new(variable("SKLEDGER_MINIO_BINARY").expect("scripts/test provides a MinIO"));
            command
                .args(["server", "--address", &format!("127.0.0.1:{port}")])
                .arg(data.path())
                .envs(SETTINGS)
                .env("MINIO_SITE_REGION", region)
                .env("HOME", data.path().join(".home"));
            (Server::Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), data), port)
        };
        let (listener, traffic) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Traffic>>::default());
        let minio = Self { server, port, proxy: listener.local_addr().unwrap().port(), traffic: traffic.clone() };
        assert!(
            (0..600)
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(50)))
                .any(|_| answers(port).unwrap_or(false))
        );
        std::thread::spawn(move || {
            for (client, traffic) in listener.incoming().flatten().zip(std::iter::repeat(traffic)) {
                std::thread::spawn(move || forward(client, port, &traffic));
            }
        });
        minio
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.proxy)
    }

    pub(crate) fn direct_endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Those of a user who may do anything.
    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        self.variables_of("test-user")
    }

    fn variables_of(&self, user: &str) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ACCESS_KEY_ID", user.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
        ]
    }

    /// Runs MinIO's own client, in which the server is called `s`, in a folder with the file `input`.
    fn client(&self, user: &str, line: &str, input: &str) -> Ran {
        let scratch = World::empty();
        put(&scratch.home.join("input"), input);
        let mut client =
            scratch.program(std::env::var("SKLEDGER_MINIO_CLIENT").expect("scripts/test provides MinIO's client"));
        client.env("MC_HOST_s", format!("http://{user}:{SECRET}@127.0.0.1:{}", self.port)).args(line.split(' '));
        client.output().unwrap().into()
    }

    /// Returns the variables of a new user who has just this `policy`.
    pub(crate) fn add_user(&self, name: &str, policy: &str) -> Vec<(&'static str, String)> {
        let user = format!("user-{name}");
        for line in [
            format!("user add s {user} {SECRET}"),
            format!("policy create s {user} input"),
            format!("policy attach s {user} --user {user}"),
        ] {
            self.client("test-user", &format!("admin {line}"), policy).exits(0);
        }
        self.variables_of(&user)
    }

    /// Whether the credentials of `world` may do this. Any other failure fails the test.
    fn is_allowed(&self, world: &World, line: &str, input: &str) -> bool {
        let (_, user) = world.variables.iter().find(|(name, _)| *name == "AWS_ACCESS_KEY_ID").unwrap();
        let ran = self.client(user, line, input);
        assert!(
            ran.code == 0 || ran.err.contains("Insufficient permissions") || ran.err.contains("Access Denied"),
            "{ran:?}"
        );
        ran.code == 0
    }

    pub(crate) fn write_as(&self, world: &World, key: &str, content: &str) -> bool {
        self.is_allowed(world, &format!("cp input s/bucket/team/{key}"), content)
    }

    pub(crate) fn delete_as(&self, world: &World, key: &str) -> bool {
        self.is_allowed(world, &format!("rm s/bucket/team/{key}"), "")
    }

    pub(crate) fn pause(&self, paused: bool) {
        match &self.server {
            Server::Container(container) => {
                assert!(
                    Command::new("docker")
                        .args([if paused { "pause" } else { "unpause" }, container.id()])
                        .output()
                        .unwrap()
                        .status
                        .success()
                );
            }
            Server::Process(child, _) => {
                kill_process(Pid::from_child(child), if paused { Signal::STOP } else { Signal::CONT }).unwrap()
            }
        }
    }

    pub(crate) fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }

    /// The requests that `line` makes.
    #[track_caller]
    pub(crate) fn count(&self, world: &World, line: &str) -> Traffic {
        self.take_traffic();
        world.ok(line);
        self.take_traffic()
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        if let Server::Process(child, _) = &mut self.server {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
