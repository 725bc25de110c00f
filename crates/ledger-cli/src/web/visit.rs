//! One request to the page, and what it is answered with.

use std::collections::BTreeMap;

use maud::Markup;
use skledger::{Error, ErrorKind, History, Result, Skledger, Who};

/// A request that has passed every check.
pub(super) struct Visit {
    pub(super) skledger: Skledger,
    /// This machine's.
    pub(super) history: History,
    pub(super) token: String,
    /// The other host that is being looked at. Its history can only be read.
    pub(super) host: Option<String>,
    /// The query and the form, without empty values.
    fields: BTreeMap<String, String>,
}

pub(super) enum Reply {
    Page {
        status: u16,
        title: String,
        content: Markup,
    },
    /// After a change, so that reloading does not make it again.
    SeeOther(String),
}

impl Reply {
    pub(super) fn page(status: u16, title: impl Into<String>, content: Markup) -> Self {
        Self::Page { status, title: title.into(), content }
    }
}

pub(super) fn link(token: &str, path: &str, fields: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("{path}?{}", query.extend_pairs(fields).append_pair("token", token).finish())
}

/// Who makes a change from the page.
pub(super) fn user_of_the_page() -> Who {
    let mut who = Who::user();
    who.tool = Some("serve".into());
    who
}

impl Visit {
    pub(super) async fn new(skledger: &Skledger, token: &str, fields: BTreeMap<String, String>) -> Result<Self> {
        let history = skledger.history().await?;
        let host = fields.get("host").filter(|host| *host != history.host()).cloned();
        if host.as_deref() == Some("all") {
            return Err(Error::new(ErrorKind::Usage, "the page shows one host at a time")
                .with_hint("`skledger log --host all` shows them together"));
        }
        Ok(Self { skledger: skledger.clone(), history, token: token.into(), host, fields })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    pub(super) fn need(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| Error::new(ErrorKind::Usage, format!("the request has no {key}")))
    }

    /// Those of `keys` that the request has, to pass on.
    pub(super) fn pairs<'a>(&'a self, keys: &[&'a str]) -> Vec<(&'a str, &'a str)> {
        keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect()
    }

    /// A link that stays with the host that is being looked at.
    pub(super) fn link(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let mut fields = fields.to_vec();
        if let Some(host) = &self.host {
            fields.push(("host", host));
        }
        link(&self.token, path, &fields)
    }
}
