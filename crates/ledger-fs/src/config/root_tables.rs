//! How a root is written in the config: `[roots.NAME]`, or `[retired.NAME]` once it is removed.

use std::path::Path;

use ledger_core::{Error, RelPath, Result};
use toml_edit::{Array, Item, Table, value};

use super::FIRST_FORMAT;
use super::home::{Home, contracted, expanded};
use crate::root::{Root, check_name};
use crate::terms::Terms;

pub(super) const TRACKED: &str = "roots";
/// Removed roots keep their names, or another folder could inherit their history.
pub(super) const RETIRED: &str = "retired";

/// Release 0.1.0 reads these as no mode, and would warn of a key of their own.
const MODE_OF_AN_AWAITED_FOLDER: &str = "not made yet";
const MODE_OF_A_ROOT_THAT_GAVE_WAY: &str = "part of another root";

/// Whether a dotted key, split at its dots, belongs to some root.
pub(super) fn is_key_of_a_root(parts: &[&str]) -> bool {
    matches!(
        parts,
        [TRACKED | RETIRED, _] | [TRACKED | RETIRED, _, "path" | "mode" | "home" | "via" | "only" | "upload"]
    )
}

/// The roots in one of the two sections.
pub(super) fn read_section(section: Option<&Item>, home: Option<&Home>) -> Result<Vec<Root>> {
    let Some(section) = section else { return Ok(Vec::new()) };
    let section =
        section.as_table_like().ok_or_else(|| Error::Invalid("roots are tables such as [roots.NAME]".into()))?;
    section.iter().map(|(name, item)| read_root(name, item, home)).collect()
}

/// `item` is a table, or just the path.
fn read_root(name: &str, item: &Item, home: Option<&Home>) -> Result<Root> {
    check_name(name)?;
    let text = |key: &str| item.get(key).and_then(Item::as_str);
    let whole = |written: &str| expanded(Path::new(written), home).ok();
    let path = text("path").or(item.as_str()).and_then(whole);
    let path = path.ok_or_else(|| Error::Invalid(format!("root {name} needs a `path` that starts with `/`")))?;
    let terms = Terms {
        only: read_only_list(name, item.get("only"))?,
        may_upload: item.get("upload").and_then(Item::as_bool) == Some(true),
        is_awaited: text("mode") == Some(MODE_OF_AN_AWAITED_FOLDER),
        has_given_way: text("mode") == Some(MODE_OF_A_ROOT_THAT_GAVE_WAY),
        via: text("via").and_then(whole),
        ..Terms::default()
    };
    Ok(Root {
        name: name.into(),
        path: path.components().collect(),
        mode: text("mode").and_then(|octal| u32::from_str_radix(octal, 8).ok()),
        home: text("home").and_then(whole),
        terms,
    })
}

/// A list that cannot be read is an error, since without it the whole folder would be tracked.
fn read_only_list(root: &str, list: Option<&Item>) -> Result<Vec<String>> {
    let Some(list) = list else { return Ok(Vec::new()) };
    let invalid = || Error::Invalid(format!("`only` of root {root} must be a list of one or more quoted names"));
    let mut names = Vec::new();
    for name in list.as_array().filter(|list| !list.is_empty()).ok_or_else(invalid)? {
        names.push(name.as_str().ok_or_else(invalid)?.to_owned());
    }
    names.sort();
    names.dedup();
    check_only(root, &names)?;
    Ok(names)
}

pub(super) fn check_only(root: &str, names: &[String]) -> Result<()> {
    match names.iter().find(|name| name.contains('/') || RelPath::new(name).is_err()) {
        Some(name) => Err(Error::Invalid(format!("{name:?} in `only` of root {root} is not a name in its folder"))),
        None => Ok(()),
    }
}

/// Release 0.1.0 would warn of the key `via` on every command, so format 1 does without it.
pub(super) fn to_table(root: &Root, home: Option<&Home>, format: u64) -> Table {
    let written = |path: &Path| value(&*contracted(path, home).to_string_lossy());
    let mut table = Table::new();
    table["path"] = written(&root.path);
    if root.terms.is_partial() {
        table["only"] = value(Array::from_iter(&root.terms.only));
    }
    if root.terms.may_upload {
        table["upload"] = value(true);
    }
    if root.terms.has_given_way {
        table["mode"] = value(MODE_OF_A_ROOT_THAT_GAVE_WAY);
    } else if let Some(mode) = root.mode {
        table["mode"] = value(format!("{mode:03o}"));
    } else if root.terms.is_awaited {
        table["mode"] = value(MODE_OF_AN_AWAITED_FOLDER);
    }
    if let Some(folder) = root.home.as_deref().filter(|folder| folder.to_str().is_some()) {
        table["home"] = written(folder);
    }
    if format > FIRST_FORMAT
        && let Some(via) = &root.terms.via
    {
        table["via"] = written(via);
    }
    table
}
