//! `found-roots.json`: the roots that skledger found by itself, and those of projects, plugins and packages.
//!
//! They are kept out of `config.toml` for three reasons. A hook then adds nothing to a person's file. Hundreds of them
//! are read in no time. And release 0.1.0, which would upload them or miss that they have moved, does not see them.

use std::path::{Path, PathBuf};

use ledger_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::home::{Home, Sign, contracted, expanded};
use crate::root::{Root, check_name};
use crate::sys::input::{self, SETTINGS_BYTES};
use crate::sys::shown;
use crate::terms::Terms;

pub(crate) const FILE: &str = "found-roots.json";

/// What the file holds, with every path whole.
#[derive(Default)]
pub(super) struct Found {
    pub(super) roots: Vec<Root>,
    /// Folders of projects in which a hook found skills that it could not track.
    pub(super) passed_over: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// The file has its own, so that it can be read without `config.toml`.
    home: Option<Home>,
    roots: Vec<SavedRoot>,
    #[serde(default)]
    passed_over: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct SavedRoot {
    name: String,
    path: PathBuf,
    mode: Option<u32>,
    terms: Terms,
}

impl Found {
    /// A store without the file has found nothing. `home` is that of `config.toml`, if it has one.
    pub(super) fn read(store: &Path, home: Option<&Home>) -> Result<Self> {
        let path = store.join(FILE);
        let bytes = match input::read_file(&path, SETTINGS_BYTES) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(cause) => return Err(Error::backend(format!("read {}", shown(&path)), cause)),
        };
        Self::parse(store, home, &bytes).map_err(|cause| Error::Damaged(format!("{}: {cause}", shown(&path))))
    }

    fn parse(store: &Path, home: Option<&Home>, bytes: &[u8]) -> Result<Self> {
        let saved: Saved = serde_json::from_slice(bytes).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let home = home.cloned().or_else(|| saved.home.map(|own| own.seen_from(store, |_| Sign::Root)));
        let mut found = Self::default();
        for SavedRoot { name, path, mode, mut terms } in saved.roots {
            check_name(&name)?;
            super::root_tables::check_only(&name, &terms.only)?;
            for path in terms.paths_mut() {
                *path = expanded(path, home.as_ref())?;
            }
            found.roots.push(Root { name, path: expanded(&path, home.as_ref())?, mode, home: None, terms });
        }
        for folder in saved.passed_over {
            found.passed_over.push(expanded(&folder, home.as_ref())?);
        }
        Ok(found)
    }

    pub(super) fn to_json(&self, home: Option<&Home>) -> Result<Vec<u8>> {
        let mut roots = Vec::new();
        for root in &self.roots {
            let mut terms = root.terms.clone();
            for path in terms.paths_mut() {
                *path = contracted(path, home);
            }
            roots.push(SavedRoot {
                name: root.name.clone(),
                path: contracted(&root.path, home),
                mode: root.mode,
                terms,
            });
        }
        let passed_over = self.passed_over.iter().map(|folder| contracted(folder, home)).collect();
        let saved = Saved { home: home.cloned(), roots, passed_over };
        serde_json::to_vec(&saved).map_err(|cause| Error::Invalid(format!("cannot write {FILE}: {cause}")))
    }
}
