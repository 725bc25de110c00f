//! How a root is written in the config: `[roots.NAME]`, or `[retired.NAME]` once it is removed.

use std::path::{Path, PathBuf};

use ledger_core::{Error, Result};
use toml_edit::{Item, Table, value};

use crate::root::{Root, check_name};
use crate::sys::shown;

pub(super) const TRACKED: &str = "roots";
/// Removed roots keep their names, or another folder could inherit their history.
pub(super) const RETIRED: &str = "retired";

/// Whether a dotted key, split at its dots, belongs to some root.
pub(super) fn is_key_of_a_root(parts: &[&str]) -> bool {
    matches!(parts, [TRACKED | RETIRED, _] | [TRACKED | RETIRED, _, "path" | "mode" | "home"])
}

/// The roots in one of the two sections.
pub(super) fn read_section(section: Option<&Item>) -> Result<Vec<Root>> {
    let Some(section) = section else { return Ok(Vec::new()) };
    let section =
        section.as_table_like().ok_or_else(|| Error::Invalid("roots are tables such as [roots.NAME]".into()))?;
    section.iter().map(|(name, item)| read_root(name, item)).collect()
}

/// `item` is a table, or just the path.
fn read_root(name: &str, item: &Item) -> Result<Root> {
    check_name(name)?;
    let text = |key: &str| item.get(key).and_then(Item::as_str);
    let path = text("path").or(item.as_str()).map(Path::new).filter(|path| path.is_absolute());
    let path = path.ok_or_else(|| Error::Invalid(format!("root {name} needs a `path` that starts with `/`")))?;
    Ok(Root {
        name: name.into(),
        path: path.components().collect(),
        mode: text("mode").and_then(|octal| u32::from_str_radix(octal, 8).ok()),
        home: text("home").map(PathBuf::from),
    })
}

pub(super) fn to_table(root: &Root) -> Result<Table> {
    let Some(path) = root.path.to_str() else {
        return Err(Error::Invalid(format!("cannot track {}: its path is not UTF-8", shown(&root.path))));
    };
    let mut table = Table::new();
    table["path"] = value(path);
    if let Some(mode) = root.mode {
        table["mode"] = value(format!("{mode:03o}"));
    }
    if let Some(home) = root.home.as_deref().and_then(Path::to_str) {
        table["home"] = value(home);
    }
    Ok(table)
}
