//! Listens on loopback, and lets through only requests that come from the page itself.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ledger_core::Digest;
use ledger_core::backend::Environment;
use ledger_fs::{Store, SystemEnv};

use super::{Reply, Visit, page};
use crate::failure::{Failure, Outcome};
use crate::ui::{Notices, Program};
use crate::{context, remote};

const FORM_BYTES: usize = 64 << 10;
const ALWAYS: [(&str, &str); 5] = [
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
    store: PathBuf,
    program: Program,
    port: u16,
    /// It travels in every link. A cookie would also go to every other server on this machine.
    token: String,
}

impl Server {
    pub(crate) fn bind(store: &Path, program: Program, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let token = format!("{:016x}{:016x}", SystemEnv.random(), SystemEnv.random());
        Ok(Self {
            site: Arc::new(Site { store: store.into(), program, port: listener.local_addr()?.port(), token }),
            listener,
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.site.port, super::link(&self.site.token, "/", &[]))
    }

    pub(crate) fn run(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let answer = move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let form = axum::body::to_bytes(body, FORM_BYTES).await.unwrap_or_default();
            let response = tokio::task::spawn_blocking(move || self.site.answer(&parts, &form)).await;
            let mut response = response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response());
            ALWAYS
                .into_iter()
                .for_each(|(name, value)| _ = response.headers_mut().insert(name, HeaderValue::from_static(value)));
            response
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, axum::Router::new().fallback(answer)).await
        })
    }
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
        (token.map(Digest::of) != Some(Digest::of(&self.token)))
            .then_some("Refused: open the whole URL that `skledger serve` printed, with its token.")
    }

    fn answer(&self, parts: &Parts, form: &[u8]) -> Response {
        let (is_post, query) = (parts.method == Method::POST, parts.uri.query().unwrap_or_default().as_bytes());
        let mut fields = BTreeMap::new();
        for (key, value) in url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(form)) {
            if key == page::ENCODED_FIELD {
                fields.extend(url::form_urlencoded::parse(value.as_bytes()).into_owned());
            } else if !value.is_empty() {
                fields.insert(key.into_owned(), value.into_owned());
            }
        }
        if let Some(why) = self.refusal(parts, fields.get("token")) {
            return respond(403, "plain", why);
        }
        if !is_post && parts.method != Method::GET && parts.method != Method::HEAD {
            return respond(405, "plain", "Only GET and POST are served.");
        }
        if parts.uri.path() == "/style.css" {
            return respond(200, "css", include_str!("style.css"));
        }
        let visit = self.visit(fields);
        let has_remote = visit.as_ref().is_ok_and(|visit| visit.store.config().text("remote.url").is_some());
        let reply = visit.and_then(|visit| {
            let absent = || Err(Failure { is_absence: true, ..Failure::new("there is no such page") });
            futures::executor::block_on(visit.route(is_post, parts.uri.path())).unwrap_or_else(absent)
        });
        match reply.unwrap_or_else(page::failure) {
            Reply::SeeOther(url) => axum::response::Redirect::to(&url).into_response(),
            Reply::Page(status, title, content) => {
                let whole = page::frame(&self.token, parts.uri.path(), has_remote, &title, content);
                respond(status, "html", page::finish(whole, &self.program))
            }
        }
    }

    /// The config is read each time, so a root that is added meanwhile shows.
    fn visit(&self, fields: BTreeMap<String, String>) -> Outcome<Visit> {
        let store = context::with_test_time(Store::open(&self.store)?)?;
        let host = fields.get("host").filter(|host| **host != store.config().host()).cloned();
        let ledger = match host.as_deref() {
            Some("all") => {
                return Err(Failure::usage("the page shows one host at a time")
                    .hint("`skledger log --host all` shows them together"));
            }
            Some(host) => {
                futures::executor::block_on(remote::histories(&store, host, &Notices::new(None)))?.remove(0).1
            }
            None => remote::with_fallback(&store, store.ledger()?, true),
        };
        Ok(Visit { store, ledger, host, token: self.token.clone(), fields })
    }
}
