//! `config.toml`. It is edited in place, so comments and order survive.

pub(crate) mod found;
mod home;
mod lost;
mod root_tables;
mod roots;
mod settings;
pub(crate) mod units;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_core::{Error, Result, Retention};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use self::found::Found;
use self::home::Home;
use self::settings::SETTINGS;
use crate::archive::ArchiveLimits;
use crate::root::Root;
use crate::storage::Storage;
use crate::sys::shown;
use crate::text::decode_text;

/// The version of everything in a store. It keeps the first until it holds something that release 0.1.0 would misread.
const FIRST_FORMAT: u64 = 1;
const NEWEST_FORMAT: u64 = 2;
/// A config without this key was made by release 0.1.0, whose hooks said nothing. A new store does not set `notify.level`
/// instead, since a key that a person adds at the end of the file would then land in that section.
const DEFAULTS_KEY: &str = "defaults";

/// A store's settings and roots. Change them through [`Store::edit`](crate::Store::edit).
#[derive(Clone)]
pub struct Config {
    storage: Storage,
    document: DocumentMut,
    /// The settings that the file has, checked.
    values: BTreeMap<&'static str, Value>,
    format: u64,
    home: Option<Home>,
    /// Those of this file, and then the found ones.
    roots: Vec<Root>,
    passed_over: Vec<PathBuf>,
    /// Whether the file of found roots could not be understood, and has to be set aside before it is written.
    pub(crate) has_damaged_found_roots: bool,
    warnings: Vec<String>,
}

/// The settings are left out, since `learn.command` may hold a key.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("storage", &self.storage).field("roots", &self.roots).finish_non_exhaustive()
    }
}

impl Config {
    /// What to tell a user whose store is about to leave format 1, or has left it.
    #[doc(hidden)]
    pub const FORMAT_2_MEANS: &str =
        "Release 0.1.0 refuses such a store, so a hook or a watcher that still runs that release stops recording";

    pub(crate) fn new(storage: &Storage, host: &str) -> Result<Self> {
        let text = format!(
            "# `skledger config get` lists every setting.\nformat = {FIRST_FORMAT}\n{DEFAULTS_KEY} = 2\nhost = \"{host}\"\ngitignore = true\npack = true\n"
        );
        Self::parse(storage, text.as_bytes())
    }

    pub(crate) fn parse(storage: &Storage, bytes: &[u8]) -> Result<Self> {
        let file = shown(&storage.config_file());
        let in_file = |problem: String| Error::Invalid(format!("{file}: {}", problem.trim_end()));
        let text = decode_text(bytes, &file)?;
        let document: DocumentMut = text.parse().map_err(|cause| in_file(describe_syntax_error(&text, &cause)))?;
        let format = match document.get("format").and_then(Item::as_integer).and_then(|found| u64::try_from(found).ok())
        {
            Some(format @ FIRST_FORMAT..=NEWEST_FORMAT) => format,
            Some(found) if found > NEWEST_FORMAT => {
                let what = format!("the store {}", shown(&storage.folder));
                return Err(Error::NewerFormat { what, found, known: NEWEST_FORMAT });
            }
            _ => return Err(in_file("it must start with `format = 1` or `format = 2`, without quotes".into())),
        };
        let home =
            document.get(home::SECTION).map(Home::read).transpose().map_err(|cause| in_file(cause.to_string()))?;
        let sign_in = |home: &Home| {
            let mut roots =
                root_tables::read_section(document.get(root_tables::TRACKED), Some(home)).unwrap_or_default();
            roots.extend(Found::read(&storage.folder, Some(home)).unwrap_or_default().roots);
            home.sign_of(&roots)
        };
        let home = home.map(|home| home.seen_from(&storage.folder, sign_in));
        let roots = root_tables::read_section(document.get(root_tables::TRACKED), home.as_ref());
        let roots = roots.map_err(|cause| in_file(cause.to_string()))?;

        let mut values = BTreeMap::new();
        let mut warnings = Vec::new();
        if let Some(doubt) = home.as_ref().and_then(|home| home.doubt_about(&storage.folder)) {
            warnings.push(format!("{file}: {doubt}"));
        }
        for (key, value) in values_by_dotted_key("", document.as_table()) {
            let parts: Vec<_> = key.split('.').collect();
            if matches!(&*key, "format" | DEFAULTS_KEY | "home.path" | "home.store")
                || root_tables::is_key_of_a_root(&parts)
            {
                continue;
            }
            match settings::find(&key) {
                Ok(setting) => {
                    let checked = setting.check(value).map_err(|cause| in_file(cause.to_string()))?;
                    values.insert(setting.key, checked);
                }
                Err(_) => warnings.push(format!("{file}: {}", describe_unknown_key(&key))),
            }
        }
        let mut config = Self {
            storage: storage.clone(),
            document,
            values,
            format,
            home,
            roots,
            passed_over: Vec::new(),
            has_damaged_found_roots: false,
            warnings,
        };
        config.take_in_found_roots()?;
        Ok(config)
    }

    /// Where a crash has left a root in both files, `config.toml` has the last word.
    fn take_in_found_roots(&mut self) -> Result<()> {
        let Found { mut roots, passed_over } = match Found::read(&self.storage.folder, self.home.as_ref()) {
            Ok(found) => found,
            // The user's own roots must stay usable, and the others are found again.
            Err(Error::Damaged(problem)) => {
                self.warnings
                    .push(format!("{problem}; the roots that it listed are not tracked until they are found again"));
                self.has_damaged_found_roots = true;
                Found::default()
            }
            Err(error) => return Err(error),
        };
        let is_in_section =
            |section: &str, name: &str| self.document.get(section).is_some_and(|roots| roots.get(name).is_some());
        roots.retain(|root| {
            !is_in_section(root_tables::TRACKED, &root.name) && !is_in_section(root_tables::RETIRED, &root.name)
        });
        self.roots.extend(roots);
        self.passed_over = passed_over;
        Ok(())
    }

