//! `config.toml`. It is edited in place, so comments and order survive.

mod lost;
pub(crate) mod roots;
mod settings;
pub(crate) mod units;

use std::collections::BTreeMap;
use std::time::Duration;

use ledger_core::{Error, Result, Retention};
pub use roots::Root;
use serde_json::Value;
use settings::SETTINGS;
pub(crate) use settings::check_name;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::Storage;
use crate::sys::shown;

/// The version of everything in a store.
const FORMAT: u64 = 1;

/// A store's settings and roots. Change them through [`Store::edit`](crate::Store::edit).
#[derive(Clone, Debug)]
pub struct Config {
    storage: Storage,
    document: DocumentMut,
    values: BTreeMap<&'static str, Value>,
    roots: Vec<Root>,
    warnings: Vec<String>,
}

impl Config {
    pub(crate) fn new(storage: &Storage, host: &str) -> Result<Self> {
        let text = format!("# `skledger config get` lists every setting.\nformat = {FORMAT}\nhost = \"{host}\"\n");
        Self::parse(storage, text.as_bytes())
    }

    pub(crate) fn parse(storage: &Storage, bytes: &[u8]) -> Result<Self> {
        let file = shown(&storage.config_file());
        let in_file =
            |cause: &dyn std::fmt::Display| Error::Invalid(format!("{file}: {}", cause.to_string().trim_end()));
        let document: DocumentMut = {
            let text = crate::decode_text(bytes, &file)?;
            let odd = if text.contains('\u{a0}') { "it has a no-break space; " } else { "" };
            text.parse().map_err(|cause| in_file(&format!("{odd}{}", syntax_error(&text, &cause))))?
        };
        match document.get("format").and_then(Item::as_integer).and_then(|found| u64::try_from(found).ok()) {
            Some(FORMAT) => {}
            Some(found) if found > FORMAT => {
                return Err(Error::NewerFormat {
                    what: format!("the store {}", shown(&storage.folder)),
                    found,
                    known: FORMAT,
                });
            }
            _ => return Err(in_file(&format!("it must start with `format = {FORMAT}`, without quotes"))),
        }
        let roots = roots::read(document.get(roots::TRACKED)).map_err(|cause| in_file(&cause))?;
        let (mut values, mut warnings) = (BTreeMap::new(), Vec::new());
        for (key, value) in flatten("", document.as_table()) {
            match (settings::find(&key), key.split('.').collect::<Vec<_>>().as_slice()) {
                (Ok(setting), _) => {
                    _ = values.insert(setting.key, setting.read(value).map_err(|cause| in_file(&cause))?)
                }
                (
                    _,
                    ["format"]
                    | [roots::TRACKED | roots::RETIRED, _]
                    | [roots::TRACKED | roots::RETIRED, _, "path" | "mode" | "home"],
                ) => {}
                (_, parts) => warnings.push(format!("{file}: {}", unknown_key(&key, parts))),
            }
        }
        Ok(Self { storage: storage.clone(), document, values, roots, warnings })
    }

    pub(crate) fn to_text(&self) -> String {
        self.document.to_string()
    }

    /// The name of every setting.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        SETTINGS.iter().map(|setting| setting.key)
    }

    /// A setting's value or its default. Sizes are numbers of bytes, and null is "not set".
    pub fn get(&self, key: &str) -> Result<Value> {
        let setting = settings::find(key)?;
        Ok(self.values.get(key).cloned().unwrap_or_else(|| setting.default()))
    }

    /// Checks and sets a value, given as on a command line. With no words, the default applies again.
    pub fn set(&mut self, key: &str, words: &[&str]) -> Result<()> {
        let setting = settings::find(key)?;
        let mut value = setting.typed(words);
        let checked = if words.is_empty() { setting.default() } else { setting.read(&value)? };
        self.values.insert(setting.key, checked);
        let (table, name) = match key.split_once('.') {
            Some((section, name)) => (self.section(section)?, name),
            None => (self.document.as_table_mut() as &mut dyn TableLike, key),
        };
        match table.get_mut(name).and_then(Item::as_value_mut) {
            _ if words.is_empty() => _ = table.remove(name),
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => _ = table.insert(name, Item::Value(value)),
        }
        Ok(())
    }

    /// Keys in the file that mean nothing, each with the nearest one that does.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name of this machine in entries.
    pub fn host(&self) -> String {
        self.text("host").unwrap_or_default()
    }

    /// How large a snapshot may be imported.
    pub fn import_limits(&self) -> crate::ArchiveLimits {
        crate::ArchiveLimits::new(self.size("import.max_members"), self.size("import.max_bytes"))
    }

    /// Whether a setting is `true`.
    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_ok_and(|value| value == true)
    }

    pub(crate) fn retention(&self) -> Retention {
        let mut retention = Retention::default();
        retention.max_log_bytes = self.size("max_log_bytes");
        retention.keep = self.span("keep").filter(|keep| !keep.is_zero());
        retention.gc_grace = self.span("gc_grace").unwrap_or(retention.gc_grace);
        retention
    }

    /// A setting that is text, if it is set.
    pub fn text(&self, key: &str) -> Option<String> {
        Some(self.get(key).ok()?.as_str()?.into())
    }

    /// A setting that is a number, or 0.
    pub fn size(&self, key: &str) -> u64 {
        self.get(key).ok().and_then(|value| value.as_u64()).unwrap_or_default()
    }

    /// A setting that is a span of time, if it is set.
    pub fn span(&self, key: &str) -> Option<Duration> {
        units::parse_duration(&self.text(key)?).ok()
    }

    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        self.get(key).ok().and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    fn section(&mut self, name: &str) -> Result<&mut dyn TableLike> {
        let file = self.storage.config_name();
        let mut empty = Table::new();
        empty.set_implicit(true);
        let section = self.document.entry(name).or_insert(Item::Table(empty));
        section.as_table_like_mut().ok_or_else(|| Error::Invalid(format!("`{name}` in {file} must be a table")))
    }
}

/// The parser's own account takes several lines, and quotes the file.
fn syntax_error(text: &str, cause: &toml_edit::TomlError) -> String {
    let offset = cause.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    format!("TOML parse error at line {line}: {}", cause.message().trim_end().replace('\n', "; "))
}

fn flatten<'a>(prefix: &str, table: &'a dyn TableLike) -> Vec<(String, &'a toml_edit::Value)> {
    let leaves = |(key, item): (&str, &'a Item)| {
        // A root's name may hold a dot.
        let key = if prefix.is_empty() { key.into() } else { format!("{prefix}.{}", key.replace('.', "_")) };
        match item.as_table_like() {
            Some(inner) => flatten(&key, inner),
            None => item.as_value().map(|value| (key, value)).into_iter().collect(),
        }
    };
    table.iter().flat_map(leaves).collect()
}

fn unknown_key(key: &str, parts: &[&str]) -> String {
    let own = parts.last().copied().unwrap_or(key);
    if parts.len() > 1 && settings::find(own).is_ok() {
        return format!("`{own}` has no effect under a [section]; move it to the top of the file");
    }
    let near = settings::nearest(key, Config::keys().chain([roots::TRACKED]))
        .or_else(|| settings::nearest(own, Config::keys()));
    format!("unknown key `{key}`{}", near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default())
}
