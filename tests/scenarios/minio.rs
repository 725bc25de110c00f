//! A real MinIO for one test, behind a loopback proxy that counts what passes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::{Pid, Signal, kill_process};
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, GenericImage, ImageExt};

use crate::world::World;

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
    pub(crate) requests: AtomicUsize,
    pub(crate) blob_uploads: AtomicUsize,
}

pub(crate) struct Minio {
    server: Server,
    proxy: u16,
    pub(crate) traffic: Arc<Traffic>,
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn answers(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")?;
    stream.read_to_string(&mut reply).map(|_| reply.contains(" 200 "))
}

fn forward(client: TcpStream, port: u16, traffic: &Traffic) -> std::io::Result<()> {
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
        traffic.requests.fetch_add(1, SeqCst);
        traffic.blob_uploads.fetch_add(usize::from(head.starts_with("PUT /bucket/team/blobs/")), SeqCst);
        let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        server.write_all(head.as_bytes())?;
        std::io::copy(&mut (&mut client).take(length.unwrap_or(0)), &mut server)?;
    }
}

impl Minio {
    /// A folder in its data folder is a bucket.
    pub(crate) fn start() -> Self {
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
                .env("HOME", data.path().join(".home"));
            (Server::Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), data), port)
        };
        let (listener, traffic) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Traffic>::default());
        let minio = Self { server, proxy: listener.local_addr().unwrap().port(), traffic: traffic.clone() };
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

    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.proxy)),
            ("AWS_ACCESS_KEY_ID", "test-user".into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.into()),
        ]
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

    /// The requests that `line` makes, and how many of them upload a blob.
    pub(crate) fn count(&self, world: &World, line: &str) -> (usize, usize) {
        let take = || (self.traffic.requests.swap(0, SeqCst), self.traffic.blob_uploads.swap(0, SeqCst));
        take();
        world.ok(line);
        take()
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        if let Server::Process(child, _) = &mut self.server {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