    /// The content of the file of found roots, or `None` if there is nothing to put in it.
    pub(crate) fn found_roots_as_json(&self) -> Result<Option<Vec<u8>>> {
        let roots: Vec<_> = self.roots.iter().filter(|root| !root.terms.belong_in_the_config()).cloned().collect();
        if roots.is_empty() && self.passed_over.is_empty() {
            return Ok(None);
        }
        Ok(Some(Found { roots, passed_over: self.passed_over.clone() }.to_json(self.home.as_ref())?))
    }

    /// The store's format. Release 0.1.0 opens only the first.
    pub fn format(&self) -> u64 {
        self.format
    }

    pub(crate) fn use_newest_format(&mut self) {
        self.set_format(NEWEST_FORMAT);
    }

    fn set_format(&mut self, format: u64) {
        self.format = format;
        if let Some(written) = self.document["format"].as_value_mut() {
            replace_keeping_comment(written, (format as i64).into());
        }
    }

    /// Where the store lies in its home, if its roots follow that home.
    #[doc(hidden)]
    pub fn store_in_home(&self) -> Option<&Path> {
        self.home.as_ref().map(|home| home.store.as_path())
    }

    /// Whether the file says anything of the setting `key`.
    #[doc(hidden)]
    pub fn is_set(&self, key: &str) -> bool {
        self.values.contains_key(key)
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
        if key == "notify.level" && self.has_never_chosen_notices() {
            return Ok("off".into());
        }
        Ok(self.values.get(key).cloned().unwrap_or_else(|| setting.default_value()))
    }

    /// Whether notices are off only because the store is older than they are.
    #[doc(hidden)]
    pub fn has_never_chosen_notices(&self) -> bool {
        !self.document.contains_key(DEFAULTS_KEY)
            && !self.is_set("notify.level")
            && self.text("notify.command").is_none()
    }

    /// Checks and sets a value, given as on a command line. With no words, the default applies again.
    pub fn set(&mut self, key: &str, words: &[&str]) -> Result<()> {
        let setting = settings::find(key)?;
        if words.is_empty() {
            self.values.remove(setting.key);
            let (table, name) = self.table_and_name_of(key)?;
            table.remove(name);
            return Ok(());
        }
        let value = setting.toml_from_words(words);
        self.values.insert(setting.key, setting.check(&value)?);
        let (table, name) = self.table_and_name_of(key)?;
        if let Some(old) = table.get_mut(name).and_then(Item::as_value_mut) {
            replace_keeping_comment(old, value);
        } else {
            table.insert(name, Item::Value(value));
        }
        Ok(())
    }

    /// The table that holds the setting `key`, and the setting's name within it.
    fn table_and_name_of<'k>(&mut self, key: &'k str) -> Result<(&mut dyn TableLike, &'k str)> {
        match key.split_once('.') {
            Some((section, name)) => Ok((self.section(section)?, name)),
            None => Ok((self.document.as_table_mut(), key)),
        }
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
    pub fn import_limits(&self) -> ArchiveLimits {
        ArchiveLimits::new(self.size("import.max_members"), self.size("import.max_bytes"))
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

    /// A setting that is a list.
    #[doc(hidden)]
    pub fn list(&self, key: &str) -> Vec<String> {
        self.get(key).ok().and_then(|value| serde_json::from_value(value).ok()).unwrap_or_default()
    }

    /// The table `[name]`, which is added if need be, and is not written out while it is empty.
    fn section(&mut self, name: &str) -> Result<&mut dyn TableLike> {
        let file = self.storage.config_name();
        let mut empty = Table::new();
        empty.set_implicit(true);
        let section = self.document.entry(name).or_insert(Item::Table(empty));
        section.as_table_like_mut().ok_or_else(|| Error::Invalid(format!("`{name}` in {file} must be a table")))
    }
}

fn replace_keeping_comment(old: &mut toml_edit::Value, mut new: toml_edit::Value) {
    // The decor is the comment and the spaces around a value.
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

/// The parser's own account takes several lines, and quotes the file.
fn describe_syntax_error(text: &str, cause: &toml_edit::TomlError) -> String {
    let offset = cause.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    format!("TOML parse error at line {line}: {}", cause.message().trim_end().replace('\n', "; "))
}

/// Every value in `table` and the tables inside it, under a key such as `remote.url`.
fn values_by_dotted_key<'a>(prefix: &str, table: &'a dyn TableLike) -> Vec<(String, &'a toml_edit::Value)> {
    let mut values = Vec::new();
    for (name, item) in table.iter() {
        // A root's name may hold a dot, which must not count as a separator.
        let key = if prefix.is_empty() { name.into() } else { format!("{prefix}.{}", name.replace('.', "_")) };
        if let Some(inner) = item.as_table_like() {
            values.extend(values_by_dotted_key(&key, inner));
        } else if let Some(value) = item.as_value() {
            values.push((key, value));
        }
    }
    values
}

fn describe_unknown_key(key: &str) -> String {
    let name = key.rsplit_once('.').map_or(key, |(_, name)| name);
    if name != key && settings::find(name).is_ok() {
        return format!("`{name}` has no effect under a [section]; move it to the top of the file");
    }
    let nearest = settings::nearest(key, Config::keys().chain([root_tables::TRACKED]))
        .or_else(|| settings::nearest(name, Config::keys()));
    match nearest {
        Some(nearest) => format!("unknown key `{key}`; did you mean `{nearest}`?"),
        None => format!("unknown key `{key}`"),
    }
}
