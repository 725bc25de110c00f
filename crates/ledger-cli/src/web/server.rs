//! Listens on loopback, and lets through only requests that come from the page itself.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{self, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use skledger::front_end::{CommandPrefix, new_token};
use skledger::{Digest, Skledger};

use super::page;
use super::routes::{self, Method};
use super::visit::{Reply, Visit, link};

const FORM_BYTES: usize = 64 << 10;
const HEADERS_OF_EVERY_RESPONSE: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would send no Origin with our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Server {
    listener: TcpListener,
    site: Arc<Site>,
}

struct Site {
    skledger: Skledger,
    command_prefix: CommandPrefix,
    port: u16,
    /// It travels in every link. A cookie would also go to every other server on this machine.
    token: String,
}

impl Server {
    /// `named_store` is what the page's commands give to `--store`, if anything.
    pub(crate) fn bind(skledger: Skledger, named_store: Option<&Path>, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        let site = Site { skledger, command_prefix: CommandPrefix::new(named_store), port, token: new_token() };
        Ok(Self { listener, site: Arc::new(site) })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.site.port, link(&self.site.token, "/", &[]))
    }

    pub(crate) fn run(self) -> io::Result<()> {
        let Self { listener, site } = self;
        listener.set_nonblocking(true)?;
        let router = axum::Router::new().fallback(move |request: Request| handle(site, request));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await })
    }
}

async fn handle(site: Arc<Site>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let form = axum::body::to_bytes(body, FORM_BYTES).await.unwrap_or_default();
    // Marking up a diff takes time too, so the whole answer is worked out off the runtime.
    let answer = tokio::task::spawn_blocking(move || pollster::block_on(site.answer(&parts, &form))).await;
    let mut response = answer.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response());
    for (name, value) in HEADERS_OF_EVERY_RESPONSE {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn respond(status: u16, kind: &str, content: impl Into<Body>) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or_default();
    (status, [(header::CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], content.into()).into_response()
}

impl Site {
    /// Why the request is refused, if it is. Another site can point its own name at 127.0.0.1.
    fn refusal(&self, parts: &Parts, token: Option<&String>) -> Option<&'static str> {
        let text = |name| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        if !["127.0.0.1", "localhost"].contains(&name) || port != self.port.to_string() {
            return Some("Refused: the Host is not this server's.");
        }
        if text(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}")) {
            return Some("Refused: the request comes from another Origin.");
        }
        // Comparing digests tells a guesser nothing through its timing.
        if token.map(Digest::of) != Some(Digest::of(&self.token)) {
            return Some("Refused: open the whole URL that `skledger serve` printed, with its token.");
        }
        None
    }

    async fn answer(&self, parts: &Parts, form: &[u8]) -> Response {
        let fields = read_fields(parts.uri.query().unwrap_or_default().as_bytes(), form);
        if let Some(why) = self.refusal(parts, fields.get("token")) {
            return respond(403, "plain", why);
        }
        let method = match parts.method {
            http::Method::GET | http::Method::HEAD => Method::Get,
            http::Method::POST => Method::Post,
            _ => return respond(405, "plain", "Only GET and POST are served."),
        };
        let path = parts.uri.path();
        if path == "/style.css" {
            return respond(200, "css", include_str!("style.css"));
        }
        let reply = match Visit::new(&self.skledger, &self.token, fields).await {
            Ok(visit) => routes::answer(&visit, method, path).await,
            Err(error) => Err(error),
        };
        match reply.unwrap_or_else(|error| page::failure(&error)) {
            Reply::SeeOther(url) => Redirect::to(&url).into_response(),
            Reply::Page { status, title, content } => {
                let has_remote = self.skledger.setting("remote.url").await.is_ok_and(|url| !url.is_null());
                let whole = page::frame(&self.token, path, has_remote, &title, content);
                respond(status, "html", page::finish(whole, &self.command_prefix))
            }
        }
    }
}

/// The fields of the query and the form, without those that are empty.
fn read_fields(query: &[u8], form: &[u8]) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    for (key, value) in url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(form)) {
        if key == page::ENCODED_FIELD {
            fields.extend(url::form_urlencoded::parse(value.as_bytes()).into_owned());
        } else if !value.is_empty() {
            fields.insert(key.into_owned(), value.into_owned());
        }
    }
    fields
}
