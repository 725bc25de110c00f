//! Plain HTTP, and headless Chromium through its WebDriver.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::minio::free_port;
use crate::world::World;

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

/// `start` is the method and the path. `headers` replace the usual `Host`.
pub(crate) fn http(address: &str, start: &str, headers: Option<&str>, body: &str) -> std::io::Result<Response> {
    let (mut stream, host) = (TcpStream::connect(address)?, format!("Host: {address}"));
    write!(stream, "{start} HTTP/1.1\r\n{}\r\nContent-Length: {}\r\n\r\n{body}", headers.unwrap_or(&host), body.len())?;
    let (mut stream, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok(Response { status: head[9..12].parse().unwrap(), head, body })
}

/// A child that ends with the test.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) struct Browser {
    address: String,
    session: String,
    _driver: Running,
}

fn eventually<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    (0..600).find_map(|_| attempt().or_else(|| (std::thread::sleep(std::time::Duration::from_millis(50)), None).1))
}

impl Browser {
    pub(crate) fn start(world: &World) -> Self {
        let (port, mut command) = (free_port(), Command::new("chromedriver"));
        command.arg(format!("--port={port}")).env("HOME", &world.home).stdout(Stdio::null()).stderr(Stdio::null());
        let driver = Running(command.spawn().expect("chromedriver is on PATH"));
        let mut browser = Self { address: format!("127.0.0.1:{port}"), session: "/session".into(), _driver: driver };
        eventually(|| http(&browser.address, "GET /status", None, "").ok()).unwrap();
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let started =
            browser.call("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}));
        browser.session = format!("/session/{}", started["sessionId"].as_str().unwrap_or_else(|| panic!("{started}")));
        browser
    }

    fn call(&self, route: &str, body: Value) -> Value {
        let response = http(&self.address, &format!("POST {}{route}", self.session), None, &body.to_string()).unwrap();
        serde_json::from_str::<Value>(&response.body).unwrap()["value"].take()
    }

    pub(crate) fn open(&self, url: &str) -> &Self {
        self.call("/url", json!({"url": url}));
        self
    }

    pub(crate) fn resize(&self, width: u32, height: u32) {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}));
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> &Self {
        let page = || self.evaluate("document.body.innerText").as_str().unwrap_or_default().to_owned();
        assert!(eventually(|| page().contains(text).then_some(())).is_some(), "{text:?} is not in:\n{}", page());
        self
    }

    /// Types into the element that an XPath finds.
    #[track_caller]
    pub(crate) fn type_in(&self, path: &str, keys: &str) -> &Self {
        let found = eventually(|| {
            self.call("/element", json!({"using": "xpath", "value": path}))["element-6066-11e4-a52e-4f735466cecf"]
                .as_str()
                .map(String::from)
        });
        let element = found.unwrap_or_else(|| panic!("no {path} in {}", self.evaluate("document.body.innerText")));
        self.evaluate("window.isOld = true");
        assert_eq!(
            self.call(&format!("/element/{element}/value"), json!({"text": format!("{keys}\u{e007}")})),
            json!(null)
        );
        eventually(|| (self.evaluate("!window.isOld && document.readyState") == "complete").then_some(()))
            .expect("Enter leads to another page");
        self
    }

    /// Focuses the first link or button with this text, and presses Enter: all is done by keyboard.
    #[track_caller]
    pub(crate) fn press(&self, text: &str) -> &Self {
        self.type_in(&format!("(//a[@href]|//button)[contains(., '{text}')]"), "")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = http(&self.address, &format!("DELETE {}", self.session), None, "");
    }
}
