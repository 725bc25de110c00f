//! What sets a root apart from a plain folder that a person named.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys;

/// The terms on which a root is tracked. It is for this workspace's other crates, and may change in any release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// For a *partial* root: the only names in its folder that are tracked, sorted. Nothing beside them is read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// Whether a person has said that a partial root may be uploaded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_upload: bool,
    /// Whether it was added by itself, and no person has asked for it since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unadopted: bool,
    /// The path with a link in it by which agents reach the root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<PathBuf>,
    /// The top folder of the project that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// Whether it belongs to a plugin or an extension.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_plugin: bool,
    /// For a plugin that has a folder for each version. The root moves with the installed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<Versions>,
    /// Whether it lies in a read-only package store. The root then moves with the link `via`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_package: bool,
    /// Whether its folder had not been made yet when it was last looked at.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_awaited: bool,
    /// Whether the plugin's agent no longer has it. This is found out anew by each process.
    #[serde(skip)]
    pub is_uninstalled: bool,
    /// For a root that is no longer tracked: whether a larger one took its place, and no person removed it.
    #[serde(skip)]
    pub has_given_way: bool,
}

/// Where a plugin's versions are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    /// It holds a folder for each version.
    pub folder: PathBuf,
    /// The file in which the agent lists the installed versions, if it keeps one.
    pub list: Option<PathBuf>,
}

impl Terms {
    /// Whether the root holds only some files of its folder.
    pub fn is_partial(&self) -> bool {
        !self.only.is_empty()
    }

    /// Whether the root is of a project that no person has vouched for.
    pub fn is_of_an_unadopted_project(&self) -> bool {
        self.is_unadopted && self.project.is_some()
    }

    /// Whether the root's contents stay on this machine.
    pub fn is_local(&self) -> bool {
        self.is_unadopted || (self.is_partial() && !self.may_upload)
    }

    /// Whether the root is one for `config.toml`. The others are kept in the list of found roots.
    pub(crate) fn belong_in_the_config(&self) -> bool {
        !self.is_unadopted && self.project.is_none() && !self.is_plugin && !self.is_package
    }

    pub(crate) fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        let mut paths: Vec<_> = self.via.iter_mut().chain(&mut self.project).collect();
        if let Some(versions) = &mut self.versions {
            paths.push(&mut versions.folder);
            paths.extend(&mut versions.list);
        }
        paths
    }
}

/// Whether `folder` is in the store of Nix or Guix, or is like those in that nobody may write to it.
pub fn is_in_a_package_store(folder: &Path) -> bool {
    const WRITE_BITS: u32 = 0o222;
    is_in_a_known_package_store(folder) || sys::mode_of(folder).is_some_and(|mode| mode & WRITE_BITS == 0)
}

pub(crate) fn is_in_a_known_package_store(folder: &Path) -> bool {
    let with_a_slash = [folder.as_os_str().as_encoded_bytes(), b"/"].concat();
    [b"/nix/store/", b"/gnu/store/"].iter().any(|store| memchr::memmem::find(&with_a_slash, *store).is_some())
}
